//! The core's examples and its random workload, unchanged, on the model of the chip.

// They find this crate's `main!`, `println!` and `Outcome` by these names.
extern crate self as kernel_rma_start;
extern crate self as qemu_tests;

#[path = "../../../qemu-tests/src/failure.rs"]
#[allow(unreachable_pub, reason = "it is a library's file")]
mod failure;
mod model;

use failure::{Failure, Outcome};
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
