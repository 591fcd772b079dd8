//! Installs what a task lacks.
//!
//! Every installation is announced with its commands. On a terminal it asks first. With no terminal
//! it goes ahead only if it needs no password. Otherwise the error has the commands to run. No
//! installation removes or downgrades a package.

mod emulator;
mod plan;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
pub(crate) use emulator::Emulator;
use plan::{Plan, words};

use crate::cargo::target_directory;
use crate::root;

/// A program, and the packages that have it.
#[derive(Clone, Copy)]
pub(crate) struct Tool {
    pub(crate) program: &'static str,
    pub(crate) debian: &'static [&'static str],
    /// From conda-forge. These are preferred where `micromamba` is at hand, as they need no root.
    pub(crate) conda: &'static [&'static str],
}

impl Tool {
    /// Where the program is, after installing it if need be.
    pub(crate) fn ensure(&self) -> Result<PathBuf> {
        let prefix = prefix(self.program);
        let private = prefix.join("bin").join(self.program);
        let locate = || private.exists().then(|| private.clone()).or_else(|| find(self.program));
        if let Some(path) = locate() {
            return Ok(path);
        }
        let Self { program, debian, conda } = self;
        if !conda.is_empty() && find("micromamba").is_some() {
            Plan::conda(&prefix, conda).carry_out(program)?;
        } else if !debian.is_empty() && find("apt-get").is_some() {
            Plan::debian(debian).carry_out(program)?;
        } else {
            let sources = [("Debian", debian), ("conda-forge", conda)];
            let sources = sources.iter().filter(|(_, packages)| !packages.is_empty());
            let names =
                sources.map(|(source, packages)| format!("{source}'s {}", packages.join(" ")));
            let names = names.collect::<Vec<_>>().join(" or ");
            bail!("{program} is missing: install it with your package manager (it is in {names})");
        }
        locate().with_context(|| format!("{program} is still not in PATH"))
    }
}

/// Installs `what`, which is not a program and is known to be missing.
pub(crate) fn debian_packages(what: &str, packages: &[&str]) -> Result<()> {
    Plan::debian(packages).carry_out(what)
}

/// Where a program from crates.io is, after building it for this checkout if need be.
pub(crate) fn cargo_tool(name: &str) -> Result<PathBuf> {
    let prefix = prefix(name);
    let private = prefix.join("bin").join(name);
    let found = find(name);
    if found.is_none() && !private.exists() {
        let install =
            words("cargo install --locked --debug --root", [prefix.as_os_str(), name.as_ref()]);
        Plan::unprivileged(vec![install]).carry_out(name)?;
    }
    Ok(found.unwrap_or(private))
}

/// The directory with these packages from PyPI, but not their dependencies, after installing them for
/// this checkout if need be.
pub(crate) fn python_packages(name: &str, packages: &[&str]) -> Result<PathBuf> {
    pip_install(name, &[], packages)
}

/// As [`python_packages`], for one that is compiled from its source, without optimisation, and with
/// the programs of `tools` first in `PATH`.
pub(crate) fn python_extension(package: &str, version: &str, tools: &Path) -> Result<PathBuf> {
    let name = format!("{package}-{version}");
    let header = "import os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')";
    if !Command::new("python3").args(["-c", header]).output().is_ok_and(|it| it.status.success()) {
        debian_packages("Python.h", &["python3-dev"])?;
    }
    // A build may split the path of a compiler at its spaces, and this link has none.
    let (scratch, mut path) = (tempfile::tempdir()?, OsString::from("PATH="));
    std::os::unix::fs::symlink(tools, scratch.path().join("bin"))?;
    path.extend([
        scratch.path().join("bin").into(),
        ":".into(),
        env::var_os("PATH").unwrap_or_default(),
    ]);
    let wanted = ["--no-cache-dir", "--no-binary", package, &format!("{package}=={version}")];
    pip_install(&name, &["env".into(), path, "CFLAGS=-O0 -g0".into()], &wanted)
}

/// `before` are the words before `python3` on the command line.
fn pip_install(name: &str, before: &[OsString], packages: &[&str]) -> Result<PathBuf> {
    let directory = prefix(name);
    if !directory.exists() {
        let pip = Command::new("python3").args(["-m", "pip", "--version"]).output();
        if !pip.is_ok_and(|pip| pip.status.success()) {
            debian_packages("pip", &["python3-pip"])?;
        }
        // Beside its place, so that a broken installation is not taken for a whole one.
        let draft = directory.with_added_extension("new");
        let more = [draft.as_os_str()].into_iter().chain(packages.iter().map(AsRef::as_ref));
        let install = words("python3 -m pip install --quiet --no-deps --upgrade --target", more);
        Plan::unprivileged(vec![[before, &install].concat()]).carry_out(name)?;
        std::fs::rename(draft, &directory)?;
    }
    Ok(directory)
}

/// Makes sure of libfabric, and of its headers, which only tests need.
pub(crate) fn libfabric() -> Result<()> {
    let mut probe = Command::new("cc");
    probe.args(["-E", "-include", "rdma/fabric.h", "-x", "c", "/dev/null"]);
    let found = probe.output().is_ok_and(|probe| probe.status.success());
    if found { Ok(()) } else { debian_packages("libfabric", &["libfabric-dev"]) }
}

/// Makes sure of the source of `core`. Returns its directory unless it is the toolchain's own.
pub(crate) fn rust_source() -> Result<Option<PathBuf>> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let has_source = |prefix: &Path| prefix.join(LIBRARY).join("core/Cargo.toml").exists();
    if has_source(Path::new(&rustc(&["--print", "sysroot"])?)) {
        return Ok(None);
    }
    let version = rustc(&["--version"])?;
    let version = version.split(' ').nth(1).context("rustc gave no version")?;
    let prefix = prefix(&format!("rust-src-{version}"));
    if !has_source(&prefix) {
        if find("micromamba").is_none() {
            Plan::rustup("rust-src").carry_out("rust-src")?;
            return Ok(None);
        }
        Plan::conda(&prefix, &[&format!("rust-src={version}")]).carry_out("rust-src")?;
    }
    Ok(Some(prefix.join(LIBRARY)))
}

/// Makes sure of the toolchain's `component`, which gives `cargo SUBCOMMAND`.
pub(crate) fn rust_component(component: &str, subcommand: &str) -> Result<()> {
    let probe =
        crate::cargo::command(subcommand, &crate::target::HOST)?.arg("--version").output()?;
    if probe.status.success() { Ok(()) } else { Plan::rustup(component).carry_out(component) }
}

fn rustc(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    let output =
        command.current_dir(root()).args(arguments).output().context("cannot run rustc")?;
    ensure!(output.status.success(), "rustc: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}

/// Where a tool goes that is installed for this checkout alone.
fn prefix(name: &str) -> PathBuf {
    target_directory().join("tools").join(name)
}

/// Where a program is in `PATH`.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|directory| directory.join(program)).find(|path| path.is_file())
}
