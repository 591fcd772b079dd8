//! What a node leaves in its memory about a long wait, for a launcher or a debugger to read.

use core::fmt::{self, Write};
use core::time::Duration;

use crate::{Instant, Rank};

/// The word that describes a wait which makes no progress.
const STALL: usize = WaitNote::WORDS - 1;
/// The bit of that word which says that the awaited rank's program must make a call.
const NEEDS_CALL: u32 = 1 << 31;
/// The bit which says that the wait has lately found work, such as other nodes' requests to serve.
const BUSY: u32 = 1 << 30;
/// The rest of that word is a time, in units of 2^20 ns: about a millisecond, with no division.
const UNIT_LOG: u32 = 20;

/// The call in which a node waits, and for whom. All zero means that it does not.
///
/// Word 0 is one more than the awaited rank, or zero. Words 1 to 10 hold the call's name, with its
/// first byte lowest, and then zeros. Word 11 is set by [`stalled`](Self::stalled).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitNote(pub [u32; Self::WORDS]);

impl WaitNote {
    /// Its size. That leaves 40 bytes for the name.
    pub const WORDS: usize = 12;
    /// The note of a node that does not wait.
    pub const NONE: Self = Self([0; Self::WORDS]);

    /// The call that a node names while it serves its peers after its program has ended.
    pub const EXIT: &str = "exit";

    /// A note with as much of `call` as fits.
    pub fn new(call: &str, peer: Option<Rank>) -> Self {
        let mut words = [0; Self::WORDS];
        words[0] = peer.map_or(0, |peer| peer.0.wrapping_add(1));
        for (index, byte) in (4..4 * STALL).zip(call.bytes()) {
            words[index / 4] |= u32::from(byte) << (index % 4 * 8);
        }
        Self(words)
    }

    /// Adds that the wait has no time-out, and has awaited the same rank from `since` until `now`.
    /// `needs_call` says that only a call by the awaited rank's program can end it, so that it is
    /// not enough for that rank to go on serving requests.
    #[must_use]
    pub fn stalled(mut self, since: Instant, now: Instant, needs_call: bool) -> Self {
        let time = (now.0.saturating_sub(since.0) >> UNIT_LOG) as u32 % BUSY;
        self.0[STALL] = time | if needs_call { NEEDS_CALL } else { 0 };
        self
    }

    /// Adds, after [`stalled`](Self::stalled), whether the wait has lately found work.
    #[must_use]
    pub fn busy(mut self, busy: bool) -> Self {
        self.0[STALL] |= if busy { BUSY } else { 0 };
        self
    }

    /// Whether the wait has lately found work.
    pub fn is_busy(&self) -> bool {
        self.0[STALL] & BUSY != 0
    }

    /// For how long the wait had awaited the same rank, or none, when it wrote this note.
    pub fn stall(&self) -> Duration {
        Duration::from_nanos(u64::from(self.0[STALL] % BUSY) << UNIT_LOG)
    }

    /// Whether only a call by the awaited rank's program can end the wait.
    pub fn needs_call(&self) -> bool {
        self.0[STALL] & NEEDS_CALL != 0
    }

    /// Whether the node's program has ended, and the node only serves its peers.
    pub fn is_exit(&self) -> bool {
        self.0[1..STALL] == Self::new(Self::EXIT, None).0[1..STALL]
    }

    /// The node that is awaited, if the call waits for one in particular.
    pub fn peer(&self) -> Option<Rank> {
        self.0[0].checked_sub(1).map(Rank)
    }

    /// The call's name. A node may have written anything, so all but printable ASCII shows as `?`.
    pub fn call(&self) -> impl fmt::Display + use<> {
        let words = self.0.into_iter().take(STALL).skip(1);
        let bytes = words.flat_map(u32::to_le_bytes).take_while(|&b| b != 0);
        let shown = |byte: u8| if matches!(byte, b' '..=b'~') { byte.into() } else { '?' };
        fmt::from_fn(move |f| bytes.clone().try_for_each(|byte| f.write_char(shown(byte))))
    }

    /// The note of a node that has met all others at the end of the job, as in `MPI_Finalize`. No
    /// peer needs it any more, so a launcher lets the others go on however it ends.
    pub const FINALISED: Self = {
        let mut words = [0; Self::WORDS];
        words[1] = u32::from_le_bytes(*b"done");
        Self(words)
    };

    /// Whether the node is in a call that waits.
    pub fn is_waiting(&self) -> bool {
        ![Self::NONE, Self::FINALISED].contains(self)
    }
}
