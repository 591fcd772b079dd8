//! The origin's half: as much of a layout as one packet holds.

use heapless::Vec;

use super::{FIRST_PIECE, Form, HAS_TABLE, LENGTH_BYTES, MAX_LEN, table, zigzag};
use crate::layout::cursor::step;
use crate::layout::regular::Leaf;
use crate::layout::walk::{Place, Rows, Visitor};
use crate::layout::{Cursor, Layout, Level, MAX_DEPTH, MAX_STRIDED_LEVELS};
use crate::{ErrorKind, Result};

/// Below this offset, the code of any distance fits 64 bits.
pub(crate) const MAX_OFFSET: u64 = 1 << 62;

/// What [`encode`] wrote.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoded {
    /// The bytes written. If the form has data, the caller puts it right after them.
    pub header: usize,
    /// The bytes of the layout that they stand for.
    pub len: usize,
}

/// Describes, at the start of `out`, at most `limit` bytes of `layout` from `position`, with its
/// origin at offset `origin` of the target's region. If `form` has data, room is left for it.
///
/// # Errors
/// `OutOfRange` for an offset below zero or a position past the end, `Overflow` for an offset past
/// 2⁶², `Misaligned` unless layout and position are whole elements, and `TooLong` if bytes remain
/// but not one element fits `out` and `limit`.
pub(crate) fn encode(
    form: Form,
    layout: &Layout<'_>,
    origin: u64,
    position: u64,
    limit: usize,
    out: &mut [u8],
) -> Result<Encoded> {
    let span = layout.span(origin)?;
    if span.end > MAX_OFFSET {
        return Err(ErrorKind::Overflow.into());
    }
    let left = layout.size().checked_sub(position).ok_or(ErrorKind::OutOfRange)?;
    if !layout.is_whole_elements(form.element as usize) || !position.is_multiple_of(form.element) {
        return Err(ErrorKind::Misaligned.into());
    }
    let as_table = table::suits(layout, limit);
    let limit = limit.min(if form.with_data { out.len().min(MAX_LEN) } else { MAX_LEN });
    let limit = left.min(limit as u64 - limit as u64 % form.element);
    if as_table
        && let Some((length, rest)) = out.split_at_mut_checked(LENGTH_BYTES)
        && let Some(Encoded { header, len: len @ 1.. }) =
            table::write(form, (layout, span.start), position..position + limit, rest)
    {
        length.copy_from_slice(&(len | HAS_TABLE).to_le_bytes()[..LENGTH_BYTES]);
        return Ok(Encoded { header: LENGTH_BYTES + header, len });
    }
    let mut packet = Packet { form, out, used: 0, len: 0, limit, previous: -(origin as i64) };
    let mut levels = Vec::new();
    if left == 0 {
        packet.begin(0).ok_or(ErrorKind::TooLong)?;
    } else if let Some((offset, block)) = flatten(layout, &mut levels) {
        packet.write_nest(offset, block, &levels, position);
    } else {
        packet.write_runs(layout, position);
    }
    let Packet { used: header, len, .. } = packet;
    if len == 0 && left != 0 {
        return Err(ErrorKind::TooLong.into());
    }
    out[..LENGTH_BYTES].copy_from_slice(&len.to_le_bytes()[..LENGTH_BYTES]);
    Ok(Encoded { header, len: len as usize })
}

/// The offset and block of a layout that is loops all the way down. Its levels go in `levels`.
fn flatten(mut layout: &Layout<'_>, levels: &mut Vec<Level, MAX_DEPTH>) -> Option<(i64, u64)> {
    let mut offset = 0i64;
    loop {
        let (own, leaf) = layout.body.loops()?;
        offset = offset.wrapping_add(layout.offset);
        for level in own.iter().rev().filter(|level| level.count > 1) {
            levels.push(*level).ok()?;
        }
        match leaf {
            Leaf::Child(child) => layout = child,
            Leaf::Bytes(block) => {
                levels.reverse();
                return Some((offset, block));
            }
        }
    }
}

/// A packet being filled. Its writers give `None` once it is full.
struct Packet<'o> {
    form: Form,
    out: &'o mut [u8],
    /// The end of the last piece's record, and the bytes that the pieces hold.
    used: usize,
    len: u64,
    limit: u64,
    /// The layout's offset of the last piece, or of the region's start.
    previous: i64,
}

