//! Ordered sets of nodes.

use core::fmt;

use super::list::{self, Entry};
use crate::hal::{Device, Topology};
use crate::{ErrorKind, Node, Rank, Result};

/// An ordered set of nodes. A member's *rank* is its place in the set, and its *node* is its rank in
/// the job.
///
/// Nodes at equal distances take constant memory, however the set was made. Any others are a
/// borrowed list, with a reverse look-up in logarithmic time.
///
/// ```
/// use kernel_rma::Rank;
/// use kernel_rma::group::{Entry, Members};
///
/// let evens = Members::strided(Rank(6), -2, 4)?;
/// let mut storage = [Entry::new(), Entry::new(), Entry::new()];
/// let some = Members::listed([4, 9, 0].map(Rank), &mut storage)?;
/// assert_eq!(some.translate(Rank(2), evens)?, Some(Rank(3)));
/// assert_eq!(some.translate(Rank(1), evens)?, None);
/// # Ok::<(), kernel_rma::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Members<'a>(Form<'a>);

/// A set has only one form, so equal sets have equal forms.
#[derive(Clone, Copy)]
enum Form<'a> {
    Strided(Stride),
    Listed(&'a [Entry]),
}

/// Nodes at equal distances. With fewer than two the step is 1, and with none the first is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stride {
    pub(crate) first: u32,
    pub(crate) step: i32,
    pub(crate) size: u32,
}

impl Stride {
    pub(crate) const EMPTY: Self = Self { first: 0, step: 1, size: 0 };

    #[inline]
    pub(crate) fn node(self, rank: u32) -> Rank {
        Rank(self.first.wrapping_add(rank.wrapping_mul(self.step.cast_unsigned())))
    }

    /// With `node` at the end, if it continues the stride.
    pub(crate) fn then(self, node: Rank) -> Option<Self> {
        let step = node.0.wrapping_sub(self.first).cast_signed();
        match self.size {
            0 => Some(Self { first: node.0, step: 1, size: 1 }),
            1 => (step != 0).then_some(Self { step, size: 2, ..self }),
            size => (self.node(size) == node).then_some(Self { size: size + 1, ..self }),
        }
    }

    pub(crate) fn reversed(self) -> Self {
        match self.size {
            0 | 1 => self,
            size => Self { first: self.node(size - 1).0, step: -self.step, size },
        }
    }
}

impl From<Stride> for Members<'_> {
    fn from(stride: Stride) -> Self {
        Self(Form::Strided(stride))
    }
}

impl<'a> Members<'a> {
    /// No node.
    pub const EMPTY: Self = Self(Form::Strided(Stride::EMPTY));

    /// `size` nodes from `first` on, each `stride` further than the one before.
    ///
    /// # Errors
    /// `DuplicateRank` for a stride of zero, `NoSuchNode` if a node is negative or more than any job has.
    pub fn strided(first: Rank, stride: i32, size: u32) -> Result<Self> {
        let Some(steps) = size.checked_sub(1) else { return Ok(Self::EMPTY) };
        let last = i64::from(first.0).saturating_add(i64::from(stride) * i64::from(steps));
        check(first)?;
        check(Rank(last.try_into().map_err(|_| ErrorKind::NoSuchNode)?))?;
        match (steps, stride) {
            (0, _) => Ok(Stride { first: first.0, step: 1, size }.into()),
            (_, 0) => Err(ErrorKind::DuplicateRank.at(first)),
            (_, step) => Ok(Stride { first: first.0, step, size }.into()),
        }
    }

    pub(crate) fn only(node: Rank) -> Self {
        Stride { first: node.0, step: 1, size: 1 }.into()
    }

    /// These nodes in this order. `storage` has an entry for each.
    ///
    /// # Errors
    /// `DuplicateRank`, `NoSuchNode` for more than any job has, `Truncated` if `storage` is too short.
    pub fn listed(nodes: impl IntoIterator<Item = Rank>, storage: &'a mut [Entry]) -> Result<Self> {
        let mut size = 0;
        for node in nodes {
            storage.get(size).ok_or(ErrorKind::Truncated)?.set(check(node)?.0, 0);
            size += 1;
        }
        Self::index(&storage[..size])
    }

    /// The set of the nodes that `entries` hold.
    pub(crate) fn index(entries: &'a [Entry]) -> Result<Self> {
        match entries.iter().try_fold(Stride::EMPTY, |stride, entry| stride.then(entry.node())) {
            Some(stride) => Ok(stride.into()),
            None => list::index(entries).map(|()| Self(Form::Listed(entries))),
        }
    }

