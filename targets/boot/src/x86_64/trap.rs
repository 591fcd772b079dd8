//! The interrupt descriptor table: an interrupt returns, and everything else is reported.
//!
//! Invariant: the timer's entry saves every register that the calling convention lets its handler
//! change, and gives the handler the default rounding modes. Every entry starts on the core's
//! stack for reports: a trap may be an overflow of the usual one, and C code has a red zone below
//! its stack pointer. The timer's entry then moves below that zone, since it may switch threads.
#![expect(unsafe_code, reason = "trap entry")]

use core::arch::{asm, global_asm};
use core::ptr::with_exposed_provenance;

use super::apic::{self, SPURIOUS_VECTOR, TIMER_VECTOR, UNIT_VECTOR, WAKE_VECTOR};
use super::{core_id, cpu, segments};
use crate::stacks::in_guard;
use crate::{TRAP_STATUS, node};

/// `MXCSR` after a reset: round to nearest, with every exception masked.
pub(super) const SSE_DEFAULT: u32 = 0x1f80;
const VECTORS: usize = SPURIOUS_VECTOR as usize + 1;
/// The distance from one vector's entry to the next.
const ENTRY_BYTES: usize = 8;
/// A bit for each exception that pushes an error code.
const HAS_ERROR_CODE: u64 = 1 << 8 | 0b11111 << 10 | 1 << 17 | 1 << 21 | 0b11 << 29;

static mut GATES: [[u64; 2]; VECTORS] = [[0; 2]; _];

global_asm!(
    r#"
    .section .text.vectors, "ax"
    .balign {entry_bytes}
    .global __rma_vectors
__rma_vectors:
    .set .Lvector, 0
    .rept {vectors}
        .if .Lvector == {timer} || .Lvector == {unit}
            jmp .Ltimer
        .elseif .Lvector == {wake}
            jmp .Lwake
        .elseif .Lvector == {spurious}
            iretq
        .else
            push $.Lvector
            jmp .Lreport
        .endif
        .balign {entry_bytes}
        .set .Lvector, .Lvector + 1
    .endr

.Lreport:
    mov %rsp, %rdi
    mov %rbp, %rsi
    and $-16, %rsp
    cld
    call {report}

.Lwake:
    push %rax
    mov ${end_of_interrupt}, %eax
    movl $0, (%rax)
    pop %rax
    iretq

.Ltimer:
    push %rax
    mov 32(%rsp), %rax              # the interrupted stack pointer
    sub $128, %rax
    and $-16, %rax
    xchg %rax, %rsp
    .irp offset, 40, 32, 24, 16, 8, 0
        pushq \offset(%rax)         # the processor's five words, and rax
    .endr
    .irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        push %\register
    .endr
    sub $512 + 16, %rsp
    fxsave64 (%rsp)
    fninit
    movl ${sse_default}, 512(%rsp)
    ldmxcsr 512(%rsp)
    cld
    call {interrupt}
    fxrstor64 (%rsp)
    add $512 + 16, %rsp
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
        pop %\register
    .endr
    iretq
    "#,
    end_of_interrupt = const apic::END_OF_INTERRUPT.0,
    entry_bytes = const ENTRY_BYTES,
    spurious = const SPURIOUS_VECTOR,
    sse_default = const SSE_DEFAULT,
    timer = const TIMER_VECTOR,
    unit = const UNIT_VECTOR,
    vectors = const VECTORS,
    wake = const WAKE_VECTOR,
    interrupt = sym apic::interrupt,
    report = sym report,
    options(att_syntax),
);

/// Writes the table.
///
/// # Safety
///
/// No core has loaded it yet.
pub(super) unsafe fn init() {
    const PRESENT_INTERRUPT_GATE: u64 = 0x8e << 40;
    unsafe extern "C" {
        static __rma_vectors: u8;
    }
    let gate = |vector: usize| {
        let entry = ((&raw const __rma_vectors).addr() + vector * ENTRY_BYTES) as u64;
        let stack = u64::from(segments::REPORT_STACK) << 32;
        let kind = u64::from(segments::CODE) << 16 | stack | PRESENT_INTERRUPT_GATE;
        [entry & 0xffff | kind | entry >> 16 << 48, entry >> 32]
    };
    // SAFETY: nothing reads it yet, as the caller says.
    unsafe { GATES = core::array::from_fn(gate) };
}

pub(super) fn init_core() {
    #[repr(C, packed)]
    struct Pointer(u16, *const [[u64; 2]; VECTORS]);
    let pointer = Pointer(16 * VECTORS as u16 - 1, &raw const GATES);
    // SAFETY: the first core has written the table, which lasts for good.
    unsafe { asm!("lidt [{}]", in(reg) &raw const pointer, options(nostack)) }
}

/// Where the function with this frame pointer returns to, or zero if that is not a frame.
fn return_address(frame: usize) -> usize {
    let (ram, slot) = (node::mapped_ram(), frame.wrapping_add(8));
    let in_ram = ram.as_flattened().iter().any(|bank| bank.contains(&slot));
    let readable = slot.is_multiple_of(8) && in_ram && !in_guard(slot);
    // SAFETY: the word is aligned, and in RAM that is mapped.
    if readable { unsafe { with_exposed_provenance::<usize>(slot).read_volatile() } } else { 0 }
}

extern "C" fn report(pushed: *const usize, frame: usize) -> ! {
    const PAGE_FAULT: usize = 14;
    const WRITE: usize = 1 << 1;
    // SAFETY: the entry has pushed the vector, and the processor the words above it.
    let (vector, error, [pc, _, _, stack]) = unsafe {
        let vector = pushed.read();
        let extra = (HAS_ERROR_CODE >> vector & 1) as usize;
        let error = if extra == 0 { 0 } else { pushed.add(1).read() };
        (vector, error, pushed.add(1 + extra).cast::<[usize; 4]>().read())
    };
    let address = if vector == PAGE_FAULT { cpu::fault_address() } else { pc };
    let name = match vector {
        PAGE_FAULT if in_guard(address) => "stack overflow",
        PAGE_FAULT if address == pc => "instruction access fault",
        PAGE_FAULT if error & WRITE != 0 => "store access fault",
        PAGE_FAULT => "load access fault",
        0 => "division error",
        2 => "non-maskable interrupt",
        3 => "breakpoint",
        6 => "illegal instruction",
        8 => "double fault",
        12 | 13 => "general protection fault",
        16 | 19 => "floating-point exception",
        18 => "machine check",
        _ => "unexpected cause",
    };
    let (core, return_address) = (core_id(), return_address(frame));
    node::fail(
        TRAP_STATUS,
        format_args!(
            "trap on core {core}: {name}, address {address:#x} (vector {vector}, \
             error {error:#x}, pc {pc:#x}, ra {return_address:#x}, sp {stack:#x})"
        ),
    )
}
