//! The recursive doubling that every collective begins with.
//!
//! ```text
//! each round:  OPEN(signature, value)  <->  OPEN(signature, value)    value = lower ∘ higher, on both
//! ```
//!
//! Its rounds do not depend on the call, so members that disagree still meet, and afterwards all
//! know of it. A barrier is just this, and so is any collective whose data fits in the value. For
//! longer data, the value is the [`Terms`] of the data phase.

use zerocopy::{FromBytes, IntoBytes};

use super::data_phase::Terms;
use super::handshake::Handshake;
use super::memory::{Buffer, Memory, Merge};
use super::offload::{self, Progress};
use super::operation::{Scope, Status};
use super::packet::{Flags, Header, Opcode, content};
use super::plan::Plan;
use super::schedule::Cube;
use crate::context::Rest;
use crate::context::wire::Incoming;
use crate::hal::Device;
use crate::region::Exposed;
use crate::{Error, ErrorKind, Rank};

/// The rank that a member meets in each round, and what that one's value does to its own.
#[inline(always)]
pub(super) fn rounds(size: u32, rank: u32) -> impl Iterator<Item = (u32, Option<Merge>)> {
    let side =
        move |peer: u32| (peer, Some(if peer < rank { Merge::Before } else { Merge::After }));
    let cube = Cube::new(size, rank);
    let last = cube.partner().map(|partner| (partner, (partner < rank).then_some(Merge::Replace)));
    cube.partner().into_iter().chain(cube.neighbours()).map(side).chain(last)
}

/// Short data is in the work buffer, which it fills, and the peer's waits in the stage. Each call
/// here is given `terms` if the data is long.
pub(super) struct Doubling {
    round: u8,
    /// This round's node, and what its value does to this member's.
    peer: Option<(Rank, Option<Merge>)>,
    handshake: Handshake,
    /// Whether the offload that comes before the first round has been started.
    offloaded: bool,
    /// A member's own failure, or a disagreement. Either is passed on in every later round.
    pub(super) failure: Option<Error>,
}

impl Doubling {
    #[inline]
    pub(super) fn new(failure: Option<Error>) -> Self {
        Self { round: 0, peer: None, handshake: Handshake::default(), offloaded: false, failure }
    }

    /// Enters a round. `sent` says that the fast path has already sent its handshake, or started
    /// the offload.
    #[inline]
    pub(super) fn enter<D: Device>(
        &mut self,
        (round, sent): (u8, bool),
        scope: &mut Scope<'_, D>,
        terms: Option<&mut Terms>,
    ) {
        let team = scope.team;
        if offload::applies(scope.port, team.channel) && round == offload::ROUND {
            (self.round, self.offloaded) = (round, sent);
            return;
        }
        let peer = rounds(team.members.size(), team.rank).nth(round.into());
        self.peer = peer.map(|(rank, merge)| (team.members.at(rank), merge));
        (self.round, self.handshake) = (round, Handshake::default());
        if sent {
            self.handshake.said(Flags::default());
        }
        if let Some(peer) = self.awaited() {
            scope.early.take(team.channel, Opcode::Open, peer, |header, packet| {
                self.hear(header, packet, scope.plan, &scope.memory, terms);
            });
        }
    }

    #[inline]
    pub(super) fn awaited(&self) -> Option<Rank> {
        self.peer.map(|peer| peer.0)
    }

    /// Takes a handshake if it is this round's, and says so.
    #[inline]
    pub(super) fn hear(
        &mut self,
        header: Header,
        packet: &Incoming<'_>,
        plan: &Plan,
        memory: &Memory<'_>,
        terms: Option<&mut Terms>,
    ) -> bool {
        let (peer, stage) = (packet.from.rank, memory.scratch[1]);
        if self.awaited() != Some(peer)
            || self.round == offload::ROUND
            || !self.handshake.is_listening()
        {
            return false;
        }
        if self.handshake.hear(header.flags) && self.failure.is_none() {
            let heard = content(header, packet).and_then(|([call, size], value)| {
                match (terms, Terms::read_from_bytes(value)) {
                    _ if call != plan.signature[0] => return Err(ErrorKind::CallsDiffer.at(peer)),
                    (Some(terms), Ok(theirs)) if size == plan.signature[1] => terms.merge(theirs),
                    (None, _) if size == plan.signature[1] && value.len() == stage.len() => {
                        stage.write(value);
                    }
                    _ => return Err(ErrorKind::SizeMismatch.at(peer)),
                }
                Ok(())
            });
            self.failure = heard.err();
        }
        true
    }

    /// Goes through as many rounds as it can.
    #[inline]
    pub(super) fn advance<D: Device>(
        &mut self,
        scope: &mut Scope<'_, D>,
        mut terms: Option<&mut Terms>,
    ) -> Status {
        let Scope { team, plan, memory, .. } = *scope;
        if offload::applies(scope.port, team.channel) && self.round == offload::ROUND {
            let value = (terms.is_none() && self.failure.is_none()).then_some(memory.scratch[0]);
            match offload::advance(scope.port, plan.signature, value, &mut self.offloaded) {
                Progress::Awaits(node) => {
                    self.peer = Some((node, None));
                    scope.port.rest_at_most(Rest::Nap);
                    return scope.stall(offload::NO_RING);
                }
                Progress::Done => self.peer = None,
                Progress::Declined => self.enter((0, false), scope, terms.as_deref_mut()),
            }
        }
        while let Some((peer, merge)) = self.peer {
            let is_short = terms.is_none() && self.failure.is_none();
            let value = if is_short { memory.scratch[0] } else { Exposed::EMPTY };
            if let Some(flags) = self.handshake.due(scope.may_have_dropped()) {
                let (channel, failure) = (team.channel, self.failure);
                let header = Header { channel, opcode: Opcode::Open, flags, failure };
                let terms = terms.as_deref().map_or(&[][..], Terms::as_bytes);
                if !header.send_handshake(scope.port, peer, plan.signature, terms, value) {
                    return scope.stall(peer);
                }
                self.handshake.said(flags);
                scope.work += 1;
            }
            if !self.handshake.is_over() {
                return Status::Waiting;
            }
            if let Some(merge) = merge.filter(|_| value.len() > 0) {
                memory.merge_stage(Buffer::Work.piece(0, value.len()), merge, &plan.reduction);
            }
            self.enter((self.round + 1, false), scope, terms.as_deref_mut());
        }
        Status::Over
    }
}
