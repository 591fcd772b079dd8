//! Cargo commands for any target. The unstable flags that a custom target needs are only here.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use qemu_test_runner::Executables;
use serde_json::Value;

use crate::target::{HOST, Target};
use crate::{install, root};

/// Where build products and installed tools go.
pub(crate) fn target_directory() -> PathBuf {
    let chosen = env::var_os("CARGO_TARGET_DIR").and_then(|path| std::path::absolute(path).ok());
    chosen.unwrap_or_else(|| root().join("target"))
}

/// `cargo SUBCOMMAND` for `target`, at the top of the checkout.
pub(crate) fn command(subcommand: &str, target: &Target) -> Result<Command> {
    tool(env::var_os("CARGO").unwrap_or("cargo".into()).as_ref(), subcommand, target)
}

/// As [`command`], through a program that stands for cargo.
pub(crate) fn tool(program: &Path, subcommand: &str, target: &Target) -> Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(root()).arg(subcommand).env("CARGO_TARGET_DIR", target_directory());
    // `cargo run` set these for xtask. Build scripts that watch them would run again.
    let ours = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(ours)) {
        command.env_remove(name);
    }
    if let Some(bare_metal) = target.bare_metal {
        with_library_from_source(&mut command, "core,alloc")?;
        command.args(["-Zjson-target-spec", "--target", bare_metal.specification]);
    }
    if target.is_blackhole() {
        // Lets that crate's `Arc`, which the C library uses there, hold a trait object.
        let flags = "package.portable-atomic-util.rustflags=['--cfg=portable_atomic_unstable_coerce_unsized']";
        command.arg("-Zprofile-rustflags");
        command
            .args(["dev", "release"].map(|profile| format!("--config=profile.{profile}.{flags}")));
    }
    Ok(command)
}

/// Has `command` build these `crates` of the standard library, for a target that has none installed.
pub(crate) fn with_library_from_source(command: &mut Command, crates: &str) -> Result<()> {
    command.arg(format!("-Zbuild-std={crates}")).env("RUSTC_BOOTSTRAP", "1");
    // Build scripts watch that variable, so a shared directory would be rebuilt in turns.
    command.env("CARGO_TARGET_DIR", target_directory().join("bare-metal"));
    find_library_source(command)
}

/// Has `command` find the standard library's source, after installing that if need be.
pub(crate) fn find_library_source(command: &mut Command) -> Result<()> {
    if let Some(library) = install::rust_source()? {
        command.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    Ok(())
}

/// The products of a build.
#[derive(Clone, Default)]
pub(crate) struct Built {
    pub(crate) binaries: Executables,
    pub(crate) examples: Executables,
    /// A static library for C.
    pub(crate) archive: Option<PathBuf>,
}

/// Runs `cargo build` with `arguments`.
pub(crate) fn build(target: &Target, arguments: &[&str]) -> Result<Built> {
    products(command("build", target)?.args(arguments), target)
}

/// Runs a cargo command that builds for `target`.
pub(crate) fn products(command: &mut Command, target: &Target) -> Result<Built> {
    products_with(command, target, &[])
}

/// As [`products`], with `last` arguments, such as `--` and those that `cargo rustc` passes on.
pub(crate) fn products_with(
    command: &mut Command,
    target: &Target,
    last: &[&str],
) -> Result<Built> {
    command.arg("--message-format=json-render-diagnostics").args(last);
    let output = command.stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "the build for {} failed", target.name);

    let mut built = Built::default();
    for line in output.stdout.split(|&byte| byte == b'\n') {
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        let (product, path) = (&message["target"], message["executable"].as_str());
        if let Some((name, path)) = product["name"].as_str().zip(path) {
            let example = product["kind"][0] == "example";
            let list = if example { &mut built.examples } else { &mut built.binaries };
            list.insert(name.into(), path.into());
        }
        let file = message["filenames"][0].as_str().filter(|file| file.ends_with(".a"));
        built.archive = file.map(Into::into).or(built.archive);
    }
    Ok(built)
}

/// Builds `rma-run`.
pub(crate) fn launcher() -> Result<PathBuf> {
    installed_tool("rma-run", "--profile=dev")
}

/// Builds one of the tools that users install. `rma-run` can drive a card if the environment names one.
///
/// Cargo is asked only once, since even with nothing to do it waits for every other build for the host.
pub(crate) fn installed_tool(name: &str, profile: &str) -> Result<PathBuf> {
    static BUILT: Mutex<BTreeMap<[String; 2], PathBuf>> = Mutex::new(BTreeMap::new());

    let mut known = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let key = [name, profile].map(String::from);
    if let Some(path) = known.get(&key) {
        return Ok(path.clone());
    }
    let card = (name == "rma-run" && crate::blackhole::names_card()).then_some("--features=luwen");
    let arguments: Vec<&str> = ["--package", name, profile].into_iter().chain(card).collect();
    let built = build(&HOST, &arguments)?.binaries.remove(name);
    let path = built.with_context(|| format!("cargo built no {name}"))?;
    Ok(known.entry(key).or_insert(path).clone())
}
