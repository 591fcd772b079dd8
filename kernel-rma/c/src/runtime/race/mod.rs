//! The C library's side of the race checker, and what `check/instrument.c` calls.

#![expect(unsafe_code, reason = "exports names")]

pub(crate) mod buffers;
pub(super) mod memory;

use core::ffi::c_int;

use kernel_rma_check::event::{Extent, Kind};
use kernel_rma_check::record::{self, slots};

/// In the order of `enum kind` in C.
const KINDS: [Kind; 5] = [Kind::Read, Kind::Write, Kind::Poll, Kind::Word, Kind::ProcessorAtomic];

/// The process has joined its job, as a C program.
pub(super) fn join() {
    record::with_own(|recorder| recorder.is_c = true);
}

/// # Safety
///
/// Both slots are in the calling thread's own tables.
#[unsafe(no_mangle)]
unsafe extern "C" fn rma_check_access(
    own: &'static slots::Slot,
    spare: &'static slots::Slot,
    site: usize,
    address: usize,
    len: usize,
    kind: c_int,
) {
    let extent = Extent { address: address as u64, len: len as u64 };
    // SAFETY: a thread's table is freed only after its destructors have run. `errno` is this thread's
    // own, and the program may be about to load it.
    unsafe {
        let errno = *libc::__errno_location();
        slots::access([own, spare], site, extent, KINDS[kind as usize]);
        *libc::__errno_location() = errno;
    }
}

#[unsafe(no_mangle)]
extern "C" fn rma_check_flush() {
    record::flush();
}

#[cfg(feature = "armci")]
pub(super) fn as_flag<R>(put: impl FnOnce() -> R) -> R {
    let set =
        |to| super::running().map(|it| record::with(it.rank().0, |rank| rank.is_flagging = to));
    set(true);
    let result = put();
    set(false);
    result
}
