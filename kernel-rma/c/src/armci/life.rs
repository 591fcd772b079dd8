//! Initialisation, finalisation and aborts.
//!
//! `armci_msg_init` and `ARMCI_Init` each keep one session alive, so the calls of `message.h` work
//! from the first of them to the last of their counterparts.
#![expect(unsafe_code, reason = "exports names")]

use core::ffi::c_char;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicUsize;

use kernel_rma::Group;

use super::domain::Domains;
use super::failure::Failure;
use super::prelude::*;
use super::team::{Team, TeamHandle};
use super::{directory, fence, gpc, memory, mutex};
use crate::runtime::{self, Interface, World, abort_with, progress};

/// ARMCI's world.
pub(super) struct Session {
    pub(super) world: Arc<Team>,
    pub(super) world_handle: TeamHandle,
    /// The default group. Relaxed throughout: the table of groups publishes what it names.
    pub(super) default: AtomicUsize,
    pub(super) me: c_int,
    pub(super) domains: Domains,
}

/// Who keeps the session alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum User {
    Armci,
    Messages,
}

static SESSION: Lock<Option<Arc<Session>>> = Lock::new(None);
/// How often each user has begun and not ended. It is held through each change.
static USES: Lock<[u32; 2]> = Lock::new([0; 2]);

#[cold]
fn uninitialised() -> Failure {
    failure!("ARMCI is not initialised")
}

#[inline]
pub(super) fn world() -> Result<&'static World> {
    runtime::world(Interface::Armci).ok_or_else(uninitialised)
}

impl Session {
    pub(super) fn get() -> Result<Arc<Self>> {
        SESSION.lock().clone().ok_or_else(uninitialised)
    }

    pub(super) fn default_team(&self) -> Result<Arc<Team>> {
        Team::named(self.default.load(Relaxed))
    }

    fn start(over: Option<Group<Device>>) -> Result {
        let job = runtime::open(Interface::Armci)?;
        runtime::before_leaving(Interface::Armci, directory::clear);
        let group = over.unwrap_or(job.group()).duplicate()?;
        let world = Team::new((0..group.size() as c_int).collect(), Some(group));
        let (world_handle, domains) = (world.clone().publish()?, Domains::new(group));
        let (me, apart) = (group.rank().0 as c_int, domains.several_machines);
        Peer::set_world(Some(group));
        let session = Self { world, world_handle, default: world_handle.into(), me, domains };
        *SESSION.lock() = Some(Arc::new(session));
        // A program may wait for a put by watching its own memory.
        if apart { Ok(progress::prefer_background()?) } else { Ok(()) }
    }
}

/// Counts one more use. The first is collective over `over`, or with none over the job.
pub(super) fn begin(user: User, over: Option<Group<Device>>) -> Result<c_int> {
    let mut uses = USES.lock();
    if *uses == [0; 2] {
        Session::start(over)?;
    } else if let Some(over) = over {
        let same = over.members().nodes().eq(Session::get()?.world.group()?.members().nodes());
        require!(same, "ARMCI is initialised already, on other ranks");
    }
    uses[user as usize] += 1;
    Ok(0)
}

/// Undoes one [`begin`], and says whether there was one.
pub(super) fn end(user: User) -> Result<bool> {
    let mut uses = USES.lock();
    let Some(left) = uses[user as usize].checked_sub(1) else { return Ok(false) };
    uses[user as usize] = left;
    let last = *uses == [0; 2];
    if last || (user, left) == (User::Armci, 0) {
        fence::all()?;
        match Session::get()?.world.group()? {
            all if all.size() == all.world().nodes() => runtime::finalising_barrier(all.world())?,
            some => some.barrier()?,
        }
        gpc::release_all()?;
        mutex::destroy()?;
        memory::free_all()?;
    }
    if last {
        Team::withdraw_all();
        let session = SESSION.lock().take();
        drop(session);
        Peer::set_world(None);
        runtime::close(Interface::Armci)?;
    }
    Ok(true)
}

fn die(call: &str, message: Pointer<c_char>, code: c_int, detail: Option<c_int>) -> ! {
    let message = message.text("").map(|text| text.to_string_lossy()).unwrap_or_default();
    match detail {
        Some(detail) => abort_with(code, call, format_args!("{message}: ({code}, {detail})")),
        None => abort_with(code, call, format_args!("{message}: {code}")),
    }
}

calls!(
    fn ARMCI_Init() -> c_int {
        begin(User::Armci, None)?
    }

    fn ARMCI_Init_args(_argc: Pointer<c_int>, _argv: Pointer<u8>) -> c_int {
        begin(User::Armci, None)?
    }

    fn ARMCI_Init_thread(_level: c_int) -> c_int {
        begin(User::Armci, None)?
    }

    fn ARMCI_Initialized() -> c_int {
        (USES.lock()[User::Armci as usize] != 0).into()
    }

    fn ARMCI_Finalize() -> c_int {
        require!(end(User::Armci)?, "{}", uninitialised());
        0
    }

    /// It comes before an abort, and the launcher takes back all that a job has.
    fn ARMCI_Cleanup() {}

    fn ARMCI_Error(message: Pointer<c_char>, code: c_int) {
        die("ARMCI_Error", message, code, None);
    }
);

lower_calls!(
    fn armci_die(message: Pointer<c_char>, code: c_int) {
        die("armci_die", message, code, None);
    }

    fn armci_die2(message: Pointer<c_char>, code: c_int, detail: c_int) {
        die("armci_die2", message, code, Some(detail));
    }

    fn armci_msg_abort(code: c_int) {
        let cause = format_args!("the program ends the job with code {code}");
        abort_with(code, "armci_msg_abort", cause);
    }

    fn armci_msg_init(_argc: Pointer<c_int>, _argv: Pointer<u8>) {
        #[cfg(feature = "mpi")]
        super::with_mpi::initialize()?;
        begin(User::Messages, None)?;
    }

    fn armci_msg_finalize() {
        end(User::Messages)?;
        #[cfg(feature = "mpi")]
        super::with_mpi::finalize()?;
    }
);
