//! Tables that turn a C program's handles into objects, and refuse null, stale and foreign ones.
//!
//! A handle is a word: from the top, a generation, a kind and an index. The generation is never
//! zero, so no handle is a small number, as the interfaces' predefined ones are.
//!
//! Invariant: a slot holds a value exactly while its stamp leads to it, and the stamp is then its
//! handle. Slots never move. Only the holder of the table's lock fills a slot or adds a chunk.
#![expect(unsafe_code, reason = "lends values without a lock")]

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use kernel_rma::hal::atomic::{AtomicPtr, AtomicUsize};

use super::Lock;

/// An index also fits an `int`, which is what other languages know a handle by.
const INDEX_BITS: u32 = if usize::BITS >= 64 { 30 } else { 20 };
const KIND_BITS: u32 = 5;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;
const GENERATION: usize = 1 << (INDEX_BITS + KIND_BITS);
/// The slots in the table itself. Each further chunk is as large as all before it.
const FIRST: usize = 32;
const CHUNKS: usize = (INDEX_BITS - FIRST.ilog2()) as usize;

/// Tells the handles of one table from those of all others: a number below 32. MPI's tables have 0
/// to 15, PAMI's 16 to 25, ARMCI's 26 to 29 and A1's 30 and 31.
pub type Kind = u8;

struct Slot<T> {
    stamp: AtomicUsize,
    value: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    const fn vacant(index: usize) -> Self {
        Self {
            stamp: AtomicUsize::new(vacancy(index)),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// The value, if `handle`, which leads here, is its own.
    #[inline(always)]
    fn value(&self, handle: usize) -> Option<&T> {
        // Acquire: pairs with `Handles::insert`.
        let live = self.stamp.load(Acquire) == handle;
        // SAFETY: a slot holds a value while its stamp equals the handle, and the caller of
        // `remove` promises that no reference is used afterwards.
        live.then(|| unsafe { (*self.value.get()).assume_init_ref() })
    }
}

/// The stamp of the vacant slot that `handle` leads to. It leads to that slot's neighbour.
const fn vacancy(handle: usize) -> usize {
    handle & INDEX_MASK ^ 1
}

/// The next handle of the same slot.
#[inline]
fn successor(handle: usize) -> usize {
    handle.checked_add(GENERATION).unwrap_or(handle % GENERATION + GENERATION)
}

struct Vacancies {
    /// The next handle of each freed slot, oldest first, so that generations wrap as late as can be.
    freed: VecDeque<usize>,
    /// How many slots have ever been used.
    used: usize,
}

/// A `static` table of objects that never move. Looking one up takes no lock.
pub struct Handles<T, const KIND: Kind> {
    first: [Slot<T>; FIRST],
    chunks: [AtomicPtr<Slot<T>>; CHUNKS],
    vacancies: Lock<Vacancies>,
}

// SAFETY: values are shared by reference, and moved out on any thread.
unsafe impl<T: Send + Sync, const KIND: Kind> Sync for Handles<T, KIND> {}

impl<T, const KIND: Kind> Handles<T, KIND> {
    /// An empty table.
    pub const fn new() -> Self {
        const { assert!(KIND < 32, "a kind is below 32") };
        let (mut first, mut index) = ([const { Slot::vacant(0) }; FIRST], 0);
        while index < FIRST {
            first[index].stamp = AtomicUsize::new(vacancy(index));
            index += 1;
        }
        Self {
            first,
            chunks: [const { AtomicPtr::new(core::ptr::null_mut()) }; CHUNKS],
            vacancies: Lock::new(Vacancies { freed: VecDeque::new(), used: 0 }),
        }
    }

    /// Stores `value` and gives its handle, or gives it back if there is no memory or no index left.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn insert(&self, value: T) -> Result<usize, T> {
        let mut vacancies = self.vacancies.lock();
        let handle = vacancies.freed.pop_front().or_else(|| self.extend(&mut vacancies));
        let Some((handle, slot)) = handle.and_then(|handle| Some((handle, self.slot(handle)?)))
        else {
            return Err(value);
        };
        // SAFETY: the slot is vacant, and the lock is held.
        unsafe { (*slot.value.get()).write(value) };
        // Release: pairs with `get`.
        slot.stamp.store(handle, Release);
        Ok(handle)
    }

    /// The object, unless the handle is null, stale, of another kind or no handle at all.
    #[inline]
    pub fn get(&self, handle: usize) -> Option<&T> {
        self.slot(handle)?.value(handle)
    }

    /// As [`get`](Self::get), by one load, for the objects in the table's first slots alone.
    #[inline(always)]
    pub fn get_early(&self, handle: usize) -> Option<&T> {
        self.first[handle % FIRST].value(handle)
    }

    /// Takes the object out. The handle is stale from then on.
    ///
    /// # Safety
    ///
    /// No reference that [`get`](Self::get) gave for this handle is used again.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub unsafe fn remove(&self, handle: usize) -> Option<T> {
        let mut vacancies = self.vacancies.lock();
        let value = self.get(handle)?;
        // Relaxed: the lock orders it before the slot's next use.
        self.slot(handle)?.stamp.store(vacancy(handle), Relaxed);
        // `extend` has made room.
        vacancies.freed.push_back(successor(handle));
        // SAFETY: the slot is vacant now, and cannot be filled while the lock is held.
        Some(unsafe { core::ptr::read(value) })
    }

