//! The ways in which a node can learn where it is.

use kernel_rma_hal::{Rank, Topology};

use crate::Error;
use crate::parse::Map;
use crate::value::Value;

/// Where a node's coordinates come from. A unit that does not know them itself is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coordinates {
    /// The unit's identity registers.
    Unit,
    /// The image is for this one node.
    Fixed(Rank),
    /// A word that differs from board to board.
    Straps(Straps),
}

/// A 32-bit word that holds a node's coordinates: switches, or what a boot loader has left.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Straps {
    /// Where it is.
    pub address: u64,
    /// For each dimension, the adjacent bits that hold its coordinate.
    pub fields: Vec<u32>,
}

impl Straps {
    /// The word of the node at `coordinates`, with every other bit clear.
    pub fn word(&self, coordinates: &[u32]) -> u32 {
        let place = |(field, at): (&u32, &u32)| at.unbounded_shl(field.trailing_zeros()) & field;
        self.fields.iter().zip(coordinates).map(place).fold(0, |word, bits| word | bits)
    }

    fn read(straps: &Value<'_>, topology: &Topology, map: &Map) -> Result<Self, Error> {
        let address = map.device(&straps.required("address")?, 4)?;
        let what = "a mask of bits for each dimension, such as [0x0f, 0xf0]";
        let (mut fields, mut used) = (Vec::new(), 0);
        for (value, length) in per_dimension(&straps.required("fields")?, topology, what)? {
            let field: u32 = value.number("a mask of 32 bits")?;
            let most = field.unbounded_shr(field.trailing_zeros());
            value.ensure(
                most & most.wrapping_add(1) == 0,
                format!("the bits of {field:#x} are not adjacent"),
            )?;
            value.ensure(
                length - 1 <= most,
                format!("{field:#x} has too few bits for {length} nodes"),
            )?;
            value.ensure(field & used == 0, format!("{field:#x} overlaps an earlier field"))?;
            used |= field;
            fields.push(field);
        }
        Ok(Self { address, fields })
    }
}

impl Coordinates {
    pub(crate) fn read(value: Value<'_>, topology: &Topology, map: &Map) -> Result<Self, Error> {
        let what = "\"unit\", coordinates such as [0, 1], or { address = ..., fields = [...] }";
        if value.string(what).is_ok_and(|word| word.trim().eq_ignore_ascii_case("unit")) {
            return Ok(Self::Unit);
        }
        if value.is_table() {
            return Straps::read(&value.table(&["address", "fields"])?, topology, map)
                .map(Self::Straps);
        }
        let numbers =
            per_dimension(&value, topology, what)?.map(|(at, _)| at.number("a coordinate"));
        let coordinates = numbers.collect::<Result<Vec<u32>, _>>()?;
        let rank = topology.rank(&coordinates).map(Self::Fixed);
        rank.ok_or_else(|| {
            value.error(format!("{topology} has no node at {coordinates:?}: they count from 0"))
        })
    }
}

/// The items of a list, each with the length of its dimension.
fn per_dimension<'a>(
    list: &Value<'a>,
    topology: &Topology,
    what: &str,
) -> Result<impl Iterator<Item = (Value<'a>, u32)> + use<'a>, Error> {
    let (items, lengths) = (list.list(what)?, topology.lengths().to_vec());
    let rule = format!("{topology} takes a list of {}, not of {}", lengths.len(), items.len());
    list.ensure(items.len() == lengths.len(), rule)?;
    Ok(items.into_iter().zip(lengths))
}
