//! Collectives that one member starts, as active messages between that root and each member.
//!
//! ```text
//! REQUEST(envelope, header; data)   ->   the member's handler says where its data goes, or is
//!                                   <-   CONTRIBUTION(envelope; data), in a gather or a reduce
//! ```
//!
//! The root gets a request too, but for a broadcast. A member that has no data to give still answers,
//! with a [refusal](Envelope::refusal), so the root never waits in vain.

use core::ops::Range;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use kernel_rma::reduce::Reduction;
use kernel_rma::{ErrorKind, Result};

/// The first byte of the format.
const VERSION: u8 = 1;

/// Which collective it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Each other member gets the same header and data.
    Broadcast,
    /// Each member gets a header and a block of its own.
    Scatter,
    /// Each member gets a header of its own, and gives a block.
    Gather,
    /// Each member gets the same header, and gives an operand.
    Reduce,
}

impl Kind {
    /// Whether the data goes out with the request. If not, it comes back.
    pub(super) fn is_outward(self) -> bool {
        matches!(self, Self::Broadcast | Self::Scatter)
    }
}

/// What a message says ahead of the caller's header, which it leaves aligned to 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Envelope {
    /// The collective.
    pub(super) kind: Kind,
    /// The caller's number for the handler.
    pub(super) dispatch: u16,
    /// The caller's number for the group.
    pub(super) group: u32,
    /// The root's number for this call.
    pub(super) token: u32,
    /// The bytes of each member's data.
    pub(super) len: usize,
    member: usize,
    refused: bool,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Wire {
    version: u8,
    kind: u8,
    dispatch: U16,
    group: U32,
    token: U32,
    refused: U32,
    member: U64,
    len: U64,
}

impl Envelope {
    /// That of a call, for [`RootProtocol::new`].
    pub(super) fn new(kind: Kind, dispatch: u16, group: u32, token: u32, len: usize) -> Self {
        Self { kind, dispatch, group, token, len, member: 0, refused: false }
    }

    /// The answer of a member that cannot give its data. One that can sends the envelope as it came.
    pub(super) fn refusal(self) -> Self {
        Self { refused: true, ..self }
    }

    /// The start of a message's header.
    pub(super) fn to_bytes(self) -> [u8; 32] {
        transmute!(Wire {
            version: VERSION,
            kind: self.kind as u8,
            dispatch: self.dispatch.into(),
            group: self.group.into(),
            token: self.token.into(),
            refused: u32::from(self.refused).into(),
            member: (self.member as u64).into(),
            len: (self.len as u64).into(),
        })
    }

    /// Splits a message's header into its envelope and the caller's header, if it has an envelope.
    pub(super) fn split(header: &[u8]) -> Option<(Self, &[u8])> {
        let (wire, rest) = Wire::read_from_prefix(header).ok()?;
        let kinds = [Kind::Broadcast, Kind::Scatter, Kind::Gather, Kind::Reduce];
        let envelope = Self {
            kind: *kinds.get(usize::from(wire.kind))?,
            dispatch: wire.dispatch.get(),
            group: wire.group.get(),
            token: wire.token.get(),
            len: wire.len.get().try_into().ok()?,
            member: wire.member.get().try_into().ok()?,
            refused: wire.refused != 0,
        };
        (wire.version == VERSION).then_some((envelope, rest))
    }
}

/// One message for the root to send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Request {
    /// Whom it is for.
    pub(super) member: usize,
    /// The start of its header.
    pub(super) envelope: Envelope,
    /// Which of the root's headers follows that.
    pub(super) header: usize,
    /// Which of the root's bytes are its payload.
    pub(super) data: Range<usize>,
}

/// A collective at its root.
#[derive(Clone, Debug)]
pub(super) struct RootProtocol {
    call: Envelope,
    root: usize,
    members: usize,
    steps: usize,
}

impl RootProtocol {
    /// # Errors
    ///
    /// `Overflow` if all members' data together exceeds a `usize`.
    pub(super) fn new(call: Envelope, root: usize, members: usize) -> Result<Self> {
        if call.kind != Kind::Broadcast {
            call.len.checked_mul(members).ok_or(ErrorKind::Overflow)?;
        }
        Ok(Self { call, root, members, steps: members + usize::from(call.kind == Kind::Scatter) })
    }

