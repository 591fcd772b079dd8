//! loom's models of the rings and locks.
//!
//! They run the shipped source. The whole HAL is built on a `core` whose atomics loom sees, and the
//! private files of the runtime are included here by their paths, beside the names that they import.
//! `tests/models.rs` runs each.

pub mod accumulate_lock;
#[allow(dead_code, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/error.rs"]
mod error;
#[allow(dead_code, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/growable.rs"]
mod growable;
pub mod inbox;
pub mod queue_lock;
pub mod region;
mod rig;
pub mod shared;
pub mod torus;
pub mod window;

use error::{Error, ErrorKind, Result};
use growable::Allocator;
use kernel_rma_hal::{self as hal, Arena, Key, Rank, Rights};

/// The runtime picks its copy by the CPU, which no model needs.
mod copy {
    #[expect(unsafe_code, reason = "it stands in for an unsafe function")]
    pub(crate) unsafe fn bytes(to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller's promise, as for the runtime's.
        unsafe { to.copy_from(from, len) }
    }
}

/// The runtime's bound on the elements of a region.
trait Plain: zerocopy::FromBytes + zerocopy::IntoBytes + zerocopy::Immutable {}

mod global {
    pub(crate) use crate::queue_lock as lock;
}
