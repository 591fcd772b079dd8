//! Finds a job that waits for a rank whose program has ended.
//!
//! A rank has *left* if its process is gone, or if it has returned without finalising and only
//! serves its peers. A wait is *stalled* while its notes show that it keeps polling for the
//! same rank. The job cannot go on once one of these has lasted for a few seconds:
//!
//! - a stalled wait names a rank that is gone;
//! - a stalled wait needs a call by a rank that has left;
//! - a rank has left, and all others have left or are stalled, and none of them finds any work.
//!
//! The waiting rank measures the time itself, so one that is starved or suspended is not stalled.

use std::fmt;
use std::time::Duration;

use kernel_rma_hal::{Rank, WaitNote};

/// For how long a wait must have been stalled.
const SHORTEST_STALL: Duration = Duration::from_secs(3);
/// In how many checks it must have been seen to look again.
const CHECKS: u32 = 6;

/// What a [`Watchdog`] is told of one rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankState {
    /// It is in the job, and this is its latest note.
    Present(WaitNote),
    /// Its process has ended or become another program, or it no longer serves its peers.
    Gone,
}

impl RankState {
    /// Whether its program has ended.
    pub fn has_left(&self) -> bool {
        self.note().is_none_or(|note| note.is_exit())
    }

    fn note(&self) -> Option<WaitNote> {
        if let Self::Present(note) = *self { Some(note) } else { None }
    }
}

/// A wait that cannot end, because a rank has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abandoned {
    /// The rank that has left.
    pub left: Rank,
    /// The rank that waits.
    pub waiter: Rank,
    /// That rank's note.
    pub note: WaitNote,
}

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { left, waiter, note } = self;
        write!(
            f,
            "rank {left} has left the job, so rank {waiter} would wait in {} for ever",
            note.call()
        )
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    stall: Duration,
    /// The checks in which its wait has looked again: while it waited for a rank that had left, and
    /// while the whole job stood still.
    abandoned: u32,
    deadlocked: u32,
}

/// Compares the states of a job's ranks from one check to the next.
#[derive(Default)]
pub struct Watchdog {
    histories: Vec<History>,
    /// How many ranks had left at the last check, and the traffic until then.
    last: (usize, u64),
}

impl Watchdog {
    /// The time between two checks.
    pub const INTERVAL: Duration = Duration::from_millis(500);

    /// Takes the state of every rank, and any count that changes while data moves. Once a rank has
    /// left, the caller wakes all sleeping ranks after each check, so that they write new notes.
    pub fn check(&mut self, states: &[RankState], traffic: u64) -> Option<Abandoned> {
        self.histories.resize(states.len(), History::default());
        let stall = |state: &RankState| state.note().map_or(Duration::MAX, |note| note.stall());
        let looked: Vec<_> =
            states.iter().zip(&self.histories).map(|(state, it)| stall(state) > it.stall).collect();
        let now = (states.iter().filter(|state| state.has_left()).count(), traffic);
        let mut moving = std::mem::replace(&mut self.last, now) != now || now.0 == 0;
        for ((state, history), &has_looked) in states.iter().zip(&mut self.histories).zip(&looked) {
            let Some(note) = state.note() else { continue };
            let moved_on = note.stall().is_zero() || note.stall() < history.stall;
            let peer = absent_peer(states, note).filter(|_| !moved_on);
            // A peer that still serves must be stalled too: it may have data left to send.
            let counts = has_looked && peer.is_some_and(|peer| looked[peer.0 as usize]);
            history.abandoned = peer.map_or(0, |_| history.abandoned + u32::from(counts));
            history.deadlocked += u32::from(has_looked);
            history.stall = note.stall();
            moving |= moved_on || note.is_busy();
        }
        if moving {
            self.histories.iter_mut().for_each(|history| history.deadlocked = 0);
        }
        self.verdict(states)
    }