    /// How many headers the root has, and how many blocks its own buffer.
    pub(super) fn blocks(&self) -> usize {
        if matches!(self.call.kind, Kind::Scatter | Kind::Gather) { self.members } else { 1 }
    }

    /// The bytes in which the operands of a reduce wait for [`fold`](Self::fold).
    pub(super) fn staging(&self) -> usize {
        if self.call.kind == Kind::Reduce { self.members * self.call.len } else { 0 }
    }

    fn block(&self, index: usize) -> Range<usize> {
        index * self.call.len..(index + 1) * self.call.len
    }

    /// All that the root sends.
    pub(super) fn requests(&self) -> impl Iterator<Item = Request> {
        let kind = self.call.kind;
        let called = move |member: &usize| kind != Kind::Broadcast || *member != self.root;
        (0..self.members).filter(called).map(move |member| {
            let header = member % self.blocks();
            let data = if kind.is_outward() { self.block(header) } else { 0..0 };
            Request { member, envelope: Envelope { member, ..self.call }, header, data }
        })
    }

    /// Where a contribution of `len` bytes goes: in the root's buffer, or for a reduce in the staging.
    ///
    /// # Errors
    ///
    /// `Rejected` for a refusal, and `Malformed` for what answers no request of this collective.
    pub(super) fn place(&self, answer: Envelope, len: usize) -> Result<Range<usize>> {
        let is_ours = Envelope { member: 0, refused: false, ..answer } == self.call
            && answer.member < self.members
            && !answer.kind.is_outward();
        match answer.refused {
            true if is_ours => Err(ErrorKind::Rejected.into()),
            false if is_ours && len == answer.len => Ok(self.block(answer.member)),
            _ => Err(ErrorKind::Malformed.into()),
        }
    }

    /// Counts one step, well or badly ended, and says whether it was the last. The steps are each
    /// receive at the root, each outward send's local completion, and a broadcast's start.
    pub(super) fn step(&mut self) -> bool {
        self.steps = self.steps.saturating_sub(1);
        self.steps == 0
    }

    /// Combines the staged operands in the members' order, and gives the result.
    ///
    /// # Errors
    ///
    /// `Misaligned` if an operand is not whole elements.
    pub(super) fn fold<'a>(&self, reduction: Reduction, staged: &'a mut [u8]) -> Result<&'a [u8]> {
        // A reduction's source is its left operand, so the highest member comes first.
        let mut operands = staged.rchunks_exact_mut(self.call.len.max(1));
        let result = operands.next().unwrap_or_default();
        operands.try_for_each(|operand| reduction.apply(result, operand))?;
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    fn root(kind: Kind) -> RootProtocol {
        RootProtocol::new(Envelope::new(kind, 5, 6, 7, 10), 1, 3).unwrap()
    }

    #[test]
    fn each_kind_sends_its_members_their_headers_and_data() {
        let sent =
            |kind| Vec::from_iter(root(kind).requests().map(|s| (s.member, s.header, s.data)));
        assert_eq!(sent(Kind::Broadcast), [(0, 0, 0..10), (2, 0, 0..10)]);
        assert_eq!(sent(Kind::Scatter), [(0, 0, 0..10), (1, 1, 10..20), (2, 2, 20..30)]);
        assert_eq!(sent(Kind::Gather), [(0, 0, 0..0), (1, 1, 0..0), (2, 2, 0..0)]);
        assert_eq!(sent(Kind::Reduce), [(0, 0, 0..0), (1, 0, 0..0), (2, 0, 0..0)]);
    }

    #[test]
    fn only_a_true_answer_is_given_a_place() {
        let root = root(Kind::Gather);
        let bytes = root.requests().last().unwrap().envelope.to_bytes();
        let (answer, _) = Envelope::split(&bytes).unwrap();
        let place = |answer, len| root.place(answer, len).map_err(kernel_rma::Error::kind);
        assert_eq!(place(answer, 10), Ok(20..30));
        assert_eq!(place(answer.refusal(), 0), Err(ErrorKind::Rejected));
        assert_eq!(place(answer, 11), Err(ErrorKind::Malformed));
        assert_eq!(place(Envelope { member: 3, ..answer }, 10), Err(ErrorKind::Malformed));
        assert_eq!(place(Envelope { len: 11, ..answer }, 11), Err(ErrorKind::Malformed));
        assert_eq!((Envelope::split(&bytes[..31]), Envelope::split(&[0; 32])), (None, None));
    }
}
