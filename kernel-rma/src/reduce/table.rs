//! The built-in reductions that a node carries out for its peers.
//!
//! A request names its reduction by two codes. Looking those up in the whole matrix would link all of
//! its kernels, so a node looks in the list that its program has named, unless that asks for all.

use super::kernel::{self, Kernel};
use super::{CustomType, Op, Reduction, Type, matrix};
use crate::error::Feature;
use crate::{ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) enum Table<'a> {
    Every(fn(Op, Type) -> Option<Kernel>),
    Named(&'a [Reduction]),
}

impl<'a> Table<'a> {
    pub(crate) const EVERY: Self = Self::Every(matrix::kernel);

    /// `op` on `ty`, for a peer's request.
    pub(super) fn find(self, op: Op, ty: Type) -> Result<Reduction> {
        let typed = match self {
            _ if kernel::untyped(op).is_some() => None,
            Self::Every(kernel) => kernel(op, ty),
            Self::Named(list) => Some(named(list, op.code(), ty as u8)?.kernel),
        };
        Reduction::built_in(op, ty, typed)
    }

    /// Refuses a reduction that a peer would refuse, so that mapped memory behaves as any other.
    #[inline]
    pub(crate) fn check(self, how: &Reduction) -> Result<(), ErrorKind> {
        match self {
            Self::Named(list) if how.feature().is_some() => named(list, how.op, how.ty).map(drop),
            _ => Ok(()),
        }
    }

    /// Calls `each` with what the nodes of a job compare.
    pub(crate) fn features(self, mut each: impl FnMut(Feature)) {
        match self {
            Self::Every(_) => each(Feature::EVERY_REDUCTION),
            Self::Named(list) => list.iter().filter_map(Reduction::feature).for_each(each),
        }
    }
}

fn named(list: &[Reduction], op: u8, ty: u8) -> Result<&Reduction, ErrorKind> {
    list.iter().find(|how| how.op == op && how.ty == ty).ok_or(ErrorKind::UnnamedReduction)
}

impl Reduction {
    /// What a world has to name to serve it. `Replace`, `NoOp` and added types need no naming.
    fn feature(&self) -> Option<Feature> {
        let typed = self.op != Op::Replace.code() && !self.is_no_op();
        (typed && (1..CustomType::FIRST_CODE).contains(&self.ty))
            .then(|| Feature::reduction(self.op, self.ty))
    }
}
