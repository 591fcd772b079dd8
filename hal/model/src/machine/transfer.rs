//! Puts and gets.
//!
//! ```text
//! put:  a part, and the whole span  -->  check the span, write the part  -->  receipt
//! get:  the whole span              -->  check the span, read the part   -->  receipt with data
//! ```
//!
//! The target keeps no state. The origin counts the bytes that it has asked for and those that have
//! been answered, and reports the end when the two meet.

use std::borrow::Cow;
use std::collections::VecDeque;

use kernel_rma_hal::torus::format::{
    Access, Control, EventRecord, Features, Head, INLINE, Le32, Le64, PAYLOAD, PREPARED, Rejection,
    STAGES, Span, TRANSFERS, kind,
};
use kernel_rma_hal::{Event, Rank, Refusal, Stage};
use zerocopy::IntoBytes;

use super::Fabric;
use super::message::DATA;
use super::network::{Operation, Part, Request};
use super::region::{Denial, RegionRange};
use super::registers as reg;
use super::unit::Unit;
use crate::plan::Lag;

/// The most transfers of one context that are under way, or whose last event waits for a slot.
const ENGINES: usize = 16;
/// The most packets of one transfer that await their receipts.
const WINDOW: u32 = 16;

enum LocalSide {
    Inline([u8; INLINE]),
    Source { span: RegionRange, early: bool },
    Destination(RegionRange),
}

struct Transfer {
    /// The index of its descriptor.
    id: u32,
    token: Le32,
    peer: Rank,
    remote: RegionRange,
    local: LocalSide,
    /// Whether it is reported as done as soon as its last part has left.
    blind: bool,
    not_before: u64,
    /// The start of the next part, if there is one.
    next: Option<u64>,
    unanswered: u32,
    refusal: Option<Refusal>,
}

/// One context's transfers.
#[derive(Default)]
pub(super) struct Transfers {
    active: Vec<Transfer>,
    events: VecDeque<(Le32, Stage)>,
}

impl Transfers {
    /// Queues the event that says that nodes have been lost, unless one waits already.
    pub(super) fn announce_loss(&mut self) {
        if self.events.iter().all(|event| event.0.get() != Event::LOSS.token) {
            self.events.push_back((Le32::new(Event::LOSS.token), Event::LOSS.stage));
        }
    }
}

/// Tells a refusal, which ends one transfer, from a broken table, which ends the job.
fn verdict(result: Result<(), Denial>) -> Result<Result<(), Refusal>, Rejection> {
    match result {
        Ok(()) => Ok(Ok(())),
        Err(Denial::Refused(refusal)) => Ok(Err(refusal)),
        Err(Denial::Broken) => Err(Rejection::Table),
    }
}

/// Lets the defects of `node` corrupt a part that it is about to write.
fn stored<'a>(
    fabric: &Fabric,
    node: Rank,
    (part, span): (Part, RegionRange),
    data: &'a [u8],
) -> Cow<'a, [u8]> {
    let [offset, end] = [part.start, span.len].map(|bytes| span.offset.wrapping_add(bytes));
    fabric.network.hardware.stored(node, offset, end, data)
}

