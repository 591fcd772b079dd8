//! The runtime as part of a Linux process.
//!
//! Invariant: the calls into the C library pass it only what its manual pages ask for.
#![expect(unsafe_code, reason = "calls the C library")]

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ops::Range;
use core::ptr;
use std::{env, thread};

use kernel_rma::Rank;
use kernel_rma::hal::Instant;
use kernel_rma::hal::shared::Host;
pub(super) use kernel_rma_linux::Process as Node;
use kernel_rma_linux::{ARENA_ADDRESS, Linux, View, finish};
use spin::Once;

pub(super) use super::glibc::variable;
pub(crate) use super::glibc::{all_addresses, at_orderly_exit, report};
use super::glibc::{end_at_panic, flush, on_exit};
use crate::runtime::{abort, abort_with};

pub(super) type Device = <Node as kernel_rma::Environment>::Device;

static VIEW: Once<&'static View> = Once::new();

std::thread_local!(static IN_TASK: Cell<bool> = const { Cell::new(false) });

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = refuse_simulation;

/// `rma-run --sim` cannot see this library behind a script or in a static program. It would start
/// one real rank.
extern "C" fn refuse_simulation() {
    if env::var_os("KERNEL_RMA_SIMULATION").is_some() {
        let advice = "is built for Linux processes: for --sim, build it with `rma-cc --target sim`";
        abort_with(2, "start-up", format_args!("this program {advice}"));
    }
}

pub(super) fn start() -> Node {
    end_at_panic();
    // SAFETY: the library is never unloaded. This comes before `at_orderly_exit`, and so runs after it.
    unsafe { on_exit(depart, ptr::null_mut()) };
    let node = Node::start_for_c().unwrap_or_else(|error| abort("start-up", error));
    VIEW.call_once(|| node.view()).spare_addresses();
    node
}

/// Lets the network move bytes to and from the program's own buffers, which are in no region.
pub(super) fn with_any_memory(mut device: Device) -> Device {
    // SAFETY: a C program keeps a buffer until its operation is locally complete. No call that lends
    // one has a time-out, and a panic ends the process.
    unsafe { device.accept_any_memory() };
    device
}

/// The job's memory in this process, once the node has started.
#[inline]
pub(crate) fn view() -> &'static View {
    VIEW.get().expect("the node has started")
}

extern "C" fn depart(status: c_int, _: *mut c_void) {
    flush();
    finish(status as u8);
}

pub(super) fn rank() -> Option<Rank> {
    Node::assigned_rank()
}

/// The time on the node's monotonic clock.
pub fn now() -> Instant {
    static CLOCK: Once<Linux> = Once::new();
    CLOCK.call_once(Linux::default).now()
}

/// How many threads can run at once on this machine.
pub fn processors() -> usize {
    thread::available_parallelism().map_or(1, Into::into)
}

/// The bytes of this machine's memory.
pub fn memory_size() -> u64 {
    // SAFETY: the call touches no memory.
    let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0);
    ask(libc::_SC_PHYS_PAGES) * ask(libc::_SC_PAGESIZE)
}

pub(crate) fn give_way() {
    thread::yield_now();
}

/// The arena, if it lies where every rank's does.
pub(crate) fn common_arena() -> Range<usize> {
    Some(super::arena_addresses()).filter(|arena| arena.start == ARENA_ADDRESS).unwrap_or(0..0)
}

pub(crate) fn enter_task() {
    IN_TASK.set(true);
}

pub(crate) fn in_task() -> bool {
    IN_TASK.get()
}

/// Ends the process at once.
pub(crate) fn exit(status: u8) -> ! {
    finish(status);
    // SAFETY: the call touches no memory.
    unsafe { libc::_exit(status.into()) }
}
