//! What only the simulator can show of the collectives: their packets, their paths, and every seed.

#![cfg(not(target_os = "none"))]

use std::time::Duration;

use kernel_rma::hal::Topology;
use kernel_rma::reduce::Op;
use kernel_rma::{Environment, Group, Members, Rank, Result, World};
use kernel_rma_model::{Report, SimNode, Simulator};

type All = Group<<SimNode as Environment>::Device>;

fn simulator(shape: &str) -> Simulator {
    Simulator::new(shape.parse().unwrap()).memory(4 << 20)
}

fn run<T>(simulator: &Simulator, program: impl Fn(All) -> Result<T>) -> Report<T> {
    simulator.try_run(|node| program(World::open(node)?.group())).unwrap()
}

/// The packets, hops and virtual time that `program` adds to a job that ends in a barrier.
fn cost(shape: &str, program: impl Fn(All) -> Result) -> (u64, u64, Duration) {
    let simulator = simulator(shape).without_jitter();
    let without = run(&simulator, |all| all.barrier());
    let with = run(&simulator, |all| program(all).and_then(|()| all.barrier()));
    let (more, less) = (with.statistics.total, without.statistics.total);
    (more.packets - less.packets, more.hops - less.hops, with.time - without.time)
}

#[test]
fn two_nodes_send_one_packet_each_for_a_barrier_or_a_short_sum() {
    assert_eq!(cost("2", |all| all.barrier()).0, 2);
    assert_eq!(cost("2", |all| all.allreduce(&mut [1.0], Op::Sum)).0, 2);
}

#[test]
fn a_barriers_rounds_grow_with_the_logarithm_and_its_time_with_the_diameter() {
    // A mean, since the time that a core takes to wake is drawn from the seed.
    let one_round = cost("2", |all| (0..100).try_for_each(|_| all.barrier())).2 / 100;
    for shape in ["2x2x2", "5x3x3", "8x8x8", "16x16x16"] {
        let topology: Topology = shape.parse().unwrap();
        let (packets, _, time) = cost(shape, |all| all.barrier());
        // The nodes past the largest hypercube each meet a twin before it, and again after.
        let (rounds, nodes) = (topology.nodes().ilog2(), topology.nodes());
        assert_eq!(packets, u64::from((rounds << rounds) + 4 * (nodes - (1 << rounds))), "{shape}");
        // In each round the slowest wake counts, and not the mean one.
        let most = one_round * (rounds + 2 + topology.diameter()) * 3 / 2;
        assert!(time <= most, "{shape}: {time:?}");
    }
}

/// Doubling the data adds only data packets, so those cross one link each if hops grow as packets do.
#[test]
fn long_data_travels_only_between_neighbours() {
    type Collective = fn(All, &mut [u64]) -> Result;
    let trees: [Collective; 2] =
        [|g, data| g.broadcast(Rank(2), data), |g, data| g.reduce(Rank(1), data, Op::Sum)];
    let rings: [Collective; 2] =
        [|g, data| g.allreduce(data, Op::Sum), |g, data| g.allgather_in_place(data)];
    let world = Members::strided(Rank(0), 1, 60).unwrap();
    let reversed_plane = Members::strided(Rank(39), -1, 20).unwrap();
    let column = Members::strided(Rank(7), 20, 3).unwrap();
    for (shape, members, collectives) in [
        ("3x4x5", world, [trees, rings].concat()),
        ("3mx4mx5m", world, trees.to_vec()),
        ("3x4x5", reversed_plane, [trees, rings].concat()),
        ("3x4x5", column, [trees, rings].concat()),
    ] {
        for collective in collectives {
            let [short, long] = [3840, 7680].map(|len| {
                cost(shape, |all| {
                    all.subset(members)?.map_or(Ok(()), |g| collective(g, &mut vec![1; len]))
                })
            });
            assert!(long.0 > short.0);
            assert_eq!(long.1 - short.1, long.0 - short.0, "{shape}, {members:?}");
        }
    }
}

#[test]
fn a_floating_point_sum_has_the_same_bits_on_every_node_with_every_seed() {
    let term = |rank: u32, i: u32| (f64::from(rank * 7919 + i).sin() * 20.0).exp();
    for (shape, len) in [("3x2", 8), ("3x2", 2000), ("7", 2000), ("2x2mx3", 500)] {
        let reports = (0..12).map(|seed| {
            run(&simulator(shape).seed(seed), |all| {
                let mut sum: Vec<_> = (0..len).map(|i| term(all.rank().0, i)).collect();
                all.allreduce(&mut sum, Op::Sum)?;
                Ok(Vec::from_iter(sum.into_iter().map(f64::to_bits)))
            })
        });
        let reports: Vec<_> = reports.collect();
        let (first, nodes) = (&reports[0].results[0], reports[0].results.len() as u32);
        assert!(reports.iter().flat_map(|report| &report.results).all(|bits| bits == first));
        assert!(reports.iter().any(|report| report.trace != reports[0].trace));
        for (i, &bits) in (0..).zip(first) {
            let plain: f64 = (0..nodes).map(|rank| term(rank, i)).sum();
            assert!((f64::from_bits(bits) / plain - 1.0).abs() < 1e-14);
        }
    }
}
