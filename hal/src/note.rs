//! What a node leaves in its memory about a long wait, for a launcher or a debugger to read.

use core::fmt::{self, Write};
use core::time::Duration;

use crate::{Instant, Key, Rank, SharedLocks};

/// The first of the two words that describe a wait for a lock.
const LOCK: usize = 7;
/// The first of the two words that describe a message without a handler, or else shared locks.
const UNHANDLED: usize = 9;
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
/// first byte lowest, and then a zero byte. Word 11 is set by [`stalled`](Self::stalled). Behind a name
/// that ends before them, words 7 and 8 can hold a [`LockWait`], and words 9 and 10 an [`Unhandled`] or
/// [`SharedLocks`].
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

    /// Adds that the wait is for a lock on the awaited node. That leaves 23 bytes for the name.
    #[must_use]
    #[inline]
    pub fn with_lock(mut self, LockWait([holder, name]): LockWait) -> Self {
        self.0[LOCK - 1] &= u32::MAX >> 8;
        self.0[LOCK..STALL].copy_from_slice(&[holder, name, 0, 0]);
        self
    }

    /// Adds, after any lock, that a message waits on this node. That leaves 32 bytes for the name.
    #[must_use]
    #[inline]
    pub fn with_unhandled(mut self, Unhandled { origin, id }: Unhandled) -> Self {
        (self.0[UNHANDLED], self.0[UNHANDLED + 1]) = (origin.0 << 8, u32::from(id) + 1);
        self
    }

    /// Adds, after any lock, the locks that this node shares. That leaves 32 bytes for the name.
    #[must_use]
    #[inline]
    pub fn with_shared_locks(mut self, SharedLocks([first, rest]): SharedLocks) -> Self {
        if rest != 0 {
            (self.0[UNHANDLED], self.0[UNHANDLED + 1]) = (first, rest);
        }
        self
    }

    /// The locks that the node shares, as far as the note has room to say.
    pub fn shared_locks(&self) -> SharedLocks {
        let has_room = self.name().count() <= 4 * (UNHANDLED - 1);
        SharedLocks::from_words([self.0[UNHANDLED], self.0[UNHANDLED + 1]])
            .filter(|_| has_room)
            .unwrap_or_default()
    }

    /// The lock that the node waits for.
    pub fn lock(&self) -> Option<LockWait> {
        let words = [self.0[LOCK], self.0[LOCK + 1]];
        (self.name().count() < 4 * (LOCK - 1) && words[0] != 0).then_some(LockWait(words))
    }

    /// The message that waits on this node for its handler.
    pub fn unhandled(&self) -> Option<Unhandled> {
        let id = self.0[UNHANDLED + 1].checked_sub(1)?.try_into().ok()?;
        let origin = Rank(self.0[UNHANDLED] >> 8);
        (self.name().count() <= 4 * (UNHANDLED - 1)).then_some(Unhandled { origin, id })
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
        self.name().eq(Self::EXIT.bytes())
    }

    /// The node that is awaited, if the call waits for one in particular.
    pub fn peer(&self) -> Option<Rank> {
        self.0[0].checked_sub(1).map(Rank)
    }

    /// The call's name. A node may have written anything, so all but printable ASCII shows as `?`.
    pub fn call(&self) -> impl fmt::Display + use<> {
        let bytes = self.name();
        let shown = |byte: u8| if matches!(byte, b' '..=b'~') { byte.into() } else { '?' };
        fmt::from_fn(move |f| bytes.clone().try_for_each(|byte| f.write_char(shown(byte))))
    }

    fn name(&self) -> impl Iterator<Item = u8> + Clone + use<> {
        let words = self.0.into_iter().take(STALL).skip(1);
        words.flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0)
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
        self.name().next().is_some() && *self != Self::FINALISED
    }
}

/// What the node does, as the rest of a sentence about it. It leaves out an [`Unhandled`] message.
impl fmt::Display for WaitNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_waiting() {
            let finalised = *self == Self::FINALISED;
            return f.write_str(if finalised {
                "has finalised"
            } else {
                "is in no call that waits"
            });
        }
        write!(f, "waits in {}", self.call())?;
        let Some(peer) = self.peer() else { return Ok(()) };
        let Some(lock) = self.lock() else { return write!(f, " for node {peer}") };
        match lock.name() {
            LockName::Mutex(index) => write!(f, " for mutex {index} of node {peer}"),
            LockName::Window => write!(f, " for a window's lock on node {peer}"),
            LockName::Gate => write!(f, " for a window's gate on node {peer}"),
        }?;
        match lock.holder() {
            Holder::Unknown => write!(f, ", and has no answer from node {peer}"),
            Holder::Node(holder) => write!(f, ", held by node {holder}"),
            Holder::Sharers => f.write_str(", held in shared mode"),
            Holder::Behind(waiter) => write!(f, ", in the queue behind node {waiter}"),
        }
    }
}

