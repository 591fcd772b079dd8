//! A cache that the unit does not see, played by the node itself, since QEMU has none.
//!
//! If the launcher is asked for it, the unit has a copy of RAM of its own, which the CPU finds at a
//! distance from its own. Only cleaning and invalidating move lines between the two.
//!
//! Invariant: where the launcher has given a distance, that copy exists and holds no Rust value.
#![expect(unsafe_code, reason = "copies lines between the two copies of RAM")]

use core::ptr::with_exposed_provenance_mut;

use kernel_rma_hal::torus::format::LINE;
use spin::mutex::SpinMutex;

use super::{memory, setup};
use crate::arch::Masked;
use crate::handoff::{Header, cache};

/// The cores share the cache, so one must not write a line back over what another has just cleaned.
static MOVING: SpinMutex<()> = SpinMutex::new(());

/// Whether the node is to call itself non-coherent.
#[inline]
pub(super) fn is_declared() -> bool {
    setup::cache() == cache::DECLARED
}

/// Copies the lines that cover a range to the unit's side, or from there.
///
/// # Safety
///
/// `header` is the node's. What the lines lose is not needed.
#[inline(never)]
pub(super) unsafe fn copy_lines(header: &Header, address: usize, len: usize, to_unit: bool) {
    // SAFETY: it adds `cache::SECTION`, which is not loaded, and no instruction.
    unsafe {
        core::arch::asm!(".pushsection .rma.cache, \"\", %progbits", ".byte 0", ".popsection")
    };
    let distance = setup::cache_distance();
    let Some(bank) = memory::dma_bank(header, address).filter(|_| distance != 0 && len != 0) else {
        return;
    };
    let end = address.saturating_add(len).min(bank.end).next_multiple_of(LINE);
    let (from, to) = if to_unit { (0, distance) } else { (distance, 0) };
    let masked = Masked::new();
    let moving = MOVING.lock();
    for word in (address - address % LINE..end).step_by(size_of::<usize>()) {
        let at = |copy: usize| with_exposed_provenance_mut::<usize>(word + copy);
        // SAFETY: the word is aligned and lies in both copies, and the caller gives the old one up.
        unsafe { at(to).write_volatile(at(from).read_volatile()) };
    }
    drop((moving, masked));
}
