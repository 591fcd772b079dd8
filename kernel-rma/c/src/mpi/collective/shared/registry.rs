//! Setting a communicator's mailboxes up, and freeing them.
//!
//! The members allocate theirs in its first blocking collective, and tell each other where they are.
//! `MPI_Comm_free` waits for nobody, so a mailbox outlives its communicator: a member lets go of all
//! of them once it has compared its last call, and frees its own once all have let go of that.
//!
//! Invariant: a member uses no mailbox but its own after it has let go of them.
#![expect(unsafe_code, reason = "allocates and frees shared memory")]

use alloc::vec;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Release};

use kernel_rma::hal::{Device as _, Route};

use super::mailbox::{Mailbox, Words};
use super::member::Member;
use crate::mpi::comm::Comm;
use crate::mpi::prelude::*;
use crate::runtime::heap::{self, Pool};
use crate::runtime::when_waiting_long;

/// The most mailboxes of a process, and the share of its arena that they may take. Further
/// communicators use the core's collectives.
const MOST: usize = 256;
const ARENA_SHARE: usize = 32;

/// In place of a mailbox's offset: the member has none.
const NONE: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    InUse,
    /// Its communicator is freed.
    Retired,
    /// This member has let go.
    Released,
}

static MEMBERS: Lock<Vec<(Arc<Member>, State)>> = Lock::new(Vec::new());

/// Gives every member of `comm` a mailbox, or none. It is collective.
#[cold]
#[inline(never)]
pub(super) fn attach(comm: &Comm) -> Result<Option<Arc<Member>>> {
    let (world, nodes) = (comm.team.world(), || comm.team.members().nodes());
    let device = world.node().device();
    if !nodes().all(|node| device.route(node).contains(Route::DIRECT)) {
        return Ok(None);
    }
    let own = allocate(nodes().count());
    let mut offsets = vec![NONE; nodes().count()];
    let told = comm.team.allgather(&[own.map_or(NONE, heap::shared_offset)], &mut offsets);
    if told.is_err() || offsets.contains(&NONE) {
        if let Some(own) = own {
            // SAFETY: every member has got this outcome, so none uses the block.
            unsafe { heap::free(own.as_ptr()) }?;
        }
        return Ok(told.map(|()| None)?);
    }
    // SAFETY: each member has cleared its mailbox, and keeps it until this one has let go.
    let mailbox = |offset| unsafe { Mailbox::at(heap::at_shared_offset(offset)) };
    let all = nodes().zip(offsets.into_iter().map(mailbox)).collect();
    let member = Arc::new(Member::new(world, comm.rank as usize, all));
    MEMBERS.lock().push((member.clone(), State::InUse));
    when_waiting_long(audit);
    Ok(Some(member))
}

/// A cleared mailbox, unless this process has too many.
fn allocate(members: usize) -> Option<NonNull<u8>> {
    let mut all = MEMBERS.lock();
    sweep(&mut all);
    let bytes = Mailbox::bytes(members);
    let taken: usize = all.iter().map(|(member, _)| Mailbox::bytes(member.peers.len())).sum();
    if all.len() >= MOST || taken + bytes > heap::shared_bytes() / ARENA_SHARE {
        return None;
    }
    let start = heap::allocate(Pool::General, bytes, align_of::<Words>()).ok()?;
    // SAFETY: the block is this call's, and starts with room for the words.
    unsafe { start.write_bytes(0, size_of::<Words>()) };
    Some(start)
}

/// The member's communicator has been freed.
pub(super) fn retire(member: &Arc<Member>) {
    let mut all = MEMBERS.lock();
    if let Some((_, state)) = all.iter_mut().find(|(other, _)| Arc::ptr_eq(other, member)) {
        *state = State::Retired;
    }
    sweep(&mut all);
}

/// Lets go of the mailboxes of freed communicators, and frees those that nobody uses.
fn sweep(all: &mut Vec<(Arc<Member>, State)>) {
    all.retain_mut(|(member, state)| {
        if *state == State::Retired && member.audit(false) {
            *state = State::Released;
            for peer in &member.peers {
                // Release: pairs with the owner's load below.
                peer.mailbox.words().released.0.fetch_add(1, Release);
            }
        }
        let own = member.peers[member.rank].mailbox;
        let is_unused = *state == State::Released
            && own.words().released.0.load(Acquire) as usize == member.peers.len();
        if is_unused {
            // SAFETY: every member has let go of the block.
            unsafe { heap::free(own.start()) }.expect("a mailbox is a block of the heap");
        }
        !is_unused
    });
}

fn audit_all(all: &[(Arc<Member>, State)], all_have_ended: bool) {
    for (member, _) in all.iter().filter(|(_, state)| *state != State::Released) {
        member.audit(all_have_ended);
    }
}

/// A wait lasts, and its cause may be that members have disagreed on an earlier collective.
fn audit() {
    if let Some(all) = MEMBERS.try_lock() {
        audit_all(&all, false);
    }
}

/// Compares the last calls, once every rank has begun to finalise or to exit.
pub(in crate::mpi) fn finalize() {
    audit_all(&MEMBERS.lock(), true);
}
