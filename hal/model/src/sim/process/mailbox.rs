//! The shared memory in which a rank and its proxies tell one another about a turn.
//!
//! Invariant: its mapping is never unmapped. All atomics but `turns` are Relaxed: that and the bell
//! order them.
#![expect(unsafe_code, reason = "shares memory and a futex between processes")]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::{io, ptr, slice};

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
    /// The turns that the rank has been given and has not begun. It is a futex, because a simulated
    /// program replaces the C library's semaphores.
    turns: AtomicU32,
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

impl Mailbox {
    /// Mailboxes that this process's later children share with it.
    pub(super) fn for_ranks(count: usize) -> io::Result<&'static [Self]> {
        let map = Box::leak(Box::new(reserve_shared(count, size_of::<Self>())?));
        // SAFETY: the mapping is leaked, aligned to a page and zero, which is valid for every field.
        Ok(unsafe { slice::from_raw_parts(map.as_mut_ptr().cast::<Self>(), count) })
    }

    pub(super) fn give_turn(&self) {
        self.turns.fetch_add(1, Release);
        self.futex(libc::FUTEX_WAKE, 1);
    }

    pub(super) fn await_turn(&self) {
        while self.turns.load(Relaxed) == 0 {
            self.futex(libc::FUTEX_WAIT, 0);
        }
        self.turns.fetch_sub(1, Acquire);
    }

    fn futex(&self, operation: libc::c_int, value: u32) {
        let (word, no_timeout) = (self.turns.as_ptr(), ptr::null::<libc::timespec>());
        // SAFETY: the word lives as long as the process.
        unsafe { libc::syscall(libc::SYS_futex, word, operation, value, no_timeout) };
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
