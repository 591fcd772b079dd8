//! The launcher's part in a fault plan: the clock, and stopping and killing QEMU processes.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use kernel_rma_hal::Rank;
use kernel_rma_model::Incident;
use rustix::process::{Signal, pidfd_send_signal};

use crate::output;

struct Node {
    process: OwnedFd,
    stalled_until: Option<Duration>,
    killed: bool,
}

#[derive(Default)]
pub(super) struct FaultInjector {
    nodes: Vec<Node>,
    /// When the first packet was sent. The plan's times count from then, so booting is left out.
    start: Option<Instant>,
}

impl FaultInjector {
    /// Takes the next node's process.
    pub(super) fn add(&mut self, process: OwnedFd) {
        self.nodes.push(Node { process, stalled_until: None, killed: false });
    }

    pub(super) fn nodes(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn has_killed(&self, index: usize) -> bool {
        self.nodes.get(index).is_some_and(|node| node.killed)
    }

    pub(super) fn start_clock(&mut self) {
        self.start.get_or_insert_with(Instant::now);
    }

    pub(super) fn now(&self) -> Duration {
        self.start.map_or(Duration::ZERO, |start| start.elapsed())
    }

    pub(super) fn inject(&mut self, incident: &Incident) {
        let now = self.now();
        output::notice(format!("fault at {now:?}: {incident}"));
        match *incident {
            Incident::Stall(Rank(rank), span) => {
                // The others may be waiting for this node before they send anything.
                self.start_clock();
                let node = &mut self.nodes[rank as usize];
                node.stalled_until = node.stalled_until.max(Some(now + span));
                node.signal(Signal::STOP);
            }
            Incident::Death(Rank(rank)) => {
                let node = &mut self.nodes[rank as usize];
                node.killed = true;
                node.signal(Signal::KILL);
            }
            _ => {}
        }
    }

    /// Ends the stalls that are over, and says how long the shortest other one lasts.
    pub(super) fn resume(&mut self) -> Duration {
        let now = self.now();
        for node in &mut self.nodes {
            if node.stalled_until.take_if(|until| *until <= now).is_some() {
                node.signal(Signal::CONT);
            }
        }
        let ends = self.nodes.iter().filter_map(|node| node.stalled_until);
        ends.min().map_or(Duration::MAX, |end| end - now)
    }
}

impl Node {
    fn signal(&self, signal: Signal) {
        // It fails only if the node has ended already.
        let _ = pidfd_send_signal(&self.process, signal);
    }
}
