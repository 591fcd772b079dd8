//! Puts and gets.
//!
//! ```text
//! long put    fi_write, which completes once it has been delivered
//! long get    fi_read
//! short put   WRITE(data)  ->      <-  END, or END(cause)
//! short get   ASK(length)  ->      <-  DATA, or END(cause)
//! ```
//!
//! A long transfer needs a [lease](super::leases) of the remote region. If the provider will not
//! register either side, it goes as a series of short ones under that lease.
//!
//! Invariant: a transfer's hold is given back only after the provider is done with its memory.
#![expect(unsafe_code, reason = "lends held memory to the provider")]

use kernel_rma_hal::{ContextSet, Event, Full, Key, Rank, Refusal, Rights, Stage, Transfer};
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, IntoBytes};

use super::regions::{Hold, Terms, check};
use super::{Engine, Malformed, Origin};
use crate::links::Links;
use crate::ofi::{Direction, Window};
use crate::wire::{Record, kind};

/// The longest inline put.
pub(crate) const INLINE: usize = 512;
/// The most bytes of a transfer in one record. Where the provider's work is the CPU's anyway, two more
/// copies of so many cost less than a message of their own.
const PART: usize = 32 << 10;
/// How many parts of a transfer may be unanswered.
const PARTS_AHEAD: usize = 12;
/// The `detail` of a `WRITE` or `ASK` that is a part of a transfer under a lease.
const LEASED: u8 = 1;

/// The origin's side of a transfer.
#[derive(Clone, Copy)]
pub(crate) enum Local<'a> {
    Inline(&'a [u8]),
    /// A region, an offset and a length.
    Region(Direction, Key, usize, usize),
    /// An address and a length.
    Unregistered(Direction, usize, usize),
}

/// What has become of a transfer as it started.
#[derive(Default)]
pub(crate) struct Started {
    /// Others with that peer are under way.
    pub(crate) is_behind: bool,
    /// It is a put whose source has been copied.
    pub(crate) is_copied: bool,
}

/// A transfer that this node has started.
pub(super) struct InFlight {
    remote: Transfer,
    context: u8,
    direction: Direction,
    /// `None` if a put's bytes were copied as it started.
    hold: Option<Hold>,
    len: usize,
    is_leased: bool,
    /// The bytes for which records have gone, and those whose records have been answered.
    sent: usize,
    answered: usize,
}

impl InFlight {
    /// Adds the records of further parts, as far as they may run ahead of the answers.
    fn send_parts(&mut self, links: &mut Links, job: u32, id: u32) {
        let (Some(hold), peer) = (&self.hold, self.remote.peer) else { return };
        while self.sent < self.len.min(self.answered + PARTS_AHEAD * PART) {
            let len = PART.min(self.len - self.sent);
            let record = |kind| Record {
                detail: if self.is_leased { LEASED } else { 0 },
                ..request(kind, job, id, self.remote, self.sent)
            };
            if self.direction == Direction::Write {
                hold.read(self.sent, links.room(peer, len));
                links.add(peer, record(kind::WRITE), len);
            } else {
                links.write(peer, record(kind::ASK), U64::new(len as u64).as_bytes());
            }
            self.sent += len;
        }
    }
}

/// A `WRITE` or `ASK` for the bytes of a transfer from `position`.
fn request(kind: u8, job: u32, id: u32, remote: Transfer, position: usize) -> Record {
    let words = [remote.key.to_bits(), remote.offset + position as u64].map(Into::into);
    Record { words, ..Record::new(kind, job, id) }
}

impl Engine {
    /// Adds a transfer for the next flush.
    ///
    /// # Safety
    ///
    /// Unregistered memory stays valid until the transfer's last event, or until it has been copied.
    pub(crate) unsafe fn start(
        &mut self,
        Origin { job, context }: Origin,
        remote: Transfer,
        local: Local,
    ) -> Result<Started, Full> {
        if self.in_flight.len() >= self.window as usize {
            self.blocked |= ContextSet::only(context).0;
            return Err(Full);
        }
        let (peer, id) = (remote.peer, self.number());
        let is_behind = self.peers[peer.0 as usize].in_flight > 0;
        let (direction, len) = match local {
            Local::Inline(data) => (Direction::Write, data.len()),
            Local::Region(direction, .., len) | Local::Unregistered(direction, _, len) => {
                (direction, len)
            }
        };
        // A device that moves the bytes itself takes all but a burst of small transfers.
        let is_short = match self.links.endpoint.domain.pins_memory() {
            true => len == 0 || is_behind && len <= INLINE,
            false => len <= PART,
        };
        let hold = match local {
            Local::Inline(data) if is_short => {
                self.links.write(peer, request(kind::WRITE, job, id, remote, 0), data);
                Ok(None)
            }
            Local::Inline(data) => Ok(Some(Hold::copy_of(data))),
            Local::Region(_, key, offset, _) => {
                self.regions.hold((key, None), Rights::empty(), offset as u64, len as u64).map(Some)
            }
            // SAFETY: the caller keeps it valid for as long as the transfer keeps the hold.
            Local::Unregistered(_, start, _) => unsafe { Hold::unregistered(start, len) }.map(Some),
        };
        let Ok(hold) = hold.map_err(|refusal| self.notify(context, remote.token, Err(refusal)))
        else {
            return Ok(Started::default());
        };
        let sent = if hold.is_none() { len } else { 0 };
        let mut transfer =
            InFlight { remote, context, direction, hold, len, is_leased: false, sent, answered: 0 };
        let is_copied = is_short && direction == Direction::Write;
        let lease = if is_short {
            transfer.send_parts(&mut self.links, job, id);
            if let Some(hold) = transfer.hold.take_if(|_| is_copied) {
                self.regions.give_back(hold);
            }
            Ok(None)
        } else {
            self.use_lease(peer, remote.key, id).inspect(|_| transfer.is_leased = true)
        };
        self.peers[peer.0 as usize].in_flight += 1;
        self.in_flight.insert(id, transfer);
        match lease {
            Ok(Some(terms)) => self.move_under_lease(id, terms),
            Ok(None) => {}
            Err(refusal) => self.finish(id, Err(refusal)),
        }
        Ok(Started { is_behind, is_copied })
    }

