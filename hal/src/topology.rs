//! Tori and meshes of one to six dimensions.

use core::fmt;
use core::str::FromStr;

use crate::Rank;

/// One of the two ways along a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Direction {
    /// Towards higher coordinates.
    Up,
    /// Towards lower coordinates.
    Down,
}

/// Why a shape is not a topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TopologyError {
    /// It has no dimension, or more than [`Topology::MAX_DIMENSIONS`].
    Dimensions,
    /// A dimension has length zero.
    Zero,
    /// It has more than [`Topology::MAX_NODES`] nodes.
    TooManyNodes,
    /// The text is not a list of lengths.
    Syntax,
}

impl fmt::Display for TopologyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dimensions => {
                write!(f, "a torus has 1 to {} dimensions", Topology::MAX_DIMENSIONS)
            }
            Self::Zero => f.write_str("a dimension has length zero"),
            Self::TooManyNodes => write!(f, "too many nodes: the limit is {}", Topology::MAX_NODES),
            Self::Syntax => {
                f.write_str("expected lengths such as 2x2x2, or 4x4m for a mesh dimension")
            }
        }
    }
}

impl core::error::Error for TopologyError {}

/// The shape of a job. Each dimension wraps round (torus) or ends (mesh). Ranks count through the
/// last dimension fastest.
///
/// ```
/// use kernel_rma_hal::{Rank, Topology};
///
/// let shape: Topology = "4x4m".parse().unwrap();
/// assert_eq!(shape.coordinates(Rank(7))[..2], [1, 3]);
/// assert_eq!(shape.distance(Rank(0), Rank(15)), 1 + 3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    lengths: [u32; Self::MAX_DIMENSIONS],
    nodes: u32,
    dimensions: u8,
    meshes: u8,
}

impl Topology {
    /// The most dimensions.
    pub const MAX_DIMENSIONS: usize = 6;
    /// The most nodes: a rank fits in 24 bits, with one value to spare.
    pub const MAX_NODES: u32 = (1 << 24) - 1;

    /// A shape in which every dimension wraps round.
    pub fn torus(lengths: &[u32]) -> Result<Self, TopologyError> {
        if !(1..=Self::MAX_DIMENSIONS).contains(&lengths.len()) {
            return Err(TopologyError::Dimensions);
        }
        if lengths.contains(&0) {
            return Err(TopologyError::Zero);
        }
        let nodes = lengths.iter().fold(1u32, |nodes, &length| nodes.saturating_mul(length));
        if nodes > Self::MAX_NODES {
            return Err(TopologyError::TooManyNodes);
        }
        let padded = core::array::from_fn(|d| lengths.get(d).copied().unwrap_or(1));
        Ok(Self { lengths: padded, nodes, dimensions: lengths.len() as u8, meshes: 0 })
    }

    /// A torus of `nodes` nodes in up to three dimensions, about as long as they are wide.
    pub fn balanced(nodes: u32) -> Result<Self, TopologyError> {
        Self::torus(&[nodes])?;
        let largest_factor = |n: u32, power: u32| {
            let small = (1..=n).take_while(|&f| u64::from(f).pow(power) <= n.into());
            small.filter(|&f| n.is_multiple_of(f)).last().unwrap_or(1)
        };
        let z = largest_factor(nodes, 3);
        let y = largest_factor(nodes / z, 2);
        let mut lengths = [nodes / z / y, y, z];
        lengths.sort_unstable_by(|a, b| b.cmp(a));
        Self::torus(&lengths[..lengths.iter().filter(|&&length| length > 1).count().max(1)])
    }

    /// The same shape, where dimension `d` is a mesh if bit `d` of `meshes` is set.
    pub fn with_meshes(self, meshes: u8) -> Self {
        Self { meshes: meshes & ((1 << self.dimensions) - 1), ..self }
    }

    /// How many nodes there are.
    #[inline]
    pub const fn nodes(&self) -> u32 {
        self.nodes
    }

    /// The length of each dimension.
    pub fn lengths(&self) -> &[u32] {
        &self.lengths[..usize::from(self.dimensions).min(Self::MAX_DIMENSIONS)]
    }

    /// Whether `dimension` wraps round.
    pub fn wraps(&self, dimension: usize) -> bool {
        dimension < self.dimensions.into() && self.meshes >> dimension & 1 == 0
    }

