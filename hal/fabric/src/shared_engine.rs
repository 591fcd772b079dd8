//! What a node's threads share: the engine under its lock, and flags that can be read without the lock.

use std::iter;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kernel_rma_hal::{ContextSet, Device};

use crate::engine::Engine;

/// The longest time between two polls of the network.
pub(crate) const TICK: Duration = Duration::from_millis(1);
const SHORTEST_SLEEP: Duration = Duration::from_micros(10);

/// Wakes this node's contexts.
pub(crate) trait Waker: Sync {
    fn wake_own(&self, contexts: ContextSet);

    /// Wakes the thread that stands by to serve requests, if there is one.
    fn wake_standby(&self);
}

impl<D: Device> Waker for D {
    fn wake_own(&self, contexts: ContextSet) {
        self.wake(self.rank(), contexts);
    }

    fn wake_standby(&self) {
        self.request_progress(iter::once(self.rank()), true);
    }
}

struct Guarded {
    engine: Engine,
    waker: Option<&'static dyn Waker>,
}

pub(crate) struct SharedEngine {
    guarded: Mutex<Guarded>,
    /// The contexts that may have input. Relaxed: it changes under the lock, which guards the input,
    /// and the fences of a sleep order it.
    input: AtomicU32,
    /// Whether the program has polled since the progress thread last looked. Relaxed: it is a hint.
    polled: AtomicBool,
    /// Whether records wait for a flush. Relaxed: it is a hint.
    unsent: AtomicBool,
}

impl SharedEngine {
    pub(crate) fn new(engine: Engine) -> Self {
        let guarded = Mutex::new(Guarded { engine, waker: None });
        let (input, polled, unsent) = Default::default();
        Self { guarded, input, polled, unsent }
    }

    /// A panic under the lock is one in a caller's `fill`, which leaves the engine whole.
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Guarded> {
        self.guarded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_waker(&self, waker: &'static dyn Waker) {
        self.lock().waker = Some(waker);
    }

    /// Lends the engine, and then wakes the contexts that have new input or new room.
    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Engine) -> R) -> R {
        self.with_input(ContextSet(0), work)
    }

    /// As [`with`](Self::with), where `work` ends by taking the input of `taken`.
    #[inline]
    pub(crate) fn with_input<R>(
        &self,
        taken: ContextSet,
        work: impl FnOnce(&mut Engine) -> R,
    ) -> R {
        let mut guarded = self.lock();
        let result = work(&mut guarded.engine);
        let (to_wake, waker) = (guarded.engine.take_woken(), guarded.waker);
        self.input.store((self.input.load(Relaxed) | to_wake.0) & !taken.0, Relaxed);
        self.unsent.store(guarded.engine.links.has_unsent(), Relaxed);
        drop(guarded);
        if let Some(waker) = waker.filter(|_| to_wake.0 != 0) {
            waker.wake_own(to_wake);
        }
        result
    }

    #[inline]
    pub(crate) fn has_input(&self, contexts: ContextSet) -> bool {
        self.input.load(Relaxed) & contexts.0 != 0
    }

    #[inline]
    pub(crate) fn has_unsent(&self) -> bool {
        self.unsent.load(Relaxed)
    }

    /// Has peers' requests served, if any wait while the program does not poll.
    pub(crate) fn delegate_requests(&self) {
        let guarded = self.lock();
        let waker = guarded.waker.filter(|_| guarded.engine.has_requests());
        drop(guarded);
        waker.inspect(|waker| waker.wake_standby());
    }

    /// Notes that the program polls, so that the progress thread need not.
    #[inline]
    pub(crate) fn note_poll(&self) {
        self.polled.store(true, Relaxed);
    }

    /// Whether the program has polled since the last call.
    pub(crate) fn was_polled(&self) -> bool {
        self.polled.swap(false, Relaxed)
    }

    /// Sends what has been held back, since a sleep may follow, and gives the time since the last traffic.
    pub(crate) fn prepare_to_sleep(&self) -> Duration {
        self.with(|engine| {
            engine.flush();
            engine.links.idle_time()
        })
    }
}

/// How long to sleep before the next poll, when there has been no traffic for `idle_time`.
///
/// A provider's wait object would end a sleep sooner, but it adds system calls to every message.
pub(crate) fn sleep_time(idle_time: Duration) -> Duration {
    (idle_time / 8).clamp(SHORTEST_SLEEP, TICK)
}
