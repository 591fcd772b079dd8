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
        // On bare metal it equals `release`, and shares a build of `core` with the C library.
        let options = match target.bare_metal {
            Some(_) => ["--package=kernel-rma-bench-kernel", "--profile=c-library"],
            None => ["--package=kernel-rma-bench", "--release"],
        };
        Ok(Self::build_all(&[name.into()], target, &options)?.remove(0))
    }

    /// Builds several at once, with `options` for cargo that name the package and the profile.
    pub(crate) fn build_all(
        names: &[String],
        target: &Target,
        options: &[&str],
    ) -> Result<Vec<Self>> {
        target.prepare()?;
        let binaries = names.iter().flat_map(|name| ["--bin", name]);
        let selection: Vec<_> = binaries.chain(options.iter().copied()).collect();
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

    /// Whether it ends with status 0, whatever it prints.
    pub(crate) fn succeeds(&self, options: &[&str]) -> Result<bool> {
        let mut command = Command::new(&self.launcher);
        command.arg("--timeout=120").args(options).arg(&self.path);
        Ok(command.output().context("cannot start rma-run")?.status.success())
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
