//! Starts a kernel-rma job under QEMU, as Linux processes or in the simulator.
//!
//! ```no_run
//! let mut launch = rma_run::Launch::new("kernel.elf", "2x2x2".parse()?);
//! launch.arguments.push("1000".into());
//! let report = launch.run()?;
//! eprintln!("{report}");
//! # anyhow::Ok(())
//! ```
//!
//! A job's memory has no name in the file system, and its processes die with the thread that
//! started them, so nothing is left however the launcher ends.

mod blackhole;
mod check;
mod child;
mod debugging;
mod host;
mod input;
mod linkage;
mod output;
mod pictures;
mod program;
mod qemu;
mod replay;
mod report;
mod seeds;
mod signals;
mod sim;
mod supervise;
mod target;
mod units;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use debugging::Debugging;
pub use host::Application;
use kernel_rma_boot::handoff::SYMMETRIC_VARIABLE;
use kernel_rma_hal::Topology;
use kernel_rma_model::Journal;
pub use kernel_rma_model::{FaultPlan, Waits};
use output::Stream;
pub use pictures::{PictureResults, Pictures};
use program::{Kind, Program};
pub use qemu::described::described_topology;
pub use report::{Outcome, Report, Traffic};
pub use seeds::Seeds;
pub use signals::Signals;
pub use units::{parse_duration, parse_size};

/// A job to start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// A bare-metal kernel, or a program or script for this machine.
    pub program: PathBuf,
    /// Further bare-metal kernels, of any architectures. Nodes take `program` and these in turn.
    pub with: Vec<PathBuf>,
    /// The programs of a job of Linux processes that has several, for consecutive ranks. They take the
    /// place of `program`, which is to be the first one's, and of `arguments`.
    pub applications: Vec<Application>,
    /// What each node gets as its arguments.
    pub arguments: Vec<OsString>,
    /// Variables that each node gets. A Linux process has the launcher's own too.
    pub environment: Vec<(OsString, OsString)>,
    /// The working directory of Linux processes, if not the launcher's.
    pub directory: Option<PathBuf>,
    /// Whether a C program's heap and statics have equal addresses on all ranks.
    pub symmetric: bool,
    /// The shape of the job.
    pub topology: Topology,
    /// Bytes of memory per node. `None` is the target's own choice.
    pub memory: Option<u64>,
    /// How long the job may take.
    pub timeout: Option<Duration>,
    /// How long the nodes have after a signal, before they are killed.
    pub grace: Duration,
    /// Whether each line has its node's rank before it in a pipe or file too, as on a terminal.
    pub label: bool,
    /// Whether lines on a terminal have their ranks even without `label`.
    pub label_on_terminal: bool,
    /// Whether Linux processes, or nodes over `ivshmem`, may load and store one another's memory.
    pub direct: bool,
    /// Whether each Linux process keeps to one core.
    pub pin: bool,
    /// Whether QEMU counts instructions exactly.
    pub icount: bool,
    /// Whether a riscv64 kernel starts in supervisor mode, behind OpenSBI.
    pub sbi: bool,
    /// Words that follow the launcher's own on each QEMU's command line.
    pub qemu_arguments: Vec<OsString>,
    /// Whether a program for this machine runs in the simulator.
    pub simulated: bool,
    /// Whether the race checker watches the job. The program must have been built for that.
    pub check: bool,
    /// Decides the faults, and in the simulator every interleaving too.
    pub seed: u64,
    /// What goes wrong with the torus, under QEMU or in the simulator.
    pub faults: FaultPlan,
    /// How debuggers reach the nodes.
    pub debugging: Debugging,
    /// The signals to pass on to the nodes.
    pub signals: Signals,
    /// What to draw of the job, under QEMU or in the simulator.
    pub pictures: Pictures,
    /// Where the model notes what the pictures show, while the job runs.
    journal: Option<Journal>,
    /// Where the ranks write their events for the race checker, while the job runs.
    events: Option<Arc<std::fs::File>>,
}

impl Launch {
    /// A job with no arguments and no time limit.
    pub fn new(program: impl Into<PathBuf>, topology: Topology) -> Self {
        Self {
            program: program.into(),
            with: Vec::new(),
            applications: Vec::new(),
            arguments: Vec::new(),
            environment: Vec::new(),
            directory: None,
            symmetric: false,
            topology,
            memory: None,
            timeout: None,
            grace: Duration::from_secs(5),
            label: false,
            label_on_terminal: true,
            direct: true,
            pin: false,
            icount: false,
            sbi: false,
            qemu_arguments: Vec::new(),
            simulated: false,
            check: false,
            seed: 0,
            faults: FaultPlan::default(),
            debugging: Debugging::default(),
            signals: Signals::default(),
            pictures: Pictures::default(),
            journal: None,
            events: None,
        }
    }

