//! The node's clock, in seconds and in the ticks of a Blue Gene/Q core.
#![expect(unsafe_code, reason = "exports names")]

use core::ffi::c_ulonglong;

use crate::runtime;

pub(super) const TICKS_PER_MICROSECOND: u64 = 1600;
/// The seconds between two readings that differ.
pub(super) const RESOLUTION: f64 = 1e-9;

#[unsafe(no_mangle)]
extern "C" fn PAMI_Wtime(_client: usize) -> f64 {
    runtime::seconds()
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Wtimebase(_client: usize) -> c_ulonglong {
    let nanoseconds = runtime::now().0;
    nanoseconds / 1000 * TICKS_PER_MICROSECOND + nanoseconds % 1000 * TICKS_PER_MICROSECOND / 1000
}
