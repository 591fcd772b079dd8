//! The `rma-run` command. Under the name `mpiexec` or `mpirun` the same program is [`mpiexec`].

mod mpiexec;
mod synonyms;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{CommandFactory, Parser};
use kernel_rma_hal::Topology;
use rma_run::{FaultPlan, Launch, Outcome, Pictures, Seeds};

/// Starts a kernel-rma job: a bare-metal kernel under QEMU, or a program for this machine as Linux
/// processes or in the simulator.
///
/// Node 0 gets standard input. SIGINT, SIGTERM, SIGUSR1 and SIGUSR2 are passed on to the nodes.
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
    /// As in mpiexec, but only this machine, as in localhost or localhost:4; without -n, a node for each
    #[arg(long, value_name = "HOSTS", value_parser = synonyms::local_slots)]
    host: Option<u32>,
    /// The working directory of Linux processes
    #[arg(long, value_name = "DIR")]
    wdir: Option<PathBuf>,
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
    /// How long the nodes have after SIGINT or SIGTERM, before they are killed [default: 5]
    #[arg(long, value_name = "TIME", value_parser = rma_run::parse_duration)]
    grace: Option<Duration>,
    /// Puts its node's rank before each line in a pipe or file too, as on a terminal
    #[arg(short, long, overrides_with = "label")]
    label: bool,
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
    /// Adds a word to QEMU's command line, as in --qemu-arg=-cpu --qemu-arg=cortex-a76
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    qemu_arg: Vec<OsString>,
    /// Runs all nodes in the deterministic simulator
    #[arg(long)]
    sim: bool,
    /// Reports accesses that nothing orders, and then fails; needs a program built with rma-cc --check
    #[arg(long)]
    check: bool,
    /// Decides the faults, and in the simulator the whole schedule
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Runs the job with each seed from A to B, stops at the first failure, and prints how to replay it
    #[arg(long, value_name = "A..B", conflicts_with = "seed")]
    seeds: Option<Seeds>,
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
    /// A kernel, a program or a script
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

fn run(arguments: Arguments) -> Result<u8> {
    let described = || rma_run::described_topology(arguments.program.as_ref());
    let topology = arguments.torus.or(arguments.nodes).or_else(described);
    let topology = topology.map_or_else(|| Topology::balanced(arguments.host.unwrap_or(1)), Ok)?;
    let mut launch = Launch::new(arguments.program, topology);
    launch.arguments = arguments.arguments;
    launch.with = arguments.with;
    launch.environment = arguments.variables;
    launch.symmetric = arguments.symmetric;
    launch.memory = arguments.memory;
    launch.timeout = arguments.timeout;
    launch.grace = arguments.grace.unwrap_or(launch.grace);
    launch.label = arguments.label;
    launch.directory = arguments.wdir;
    launch.direct = !arguments.no_direct;
    launch.pin = arguments.pin;
    launch.debugging = arguments.debugging;
    launch.icount = arguments.icount;
    launch.sbi = arguments.sbi;
    launch.qemu_arguments = arguments.qemu_arg;
    launch.simulated = arguments.sim;
    launch.check = arguments.check;
    launch.seed = arguments.seed;
    launch.pictures = arguments.pictures;
    launch.faults = arguments.fault_plan.as_deref().map(read_plan).transpose()?.unwrap_or_default();
    for faults in arguments.quirk.iter().chain(&arguments.fault) {
        launch.faults.add(faults).context("bad fault")?;
    }

    launch.signals.catch().context("cannot catch signals")?;

    let report = match arguments.seeds {
        Some(seeds) => launch.run_seeds(seeds)?,
        None => launch.run()?,
    };
    let mut lines = Vec::new();
    if !arguments.quiet || report.status() != 0 {
        lines.push(format!("rma-run: {report}"));
        lines.extend(arguments.seeds.map(|seeds| match report.status() {
            0 => format!("rma-run: every seed of {seeds} has passed"),
            _ => format!("rma-run: stopped at seed {} of {seeds}", launch.seed),
        }));
    }
    if report.outcome != Outcome::Passed
        && let Some(command) = launch.replay(&std::env::current_exe().unwrap_or("rma-run".into()))
    {
        lines.push(format!("rma-run: to replay: {}", command.display()));
    }
    launch.conclude(&report, &lines);
    Ok(report.status())
}

fn main() -> ExitCode {
    let (name, status) = match mpiexec::name() {
        Some(name) => (name, mpiexec::run(name, std::env::args_os().skip(1))),
        None => {
            let line = synonyms::respell(Arguments::command(), std::env::args_os());
            ("rma-run", line.and_then(|line| run(Arguments::parse_from(line))))
        }
    };
    // A closed standard error does not change the exit status.
    let complain = |error: &anyhow::Error| _ = writeln!(std::io::stderr(), "{name}: {error:#}");
    status.inspect_err(complain).unwrap_or(2).into()
}