    fn verdict(&self, states: &[RankState]) -> Option<Abandoned> {
        let ranks = || (0..).map(Rank).zip(states);
        let present = || {
            ranks()
                .zip(&self.histories)
                .filter_map(|((rank, state), it)| Some((rank, state.note()?, it)))
        };
        let lasts = |history: &History, checks| checks >= CHECKS && history.stall >= SHORTEST_STALL;
        let named = present().find(|(_, _, it)| lasts(it, it.abandoned));
        let all = || present().all(|(_, _, it)| lasts(it, it.deadlocked));
        let first = || present().min_by_key(|(_, note, _)| note.is_exit()).filter(|_| all());
        let (waiter, note, _) = named.or_else(first)?;
        let leavers = ranks().filter(|(rank, state)| state.has_left() && *rank != waiter);
        let likeliest = leavers.min_by_key(|(_, state)| state.note().is_some()).map(|it| it.0);
        Some(Abandoned { left: absent_peer(states, note).or(likeliest)?, waiter, note })
    }
}

/// The rank that `note` names, if that will never do what the wait needs.
fn absent_peer(states: &[RankState], note: WaitNote) -> Option<Rank> {
    let peer = note.peer()?;
    let state = states.get(peer.0 as usize)?;
    (*state == RankState::Gone || state.has_left() && note.needs_call()).then_some(peer)
}

#[cfg(test)]
mod tests {
    use kernel_rma_hal::Instant;

    use super::RankState::{Gone, Present};
    use super::*;

    const COMPUTES: RankState = Present(WaitNote::NONE);

    fn waits(call: &str, peer: Option<u32>, needs_call: bool, seconds: u64) -> RankState {
        let now = Instant(seconds * 1_000_000_000);
        Present(WaitNote::new(call, peer.map(Rank)).stalled(Instant(0), now, needs_call))
    }

    fn serves(seconds: u64) -> RankState {
        waits(WaitNote::EXIT, Some(0), false, seconds)
    }

    /// The rank that has left and the one that waits, if 20 checks find them.
    fn verdict(states: impl Fn(u64) -> [RankState; 3]) -> Option<(u32, u32)> {
        let mut watchdog = Watchdog::default();
        let found = (0..20).find_map(|second| watchdog.check(&states(second), 0));
        found.map(|found| (found.left.0, found.waiter.0))
    }

    #[test]
    fn a_wait_for_a_rank_that_has_left_is_found_while_others_compute() {
        assert_eq!(verdict(|t| [waits("get", Some(2), false, t), COMPUTES, Gone]), Some((2, 0)));
        assert_eq!(
            verdict(|t| [COMPUTES, waits("recv", Some(2), true, t), serves(t)]),
            Some((2, 1))
        );
    }

    #[test]
    fn a_wait_that_names_nobody_is_found_once_nobody_can_end_it() {
        let any = |t| waits("recv", None, true, t);
        assert_eq!(verdict(|t| [serves(t), any(t), any(t)]), Some((0, 1)));
        assert_eq!(verdict(|t| [serves(t), any(t), COMPUTES]), None);
        assert_eq!(verdict(|t| [any(t), any(t), any(t)]), None);
    }

    #[test]
    fn serving_others_hides_no_wait_for_a_rank_that_has_left_and_is_no_deadlock() {
        let busy = |state: RankState| Present(state.note().unwrap().busy(true));
        let receives = |peer, t| busy(waits("recv", peer, true, t));
        assert_eq!(verdict(|t| [receives(Some(1), t), busy(serves(t)), COMPUTES]), Some((1, 0)));
        assert_eq!(verdict(|t| [receives(None, t), serves(t), receives(Some(0), t)]), None);
    }

    #[test]
    fn a_lock_at_a_rank_that_serves_may_be_held_for_long() {
        assert_eq!(verdict(|t| [waits("lock", Some(2), false, t), COMPUTES, serves(t)]), None);
    }

    #[test]
    fn a_rank_that_is_suspended_or_moves_on_is_not_stalled() {
        assert_eq!(verdict(|_| [waits("recv", Some(1), true, 9), Gone, Gone]), None);
        assert_eq!(verdict(|t| [waits("recv", Some(1), true, t % 5), Gone, Gone]), None);
        assert_eq!(verdict(|t| [waits("recv", Some(1), true, t), serves(9), Gone]), None);
    }
}
