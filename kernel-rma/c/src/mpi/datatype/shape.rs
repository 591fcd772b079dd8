//! From a constructor's checked arguments to a datatype.
//!
//! Invariant: a datatype's layouts borrow only from its own store, and from the datatypes of its
//! contents, which it keeps alive. It lends them for no longer than it lives.
#![expect(unsafe_code, reason = "a datatype holds what its layouts borrow")]

use alloc::vec;

use kernel_rma::layout::{Axis, Block, Cursor, Field, Layout, Level, MAX_DEPTH};

use super::Datatype;
use super::contents::Contents;
use crate::mpi::prelude::*;
use crate::mpi::store::{Store, collect};

/// A deeper layout becomes a plain list, which leaves levels for its parent and for a call's count.
const DEEPEST: usize = MAX_DEPTH - 6;

/// What displacements and strides count in.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Extents,
    Bytes,
}

/// One dimension of a distributed array: of `len` indices, every `period`th block from block
/// `first`.
pub(super) struct Deal {
    pub(super) len: i64,
    pub(super) block: i64,
    pub(super) first: i64,
    pub(super) period: i64,
}

/// Dimensions are listed as in C, the fastest last. A struct's list holds displacements and lengths.
pub(super) enum Shape {
    Same,
    Vector { count: u64, block: u64, stride: i64, unit: Unit },
    Indexed(Vec<Block>, Unit),
    Struct(Vec<(i64, u64)>),
    Subarray(Vec<Axis>),
    Darray(Vec<Deal>),
    Resized { lower_bound: i64, extent: i64 },
}

/// One of a datatype's layouts.
pub(in crate::mpi) type View = for<'a> fn(&'a Datatype) -> &'a Layout<'a>;

struct Builder(Store);

impl Builder {
    fn keep<T: Send + Sync>(&mut self, values: Vec<T>) -> &'static mut [T] {
        // SAFETY: only the new datatype's layouts borrow the values, and it takes this store with them.
        unsafe { self.0.keep(values) }
    }

    fn hold(&mut self, layout: Layout<'static>) -> &'static Layout<'static> {
        &self.keep(vec![layout])[0]
    }

    fn lay_out(
        &mut self,
        shape: &mut Shape,
        from: &[Arc<Datatype>],
        view: View,
    ) -> Result<Layout<'static>> {
        // SAFETY: the new datatype keeps these `Arc`s for as long as its layouts borrow from them.
        let child = |index: usize| view(unsafe { &*Arc::as_ptr(&from[index]) });
        let layout = match *shape {
            Shape::Same => *child(0),
            Shape::Vector { count, block, stride, unit } => match unit {
                Unit::Extents => child(0).vector(count, block, stride)?,
                Unit::Bytes => child(0).hvector(count, block, stride)?,
            },
            Shape::Indexed(ref mut list, unit) => {
                // The list may be long, so it is copied only if a layout with padding is to follow.
                let blocks = self.keep(match from[0].padded {
                    Some(_) => collect(list.iter().copied().map(Ok))?,
                    None => core::mem::take(list),
                });
                match unit {
                    Unit::Extents => child(0).indexed(blocks)?,
                    Unit::Bytes => child(0).hindexed(blocks)?,
                }
            }
            Shape::Struct(ref list) => {
                let field = |(index, &(at, len))| Ok(Field::new(at, len, child(index)));
                Layout::structure(self.keep(collect(list.iter().enumerate().map(field))?))?
            }
            Shape::Subarray(ref axes) => {
                child(0).subarray(axes, self.keep(vec![Level::default(); axes.len()]))?
            }
            Shape::Darray(ref deals) => {
                deals.iter().try_rfold(*child(0), |inner, deal| self.dealt(inner, deal))?
            }
            Shape::Resized { lower_bound, extent } => child(0).resized(lower_bound, extent)?,
        };
        self.shallow(layout)
    }

    /// The whole blocks, then the part of one that the dimension's end leaves.
    fn dealt(&mut self, inner: Layout<'static>, deal: &Deal) -> Result<Layout<'static>> {
        let &Deal { len, block, first, period } = deal;
        let inner = self.hold(inner);
        let extent = inner.extent().checked_mul(len);
        let extent = extent.ok_or_else(|| fail!(MPI_ERR_COUNT, "the array's extent overflows"))?;
        let (start, stride) =
            (first.saturating_mul(block).min(len), period.saturating_mul(block).min(len));
        let whole = (len - start) / stride + i64::from((len - start) % stride >= block);
        let end = start.saturating_add(whole.saturating_mul(stride)).min(len);
        let blocks = self.hold(inner.vector(whole as u64, block as u64, stride)?);
        let fields = self.keep(vec![
            Field::new(start * inner.extent(), 1, blocks),
            Field::new(end * inner.extent(), (len - end) as u64, inner),
        ]);
        self.shallow(Layout::structure(fields)?.resized(0, extent)?)
    }

    #[inline]
    fn shallow(&mut self, layout: Layout<'static>) -> Result<Layout<'static>> {
        if layout.depth() <= DEEPEST { Ok(layout) } else { self.flattened(layout) }
    }

    #[cold]
    fn flattened(&mut self, layout: Layout<'static>) -> Result<Layout<'static>> {
        let (mut blocks, mut cursor) = (Vec::new(), Cursor::new(&layout, 0));
        while let Some(run) = cursor.next_run(u64::MAX) {
            blocks.try_reserve(usize::try_from(run.count).unwrap_or(usize::MAX))?;
            let offset = |index: u64| run.offset + index.cast_signed() * run.stride;
            blocks.extend((0..run.count).map(|index| Block::new(offset(index), run.block)));
        }
        Ok(Layout::spans(self.keep(blocks))?.bounded_as(&layout))
    }
}

impl Shape {
    /// The datatype of this shape over those of `contents`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn build(mut self, contents: Contents) -> Result<Datatype> {
        let (from, mut builder) = (&contents.datatypes, Builder(Store::default()));
        let layout = builder.lay_out(&mut self, from, Datatype::layout)?;
        let copies = |index: usize| match &self {
            Self::Struct(list) => list[index].1,
            _ => layout.size() / from[index].size(),
        };
        let filled = from.iter().enumerate().filter(|(_, part)| part.size() != 0);
        let mut parts = Vec::new();
        parts.try_reserve_exact(from.len())?;
        for (copies, part) in filled.map(|(index, part)| (copies(index), part)) {
            if copies != 0 {
                parts.push((copies, part.clone()));
            }
        }

        let sample = parts.first().map(|(_, part)| part).or(from.first());
        let element = sample.and_then(|sample| sample.element).filter(|element| {
            let same =
                |part: &Datatype| part.element.is_some_and(|own| own.handle == element.handle);
            parts.iter().all(|(_, part)| same(part))
        });
        let is_padded = element.is_some() && sample.is_some_and(|sample| sample.padded.is_some());
        let padded = is_padded.then(|| builder.lay_out(&mut self, from, Datatype::element_layout));
        let padded = padded.transpose()?.map(|padded| padded.bounded_as(&layout));
        Ok(Datatype { padded, element, contents, ..Datatype::new(layout, parts, builder.0) })
    }
}
