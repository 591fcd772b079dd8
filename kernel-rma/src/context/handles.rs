//! Completion records: a count of unfinished operations, the first error, and perhaps a callback.

use core::num::NonZeroU32;

use super::service::Notice;
use super::{Pending, Port, Rest, Step, Word};
use crate::growable::allocate;
use crate::hal::{ContextSet, Device, OutOfMemory};
use crate::{Allocator, Arena, Endpoint, Error, ErrorKind, Rank, Result};

/// Counts the unfinished operations that name it, and keeps their first error.
///
/// It belongs to the context that made it, and is stale once released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Handle {
    /// The record's index above the context's number.
    place: u32,
    generation: NonZeroU32,
}

/// Which handles count an operation. A handle alone stands for [`Notify::remote`].
///
/// An error that reaches no handle is reported by the next fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notify {
    local: Option<Handle>,
    remote: Option<Handle>,
}

impl Notify {
    /// Only a fence tells when the operation is complete.
    pub const NONE: Self = Self { local: None, remote: None };

    /// `handle` counts the operation until the origin's buffer is free again.
    #[inline]
    pub const fn local(handle: Handle) -> Self {
        Self { local: Some(handle), remote: None }
    }

    /// `handle` counts the operation until it has had its whole effect.
    #[inline]
    pub const fn remote(handle: Handle) -> Self {
        Self { local: None, remote: Some(handle) }
    }

    /// One handle for each.
    #[inline]
    pub const fn both(local: Handle, remote: Handle) -> Self {
        Self { local: Some(local), remote: Some(remote) }
    }
}

impl From<Handle> for Notify {
    #[inline]
    fn from(handle: Handle) -> Self {
        Self::remote(handle)
    }
}

/// What a [`Callback`] is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// The handle, whose count is zero.
    pub handle: Handle,
    /// The number given with the callback.
    pub cookie: u64,
    /// The first error of the handle's operations, if any.
    pub result: Result,
}

/// Runs inside `advance`, never inside the call that starts an operation, so chains of any length
/// keep the stack flat. See [`Port::then`].
pub type Callback<D> = dyn Fn(&mut Port<D>, Completion) -> Step + Sync;

/// A record whose handle has been checked, or none. It stays valid while it counts an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counter(u32);

impl Counter {
    pub(crate) const NONE: Self = Self(u32::MAX);

    #[cfg(checked)]
    pub(super) fn index(self) -> Option<u32> {
        (self != Self::NONE).then_some(self.0)
    }
}

/// The checked form of a [`Notify`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counters {
    pub(crate) local: Counter,
    pub(crate) remote: Counter,
}

impl Counters {
    pub(crate) const NONE: Self = Self { local: Counter::NONE, remote: Counter::NONE };

    /// For an operation that is locally complete as it starts.
    #[inline]
    pub(crate) fn remote_only(self) -> Self {
        Self { local: Counter::NONE, ..self }
    }
}

struct Record<D: Device> {
    /// While the record is free or released, the handle that it will have next.
    handle: Handle,
    pending: u32,
    next: Counter,
    error: Option<Error>,
    fetched: u64,
    callback: Option<&'static Callback<D>>,
    cookie: u64,
    awaited: Option<Rank>,
    released: bool,
    /// Whether it is on the list of due callbacks, or its callback is running.
    due: bool,
}

impl<D: Device> Record<D> {
    /// A free record that leads to the next one, which may not exist yet.
    fn free(index: usize, context: u32, generation: NonZeroU32) -> Self {
        Self {
            handle: Handle { place: (index as u32) << CONTEXT_BITS | context, generation },
            pending: 0,
            next: Counter(index as u32 + 1),
            error: None,
            fetched: 0,
            callback: None,
            cookie: 0,
            awaited: None,
            released: true,
            due: false,
        }
    }
}

const CONTEXT_BITS: u32 = ContextSet::CAPACITY.ilog2();
pub(super) const MAX_HANDLES: usize = 1 << (u32::BITS - CONTEXT_BITS);

pub(super) struct Handles<D: Device> {
    records: &'static mut [Record<D>],
    free: Counter,
    first_due: Counter,
    last_due: Counter,
}

impl<D: Device> Handles<D> {
    pub(super) fn new(
        len: usize,
        owner: Endpoint,
        job: u16,
        arena: &mut Arena,
    ) -> Result<Self, OutOfMemory> {
        // Far apart for each job and node, so that a handle of another's matches no record here.
        // On the first job's first node it wraps at once, where a mistake shows.
        let distance =
            (u32::from(job.wrapping_sub(1)) << 24 ^ owner.rank.0).wrapping_mul(0x9e37_79b1);
        let first = distance.wrapping_sub(2);
        let generation = NonZeroU32::new(first).unwrap_or(NonZeroU32::MIN);
        let records = arena.slice(len, |i| Record::free(i, owner.context.into(), generation))?;
        Ok(Self { records, free: Counter(0), first_due: Counter::NONE, last_due: Counter::NONE })
    }

