//! Splitting a group by colour and key.
//!
//! ```text
//! all:  every member's choice passes by, a page at a time; each counts its own colour
//! all:  agree on an id, and on whether anyone needs a list
//! all:  if so, the choices pass by again, and are listed and sorted
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::create::Reservation;
use crate::group::{Members, Stride, list};
use crate::hal::Device;
use crate::reduce::{Op, Reduction};
use crate::{Group, Rank, Result};

/// How many members' choices are on the stack at once.
const PAGE: usize = 256;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Choice {
    /// Zero for no colour.
    joins: u32,
    colour: u32,
    /// With its sign bit turned over, so that it sorts as an unsigned number.
    key: u32,
}

/// What can be said of a colour's members in constant memory, as they pass by in their old order.
struct Summary {
    size: usize,
    nodes: Option<Stride>,
    last_key: Option<u32>,
    keeps_order: bool,
    reverses_order: bool,
}

impl Summary {
    fn new() -> Self {
        let nodes = Some(Stride::EMPTY);
        Self { size: 0, nodes, last_key: None, keeps_order: true, reverses_order: true }
    }

    fn count(&mut self, node: Rank, key: u32) {
        self.size += 1;
        self.nodes = self.nodes.and_then(|stride| stride.then(node));
        if let Some(last) = self.last_key.replace(key) {
            self.keeps_order &= last <= key;
            self.reverses_order &= last > key;
        }
    }

    fn stride(&self) -> Option<Stride> {
        let nodes = self.nodes.filter(|_| self.keeps_order || self.reverses_order)?;
        Some(if self.keeps_order { nodes } else { nodes.reversed() })
    }
}

impl<D: Device> Group<D> {
    /// A new group of the members that name the same colour, ranked by `key` and then as they are
    /// here; or `None` for no colour. It is collective.
    ///
    /// # Errors
    /// On all members: `OutOfGroups`, `OutOfMembers`.
    pub fn split(&self, colour: Option<u32>, key: i32) -> Result<Option<Self>> {
        let key = key.cast_unsigned() ^ 1 << 31;
        let choice = colour.map_or(Choice::default(), |colour| Choice { joins: 1, colour, key });
        let mut summary = Summary::new();
        self.survey(choice, &mut |rank, key| summary.count(self.members().at(rank), key))?;

        let stride = summary.stride();
        let entries = if stride.is_some() { 0 } else { summary.size };
        let reservation =
            colour.map(|_| Reservation::new(self.runtime(), entries, None)).transpose();
        let (reservation, id, listed) = self.agree_on_id(reservation, entries as u64)?;

        let entries = reservation.as_ref().map_or(&[][..], |reservation| reservation.entries);
        if listed > 0 {
            let mut unfilled = entries.iter();
            self.survey(choice, &mut |rank, key| {
                unfilled.next().into_iter().for_each(|entry| entry.set(rank, key));
            })?;
        }
        let Some(reservation) = reservation else { return Ok(None) };
        let members = match stride {
            Some(stride) => stride.into(),
            None => {
                list::sort_by_other(entries);
                for entry in entries {
                    entry.set(self.members().node(entry.node())?.0, 0);
                }
                Members::index(entries)?
            }
        };
        reservation.into_group(id, members).map(Some)
    }

    /// Shows `see` the rank and key of each member that has chosen this node's colour, in order.
    fn survey(&self, mine: Choice, see: &mut dyn FnMut(u32, u32)) -> Result {
        let union = Reduction::of::<u32>(Op::BitOr)?;
        for first in (0..self.size()).step_by(PAGE) {
            let mut page = [Choice::default(); PAGE];
            let page = &mut page[..PAGE.min((self.size() - first) as usize)];
            if let Some(place) = page.get_mut(self.rank().0.wrapping_sub(first) as usize) {
                *place = mine;
            }
            // Up a tree and down again: far fewer packets than an allreduce round the rings.
            self.reduce(Rank(0), page, union)?;
            self.broadcast(Rank(0), page)?;
            for (rank, choice) in (first..).zip(&*page) {
                if choice.joins & mine.joins != 0 && choice.colour == mine.colour {
                    see(rank, choice.key);
                }
            }
        }
        Ok(())
    }
}
