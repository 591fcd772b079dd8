//! The programs of `xtask/bench` and `xtask/bench-kernel`, built with full optimisation.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::cargo;
use crate::target::Target;

/// A program, and the launcher that starts it.
pub(crate) struct Program {
    launcher: PathBuf,
    pub(crate) path: PathBuf,
}

impl Program {
    pub(crate) fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { launcher: cargo::launcher()?, path })
    }

    pub(crate) fn build(name: &str, target: &Target) -> Result<Self> {
        Ok(Self::build_all(&[name.into()], target, &[])?.remove(0))
    }

    /// Builds several at once, with further `options` for cargo.
    pub(crate) fn build_all(
        names: &[String],
        target: &Target,
        options: &[&str],
    ) -> Result<Vec<Self>> {
        target.prepare()?;
        let mut selection = match target.bare_metal {
            // On bare metal it equals `release`, and shares a build of `core` with the C library.
            Some(_) => vec!["--package=kernel-rma-bench-kernel", "--profile=c-library"],
            None => vec!["--package=kernel-rma-bench", "--release"],
        };
        selection
            .extend(names.iter().flat_map(|name| ["--bin", name]).chain(options.iter().copied()));
        let (mut built, launcher) =
            (cargo::build(target, &selection)?.binaries, cargo::launcher()?);
        let program = |name: &String| {
            let path = built.remove(name).with_context(|| format!("cargo built no {name}"))?;
            Ok(Self { launcher: launcher.clone(), path })
        };
        names.iter().map(program).collect()
    }

    /// Runs it with `options` for the launcher, and gives what its nodes printed.
    pub(crate) fn output(&self, options: &[&str], arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.launcher);
        command
            .args(["--quiet", "--label", "--timeout=600"])
            .args(options)
            .arg(&self.path)
            .args(arguments);
        let output = command.stderr(Stdio::inherit()).output().context("cannot start rma-run")?;
        let (text, name) = (String::from_utf8_lossy(&output.stdout), self.path.display());
        ensure!(output.status.success(), "{name} failed ({})\n{text}", output.status);
        Ok(text.into_owned())
    }

    /// Runs it, and gives what follows the word `tag` on each line of rank 0 that starts with it.
    pub(crate) fn run(
        &self,
        options: &[&str],
        arguments: &[&str],
        tag: &str,
    ) -> Result<Vec<String>> {
        let tagged = |line: &str| {
            let rest = line.trim_start_matches("[0] ").strip_prefix(tag)?.strip_prefix(' ')?;
            Some(rest.to_owned())
        };
        Ok(self.output(options, arguments)?.lines().filter_map(tagged).collect())
    }
}
