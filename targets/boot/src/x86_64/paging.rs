//! A map of addresses to themselves.
//!
//! The start-up code maps the first 4 GiB whole, in large pages. Of those, [`restrict`] keeps the
//! first, RAM and the devices, and makes holes for the stacks' guards and the page at address zero.
//!
//! Invariant: the first core writes the tables before the second starts, and never again.
#![expect(unsafe_code, reason = "owns the page tables")]

use core::arch::asm;
use core::ops::Range;

use super::apic::{IO_APIC, LOCAL_APIC};
use super::devices::HPET;
use crate::node;
use crate::stacks::{self, GUARD_BYTES};

const ENTRIES: usize = 512;
const PAGE: usize = 4 << 10;
pub(super) const LARGE_PAGE: usize = ENTRIES * PAGE;
/// Each maps 1 GiB.
pub(super) const DIRECTORIES: usize = 4;

pub(super) const PRESENT_AND_WRITABLE: usize = 0b11;
const UNCACHED: usize = 0b11 << 3;
pub(super) const LARGE: usize = 1 << 7;

#[repr(C, align(4096))]
pub(super) struct Tables {
    root: [usize; ENTRIES],
    directory_pointers: [usize; ENTRIES],
    directories: [usize; DIRECTORIES * ENTRIES],
    /// Small pages for each large one that has a hole.
    small: [[usize; ENTRIES]; 3],
}

pub(super) static mut TABLES: Tables =
    Tables { root: [0; _], directory_pointers: [0; _], directories: [0; _], small: [[0; _]; _] };

/// # Safety
///
/// The first core calls it once, before the second starts.
pub(super) unsafe fn restrict() {
    let [first, second] = stacks::guards().map(|guard| guard..guard + GUARD_BYTES);
    let (ram, holes) = (node::mapped_ram(), [0..PAGE, first, second]);
    let own_devices = [IO_APIC, HPET, LOCAL_APIC].map(|start| start..start + PAGE);
    let tables = &raw mut TABLES;
    // SAFETY: no other code uses the tables, as the caller says.
    let Tables { directories, small, .. } = unsafe { &mut *tables };
    let mut spare = small.iter_mut();
    for (start, entry) in (0..).step_by(LARGE_PAGE).zip(directories) {
        let meets = |range: &Range<usize>| range.start < start + LARGE_PAGE && start < range.end;
        let is_device = own_devices.iter().chain(node::DEVICES).any(meets);
        let flags = PRESENT_AND_WRITABLE | if is_device { UNCACHED } else { 0 };
        let value = if holes.iter().any(meets) {
            let table = spare.next().expect("no hole crosses a large page's end");
            for (page, entry) in (start..).step_by(PAGE).zip(table.iter_mut()) {
                *entry =
                    if holes.iter().any(|hole| hole.contains(&page)) { 0 } else { page | flags };
            }
            table.as_ptr().expose_provenance() | PRESENT_AND_WRITABLE
        } else if is_device || ram.as_flattened().iter().any(meets) {
            start | flags | LARGE
        } else {
            0
        };
        // The tables are in use, so a small one is whole before an entry leads to it.
        super::cpu::release_barrier();
        *entry = value;
    }
    // SAFETY: it only drops the old translations.
    unsafe { asm!("mov {0}, cr3", "mov cr3, {0}", out(reg) _, options(nostack)) }
}
