//! One transfer from one member to another.
//!
//! ```text
//! sender                               receiver
//! OFFER(length)  ->        <-  READY(length)      if they differ, both fail and nothing follows
//! DATA ... DATA  ->                               each lands, or is combined, in its final place
//! ```
//!
//! So data never comes early, and never waits in a ring. A sender whose data is lost ends the lane
//! with a DATA packet that carries the failure.

use super::greeting::Greeting;
use super::memory::{Buffer, Cut, Memory, Merge, Piece};
use super::operation::{Line, Turn};
use super::packet::{Flags, Form, Label, content};
use crate::context::wire::Incoming;
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::region::Exposed;
use crate::{Error, ErrorKind, Rank};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Send,
    /// Sends each byte as soon as the step's first lane has received it.
    Relay,
    Receive(Merge),
}

/// The bytes of a lane: a piece, and then the blocks of the following ranks until there are `len`.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    piece: Piece,
    next: u32,
    ranks: u32,
    len: usize,
}

impl From<Piece> for Stream {
    fn from(piece: Piece) -> Self {
        Self { piece, next: 0, ranks: 1, len: piece.len }
    }
}

impl Stream {
    /// `count` of the received blocks from `first` on, where rank 0 follows the last of `ranks`.
    pub(super) fn blocks(cut: &Cut<'_>, first: u32, count: u32, ranks: u32) -> Self {
        let len = (first..first + count).map(|rank| cut.block(rank % ranks).len).sum();
        Self { piece: cut.block(first), next: (first + 1) % ranks, ranks, len }
    }

    /// Shows `visit` the next `len` bytes, a piece at a time, each with its offset among them.
    #[inline]
    fn walk(&mut self, len: usize, memory: &Memory, mut visit: impl FnMut(Piece, usize)) {
        let mut done = 0;
        while done < len {
            while self.piece.len == 0 {
                self.piece = memory.received().block(self.next);
                self.next = (self.next + 1) % self.ranks;
            }
            let piece = self.piece.part(0, len - done);
            visit(piece, done);
            self.piece = self.piece.part(piece.len, usize::MAX);
            done += piece.len;
        }
    }
}

/// What has gone wrong in a collective's body.
#[derive(Clone, Copy, Default)]
pub(super) struct Damage {
    /// What the caller is told.
    pub(super) error: Option<Error>,
    /// Data has failed to arrive, so only the input is still worth sending.
    pub(super) taint: Option<Error>,
}

impl Damage {
    pub(super) fn spoil(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.taint.get_or_insert(error);
    }
}

pub(super) struct Lane {
    pub(super) peer: Rank,
    role: Role,
    greeting: Greeting,
    /// Whether the caller had taken its memory back when the lane opened, so that it has no length.
    refuses: bool,
    stream: Stream,
    pub(super) moved: usize,
}

impl Lane {
    pub(super) fn new(peer: Rank, role: Role, stream: Stream, memory: &Memory) -> Self {
        let (greeting, refuses) = (Greeting::default(), memory.is_released());
        Self { peer, role, greeting, refuses, stream, moved: 0 }
    }

