//! The hooks, and opening the device.
//!
//! Invariant: there is one core, and the unit reaches RAM at the CPU's addresses. `kernel.ld`
//! reserves the unit's registers and the block that `rma-run` shares with the node.
#![expect(unsafe_code, reason = "implements `Platform`")]

use core::ops::Range;
use core::ptr::{NonNull, with_exposed_provenance_mut};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use cortex_m::{asm, interrupt};
use kernel_rma::hal::torus::{REGISTER_BYTES, Torus};
use kernel_rma::hal::{DeviceAddress, Instant, OpenError, Platform};
use kernel_rma::{Arena, Options};

use crate::{board, executor};

const RAM: Range<usize> = 0x2100_0000..0x2200_0000;
const LINE: usize = 64;
/// The byte on the serial line that wakes the model of the unit.
const WAKE_MODEL: u8 = 0xff;

/// The start of the block. Hardware needs none of it. All accesses are relaxed: only `model_asleep`
/// changes after reset, and barriers order that.
#[repr(C)]
struct Handoff {
    model_asleep: AtomicU32,
    /// 1 under `--fault non-coherent`.
    cache: AtomicU32,
    _unused: [AtomicU32; 12],
    /// How far the unit's own copy of RAM lies past the CPU's, or zero if it has none.
    cache_distance: AtomicU32,
}

unsafe extern "C" {
    safe static unit_registers: [AtomicU32; REGISTER_BYTES / 4];
    safe static handoff: Handoff;
}

/// The hooks.
pub struct Mps2;

/// Joins the job.
pub fn open(arena: &mut Arena, options: Options) -> Result<Torus<Mps2>, OpenError> {
    static OPENED: AtomicBool = AtomicBool::new(false);
    // Relaxed: it only picks the first caller.
    if OPENED.swap(true, Relaxed) {
        return Err(OpenError::Busy);
    }
    // SAFETY: the page is the unit's for good, and this is the only `open`.
    unsafe { Torus::open(Mps2, NonNull::from(&unit_registers).cast(), arena, options) }
}

fn lines(address: usize, len: usize) -> impl Iterator<Item = usize> {
    (address / LINE * LINE..address + len).step_by(LINE).filter(move |_| len != 0)
}

/// QEMU has no cache, so this stands where a Cortex-M7 writes a line's address to `DCCMVAC`, or
/// with `to_unit` false to `DCIMVAC`.
///
/// # Safety
///
/// What the line's other copy holds is not needed.
unsafe fn move_line(line: usize, to_unit: bool) {
    let distance = handoff.cache_distance.load(Relaxed) as usize;
    let [cpu, unit] = [line, line + distance].map(with_exposed_provenance_mut::<[u32; LINE / 4]>);
    let (to, from) = if to_unit { (unit, cpu) } else { (cpu, unit) };
    if distance != 0 {
        // SAFETY: both copies are RAM, and the caller gives the old contents up.
        unsafe { to.write_volatile(from.read_volatile()) };
    }
}

// SAFETY: RAM is not translated, and `dmb` orders memory and devices alike.
unsafe impl Platform for Mps2 {
    const SCATTERS: bool = false;

    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        RAM.contains(&address)
            .then(|| (DeviceAddress(address as u64), len.clamp(1, RAM.end - address)))
    }

    fn coherent(&self) -> bool {
        handoff.cache.load(Relaxed) != 1
    }

    fn clean(&self, address: usize, len: usize) {
        // SAFETY: the unit's copy of a line that the CPU writes holds nothing else.
        lines(address, len).for_each(|line| unsafe { move_line(line, true) });
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        // SAFETY: the caller gives the lines up.
        lines(address, len).for_each(|line| unsafe { move_line(line, false) });
    }

    fn release_barrier(&self) {
        asm::dmb();
    }

    fn acquire_barrier(&self) {
        asm::dmb();
    }

    fn full_barrier(&self) {
        board::full_barrier();
    }

    /// Hardware needs none of this.
    fn doorbell(&self) {
        // It pairs with the model's fence, between setting the word and its last look.
        self.full_barrier();
        if handoff.model_asleep.load(Relaxed) != 0 {
            handoff.model_asleep.store(0, Relaxed);
            self.release_barrier();
            board::send(WAKE_MODEL);
        }
    }

    fn now(&self) -> Instant {
        Instant(board::nanoseconds())
    }

    fn spins(&self) -> u32 {
        0
    }

    /// Any interrupt ends the sleep. The kernel has no timer, so a wait with a deadline polls.
    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool) {
        interrupt::free(|_| {
            if deadline == Instant::NEVER && executor::may_sleep() && still_idle() {
                asm::dsb();
                asm::wfi();
            }
        });
    }

    /// Whoever calls it has ended the one core's sleep already.
    fn wake(&self) {}
}
