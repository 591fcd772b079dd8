//! Polls a job's tiles until it ends. The first failure ends it at once, and so does the time limit,
//! any signal, or a wait for a tile that has left.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kernel_rma_boot::TRAP_STATUS;
use kernel_rma_linux::{RankState, Watchdog};

use super::chip::Chip;
use super::node::Node;
use crate::output::{self, Stream};
use crate::program::Program;
use crate::{Launch, Outcome};

/// Why the job ended, and what is known of a crash.
type Ending = (Outcome, Vec<String>);

pub(super) fn watch(
    launch: &Launch,
    program: &Program,
    chip: &mut dyn Chip,
    nodes: &mut [Node<'_>],
    start: Instant,
) -> Result<Ending> {
    let (mut watchdog, mut checked) = (Watchdog::default(), Instant::now());
    loop {
        let running = nodes.iter().filter(|node| node.status.is_none());
        let running: Vec<_> = running.map(|node| node.rank).collect();
        if running.is_empty() {
            return Ok((Outcome::Passed, Vec::new()));
        }
        if let Some(signal) = launch.signals.take().next() {
            return Ok((Outcome::Interrupted(signal.as_raw()), Vec::new()));
        }
        if launch.timeout.is_some_and(|timeout| start.elapsed() >= timeout) {
            return Ok((Outcome::TimedOut { running }, Vec::new()));
        }
        for stream in Stream::BOTH {
            stream.forward(false);
        }
        output::check()?;
        if Stream::BOTH.into_iter().any(|stream| stream.is_congested(false)) {
            thread::sleep(Duration::from_millis(5));
            continue;
        }

        chip.run()?;
        // Every tile is polled before any failure counts, so that none loses its last output.
        running.iter().try_for_each(|rank| nodes[rank.0 as usize].poll(chip))?;
        let is_due = checked.elapsed() >= Watchdog::INTERVAL;
        for node in running.iter().map(|rank| &nodes[rank.0 as usize]) {
            if (is_due || node.status.is_some())
                && let Some(ending) = failure(node, program, chip)?
            {
                return Ok(ending);
            }
        }
        if is_due {
            checked = Instant::now();
            let state = |node: &Node<'_>| match node.status {
                Some(_) => Ok(RankState::Gone),
                None => node.wait_note(chip).map(RankState::Present),
            };
            let states: Vec<_> = nodes.iter().map(state).collect::<Result<_>>()?;
            if let Some(abandoned) = watchdog.check(&states, 0) {
                return Ok((Outcome::Abandoned(abandoned), Vec::new()));
            }
        }
    }
}

/// How the job ends, if `node` has failed.
fn failure(node: &Node<'_>, program: &Program, chip: &mut dyn Chip) -> Result<Option<Ending>> {
    let (status, crash) = match (node.overflowed_core(chip)?, node.status) {
        (Some(core), _) => {
            let symbol = ["__stack_size", "__second_stack_size"][core];
            let advice = format!("stack overflow on core {core}: link with --defsym={symbol}=SIZE");
            (TRAP_STATUS, vec![advice])
        }
        (None, Some(status @ 1..)) => {
            let crash = node.crash.as_ref().map(|crash| crash.explain(&program.bytes));
            (status, crash.unwrap_or_default())
        }
        (None, _) => return Ok(None),
    };
    let status = ExitStatus::from_raw(i32::from(status) << 8);
    Ok(Some((Outcome::Failed { rank: Some(node.rank), status }, crash)))
}
