//! Pointing an operation at another far place, for a layer that translates addresses.

use core::ops::Range;

use super::Operation;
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
