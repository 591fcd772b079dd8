//! The state of one send or receive, which lies wherever its owner put it.

use core::cell::Cell;

use super::buffer::Buffer;
use super::envelope::{Envelope, Status};
use super::key::Key;
use super::links::{Link, Linked, no_links};
use super::pool::Slot;
use crate::{ErrorKind, Rank, Result};

/// What an unfinished record waits for. The engine has a queue for each stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// A send that waits for room in a ring.
    Queued,
    /// A send that waits for its receiver.
    Offered,
    /// A send that waits for its receiver, and whose `CANCEL` waits for room in a ring.
    Cancelling,
    /// A receive that no message has matched.
    Posted,
    /// A receive whose data comes in packets.
    Streaming,
    /// A receive whose data comes by a get.
    Fetching,
}

pub(super) const STAGES: usize = Stage::Fetching as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Waiting(Stage),
    /// It has ended, or has not begun.
    Done(Result<(), ErrorKind>),
}

pub(super) struct Record {
    links: [Link<Self>; 2],
    /// What finds it in the queue of its stage.
    pub(super) key: Cell<Key>,
    pub(super) state: Cell<State>,
    pub(super) buffer: Cell<Buffer>,
    /// The other side, or `Rank::NULL` while that may be any.
    pub(super) node: Cell<Rank>,
    /// The sender's number for the message.
    pub(super) serial: Cell<u32>,
    /// How many bytes have moved.
    pub(super) done: Cell<usize>,
    /// The pool's slot that this is part of.
    pub(super) slot: Cell<Option<&'static Slot>>,
    /// That of the message which is sent, or which has matched.
    pub(super) envelope: Cell<Envelope>,
    /// The length of the message that has matched.
    pub(super) len: Cell<u64>,
    pub(super) synchronous: Cell<bool>,
    /// Whether the receiver has refused to cancel this send, because a probe has found it.
    pub(super) probed: Cell<bool>,
}

impl Linked for Record {
    #[inline]
    fn links(&self) -> &[Link<Self>; 2] {
        &self.links
    }

    #[inline]
    fn key(&self) -> Key {
        self.key.get()
    }
}

impl Record {
    #[inline]
    pub(super) const fn new() -> Self {
        Self {
            links: no_links(),
            key: Cell::new(Key::MIN),
            state: Cell::new(State::Done(Ok(()))),
            buffer: Cell::new(Buffer::EMPTY),
            node: Cell::new(Rank(0)),
            serial: Cell::new(0),
            done: Cell::new(0),
            slot: Cell::new(None),
            envelope: Cell::new(Envelope(Key::MIN)),
            len: Cell::new(0),
            synchronous: Cell::new(false),
            probed: Cell::new(false),
        }
    }

    /// The class by which the other side's packets find it.
    #[inline]
    pub(super) fn transfer(&self) -> Key {
        Key::transfer(self.node.get().0, self.serial.get())
    }

    #[inline]
    pub(super) fn status(&self) -> Status {
        self.envelope.get().status(self.len.get())
    }

    /// How many bytes of its message a matched receive takes.
    #[inline]
    pub(super) fn wanted(&self) -> usize {
        self.len.get().min(self.buffer.get().len() as u64) as usize
    }

    /// The other side, if there is one in particular.
    #[inline]
    pub(super) fn peer(&self) -> Option<Rank> {
        Some(self.node.get()).filter(|&node| node != Rank::NULL)
    }

    /// The result, if it has ended.
    #[inline]
    pub(super) fn outcome(&self) -> Option<Result> {
        let State::Done(outcome) = self.state.get() else { return None };
        Some(outcome.map_err(|kind| match kind {
            ErrorKind::Cancelled | ErrorKind::ShutDown => kind.into(),
            _ => kind.concerning(self.peer()),
        }))
    }
}
