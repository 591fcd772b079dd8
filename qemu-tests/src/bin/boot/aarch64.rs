//! Cases that name aarch64's registers.
//!
//! Invariant: the assembly declares all that it changes.
#![expect(unsafe_code, reason = "inspects registers")]

use core::arch::asm;
use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use kernel_rma_boot::Node;
use kernel_rma_hal::Environment;
use qemu_tests::Outcome;

pub(crate) use crate::arm::*;

pub(crate) const VECTOR_ALIGNMENT: usize = 2048;
pub(crate) const NOWHERE: usize = 0xdead_beef_0000;

/// Runs `$body` for each register `\n` that a call may change.
macro_rules! for_each {
    (integer $body:literal) => {
        concat!(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,30\n", $body, "\n.endr")
    };
    (vector $body:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            $body,
            "\n.endr"
        )
    };
}

static TICKS: AtomicU32 = AtomicU32::new(0);

/// Changes every register that a function may, and `fpsr`.
fn scribble() {
    let control: u64;
    // SAFETY: the module's invariant. Code may leave any exception flags set.
    unsafe {
        asm!(
            for_each!(vector "movi v\\n\\().16b, #0"),
            "mov x0, #0b01010",
            "msr fpsr, x0",
            for_each!(integer "mov x\\n, #0"),
            "mrs x20, fpcr",
            out("x20") control,
            clobber_abi("C"),
        );
    }
    assert_eq!(control, 0, "the handler got the program's rounding mode");
    // Relaxed: one core.
    TICKS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) fn an_interrupt_keeps_every_register(node: &mut Node) -> Outcome {
    const ROUND_UP: u64 = 1 << 22;
    const FLAGS: u64 = 0b10101;
    let (mut integers, mut vectors) = ([0u64; 32], [0u128; 32]);
    let (control, flags): (u64, u64);
    node.start_timer(Duration::from_micros(100), &scribble)?;
    // SAFETY: the module's invariant, and `fpcr` is put back.
    unsafe {
        asm!(
            "msr fpcr, x23",
            "msr fpsr, x24",
            for_each!(vector "movi v\\n\\().16b, #200 + \\n"),
            for_each!(integer "mov x\\n, #100 + \\n"),
            "ldr w24, [x22]",
            "2: ldr w23, [x22]",
            "sub w23, w23, w24",
            "cmp w23, #20",
            "b.lo 2b",
            for_each!(integer "str x\\n, [x20, #8 * \\n]"),
            for_each!(vector "str q\\n, [x21, #16 * \\n]"),
            "mrs x23, fpcr",
            "mrs x24, fpsr",
            "msr fpcr, xzr",
            in("x20") &raw mut integers,
            in("x21") &raw mut vectors,
            in("x22") TICKS.as_ptr(),
            inout("x23") ROUND_UP => control,
            inout("x24") FLAGS => flags,
            clobber_abi("C"),
        );
    }
    node.stop_timer();
    for n in 0..32 {
        assert_eq!(vectors[n].to_ne_bytes(), [200 + n as u8; 16], "v{n}");
        assert!(matches!(n, 19..=29 | 31) || integers[n] == 100 + n as u64, "x{n}");
    }
    assert_eq!((control, flags), (ROUND_UP, FLAGS));
    Ok(())
}

/// Makes the unit's source an edge, leaves another source pending, and starts the image again with
/// translation and the caches on.
pub(crate) fn restart_as_a_careless_loader() -> ! {
    const STRAY: usize = 40;
    let words = [(0xc08, u32::MAX), (0x800 + STRAY, 1), (0x104, 1 << 8), (0x204, 1 << 8)];
    // SAFETY: these are registers of the GIC, and the start-up code needs nothing of this run.
    unsafe {
        for (offset, value) in words {
            core::ptr::with_exposed_provenance_mut::<u32>(0x800_0000 + offset)
                .write_volatile(value);
        }
        asm!("b _start", options(noreturn))
    }
}
