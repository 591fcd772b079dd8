//! Any collective of a group with several members on a node, as one all-to-all of the nodes.
//!
//! ```text
//! each node -> each node   the block from each of its members to each of the other's that needs one
//! ```
//!
//! A member that has a result combines it from its blocks itself.

/// Which members need a block of which. Members are numbered across the whole group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    /// A broadcast or a scatter.
    FromRoot {
        /// The one member that gives.
        root: usize,
        /// Whether it gives to itself too.
        own: bool,
    },
    /// A gather or a reduce, to this member.
    ToRoot(usize),
    /// A scan.
    Upwards {
        /// Whether a member's result has its own block in it.
        own: bool,
    },
    /// Every member needs a block of every member.
    Everywhere,
}

/// One member's data for one other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    /// The member that gives it.
    pub(super) from: usize,
    /// The member that needs it.
    pub(super) to: usize,
    /// The place of `from` among its node's members.
    pub(super) origin: usize,
    /// The place of `to` among its node's members.
    pub(super) target: usize,
}

impl Flow {
    fn carries(self, from: usize, to: usize) -> bool {
        match self {
            Self::FromRoot { root, own } => from == root && (own || to != root),
            Self::ToRoot(root) => to == root,
            Self::Upwards { own } => from < to || own && from == to,
            Self::Everywhere => true,
        }
    }

    /// What the node with the members `origins` sends to the one with `targets`, in the order in
    /// which it travels, with no gap and no padding. Both nodes list members in rising order.
    pub(super) fn blocks<'a>(
        self,
        origins: &'a [usize],
        targets: &'a [usize],
    ) -> impl Iterator<Item = Block> + 'a {
        let pairs = origins.iter().enumerate().flat_map(move |(origin, &from)| {
            targets.iter().enumerate().map(move |(target, &to)| Block { from, to, origin, target })
        });
        pairs.filter(move |block| self.carries(block.from, block.to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exclusive_scan_sends_only_to_higher_members() {
        let scan = Flow::Upwards { own: false }.blocks(&[0, 2], &[1, 3]);
        assert!(scan.map(|block| (block.from, block.to)).eq([(0, 1), (0, 3), (2, 3)]));
    }
}
