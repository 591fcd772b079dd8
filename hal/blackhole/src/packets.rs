//! Packets. A packet stays in one of its sender's slots until the receiver fetches it.
//!
//! ```text
//! sender                                       receiver
//! fills slot s, and marks it busy
//! writes s                               -->   the notice of this sender's packet number n
//! writes n + 1                           -->   this sender's tail
//! increments                             -->   the channel's doorbell
//!                                              sees the doorbell, and finds a tail that has moved
//! slot s                                 <--   reads it into the inbox
//! `busy[s]`                              <--   writes zero
//! ```
//!
//! So a receiver keeps a few bytes for each sender, and no slot. The sender's three requests may land
//! in any order (`Ordering.md`): the receiver takes a packet once it has seen all three. A sender has no
//! more packets under way than slots, so as many notices are enough. Each has a bit that tells its lap.
#![expect(unsafe_code, reason = "lends slots and private bytes of the block")]

use core::ptr::NonNull;
use core::slice;

use kernel_rma_hal::{Channel, Endpoint, Fault, Full, Header, Packet, Rank};

use crate::block::Peer;
use crate::layout::{Cell, Line, PAYLOAD, Progress, Ring, Slot};
use crate::peers::Absence;
use crate::{Blackhole, Tile};

/// Both directions of one context's channel.
pub(crate) struct Packets<T: 'static> {
    device: &'static Blackhole<T>,
    context: u8,
    channel: Channel,
    ring: Ring,
    doorbell: Cell,
    progress: Progress,
    /// How many packets have been released.
    released: u32,
    /// The packet in the inbox, and its length.
    held: Option<(Endpoint, u32)>,
    /// The sender from which the search for the next packet starts.
    next_sender: u32,
    /// The slot from which the search for a free one starts.
    next_slot: u32,
    /// For each sender, its tail as far as packets have been fetched. Four make a word.
    heads: &'static mut [u32],
    /// For each receiver, how many packets it has been sent.
    sent: &'static mut [u8],
    /// For each slot, the rank that its packet is for.
    receivers: &'static mut [u8],
}

impl<T: Tile> Packets<T> {
    /// # Safety
    ///
    /// It is called once for each context and channel of a device.
    pub(crate) unsafe fn new(device: &'static Blackhole<T>, context: u8, channel: Channel) -> Self {
        let layout = &device.block.layout;
        let (ring, queue) = (layout.ring(context, channel), layout.queue(context));
        let (private, senders) = (device.block.pointer(ring.private()), ring.senders() as usize);
        // SAFETY: the private bytes are zeroed, aligned to a word, and given to this caller alone.
        let (heads, rest) = unsafe {
            let rest = ring.private_bytes() as usize - senders;
            (
                slice::from_raw_parts_mut(private.cast(), senders / 4),
                slice::from_raw_parts_mut(private.add(senders), rest),
            )
        };
        let (sent, receivers) = rest.split_at_mut(senders);
        Self {
            device,
            context,
            channel,
            ring,
            doorbell: queue.doorbell(channel),
            progress: queue.progress(),
            released: 0,
            held: None,
            next_sender: 0,
            next_slot: 0,
            heads,
            sent,
            receivers,
        }
    }

