//! The head and tail of each ring, and what lies between them.

use std::fmt::Write;
use std::mem::offset_of;

use anyhow::{Result, ensure};
use kernel_rma::Rank;
use kernel_rma::hal::ContextSet;
use kernel_rma::hal::torus::format::{
    Control, DESCRIPTOR, EventRecord, Geometry, Head, PACKET_SLOT, RINGS, STAGES, Span, TRANSFERS,
    kind,
};
use kernel_rma::hal::torus::registers::{Doorbells, Progress, Registers};
use probe_rs::MemoryInterface;

use super::unit::{self, Unit};
use super::{packet, peer};
use crate::memory::fetch;

/// How many of a ring's oldest slots are shown.
const SHOWN: u32 = 4;

/// What a ring's slots hold.
#[derive(Clone, Copy)]
enum Content {
    Outgoing,
    Incoming,
    Transfers,
    Events,
}

struct Ring {
    name: &'static str,
    content: Content,
    address: u64,
    slots: u32,
    /// The producer's index, and the consumer's.
    head: u32,
    tail: u32,
}

pub(super) fn write(unit: &Unit, memory: &mut dyn MemoryInterface, out: &mut String) -> Result<()> {
    let [contexts, packet_slots, transfer_slots] =
        [unit::CONTEXTS, unit::PACKET_SLOTS, unit::TRANSFER_SLOTS].map(|offset| unit.word(offset));
    ensure!(contexts <= ContextSet::CAPACITY.into(), "CONTEXTS is out of range");
    ensure!(Geometry::allows(packet_slots), "PACKET_SLOTS is out of range");
    ensure!(Geometry::allows(transfer_slots), "TRANSFER_SLOTS is out of range");
    let geometry = Geometry { packet_slots, transfer_slots };

    for context in 0..contexts as usize {
        let driver = offset_of!(Registers, doorbells) + size_of::<Doorbells>() * context;
        let device = offset_of!(Registers, progress) + size_of::<Progress>() * context;
        let [injected, released] =
            [driver, driver + offset_of!(Doorbells, released)].map(|at| unit.words::<RINGS>(at));
        let [fetched, delivered] =
            [device, device + offset_of!(Progress, delivered)].map(|at| unit.words::<RINGS>(at));
        let [arrivals, finished, signals] = unit.words(device + offset_of!(Progress, arrivals));
        let part = context * geometry.context_bytes();
        let address =
            |offset: usize| unit.address(unit::RINGS).wrapping_add((part + offset) as u64);

        writeln!(out, "{:16}       head       tail  used  slots", format!("context {context}"))?;
        for (ring, name) in
            ["user out", "request out", "reply out", "transfers"].into_iter().enumerate()
        {
            let content = if ring == TRANSFERS { Content::Transfers } else { Content::Outgoing };
            let (address, slots) = (address(geometry.injection(ring)), geometry.slots(ring));
            Ring { name, content, address, slots, head: injected[ring], tail: fetched[ring] }
                .write(memory, out)?;
        }
        for (ring, name) in ["user in", "request in", "reply in", "events"].into_iter().enumerate()
        {
            let content = if ring == TRANSFERS { Content::Events } else { Content::Incoming };
            let (address, slots) = (address(geometry.reception(ring)), geometry.slots(ring));
            Ring { name, content, address, slots, head: delivered[ring], tail: released[ring] }
                .write(memory, out)?;
        }
        let (moving, arm) = (
            fetched[TRANSFERS].wrapping_sub(finished),
            unit.word(driver + offset_of!(Doorbells, arm)),
        );
        writeln!(out, "  transfers fetched and not finished: {moving}")?;
        writeln!(out, "  ARRIVALS {arrivals}, FINISHED {finished}, SIGNALS {signals}, ARM {arm}")?;
    }
    Ok(())
}

impl Ring {
    fn write(&self, memory: &mut dyn MemoryInterface, out: &mut String) -> Result<()> {
        let Self { name, slots, head, tail, .. } = *self;
        let used = head.wrapping_sub(tail);
        write!(out, "  {name:14} {head:10} {tail:10} {used:5} {slots:6}")?;
        if used > slots {
            return Ok(writeln!(out, "  impossible")?);
        }
        writeln!(out, "{}", if used == slots { "  full" } else { "" })?;
        for index in (0..used.min(SHOWN)).map(|ahead| tail.wrapping_add(ahead)) {
            writeln!(out, "    {}", self.slot(memory, index)?)?;
        }
        if used > SHOWN {
            writeln!(out, "    and {} more", used - SHOWN)?;
        }
        Ok(())
    }

    fn slot(&self, memory: &mut dyn MemoryInterface, index: u32) -> Result<String> {
        let at =
            |bytes: usize| self.address.wrapping_add(u64::from(index % self.slots) * bytes as u64);
        Ok(match self.content {
            Content::Outgoing => describe_packet(fetch(memory, at(PACKET_SLOT))?, "to"),
            Content::Incoming => describe_packet(fetch(memory, at(PACKET_SLOT))?, "from"),
            Content::Transfers => {
                let head = fetch(memory, at(DESCRIPTOR))?;
                let local = fetch(memory, at(DESCRIPTOR).wrapping_add(size_of::<Head>() as u64))?;
                describe_transfer(head, local)
            }
            Content::Events => {
                let EventRecord { token, stage } = fetch(memory, at(size_of::<EventRecord>()))?;
                let name = STAGES.get(stage.get() as usize).map(|stage| format!("{stage:?}"));
                format!(
                    "{}, token {:#x}",
                    name.unwrap_or(format!("code {}", stage.get())),
                    token.get()
                )
            }
        })
    }
}

fn describe_packet(head: Head, direction: &str) -> String {
    let Control { kind, context, len } = Control::unpack(head.control);
    let (remote, first) = (peer(Rank(head.peer.get()).context(context)), head.words[0].get());
    match kind {
        kind::PACKET => {
            let (name, id) = (packet(first as u8), (first >> 16) as u16);
            format!("{name} {direction} {remote}: id {id}, {len} bytes, token {:#x}", first >> 32)
        }
        _ => format!("a descriptor of kind {kind} {direction} {remote}"),
    }
}

fn describe_transfer(head: Head, local: Span) -> String {
    let Control { kind, len, .. } = Control::unpack(head.control);
    let what = match kind {
        kind::PUT_INLINE => format!("put of {len} bytes to"),
        kind::PUT | kind::PUT_EARLY => format!("put of {} bytes to", local.len.get()),
        kind::GET => format!("get of {} bytes from", local.len.get()),
        _ => format!("a descriptor of kind {kind} for"),
    };
    let ([key, offset], rank) = (head.words.map(|word| word.get()), head.peer.get());
    format!("{what} node {rank}: key {key:#x}, offset {offset}, token {:#x}", head.token.get())
}
