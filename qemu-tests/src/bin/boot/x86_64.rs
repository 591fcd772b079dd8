//! Cases that name x86-64's registers and instructions.
//!
//! Invariant: the assembly declares all that it changes, or traps and never comes back.
#![expect(unsafe_code, reason = "provokes traps and inspects registers")]

use core::arch::asm;
use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use kernel_rma_boot::Node;
use kernel_rma_hal::Environment;
use qemu_tests::Outcome;

/// It is canonical, or the processor would not say which address it was.
const NOWHERE: usize = 0x5ead_beef_0000;

fn load(address: usize) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("mov {0}, [{0}]", inout(reg) address => _) };
    Ok(())
}

pub(crate) fn a_bad_load_is_reported(_: &mut Node) -> Outcome {
    load(NOWHERE)
}

pub(crate) fn a_null_pointer_is_reported(_: &mut Node) -> Outcome {
    load(0)
}

pub(crate) fn a_bad_store_is_reported(node: &mut Node) -> Outcome {
    // SAFETY: it traps.
    node.spawn(&|| unsafe { asm!("mov [{0}], {0}", in(reg) NOWHERE) })?;
    node.join();
    Ok(())
}

pub(crate) fn an_illegal_instruction_is_reported(_: &mut Node) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("ud2") };
    Ok(())
}

/// QEMU ends with status 0 after it.
pub(crate) fn a_triple_fault_fails_the_job(_: &mut Node) -> Outcome {
    // SAFETY: with an empty table of vectors, the trap resets the machine.
    unsafe { asm!("lidt [{}]", "ud2", in(reg) &[0u16; 5]) };
    Ok(())
}

pub(crate) fn instructions_are_counted_exactly(node: &mut Node) -> Outcome {
    crate::sleep::the_clock_counts_instructions(node.board(), |turns| {
        // SAFETY: it only counts down.
        unsafe { asm!("2: dec {0}", "jnz 2b", inout(reg) turns => _) }
    })
}

/// Runs `$body` for each register `\r` or `\n` that a call may change.
macro_rules! for_each {
    (integer $body:literal) => {
        concat!(
            ".set .Ln, 0\n.irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\n",
            $body,
            "\n.set .Ln, .Ln + 1\n.endr"
        )
    };
    (vector $body:literal) => {
        concat!(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n", $body, "\n.endr")
    };
}

/// Round to nearest, with every exception masked.
const DEFAULT_MXCSR: u32 = 0x1f80;
const DIRECTION_FLAG: u64 = 1 << 10;

static TICKS: AtomicU32 = AtomicU32::new(0);

/// Changes every register that a function may, and the flags in `mxcsr`.
fn scribble() {
    let (mut control, mut flags) = (0u32, 0u64);
    // SAFETY: the module's invariant. Code may leave any exception flags set, and use the x87's stack.
    unsafe {
        asm!(
            "pushfq; popq (%r14)",
            "stmxcsr (%r12)",
            "ldmxcsr (%r13)",
            for_each!(vector "pxor %xmm\\n, %xmm\\n"),
            for_each!(integer "mov $0, %\\r"),
            ".rept 8; fldz; .endr; .rept 8; fstp %st(0); .endr",
            in("r12") &raw mut control,
            in("r13") &(DEFAULT_MXCSR | 0b01010),
            in("r14") &raw mut flags,
            clobber_abi("C"),
            options(att_syntax),
        );
    }
    assert_eq!(control, DEFAULT_MXCSR, "the handler got the program's rounding mode");
    assert_eq!(flags & DIRECTION_FLAG, 0, "the handler would copy backwards");
    // Relaxed: one core.
    TICKS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) fn an_interrupt_keeps_every_register(node: &mut Node) -> Outcome {
    /// Round up, and three of the exception flags.
    const MXCSR: u32 = DEFAULT_MXCSR | 0b10 << 13 | 0b10101;
    #[repr(C)]
    struct Seen {
        integers: [u64; 16],
        vectors: [u64; 16],
        x87: u64,
        mxcsr: [u32; 2],
        red_zone: [u64; 16],
    }
    let mut seen = Seen {
        integers: [0; _],
        vectors: [0; _],
        x87: 0,
        mxcsr: [MXCSR, DEFAULT_MXCSR],
        red_zone: [0; _],
    };
    node.start_timer(Duration::from_micros(100), &scribble)?;
    // SAFETY: the module's invariant. `mxcsr`, the x87's stack and the direction flag are put back.
    unsafe {
        asm!(
            "ldmxcsr 264(%r12)",
            "fld1",
            for_each!(vector "movq $300 + \\n, 8 * \\n - 128(%rsp)"),
            "std",
            for_each!(vector "mov $200 + \\n, %eax; movq %rax, %xmm\\n"),
            for_each!(integer "mov $100 + .Ln, %\\r"),
            "mov (%r13), %r14d",
            "2: mov (%r13), %r15d",
            "sub %r14d, %r15d",
            "cmp $20, %r15d",
            "jb 2b",
            for_each!(integer "mov %\\r, 8 * .Ln(%r12)"),
            for_each!(vector "movq %xmm\\n, 128 + 8 * \\n(%r12)"),
            for_each!(vector "mov 8 * \\n - 128(%rsp), %rax; mov %rax, 272 + 8 * \\n(%r12)"),
            "cld",
            "fistpq 256(%r12)",
            "stmxcsr 264(%r12)",
            "ldmxcsr 268(%r12)",
            in("r12") &raw mut seen,
            in("r13") TICKS.as_ptr(),
            out("r14") _,
            out("r15") _,
            clobber_abi("C"),
            options(att_syntax),
        );
    }
    node.stop_timer();
    assert!(seen.integers[..9].iter().copied().eq(100..109), "{:?}", seen.integers);
    assert!(seen.vectors.into_iter().eq(200..216), "{:?}", seen.vectors);
    assert!(seen.red_zone.into_iter().eq(300..316), "{:?}", seen.red_zone);
    assert_eq!((seen.x87, seen.mxcsr[0]), (1, MXCSR));
    Ok(())
}
