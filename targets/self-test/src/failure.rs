//! The diagnosis.

use core::fmt;
use core::time::Duration;

use kernel_rma_hal::torus::format::kind;
use kernel_rma_hal::torus::{PlaceError, Port};
use kernel_rma_hal::{OutOfMemory, Rank};

use crate::Step;
use crate::mismatch::Mismatch;

/// The first thing that was wrong. It prints as one line that says what was tried and what came of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(crate) step: Step,
    pub(crate) fault: Fault,
}

/// A failure within a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) link: Option<Port>,
    pub(crate) attempt: Option<Attempt>,
    pub(crate) cause: Cause,
}

/// What the unit had been asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attempt {
    Packet {
        ring: u8,
        len: u16,
    },
    /// `from` and `to` are places in a line.
    Transfer {
        kind: u8,
        len: u16,
        from: u8,
        to: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    StoppedClock,
    Place(PlaceError),
    NoMemory,
    Unreachable,
    /// A register has not come to a value.
    Stuck {
        register: &'static str,
        found: u32,
        expected: u32,
    },
    /// The value of `FAULT`.
    Rejected(u32),
    Header(Mismatch),
    Data(Mismatch),
    Outside(Mismatch),
    Event {
        token: u32,
        code: u32,
    },
    Silent(Rank, Duration),
    Lost(Rank),
    Miswired {
        found: (Rank, Port),
        expected: (Rank, Port),
    },
    UnitReadsStale(Mismatch),
    CpuReadsStale(Mismatch),
    Restless,
    NoInterrupt,
    Slow {
        found: Rate,
        least: u32,
    },
}

/// Hundredths of a megabyte a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate(pub(crate) u64);

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02} MB/s", self.0 / 100, self.0 % 100)
    }
}

impl Failure {
    /// The step that failed. All before it have passed.
    pub fn step(&self) -> Step {
        self.step
    }

    /// The port of this node whose link failed, if one did.
    pub fn link(&self) -> Option<Port> {
        self.fault.link
    }

    /// The first wrong byte of the data, if one was. One that lies before the data is negative.
    pub fn byte(&self) -> Option<isize> {
        use Cause::{CpuReadsStale, Data, Outside, UnitReadsStale};
        match self.fault.cause {
            Data(wrong) | Outside(wrong) | UnitReadsStale(wrong) | CpuReadsStale(wrong) => {
                Some(wrong.byte)
            }
            _ => None,
        }
    }
}

impl Cause {
    pub(crate) fn during(self, attempt: Attempt) -> Fault {
        Fault { attempt: Some(attempt), ..self.into() }
    }
}

impl Fault {
    pub(crate) fn on(self, link: Port) -> Self {
        Self { link: Some(link), ..self }
    }
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { link: None, attempt: None, cause }
    }
}

impl From<OutOfMemory> for Cause {
    fn from(_: OutOfMemory) -> Self {
        Self::NoMemory
    }
}

impl core::error::Error for Failure {}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FAILED at {}: {}", self.step, self.fault)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(port) = self.link {
            write!(f, "link {port}: ")?;
        }
        match self.attempt {
            None => {}
            Some(Attempt::Packet { ring, len }) => {
                write!(f, "packet of {len} bytes in ring {ring}: ")?
            }
            Some(Attempt::Transfer { kind, len, from, to }) => {
                let name = match kind {
                    kind::GET => "get",
                    kind::PUT_INLINE => "inline put",
                    _ => "put",
                };
                write!(f, "{name} of {len} bytes from alignment {from} to {to}: ")?;
            }
        }
        self.cause.fmt(f)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HAS_A_CACHE: &str = "the platform calls itself coherent, and is not";
        match *self {
            Self::StoppedClock => f.write_str("the CPU's clock stands still"),
            Self::Place(error) => error.fmt(f),
            Self::NoMemory => f.write_str("the test needs 34 KiB of free RAM"),
            Self::Unreachable => f.write_str("the unit cannot reach the free RAM in one piece"),
            Self::Stuck { register, found, expected } => {
                write!(f, "{register} stays at {found:#x}, and should be {expected:#x}")
            }
            Self::Rejected(code) => {
                let meaning = match code {
                    1 => "it refuses the settings, or does not find the rings in its RAM",
                    2 => "it finds a ring's index impossible",
                    3 => {
                        "it does not read the descriptor that the CPU wrote. Is there a cache \
                         that nothing cleans, or does the unit see RAM at other addresses?"
                    }
                    4 => "it does not find the region in its RAM",
                    _ => "see the register map",
                };
                write!(f, "the unit stopped with FAULT {code}: {meaning}")
            }
            Self::Header(wrong) => write!(f, "in the header, {wrong}"),
            Self::Data(wrong) => wrong.fmt(f),
            Self::Outside(wrong) => write!(f, "it wrote outside its destination: {wrong}"),
            Self::Event { token, code } => {
                write!(f, "an unexpected event came, with token {token} and code {code}")
            }
            Self::Silent(peer, span) => write!(
                f,
                "no answer from node {peer} in {span:?}: the link is dead, or that board is not up"
            ),
            Self::Lost(peer) => write!(f, "the unit has found no path to node {peer}"),
            Self::Miswired { found, expected } => write!(
                f,
                "its cable leads to port {} of node {}, and belongs in port {} of node {}",
                found.1, found.0, expected.1, expected.0
            ),
            Self::UnitReadsStale(wrong) => {
                write!(
                    f,
                    "the unit misses what the CPU wrote and did not clean ({wrong}): {HAS_A_CACHE}"
                )
            }
            Self::CpuReadsStale(wrong) => {
                write!(
                    f,
                    "the CPU misses what the unit wrote until it invalidates ({wrong}): {HAS_A_CACHE}"
                )
            }
            Self::Restless => f.write_str(
                "the CPU never sleeps until its deadline: the interrupt is stuck on, \
                 or another one keeps coming",
            ),
            Self::NoInterrupt => f.write_str(
                "the unit has used the ticket in ARM, and its interrupt does not wake the CPU",
            ),
            Self::Slow { found, least } => write!(f, "{found} is below {least} MB/s"),
        }
    }
}
