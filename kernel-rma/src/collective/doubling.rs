//! The exchange that every collective opens with, by recursive doubling.
//!
//! ```text
//! each round:  OPEN(signature, value)  <->  OPEN(signature, value)      value = lower ∘ higher, on both
//! ```
//!
//! Its rounds do not depend on the call, so members that disagree still meet, and afterwards all
//! know of it. A barrier is just this, and so is any collective whose data fits in the value.

use super::fast_path::Handover;
use super::handshake::Handshake;
use super::memory::{Buffer, Memory, Merge, Piece, SHORT};
use super::operation::{Scope, Status};
use super::packet::{Flags, Header, Opcode, content};
use super::plan::{Payload, Plan};
use super::schedule::Cube;
use crate::context::wire::Incoming;
use crate::group::Members;
use crate::hal::{Device, Topology};
use crate::{Error, ErrorKind, Rank, Result};

/// One for each dimension of the cube, and two with a partner.
const ROUNDS: usize = Topology::MAX_NODES.ilog2() as usize + 2;

#[derive(Clone, Copy)]
struct Round {
    peer: Rank,
    /// What the peer's value does to this member's.
    merge: Option<Merge>,
}

/// The rank that a member meets in each round, and what that one's value does to its own.
#[inline(always)]
pub(super) fn rounds(size: u32, rank: u32) -> impl Iterator<Item = (u32, Option<Merge>)> {
    let side =
        move |peer: u32| (peer, Some(if peer < rank { Merge::Before } else { Merge::After }));
    let cube = Cube::new(size, rank);
    let last = cube.partner().map(|partner| (partner, (partner < rank).then_some(Merge::Replace)));
    cube.partner().into_iter().chain(cube.neighbours()).map(side).chain(last)
}

pub(super) struct Doubling {
    /// Worked out at the start, so that a list of members need not outlive the call.
    rounds: heapless::Vec<Round, ROUNDS, u8>,
    round: usize,
    handshake: Handshake,
    /// The bytes of the value, which is in the work buffer. The peer's waits in the stage.
    len: usize,
    /// A member's own failure, or a disagreement. Either reaches every member.
    failure: Option<Error>,
}

impl Doubling {
    pub(super) fn new() -> Self {
        let (rounds, handshake) = (heapless::Vec::new(), Handshake::default());
        Self { rounds, round: 0, handshake, len: 0, failure: None }
    }

    #[inline]
    pub(super) fn prepare(&mut self, members: Members<'_>, rank: u32, failure: Option<Error>) {
        (self.round, self.handshake, self.failure) = (0, Handshake::default(), failure);
        self.rounds.clear();
        for (peer, merge) in rounds(members.size(), rank) {
            let added = self.rounds.push(Round { peer: members.at(peer), merge });
            debug_assert!(added.is_ok(), "no group has more rounds");
        }
    }

    /// Fails the collective on all members. Only before [`begin`](Self::begin).
    pub(super) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Takes this member's value, and enters the first round.
    #[inline]
    pub(super) fn begin<D: Device>(&mut self, scope: &mut Scope<'_, D>) {
        let Scope { plan, memory, .. } = *scope;
        self.len = match plan.payload {
            Payload::Longest(len) => {
                memory.at(Buffer::Work.piece(0, 8)).write(&(len as u64).to_ne_bytes());
                8
            }
            Payload::Data { len, give: (piece, offset), .. } if len > 0 => {
                if piece.len < len {
                    memory.at(Buffer::Work.piece(0, len)).write(&[0; SHORT]);
                }
                memory.copy(piece, Buffer::Work.piece(offset, piece.len));
                len
            }
            _ => 0,
        };
        self.enter(scope);
    }

    /// In place of [`begin`](Self::begin): goes on where the caller's own rounds have stopped.
    pub(super) fn resume<D: Device>(&mut self, scope: &mut Scope<'_, D>, handover: Handover<'_>) {
        (self.round, self.len) = (handover.round, handover.value.len());
        scope.memory.at(self.value()).copy_from(handover.value);
        self.enter(scope);
        if handover.sent {
            self.handshake.said(Flags::default());
        }
    }

    #[inline]
    fn enter<D: Device>(&mut self, scope: &mut Scope<'_, D>) {
        self.handshake = Handshake::default();
        if let Some(peer) = self.awaited() {
            scope.early.take(scope.channel, Opcode::Open, peer, |header, packet| {
                self.hear(header, packet, scope.plan, scope.memory);
            });
        }
    }

    #[inline]
    pub(super) fn awaited(&self) -> Option<Rank> {
        self.rounds.get(self.round).map(|round| round.peer)
    }

    /// Takes a handshake if it is this round's, and says so.
    #[inline]
    pub(super) fn hear(
        &mut self,
        header: Header,
        packet: &Incoming<'_>,
        plan: &Plan,
        memory: &Memory,
    ) -> bool {
        let peer = packet.from.rank;
        if self.awaited() != Some(peer) || !self.handshake.is_listening() {
            return false;
        }
        if self.handshake.hear(header.flags) && self.failure.is_none() {
            self.failure = match content(header, packet) {
                Ok(([call, _], _)) if call != plan.signature[0] => {
                    Some(ErrorKind::CallsDiffer.at(peer))
                }
                Ok(([_, size], value)) if size != plan.signature[1] || value.len() != self.len => {
                    Some(ErrorKind::SizeMismatch.at(peer))
                }
                Ok((_, [])) => None,
                Ok((_, value)) => {
                    memory.at(Buffer::Stage.piece(0, self.len)).write(value);
                    None
                }
                Err(error) => Some(error),
            };
        }
        true
    }

    /// Goes through as many rounds as it can.
    #[inline]
    pub(super) fn advance<D: Device>(&mut self, scope: &mut Scope<'_, D>) -> Status {
        while let Some(&Round { peer, merge }) = self.rounds.get(self.round) {
            if let Some(flags) = self.handshake.due(scope.may_have_dropped()) {
                let Scope { channel, plan, memory, .. } = *scope;
                let header = Header { channel, opcode: Opcode::Open, flags, failure: self.failure };
                if !header.send_handshake(scope.port, peer, plan.signature, memory.at(self.value()))
                {
                    return Status::Stalled;
                }
                self.handshake.said(flags);
                scope.work += 1;
            }
            if !self.handshake.is_over() {
                return Status::Waiting;
            }
            if let Some(merge) = merge.filter(|_| self.value().len > 0) {
                scope.memory.merge_stage(self.value(), merge, &scope.plan.reduction);
            }
            self.round += 1;
            self.enter(scope);
        }
        Status::Over
    }

    #[inline]
    fn value(&self) -> Piece {
        Buffer::Work.piece(0, if self.failure.is_none() { self.len } else { 0 })
    }

    /// Delivers the result. Gives the agreed longest block if the collective has a body.
    #[inline]
    pub(super) fn conclude(&self, plan: &Plan, memory: &Memory) -> Result<Option<usize>> {
        self.failure.map_or(Ok(()), Err)?;
        Ok(match plan.payload {
            Payload::Nothing => Some(0),
            Payload::Longest(_) => {
                let mut longest = [0; 8];
                memory.at(self.value()).read(&mut longest);
                Some(u64::from_ne_bytes(longest).try_into().or(Err(ErrorKind::TooLong))?)
            }
            Payload::Data { take: (piece, offset), .. } => {
                memory.copy(self.value().part(offset, piece.len), piece);
                None
            }
        })
    }
}
