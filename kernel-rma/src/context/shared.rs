//! A context that several cores use, and asynchronous progress.

use kernel_rma_hal::atomic::{AtomicBool, AtomicUsize, Ordering};

use spin::Once;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::progress::sealed::Sealed;
use super::wait::{Scope, block};
use super::{Context, Port, Poster, Progress};
use crate::hal::{ContextSet, Device};
use crate::{ErrorKind, Node, Result};

/// Other contexts of the node, which the waits of a [`SharedContext`] advance too.
pub trait Companion: Sync {
    /// Advances whichever of them may be advanced now, without blocking, and says whether any did
    /// work. `serving` is true under [`SharedContext::serve`], and false in a call of the program's.
    /// The shared context is not locked meanwhile, so handlers may start operations on it.
    fn advance(&self, serving: bool) -> bool;
}

/// A context under a lock. A reference to it has the calls of [`Progress`], which let go of the lock
/// between advances.
///
/// For progress while the program computes, run [`serve`](Self::serve) on another core or thread,
/// or call [`try_advance`](Self::try_advance) from a timer interrupt.
// The lock comes first, so that its address is this one's.
#[repr(C)]
pub struct SharedContext<D: Device> {
    context: SpinMutex<Context<D>>,
    /// The [`Device::thread_id`] of the lock's holder, or zero. Relaxed throughout: a thread only
    /// compares it with its own id, which no other thread stores.
    holder: AtomicUsize,
    poster: Poster<D>,
    node: &'static Node<D>,
    own: ContextSet,
    stopping: AtomicBool,
    companion: Once<&'static dyn Companion>,
}

impl<D: Device> SharedContext<D> {
    /// Puts `context` under a lock.
    pub fn new(context: Context<D>) -> Self {
        let (poster, node, own) =
            (context.poster(), context.node(), ContextSet::only(context.endpoint().context));
        Self {
            context: SpinMutex::new(context),
            holder: AtomicUsize::new(0),
            poster,
            node,
            own,
            stopping: AtomicBool::new(false),
            companion: Once::new(),
        }
    }

    /// The node that the context belongs to.
    #[inline]
    pub fn node(&self) -> &'static Node<D> {
        self.node
    }

    /// Posts work without the lock.
    pub fn poster(&self) -> Poster<D> {
        self.poster
    }

    /// Has every blocking or testing call advance `companion` too. Only the first one counts.
    pub fn accompany(&self, companion: &'static dyn Companion) {
        self.companion.call_once(|| companion);
        self.node.device().wake(self.node.rank(), self.own);
    }

    /// Takes the lock and lends the context. Interrupt handlers must not call it.
    ///
    /// # Panics
    /// If the caller holds the lock already, as a handler or a callback does. So does every call
    /// that blocks. A back end that cannot tell its threads apart hangs instead.
    #[inline(always)]
    pub fn lock<R>(&self, access: impl FnOnce(&mut Context<D>) -> R) -> R {
        self.lend(self.acquire(), access)
    }

    #[cfg_attr(not(optimize_for_size), inline(always))]
    fn acquire(&self) -> SpinMutexGuard<'_, Context<D>> {
        loop {
            match self.context.try_lock() {
                Some(guard) => return guard,
                None => self.await_unlock(),
            }
        }
    }

    /// As [`lock`](Self::lock), unless the lock is held. Interrupt handlers may call it.
    #[inline]
    pub fn try_lock<R>(&self, access: impl FnOnce(&mut Context<D>) -> R) -> Option<R> {
        self.context.try_lock().map(|guard| self.lend(guard, access))
    }

    /// Has `start` start an operation and say so, unless the lock is held. It runs nothing of the
    /// user's and gives no one else anything to do, so this wakes no one.
    #[inline(always)]
    pub(crate) fn try_start(&self, start: impl FnOnce(&mut Port<D>) -> bool) -> bool {
        let Some(mut context) = self.context.try_lock() else { return false };
        start(&mut context.port)
    }

    /// As [`Context::advance`], unless the lock is held. Interrupt handlers may call it.
    pub fn try_advance(&self, budget: usize) -> Option<usize> {
        self.try_lock(|context| context.poll(budget))
    }

    /// Advances, sleeping when there is nothing to do, until [`stop`](Self::stop) or a device fault.
    pub fn serve(&self) -> Result {
        block(&mut &*self, Scope::Endless, "serve", |_| {
            // Relaxed: the flag carries no data, and `stop`'s wake orders it against a sleep.
            let stopping = self.stopping.load(Ordering::Relaxed)
                && self.stopping.swap(false, Ordering::Relaxed);
            if stopping { Ok(()) } else { Err(ErrorKind::Again.into()) }
        })
    }

    /// Ends one [`serve`](Self::serve): the running one, or else the next.
    pub fn stop(&self) {
        // Relaxed: see `serve`.
        self.stopping.store(true, Ordering::Relaxed);
        self.node.device().wake(self.node.rank(), self.own);
    }

    #[cold]
    fn await_unlock(&self) {
        let holder = self.holder.load(Ordering::Relaxed);
        assert!(
            holder == 0 || holder != self.node.device().thread_id(),
            "a blocking call was made inside a handler, callback, remote procedure or reduction"
        );
        self.node.device().relax();
        while self.context.is_locked() {
            self.node.device().relax();
        }
    }

    #[inline(always)]
    fn lend<R>(
        &self,
        mut context: SpinMutexGuard<'_, Context<D>>,
        access: impl FnOnce(&mut Context<D>) -> R,
    ) -> R {
        self.holder.store(self.node.device().thread_id(), Ordering::Relaxed);
        let result = access(&mut context);
        self.unlock(context);
        result
    }

    /// Whoever has done or queued work wakes the others, since it may be what they wait for.
    #[cfg_attr(not(optimize_for_size), inline(always))]
    fn unlock(&self, mut context: SpinMutexGuard<'_, Context<D>>) {
        let news = core::mem::take(&mut context.wake_sharers) | context.port.fresh;
        self.holder.store(0, Ordering::Relaxed);
        drop(context);
        if news {
            self.node.device().wake(self.node.rank(), self.own);
        }
    }
}

impl<D: Device> Sealed for &SharedContext<D> {
    #[inline]
    fn companion(&self) -> Option<&'static dyn Companion> {
        self.companion.get().copied()
    }
}

impl<D: Device> Progress for &SharedContext<D> {
    type Device = D;

    #[inline]
    fn with<R>(&mut self, access: impl FnOnce(&mut Context<D>) -> R) -> R {
        self.lock(access)
    }
}
