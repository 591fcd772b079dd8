//! The stacks of all simulated cores, in one mapping, each above a guard.
//!
//! Linux limits how many mappings a process has, and `mprotect` splits one. So a guard is a guard
//! region (Linux 6.13), which does not. Without those, the first stacks get a protected page for
//! good, and the others have theirs only while they run.
//!
//! Invariant: a stack is guarded while it runs, and the mapping outlives its coroutine.
#![expect(unsafe_code, reason = "guards stacks, and reports a fault in a guard")]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::{mem, ptr};

use corosensei::stack::{Stack, StackPointer};
use kernel_rma_hal::Rank;
use memmap2::MmapRaw;

use super::memory::reserve;

/// A multiple of every page size.
const GUARD: usize = 64 << 10;
/// From `asm-generic/mman-common.h`.
const MADV_GUARD_INSTALL: c_int = 102;
/// Each takes two of the 65,530 mappings that Linux allows by default, in one of several jobs.
const LASTING_GUARDS: usize = 4096;

thread_local! {
    /// The guard of the stack that runs on this thread, and its node.
    static RUNNING: Cell<Option<(usize, Rank)>> = const { Cell::new(None) };
}
static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

pub(super) struct Stacks {
    map: MmapRaw,
    stride: usize,
    guard_regions: bool,
    lasting_guards: usize,
}

#[derive(Clone, Copy)]
pub(super) struct CoreStack {
    guard: usize,
    top: usize,
    guarded_for_good: bool,
}

impl Stacks {
    pub(super) fn new(count: usize, bytes: usize) -> io::Result<Self> {
        EARLIER_HANDLER.get_or_init(install_handler);
        let stride = bytes.max(1).div_ceil(GUARD).saturating_add(1).saturating_mul(GUARD);
        let guard_regions = cfg!(target_os = "linux");
        Ok(Self {
            map: reserve(count, stride)?,
            stride,
            guard_regions,
            lasting_guards: LASTING_GUARDS,
        })
    }

    pub(super) fn get(&mut self, index: usize) -> io::Result<CoreStack> {
        assert!(index < self.map.len() / self.stride);
        let guard = self.map.as_mut_ptr().expose_provenance() + index * self.stride;
        let mut stack = CoreStack { guard, top: guard + self.stride, guarded_for_good: true };
        // SAFETY: the guard lies in the mapping, and holds nothing.
        self.guard_regions = self.guard_regions
            && unsafe { libc::madvise(stack.guard(), GUARD, MADV_GUARD_INSTALL) } == 0;
        if !self.guard_regions {
            stack.guarded_for_good = index < self.lasting_guards;
            if stack.guarded_for_good {
                stack.protect(libc::PROT_NONE)?;
            }
        }
        Ok(stack)
    }
}

impl CoreStack {
    fn guard(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.guard)
    }

    fn protect(self, protection: c_int) -> io::Result<()> {
        // SAFETY: the guard lies in the mapping, and holds nothing.
        let failed = unsafe { libc::mprotect(self.guard(), GUARD, protection) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Calls `resume`, which runs on this stack, with the guard in place.
    pub(super) fn guarded<R>(self, rank: Rank, resume: impl FnOnce() -> R) -> io::Result<R> {
        let set = |to| if self.guarded_for_good { Ok(()) } else { self.protect(to) };
        set(libc::PROT_NONE)?;
        let outer = RUNNING.replace(Some((self.guard, rank)));
        let result = resume();
        RUNNING.set(outer);
        set(libc::PROT_READ | libc::PROT_WRITE).map(|()| result)
    }
}

// SAFETY: it has at least `GUARD` usable bytes, is aligned to a page, and runs only in `guarded`.
unsafe impl Stack for CoreStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.top).expect("a mapping is not at zero")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.guard).expect("a mapping is not at zero")
    }
}

/// Returns the handler that was there. Ours runs on the signal stack that Rust gives each thread.
fn install_handler() -> libc::sigaction {
    // SAFETY: zero is a valid `sigaction`, and the handler has the form that `SA_SIGINFO` asks for.
    unsafe {
        let (mut ours, mut earlier): (libc::sigaction, libc::sigaction) = mem::zeroed();
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &ours, &mut earlier);
        earlier
    }
}

/// Aborts, as Rust does when a thread overflows: the node may hold any lock of the process.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes the details of a fault.
    let address = unsafe { (*info).si_addr() }.addr();
    if let Some((guard, rank)) = RUNNING.get()
        && address.wrapping_sub(guard) < GUARD
    {
        let mut line = io::Cursor::new([0; 96]);
        let _ = writeln!(line, "rank {rank} has overflowed its stack: raise `Simulator::stack`");
        // SAFETY: the cursor has written that many bytes.
        unsafe { libc::write(2, line.get_ref().as_ptr().cast(), line.position() as usize) };
        std::process::abort();
    }
    // SAFETY: this puts back what was there, or the default. The access then faults again.
    unsafe {
        let earlier = EARLIER_HANDLER.get().copied().unwrap_or(mem::zeroed());
        libc::sigaction(signal, &earlier, ptr::null_mut());
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    /// Asks the kernel to read the byte, which gives an error where a load would give a signal.
    fn readable(address: usize) -> bool {
        let (_reader, writer) = io::pipe().unwrap();
        // SAFETY: the kernel checks the address.
        unsafe { libc::write(writer.as_raw_fd(), ptr::with_exposed_provenance(address), 1) == 1 }
    }

    #[test]
    fn without_guard_regions_every_stack_is_guarded_while_it_runs() {
        let mut stacks =
            Stacks { guard_regions: false, lasting_guards: 1, ..Stacks::new(2, 1).unwrap() };
        for (index, open_afterwards) in [(0, false), (1, true)] {
            let stack = stacks.get(index).unwrap();
            let edge = || [readable(stack.guard + GUARD - 1), readable(stack.guard + GUARD)];
            assert_eq!(stack.guarded(Rank(0), edge).unwrap(), [false, true]);
            assert_eq!(edge(), [open_afterwards, true]);
        }
    }
}
