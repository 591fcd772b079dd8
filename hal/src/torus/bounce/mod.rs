//! Puts and gets on a platform whose unit does not see the CPU's caches.
//!
//! The unit moves the whole cache lines of the destination. The partial lines at its two ends may
//! hold other data that the CPU is writing, so they are *bounced*: they travel in a packet, and the
//! CPU stores them. Only the target's CPU can clean and invalidate its cache, so the drivers talk:
//!
//! ```text
//! put:  OPEN                    ->  checks, cleans the lines, lends them to the unit
//!                               <-  which lines
//!       cleans, DMA put         ->
//!       WRITE, with the ends    ->  invalidates the lines, stores the ends
//!                               <-  done
//! get:  READ, which lines       ->  checks, cleans
//!                               <-  the ends
//!       stores them, cleans and lends its lines, DMA get, invalidates
//! ```
//!
//! A transfer that fits in one packet is bounced whole, by a WRITE or a READ alone. All of this runs
//! on one more context of the unit than the caller has asked for, whenever any core polls or sleeps.
//!
//! Invariant: `state` is used only by whoever has changed `lock` from `FREE` to `HELD`, or, while it
//! is `NEW`, by the one caller of [`Bouncer::start`].
#![expect(unsafe_code, reason = "shares its state between cores under a lock")]

mod memory;
mod origin;
mod target;
mod wire;

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memory::{Loan, Memory};
pub(super) use origin::Local;
use origin::{OPERATIONS, Operation};

use super::{Torus, TorusQueue};
use crate::atomic::{AtomicU8, AtomicUsize};
use crate::{Arena, Channel, ContextSet, Device, Key, Limits, OutOfMemory, Platform, Queue};

/// How many puts of other nodes can be open here at once. Further ones wait in their ring.
const INCOMING: usize = 8;
/// The most packets of one channel that are taken in one go.
const BUDGET: usize = 16;

const NEW: u8 = 0;
const FREE: u8 = 1;
const HELD: u8 = 2;

/// What a node keeps for its bounced transfers.
pub(super) struct Bouncer<P: Platform> {
    /// Where the CPU finds the region of each slot. Relaxed: the entry's access word orders it.
    starts: &'static [AtomicUsize],
    lock: AtomicU8,
    state: UnsafeCell<State<P>>,
}

// SAFETY: the lock hands `state` from core to core.
unsafe impl<P: Platform> Sync for Bouncer<P> {}

struct State<P: Platform> {
    /// `None` until the device has its lasting address.
    queue: Option<TorusQueue<P>>,
    /// [`OPERATIONS`] for each context.
    operations: &'static mut [Operation],
    /// [`INCOMING`] for other nodes' puts, then one for each operation.
    loans: &'static mut [Option<Loan>],
}

/// The state, while its lock is held.
pub(super) struct Engine<'a, P: Platform> {
    device: &'a Torus<P>,
    queue: &'a mut TorusQueue<P>,
    operations: &'a mut [Operation],
    memory: Memory<'a, P>,
}

impl<P: Platform + Send> Bouncer<P> {
    pub(super) fn new(arena: &mut Arena, limits: Limits) -> Result<&'static Self, OutOfMemory> {
        let count = usize::from(limits.contexts) * OPERATIONS;
        let starts = arena.slice(limits.regions.into(), |_| AtomicUsize::new(0))?;
        let operations = arena.slice(count, |_| Operation::FREE)?;
        let loans = arena.slice(INCOMING + count, |_| None)?;
        let state = UnsafeCell::new(State { queue: None, operations, loans });
        Ok(arena.place(Self { starts, lock: AtomicU8::new(NEW), state })?)
    }

    /// Gives it the queue of its own context.
    ///
    /// # Safety
    ///
    /// It is called once.
    pub(super) unsafe fn start(&self, queue: TorusQueue<P>) {
        // SAFETY: nobody else uses the state while the lock is `NEW`.
        unsafe { (*self.state.get()).queue = Some(queue) };
        // Release: pairs with the exchange in `with`.
        self.lock.store(FREE, Release);
    }

    /// Notes where a region starts, before its entry is opened.
    pub(super) fn note_region(&self, key: Key, start: *mut u8) {
        self.starts[usize::from(key.slot())].store(start.expose_provenance(), Relaxed);
    }

    /// Does all that can be done now, and then `work`. `None` if it has not started, or if another
    /// core is at it, in which case the caller's next sleep ends at once.
    #[inline(never)]
    pub(super) fn with<R>(
        &self,
        device: &Torus<P>,
        work: impl FnOnce(&mut Engine<'_, P>) -> R,
    ) -> Option<R> {
        // Acquire: pairs with the stores of `FREE`.
        let (result, has_news) = match self.lock.compare_exchange(FREE, HELD, Acquire, Relaxed) {
            Err(state) => (None, state == HELD),
            Ok(_) => {
                // SAFETY: this call holds the lock.
                let State { queue, operations, loans } = unsafe { &mut *self.state.get() };
                let mut has_news = false;
                let result = queue.as_mut().map(|queue| {
                    let memory = Memory { device, starts: self.starts, loans };
                    let mut engine = Engine { device, queue, operations, memory };
                    has_news = engine.serve();
                    work(&mut engine)
                });
                // Release: pairs with the exchange above.
                self.lock.store(FREE, Release);
                (result, has_news)
            }
        };
        if has_news {
            // Every sleeper watches this context.
            device.wake_sleepers(ContextSet::only(device.limits.contexts));
        }
        result
    }

    /// Takes back the lines that are lent in the region `key`, or in all. The unit is done with
    /// them. Says whether the CPU is too, since another core may be bouncing bytes there.
    pub(super) fn recall(&self, device: &Torus<P>, key: Option<Key>) -> bool {
        let recall = |engine: &mut Engine<'_, P>| {
            engine.memory.take_back(|loan| key.is_none_or(|key| loan.key == key));
        };
        // Relaxed: the caller has fenced since it closed the entry, or stopped the device.
        self.lock.load(Relaxed) == NEW || self.with(device, recall).is_some()
    }
}

impl<P: Platform + Send> Engine<'_, P> {
    /// Says whether anything has happened that a sleeping core may wait for.
    #[inline(never)]
    fn serve(&mut self) -> bool {
        if self.device.failed() {
            return false;
        }
        let mut has_news = false;
        while let Some(event) = self.queue.unit_event() {
            self.take_event(event);
            has_news = true;
        }
        // Each makes room for the next: a WRITE ends a loan, for which an OPEN may wait.
        for channel in [wire::ANSWERS, wire::WRITES, wire::ASKS] {
            has_news |= (0..BUDGET).map_while(|_| self.take_packet(channel)).count() > 0;
        }
        if self.device.lost(0).is_some() {
            has_news |= self.end_lost();
        }
        (0..self.operations.len()).for_each(|index| self.send_next(index));
        has_news
    }

    /// `None` if there is no packet, or it has to wait.
    fn take_packet(&mut self, channel: Channel) -> Option<()> {
        let packet = self.queue.peek(channel)?;
        // SAFETY: the packet is released only below.
        let message = wire::Message::read(&packet, unsafe { packet.payload.as_ref() });
        match message {
            None => self.device.fail(crate::Fault::Corrupt),
            Some(message) if channel == wire::ANSWERS => self.take_answer(&message),
            Some(message) => self.answer(&message)?,
        }
        self.queue.release(channel);
        Some(())
    }
}
