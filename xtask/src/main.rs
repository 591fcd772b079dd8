//! Builds, runs, tests and measures the workspace.

mod bench;
mod blackhole;
mod board;
mod budget;
mod c;
mod cargo;
mod check;
mod deal;
mod fuzz;
mod hosts;
mod install;
mod ivshmem;
mod kernels;
mod portable;
mod probe;
mod program;
mod qemu_test;
mod run;
mod sanitize;
mod size;
mod target;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// Builds, runs and tests kernel-rma. Each task installs what it lacks, and says so first.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds an example and runs it on several nodes
    Run(Box<run::Arguments>),
    /// Builds the self-test or an example for a described board, and prints the path of the image
    Image(board::Arguments),
    /// Runs everything that CI checks
    Test(check::Arguments),
    /// Runs the multi-node suites, the examples and the launcher's tests
    QemuTest(qemu_test::Arguments),
    /// Installs the C headers and libraries, rma-cc and rma-run
    Install(c::Arguments),
    /// Lists debug probes; loads, runs and inspects a node on a board, under QEMU or in a dump
    Probe(probe::Arguments),
    /// Measures the host path beside MPICH, Open MPI and UCX, and counts instructions on riscv64
    Bench(bench::Arguments),
    /// Measures code, RAM and stack on riscv64; fails if a figure has left its budget
    Size {
        /// Measures what each layer and each setting costs instead
        #[arg(long)]
        costs: bool,
    },
    /// Measures the sizes and instruction counts, and sets their budgets to suit them
    Budgets,
    /// Runs the host's tests under the address and thread sanitizers, and the C tests under valgrind
    Sanitize(sanitize::Arguments),
    /// Fuzzes all that decodes what a peer or a device wrote
    Fuzz(fuzz::Arguments),
    /// Simulates a barrier, an allreduce, a window and a halo exchange on the largest Blue Gene/Q
    Scale {
        /// Another shape; a node takes about 70 KiB
        #[arg(long, value_name = "DIMS", default_value = "16x12x16x16x2")]
        torus: String,
    },
}

/// The top of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is within the workspace")
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Run(arguments) => run::run(&arguments),
        Task::Image(arguments) => board::run(&arguments),
        Task::Install(arguments) => c::run(&arguments),
        Task::Test(arguments) => check::run(&arguments),
        Task::QemuTest(arguments) => qemu_test::run(&arguments).map(|tests| tests.exit_code()),
        Task::Probe(arguments) => probe::run(&arguments),
        Task::Bench(arguments) => bench::run(&arguments),
        Task::Size { costs } => size::run(costs),
        Task::Budgets => budget::record(),
        Task::Sanitize(arguments) => sanitize::run(&arguments),
        Task::Fuzz(arguments) => fuzz::run(&arguments),
        Task::Scale { torus } => run::scale(&torus),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
