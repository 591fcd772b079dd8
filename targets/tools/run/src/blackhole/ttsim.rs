//! The vendor's simulator, a shared library that presents the chip's PCI BARs.
//!
//! The library ends the process, with its own message, when a program does what it does not support.
//! It is unloaded without `libttsim_exit`, which would print statistics among the job's output.
#![expect(unsafe_code, reason = "calls a C library")]

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernel_rma_blackhole::Coordinates;
use libloading::Library;

use super::chip::Chip;

/// The PCI device and vendor numbers.
const BLACKHOLE: u32 = 0xb140_1e52;
/// BAR 0 starts with windows of this size, each of which leads to some tile.
const WINDOW_BYTES: u32 = 2 << 20;
/// The three words in BAR 0 that say where the first window leads.
const WINDOW_SETTINGS: u64 = 0x1fc0_0000;
/// In the third: accesses keep their order.
const STRICT: u32 = 1 << 6;
const CLOCKS_PER_RUN: u32 = 20_000;

pub(super) struct Ttsim {
    read: unsafe extern "C" fn(u64, *mut u8, u32),
    write: unsafe extern "C" fn(u64, *const u8, u32),
    clock: unsafe extern "C" fn(u32),
    bar: u64,
    _library: Library,
}

impl Ttsim {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let load = || -> Result<Self> {
            // SAFETY: the user names this file as ttsim, whose `docs/libttsim_api.md` gives these types,
            // and the pointers are kept beside the library. It is initialised before any other call.
            unsafe {
                let library = Library::new(std::path::absolute(path)?)?;
                let init: unsafe extern "C" fn() = *library.get(b"libttsim_init")?;
                let config: unsafe extern "C" fn(u32, u32) -> u32 =
                    *library.get(b"libttsim_pci_config_rd32")?;
                init();
                ensure!(config(0, 0) == BLACKHOLE, "it simulates another chip than Blackhole");
                Ok(Self {
                    read: *library.get(b"libttsim_pci_mem_rd_bytes")?,
                    write: *library.get(b"libttsim_pci_mem_wr_bytes")?,
                    clock: *library.get(b"libttsim_clock")?,
                    bar: u64::from(config(0, 0x14)) << 32 | u64::from(config(0, 0x10) & !0xf),
                    _library: library,
                })
            }
        };
        load().with_context(|| format!("cannot use {} as ttsim", path.display()))
    }

    fn write_bar(&mut self, offset: u64, bytes: &[u8]) {
        // SAFETY: the library reads just these bytes, and `&mut self` keeps calls apart.
        unsafe { (self.write)(self.bar + offset, bytes.as_ptr(), bytes.len() as u32) }
    }

    /// Points the first window at `address` of `tile`, and gives that address's offset in the BAR.
    fn map(&mut self, tile: Coordinates, address: u32) -> u64 {
        let settings = [address / WINDOW_BYTES, u32::from(tile.0) << 11, STRICT];
        for (offset, word) in (WINDOW_SETTINGS..).step_by(4).zip(settings) {
            self.write_bar(offset, &word.to_le_bytes());
        }
        (address % WINDOW_BYTES).into()
    }
}

impl Chip for Ttsim {
    fn name(&self) -> String {
        "in ttsim".into()
    }

    fn read(&mut self, tile: Coordinates, address: u32, bytes: &mut [u8]) -> Result<()> {
        let address = self.bar + self.map(tile, address);
        // SAFETY: the library writes just these bytes, and `&mut self` keeps calls apart.
        unsafe { (self.read)(address, bytes.as_mut_ptr(), bytes.len() as u32) };
        Ok(())
    }

    fn write(&mut self, tile: Coordinates, address: u32, bytes: &[u8]) -> Result<()> {
        let offset = self.map(tile, address);
        self.write_bar(offset, bytes);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        // SAFETY: the library is initialised, and `&mut self` keeps calls apart.
        unsafe { (self.clock)(CLOCKS_PER_RUN) };
        Ok(())
    }

    /// A core runs one instruction a tick.
    fn nanoseconds_per_tick(&mut self) -> Result<f64> {
        Ok(1000.0)
    }
}
