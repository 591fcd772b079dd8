//! Start-up in the conditions that real processors and loaders bring.

use kernel_rma_boot::Node;
use qemu_tests::Outcome;

use crate::sleep;

#[cfg(not(target_arch = "x86_64"))]
#[expect(unsafe_code, reason = "a symbol of the start-up code")]
pub(crate) fn the_vectors_are_aligned_for_any_core(_: &mut Node) -> Outcome {
    unsafe extern "C" {
        static __rma_vectors: u8;
    }
    let address = core::hint::black_box(&raw const __rma_vectors).addr();
    assert!(address.is_multiple_of(crate::arch::VECTOR_ALIGNMENT), "they lie at {address:#x}");
    Ok(())
}

/// The timer's interrupt, each core's signal to the other, and the unit's interrupt on each core.
pub(crate) fn every_interrupt_arrives(node: &mut Node) -> Outcome {
    sleep::a_sleep_lasts_until_its_deadline(node)?;
    sleep::harts_wake_each_other(node)?;
    sleep::the_timer_ticks_until_it_is_stopped(node)?;
    sleep::the_unit_wakes_a_task_while_the_program_is_busy(node)
}
