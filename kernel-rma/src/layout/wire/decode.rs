//! The target's half: checking a packet's runs, then serving them.

use core::iter;
use core::ops::Range;

use super::table::Table;
use super::{FIRST_PIECE, Form, HAS_TABLE, LENGTH_BYTES, MAX_LEN, unzigzag};
use crate::ErrorKind::{self, Malformed, Misaligned, OutOfRange};
use crate::layout::{Input, Layout, Level, MAX_STRIDED_LEVELS, Side, packing, transfer};
use crate::reduce::Reduction;
use crate::region::Exposed;
use crate::{FAST_PATHS, Result};

/// The checked runs of one packet.
#[derive(Clone, Debug)]
pub(crate) struct Runs<'p> {
    description: Description<'p>,
    /// `len` bytes, or none if the form has no data.
    data: &'p [u8],
    len: usize,
    span: Range<u64>,
}

#[derive(Clone, Copy, Debug)]
enum Description<'p> {
    /// The runs are the bytes of the span.
    Contiguous,
    /// The skip and the records.
    Records(&'p [u8]),
    Table(Table<'p>),
}

/// `len` bytes from position `skip` of `shape` at `origin`: bytes `at..` of the packet's data.
struct Piece<'a> {
    shape: &'a Layout<'a>,
    origin: u64,
    skip: u64,
    len: usize,
    at: usize,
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
        let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let (len, mut whole) = (length & MAX_LEN, true);
        let (description, Range { start, end }, rest) = if length & HAS_TABLE != 0 {
            let (table, span, rest) = Table::read(form, records, len)?;
            (Description::Table(table), span, rest)
        } else {
            let (mut start, mut end) = (u64::MAX, 0);
            let rest = pieces(
                records,
                len,
                #[inline(always)]
                |piece| {
                    let span = piece.shape.span(piece.origin)?;
                    (start, end) = (start.min(span.start), end.max(span.end));
                    whole &= form.element == 1
                        || piece.shape.is_whole_elements(form.element as usize)
                            && (piece.skip == 0 || piece.skip.is_multiple_of(form.element));
                    Ok(())
                },
            )?;
            (Description::Records(records), start..end, rest)
        };
        let end = end.saturating_sub(form.tail);
        let data = rest.get(..if form.with_data { len } else { 0 }).ok_or(Malformed)?;
        if !whole || !(len as u64).is_multiple_of(form.element) {
            return Err(Misaligned.into());
        }
        if end > region_len {
            return Err(OutOfRange.into());
        }
        Ok(Self { description, data, len, span: start.min(end)..end })
    }

    /// One run of `len` bytes from offset `start`. `data` is as long, or empty.
    #[inline]
    pub(crate) const fn contiguous(start: u64, len: usize, data: &'p [u8]) -> Self {
        let span = start..start.saturating_add(len as u64);
        Self { description: Description::Contiguous, data, len, span }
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

    /// Carries out a request on `region`, which reaches to the end of the span. Without `how` it is a
    /// put, or a get into `old`. With it, it is an accumulate, which packs the earlier values in `old`.
    #[inline]
    pub(crate) fn serve(
        &self,
        region: Exposed<'_>,
        how: Option<&Reduction>,
        old: Option<Exposed<'_>>,
    ) {
        let serve = |Piece { shape, origin, skip, len, at }: Piece<'_>| {
            let target = Side::new(region, origin, shape, skip);
            let data = Input::buffer(self.data.get(at..).unwrap_or_default());
            match (how, old.map(|old| Side::buffer(old.part(at, len)))) {
                (None, old) => {
                    let (to, from) = old.map_or((target, data), |old| (old, target.into()));
                    transfer::copy(to, from, len);
                }
                (Some(how), None) => transfer::reduce(how, target, data, len),
                (Some(how), Some(old)) => transfer::fetch_reduce(how, target, data, old, len),
            }
            Ok(())
        };
        let plain = |(origin, len), at| Piece { shape: &Layout::ENDLESS, origin, skip: 0, len, at };
        let is_simple = FAST_PATHS
            && how.is_none_or(|how| old.is_none() && !how.is_no_op() && !how.is_padded());
        let served = match self.description {
            Description::Contiguous => serve(plain((self.span.start, self.len), 0)),
            Description::Records(records) => {
                let piece = core::convert::identity(
                    #[inline(always)]
                    |piece: Piece<'_>| {
                        let Piece { shape, origin, skip, len, at } = piece;
                        // The constant is named again, since the closure sees only a variable.
                        if !FAST_PATHS || !is_simple || !shape.is_contiguous() {
                            return serve(piece);
                        }
                        let data = self.data.get(at..).unwrap_or_default();
                        let old = old.map(|old| old.part(at, len));
                        serve_blocks(region, how, iter::once((origin + skip, len)), data, old);
                        Ok(())
                    },
                );
                pieces(records, self.len, piece).map(drop)
            }
            Description::Table(table) if is_simple => {
                return serve_blocks(region, how, table.blocks(), self.data, old);
            }
            Description::Table(table) => (table.blocks().filter(|block| block.1 != 0))
                .try_fold(0, |at, block| serve(plain(block, at)).map(|()| at + block.1))
                .map(drop),
        };
        debug_assert!(served.is_ok(), "the records were read once before");
    }
}

