//! A node whose image was built from a board description, and needs no launcher.
//!
//! Invariant: the description is true of the board: the unit's registers and the straps are where
//! it says. They are used only by the first core.
#![expect(unsafe_code, reason = "follows the description's addresses")]

use core::fmt::Display;
use core::num::NonZero;
use core::ops::Range;
use core::ptr::{NonNull, with_exposed_provenance};
use core::str::SplitTerminator;
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;

use kernel_rma_hal::torus::{Place, PlaceError, RollCallError, Torus, reset};
use kernel_rma_hal::{Arena, OpenError, Options, Rank, Topology};

use super::{Board, fail};
use crate::handoff::{Header, Mailbox};

/// What the build script has read.
struct Description {
    clock: u32,
    /// Each with whether the unit reaches it. The first holds the image.
    banks: &'static [(Range<usize>, bool)],
    /// What it names outside RAM.
    #[allow(dead_code, reason = "only an MPU and a PC's page tables need them")]
    devices: &'static [Range<usize>],
    coherent: bool,
    has_second_core: bool,
    registers: usize,
    /// Each ends with a zero byte.
    arguments: &'static str,
    lengths: &'static [u32],
    meshes: u8,
    rank: Option<u32>,
    /// The address of a word, and the bits of each coordinate in it.
    straps: Option<(usize, &'static [u32])>,
    wait: Duration,
}

#[allow(clippy::single_range_in_vec_init, reason = "a board may have one device")]
const BOARD: Description = include!(concat!(env!("OUT_DIR"), "/board.rs"));
const TEXT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/board.toml"));

/// For tools that are given only the ELF file. It is not loaded.
#[used]
#[unsafe(link_section = ".rma.board")]
static COPY: [u8; TEXT.len()] = *TEXT.first_chunk().unwrap();

const DEVICETREE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/board.dtb"));

/// The same for the devicetree that it names.
#[used]
#[unsafe(link_section = ".rma.devicetree")]
static DEVICETREE_COPY: [u8; DEVICETREE.len()] = *DEVICETREE.first_chunk().unwrap();

pub(crate) const BANKS: usize = BOARD.banks.len();
pub(super) const COHERENT: bool = BOARD.coherent;
pub(super) const HAS_SECOND_CORE: bool = BOARD.has_second_core;
pub(crate) const CLOCK: Option<u32> = Some(BOARD.clock);
/// What the description names outside RAM, and so must stay within reach.
#[cfg(any(target_arch = "arm", target_arch = "x86_64"))]
pub(crate) const DEVICES: &[Range<usize>] = BOARD.devices;
pub(super) const WAIT: Option<Duration> = Some(BOARD.wait);

/// Empty polls before a sleep.
const SPINS: u32 = 1000;
/// How long the unit may take over its place.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a launcher would have said: the header, the arguments and the environment.
pub(super) fn facts() -> Option<(&'static Header, [SplitTerminator<'static, char>; 2])> {
    static HEADER: Header = Header::described(BOARD.banks[0].0.end as u64, SPINS);
    Some((&HEADER, [BOARD.arguments, ""].map(|texts| texts.split_terminator('\0'))))
}

/// The cache that QEMU has been told of, and its distance. A real board has none.
#[cfg(feature = "emulated-cache")]
#[inline]
fn emulation() -> (u32, u64) {
    unsafe extern "C" {
        /// The linker script reserves it, and nothing writes it after reset.
        safe static __rma_emulation: u64;
    }
    crate::handoff::cache::unpack(__rma_emulation)
}

#[cfg(feature = "emulated-cache")]
#[inline]
pub(super) fn cache() -> u32 {
    emulation().0
}

#[cfg(feature = "emulated-cache")]
pub(super) fn cache_distance() -> usize {
    emulation().1 as usize
}

#[inline]
pub(super) fn bank(_: &Header, number: usize) -> Range<usize> {
    BOARD.banks[number].0.clone()
}

#[inline]
pub(super) fn dma_banks() -> impl Iterator<Item = usize> {
    (0..BANKS).filter(|&number| BOARD.banks[number].1)
}

#[cfg(target_arch = "arm")]
pub(crate) fn other_banks() -> impl Iterator<Item = Range<usize>> {
    BOARD.banks[1..].iter().map(|(bank, _)| bank.clone())
}

/// There is no launcher.
pub(super) fn mailbox() -> Option<&'static Mailbox> {
    None
}

pub(super) fn registers() -> NonNull<u8> {
    NonNull::with_exposed_provenance(const { NonZero::new(BOARD.registers).unwrap() })
}

/// Hardware watches its registers.
#[inline(always)]
pub(super) fn doorbell() {}

/// Stops the node if its straps name no node of the machine.
pub(super) fn place() -> Option<Place> {
    let topology = Topology::torus(BOARD.lengths).ok()?.with_meshes(BOARD.meshes);
    let strapped = BOARD.straps.map(|(address, fields)| {
        // SAFETY: the board has its straps at this address, which the build has found to be aligned.
        let word = unsafe { with_exposed_provenance::<u32>(address).read_volatile() };
        let mut coordinates = [0; Topology::MAX_DIMENSIONS];
        for (coordinate, field) in coordinates.iter_mut().zip(fields) {
            *coordinate = (word & field).unbounded_shr(field.trailing_zeros());
        }
        topology.rank(&coordinates).unwrap_or_else(|| {
            let at = &coordinates[..fields.len()];
            fail(1, format_args!("the straps at {address:#x} read {word:#x}, and {topology} has no node at {at:?}"))
        })
    });
    Some(Place::new(topology, strapped.or(BOARD.rank.map(Rank))))
}

/// Before the first job: agrees with the unit on the node's place, and waits for the other nodes.
pub(super) fn join_machine(board: Board, arena: &mut Arena) -> Result<(), OpenError> {
    static JOINED: AtomicBool = AtomicBool::new(false);
    // An `OpenError` has no room for the details.
    let explain = |cause: &dyn Display, error| {
        if !cfg!(feature = "terse") {
            board.print(format_args!("start-up: {cause}"));
        }
        error
    };
    // Relaxed: only the first core gets here.
    let Some(place) = place().filter(|_| !JOINED.load(Ordering::Relaxed)) else { return Ok(()) };
    // SAFETY: the board has the unit's registers there, and no job has been opened on them yet.
    let device = unsafe {
        place.take(&board, registers(), PATIENCE).map_err(|cause| match cause {
            PlaceError::Magic(_) => explain(&cause, OpenError::NoDevice),
            PlaceError::Version(_) => explain(&cause, OpenError::Version),
            _ => explain(&cause, OpenError::Place),
        })?;
        // The CPU may have rebooted in the middle of a job.
        reset(&board, registers())?;
        Torus::open(board, registers(), arena, Options::new())?
    };
    device.call_roll(arena, BOARD.wait).map_err(|cause| match cause {
        RollCallError::Device(error) => error,
        _ => explain(&format_args!("{cause}, after {:?}", BOARD.wait), OpenError::Absent),
    })?;
    JOINED.store(true, Ordering::Relaxed);
    Ok(())
}
