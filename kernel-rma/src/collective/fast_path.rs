//! The recursive doubling of a short, blocking collective, done on the caller's stack.
//!
//! It sends and takes the same packets as the engine, so each member can choose either. It keeps the
//! context and does not advance, so none of its handshakes can be dropped. At the first thing that
//! it does not expect, it hands over to the engine.

use super::Team;
use super::doubling::rounds;
use super::early::EarlyArrivals;
use super::memory::{Memory, Merge, SHORT, UserBuffers};
use super::offload::{self, Progress};
use super::packet::{Flags, Header, Opcode, content};
use super::plan::{Kind, Plan, signature};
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

/// A collective whose data is short, with nothing wrong with it.
///
/// Its memory is in no region. A region could close between the first handshake and a handover, and
/// then the engine could not go on.
pub(super) struct FastPath<'a> {
    signature: [u64; 2],
    data: Option<ShortData<'a>>,
}

struct ShortData<'a> {
    how: &'a Reduction,
    /// The length of the value.
    len: usize,
    /// What this member puts into the value and what it takes out, each with its offset there.
    input: (Exposed<'a>, usize),
    output: (Exposed<'a>, usize),
}

/// The buffers of a call, if they are in no region and either apart or the same.
#[inline(always)]
pub(super) fn buffers(regions: &Table, input: Option<Span>, output: Span) -> Option<UserBuffers> {
    let pin = |span: Span| (span.place().0 == Key::NONE).then(|| span.pin(regions).ok())?;
    let (input, output) =
        (input.filter(|&input| input != output || input.is_empty()), pin(output)?);
    let input = match input {
        Some(input) => Some(pin(input).filter(|input| !input.memory().overlaps(output.memory()))?),
        None => None,
    };
    Some(UserBuffers { input, output: Some(output), ..UserBuffers::NONE })
}

impl<'a> FastPath<'a> {
    pub(super) const BARRIER: Self = Self { signature: [Kind::Barrier as u64, 0], data: None };

    /// As [`of`](Self::of), with no need of a plan.
    #[inline(always)]
    pub(super) fn allreduce(how: &'a Reduction, user: &'a UserBuffers) -> Option<Self> {
        let output = user.output.as_ref()?.memory();
        let (input, len) = (user.input.as_ref().map_or(output, Pinned::memory), output.len());
        let is_valid = (1..=SHORT).contains(&len) && input.len() == len && how.is_whole(len);
        let data = Some(ShortData { how, len, input: (input, 0), output: (output, 0) });
        is_valid.then(|| Self { signature: signature(Kind::Allreduce, 0, Some(how), len), data })
    }

    /// That of a checked plan, if its data is short.
    #[inline(always)]
    pub(super) fn of(plan: &'a Plan, memory: &'a Memory<'a>, team: &Team<'_>) -> Option<Self> {
        let len = plan.short_len(team.members.size()).filter(|&len| len > 0)?;
        let find = |(piece, offset)| (memory.at(piece), offset);
        let input = find(plan.short_input(memory.user, team.rank));
        let output = find(plan.short_output(memory.user, team.rank));
        let data = Some(ShortData { how: &plan.reduction, len, input, output });
        Some(Self { signature: plan.signature, data })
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
        let len = self.data.as_ref().map_or(0, |data| data.len);
        let (value, spare) = (value.first(len), spare.first(len));
        if let Some(ShortData { input: (input, offset), .. }) = self.data {
            if input.len() < len {
                value.write(&[0; SHORT]);
            }
            value.part(offset, len).copy_from(input);
        }
        if offload::applies(port, channel) {
            let (mut sent, mut polls) = (false, 0..OFFLOAD_POLLS);
            loop {
                match offload::advance(port, self.signature, Some(value), &mut sent) {
                    Progress::Done => {
                        self.deliver(value);
                        return Ok(());
                    }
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
            if !header.send_handshake(port, peer, self.signature, &[], value) {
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
        self.deliver(value);
        Ok(())
    }

    #[inline(always)]
    fn deliver(&self, value: Exposed<'_>) {
        if let Some(ShortData { output: (output, offset), len, .. }) = self.data {
            output.copy_from(value.part(offset, len));
        }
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
            || signature != self.signature
            || theirs.len() != value.len()
        {
            return false;
        }
        if let (Some(ShortData { how, .. }), Some(merge)) = (&self.data, merge) {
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
