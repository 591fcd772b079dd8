//! A node that learns about itself from a launcher's handoff block.
//!
//! Invariant: the launcher has filled the block before reset, and from then on only the atomics
//! at its start change.
#![expect(unsafe_code, reason = "symbols of the linker script")]

use core::ops::Range;
use core::ptr::{NonNull, with_exposed_provenance};
use core::str::SplitTerminator;
use core::sync::atomic::Ordering;
use core::time::Duration;

use kernel_rma_hal::torus::Place;
use kernel_rma_hal::{Arena, OpenError};

use super::Board;
use crate::handoff::{self, Header, Live, Mailbox};
use crate::{arch, serial};

pub(crate) const CLOCK: Option<u32> = None;
#[cfg(any(target_arch = "arm", target_arch = "x86_64"))]
pub(crate) const DEVICES: &[Range<usize>] = &[];
pub(crate) const BANKS: usize = 1;
#[cfg(feature = "emulated-cache")]
pub(super) const COHERENT: bool = true;
pub(super) const HAS_SECOND_CORE: bool = true;
pub(super) const WAIT: Option<Duration> = None;

unsafe extern "C" {
    static __ram_start: u8;
    static mut __rma_registers: [u8; 4096];
    safe static __rma_handoff: Live;
    static __rma_handoff_end: u8;
}

/// The header, the arguments and the environment, if a launcher of this version wrote them.
pub(super) fn facts() -> Option<(&'static Header, [SplitTerminator<'static, char>; 2])> {
    let start = (&raw const __rma_handoff).addr() + handoff::OFFSET;
    let len = (&raw const __rma_handoff_end).addr() - start;
    // SAFETY: the linker script reserves these bytes, and nothing writes them after reset.
    Header::parse(unsafe { core::slice::from_raw_parts(with_exposed_provenance(start), len) })
}

#[cfg(feature = "emulated-cache")]
#[inline]
pub(super) fn cache() -> u32 {
    // Relaxed: the launcher wrote it before reset.
    __rma_handoff.cache.load(Ordering::Relaxed)
}

/// How far the unit's copy of RAM lies from the CPU's, or zero if it has none.
#[cfg(feature = "emulated-cache")]
pub(super) fn cache_distance() -> usize {
    // Relaxed: the launcher wrote them before reset.
    let [low, high] =
        __rma_handoff.cache_distance.each_ref().map(|half| half.load(Ordering::Relaxed));
    (u64::from(high) << 32 | u64::from(low)) as usize
}

/// All of RAM is one bank.
#[inline(always)]
pub(super) fn bank(header: &Header, _number: usize) -> Range<usize> {
    (&raw const __ram_start).addr()..usize::try_from(header.memory_end.get()).unwrap_or(usize::MAX)
}

/// The numbers of the banks that the unit reaches.
#[inline(always)]
pub(super) fn dma_banks() -> impl Iterator<Item = usize> {
    core::iter::once(0)
}

/// The banks that do not hold the image.
#[cfg(target_arch = "arm")]
pub(crate) fn other_banks() -> impl Iterator<Item = Range<usize>> {
    core::iter::empty()
}

pub(super) fn mailbox() -> Option<&'static Mailbox> {
    Some(&__rma_handoff.mailbox)
}

/// The DMA unit's register page.
pub(super) fn registers() -> NonNull<u8> {
    // SAFETY: the address of a static is not null.
    unsafe { NonNull::new_unchecked((&raw mut __rma_registers).cast()) }
}

/// Calls for the model of the unit, if it sleeps.
#[inline(always)]
pub(super) fn doorbell() {
    arch::full_barrier();
    // Relaxed: the barrier pairs with the launcher's, between setting the word and its last look.
    if __rma_handoff.model_asleep.load(Ordering::Relaxed) != 0 {
        wake_model();
    }
}

// Always: a call from the cold path would make the hot one save its registers.
#[inline(always)]
fn wake_model() {
    core::hint::cold_path();
    // Relaxed: the barrier puts it before the byte, after which the launcher sets the word again.
    __rma_handoff.model_asleep.store(0, Ordering::Relaxed);
    arch::release_barrier();
    arch::send(serial::WAKE);
}

pub(super) fn place() -> Option<Place> {
    None
}

/// The launcher has placed every node, and ends the job if one does not start.
#[inline(always)]
pub(super) fn join_machine(_: Board, _: &mut Arena) -> Result<(), OpenError> {
    Ok(())
}
