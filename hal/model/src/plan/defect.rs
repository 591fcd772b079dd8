//! Broken hardware: what is wrong with one board from the start, and no unit knows of.

use std::fmt;

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::{Direction, Rank, Topology};

use super::parse::{Result, Words, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Defect {
    pub(crate) node: Rank,
    pub(crate) kind: DefectKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DefectKind {
    /// Each of two cables is in the other's socket.
    SwappedCables(Port, Port),
    /// The cable that belongs in this port carries nothing.
    DeadLink(Port),
    /// One of the 64 lines of a path always has one level.
    StuckBit {
        path: Path,
        bit: u8,
        high: bool,
    },
    /// Puts and gets write zeros up to the end of their last 64-bit word.
    Overrun,
    LostInterrupt,
    WrongMagic,
    WrongVersion,
    /// The unit's identity registers read right, but it ignores the driver.
    FrozenUnit,
}

/// A way that data takes through a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    /// Into a reception ring.
    Packets,
    /// Into a region.
    Dma,
    /// In from a cable, behind the check of its CRC.
    Port(Port),
}

/// The defects that need no more words than their node.
const PLAIN: [(&str, DefectKind); 5] = [
    ("overrun", DefectKind::Overrun),
    ("lost-interrupt", DefectKind::LostInterrupt),
    ("wrong-magic", DefectKind::WrongMagic),
    ("wrong-version", DefectKind::WrongVersion),
    ("frozen-unit", DefectKind::FrozenUnit),
];

impl Defect {
    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        ["swap-cables", "dead-link", "stuck-bit"].into_iter().chain(PLAIN.map(|plain| plain.0))
    }

    /// Reads what follows `name`, if that is the name of a defect.
    pub(super) fn read(name: &str, words: &mut Words) -> Result<Option<Self>> {
        let (node, kind) = match name {
            "swap-cables" => {
                let (node, first, second) = (words.rank()?, port(words)?, port(words)?);
                ensure(first != second, "a swap takes two different ports")?;
                (node, DefectKind::SwappedCables(first, second))
            }
            "dead-link" => (words.rank()?, DefectKind::DeadLink(port(words)?)),
            "stuck-bit" => {
                let bit = words.number("a bit from 0 to 63")?;
                ensure(bit < 64, "a path has the bits 0 to 63")?;
                let high = words.accept("high");
                ensure(high || words.accept("low"), &words.missing("`high` or `low`"))?;
                words.expect("in")?;
                (words.rank()?, DefectKind::StuckBit { path: path(words)?, bit, high })
            }
            _ => match PLAIN.iter().find(|plain| plain.0 == name) {
                Some(&(_, kind)) => (words.rank()?, kind),
                None => return Ok(None),
            },
        };
        Ok(Some(Self { node: Rank(node), kind }))
    }

    pub(super) fn check(&self, topology: &Topology) -> Result<()> {
        super::check_rank(self.node.0, topology)?;
        let cabled = |port: Port| {
            let rule = format!("node {} of {topology} has no cable at port {port}", self.node);
            ensure(port.far_end(topology, self.node).is_some(), &rule)
        };
        match self.kind {
            DefectKind::SwappedCables(first, second) => cabled(first).and(cabled(second)),
            DefectKind::DeadLink(port) | DefectKind::StuckBit { path: Path::Port(port), .. } => {
                cabled(port)
            }
            _ => Ok(()),
        }
    }
}

fn port(words: &mut Words) -> Result<Port> {
    let dimension = words.number("a port, such as 0+ or 1-")?;
    let up = words.accept("+");
    ensure(up || words.accept("-"), &words.missing("the port's sign, `+` or `-`"))?;
    Ok(Port::new(dimension, if up { Direction::Up } else { Direction::Down }))
}

fn path(words: &mut Words) -> Result<Path> {
    if words.accept("packets") {
        Ok(Path::Packets)
    } else if words.accept("dma") {
        Ok(Path::Dma)
    } else {
        let missing = words.missing("`packets`, `dma` or a port, such as 0+");
        port(words).map(Path::Port).map_err(|_| missing)
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = self.node;
        match self.kind {
            DefectKind::SwappedCables(first, second) => {
                write!(f, "swap-cables {node} {first} {second}")
            }
            DefectKind::DeadLink(port) => write!(f, "dead-link {node} {port}"),
            DefectKind::StuckBit { path, bit, high } => {
                write!(f, "stuck-bit {bit} {} in {node} ", if high { "high" } else { "low" })?;
                match path {
                    Path::Packets => f.write_str("packets"),
                    Path::Dma => f.write_str("dma"),
                    Path::Port(port) => port.fmt(f),
                }
            }
            kind => {
                let plain = PLAIN.iter().find(|plain| plain.1 == kind);
                write!(f, "{} {node}", plain.expect("every other kind of defect is plain").0)
            }
        }
    }
}
