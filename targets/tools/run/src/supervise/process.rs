//! One process of a job, and the way of its output to the launcher's.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result};
use kernel_rma_hal::Rank;
use kernel_rma_image::{Crash, Lines};

use crate::child::Child;
use crate::output::Stream;
use crate::program::Program;
use crate::target::{Printed, Target};

/// Enough reads to empty the largest pipe. One that holds more has a writer that left the group.
const LAST_READS: usize = 32;

pub(super) struct Process {
    pub(super) index: usize,
    pub(super) child: Child,
    /// For each stream, the rank that stands before its lines.
    labels: [Option<Rank>; 2],
    lines: [Lines; 2],
    /// The latest panic or trap that it has reported.
    crash: Option<Crash>,
    over: bool,
}

impl Process {
    pub(super) fn new(index: usize, child: Child, labels: [Option<Rank>; 2]) -> Self {
        let lines = Default::default();
        Self { index, child, labels, lines, crash: None, over: false }
    }

    /// Whether its whole group is dead, and all of its output is passed on.
    pub(super) fn is_over(&self) -> bool {
        self.over
    }

    /// Whether the process itself has ended, and others of its group may be left.
    pub(super) fn is_leaderless(&self) -> bool {
        !self.over && !self.child.group.has_leader()
    }

    /// Kills what is left of its group, and passes on the rest of its output.
    pub(super) fn end(&mut self, target: &mut impl Target, buffer: &mut [u8]) -> Result<()> {
        if std::mem::replace(&mut self.over, true) {
            return Ok(());
        }
        self.child.group.end()?;
        for stream in Stream::BOTH {
            for _ in 0..LAST_READS {
                if !self.read(stream, target, buffer)? {
                    break;
                }
            }
        }
        Stream::BOTH.into_iter().for_each(|stream| stream.release(self.index));
        Ok(())
    }

    /// Reads a pipe once, passes on what it held, and says whether it may hold more.
    pub(super) fn read<T: Target>(
        &mut self,
        stream: Stream,
        target: &mut T,
        buffer: &mut [u8],
    ) -> Result<bool> {
        let Self { index, child, labels, lines, crash, .. } = self;
        let pipe = &mut child.pipes[stream as usize];
        let bytes = match pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(buffer)) {
            Ok(0) => {
                *pipe = None;
                return Ok(false);
            }
            Ok(count) => &buffer[..count],
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error).context("cannot read a node's output"),
        };
        let mut print = |printed: Printed<'_>| match printed {
            Printed::Text(stream, text) => {
                stream.write(*index, labels[stream as usize], text, T::LINE_PATIENCE);
                // It fails only if the closure does.
                let _ = lines[stream as usize].push(text, |line| {
                    *crash = Crash::parse(line).or(crash.take());
                    Ok(())
                });
            }
            Printed::Flush => Stream::BOTH.into_iter().for_each(|stream| stream.release(*index)),
        };
        match stream {
            Stream::Output => target.decode(*index, bytes, print),
            Stream::Errors => print(Printed::Text(stream, bytes)),
        }
        Ok(true)
    }

    /// The place in the source of its panic or trap. A script has no debug information.
    pub(super) fn explain_crash(&self, program: &Program) -> Vec<String> {
        let crash = self.crash.as_ref().filter(|_| !program.is_script());
        crash.map(|crash| crash.explain(&program.bytes)).unwrap_or_default()
    }
}
