//! What a node's threads share: the engine under its lock, and flags that can be read without the lock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kernel_rma_hal::{ContextSet, Device};

use crate::engine::Engine;

/// The longest time between two polls of the network.
pub(crate) const TICK: Duration = Duration::from_millis(1);
const SHORTEST_SLEEP: Duration = Duration::from_micros(10);

/// Wakes this node's contexts.
pub(crate) trait Waker: Sync {
    fn wake_own(&self, contexts: ContextSet);
}

impl<D: Device> Waker for D {
    fn wake_own(&self, contexts: ContextSet) {
        self.wake(self.rank(), contexts);
    }
}

struct Guarded {
    engine: Engine,
    waker: Option<&'static dyn Waker>,
    /// When `idle_time` last found that there had been traffic.
    active: Instant,
}

pub(crate) struct SharedEngine {
    guarded: Mutex<Guarded>,
    /// The contexts that may have input. Relaxed: it changes under the lock, which guards the input,
    /// and the fences of a sleep order it.
    input: AtomicU32,
    /// Whether the program has polled since the progress thread last looked. Relaxed: it is a hint.
    polled: AtomicBool,
}

impl SharedEngine {
    pub(crate) fn new(engine: Engine) -> Self {
        let guarded = Mutex::new(Guarded { engine, waker: None, active: Instant::now() });
        Self { guarded, input: AtomicU32::new(0), polled: AtomicBool::new(false) }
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

    /// Notes that the program polls, so that the progress thread need not.
    #[inline]
    pub(crate) fn note_poll(&self) {
        self.polled.store(true, Relaxed);
    }

    /// Whether the program has polled since the last call.
    pub(crate) fn was_polled(&self) -> bool {
        self.polled.swap(false, Relaxed)
    }

    /// The time since the last traffic.
    pub(crate) fn idle_time(&self) -> Duration {
        let (mut guarded, now) = (self.lock(), Instant::now());
        if guarded.engine.links.take_activity() {
            guarded.active = now;
        }
        now - guarded.active
    }
}

/// How long to sleep before the next poll, when there has been no traffic for `idle_time`.
///
/// A provider's wait object would end a sleep sooner, but it adds system calls to every message.
pub(crate) fn sleep_time(idle_time: Duration) -> Duration {
    (idle_time / 8).clamp(SHORTEST_SLEEP, TICK)
}
