//! Taking over a unit in whatever state an earlier boot has left it.
//!
//! ```text
//! driver:  COMMAND = the next even number, barrier, RESET = a new ticket
//! unit:    leaves its job, drops what it still had to send, STATE = COMMAND, RESET_DONE = RESET
//! ```
//!
//! Invariant: none of the registers that are written here names any memory.
#![expect(unsafe_code, reason = "takes the unit's registers on trust")]

use core::ptr::NonNull;

use super::open::{PATIENCE, check_version};
use super::registers::Registers;
use crate::{OpenError, Platform};

/// Quiets a unit that may still run a job from before the CPU's reboot, and lowers its interrupt.
/// It then touches no memory, and [`Torus::open`](super::Torus::open) joins the job after that one.
///
/// Until then the unit may write to the old job's rings and regions, so call this early.
///
/// # Safety
///
/// `registers` is aligned, and [`REGISTER_BYTES`](super::REGISTER_BYTES) from there stay mapped and
/// uncached for ever. No device or queue that was opened on them is used from now on.
pub unsafe fn reset(platform: &impl Platform, registers: NonNull<u8>) -> Result<(), OpenError> {
    // SAFETY: the caller keeps the aligned registers mapped for ever.
    let registers = unsafe { Registers::at(registers) };
    check_version(registers)?;
    let (ticket, deadline) = (registers.start_reset(platform), platform.now().after(PATIENCE));
    loop {
        let late = platform.now() >= deadline;
        if registers.reset_done.get() == ticket {
            break;
        } else if late {
            return Err(OpenError::TimedOut);
        }
        platform.relax();
    }
    // Pairs with the unit's barrier between its last access and `RESET_DONE`.
    platform.acquire_barrier();
    registers.clear_interrupt();
    Ok(())
}

impl Registers {
    /// Asks for a reset, and gives the value that `RESET_DONE` has once it is over.
    pub fn start_reset(&self, platform: &impl Platform) -> u32 {
        let ticket = self.reset.get().wrapping_add(1);
        self.note.iter().for_each(|word| word.set(0));
        self.command.set(self.command.get().wrapping_add(1) & !1);
        // Pairs with the unit's barrier after it reads `RESET`.
        platform.release_barrier();
        self.reset.set(ticket);
        platform.doorbell();
        ticket
    }
}
