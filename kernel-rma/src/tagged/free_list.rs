//! The unused items of a table that can be given more memory.

use core::cell::Cell;

use super::links::{Linked, List};
use crate::{Arena, Result};

/// Gives an arena of at least this many bytes, or `None`. It runs inside `advance`, so it must not
/// call the runtime.
pub type Supply = dyn Fn(usize) -> Option<Arena> + Sync;

/// The fewest items by which a table grows.
const BATCH: usize = 128;

pub(super) struct FreeList<T: 'static> {
    items: List<T>,
    len: Cell<usize>,
}

impl<T: Linked + Default> FreeList<T> {
    pub(super) const fn new() -> Self {
        Self { items: List::new(), len: Cell::new(0) }
    }

    pub(super) fn len(&self) -> usize {
        self.len.get()
    }

    pub(super) fn extend(&self, arena: &mut Arena, count: usize) -> Result {
        arena.slice(count, |_| T::default())?.iter().rev().for_each(|item| self.release(item));
        Ok(())
    }

    /// Says whether there are `count` items, after asking `supply` for any that are missing.
    #[inline]
    pub(super) fn reserve(&self, count: usize, supply: Option<&Supply>) -> bool {
        count <= self.len.get() || self.grow(count.max(BATCH), supply)
    }

    #[cold]
    fn grow(&self, count: usize, supply: Option<&Supply>) -> bool {
        let arena = supply.and_then(|supply| supply(count * size_of::<T>() + align_of::<T>()));
        arena.is_some_and(|mut arena| self.extend(&mut arena, count).is_ok())
    }

    #[inline]
    pub(super) fn take(&self) -> Option<&'static T> {
        self.items.pop().inspect(|_| self.len.set(self.len.get() - 1))
    }

    #[inline]
    pub(super) fn release(&self, item: &'static T) {
        self.items.push(item);
        self.len.set(self.len.get() + 1);
    }
}
