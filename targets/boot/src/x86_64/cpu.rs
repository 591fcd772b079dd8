//! The core's own registers and instructions.
//!
//! Invariant: the start-up code has set the vectors, whose interrupt entries keep all state.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;
use core::marker::PhantomData;
use core::sync::atomic::{Ordering, compiler_fence};

/// In `RFLAGS`: interrupts are taken.
const INTERRUPTS_ON: u64 = 1 << 9;

/// The processor reorders only a store with a later load, in cached and uncached memory alike.
#[inline(always)]
pub(crate) fn release_barrier() {
    compiler_fence(Ordering::SeqCst);
}

pub(crate) use release_barrier as acquire_barrier;

#[inline(always)]
pub(crate) fn full_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("mfence", options(nostack, preserves_flags)) }
}

/// Lets this core take timer interrupts.
pub(crate) fn enable_interrupts() {
    // SAFETY: the start-up code has set the vectors, whose interrupt entries save all registers.
    unsafe { asm!("sti", options(nostack)) }
}

/// While it lives, this core takes no interrupt outside [`wait_for_interrupt`].
pub(crate) struct Masked {
    were_on: bool,
    on_this_core: PhantomData<*const ()>,
}

impl Masked {
    pub(crate) fn new() -> Self {
        let flags: u64;
        // SAFETY: masking only delays interrupts.
        unsafe { asm!("pushfq", "pop {}", "cli", out(reg) flags) };
        Self { were_on: flags & INTERRUPTS_ON != 0, on_this_core: PhantomData }
    }
}

impl Drop for Masked {
    fn drop(&mut self) {
        if self.were_on {
            enable_interrupts();
        }
    }
}

/// Waits for an interrupt, and takes it: a masked one does not end `hlt`. None can come between the
/// first two instructions.
pub(super) fn wait_for_interrupt(_: &Masked) {
    // SAFETY: the entries keep all registers, and write only to their own stacks.
    unsafe { asm!("sti", "hlt", "cli") }
}

pub(super) fn halt() -> ! {
    loop {
        // SAFETY: it only waits.
        unsafe { asm!("cli", "hlt", options(nostack)) }
    }
}

/// The address of the latest page fault.
pub(super) fn fault_address() -> usize {
    let address;
    // SAFETY: reading the register has no effect.
    unsafe { asm!("mov {}, cr2", out(reg) address, options(nostack)) };
    address
}

/// An I/O port of one byte, in a device that never writes to memory.
#[derive(Clone, Copy)]
pub(crate) struct Port(pub(crate) u16);

impl Port {
    #[inline(always)]
    pub(crate) fn read(self) -> u8 {
        let value;
        // SAFETY: the port's device never writes to memory.
        unsafe { asm!("in al, dx", in("dx") self.0, out("al") value, options(nostack)) };
        value
    }

    #[inline(always)]
    pub(crate) fn write(self, value: u8) {
        // SAFETY: the port's device never writes to memory.
        unsafe { asm!("out dx, al", in("dx") self.0, in("al") value, options(nostack)) }
    }
}
