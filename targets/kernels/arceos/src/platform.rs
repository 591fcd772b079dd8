//! All that ties kernel-rma to ArceOS: the hooks, the unit's interrupt, and opening the device.
//!
//! Invariant: ArceOS runs on one core, never moves a mapped page, and maps the unit's two
//! sections as a device. The unit reaches all of RAM, coherently, at its physical addresses.
#![expect(unsafe_code, reason = "implements `Platform`")]

use alloc::vec::Vec;
use core::future::poll_fn;
use core::mem;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, Ordering};
use core::task::{Poll, Waker};

use axstd::os::arceos::modules::axhal::paging::MappingFlags;
use axstd::os::arceos::modules::axtask::future::{block_on, timeout};
use axstd::os::arceos::modules::{axhal, axtask};
use kernel_rma::hal::torus::{REGISTER_BYTES, Torus, clear_interrupt};
use kernel_rma::hal::{DeviceAddress, Instant, OpenError, Platform};
use kernel_rma::{Arena, Options};
use kspin::SpinNoIrq;

use crate::arch;

/// The byte on the serial line that wakes the model of the unit.
const WAKE_MODEL: u8 = 0xff;

unsafe extern "C" {
    pub safe static rma_registers: [AtomicU32; REGISTER_BYTES / 4];
    safe static rma_model_asleep: AtomicU32;
}

/// The threads that are in [`ArceOs::idle`].
static SLEEPERS: SpinNoIrq<Vec<Waker>> = SpinNoIrq::new(Vec::new());

/// The hooks.
pub struct ArceOs;

/// Takes the unit's interrupt, and joins the job.
pub fn open(arena: &mut Arena, options: Options) -> Result<Torus<ArceOs>, OpenError> {
    // An interrupt has one handler, so only the first caller gets past this.
    if !arch::attach(on_interrupt) {
        return Err(OpenError::Busy);
    }
    // SAFETY: the module's invariant, and this is the only `open`.
    unsafe { Torus::open(ArceOs, NonNull::from(&rma_registers).cast(), arena, options) }
}

/// Under `rma-run`, any byte that the UART receives is the unit's interrupt.
fn on_interrupt() {
    while axhal::console::read_bytes(&mut [0; 16]) > 0 {}
    // SAFETY: `rma_registers` is the unit's page, which ArceOS keeps mapped as a device.
    unsafe { clear_interrupt(NonNull::from(&rma_registers).cast()) };
    ArceOs.wake();
}

/// Stops QEMU. ArceOS's own exit takes no status.
pub fn exit(status: u8) -> ! {
    arch::report_exit(status);
    loop {
        axhal::asm::halt();
    }
}

// SAFETY: the module's invariant. Each fence covers both memory and devices.
unsafe impl Platform for ArceOs {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        let found = axmm::kernel_aspace().lock().page_table().query(address.into());
        let (physical, flags, page) = found.ok()?;
        let rest_of_page = page as usize - page.align_offset(address);
        (flags.contains(MappingFlags::WRITE) && !flags.contains(MappingFlags::DEVICE))
            .then(|| (DeviceAddress(physical.as_usize() as u64), len.clamp(1, rest_of_page)))
    }

    fn release_barrier(&self) {
        arch::release_barrier();
    }

    fn acquire_barrier(&self) {
        arch::acquire_barrier();
    }

    fn full_barrier(&self) {
        arch::full_barrier();
    }

    /// Hardware needs none of this.
    fn doorbell(&self) {
        self.full_barrier();
        // Relaxed, both: the first barrier pairs with the model's, between setting the word and its
        // last look. The second puts the store before the byte, after which the word is set again.
        if rma_model_asleep.load(Ordering::Relaxed) != 0 {
            rma_model_asleep.store(0, Ordering::Relaxed);
            self.release_barrier();
            axhal::console::write_bytes(&[WAKE_MODEL]);
        }
    }

    fn now(&self) -> Instant {
        Instant(axhal::time::monotonic_time_nanos())
    }

    /// Threads are not preempted, and the one that holds a lock may be waiting for its turn.
    fn relax(&self) {
        axtask::yield_now();
    }

    fn spins(&self) -> u32 {
        0
    }

    /// Blocks the thread, not the core.
    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool) {
        let mut slept = false;
        let woken = poll_fn(|task| {
            // The lock masks interrupts, so no wake falls between the look and the push.
            let mut sleepers = SLEEPERS.lock();
            if mem::replace(&mut slept, true) || !still_idle() {
                return Poll::Ready(());
            }
            sleepers.push(task.waker().clone());
            Poll::Pending
        });
        let limit = (deadline != Instant::NEVER).then(|| deadline.since(self.now()));
        // The caller looks at the clock itself.
        let _elapsed = block_on(timeout(limit, woken));
    }

    fn wake(&self) {
        SLEEPERS.lock().drain(..).for_each(Waker::wake);
    }
}
