//! Spanning trees.

use super::TRANSFERS;
use super::shape::{Axis, Position};

/// One member's edges, in the group's ranks.
#[derive(Default)]
pub(super) struct Tree {
    pub(super) parent: Option<u32>,
    /// Those with the smallest subtrees come first.
    pub(super) children: heapless::Vec<u32, TRANSFERS>,
}

impl Tree {
    /// A tree whose edges are links, if the group is a grid.
    pub(super) fn new(place: &Position<'_>, root: u32) -> Self {
        match place.grid() {
            Some(grid) => Self::along(&grid, place.rank, root),
            None => Self::in_order(place, root),
        }
    }

    /// Spreads both ways along the slowest axis, then from each of those members along the next.
    /// Every path from the root is a shortest one, and no link is used twice.
    fn along(grid: &[Axis], rank: u32, root: u32) -> Self {
        let mut tree = Self::default();
        for &axis in grid {
            let Axis { len, wraps, .. } = axis;
            let (ring, centre) = (axis.ring(rank), axis.coordinate(root));
            // The members from 1 to `reach` steps up are reached upwards, and the rest downwards.
            let reach = if wraps { len / 2 } else { len - 1 - centre };
            let steps = ring.behind(centre);
            let down = if steps == 0 { len - 1 } else { steps - 1 };
            tree.children.extend((steps < reach).then_some(ring.up));
            tree.children.extend((down > reach).then_some(ring.down));
            if steps != 0 {
                tree.parent = Some(if steps <= reach { ring.down } else { ring.up });
                break;
            }
        }
        tree
    }

    /// A binary search tree: a member's subtree is a run of ranks, with one child's below its own
    /// and the other's above.
    pub(super) fn in_order(place: &Position<'_>, root: u32) -> Self {
        let middle = |low: u32, high: u32| (low < high).then(|| low.midpoint(high));
        let (mut low, mut high, mut at, mut parent) = (0, place.size(), root, None);
        while at != place.rank {
            (low, high) = if place.rank < at { (low, at) } else { (at + 1, high) };
            (parent, at) = (Some(at), low.midpoint(high));
        }
        let children = [middle(at + 1, high), middle(low, at)].into_iter().flatten().collect();
        Self { parent, children }
    }
}
