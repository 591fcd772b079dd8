//! The algorithm for long reductions and scans, in which each member combines a slice for all.
//!
//! ```text
//! even round   each member posts a slice of its data for each other
//! odd round    each combines its slice of all, and posts the result, or a prefix for each member
//! ```
//!
//! So a member's work does not grow with the number of members.

use super::Outcome;
use super::call::Call;
use super::compare::FirstRound;
use super::mailbox::LINE;
use super::member::Member;
use crate::mpi::collective::Kind;
use crate::mpi::prelude::*;

/// The second round is worth its wait if it saves a member from reading so many bytes.
const LEAST_SAVING: usize = 16 << 10;

#[inline(always)]
pub(super) fn pays(member: &Member, call: &Call<'_>) -> bool {
    let saving = (member.peers.len() - 2).saturating_mul(call.sent.of(member.rank).len);
    saving >= LEAST_SAVING
        && call.role.kind != Kind::ReduceScatter
        && call.reduction.is_some_and(|how| how.element_size() <= longest_slice(member))
}

fn longest_slice(member: &Member) -> usize {
    member.spare_buffer().len / member.peers.len() / LINE * LINE
}

#[inline(never)]
pub(super) fn run(member: &Member, call: &Call<'_>, errors_return: bool) -> Result<Outcome> {
    let (rank, members, others) = (member.rank, member.peers.len(), member.others);
    let (input, output) = (call.sent.of(rank), call.received.of(rank));
    let how = call.reduction.expect("only reductions are sliced");
    let element = how.element_size();
    let slice =
        (input.len / element).div_ceil(members).min(longest_slice(member) / element) * element;
    let stride = slice.next_multiple_of(LINE);
    // Which part of each odd round this member takes, if any.
    let (scans, taken) = match call.role.kind {
        Kind::Scan => (true, Some(rank)),
        Kind::ExclusiveScan => (true, rank.checked_sub(1)),
        _ => (false, call.sources.has(rank).then_some(0)),
    };
    for (round, offset) in (0..).step_by(2).zip((0..input.len).step_by(slice * members)) {
        let first =
            FirstRound { len: members * stride, stride, buffer: Some(member.next_buffer()) };
        let slices = member.claim_buffer(round, others)?;
        for reader in others {
            member.store(
                slices.part(reader * stride, slice),
                input.part(offset + reader * slice, slice),
            );
        }
        member.post_buffer();
        if round == 0
            && let Some(outcome) = member.agree(call, first, others, errors_return)?
        {
            return Ok(outcome);
        }

        let own = input.part(offset + rank * slice, slice);
        let from = |source: usize| -> Result<_> {
            Ok(if source == rank {
                own
            } else {
                member.data(source, round, rank)?.part(0, own.len)
            })
        };
        let results = member.claim_buffer(round + 1, others)?;
        let result = |index: usize| results.part(index * stride, own.len);
        if scans {
            for source in 0..members {
                result(source).copy_from(from(source)?);
                if source > 0 {
                    result(source).combine(result(source - 1), how)?;
                }
            }
        } else {
            result(0).copy_from(from(members - 1)?);
            for source in (0..members - 1).rev() {
                result(0).combine(from(source)?, how)?;
            }
        }
        member.post_buffer();

        if let Some(index) = taken {
            for owner in 0..members {
                let target = output.part(offset + owner * slice, slice);
                target.copy_from(member.data(owner, round + 1, index)?);
            }
        }
        member.release_rounds(round + 2);
    }
    Ok(Outcome::Done)
}
