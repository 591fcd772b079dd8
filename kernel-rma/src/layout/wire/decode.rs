//! The target's half: checking a packet's runs, then serving them.
//!
//! Invariant: a [`Runs`] exists only once all its pieces were found inside its span, and its data
//! inside the packet. Reading the same records again gives the same pieces.

#![expect(unsafe_code, reason = "reads and writes region memory through raw pointers")]

use core::ops::Range;

use super::{FIRST_PIECE, Form, LENGTH_BYTES, unzigzag};
use crate::ErrorKind::{Malformed, Misaligned, OutOfRange, SizeMismatch};
use crate::Result;
use crate::layout::transfer::{self, Side};
use crate::layout::{Layout, Level, MAX_STRIDED_LEVELS};
use crate::reduce::Reduction;

/// The checked runs of one packet.
#[derive(Clone, Debug)]
pub(crate) struct Runs<'p> {
    /// The skip and the records.
    records: &'p [u8],
    /// `len` bytes, or none if the form has no data.
    data: &'p [u8],
    len: usize,
    span: Range<u64>,
}

/// `len` bytes from position `skip` of `shape` at `origin`: bytes `at..` of the packet's data.
struct Piece<'a> {
    shape: &'a Layout<'a>,
    origin: u64,
    skip: u64,
    len: usize,
    at: usize,
}

impl Piece<'_> {
    #[inline]
    fn side(&self, region: *const u8, from: usize) -> Side<'_> {
        Side::new(region.wrapping_add(self.origin as usize), self.shape, self.skip + from as u64)
    }
}

impl<'p> Runs<'p> {
    /// Checks every run at the start of `bytes` against a region of `region_len` bytes.
    ///
    /// # Errors
    /// `Malformed` if the records make no sense, or they or the data end past `bytes`. `Misaligned`
    /// if they are not whole elements. `OutOfRange` if a piece, taken whole, leaves the region.
    pub(crate) fn decode(form: Form, bytes: &'p [u8], region_len: u64) -> Result<Self> {
        let (&[low, middle, high], records) =
            bytes.split_first_chunk::<LENGTH_BYTES>().ok_or(Malformed)?;
        let len = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let (mut start, mut end, mut whole) = (u64::MAX, 0, true);
        let rest = pieces(records, len, |piece| {
            let span = piece.shape.span(piece.origin)?;
            (start, end) = (start.min(span.start), end.max(span.end.saturating_sub(form.tail)));
            whole &= form.element == 1
                || piece.shape.is_whole_elements(form.element as usize)
                    && piece.skip.is_multiple_of(form.element);
            Ok(())
        })?;
        let data = rest.get(..if form.with_data { len } else { 0 }).ok_or(Malformed)?;
        if !whole || !(len as u64).is_multiple_of(form.element) {
            return Err(Misaligned.into());
        }
        if end > region_len {
            return Err(OutOfRange.into());
        }
        Ok(Self { records, data, len, span: start.min(end)..end })
    }

    /// The bytes of data that the runs stand for.
    #[inline]
    pub(crate) const fn len(&self) -> usize {
        self.len
    }

