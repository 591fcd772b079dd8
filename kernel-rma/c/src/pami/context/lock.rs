//! The lock that a program takes on a context. The runtime's own safety does not rest on it.
#![expect(unsafe_code, reason = "exports names")]

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::hal::Device as _;

use super::find;
use crate::pami::status::{Status, answer, require};

#[derive(Default)]
pub(super) struct ProgramLock(AtomicBool);

impl ProgramLock {
    #[inline]
    fn try_take(&self) -> bool {
        // Acquire: pairs with `release`.
        !self.0.load(Relaxed) && !self.0.swap(true, Acquire)
    }

    /// Says whether it was held.
    #[inline]
    pub(super) fn release(&self) -> bool {
        // Release: pairs with `try_take`.
        self.0.swap(false, Release)
    }

    /// Gives the answer of `work` under the lock, or false if the lock is held.
    #[inline]
    pub(super) fn try_with(&self, work: impl FnOnce() -> bool) -> bool {
        self.try_take() && (work(), self.release()).0
    }
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Context_lock(context: usize) -> Status {
    answer("PAMI_Context_lock", || {
        let context = find(context)?;
        while !context.lock.try_take() {
            context.world.node().device().relax();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Context_trylock(context: usize) -> Status {
    match find(context) {
        Ok(context) if context.lock.try_take() => Status::SUCCESS,
        Ok(_) => Status::AGAIN,
        Err(fault) => answer("PAMI_Context_trylock", || Err(fault)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Context_unlock(context: usize) -> Status {
    answer("PAMI_Context_unlock", || {
        require(find(context)?.lock.release(), "the context is not locked")
    })
}
