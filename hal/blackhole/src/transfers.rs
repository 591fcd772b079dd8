//! Puts and gets: the origin checks each against its copy of the region's descriptor, and the NIU
//! moves the bytes. `regions.rs` has the protocol that keeps those copies true.
//!
//! A queue numbers its transfers from 1. They share one transaction ID, so they are known to be
//! complete together, whenever its counter is zero.
#![expect(unsafe_code, reason = "starts DMA on registered memory")]

use kernel_rma_hal::{Event, Fault, Full, Key, Rank, Refusal, Rights, Stage, Transfer};

use crate::block::Block;
use crate::layout::{BOUNCE, Cached, INLINE, QueueCells, TRANSFERS};
use crate::niu::{LINE, LONGEST, NocAddress, TransactionId};
use crate::peers::Absence;
use crate::regions::{OPEN, tag};
use crate::{Blackhole, Tile};

/// A long transfer makes no request while this many are outstanding, so that the NIU's 8-bit counter
/// has room for one more from every other transfer (`Counters.md`).
const MOST_OUTSTANDING: u32 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
}

impl Direction {
    #[inline(always)]
    fn right(self) -> u32 {
        match self {
            Self::Put => Rights::WRITE.bits().into(),
            Self::Get => Rights::READ.bits().into(),
        }
    }
}

pub(crate) struct Transfers<T: 'static> {
    device: &'static Blackhole<T>,
    context: u8,
    id: TransactionId,
    cells: QueueCells,
    /// How many transfers have been handed to the NIU, or refused.
    issued: u32,
    /// How many of those are known to be complete.
    completed: u32,
    /// How many of those have had their event taken.
    reported: u32,
    events: [Event; TRANSFERS as usize],
}

impl<T: Tile> Transfers<T> {
    pub(crate) fn new(device: &'static Blackhole<T>, context: u8) -> Self {
        Self {
            device,
            context,
            id: TransactionId::of_context(context),
            cells: device.block.layout.queue(context),
            issued: 0,
            completed: 0,
            reported: 0,
            events: [Event { token: 0, stage: Stage::Done }; _],
        }
    }

