//! Reading the unit's list of lost nodes, of which the registers show one page at a time.
//!
//! ```text
//! driver:  LOST_PAGE = the page that it wants
//! unit:    LOST_SHOWN = all ones, barrier, writes LOST, barrier, LOST_SHOWN = page and a new count
//! ```
//!
//! Another core may turn the page meanwhile, so a run counts only if `LOST_SHOWN` stood still.

use super::format::{LOST_PAGE_BITS, LOST_RUNS};
use super::registers::{Input, Registers};
use crate::Platform;

impl Registers {
    /// The first and last rank of run `index`, which is below `LOSSES`. `None` means that the unit
    /// has been asked to turn the page, and the caller is to try again.
    #[inline]
    pub fn lost_run(&self, platform: &impl Platform, index: usize) -> Option<[u32; 2]> {
        let (page, shown) = ((index / LOST_RUNS) as u32, self.lost_shown.get());
        // Both pair with the unit's barriers between `LOST` and `LOSSES` or `LOST_SHOWN`.
        platform.acquire_barrier();
        let run = self.lost[index % LOST_RUNS].each_ref().map(Input::get);
        platform.acquire_barrier();
        if shown % (1 << LOST_PAGE_BITS) == page && self.lost_shown.get() == shown {
            return Some(run);
        }
        self.lost_page.set(page);
        platform.doorbell();
        None
    }
}
