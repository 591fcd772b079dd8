//! Tells the race checker of memory: regions, and the bytes that operations name.

use std::boxed::Box;

use kernel_rma_check::event::{Bytes, Completion, Event, Extent, Kind, Operation, Queue, Run};
use kernel_rma_check::record;

use super::{Exposed, Remote, Span};
use crate::layout::{Cursor, Layout};
use crate::{Key, Plain, Rank, Result};

pub(crate) fn emit(rank: Rank, event: Event) {
    record::with(rank.0, |recorder| recorder.emit(event));
}

fn extent(memory: Exposed<'_>) -> Extent {
    Extent { address: memory.as_ptr().addr() as u64, len: memory.len() as u64 }
}

pub(super) fn open(rank: Rank, key: Key, memory: Exposed<'_>) {
    record::with(rank.0, |recorder| {
        let site = recorder.site();
        recorder.emit(Event::Open(key.to_bits(), extent(memory), site));
    });
}

pub(super) fn close(rank: Rank, key: Key) {
    emit(rank, Event::Close(key.to_bits()));
}

/// The program can load and store a peer's region at `memory`.
pub(crate) fn map(rank: Rank, memory: Exposed<'_>, owner: Rank, key: Key) {
    emit(rank, Event::Map(extent(memory), owner.0, key.to_bits()));
}

/// The program has loaded `elements` from `memory`, from `index` on.
#[track_caller]
pub(crate) fn load<T>(memory: Exposed<'_>, index: usize, elements: &[T]) {
    if let Ok(memory) = memory.elements::<T>(index, elements.len()) {
        record::own_access(extent(memory), Kind::Read);
    }
}

/// As [`load`], for a store.
#[track_caller]
pub(crate) fn store<T>(memory: Exposed<'_>, index: usize, elements: &[T]) {
    if let Ok(memory) = memory.elements::<T>(index, elements.len()) {
        record::own_access(extent(memory), Kind::Write);
    }
}

/// The bytes of `layout` from `origin`, in a region or else in the address space. With no layout,
/// they are `len` contiguous ones.
pub fn bytes(key: Key, origin: u64, layout: Option<&Layout<'_>>, len: usize) -> Bytes {
    let key = (key != Key::NONE).then(|| key.to_bits());
    let Some(layout) = layout else { return Bytes::contiguous(key, origin, len as u64) };
    let mut cursor = Cursor::new(layout, 0);
    let runs = core::iter::from_fn(|| cursor.next_run(u64::MAX));
    let runs = runs.map(|it| Run {
        offset: it.offset,
        block: it.block,
        count: it.count,
        stride: it.stride,
    });
    Bytes { key, origin, runs: runs.collect() }
}

impl<T: Plain> Span<T> {
    /// Its bytes or those of a layout in it, unless it is empty.
    pub(crate) fn bytes(self, layout: Option<&Layout<'_>>) -> Option<Bytes> {
        (!self.is_empty()).then(|| bytes(self.key, self.offset as u64, layout, self.bytes))
    }
}

impl<T> Remote<T> {
    /// As the target of an operation on `len` bytes.
    pub(crate) fn target(&self, len: usize, kind: Kind) -> Option<(u32, Bytes, Kind)> {
        Some((self.endpoint.rank.0, bytes(self.key, self.offset, None, len), kind))
    }
}

/// A call that is starting an operation.
pub(crate) struct Call {
    rank: Rank,
    /// `None` if the checker has been told of no operation.
    number: Option<u64>,
    /// How complete the operation is when the call succeeds.
    on_return: Option<Completion>,
}

impl Call {
    /// One that the checker need not know of.
    pub(crate) const NONE: Self = Self { rank: Rank::NULL, number: None, on_return: None };

    #[inline(never)]
    pub(crate) fn start(
        rank: Rank,
        mut operation: Operation,
        on_return: Option<Completion>,
    ) -> Self {
        // No other call that is under way has this address.
        let number = (&raw const rank).addr() as u64;
        record::with(rank.0, |recorder| {
            if let Some((.., kind @ Kind::Word)) = &mut operation.target
                && recorder.is_flagging
            {
                *kind = Kind::Flag;
            }
            operation.queue.take_if(|it| recorder.is_c && matches!(it, Queue::Collectives(_)));
            let operation = Operation { site: recorder.site(), call: number, ..operation };
            recorder.emit(Event::Start(Box::new(operation)));
        });
        Self { rank, number: Some(number), on_return }
    }

    /// Runs the rest of the call. If that fails, nothing is left of the operation.
    pub(crate) fn run<R>(self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let outcome = body();
        match (self.number, self.on_return, &outcome) {
            (Some(number), _, Err(_)) => emit(self.rank, Event::Fail(number)),
            (Some(number), Some(completion), Ok(_)) => {
                emit(self.rank, Event::Return(number, completion));
            }
            _ => {}
        }
        outcome
    }
}

/// What a put of `len` contiguous bytes at `offset` does. An aligned word lands in one access.
pub(crate) fn put_kind(offset: u64, len: usize) -> Kind {
    let is_word = matches!(len, 4 | 8) && offset.is_multiple_of(len as u64);
    if is_word { Kind::Word } else { Kind::Write }
}
