//! Cases that name a Cortex-M's registers.
//!
//! Invariant: the assembly declares all that it changes.
#![expect(unsafe_code, reason = "inspects registers")]

use core::arch::asm;
use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use kernel_rma_boot::Node;
use kernel_rma_hal::{Environment, Platform};
use qemu_tests::Outcome;

pub(crate) use crate::arm::*;

/// What a table of 256 exceptions needs.
pub(crate) const VECTOR_ALIGNMENT: usize = 1024;
pub(crate) const NOWHERE: usize = 0xdead_bee0;

/// Runs `$body` for each register `\n` that a call may change.
macro_rules! for_each {
    (integer $body:literal) => {
        concat!(".irp n, 0,1,2,3,12,14\n", $body, "\n.endr")
    };
    (float $body:literal) => {
        concat!(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n", $body, "\n.endr")
    };
}

/// `asm!`, which may change what a call may. `clobber_abi` would name registers that are absent.
macro_rules! asm_like_a_call {
    ($($arguments:tt)*) => {
        asm!(
            $($arguments)*
            out("r0") _, out("r1") _, out("r2") _, out("r3") _, out("r12") _, out("lr") _,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _,
            out("d4") _, out("d5") _, out("d6") _, out("d7") _,
        )
    };
}

static TICKS: AtomicU32 = AtomicU32::new(0);

/// Changes every register that a function may, and `fpscr`.
fn scribble() {
    let status: u32;
    // SAFETY: the module's invariant. Code may leave any exception flags set.
    unsafe {
        asm_like_a_call!(
            "vmrs r4, fpscr",
            "mov r0, #0b01010",
            "vmsr fpscr, r0",
            for_each!(integer "mov r\\n, #0"),
            for_each!(float "vmov s\\n, r0"),
            out("r4") status,
        );
    }
    assert_eq!(status >> 22 & 0b11, 0, "the handler got the program's rounding mode");
    // Relaxed: one core.
    TICKS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) fn an_interrupt_keeps_every_register(node: &mut Node) -> Outcome {
    /// Round up, and three of the five exception flags.
    const FPSCR: u32 = 1 << 22 | 0b10101;
    let (mut integers, mut floats) = ([0u32; 16], [0u32; 16]);
    let fpscr: u32;
    node.start_timer(Duration::from_micros(100), &scribble)?;
    // SAFETY: the module's invariant, and `fpscr` is put back.
    unsafe {
        asm_like_a_call!(
            "vmsr fpscr, r9",
            for_each!(float "mov r0, #200 + \\n; vmov s\\n, r0"),
            for_each!(integer "mov r\\n, #100 + \\n"),
            "ldr r10, [r8]",
            "2: ldr r9, [r8]",
            "sub r9, r9, r10",
            "cmp r9, #20",
            "blo 2b",
            for_each!(integer "str r\\n, [r4, #4 * \\n]"),
            for_each!(float "vstr s\\n, [r5, #4 * \\n]"),
            "vmrs r9, fpscr",
            "mov r0, #0",
            "vmsr fpscr, r0",
            in("r4") &raw mut integers,
            in("r5") &raw mut floats,
            in("r8") TICKS.as_ptr(),
            inout("r9") FPSCR => fpscr,
            out("r10") _,
        );
    }
    node.stop_timer();
    for n in 0..16 {
        assert_eq!(floats[n], 200 + n as u32, "s{n}");
        assert!(!matches!(n, 0..=3 | 12 | 14) || integers[n] == 100 + n as u32, "r{n}");
    }
    assert_eq!(fpscr, FPSCR);
    Ok(())
}

const NVIC_PENDING: usize = 0xe000_e200;

/// Leaves SysTick running and another source pending, and starts the image again on the other stack.
pub(crate) fn restart_as_a_careless_loader() -> ! {
    let words =
        [(0xe000_e014, 1000), (0xe000_e010, 7), (0xe000_e100, 1 << 5), (NVIC_PENDING, 1 << 5)];
    // SAFETY: these are the processor's registers, and the start-up code needs nothing of this run.
    unsafe {
        asm!("cpsid i");
        for (address, value) in words {
            core::ptr::with_exposed_provenance_mut::<u32>(address).write_volatile(value);
        }
        asm!("msr control, {}", "isb", "b _start", in(reg) 2, options(noreturn))
    }
}

/// A pulse on the unit's line leaves no trace but the NVIC's pending bit.
pub(crate) fn a_pulse_after_the_last_look_ends_the_sleep(node: &mut Node) -> Outcome {
    let board = node.board();
    let deadline = board.now().after(Duration::from_secs(60));
    board.idle(deadline, &|| {
        // SAFETY: it is the NVIC's register, and the source only ends a sleep.
        unsafe { core::ptr::with_exposed_provenance_mut::<u32>(NVIC_PENDING).write_volatile(1) };
        true
    });
    assert!(board.now() < deadline, "the pulse was lost");
    crate::sleep::a_sleep_lasts_until_its_deadline(node)
}
