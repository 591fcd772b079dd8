//! One member's use of its communicator's mailboxes: posting, waiting, and reusing memory.
//!
//! Calls are numbered alike on all members. A slot can be reused since no member runs further than
//! half the ring ahead of the calls that it has compared: whoever has posted that far has compared,
//! and finished, the call that had the slot before. A buffer can be reused once each of its readers
//! has shown that it is past that round.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use kernel_rma::Rank;
use kernel_rma::hal::shared::{PayloadCopy, prefetch};
use kernel_rma::hal::{ContextSet, Device as _};
use kernel_rma::raw::wait_for_call_by;

use super::call::{Bytes, Members};
use super::compare::Deferred;
use super::mailbox::{
    BUFFERS, Descriptor, LINE, Mailbox, PIECE, SHORT, SLOTS, Words, buffer_bytes,
};
use crate::mpi::prelude::*;
use crate::runtime::{World, progress};

/// How often a wait polls before it sets up one of the core's, which can sleep: some microseconds.
const POLLS: u32 = 256;
/// One in so many of those polls, and one in so many calls, advances the context for others.
const ADVANCE_EVERY: u32 = 8;

/// How many calls ahead a member prefetches its own slots. The near ones it takes back from readers
/// that have prefetched them too early.
const OWN_SLOTS_AHEAD: [u64; 3] = [1, 3, 8];
/// After a call with at most this much data, it prefetches as much of its next buffer.
const MOST_PREFETCHED: usize = 4096;
/// It prefetches these slots of a source together, once in as many calls. That is twice as fast as one
/// in each call.
const SOURCE_SLOTS_AHEAD: Range<u64> = 4..12;

/// A number that only the thread in the collective uses. Relaxed: the program orders its calls.
#[derive(Default)]
pub(super) struct Private(AtomicU64);

impl Private {
    #[inline(always)]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

/// What one of this member's buffers was last filled for.
#[derive(Default)]
struct Use {
    call: Private,
    round: Private,
    readers: Private,
}

pub(super) struct Peer {
    pub(super) mailbox: Mailbox,
    node: Rank,
    /// The calls that it was last seen to have finished.
    finished: Private,
}

pub(super) struct Member {
    world: &'static World,
    pub(super) rank: usize,
    pub(super) peers: Vec<Peer>,
    pub(super) others: Members,
    mailbox: Mailbox,
    buffer_bytes: usize,
    /// The most bytes of each block that go in a round, where every other member gets its own.
    pub(super) personalised_piece: usize,
    /// The number of the call that is running, or else of the next.
    number: Private,
    core_calls: Private,
    filled: Private,
    uses: [Use; BUFFERS],
    payload_copy: Lock<PayloadCopy>,
    pub(super) deferred: Deferred,
}

impl Member {
    pub(super) fn new(world: &'static World, rank: usize, all: Vec<(Rank, Mailbox)>) -> Self {
        let (members, mailbox) = (all.len(), all[rank].1);
        let peer = |(node, mailbox)| Peer { mailbox, node, finished: Private::default() };
        let part = buffer_bytes(members) / (members - 1) / LINE * LINE;
        Self {
            world,
            rank,
            peers: all.into_iter().map(peer).collect(),
            others: Members::range(0..members).without(rank),
            mailbox,
            buffer_bytes: buffer_bytes(members),
            personalised_piece: PIECE.min(part - LINE),
            number: Private::default(),
            core_calls: Private::default(),
            filled: Private::default(),
            uses: Default::default(),
            payload_copy: Lock::new(PayloadCopy::NEW),
            deferred: Deferred::new(),
        }
    }

    #[inline(always)]
    pub(super) fn number(&self) -> u64 {
        self.number.get()
    }

    #[inline(always)]
    pub(super) fn core_calls(&self) -> u64 {
        self.core_calls.get()
    }

    #[inline(always)]
    fn words(&self) -> &Words {
        self.mailbox.words()
    }

