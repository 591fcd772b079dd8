//! The runtime as part of a Linux process.
//!
//! Invariant: the calls into the C library pass it only what its manual pages ask for.
#![expect(unsafe_code, reason = "calls the C library")]

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ops::Range;
use core::{fmt, ptr};
use std::boxed::Box;
use std::io::{self, Write};
use std::string::String;
use std::{env, format, panic, process, thread};

use kernel_rma::Rank;
use kernel_rma::hal::Instant;
use kernel_rma::hal::shared::Host;
pub(super) use kernel_rma_linux::Process as Node;
use kernel_rma_linux::{ARENA_ADDRESS, Linux, View, finish};
use spin::Once;

use crate::runtime::{abort, abort_with, life};

/// The exit status of a Rust program that panics.
const PANIC_STATUS: i32 = 101;

pub(super) type Device = <Node as kernel_rma::Environment>::Device;

static VIEW: Once<&'static View> = Once::new();

std::thread_local!(static IN_TASK: Cell<bool> = const { Cell::new(false) });

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    static stdout: *mut libc::FILE;
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = buffer_by_line;

/// A rank prints into a pipe, and is killed when another fails: its finished lines must be out by
/// then. The buffer is not from `malloc`, whose blocks would then differ on the ranks that print.
extern "C" fn buffer_by_line() {
    static mut BUFFER: [u8; 8192] = [0; 8192];
    // SAFETY: this runs once, before `main`, and only the stream uses the buffer.
    unsafe { libc::setvbuf(stdout, (&raw mut BUFFER).cast(), libc::_IOLBF, 8192) };
}

pub(super) fn start() -> Node {
    if cfg!(not(test)) {
        let call = || crate::runtime::calling::current().unwrap_or("internal error");
        panic::set_hook(Box::new(move |panic| abort_with(PANIC_STATUS, call(), panic)));
    }
    // SAFETY: the library is never unloaded. This comes before `at_orderly_exit`, and so runs after it.
    unsafe { on_exit(depart, ptr::null_mut()) };
    let node = Node::start_for_c().unwrap_or_else(|error| abort("start-up", error));
    VIEW.call_once(|| node.view()).spare_addresses();
    node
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

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok()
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

/// Every address that a process can have: all but the first page.
pub(crate) fn all_addresses() -> Range<usize> {
    4096..if usize::BITS >= 64 { isize::MAX as usize } else { usize::MAX }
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

/// Has `hook` run if this process, and not a child that it forks, exits in good order.
pub(crate) fn at_orderly_exit(hook: fn()) {
    static HOOK: Once<(u32, fn())> = Once::new();

    extern "C" fn run(status: c_int, _: *mut c_void) {
        if let Some((_, hook)) = HOOK.get().filter(|hook| hook.0 == process::id())
            && life::is_orderly(status as u8)
        {
            flush();
            hook();
        }
    }

    HOOK.call_once(|| (process::id(), hook));
    // SAFETY: the library is never unloaded.
    unsafe { on_exit(run, ptr::null_mut()) };
}

/// Prints a line on standard error, after all that the program has printed.
pub(crate) fn report(line: fmt::Arguments<'_>) {
    flush();
    // One write keeps the line whole. There is nowhere to report a failure.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Ends the process at once.
pub(crate) fn exit(status: u8) -> ! {
    finish(status);
    // SAFETY: the call touches no memory.
    unsafe { libc::_exit(status.into()) }
}

fn flush() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
}
