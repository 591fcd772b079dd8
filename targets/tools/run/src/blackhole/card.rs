//! A card, through one window of its PCI BAR that the vendor's kernel driver lends.
//!
//! This file has never met a card.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kernel_rma_blackhole::Coordinates;
use kernel_rma_boot::tile::{WALL_CLOCK, reset};
use luwen_kmd::{PciDevice, PossibleTlbAllocation, Power, Tlb};

use super::chip::Chip;

const BLACKHOLE: u16 = 0xb140;
const WINDOW_BYTES: u64 = 2 << 20;
/// `NIU_CFG_0` of NoC 0, and its bit for coordinate translation (`MemoryMap.md`).
const NIU_CFG_0: u32 = 0xffb2_0100;
const TRANSLATES: u32 = 1 << 14;
/// Its bit that puts a queue before the request initiators, which the driver does not expect.
const QUEUES_REQUESTS: u32 = 1 << 16;
/// A mask written here clears those transaction IDs' counters of outstanding requests (`Counters.md`).
const CLEAR_OUTSTANDING: u32 = 0xffb2_0060;
/// `NOC_AT_LEN_BE_1` of each request initiator, which is the upper half of a request's length.
const UPPER_LENGTHS: [u32; 4] = [0xffb2_0024, 0xffb2_0824, 0xffb2_1024, 0xffb2_1824];

pub(super) struct Card {
    device: PciDevice,
    window: PossibleTlbAllocation,
}

fn target(tile: Coordinates, address: u32) -> Tlb {
    let (x_end, y_end) = tile.xy();
    Tlb { local_offset: address.into(), x_end, y_end, ..Tlb::default() }
}

impl Card {
    pub(super) fn open(number: usize) -> Result<Self> {
        let device =
            PciDevice::open(number).with_context(|| format!("cannot open card {number}"))?;
        ensure!(device.physical.device_id == BLACKHOLE, "card {number} is not a Blackhole");
        device.set_power_state(Power::High)?;
        let window = PossibleTlbAllocation::Allocation(device.allocate_tlb(WINDOW_BYTES)?);
        let mut card = Self { device, window };
        // Only translation moves the columns that are fused off behind all others.
        let translates = card.read_word(Coordinates::new(1, 2), NIU_CFG_0)? & TRANSLATES != 0;
        ensure!(translates, "card {number}'s firmware has not enabled coordinate translation");
        card.quiet()?;
        Ok(card)
    }

    /// Stops every tile, and clears what the card's last user may have left in its NIU. A soft reset
    /// of the cores does not reach that.
    fn quiet(&mut self) -> Result<()> {
        let tiles: Vec<Coordinates> = Coordinates::all().take(self.tiles()? as usize).collect();
        for &tile in &tiles {
            self.write_word(tile, reset::REGISTER, reset::HOLD_ALL)?;
        }
        // Requests that are under way end meanwhile.
        sleep(Duration::from_millis(1));
        for &tile in &tiles {
            let configuration = self.read_word(tile, NIU_CFG_0)?;
            self.write_word(tile, NIU_CFG_0, configuration & !QUEUES_REQUESTS)?;
            // `write` would read the register back, and this one is write-only.
            let every_id = 0xffff_u32.to_le_bytes();
            self.device.noc_write(&self.window, target(tile, CLEAR_OUTSTANDING), &every_id)?;
            for register in UPPER_LENGTHS {
                self.write_word(tile, register, 0)?;
            }
        }
        Ok(())
    }
}

impl Chip for Card {
    fn name(&self) -> String {
        format!("on card {}", self.device.id)
    }

    fn read(&mut self, tile: Coordinates, address: u32, bytes: &mut [u8]) -> Result<()> {
        Ok(self.device.noc_read(&self.window, target(tile, address), bytes)?)
    }

    fn write(&mut self, tile: Coordinates, address: u32, bytes: &[u8]) -> Result<()> {
        self.device.noc_write(&self.window, target(tile, address), bytes)?;
        // PCI Express posts writes, and a read waits for them.
        self.read_word(tile, address & !3).map(drop)
    }

    fn run(&mut self) -> Result<()> {
        sleep(Duration::from_millis(1));
        Ok(())
    }

    fn nanoseconds_per_tick(&mut self) -> Result<f64> {
        let tile = Coordinates::new(1, 2);
        let (first, start) = (self.read_word(tile, WALL_CLOCK)?, Instant::now());
        sleep(Duration::from_millis(50));
        let ticks = self.read_word(tile, WALL_CLOCK)?.wrapping_sub(first);
        ensure!(ticks > 0, "the clock of the card's tiles stands still");
        Ok(start.elapsed().as_nanos() as f64 / f64::from(ticks))
    }
}
