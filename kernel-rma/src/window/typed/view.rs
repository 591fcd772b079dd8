//! Loads and stores in memory that peers may write.

use core::marker::PhantomData;
use core::slice;

use crate::region::Exposed;
use crate::{Plain, Result};

/// Elements of a window that this node reaches. Peers may write them, so reads and writes copy.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(Exposed<'a>, PhantomData<T>);

impl<'a, T: Plain> View<'a, T> {
    #[inline]
    pub(super) fn new(memory: Exposed<'a>) -> Self {
        Self(memory, PhantomData)
    }

    /// How many elements it has.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len() / size_of::<T>()
    }

    /// Whether it has no element.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Copies elements out, from `index` on.
    #[inline]
    #[cfg_attr(checked, track_caller)]
    pub fn read(self, index: usize, out: &mut [T]) -> Result {
        note!(crate::region::race::load(self.0, index, out));
        self.0.read_at(index, out)
    }

    /// Copies elements in, from `index` on.
    #[inline]
    #[cfg_attr(checked, track_caller)]
    pub fn write(self, index: usize, data: &[T]) -> Result {
        note!(crate::region::race::store(self.0, index, data));
        self.0.write_at(index, data)
    }

    /// Reads one element.
    #[inline]
    #[cfg_attr(checked, track_caller)]
    pub fn load(self, index: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(index, slice::from_mut(&mut value)).map(|()| value)
    }

    /// Writes one element.
    #[inline]
    #[cfg_attr(checked, track_caller)]
    pub fn store(self, index: usize, value: T) -> Result {
        self.write(index, &[value])
    }
}
