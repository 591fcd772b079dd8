//! A node's own part of a segment, in a form that a handler can keep.

use core::slice;

use super::Segment;
use crate::hal::Device;
use crate::{Node, Plain, Result, Span};

/// This node's elements of a [`Segment`]. It borrows nothing, so a handler or a remote procedure can
/// keep a copy. Once the segment has been freed, its calls give `StaleKey`.
pub struct LocalPart<D: Device, T> {
    node: &'static Node<D>,
    span: Span<T>,
}

impl<D: Device, T: Plain> Segment<D, T> {
    /// As [`local`](Self::local), for a handler to keep.
    pub fn local_part(&self) -> LocalPart<D, T> {
        LocalPart { node: self.group().runtime().node(), span: self.local().span() }
    }
}

impl<D: Device, T: Plain> LocalPart<D, T> {
    /// All the elements, for an operation or as a payload's destination.
    pub fn span(self) -> Span<T> {
        self.span
    }

    /// Copies elements out, from `index` on.
    #[cfg_attr(checked, track_caller)]
    pub fn read(self, index: usize, out: &mut [T]) -> Result {
        self.node.read(self.span.slice(index..)?, out)
    }

    /// Copies elements in, from `index` on.
    #[cfg_attr(checked, track_caller)]
    pub fn write(self, index: usize, data: &[T]) -> Result {
        self.node.write(self.span.slice(index..)?, data)
    }

    /// Reads one element.
    #[cfg_attr(checked, track_caller)]
    pub fn load(self, index: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(index, slice::from_mut(&mut value)).map(|()| value)
    }

    /// Writes one element.
    #[cfg_attr(checked, track_caller)]
    pub fn store(self, index: usize, value: T) -> Result {
        self.write(index, &[value])
    }
}

impl<D: Device, T: Plain> Clone for LocalPart<D, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device, T: Plain> Copy for LocalPart<D, T> {}
