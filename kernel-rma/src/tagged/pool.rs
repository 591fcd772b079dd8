//! The records of non-blocking calls in safe Rust, which outlive the calls that start them.

use core::cell::Cell;

use super::Status;
use super::buffer::PinnedBuffer;
use super::engine::{as_supply, mark_ready};
use super::fetch::Fetch;
use super::free_list::FreeList;
use super::links::{Link, Linked};
use super::record::Record;
use crate::context::{Counter, Counters};
use crate::hal::Device;
use crate::layout::Layout;
use crate::{Arena, Error, ErrorKind, Key, Notify, Port, Rank, Result, Rights, Span};

pub(super) struct Slot {
    /// Its place among the free slots.
    links: [Link<Self>; 2],
    pub(super) record: Record,
    memory: PinnedBuffer,
    /// The buffer, if it is one block of a region.
    pub(super) block: Cell<Option<Span>>,
    /// Whether peers may get that block.
    readable: Cell<bool>,
    pub(super) fetch: Cell<Fetch>,
    counters: Cell<Counters>,
    /// Whether an `Arrival` has yet to read the record.
    watched: Cell<bool>,
    /// Whether the record has an error that only that `Arrival` can report, and it has not.
    unreported: Cell<bool>,
}

impl Default for Slot {
    fn default() -> Self {
        Self {
            links: Default::default(),
            record: Record::new(),
            memory: PinnedBuffer::new(),
            block: Cell::new(None),
            readable: Cell::new(false),
            fetch: Cell::new(Fetch::Ended(Ok(()))),
            counters: Cell::new(Counters::NONE),
            watched: Cell::new(false),
            unreported: Cell::new(false),
        }
    }
}

impl Linked for Slot {
    fn links(&self) -> &[Link<Self>; 2] {
        &self.links
    }

    fn key(&self) -> super::key::Key {
        self.record.key()
    }
}

impl Slot {
    /// What an `Arrival` answers for a record that has ended with `outcome`.
    pub(super) fn report(&self, outcome: Result) -> Result<Status> {
        self.unreported.set(false);
        outcome.map(|()| self.record.status())
    }

    /// Where a receiver can get the data from.
    pub(super) fn place(&self) -> Option<(Key, usize)> {
        self.block.get().filter(|_| self.readable.get()).map(Span::place)
    }
}

pub(super) struct Pool {
    free: FreeList<Slot>,
    /// How many slots are taken, and how many of those an `Arrival` holds. Waiting frees only the rest.
    taken: Cell<usize>,
    watched: usize,
}

impl Pool {
    pub(super) fn new() -> Self {
        Self { free: FreeList::new(), taken: Cell::new(0), watched: 0 }
    }

    pub(super) fn extend(&self, arena: &mut Arena, slots: usize) -> Result {
        self.free.extend(arena, slots)
    }

    /// A slot whose buffer is `layout` within `span`, and which `notify` now counts. A time-out of
    /// those handles names `awaited`.
    pub(super) fn take<D: Device>(
        &self,
        port: &mut Port<D>,
        (span, layout): (Span, &Layout<'static>),
        notify: Notify,
        awaited: Option<Rank>,
    ) -> Result<&'static Slot> {
        layout.check_within(0, span.len() as u64)?;
        let (counters, pin) = (port.counters(notify)?, span.pin(&port.node().regions)?);
        self.free.reserve(1, as_supply(&port.node().allocator()));
        let slot = self.free.take().ok_or_else(|| match self.taken.get() {
            taken if taken > self.watched => ErrorKind::Again.into(),
            taken => Error::full(ErrorKind::OutOfRequests, taken + 1),
        })?;
        let block = span.slice(layout.true_lower_bound() as usize..).ok();
        slot.block.set(block.filter(|_| layout.is_contiguous() && pin.is_registered()));
        slot.readable.set(pin.rights().contains(Rights::READ));
        let held = slot.memory.hold(pin, layout, &slot.record.buffer);
        held.inspect_err(|_| self.free.release(slot))?;
        self.taken.set(self.taken.get() + 1);
        slot.record.slot.set(Some(slot));
        slot.counters.set(counters);
        for counter in [counters.local, counters.remote] {
            port.count(counter);
            awaited.inspect(|&node| port.set_awaited(counter, node));
        }
        Ok(slot)
    }

    /// Keeps a slot, beyond the end of its record, until `unwatch`.
    pub(super) fn watch(&mut self, slot: &Slot) {
        slot.watched.set(true);
        self.watched += 1;
    }

    pub(super) fn unwatch<D: Device>(&mut self, port: &mut Port<D>, slot: &'static Slot) {
        slot.watched.set(false);
        self.watched -= 1;
        let Some(outcome) = slot.record.outcome() else { return };
        if let (Err(error), true) = (outcome, slot.unreported.take()) {
            port.fail(Counters::NONE, error);
        }
        if self.free.len() == 0 {
            mark_ready(port);
        }
        self.release(slot);
    }

    fn release(&self, slot: &'static Slot) {
        self.taken.set(self.taken.get() - 1);
        self.free.release(slot);
    }

    /// Unpins the buffer of a record that has ended, and tells its handles.
    pub(super) fn end<D: Device>(&self, port: &mut Port<D>, slot: &'static Slot, result: Result) {
        slot.memory.release(&slot.record.buffer);
        let counters = slot.counters.replace(Counters::NONE);
        note!(super::race::end(port, &slot.record, counters));
        let result =
            result.or_else(|e| if e.kind() == ErrorKind::Cancelled { Ok(()) } else { Err(e) });
        let counted = counters.local != Counter::NONE || counters.remote != Counter::NONE;
        match result {
            Err(error) if counted || !slot.watched.get() => port.fail(counters, error),
            Err(_) => slot.unreported.set(true),
            Ok(()) => {
                _ = (port.settle(counters.local, Ok(())), port.settle(counters.remote, Ok(())))
            }
        }
        if !slot.watched.get() {
            self.release(slot);
        }
    }
}
