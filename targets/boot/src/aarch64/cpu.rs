//! The core's own registers and instructions, with its virtual timer.
//!
//! Invariant: the start-up code has set the vectors, whose interrupt entry keeps all state.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;
use core::marker::PhantomData;

use kernel_rma_hal::Instant;

use crate::clock;

/// In `CNTV_CTL_EL0`: the timer is on.
const ENABLED: u64 = 1;
/// In `CNTV_CTL_EL0`: its time has come.
const DUE: u64 = 1 << 2;

macro_rules! read_register {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: reading a system register has no effect.
        unsafe { core::arch::asm!(concat!("mrs {}, ", $name), out(reg) value, options(nostack)) };
        value
    }};
}
pub(super) use read_register;

#[inline]
pub(crate) fn core_id() -> usize {
    read_register!("mpidr_el1") as usize & 0xff
}

// The unit is no core, so it is in the outer shareable domain.
#[inline(always)]
pub(crate) fn release_barrier() {
    // SAFETY: a barrier only orders accesses.
    unsafe { asm!("dmb osh", options(nostack)) }
}

#[inline(always)]
pub(crate) fn acquire_barrier() {
    // SAFETY: a barrier only orders accesses.
    unsafe { asm!("dmb oshld", options(nostack)) }
}

#[inline(always)]
pub(crate) fn full_barrier() {
    // SAFETY: a barrier only orders accesses.
    unsafe { asm!("dmb sy", options(nostack)) }
}

/// Lets this core take timer interrupts.
pub(crate) fn enable_interrupts() {
    // SAFETY: the start-up code has set the vectors, whose interrupt entry saves all registers.
    unsafe { asm!("msr daifclr, #2", options(nostack)) }
}

/// While it lives, this core takes no interrupt.
pub(crate) struct Masked {
    restore: u64,
    on_this_core: PhantomData<*const ()>,
}

impl Masked {
    pub(crate) fn new() -> Self {
        let restore = read_register!("daif");
        // SAFETY: masking only delays interrupts.
        unsafe { asm!("msr daifset, #2", options(nostack)) };
        Self { restore, on_this_core: PhantomData }
    }
}

impl Drop for Masked {
    fn drop(&mut self) {
        // SAFETY: this unmasks only what `new` masked.
        unsafe { asm!("msr daif, {}", in(reg) self.restore, options(nostack)) }
    }
}

/// Waits until an interrupt is pending, masked though it is.
pub(super) fn wait_for_interrupt(_: &Masked) {
    // SAFETY: it only waits.
    unsafe { asm!("dsb sy", "wfi", options(nostack)) }
}

#[inline]
pub(crate) fn now() -> Instant {
    // SAFETY: it only keeps the counter from being read early.
    unsafe { asm!("isb", options(nostack)) };
    clock::instant(read_register!("cntvct_el0"), ticks_per_second())
}

#[inline]
fn ticks_per_second() -> u32 {
    clock::rate_or(read_register!("cntfrq_el0") as u32)
}

/// Makes this core's timer interrupt pending from `time` on.
pub(crate) fn set_alarm(time: Instant) {
    let ticks = clock::ticks(time, ticks_per_second());
    let control = if time == Instant::NEVER { 0 } else { ENABLED };
    // SAFETY: it writes only this core's timer registers, and the vectors are set.
    unsafe {
        asm!(
            "msr cntv_cval_el0, {}",
            "msr cntv_ctl_el0, {}",
            "isb",
            in(reg) ticks,
            in(reg) control,
            options(nostack),
        );
    }
}

pub(super) fn alarm_is_due() -> bool {
    read_register!("cntv_ctl_el0") & (ENABLED | DUE) == ENABLED | DUE
}

/// Has the firmware start `core` at `entry`, by PSCI's `CPU_ON`, and says whether it did.
pub(super) fn power_on(core: usize, entry: unsafe extern "C" fn() -> !) -> bool {
    const CPU_ON: usize = 0xc400_0003;
    let error: usize;
    // SAFETY: the call keeps what a C function keeps.
    unsafe {
        asm!(
            "dsb sy",
            "hvc #0",
            inout("x0") CPU_ON => error,
            in("x1") core,
            in("x2") entry,
            in("x3") 0usize,
            clobber_abi("C"),
        );
    }
    error == 0
}

/// Tells the emulator or the debugger that the program has ended, by semihosting's `SYS_EXIT`.
/// With neither, the instruction is undefined.
pub(super) fn report_exit(status: u8) {
    const SYS_EXIT: usize = 0x18;
    const APPLICATION_EXIT: u64 = 0x2_0026;
    let block = [APPLICATION_EXIT, status.into()];
    // SAFETY: the call only reads the block.
    unsafe { asm!("hlt #0xf000", inout("x0") SYS_EXIT => _, in("x1") &block, options(nostack)) }
}
