//! Whether the members have made the same call.
//!
//! A member that has left a call without seeing every descriptor compares the rest later: in its next
//! call that waits for all, before it reuses the slot, whenever any wait of its process lasts, and in
//! `MPI_Finalize`. Its errors were fatal when it made the call, so a difference then ends the job.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::Outcome;
use super::call::{Call, Members};
use super::mailbox::{Descriptor, SLOTS};
use super::member::{Member, Private};
use crate::mpi::collective::Kind;
use crate::mpi::errhandler::{Blame, Errhandler};
use crate::mpi::prelude::*;

// The first word of a signature has the kind in its lowest four bits, then these flags, then the root
// from bit 8, the count of calls through the core from bit 16, and the reduction from bit 32.
const RANGED: u64 = 1 << 4;
const IN_PLACE: u64 = 1 << 5;
/// The member's own two buffers do not fit each other.
const INCONSISTENT: u64 = 1 << 6;
const CORE_CALLS: u64 = 0xffff << 16;

/// The calls by their codes, with even blocks and with ranges.
const NAMES: [[&str; 2]; 11] = [
    ["MPI_Barrier"; 2],
    ["MPI_Bcast"; 2],
    ["MPI_Gather", "MPI_Gatherv"],
    ["MPI_Scatter", "MPI_Scatterv"],
    ["MPI_Reduce"; 2],
    ["MPI_Allgather", "MPI_Allgatherv"],
    ["MPI_Alltoall", "MPI_Alltoallv"],
    ["MPI_Allreduce"; 2],
    ["MPI_Reduce_scatter_block", "MPI_Reduce_scatter"],
    ["MPI_Scan"; 2],
    ["MPI_Exscan"; 2],
];

#[inline(always)]
fn signature(call: &Call<'_>, core_calls: u64) -> [u64; 2] {
    let code = match call.role.kind {
        Kind::Barrier => 0,
        Kind::Broadcast(_) => 1,
        Kind::Gather(_) => 2,
        Kind::Scatter(_) => 3,
        Kind::Reduce(_) => 4,
        Kind::Allgather => 5,
        Kind::Alltoall => 6 | if call.in_place { IN_PLACE } else { 0 },
        Kind::Allreduce => 7,
        Kind::ReduceScatter => 8,
        Kind::Scan => 9,
        Kind::ExclusiveScan => 10,
    };
    let flags = if call.ranged { RANGED } else { 0 }
        | if call.is_inconsistent() { INCONSISTENT } else { 0 };
    let root = call.role.root.unwrap_or(0) as u64;
    let reduction = u64::from(call.reduction.map_or(0, |how| how.signature()));
    let size = match call.role.kind {
        _ if call.is_pairwise() => 0,
        Kind::Allgather if call.ranged => digest(call.received.lengths()),
        Kind::ReduceScatter if call.ranged => digest(call.sent.lengths()),
        Kind::Scatter(_) => call.received.of(call.role.rank).len as u64,
        _ => call.sent.of(call.role.rank).len as u64,
    };
    [code | flags | root << 8 | core_calls << 16 & CORE_CALLS | reduction << 32, size]
}

