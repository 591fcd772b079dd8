//! Lets any thread start operations on a context of the core, also from inside its handlers, with no
//! need to know which thread it is.
//!
//! Invariant: only the holder of the mutex touches the port or the state. While a handler runs, the
//! advancing thread has unlocked the mutex, and `lent` is the port that the core gave the handler:
//! the context itself is then left alone. Only the holder of the advance lock advances.
#![expect(unsafe_code, reason = "passes a borrowed port through the program's callbacks")]

use core::cell::UnsafeCell;
use core::ptr::NonNull;

use spin::mutex::SpinMutexGuard;

use crate::runtime::{Device, GiveWay, Lock};

pub(in crate::pami) type Port = kernel_rma::Port<Device>;

pub(super) struct Gate<S, T> {
    mutex: Lock<()>,
    advancing: Lock<T>,
    core: UnsafeCell<kernel_rma::Context<Device>>,
    lent: UnsafeCell<Option<NonNull<Port>>>,
    state: UnsafeCell<S>,
}

// SAFETY: the mutex gives the cells to one thread at a time.
unsafe impl<S: Send, T: Send> Sync for Gate<S, T> {}
// SAFETY: nothing is lent unless the gate is borrowed.
unsafe impl<S: Send, T: Send> Send for Gate<S, T> {}

/// The right to advance, and what only its holder uses.
pub(super) struct AdvanceGuard<'a, S, T> {
    gate: &'a Gate<S, T>,
    pub(super) own: SpinMutexGuard<'a, T, GiveWay>,
}

impl<S, T> Gate<S, T> {
    pub(super) fn new(core: kernel_rma::Context<Device>, state: S, own: T) -> Self {
        Self {
            mutex: Lock::new(()),
            advancing: Lock::new(own),
            core: core.into(),
            lent: None.into(),
            state: state.into(),
        }
    }

    /// `access` calls nothing of the program's, and does not enter again.
    #[inline]
    pub(super) fn enter<R>(&self, access: impl FnOnce(&mut Port, &mut S) -> R) -> R {
        let _guard = self.mutex.lock();
        // SAFETY: the mutex is held, which gives this thread the port and the state. A handler
        // locks it again before its port expires.
        unsafe {
            let port = match *self.lent.get() {
                Some(mut port) => port.as_mut(),
                None => &mut **self.core.get(),
            };
            access(port, &mut *self.state.get())
        }
    }

    /// The advance lock, unless an advance is under way: on another thread, or further up this one's stack.
    #[inline]
    pub(super) fn try_lock_advance(&self) -> Option<AdvanceGuard<'_, S, T>> {
        self.advancing.try_lock().map(|own| AdvanceGuard { gate: self, own })
    }

    /// Runs the body of a handler, with the gate open.
    ///
    /// # Safety
    ///
    /// The caller is a handler of this gate's context, and `port` is the one that it was given.
    #[inline]
    pub(super) unsafe fn lend<R>(&self, port: &mut Port, body: impl FnOnce() -> R) -> R {
        // SAFETY: handlers run only in `AdvanceGuard::advance`, which holds the mutex.
        unsafe {
            *self.lent.get() = Some(port.into());
            self.mutex.force_unlock();
        }
        let result = body();
        // The guard in `AdvanceGuard::advance` stands for this one.
        core::mem::forget(self.mutex.lock());
        // SAFETY: the mutex is held again.
        unsafe { *self.lent.get() = None };
        result
    }
}

impl<S, T> AdvanceGuard<'_, S, T> {
    /// Advances the core, and then lends `after` the context and the amount of work done.
    #[inline]
    pub(super) fn advance<R>(
        &mut self,
        budget: impl FnOnce(&mut S) -> usize,
        after: impl FnOnce(&mut Port, &mut S, &mut T, usize) -> R,
    ) -> R {
        let _guard = self.gate.mutex.lock();
        // SAFETY: the mutex is held, and with the advance lock held no handler is running.
        let core = unsafe { &mut *self.gate.core.get() };
        // SAFETY: the mutex is held, and the borrow ends before any handler runs.
        let budget = budget(unsafe { &mut *self.gate.state.get() });
        let work = core.advance_without_pause(budget);
        // SAFETY: the mutex is held.
        after(core, unsafe { &mut *self.gate.state.get() }, &mut self.own, work)
    }
}
