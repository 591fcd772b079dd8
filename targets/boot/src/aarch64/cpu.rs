//! The core's own registers and instructions, with its virtual timer.
//!
//! Invariant: the start-up code has set the vectors, whose interrupt entry keeps all state.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;
use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use kernel_rma_hal::Instant;

use crate::clock;

/// In `MPIDR_EL1`: Aff0 to Aff3.
pub(super) const AFFINITY: u64 = 0xff_00ff_ffff;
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

/// The start-up code has put it there. `MPIDR_EL1` numbers cores in too many ways.
#[inline]
pub(crate) fn core_id() -> usize {
    read_register!("tpidrro_el0") as usize & 0xff
}

/// What the firmware and a GICv3 call this core.
pub(super) fn affinity() -> u64 {
    read_register!("mpidr_el1") & AFFINITY
}

pub(super) fn has_el3() -> bool {
    read_register!("id_aa64pfr0_el1") >> 12 & 0xf != 0
}

/// Whether the interrupt controller is a GICv3 or later, as the start-up code has found.
pub(super) fn has_gic_v3() -> bool {
    read_register!("tpidrro_el0") >> 8 != 0
}

/// Lets a GICv3's interrupts of group 1 reach this core.
pub(super) fn enable_gic_v3() {
    // SAFETY: interrupts are masked, and the vectors are set.
    unsafe {
        asm!(
            "msr icc_sre_el1, {}",
            "isb",
            "msr icc_igrpen1_el1, {}",
            "isb",
            in(reg) 0b111u64,
            in(reg) 1u64,
            options(nostack),
        );
    }
}

pub(super) fn set_gic_v3_threshold(priority: u8) {
    // SAFETY: it only chooses which interrupts are pending.
    unsafe { asm!("msr icc_pmr_el1, {}", in(reg) u64::from(priority), options(nostack)) }
}

pub(super) fn send_gic_v3_signal(value: u64) {
    // SAFETY: a signal only ends a sleep.
    unsafe { asm!("msr icc_sgi1r_el1, {}", "isb", in(reg) value, options(nostack)) }
}

/// Waits until every access is complete. A `dmb` would not hold back a system register's write.
pub(super) fn synchronise() {
    // SAFETY: a barrier only orders accesses.
    unsafe { asm!("dsb sy", options(nostack)) }
}

/// Shows `word` to a core that waits for an event with its caches off, and wakes that core.
pub(super) fn publish(word: &AtomicU32) {
    // SAFETY: writing a line back changes no value.
    unsafe { asm!("dsb sy", "dc cvac, {}", "dsb sy", "sev", in(reg) word, options(nostack)) }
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

/// The instruction that reaches the firmware.
#[derive(Clone, Copy)]
pub(super) enum Conduit {
    Hvc,
    Smc,
}

/// Has the firmware start a core at `entry`, by PSCI's `CPU_ON`, and says whether it did.
pub(super) fn power_on(
    conduit: Conduit,
    affinity: u64,
    entry: unsafe extern "C" fn() -> !,
) -> bool {
    const CPU_ON: usize = 0xc400_0003;
    let error: usize;
    macro_rules! call {
        ($instruction:literal) => {
            // SAFETY: the call keeps what a C function keeps.
            unsafe {
                asm!(
                    "dsb sy",
                    $instruction,
                    inout("x0") CPU_ON => error,
                    in("x1") affinity,
                    in("x2") entry,
                    in("x3") 0usize,
                    clobber_abi("C"),
                )
            }
        };
    }
    match conduit {
        Conduit::Hvc => call!("hvc #0"),
        Conduit::Smc => call!("smc #0"),
    }
    // The status has 32 bits.
    error as u32 == 0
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