/// A message that cannot be taken, because its dispatch id has no handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unhandled {
    /// The node that sent it.
    pub origin: Rank,
    /// Its dispatch id.
    pub id: u16,
}

/// The rest of a sentence about the node that has the message.
impl fmt::Display for Unhandled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { origin, id } = self;
        write!(
            f,
            "has a message from node {origin} that waits for handler {id}, which was never set"
        )
    }
}

/// Which of a node's locks a wait is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockName {
    /// The mutex with this number.
    Mutex(u32),
    /// The lock of its part of a window.
    Window,
    /// The lock at which a window's exclusive locks and lock-alls take turns.
    Gate,
}

/// What a waiter knows of who has its lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// Nothing: the lock's node has not answered.
    Unknown,
    /// This node holds it exclusively.
    Node(Rank),
    /// One node or several hold it in a shared mode. A lock only counts those, but their own notes
    /// have [`SharedLocks`].
    Sharers,
    /// This node is just ahead in the queue. Only the head of a queue is told the holder.
    Behind(Rank),
}

/// A wait for a lock, as two words of a [`WaitNote`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockWait([u32; 2]);

impl LockWait {
    const WINDOW: u32 = u32::MAX;
    const GATE: u32 = u32::MAX - 1;

    /// A wait for the lock `name`.
    pub fn new(name: LockName, holder: Holder) -> Self {
        let (code, Rank(rank)) = match holder {
            Holder::Unknown => (1, Rank(0)),
            Holder::Node(rank) => (2, rank),
            Holder::Sharers => (3, Rank(0)),
            Holder::Behind(rank) => (4, rank),
        };
        let name = match name {
            LockName::Mutex(index) => index,
            LockName::Window => Self::WINDOW,
            LockName::Gate => Self::GATE,
        };
        Self([rank << 8 | code, name])
    }

    /// Adds that the lock is one of the window with this key. Only a wait for sharers keeps that.
    #[must_use]
    pub fn in_window(mut self, key: Key) -> Self {
        if self.holder() == Holder::Sharers {
            self.0[0] |= SharedLocks::window_bit(key) << 8;
        }
        self
    }

    /// Whether a node that has `locks` is among the sharers of this lock, which lies on `home`.
    pub fn is_shared_by(self, home: Rank, locks: SharedLocks) -> bool {
        let window = self.0[0] >> 8;
        match (self.holder(), self.name()) {
            (Holder::Sharers, LockName::Window) => locks.has_lock(window, home),
            (Holder::Sharers, LockName::Gate) => locks.has_gate(window),
            _ => false,
        }
    }

    /// The lock.
    pub fn name(self) -> LockName {
        match self.0[1] {
            Self::WINDOW => LockName::Window,
            Self::GATE => LockName::Gate,
            index => LockName::Mutex(index),
        }
    }

    /// Who has it.
    pub fn holder(self) -> Holder {
        match (self.0[0] as u8, Rank(self.0[0] >> 8)) {
            (2, rank) => Holder::Node(rank),
            (3, _) => Holder::Sharers,
            (4, rank) => Holder::Behind(rank),
            _ => Holder::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn a_name_of_any_length_is_not_taken_for_a_lock_or_a_message() {
        for len in 1..=40 {
            let name = "\x01".repeat(len);
            let note = WaitNote::new(&name, Some(Rank(3)));
            assert_eq!((note.lock(), note.unhandled(), note.name().count()), (None, None, len));
        }
    }

    #[test]
    fn a_lock_and_a_message_cut_a_long_name_and_keep_their_values() {
        let (last, name) = (Rank(0xff_fffe), "x".repeat(40));
        let lock = LockWait::new(LockName::Mutex(1 << 30), Holder::Node(last));
        let message = Unhandled { origin: last, id: u16::MAX };
        let note = WaitNote::new(&name, Some(Rank(0)));
        let parts = |note: WaitNote| (note.call().to_string().len(), note.lock(), note.unhandled());
        assert_eq!(parts(note.with_lock(lock)), (23, Some(lock), None));
        assert_eq!(parts(note.with_unhandled(message)), (32, None, Some(message)));
        let both = note.with_lock(lock).with_unhandled(message);
        assert_eq!(parts(both), (23, Some(lock), Some(message)));
        assert_eq!((lock.name(), lock.holder()), (LockName::Mutex(1 << 30), Holder::Node(last)));
    }
}
