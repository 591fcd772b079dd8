//! A new user's first kernel: a copy of the template outside the checkout, run by an installed
//! `rma-run`. Nothing of the checkout is used but its packages, or a git repository of its files.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use qemu_test_runner::Finished;

use super::{MAIN, cargo_in, ignored, packages, plain_cargo, products, sources, succeed, trial};
use crate::install::Tool;
use crate::root;

const GIT: Tool = Tool { program: "git", debian: &["git"], conda: &[] };

type Test = fn(&Path) -> Result<()>;

pub(super) fn prepare() -> Result<()> {
    GIT.ensure().map(drop)
}

pub(super) fn trials(quick: bool) -> Vec<Trial> {
    /// Both tests leave programs of the same names among the shared products.
    static TURN: Mutex<()> = Mutex::new(());

    let tests: [(&str, Test); 2] =
        [("template::from_packages", from_packages), ("template::from_git", from_git)];
    let in_turn = |(name, test): (&str, Test)| match quick {
        true => ignored(name, "--quick: it builds the crates anew each time"),
        false => trial(MAIN, name, move || {
            let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
            test(tempfile::tempdir()?.path())
        }),
    };
    tests.map(in_turn).into()
}

fn from_packages(home: &Path) -> Result<()> {
    packages::unpack(home)?;
    install_launcher(home, &["--path", "rma-run"])?;
    run_template(home, "")
}

fn from_git(home: &Path) -> Result<()> {
    // The files as they are now, committed or not. The checkout need not be a repository.
    let repository = home.join("kernel-rma.git");
    for arguments in [&["init"][..], &["add", "--all"], &["commit", "--message=kernel-rma"]] {
        let mut git = Command::new("git");
        git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", root()).current_dir(root());
        succeed(git.args(["-c", "user.name=xtask", "-c", "user.email="]).args(arguments))?;
    }
    let url = format!("file://{}", repository.to_str().context("the path is not UTF-8")?);
    install_launcher(home, &["--git", &url, "rma-run"])?;
    run_template(home, &format!(", git = {url:?}"))
}

fn install_launcher(home: &Path, source: &[&str]) -> Result<()> {
    let shared = products().join("launcher");
    // Cargo takes a git checkout for unchanging, and would reuse what it built from an earlier one.
    succeed(plain_cargo(root(), "clean")?.arg("--workspace").env("CARGO_TARGET_DIR", &shared))?;
    let mut install = plain_cargo(home, "install")?;
    install.args(["--locked", "--debug", "--root", "."]).args(source);
    succeed(install.env("CARGO_TARGET_DIR", shared))
}

/// Runs a copy of the template, whose dependencies have `source` in place of their `path`.
fn run_template(home: &Path, source: &str) -> Result<()> {
    let copy = home.join("my-kernel");
    crate::c::copy_tree(&sources("template"), &copy)?;
    let manifest = fs::read_to_string(copy.join("Cargo.toml"))?;
    let edit = |line: &str| match line.split_once(", path = ") {
        Some((start, _)) => format!("{start}{source} }}\n"),
        None => format!("{line}\n"),
    };
    let edited: String = manifest.lines().map(edit).collect();
    ensure!(edited != manifest, "the template has no `path` to replace");
    fs::write(copy.join("Cargo.toml"), edited)?;

    let usual = env::var_os("PATH").unwrap_or_default();
    let path: OsString =
        env::join_paths([home.join("bin")].into_iter().chain(env::split_paths(&usual)))?;
    let run = Finished::run(cargo_in(&copy, "run")?.env("PATH", path))?;
    run.expect(0, &["4 nodes counted to 10\n", "rma-run: ok: 4 nodes (2x2) on riscv64"])
}