    /// A queue's number among all of the job's.
    #[inline(always)]
    fn number(&self, queue: Endpoint) -> u32 {
        let contexts = self.device.block.layout.geometry.contexts;
        queue.rank.0 * u32::from(contexts) + u32::from(queue.context)
    }

    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        to: Endpoint,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Header, usize),
    ) -> Result<(), Full> {
        assert!(room <= PAYLOAD as usize);
        let (index, peer) = self.reserve(to.rank)?;
        let (block, slot) = (&self.device.block, self.ring.slot(index));
        // SAFETY: the slot is free, so its last receiver has finished reading it, and it has the room.
        let (header, len) =
            fill(unsafe { slice::from_raw_parts_mut(block.pointer(slot.payload()), room) });
        // SAFETY: the header's place is a line of the same slot.
        unsafe { block.pointer(slot.header()).cast::<Header>().write(header.map(u64::to_le)) };
        block.store(slot.len(), len.min(room) as u32);
        if let Some(peer) = peer {
            self.announce(index, peer, to);
        }
        Ok(())
    }

    /// A free slot, and the peer unless packets for it are dropped.
    #[inline(never)]
    fn reserve(&mut self, to: Rank) -> Result<(u32, Option<Peer>), Full> {
        let (block, index) = (&self.device.block, self.next_slot);
        let peer = match block.outgoing(to, self.device.job) {
            Ok(peer) => Some(peer).filter(|_| !block.is_stopping()),
            Err(Absence::Late) => return Err(Full),
            Err(Absence::Left) => None,
            Err(Absence::Mismatch) => {
                self.device.record(Fault::Rejected);
                return Err(Full);
            }
        };
        // An old line in the L0 can only make a free slot look busy.
        let is_free = block.load(self.ring.busy(index)) == 0;
        Ok((if is_free { index } else { self.find_free_slot()? }, peer))
    }

    #[cold]
    fn find_free_slot(&mut self) -> Result<u32, Full> {
        let (block, slots) = (&self.device.block, self.ring.slots());
        // A receiver's NIU frees a slot, and the L0 may hide that (`MemoryOrdering.md`, "L0 data cache").
        block.fence();
        let mut indices = (0..slots).map(|step| (self.next_slot + step) & (slots - 1));
        if let Some(index) = indices.find(|&index| block.load(self.ring.busy(index)) == 0) {
            return Ok(index);
        }
        // A peer that has left frees no slot. Each call asks after another slot's receiver.
        let index = self.next_slot;
        self.next_slot = (index + 1) & (slots - 1);
        if !block.has_left(Rank(self.receivers[index as usize].into()), self.device.job) {
            return Err(Full);
        }
        block.store(self.ring.busy(index), 0);
        Ok(index)
    }

    #[inline(never)]
    fn announce(&mut self, index: u32, peer: Peer, to: Endpoint) {
        let (block, slots) = (&self.device.block, self.ring.slots());
        let ring = block.layout.ring(to.context, self.channel);
        let doorbell = Line::around(block.layout.queue(to.context).doorbell(self.channel));
        let (me, receiver) = (self.number(block.rank.context(self.context)), self.number(to));
        let serial = self.sent[receiver as usize];
        self.sent[receiver as usize] = serial.wrapping_add(1);
        self.receivers[index as usize] = to.rank.0 as u8;
        self.next_slot = (index + 1) & (slots - 1);

        // The receiver's NIU may read the slot as soon as the requests below have landed.
        block.publish(self.ring.busy(index), 1);
        let serial = u32::from(serial);
        block.post_byte(peer, ring.notice(me, serial), index | lap(serial, slots));
        block.post_byte(peer, ring.tail(me), serial + 1);
        block.post_add(peer, doorbell, 1);
    }

    /// Whether more packets have been announced than released, as far as the core has seen.
    #[inline(always)]
    pub(crate) fn is_announced(&self) -> bool {
        self.device.block.load(self.doorbell) != self.released
    }

    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<Packet> {
        if self.held.is_none() {
            // The NIU rings the doorbell, and the L0 may hide that (`MemoryOrdering.md`, "L0 data cache").
            self.device.block.fence();
            if self.is_announced() {
                self.fetch();
            }
        }
        let ((from, len), block, inbox) = (self.held?, &self.device.block, self.ring.inbox());
        // SAFETY: the header's place is a line of the inbox, which stays as it is until the release.
        let header = unsafe { block.pointer(inbox.header()).cast::<Header>().read() };
        let payload = NonNull::new(block.pointer(inbox.payload()))?;
        let payload = NonNull::slice_from_raw_parts(payload, len as usize);
        Some(Packet { from, header: header.map(u64::from_le), payload })
    }

    #[inline(always)]
    pub(crate) fn release(&mut self) {
        if self.held.take().is_some() {
            self.released = self.released.wrapping_add(1);
        }
    }

    /// Copies the next packet into the inbox, if all that announces it has landed.
    #[inline(never)]
    fn fetch(&mut self) {
        let Some(sender) = self.find_sender() else { return };
        let (block, slots) = (&self.device.block, self.ring.slots());
        // Senders take turns, and one whose notice is late holds up no other.
        self.next_sender = if sender + 1 == self.ring.senders() { 0 } else { sender + 1 };
        let (heads, shift) = (&mut self.heads[sender as usize / 4], sender % 4 * 8);
        let serial = *heads >> shift & 0xff;
        let notice = u32::from(block.load_byte(self.ring.notice(sender, serial)));
        if notice & slots != lap(serial, slots) {
            return;
        }
        let contexts = u32::from(block.layout.geometry.contexts);
        let from = Rank(sender / contexts).context((sender % contexts) as u8);
        // The tail was loaded first, and the address landed before the tail was written.
        block.fence();
        let Some(peer) = block.incoming(from.rank) else {
            return self.device.record(Fault::Corrupt);
        };

        // Either `stop` sees this word or this sees its flag. So no slot is freed from here once the
        // tile has left the job, when the sender frees it by itself.
        block.publish(self.progress.fetching(), 1);
        if !block.is_stopping() {
            let (theirs, inbox): (Ring, Slot) =
                (block.layout.ring(from.context, self.channel), self.ring.inbox());
            block.read_slot(peer, theirs.slot(notice), inbox);
            block.write::<4>(peer, theirs.busy(notice), block.layout.constant(0));
            *heads ^= (serial ^ (serial + 1) & (2 * slots - 1)) << shift;
            match block.load(inbox.len()) {
                len @ ..=PAYLOAD => self.held = Some((from, len)),
                _ => self.device.record(Fault::Corrupt),
            }
        }
        block.store(self.progress.fetching(), 0);
    }

    /// The first sender from `next_sender` on, counting round, whose tail is ahead of its head.
    #[inline(always)]
    fn find_sender(&self) -> Option<u32> {
        let block = &self.device.block;
        let first = self.next_sender as usize / 4;
        let moved = |(word, heads): (usize, &u32)| {
            (word as u32, block.load(self.ring.tail(4 * word as u32)) ^ heads)
        };
        let words = || self.heads.iter().enumerate();
        let (word, bits) = moved((first, &self.heads[first]));
        let (word, bits) = match bits & u32::MAX << (self.next_sender % 4 * 8) {
            0 => (words().skip(first + 1).map(moved).find(|&(_, bits)| bits != 0))
                .or_else(|| words().take(first + 1).map(moved).find(|&(_, bits)| bits != 0))?,
            bits => (word, bits),
        };
        Some(4 * word + bits.trailing_zeros() / 8)
    }
}

/// The bit of a notice that tells its lap from the one before. It is set in the first lap, so that a
/// notice that has never been written is not taken for one.
#[inline(always)]
fn lap(serial: u32, slots: u32) -> u32 {
    !serial & slots
}