    #[inline(always)]
    pub(crate) fn block(&self) -> &'static Block<T> {
        &self.device.block
    }

    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        self.issued.wrapping_sub(self.reported) < TRANSFERS
    }

    /// The number of the transfer that is being started.
    #[inline(always)]
    fn number(&self) -> u32 {
        self.issued.wrapping_add(1)
    }

    #[inline(always)]
    pub(crate) fn put_inline(&mut self, to: Transfer, data: &[u8]) -> Result<(), Full> {
        assert!(data.len() <= INLINE as usize);
        if !self.has_room() {
            return Err(Full);
        }
        // The usual case calls nothing, and so saves no registers.
        match self.admit(to, Direction::Put, data.len(), |address| self.stage(data, address)) {
            Some(target) => self.write_staged(to.token, target, data.len()),
            None => self.put_inline_afresh(to.peer, to.key, to.offset, to.token, data),
        }
        Ok(())
    }

    /// It takes the transfer in pieces, so that the usual path need not put it on the stack.
    #[cold]
    #[inline(never)]
    fn put_inline_afresh(&mut self, peer: Rank, key: Key, offset: u64, token: u32, data: &[u8]) {
        match self.admit_afresh(Transfer { peer, key, offset, token }, Direction::Put, data.len()) {
            Ok(target) => {
                self.stage(data, target.address);
                self.block().publish(self.block().layout.discard(), 0);
                self.write_staged(token, target, data.len());
            }
            Err(refusal) => self.finish(token, Err(refusal)),
        }
    }

    /// Copies at most [`INLINE`] bytes to where the NIU can send them to `address`.
    #[inline(always)]
    fn stage(&self, data: &[u8], address: u32) {
        let staging = self.block().pointer(self.cells.staging(self.number(), address));
        // SAFETY: the staging area has the room, and the transfer that used it last is complete.
        unsafe { copy_small(data, staging) }
    }

    /// Sends what has been staged, to a target that has been admitted.
    #[inline(always)]
    fn write_staged(&mut self, token: u32, target: NocAddress, len: usize) {
        if len > 0 {
            let source = self.cells.staging(self.number(), target.address).address();
            // SAFETY: the target is not revoked until this is over, and the source is aligned as it is.
            unsafe { self.block().niu.write(source, target, len as u32, Some(self.id)) }
        }
        self.finish(token, Ok(()));
    }

    /// Starts a put or a get between `remote` and `offset` in this tile's region `local`.
    #[inline(always)]
    pub(crate) fn start(
        &mut self,
        direction: Direction,
        remote: Transfer,
        local: Key,
        offset: usize,
        len: usize,
    ) -> Result<(), Full> {
        if !self.has_room() {
            return Err(Full);
        }
        let outcome = self.admit_local(local, offset, len).and_then(|local| {
            let remote = match self.admit(remote, direction, len, |_| ()) {
                Some(address) => address,
                None => self.admit_afresh(remote, direction, len)?,
            };
            let len = len as u32;
            // SAFETY: both ends have been admitted, so neither is revoked until this transfer is over.
            unsafe {
                match (local ^ remote.address) % LINE {
                    0 => self.request(direction, local, remote, len),
                    _ => self.bounce(direction, local, remote, len),
                }
            }
            Ok(())
        });
        self.finish(remote.token, outcome);
        Ok(())
    }

    /// Checks the local end of a transfer, and keeps it from being revoked.
    #[inline(always)]
    fn admit_local(&self, key: Key, offset: usize, len: usize) -> Result<u32, Refusal> {
        let block = self.block();
        let entry = block.layout.entry(key.slot()).ok_or(Refusal::Key)?;
        // Either a `revoke` on another core sees this word, or this sees the region closed.
        block.publish(entry.last_use(self.context), self.number());
        block.check(entry.descriptor(), key, OPEN, offset as u64, len)
    }

    /// Checks the remote end of a transfer against the queue's copy of its descriptor, and keeps it from
    /// being revoked. `stage` is given its address. What that stores, as all earlier stores, is then in
    /// L1. `None` refuses nothing yet: the copy may be an old one, or another region's.
    #[inline(always)]
    fn admit(
        &self,
        Transfer { peer, key, offset, .. }: Transfer,
        direction: Direction,
        len: usize,
        stage: impl FnOnce(u32),
    ) -> Option<NocAddress> {
        let (block, copy) = (self.block(), self.cells.cached(peer, key.slot()));
        let address = block.check(copy.descriptor(), key, direction.right(), offset, len).ok()?;
        stage(address);
        // Either the owner's `revoke` sees this word, or this sees the copy invalid.
        block.publish(copy.last_use(), self.number());
        let is_valid = block.load(copy.valid_for()) == peer.0.saturating_add(1);
        is_valid.then(|| NocAddress { tile: block.load(copy.tile()), address })
    }

    /// As [`admit`](Self::admit), with a new copy of the descriptor.
    #[cold]
    #[inline(never)]
    fn admit_afresh(
        &mut self,
        remote: Transfer,
        direction: Direction,
        len: usize,
    ) -> Result<NocAddress, Refusal> {
        let Transfer { peer, key, offset, .. } = remote;
        let copy = self.cells.cached(peer, key.slot());
        loop {
            self.copy_descriptor(copy, peer, key.slot())?;
            self.block().check(copy.descriptor(), key, direction.right(), offset, len)?;
            if let Some(address) = self.admit(remote, direction, len, |_| ()) {
                return Ok(address);
            }
        }
    }

    /// Makes `copy` that of an open region in `owner`'s `slot`.
    fn copy_descriptor(&mut self, copy: Cached, owner: Rank, slot: u16) -> Result<(), Refusal> {
        let (block, job) = (self.block(), self.device.job);
        // The owner of the old copy takes a change of the tag to mean that its transfers are over.
        block.niu.complete(self.id);
        self.note_completion();
        let peer = block.outgoing(owner, job).map_err(|absence| match absence {
            Absence::Late => Refusal::Key,
            Absence::Left => Refusal::Unreachable,
            Absence::Mismatch => {
                self.device.record(Fault::Rejected);
                Refusal::Unreachable
            }
        })?;
        let entry = block.layout.entry(slot).ok_or(Refusal::Key)?;

        block.store(copy.tile(), peer.tile);
        block.store(copy.valid_for(), owner.0 + 1);
        block.publish(copy.tag(), tag(owner, slot));
        block.write::<1>(peer, entry.user(block.rank), block.layout.constant(1));
        // A read waits for an earlier write on its virtual channel (`Ordering.md`, guarantee 1).
        let words @ [.., extent] = block.read_line(peer, entry.descriptor().extent());
        if extent & OPEN == 0 || block.is_stopping() {
            block.store(copy.valid_for(), 0);
            block.store(copy.tag(), 0);
            let gone = block.is_stopping() || block.has_left(owner, job);
            return Err(if gone { Refusal::Unreachable } else { Refusal::Key });
        }
        let to = copy.descriptor();
        for (cell, word) in
            [to.key_low(), to.key_high(), to.address(), to.extent()].into_iter().zip(words)
        {
            block.store(cell, word);
        }
        Ok(())
    }

    /// Hands a transfer to the NIU, in as many requests as it takes.
    ///
    /// # Safety
    ///
    /// Until it is complete, it may use `len` bytes at both ends. They are equal modulo [`LINE`].
    #[inline(always)]
    unsafe fn request(
        &self,
        direction: Direction,
        mut local: u32,
        mut remote: NocAddress,
        mut len: u32,
    ) {
        let (niu, id) = (self.block().niu, self.id);
        while len > 0 {
            let part = len.min(LONGEST);
            // SAFETY: the part lies within what the caller vouches for, and is aligned as the whole is.
            unsafe {
                match direction {
                    Direction::Put => niu.write(local, remote, part, Some(id)),
                    Direction::Get => niu.read(remote, local, part, id),
                }
            }
            (local, remote, len) = (local + part, remote.plus(part), len - part);
            while len > 0 && niu.outstanding(id) >= MOST_OUTSTANDING {}
        }
    }

    /// Carries out a transfer whose ends the NIU cannot join, through a buffer that is aligned as the
    /// remote end is. It is complete on return.
    ///
    /// # Safety
    ///
    /// It may use `len` bytes at both ends.
    #[inline(never)]
    unsafe fn bounce(&self, direction: Direction, local: u32, remote: NocAddress, len: u32) {
        let (block, cell) = (self.block(), self.cells.bounce(remote.address));
        let (buffer, id) = (block.pointer(cell), block.niu.own_id());
        for done in (0..len).step_by(BOUNCE as usize) {
            let (part, remote) = (BOUNCE.min(len - done), remote.plus(done));
            let local = block.niu.tile.pointer(local + done);
            // SAFETY: the part lies within what the caller vouches for. The buffer is this queue's,
            // has the room, and is idle after each `complete`.
            unsafe {
                match direction {
                    Direction::Put => {
                        buffer.copy_from_nonoverlapping(local, part as usize);
                        block.publish(block.layout.discard(), 0);
                        block.niu.write(cell.address(), remote, part, Some(id));
                        block.complete();
                    }
                    Direction::Get => {
                        block.niu.read(remote, cell.address(), part, id);
                        block.complete();
                        buffer.copy_to_nonoverlapping(local, part as usize);
                    }
                }
            }
        }
    }

    /// Counts the transfer as issued. Its requests are in the NIU's counter by now.
    #[inline(always)]
    fn finish(&mut self, token: u32, outcome: Result<(), Refusal>) {
        let stage = outcome.map_or_else(Stage::Refused, |()| Stage::Done);
        self.events[(self.issued % TRANSFERS) as usize] = Event { token, stage };
        self.issued = self.number();
        self.block().store(self.cells.progress().issued(), self.issued);
    }

    #[inline(always)]
    fn note_completion(&mut self) {
        self.completed = self.issued;
        self.block().store(self.cells.progress().completed(), self.completed);
    }

    #[inline(always)]
    pub(crate) fn has_event(&mut self) -> bool {
        if self.reported == self.issued {
            return false;
        }
        if self.reported == self.completed && self.block().niu.is_complete(self.id) {
            self.note_completion();
        }
        self.reported != self.completed
    }

    #[inline(always)]
    pub(crate) fn event(&mut self) -> Option<Event> {
        self.has_event().then(|| {
            let event = self.events[(self.reported % TRANSFERS) as usize];
            self.reported = self.reported.wrapping_add(1);
            event
        })
    }
}

/// Copies a few bytes, as words if it can: the cores have no unaligned access.
///
/// # Safety
///
/// `to` has room for `data`.
#[inline(always)]
unsafe fn copy_small(data: &[u8], to: *mut u8) {
    let (from, len) = (data.as_ptr(), data.len());
    // SAFETY: both ends hold `len` bytes, and the first branch has checked their alignment.
    unsafe {
        if (from.addr() | to.addr() | len).is_multiple_of(4) {
            // Volatile, or the compiler would turn the loop back into a call of `memcpy`.
            (0..len / 4)
                .for_each(|i| to.cast::<u32>().add(i).write_volatile(*from.cast::<u32>().add(i)));
        } else {
            to.copy_from_nonoverlapping(from, len);
        }
    }
}
