//! A launcher in a session and a directory of its own, so that whatever it leaves can be found.
#![expect(unsafe_code, reason = "runs code between fork and exec")]

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdout, Command, Output, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal, setsid};
use tempfile::TempDir;

use crate::job::Finished;

pub(crate) struct Session {
    command: Command,
    launcher: Child,
    stdout: BufReader<ChildStdout>,
    stderr: BufReader<ChildStderr>,
    /// Its working directory and `TMPDIR`.
    directory: TempDir,
}

/// A live process of the session.
pub(super) struct Member {
    pub(super) id: i32,
    /// The processor time that it has used, in hundredths of a second.
    pub(super) ticks: u64,
}

impl Session {
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        command.current_dir(&directory).env("TMPDIR", directory.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: the closure makes only system calls, which are safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                setsid()?;
                Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
        let mut launcher = command.spawn()?;
        let stdout = BufReader::new(launcher.stdout.take().context("no pipe")?);
        let stderr = BufReader::new(launcher.stderr.take().context("no pipe")?);
        Ok(Self { command, launcher, stdout, stderr, directory })
    }

    pub(crate) fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The next line that the job prints.
    pub(crate) fn await_line(&mut self) -> Result<String> {
        Ok((&mut self.stdout)
            .lines()
            .next()
            .with_context(|| format!("{:?} ended", self.command))??)
    }

    /// The next line on its standard error.
    pub(crate) fn await_error_line(&mut self) -> Result<String> {
        Ok((&mut self.stderr)
            .lines()
            .next()
            .with_context(|| format!("{:?} ended", self.command))??)
    }

    /// Waits until the job has printed `text` next, with or without a newline.
    pub(crate) fn await_text(&mut self, text: &str) -> Result<()> {
        let mut printed = vec![0; text.len()];
        self.stdout
            .read_exact(&mut printed)
            .with_context(|| format!("{:?} ended", self.command))?;
        ensure!(printed == text.as_bytes(), "expected {text:?}, not {}", printed.escape_ascii());
        Ok(())
    }

    /// Waits for the launcher's end, and reads none of its output meanwhile.
    pub(crate) fn await_exit(&mut self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(100);
        while self.launcher.try_wait()?.is_none() {
            ensure!(Instant::now() < deadline, "{:?} does not end", self.command);
            sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Waits until the job has printed `count` lines.
    pub(crate) fn await_lines(&mut self, count: usize) -> Result<()> {
        let lines = (&mut self.stdout).lines().take(count).count();
        ensure!(lines == count, "{:?} ended after {lines} lines", self.command);
        Ok(())
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.launcher), signal)?)
    }

    /// The session's processes but for the launcher.
    pub(super) fn nodes(&self) -> Result<Vec<Member>> {
        Ok(self.members()?.filter(|member| member.id != self.launcher.id() as i32).collect())
    }

    pub(super) fn members(&self) -> Result<impl Iterator<Item = Member>> {
        let session = self.launcher.id().to_string();
        Ok(fs::read_dir("/proc")?.flatten().filter_map(move |entry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            // From the third field of proc_pid_stat(5): state, ..., session, ..., utime, stime.
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let ticks = fields.get(11..13)?.iter().flat_map(|field| field.parse::<u64>()).sum();
            (fields[0] != "Z" && fields[3] == session).then_some(Member { id, ticks })
        }))
    }

    /// Waits for the launcher, and checks that it left no process and no file.
    pub(crate) fn finish(mut self) -> Result<Finished> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        self.stdout.read_to_end(&mut stdout)?;
        self.stderr.read_to_end(&mut stderr)?;
        let status = self.launcher.wait()?;
        // The nodes of a killed launcher die a moment after it.
        let deadline = Instant::now() + Duration::from_secs(10);
        while status.code().is_none() && !self.nodes()?.is_empty() && Instant::now() < deadline {
            sleep(Duration::from_millis(10));
        }
        let run = Finished::new(&self.command, &Output { status, stdout, stderr });
        let left: Vec<_> = self.nodes()?.iter().map(|node| node.id).collect();
        ensure!(left.is_empty(), "processes {left:?} outlived {}", run.transcript);
        let file = fs::read_dir(&self.directory)?.next();
        ensure!(file.is_none(), "{file:?} outlived {}", run.transcript);
        Ok(run)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.launcher.kill();
        let _ = self.launcher.wait();
    }
}
