//! Where memory lies for the unit, and room for the lists that describe scattered regions.

use crate::atomic::{AtomicBool, Ordering};
use core::ops::Range;
use core::ptr::NonNull;

use super::format::{Extent, LINE, Le64};
use crate::{Arena, OutOfMemory, Platform, RegisterError};

/// Extents are handed out a line at a time.
pub(super) const PER_LINE: usize = LINE / size_of::<Extent>();

/// Calls `each` for every gapless piece of `memory`, with its number, and returns their count.
pub(super) fn walk<P: Platform>(
    platform: &P,
    memory: NonNull<[u8]>,
    mut each: impl FnMut(usize, Extent),
) -> Result<usize, RegisterError> {
    if !P::SCATTERS && !memory.is_empty() {
        let whole = platform.translate(memory.addr().get(), memory.len());
        let (address, _) =
            whole.filter(|&(_, len)| len >= memory.len()).ok_or(RegisterError::Untranslatable)?;
        each(0, Extent { start: Le64::new(0), address: Le64::new(address.0) });
        return Ok(1);
    }
    let (mut done, mut count, mut follows) = (0, 0, None);
    while done < memory.len() {
        let left = memory.len() - done;
        let piece = platform.translate(memory.addr().get() + done, left);
        let (address, len) =
            piece.filter(|&(_, len)| len > 0).ok_or(RegisterError::Untranslatable)?;
        if follows != Some(address.0) {
            each(count, Extent { start: Le64::new(done as u64), address: Le64::new(address.0) });
            count += 1;
        }
        follows = address.0.checked_add(len as u64);
        done += len.min(left);
    }
    Ok(count)
}

/// Hands out runs of lines, first fit. It takes no lock, since interrupt handlers register too.
pub(super) struct Pool {
    used: &'static [AtomicBool],
}

impl Pool {
    pub(super) fn new(arena: &mut Arena, lines: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            used: if lines > 0 { arena.slice(lines, |_| AtomicBool::new(false))? } else { &[] },
        })
    }

    /// Takes `count` lines in a row, at least one.
    pub(super) fn claim(&self, count: usize) -> Option<Range<usize>> {
        let mut start = 0;
        for (line, used) in self.used.iter().enumerate() {
            // Acquire: pairs with `free`, after which the line's last owner is done with it.
            if used.swap(true, Ordering::Acquire) {
                self.free(start..line);
                start = line + 1;
            } else if line + 1 - start == count {
                return Some(start..line + 1);
            }
        }
        self.free(start..self.used.len());
        None
    }

    pub(super) fn free(&self, lines: Range<usize>) {
        for used in self.used.get(lines).unwrap_or_default() {
            // Release: pairs with the swap in `claim`.
            used.store(false, Ordering::Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Storage;

    #[test]
    fn a_claim_skips_short_gaps_and_a_failed_one_keeps_nothing() {
        static MEMORY: Storage<64> = Storage::new();
        let pool = Pool::new(&mut MEMORY.take().unwrap(), 8).unwrap();
        assert_eq!([pool.claim(2), pool.claim(1)], [Some(0..2), Some(2..3)]);
        pool.free(0..2);
        assert_eq!([pool.claim(6), pool.claim(3)], [None, Some(3..6)]);
        assert_eq!([pool.claim(2), pool.claim(2), pool.claim(1)], [Some(0..2), Some(6..8), None]);
    }
}