    /// The same set in `entries`, of which there are [`Self::entries`].
    pub(crate) fn copy_into<'b>(self, entries: &'b [Entry]) -> Members<'b> {
        match self.0 {
            Form::Strided(stride) => stride.into(),
            Form::Listed(list) => {
                entries.iter().zip(list).for_each(|(to, from)| to.set(from.node().0, from.other()));
                Members(Form::Listed(entries))
            }
        }
    }

    /// How many members there are.
    #[inline]
    pub fn size(self) -> u32 {
        match self.0 {
            Form::Strided(stride) => stride.size,
            Form::Listed(list) => list.len() as u32,
        }
    }

    /// How many entries the set borrows: none if it is strided, and else its size.
    pub fn entries(self) -> usize {
        match self.0 {
            Form::Strided(_) => 0,
            Form::Listed(list) => list.len(),
        }
    }

    /// The node of the member with this rank.
    ///
    /// # Errors
    /// `NoSuchNode`.
    #[inline]
    pub fn node(self, rank: Rank) -> Result<Rank> {
        if rank.0 < self.size() { Ok(self.at(rank.0)) } else { Err(ErrorKind::NoSuchNode.at(rank)) }
    }

    /// As [`node`](Self::node), for a rank below the size.
    #[inline]
    pub(crate) fn at(self, rank: u32) -> Rank {
        match self.0 {
            Form::Strided(stride) => stride.node(rank),
            Form::Listed(list) => list[rank as usize].node(),
        }
    }

    /// The rank of `node`, if it is a member.
    #[inline]
    pub fn rank_of(self, node: Rank) -> Option<Rank> {
        match self.0 {
            Form::Strided(Stride { first, step, size }) => {
                let (low, high) = if step > 0 { (first, node.0) } else { (node.0, first) };
                let (distance, step) = (high.checked_sub(low)?, step.unsigned_abs());
                let (rank, exact) = if step == 1 {
                    (distance, true)
                } else {
                    (distance / step, distance % step == 0)
                };
                (exact && rank < size).then_some(Rank(rank))
            }
            Form::Listed(list) => list::find(list, node),
        }
    }

    /// The rank in `other` of this set's member `rank`, if it is a member there.
    ///
    /// # Errors
    /// `NoSuchNode`.
    pub fn translate(self, rank: Rank, other: Members<'_>) -> Result<Option<Rank>> {
        self.node(rank).map(|node| other.rank_of(node))
    }

    /// The nodes, by rank.
    pub fn nodes(self) -> impl DoubleEndedIterator<Item = Rank> + ExactSizeIterator + Clone {
        (0..self.size()).map(move |rank| self.at(rank))
    }

    /// `Unreachable`, with a member that `node` has lost, if there is one.
    #[inline]
    pub(crate) fn check_alive<D: Device>(self, node: &Node<D>) -> Result {
        if node.device().lost(0).is_none() { Ok(()) } else { self.look_for_lost(node) }
    }

    #[cold]
    fn look_for_lost<D: Device>(self, node: &Node<D>) -> Result {
        let lost =
            node.lost_runs().find_map(|run| match run.size_hint().0 < self.size() as usize {
                true => run.map(Rank).find(|&lost| self.rank_of(lost).is_some()),
                false => self.nodes().find(|member| run.contains(&member.0)),
            });
        lost.map_or(Ok(()), |lost| Err(ErrorKind::Unreachable.at(lost)))
    }

    /// The first member that `other` lacks.
    pub(crate) fn first_outside(self, other: Members<'_>) -> Option<Rank> {
        let outside = |node: &Rank| other.rank_of(*node).is_none();
        match (self.0, other.0) {
            // Both ends and one step decide, so that large groups cost no more than small ones.
            (Form::Strided(_), Form::Strided(_)) => {
                self.nodes().take(2).chain(self.nodes().next_back()).find(outside)
            }
            _ => self.nodes().find(outside),
        }
    }

    pub(crate) fn stride(self) -> Option<Stride> {
        match self.0 {
            Form::Strided(stride) => Some(stride),
            Form::Listed(_) => None,
        }
    }
}

fn check(node: Rank) -> Result<Rank> {
    if node.0 < Topology::MAX_NODES { Ok(node) } else { Err(ErrorKind::NoSuchNode.at(node)) }
}

/// The same nodes in the same order.
impl PartialEq for Members<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.stride(), other.stride()) {
            (None, None) => self.nodes().eq(other.nodes()),
            (mine, theirs) => mine == theirs,
        }
    }
}

impl Eq for Members<'_> {}

impl fmt::Debug for Members<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.nodes().map(|node| node.0)).finish()
    }
}