impl Unit {
    /// Writes the events that have room, and starts the transfers that have an engine.
    pub(super) fn serve_transfers(
        &mut self,
        fabric: &mut Fabric,
        context: usize,
    ) -> Result<(), Rejection> {
        let (registers, features, rank, current) =
            (self.registers, self.features, self.rank, self.state as u16);
        // A part that an earlier job has left behind keeps an engine's buffers.
        let leftovers = |fabric: &Fabric| {
            fabric.held_by(rank, context, TRANSFERS).filter(|part| part.job != current).count()
        };
        while let Some(job) = &mut self.job {
            let rings = &mut job.contexts[context];
            let Transfers { active, events } = &mut rings.transfers;
            let (descriptors, ring) =
                (&mut rings.injection[TRANSFERS], &mut rings.reception[TRANSFERS]);
            if let Some(slot) = ring.vacant(&registers)?
                && let Some((token, stage)) = events.pop_front()
            {
                let code = STAGES.iter().position(|&known| known == stage);
                let stage = Le32::new(code.expect("every stage has a code") as u32);
                registers.ram.write(slot, EventRecord { token, stage }.as_bytes())?;
                ring.step(&registers);
                registers.add(reg::arrivals(context), 1);
            } else if let Some(slot) = descriptors.filled(&registers)?
                && active.len() + events.len() + leftovers(fabric) < ENGINES
            {
                let (network, id) = (&mut fabric.network, descriptors.index);
                let start =
                    network.now + network.noise.departure((self.rank, context, TRANSFERS), 400);
                let mut transfer = Transfer::decode(&registers, features, fabric, slot, id, start)?;
                if !matches!(transfer.local, LocalSide::Destination(_)) {
                    transfer.not_before += fabric.network.noise.lag(Lag::Put);
                }
                active.push(transfer);
                descriptors.step(&registers);
                let position = active.len() - 1;
                self.continue_transfer(fabric, context, position)?;
            } else {
                break;
            }
            self.tell_context(context);
        }
        Ok(())
    }

    /// Sends as many of a transfer's packets as may lack a receipt, or ends the transfer.
    fn continue_transfer(
        &mut self,
        fabric: &mut Fabric,
        context: usize,
        position: usize,
    ) -> Result<(), Rejection> {
        let Some(job) = &mut self.job else { return Ok(()) };
        let Transfers { active, events } = &mut job.contexts[context].transfers;
        let transfer = &mut active[position];
        while let Some(start) = transfer.next
            && transfer.unanswered < WINDOW
            && transfer.refusal.is_none()
        {
            let len = (transfer.remote.len - start).min(PAYLOAD as u64) as usize;
            let part = Part { transfer: transfer.id, start, len };
            let (mut operation, mut data) = (Operation::Put(part, transfer.remote), Vec::new());
            let local = match transfer.local {
                LocalSide::Inline(bytes) => {
                    data.extend(&bytes[..len]);
                    Ok(())
                }
                LocalSide::Source { span, .. } => {
                    data.resize(len, 0);
                    job.table.read(span, Access::OPEN, start, &mut data)
                }
                LocalSide::Destination(span) => {
                    operation = Operation::Get(part, transfer.remote);
                    job.table.check(span, Access::OPEN).map(drop)
                }
            };
            transfer.refusal = verdict(local)?.err();
            if transfer.refusal.is_some() {
                break;
            }
            transfer.next = Some(start + len as u64).filter(|&next| next < transfer.remote.len);
            transfer.unanswered += 1;
            // Each part has a delay of its own, so they land in any order.
            let (network, from, to) = (&mut fabric.network, self.rank, transfer.peer);
            let delay = network.noise.jitter(100) + network.noise.lag(Lag::Part);
            let (time, job) = (transfer.not_before, self.state as u16);
            fabric.submit(
                time,
                delay,
                Request { from, to, job, context, operation, data, entry: None },
            );
            match (transfer.next, &transfer.local) {
                (None, _) if transfer.blind => events.push_back((transfer.token, Stage::Done)),
                (None, LocalSide::Source { early: true, .. }) => {
                    events.push_back((transfer.token, Stage::Read));
                }
                _ => {}
            }
        }
        if transfer.unanswered == 0 {
            if !transfer.blind || transfer.next.is_some() {
                let stage = transfer.refusal.map_or(Stage::Done, Stage::Refused);
                events.push_back((transfer.token, stage));
            }
            active.swap_remove(position);
            self.registers.add(reg::finished(context), 1);
            self.tell_context(context);
        }
        Ok(())
    }