/// Serves plain blocks, which need no layout, unless the request both combines and fetches.
#[inline(always)]
fn serve_blocks(
    region: Exposed<'_>,
    how: Option<&Reduction>,
    blocks: impl Iterator<Item = (u64, usize)>,
    data: &[u8],
    old: Option<Exposed<'_>>,
) {
    match (how, old) {
        (Some(how), _) => packing::scatter(how, region, blocks, data),
        (_, Some(old)) => packing::gather(old, region, blocks),
        _ => packing::scatter(packing::Replace, region, blocks, data),
    }
}

/// Reads records until they hold `len` bytes, and gives what follows them.
#[inline(always)]
fn pieces(bytes: &[u8], len: usize, mut visit: impl FnMut(Piece<'_>) -> Result) -> Result<&[u8]> {
    // A kernel that is built for size has one copy for all visitors.
    let shared: &mut dyn FnMut(Piece<'_>) -> Result = &mut visit;
    if FAST_PATHS { read_pieces(bytes, len, visit) } else { read_pieces(bytes, len, shared) }
}

fn read_pieces(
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
    // Reads the pieces of one shape, and gives the number that starts the next, unless all are read.
    let mut read = core::convert::identity(
        #[cfg_attr(not(optimize_for_size), inline(always))]
        |bytes: &mut &[u8], shape: &Layout<'_>| loop {
            let head = number(bytes)?;
            let Some(distance) = head.checked_sub(FIRST_PIECE) else { return Ok(Some(head)) };
            origin = origin.checked_add_signed(unzigzag(distance)).ok_or(OutOfRange)?;
            let size = shape.size().checked_sub(skip).filter(|&size| size != 0).ok_or(Malformed)?;
            let taken = size.min((len - at) as u64) as usize;
            visit(Piece { shape, origin, skip, len: taken, at })?;
            (at, skip) = (at + taken, 0);
            if at == len {
                return Result::<_>::Ok(None);
            }
        },
    );
    loop {
        // A list's blocks get a loop of their own, in which their shape is known to have no levels.
        let next = if FAST_PATHS && head == 0 {
            let block = Layout::contiguous(number(&mut bytes)?).or(Err(Malformed))?;
            read(&mut bytes, &block)
        } else {
            let shape = shape(&mut bytes, head, &mut levels)?;
            read(&mut bytes, &shape)
        };
        let Some(next) = next? else { return Ok(bytes) };
        head = next;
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

#[cfg_attr(not(optimize_for_size), inline(always))]
fn number(bytes: &mut &[u8]) -> Result<u64, ErrorKind> {
    let (value, len) = match **bytes {
        [low @ ..0x80, ..] if FAST_PATHS => (low.into(), 1),
        [low, high @ ..0x80, ..] if FAST_PATHS => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
        _ => long_number(bytes),
    };
    *bytes = bytes.get(len..).ok_or(Malformed)?;
    Ok(value)
}

/// The number that `bytes` start with, and its length, which passes theirs if it is malformed.
fn long_number(bytes: &[u8]) -> (u64, usize) {
    let mut value = 0;
    for (index, (shift, &byte)) in (0..u64::BITS).step_by(7).zip(bytes).enumerate() {
        let bits = u64::from(byte & 0x7f);
        if bits << shift >> shift != bits {
            break;
        }
        value |= bits << shift;
        if byte < 0x80 {
            return (value, index + 1);
        }
    }
    (0, usize::MAX)
}
