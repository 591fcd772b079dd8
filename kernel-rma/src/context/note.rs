//! Saying in which call a node waits, and for whom.
//!
//! A wait writes its note just before it sleeps, and now and then while it spins. So a short wait
//! pays nothing for it, and a node that hangs has left it in memory.

use core::sync::atomic::Ordering::Relaxed;

use super::Port;
use super::service::Notice;
use super::wait::Attempt;
use crate::hal::atomic::AtomicU32;
use crate::hal::{Channel, Device, Instant, Queue, Unhandled, WaitNote};
use crate::{Node, Rank, Result};

/// A message that waits for its handler: its origin, and one more than its dispatch id, or zero if
/// there is none. Relaxed throughout: only notes depend on it.
#[derive(Default)]
pub(crate) struct UnhandledCell {
    origin: AtomicU32,
    id: AtomicU32,
}

impl<D: Device> Node<D> {
    /// Leaves `note` for a report of a hang, and adds the message that waits for a handler, if any does.
    #[inline(never)]
    pub fn note_wait(&self, mut note: WaitNote) {
        if let Some(id) = self.unhandled.id.load(Relaxed).checked_sub(1) {
            let origin = Rank(self.unhandled.origin.load(Relaxed));
            note = note.with_unhandled(Unhandled { origin, id: id as u16 });
        }
        self.device().note_wait(&note);
    }

    /// Has the node's notes tell of a message without a handler, until [`note_handler`](Self::note_handler).
    /// A context calls both itself; they are for an interface that has a dispatch table of its own.
    #[cold]
    pub fn note_unhandled(&self, origin: Rank, id: u16) {
        if self.unhandled.id.load(Relaxed) == 0 {
            self.unhandled.origin.store(origin.0, Relaxed);
            self.unhandled.id.store(u32::from(id) + 1, Relaxed);
            // The program may only poll, and then writes no other note.
            self.note_wait(WaitNote::NONE);
        }
    }

    /// Says that dispatch id `id` has been given a handler.
    pub fn note_handler(&self, id: u16) {
        if self.unhandled.id.load(Relaxed) == u32::from(id) + 1 {
            self.unhandled.id.store(0, Relaxed);
            self.note_wait(WaitNote::NONE);
        }
    }
}

/// What the present round of a wait has said about the peer that it waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NotedWait {
    /// The round writes no note.
    None,
    /// It has said nothing yet.
    Open,
    Answered {
        peer: Option<Rank>,
        needs_call: bool,
    },
}

/// For how long after its last work a wait counts as busy: long enough for a watchdog to see it.
const BUSY_NANOSECONDS: u64 = 1 << 30;

/// For how long a wait finds no work before it asks its peers to advance.
const OVERDUE_NANOSECONDS: u64 = 100_000;

/// What a wait remembers from one note to the next.
#[derive(Default)]
pub(super) struct Stall {
    /// The time of its first note since it last found work.
    pub(super) idle_since: Option<Instant>,
    /// The peer that its notes name, and since when.
    awaited: Option<(Option<Rank>, Instant)>,
}

impl<D: Device> Port<D> {
    /// The peer of the oldest operation [in flight](Self::in_flight). A program that polls can put it
    /// in a [`WaitNote`] of its own.
    pub fn longest_awaited(&self) -> Option<Rank> {
        let oldest = self.operations.outgoing().min_by_key(|operation| operation.serial);
        oldest.map(|operation| operation.peer.rank)
    }

    /// Does a [`Device::request_progress`] for `peer`, and for the peers of the operations in flight.
    #[inline]
    pub fn request_progress(&self, peer: Option<Rank>, overdue: bool) {
        // Lazy, so that a device which ignores it links none of it.
        let operations =
            core::iter::once_with(|| self.operations.outgoing().take(self.in_flight()));
        let peers = operations.flatten().map(|operation| operation.peer.rank);
        self.node.device().request_progress(peers.chain(peer), overdue);
    }

    /// Whether an advance has more to do than to take the user's messages.
    #[inline]
    pub fn has_requests(&mut self) -> bool {
        // Asking what is pending also polls a network.
        self.queue.pending() && self.queue.has_packet(Channel::Request)
            || !self.pending_work.is_empty()
    }

    /// For a packet's handler: the number of the wait that is advancing the context, if only a peer
    /// can end that wait. A later wait has a higher number.
    pub(crate) fn blocked_in(&self) -> Option<u32> {
        (self.blocked && !self.threaded && self.in_flight() == 0).then_some(self.waits)
    }

    /// Names a peer for the note, where `Again` has none. `find` runs only if a note is due.
    #[inline]
    pub(crate) fn waits_for(&mut self, find: impl FnOnce(&mut Self) -> Option<Rank>) {
        self.name_peer(false, find);
    }

    /// As [`waits_for`](Self::waits_for), where the peer's program has to make a call, such as a send
    /// or a collective. If that program has ended, the job then fails.
    #[inline]
    pub(crate) fn waits_for_call_by(&mut self, find: impl FnOnce(&mut Self) -> Option<Rank>) {
        self.name_peer(true, find);
    }

    #[inline]
    fn name_peer(&mut self, needs_call: bool, find: impl FnOnce(&mut Self) -> Option<Rank>) {
        let (earlier, needs_call) = match self.noted_wait {
            NotedWait::None => return,
            NotedWait::Open => (None, needs_call),
            // The wait is for any of several things, so no one peer has to act.
            NotedWait::Answered { peer, .. } => (peer, false),
        };
        core::hint::cold_path();
        self.noted_wait = NotedWait::Answered { peer: earlier.or_else(|| find(self)), needs_call };
    }

    /// Makes an attempt, and if that has to wait, says so in the node's note.
    #[cold]
    #[inline(never)]
    pub(super) fn attempt_and_note(
        &mut self,
        call: &'static str,
        stall: &mut Stall,
        attempt: &mut dyn Attempt<D>,
    ) -> Result {
        (self.noted_wait, self.noted_lock) = (NotedWait::Open, None);
        let outcome = attempt.attempt(self, ());
        let (found, needs_call) = match core::mem::replace(&mut self.noted_wait, NotedWait::None) {
            NotedWait::Answered { peer, needs_call } => (peer, needs_call),
            _ => (None, false),
        };
        if let Err(again) = outcome {
            let call = self.node.outer_call.get().and_then(|outer| outer()).unwrap_or(call);
            let (device, mut note) =
                (self.node.device(), WaitNote::new(call, again.peer().or(found)));
            if self.timeout.is_none() {
                let (now, peer) = (device.now(), note.peer());
                let idle = now.0.wrapping_sub(stall.idle_since.get_or_insert(now).0);
                self.request_progress(peer.filter(|_| !needs_call), idle >= OVERDUE_NANOSECONDS);
                let busy = idle < BUSY_NANOSECONDS;
                // A node that has left may still be sending what a peer waits for.
                let sends = busy && self.in_flight() > 0 && call == WaitNote::EXIT;
                stall.awaited.take_if(|(earlier, _)| *earlier != peer || sends);
                let (_, since) = *stall.awaited.get_or_insert((peer, now));
                note = note.stalled(since, now, needs_call).busy(busy);
            }
            note = self.noted_lock.map_or(note, |lock| note.with_lock(lock));
            if !cfg!(optimize_for_size) {
                self.tell_services(Notice::DescribeShares);
                note = note.with_shared_locks(self.noted_shares);
            }
            self.node.note_wait(note);
        }
        outcome
    }
}
