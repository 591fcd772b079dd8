//! `cargo xtask qemu-test`: builds the multi-node tests and hands them to their runner.

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Conclusion, Trial};
use qemu_test_runner::{CPrograms, Hosts, Kind, Programs, mixed_trials};

use crate::cargo::Built;
use crate::ivshmem;
use crate::target::{BLACKHOLE, HOST, TARGETS, Target};
use crate::{blackhole, board, c, cargo, deal, hosts, kernels, probe};

/// How much of the matrix of cases, shapes, seeds and targets `cargo xtask test` runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Breadth {
    /// Each case once, on the targets that are not secondary.
    Quick,
    /// Each case on one of the processors and in a mixed job, and on all its shapes where jobs are cheap.
    Usual,
    /// All of it.
    Full,
}

#[derive(clap::Args, Default)]
pub(crate) struct Arguments {
    /// Runs only the tests whose name, TARGET::SUITE::CASE::RUN, has this in it
    filter: Option<String>,
    /// Runs only on this target; may be repeated
    #[arg(long, value_parser = Target::parser())]
    target: Vec<Target>,
    /// Builds and runs only this suite of qemu-tests/src/bin, `c` for the C tests,
    /// `kernels` for those of targets/kernels, `board`, `debugging` or `races`
    #[arg(long)]
    suite: Option<String>,
    #[command(flatten)]
    interfaces: c::Interfaces,
    /// Runs each case and example once a target: on its first shape, with its first seed, on one host
    #[arg(long)]
    quick: bool,
    /// As `quick`, for the jobs under QEMU alone.
    #[arg(skip)]
    quick_under_qemu: bool,
    /// Lists the tests and runs none
    #[arg(long)]
    list: bool,
    /// How many jobs run at once [default: the number of cores]
    #[arg(short, long)]
    jobs: Option<std::num::NonZero<usize>>,
}

impl Arguments {
    pub(crate) fn everything(breadth: Breadth) -> Self {
        let quick = breadth == Breadth::Quick;
        let target = TARGETS.iter().copied().chain([BLACKHOLE]);
        let target = target.filter(|it| !(quick && it.is_secondary())).collect();
        Self { target, quick, quick_under_qemu: breadth == Breadth::Usual, ..Self::default() }
    }