    #[inline]
    fn record(&mut self, counter: Counter) -> Option<&mut Record<D>> {
        if counter == Counter::NONE { None } else { self.records.get_mut(counter.0 as usize) }
    }

    #[inline]
    fn find(&mut self, handle: Handle) -> Result<(Counter, &mut Record<D>)> {
        let counter = Counter(handle.place >> CONTEXT_BITS);
        match self.records.get_mut(counter.0 as usize) {
            Some(record) if record.handle == handle => Ok((counter, record)),
            _ => Err(ErrorKind::StaleHandle.into()),
        }
    }

    fn push_due(&mut self, counter: Counter) {
        if let Some(record) = self.record(counter) {
            (record.due, record.next) = (true, Counter::NONE);
        }
        let last = core::mem::replace(&mut self.last_due, counter);
        *self.records.get_mut(last.0 as usize).map_or(&mut self.first_due, |last| &mut last.next) =
            counter;
    }

    fn pop_due(&mut self) -> Option<Counter> {
        let first = self.first_due;
        self.first_due = self.record(first)?.next;
        if self.first_due == Counter::NONE {
            self.last_due = Counter::NONE;
        }
        Some(first)
    }
}

impl<D: Device> Port<D> {
    /// A new handle, with nothing to count yet.
    #[inline]
    pub fn handle(&mut self) -> Result<Handle> {
        if self.handles.record(self.handles.free).is_none() {
            self.make_room_for_handles()?;
        }
        let record = self.handles.record(self.handles.free).ok_or(ErrorKind::OutOfHandles)?;
        (record.released, record.fetched, record.awaited) = (false, 0, None);
        let handle = record.handle;
        self.handles.free = record.next;
        Ok(handle)
    }

    #[cold]
    #[inline(never)]
    fn make_room_for_handles(&mut self) -> Result {
        let len = self.handles.records.len();
        match self.node.allocator.get().filter(|_| len < MAX_HANDLES) {
            Some(&(allocator, add_handles)) => add_handles(self, allocator),
            None => Err(Error::full(ErrorKind::OutOfHandles, len + 1)),
        }
    }

    /// Moves the records to a table of twice the length. They are not a `Growable`, so that finding
    /// one stays a single bounds check in every operation.
    pub(crate) fn add_handles(&mut self, allocator: Allocator) -> Result {
        let (old, context) = (&*self.handles.records, self.endpoint().context.into());
        let first = &old[0];
        self.handles.records = allocate(allocator, MAX_HANDLES.min(2 * old.len()), |index| {
            let free = || Record::free(index, context, first.handle.generation);
            old.get(index).map_or_else(free, |record| Record { ..*record })
        })?;
        Ok(())
    }

    /// Gives a handle back, and cancels its callback. Its operations go on, and an error that it has
    /// not yet told is reported by the next fence.
    #[inline]
    pub fn release(&mut self, handle: Handle) -> Result {
        let (counter, record) = self.handles.find(handle)?;
        record.handle.generation = handle.generation.checked_add(1).unwrap_or(NonZeroU32::MIN);
        (record.released, record.callback) = (true, None);
        if let Some(error) = record.error.take() {
            self.fences.remember(error);
        }
        note!(super::race::release(self, counter));
        self.review(counter);
        Ok(())
    }

    /// Whether the handle's count is zero, without advancing. At zero it tells its error, once.
    #[inline]
    pub fn is_complete(&mut self, handle: Handle) -> Result<bool> {
        note!(super::race::test(self, handle));
        let (counter, record) = self.handles.find(handle)?;
        if record.pending > 0 {
            self.hasten_handle(counter);
            self.waits_for(|port| port.describe_wait(handle));
            return Ok(false);
        }
        record.error.take().map_or(Ok(true), Err)
    }

    /// The old value that the handle's latest atomic fetched, once the handle is complete.
    #[inline]
    pub fn fetched<T: Word>(&mut self, handle: Handle) -> Result<T> {
        note!(super::race::test(self, handle));
        let (_, record) = self.handles.find(handle)?;
        match record.pending {
            0 => record.error.map_or(Ok(T::narrow(record.fetched)), Err),
            _ => Err(ErrorKind::Again.into()),
        }
    }

    /// Has `advance` run `callback` when the handle's count is zero, which may be at once.
    ///
    /// [`Step::Done`] releases the handle. After any other answer the callback runs again when the
    /// count is zero, so it can start the next operation of a chain on the same handle.
    pub fn then(&mut self, handle: Handle, callback: &'static Callback<D>, cookie: u64) -> Result {
        let (counter, record) = self.handles.find(handle)?;
        (record.callback, record.cookie) = (Some(callback), cookie);
        self.optional.callbacks = Some(Self::run_callbacks);
        self.hasten_handle(counter);
        self.review(counter);
        Ok(())
    }

    #[inline]
    pub(crate) fn counter(&mut self, handle: Handle) -> Result<Counter> {
        self.handles.find(handle).map(|(counter, _)| counter)
    }

