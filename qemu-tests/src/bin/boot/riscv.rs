//! Cases that name registers and instructions.
//!
//! Invariant: the assembly declares all that it changes, or traps and never comes back.
#![expect(unsafe_code, reason = "provokes traps and inspects registers")]

use core::arch::asm;
use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use kernel_rma_boot::{Node, instructions_retired};
use kernel_rma_hal::{Environment, Platform};
use qemu_tests::Outcome;

use crate::sleep::sleep_for;

/// Rocket and CVA6 may round `mtvec` down to this.
pub(crate) const VECTOR_ALIGNMENT: usize = 256;
const NOWHERE: usize = if usize::BITS == 64 { 0xdead_beef_0000u64 as usize } else { 0xdead_bee0 };

pub(crate) fn a_bad_load_is_reported(_: &mut Node) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("lw zero, ({})", in(reg) NOWHERE) };
    Ok(())
}

pub(crate) fn a_null_pointer_is_reported(_: &mut Node) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("lw zero, (zero)") };
    Ok(())
}

pub(crate) fn a_bad_store_is_reported(node: &mut Node) -> Outcome {
    // SAFETY: it traps.
    node.spawn(&|| unsafe { asm!("sw zero, ({})", in(reg) NOWHERE) })?;
    node.join();
    Ok(())
}

pub(crate) fn an_illegal_instruction_is_reported(_: &mut Node) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("unimp") };
    Ok(())
}

pub(crate) fn instructions_are_counted_exactly(node: &mut Node) -> Outcome {
    // QEMU's count includes the other hart, which has yet to run up to its first sleep.
    sleep_for(node.board(), Duration::from_millis(1));
    let count = |turns: usize| {
        let before = instructions_retired();
        // SAFETY: it only counts down.
        unsafe { asm!("1: addi {0}, {0}, -1", "bnez {0}, 1b", inout(reg) turns => _) };
        instructions_retired() - before
    };
    let count = core::hint::black_box(&count as &dyn Fn(usize) -> u64);
    assert_eq!(count(100_001) - count(1), 2 * 100_000);
    Ok(())
}

/// At 10 MHz, the low half of `mtime` wraps after seven minutes.
pub(crate) fn the_clock_and_the_alarm_pass_32_bits(node: &mut Node) -> Outcome {
    const TIME: usize = 0x200_bff8;
    const TICKS_LEFT: u32 = 1_000_000;
    let low_half = core::ptr::with_exposed_provenance_mut::<u32>(TIME);
    // SAFETY: it is the CLINT's register, and no deadline has been set.
    unsafe { low_half.write_volatile(TICKS_LEFT.wrapping_neg()) };
    assert!(sleep_for(node.board(), Duration::from_millis(200)) <= 1);
    assert!(node.board().now().0 > 100 << 32, "the clock reads {:?}", node.board().now());
    Ok(())
}

/// The second hart has not run for as long as its stack is as QEMU made it.
pub(crate) fn a_signal_that_is_pending_at_reset_starts_no_hart(node: &mut Node) -> Outcome {
    unsafe extern "C" {
        static __second_stack_end: u8;
    }
    let top = (&raw const __second_stack_end).addr() - 256;
    // SAFETY: it only reads RAM, while the second hart is in no function that writes there.
    let has_run = || unsafe { core::ptr::with_exposed_provenance::<[u8; 256]>(top).read_volatile() } != [0; 256];
    sleep_for(node.board(), Duration::from_millis(100));
    assert!(!has_run(), "the second hart started before the first `spawn`");
    node.spawn(&|| ())?;
    node.join();
    assert!(has_run());
    Ok(())
}

/// Runs `$body` for each register `\n` that a call may change.
macro_rules! for_each {
    (integer $body:literal) => {
        concat!(".irp n, 1,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31\n", $body, "\n.endr")
    };
    (float $body:literal) => {
        concat!(".irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31\n", $body, "\n.endr")
    };
}

static TICKS: AtomicU32 = AtomicU32::new(0);

/// Changes every register that a function may, and `fcsr`.
fn scribble() {
    let rounding: usize;
    // SAFETY: the module's invariant. Code may leave any exception flags set.
    unsafe {
        asm!(
            for_each!(float "fcvt.d.w f\\n, zero"),
            for_each!(integer "li x\\n, 0"),
            "frrm s2",
            "fsflagsi 0b01010",
            out("s2") rounding,
            clobber_abi("C"),
        );
    }
    assert_eq!(rounding, 0, "the handler got the program's rounding mode");
    // Relaxed: one hart.
    TICKS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) fn an_interrupt_keeps_every_register(node: &mut Node) -> Outcome {
    /// Round up, and three of the five exception flags.
    const FCSR: usize = 0b011_10101;
    let (mut integers, mut floats) = ([0u64; 32], [0f64; 32]);
    let fcsr: usize;
    node.start_timer(Duration::from_micros(100), &scribble)?;
    // SAFETY: the module's invariant, and `fcsr` is put back.
    unsafe {
        asm!(
            "fscsr s5",
            for_each!(float "li t0, 200 + \\n; fcvt.d.w f\\n, t0"),
            for_each!(integer "li x\\n, 100 + \\n"),
            "lw s6, (s4)",
            "1: lw s5, (s4)",
            "sub s5, s5, s6",
            "sltiu s5, s5, 20",
            "bnez s5, 1b",
            ".if {bits} == 64",
            for_each!(integer "sd x\\n, 8 * \\n(s2)"),
            ".else",
            for_each!(integer "sw x\\n, 8 * \\n(s2)"),
            ".endif",
            for_each!(float "fsd f\\n, 8 * \\n(s3)"),
            "fscsr s5, zero",
            bits = const usize::BITS,
            in("s2") &raw mut integers,
            in("s3") &raw mut floats,
            in("s4") TICKS.as_ptr(),
            inout("s5") FCSR => fcsr,
            out("s6") _,
            clobber_abi("C"),
        );
    }
    node.stop_timer();
    for n in (0..8).chain(10..18).chain(28..32) {
        assert_eq!(floats[n], 200.0 + n as f64, "f{n}");
        assert!(matches!(n, 0 | 2..=4) || integers[n] == 100 + n as u64, "x{n}");
    }
    assert_eq!(fcsr, FCSR);
    Ok(())
}