    fn is_quick_on(&self, target: &Target) -> bool {
        self.quick || self.quick_under_qemu && target.bare_metal.is_some()
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<Conclusion> {
    run_built(arguments, build(arguments)?)
}

/// Builds the programs, and gives the tests.
pub(crate) fn build(arguments: &Arguments) -> Result<Vec<Trial>> {
    let targets = if arguments.target.is_empty() { TARGETS } else { &arguments.target };
    // Blackhole has tests of its own, and runs the C tests only when they are asked for.
    let wants_c = arguments.suite.as_deref() == Some("c");
    let (tiles, targets): (Vec<Target>, Vec<_>) =
        targets.iter().partition(|target| target.is_blackhole() && !wants_c);
    let targets = &targets[..];
    targets.iter().try_for_each(Target::prepare)?;
    let on_host = targets.iter().any(|target| target.kind == Kind::Host);
    let whole = arguments.suite.as_deref().is_none_or(|suite| suite == "c");
    let hosts = (on_host && whole && !arguments.quick).then(hosts::prepare).transpose()?;
    let mut trials = Vec::new();
    if !tiles.is_empty() {
        ensure!(arguments.suite.is_none(), "the only --suite that runs on blackhole is c");
        trials.extend(blackhole::trials()?);
    }
    if arguments.suite.as_deref().is_none_or(|suite| suite == "board") {
        for target in targets {
            let with_example = !(arguments.quick_under_qemu && target.is_secondary());
            trials.extend(board::trials(target, with_example)?);
        }
    }
    let is_other = matches!(
        arguments.suite.as_deref(),
        Some("board" | "c" | "kernels" | "debugging" | "races")
    );
    if !is_other && !targets.is_empty() {
        trials.extend(rust_trials(arguments, targets, hosts.as_ref())?);
    }
    if whole {
        trials.extend(c_trials(arguments, targets, hosts)?);
    }
    if arguments.suite.as_deref().map_or(!arguments.quick, |suite| suite == "races") {
        trials.extend(race_trials(arguments, targets)?);
    }
    if arguments.suite.as_deref().is_none_or(|suite| suite == "kernels") {
        trials.extend(kernels::trials(targets, arguments.quick)?);
    }
    if arguments.suite.as_deref().is_none_or(|suite| suite == "debugging") {
        trials.extend(probe::trials(targets)?);
    }
    if arguments.quick_under_qemu {
        let processors = targets.iter().filter(|target| target.bare_metal.is_some());
        trials = deal::among(&processors.map(|target| target.name).collect::<Vec<_>>(), trials);
    }
    Ok(trials)
}

/// Runs those of the tests from [`build`] that the filter selects.
pub(crate) fn run_built(arguments: &Arguments, trials: Vec<Trial>) -> Result<Conclusion> {
    let options = libtest_mimic::Arguments {
        filter: arguments.filter.clone(),
        list: arguments.list,
        test_threads: arguments.jobs.map(usize::from),
        ..Default::default()
    };
    let matched = trials.iter().any(|trial| !options.is_filtered_out(trial));
    ensure!(matched, "no test's name has {:?} in it", options.filter.unwrap_or_default());
    Ok(libtest_mimic::run(&options, trials))
}

fn rust_trials(
    arguments: &Arguments,
    targets: &[Target],
    hosts: Option<&Hosts>,
) -> Result<Vec<Trial>> {
    let suite = arguments.suite.as_ref().map(|suite| format!("--bin={suite}"));
    let selection = match &suite {
        Some(suite) => vec!["--package=qemu-tests", suite],
        None => vec!["--package=qemu-tests", "--package=kernel-rma", "--bins", "--examples"],
    };
    let launcher = cargo::launcher()?;
    // Bare metal comes first: under `cargo xtask test`, the unit tests have the host's directory meanwhile.
    let for_bare_metal = |target: &Target| -> Result<_> {
        let shared = ivshmem::for_tests(target, arguments.suite.as_deref())?;
        Ok((shared, target.bare_metal.map(|_| cargo::build(target, &selection)).transpose()?))
    };
    let kernels = targets.iter().map(for_bare_metal).collect::<Result<Vec<_>>>()?;
    let on_host = cargo::build(&HOST, &selection)?;

    let (mut trials, mut all) = (Vec::new(), Vec::new());
    for (target, (shared, built)) in targets.iter().zip(kernels) {
        let quick = arguments.is_quick_on(target);
        let mut built = built.unwrap_or_else(|| on_host.clone());
        let fixture = built.examples.remove("fixture");
        let programs = Programs {
            target: target.name,
            kind: target.kind,
            launcher: launcher.clone(),
            suites: built.binaries,
            listings: on_host.binaries.clone(),
            examples: built.examples,
            fixture: fixture.clone().unwrap_or_default(),
        };
        trials.extend(programs.suite_trials(quick)?);
        if let Some(Built { binaries, examples, .. }) = shared {
            trials.extend(programs.ivshmem_trials(binaries, examples, quick));
        }
        if suite.is_none() {
            fixture.context("cargo built no fixture")?;
            trials.extend(programs.other_trials(quick));
            let hosts = hosts.filter(|_| target.kind == Kind::Host);
            trials.extend(hosts.into_iter().flat_map(|hosts| hosts.trials(&programs)));
        }
        all.push(programs);
    }
    // In the order in which the launcher's summary names them.
    let of = |target: &Target| all.iter().find(|programs| programs.target == target.name).cloned();
    let nodes: Vec<_> =
        TARGETS.iter().filter(|it| it.bare_metal.is_some()).filter_map(of).collect();
    trials.extend(mixed_trials(&nodes, arguments.quick || arguments.quick_under_qemu)?);
    Ok(trials)
}

/// The race checker's tests, on Linux and in the simulator.
fn race_trials(arguments: &Arguments, targets: &[Target]) -> Result<Vec<Trial>> {
    let targets: Vec<_> = targets.iter().copied().filter(|it| it.bare_metal.is_none()).collect();
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let programs = c::for_tests(&targets, &arguments.interfaces)?;
    let built =
        cargo::build(&HOST, &["--package=kernel-rma", "--features=check", "--example=races"])?;
    let example = built.examples.get("races").context("cargo built no example")?;
    let mut trials = Vec::new();
    for target in &targets {
        c::add_checker(&programs, target, &arguments.interfaces)?;
        trials.extend(programs.race_trials(target.name, target.kind, example)?);
    }
    Ok(trials)
}

fn c_trials(arguments: &Arguments, targets: &[Target], hosts: Option<Hosts>) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    if !targets.is_empty() {
        let mut programs = CPrograms { hosts, ..c::for_tests(targets, &arguments.interfaces)? };
        if programs.hosts.is_some() && !programs.absent.contains(&"mpi") {
            programs.peers = Some(c::peers(&programs.prefix)?);
        }
        for target in targets {
            let quick = arguments.is_quick_on(target)
                || arguments.quick_under_qemu && target.kind == Kind::Sim;
            trials.extend(programs.trials(target.name, target.kind, quick)?);
        }
    }
    Ok(trials)
}