    /// The packet's data.
    #[inline]
    pub(crate) const fn data(&self) -> &'p [u8] {
        self.data
    }

    /// Offsets of the region that hold every byte that the runs touch.
    #[inline]
    pub(crate) fn span(&self) -> Range<u64> {
        self.span.clone()
    }

    /// Writes the data into the region.
    ///
    /// # Safety
    /// The form was [`Form::PUT`], and the span is writable in the region that starts at `region`.
    pub(crate) unsafe fn put(&self, region: *mut u8) {
        // SAFETY: the module's invariant and the caller's promise.
        self.each(|piece| unsafe {
            transfer::copy(piece.side(region, 0), self.data_of(&piece), piece.len);
        });
    }

    /// Reads the runs' bytes from byte `from` on, until they or `out` end. Gives how many.
    ///
    /// # Safety
    /// The form was [`Form::GET`], and the span is readable in the region that starts at `region`.
    pub(crate) unsafe fn get(&self, region: *const u8, from: usize, out: &mut [u8]) -> usize {
        let len = out.len().min(self.len.saturating_sub(from));
        self.each(|piece| {
            let (start, end) = (piece.at.max(from), (piece.at + piece.len).min(from + len));
            if start < end {
                let to = Side::buffer(out[start - from..end - from].as_mut_ptr());
                // SAFETY: the module's invariant and the caller's promise.
                unsafe { transfer::copy(to, piece.side(region, start - piece.at), end - start) };
            }
        });
        len
    }

    /// Combines the data into the region.
    ///
    /// # Safety
    /// The form was [`Form::accumulate`] of `how`, and the span is readable and writable in the
    /// region that starts at `region`.
    pub(crate) unsafe fn accumulate(&self, how: &Reduction, region: *mut u8) {
        // SAFETY: the module's invariant and the caller's promise.
        self.each(|piece| unsafe {
            transfer::reduce(how, piece.side(region, 0), self.data_of(&piece), piece.len);
        });
    }

    /// As [`accumulate`](Self::accumulate), and packs the earlier values at the start of `old`.
    ///
    /// # Errors
    /// `SizeMismatch`, with nothing done, if `old` is shorter than [`len`](Self::len).
    ///
    /// # Safety
    /// As [`accumulate`](Self::accumulate). For a no-op, the span need not be writable.
    pub(crate) unsafe fn fetch_accumulate(
        &self,
        how: &Reduction,
        region: *mut u8,
        old: &mut [u8],
    ) -> Result {
        let old = old.get_mut(..self.len).ok_or(SizeMismatch)?.as_mut_ptr();
        // SAFETY: the module's invariant and the caller's promise; `old` holds every piece.
        self.each(|piece| unsafe {
            let old = Side::buffer(old.add(piece.at));
            transfer::fetch_reduce(
                how,
                piece.side(region, 0),
                self.data_of(&piece),
                old,
                piece.len,
            );
        });
        Ok(())
    }

    #[inline]
    fn data_of(&self, piece: &Piece<'_>) -> Side<'static> {
        Side::buffer(self.data.as_ptr().wrapping_add(piece.at))
    }

    #[inline]
    fn each(&self, mut serve: impl FnMut(Piece<'_>)) {
        let read = pieces(self.records, self.len, |piece| {
            serve(piece);
            Ok(())
        });
        debug_assert!(read.is_ok(), "the records were read once before");
    }
}

/// Reads records until they hold `len` bytes, and gives what follows them.
#[inline]
fn pieces(
    mut bytes: &[u8],
    len: usize,
    mut visit: impl FnMut(Piece<'_>) -> Result,
) -> Result<&[u8]> {
    let mut skip = number(&mut bytes)?;
    if len == 0 {
        return Ok(bytes);
    }
    let (mut origin, mut at) = (0u64, 0);
    let mut head = number(&mut bytes)?;
    let mut levels = [Level::ONCE; MAX_STRIDED_LEVELS];
    loop {
        let shape = shape(&mut bytes, head, &mut levels)?;
        loop {
            head = number(&mut bytes)?;
            let Some(distance) = head.checked_sub(FIRST_PIECE) else { break };
            origin = origin.checked_add_signed(unzigzag(distance)).ok_or(OutOfRange)?;
            let size = shape.size().checked_sub(skip).filter(|&size| size != 0).ok_or(Malformed)?;
            let taken = size.min((len - at) as u64) as usize;
            visit(Piece { shape: &shape, origin, skip, len: taken, at })?;
            (at, skip) = (at + taken, 0);
            if at == len {
                return Ok(bytes);
            }
        }
    }
}

/// Reads the rest of a shape of `count` levels.
fn shape<'a>(bytes: &mut &[u8], count: u64, levels: &'a mut [Level]) -> Result<Layout<'a>> {
    let count = usize::try_from(count).or(Err(Malformed))?;
    let levels = levels.get_mut(..count).ok_or(Malformed)?;
    let block = number(bytes)?;
    for level in &mut *levels {
        *level = Level::new(number(bytes)?, unzigzag(number(bytes)?));
    }
    let shape = if count == 0 { Layout::contiguous(block) } else { Layout::strided(block, levels) };
    shape.or(Err(Malformed.into()))
}

#[inline]
fn number(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(Malformed)?;
        let bits = u64::from(byte & 0x7f);
        if bits << shift >> shift != bits {
            break;
        }
        value |= bits << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Malformed.into())
}
