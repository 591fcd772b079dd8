//! A group's ranks as a grid of rings: the torus's own where it can be, and else a hypercube.

use crate::group::Members;
use crate::hal::Topology;

/// One member's place in a group.
#[derive(Clone, Copy)]
pub(in crate::collective) struct Position<'a> {
    pub(in crate::collective) members: Members<'a>,
    pub(in crate::collective) rank: u32,
    /// `None` if the ranks' rings are no better a way than a hypercube.
    pub(in crate::collective) topology: Option<&'a Topology>,
}

/// A dimension of the torus that a group fills, in the group's ranks.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) len: u32,
    pub(super) stride: u32,
    pub(super) wraps: bool,
}

impl Axis {
    pub(super) fn coordinate(self, rank: u32) -> u32 {
        rank / self.stride % self.len
    }

    /// The rank that lies `steps` further along than `rank`, round the end if need be.
    pub(super) fn shift(self, rank: u32, steps: u32) -> u32 {
        let at = self.coordinate(rank);
        rank - at * self.stride + (at + steps) % self.len * self.stride
    }

    pub(super) fn ring(self, rank: u32) -> Ring {
        let (up, down) = (self.shift(rank, 1), self.shift(rank, self.len - 1));
        Ring { len: self.len, at: self.coordinate(rank), up, down }
    }
}

/// The fastest-counting axis comes first.
pub(super) type Grid = heapless::Vec<Axis, { Topology::MAX_DIMENSIONS }>;

/// One of the rings that a member lies on.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub(super) len: u32,
    pub(super) at: u32,
    pub(super) up: u32,
    pub(super) down: u32,
}

impl Ring {
    /// The position that lies `steps` down from this member's. `steps` is at most the length.
    pub(super) fn behind(self, steps: u32) -> u32 {
        (self.at + self.len - steps) % self.len
    }
}

impl Position<'_> {
    pub(super) fn size(&self) -> u32 {
        self.members.size()
    }

    /// The rank that is `steps` higher, where rank 0 follows the last.
    pub(super) fn above(&self, steps: u32) -> u32 {
        (self.rank + steps) % self.size()
    }

    pub(super) fn below(&self, steps: u32) -> u32 {
        self.above(self.size() - steps)
    }

    /// The axes, if the group is all the nodes of some adjacent dimensions, in either order: the
    /// world, a plane or a row. Neighbours on such a grid are neighbours on the torus.
    pub(super) fn grid(&self) -> Option<Grid> {
        let (members, topology) = (self.members.stride()?, self.topology?);
        let lowest = members.first.min(members.node(members.size - 1).0);
        let (mut grid, mut node_stride, mut stride) = (Grid::new(), 1, 1);
        for (dimension, &len) in topology.lengths().iter().enumerate().rev() {
            let is_next = u64::from(node_stride)
                == u64::from(stride) * u64::from(members.step.unsigned_abs());
            if len > 1
                && stride < members.size
                && is_next
                && (lowest / node_stride).is_multiple_of(len)
            {
                grid.push(Axis { len, stride, wraps: topology.wraps(dimension) }).ok()?;
                stride *= len;
            }
            node_stride *= len;
        }
        (stride == members.size).then_some(grid)
    }
}

/// The largest hypercube that a group fills. Its first corners are pairs of *partners*, of
/// which the lower rank stands for both, so that corners keep the order of the ranks.
#[derive(Clone, Copy)]
pub(in crate::collective) struct Cube {
    dimensions: u32,
    pairs: u32,
    rank: u32,
}

impl Cube {
    #[inline]
    pub(in crate::collective) fn new(size: u32, rank: u32) -> Self {
        let dimensions = size.ilog2();
        Self { dimensions, pairs: size - (1 << dimensions), rank }
    }

    #[inline]
    pub(in crate::collective) fn partner(self) -> Option<u32> {
        (self.rank < 2 * self.pairs).then_some(self.rank ^ 1)
    }

    /// The ranks across each dimension, nearest first. The higher of two partners has none.
    #[inline]
    pub(in crate::collective) fn neighbours(self) -> impl Iterator<Item = u32> + Clone {
        let (corner, dimensions) = match self.partner() {
            Some(partner) => (self.rank / 2, if partner > self.rank { self.dimensions } else { 0 }),
            None => (self.rank - self.pairs, self.dimensions),
        };
        (0..dimensions).map(move |bit| corner ^ 1 << bit).map(move |c| c + c.min(self.pairs))
    }

    pub(super) fn rings(self) -> impl Iterator<Item = Ring> + Clone {
        let ring = move |peer| Ring { len: 2, at: (peer < self.rank).into(), up: peer, down: peer };
        self.neighbours().map(ring)
    }
}
