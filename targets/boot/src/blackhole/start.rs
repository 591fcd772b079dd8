//! From reset to Rust. The loader has zeroed `.bss`, and starts only the first core.
#![expect(unsafe_code, reason = "start-up code")]

use core::arch::global_asm;

use crate::node;

global_asm!(
    r#"
    .section .text.start, "ax"
    .global _start, __rma_second_start
_start:
    li gp, 0
    la sp, __first_stack_end
    tail {first}
__rma_second_start:
    li gp, 1
    la sp, __second_stack_end
    tail {second}
    "#,
    first = sym first,
    second = sym second,
);

unsafe extern "C" {
    static __rma_second_start: u8;
}

/// Where the second core is to start.
pub(super) fn second_entry() -> u32 {
    (&raw const __rma_second_start).addr() as u32
}

extern "C" fn first() -> ! {
    node::run_program()
}

extern "C" fn second() -> ! {
    node::run_tasks()
}
