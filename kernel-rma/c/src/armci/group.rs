//! Making groups, and asking about them.
#![expect(unsafe_code, reason = "exports names")]

use core::sync::atomic::Ordering::Relaxed;

use super::life::Session;
use super::prelude::*;
use super::team::{Team, TeamHandle};

type Handle = Pointer<TeamHandle>;

fn member(team: &Team, rank: c_int) -> Result<c_int> {
    let proc = team.procs.get(rank as usize).copied();
    proc.ok_or_else(|| failure!("no rank {rank} in a group of {}", team.procs.len()))
}

fn create(size: c_int, ranks: Pointer<c_int>, group: Handle, parent: &Team) -> Result {
    group.get("the new group")?;
    let ranks = ranks.slice(natural(size, "the size")?, "the array of ranks")?;
    let procs = ranks.iter().map(|&rank| member(parent, rank)).collect::<Result<_>>()?;
    group.write(parent.subset(procs)?.publish()?, "the new group")
}

calls!(
    fn ARMCI_Group_create(size: c_int, ranks: Pointer<c_int>, group: Handle) {
        create(size, ranks, group, &*Session::get()?.default_team()?)?
    }

    fn ARMCI_Group_create_child(size: c_int, ranks: Pointer<c_int>, group: Handle, parent: Handle) {
        create(size, ranks, group, &*Team::get(parent)?)?
    }

    /// If it was the default group, the world is again.
    fn ARMCI_Group_free(group: Handle) {
        Team::get(group)?;
        let (session, handle) = (Session::get()?, group.read("the group")?);
        require!(handle != session.world_handle, "the world's group cannot be freed");
        _ = session.default.compare_exchange(handle, session.world_handle, Relaxed, Relaxed);
        Team::withdraw(handle);
    }

    fn ARMCI_Group_rank(group: Handle, rank: Pointer<c_int>) -> c_int {
        let own = Team::get(group)?.rank();
        rank.write(own.map_or(-1, |own| own as c_int), "the rank's address")?;
        own.map_or(FAIL, |_| 0)
    }

    fn ARMCI_Group_size(group: Handle, size: Pointer<c_int>) {
        size.write(Team::get(group)?.procs.len() as c_int, "the size's address")?
    }

    fn ARMCI_Absolute_id(group: Handle, rank: c_int) -> c_int {
        member(&*Team::get(group)?, rank)?
    }

    fn ARMCI_Group_set_default(group: Handle) {
        Team::get(group)?;
        Session::get()?.default.store(group.read("the group")?, Relaxed);
    }

    fn ARMCI_Group_get_default(group: Handle) {
        group.write(Session::get()?.default.load(Relaxed), "the group")?
    }

    fn ARMCI_Group_get_world(group: Handle) {
        group.write(Session::get()?.world_handle, "the group")?
    }
);
