//! That C programs' puts and gets are libfabric's own writes and reads, and need no call of their target.
//!
//! `one_sided.c` runs over `spy.c`, which counts the calls to libfabric and can make the provider seem
//! an RDMA device's, or one that refuses registrations.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use libtest_mimic::Trial;

use crate::c::{Build, WARNINGS, succeed};
use crate::job::Finished;
use crate::{CPrograms, Programs};

/// The directory of the two files, among the C tests.
pub(crate) const GROUP: &str = "fabric";

/// The kind of memory, the part of the program, and the provider's traits.
const RUNS: &[(&str, &str, &str)] = &[
    ("allocate", "long", "usual"),
    ("create", "long", "usual"),
    ("dynamic", "long", "usual"),
    ("armci", "long", "usual"),
    ("a1", "long", "usual"),
    ("allocate", "all", "pinning"),
    ("create", "all", "pinning"),
    ("dynamic", "all", "pinning"),
    ("armci", "all", "pinning"),
    // A1 names the whole arena, which must not be pinned.
    ("a1", "none", "pinning"),
    ("allocate", "none", "no-remote"),
    ("armci", "none", "no-remote"),
    ("create", "none", "pinning-no-local"),
    ("allocate", "locks", "usual"),
    ("allocate", "batches", "usual"),
    ("armci", "batches", "usual"),
    ("create", "many", "pinning"),
];

pub(crate) fn trials(c: &CPrograms, programs: &Programs) -> Vec<Trial> {
    let Some(hosts) = &c.hosts else { return Vec::new() };
    let stem = Path::new(GROUP).join("one_sided");
    let program = c.build("host", &c.sources.join(&stem).with_extension("c"), &stem, false);
    let (source, directory) = (c.sources.join(GROUP).join("spy.c"), c.output.join("spy"));
    let spy: Build = Arc::new(LazyLock::new(Box::new(move || build_spy(&source, directory))));
    let trial = |&(memory, part, provider): &(&'static str, &'static str, &'static str)| {
        let name = format!("fabric::one_sided::{memory},{part},{provider}");
        if let Some(absent) = c.absent.iter().find(|&&name| name != "pami") {
            return programs.ignored(&name, &format!("the library was built without {absent}"));
        }
        let (hosts, program, spy) = (hosts.clone(), program.clone(), spy.clone());
        programs.trial(&name, move |_| {
            let built = |build: &Build| (***build).as_ref().cloned().map_err(|e| anyhow!("{e:#}"));
            let mut command = hosts.alike("ab", &built(&program)?, &[memory, part]);
            command.env("LD_LIBRARY_PATH", built(&spy)?).env("SPY_PROVIDER", provider);
            // Only locks and the search of a dynamic window may have a thread advance the target.
            if part != "locks" && memory != "dynamic" {
                command.env("RMA_ASYNC_PROGRESS", "0");
            }
            Finished::run(&mut command)?.expect(0, &["[0] passed", "[1] passed"])
        })
    };
    RUNS.iter().map(trial).collect()
}

/// Builds the spy under libfabric's name in `directory`, and gives that.
fn build_spy(source: &Path, directory: PathBuf) -> Result<PathBuf> {
    let real = succeed(Command::new("cc").arg("-print-file-name=libfabric.so"))?;
    fs::create_dir_all(&directory)?;
    let mut cc = Command::new("cc");
    cc.args(WARNINGS).args(["-O1", "-shared", "-fPIC", &format!("-DREAL={:?}", real.trim_end())]);
    succeed(cc.arg(source).arg("-o").arg(directory.join("libfabric.so.1"))).map(|_| directory)
}
