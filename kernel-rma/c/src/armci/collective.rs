//! Barriers, broadcasts and exchanges.
#![expect(unsafe_code, reason = "exports names")]

use super::life::Session;
use super::prelude::*;
use super::team::{Scope, Team, TeamHandle};

type Bytes = Pointer<u8>;
type Out = Pointer<c_int>;

fn broadcast(team: &Team, scope: Scope, buffer: Bytes, bytes: c_int, root: c_int) -> Result {
    let Some(group) = team.within(scope)? else { return Ok(()) };
    let data = buffer.slice_mut(natural(bytes, "the number of bytes")?, "the buffer")?;
    let rank = group.rank_of(Peer::get(root)?.node());
    Ok(group
        .broadcast(rank.ok_or_else(|| failure!("the root, rank {root}, takes no part"))?, data)?)
}

fn exchange(team: &Team, addresses: Pointer<usize>, size: c_int) -> Result {
    let members = team.procs.len();
    require!(size as usize == members, "the size is {size}, but there are {members} ranks");
    let addresses = addresses.slice_mut(members, "the array of addresses")?;
    Ok(team.group()?.allgather_in_place(addresses)?)
}

lower_calls!(
    fn armci_msg_barrier() {
        Session::get()?.world.group()?.barrier()?
    }

    fn armci_msg_group_barrier(group: Pointer<TeamHandle>) {
        Team::get(group)?.group()?.barrier()?
    }

    fn armci_msg_bcast(buffer: Bytes, bytes: c_int, root: c_int) {
        broadcast(&Session::get()?.world, Scope::All, buffer, bytes, root)?
    }

    fn armci_msg_brdcst(buffer: Bytes, bytes: c_int, root: c_int) {
        broadcast(&Session::get()?.world, Scope::All, buffer, bytes, root)?
    }

    fn armci_msg_bcast_scope(scope: c_int, buffer: Bytes, bytes: c_int, root: c_int) {
        broadcast(&Session::get()?.world, Scope::new(scope)?, buffer, bytes, root)?
    }

    fn armci_msg_group_bcast_scope(
        scope: c_int,
        buffer: Bytes,
        bytes: c_int,
        root: c_int,
        group: Pointer<TeamHandle>,
    ) {
        broadcast(&*Team::get(group)?, Scope::new(scope)?, buffer, bytes, root)?
    }

    fn armci_msg_clus_brdcst(buffer: Bytes, bytes: c_int) {
        let session = Session::get()?;
        broadcast(&session.world, Scope::Node, buffer, bytes, session.domain(-1)?[0])?
    }

    fn armci_exchange_address(addresses: Pointer<usize>, size: c_int) {
        exchange(&Session::get()?.world, addresses, size)?
    }

    fn armci_exchange_address_grp(
        addresses: Pointer<usize>,
        size: c_int,
        group: Pointer<TeamHandle>,
    ) {
        exchange(&*Team::get(group)?, addresses, size)?
    }

    fn armci_msg_bintree(scope: c_int, root: Out, up: Out, left: Out, right: Out) {
        let session = Session::get()?;
        let procs = session.world.procs_in(Scope::new(scope)?)?;
        let own = procs.iter().position(|&proc| proc == session.me);
        let parent = own.and_then(|own| own.checked_sub(1)).map(|before| before / 2);
        let child = |side: usize| own.map(|own| 2 * own + side);
        for (out, index) in [(root, Some(0)), (up, parent), (left, child(1)), (right, child(2))] {
            let proc = index.and_then(|index| procs.get(index));
            out.write(proc.copied().unwrap_or(-1), "a result's address")?;
        }
    }
);