/// A number that differs if the lengths do, or their order.
#[inline]
fn digest(lengths: impl Iterator<Item = usize>) -> u64 {
    lengths.fold(0, |hash: u64, len| {
        (hash.rotate_left(29) ^ len as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

/// How another member's call differs from this one's. Where several do, the last of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Difference {
    None,
    Size,
    Call,
    /// One of the two has made a call through the core in its place.
    Path,
    /// It has finalised without making the call.
    Absent,
}

impl Difference {
    #[inline(always)]
    fn between(own: [u64; 2], theirs: [u64; 2]) -> Self {
        match own[0] ^ theirs[0] {
            0 if own[1] == theirs[1] && own[0] & INCONSISTENT == 0 => Self::None,
            0 | INCONSISTENT => Self::Size,
            bits if bits & CORE_CALLS != 0 => Self::Path,
            _ => Self::Call,
        }
    }

    pub(super) fn error(self, member: usize) -> Error {
        match self {
            Self::Size => fail!(
                MPI_ERR_TRUNCATE,
                "the sizes in this call and in that of the communicator's rank {member} do not match"
            ),
            Self::Absent => fail!(
                MPI_ERR_NOT_SAME,
                "the communicator's rank {member} has ended without making this call"
            ),
            _ => fail!(
                MPI_ERR_NOT_SAME,
                "the communicator's rank {member} has called another collective, root or operation"
            ),
        }
    }
}

/// The calls that a member has left before it had seen all descriptors.
///
/// Another thread may [audit](Member::audit) them at any time, so the two bounds are stored with
/// `Release` and loaded with `Acquire`.
pub(super) struct Deferred {
    /// All calls before this one have been compared.
    compared: AtomicU64,
    /// One more than the number of the last call that was deferred.
    end: AtomicU64,
    /// How far the audits have come. They run under the registry's lock.
    audited: Private,
    /// For each slot: how many calls had gone through the core before its own.
    core_calls: [Private; SLOTS],
}

impl Deferred {
    pub(super) fn new() -> Self {
        Self {
            compared: AtomicU64::new(0),
            end: AtomicU64::new(0),
            audited: Private::default(),
            core_calls: core::array::from_fn(|_| Private::default()),
        }
    }

    #[inline(always)]
    pub(super) fn compared(&self) -> u64 {
        self.compared.load(Acquire)
    }
}

/// Where the data of a call's first round lies: see [`Descriptor`].
pub(super) struct FirstRound {
    pub(super) len: usize,
    pub(super) stride: usize,
    pub(super) buffer: Option<u8>,
}

impl Member {
    /// Posts the call's descriptor, and compares it with those of `needed`; with all, if errors return.
    /// Gives `None` if the call can go on.
    #[inline(always)]
    pub(super) fn agree(
        &self,
        call: &Call<'_>,
        FirstRound { len, stride, buffer }: FirstRound,
        needed: Members,
        errors_return: bool,
    ) -> Result<Option<Outcome>> {
        let (number, deferred) = (self.number(), &self.deferred);
        let signature = signature(call, self.core_calls());
        deferred.core_calls[number as usize % SLOTS].set(self.core_calls());
        let with_all = errors_return || signature[0] & INCONSISTENT != 0 || needed == self.others;
        self.post(Descriptor { signature, stride: stride as u16, buffer }, len);
        if !with_all {
            deferred.end.store(number + 1, Release);
        } else if deferred.compared() < number {
            self.compare_deferred(number)?;
        }
        let mut worst = (Difference::None, 0);
        for member in if with_all { self.others } else { needed } {
            let difference = self.wait(member, || self.difference(member, number, signature))?;
            if !errors_return && call.is_one_way() {
                self.prefetch_ahead(member);
            }
            if difference > worst.0 {
                worst = (difference, member);
                // The rest matter only for giving every member the same error.
                if !errors_return {
                    break;
                }
            }
        }
        if with_all {
            deferred.compared.store(number + 1, Release);
        }
        match worst {
            (Difference::None, _) => Ok(None),
            // The member in the core waits for this one there, and both get its error.
            (Difference::Path, _) if errors_return => Ok(Some(Outcome::LeftToCore)),
            (difference, member) => Err(difference.error(member)),
        }
    }

    /// How the call `number` of `member` differs from this one's, once that shows.
    #[inline(always)]
    fn difference(&self, member: usize, number: u64, own: [u64; 2]) -> Option<Difference> {
        let mailbox = &self.peers[member].mailbox;
        let posted = || {
            let theirs = mailbox.slot(number).read(number)?;
            Some(Difference::between(own, theirs.signature))
        };
        posted().or_else(|| {
            // Acquire: pairs with `count_core_call`, so the second look finds what came before that.
            let core_calls = mailbox.words().core_calls.0.load(Acquire);
            (core_calls > self.deferred.core_calls[number as usize % SLOTS].get())
                .then(|| posted().unwrap_or(Difference::Path))
        })
    }

    #[inline(always)]
    fn own_signature(&self, number: u64) -> Option<[u64; 2]> {
        Some(self.peers[self.rank].mailbox.slot(number).read(number)?.signature)
    }

    /// Waits until all members have made the calls before `end`, and compares them.
    #[inline(never)]
    pub(super) fn compare_deferred(&self, end: u64) -> Result {
        // The last comes first: once a member has posted that, the others are there.
        for number in (self.deferred.compared()..end).rev() {
            let own = self.own_signature(number).expect("the slot has not been reused");
            for member in self.others {
                let difference = self.wait(member, || self.difference(member, number, own))?;
                if difference != Difference::None {
                    // The first difference is the cause of any later one.
                    self.compare_deferred(number)?;
                    abort(own, difference, member);
                }
                if number + 1 == end {
                    self.prefetch_descriptors(member, self.deferred.compared()..number);
                }
            }
        }
        self.deferred.compared.store(end, Release);
        Ok(())
    }

    /// Compares the deferred calls as far as the others have come, and says whether none is left. Any
    /// thread may do so. If `all_have_ended`, no member will make another call.
    pub(super) fn audit(&self, all_have_ended: bool) -> bool {
        let deferred = &self.deferred;
        for number in deferred.audited.get().max(deferred.compared())..deferred.end.load(Acquire) {
            let Some(own) = self.own_signature(number) else { continue };
            for member in self.others {
                let found = self.difference(member, number, own);
                match found.or(all_have_ended.then_some(Difference::Absent)) {
                    Some(Difference::None) => {}
                    // The owner has compared it meanwhile, so the slots may hold later calls.
                    _ if number < deferred.compared() => {}
                    Some(difference) => abort(own, difference, member),
                    None => return false,
                }
            }
            deferred.audited.set(number + 1);
        }
        true
    }
}

/// Ends the job, as the error handler of the call with this signature would have.
#[cold]
fn abort(signature: [u64; 2], difference: Difference, member: usize) {
    let name = NAMES[signature[0] as usize % 16][usize::from(signature[0] & RANGED != 0)];
    difference.error(member).raise(name, Blame::new(0, |_| Some(Errhandler::FATAL)));
}