    /// Where `rank` lies. Dimensions that the shape lacks are zero.
    pub fn coordinates(&self, rank: Rank) -> [u32; Self::MAX_DIMENSIONS] {
        let (mut coordinates, mut rest) = ([0; Self::MAX_DIMENSIONS], rank.0);
        for (coordinate, length) in coordinates.iter_mut().zip(self.lengths()).rev() {
            (*coordinate, rest) = (rest % length, rest / length);
        }
        coordinates
    }

    /// The node at `coordinates`, if there is one. Missing coordinates are zero.
    pub fn rank(&self, coordinates: &[u32]) -> Option<Rank> {
        let at = |d: usize| coordinates.get(d).copied().unwrap_or(0);
        let mut lengths = self.lengths.iter().enumerate();
        let rank = lengths
            .try_fold(0, |rank, (d, &length)| (at(d) < length).then(|| rank * length + at(d)));
        rank.filter(|_| coordinates.len() <= Self::MAX_DIMENSIONS).map(Rank)
    }

    /// The node one link away, unless a mesh ends there or the dimension has one node.
    pub fn neighbour(&self, rank: Rank, dimension: usize, direction: Direction) -> Option<Rank> {
        let length = *self.lengths().get(dimension).filter(|&&length| length > 1)?;
        let mut coordinates = self.coordinates(rank);
        let at = coordinates[dimension];
        let (next, crosses_end) = match direction {
            Direction::Up => ((at + 1) % length, at + 1 == length),
            Direction::Down => ((at + length - 1) % length, at == 0),
        };
        coordinates[dimension] = next;
        self.rank(&coordinates).filter(|_| !crosses_end || self.wraps(dimension))
    }

    /// The first link of the shortest path, which takes the dimensions in order. `None` at the goal.
    pub fn next_hop(&self, from: Rank, to: Rank) -> Option<(usize, Direction)> {
        self.legs(from, to).enumerate().find(|(_, leg)| leg.1 > 0).map(|(d, leg)| (d, leg.0))
    }

    /// How many links the shortest path has.
    pub fn distance(&self, from: Rank, to: Rank) -> u32 {
        self.legs(from, to).map(|(_, hops)| hops).sum()
    }

    /// The greatest distance between two nodes.
    pub fn diameter(&self) -> u32 {
        let lengths = self.lengths().iter().enumerate();
        lengths.map(|(d, length)| if self.wraps(d) { length / 2 } else { length - 1 }).sum()
    }

    /// The way and the number of hops in each dimension.
    fn legs(&self, from: Rank, to: Rank) -> impl Iterator<Item = (Direction, u32)> {
        let (from, to) = (self.coordinates(from), self.coordinates(to));
        self.lengths().iter().enumerate().map(move |(d, &length)| {
            let straight = from[d].abs_diff(to[d]);
            let round = self.wraps(d) && length - straight < straight;
            let direction =
                if (from[d] < to[d]) != round { Direction::Up } else { Direction::Down };
            (direction, if round { length - straight } else { straight })
        })
    }
}

/// Lengths between `x`, `X` or `,`. An `m` after a length makes that dimension a mesh.
impl FromStr for Topology {
    type Err = TopologyError;

    fn from_str(text: &str) -> Result<Self, TopologyError> {
        let (mut lengths, mut count, mut meshes) = ([0; Self::MAX_DIMENSIONS], 0, 0);
        for part in text.split(['x', 'X', '×', ',']).map(str::trim) {
            let digits = part.strip_suffix(['m', 'M']).unwrap_or(part);
            if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(TopologyError::Syntax);
            }
            let length = lengths.get_mut(count).ok_or(TopologyError::Dimensions)?;
            *length = digits.parse().map_err(|_| TopologyError::TooManyNodes)?;
            meshes |= u8::from(digits.len() < part.len()) << count;
            count += 1;
        }
        Ok(Self::torus(&lengths[..count])?.with_meshes(meshes))
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lengths().iter().enumerate().try_for_each(|(d, length)| {
            write!(
                f,
                "{}{length}{}",
                if d == 0 { "" } else { "x" },
                if self.wraps(d) { "" } else { "m" }
            )
        })
    }
}
