//! The fast path of a put of one word, to a device that takes it in a descriptor.

use super::RawWindow;
use crate::global::register::Spread;
use crate::group::{Members, Stride};
use crate::hal::{Device, Queue};
use crate::region::Exposed;
use crate::{CHECKED, Key, Rank, Remote};

const WORD: u64 = 8;

/// Where a word lies on any member, worked out as the window is made.
pub(super) struct Words {
    /// At each displacement below this, every member has a word. Zero if their units differ, they
    /// are not at equal distances, or the device does not know the window's memory.
    displacements: u64,
    unit: u64,
    members: Stride,
}

impl Words {
    pub(super) fn new(members: Members<'_>, key: Key, sizes: Spread, units: Spread) -> Self {
        let known = || {
            let (members, unit) = (members.stride()?, units.common()?);
            let displacements = sizes.least.checked_sub(WORD)?.checked_div(unit)? + 1;
            Some(Self { displacements, unit, members })
        };
        known().filter(|_| !key.is_overflow()).unwrap_or(Self {
            displacements: 0,
            unit: 0,
            members: Stride::EMPTY,
        })
    }
}

impl<D: Device> RawWindow<D> {
    /// Hands a put of one aligned word of 4 or 8 bytes to the device, and says so. It neither waits
    /// nor advances, and is locally complete on return. After `false` nothing has been done, and
    /// [`put`](Self::put) does it or tells why not.
    #[inline(always)]
    #[must_use]
    pub fn try_put(&self, source: Exposed<'_>, rank: Rank, displacement: u64) -> bool {
        let Words { displacements, unit, members } = self.words;
        let known = D::Queue::INLINE_PUT as u64 >= WORD
            && displacement < displacements
            && rank.0 < members.size
            && rank != self.rank;
        if CHECKED || !known || !self.surely_admits(rank) {
            return false;
        }
        let node = self.endpoint(members.node(rank.0));
        let target = Remote::new(node, self.own_region().key()).at(displacement * unit);
        let context = self.runtime.context();
        let started = match source.word::<8>() {
            Some(word) => context.try_put_inline(&word, target),
            None => source.word::<4>().is_some_and(|word| context.try_put_inline(&word, target)),
        };
        if started {
            self.note_traffic();
        }
        started
    }
}
