//! The lock's packets, as `docs/global-memory.md` specifies them.

use zerocopy::TryFromBytes;

use super::Lock;
use super::words::{Mode, Position, WaiterId};
use crate::context::service::ServiceId;
use crate::context::wire::{Head, Incoming, Token, put_words};
use crate::hal::{Channel, Device};
use crate::{Endpoint, ErrorKind, Key, Port, Rank, Result};

/// A step that a lock's home takes for a node that cannot reach the words, or a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
pub(super) enum Request {
    Enter,
    Contend,
    Release,
    /// A release that nobody waits for, and that is never answered.
    Discard,
    /// Takes the lock if that needs no wait, and else answers `Busy`.
    Attempt,
    Withdraw,
    /// Asks any user of the lock whether it is blocked: see [`super::detector`].
    Probe,
}

/// A rotation of the queue, in which each waiter in turn takes the lock if it goes with the present
/// holders, and else moves to the tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rotation {
    /// Whether any has taken the lock so far.
    pub(super) admitted: bool,
}

/// What a waiter is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notice {
    At(Position),
    Refused(ErrorKind),
    /// This waiter is its successor.
    Link(WaiterId),
    /// It has become the head of the queue.
    Promote(Option<Rotation>),
    /// It cannot withdraw, since the lock is being handed to it.
    TooLate,
    /// The answer to a probe: the number of the wait in which that node is blocked, if it is.
    Probed(Option<u32>),
}

/// The context on node `rank` that has the same number as `port`'s.
pub(super) fn endpoint<D: Device>(port: &Port<D>, rank: Rank) -> Result<Endpoint> {
    let endpoint = rank.context(port.endpoint().context);
    port.check(endpoint).map(|()| endpoint)
}

impl Request {
    pub(super) fn send<D: Device>(
        self,
        port: &mut Port<D>,
        lock: Lock,
        mode: Mode,
        slot: u16,
        token: Token,
    ) -> Result {
        port.emit(endpoint(port, lock.home)?, Channel::Request, 16, |payload| {
            put_words(payload, [lock.key.to_bits(), mode as u64]);
            (ServiceId::Global.head(self as u8, slot, token, lock.offset), 16)
        })
    }

    pub(super) fn decode(
        packet: &Incoming<'_>,
        home: Rank,
    ) -> Option<(Self, Lock, Mode, WaiterId)> {
        let Head { small, id, word: offset, .. } = packet.head;
        let Ok(([key, mode], [])) = packet.words() else { return None };
        let lock = Lock { home, key: Key::from_bits(key), offset, name: None };
        let id = WaiterId::new(packet.from.rank, id)?;
        Some((Self::try_read_from_bytes(&[small]).ok()?, lock, Mode::from_bits(mode)?, id))
    }
}

impl Notice {
    /// It carries the key, which keeps a notice for a freed lock from a later user of the slot.
    pub(super) fn head(self, lock: Lock, to: WaiterId) -> Head {
        let (small, value) = match self {
            Self::At(Position::Holder { successor }) => (0, successor.into()),
            Self::At(Position::Head { holder }) => (1, holder.map_or(1, |rank| rank.0 << 1)),
            Self::At(Position::Behind(id)) => (2, id.0.get()),
            Self::At(Position::Withdrawn { successor }) => (3, successor.into()),
            Self::Refused(kind) => (4, kind as u32),
            Self::Link(id) => (5, id.0.get()),
            Self::Promote(None) => (6, 0),
            Self::Promote(Some(Rotation { admitted })) => (7, admitted.into()),
            Self::TooLate => (8, 0),
            Self::Probed(None) => (9, 0),
            Self::Probed(Some(wait)) => (10, wait),
        };
        ServiceId::Global.head(small, to.slot(), Token(value), lock.key.to_bits())
    }

    pub(super) fn key(head: Head) -> Key {
        Key::from_bits(head.word)
    }

    pub(super) fn send<D: Device>(self, port: &mut Port<D>, lock: Lock, to: WaiterId) -> Result {
        port.signal(endpoint(port, to.rank())?, Channel::Reply, self.head(lock, to))
    }

    pub(super) fn decode(head: Head) -> Option<Self> {
        let Token(value) = head.token;
        let (flag, id) = (value != 0, WaiterId::from_bits(value));
        Some(match head.small {
            0 => Self::At(Position::Holder { successor: flag }),
            1 => Self::At(Position::Head { holder: (value & 1 == 0).then_some(Rank(value >> 1)) }),
            2 => Self::At(Position::Behind(id?)),
            3 => Self::At(Position::Withdrawn { successor: flag }),
            4 => Self::Refused(ErrorKind::from_code(value as u8)),
            5 => Self::Link(id?),
            6 => Self::Promote(None),
            7 => Self::Promote(Some(Rotation { admitted: flag })),
            8 => Self::TooLate,
            9 => Self::Probed(None),
            10 => Self::Probed(Some(value)),
            _ => return None,
        })
    }
}
