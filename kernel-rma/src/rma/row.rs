//! An accumulate of one row that fits one packet. It needs no place in the queue and no runs, and
//! that of a word fits a shared ring's cache line.
//!
//! ```text
//! ROW(key, offset, verb, data)  ->
//!                               <-   the core's DATA if it fetches, else or if refused its ACK
//! ```

use super::verb::Verb;
use super::{MAX_ELEMENT, Operation, Rma};
use crate::context::service::ServiceId;
use crate::context::wire::{Incoming, padded, put_words};
use crate::hal::{Channel, Device};
use crate::layout::wire::decode::Runs;
use crate::reduce::Reduction;
use crate::{Notify, Port, Remote, Result, Span};

/// In a request's `small`, beside the verb's code.
pub(super) const ROW: u8 = 1 << 6;
/// Data of more bytes than this is aligned in its packet.
const LOOSE: usize = 16;

/// The near side of an accumulate whose sides are each one row.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) how: &'a Reduction,
    /// What a compare-and-swap compares with.
    pub(crate) expected: Option<&'a [u8]>,
    pub(crate) source: Span,
    pub(crate) old: Option<Span>,
}

impl<'a> Row<'a> {
    /// The row that `operation` is, if it is one.
    #[inline]
    pub(super) fn of(operation: &'a Operation<'_>) -> Option<Self> {
        let Operation { verb, source, sink, .. } = operation;
        let old = if verb.fetches() { Some(sink.row()?) } else { None };
        let source = if verb.sends() { source.row()? } else { Span::EMPTY };
        Some(Self { how: verb.reduction()?, expected: verb.expected(), source, old })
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
    /// Starts a row on another node, unless it is mapped here, does not fit a packet or would have to
    /// wait. After `None` nothing has been done, and the general path does it or tells why not.
    #[inline]
    pub(crate) fn send_row<D: Device>(
        &self,
        port: &mut Port<D>,
        row: &Row<'_>,
        far: Remote,
        notify: Notify,
    ) -> Option<()> {
        port.check(far.endpoint).ok()?;
        let mapped = port.mapped(far.endpoint.rank, far.key, |_| Ok(())).ok()?.is_some();
        if mapped { None } else { self.emit_row(port, row, far, notify) }
    }

    /// As [`send_row`](Self::send_row), to a checked peer's memory that is not mapped.
    pub(super) fn emit_row<D: Device>(
        &self,
        port: &mut Port<D>,
        row: &Row<'_>,
        far: Remote,
        notify: Notify,
    ) -> Option<()> {
        let (len, peer, regions) = (row.len()?, far.endpoint, &port.node().regions);
        let expected = row.expected.unwrap_or_default();
        let sent = if row.how.is_no_op() && expected.is_empty() { 0 } else { len };
        let start = data_start(8 + row.how.encoded_len() + expected.len(), sent);
        if len.max(start + sent) > port.packet_limit()
            || self.queue.with(port, |queue, _| queue.has_lane(peer))
        {
            return None;
        }
        let source = if sent == 0 { Span::EMPTY } else { row.source }.pin(regions).ok()?;
        let old = row.old.map(|old| old.pin(regions)).transpose().ok()?;
        let (counters, token) = (port.counters(notify).ok()?, port.next_token(peer).ok()?);
        let code = Verb::reducing_code(old.is_some(), row.expected.is_some());
        let head = ServiceId::Rma.head(ROW | code, len as u16, token, far.key.to_bits());
        let fill = |payload: &mut [u8]| {
            let (operands, data) = put_words(payload, [far.offset]).split_at_mut(start - 8);
            if sent > LOOSE {
                operands.fill(0);
            }
            // It is named, and has the room that it asked for.
            let at = row.how.encode(operands).unwrap_or(0);
            operands[at..].iter_mut().zip(expected).for_each(|(to, from)| *to = *from);
            source.memory().read(data);
            (head, start + sent)
        };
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
    verb: &Verb,
    offset: u64,
    rest: &[u8],
) -> Option<Runs<'p>> {
    let len = usize::from(packet.head.id);
    verb.reduction().filter(|how| is_plain(how, len) && !how.is_padded())?;
    let sent = if verb.sends() { len } else { 0 };
    let data = packet.payload.get(data_start(packet.payload.len() - rest.len(), sent)..)?;
    (data.len() == sent).then_some(Runs::contiguous(offset, len, data))
}
