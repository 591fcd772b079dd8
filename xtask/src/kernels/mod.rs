//! The tests of `targets/kernels`: the runtime in kernels that are not the project's.
//!
//! Each test builds what it needs, so a filter that leaves it out costs nothing.

mod arceos;
mod c;
mod packages;
mod template;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use libtest_mimic::{Completion, Trial};
use qemu_test_runner::Finished;

use crate::target::{HOST, Target};
use crate::{cargo, install, root};

/// The one target that these kernels are written for.
const TARGET: &str = "riscv64";
/// Its name among Rust's own targets.
const TRIPLE: &str = "riscv64gc-unknown-none-elf";

pub(crate) fn trials(targets: &[Target], quick: bool) -> Result<Vec<Trial>> {
    if !targets.iter().any(|target| target.name == TARGET) {
        return Ok(Vec::new());
    }
    // What may have to ask is installed before the tests take the terminal.
    install::rust_source()?;
    c::prepare()?;
    template::prepare()?;
    Ok([arceos::trials(), c::trials(), template::trials(quick)].into_iter().flatten().collect())
}

/// Lints the one kernel in Rust that is no member of the workspace.
pub(crate) fn lint() -> Result<()> {
    let mut format = cargo::command("fmt", &HOST)?;
    succeed(format.current_dir(sources("arceos")).arg("--check"))?;
    succeed(cargo_in(&sources("arceos"), "clippy")?.args(["--", "-D", "warnings"]))
}

fn sources(kernel: &str) -> PathBuf {
    root().join("targets/kernels").join(kernel)
}

/// These kernels share their build products, and so one build of `core`.
fn products() -> PathBuf {
    cargo::target_directory().join("kernels")
}

/// `cargo SUBCOMMAND` in `directory`, as a user runs it, but without what only costs time.
fn plain_cargo(directory: &Path, subcommand: &str) -> Result<Command> {
    let mut command = cargo::command(subcommand, &HOST)?;
    command.current_dir(directory).env("CARGO_INCREMENTAL", "0");
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
    Ok(command)
}

/// As [`plain_cargo`], for a kernel. Building `core` stands in for `rustup target add`.
fn cargo_in(directory: &Path, subcommand: &str) -> Result<Command> {
    let mut command = plain_cargo(directory, subcommand)?;
    command.env("CARGO_TARGET_DIR", products()).env("RUSTC_BOOTSTRAP", "1");
    command.env("CARGO_UNSTABLE_BUILD_STD", "core,alloc");
    cargo::find_library_source(&mut command)?;
    Ok(command)
}

fn succeed(command: &mut Command) -> Result<()> {
    Finished::run(command)?.expect(0, &[""; 0])
}

/// Runs `kernel` under the checkout's launcher. `options` are split at spaces.
fn boot(options: &str, kernel: &Path) -> Result<Finished> {
    static LAUNCHER: Shared = Shared::new(cargo::launcher);
    let mut command = Command::new(LAUNCHER.get()?);
    Finished::run(command.args(["--label", "--timeout=300"]).args(options.split(' ')).arg(kernel))
}

fn name(test: &str) -> String {
    format!("{TARGET}::kernels::{test}")
}

fn trial(test: &str, run: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name(test), || run().map_err(|error| format!("{error:#}").into()))
}

fn ignored(test: &str, reason: &str) -> Trial {
    let ignored = Completion::ignored_with(reason);
    Trial::ignorable_test(name(test), || Ok(ignored))
}

/// A product that the first test to need it builds.
struct Shared {
    build: fn() -> Result<PathBuf>,
    built: OnceLock<Result<PathBuf>>,
}

impl Shared {
    const fn new(build: fn() -> Result<PathBuf>) -> Self {
        Self { build, built: OnceLock::new() }
    }

    fn get(&self) -> Result<&Path> {
        self.built.get_or_init(self.build).as_deref().map_err(|error| anyhow!("{error:#}"))
    }
}
