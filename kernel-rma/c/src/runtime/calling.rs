//! The C function that the program is in, for a report of a hang. Of several threads, the last to
//! enter or leave one decides.
#![expect(unsafe_code, reason = "keeps a static reference in an atomic")]

use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicPtr;

/// Relaxed throughout: it only ever points to constants.
static CURRENT: AtomicPtr<&'static str> = AtomicPtr::new(ptr::null_mut());

#[cfg(not(target_os = "none"))]
static LONG_WAIT_HOOK: spin::Once<fn()> = spin::Once::new();

/// Has `hook` run whenever a wait leaves a note: before it sleeps, and now and then while it spins.
/// The context may be locked meanwhile. Only the first one counts.
#[cfg(not(target_os = "none"))]
pub fn when_waiting_long(hook: fn()) {
    LONG_WAIT_HOOK.call_once(|| hook);
}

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

/// As [`current`], for a wait that is leaving a note.
pub(super) fn waiting() -> Option<&'static str> {
    #[cfg(not(target_os = "none"))]
    if let Some(hook) = LONG_WAIT_HOOK.get() {
        hook();
    }
    current()
}

pub(super) fn current() -> Option<&'static str> {
    // SAFETY: `CURRENT` is null, or was made from a `&'static &'static str`.
    unsafe { CURRENT.load(Relaxed).as_ref() }.copied()
}
