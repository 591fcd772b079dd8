//! Builds and starts C programs with an MPI library: this project's, MPICH or Open MPI.
//!
//! The peers come from conda-forge where `micromamba` is at hand, and otherwise from Debian. They
//! are held to shared memory. Every program is compiled by `gcc -O2`, and linked to the shared
//! library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Arguments;
use super::site::Site;
use crate::hosts::{MPICH, OPEN_MPI};
use crate::install::Tool;
use crate::{c, cargo, root};

/// The seconds after which a launcher ends a job of scale 1 or less.
const PATIENCE: f64 = 600.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Ours,
    Mpich,
    OpenMpi,
}

/// How a job's ranks lie on the two cores.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranks {
    /// Two, each pinned to its own.
    Pinned,
    /// This many, which the system moves between them.
    Crowded(u32),
}

pub(super) struct Library {
    pub(super) kind: Kind,
    bin: PathBuf,
}

impl Library {
    /// This project's release build and then the peers, each installed if need be.
    pub(super) fn all(arguments: &Arguments) -> Result<[Self; 3]> {
        let (mpich, open_mpi) = (Self::mpich()?, Self::peer(Kind::OpenMpi, OPEN_MPI)?);
        Ok([Self::ours(arguments)?, mpich, open_mpi])
    }

    pub(super) fn mpich() -> Result<Self> {
        Self::peer(Kind::Mpich, MPICH)
    }

    fn peer(kind: Kind, tool: Tool) -> Result<Self> {
        Ok(Self { kind, bin: tool.ensure()?.with_file_name("") })
    }

    pub(super) fn ours(arguments: &Arguments) -> Result<Self> {
        let prefix = match &arguments.installed {
            Some(prefix) => prefix.clone(),
            None => c::release(directory()?.join("prefix"))?,
        };
        Ok(Self { kind: Kind::Ours, bin: prefix.join("bin") })
    }

    pub(super) fn name(&self) -> &'static str {
        match self.kind {
            Kind::Ours => "kernel-rma",
            Kind::Mpich => "MPICH",
            Kind::OpenMpi => "Open MPI",
        }
    }

    /// Its program that stands for MPI's `name`. Debian gives the plain name to either peer.
    fn tool(&self, name: &str, ours: &str) -> PathBuf {
        let suffix = match self.kind {
            Kind::Ours => return self.bin.join(ours),
            Kind::Mpich => "mpich",
            Kind::OpenMpi => "openmpi",
        };
        let debian = self.bin.join(format!("{name}.{suffix}"));
        if debian.exists() { debian } else { self.bin.join(name) }
    }

    /// Its name and version.
    pub(super) fn title(&self) -> Result<String> {
        let text = output(Command::new(self.tool("mpiexec", "rma-run")).arg("--version"))?;
        let version = text.split_whitespace().find(|word| word.starts_with(char::is_numeric));
        Ok(format!("{} {}", self.name(), version.context("a launcher gave no version")?))
    }

    /// Builds `xtask/bench/NAME.c` or the C files in `xtask/bench/NAME`, with `libraries` after it.
    pub(super) fn build(&self, name: &str, libraries: &[&str]) -> Result<PathBuf> {
        let program = directory()?.join(format!("{name}-{}", self.name().replace(' ', "")));
        let mut command = Command::new(self.tool("mpicc", "rma-cc"));
        command.envs(["RMA_CC", "MPICH_CC", "OMPI_CC"].map(|variable| (variable, "gcc")));
        command.args(["-O2", "-Wall", "-Wextra", "-Werror", "-o"]).arg(&program);
        command.args(sources(name)?).args(libraries);
        if self.kind == Kind::Mpich {
            command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(self.bin.join("../lib"));
        }
        output(&mut command)
            .with_context(|| format!("cannot build {name} with {}", self.name()))?;
        Ok(program)
    }

    /// Runs `program` with `words` and then `scale` as its arguments, and gives what it printed.
    pub(super) fn run(
        &self,
        site: &Site,
        ranks: Ranks,
        program: &Path,
        words: &[&str],
        scale: f64,
    ) -> Result<String> {
        let ([first, second], seconds) = (site.cores, (PATIENCE * scale.max(1.0)).ceil());
        let mut command = site.isolated();
        command.args(["taskset", "-c", &format!("{first},{second}")]);
        command.arg(self.tool("mpiexec", "rma-run")).args(self.options(ranks).split(' '));
        command.env("UCX_TLS", "self,sm").env("MPIEXEC_TIMEOUT", seconds.to_string());
        if self.kind == Kind::Ours {
            command.arg(format!("--timeout={seconds}"));
        }
        let starts = match ranks {
            Ranks::Crowded(ranks) => vec![format!("-n {ranks}")],
            Ranks::Pinned if self.kind == Kind::Ours => vec!["-n 2 --pin".into()],
            // The peers' own binding numbers the cores in another way.
            Ranks::Pinned => {
                vec![format!("-n 1 taskset -c {first}"), format!(": -n 1 taskset -c {second}")]
            }
        };
        for start in starts {
            command.args(start.split(' ')).arg(program).args(words).arg(scale.to_string());
        }
        output(&mut command)
    }

    fn options(&self, ranks: Ranks) -> String {
        match self.kind {
            Kind::Ours => "--quiet".into(),
            Kind::Mpich => "-launcher fork -hosts 127.0.0.1 -iface lo -bind-to none".into(),
            // It is root in the namespace, and cannot tell by itself whether cores are shared.
            Kind::OpenMpi => format!(
                "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 \
                 --mca btl self,vader --mca osc sm,rdma --mca mpi_yield_when_idle {}",
                u8::from(ranks != Ranks::Pinned)
            ),
        }
    }
}

fn sources(name: &str) -> Result<Vec<PathBuf>> {
    let path = root().join("xtask/bench").join(name);
    if !path.is_dir() {
        return Ok(vec![path.with_extension("c")]);
    }
    let files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    Ok(files.into_iter().filter(|file| file.extension() == Some("c".as_ref())).collect())
}

/// Where the programs and the charts go.
pub(super) fn directory() -> Result<PathBuf> {
    let path = cargo::target_directory().join("bench");
    fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
    Ok(path)
}

pub(super) fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let [text, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success(), "{command:?} failed ({})\n{text}{errors}", output.status);
    Ok(text.into_owned())
}
