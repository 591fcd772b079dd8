//! Reading the unit's list of lost nodes, of which the registers show one page at a time.
//!
//! ```text
//! driver:  LOST_PAGE = the page that it wants
//! unit:    LOST_SHOWN = all ones, barrier, writes LOST, barrier, LOST_SHOWN = page and a new count
//! ```
//!
//! Another core may turn the page meanwhile, so a run counts only if `LOST_SHOWN` stood still.

use super::format::{LOST_PAGE_BITS, LOST_RUNS};
use super::registers::Registers;
use crate::Platform;

impl Registers {
    /// The first and last rank of run `index`, which the caller has just found to be below `LOSSES`.
    /// Or else the page that the caller is to write to `LOST_PAGE`, before it tries again.
    #[inline(always)]
    pub fn lost_run(&self, platform: &impl Platform, index: usize) -> Result<(u32, u32), u32> {
        let (page, shown) = ((index / LOST_RUNS) as u32, self.lost_shown.get());
        let [first, last] = &self.lost[index % LOST_RUNS];
        // Both pair with the unit's barriers between `LOST` and `LOSSES` or `LOST_SHOWN`.
        platform.acquire_barrier();
        let run = (first.get(), last.get());
        platform.acquire_barrier();
        let is_good = shown % (1 << LOST_PAGE_BITS) == page && self.lost_shown.get() == shown;
        if is_good { Ok(run) } else { Err(page) }
    }
}
