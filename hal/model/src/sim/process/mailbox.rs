//! The shared memory in which a rank and its proxies tell one another about a turn.
//!
//! Invariant: the semaphore is initialised, and its mapping is never unmapped. All atomics are
//! Relaxed: the semaphore and the bell order them.
#![expect(unsafe_code, reason = "shares memory and a semaphore between processes")]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::{io, slice};

use super::checked;
use crate::sim::memory::reserve_shared;

/// Why a core has ended its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Request {
    /// It only lets the others catch up.
    Continue,
    /// It polled and found nothing.
    Poll,
    /// It sleeps until this time, an interrupt or a wake.
    Idle(u64),
    /// It starts the node's task.
    Spawn,
    /// It ran the task, which has returned.
    EndTask,
}

pub(super) struct Mailbox {
    semaphore: UnsafeCell<libc::sem_t>,
    /// The time at which the turn began, and whether it is the task's.
    pub(super) start: AtomicU64,
    pub(super) for_task: AtomicBool,
    /// The nanoseconds that the turn has taken so far.
    pub(super) elapsed: AtomicU64,
    /// Whether the program has done more in this turn than wait.
    pub(super) works: AtomicBool,
    /// Whether the core has rung the unit's doorbell in this turn, or woken the other core.
    pub(super) rings: AtomicBool,
    pub(super) wakes: AtomicBool,
    request: AtomicU8,
    deadline: AtomicU64,
}

// SAFETY: a semaphore is made for several threads, and the rest is atomic.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    /// Mailboxes that this process's later children share with it.
    pub(super) fn for_ranks(count: usize) -> io::Result<&'static [Self]> {
        let map = Box::leak(Box::new(reserve_shared(count, size_of::<Self>())?));
        // SAFETY: the mapping is leaked, aligned to a page and zero, which is valid for every field.
        let mailboxes = unsafe { slice::from_raw_parts(map.as_mut_ptr().cast::<Self>(), count) };
        for mailbox in mailboxes {
            // SAFETY: nobody uses the semaphore yet.
            checked(unsafe { libc::sem_init(mailbox.semaphore.get(), 1, 0) })?;
        }
        Ok(mailboxes)
    }

    pub(super) fn give_turn(&self) {
        // SAFETY: `for_ranks` has initialised it.
        unsafe { libc::sem_post(self.semaphore.get()) };
    }

    pub(super) fn await_turn(&self) {
        // SAFETY: `for_ranks` has initialised it, so only a signal makes the call fail.
        while unsafe { libc::sem_wait(self.semaphore.get()) } != 0 {}
    }

    pub(super) fn set_request(&self, request: Request) {
        let (code, deadline) = match request {
            Request::Continue => (0, 0),
            Request::Poll => (1, 0),
            Request::Idle(deadline) => (2, deadline),
            Request::Spawn => (3, 0),
            Request::EndTask => (4, 0),
        };
        self.request.store(code, Relaxed);
        self.deadline.store(deadline, Relaxed);
    }

    pub(super) fn request(&self) -> Request {
        match self.request.load(Relaxed) {
            1 => Request::Poll,
            2 => Request::Idle(self.deadline.load(Relaxed)),
            3 => Request::Spawn,
            4 => Request::EndTask,
            _ => Request::Continue,
        }
    }
}
