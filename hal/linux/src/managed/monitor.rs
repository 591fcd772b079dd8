//! The thread that ends a job which has lost a rank, since not every manager does.
//!
//! Each rank looks whether the next one on its machine is still there. Rank 0 also runs the
//! [`Watchdog`] for the whole job.

use std::fs::File;
use std::{io, thread};

use kernel_rma_fabric::Network;
use kernel_rma_hal::shared::Segment;
use kernel_rma_hal::{Rank, WaitNote};

use super::ending;
use super::pmi::Pmi;
use crate::{Linux, RankState, Watchdog, presence};

pub(super) struct Monitor {
    pub(super) pmi: &'static Pmi,
    pub(super) segment: Segment,
    pub(super) presence: File,
    /// The rank to look at, and the name of its machine.
    pub(super) neighbour: Option<(Rank, String)>,
    pub(super) network: Option<Network>,
}

impl Monitor {
    /// Every rank has shown its presence by now.
    pub(super) fn start(mut self) -> io::Result<()> {
        let mut watchdog = (self.pmi.rank == Rank(0) && self.pmi.ranks > 1).then(Watchdog::default);
        let run = move || {
            while self.neighbour.is_some() || watchdog.is_some() {
                thread::sleep(Watchdog::INTERVAL);
                self.check_neighbour();
                watchdog.iter_mut().for_each(|watchdog| self.check_waits(watchdog));
            }
        };
        thread::Builder::new().name("rma-monitor".into()).spawn(run).map(drop)
    }

    fn check_neighbour(&mut self) {
        let gone = self.neighbour.take_if(|(rank, _)| presence::is_gone(&self.presence, *rank));
        let Some((rank, host)) = gone else { return };
        if self.segment.wait_note(rank) != Some(WaitNote::FINALISED) {
            ending::lose(
                self.pmi,
                format_args!("lost rank {rank} on {host}: its process has ended"),
            );
        }
        self.segment.retire(rank, &Linux::default());
    }

    /// No rank has to be woken: under a manager, a wait sleeps for a millisecond at most.
    fn check_waits(&self, watchdog: &mut Watchdog) {
        let state = |rank| {
            let local = || self.segment.wait_note(rank).filter(|_| !self.segment.has_retired(rank));
            let remote = self.network.as_ref().and_then(|network| network.remote_state(rank));
            remote.unwrap_or_else(local).map_or(RankState::Gone, RankState::Present)
        };
        let states: Vec<_> = self.pmi.all().map(state).collect();
        if let Some(abandoned) = watchdog.check(&states, 0) {
            ending::fail(self.pmi, abandoned);
        }
        if states.iter().any(RankState::has_left) {
            self.network.iter().for_each(Network::ask_for_states);
        }
    }
}
