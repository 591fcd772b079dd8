//! From a loader to Rust.
//!
//! The first core enters by the PVH protocol: in 32-bit protected mode, with flat segments and no
//! paging. The second wakes in real mode, in a copy of the trampoline. Both go on to 64-bit mode.
//!
//! Invariant: core 0 clears `.bss` before it runs Rust code, and starts core 1 only after that. The
//! page at [`TRAMPOLINE`] is RAM that nothing else uses.
#![expect(unsafe_code, reason = "start-up code")]

use core::arch::global_asm;
use core::ptr::with_exposed_provenance_mut;
use core::sync::atomic::{AtomicU32, Ordering};

use super::{apic, devices, paging, segments, trap};
use crate::{node, stacks, uart};

/// A page that real mode can reach, below the image.
const TRAMPOLINE: usize = 0x8000;
/// `CR0`: protection, a floating-point unit that reports its own errors, and paging. Caches are on.
const CONTROL_0: u32 = 1 | 1 << 1 | 1 << 4 | 1 << 5 | 1 << 16 | 1 << 31;
/// `CR4`: 64-bit page tables, and SSE with its exceptions. AVX stays off.
const CONTROL_4: u32 = 1 << 5 | 1 << 9 | 1 << 10;

/// Not zero once a core has taken the place of the second.
static SECOND: AtomicU32 = AtomicU32::new(0);

global_asm!(
    r#"
    .section .note.pvh, "a", @note
    .balign 4
    .long 4, 8, 18                  # XEN_ELFNOTE_PHYS32_ENTRY
    .asciz "Xen"
    .quad _start

    .section .text.start, "ax"
    .global _start, __rma_trampoline, __rma_trampoline_end
    .code32
_start:
    cli
    cld
    mov $__bss_start, %edi
    mov $__bss_end, %ecx
    sub %edi, %ecx
    shr $2, %ecx
    xor %eax, %eax
    rep stosl

    mov ${tables}, %edi             # the root, the directory pointers, the directories
    lea 0x1000 + {present}(%edi), %eax
    mov %eax, (%edi)
2:  add $0x1000, %eax
    mov %eax, 0x1000(%edi, %ecx, 8)
    inc %ecx
    cmp ${directories}, %ecx
    jb 2b
    mov ${present} + {large}, %eax
    xor %ecx, %ecx
2:  mov %eax, 0x2000(%edi, %ecx, 8)
    add ${large_page}, %eax
    inc %ecx
    cmp $512 * {directories}, %ecx
    jb 2b

    lgdtl .Ldescriptors
    xor %edi, %edi                  # the core's number
    mov $__stacks, %esi             # where its stacks end
    add $__stacks_end, %esi
    shr %esi
    jmp .Llong_mode

    .code16
__rma_trampoline:
    cli
    lgdtl %cs:.Ldescriptors - __rma_trampoline
    mov $0x11, %eax                 # protection and caches on
    mov %eax, %cr0
    ljmpl ${code_32}, $.Lsecond
.Ldescriptors:
    .word {table_bytes} - 1
    .long {table}
__rma_trampoline_end:

    .code32
2:  hlt
    jmp 2b
.Lsecond:
    mov ${data}, %eax
    mov %eax, %ds
    lock btsl $0, {second}
    jc 2b
    mov $1, %edi
    mov $__stacks_end, %esi

.Llong_mode:
    mov ${control_4}, %eax
    mov %eax, %cr4
    mov ${tables}, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx           # EFER
    rdmsr
    or $1 << 8, %eax
    wrmsr
    mov ${control_0}, %eax
    mov %eax, %cr0
    ljmp ${code}, $.Lwide

    .code64
.Lwide:
    mov ${data}, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov %edi, %edi                  # clears the high halves
    mov %esi, %esi
    lea -{report_stack}(%rsi), %rsp
    fninit
    movl ${sse_default}, -4(%rsp)
    ldmxcsr -4(%rsp)
    xor %ebp, %ebp
    call {enter}
    "#,
    code = const segments::CODE,
    code_32 = const segments::CODE_32,
    control_0 = const CONTROL_0,
    control_4 = const CONTROL_4,
    data = const segments::DATA,
    directories = const paging::DIRECTORIES,
    large = const paging::LARGE,
    large_page = const paging::LARGE_PAGE,
    present = const paging::PRESENT_AND_WRITABLE,
    report_stack = const stacks::REPORT_BYTES,
    sse_default = const trap::SSE_DEFAULT,
    table_bytes = const segments::TABLE_BYTES,
    second = sym SECOND,
    table = sym segments::TABLE,
    tables = sym paging::TABLES,
    enter = sym enter,
    options(att_syntax),
);

extern "C" fn enter(core: usize, stacks_end: u32) -> ! {
    // SAFETY: each core comes here once, and the second only when the first is done with this.
    unsafe {
        segments::init_core(core, stacks_end);
        if core == 0 {
            uart::init();
            trap::init();
            paging::restrict();
        }
    }
    trap::init_core();
    apic::init_core();
    if core == 0 {
        devices::init_clock();
        apic::init();
        node::run_program()
    } else {
        node::run_tasks()
    }
}

pub(super) fn has_second_core() -> bool {
    // Relaxed: nothing is read on the strength of it.
    SECOND.load(Ordering::Relaxed) != 0
}

/// Copies the trampoline to its page, and gives that page's number.
pub(super) fn place_trampoline() -> u8 {
    unsafe extern "C" {
        static __rma_trampoline: u8;
        static __rma_trampoline_end: u8;
    }
    let start = &raw const __rma_trampoline;
    let len = (&raw const __rma_trampoline_end).addr() - start.addr();
    // SAFETY: the code is a few bytes long, and nothing else uses the page.
    unsafe { start.copy_to_nonoverlapping(with_exposed_provenance_mut(TRAMPOLINE), len) };
    super::full_barrier();
    (TRAMPOLINE >> 12) as u8
}