    /// Runs the job to its end. Node 0 gets this process's standard input, and the nodes' output goes
    /// to its standard output and error.
    ///
    /// # Errors
    ///
    /// The job could not be started or watched. A job that ran and failed gives a [`Report`].
    pub fn run(&self) -> Result<Report> {
        let mut program = Program::read(&self.program)?;
        let on_host = matches!(program.kind, Kind::Host) && !self.simulated;
        ensure!(
            on_host || self.applications.is_empty(),
            "several programs must be Linux processes"
        );
        ensure!(
            !self.check || matches!(program.kind, Kind::Host),
            "--check is for Linux processes and the simulator, and {} is bare-metal",
            self.program.display()
        );
        if let Kind::Blackhole = program.kind {
            return blackhole::run(self, &program);
        }
        let _image = self.sbi.then(|| qemu::sbi::flatten(&mut program)).transpose()?;
        let name = self.program.display();
        let bare_metal = matches!(program.kind, Kind::Kernel(_));
        ensure!(
            bare_metal || !self.icount,
            "--icount needs a bare-metal kernel, and {name} is not"
        );
        ensure!(
            bare_metal || self.qemu_arguments.is_empty(),
            "--qemu-arg needs a bare-metal kernel, and {name} is not"
        );
        ensure!(
            bare_metal || self.with.is_empty(),
            "--with is for bare-metal kernels, and {name} is not one"
        );
        let processes = !bare_metal && !self.simulated;
        let shares = processes || matches!(&program.kind, Kind::Kernel(kernel) if kernel.ivshmem);
        ensure!(processes || !self.pin, "--pin is for Linux processes");
        ensure!(
            shares || self.direct,
            "--no-direct is for Linux processes and ivshmem: nodes of a torus never have direct access"
        );
        let simulated_c = !bare_metal && linkage::check(&program, self.simulated)?;
        ensure!(
            !self.simulated || !self.symmetric || simulated_c,
            "--symmetric is not for a Rust program in the simulator, whose nodes share one address space"
        );
        ensure!(
            !processes || self.seed == 0 && self.faults.is_empty(),
            "seeds and faults are for the model of the torus: add --sim, or give a bare-metal kernel"
        );
        if let Some(directory) = &self.directory {
            ensure!(directory.is_dir(), "--wdir {} is not a directory", directory.display());
        }
        self.debugging.check(&self.topology, bare_metal)?;
        self.faults.check(&self.topology).context("the fault plan does not fit")?;
        self.pictured(!shares, |launch| match (&program.kind, self.simulated) {
            (Kind::Kernel(_), false) => qemu::run(launch, &program),
            (Kind::Kernel(_), true) => {
                anyhow::bail!(
                    "--sim needs a program for this machine, and {name} is bare-metal: \
                     build a C program with `rma-cc --target sim`, and a Rust program for Linux"
                )
            }
            (_, false) => launch.checked(&program, |launch| host::run(launch, &program)),
            (_, true) => launch.checked(&program, |launch| sim::run(launch, &program)),
        })
    }

    /// Puts `lines` about the job of `report` on standard error, after all of the job's own output. A
    /// stalled reader keeps this waiting only until the time limit or a signal.
    pub fn conclude(&self, report: &Report, lines: &[String]) {
        supervise::conclude(self, report, lines);
    }

    /// Whether the lines of `stream` have their node's rank before them.
    fn labels(&self, stream: Stream) -> bool {
        self.label || self.label_on_terminal && stream.is_terminal()
    }

    /// The command of a Linux process of the job.
    fn command(&self, program: &Program) -> Command {
        let mut command = Command::new(&program.path);
        command.args(&self.arguments).envs(self.variables());
        self.directory.iter().for_each(|directory| _ = command.current_dir(directory));
        self.debugging.prepare(&mut command);
        check::prepare(self.events.as_deref(), &mut command);
        command
    }

    /// The variables that the launcher sets, each once, with the last value that it was given.
    fn variables(&self) -> BTreeMap<OsString, OsString> {
        let symmetric = (SYMMETRIC_VARIABLE.into(), u8::from(self.symmetric).to_string().into());
        self.environment.iter().cloned().chain([symmetric]).collect()
    }

    /// The size of an arena that is all of a node's memory.
    fn arena_bytes(&self) -> Result<Option<usize>> {
        const LEAST: u64 = 64 << 10;
        let Some(bytes) = self.memory else { return Ok(None) };
        ensure!(bytes >= LEAST, "too little memory: a node needs {} KiB or more", LEAST >> 10);
        Ok(Some(bytes.try_into().context("a node's memory does not fit the address space")?))
    }

    /// Checks that the job has at most `limit` nodes, which is what fits `place`.
    fn limit_nodes(&self, limit: u32, place: &str) -> Result<()> {
        let nodes = self.topology.nodes();
        ensure!(nodes <= limit, "too many nodes: {nodes}, and at most {limit} can run {place}");
        Ok(())
    }
}
