//! The real core on every node of a large simulated torus: `scale SHAPE`.
//!
//! The nodes open a world, meet in a barrier, do an allreduce, create a window whose members differ in
//! size, and exchange halos with all their neighbours. Each checks all that it gets.

use std::cell::Cell;
use std::error::Error;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use kernel_rma::hal::{Device, Direction, Topology};
use kernel_rma::reduce::Op;
use kernel_rma::window::Window;
use kernel_rma::{Capacity, Environment, Node, Options, Rank, Result, Sizes, World};
use kernel_rma_model::{SimNode, Simulator};

const STEPS: [&str; 6] = ["start-up", "barrier", "allreduce", "window", "halo", "shutdown"];
/// The words of a face.
const FACE: usize = 16;
const MEMORY: usize = 256 << 10;
const STACK: usize = 128 << 10;

/// Tables for a node with one window and one collective at a time.
const CAPACITY: Capacity = Capacity::new()
    .queued(4)
    .groups(4)
    .listed_members(0)
    .collectives(2)
    .collective_buffer(512)
    .group_scratch(64)
    .unexpected(4)
    .messages(2)
    .windows(1)
    .window_peers(16);

/// How far the nodes have come.
struct Tracker {
    bar: ProgressBar,
    nodes: u32,
    done: [Cell<u32>; STEPS.len()],
    began: Instant,
}

impl Tracker {
    fn new(nodes: u32) -> std::result::Result<Self, Box<dyn Error>> {
        let style =
            ProgressStyle::with_template("{elapsed_precise} {wide_bar} {percent:>3}% {msg:9}")?;
        let bar = ProgressBar::new(u64::from(nodes) * STEPS.len() as u64).with_style(style);
        bar.set_message(STEPS[0]);
        bar.enable_steady_tick(Duration::from_secs(1));
        Ok(Self { bar, nodes, done: Default::default(), began: Instant::now() })
    }

    /// Counts a node that has finished a step, at virtual time `now`.
    fn finish(&self, step: usize, now: u64) {
        self.bar.inc(1);
        self.done[step].update(|nodes| nodes + 1);
        if self.done[step].get() == self.nodes {
            let (name, real, modelled) =
                (STEPS[step], self.began.elapsed(), Duration::from_nanos(now));
            self.bar.suspend(|| println!("{name:9} done at {real:7.1?} ({modelled:.1?} modelled)"));
            self.bar.set_message(*STEPS.get(step + 1).unwrap_or(&""));
        }
    }
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let shape: Topology = std::env::args().nth(1).ok_or("expected a shape")?.parse()?;
    let packets = simulate(shape)?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kibibytes = |name: &str| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_suffix("kB")?.trim().parse().ok())
    };
    let peak: Option<f64> = ["VmHWM:", "VmPTE:"].into_iter().map::<Option<f64>, _>(kibibytes).sum();
    let peak =
        peak.ok_or("the kernel does not tell the process's peak memory")? / f64::from(1 << 20);
    let nodes = shape.nodes();
    println!(
        "{nodes} nodes ({shape}): every value right, {packets} packets, {peak:.2} GiB at most"
    );
    Ok(())
}

/// Gives the number of packets.
fn simulate(shape: Topology) -> std::result::Result<u64, Box<dyn Error>> {
    let tracker = Tracker::new(shape.nodes())?;
    let report = Simulator::new(shape)
        .memory(MEMORY)
        .stack(STACK)
        .without_spinning()
        .try_run(|env| run(env, &tracker));
    tracker.bar.finish_and_clear();
    Ok(report?.statistics.total.packets)
}

fn run(env: &mut SimNode, tracker: &Tracker) -> Result {
    let node = Node::open(env, Options::new())?;
    let world = World::new(node.context(0, Sizes::new(), env.arena())?, CAPACITY, env.arena())?;
    let (all, me, nodes) = (world.group(), world.rank(), u64::from(world.nodes()));
    let finish = |step| tracker.finish(step, node.device().now().0);
    finish(0);

    all.barrier()?;
    assert_eq!(tracker.done[0].get(), tracker.nodes, "node {me} left the barrier early");
    finish(1);

    let mut sums = [1, u64::from(me.0)];
    all.allreduce(&mut sums, Op::Sum)?;
    assert_eq!(sums, [nodes, nodes * (nodes - 1) / 2]);
    finish(2);

    // A face for each way along each dimension: an even one comes from below, an odd one from above.
    let faces = 2 * node.topology().lengths().len();
    let mut window = Window::allocate(all, env.arena(), faces * FACE + me.0 as usize % 7)?;
    finish(3);

    let beside = |face: usize| {
        node.topology().neighbour(me, face / 2, [Direction::Up, Direction::Down][face % 2])
    };
    let epoch = window.fence()?;
    for face in 0..faces {
        beside(face).map_or(Ok(()), |to| epoch.put(&values(me, face), to, face * FACE))?;
    }
    epoch.close()?;
    for face in 0..faces {
        let mut found = [0; FACE];
        window.local().read(face * FACE, &mut found)?;
        assert_eq!(found, beside(face ^ 1).map_or([0; FACE], |from| values(from, face)));
    }
    finish(4);

    window.free()?;
    world.close().map(|()| finish(5))
}

fn values(from: Rank, face: usize) -> [u64; FACE] {
    std::array::from_fn(|index| u64::from(from.0) << 32 | (1 + face * FACE + index) as u64)
}

#[cfg(test)]
mod tests {
    /// An exchange between all pairs, anywhere, would make it eight times as many.
    #[test]
    fn a_nodes_packets_grow_with_the_logarithm_of_the_job() {
        let each =
            |shape: &str, nodes: u64| super::simulate(shape.parse().unwrap()).unwrap() / nodes;
        assert!(each("8x8x8m", 512) <= each("4x4x4m", 64) * 9 / 6);
    }
}
