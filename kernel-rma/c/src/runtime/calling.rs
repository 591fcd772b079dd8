//! The C function that the program is in, for a report of a hang. Of several threads, the last to
//! enter or leave one decides.
#![expect(unsafe_code, reason = "keeps a static reference in an atomic")]

use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicPtr;

/// Relaxed throughout: it only ever points to constants.
static CURRENT: AtomicPtr<&'static str> = AtomicPtr::new(ptr::null_mut());

/// Runs the body of the function `name`. The commonest ones spare the stores, and if they wait, the
/// report has the core's name for it.
#[inline(always)]
pub fn calling<R>(name: &'static &'static str, body: impl FnOnce() -> R) -> R {
    let set = |to: *const &'static str| {
        if !matches!(*name, "MPI_Put" | "MPI_Get" | "MPI_Accumulate") {
            CURRENT.store(to.cast_mut(), Relaxed);
        }
    };
    set(name);
    let result = body();
    set(ptr::null());
    result
}

pub(super) fn current() -> Option<&'static str> {
    // SAFETY: `CURRENT` is null, or was made from a `&'static &'static str`.
    unsafe { CURRENT.load(Relaxed).as_ref() }.copied()
}
