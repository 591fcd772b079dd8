//! Tells the race checker of the program's buffers that the C library uses without the core.

#![cfg_attr(not(all(feature = "armci", feature = "pami")), allow(dead_code))]

use alloc::boxed::Box;
use core::sync::atomic::{AtomicU64, Ordering};

pub(crate) use kernel_rma_check::event::Bytes;
use kernel_rma_check::event::{Completion, Event, Operation};
use kernel_rma_check::record::{self, slots};

use crate::runtime::heap;

/// The core numbers its calls with addresses, which all lie below these. Relaxed: it only counts.
static NEXT_CALL: AtomicU64 = AtomicU64::new(1 << 63);

/// Buffers that are in use until this is dropped, or until [`end`](Self::end).
#[derive(Default)]
pub(crate) struct InUse(Option<u64>);

impl InUse {
    /// The running call begins to read `source` and to write `sink`.
    pub(crate) fn begin(source: Option<Bytes>, sink: Option<Bytes>) -> Self {
        if source.is_none() && sink.is_none() {
            return Self(None);
        }
        Self(record::with_own(|recorder| {
            let (site, call) = (recorder.site(), NEXT_CALL.fetch_add(1, Ordering::Relaxed));
            let operation = Operation { site, call, source, sink, ..Operation::default() };
            recorder.emit(Event::Start(Box::new(operation)));
            call
        }))
    }

    /// The program has its buffers back. A second call changes nothing.
    pub(crate) fn end(&self) {
        if let Some(call) = self.0 {
            record::with_own(|recorder| recorder.emit(Event::Return(call, Completion::Remote)));
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.end();
    }
}

/// The running call reads `source` and writes `sink`, and is done with both when it returns.
pub(crate) fn touch(source: Option<Bytes>, sink: Option<Bytes>) {
    let watched = |bytes: &Bytes| record::with_own(|it| it.watches(bytes)) == Some(true);
    if !slots::is_unwatched() {
        drop(InUse::begin(source.filter(watched), sink.filter(watched)));
    }
}

/// As [`touch`], for a copy of `len` contiguous bytes.
pub(crate) fn copy(to: *const u8, from: *const u8, len: usize) {
    touch(Some(contiguous(from, len)), Some(contiguous(to, len)));
}

/// As [`touch`], for contiguous bytes that are only read.
pub(crate) fn read(bytes: &[u8]) {
    touch(Some(contiguous(bytes.as_ptr(), bytes.len())), None);
}

/// The program gives a block of the heap back, which counts as writing all of it.
pub(crate) fn free(block: *const u8) {
    touch(None, heap::size_of(block).map(|len| contiguous(block, len)));
}

fn contiguous(start: *const u8, len: usize) -> Bytes {
    Bytes::contiguous(None, start.addr() as u64, len as u64)
}
