//! The fast path of a put of one word, to a device that takes it in a descriptor.

use super::RawWindow;
use crate::global::register::Spread;
use crate::group::{Group, Stride};
use crate::hal::{Device, Queue};
use crate::region::Exposed;
use crate::{CHECKED, Key, Rank, Remote, SharedContext};

const WORD: u64 = 8;

/// Where a word lies on any member, worked out as the window is made.
pub(super) struct Words<D: Device> {
    /// At each displacement below this, every member has a word. Zero if their units differ, they
    /// are not at equal distances, or the device does not know the window's memory.
    displacements: u64,
    unit: u64,
    members: Stride,
    /// The runtime's context and its number, kept here to spare three loads.
    context: &'static SharedContext<D>,
    context_id: u8,
}

impl<D: Device> Words<D> {
    pub(super) fn new(group: Group<D>, key: Key, sizes: Spread, units: Spread) -> Self {
        let known = || {
            let (members, unit) = (group.members().stride()?, units.common()?);
            Some((sizes.least.checked_sub(WORD)?.checked_div(unit)? + 1, unit, members))
        };
        let (displacements, unit, members) =
            known().filter(|_| !key.is_overflow()).unwrap_or((0, 0, Stride::EMPTY));
        let (context, context_id) = (group.runtime().context(), group.runtime().windows().context);
        Self { displacements, unit, members, context, context_id }
    }
}

impl<D: Device> RawWindow<D> {
    /// Hands a put of one aligned word of 4 or 8 bytes to the device, and says so. It neither waits
    /// nor advances, and is locally complete on return. After `false` nothing has been done, and
    /// [`put`](Self::put) does it or tells why not.
    #[inline(always)]
    #[must_use]
    pub fn try_put(&self, source: Exposed<'_>, rank: Rank, displacement: u64) -> bool {
        let known = D::Queue::INLINE_PUT as u64 >= WORD
            && displacement < self.words.displacements
            && rank.0 < self.words.members.size
            && rank != self.rank;
        if CHECKED || !known || !self.surely_admits(rank) {
            return false;
        }
        let started = match source.word::<8>() {
            Some(word) => self.start_word(&word, rank, displacement),
            None => {
                source.word::<4>().is_some_and(|word| self.start_word(&word, rank, displacement))
            }
        };
        if started {
            self.note_traffic();
        }
        started
    }

    /// It finds the place only under the lock, so that fewer registers are in use at a time.
    #[inline(always)]
    fn start_word(&self, word: &[u8], rank: Rank, displacement: u64) -> bool {
        self.words.context.try_start(
            #[inline(always)]
            |port| {
                let Words { unit, members, context_id, .. } = self.words;
                let member = members.node(rank.0).context(context_id);
                let target = Remote::new(member, self.own_region().key()).at(displacement * unit);
                port.try_put_inline(word, target)
            },
        )
    }
}
