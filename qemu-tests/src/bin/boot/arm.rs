//! Cases whose instructions both Arm architectures spell alike.
//!
//! Invariant: the assembly declares all that it changes, or traps and never comes back.
#![expect(unsafe_code, reason = "provokes traps")]

use core::arch::asm;
use core::sync::atomic::{AtomicBool, Ordering};

use kernel_rma_boot::Node;
use kernel_rma_hal::Environment;
use qemu_tests::Outcome;

use crate::arch::{NOWHERE, restart_as_a_careless_loader};

fn load(address: usize) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("ldr {0}, [{0}]", inout(reg) address => _) };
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
    node.spawn(&|| unsafe { asm!("str {0}, [{0}]", in(reg) NOWHERE) })?;
    node.join();
    Ok(())
}

pub(crate) fn an_illegal_instruction_is_reported(_: &mut Node) -> Outcome {
    // SAFETY: it traps.
    unsafe { asm!("udf #0") };
    Ok(())
}

pub(crate) fn instructions_are_counted_exactly(node: &mut Node) -> Outcome {
    crate::sleep::the_clock_counts_instructions(node.board(), |turns| {
        // SAFETY: it only counts down.
        unsafe { asm!("2: subs {0}, {0}, #1", "bne 2b", inout(reg) turns => _) }
    })
}

pub(crate) fn a_loader_may_leave_interrupts_on(node: &mut Node) -> Outcome {
    // It is in `.data`, which a restart leaves as it is. Relaxed: one core.
    static FIRST_RUN: AtomicBool = AtomicBool::new(true);
    if FIRST_RUN.swap(false, Ordering::Relaxed) {
        restart_as_a_careless_loader();
    }
    crate::start::every_interrupt_arrives(node)?;
    // A source that stays pending would end every sleep at once.
    assert!(crate::sleep::sleep_for(node.board(), core::time::Duration::from_millis(100)) <= 5);
    Ok(())
}
