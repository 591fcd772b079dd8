//! The packets of `docs/network.md`. The model carries their fields as values, and not as bytes.

use std::sync::Arc;

use kernel_rma_hal::torus::format::{Control, Head, TRANSFERS};
use kernel_rma_hal::{Channel, Rank, Refusal};

use super::routing::Route;
use crate::machine::PacketKind;
use crate::machine::region::RegionRange;

/// The bytes of every header but a confirmation's.
const HEADER: usize = 32;
const CONFIRMATION: usize = 8;
/// What a request gains when it answers a call.
const WAITER: usize = 8;
/// A serial number has 24 bits.
pub(in crate::machine) const SERIALS: u32 = 1 << 24;
/// Requests; receipts and calls; confirmations. A packet waits only for those of a later class.
pub(super) const CLASSES: usize = 3;

pub(in crate::machine) struct Packet {
    pub(in crate::machine) from: Rank,
    pub(in crate::machine) to: Rank,
    pub(in crate::machine) body: Body,
    /// What the statistics count it as. They leave out repeats, and what carries no request or data.
    pub(in crate::machine) kind: Option<PacketKind>,
    pub(super) route: Route,
}

pub(in crate::machine) enum Body {
    Request {
        serial: u32,
        request: Arc<Request>,
        /// Only in the answer to a call: whom the target is to call next, if anyone.
        next: Option<Option<Waiter>>,
    },
    Receipt(Receipt),
    /// The request that was told to wait under this serial number may come again.
    Call(u32),
    /// The receipt in this buffer of the target has arrived.
    Confirmation(u8),
}

/// A message or a part of a transfer, as its origin holds it until it has its receipt.
#[derive(Clone)]
pub(in crate::machine) struct Request {
    pub(in crate::machine) from: Rank,
    pub(in crate::machine) to: Rank,
    /// The low bits of the `COMMAND` that started its job.
    pub(in crate::machine) job: u16,
    /// The context that sent the message, or started the put or get.
    pub(in crate::machine) context: usize,
    pub(in crate::machine) operation: Operation,
    pub(in crate::machine) data: Vec<u8>,
    /// The number of its entry in the journal.
    pub(in crate::machine) entry: Option<u64>,
}

#[derive(Clone, Copy)]
pub(in crate::machine) enum Operation {
    /// `head` is the sender's, and so names the context that it is for.
    Message {
        channel: Channel,
        head: Head,
    },
    Put(Part, RegionRange),
    Get(Part, RegionRange),
}

/// The bytes of a transfer that one packet deals with.
#[derive(Clone, Copy)]
pub(in crate::machine) struct Part {
    /// The index of the transfer's descriptor. Only the origin uses it.
    pub(in crate::machine) transfer: u32,
    pub(in crate::machine) start: u64,
    pub(in crate::machine) len: usize,
}

#[derive(Clone)]
pub(in crate::machine) struct Receipt {
    pub(in crate::machine) serial: u32,
    /// Where the target keeps it until it is confirmed.
    pub(in crate::machine) buffer: u8,
    pub(in crate::machine) verdict: Verdict,
    /// A get's.
    pub(in crate::machine) data: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::machine) enum Verdict {
    Done,
    Refused(Refusal),
    /// The target lacks the message's context.
    Mismatch,
    /// The origin is to keep the request until it is called, and to remember who waited before it.
    Wait(Option<Waiter>),
}

/// A request that waits at its origin: that node, and the serial number.
pub(in crate::machine) type Waiter = (Rank, u32);
/// The context and channel of a reception ring. The parts of transfers need none.
pub(in crate::machine) type Destination = Option<(usize, Channel)>;

impl Request {
    /// The number of the injection ring that it came from.
    pub(in crate::machine) fn ring(&self) -> usize {
        self.destination().map_or(TRANSFERS, |(_, channel)| channel as usize)
    }

    pub(in crate::machine) fn destination(&self) -> Destination {
        let Operation::Message { channel, head } = self.operation else { return None };
        Some((Control::unpack(head.control).context.into(), channel))
    }

    /// The bytes that it moves, in either direction.
    pub(in crate::machine) fn len(&self) -> usize {
        if let Operation::Get(part, _) = self.operation { part.len } else { self.data.len() }
    }

    pub(in crate::machine) fn kind(&self) -> PacketKind {
        match self.operation {
            Operation::Message { channel, .. } => PacketKind::Message(channel),
            Operation::Put(..) => PacketKind::Put,
            Operation::Get(..) => PacketKind::GetRequest,
        }
    }

    /// Its size on a link.
    pub(super) fn bytes(&self) -> usize {
        HEADER + self.data.len()
    }
}

impl Body {
    pub(super) fn class(&self) -> usize {
        match self {
            Self::Request { .. } => 0,
            Self::Receipt(_) | Self::Call(_) => 1,
            Self::Confirmation(_) => 2,
        }
    }

    /// Its size on a link.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Request { request, next, .. } => request.bytes() + next.map_or(0, |_| WAITER),
            Self::Receipt(receipt) => HEADER + receipt.data.len(),
            Self::Call(_) => HEADER,
            Self::Confirmation(_) => CONFIRMATION,
        }
    }

    /// The data, for a link to damage. The origin's copy stays as it is.
    pub(super) fn data_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Request { request, .. } => &mut Arc::make_mut(request).data,
            Self::Receipt(receipt) => &mut receipt.data,
            Self::Call(_) | Self::Confirmation(_) => &mut [],
        }
    }
}

impl Packet {
    pub(in crate::machine) fn new(from: Rank, to: Rank, body: Body) -> Box<Self> {
        Box::new(Self { from, to, body, kind: None, route: Route::default() })
    }

    /// Turns it into its answer, and gives what it was.
    pub(in crate::machine) fn turn_round(&mut self, answer: Body) -> Body {
        (self.from, self.to, self.kind) = (self.to, self.from, None);
        std::mem::replace(&mut self.body, answer)
    }
}

/// Whether `job` comes after the one of a unit whose `STATE` is `state`.
pub(in crate::machine) fn is_later(job: u16, state: u32) -> bool {
    job.wrapping_sub(state as u16).cast_signed() > 0
}
