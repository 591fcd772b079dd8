//! Lets any thread start operations on a context of the core, also from inside its handlers, with no
//! need to know which thread it is.
//!
//! Invariant: only the holder of the baton touches the port or the state. While a handler runs, the
//! advancing thread has put the baton down, and `lent` is the port that the core gave the handler:
//! the context itself is then left alone. Only the holder of the turn advances.
#![expect(unsafe_code, reason = "passes a borrowed port through the program's callbacks")]

use core::cell::UnsafeCell;
use core::ptr::NonNull;

use spin::mutex::SpinMutexGuard;

use crate::runtime::{Device, GiveWay, Lock};

pub(in crate::pami) type Port = kernel_rma::Port<Device>;

pub(super) struct Gate<S, T> {
    baton: Lock<()>,
    turn: Lock<T>,
    core: UnsafeCell<kernel_rma::Context<Device>>,
    lent: UnsafeCell<Option<NonNull<Port>>>,
    state: UnsafeCell<S>,
}

// SAFETY: the baton gives the cells to one thread at a time.
unsafe impl<S: Send, T: Send> Sync for Gate<S, T> {}
// SAFETY: nothing is lent unless the gate is borrowed.
unsafe impl<S: Send, T: Send> Send for Gate<S, T> {}

/// The right to advance, and what only its holder uses.
pub(super) struct Turn<'a, S, T> {
    gate: &'a Gate<S, T>,
    pub(super) own: SpinMutexGuard<'a, T, GiveWay>,
}

impl<S, T> Gate<S, T> {
    pub(super) fn new(core: kernel_rma::Context<Device>, state: S, own: T) -> Self {
        Self {
            baton: Lock::new(()),
            turn: Lock::new(own),
            core: core.into(),
            lent: None.into(),
            state: state.into(),
        }
    }

    /// `access` calls nothing of the program's, and does not enter again.
    #[inline]
    pub(super) fn enter<R>(&self, access: impl FnOnce(&mut Port, &mut S) -> R) -> R {
        let _baton = self.baton.lock();
        // SAFETY: the module's invariant. A handler takes the baton back before its port expires.
        unsafe {
            let port = match *self.lent.get() {
                Some(mut port) => port.as_mut(),
                None => &mut **self.core.get(),
            };
            access(port, &mut *self.state.get())
        }
    }

    /// The turn, unless an advance is under way: on another thread, or further up this one's stack.
    #[inline]
    pub(super) fn turn(&self) -> Option<Turn<'_, S, T>> {
        self.turn.try_lock().map(|own| Turn { gate: self, own })
    }

    /// Runs the body of a handler, with the gate open.
    ///
    /// # Safety
    ///
    /// The caller is a handler of this gate's context, and `port` is the one that it was given.
    #[inline]
    pub(super) unsafe fn lend<R>(&self, port: &mut Port, body: impl FnOnce() -> R) -> R {
        // SAFETY: handlers run only in `Turn::advance`, which holds the baton.
        unsafe {
            *self.lent.get() = Some(port.into());
            self.baton.force_unlock();
        }
        let result = body();
        // The guard in `Turn::advance` stands for this one.
        core::mem::forget(self.baton.lock());
        // SAFETY: the baton is held again.
        unsafe { *self.lent.get() = None };
        result
    }
}

impl<S, T> Turn<'_, S, T> {
    /// Advances the core, and then lends `after` the context and the amount of work done.
    #[inline]
    pub(super) fn advance<R>(
        &mut self,
        budget: impl FnOnce(&mut S) -> usize,
        after: impl FnOnce(&mut Port, &mut S, &mut T, usize) -> R,
    ) -> R {
        let _baton = self.gate.baton.lock();
        // SAFETY: the baton is held, and with the turn held no handler is running.
        let core = unsafe { &mut *self.gate.core.get() };
        // SAFETY: the baton is held, and the borrow ends before any handler runs.
        let budget = budget(unsafe { &mut *self.gate.state.get() });
        let work = core.advance_without_pause(budget);
        // SAFETY: the baton is held.
        after(core, unsafe { &mut *self.gate.state.get() }, &mut self.own, work)
    }
}
