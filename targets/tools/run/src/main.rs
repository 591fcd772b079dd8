//! The `rma-run` command.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{CommandFactory, Parser};
use kernel_rma_hal::Topology;
use rma_run::{FaultPlan, Launch, Outcome, Pictures};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Starts a kernel-rma job: a bare-metal kernel under QEMU, or a program for this machine as Linux
/// processes or in the simulator.
///
/// The exit status is that of the first node to fail, 124 after a time-out, and 2 if the job could
/// not be started or a picture of it could not be written.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The job's shape, such as 2x2x2; 4x4m makes the last dimension a mesh [default: 1, or a described board's]
    #[arg(long, value_name = "DIMS")]
    torus: Option<Topology>,
    /// The number of nodes, in a balanced torus (also -np)
    #[arg(short, long, value_name = "N", conflicts_with = "torus", value_parser = balanced)]
    nodes: Option<Topology>,
    /// A further bare-metal kernel; may be repeated. Nodes take PROGRAM and these in turn
    #[arg(long, value_name = "KERNEL")]
    with: Vec<PathBuf>,
    /// Memory per node, such as 64M or 2G
    #[arg(long, value_name = "SIZE", value_parser = rma_run::parse_size)]
    memory: Option<u64>,
    /// Gives every node this environment variable, or the launcher's own; may be repeated
    #[arg(short = 'x', value_name = "NAME[=VALUE]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(variable))]
    variables: Vec<(OsString, OsString)>,
    /// Gives a C program's heap and statics equal addresses on all ranks
    #[arg(long)]
    symmetric: bool,
    /// Ends the job after this long, such as 30 (seconds), 500ms or 10m
    #[arg(long, value_name = "TIME", value_parser = rma_run::parse_duration)]
    timeout: Option<Duration>,
    /// Forbids Linux processes, or nodes over ivshmem, to load and store one another's memory
    #[arg(long)]
    no_direct: bool,
    /// Keeps each Linux process on one core
    #[arg(long)]
    pin: bool,
    #[command(flatten)]
    debugging: rma_run::Debugging,
    /// Makes QEMU count instructions exactly
    #[arg(long)]
    icount: bool,
    /// Starts a riscv64 kernel in supervisor mode, behind OpenSBI
    #[arg(long)]
    sbi: bool,
    /// Runs all nodes in the deterministic simulator
    #[arg(long)]
    sim: bool,
    /// Decides the faults, and in the simulator the whole schedule
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// A file that says what goes wrong with the torus, in the simulator or under QEMU
    #[arg(long, value_name = "FILE")]
    fault_plan: Option<PathBuf>,
    /// Adds to the plan, as in 'delay 5us; kill 3 at 1ms'; may be repeated
    #[arg(long, value_name = "FAULTS")]
    fault: Vec<String>,
    /// Adds faults that are one word each, as in non-coherent,no-get
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    quirk: Vec<String>,
    #[command(flatten)]
    pictures: Pictures,
    /// Leaves out the closing summary of a job that passes
    #[arg(short, long)]
    quiet: bool,
    /// An ELF file
    program: OsString,
    /// What every node gets, unchanged
    arguments: Vec<OsString>,
}

fn balanced(text: &str) -> Result<Topology> {
    let nodes: u64 = text.parse().map_err(|_| anyhow::anyhow!("expected a number of nodes"))?;
    anyhow::ensure!(nodes > 0, "a job has at least one node");
    Ok(Topology::balanced(nodes.try_into().unwrap_or(u32::MAX))?)
}

fn variable(text: OsString) -> Result<(OsString, OsString)> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = parts.next().filter(|name| !name.is_empty()).context("the variable has no name")?;
    let value = parts.next().map(Into::into).or_else(|| std::env::var_os(name));
    Ok((name.into(), value.context("it has no value here, and none in the environment")?))
}

fn read_plan(path: &Path) -> Result<FaultPlan> {
    const LONGEST: u64 = 1 << 20;
    let read = || -> Result<FaultPlan> {
        let mut text = String::new();
        File::open(path)?.take(LONGEST).read_to_string(&mut text)?;
        anyhow::ensure!((text.len() as u64) < LONGEST, "a plan is shorter than 1 MiB");
        Ok(FaultPlan::from_file(&text)?)
    };
    read().with_context(|| format!("cannot read the fault plan {}", path.display()))
}

/// The command line with `-np` respelled, and `--` before the program, whose arguments are not ours.
fn command_line() -> Vec<OsString> {
    let mut command = Arguments::command();
    command.build();
    let takes_value = |word: &str| {
        command.get_arguments().filter(|option| option.get_action().takes_values()).any(|option| {
            option.get_long().is_some_and(|long| word == format!("--{long}"))
                || option.get_short().is_some_and(|short| word == format!("-{short}"))
        })
    };
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let mut at = 1;
    while let Some(word) = words.get_mut(at).filter(|word| *word != "--") {
        if word == "-np" {
            *word = "-n".into();
        }
        match word.to_str().filter(|word| word.starts_with('-')) {
            Some(option) => at += 1 + usize::from(takes_value(option)),
            None => words.insert(at, "--".into()),
        }
    }
    words
}

fn run(arguments: Arguments) -> Result<u8> {
    let described = || rma_run::described_topology(arguments.program.as_ref());
    let topology = arguments.torus.or(arguments.nodes).or_else(described);
    let topology = topology.map_or(Topology::torus(&[1]), Ok)?;
    let mut launch = Launch::new(arguments.program, topology);
    launch.arguments = arguments.arguments;
    launch.with = arguments.with;
    launch.environment = arguments.variables;
    launch.symmetric = arguments.symmetric;
    launch.memory = arguments.memory;
    launch.timeout = arguments.timeout;
    launch.direct = !arguments.no_direct;
    launch.pin = arguments.pin;
    launch.debugging = arguments.debugging;
    launch.icount = arguments.icount;
    launch.sbi = arguments.sbi;
    launch.simulated = arguments.sim;
    launch.seed = arguments.seed;
    launch.pictures = arguments.pictures;
    launch.faults = arguments.fault_plan.as_deref().map(read_plan).transpose()?.unwrap_or_default();
    for faults in arguments.quirk.iter().chain(&arguments.fault) {
        launch.faults.add(faults).context("bad fault")?;
    }

    // A second signal ends a launcher that is stuck on its output.
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, signalled.clone())?;
        flag::register(signal, signalled.clone())?;
        flag::register_usize(signal, launch.interrupt.clone(), signal as usize)?;
    }

    let report = launch.run()?;
    if !arguments.quiet || report.status() != 0 {
        say(&report);
    }
    if report.outcome != Outcome::Passed
        && let Some(command) = launch.replay(&std::env::current_exe().unwrap_or("rma-run".into()))
    {
        say(&format_args!("to replay: {}", command.display()));
    }
    Ok(report.status())
}

/// A closed standard error does not change the exit status.
fn say(message: &impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "rma-run: {message:#}");
}

fn main() -> ExitCode {
    run(Arguments::parse_from(command_line())).inspect_err(say).unwrap_or(2).into()
}
