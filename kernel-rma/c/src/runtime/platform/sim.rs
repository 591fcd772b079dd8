//! The runtime as a rank in the simulator, and the calls that `libc/sim` makes.
//!
//! Invariant: the library's constructor runs before the program has started a thread.
#![expect(unsafe_code, reason = "forks in a constructor, and is called by the C library's glue")]

use core::ops::Range;
use core::ptr;

use kernel_rma::hal::Instant;
use kernel_rma::{Environment, Rank};
pub(super) use kernel_rma_model::ProcessNode as Node;
use kernel_rma_model::Turn;
use spin::Once;

use super::glibc;
pub(super) use super::glibc::variable;
pub(crate) use super::glibc::{all_addresses, at_orderly_exit, report};
use crate::runtime::{Lock, progress};

const SECOND: u64 = 1_000_000_000;

pub(super) type Device = <Node as Environment>::Device;

static UNSTARTED: Lock<Option<Node>> = Lock::new(None);
static RANK: Once<Rank> = Once::new();

/// Its priority puts it before the library's other constructors, which then run in each rank.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static AT_LOAD: extern "C" fn() = become_ranks;

extern "C" fn become_ranks() {
    // SAFETY: the loader runs this before `main`, on the only thread.
    let node = unsafe { kernel_rma_start::fork_ranks() };
    RANK.call_once(|| node.rank());
    *UNSTARTED.lock() = Some(node);
}

pub(super) fn start() -> Node {
    glibc::end_at_panic();
    UNSTARTED.lock().take().expect("the node starts once")
}

pub(super) fn rank() -> Option<Rank> {
    RANK.get().copied()
}

/// The virtual time. Whatever is not the rank, such as a child that it forks, has the machine's.
pub fn now() -> Instant {
    Turn::with(Turn::now).unwrap_or_else(|| {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call fills `time` in. The C library's function is replaced, and leads here.
        unsafe { libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_MONOTONIC, &raw mut time) };
        Instant(time.tv_sec as u64 * SECOND + time.tv_nsec as u64)
    })
}

/// How many threads a program can run at once.
pub fn processors() -> usize {
    1
}

/// The bytes of the node's arena.
pub fn memory_size() -> u64 {
    super::start().len() as u64
}

pub(crate) fn give_way() {
    Turn::with(Turn::relax);
}

/// No peer maps anything.
pub(crate) fn common_arena() -> Range<usize> {
    0..0
}

pub(crate) fn enter_task() {}

pub(crate) fn in_task() -> bool {
    Turn::with(Turn::is_task).unwrap_or(false)
}

/// Ends the process at once.
pub(crate) fn exit(status: u8) -> ! {
    // SAFETY: the call touches no memory.
    unsafe { libc::_exit(status.into()) }
}

#[unsafe(no_mangle)]
extern "C" fn __rma_now() -> u64 {
    now().0
}

#[unsafe(no_mangle)]
extern "C" fn __rma_sleep_until(deadline: u64) {
    if Turn::with(Turn::note_work).is_some() {
        return progress::sleep_until(Instant(deadline), |until| {
            Turn::with(|turn| turn.idle(until));
        });
    }
    let until =
        libc::timespec { tv_sec: (deadline / SECOND) as _, tv_nsec: (deadline % SECOND) as _ };
    let (clock, flags) = (libc::CLOCK_MONOTONIC, libc::TIMER_ABSTIME);
    // SAFETY: the call only reads `until`.
    unsafe {
        libc::syscall(libc::SYS_clock_nanosleep, clock, flags, &raw const until, ptr::null::<()>())
    };
}

#[unsafe(no_mangle)]
extern "C" fn __rma_compute(nanoseconds: u64) {
    // Both cores are one thread, so the other would go unwatched too if this one gave way now.
    #[cfg(feature = "check")]
    if kernel_rma_check::record::slots::is_unwatched() {
        return;
    }
    Turn::with(|turn| turn.compute(nanoseconds));
}

#[unsafe(no_mangle)]
extern "C" fn __rma_relax() {
    give_way();
}
