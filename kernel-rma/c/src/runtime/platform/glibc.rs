//! What a rank takes from the system's C library, whether it is a real process or a simulated one.
//!
//! Invariant: the calls into the C library pass it only what its manual pages ask for.
#![expect(unsafe_code, reason = "calls the C library")]

use core::ffi::{c_int, c_void};
use core::ops::Range;
use core::{fmt, ptr};
use std::boxed::Box;
use std::io::{self, Write};
use std::string::String;
use std::{env, format, panic, process};

use spin::Once;

use crate::runtime::{abort_with, life};

/// The exit status of a Rust program that panics.
const PANIC_STATUS: i32 = 101;

unsafe extern "C" {
    pub(super) fn on_exit(
        function: extern "C" fn(c_int, *mut c_void),
        argument: *mut c_void,
    ) -> c_int;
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

/// Has a panic end the job, and not unwind into C.
pub(super) fn end_at_panic() {
    if cfg!(not(test)) {
        let call = || crate::runtime::calling::current().unwrap_or("internal error");
        panic::set_hook(Box::new(move |panic| abort_with(PANIC_STATUS, call(), panic)));
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok()
}

/// Every address that a process can have: all but the first page.
pub(crate) fn all_addresses() -> Range<usize> {
    4096..if usize::BITS >= 64 { isize::MAX as usize } else { usize::MAX }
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

pub(super) fn flush() {
    // This rank may be about to end, and a race may be the reason.
    #[cfg(feature = "check")]
    kernel_rma_check::record::flush();
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
}
