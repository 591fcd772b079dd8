//! A unit's list of lost nodes, and the page of it that the registers show.

use std::ops::RangeInclusive;

use kernel_rma_hal::torus::format::{LOST_PAGE_BITS, LOST_RUNS};

use super::registers::{self as reg, Registers};

#[derive(Default)]
pub(super) struct Lost {
    runs: Vec<RangeInclusive<u32>>,
    page: u32,
    /// How often the page has been turned.
    turns: u32,
}

impl Lost {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn add(&mut self, registers: &Registers, runs: Vec<RangeInclusive<u32>>) {
        self.runs.extend(runs);
        self.show(registers);
        registers.set(reg::LOSSES, self.runs.len() as u32);
    }

    /// Shows the page that the driver asks for.
    pub(super) fn turn_page(&mut self, registers: &Registers) {
        let page = registers.get(reg::LOST_PAGE) % (1 << LOST_PAGE_BITS);
        if page != self.page {
            (self.page, self.turns) = (page, self.turns.wrapping_add(1));
            registers.set(reg::LOST_SHOWN, u32::MAX);
            self.show(registers);
            registers.set(reg::LOST_SHOWN, self.turns << LOST_PAGE_BITS | page);
        }
    }

    fn show(&self, registers: &Registers) {
        let shown = self.runs.iter().skip(self.page as usize * LOST_RUNS).take(LOST_RUNS);
        for (index, run) in shown.enumerate() {
            registers.set(reg::LOST + 8 * index, *run.start());
            registers.set(reg::LOST + 8 * index + 4, *run.end());
        }
    }
}
