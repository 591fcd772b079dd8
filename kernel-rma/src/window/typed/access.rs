//! The operations of an open epoch.

use core::slice;

use super::Window;
use crate::hal::Device;
use crate::layout::Layout;
use crate::reduce::{Element, Op, Reduction};
use crate::rma::{Far, Operation, Sink, Source};
use crate::window::RawWindow;
use crate::{Notify, Plain, Rank, Remote, Result};

/// Where an operation acts on its target: an index, alone or paired with a [`Layout`] whose origin
/// that element is. In a dynamic window the index is an address.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    index: usize,
    layout: Option<Layout<'a>>,
}

impl From<usize> for Place<'_> {
    #[inline]
    fn from(index: usize) -> Self {
        Self { index, layout: None }
    }
}

impl<'a> From<(usize, Layout<'a>)> for Place<'a> {
    #[inline]
    fn from((index, layout): (usize, Layout<'a>)) -> Self {
        Self { index, layout: Some(layout) }
    }
}

#[inline]
fn target<'a, T>(rank: Rank, place: impl Into<Place<'a>>) -> Far<'a, T> {
    let Place { index, layout } = place.into();
    let remote = Remote::in_window(rank, index as u64);
    match layout {
        Some(layout) => (remote, layout).into(),
        None => remote.into(),
    }
}

/// The operations of an epoch, whose guard dereferences to this.
///
/// A call returns when its local memory is free again or has its data. One named `start_` does not
/// wait for that: its handles tell, and so does a flush. The end of the epoch completes all of them
/// at their targets. Sides and atomicity are those of [`rma`](crate::rma).
pub struct Access<'w, D: Device, T> {
    pub(super) window: &'w Window<D, T>,
}

impl<D: Device, T: Plain> Access<'_, D, T> {
    /// Copies `source` to `place` on the member `to`.
    #[inline]
    pub fn put<'a>(
        &self,
        source: impl Into<Source<'a, T>>,
        to: Rank,
        place: impl Into<Place<'a>>,
    ) -> Result {
        complete(&self.window.raw, Operation::put(source, target(to, place)))
    }

    /// Copies from `place` on the member `from` to `sink`.
    #[inline]
    pub fn get<'a>(
        &self,
        sink: impl Into<Sink<'a, T>>,
        from: Rank,
        place: impl Into<Place<'a>>,
    ) -> Result {
        fetch(&self.window.raw, Operation::get(sink, target(from, place)))
    }

    /// Writes one element.
    #[inline]
    pub fn store(&self, to: Rank, index: usize, value: T) -> Result {
        match self.window.raw.reach(to, index as u64, size_of::<T>())? {
            Some(target) => target.memory.write(value.as_bytes()),
            None => self.put(&[value], to, index)?,
        }
        Ok(())
    }

    /// Reads one element: zero on the null rank.
    #[inline]
    pub fn load(&self, from: Rank, index: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        self.window.raw.tick();
        match self.window.raw.reach(from, index as u64, size_of::<T>())? {
            Some(target) => target.memory.read(value.as_mut_bytes()),
            None => self.get(slice::from_mut(&mut value), from, index)?,
        }
        Ok(value)
    }

    /// Starts a [`put`](Self::put).
    #[inline]
    pub fn start_put(
        &self,
        source: impl Into<Source<'static, T>>,
        to: Rank,
        place: impl Into<Place<'static>>,
        notify: impl Into<Notify>,
    ) -> Result {
        launch(&self.window.raw, Operation::put(source, target(to, place)), notify.into())
    }

    /// Starts a [`get`](Self::get).
    #[inline]
    pub fn start_get(
        &self,
        sink: impl Into<Sink<'static, T>>,
        from: Rank,
        place: impl Into<Place<'static>>,
        notify: impl Into<Notify>,
    ) -> Result {
        launch(&self.window.raw, Operation::get(sink, target(from, place)), notify.into())
    }
}

impl<D: Device, T: Element> Access<'_, D, T> {
    /// Combines `source` into `place` on the member `to`.
    #[inline]
    pub fn accumulate<'a>(
        &self,
        source: impl Into<Source<'a, T>>,
        to: Rank,
        place: impl Into<Place<'a>>,
        op: Op,
    ) -> Result {
        complete(
            &self.window.raw,
            Operation::accumulate(source, target(to, place), Reduction::of::<T>(op)?),
        )
    }

    /// As [`accumulate`](Self::accumulate), and stores the earlier values in `old`.
    #[inline]
    pub fn get_accumulate<'a>(
        &self,
        source: impl Into<Source<'a, T>>,
        old: impl Into<Sink<'a, T>>,
        to: Rank,
        place: impl Into<Place<'a>>,
        op: Op,
    ) -> Result {
        fetch(
            &self.window.raw,
            Operation::get_accumulate(source, old, target(to, place), Reduction::of::<T>(op)?),
        )
    }

    /// Combines `operand` into one element, and gives its earlier value.
    #[inline]
    pub fn fetch_and_op(&self, at: Rank, index: usize, op: Op, operand: T) -> Result<T> {
        let mut old = [T::new_zeroed()];
        self.get_accumulate(&[operand], &mut old, at, index, op).map(|()| old[0])
    }

    /// Replaces one element with `new` if it has the bits of `expected`, and gives its earlier value.
    #[inline]
    pub fn compare_and_swap(&self, at: Rank, index: usize, expected: T, new: T) -> Result<T> {
        let (mut old, new, how) = ([T::new_zeroed()], [new], Reduction::of::<T>(Op::Replace)?);
        let at = Remote::in_window(at, index as u64);
        fetch(&self.window.raw, Operation::compare_swap(&[expected], &new, &mut old, at, how)?)
            .map(|()| old[0])
    }

    /// Starts an [`accumulate`](Self::accumulate).
    #[inline]
    pub fn start_accumulate(
        &self,
        source: impl Into<Source<'static, T>>,
        to: Rank,
        place: impl Into<Place<'static>>,
        op: Op,
        notify: impl Into<Notify>,
    ) -> Result {
        let how = Reduction::of::<T>(op)?;
        launch(
            &self.window.raw,
            Operation::accumulate(source, target(to, place), how),
            notify.into(),
        )
    }

    /// Starts a [`get_accumulate`](Self::get_accumulate).
    #[inline]
    pub fn start_get_accumulate(
        &self,
        source: impl Into<Source<'static, T>>,
        old: impl Into<Sink<'static, T>>,
        to: Rank,
        place: impl Into<Place<'static>>,
        op: Op,
        notify: impl Into<Notify>,
    ) -> Result {
        let how = Reduction::of::<T>(op)?;
        launch(
            &self.window.raw,
            Operation::get_accumulate(source, old, target(to, place), how),
            notify.into(),
        )
    }
}

// These are apart from `Access`, so that a program has one copy of each for all its element types.

fn complete<D: Device>(raw: &RawWindow<D>, operation: Operation<'_>) -> Result {
    raw.run(operation, |operation| raw.runtime().complete_locally(operation))
}

fn fetch<D: Device>(raw: &RawWindow<D>, operation: Operation<'_>) -> Result {
    // A loop of these may be waiting for a peer that needs this node to advance.
    raw.tick();
    raw.run(operation, |operation| raw.runtime().complete(operation))
}

fn launch<D: Device>(raw: &RawWindow<D>, operation: Operation<'static>, notify: Notify) -> Result {
    raw.run(operation, |operation| raw.runtime().start(operation, notify))
}
