//! A put or get of which a side is not one row.
//!
//! Invariant: the local bytes are valid until local completion, and the outbox keeps the transfer,
//! and so its layouts, until then.
#![expect(unsafe_code, reason = "lends layouts and the program's memory to the core")]

use alloc::sync::Arc;
use core::ptr;

use kernel_rma::rma::{Operation, Sink, Source};
use kernel_rma::{Notify, Remote, Span};

use crate::pami::datatype::Type;
use crate::runtime::World;

/// The origin of the local layout.
#[derive(Clone, Copy)]
pub(super) enum Near {
    Address(usize),
    /// A whole region, and an offset into it.
    Region(Span, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Put,
    Get,
}

pub(in crate::pami) struct Scattered {
    pub(super) way: Way,
    pub(super) near: Near,
    /// At the world's context of the target.
    pub(super) far: Remote,
    /// The local and the remote one, each of exactly the transfer's bytes.
    pub(super) types: [Arc<Type>; 2],
}

impl Scattered {
    pub(in crate::pami) fn start(&self, world: &World, notify: Notify) -> kernel_rma::Result {
        let (layout, far) = (self.types[0].layout(), (self.far, self.types[1].layout()));
        let operation = match self.near {
            Near::Address(address) => {
                let origin = ptr::with_exposed_provenance_mut::<u8>(address);
                // SAFETY: the module's invariant.
                unsafe {
                    match self.way {
                        Way::Put => Operation::put(Source::from_raw(origin, layout)?, far),
                        Way::Get => Operation::get(Sink::from_raw(origin, layout)?, far),
                    }
                }
            }
            Near::Region(span, offset) => {
                let near = (span, layout.shifted(offset as i64)?);
                match self.way {
                    Way::Put => Operation::put(near, far),
                    Way::Get => Operation::get(near, far),
                }
            }
        };
        // SAFETY: the module's invariant.
        unsafe { world.try_start_raw(operation, notify) }
    }
}
