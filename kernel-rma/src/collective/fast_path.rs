//! The recursive doubling of a short, blocking collective, done on the caller's stack.
//!
//! It sends and takes the same packets as the engine, so each member can choose either. It keeps the
//! context and does not advance, so none of its handshakes can be dropped. At the first thing that
//! it does not expect, it hands over to the engine.

use super::doubling::rounds;
use super::early::EarlyArrivals;
use super::memory::{Merge, SHORT};
use super::offload::{self, Progress};
use super::packet::{Flags, Header, Opcode, content};
use super::plan::{Kind, signature};
use super::scratch::StackBuffer;
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::reduce::Reduction;
use crate::region::{Exposed, Pinned, Table};
use crate::{Group, Key, Port, Rank, Span};

/// How often an offload is polled before the engine takes over, and the context advances again.
const OFFLOAD_POLLS: u32 = 32;

/// How far the fast path has come.
#[derive(Clone, Copy)]
pub(super) struct Handover<'a> {
    pub(super) round: u8,
    /// Whether this round's handshake has gone, or the offload has been started.
    pub(super) sent: bool,
    pub(super) value: Exposed<'a>,
}

/// A barrier, or an allreduce whose data is short, with nothing wrong with it.
pub(super) struct FastPath<'a> {
    /// The reduction, the input and the output.
    data: Option<(&'a Reduction, Pinned, Pinned)>,
}

impl<'a> FastPath<'a> {
    pub(super) const BARRIER: Self = Self { data: None };

    /// Only memory in no region will do. A region could close between the first handshake and a
    /// handover, and then the engine could not go on.
    #[inline(always)]
    pub(super) fn allreduce(
        regions: &Table,
        how: &'a Reduction,
        input: Option<Span>,
        output: Span,
    ) -> Option<Self> {
        let (input, len) = (input.unwrap_or(output), output.len());
        let pin = |span: Span| (span.place().0 == Key::NONE).then(|| span.pin(regions).ok())?;
        let (from, to) = (pin(input)?, pin(output)?);
        let is_valid = (1..=SHORT).contains(&len)
            && input.len() == len
            && how.is_whole(len)
            && (input == output || !from.memory().overlaps(to.memory()));
        is_valid.then_some(Self { data: Some((how, from, to)) })
    }

    #[inline(always)]
    fn signature(&self) -> [u64; 2] {
        match &self.data {
            Some((how, _, output)) => {
                signature(Kind::Allreduce, 0, Some(how), output.memory().len())
            }
            None => signature(Kind::Barrier, 0, None, 0),
        }
    }

    /// Goes through all the rounds and delivers the result, or else says how far it has come.
    #[inline(always)]
    pub(super) fn run<'v, D: Device>(
        &self,
        group: &Group<D>,
        port: &mut Port<D>,
        early: &mut EarlyArrivals,
        [value, spare]: &'v mut [StackBuffer; 2],
    ) -> Result<(), Handover<'v>> {
        let (channel, members, rank) = (group.id(), group.members(), group.rank().0);
        let len = self.signature()[1] as usize;
        let (value, spare) = (value.first(len), spare.first(len));
        if let Some((_, input, _)) = &self.data {
            value.copy_from(input.memory());
        }
        if offload::applies(port, channel) {
            let (mut sent, mut polls) = (false, 0..OFFLOAD_POLLS);
            loop {
                match offload::advance_without_data(port, self.data.is_none(), &mut sent) {
                    Progress::Done => return Ok(()),
                    Progress::Declined => break,
                    Progress::Awaits(_) if polls.next().is_some() => {}
                    Progress::Awaits(_) => {
                        return Err(Handover { round: offload::ROUND, sent, value });
                    }
                }
            }
        }
        let header =
            Header { channel, opcode: Opcode::Open, flags: Flags::default(), failure: None };
        for (round, (peer, merge)) in (0..).zip(rounds(members.size(), rank)) {
            let peer = members.at(peer);
            if !header.send_handshake(port, peer, self.signature(), &[], value) {
                return Err(Handover { round, sent: false, value });
            }
            if !await_handshake(
                port,
                early,
                (channel, peer),
                #[inline(always)]
                |packet| self.hear(packet, merge, [value, spare]),
            ) {
                return Err(Handover { round, sent: true, value });
            }
        }
        if let Some((_, _, output)) = &self.data {
            output.memory().copy_from(value);
        }
        Ok(())
    }

    /// Merges the value of a handshake that agrees with this member's, and says whether it does.
    #[inline(always)]
    fn hear(
        &self,
        packet: &Incoming<'_>,
        merge: Option<Merge>,
        [value, spare]: [Exposed<'_>; 2],
    ) -> bool {
        let header = Header::of(packet.head);
        let Ok((signature, theirs)) = content(header, packet) else { return false };
        if header.flags != Flags::default()
            || signature != self.signature()
            || theirs.len() != value.len()
        {
            return false;
        }
        if let (Some((how, ..)), Some(merge)) = (&self.data, merge) {
            spare.write(theirs);
            merge.apply(value, spare, how);
        }
        true
    }
}

/// Waits briefly for the handshake of a peer on a channel, and says whether `hear` has taken it.
#[inline(always)]
fn await_handshake<D: Device>(
    port: &mut Port<D>,
    early: &mut EarlyArrivals,
    (channel, peer): (u64, Rank),
    hear: impl Fn(&Incoming<'_>) -> bool,
) -> bool {
    if let Some(heard) = early.offer(channel, Opcode::Open, peer, |_, packet| hear(packet)) {
        return heard;
    }
    let mut heard = false;
    loop {
        port.give_way();
        let taken = port.intercept(
            Channel::Request,
            #[inline(always)]
            |packet| match Header::doubling(packet.head) {
                Some(theirs) if (theirs, packet.from.rank) == (channel, peer) => {
                    heard = hear(packet);
                    heard
                }
                Some(_) => early.has_room() && early.park(packet).is_ok(),
                None => false,
            },
        );
        if heard || !taken {
            return heard;
        }
    }
}