    /// Checks a long transfer against its lease, and sets its bytes moving.
    pub(super) fn move_under_lease(&mut self, id: u32, terms: Terms) {
        let Some(transfer) = self.in_flight.get_mut(&id) else { return };
        let (Transfer { peer, offset, .. }, direction) = (transfer.remote, transfer.direction);
        let need = if direction == Direction::Write { Rights::WRITE } else { Rights::READ };
        if let Err(refusal) = check((terms.len, terms.rights), need, offset, transfer.len as u64) {
            return self.finish(id, Err(refusal));
        }
        let rma = terms.window.zip(transfer.hold.as_ref()).and_then(|(window, hold)| {
            let window = Window { address: window.address.wrapping_add(offset), ..window };
            // SAFETY: the hold keeps the memory valid, and is given back only once this has completed.
            unsafe { self.links.endpoint.prepare(direction, (peer, id), window, hold.memory) }.ok()
        });
        match rma {
            Some(rma) => self.links.start_rma(rma),
            None => transfer.send_parts(&mut self.links, self.job, id),
        }
    }

    /// Takes a `WRITE` or `ASK`.
    pub(super) fn serve(
        &mut self,
        peer: Rank,
        record: Record,
        body: &[u8],
    ) -> Result<(), Malformed> {
        let ([key, offset], id) = (record.words.map(U64::get), record.id.get());
        let (need, len) = match record.kind {
            kind::WRITE => (Rights::WRITE, body.len() as u64),
            _ => (Rights::READ, U64::read_from_bytes(body).or(Err(Malformed))?.get()),
        };
        if len > PART as u64 {
            return Err(Malformed);
        }
        let holder = (record.detail == LEASED && record.job == self.job).then_some(peer);
        let held = match self.is_in(record.job.get()) || holder.is_some() {
            true => self.regions.hold((Key::from_bits(key), holder), need, offset, len),
            false => Err(Refusal::Unreachable),
        };
        let end = |outcome| Record::new(kind::END, 0, id).with_outcome(outcome);
        match &held {
            Err(refusal) => self.links.write(peer, end(Err(*refusal)), &[]),
            Ok(hold) if record.kind == kind::WRITE => {
                hold.write(0, body);
                self.to_wake = ContextSet::ALL.0;
                self.links.write(peer, end(Ok(())), &[]);
            }
            Ok(hold) => {
                hold.read(0, self.links.room(peer, len as usize));
                self.links.add(peer, Record::new(kind::DATA, 0, id), len as usize);
            }
        }
        held.into_iter().for_each(|hold| self.regions.give_back(hold));
        Ok(())
    }

    /// Takes a `DATA` or `END`, which answers a transfer's oldest unanswered part.
    pub(super) fn take_answer(
        &mut self,
        peer: Rank,
        record: Record,
        body: &[u8],
    ) -> Result<(), Malformed> {
        let id = record.id.get();
        let awaits = |transfer: &&mut InFlight| {
            transfer.remote.peer == peer && (transfer.answered < transfer.sent || transfer.len == 0)
        };
        let transfer = self.in_flight.get_mut(&id).filter(awaits).ok_or(Malformed)?;
        let (len, outcome) = (PART.min(transfer.len - transfer.answered), record.outcome());
        match (record.kind, outcome.ok_or(Malformed)?, transfer.direction, &transfer.hold) {
            (kind::END, Err(refusal), ..) => {
                self.finish(id, Err(refusal));
                return Ok(());
            }
            (kind::END, _, Direction::Write, _) => {}
            (kind::DATA, _, Direction::Read, Some(hold)) if body.len() == len => {
                hold.write(transfer.answered, body);
            }
            _ => return Err(Malformed),
        }
        transfer.answered += len;
        if transfer.answered == transfer.len {
            self.finish(id, Ok(()));
        } else {
            transfer.send_parts(&mut self.links, self.job, id);
        }
        Ok(())
    }

    /// Whether every transfer under way is a put in one record, which no later record can overtake.
    pub(crate) fn has_only_short_puts(&self) -> bool {
        self.in_flight.values().all(|it| it.direction == Direction::Write && !it.is_leased)
    }

    /// A number that no transfer has.
    fn number(&mut self) -> u32 {
        while self.in_flight.contains_key(&self.next_transfer) {
            self.next_transfer = self.next_transfer.wrapping_add(1);
        }
        self.next_transfer
    }

    pub(super) fn finish(&mut self, id: u32, outcome: Result<(), Refusal>) {
        let Some(InFlight { remote, context, hold, is_leased, .. }) = self.in_flight.remove(&id)
        else {
            return;
        };
        hold.into_iter().for_each(|hold| self.regions.give_back(hold));
        if is_leased {
            self.end_use_of_lease(remote.peer, remote.key);
        }
        self.peers[remote.peer.0 as usize].in_flight -= 1;
        self.unblock();
        self.notify(context, remote.token, outcome);
    }

    fn notify(&mut self, context: u8, token: u32, outcome: Result<(), Refusal>) {
        let stage = outcome.map_or_else(Stage::Refused, |()| Stage::Done);
        self.inboxes[usize::from(context)].events.push_back(Event { token, stage });
        self.to_wake |= ContextSet::only(context).0;
    }
}
