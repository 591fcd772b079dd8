//! Puts and gets: the origin checks each against its copy of the region's descriptor, and the NIU
//! moves the bytes. `regions.rs` has the protocol that keeps those copies true.
//!
//! A queue numbers its transfers from 1. They share one transaction ID, so they are known to be
//! complete together, whenever its counter is zero. Every transfer is first tried as an implicit one:
//! that is all that it takes if the queue has a copy of the descriptor and the ends are aligned alike.
#![expect(unsafe_code, reason = "starts DMA on registered memory")]

use kernel_rma_hal::{Event, Fault, Full, Key, Rank, Refusal, Rights, Stage, Transfer};

use crate::block::Block;
use crate::layout::{BOUNCE, Cached, INLINE, QueueCells, TRANSFERS};
use crate::niu::{Direction, LINE, LONGEST, NocAddress, TransactionId};
use crate::peers::Absence;
use crate::regions::{OPEN, tag};
use crate::{Blackhole, Tile};

/// The bytes that a transfer hands to the NIU without a look at its 8-bit counter (`Counters.md`).
const BURST: u32 = 4 * LONGEST;
/// A longer transfer starts no burst while this many requests are outstanding. So the counter has room
/// for that burst, and for one from every other transfer.
const MOST_OUTSTANDING: u32 = 256 - (1 + TRANSFERS) * (BURST / LONGEST);

pub(crate) struct Transfers<T: 'static> {
    device: &'static Blackhole<T>,
    context: u8,
    id: TransactionId,
    cells: QueueCells,
    /// The first number for which there is no room until more transfers are known to be complete.
    end: u32,
    /// How many events have been made, how many of those are of complete transfers, and how many have
    /// been taken.
    made: u32,
    due: u32,
    taken: u32,
    events: [Event; TRANSFERS as usize],
}

impl<T: Tile> Transfers<T> {
    pub(crate) fn new(device: &'static Blackhole<T>, context: u8) -> Self {
        Self {
            device,
            context,
            id: TransactionId::of_context(context),
            cells: device.block.layout.queue(context),
            end: 1 + TRANSFERS,
            made: 0,
            due: 0,
            taken: 0,
            events: [Event { token: 0, stage: Stage::Done }; _],
        }
    }

