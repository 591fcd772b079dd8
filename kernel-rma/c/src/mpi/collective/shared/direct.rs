//! The algorithm in which each member reads straight from its sources.
//!
//! ```text
//! writer    round 0 and descriptor | round 1 | round 2 | ...
//! reader    compares descriptors   | reads 0 | reads 1 | ...
//! ```
//!
//! Each round has the next piece of every block: one part for all readers, or one for each. Every
//! member writes a round ahead of what it reads, so a call in place never overwrites what it has still
//! to send. Where only a pair of members knows its block's length, a part starts with the bytes that
//! its writer sends and those that it expects.

use super::Outcome;
use super::call::{Bytes, Call, Members};
use super::compare::{Difference, FirstRound};
use super::mailbox::{LINE, PIECE, SHORT};
use super::member::Member;
use crate::mpi::collective::Kind;
use crate::mpi::prelude::*;

/// The two lengths at the start of a part.
type Lengths = [usize; 2];

/// Whether an element of the call's reduction fits in a piece.
#[inline(always)]
pub(super) fn fits(member: &Member, call: &Call<'_>) -> bool {
    call.role.kind != Kind::ReduceScatter
        || call.reduction.is_none_or(|how| how.element_size() <= member.personalised_piece)
}

struct Rounds<'a> {
    member: &'a Member,
    call: &'a Call<'a>,
    /// The bytes of each block that a round has, and those before them in a part.
    piece: usize,
    header: usize,
    readers: Members,
    /// Whether each reader has a part of its own.
    has_parts: bool,
    part_bytes: usize,
}

#[inline(always)]
pub(super) fn run(member: &Member, call: &Call<'_>, errors_return: bool) -> Result<Outcome> {
    let (rank, pairwise) = (member.rank, call.is_pairwise());
    let (targets, mut sources) = (call.targets.without(rank), call.sources);
    let longest = |members: Members, block: &dyn Fn(usize) -> Bytes| {
        let mut lengths = members.map(|member| block(member).len);
        if call.ranged { lengths.max() } else { lengths.next() }.unwrap_or(0)
    };
    let to_send = longest(targets, &|target| call.sent.of(target));
    let most = if call.is_personalised() { member.personalised_piece } else { PIECE };
    let piece = call.reduction.map_or(most, |how| most - most % how.element_size());
    let header = if pairwise { size_of::<Lengths>() } else { 0 };
    let readers = if pairwise { Members(targets.0 | sources.without(rank).0) } else { targets };
    let has_parts = (call.is_personalised() || pairwise) && readers == member.others;
    let parts = if has_parts { member.peers.len() - 1 } else { 1 };
    let least = (header + to_send.min(piece)).next_multiple_of(size_of::<usize>());
    let is_short = parts * least <= SHORT && to_send <= piece;
    let part_bytes = if is_short { least } else { least.next_multiple_of(LINE) };
    let rounds = Rounds { member, call, piece, header, readers, has_parts, part_bytes };

    let buffer = (!is_short).then(|| member.next_buffer());
    match buffer {
        None => rounds.fill(member.short_data(), 0),
        Some(_) => rounds.write(0)?,
    }
    let needed =
        if call.role.kind == Kind::Barrier { member.others } else { sources.without(rank) };
    let stride = if has_parts { part_bytes } else { 0 };
    let first = FirstRound { len: parts * part_bytes, stride, buffer };
    if let Some(outcome) = member.agree(call, first, needed, errors_return)? {
        return Ok(outcome);
    }
    let mut mismatch = None;
    if pairwise {
        for peer in if errors_return { readers } else { needed } {
            let mut theirs: Lengths = [0; 2];
            as_bytes(&mut theirs).copy_from(member.data(peer, 0, rounds.index_at(peer))?);
            let [sent, expected] = rounds.lengths(peer);
            if theirs != [expected, sent] {
                mismatch = Some(peer);
            }
            if theirs[0] != expected {
                sources = sources.without(peer);
            }
        }
    }
    let to_receive = longest(sources, &|source| call.received.of(source));
    let mut round = 0;
    loop {
        let next = (round as usize + 1) * piece;
        if next < to_send {
            rounds.write(round + 1)?;
        }
        if next - piece < to_receive {
            rounds.read(round, sources)?;
        }
        round += 1;
        if next >= to_send.max(to_receive) {
            return mismatch.map_or(Ok(Outcome::Done), |peer| Err(Difference::Size.error(peer)));
        }
        member.release_rounds(round);
    }
}

#[inline(always)]
fn as_bytes(lengths: &mut Lengths) -> Bytes {
    Bytes { start: lengths.as_mut_ptr().cast(), len: size_of::<Lengths>() }
}

impl Rounds<'_> {
    /// Which of the parts of `writer` is this member's, if it has several.
    #[inline(always)]
    fn index_at(&self, writer: usize) -> usize {
        self.member.rank - usize::from(self.member.rank > writer)
    }

    /// The bytes that this member sends to `peer`, and those that it expects from it.
    #[inline(always)]
    fn lengths(&self, peer: usize) -> Lengths {
        let Call { targets, sources, sent, received, .. } = self.call;
        [
            if targets.has(peer) { sent.of(peer).len } else { 0 },
            if sources.has(peer) { received.of(peer).len } else { 0 },
        ]
    }

    #[inline(always)]
    fn fill(&self, memory: Bytes, round: u64) {
        for (index, reader) in self.readers.enumerate() {
            let part = memory.part(index * self.part_bytes, self.part_bytes);
            if self.header != 0 {
                part.copy_from(as_bytes(&mut self.lengths(reader)));
            }
            if self.call.targets.has(reader) {
                let piece = self.call.sent.of(reader).part(round as usize * self.piece, self.piece);
                self.member.store(part.part(self.header, self.piece), piece);
            }
            if !self.has_parts {
                break;
            }
        }
    }

    #[inline(never)]
    fn write(&self, round: u64) -> Result {
        let offset = round as usize * self.piece;
        // A reader whose block has ended may have left the call, and others need not wait for it.
        let mut readers = self.readers;
        for reader in self.readers.filter(|&peer| round > 0 && self.lengths(peer)[0] <= offset) {
            readers = readers.without(reader);
        }
        self.fill(self.member.claim_buffer(round, readers)?, round);
        self.member.post_buffer();
        Ok(())
    }

    #[inline(always)]
    fn read(&self, round: u64, sources: Members) -> Result {
        let Self { member, call, piece, .. } = *self;
        let offset = round as usize * piece;
        let mut own = call.sent.of(member.rank).part(offset, piece);
        let from = |source: usize, len: usize| -> Result<Bytes> {
            Ok(member.data(source, round, self.index_at(source))?.part(self.header, len))
        };
        let Some(how) = call.reduction else {
            if sources.has(member.rank) {
                call.received.of(member.rank).part(offset, piece).copy_from(own);
            }
            for source in sources.without(member.rank) {
                let target = call.received.of(source).part(offset, piece);
                if target.len != 0 {
                    target.copy_from(from(source, target.len)?);
                }
            }
            return Ok(());
        };
        // The result starts as the highest rank's data, and the lower ones come in from the left.
        let target = call.received.of(member.rank).part(offset, piece);
        if sources.has(member.rank) && sources.0 >> member.rank > 1 && own.overlaps(target) {
            let spare = member.spare_buffer().part(0, own.len);
            spare.copy_from(own);
            own = spare;
        }
        for (index, source) in sources.rev().enumerate() {
            let data = if source == member.rank { own } else { from(source, target.len)? };
            if index == 0 { target.copy_from(data) } else { target.combine(data, how)? }
        }
        Ok(())
    }
}
