//! The hooks that the torus driver needs: addresses, barriers, the doorbell and sleep.
//!
//! A core that goes to sleep sets its bit in `SLEEPERS`, fences and looks once more. Whoever wakes
//! it fences, reads the bits and sends a signal, which stays pending until its core has slept. The
//! unit has one interrupt for all cores, so the core that clears it wakes the others.
//!
//! Invariant: addresses are not translated, or map to themselves, and the unit reaches RAM at the
//! CPU's addresses. It reaches all of it, coherently, unless the board's description says otherwise.
//! With the feature `emulated-cache` it may have a copy instead, which the cache hooks keep in step.
#![expect(unsafe_code, reason = "implements `Platform`")]

use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;
use core::time::Duration;
use kernel_rma_hal::atomic::{AtomicU32, AtomicUsize, Ordering};

use kernel_rma_hal::torus::{Place, clear_interrupt};
use kernel_rma_hal::{DeviceAddress, Instant, Platform};

use super::console::Console;
#[cfg(feature = "emulated-cache")]
use super::emulated_cache;
use super::{memory, setup, timer};
use crate::arch;
use crate::handoff::Header;

/// One bit for each core that is in [`idle`].
static SLEEPERS: AtomicU32 = AtomicU32::new(0);
/// The id of the thread that runs on the first core. The second core's is 1.
static FIRST_CORE_THREAD: AtomicUsize = AtomicUsize::new(2);

/// The [`Platform`] of a bare-metal node.
#[derive(Clone, Copy, Debug)]
pub struct Board {
    pub(super) header: &'static Header,
}

/// What any core can ask of its node.
impl Board {
    /// The program's arguments, without its name. In memory, a zero byte follows each.
    pub fn arguments(&self) -> impl Iterator<Item = &'static str> + use<> {
        setup::facts().into_iter().flat_map(|(_, [arguments, _])| arguments)
    }

    /// The `NAME=VALUE` entries of the environment. In memory, a zero byte follows each.
    pub fn environment(&self) -> impl Iterator<Item = &'static str> + use<> {
        setup::facts().into_iter().flat_map(|(_, [_, environment])| environment)
    }

    /// The addresses of RAM: of the bank that holds the image, if there are several.
    pub fn memory(&self) -> Range<usize> {
        setup::bank(self.header, 0)
    }

    /// The addresses of each bank of RAM.
    pub fn banks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let header = self.header;
        (0..setup::BANKS).map(move |number| setup::bank(header, number))
    }

    /// The DMA unit's registers, for a program that does not open the node's device.
    pub fn registers(&self) -> NonNull<u8> {
        setup::registers()
    }

    /// Where the board's description, if the image was built from one, puts this node. It stops a
    /// node whose straps name no node of the machine.
    pub fn place(&self) -> Option<Place> {
        setup::place()
    }

    /// How long that description has a node wait for the others to start.
    pub fn wait_for_peers(&self) -> Option<Duration> {
        setup::WAIT
    }

    /// The calling core, of which the program's is number 0.
    #[inline]
    pub fn core(&self) -> usize {
        arch::core_id()
    }

    /// For a program that runs several threads on the first core: says which runs from now on, by a
    /// number above 1 that no other has. The program itself starts as 2.
    pub fn set_thread_id(&self, id: usize) {
        // Relaxed: see `thread_id`.
        FIRST_CORE_THREAD.store(id, Ordering::Relaxed);
    }

    /// Prints one line on the console.
    pub fn print(&self, line: fmt::Arguments<'_>) {
        Console::lock().line(line);
    }

    /// Sends bytes to the console as they are.
    pub fn write(&self, bytes: &[u8]) {
        Console::lock().write(bytes);
    }
}

// SAFETY: the unit sees the banks that `translate` takes at the CPU's addresses. The barriers and the
// cache maintenance are the architecture's, for memory and devices.
unsafe impl Platform for Board {
    const SCATTERS: bool = false;

    #[inline]
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        let bank = memory::dma_bank(self.header, address)?;
        Some((DeviceAddress(address as u64), len.clamp(1, bank.end - address)))
    }

    #[cfg(any(feature = "board", feature = "emulated-cache"))]
    #[inline]
    fn coherent(&self) -> bool {
        core::cfg_select! {
            feature = "emulated-cache" => setup::COHERENT && !emulated_cache::is_declared(),
            _ => setup::COHERENT,
        }
    }

    #[cfg(any(feature = "board", feature = "emulated-cache"))]
    fn clean(&self, address: usize, len: usize) {
        #[cfg(feature = "board")]
        if !setup::COHERENT {
            arch::cache::clean(address, len);
        }
        #[cfg(feature = "emulated-cache")]
        // SAFETY: the unit's copy of a line that the CPU writes holds nothing else.
        unsafe {
            emulated_cache::copy_lines(self.header, address, len, true);
        }
    }

    #[cfg(any(feature = "board", feature = "emulated-cache"))]
    unsafe fn invalidate(&self, address: usize, len: usize) {
        #[cfg(feature = "board")]
        if !setup::COHERENT {
            // SAFETY: the caller gives the lines up.
            unsafe { arch::cache::invalidate(address, len) };
        }
        #[cfg(feature = "emulated-cache")]
        // SAFETY: the caller gives the lines up.
        unsafe {
            emulated_cache::copy_lines(self.header, address, len, false);
        }
    }

    #[inline(always)]
    fn release_barrier(&self) {
        arch::release_barrier();
    }

    #[inline(always)]
    fn acquire_barrier(&self) {
        arch::acquire_barrier();
    }

    #[inline(always)]
    fn full_barrier(&self) {
        arch::full_barrier();
    }

    #[inline(always)]
    fn doorbell(&self) {
        setup::doorbell();
    }

    #[inline]
    fn thread_id(&self) -> usize {
        // Relaxed: only the first core changes it, and only that core reads it.
        if self.core() == 0 { FIRST_CORE_THREAD.load(Ordering::Relaxed) } else { 1 }
    }

    #[inline]
    fn now(&self) -> Instant {
        arch::now()
    }

    #[inline]
    fn spins(&self) -> u32 {
        self.header.spins.get()
    }

    #[inline]
    fn relax(&self) {
        arch::relax();
    }

    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool) {
        idle(deadline, still_idle);
    }

    fn wake(&self) {
        wake();
    }
}

pub(super) fn idle(deadline: Instant, still_idle: &dyn Fn() -> bool) {
    let masked = arch::Masked::new();
    let bit = 1 << arch::core_id();
    // Relaxed: the barrier pairs with the one in `wake`.
    SLEEPERS.fetch_or(bit, Ordering::Relaxed);
    arch::full_barrier();
    if still_idle() {
        let tick = timer::next_tick(&masked);
        arch::set_alarm(deadline.min(tick));
        arch::sleep(&masked);
        arch::set_alarm(tick);
        arch::clear_signal();
    }
    // Relaxed: a bit that is seen late costs one needless signal.
    SLEEPERS.fetch_and(!bit, Ordering::Relaxed);
    if arch::take_unit_interrupt() {
        // The line is a level, and a core that sleeps outside the driver must lower it too.
        // SAFETY: the unit that has interrupted has its registers there.
        unsafe { clear_interrupt(setup::registers()) };
        wake();
    }
    // What a signal announced is read only after the signal is cleared.
    arch::full_barrier();
}

pub(crate) fn wake() {
    arch::full_barrier();
    // Relaxed: the barrier pairs with the first one in `idle`.
    let sleepers = SLEEPERS.load(Ordering::Relaxed);
    (0..arch::CORES).filter(|core| sleepers >> core & 1 != 0).for_each(arch::signal);
}
