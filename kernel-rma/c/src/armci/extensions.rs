//! What ARMCI-MPI adds to ARMCI.
#![expect(unsafe_code, reason = "exports names")]

use alloc::collections::BTreeMap;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use kernel_rma::hal::atomic::{self, AtomicUsize};

use kernel_rma::global::Mutexes;

use super::life::Session;
use super::prelude::*;
use super::team::{Team, TeamHandle};
use super::{directory, fence, mutex};
use crate::runtime::progress;

type Handle = Pointer<TeamHandle>;
/// `armcix_mutex_hdl_t`: a number that is not used twice.
type SetHandle = usize;
/// A set of mutexes, and the team that it lies on.
type Set = (Arc<Mutexes<Device>>, Arc<Team>);

static SETS: Lock<BTreeMap<SetHandle, Set>> = Lock::new(BTreeMap::new());
/// Relaxed: it only counts.
static NEXT: AtomicUsize = AtomicUsize::new(1);

fn unknown(set: SetHandle) -> super::failure::Failure {
    failure!("{set:#x} is no set of mutexes, or a destroyed one")
}

/// Runs `operation` on the set, with the place of the mutex.
fn on_mutex<R>(
    (set, mutex, proc): (SetHandle, c_int, c_int),
    operation: impl FnOnce(&Mutexes<Device>, Rank, usize) -> kernel_rma::Result<R>,
) -> Result<R> {
    let node = Peer::get(proc)?.node();
    let (mutexes, team) = SETS.lock().get(&set).cloned().ok_or_else(|| unknown(set))?;
    let rank = team.group()?.members().rank_of(node);
    let rank = rank.ok_or_else(|| failure!("rank {proc} is not in the group of the mutexes"))?;
    let outcome = operation(&mutexes, rank, natural(mutex, "the mutex number")?);
    outcome.map_err(|cause| failure!("mutex {mutex} of rank {proc}: {cause}"))
}

/// Orders the caller's loads and stores in its own part against all transfers. There is one copy of
/// the memory, so nothing has to be written back.
fn access(address: *mut u8) -> Result {
    let own = Peer::get(Session::get()?.me)?;
    directory::find(own, address.addr(), 1)?;
    fence::one(own)?;
    // SeqCst: as in `fence::one`, for what that has completed.
    atomic::fence(SeqCst);
    Ok(())
}

calls!(
    fn ARMCI_Access_begin(address: *mut u8) {
        access(address)?
    }

    fn ARMCI_Access_end(address: *mut u8) {
        access(address)?
    }

    fn ARMCIX_Progress() {
        progress::advance_all(world()?)
    }

    fn ARMCIX_Group_split(parent: Handle, color: c_int, key: c_int, group: Handle) -> c_int {
        group.get("the new group")?;
        let parent = Team::get(parent)?;
        let mut choices = alloc::vec![[0; 2]; parent.procs.len()];
        parent.group()?.allgather(&[[color, key]], &mut choices)?;
        let mut chosen: Vec<_> = choices.into_iter().zip(&parent.procs).collect();
        chosen.retain(|&([other, _], _)| other == color && color >= 0);
        chosen.sort_by_key(|&([_, key], _)| key);
        let procs = chosen.into_iter().map(|(_, &proc)| proc).collect();
        group.write(parent.subset(procs)?.publish()?, "the new group").map(|()| 0)?
    }

    fn ARMCIX_Group_dup(parent: Handle, group: Handle) -> c_int {
        group.get("the new group")?;
        let parent = Team::get(parent)?;
        group.write(parent.subset(parent.procs.clone())?.publish()?, "the new group").map(|()| 0)?
    }

    fn ARMCIX_Create_mutexes_hdl(count: c_int, group: Handle) -> SetHandle {
        let (team, handle) = (Team::get(group)?, NEXT.fetch_add(1, Relaxed));
        let mutexes = Arc::new(mutex::create(team.group()?, count)?);
        SETS.lock().insert(handle, (mutexes, team));
        handle
    }

    fn ARMCIX_Destroy_mutexes_hdl(set: SetHandle) -> c_int {
        world()?;
        let (mutexes, _team) = SETS.lock().remove(&set).ok_or_else(|| unknown(set))?;
        mutex::free(mutexes).map(|()| 0)?
    }

    fn ARMCIX_Lock_hdl(set: SetHandle, mutex: c_int, proc: c_int) {
        on_mutex((set, mutex, proc), |all, rank, index| all.lock(rank, index))?
    }

    fn ARMCIX_Trylock_hdl(set: SetHandle, mutex: c_int, proc: c_int) -> c_int {
        let taken = on_mutex((set, mutex, proc), |all, rank, index| all.try_lock(rank, index))?;
        if !taken {
            // The caller will try again, and the holder may need this core.
            fence::give_way(world()?);
        }
        (!taken).into()
    }

    fn ARMCIX_Unlock_hdl(set: SetHandle, mutex: c_int, proc: c_int) {
        fence::all()?;
        on_mutex((set, mutex, proc), |all, rank, index| all.unlock(rank, index))?
    }
);
