//! Pointing an operation at another remote place, for a layer that translates addresses.

use core::ops::Range;

use super::Operation;
use super::opcode::Opcode;
use super::place::Local;
use crate::hal::Device;
use crate::layout::{Cursor, Layout};
use crate::{ErrorKind, Node, Remote, Result};

impl Operation<'_> {
    /// The origin of its remote side.
    #[inline]
    pub(crate) fn remote_origin(&self) -> Remote {
        self.remote.base
    }

    #[inline]
    pub(crate) fn fetches(&self) -> bool {
        self.opcode.fetches()
    }

    /// The offsets that it touches with its remote origin at `origin`, the last element's padding
    /// aside. `None` if it has no bytes.
    #[inline]
    pub(crate) fn remote_bytes(&self, origin: u64) -> Result<Option<Range<u64>>> {
        let local = if self.opcode.fetches() { &self.sink } else { &self.source };
        let bytes = match &self.remote.layout {
            Some(layout) if layout.size() == 0 => return Ok(None),
            Some(layout) => layout.span(origin)?,
            None if local.size() == 0 => return Ok(None),
            None => origin..origin.checked_add(local.size()).ok_or(ErrorKind::OutOfRange)?,
        };
        let tail = self.opcode.reduction().map_or(0, |how| how.tail_padding() as u64);
        Ok(Some(bytes.start..bytes.end.saturating_sub(tail).max(bytes.start)))
    }

    /// How many bytes each side has, once all that the origin can check has been checked.
    pub(crate) fn checked_len<D: Device>(&self, node: &Node<D>) -> Result<u64> {
        Ok(self.check(&node.regions)?.len as u64)
    }

    /// The remote offset of the byte at `position`.
    pub(crate) fn remote_offset(&self, position: u64) -> Option<u64> {
        let (offset, _) = block_at(&self.remote.layout, position..position + 1)?;
        self.remote.base.offset.checked_add_signed(offset)
    }

    /// The first piece of the bytes at `positions` that is contiguous on every side and fits in the
    /// `room` bytes at `to`, as an operation on `to`, and its length. It is whole elements.
    pub(crate) fn piece(
        &self,
        positions: Range<u64>,
        to: Remote,
        room: u64,
    ) -> Option<(Self, u64)> {
        let (element, tail) = match self.opcode.reduction() {
            _ if matches!(self.opcode, Opcode::PutFlag(_)) => return None,
            Some(how) => (how.element_size() as u64, how.tail_padding() as u64),
            None => (1, 0),
        };
        let block =
            |layout, used: bool| block_at(if used { layout } else { &None }, positions.clone());
        let source = block(&self.source.layout, self.opcode.sends())?;
        let sink = block(&self.sink.layout, self.opcode.fetches())?;
        let len = source.1.min(sink.1).min(block(&self.remote.layout, true)?.1).min(room + tail);
        let len = Some(len - len % element).filter(|&len| len > 0)?;
        let side = |local: &Local<'_>, offset| {
            let layout = Layout::contiguous(len).and_then(|layout| layout.shifted(offset));
            Some(Local { span: local.span, layout: Some(layout.ok()?) })
        };
        let (source, sink) = (side(&self.source, source.0)?, side(&self.sink, sink.0)?);
        Some((
            Self {
                opcode: self.opcode,
                source,
                sink,
                remote: to.into(),
                #[cfg(checked)]
                window: self.window,
            },
            len,
        ))
    }

    /// Moves its remote origin to `origin`, in a region that begins at `base` in the same numbering.
    /// The origin may lie below the region if the layout's bytes do not.
    #[inline]
    pub(crate) fn translate(&mut self, region: Remote, base: u64, origin: u64) -> Result {
        self.remote.base = region.at(origin.saturating_sub(base));
        if let Some(layout) = self.remote.layout.as_mut().filter(|_| origin < base) {
            let below = i64::try_from(base - origin).or(Err(ErrorKind::Overflow))?;
            *layout = layout.shifted(-below)?;
        }
        Ok(())
    }
}

/// The offset and the length of the first contiguous bytes of a side at `positions`.
pub(super) fn block_at(layout: &Option<Layout<'_>>, positions: Range<u64>) -> Option<(i64, u64)> {
    let most = positions.end - positions.start;
    let Some(layout) = layout else { return Some((positions.start as i64, most)) };
    Cursor::new(layout, positions.start).next_run(most).map(|run| (run.offset, run.block))
}
