//! The layer's packets, as `docs/one-sided.md` specifies them.
//!
//! ```text
//! REQUEST(key, end, opcode, runs, data) ... REQUEST(last) ->   a put or an accumulate
//!                                                         <-   ACK; before it, one for each refusal
//! REQUEST(key, end, opcode, runs[, data]) ... REQUEST     ->   a get or a fetching accumulate
//!                                                         <-   REPLY(data or error) for each, in order
//! CLOSE                                                   ->   in place of the last, if given up
//! ```
//!
//! Every request states the end of the whole operation, so a target refuses all of them or none,
//! and keeps nothing from one to the next. The origin does not wait for a reply between requests.

use super::contiguous::{self, CONTIGUOUS};
use super::opcode::Opcode;
use super::plan::Plan;
use crate::context::service::ServiceId;
use crate::context::wire::{Head, Incoming, Token, put_words};
use crate::hal::{Channel, Device};
use crate::layout::Layout;
use crate::layout::wire::decode::Runs;
use crate::layout::wire::encode::encode;
use crate::reduce::{CustomType, Table};
use crate::{ErrorKind, FAST_PATHS, Key, Port, Result};

/// In a request's `small`, beside the opcode's code.
const LAST: u8 = 1 << 7;
/// A last request with no opcode.
const CLOSE: u8 = LAST;
/// Enough for all but the data of a request for a block or a grid.
const DESCRIPTION: usize = 8 + Opcode::MAX_ENCODED + 96;
/// Enough for most blocks of a list. Those that do not fit go in the next request.
const BLOCK_DESCRIPTION: usize = 6;
/// A request with at most this much data is drafted first, so that it claims only the room it needs.
const SHORT: usize = 32;

/// Names an operation to its target, which sends both numbers back.
#[derive(Clone, Copy)]
pub(super) struct RequestId {
    pub(super) token: Token,
    /// Its place in the origin's queue.
    pub(super) place: u16,
}

impl RequestId {
    fn head(self, small: u8, word: u64) -> Head {
        ServiceId::Rma.head(small, self.place, self.token, word)
    }

    pub(super) fn of(packet: &Incoming<'_>) -> Self {
        Self { token: packet.head.token, place: packet.head.id }
    }

    /// The request that ends a put or an accumulate early.
    pub(super) fn close(self) -> Head {
        self.head(CLOSE, 0)
    }

    /// The head of the reply to a fetching request: with that many bytes, or with why there are none.
    pub(super) fn reply(self, outcome: Result<usize, ErrorKind>) -> Head {
        self.head(outcome.err().map_or(0, |kind| kind as u8), outcome.unwrap_or(0) as u64)
    }
}

/// What a reply carries.
pub(super) fn replied<'p>(packet: &Incoming<'p>) -> Result<&'p [u8], ErrorKind> {
    match packet.head.small {
        0 if packet.head.word == packet.payload.len() as u64 => Ok(packet.payload),
        0 => Err(ErrorKind::Malformed),
        code => Err(ErrorKind::from_code(code)),
    }
}

