//! The command line that runs a job again.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Launch;

impl Launch {
    /// The shell command with which `launcher` repeats this job, if a seed decides anything in it.
    /// It spells the fault plan out, and so needs no file.
    pub fn replay(&self, launcher: &Path) -> Option<OsString> {
        if !self.simulated && self.faults.is_empty() {
            return None;
        }
        let mut words: Vec<OsString> = vec![launcher.into()];
        let switches = [
            ("--sim", self.simulated),
            ("--check", self.check),
            ("--symmetric", self.symmetric),
            ("--label", self.label),
            ("--icount", self.icount),
            ("--sbi", self.sbi),
        ];
        words.extend(switches.into_iter().filter(|&(_, on)| on).map(|(name, _)| name.into()));
        let values = [
            ("--torus", Some(self.topology.to_string())),
            ("--memory", self.memory.map(|bytes| format!("{}K", bytes.div_ceil(1024)))),
            ("--timeout", self.timeout.map(|timeout| timeout.as_secs_f64().to_string())),
            ("--seed", Some(self.seed.to_string())),
            ("--fault", (!self.faults.is_empty()).then(|| self.faults.to_string())),
        ];
        for (name, value) in values {
            words.extend(value.into_iter().flat_map(|value| [name.into(), value.into()]));
        }
        if let Some(directory) = &self.directory {
            words.push([OsStr::new("--wdir="), directory.as_os_str()].into_iter().collect());
        }
        for word in &self.qemu_arguments {
            words.push([OsStr::new("--qemu-arg="), word].into_iter().collect());
        }
        for kernel in &self.with {
            words.push([OsStr::new("--with="), kernel.as_os_str()].into_iter().collect());
        }
        for (name, value) in &self.environment {
            words.push([OsStr::new("-x"), name, OsStr::new("="), value].into_iter().collect());
        }
        words.extend(["--".into(), self.program.clone().into()]);
        words.extend(self.arguments.iter().cloned());
        let line = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes())).ok()?;
        Some(OsStr::from_bytes(&line).into())
    }
}
