//! The memory that a buffer, a count and a datatype name.
//!
//! Invariant: a [`Data`] is made of a program's arguments, which it vouches for until its operation
//! has ended, or of a [`Scratch`] that outlives its use.
#![expect(unsafe_code, reason = "reads and writes the program's buffers")]

use alloc::boxed::Box;
use core::ptr::NonNull;

use kernel_rma::Span;
use kernel_rma::layout::Layout;
use kernel_rma::tagged::raw::Buffer;

use super::{Datatype, dense_size};
use crate::mpi::error::natural;
use crate::mpi::prelude::*;
use crate::mpi::store::Scratch;

/// So many of the largest predefined type fit in memory.
const MOST: i64 = isize::MAX as i64 / 32;

#[derive(Clone)]
pub(in crate::mpi) struct Data {
    origin: Address,
    len: usize,
    /// `None` for one block from the origin. The layout borrows from the datatype.
    scattered: Option<Box<(Layout<'static>, Arc<Datatype>)>>,
}

impl Data {
    pub(in crate::mpi) const EMPTY: Self = Self::block(Address::NULL, 0);

    #[inline]
    pub(in crate::mpi) const fn block(origin: Address, len: usize) -> Self {
        Self { origin, len, scattered: None }
    }

    /// The fast path: good arguments with a predefined type that has no padding.
    #[inline(always)]
    pub(in crate::mpi) fn plain(
        origin: Address,
        count: i64,
        datatype: MPI_Datatype,
    ) -> Option<Self> {
        let size = dense_size(datatype)?;
        if !(0..=MOST).contains(&count) || origin.0 <= Address::IN_PLACE.0 {
            core::hint::cold_path();
            return None;
        }
        Some(Self::block(origin, count as usize * size))
    }

    #[inline(always)]
    pub(in crate::mpi) fn new(
        origin: Address,
        count: impl Number,
        datatype: MPI_Datatype,
    ) -> Result<Self> {
        match Self::plain(origin, count.wide(), datatype) {
            Some(data) => Ok(data),
            // Other libraries take this for no data, so programs write it.
            None if count.wide() == 0 && datatype == MPI_DATATYPE_NULL => Ok(Self::EMPTY),
            None => Self::of(origin, natural(count, "count")?, Datatype::committed(datatype)?),
        }
    }

    pub(in crate::mpi) fn of(
        origin: Address,
        count: u64,
        datatype: &Arc<Datatype>,
    ) -> Result<Self> {
        // SAFETY: the layout is kept only beside a count of the datatype.
        let layout = unsafe { &*Arc::as_ptr(datatype) }.layout().repeat(count)?;
        let len = isize::try_from(layout.size())
            .map_err(|_| fail!(MPI_ERR_COUNT, "{count} of the datatype do not fit in memory"))?;
        let (len, first) = (len.cast_unsigned(), origin.offset(layout.true_lower_bound()));
        if len == 0 {
            return Ok(Self::EMPTY);
        }
        require!(origin != Address::IN_PLACE, MPI_ERR_BUFFER, "this buffer cannot be MPI_IN_PLACE");
        require!(first != Address::NULL, MPI_ERR_BUFFER, "the buffer is a null pointer");
        Ok(if layout.is_contiguous() {
            Self::block(first, len)
        } else {
            Self { origin, len, scattered: Some(Box::new((layout, datatype.clone()))) }
        })
    }

    /// The number of bytes.
    #[inline]
    pub(in crate::mpi) fn len(&self) -> usize {
        self.len
    }

    /// Where it starts, if it is one block.
    #[inline]
    pub(in crate::mpi) fn start(&self) -> Option<Address> {
        self.scattered.is_none().then_some(self.origin)
    }

    /// The bytes, for a collective. Scattered data has no span.
    #[inline]
    pub(in crate::mpi) fn span(&self) -> Span {
        let start = self.start().and_then(|start| NonNull::new(start.pointer()));
        // SAFETY: MPI requires that the `len` bytes stay valid until the operation has ended.
        let span =
            |start| unsafe { Span::from_raw(NonNull::slice_from_raw_parts(start, self.len)) };
        start.filter(|_| self.len != 0).map_or(Span::EMPTY, span)
    }

    /// The bytes, for a message.
    ///
    /// # Safety
    ///
    /// `self` is not dropped until that message's send or receive has ended.
    #[inline(always)]
    pub(in crate::mpi) unsafe fn buffer(&self) -> Result<Buffer> {
        // SAFETY: MPI requires that the buffer stays valid until the message has ended, and the
        // caller keeps the layout in its box until then.
        unsafe {
            Ok(match &self.scattered {
                None => Buffer::contiguous(self.origin.pointer(), self.len),
                Some(scattered) => Buffer::laid_out(self.origin.pointer(), &scattered.0)?,
            })
        }
    }

    /// Copies as many bytes as both have.
    pub(in crate::mpi) fn copy_from(&self, source: &Self) {
        let (to, from) = (self.origin.pointer(), source.origin.pointer());
        let len = self.len.min(source.len);
        if len != 0 {
            note!(crate::mpi::race::touch(source, self));
            // SAFETY: both are buffers of the call that is running, with at least `len` bytes of data.
            unsafe { self.layout().copy_raw(to, source.layout(), from, len) };
        }
    }

    /// A copy in one block, and the memory that it is in.
    pub(in crate::mpi) fn packed(&self) -> Result<(Self, Scratch)> {
        let scratch = Scratch::new(self.len)?;
        let packed = Self::block(scratch.address(), self.len);
        packed.copy_from(self);
        Ok((packed, scratch))
    }

    /// Its bytes, for the race checker.
    #[cfg(all(feature = "check", not(target_os = "none")))]
    pub(in crate::mpi) fn bytes(&self) -> kernel_rma_check::event::Bytes {
        let layout = self.scattered.as_ref().map(|scattered| &scattered.0);
        kernel_rma::raw::bytes(kernel_rma::Key::NONE, self.origin.0 as u64, layout, self.len)
    }

    fn layout(&self) -> &Layout<'_> {
        self.scattered.as_ref().map_or(&Layout::ENDLESS, |scattered| &scattered.0)
    }
}
