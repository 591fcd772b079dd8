//! The calls that only an interface for another language needs, such as the C crate.
//!
//! They take memory and handles that the compiler cannot check. A Rust program needs none of them.

pub use crate::collective::raw::{named_group, try_start_collective};
#[cfg(checked)]
pub use crate::region::race::bytes;
pub use crate::region::{Exposed, Reservation};
pub use crate::tagged::raw as tagged;
pub use crate::window::raw::{Assertions, Direct, RawWindow};

/// Whether this build has the race checker's hooks. They must see every operation, so an interface
/// then takes no path around the core.
pub const CHECKED: bool = crate::CHECKED;

/// A barrier of the whole job that replaces each of `words` with its maximum over all nodes. It is
/// apart from the collectives of every group.
pub fn barrier_max<D: crate::hal::Device>(
    context: &crate::SharedContext<D>,
    words: &mut [u64],
) -> crate::Result {
    context.barrier_max(words)
}

/// Waits until `holds` says so, which takes a call by the program of `peer`. A report of a hang names it.
pub fn wait_for_call_by<D: crate::hal::Device>(
    mut context: &crate::SharedContext<D>,
    peer: crate::Rank,
    holds: &mut dyn FnMut() -> bool,
) -> crate::Result {
    crate::Progress::retry(&mut context, |port| {
        port.waits_for_call_by(|_| Some(peer));
        if holds() { Ok(()) } else { Err(crate::ErrorKind::Again.into()) }
    })
}
