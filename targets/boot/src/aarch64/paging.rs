//! A map of every address to itself.
//!
//! With translation off all memory is a device's, where nothing is cached and atomics need not work.
//! So RAM is mapped as normal memory and the rest as devices, but for holes: the stacks' guards and
//! the page at address zero.
//!
//! Invariant: the first core writes the tables once, before any core translates.
#![expect(unsafe_code, reason = "owns the translation tables")]

use core::ops::Range;

use crate::node::{self, BANKS};
use crate::stacks::{self, GUARD_BYTES};

const PAGE_BITS: usize = 12;
const LEVEL_BITS: usize = 9;
const ADDRESS_BITS: usize = PAGE_BITS + 3 * LEVEL_BITS;

/// `MAIR_EL1`: attribute 0 is Device-nGnRE, and attribute 1 is write-back memory.
pub(super) const ATTRIBUTES: usize = 0xff04;
/// `TCR_EL1`: pages of 4 KiB, cached and shared walks, no upper half, physical addresses of 40 bits.
pub(super) const CONTROL: usize =
    (64 - ADDRESS_BITS) | 0b11_01_01 << 8 | 1 << 23 | 0b10 << 30 | 0b010 << 32;

const BLOCK: usize = 0b01;
const TABLE_OR_PAGE: usize = 0b11;
const ACCESSED: usize = 1 << 10;
/// Attribute 0, never executed.
const DEVICE: usize = ACCESSED | 0b11 << 53;
/// Attribute 1, inner shareable.
const MEMORY: usize = ACCESSED | 1 << 2 | 0b11 << 8;

#[repr(C, align(4096))]
pub(super) struct Table([usize; 1 << LEVEL_BITS]);

/// The root, and two levels below it for each end of a bank and each hole.
pub(super) static mut TABLES: [Table; 1 + 2 * (2 * BANKS + 3)] = [const { Table([0; _]) }; _];

struct Map {
    ram: [Range<usize>; BANKS],
    holes: [Range<usize>; 3],
}

impl Map {
    /// Fills the first of the `spare` tables for the addresses from `base`, with entries of
    /// `1 << bits` bytes, and gives its address.
    fn fill(&self, spare: &mut &mut [Table], base: usize, bits: usize) -> usize {
        let table = spare.split_off_first_mut().expect("each edge has its tables");
        for (index, entry) in table.0.iter_mut().enumerate() {
            let (start, end) = (base + (index << bits), base + ((index + 1) << bits));
            let holds = |range: &Range<usize>| range.start <= start && end <= range.end;
            let cuts =
                |range: &Range<usize>| range.start < end && start < range.end && !holds(range);
            let attributes = if self.ram.iter().any(holds) { MEMORY } else { DEVICE };
            *entry = if self.holes.iter().any(holds) {
                0
            } else if bits == PAGE_BITS {
                start | attributes | TABLE_OR_PAGE
            } else if self.ram.iter().chain(&self.holes).any(cuts) {
                self.fill(spare, start, bits - LEVEL_BITS) | TABLE_OR_PAGE
            } else {
                start | attributes | BLOCK
            };
        }
        (&raw const *table).expose_provenance()
    }
}

/// Writes the tables.
///
/// # Safety
///
/// It is called once, before any core translates.
pub(super) unsafe extern "C" fn prepare() {
    let [first, second] = stacks::guards().map(|guard| guard..guard + GUARD_BYTES);
    let map = Map { ram: node::ram_at_reset(), holes: [0..1 << PAGE_BITS, first, second] };
    let tables: *mut [Table] = &raw mut TABLES;
    // SAFETY: the first core calls this once, before anything else uses the tables.
    map.fill(&mut unsafe { &mut *tables }, 0, ADDRESS_BITS - LEVEL_BITS);
}
