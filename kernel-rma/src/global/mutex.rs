//! Fair mutexes that a group shares.

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::Segment;
use super::lock::{Lock, Mode};
use crate::Group;
use crate::context::Waits;
use crate::hal::{Device, LockName};
use crate::{
    Arena, Buffer, Error, ErrorKind, Handle, NotRegistered, Rank, Result, Rights, Runtime,
    WithSlice,
};

/// The memory of one mutex.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct MutexCell([u32; Lock::BYTES / 4]);

/// Any number of mutexes on each member of a group.
///
/// Nodes get a mutex in the order in which their requests reach it, and send nothing while they
/// wait. It is held by a node, not by one of its cores.
#[must_use = "dropped mutexes can never be freed"]
pub struct Mutexes<D: Device>(Segment<D, MutexCell>);

impl<D: Device> Mutexes<D> {
    /// Puts `count` mutexes on this member. It is collective, as [`Segment::allocate`] is.
    pub fn allocate(group: Group<D>, arena: &mut Arena, count: usize) -> Result<Self> {
        Segment::allocate_with(group, arena, count, Rights::WORD_ATOMICS).map(Self)
    }

    /// Makes a free mutex of each of `cells`. It is collective, as [`Segment::new`] is.
    pub fn new(
        group: Group<D>,
        cells: impl Into<Buffer<MutexCell>>,
    ) -> Result<WithSlice<Self>, NotRegistered<MutexCell>> {
        let mut cells = cells.into();
        cells.zero();
        Segment::new_with(group, cells, Rights::WORD_ATOMICS).map(Self).map(WithSlice)
    }

    /// Waits until this node holds mutex `index` of the member with `rank`.
    ///
    /// After a time-out the node does not hold it, and passes it on in whichever advance its turn
    /// comes. If it asks again before that, it has its old place in the queue.
    pub fn lock(&self, rank: Rank, index: usize) -> Result {
        let (runtime, lock) = (self.runtime(), self.find(rank, index)?);
        runtime.acquire(lock, self.0.group().members(), Mode::Exclusive, None).map_err(explain)?;
        note!(super::race::lock(runtime, lock, None));
        Ok(())
    }

    /// Takes a mutex if nobody holds it or waits for it, and says whether it did. After a time-out
    /// this node may hold it, which [`unlock`](Self::unlock) finds out.
    pub fn try_lock(&self, rank: Rank, index: usize) -> Result<bool> {
        let (runtime, lock) = (self.runtime(), self.find(rank, index)?);
        let locks = &runtime.global().locks;
        match runtime
            .context()
            .complete_in("try_lock", |port, handle| locks.start_attempt(port, lock, handle))
        {
            Err(error) if error.kind() == ErrorKind::Busy => Ok(false),
            outcome => {
                outcome.map_err(explain)?;
                note!(super::race::lock(runtime, lock, None));
                Ok(true)
            }
        }
    }

    /// Joins a mutex's queue. `handle` counts until this node holds it, and has `OutOfRange` for a
    /// number that only the mutex's home can refuse. Later waiters depend on this node's advancing.
    pub fn start_lock(&self, rank: Rank, index: usize, handle: Handle) -> Result {
        let (runtime, lock) = (self.runtime(), (self.find(rank, index)?, self.0.group().members()));
        let locks = &runtime.global().locks;
        note!(super::race::lock(runtime, lock.0, Some(handle)));
        runtime
            .context()
            .retry_in("start_lock", |port| locks.start_acquire(port, lock, Mode::Exclusive, handle))
    }

    /// Gives a mutex up. It completes no operation: flush what the next holder must see first.
    pub fn unlock(&self, rank: Rank, index: usize) -> Result {
        let (runtime, lock) = (self.runtime(), self.find(rank, index)?);
        note!(super::race::unlock(runtime, lock));
        runtime.release_lock(lock, Mode::Exclusive).map_err(explain)
    }

    /// Runs `section` under a mutex, completes this node's operations, and gives the mutex up
    /// whatever their outcome.
    pub fn with<R>(
        &self,
        rank: Rank,
        index: usize,
        section: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.lock(rank, index)?;
        let outcome = section();
        let flushed = self.runtime().flush_all();
        let unlocked = self.unlock(rank, index);
        outcome.and_then(|value| flushed.and(unlocked).map(|()| value))
    }

    /// Gives back this member's cells, held or not, and ends waits for them with `StaleKey`. It is
    /// collective, as [`Segment::free`] is.
    pub fn free(&mut self) -> Result<Buffer<MutexCell>> {
        let (runtime, key) = (self.runtime(), self.0.local().key());
        let cells = self.0.free()?;
        runtime.context().lock(|context| runtime.global().locks.forget(context, key));
        Ok(cells)
    }

    fn runtime(&self) -> &'static Runtime<D> {
        self.0.group().runtime()
    }

    fn find(&self, rank: Rank, index: usize) -> Result<Lock> {
        let (place, name) = (self.0.at(rank, index)?, Some(LockName::Mutex(index as u32)));
        match self.0.common_len() {
            Some(count) if index >= count => Err(ErrorKind::NoSuchMutex.at(place.endpoint.rank)),
            _ => Ok(Lock { home: place.endpoint.rank, key: place.key, offset: place.offset, name }),
        }
    }
}

impl<D: Device> WithSlice<Mutexes<D>> {
    /// As [`Mutexes::free`], and gives the slice back.
    pub fn free(&mut self) -> Result<&'static mut [MutexCell]> {
        self.0.free().map(Buffer::leak)
    }
}

/// Where members have different numbers of mutexes, the home's bounds check finds a wrong one.
fn explain(error: Error) -> Error {
    match error.kind() {
        ErrorKind::OutOfRange => ErrorKind::NoSuchMutex.concerning(error.peer()),
        _ => error,
    }
}
