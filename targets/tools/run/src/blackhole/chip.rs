//! A chip or a simulator of one, as the host reaches it.

use std::env;

use anyhow::Result;
use kernel_rma_blackhole::Coordinates;

use super::ttsim::Ttsim;
use super::wolfpine::Wolfpine;

/// Names the vendor's simulator, `libttsim.so`.
const TTSIM: &str = "RMA_TTSIM";
/// The number of a card, as in `/dev/tenstorrent/0`.
const CARD: &str = "RMA_BLACKHOLE_CARD";

/// `ROUTER_CFG_1` of NoC 0, with a bit for each column that has no working tile (`MemoryMap.md`).
const ROUTER_CFG_1: u32 = 0xffb2_0108;
const COLUMNS: u32 = 17;
const ROWS: u32 = 10;

pub(super) trait Chip {
    /// What it is, for the job's report.
    fn name(&self) -> String;

    /// Reads a tile's memory or one of its registers.
    fn read(&mut self, tile: Coordinates, address: u32, bytes: &mut [u8]) -> Result<()>;

    /// Writes them. The bytes have arrived on return.
    fn write(&mut self, tile: Coordinates, address: u32, bytes: &[u8]) -> Result<()>;

    /// Lets the tiles run for a few milliseconds of the host's time.
    fn run(&mut self) -> Result<()>;

    /// The length of a tick of the tiles' clock. A simulator makes its ticks about as long as it takes
    /// over them, or a program's pause of a second would last for hours.
    fn nanoseconds_per_tick(&mut self) -> Result<f64>;

    /// How many of [`Coordinates::all`] work. The others have been fused off.
    fn tiles(&mut self) -> Result<u32> {
        let missing = self.read_word(Coordinates::new(1, 2), ROUTER_CFG_1)? % (1 << COLUMNS);
        Ok((COLUMNS - missing.count_ones()) * ROWS)
    }

    fn read_word(&mut self, tile: Coordinates, address: u32) -> Result<u32> {
        let mut bytes = [0; 4];
        self.read(tile, address, &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    fn write_word(&mut self, tile: Coordinates, address: u32, word: u32) -> Result<()> {
        self.write(tile, address, &word.to_le_bytes())
    }
}

/// The chip that the environment names, for a job on `tiles`.
pub(super) fn open(tiles: &[Coordinates]) -> Result<Box<dyn Chip>> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    Ok(match (variable(CARD), variable(TTSIM)) {
        (Some(_), Some(_)) => anyhow::bail!("{CARD} and {TTSIM} are both set: unset one"),
        #[cfg(feature = "luwen")]
        (Some(number), None) => {
            let number = number.to_str().and_then(|number| number.parse().ok());
            Box::new(super::card::Card::open(anyhow::Context::with_context(number, || {
                format!("{CARD} is not a card's number, such as 0")
            })?)?)
        }
        #[cfg(not(feature = "luwen"))]
        (Some(_), None) => {
            anyhow::bail!("{CARD} is set, but rma-run was built without its feature `luwen`")
        }
        (None, Some(library)) => {
            Box::new(Ttsim::load(library.as_ref()).map_err(|e| e.context(TTSIM))?)
        }
        (None, None) => Box::new(Wolfpine::start(tiles)?),
    })
}
