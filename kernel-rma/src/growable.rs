//! A table that starts in the arena, and grows on a node that has an allocator.

use core::ops::{Index, IndexMut};

use crate::{Arena, Error, ErrorKind, Result};

/// Gives an arena of at least this many bytes, for good, or `None` if there is no memory left. It
/// may be called with a context locked, so it must not call the runtime.
pub type Allocator = fn(usize) -> Option<Arena>;

/// The base-2 logarithm of the first added chunk's length. Each later chunk is twice as long.
const FIRST_CHUNK_LOG: u32 = 4;
/// With this many chunks, a table has just under 2^31 added entries.
const CHUNKS: usize = 27;

/// A table whose entries never move. Indexing takes constant time, and so does growing, per entry.
pub(crate) struct Growable<T: 'static> {
    first: &'static mut [T],
    /// Empty until the table first grows.
    chunks: &'static mut [&'static mut [T]],
    len: usize,
}

impl<T> Growable<T> {
    /// A table whose entry `i` is `entry(i)`.
    pub(crate) fn new(
        arena: &mut Arena,
        len: usize,
        entry: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        Ok(Self { first: arena.slice(len, entry)?, chunks: &mut [], len })
    }

    /// How many entries there are.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The entry at `index`, if there is one.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        if index < self.first.len() {
            return self.first.get(index);
        }
        let (chunk, offset) = locate(index - self.first.len());
        self.chunks.get(chunk)?.get(offset)
    }

    /// The entry at `index`, if there is one.
    #[inline]
    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        if index < self.first.len() {
            return self.first.get_mut(index);
        }
        let (chunk, offset) = locate(index - self.first.len());
        self.chunks.get_mut(chunk)?.get_mut(offset)
    }

    /// Every entry, in the order of their indices.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(self.chunks.iter().flat_map(|chunk| chunk.iter()))
    }

    /// Every entry, in the order of their indices.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.first.iter_mut().chain(self.chunks.iter_mut().flat_map(|chunk| chunk.iter_mut()))
    }

    /// Adds a chunk of entries, of which the one at index `i` is `entry(i)`.
    ///
    /// # Errors
    /// `full` if there is no allocator, and `OutOfMemory` if it has no memory left.
    #[cold]
    pub(crate) fn grow(
        &mut self,
        allocator: Option<Allocator>,
        full: ErrorKind,
        mut entry: impl FnMut(usize) -> T,
    ) -> Result {
        let (start, (chunk, _)) = (self.len, locate(self.len - self.first.len()));
        let allocator = allocator.filter(|_| chunk < CHUNKS).ok_or(Error::full(full, start + 1))?;
        if self.chunks.is_empty() {
            self.chunks = allocate(allocator, CHUNKS, |_| Default::default())?;
        }
        let len = 1 << (FIRST_CHUNK_LOG + chunk as u32);
        self.chunks[chunk] = allocate(allocator, len, |offset| entry(start + offset))?;
        self.len += len;
        Ok(())
    }
}

/// Makes a slice, whose element `i` is `element(i)`, in memory from `allocator`.
pub(crate) fn allocate<T>(
    allocator: Allocator,
    len: usize,
    element: impl FnMut(usize) -> T,
) -> Result<&'static mut [T]> {
    let bytes = len.saturating_mul(size_of::<T>()).saturating_add(align_of::<T>());
    let mut arena = allocator(bytes).ok_or(Error::full(ErrorKind::OutOfMemory, bytes))?;
    Ok(arena.slice(len, element)?)
}

/// The chunk that has this added entry, and the entry's place in it.
#[inline]
fn locate(added: usize) -> (usize, usize) {
    let shifted = added.saturating_add(1 << FIRST_CHUNK_LOG);
    let log = shifted.ilog2();
    ((log - FIRST_CHUNK_LOG) as usize, shifted - (1 << log))
}

impl<T> Index<usize> for Growable<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        let Some(entry) = self.get(index) else { panic!("the index is past the table's end") };
        entry
    }
}

impl<T> IndexMut<usize> for Growable<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        let Some(entry) = self.get_mut(index) else { panic!("the index is past the table's end") };
        entry
    }
}

#[cfg(test)]
mod tests {
    use std::boxed::Box;
    use std::string::ToString;

    use super::*;

    fn from_heap(bytes: usize) -> Option<Arena> {
        Some(Arena::new(Box::leak(Box::new_uninit_slice(bytes))))
    }

    #[test]
    fn entries_keep_their_indices_and_addresses_as_it_grows() {
        for first in [0, 1, 5] {
            let mut table = Growable::new(&mut from_heap(64).unwrap(), first, |i| i).unwrap();
            table.grow(Some(from_heap), ErrorKind::OutOfGroups, |i| i).unwrap();
            let early = &raw const table[first];
            while table.len() < 10_000 {
                table.grow(Some(from_heap), ErrorKind::OutOfGroups, |i| i).unwrap();
            }
            assert!(table.iter().copied().eq(0..table.len()));
            assert!((0..table.len()).all(|i| table[i] == i));
            assert_eq!((table.get(table.len()), table.get(usize::MAX)), (None, None));
            assert_eq!(early, &raw const table[first]);
        }
    }

    #[test]
    fn a_table_that_cannot_grow_names_the_size_and_the_setting() {
        let mut table = Growable::new(&mut from_heap(64).unwrap(), 4, |i| i).unwrap();
        let error = table.grow(None, ErrorKind::OutOfGroups, |i| i).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the group table is full: asked for 5 entries; raise `Capacity::groups`"
        );
        let error = table.grow(Some(|_| None), ErrorKind::OutOfGroups, |i| i).unwrap_err();
        assert_eq!((error.kind(), table.len()), (ErrorKind::OutOfMemory, 4));
    }
}
