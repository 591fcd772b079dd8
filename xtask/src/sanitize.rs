//! `cargo xtask sanitize`: the host's tests under the address and thread sanitizers, and the C tests
//! under valgrind.
//!
//! | Checker | Runs |
//! |---|---|
//! | address, thread | the Linux back end's tests, whose nodes are threads, and every suite on `host` |
//! | valgrind | every C test on `host` |
//!
//! Leaks are not reported, since an arena's memory is given for good.
#![expect(unsafe_code, reason = "sets the sanitizers' options in the environment")]

use std::env;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::ValueEnum;
use libtest_mimic::Trial;
use qemu_test_runner::{CPrograms, Programs};

use crate::target::HOST;
use crate::{c, cargo};

/// The status of a process in which a checker has found something. No test expects it.
const FOUND: u8 = 66;
/// Keeps locals on the real stack, whose depth a test reads from their addresses.
const ON_THE_STACK: &str = "detect_stack_use_after_return=0";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Checker {
    Address,
    Thread,
    Valgrind,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Runs only the multi-node tests whose name has this in it
    filter: Option<String>,
    /// Runs only this checker; may be repeated
    #[arg(long)]
    checker: Vec<Checker>,
    /// Under the sanitizers, builds and runs only this suite of qemu-tests/src/bin; may be repeated
    #[arg(long)]
    suite: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    // SAFETY: this program has no other thread yet. Every process that it starts inherits these.
    unsafe {
        env::set_var("ASAN_OPTIONS", format!("exitcode={FOUND}:detect_leaks=0:{ON_THE_STACK}"));
        env::set_var("TSAN_OPTIONS", format!("exitcode={FOUND}:halt_on_error=1"));
    }
    let all = arguments.checker.is_empty();
    let mut passed = true;
    for checker in if all { Checker::value_variants() } else { &arguments.checker } {
        passed &= match checker {
            Checker::Address => sanitized("address", arguments)?,
            Checker::Thread => sanitized("thread", arguments)?,
            Checker::Valgrind => under_valgrind(arguments)?,
        };
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `cargo SUBCOMMAND`, with everything instrumented and in a directory of its own.
fn instrumented(subcommand: &str, sanitizer: &str) -> Result<Command> {
    let mut command = cargo::command(subcommand, &HOST)?;
    command.arg("--target=host-tuple").env("RUSTC_BOOTSTRAP", "1");
    command.env("RUSTFLAGS", format!("-Zsanitizer={sanitizer}")).env("CARGO_INCREMENTAL", "0");
    command.env("CARGO_TARGET_DIR", cargo::target_directory().join(sanitizer));
    // It must see the standard library's own synchronisation.
    if sanitizer == "thread" {
        cargo::find_library_source(command.arg("-Zbuild-std"))?;
    }
    Ok(command)
}

fn sanitized(sanitizer: &str, arguments: &Arguments) -> Result<bool> {
    println!("\n== the {sanitizer} sanitizer");
    let mut tests = instrumented("test", sanitizer)?;
    tests.args(["--package=kernel-rma-linux", "--tests", "--no-fail-fast"]);
    let passed = tests.status().context("cannot start cargo")?.success();

    let mut build = instrumented("build", sanitizer)?;
    build
        .arg("--package=qemu-tests")
        .args(arguments.suite.iter().map(|suite| format!("--bin={suite}")));
    let suites = cargo::products(&mut build, &HOST)?.binaries;
    let programs = Programs {
        target: HOST.name,
        kind: HOST.kind,
        launcher: cargo::launcher()?,
        listings: suites.clone(),
        suites,
        examples: Default::default(),
        fixture: Default::default(),
    };
    Ok(pass(programs.suite_trials(true)?, arguments) && passed)
}

fn under_valgrind(arguments: &Arguments) -> Result<bool> {
    println!("\n== valgrind");
    // Debian's is a script, and the launcher starts only ELF files.
    let mut wrapper = vec!["env".into(), c::VALGRIND.ensure()?.into()];
    // Without fair turns, a thread that spins can keep the others from running. Tests leave their
    // memory to the process's exit.
    let options = ["--quiet", "--fair-sched=yes", "--leak-check=no", "--exit-on-first-error=yes"];
    wrapper.extend(options.map(Into::into));
    // It would take a test's frame of 4 MiB for a switch of stacks.
    wrapper.push("--max-stackframe=8000000".into());
    wrapper.push(format!("--error-exitcode={FOUND}").into());
    let programs = CPrograms { wrapper, ..c::for_tests(&[HOST], &Default::default())? };
    let mut trials = programs.trials(HOST.name, HOST.kind, true)?;
    // These try the compiler and the installation, and would run nothing under valgrind. The
    // last two count pages and set limits, which would include valgrind's own memory.
    trials.retain(|trial| {
        !["::headers::", "::tools::", "::pages::", "::fork::limited"]
            .iter()
            .any(|part| trial.name().contains(part))
    });
    Ok(pass(trials, arguments))
}

fn pass(trials: Vec<Trial>, arguments: &Arguments) -> bool {
    let options =
        libtest_mimic::Arguments { filter: arguments.filter.clone(), ..Default::default() };
    let conclusion = libtest_mimic::run(&options, trials);
    if conclusion.num_passed + conclusion.num_failed == 0 {
        eprintln!("error: no test's name has {:?} in it", options.filter.unwrap_or_default());
    }
    conclusion.num_passed > 0 && !conclusion.has_failed()
}
