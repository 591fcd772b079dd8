//! The records of non-blocking calls in safe Rust, which outlive the calls that start them.
//!
//! Invariant: a slot pins its span and keeps its layout until its record has ended.
#![expect(unsafe_code, reason = "vouches for pinned spans")]

use core::cell::Cell;

use super::Status;
use super::engine::rouse;
use super::fetch::Fetch;
use super::list::List;
use super::record::{Buffer, Record};
use crate::context::{Counter, Counters};
use crate::hal::Device;
use crate::layout::Layout;
use crate::region::Pinned;
use crate::{Arena, Error, ErrorKind, Key, Notify, Port, Rank, Result, Rights, Span};

pub(super) struct Slot {
    pub(super) record: Record,
    layout: Cell<Layout<'static>>,
    pin: Cell<Option<Pinned>>,
    /// The buffer, if it is one block of a region.
    pub(super) block: Cell<Option<Span>>,
    /// Whether peers may get that block.
    readable: Cell<bool>,
    pub(super) fetch: Cell<Fetch>,
    counters: Cell<Counters>,
    /// Whether an `Arrival` has yet to read the record.
    watched: Cell<bool>,
    /// The record's error, while only that `Arrival` can tell it and has not.
    untold: Cell<Option<Error>>,
}

impl Slot {
    /// What an `Arrival` answers for a record that has ended with `outcome`.
    pub(super) fn tell(&self, outcome: Result) -> Result<Status> {
        self.untold.set(None);
        outcome.map(|()| self.record.status.get())
    }

    /// Where a receiver can get the data from.
    pub(super) fn place(&self) -> Option<(Key, usize)> {
        self.block.get().filter(|_| self.readable.get()).map(Span::place)
    }
}

pub(super) struct Pool {
    free: List<Record>,
    /// The slots that no `Arrival` holds. The others are never freed by waiting.
    unwatched: usize,
}

impl Pool {
    pub(super) fn new() -> Self {
        Self { free: List::new(), unwatched: 0 }
    }

    pub(super) fn extend(&mut self, arena: &mut Arena, slots: usize) -> Result {
        let added = arena.slice(slots, |_| Slot {
            record: Record::new(),
            layout: Cell::new(Layout::EMPTY),
            pin: Cell::new(None),
            block: Cell::new(None),
            readable: Cell::new(false),
            fetch: Cell::new(Fetch::Ended(Ok(()))),
            counters: Cell::new(Counters::NONE),
            watched: Cell::new(false),
            untold: Cell::new(None),
        })?;
        for slot in &*added {
            slot.record.slot.set(Some(slot));
            self.free.push(&slot.record);
        }
        self.unwatched += slots;
        Ok(())
    }

    /// A slot for `layout` within `span`, which `notify` now counts, and its buffer.
    pub(super) fn take<D: Device>(
        &mut self,
        port: &mut Port<D>,
        (span, layout): (Span, &Layout<'static>),
        notify: Notify,
    ) -> Result<(&'static Slot, Buffer)> {
        layout.check_within(0, span.len() as u64)?;
        let (counters, pin) = (port.counters(notify)?, span.pin(&port.node().regions)?);
        let Some(slot) = self.free.iter().next().and_then(|record| record.slot.get()) else {
            let kind = if self.unwatched > 0 { ErrorKind::Again } else { ErrorKind::OutOfRequests };
            return Err(kind.into());
        };
        slot.layout.set(*layout);
        // SAFETY: the module's invariant, and the layout lies within the span.
        let buffer = unsafe { Buffer::laid_out(pin.memory().as_ptr(), &*slot.layout.as_ptr()) }?;
        self.free.pop();
        let block = span.slice(layout.true_lower_bound() as usize..).ok();
        let block = block.filter(|_| layout.is_contiguous() && pin.is_registered());
        slot.block.set(block);
        slot.readable.set(pin.rights().contains(Rights::READ));
        slot.pin.set(Some(pin));
        slot.counters.set(counters);
        port.count(counters.local);
        port.count(counters.remote);
        Ok((slot, buffer))
    }

    /// Says whom a time-out of the slot's handles names.
    pub(super) fn await_node<D: Device>(port: &mut Port<D>, slot: &Slot, node: Rank) {
        let Counters { local, remote } = slot.counters.get();
        port.set_awaited(local, node);
        port.set_awaited(remote, node);
    }

    /// Keeps a slot, beyond the end of its record, until `unwatch`.
    pub(super) fn watch(&mut self, slot: &Slot) {
        slot.watched.set(true);
        self.unwatched -= 1;
    }

    pub(super) fn unwatch<D: Device>(&mut self, port: &mut Port<D>, slot: &'static Slot) {
        slot.watched.set(false);
        self.unwatched += 1;
        if let Some(error) = slot.untold.take() {
            port.fail(Counters::NONE, error);
        }
        if slot.record.outcome().is_some() {
            if self.free.is_empty() {
                rouse(port);
            }
            self.free.push_front(&slot.record);
        }
    }

    /// Unpins the buffer of a record that has ended, and tells its handles.
    pub(super) fn end<D: Device>(&self, port: &mut Port<D>, slot: &'static Slot, result: Result) {
        slot.pin.set(None);
        let counters = slot.counters.replace(Counters::NONE);
        let result =
            result.or_else(|e| if e.kind() == ErrorKind::Cancelled { Ok(()) } else { Err(e) });
        let counted = counters.local != Counter::NONE || counters.remote != Counter::NONE;
        match result {
            Err(error) if counted || !slot.watched.get() => port.fail(counters, error),
            Err(error) => slot.untold.set(Some(error)),
            Ok(()) => {
                _ = (port.settle(counters.local, Ok(())), port.settle(counters.remote, Ok(())))
            }
        }
        if !slot.watched.get() {
            self.free.push_front(&slot.record);
        }
    }
}
