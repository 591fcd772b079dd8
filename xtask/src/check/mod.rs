//! `cargo xtask test`: everything that CI checks.

mod lints;
mod tally;

use std::panic;
use std::process::ExitCode;
use std::thread::{self, JoinHandle};

use anyhow::Result;

use self::tally::{Tally, count_tests};
use crate::bench::instructions;
use crate::budget::Verdicts;
use crate::qemu_test::Breadth;
use crate::target::{HOST, TARGETS, Target};
use crate::{cargo, install, qemu_test, size};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// For daily work: each multi-node case once, on riscv64, Linux and the simulator
    #[arg(long)]
    quick: bool,
    /// The whole matrix: every case on every shape, seed and target, and every set of features
    #[arg(long, conflicts_with = "quick")]
    full: bool,
}

pub(crate) fn run(&Arguments { quick, full }: &Arguments) -> Result<ExitCode> {
    let breadth = match (quick, full) {
        (true, _) => Breadth::Quick,
        (_, true) => Breadth::Full,
        _ => Breadth::Usual,
    };
    install::rust_component("rustfmt", "fmt")?;
    install::rust_component("clippy", "clippy")?;
    install::rust_source()?;
    TARGETS.iter().try_for_each(Target::prepare)?;
    install::libfabric()?;

    // Builds and tests often leave a core idle. The lints use that time, and yield all other.
    let lints = thread::spawn(move || {
        // On Linux this lowers the priority of one thread, and of the processes that it starts.
        rustix::process::nice(19)?;
        lints::run(breadth)
    });
    let mut tally = tests(breadth)?;
    println!("\n== lints");
    tally.add(join(lints)?);

    println!("\n{}\n{} passed, {} failed", tally.steps.join("\n"), tally.passed, tally.failed);
    Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}

fn tests(breadth: Breadth) -> Result<Tally> {
    // The builds for bare metal follow each other and mostly use one core, so the unit tests are built
    // and run beside them. The tools that those builds ask for come first, or they would wait.
    // If one does not build, the step that needs it says so.
    let _ = ["rma-run", "rma-cc"].map(|tool| cargo::installed_tool(tool, "--profile=dev"));
    let unit_tests = thread::spawn(unit_tests);
    let (arguments, mut built) = (qemu_test::Arguments::everything(breadth), None);
    let mut tally = Tally::default();
    tally.step("building the multi-node tests", || {
        built = Some(qemu_test::build(&arguments)?);
        Ok((1, 0))
    });
    tally.add(join(unit_tests)?);
    // Their builds use one core too, and their figures do not depend on the load.
    let budgets = (breadth != Breadth::Quick).then(|| thread::spawn(budgets));
    if let Some(trials) = built {
        tally.step("qemu-test", || {
            let tests = qemu_test::run_built(&arguments, trials)?;
            Ok((tests.num_passed, tests.num_failed))
        });
    }
    budgets.into_iter().for_each(|budgets| tally.add(join(budgets)));
    Ok(tally)
}

fn budgets() -> Tally {
    let mut tally = Tally::default();
    let count = |verdicts: Verdicts| (verdicts.within, verdicts.over);
    tally.step("budgets of size", || size::measure().map(count));
    let rows = instructions::rows();
    tally.step("budgets of instructions", || instructions::measure(&rows).map(count));
    tally
}

fn unit_tests() -> Result<Tally> {
    let mut tally = Tally::default();
    for (name, selection) in [
        // Without `--tests` cargo would build the examples, which qemu-test builds with other features.
        ("unit and simulator tests", "--workspace --exclude rma-probe --tests"),
        // `--doc` overrides a crate's `doctest = false`, and the HAL's examples do not run under loom.
        ("doc tests", "--workspace --exclude rma-probe --exclude kernel-rma-loom-hal --doc"),
        // Alone, as qemu-test builds it, so that its large dependencies are built once.
        ("rma-probe's unit tests", "--package rma-probe"),
    ] {
        let mut tests = cargo::command("test", &HOST)?;
        tests.args(selection.split(' ')).args(["--locked", "--no-fail-fast"]);
        tally.step(name, || count_tests(&mut tests));
    }
    Ok(tally)
}
