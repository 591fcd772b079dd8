//! Agreeing with the unit on where the node is.
//!
//! ```text
//! driver:  if DIMENSIONS is zero: the other PLACE registers, barrier, PLACE_DIMENSIONS
//! unit:    copies them to its identity, DIMENSIONS last
//! ```
//!
//! Invariant: only the `PLACE` registers are written, and they name no memory.
#![expect(unsafe_code, reason = "takes the unit's registers on trust")]

use core::fmt;
use core::ptr::NonNull;
use core::time::Duration;

use super::format::{MAGIC, VERSION};
use super::registers::Registers;
use crate::{Platform, Rank, Topology};

/// Where a board expects to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The machine.
    pub topology: Topology,
    /// This node. `None` leaves that to the unit.
    pub rank: Option<Rank>,
}

/// Why a unit is not at the expected [`Place`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlaceError {
    /// `MAGIC` reads as this.
    Magic(u32),
    /// `VERSION` reads as this.
    Version(u32),
    /// The unit does not know its coordinates, and neither does the board.
    Unknown,
    /// The unit was told that it is this node, and has not taken that.
    NotTaken(Rank),
    /// The identity registers describe no node of a torus.
    Impossible,
    /// The unit is in another machine.
    Shape {
        /// The unit's.
        found: Topology,
        /// The board's.
        expected: Topology,
    },
    /// The unit is another node.
    Rank {
        /// The unit's.
        found: Rank,
        /// The board's.
        expected: Rank,
    },
}

impl Place {
    /// Node `rank` of `topology`, or whichever node the unit says.
    pub const fn new(topology: Topology, rank: Option<Rank>) -> Self {
        Self { topology, rank }
    }

    /// Tells the unit this place if it has none, waits at most `patience` for that, and checks that
    /// the two agree.
    ///
    /// # Safety
    ///
    /// `registers` is aligned, and [`REGISTER_BYTES`](super::REGISTER_BYTES) from there stay mapped
    /// and uncached for ever.
    pub unsafe fn take(
        self,
        platform: &impl Platform,
        registers: NonNull<u8>,
        patience: Duration,
    ) -> Result<Rank, PlaceError> {
        // SAFETY: the caller keeps the aligned registers mapped for ever, and for this driver alone.
        let registers = unsafe { Registers::at(registers) };
        if registers.identity() == Err(PlaceError::Unknown) {
            let rank = self.rank.ok_or(PlaceError::Unknown)?;
            self.tell(platform, registers, rank);
            let deadline = platform.now().after(patience);
            loop {
                let late = platform.now() >= deadline;
                match registers.dimensions.get() {
                    0 if late => return Err(PlaceError::NotTaken(rank)),
                    0 => platform.relax(),
                    _ => break,
                }
            }
        }
        // Pairs with the unit's barrier between the rest of its identity and `DIMENSIONS`.
        platform.acquire_barrier();
        match (registers.identity()?, self.rank) {
            ((found, _), _) if found != self.topology => {
                Err(PlaceError::Shape { found, expected: self.topology })
            }
            ((_, found), Some(expected)) if found != expected => {
                Err(PlaceError::Rank { found, expected })
            }
            ((_, rank), _) => Ok(rank),
        }
    }

    fn tell(self, platform: &impl Platform, Registers { place, .. }: &Registers, rank: Rank) {
        let (lengths, mut meshes) = (self.topology.lengths(), 0);
        for (dimension, (register, &length)) in place.lengths.iter().zip(lengths).enumerate() {
            register.set(length);
            meshes |= u32::from(!self.topology.wraps(dimension)) << dimension;
        }
        place.meshes.set(meshes);
        place.rank.set(rank.0);
        // Pairs with the unit's barrier after it reads `PLACE_DIMENSIONS`.
        platform.release_barrier();
        place.dimensions.set(lengths.len() as u32);
        platform.doorbell();
    }
}

impl Registers {
    /// The machine and the node that the unit says it is.
    pub fn identity(&self) -> Result<(Topology, Rank), PlaceError> {
        match (self.magic.get(), self.version.get(), self.dimensions.get()) {
            (MAGIC, VERSION, 0) => Err(PlaceError::Unknown),
            (MAGIC, VERSION, _) => {
                let rank = Rank(self.rank.get());
                let topology = self.topology().filter(|topology| rank.0 < topology.nodes());
                Ok((topology.ok_or(PlaceError::Impossible)?, rank))
            }
            (MAGIC, version, _) => Err(PlaceError::Version(version)),
            (magic, ..) => Err(PlaceError::Magic(magic)),
        }
    }
}

impl fmt::Display for PlaceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Magic(found) => {
                let hint = match found {
                    0 | u32::MAX => "is the register base right, and the unit out of reset?",
                    _ if found == MAGIC.swap_bytes() => "the bus swaps the bytes of a word",
                    _ => "is the register base right?",
                };
                write!(f, "MAGIC reads {found:#010x}, not {MAGIC:#010x}: {hint}")
            }
            Self::Version(found) => {
                write!(
                    f,
                    "VERSION reads {found}: the unit has version {found} of the register map, \
                     and this driver knows only {VERSION}"
                )
            }
            Self::Unknown => f.write_str(
                "DIMENSIONS reads 0: the unit does not know its coordinates, \
                 and no board description gives the node's coordinates",
            ),
            Self::NotTaken(rank) => {
                write!(f, "the unit was told that it is node {rank}, and DIMENSIONS still reads 0")
            }
            Self::Impossible => {
                f.write_str("RANK, DIMENSIONS and LENGTHS describe no node of a torus")
            }
            Self::Shape { found, expected } => {
                write!(f, "the unit is in a torus of {found}, and the board's is {expected}")
            }
            Self::Rank { found, expected } => {
                write!(
                    f,
                    "the unit is node {found}, and the board's coordinates make it {expected}"
                )
            }
        }
    }
}

impl core::error::Error for PlaceError {}