    pub(super) fn count_core_call(&self) {
        self.core_calls.set(self.core_calls() + 1);
        // Release: whoever sees the count also sees the descriptors that came before.
        self.words().core_calls.0.store(self.core_calls(), Release);
    }

    /// Makes sure that the next call's slot is free. If that takes a wait, it waits for many slots, so
    /// as not to poll each line that a slower member is about to write.
    #[inline(always)]
    pub(super) fn begin(&self) -> Result {
        if self.number() - self.deferred.compared() < SLOTS as u64 / 2 {
            return Ok(());
        }
        self.compare_deferred(self.number() - SLOTS as u64 / 4)
    }

    /// Ends the call, whatever has become of it.
    #[inline(always)]
    pub(super) fn finish(&self) {
        let (number, progress) = (self.number() + 1, &self.words().progress);
        self.number.set(number);
        // Release, both: pairs with `claim_buffer`.
        progress.rounds.store(0, Release);
        progress.calls.store(number, Release);
        self.wake();
        if number.is_multiple_of(ADVANCE_EVERY.into()) {
            progress::advance_all(self.world);
        }
    }

    /// Says that this member has read all that it needs of the call's first `rounds`.
    #[inline(always)]
    pub(super) fn release_rounds(&self, rounds: u64) {
        // Release: pairs with `claim_buffer`.
        self.words().progress.rounds.store(rounds, Release);
        self.wake();
    }

    /// Where this call's short data goes.
    #[inline(always)]
    pub(super) fn short_data(&self) -> Bytes {
        self.mailbox.slot(self.number()).data()
    }

    #[inline(always)]
    pub(super) fn spare_buffer(&self) -> Bytes {
        self.mailbox.buffer(BUFFERS, self.buffer_bytes)
    }

    /// The number by which a descriptor names the buffer that is claimed next.
    #[inline(always)]
    pub(super) fn next_buffer(&self) -> u8 {
        self.filled.get() as u8
    }

    /// Waits until the next buffer is free, and gives it to this call's `round`.
    #[inline]
    pub(super) fn claim_buffer(&self, round: u64, readers: Members) -> Result<Bytes> {
        let index = self.filled.get() as usize % BUFFERS;
        let last = &self.uses[index];
        for reader in Members(last.readers.get()) {
            let (peer, call) = (&self.peers[reader], last.call.get());
            if peer.finished.get() <= call {
                let progress = &peer.mailbox.words().progress;
                self.wait(reader, || {
                    // Acquire, both: the reader's loads are over. Rounds of a later call do as well.
                    let calls = progress.calls.load(Acquire);
                    peer.finished.set(calls);
                    let is_past = || progress.rounds.load(Acquire) > last.round.get();
                    (calls > call || calls == call && is_past()).then_some(())
                })?;
            }
        }
        last.call.set(self.number());
        last.round.set(round);
        last.readers.set(readers.0);
        Ok(self.mailbox.buffer(index, self.buffer_bytes))
    }

    /// Publishes the buffer that was claimed last.
    #[inline(always)]
    pub(super) fn post_buffer(&self) {
        self.filled.set(self.filled.get() + 1);
        // Release: pairs with `data`.
        self.words().filled.0.store(self.filled.get(), Release);
        self.wake();
    }

    /// Publishes this call's descriptor. The data of its first round is in place, and has `len` bytes.
    #[inline(always)]
    pub(super) fn post(&self, descriptor: Descriptor, len: usize) {
        self.mailbox.slot(self.number()).post(self.number(), descriptor);
        for ahead in OWN_SLOTS_AHEAD {
            prefetch::for_writing(self.mailbox.slot(self.number() + ahead));
        }
        if descriptor.buffer.is_some() && len <= MOST_PREFETCHED {
            let next = self.mailbox.buffer(self.filled.get() as usize % BUFFERS, self.buffer_bytes);
            (0..len)
                .step_by(LINE)
                .for_each(|offset| prefetch::for_writing(next.part(offset, LINE).start));
        }
        self.wake();
    }