    /// As [`remove`](Self::remove), and drops the object in its slot, with no lock held.
    ///
    /// # Safety
    ///
    /// As for [`remove`](Self::remove), and no other thread is removing this handle.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub unsafe fn discard(&self, handle: usize) {
        let Some(slot) = self.slot(handle).filter(|slot| slot.value(handle).is_some()) else {
            return;
        };
        // Relaxed: the lock below orders it before the slot's next use.
        slot.stamp.store(vacancy(handle), Relaxed);
        // SAFETY: the slot held a value, which nobody can find now, and is not yet among the freed ones.
        unsafe { (*slot.value.get()).assume_init_drop() };
        self.vacancies.lock().freed.push_back(successor(handle));
    }

    /// Leaves an object in place under a new handle, and makes the old one stale.
    pub fn renew(&self, handle: usize) -> Option<usize> {
        // Relaxed: the object stays as it is.
        let stamp = &self.slot(handle)?.stamp;
        stamp.compare_exchange(handle, successor(handle), Relaxed, Relaxed).ok().map(successor)
    }

    /// A small number for a handle, which is unique among the table's live ones.
    pub const fn index(handle: usize) -> usize {
        handle & INDEX_MASK
    }

    /// The live handle that has this [`index`](Self::index).
    pub fn at(&self, index: usize) -> Option<usize> {
        // Relaxed: the handle is only a claim, which `get` checks.
        let handle = self.slot(index)?.stamp.load(Relaxed);
        (Self::index(handle) == index).then_some(handle)
    }

    /// The handles that are live.
    pub fn live(&self) -> impl Iterator<Item = usize> {
        let used = self.vacancies.lock().used;
        (0..used).filter_map(|index| self.at(index))
    }

    #[inline]
    fn slot(&self, handle: usize) -> Option<&Slot<T>> {
        let index = Self::index(handle);
        self.first.get(index).or_else(|| {
            core::hint::cold_path();
            let (chunk, start) = (index.ilog2() - FIRST.ilog2(), 1 << index.ilog2());
            // Acquire: pairs with `extend`.
            let slots = self.chunks[chunk as usize].load(Acquire);
            // SAFETY: the chunk holds the slots from `start` to twice that, for good.
            (!slots.is_null()).then(|| unsafe { &*slots.add(index - start) })
        })
    }

    /// The first handle of a slot that was never used.
    #[cold]
    fn extend(&self, vacancies: &mut Vacancies) -> Option<usize> {
        let index = Some(vacancies.used).filter(|&index| index <= INDEX_MASK)?;
        vacancies.freed.try_reserve(index + 1).ok()?;
        if index >= FIRST && index.is_power_of_two() {
            let mut slots = Vec::new();
            slots.try_reserve_exact(index).ok()?;
            slots.extend((index..2 * index).map(Slot::vacant));
            let chunk = &self.chunks[(index.ilog2() - FIRST.ilog2()) as usize];
            // Release: pairs with `slot`.
            chunk.store(slots.leak().as_mut_ptr(), Release);
        }
        vacancies.used += 1;
        Some(GENERATION | usize::from(KIND) << INDEX_BITS | index)
    }
}

impl<T, const KIND: Kind> Default for Handles<T, KIND> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_handle_finds_its_own_value_across_chunks() {
        let table = Handles::<usize, 3>::new();
        let handles: Vec<_> = (0..5000).map(|value| table.insert(value).unwrap()).collect();
        for (value, &handle) in handles.iter().enumerate() {
            assert_eq!((table.get(handle), table.at(value)), (Some(&value), Some(handle)));
        }
        assert!(table.live().eq(handles));
    }

    #[test]
    fn null_foreign_and_made_up_handles_find_nothing() {
        let (ours, theirs) = (Handles::<u8, 0>::new(), Handles::<u8, 1>::new());
        assert_eq!(ours.get(0), None);
        let (handle, foreign) = (ours.insert(1).unwrap(), theirs.insert(2).unwrap());
        for wrong in [0, 1, 0x101, foreign, handle + 1, handle + 4000, usize::MAX] {
            assert_eq!([ours.get(wrong), ours.get_early(wrong)], [None; 2], "{wrong:#x}");
        }
    }

    #[test]
    fn a_renewed_object_stays_in_place_until_it_is_discarded() {
        let (table, object) = (Handles::<_, 0>::new(), std::sync::Arc::new(()));
        let old = table.insert(object.clone()).unwrap();
        let place = core::ptr::from_ref(table.get(old).unwrap());
        let new = table.renew(old).unwrap();
        assert_eq!((table.get(old), table.renew(old)), (None, None));
        assert!(core::ptr::eq(table.get(new).unwrap(), place));
        for (handle, owners) in [(old, 2), (new, 1), (new, 1)] {
            // SAFETY: no reference is kept.
            unsafe { table.discard(handle) };
            assert_eq!(std::sync::Arc::strong_count(&object), owners);
        }
        let next = table.insert(object).unwrap();
        assert!(Handles::<(), 0>::index(next) == 0 && next != old && next != new);
    }

    #[test]
    fn a_handle_stays_stale_while_its_slot_is_reused() {
        let table = Handles::<u32, 0>::new();
        let first = table.insert(0).unwrap();
        let mut handle = first;
        for round in 0..70_000 {
            // SAFETY: no reference is kept.
            let removed = unsafe { [table.remove(handle), table.remove(handle)] };
            assert_eq!(removed, [Some(round), None]);
            handle = table.insert(round + 1).unwrap();
            assert_eq!((table.get(first), table.at(0)), (None, Some(handle)));
        }
    }
}