    /// The hello that this end sends, and the one that it hears.
    pub(super) fn hellos(&self) -> (Form, Form) {
        match self.role {
            Role::Receive(_) => (Form::Ready, Form::Offer),
            _ => (Form::Offer, Form::Ready),
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.greeting.is_over() && self.moved == self.stream.len
    }

    /// Whether such a packet is for this lane.
    #[inline]
    pub(super) fn expects(&self, form: Form, peer: Rank) -> bool {
        peer == self.peer
            && match self.greeting.is_listening() {
                true => form == self.hellos().1,
                false => {
                    form == Form::Data
                        && matches!(self.role, Role::Receive(_))
                        && self.moved < self.stream.len
                }
            }
    }

    pub(super) fn hear(&mut self, label: Label, hello: &Incoming<'_>, damage: &mut Damage) {
        if self.greeting.hear(label.flags) {
            match content(label, hello) {
                Ok(([len, _], _)) if len == self.stream.len as u64 && !self.refuses => {}
                Ok(_) => self.fail(ErrorKind::SizeMismatch.at(self.peer), damage),
                Err(error) => self.fail(error, damage),
            }
        }
    }

    fn fail(&mut self, error: Error, damage: &mut Damage) {
        self.moved = self.stream.len;
        match self.role {
            Role::Receive(_) => damage.spoil(error),
            _ => _ = damage.error.get_or_insert(error),
        }
    }

    /// Takes a DATA packet that the lane [expects](Self::expects).
    #[inline]
    pub(super) fn receive(
        &mut self,
        label: Label,
        bytes: &[u8],
        (memory, reduction): (&Memory, &Reduction),
        damage: &mut Damage,
    ) {
        let Role::Receive(merge) = self.role else { return };
        let (len, size) = (bytes.len(), reduction.element_size());
        if label.failure.is_some() || len > (self.stream.len - self.moved).min(memory.segment()) {
            return self.fail(label.failure.unwrap_or(ErrorKind::Malformed.at(self.peer)), damage);
        }
        match merge {
            _ if memory.is_released() => {}
            Merge::Replace => self.stream.walk(len, memory, |piece, offset| {
                memory.at(piece).write(&bytes[offset..]);
            }),
            _ if damage.taint.is_some() => {}
            _ => match self.moved % size {
                0 if len.is_multiple_of(size) => {
                    memory.merge(bytes, self.stream.piece.part(self.moved, len), merge, reduction);
                }
                // An element that is longer than a packet is put together in the stage.
                have if have + len <= size => {
                    memory.at(Buffer::Stage.piece(have, len)).write(bytes);
                    if have + len == size {
                        let element = self.stream.piece.part(self.moved - have, size);
                        memory.merge_stage(element, merge, reduction);
                    }
                }
                _ => return self.fail(ErrorKind::Malformed.at(self.peer), damage),
            },
        }
        self.moved += len;
    }

    /// Sends one packet, if one is due. `relayed` is how far the step's first lane has come.
    #[inline]
    pub(super) fn send<D: Device>(
        &mut self,
        line: &mut Line<'_, D>,
        relayed: usize,
        damage: &Damage,
    ) -> Turn {
        let Line { channel, memory, plan, .. } = *line;
        let data = Label { channel, form: Form::Data, flags: Flags::default(), failure: None };
        let sent = if let Some(flags) = self.greeting.due(line.doubt()) {
            let failure = damage.taint.filter(|_| self.refuses);
            let hello = Label { form: self.hellos().0, flags, failure, ..data };
            let claim = [self.stream.len as u64, 0];
            hello
                .greet(line.port, self.peer, claim, Exposed::EMPTY)
                .then(|| self.greeting.said(flags))
        } else if self.is_over() {
            return Turn::Over;
        } else if self.greeting.is_listening() || matches!(self.role, Role::Receive(_)) {
            return Turn::Waiting;
        } else if let Some(error) = damage.taint
            && (self.stream.piece.buffer != Buffer::Input || memory.is_released())
        {
            let end = Label { failure: Some(error), ..data };
            end.send(line.port, self.peer, 0, |_| {}).then(|| self.moved = self.stream.len)
        } else {
            let ready = if self.role == Role::Relay { relayed } else { self.stream.len };
            if ready <= self.moved {
                return Turn::Waiting;
            }
            let limit = line.port.packet_limit().min(memory.segment());
            let len = self.room(limit, &plan.reduction).min(ready - self.moved);
            let fill = |payload: &mut [u8]| {
                self.stream
                    .walk(len, memory, |piece, at| memory.at(piece).read(&mut payload[at..]));
            };
            data.send(line.port, self.peer, len, fill).then(|| self.moved += len)
        };
        sent.map_or(Turn::Stalled, |()| Turn::Sent)
    }

    /// A packet holds whole elements, or a part of one.
    #[inline]
    fn room(&self, limit: usize, reduction: &Reduction) -> usize {
        let size = reduction.element_size();
        match reduction.elements_in(limit) {
            0 => limit.min(size - self.moved % size),
            elements => elements * size,
        }
    }
}
