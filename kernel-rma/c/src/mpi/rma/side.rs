//! The buffers and the target of a one-sided call, as the program names them and as the core does.
#![expect(unsafe_code, reason = "names the program's buffers")]

use core::ptr::NonNull;

use kernel_rma::layout::Layout;
use kernel_rma::raw::Direct;
use kernel_rma::rma::{Far, Sink, Source as Origin};
use kernel_rma::{Rank, Remote};

use super::{Raw, member};
use crate::mpi::datatype::{Data, Datatype};
use crate::mpi::error::natural;
use crate::mpi::prelude::*;
use crate::runtime::Device;

/// The source of an accumulate, and where the earlier values go.
pub(super) type Operands = (NonNull<[u8]>, Option<NonNull<u8>>);

/// An origin or result buffer.
#[derive(Clone, Copy)]
pub(super) struct LocalBuffer {
    pub(super) address: Address,
    pub(super) count: i64,
    pub(super) datatype: MPI_Datatype,
}

/// The bytes that a call names in a member's window.
#[derive(Clone, Copy)]
pub(super) struct TargetBuffer {
    pub(super) rank: c_int,
    pub(super) displacement: MPI_Aint,
    pub(super) count: i64,
    pub(super) datatype: MPI_Datatype,
}

impl LocalBuffer {
    #[inline(always)]
    pub(super) fn new(address: Address, count: impl Number, datatype: MPI_Datatype) -> Self {
        Self { address, count: count.wide(), datatype }
    }

    /// The fast path: its bytes, if the target has as many of the same unpadded, predefined type.
    #[inline(always)]
    pub(super) fn contiguous_for(self, target: TargetBuffer) -> Option<NonNull<[u8]>> {
        if self.count != target.count || self.datatype != target.datatype {
            return None;
        }
        let data = Data::plain(self.address, self.count, self.datatype)?;
        Some(NonNull::slice_from_raw_parts(NonNull::new(self.address.pointer())?, data.len()))
    }

    /// The same for an accumulate: its source, which a no-op ignores, and where its `result` starts.
    #[inline(always)]
    pub(super) fn operands_for(
        self,
        result: Option<Self>,
        target: TargetBuffer,
        no_op: bool,
    ) -> Option<Operands> {
        let Some(result) = result else {
            return Some((self.contiguous_for(target).filter(|_| !no_op)?, None));
        };
        let old = result.contiguous_for(target)?;
        Some((if no_op { old } else { self.contiguous_for(target)? }, Some(old.cast())))
    }

    fn check(self, layout: &Layout<'_>) -> Result<*mut u8> {
        if layout.size() != 0 {
            let first = self.address.offset(layout.true_lower_bound());
            require!(
                self.address != Address::IN_PLACE,
                MPI_ERR_BUFFER,
                "this buffer cannot be MPI_IN_PLACE"
            );
            require!(first != Address::NULL, MPI_ERR_BUFFER, "the buffer is a null pointer");
        }
        Ok(self.address.pointer())
    }

    #[inline]
    pub(super) fn origin(self, layout: Layout<'static>) -> Result<Origin<'static>> {
        // SAFETY: MPI has the program keep the datatype's bytes valid and unchanged until completion.
        Ok(unsafe { Origin::from_raw(self.check(&layout)?, layout) }?)
    }

    #[inline]
    pub(super) fn sink(self, layout: Layout<'static>) -> Result<Sink<'static>> {
        // SAFETY: MPI has the program keep the datatype's bytes valid and untouched until completion.
        Ok(unsafe { Sink::from_raw(self.check(&layout)?, layout) }?)
    }
}

impl TargetBuffer {
    #[inline(always)]
    pub(super) fn new(
        rank: c_int,
        displacement: MPI_Aint,
        count: impl Number,
        datatype: MPI_Datatype,
    ) -> Self {
        Self { rank, displacement, count: count.wide(), datatype }
    }

    /// Its rank and displacement, unless one is negative.
    #[inline(always)]
    pub(super) fn natural(self) -> Option<(Rank, u64)> {
        Some((Rank(self.rank.try_into().ok()?), self.displacement.try_into().ok()?))
    }

    /// Its first `len` bytes, if this rank can load and store them now. A negative rank or
    /// displacement lies far outside any window.
    #[inline(always)]
    pub(super) fn direct(self, window: &Raw, len: usize) -> Option<Direct<'_, Device>> {
        window.direct(Rank(self.rank.cast_unsigned()), self.displacement as u64, len)
    }

    /// Only an address, in a dynamic window, can look negative.
    pub(super) fn remote(self, dynamic: bool) -> Result<Remote> {
        let Self { displacement, .. } = self;
        require!(
            dynamic || displacement >= 0,
            MPI_ERR_DISP,
            "target_disp is negative: {displacement}"
        );
        Ok(Remote::in_window(member(self.rank)?, displacement.cast_unsigned() as u64))
    }

    #[inline]
    pub(super) fn with_layout(
        self,
        dynamic: bool,
        layout: Layout<'static>,
    ) -> Result<Far<'static>> {
        // With 32 bits, a datatype has an address above 2 GiB as a negative displacement.
        let wraps = usize::BITS == 32
            && dynamic
            && layout.true_lower_bound() < -(self.displacement.cast_unsigned() as i64);
        let layout = if wraps { layout.shifted(1 << 32)? } else { layout };
        Ok((self.remote(dynamic)?, layout).into())
    }
}

/// So many copies of a committed datatype.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) datatype: &'static Arc<Datatype>,
    count: u64,
    /// The layout of one.
    one: &'static Layout<'static>,
}

impl Shape {
    /// For a put or a get, which moves exactly the bytes of the type map.
    #[inline]
    pub(super) fn bytes(count: i64, datatype: MPI_Datatype) -> Result<Self> {
        let (count, datatype) = (natural(count, "count")?, Datatype::committed(datatype)?);
        Ok(Self { datatype, count, one: datatype.layout() })
    }

    /// For an accumulate, which takes whole elements.
    #[inline]
    pub(super) fn elements(count: i64, datatype: MPI_Datatype) -> Result<Self> {
        Self::bytes(count, datatype)
            .map(|shape| Self { one: shape.datatype.element_layout(), ..shape })
    }

    /// The layout of one copy, and their number.
    #[cfg(not(target_os = "none"))]
    pub(super) fn copies(self) -> (&'static Layout<'static>, u64) {
        (self.one, self.count)
    }

    pub(super) fn is_empty(self) -> bool {
        self.count == 0 || self.one.size() == 0
    }

    #[inline]
    pub(super) fn layout(self) -> Result<Layout<'static>> {
        Ok(self.one.repeat(self.count)?)
    }

    /// The part that `size` bytes fill. As with a receive, there may be room for more.
    #[inline]
    pub(super) fn filled_by(self, size: u64) -> Result<Layout<'static>> {
        let whole = self.layout()?;
        let room = whole.size();
        if room == size {
            return Ok(whole);
        }
        require!(size < room, MPI_ERR_TRUNCATE, "{size} bytes do not fit in {room}");
        if whole.is_contiguous() {
            return Ok(Layout::contiguous(size)?.shifted(whole.true_lower_bound())?);
        }
        let fills = size.is_multiple_of(self.one.size());
        require!(
            fills,
            MPI_ERR_TYPE,
            "the data ends inside a copy of the scattered datatype that receives it"
        );
        Ok(self.one.repeat(size / self.one.size())?)
    }
}