    /// Takes the receipt for a part of this job. That of a get has the data.
    pub(super) fn take_receipt(
        &mut self,
        fabric: &mut Fabric,
        part: Part,
        request: &Request,
        outcome: Result<Vec<u8>, Refusal>,
    ) -> Result<(), Rejection> {
        let Some(job) = &mut self.job else { return Ok(()) };
        let mut active = job.contexts[request.context].transfers.active.iter_mut().enumerate();
        // A node that wrote an old `COMMAND` again can get receipts that fit no transfer.
        let fits = |transfer: &Transfer| {
            transfer.id == part.transfer && part.start + part.len as u64 <= transfer.remote.len
        };
        let Some((position, transfer)) = active.find(|(_, transfer)| fits(transfer)) else {
            return Ok(());
        };
        let mut refusal = outcome.as_ref().err().copied();
        if let (&LocalSide::Destination(span), Ok(data)) = (&transfer.local, &outcome) {
            let data = stored(fabric, self.rank, (part, span), data);
            refusal = verdict(job.table.write(span, Access::OPEN, part.start, &data))?.err();
            fabric.network.ended(request, refusal.is_none());
        }
        transfer.refusal = transfer.refusal.or(refusal);
        transfer.unanswered -= 1;
        self.continue_transfer(fabric, request.context, position)
    }

    pub(super) fn serve_put(
        &mut self,
        fabric: &mut Fabric,
        (part, span): (Part, RegionRange),
        request: &Request,
    ) -> Result<Result<(), Refusal>, Rejection> {
        let Some(job) = &self.job else { return Ok(Err(Refusal::Unreachable)) };
        let data = stored(fabric, self.rank, (part, span), &request.data);
        let outcome = verdict(job.table.write(span, Access::WRITE, part.start, &data))?;
        if outcome.is_ok() {
            self.registers.add(reg::LANDED, part.len as u32);
            fabric.network.ended(request, true);
            self.tell_node();
        }
        Ok(outcome)
    }

    pub(super) fn serve_get(
        &self,
        part: Part,
        span: RegionRange,
        data: &mut Vec<u8>,
    ) -> Result<Result<(), Refusal>, Rejection> {
        let Some(job) = &self.job else { return Ok(Err(Refusal::Unreachable)) };
        data.resize(part.len, 0);
        verdict(job.table.read(span, Access::READ, part.start, data))
    }
}

impl Transfer {
    fn decode(
        registers: &reg::Registers,
        features: Features,
        fabric: &Fabric,
        slot: u64,
        id: u32,
        not_before: u64,
    ) -> Result<Self, Rejection> {
        let head: Head = registers.ram.fetch(slot)?;
        let span: Span = registers.ram.fetch(slot + DATA)?;
        let (control, peer) = (Control::unpack(head.control), Rank(head.peer.get()));
        let [key, offset, len] = [span.key, span.offset, span.len].map(Le64::get);
        let span = RegionRange { key, offset, len, is_prepared: control.context & PREPARED != 0 };
        let (needs, local, len) = match control.kind {
            kind::PUT_INLINE if usize::from(control.len) <= INLINE => (
                Features::PUT,
                LocalSide::Inline(registers.ram.fetch(slot + DATA)?),
                control.len.into(),
            ),
            kind::PUT | kind::PUT_EARLY if span.len > 0 => {
                let early = control.kind == kind::PUT_EARLY;
                (Features::PUT, LocalSide::Source { span, early }, span.len)
            }
            kind::GET if span.len > 0 => (Features::GET, LocalSide::Destination(span), span.len),
            _ => return Err(Rejection::Descriptor),
        };
        let blind = needs == Features::PUT && features.contains(Features::BLIND_PUT);
        if !(blind || features.contains(needs)) || peer.0 >= fabric.network.topology.nodes() {
            return Err(Rejection::Descriptor);
        }
        Ok(Self {
            id,
            token: head.token,
            peer,
            remote: RegionRange {
                key: head.words[0].get(),
                offset: head.words[1].get(),
                len,
                ..span
            },
            local,
            blind,
            not_before,
            next: Some(0),
            unanswered: 0,
            refusal: None,
        })
    }
}