    #[inline]
    pub(crate) fn counters(&mut self, notify: Notify) -> Result<Counters> {
        let mut check =
            |handle: Option<Handle>| handle.map_or(Ok(Counter::NONE), |h| self.counter(h));
        Ok(Counters { local: check(notify.local)?, remote: check(notify.remote)? })
    }

    /// Adds one to the count. One `settle` follows.
    #[inline]
    pub(crate) fn count(&mut self, counter: Counter) {
        if let Some(record) = self.handles.record(counter) {
            record.pending += 1;
        }
    }

    /// Takes one from the count, and says whether anyone will hear of `result` through the record.
    #[inline]
    pub(crate) fn settle(&mut self, counter: Counter, result: Result) -> bool {
        let Some(record) = self.handles.record(counter) else { return false };
        record.pending -= 1;
        let heard = !record.released;
        if let (Err(error), true) = (result, heard) {
            record.error.get_or_insert(error);
        }
        if record.released || record.callback.is_some() {
            self.review(counter);
        }
        heard
    }

    /// As [`settle`](Self::settle), and the error of a handle that has been released goes to a fence.
    #[inline(never)]
    pub(crate) fn tell(&mut self, counter: Counter, result: Result) {
        match result {
            Err(error) if counter != Counter::NONE => {
                self.fail(Counters { remote: counter, ..Counters::NONE }, error)
            }
            _ => _ = self.settle(counter, Ok(())),
        }
    }

    #[inline]
    pub(crate) fn set_fetched(&mut self, counter: Counter, value: u64) {
        if let Some(record) = self.handles.record(counter) {
            record.fetched = value;
        }
    }

    #[inline]
    pub(super) fn is_counting(&mut self, counter: Counter) -> bool {
        self.handles.record(counter).is_some_and(|record| record.pending > 0)
    }

    pub(super) fn is_released(&mut self, counter: Counter) -> bool {
        self.handles.record(counter).is_none_or(|record| record.released)
    }

    /// Says whom a time-out names, if none of the handle's operations is in flight.
    pub(crate) fn set_awaited(&mut self, counter: Counter, peer: Rank) {
        if let Some(record) = self.handles.record(counter) {
            record.awaited = Some(peer);
        }
    }

    /// A peer that `handle` waits for.
    pub(crate) fn awaited(&mut self, handle: Handle) -> Option<Rank> {
        let (counter, &mut Record { awaited, .. }) = self.handles.find(handle).ok()?;
        self.operations.counted_by(counter).map(|operation| operation.peer.rank).next().or(awaited)
    }

    /// As [`awaited`](Self::awaited), for a note, to which the layers may add.
    #[cold]
    #[inline(never)]
    fn describe_wait(&mut self, handle: Handle) -> Option<Rank> {
        self.tell_services(Notice::DescribeWait(Counter(handle.place >> CONTEXT_BITS)));
        self.awaited(handle)
    }

    /// Frees a record or queues its callback, if it has come to that.
    #[inline(never)]
    fn review(&mut self, counter: Counter) {
        let free = self.handles.free;
        match self.handles.record(counter).filter(|record| record.pending == 0 && !record.due) {
            Some(record) if record.released => {
                record.next = free;
                self.handles.free = counter;
            }
            Some(record) if record.callback.is_some() => {
                self.handles.push_due(counter);
                self.schedule(Pending::CALLBACKS);
            }
            _ => {}
        }
    }

    /// Runs each callback that is due now, once.
    fn run_callbacks(&mut self, budget: usize) -> usize {
        let (last, mut work) = (self.handles.last_due, 0);
        while work < budget
            && let Some(counter) = self.handles.pop_due()
        {
            let step = self.run_callback(counter);
            let Some(record) = self.handles.record(counter) else { break };
            if step == Step::Again && record.pending == 0 && !record.released {
                self.handles.push_due(counter);
                self.rest_at_most(Rest::Nap);
            } else {
                record.due = false;
                self.review(counter);
                work += 1;
            }
            if counter == last {
                break;
            }
        }
        self.keep(Pending::CALLBACKS, self.handles.first_due != Counter::NONE);
        work
    }

    fn run_callback(&mut self, counter: Counter) -> Step {
        let Some(record) = self.handles.record(counter) else { return Step::Done };
        let (Some(callback), 0) = (record.callback, record.pending) else { return Step::More };
        let (handle, error) = (record.handle, record.error.take());
        let completion =
            Completion { handle, cookie: record.cookie, result: error.map_or(Ok(()), Err) };
        note!(super::race::observe(self, counter));
        let step = callback(self, completion);
        match (step, self.handles.find(handle)) {
            (Step::Done, Ok(_)) => _ = self.release(handle),
            // The callback has done nothing, so it is told the same next time.
            (Step::Again, Ok((_, record))) => record.error = error.or(record.error),
            _ => {}
        }
        step
    }
}
