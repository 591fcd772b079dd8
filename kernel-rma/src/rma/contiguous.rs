//! The short form of a request, for a contiguous accumulate that fits one packet. It needs no entry in
//! the queue and no description of a layout, so that of one word fits a shared ring's cache line.
//!
//! ```text
//! CONTIGUOUS(key, offset, opcode, data)  ->
//!                                        <-   the context's DATA if it fetches; else, or if refused, its ACK
//! ```

use super::opcode::Opcode;
use super::{MAX_ELEMENT, Operation, Rma};
use crate::context::service::ServiceId;
use crate::context::wire::{Incoming, padded, put_words};
use crate::hal::{Channel, Device};
use crate::layout::wire::decode::Runs;
use crate::reduce::Reduction;
use crate::{Notify, Port, Remote, Result, Span};

/// In a request's `small`, beside the opcode's code.
pub(super) const CONTIGUOUS: u8 = 1 << 6;
/// Data of more bytes than this is aligned in its packet.
const LOOSE: usize = 16;

/// The local side of an accumulate whose sides are each contiguous.
#[derive(Clone, Copy)]
pub(crate) struct Contiguous<'a> {
    pub(crate) how: &'a Reduction,
    /// What a compare-and-swap compares with.
    pub(crate) expected: Option<&'a [u8]>,
    pub(crate) source: Span,
    pub(crate) old: Option<Span>,
}

impl<'a> Contiguous<'a> {
    /// The contiguous accumulate that `operation` is, if it is one.
    #[inline]
    pub(super) fn of(operation: &'a Operation<'_>) -> Option<Self> {
        let Operation { opcode, source, sink, .. } = operation;
        let old = if opcode.fetches() { Some(sink.contiguous()?) } else { None };
        let source = if opcode.sends() { source.contiguous()? } else { Span::EMPTY };
        Some(Self { how: opcode.reduction()?, expected: opcode.expected(), source, old })
    }

    /// The same in its general form.
    #[inline]
    pub(crate) fn operation(self, to: Remote) -> Result<Operation<'static>> {
        let Self { how, expected, source, old } = self;
        Ok(match (expected, old) {
            (Some(expected), Some(old)) => {
                Operation::compare_swap(expected, source, old, to, *how)?
            }
            (_, Some(old)) => Operation::get_accumulate(source, old, to, *how),
            (_, None) => Operation::accumulate(source, to, *how),
        })
    }

    /// Its bytes, if all sides have as many, in whole elements with no padding.
    #[inline]
    fn len(&self) -> Option<usize> {
        let (len, size) = (self.old.unwrap_or(self.source).len(), self.how.element_size());
        let sound = match self.expected {
            Some(expected) => [expected.len(), size, self.source.len()] == [len; 3] && len <= LOOSE,
            None => is_plain(self.how, len) && (self.how.is_no_op() || self.source.len() == len),
        };
        (sound && self.how.is_named() && !self.how.is_padded()).then_some(len)
    }
}

/// Where `len` bytes of data start in a payload, behind operands that reach to `end`.
#[inline]
fn data_start(end: usize, len: usize) -> usize {
    if len > LOOSE { padded(end) } else { end }
}

#[inline]
fn is_plain(how: &Reduction, len: usize) -> bool {
    len > 0 && how.is_whole(len) && how.element_size() <= MAX_ELEMENT
}

impl Rma {
    /// Starts a contiguous accumulate on another node, unless it is mapped here, does not fit a
    /// packet or would have to wait. After `None` nothing has been done, and the general path does it
    /// or tells why not.
    #[inline]
    pub(crate) fn send_contiguous<D: Device>(
        &self,
        port: &mut Port<D>,
        accumulate: &Contiguous<'_>,
        remote: Remote,
        notify: Notify,
    ) -> Option<()> {
        port.check(remote.endpoint).ok()?;
        let mapped = port.mapped(remote.endpoint.rank, remote.key, |_| Ok(())).ok()?.is_some();
        if mapped { None } else { self.emit_contiguous(port, accumulate, remote, notify) }
    }

    /// As [`send_contiguous`](Self::send_contiguous), to a checked peer's memory that is not mapped.
    pub(super) fn emit_contiguous<D: Device>(
        &self,
        port: &mut Port<D>,
        accumulate: &Contiguous<'_>,
        remote: Remote,
        notify: Notify,
    ) -> Option<()> {
        let (len, peer, regions) = (accumulate.len()?, remote.endpoint, &port.node().regions);
        let expected = accumulate.expected.unwrap_or_default();
        let sent = if accumulate.how.is_no_op() && expected.is_empty() { 0 } else { len };
        let start = data_start(8 + accumulate.how.encoded_len() + expected.len(), sent);
        if len.max(start + sent) > port.packet_limit()
            || port.is_late()
            || self.queue.with(port, |queue, _| queue.has_queued_for(peer))
        {
            return None;
        }
        let source = if sent == 0 { Span::EMPTY } else { accumulate.source }.pin(regions).ok()?;
        let old = accumulate.old.map(|old| old.pin(regions)).transpose().ok()?;
        let (counters, token) = (port.counters(notify).ok()?, port.next_token(peer).ok()?);
        let code = Opcode::reducing_code(old.is_some(), accumulate.expected.is_some());
        let head = ServiceId::Rma.head(CONTIGUOUS | code, len as u16, token, remote.key.to_bits());
        let fill = |payload: &mut [u8]| {
            let (operands, data) = put_words(payload, [remote.offset]).split_at_mut(start - 8);
            if sent > LOOSE {
                operands.fill(0);
            }
            // It is named, and has the room that it asked for.
            let at = accumulate.how.encode(operands).unwrap_or(0);
            operands[at..].iter_mut().zip(expected).for_each(|(to, from)| *to = *from);
            source.memory().read(data);
            (head, start + sent)
        };
        port.batch_if_behind(0);
        port.emit(peer, Channel::Request, start + sent, fill).ok()?;
        let token = port.begin(peer, counters).ok()?;
        match old {
            Some(old) => port.end_on_data(token, old),
            None => {
                port.end_locally(token);
                port.end_on_ack(token);
            }
        }
        Some(())
    }
}

/// The run of a request in this form, unless it is malformed. `rest` follows its operands.
#[inline]
pub(super) fn read<'p>(
    packet: &Incoming<'p>,
    opcode: &Opcode,
    offset: u64,
    rest: &[u8],
) -> Option<Runs<'p>> {
    let len = usize::from(packet.head.id);
    opcode.reduction().filter(|how| is_plain(how, len) && !how.is_padded())?;
    let sent = if opcode.sends() { len } else { 0 };
    let data = packet.payload.get(data_start(packet.payload.len() - rest.len(), sent)..)?;
    (data.len() == sent).then_some(Runs::contiguous(offset, len, data))
}
