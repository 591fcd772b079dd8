//! Finds the first thing that is wrong with a board's torus DMA unit.
//!
//! The test runs the [`Step`]s, each of which relies only on those before it. It drives
//! the registers itself, with no runtime in between, needs nothing of other nodes' CPUs, and gives
//! every wait a deadline. The crate's binary is a bare-metal image of it; a kernel that has its own
//! [`Platform`] calls [`run`].

#![no_std]

mod failure;
mod memory;
mod mismatch;
mod settings;
mod steps;
mod unit;

use core::fmt;
use core::ptr::NonNull;

pub use failure::Failure;
use kernel_rma_hal::{Arena, Platform};
pub use settings::{BadArgument, Settings};
pub use steps::Step;

/// Tests the unit whose registers start at `registers`, and has `print` write a line for each result.
///
/// It takes 112 KiB from `arena`. From a smaller one it takes 34 KiB, and its longest transfer is then
/// 4 KiB and not 16. The arena must have no gaps for the unit. The test uses up one job number.
///
/// # Safety
///
/// `registers` is aligned, and [`REGISTER_BYTES`](kernel_rma_hal::torus::REGISTER_BYTES) from there
/// stay mapped and uncached for ever. No driver uses them meanwhile. A unit that is broken enough
/// can write anywhere that it reaches.
#[expect(unsafe_code, reason = "takes the unit's registers on trust")]
pub unsafe fn run(
    platform: &impl Platform,
    registers: NonNull<u8>,
    arena: &mut Arena,
    settings: &Settings,
    print: &dyn Fn(fmt::Arguments<'_>),
) -> Result<(), Failure> {
    // SAFETY: the caller keeps the registers mapped, and no driver uses them meanwhile.
    let page = unsafe { unit::RegisterPage::new(registers) };
    steps::run_all(platform, page, arena, settings, print)
}
