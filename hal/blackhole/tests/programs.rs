//! The core's examples, its random workload and some of its tests of collectives, unchanged, on the model of the chip.

// They find this crate's `main!`, `println!` and `Outcome` by these names.
extern crate self as kernel_rma_start;
extern crate self as qemu_tests;

#[path = "../../../qemu-tests/src/failure.rs"]
#[allow(unreachable_pub, reason = "it is a library's file")]
mod failure;
mod model;

use failure::{Failure, Outcome};
use kernel_rma::reduce::Op;
use kernel_rma::{ErrorKind, Rank, World};
use model::{Job, seeds};

/// Makes an example's function a test, on several numbers of tiles.
#[macro_export]
macro_rules! main {
    ($function:path) => {
        #[test]
        fn checks_its_own_results() {
            let arguments = $crate::arguments(module_path!());
            for (nodes, seed) in [1, 5].into_iter().cycle().zip($crate::seeds()) {
                let job = $crate::Job { arguments, ..$crate::Job::new(nodes, seed) };
                assert!(
                    job.run($function).unwrap().console.contains("[0] "),
                    "it printed no result"
                );
            }
        }
    };
}

/// What keeps an example short.
fn arguments(module: &str) -> &'static [&'static str] {
    if module.ends_with("sums") { &["4096"] } else { &[] }
}

/// Prints a line on a node's console.
#[macro_export]
macro_rules! print_line {
    ($env:expr, $($format:tt)+) => {
        kernel_rma_hal::Environment::print(&*$env, format_args!($($format)+))
    };
}
use print_line as println;

#[path = "../../../kernel-rma/examples"]
mod examples {
    mod accumulate;
    mod flood;
    mod hello;
    mod stencil;
    mod sums;
}

#[allow(dead_code, reason = "the suite's other cases use the rest")]
#[path = "../../../qemu-tests/src/bin/faults"]
mod faults {
    pub(crate) mod bursts;
    pub(crate) mod exchanges;
    pub(crate) mod history;
    pub(crate) mod locks;
    pub(crate) mod random;
    pub(crate) mod reference;
    pub(crate) mod rig;
    pub(crate) mod segment;
    pub(crate) mod window;
    pub(crate) mod workload;
}
use faults::*;

#[test]
fn every_layer_agrees_with_the_reference() {
    for (nodes, seed) in [2, 5].into_iter().cycle().zip(seeds()) {
        let arguments = vec!["workload", &*seed.to_string().leak()].leak();
        let job = Job { arguments, ..Job::new(nodes, seed) };
        job.run(workload::every_layer_agrees_with_the_reference).unwrap();
    }
}

/// The group of all nodes offers each of its collectives to the driver first.
#[test]
fn collectives_that_differ_fail_on_all_tiles_and_leave_the_group_usable() {
    for seed in seeds() {
        let job = Job::new(5, seed).run(|node| {
            let world = World::open(node)?;
            let (all, is_odd) = (world.group(), world.rank() == Rank(2));
            let kind = |outcome: kernel_rma::Result| outcome.map_err(|error| error.kind());
            let mut data = [u64::from(world.rank().0); 2];
            let sum = |data: &mut [u64]| all.allreduce(data, Op::Sum);

            let outcome = if is_odd { sum(&mut data) } else { all.barrier() };
            assert_eq!(kind(outcome), Err(ErrorKind::CallsDiffer));
            let outcome = all.broadcast(Rank(is_odd.into()), &mut data);
            assert_eq!(kind(outcome), Err(ErrorKind::CallsDiffer));
            let outcome = all.broadcast(Rank(0), &mut data[usize::from(is_odd)..]);
            assert_eq!(kind(outcome), Err(ErrorKind::SizeMismatch));

            all.broadcast(Rank(4), &mut data[..1])?;
            sum(&mut data)?;
            assert_eq!(data, [20, 10]);
            world.close()
        });
        assert!(job.unwrap().multicasts >= 5);
    }
}

#[test]
fn a_waiting_offload_holds_up_no_other_group() {
    let job = Job::new(3, 1).run(|node| {
        let world = World::open(node)?;
        let (all, handle) = (world.group(), world.handle()?);
        let pair = all.split(Some(world.rank().0 / 2), 0)?.expect("it gave a colour");
        // Far more packets than a ring has slots.
        let mut data = vec![world.rank().0; 20_000];
        if world.rank() == Rank(1) {
            all.start_barrier(handle)?;
        }
        pair.broadcast(Rank(pair.size() - 1), &mut data)?;
        if world.rank() != Rank(1) {
            all.start_barrier(handle)?;
        }
        world.wait(handle)?;
        world.close().map(|()| data[19_999])
    });
    assert_eq!(job.unwrap().results, [1, 1, 2]);
}