impl Packet<'_> {
    /// Nested loops go as one shape of the inner levels, so that a packet has a piece or two
    /// however short those levels are.
    fn write_nest(&mut self, offset: i64, block: u64, levels: &[Level], position: u64) {
        let (mut inner, mut size) = (0, block);
        while size < self.limit && inner < levels.len().min(MAX_STRIDED_LEVELS) {
            size *= levels[inner].count;
            inner += 1;
        }
        loop {
            let (shape, outer) = levels.split_at(inner);
            let (mut index, mut skip) = (position / size, position % size);
            let mut at = self.begin(skip).and_then(|at| self.shape(at, block, shape));
            while let Some(start) = at {
                let (offset, _) = outer.iter().fold((offset, index), |(offset, index), level| {
                    (step(offset, index % level.count, level.stride), index / level.count)
                });
                at = self.piece(start, offset, size - skip);
                (index, skip) = (index + 1, 0);
            }
            // In a very small packet, a shape of fewer levels may still fit.
            let (0, [.., dropped]) = (self.len, shape) else { return };
            (inner, size) = (inner - 1, size / dropped.count);
        }
    }

    fn write_runs(&mut self, layout: &Layout<'_>, position: u64) -> Option<()> {
        let (at, end) = (self.begin(0)?, position + self.limit);
        let mut runs = RunWriter { packet: self, at, shape: (0, Level::ONCE) };
        if layout.is_walked() {
            return layout.walk(position..end, &mut runs);
        }
        let mut cursor = Cursor::new(layout, position);
        loop {
            let run = cursor.next_run(end - cursor.position())?;
            runs.write(run.offset, run.block, Level::new(run.count, run.stride))?;
        }
    }

    fn begin(&mut self, skip: u64) -> Option<usize> {
        self.used = self.number(LENGTH_BYTES, skip)?;
        Some(self.used)
    }

    #[inline]
    fn shape(&mut self, at: usize, block: u64, levels: &[Level]) -> Option<usize> {
        let mut at = self.number(at, levels.len() as u64)?;
        at = self.number(at, block)?;
        for level in levels {
            at = self.number(at, level.count)?;
            at = self.number(at, zigzag(level.stride))?;
        }
        Some(at)
    }

    /// Adds as many of a piece's `size` bytes as fit, and goes on only if that is all of them.
    #[cfg_attr(not(optimize_for_size), inline(always))]
    fn piece(&mut self, at: usize, offset: i64, size: u64) -> Option<usize> {
        let at = self.number(at, FIRST_PIECE + zigzag(offset.wrapping_sub(self.previous)))?;
        let mut room = self.limit - self.len;
        if self.form.with_data {
            room = room.min(((self.out.len() - at) as u64).checked_sub(self.len)?);
        }
        let taken = if size <= room { size } else { room - room % self.form.element };
        if taken != 0 {
            (self.used, self.len, self.previous) = (at, self.len + taken, offset);
        }
        (size < room).then_some(at)
    }

    /// Writes `value` at `at`, and gives its end.
    #[inline]
    fn number(&mut self, mut at: usize, mut value: u64) -> Option<usize> {
        while value >= 0x80 {
            *self.out.get_mut(at)? = value as u8 | 0x80;
            (at, value) = (at + 1, value >> 7);
        }
        *self.out.get_mut(at)? = value as u8;
        Some(at + 1)
    }
}

/// Writes each run as a piece, behind its shape unless that is the last run's.
struct RunWriter<'p, 'o> {
    packet: &'p mut Packet<'o>,
    at: usize,
    shape: (u64, Level),
}

impl RunWriter<'_, '_> {
    #[inline(always)]
    fn write(&mut self, offset: i64, block: u64, level: Level) -> Option<()> {
        let levels = if level.count > 1 { &[level][..] } else { &[] };
        let shape = (block, levels.first().copied().unwrap_or(Level::ONCE));
        if core::mem::replace(&mut self.shape, shape) != shape {
            self.at = self.packet.shape(self.at, block, levels)?;
        }
        self.at = self.packet.piece(self.at, offset, block * level.count)?;
        Some(())
    }
}

impl Visitor for RunWriter<'_, '_> {
    const IN_ORDER: bool = true;

    #[inline(always)]
    fn block(&mut self, place: Place, len: usize) -> Option<()> {
        self.write(place.offset, len as u64, Level::ONCE)
    }

    fn rows(&mut self, first: Place, len: usize, rows: Rows) -> Option<()> {
        self.write(first.offset, len as u64, Level::new(rows.count as u64, rows.stride))
    }
}
