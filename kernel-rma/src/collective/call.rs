//! What a collective is to do, apart from its buffers.

use core::marker::PhantomData;
use core::ops::Range;

use crate::reduce::{Element, Op, Reduction};
use crate::{Plain, Rank, Result};

/// One collective, for [`Group::run`](crate::Group::run) and [`Group::start`](crate::Group::start).
///
/// It has an input and an output. With no input it works *in place*: the output serves as both.
/// Reductions combine the members in the order of their ranks, unless they are commutative.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Call<'a> {
    /// Ends when all members have entered. It uses neither buffer.
    Barrier,
    /// The output of this root goes to the output of all others.
    Broadcast(Rank),
    /// The output of this root gets all inputs combined. The others' outputs do not change.
    Reduce(Rank, Reduction),
    /// Every output gets all inputs combined, with the same bits.
    Allreduce(Reduction),
    /// A member's output gets the inputs of the ranks up to its own, combined.
    Scan(Reduction),
    /// A member's output gets the inputs of the ranks below its own, combined. Rank 0's does not change.
    ExclusiveScan(Reduction),
    /// Each input goes to its member's block of the root's output. In place, the root's block is
    /// there already. Only the root's ranges are looked at.
    Gather(Rank, Blocks<'a>),
    /// Each block of the root's input goes to its member's output. In place, the root's block stays
    /// where it is. Only the root's ranges are looked at.
    Scatter(Rank, Blocks<'a>),
    /// Each input goes to its member's block of every output. In place, it is in that block.
    Allgather(Blocks<'a>),
    /// Block `j` of member `i`'s input goes to block `i` of member `j`'s output. All members work
    /// in place or none does; in place, the output's blocks serve for both.
    Alltoall {
        /// The blocks of the input.
        input: Blocks<'a>,
        /// The blocks of the output.
        output: Blocks<'a>,
    },
    /// A member's output gets its own block of all inputs, combined. In place, the result is at the
    /// buffer's start, and the rest does not change.
    ReduceScatter(Reduction, Blocks<'a>),
}

/// How a buffer is cut into one block for each member. All members of a call use [`EVEN`](Self::EVEN)
/// or none does.
#[derive(Clone, Copy, Debug)]
pub struct Blocks<'a> {
    pub(super) ranges: Option<&'a [Range<usize>]>,
    /// The bytes that the ranges count in.
    pub(super) unit: usize,
}

impl<'a> Blocks<'a> {
    /// An empty block for every rank.
    pub(super) const EMPTY: Self = Self { ranges: None, unit: 0 };

    /// Equal blocks in the order of the ranks, which fill the buffer.
    pub const EVEN: Self = Self { ranges: None, unit: 1 };

    /// A range of elements for each rank. They may differ in length, lie in any order and leave gaps.
    pub const fn of<T>(ranges: &'a [Range<usize>]) -> Self {
        Self { ranges: Some(ranges), unit: size_of::<T>() }
    }
}

/// A way to combine values of type `T`: an [`Op`], a [`Reduction`], or a closure `|a, b| ...`.
///
/// A closure must be associative, and need not be commutative. In a blocking call it may borrow; in a
/// started one it may capture nothing.
pub trait Combine<T> {
    /// The reduction.
    ///
    /// # Errors
    /// `UndefinedOperation`.
    fn reduction(self) -> Result<Reduction>
    where
        Self: Sized + 'static,
    {
        Ok(self.lend()?.0)
    }

    #[doc(hidden)]
    fn lend(&self) -> Result<Lent<'_>>;
}

/// A reduction that may refer to a borrowed closure, and so is only for a blocking call.
#[derive(Debug)]
pub struct Lent<'a>(pub(super) Reduction, PhantomData<&'a ()>);

impl Lent<'_> {
    #[inline]
    pub(super) fn new(reduction: Reduction) -> Self {
        Self(reduction, PhantomData)
    }
}

impl<T: Element> Combine<T> for Op {
    #[inline]
    fn lend(&self) -> Result<Lent<'_>> {
        Reduction::of::<T>(*self).map(Lent::new)
    }
}

impl<T: Plain> Combine<T> for Reduction {
    #[inline]
    fn lend(&self) -> Result<Lent<'_>> {
        Ok(Lent::new(*self))
    }
}

impl Call<'_> {
    /// What a report of a hang calls it.
    #[inline]
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Broadcast(_) => "broadcast",
            Self::Reduce(..) => "reduce",
            Self::Allreduce(_) => "allreduce",
            Self::Scan(_) => "scan",
            Self::ExclusiveScan(_) => "exclusive_scan",
            Self::Gather(..) => "gather",
            Self::Scatter(..) => "scatter",
            Self::Allgather(_) => "allgather",
            Self::Alltoall { .. } => "alltoall",
            Self::ReduceScatter(..) => "reduce_scatter",
        }
    }
}
