//! The global descriptor table, and each core's task state, which names its stack for reporting a trap.
//!
//! Invariant: a core writes only its own task state and that state's descriptor, once.
#![expect(unsafe_code, reason = "owns the descriptor table")]

use core::arch::asm;

use super::CORES;

// The selectors.
pub(super) const CODE: u16 = 8;
pub(super) const DATA: u16 = 16;
pub(super) const CODE_32: u16 = 24;
/// That of the first core. A task state's descriptor has two words.
const TASK_STATE: u16 = 32;

pub(super) const TABLE_BYTES: usize = TASK_STATE as usize + 16 * CORES;

pub(super) static mut TABLE: [u64; TABLE_BYTES / 8] =
    [0, 0x00af_9b00_0000_ffff, 0x00cf_9300_0000_ffff, 0x00cf_9b00_0000_ffff, 0, 0, 0, 0];

/// The number of the interrupt stack on which a trap is reported.
pub(super) const REPORT_STACK: u8 = 1;

type TaskState = [u32; 26];
static mut TASK_STATES: [TaskState; CORES] = [[0; _]; _];

/// Gives the calling core its number, and the end of its stack for reporting a trap.
///
/// # Safety
///
/// Each core calls it once, with a number of its own.
pub(super) unsafe fn init_core(core: usize, report_stack: u32) {
    const FIRST_STACK_WORD: usize = 9;
    const PRESENT_AND_AVAILABLE: u64 = 0x89 << 40;
    let selector = TASK_STATE + 16 * core as u16;
    // SAFETY: these are the core's own. All of the image lies below 4 GiB, so high halves stay zero.
    unsafe {
        TASK_STATES[core][FIRST_STACK_WORD] = report_stack;
        let base = (&raw const TASK_STATES[core]).expose_provenance() as u64;
        let limit = size_of::<TaskState>() as u64 - 1;
        TABLE[usize::from(selector) / 8] =
            limit | (base & 0xff_ffff) << 16 | PRESENT_AND_AVAILABLE | base >> 24 << 56;
        asm!("ltr {:x}", in(reg) selector, options(nostack));
    }
}

#[inline]
pub(crate) fn core_id() -> usize {
    let selector: u16;
    // SAFETY: reading the task register has no effect.
    unsafe { asm!("str {:x}", out(reg) selector, options(nomem, nostack, preserves_flags)) };
    usize::from(selector != TASK_STATE)
}
