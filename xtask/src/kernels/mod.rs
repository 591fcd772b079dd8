//! The tests of `targets/kernels`: the runtime in kernels that are not the project's.
//!
//! Each test builds what it needs, so a filter that leaves it out costs nothing.

mod arceos;
mod c;
mod embassy;
mod packages;
mod template;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Result, anyhow};
use libtest_mimic::{Completion, Trial};
use qemu_test_runner::Finished;

use crate::target::{HOST, Target};
use crate::{cargo, install, root};

/// The target on which each kernel has all its tests.
const MAIN: &str = "riscv64";

pub(crate) fn trials(targets: &[Target], quick: bool) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for target in targets.iter().filter(|target| target.bare_metal.is_some()) {
        // What may have to ask is installed before the tests take the terminal.
        install::rust_source()?;
        c::prepare(target)?;
        trials.extend([c::trials(*target), arceos::trials(target.name)].into_iter().flatten());
        match target.name {
            MAIN => trials.extend(template::prepare().map(|()| template::trials(quick))?),
            embassy::TARGET => trials.extend(embassy::trials()),
            _ => {}
        }
    }
    Ok(trials)
}

/// Lints the kernels in Rust that are no members of the workspace.
pub(crate) fn lint() -> Result<()> {
    for (kernel, options) in
        [("arceos", None), ("arceos", Some(arceos::FOR_X86_64)), ("embassy", None)]
    {
        let mut format = cargo::command("fmt", &HOST)?;
        succeed(format.current_dir(sources(kernel)).arg("--check"))?;
        succeed(
            cargo_in(&sources(kernel), "clippy")?.args(options).args(["--", "-D", "warnings"]),
        )?;
    }
    Ok(())
}

fn sources(kernel: &str) -> PathBuf {
    root().join("targets/kernels").join(kernel)
}

/// These kernels share their build products, and so one build of `core` for each target.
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

/// Runs `kernel` under the checkout's launcher. `options` are split at spaces, and in each a `+` stands
/// for one.
fn boot(options: &str, kernel: &Path) -> Result<Finished> {
    static LAUNCHER: LazyLock<Shared> = LazyLock::new(Shared::default);
    let mut command = Command::new(LAUNCHER.get(cargo::launcher)?);
    Finished::run(
        command
            .args(["--label", "--timeout=300"])
            .args(options.split(' ').map(|option| option.replace('+', " ")))
            .arg(kernel),
    )
}

fn name(target: &str, test: &str) -> String {
    format!("{target}::kernels::{test}")
}

fn trial(target: &str, test: &str, run: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name(target, test), || run().map_err(|error| format!("{error:#}").into()))
}

fn ignored(test: &str, reason: &str) -> Trial {
    let ignored = Completion::ignored_with(reason);
    Trial::ignorable_test(name(MAIN, test), || Ok(ignored))
}

/// A product that the first test to need it builds.
#[derive(Clone, Default)]
struct Shared(Arc<OnceLock<Result<PathBuf>>>);

impl Shared {
    fn get(&self, build: impl FnOnce() -> Result<PathBuf>) -> Result<&Path> {
        self.0.get_or_init(build).as_deref().map_err(|error| anyhow!("{error:#}"))
    }
}
