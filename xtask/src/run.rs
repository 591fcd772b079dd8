//! `cargo xtask run`: builds an example and hands it to `rma-run`.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use qemu_test_runner::Kind;

use crate::program::Program;
use crate::target::{HOST, Target};
use crate::{blackhole, board, cargo, probe};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A program in kernel-rma/examples, or on bare metal self-test or roll-call
    #[arg(default_value = "accumulate")]
    example: String,
    /// Where it runs
    #[arg(long, default_value = "riscv64", value_parser = Target::parser())]
    target: Target,
    /// Builds it for this described board, for which QEMU stands in
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target", "torus", "nodes"])]
    board: Option<PathBuf>,
    /// The job's shape
    #[arg(long, value_name = "DIMS", default_value = "2x2x2")]
    torus: String,
    /// The number of nodes, in a balanced torus
    #[arg(short, long, value_name = "N", conflicts_with = "torus")]
    nodes: Option<String>,
    /// Memory per node, such as 64M
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// Ends the job after this long, such as 30 (seconds)
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Puts its node's rank before each line in a pipe or file too, as on a terminal
    #[arg(long)]
    label: bool,
    /// On the host or with --ivshmem, forbids direct access to peers
    #[arg(long)]
    no_direct: bool,
    /// On riscv64, shares memory between the nodes through QEMU's ivshmem device
    #[arg(long)]
    ivshmem: bool,
    /// Holds this node at its start until gdb attaches
    #[arg(long, value_name = "NODE")]
    gdb: Option<String>,
    /// Under QEMU, makes this directory with a socket for each node, for gdb or `probe`
    #[arg(long, value_name = "DIR")]
    sockets: Option<String>,
    /// Under QEMU, counts instructions exactly
    #[arg(long)]
    icount: bool,
    /// On the host or in the simulator, builds and runs it with the race checker
    #[arg(long)]
    check: bool,
    /// Decides the faults, and in the simulator the whole schedule
    #[arg(long, value_name = "N")]
    seed: Option<String>,
    /// Runs it with each seed from A to B, and stops at the first failure
    #[arg(long, value_name = "A..B", conflicts_with = "seed")]
    seeds: Option<String>,
    /// A file that says what goes wrong with the torus
    #[arg(long, value_name = "FILE")]
    fault_plan: Option<OsString>,
    /// Adds to the plan, as in 'delay 5us; kill 3 at 1ms'; may be repeated
    #[arg(long, value_name = "FAULTS")]
    fault: Vec<String>,
    /// Adds faults that are one word each, as in non-coherent,no-get
    #[arg(long, value_name = "NAMES")]
    quirk: Option<String>,
    /// Writes a timeline for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<OsString>,
    /// How many of the latest messages and waits the timeline keeps
    #[arg(long, value_name = "N")]
    trace_limit: Option<String>,
    /// Draws the torus with each link's load
    #[arg(long, value_name = "FILE.svg")]
    links: Option<OsString>,
    /// Builds with the profile that is benchmarked
    #[arg(long)]
    release: bool,
    /// The example's own arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

/// Returns only if the job could not be started.
pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (example, board) = (&arguments.example, arguments.board.as_deref());
    let target = board.map(board::target).transpose()?.unwrap_or(&arguments.target);
    target.prepare()?;
    let debugged = arguments.gdb.is_some() || arguments.sockets.is_some();
    // The launcher reads the plan, and it may ask for a cache.
    let faulty =
        !arguments.fault.is_empty() || arguments.fault_plan.is_some() || arguments.quirk.is_some();
    let cache = (faulty && target.bare_metal.is_some())
        .then_some("--features=kernel-rma-start/emulated-cache");
    let check = arguments.check.then_some("--features=kernel-rma/check");
    let options =
        [if debugged { probe::DEBUGGABLE } else { &[] }, cache.as_slice(), check.as_slice()]
            .concat();
    let wolfpine = if target.is_blackhole() { blackhole::wolfpine_if_needed()? } else { None };
    let program = if target.is_blackhole() {
        ensure!(!arguments.ivshmem, "--ivshmem does not apply to Blackhole");
        blackhole::program(example)?
    } else if board.is_some() || board::BRING_UP.contains(&example.as_str()) {
        ensure!(
            target.bare_metal.is_some() && !arguments.ivshmem,
            "{example} needs a torus unit under QEMU"
        );
        board::image(example, board, target, arguments.release, &options)?
    } else {
        let build = if arguments.ivshmem { crate::ivshmem::build } else { cargo::build };
        build_example(example, arguments.release, |selection| {
            build(target, &[selection, &options].concat())
        })?
    };

    let values = [
        ("torus", (arguments.nodes.is_none() && board.is_none()).then_some(&arguments.torus)),
        ("nodes", arguments.nodes.as_ref()),
        ("memory", arguments.memory.as_ref()),
        ("timeout", arguments.timeout.as_ref()),
        ("gdb", arguments.gdb.as_ref()),
        ("sockets", arguments.sockets.as_ref()),
        ("seed", arguments.seed.as_ref()),
        ("seeds", arguments.seeds.as_ref()),
        ("quirk", arguments.quirk.as_ref()),
        ("trace-limit", arguments.trace_limit.as_ref()),
    ];
    let files = [
        ("--fault-plan=", &arguments.fault_plan),
        ("--trace=", &arguments.trace),
        ("--links=", &arguments.links),
    ];
    let switches = [
        ("--sim", target.kind == Kind::Sim),
        ("--check", arguments.check),
        ("--no-direct", arguments.no_direct),
        ("--label", arguments.label),
        ("--icount", arguments.icount),
    ];
    // The launcher takes this process's place, so that signals reach it.
    let error = Command::new(cargo::launcher()?)
        .envs(wolfpine.map(|directory| (blackhole::WOLFPINE_VARIABLE, directory)))
        .args(values.iter().filter_map(|(name, value)| Some(format!("--{name}={}", (*value)?))))
        .args(switches.iter().filter_map(|&(name, on)| on.then_some(name)))
        .args(files.iter().filter_map(|(name, file)| {
            Some([name.as_ref(), file.as_deref()?].join(OsStr::new("")))
        }))
        .args(arguments.fault.iter().map(|faults| format!("--fault={faults}")))
        .arg("--")
        .arg(program)
        .args(&arguments.arguments)
        .exec();
    Err(error).context("cannot start rma-run")
}

/// Builds a program of `kernel-rma/examples`. `build` is given cargo's options for that.
pub(crate) fn build_example(
    name: &str,
    release: bool,
    build: impl FnOnce(&[&str]) -> Result<cargo::Built>,
) -> Result<PathBuf> {
    let profile = if release { "--profile=release" } else { "--profile=dev" };
    let mut built = build(&["--package=kernel-rma", &format!("--example={name}"), profile])?;
    built.examples.remove(name).with_context(|| format!("no example {name}"))
}

/// `cargo xtask scale`. Returns only if the simulation could not be started.
pub(crate) fn scale(torus: &str) -> Result<ExitCode> {
    let program = Program::build("scale", &HOST)?;
    Err(Command::new(program.path).arg(torus).exec()).context("cannot start the simulation")
}
