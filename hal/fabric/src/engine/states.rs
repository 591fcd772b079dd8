//! How rank 0 learns what the ranks of other machines wait for, once some rank has left.
//!
//! ```text
//! STATE(note, or gone)   ->   to rank 0, unasked, a second after this rank's program has ended
//!                        <-   QUERY, from rank 0 to every rank that is not known to be gone
//! STATE(note, or gone)   ->
//! ```

use kernel_rma_hal::{Instant, Rank, WaitNote};
use zerocopy::{FromBytes, IntoBytes};

use super::{Engine, Malformed};
use crate::ofi::Block;
use crate::wire::{Record, kind};

/// How many checks pass before a rank that has left says so. Most jobs have ended by then.
const CHECKS_BEFORE_REPORT: u32 = 10;

/// Gives this rank's latest note.
type OwnNote = Box<dyn Fn() -> WaitNote + Send>;

#[derive(Default)]
pub(crate) struct States {
    /// `None` until every rank is up.
    own: Option<OwnNote>,
    /// The checks since this rank's program ended.
    checks: u32,
    /// The latest state of each rank that has sent one: its note, or `None` if it has retired.
    remote: rustc_hash::FxHashMap<Rank, Option<WaitNote>>,
}

impl Engine {
    pub(crate) fn start_watching(&mut self, own: OwnNote) {
        self.states.own = Some(own);
    }

    /// Whether this rank needs its peers to answer: they are all up, and may not have ended yet.
    pub(crate) fn is_watching(&self) -> bool {
        self.states.own.as_ref().is_some_and(|own| own() != WaitNote::FINALISED)
    }

    pub(crate) fn remote_state(&self, rank: Rank) -> Option<WaitNote> {
        self.states.remote.get(&rank).copied().unwrap_or(Some(WaitNote::NONE))
    }

    pub(crate) fn ask_for_state(&mut self, rank: Rank) {
        if self.remote_state(rank).is_some() {
            self.links.write(rank, Record::new(kind::QUERY, 0, 0), &[]);
        }
    }

    /// Runs in each of the progress thread's checks.
    pub(crate) fn report_if_left(&mut self) {
        let Some(own) = &self.states.own else { return };
        if self.retired || own().is_exit() {
            self.states.checks = self.states.checks.saturating_add(1);
            if self.states.checks == CHECKS_BEFORE_REPORT && !self.is_first_machine {
                self.send_state(Rank(0));
            }
        }
    }

    pub(super) fn send_state(&mut self, to: Rank) {
        let note = self.states.own.as_ref().map_or(WaitNote::NONE, |own| own());
        let mut state = (!self.retired).then_some(note);
        if !self.in_flight.is_empty() {
            // A transfer is under way, which no wait counts as work.
            state = state.map(|note| note.stalled(Instant(0), Instant(0), false));
        }
        let body = state.as_ref().map_or(&[][..], |note| note.0.as_bytes());
        self.links.write(to, Record::new(kind::STATE, 0, 0), body);
    }

    pub(super) fn take_state(&mut self, from: Rank, body: &[Block]) -> Result<(), Malformed> {
        let words = (!body.is_empty()).then(|| FromBytes::read_from_bytes(body.as_bytes()));
        self.states.remote.insert(from, words.transpose().or(Err(Malformed))?.map(WaitNote));
        Ok(())
    }
}
