//! One transfer from one member to another.
//!
//! ```text
//! sender                               receiver
//! OFFER(length)  ->        <-  READY(length)      if they differ, both fail and nothing follows
//! DATA ... DATA  ->                               each lands, or is combined, in its final place
//! ```
//!
//! So data never comes early, and never waits in a ring. A sender whose data is lost ends the
//! transfer with a DATA packet that carries the failure.

use super::handshake::Handshake;
use super::memory::{Buffer, Memory, Merge, Partition, Piece};
use super::operation::{Scope, Status};
use super::packet::{Flags, Header, Opcode, content};
use crate::context::wire::Incoming;
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::region::Exposed;
use crate::{Error, ErrorKind, Rank};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Send,
    /// Sends each byte as soon as the step's first transfer has received it.
    Relay,
    Receive(Merge),
}

/// The bytes of a transfer: a piece, then the following ranks' blocks until there are `len`.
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
    pub(super) fn blocks(partition: &Partition<'_>, first: u32, count: u32, ranks: u32) -> Self {
        let len = (first..first + count).map(|rank| partition.block(rank % ranks).len).sum();
        Self { piece: partition.block(first), next: (first + 1) % ranks, ranks, len }
    }

    /// Shows `visit` the next `len` bytes, a piece at a time, each with its offset among them.
    #[inline]
    fn walk(&mut self, len: usize, memory: &Memory<'_>, mut visit: impl FnMut(Piece, usize)) {
        let mut done = 0;
        while done < len {
            while self.piece.len == 0 {
                self.piece = memory.user.received().block(self.next);
                self.next = (self.next + 1) % self.ranks;
            }
            let piece = self.piece.part(0, len - done);
            visit(piece, done);
            self.piece = self.piece.part(piece.len, usize::MAX);
            done += piece.len;
        }
    }
}

/// What has gone wrong in a collective's data phase.
#[derive(Clone, Copy, Default)]
pub(super) struct Failures {
    /// What the caller is told.
    pub(super) error: Option<Error>,
    /// Data has failed to arrive, so only the input is still worth sending.
    pub(super) lost_data: Option<Error>,
}

impl Failures {
    pub(super) fn lose_data(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.lost_data.get_or_insert(error);
    }
}

pub(super) struct Transfer {
    pub(super) peer: Rank,
    role: Role,
    handshake: Handshake,
    /// Whether the caller had already taken its memory back, so that the length is unknown.
    refuses: bool,
    stream: Stream,
    pub(super) moved: usize,
}

impl Transfer {
    pub(super) fn none() -> Self {
        Self::new(Rank(0), Role::Send, Piece::NONE.into(), true)
    }

    pub(super) fn new(peer: Rank, role: Role, stream: Stream, refuses: bool) -> Self {
        Self { peer, role, handshake: Handshake::default(), refuses, stream, moved: 0 }
    }

    pub(super) fn skip_handshake(&mut self) {
        self.handshake.said(Flags::default());
        self.handshake.hear(Flags::default());
    }

    /// The handshake that this end sends, and the one that it hears.
    pub(super) fn opcodes(&self) -> (Opcode, Opcode) {
        match self.role {
            Role::Receive(_) => (Opcode::Ready, Opcode::Offer),
            _ => (Opcode::Offer, Opcode::Ready),
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.handshake.is_over() && self.moved == self.stream.len
    }

    /// Whether such a packet is for this transfer.
    #[inline]
    pub(super) fn expects(&self, opcode: Opcode, peer: Rank) -> bool {
        peer == self.peer
            && match self.handshake.is_listening() {
                true => opcode == self.opcodes().1,
                false => {
                    opcode == Opcode::Data
                        && matches!(self.role, Role::Receive(_))
                        && self.moved < self.stream.len
                }
            }
    }

    pub(super) fn hear(&mut self, header: Header, packet: &Incoming<'_>, failures: &mut Failures) {
        if self.handshake.hear(header.flags) {
            match content(header, packet) {
                Ok(([len, _], _)) if len == self.stream.len as u64 && !self.refuses => {}
                Ok(_) => self.fail(ErrorKind::SizeMismatch.at(self.peer), failures),
                Err(error) => self.fail(error, failures),
            }
        }
    }

    fn fail(&mut self, error: Error, failures: &mut Failures) {
        self.moved = self.stream.len;
        match self.role {
            Role::Receive(_) => failures.lose_data(error),
            _ => _ = failures.error.get_or_insert(error),
        }
    }

    /// Takes a DATA packet that the transfer [expects](Self::expects).
    #[inline]
    pub(super) fn receive(
        &mut self,
        header: Header,
        bytes: &[u8],
        (memory, reduction, segment): (&Memory<'_>, &Reduction, usize),
        failures: &mut Failures,
    ) {
        let Role::Receive(merge) = self.role else { return };
        let (len, size) = (bytes.len(), reduction.element_size());
        if header.failure.is_some() || len > (self.stream.len - self.moved).min(segment) {
            return self
                .fail(header.failure.unwrap_or(ErrorKind::Malformed.at(self.peer)), failures);
        }
        match merge {
            _ if memory.user.is_released() => {}
            Merge::Replace => self.stream.walk(len, memory, |piece, offset| {
                memory.at(piece).write(&bytes[offset..]);
            }),
            _ if failures.lost_data.is_some() => {}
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
                _ => return self.fail(ErrorKind::Malformed.at(self.peer), failures),
            },
        }
        self.moved += len;
    }

    /// Sends one packet of at most `segment` bytes, if one is due. `relayed` is how far the step's
    /// first transfer has come.
    #[inline]
    pub(super) fn send<D: Device>(
        &mut self,
        scope: &mut Scope<'_, D>,
        relayed: usize,
        segment: usize,
        failures: &Failures,
    ) -> Status {
        let (channel, memory, plan) = (scope.team.channel, scope.memory, scope.plan);
        let data = Header { channel, opcode: Opcode::Data, flags: Flags::default(), failure: None };
        let sent = if let Some(flags) = self.handshake.due(scope.may_have_dropped()) {
            let failure = failures.lost_data.filter(|_| self.refuses);
            let handshake = Header { opcode: self.opcodes().0, flags, failure, ..data };
            let signature = [self.stream.len as u64, 0];
            handshake
                .send_handshake(scope.port, self.peer, signature, &[], Exposed::EMPTY)
                .then(|| self.handshake.said(flags))
        } else if self.is_over() {
            return Status::Over;
        } else if self.handshake.is_listening() || matches!(self.role, Role::Receive(_)) {
            return Status::Waiting;
        } else if let Some(error) = failures.lost_data
            && (self.stream.piece.buffer != Buffer::Input || memory.user.is_released())
        {
            let end = Header { failure: Some(error), ..data };
            end.send(scope.port, self.peer, 0, |_| {}).then(|| self.moved = self.stream.len)
        } else {
            let ready = if self.role == Role::Relay { relayed } else { self.stream.len };
            if ready <= self.moved {
                return Status::Waiting;
            }
            let limit = scope.port.packet_limit().min(segment);
            let len = self.room(limit, &plan.reduction).min(ready - self.moved);
            let fill = |payload: &mut [u8]| {
                self.stream
                    .walk(len, &memory, |piece, at| memory.at(piece).read(&mut payload[at..]));
            };
            data.send(scope.port, self.peer, len, fill).then(|| self.moved += len)
        };
        sent.map_or_else(|| scope.stall(self.peer), |()| Status::Sent)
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
