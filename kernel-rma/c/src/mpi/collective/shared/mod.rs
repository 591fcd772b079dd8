//! Blocking collectives among the ranks of one machine, in shared memory and without packets.
//!
//! Each member of a communicator has a mailbox, which only it writes and all others read. For each
//! call it posts a descriptor there, with its data or the first of it, and reads what it needs from
//! the others' mailboxes. So a short collective costs one trip of a cache line.
//!
//! A member whose errors are fatal waits only for those whose data it needs, and compares its call
//! with the others' later. Any other member has to return the error, so it waits for all.
//!
//! | File | Job |
//! |---|---|
//! | [`call`] | a collective as the blocks that go to each member and come from it |
//! | [`mailbox`] | the memory that the members share |
//! | [`member`] | one member's use of it: posting, waiting, and reusing it |
//! | [`compare`] | whether the members have made the same call |
//! | [`direct`] | the algorithm in which each member reads straight from its sources |
//! | [`sliced`] | that for long reductions, in which each member combines a slice |
//! | [`registry`] | setting mailboxes up, and freeing them |

mod call;
mod compare;
mod direct;
mod mailbox;
mod member;
mod registry;
mod sliced;

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use spin::Once;

use super::Collective;
use super::job::{Job, Role};
use crate::mpi::comm::Comm;
use crate::mpi::errhandler::Errhandler;
use crate::mpi::prelude::*;
pub(super) use call::Call;
use member::Member;
pub(in crate::mpi) use registry::finalize;

/// The most members. Each reads every other's descriptor, which beyond this costs more than the
/// rounds of the core's collectives.
const MOST_MEMBERS: usize = 64;

/// How a collective in shared memory has ended, if not with an error.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done,
    /// Nothing has moved, and the core has to make the call.
    LeftToCore,
}

/// What a communicator keeps for these collectives.
///
/// Relaxed throughout: MPI has the program order its collective calls on one communicator.
pub(in crate::mpi) struct Shared {
    /// Set by the first blocking collective: to `None` if the members cannot have mailboxes.
    member: Once<Option<Arc<Member>>>,
    /// Whether all further collectives go to the core.
    unusable: AtomicBool,
    errors_return: AtomicBool,
    /// Whether a call is under way. Another can then come only from its reduction.
    is_busy: AtomicBool,
}

impl Shared {
    pub(in crate::mpi) fn new(errhandler: &Errhandler) -> Self {
        let (unusable, errors_return, is_busy) = Default::default();
        let shared = Self { member: Once::new(), unusable, errors_return, is_busy };
        shared.set_errhandler(errhandler);
        shared
    }

    /// Whether to try [`run`]. This is the one way in: without it, every collective is the core's,
    /// as the race checker needs.
    #[inline(always)]
    pub(super) fn applies(&self) -> bool {
        !kernel_rma::raw::CHECKED && !self.unusable.load(Relaxed)
    }

    pub(in crate::mpi) fn set_errhandler(&self, errhandler: &Errhandler) {
        let is_fatal =
            matches!(errhandler, Errhandler::Predefined(MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT));
        self.errors_return.store(!is_fatal, Relaxed);
    }

    /// Shows the other members that this one makes a collective call through the core.
    #[inline]
    pub(in crate::mpi) fn count_core_call(&self) {
        if let Some(Some(member)) = self.member.get() {
            member.count_core_call();
        }
    }

    #[inline(always)]
    fn attempt(&self, comm: &Comm, call: &Call<'_>) -> Result<Outcome> {
        let Some(member) = self.member.try_call_once(|| registry::attach(comm))? else {
            self.unusable.store(true, Relaxed);
            return Ok(Outcome::LeftToCore);
        };
        if !direct::fits(member, call) {
            member.count_core_call();
            return Ok(Outcome::LeftToCore);
        }
        let errors_return = self.errors_return.load(Relaxed);
        assert!(
            !self.is_busy.load(Relaxed),
            "a blocking call was made inside a handler or reduction"
        );
        member.begin()?;
        self.is_busy.store(true, Relaxed);
        let outcome = match sliced::pays(member, call) {
            true => sliced::run(member, call, errors_return),
            false => direct::run(member, call, errors_return),
        };
        self.is_busy.store(false, Relaxed);
        member.finish();
        if let Ok(Outcome::LeftToCore) = outcome {
            // Some member has posted no descriptor for this call, so their numbers differ from now on.
            self.unusable.store(true, Relaxed);
        }
        outcome
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(Some(member)) = self.member.get() {
            registry::retire(member);
        }
    }
}

/// Makes a blocking collective: in shared memory if it can, and else through the core.
#[inline(never)]
pub(super) fn run(comm: &Comm, collective: &Collective) -> Result {
    if comm.is_inter() || !(2..=MOST_MEMBERS).contains(&(comm.local.size() as usize)) {
        comm.shared.unusable.store(true, Relaxed);
        return Job::new(comm, collective)?.run();
    }
    let (role, mut ranges) = (Role::new(comm, collective.kind)?, call::Ranges::default());
    match Call::plain(collective, role, comm.local.size(), &mut ranges) {
        Some(call) if comm.shared.attempt(comm, &call)? == Outcome::Done => Ok(()),
        Some(_) => Job::new(comm, collective)?.run(),
        None => run_staged(comm, collective),
    }
}

#[inline(never)]
fn run_staged(comm: &Comm, collective: &Collective) -> Result {
    let job = Job::new(comm, collective)?;
    match job.shared_call() {
        Some(call) if comm.shared.attempt(comm, &call)? == Outcome::Done => return job.finish(),
        Some(_) => {}
        None => comm.shared.count_core_call(),
    }
    job.run()
}
