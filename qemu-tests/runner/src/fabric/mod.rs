//! Jobs that `mpiexec` starts on two hosts. The C tests have theirs in [`crate::c`].

mod failures;
mod hosts;
pub(crate) mod one_sided;
mod running;
mod starting;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
pub use hosts::Hosts;
use libtest_mimic::Trial;

use crate::Programs;
use crate::job::Finished;

/// The seconds after which a job counts as hung.
const PATIENCE: u32 = 300;

/// A test's name, whether it needs namespaces, and its function, which is given the fixture.
type Test = (&'static str, bool, fn(&Hosts, &Path) -> Result<()>);

impl Hosts {
    /// The examples, the HAL's conformance checks, and the ways in which a job starts and fails.
    pub fn trials(&self, programs: &Programs) -> Vec<Trial> {
        let passes = |name: String, places, program: Option<&Path>, arguments: &[&str]| {
            let command = program.map(|program| self.alike(places, program, arguments));
            // The README's example checks its value, and prints nothing.
            let prints: &[&str] = if name == "examples::ring" { &[] } else { &["[0] "] };
            programs.trial(&format!("fabric::{name}::{places}"), move |_| {
                let mut command = command.context("there is no such program")?;
                Finished::run(&mut command)?.expect(0, prints)
            })
        };
        let example = |(name, program): (_, &_)| {
            passes(format!("examples::{name}"), "aabb", Some(Path::new(program)), &[])
        };
        let mut trials: Vec<_> = programs.examples.iter().map(example).collect();
        let conformance = programs.suites.get("conformance").map(AsRef::as_ref);
        trials.push(passes("conformance".into(), "abab", conformance, &["usual_machine"]));

        for &(name, needs_namespaces, test) in starting::TESTS.iter().chain(failures::TESTS) {
            let (name, hosts) = (format!("fabric::{name}"), self.clone());
            trials.push(if needs_namespaces && self.ip.is_none() {
                programs.ignored(&name, "it needs network namespaces")
            } else {
                programs.trial(&name, move |programs| test(&hosts, &programs.fixture))
            });
        }
        trials
    }

    /// A job whose ranks all have one command line.
    pub(crate) fn alike(
        &self,
        places: &str,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
    ) -> Command {
        let words = [program.as_os_str()].into_iter().chain(arguments.iter().map(AsRef::as_ref));
        let words: Vec<OsString> = words.map(Into::into).collect();
        self.job(places, PATIENCE, |_| words.clone())
    }
}
