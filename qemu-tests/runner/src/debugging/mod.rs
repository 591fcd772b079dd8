//! The tests of `rma-run --gdb`, of the reports of crashes, and of `rma-probe`.

mod crashes;
mod gdb;
mod inspection;
mod loading;
mod stored;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use libtest_mimic::Trial;

use crate::job::Finished;
use crate::launcher::Session;
use crate::{Kind, Programs};

/// The debuggers, and what they are tried on for one target.
#[derive(Clone, Debug)]
pub struct Debuggers {
    /// The launcher and its fixture.
    pub programs: Programs,
    /// A gdb that knows the target.
    pub gdb: PathBuf,
    /// `rma-probe`, if the target is bare-metal.
    pub probe: PathBuf,
    /// Likewise, the kernel that has the features `inspect` and `rtt`.
    pub patient: PathBuf,
}

/// A test's name, the kinds of target that have what it tests, and its function.
type Test = (&'static str, &'static [Kind], fn(&Debuggers) -> Result<()>);

const QEMU: &[Kind] = &[Kind::Qemu];

impl Debuggers {
    /// The target's tests.
    pub fn trials(&self) -> Vec<Trial> {
        let tests =
            [crashes::TESTS, gdb::TESTS, inspection::TESTS, loading::TESTS, stored::TESTS].concat();
        let tests = tests.into_iter().filter(|(_, kinds, _)| kinds.contains(&self.programs.kind));
        let trial = |(name, _, test): Test| {
            let debuggers = self.clone();
            self.programs.trial(&format!("debugging::{name}"), move |_| test(&debuggers))
        };
        tests.map(trial).collect()
    }

    /// Starts a job whose sockets are in `sockets` of the session's directory.
    fn job(&self, options: &str, kernel: &Path, argument: &str) -> Result<Session> {
        let options = format!("--sockets sockets --memory 8M --timeout 600 {options}");
        Session::start(self.programs.command(&options, kernel, &[argument]))
    }

    /// Runs `rma-probe` with the `words`, which are split at spaces, an image, and `more`.
    fn probe(&self, words: &str, image: &Path, more: &[&dyn AsRef<OsStr>]) -> Result<Finished> {
        let mut command = Command::new(&self.probe);
        Finished::run(command.args(words.split(' ')).arg(image).args(more).stdin(Stdio::null()))
    }
}

impl Session {
    fn socket(&self, node: u32) -> PathBuf {
        self.directory().join(format!("sockets/{node}"))
    }

    /// The words of the command that the launcher offers, once a node waits for a debugger.
    fn await_hold(&mut self) -> Result<Vec<String>> {
        let line = self.await_error_line()?;
        let command = line.split_once("waiting for a debugger: ").map(|(_, command)| command);
        command.and_then(shlex::split).with_context(|| format!("{line:?} offers no command"))
    }
}

/// `FILE:LINE` of the first line with `text` in a file of `qemu-tests`.
macro_rules! place {
    ($file:literal, $text:literal) => {{
        let mut lines = include_str!(concat!("../../../", $file)).lines();
        let index = lines.position(|line| line.contains($text)).expect("the source has the text");
        format!("qemu-tests/{}:{}", $file, index + 1)
    }};
}
use place;
