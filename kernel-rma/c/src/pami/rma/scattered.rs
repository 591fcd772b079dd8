//! A put or get of which a side is not contiguous.
//!
//! Invariant: the local bytes are valid until local completion, and the outbox keeps the transfer,
//! and so its layouts, until then.
#![expect(unsafe_code, reason = "lends layouts and the program's memory to the core")]

use crate::Arc;
use core::ptr;

use kernel_rma::rma::{Operation, Sink, Source};
use kernel_rma::{Notify, Remote, Span};

use crate::pami::datatype::Type;
use crate::runtime::World;

/// The start of the local layout.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Address(usize),
    /// A whole region, and an offset into it.
    Region(Span, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Put,
    Get,
}

pub(in crate::pami) struct Scattered {
    pub(super) direction: Direction,
    pub(super) origin: Origin,
    /// At the world's context of the target.
    pub(super) target: Remote,
    /// The local and the remote one, each of exactly the transfer's bytes.
    pub(super) types: [Arc<Type>; 2],
}

impl Scattered {
    pub(in crate::pami) fn start(&self, world: &World, notify: Notify) -> kernel_rma::Result {
        let (layout, target) = (self.types[0].layout(), (self.target, self.types[1].layout()));
        let operation = match self.origin {
            Origin::Address(address) => {
                let start = ptr::with_exposed_provenance_mut::<u8>(address);
                // SAFETY: PAMI has the program keep the bytes that its type covers valid until
                // local completion.
                unsafe {
                    match self.direction {
                        Direction::Put => Operation::put(Source::from_raw(start, layout)?, target),
                        Direction::Get => Operation::get(Sink::from_raw(start, layout)?, target),
                    }
                }
            }
            Origin::Region(span, offset) => {
                let origin = (span, layout.shifted(offset as i64)?);
                match self.direction {
                    Direction::Put => Operation::put(origin, target),
                    Direction::Get => Operation::get(origin, target),
                }
            }
        };
        // SAFETY: the outbox keeps this transfer, and so its layouts, until local completion.
        unsafe { world.try_start_raw(operation, notify) }
    }
}
