//! Data in the program's memory: some bytes of the endless repetition of a type.
//!
//! Invariant: those bytes are valid for as long as a [`Typed`], or a buffer that it has given, is used.
#![expect(unsafe_code, reason = "walks the program's memory")]

use crate::Arc;
use core::ptr;

use kernel_rma::layout::Cursor;

use super::{Function, Type};
use crate::pami::buffer::Buffer;
use crate::pami::status::{OVERFLOW, Result, require};

#[derive(Clone)]
pub(in crate::pami) struct Typed {
    origin: usize,
    ty: Arc<Type>,
    /// This and the length count bytes of data.
    start: usize,
    len: usize,
}

impl Typed {
    /// # Safety
    ///
    /// Unless `origin` is null, the module's invariant holds for the result.
    #[inline]
    pub(in crate::pami) unsafe fn new(
        origin: usize,
        ty: Arc<Type>,
        start: usize,
        len: usize,
    ) -> Result<Self> {
        let end =
            start.checked_add(len).filter(|&end| end <= isize::MAX as usize).ok_or(OVERFLOW)?;
        require(len == 0 || origin != 0, "a buffer is null, and its length is not zero")?;
        if len > 0 && !ty.is_dense() {
            ty.covering(end)?;
        }
        Ok(Self { origin, ty, start, len })
    }

    pub(in crate::pami) fn len(&self) -> usize {
        self.len
    }

    /// Up to `len` of its bytes, from `offset`.
    pub(in crate::pami) fn part(&self, offset: usize, len: usize) -> Self {
        let offset = offset.min(self.len);
        Self { start: self.start + offset, len: len.min(self.len - offset), ..self.clone() }
    }

    /// Its bytes where they are, if they are contiguous.
    #[inline]
    pub(in crate::pami) fn contiguous(&self) -> Option<Buffer> {
        // SAFETY: `Typed::new`'s caller keeps these bytes valid while the result is used, and the
        // type has no gaps.
        let contiguous =
            || unsafe { Buffer::lent(self.origin.wrapping_add(self.start), self.len) }.ok();
        (self.len == 0 || self.ty.is_dense()).then(contiguous)?
    }

    /// The data function with this value, checked for these bytes.
    pub(in crate::pami) fn function(&self, value: usize, cookie: usize) -> Result<Function> {
        let function = Function::new(value, cookie, &self.ty)?;
        self.check_atoms(&function).map(|()| function)
    }

    /// Checks that `function` would be given whole atoms.
    pub(in crate::pami) fn check_atoms(&self, function: &Function) -> Result {
        let atom = function.atom().get();
        let blocks = self.ty.is_dense()
            || self.ty.layout().is_whole_elements(atom) && self.start.is_multiple_of(atom);
        require(
            blocks && self.len.is_multiple_of(atom),
            "a length, offset or buffer is not whole atoms of the data function",
        )
    }

    /// Shows `each` the blocks of up to `len` bytes from `offset`, as `each(bytes before, block, length)`.
    #[inline]
    fn blocks(&self, offset: usize, len: usize, mut each: impl FnMut(usize, *mut u8, usize)) {
        let (position, len) = (self.start + offset, len.min(self.len.saturating_sub(offset)));
        let at = |offset: i64| {
            ptr::with_exposed_provenance_mut(self.origin.wrapping_add_signed(offset as isize))
        };
        if len == 0 {
            return;
        }
        if self.ty.is_dense() {
            return each(0, at(position as i64), len);
        }
        let layout = self.ty.covering(position + len).expect("a longer one has been made");
        let (mut cursor, mut done) = (Cursor::new(&layout, position as u64), 0);
        while let Some(run) = cursor.next_run((len - done) as u64) {
            for index in 0..run.count as i64 {
                each(done, at(run.offset + index * run.stride), run.block as usize);
                done += run.block as usize;
            }
        }
    }

    /// Passes `piece` through `function` into the bytes from `offset`. All three are whole atoms.
    pub(in crate::pami) fn consume(&self, offset: usize, piece: &[u8], function: &Function) {
        // SAFETY: `Typed::new`'s caller keeps each block valid, and `blocks` stays within the
        // piece.
        self.blocks(offset, piece.len(), |done, block, len| unsafe {
            function.apply(block, piece.as_ptr().add(done), len)
        });
    }

    /// Passes its bytes through `function` into `out`. Both are whole atoms.
    pub(in crate::pami) fn pack(&self, out: &mut [u8], function: &Function) {
        // SAFETY: `Typed::new`'s caller keeps each block valid, and `blocks` stays within `out`.
        self.blocks(0, out.len(), |done, block, len| unsafe {
            function.apply(out.as_mut_ptr().add(done), block, len)
        });
    }

    /// What `function` makes of its bytes, made contiguous. That is a copy only if it has to be.
    pub(in crate::pami) fn produce(&self, function: &Function) -> Result<Buffer> {
        if let Some(contiguous) = self.contiguous().filter(|_| function.is_copy()) {
            return Ok(contiguous);
        }
        self.check_atoms(function)?;
        let mut packed = Buffer::zeroed(self.len)?;
        self.pack(packed.bytes_mut(), function);
        Ok(packed)
    }

    /// Passes the bytes of `source` through `function` into these.
    pub(super) fn transform(&self, source: &Self, function: &Function) -> Result {
        self.check_atoms(function).and(source.check_atoms(function))?;
        source.blocks(0, self.len, |offset, from, len| {
            // SAFETY: `Typed::new`'s callers keep both sides valid, and `blocks` stays within
            // `len`.
            self.blocks(offset, len, |done, to, len| unsafe {
                function.apply(to, from.add(done), len)
            });
        });
        Ok(())
    }
}