    /// Now and then, asks for the later descriptors of a source that may have run ahead.
    #[inline(always)]
    pub(super) fn prefetch_ahead(&self, source: usize) {
        let (number, Range { start, end }) = (self.number(), SOURCE_SLOTS_AHEAD);
        if number.is_multiple_of(end - start) {
            self.prefetch_descriptors(source, number + start..number + end);
        }
    }

    #[inline]
    pub(super) fn prefetch_descriptors(&self, member: usize, numbers: Range<u64>) {
        numbers.for_each(|number| prefetch::for_reading(self.peers[member].mailbox.slot(number)));
    }

    /// Copies `data` to the start of `part`, which is in this member's mailbox and has room for it.
    #[inline(always)]
    pub(super) fn store(&self, part: Bytes, data: Bytes) {
        if data.len <= SHORT {
            part.copy_from(data);
        } else {
            let now = || self.world.node().device().now();
            part.part(0, data.len).stream_from(data, &mut self.payload_copy.lock(), now);
        }
    }

    /// Part `index` of what `source` has for this call's `round`, once that is there. Its descriptor
    /// has been seen. The bytes go on past the part.
    #[inline(always)]
    pub(super) fn data(&self, source: usize, round: u64, index: usize) -> Result<Bytes> {
        let mailbox = &self.peers[source].mailbox;
        let slot = mailbox.slot(self.number());
        let descriptor = slot.read(self.number()).expect("the source has posted");
        let all = match descriptor.buffer {
            None => slot.data(),
            Some(first) => {
                let number = first.wrapping_add(round as u8);
                if round > 0 {
                    self.wait(source, || {
                        // Acquire: pairs with `post_buffer`. The source is at most a ring ahead.
                        let filled = mailbox.words().filled.0.load(Acquire) as u8;
                        (filled.wrapping_sub(number).cast_signed() > 0).then_some(())
                    })?;
                }
                mailbox.buffer(usize::from(number) % BUFFERS, self.buffer_bytes)
            }
        };
        Ok(all.part(index * usize::from(descriptor.stride), usize::MAX))
    }

    /// Waits until `look` finds what `member` has to write.
    #[inline(always)]
    pub(super) fn wait<T>(&self, member: usize, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        loop {
            match look() {
                Some(found) => return Ok(found),
                None => self.wait_until(member, &mut || look().is_some())?,
            }
        }
    }

    #[inline(never)]
    fn wait_until(&self, member: usize, holds: &mut dyn FnMut() -> bool) -> Result {
        let device = self.world.node().device();
        // Once the context has work, the core's wait serves it better.
        for poll in 1..=device.spins().min(POLLS) {
            device.relax();
            if holds() {
                return Ok(());
            }
            if poll.is_multiple_of(ADVANCE_EVERY) && progress::advance_world(self.world) {
                break;
            }
        }
        device.give_way_until(|| holds() || progress::advance_world(self.world));
        if holds() {
            return Ok(());
        }
        // Relaxed: see `wake`.
        self.words().awaits.0.store(member as u32 + 1, Relaxed);
        let outcome = wait_for_call_by(self.world.context(), self.peers[member].node, holds);
        self.words().awaits.0.store(0, Relaxed);
        Ok(outcome?)
    }

    /// Wakes the members that wait for this one.
    #[inline(always)]
    fn wake(&self) {
        for peer in &self.peers {
            // Relaxed, and with no fence, which would cost a line's trip in every call. A member that
            // is missed has only just begun to wait, and then polls before it sleeps. Nor does it sleep
            // for long: a node whose peers can store to its memory never does.
            if peer.mailbox.words().awaits.0.load(Relaxed) == self.rank as u32 + 1 {
                core::hint::cold_path();
                self.world.node().device().wake(peer.node, ContextSet::only(0));
            }
        }
    }
}