/// Sends the request for the next bytes of `plan` from `position`, and says how many those are.
pub(super) fn send<D: Device>(
    port: &mut Port<D>,
    plan: Plan<'_>,
    id: RequestId,
    position: usize,
) -> Result<usize> {
    let (operation, limit) = (plan.operation, port.packet_limit());
    let data = if operation.opcode.sends() { plan.checked.len - position } else { 0 };
    let regular = operation.remote.layout.as_ref().is_none_or(|layout| layout.detached().is_some());
    if FAST_PATHS && regular && data <= SHORT {
        let mut draft = [0; DESCRIPTION + SHORT];
        let (head, used, len) = compose(plan, id, position, limit, &mut draft)?;
        port.batch_if_behind(1);
        port.emit(operation.peer(), Channel::Request, used, |payload| {
            payload.copy_from_slice(&draft[..used]);
            (head, used)
        })?;
        return Ok(len);
    }
    let lists = operation.remote.layout.as_ref().filter(|_| !regular);
    let blocks =
        lists.map_or(0, |layout| layout.most_blocks(limit.min(plan.checked.len - position)));
    let room = limit.min(data.saturating_add(DESCRIPTION + blocks * BLOCK_DESCRIPTION));
    let mut outcome = Ok(0);
    port.batch_if_behind(1);
    port.emit(operation.peer(), Channel::Request, room, |payload| {
        let composed = compose(plan, id, position, limit, payload);
        outcome = composed.map(|(_, _, len)| len);
        // A slot cannot be given back, and a request without a token is not answered.
        let nothing = RequestId { token: Token::NONE, ..id }.close();
        composed.map_or((nothing, 0), |(head, used, _)| (head, used))
    })?;
    outcome
}

/// Writes a request for at most `limit` bytes. Gives its head, its length, and how many it is for.
fn compose(
    plan: Plan<'_>,
    id: RequestId,
    position: usize,
    limit: usize,
    payload: &mut [u8],
) -> Result<(Head, usize, usize)> {
    let (opcode, remote, total) =
        (&plan.operation.opcode, &plan.operation.remote, plan.checked.len);
    let block = Layout::contiguous(total as u64)?;
    let (layout, origin) = match total {
        0 => (&block, 0),
        _ => (remote.layout.as_ref().unwrap_or(&block), remote.base.offset),
    };
    let (code, operands) = opcode.encode(put_words(payload, [plan.checked.end]))?;
    let mut used = 8 + operands;
    let runs = encode(opcode.form(), layout, origin, position as u64, limit, &mut payload[used..])?;
    used += runs.header;
    if opcode.sends() {
        plan.pack(position, &mut payload[used..][..runs.len]);
        used += runs.len;
    }
    let last = if position + runs.len == total { LAST } else { 0 };
    Ok((id.head(code | last, remote.base.key.to_bits()), used, runs.len))
}

/// A request as its target reads it. All of it is a claim.
pub(super) struct Request<'p> {
    pub(super) opcode: Opcode,
    pub(super) key: Key,
    pub(super) end: u64,
    pub(super) runs: Runs<'p>,
}

impl<'p> Request<'p> {
    /// `None` is a request that only closes its operation.
    #[inline]
    pub(super) fn read(
        packet: &Incoming<'p>,
        built_in: Table<'_>,
        added: &[CustomType],
    ) -> Result<Option<Self>> {
        if packet.head.small == CLOSE {
            return Ok(None);
        }
        let code = packet.head.small & if is_contiguous(packet) { !CONTIGUOUS } else { !LAST };
        let ([offset], rest) = packet.words()?;
        let (opcode, rest) = Opcode::decode(code, rest, built_in, added)?;
        let (runs, end) = if is_contiguous(packet) {
            let runs =
                contiguous::read(packet, &opcode, offset, rest).ok_or(ErrorKind::Malformed)?;
            let end = runs.span().end;
            (runs, end)
        } else {
            (Runs::decode(opcode.form(), rest, offset)?, offset)
        };
        Ok(Some(Self { opcode, key: Key::from_bits(packet.head.word), end, runs }))
    }
}

/// Whether a request has the short form of [`contiguous`].
pub(super) fn is_contiguous(packet: &Incoming<'_>) -> bool {
    packet.head.small & CONTIGUOUS != 0
}

/// Whether no request of the same operation follows this one.
pub(super) fn is_last(packet: &Incoming<'_>) -> bool {
    packet.head.small & (LAST | CONTIGUOUS) != 0
}

/// Whether the origin waits for a reply to this request, however malformed its payload is.
pub(super) fn wants_reply(packet: &Incoming<'_>) -> bool {
    Opcode::code_fetches(packet.head.small & !LAST)
}
