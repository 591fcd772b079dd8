//! Which accesses conflict, and what the checker says of two that nothing orders.

use std::ops::Range;
use std::rc::Rc;

use crate::event::{Elements, Kind, Rank, Site, Update};

/// Two accesses to the same bytes that nothing orders, of which at least one writes.
#[derive(Clone, Debug)]
pub struct Race {
    /// The access that the checker heard of first, and then the other.
    pub parties: [Party; 2],
    /// The first bytes that both touch.
    pub place: Place,
    /// What is missing.
    pub cause: Cause,
}

/// One access of a race.
#[derive(Clone, Debug, PartialEq)]
pub struct Party {
    /// The rank whose program makes it.
    pub rank: Rank,
    /// Where in that program.
    pub site: Rc<Site>,
    /// Whose access it is.
    pub role: Role,
    /// What it does.
    pub kind: Kind,
}

/// Whose access something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// The program's own load or store.
    Own,
    /// An operation's, in a buffer at its origin.
    Buffer,
    /// An operation's, at its target.
    Target,
}

/// Some bytes of one rank.
#[derive(Clone, Debug)]
pub struct Place {
    /// The rank that has them.
    pub rank: Rank,
    /// Their addresses there.
    pub addresses: Range<u64>,
    /// The start of the smallest open region that holds them, and the call that opened it.
    pub region: Option<(u64, Rc<Site>)>,
}

/// Why two accesses race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The first was started before the second, but nothing in between has completed it.
    Incomplete,
    /// Neither comes before the other.
    Unordered,
    /// Both are accumulates, but their elements differ in type or do not line up.
    Elements,
    /// Both are accumulates from different ranks, with different operations.
    Operations,
}

impl Kind {
    /// Whether it changes its bytes.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Polled) && !self.polls()
    }

    fn polls(self) -> bool {
        matches!(self, Self::Poll | Self::Accumulate(Elements { update: Update::Nothing, .. }))
    }

    /// Whether a rank that sees the new value learns all that the writer knew.
    pub(super) fn signals(self) -> bool {
        self.writes() && self != Self::Write
    }
}

/// An access, as far as conflicts depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class {
    pub(super) kind: Kind,
    /// For an accumulate, the remainder of an element's address by its size.
    phase: u32,
}

impl Class {
    /// That of a block which starts at `address`.
    pub(super) fn new(kind: Kind, address: u64) -> Self {
        let size = if let Kind::Accumulate(elements) = kind { elements.size.max(1) } else { 1 };
        Self { kind, phase: (address % u64::from(size)) as u32 }
    }

    /// Why the two must not overlap in time, if they must not.
    pub(super) fn conflict(self, other: Self, same_origin: bool) -> Option<Cause> {
        let tolerates = |reader: Kind, writer: Kind| {
            !reader.writes() && writer == Kind::Flag || reader.polls() && writer.signals()
        };
        match (self.kind, other.kind) {
            (a, b) if !a.writes() && !b.writes() => None,
            (Kind::Accumulate(a), Kind::Accumulate(b)) => {
                let same_type = a.size == b.size && a.ty.zip(b.ty).is_none_or(|(a, b)| a == b);
                match (a.update, b.update) {
                    _ if !same_type || self.phase != other.phase => Some(Cause::Elements),
                    // The accumulates of one origin keep their order.
                    (Update::Only(a), Update::Only(b)) if a != b && !same_origin => {
                        Some(Cause::Operations)
                    }
                    _ => None,
                }
            }
            (Kind::ProcessorAtomic, Kind::ProcessorAtomic) => None,
            (a, b) if tolerates(a, b) || tolerates(b, a) => None,
            _ => Some(Cause::Unordered),
        }
    }
}
