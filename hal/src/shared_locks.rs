//! The window locks that a waiting node shares, in two words of its [note](crate::WaitNote).

use crate::{Key, Rank};

/// Windows are told apart by their keys' slots, modulo this. It is odd, since each takes two slots.
const WINDOWS: u32 = 7;
/// How many consecutive ranks have a bit.
const RANKS: u32 = 16;
const LOCKS: u32 = RANKS;
const GATES: u32 = LOCKS + 8;
/// It sets the second word apart from that of an [`Unhandled`](crate::Unhandled) message.
const PRESENT: u32 = 1 << 31;

/// A summary of the window locks and gates that a node holds in a shared mode.
///
/// The first word has the lowest rank with such a lock, above a zero byte. The second has a bit for
/// that rank and each of the next 15, then from bit 16 one for each window with such a lock, and from
/// bit 24 one for each window whose gate the node is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SharedLocks(pub(crate) [u32; 2]);

impl SharedLocks {
    /// Adds the lock on `home` of the window with this key.
    pub fn add_lock(&mut self, key: Key, Rank(home): Rank) {
        let (mut lowest, mut ranks) = (self.0[0] >> 8, self.0[1] as u16);
        if ranks == 0 || home < lowest {
            (lowest, ranks) = (home, ranks.unbounded_shl(lowest.wrapping_sub(home)));
        }
        ranks |= 1u16.unbounded_shl(home - lowest);
        let windows = self.0[1] >> RANKS << RANKS | Self::window_bit(key) << LOCKS;
        self.0 = [lowest << 8, PRESENT | windows | u32::from(ranks)];
    }

    /// Adds the gate of the window with this key.
    pub fn add_gate(&mut self, key: Key) {
        self.0[1] |= PRESENT | Self::window_bit(key) << GATES;
    }

    pub(crate) fn from_words(words: [u32; 2]) -> Option<Self> {
        (words[1] & PRESENT != 0).then_some(Self(words))
    }

    pub(crate) fn window_bit(key: Key) -> u32 {
        1 << (u32::from(key.slot()) % WINDOWS)
    }

    pub(crate) fn has_lock(self, window: u32, Rank(home): Rank) -> bool {
        let rank = 1u16.unbounded_shl(home.wrapping_sub(self.0[0] >> 8));
        self.0[1] >> LOCKS & window != 0 && self.0[1] as u16 & rank != 0
    }

    pub(crate) fn has_gate(self, window: u32) -> bool {
        self.0[1] >> GATES & window != 0
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::WaitNote;

    #[test]
    fn a_note_keeps_the_lowest_ranks_and_tells_windows_apart() {
        let [a, b] = [2, 4].map(|slot| Key::new(slot, 0, 1));
        let mut locks = SharedLocks::default();
        [120, 103, 100, 116, 115].into_iter().for_each(|home| locks.add_lock(a, Rank(home)));
        locks.add_gate(b);
        let note = WaitNote::new(&"x".repeat(40), None).with_shared_locks(locks);
        let (locks, [a, b]) = (note.shared_locks(), [a, b].map(SharedLocks::window_bit));
        let homes =
            |window| Vec::from_iter((0..200).filter(|&it| locks.has_lock(window, Rank(it))));
        assert_eq!((homes(a), homes(b)), ([100, 103, 115].into(), Vec::new()));
        assert_eq!((locks.has_gate(a), locks.has_gate(b), note.unhandled()), (false, true, None));
    }
}