    #[inline(always)]
    pub(crate) fn block(&self) -> &'static Block<T> {
        &self.device.block
    }

    /// The number of the next transfer. Only this queue stores the count, so the L0 cannot hide it.
    #[inline(always)]
    fn number(&self) -> u32 {
        self.block().load(self.cells.progress().issued()).wrapping_add(1)
    }

    /// Counts a transfer as issued. Any requests that it has made are in the NIU's counter by now.
    #[inline(always)]
    fn issue(&self, number: u32) {
        self.block().store(self.cells.progress().issued(), number);
    }

    /// Says whether there is room for a transfer with an event.
    #[inline(always)]
    pub(crate) fn make_room(&mut self) -> bool {
        self.made.wrapping_sub(self.taken) < TRANSFERS && (self.number() != self.end || self.poll())
    }

    /// Starts an implicit put of a few bytes, if it can.
    #[inline(always)]
    pub(crate) fn try_put_inline(&mut self, to: Transfer, data: &[u8]) -> bool {
        let (block, number, len) = (self.block(), self.number(), data.len() as u32);
        if !(1..=INLINE as usize).contains(&data.len()) || number == self.end {
            return false;
        }
        let Some((copy, offset)) = self.find(to) else { return false };
        let address = self.address(copy, offset);
        let staging = self.cells.staging(number, address);
        // SAFETY: the staging area has the room, and the transfer that used it last is complete.
        unsafe { copy_small(data, block.pointer(staging)) };
        let is_admitted = self.admit(copy, number, Direction::Put, offset, len);
        if is_admitted {
            let target = NocAddress { tile: block.load(copy.tile()), address };
            // SAFETY: the target is not revoked until this is over, and the source is aligned as it is.
            unsafe { block.niu.write(staging.address(), target, len, Some(self.id)) }
        }
        self.issue(number);
        is_admitted
    }

    /// Starts an implicit put or get between `remote` and `offset` in this tile's region `local`, if it can.
    #[inline(always)]
    pub(crate) fn try_start(
        &mut self,
        direction: Direction,
        remote: Transfer,
        local: Key,
        offset: usize,
        len: usize,
    ) -> bool {
        let (block, number) = (self.block(), self.number());
        let Ok(short_len @ 1..) = u32::try_from(len) else { return false };
        let Some((copy, remote_offset)) = self.find(remote) else { return false };
        let Some(entry) = block.layout.entry(local.slot()).filter(|_| number != self.end) else {
            return false;
        };
        // Either a `revoke` on another core sees this word, or the check after the fence in `admit`
        // sees the region closed.
        block.store(entry.last_use(self.context), number);
        let local = self
            .admit(copy, number, direction, remote_offset, short_len)
            .then(|| block.check(entry.descriptor(), local, OPEN, offset as u64, len).ok())
            .flatten();
        if let Some(local) = local {
            let (tile, address) = (block.load(copy.tile()), self.address(copy, remote_offset));
            let remote = NocAddress { tile, address };
            // SAFETY: both ends have been admitted, so neither is revoked until this transfer is over.
            unsafe {
                if (local ^ remote.address).is_multiple_of(LINE) && short_len <= BURST {
                    block.niu.transfer(direction, local, remote, short_len, self.id);
                } else {
                    self.start_in_pieces(direction, local, remote, short_len);
                }
            }
        }
        self.issue(number);
        local.is_some()
    }

    /// The queue's copy of the descriptor that `remote` names, which may be an old one, and the offset.
    #[inline(always)]
    fn find(&self, Transfer { peer, key, offset, .. }: Transfer) -> Option<(Cached, u32)> {
        let (block, copy) = (self.block(), self.cells.cached(peer, key.slot()));
        let offset = u32::try_from(offset).ok()?;
        let is_match = block.load(copy.owner()) == peer.0 && block.has_key(copy.descriptor(), key);
        is_match.then_some((copy, offset))
    }

    /// The address of `offset` in a copy's region.
    #[inline(always)]
    fn address(&self, copy: Cached, offset: u32) -> u32 {
        self.block().load(copy.descriptor().address()).wrapping_add(offset)
    }

    /// Checks rights and bounds against a copy, and keeps its region from being revoked until transfer
    /// `number` is over. That number is to be issued in any case. All earlier stores are then in L1.
    #[inline(always)]
    fn admit(
        &self,
        copy: Cached,
        number: u32,
        direction: Direction,
        offset: u32,
        len: u32,
    ) -> bool {
        let block = self.block();
        // Either the owner's `revoke` sees this word, or this sees the limit cleared. The load is also
        // the read-back that must come before a request: behind a fence any load from L1 serves, once
        // a branch has used it (`MemoryOrdering.md`, "Enforcing stronger ordering").
        block.store(copy.last_use(), number);
        block.fence();
        let limit = block.load(match direction {
            Direction::Put => copy.put_limit(),
            Direction::Get => copy.get_limit(),
        });
        offset < limit && len <= limit - offset
    }

    /// Starts a put of a few bytes, with an event.
    #[inline(always)]
    pub(crate) fn put_inline(&mut self, to: Transfer, data: &[u8]) -> Result<(), Full> {
        assert!(data.len() <= INLINE as usize);
        self.make_room().then_some(()).ok_or(Full)?;
        let outcome = match self.try_put_inline(to, data) {
            true => Ok(()),
            false => self.put_inline_afresh(to.peer, to.key, to.offset, data),
        };
        self.make_event(to.token, outcome);
        Ok(())
    }

    /// It takes the transfer in pieces, so that the usual path need not put it on the stack.
    #[cold]
    #[inline(never)]
    fn put_inline_afresh(
        &mut self,
        peer: Rank,
        key: Key,
        offset: u64,
        data: &[u8],
    ) -> Result<(), Refusal> {
        let to = Transfer { peer, key, offset, token: 0 };
        loop {
            self.check_afresh(to, data.len(), Direction::Put)?;
            if data.is_empty() || self.try_put_inline(to, data) {
                return Ok(());
            }
        }
    }

    /// Starts a put or a get, with an event.
    #[inline(always)]
    pub(crate) fn start(
        &mut self,
        direction: Direction,
        remote: Transfer,
        local: Key,
        offset: usize,
        len: usize,
    ) -> Result<(), Full> {
        self.make_room().then_some(()).ok_or(Full)?;
        let outcome = match self.try_start(direction, remote, local, offset, len) {
            true => Ok(()),
            false => self.start_afresh(direction, remote, local, offset, len),
        };
        self.make_event(remote.token, outcome);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn start_afresh(
        &mut self,
        direction: Direction,
        remote: Transfer,
        local: Key,
        offset: usize,
        len: usize,
    ) -> Result<(), Refusal> {
        let block = self.block();
        let descriptor = block.layout.entry(local.slot()).ok_or(Refusal::Key)?.descriptor();
        loop {
            // Another core may have registered the region (`MemoryOrdering.md`, "L0 data cache").
            block.fence();
            block.check(descriptor, local, OPEN, offset as u64, len)?;
            self.check_afresh(remote, len, direction)?;
            if len == 0 || self.try_start(direction, remote, local, offset, len) {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn make_event(&mut self, token: u32, outcome: Result<(), Refusal>) {
        let stage = outcome.map_or_else(Stage::Refused, |()| Stage::Done);
        self.events[(self.made % TRANSFERS) as usize] = Event { token, stage };
        self.made = self.made.wrapping_add(1);
    }

    /// Checks the remote end against a new copy of its descriptor. All earlier transfers are then complete.
    fn check_afresh(
        &mut self,
        remote: Transfer,
        len: usize,
        direction: Direction,
    ) -> Result<(), Refusal> {
        let Transfer { peer, key, offset, .. } = remote;
        let copy = self.cells.cached(peer, key.slot());
        self.copy_descriptor(copy, peer, key.slot())?;
        let right = if direction == Direction::Put { Rights::WRITE } else { Rights::READ };
        self.block().check(copy.descriptor(), key, right.bits().into(), offset, len).map(drop)
    }

    /// Makes `copy` that of an open region in `owner`'s `slot`.
    fn copy_descriptor(&mut self, copy: Cached, owner: Rank, slot: u16) -> Result<(), Refusal> {
        let (block, job) = (self.block(), self.device.job);
        // The owner of the old copy takes a change of the tag to mean that its transfers are over.
        self.flush();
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
        block.store(copy.owner(), owner.0);
        block.publish(copy.tag(), tag(owner, slot));
        block.write::<1>(peer, entry.user(block.rank), block.layout.constant(1));
        let (to, mut copied) = (copy.descriptor(), None);
        loop {
            // A read waits for an earlier write on its virtual channel (`Ordering.md`, guarantee 1).
            let words @ [key_low, key_high, address, extent] =
                block.read_line(peer, entry.descriptor().extent());
            if extent & OPEN == 0 || block.is_stopping() {
                block.set_limits(copy, 0);
                block.store(copy.tag(), 0);
                let gone = block.is_stopping() || block.has_left(owner, job);
                return Err(if gone { Refusal::Unreachable } else { Refusal::Key });
            }
            // The region was still open after the limits were set, so its revocation clears them.
            if copied.replace(words) == Some(words) {
                return Ok(());
            }
            block.store(to.key_low(), key_low);
            block.store(to.key_high(), key_high);
            block.store(to.address(), address);
            block.set_limits(copy, extent);
            block.publish(to.extent(), extent);
        }
    }

    /// Hands the NIU a transfer that is long, or whose ends are aligned differently.
    ///
    /// # Safety
    ///
    /// Until it is complete, it may use `len` bytes at both ends.
    #[inline(never)]
    unsafe fn start_in_pieces(
        &self,
        direction: Direction,
        local: u32,
        remote: NocAddress,
        len: u32,
    ) {
        let (niu, id) = (self.block().niu, self.id);
        if !(local ^ remote.address).is_multiple_of(LINE) {
            // SAFETY: the caller vouches for both ends.
            return unsafe { self.bounce(direction, local, remote, len) };
        }
        for done in (0..len).step_by(BURST as usize) {
            while niu.outstanding(id) >= MOST_OUTSTANDING {}
            // SAFETY: the part lies within what the caller vouches for, and is aligned as the whole is.
            unsafe {
                niu.transfer(direction, local + done, remote.plus(done), BURST.min(len - done), id)
            }
        }
    }

    /// Carries out a transfer whose ends the NIU cannot join, through a buffer that is aligned as the
    /// remote end is. It is complete on return.
    ///
    /// # Safety
    ///
    /// It may use `len` bytes at both ends.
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
                        block.niu.transfer(direction, cell.address(), remote, part, id);
                        block.complete();
                        buffer.copy_to_nonoverlapping(local, part as usize);
                    }
                }
            }
        }
    }

    /// Says whether every transfer is complete.
    #[inline(always)]
    fn poll(&mut self) -> bool {
        let (block, number) = (self.block(), self.number());
        let is_complete = block.niu.is_complete(self.id);
        if is_complete {
            (self.end, self.due) = (number.wrapping_add(TRANSFERS), self.made);
            block.store(self.cells.progress().completed(), number.wrapping_sub(1));
        }
        is_complete
    }

    /// Waits for that. It takes a round trip on the NoC, and nothing of any other core.
    #[inline(always)]
    pub(crate) fn flush(&mut self) {
        while !self.poll() {
            self.block().niu.tile.relax();
        }
    }

    #[inline(always)]
    pub(crate) fn has_event(&mut self) -> bool {
        self.taken != self.made && (self.taken != self.due || self.poll())
    }

    #[inline(always)]
    pub(crate) fn event(&mut self) -> Option<Event> {
        self.has_event().then(|| {
            let event = self.events[(self.taken % TRANSFERS) as usize];
            self.taken = self.taken.wrapping_add(1);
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
