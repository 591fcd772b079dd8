//! Pointing an operation at another far place, for a layer that translates addresses.

use core::ops::Range;

use super::Operation;
use super::place::Near;
use super::verb::Verb;
use crate::reduce::Reduction;
use crate::{ErrorKind, Remote, Result};

impl Operation<'_> {
    /// The origin of its far side.
    #[inline]
    pub(crate) fn far_origin(&self) -> Remote {
        self.far.remote
    }

    /// The offsets that it touches with its far origin at `origin`, the last element's padding
    /// aside. `None` if it has no bytes.
    #[inline]
    pub(crate) fn far_bytes(&self, origin: u64) -> Result<Option<Range<u64>>> {
        let near = if self.verb.fetches() { &self.sink } else { &self.source };
        let bytes = match &self.far.layout {
            Some(layout) if layout.size() == 0 => return Ok(None),
            Some(layout) => layout.span(origin)?,
            None if near.size() == 0 => return Ok(None),
            None => origin..origin.checked_add(near.size()).ok_or(ErrorKind::OutOfRange)?,
        };
        let tail = self.verb.reduction().map_or(0, |how| how.tail_padding() as u64);
        Ok(Some(bytes.start..bytes.end.saturating_sub(tail).max(bytes.start)))
    }

    /// The part that touches `bytes` of the far side, if every side is one row and can be cut there.
    pub(crate) fn part(&self, bytes: Range<u64>) -> Option<Self> {
        let far = self.far.row()?;
        let cut = |at: u64| usize::try_from(at.checked_sub(far.offset)?).ok();
        let (start, end) = (cut(bytes.start)?, cut(bytes.end)?);
        let whole = |how: &Reduction| {
            !how.is_padded() && [start, end].iter().all(|at| at.is_multiple_of(how.element_size()))
        };
        if matches!(self.verb, Verb::PutFlag(_)) || !self.verb.reduction().is_none_or(whole) {
            return None;
        }
        let size = self.far_bytes(self.far.remote.offset).ok()?.map(|all| all.end - all.start)?;
        let part = |near: &Near<'_>, used: bool| match used {
            true => Some(Near {
                span: near.row().filter(|_| near.size() == size)?.slice(start..end).ok()?,
                layout: None,
            }),
            false => Some(Near::NONE),
        };
        let (source, sink) =
            (part(&self.source, self.verb.sends())?, part(&self.sink, self.verb.fetches())?);
        Some(Self { verb: self.verb, source, sink, far: far.at(start as u64).into() })
    }

    /// Moves its far origin to `origin`, in a region that begins at `base` in the same numbering.
    /// The origin may lie below the region if the layout's bytes do not.
    #[inline]
    pub(crate) fn aim(&mut self, region: Remote, base: u64, origin: u64) -> Result {
        self.far.remote = region.at(origin.saturating_sub(base));
        if let Some(layout) = self.far.layout.as_mut().filter(|_| origin < base) {
            let below = i64::try_from(base - origin).or(Err(ErrorKind::Overflow))?;
            *layout = layout.shifted(-below)?;
        }
        Ok(())
    }
}
