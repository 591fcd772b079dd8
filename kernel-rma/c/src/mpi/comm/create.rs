//! The calls that make and free communicators.

use core::sync::atomic::Ordering::Relaxed;

use kernel_rma::hal::Device;
use kernel_rma::raw::named_group;

use super::{COMMS, Comm, Team, checked};
use crate::mpi::errhandler::{Errhandler, Owner};
use crate::mpi::group::Group;
use crate::mpi::info::Hints;
use crate::mpi::prelude::*;
use crate::mpi::request;
use crate::mpi::status::Status;

fn duplicate(handle: MPI_Comm) -> Result<MPI_Comm> {
    duplicate_over(Comm::get(handle)?.team_for_call().duplicate()?, handle)
}

/// A duplicate that needs no communication, so its request is complete at once. The ranks make their
/// calls on a communicator in one order, so each can name the new team by counting.
fn start_duplicate(handle: MPI_Comm, new: Out<MPI_Comm>) -> Result<MPI_Request> {
    new.set(MPI_COMM_NULL);
    let comm = Comm::get(handle)?;
    let (team, copies) = (&comm.team, &comm.extras().copies);
    let name = digest(
        [team.id(), copies.fetch_add(1, Relaxed) as u64].map(u64::to_le_bytes).as_flattened(),
    );
    request::start(handle, || {
        new.set(duplicate_over(named_group(team.world(), team.members(), name)?, handle)?);
        Ok(Arc::new(Status::EMPTY))
    })
}

/// FNV-1a: a number that all ranks work out alike, and that differs if the bytes do.
fn digest(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// A communicator that has no parent. `make` gets the world, and the string as a number.
pub(super) fn from_groups(
    stringtag: In<c_char>,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    make: impl FnOnce(&Comm, u64) -> Result<Option<Comm>>,
) -> Result<MPI_Comm> {
    Hints::of(info)?;
    let errhandler = match errhandler {
        MPI_ERRHANDLER_NULL => Errhandler::FATAL,
        _ => Errhandler::get(errhandler, Owner::Communicator)?,
    };
    let new = make(Comm::get(MPI_COMM_WORLD)?, digest(stringtag.text("stringtag")?))?;
    Comm::publish(new.inspect(|new| new.set_errhandler(errhandler)))
}

fn free(comm: Out<MPI_Comm>) -> Result {
    let handle = comm.get();
    let blamed = |error: Error| error.blaming(handle.into());
    if matches!(handle, MPI_COMM_WORLD | MPI_COMM_SELF) {
        return Err(blamed(fail!(MPI_ERR_COMM, "a predefined communicator cannot be freed")));
    }
    Comm::get(handle)?.clone().attributes.clear(handle.0).map_err(blamed)?;
    COMMS.remove(handle.0)?;
    comm.set(MPI_COMM_NULL);
    Ok(())
}

fn duplicate_over(team: Team, handle: MPI_Comm) -> Result<MPI_Comm> {
    let old = Comm::get(handle)?.clone();
    let mut new = old.child(team)?;
    (new.local, new.peers) = (old.local.clone(), old.peers.clone());
    if let Some(topology) = old.extras().topology.get() {
        new.extras().topology.call_once(|| topology.clone());
    }
    (new.first_peer, new.rank) = (old.first_peer, old.rank);
    let new_handle = Comm::publish(Some(new))?;
    let new = Comm::get(new_handle)?.clone();
    let copied = old.attributes.copy_to(handle.0, &new.attributes, new_handle.0);
    copied.inspect_err(|_| _ = COMMS.remove(new_handle.0))?;
    Ok(new_handle)
}

impl Comm {
    pub(super) fn split(&self, colour: Option<u32>, key: c_int) -> Result<Option<Self>> {
        if self.is_inter() {
            return self.split_both(colour, key);
        }
        self.team_for_call().split(colour, key)?.map(|team| self.child(team)).transpose()
    }

    fn subset(&self, group: &Group) -> Result<Option<Self>> {
        if self.is_inter() {
            let within = group.sifted(&self.local, false).next().is_none();
            require!(within, MPI_ERR_GROUP, "the group is not within the local group");
            let rank = group.rank_of(self.team.world().rank());
            return self.split_both((rank != MPI_UNDEFINED).then_some(0), rank);
        }
        self.team_for_call().subset(group.members())?.map(|team| self.child(team)).transpose()
    }

    /// The colour of the nodes that share a resource with this one. Memory is the only one known.
    fn resource(&self, split_type: c_int, hints: &Hints) -> Result<Option<u32>> {
        let memory = match split_type {
            MPI_COMM_TYPE_SHARED => true,
            MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED => {
                hints.get("mpi_hw_resource_type") == Some(b"mpi_shared_memory")
            }
            MPI_COMM_TYPE_HW_UNGUIDED | MPI_UNDEFINED => false,
            _ => return Err(fail!(MPI_ERR_ARG, "{split_type} is no split type")),
        };
        let world = self.team.world();
        Ok(memory.then(|| world.node().device().domain(world.rank()).0))
    }
}

calls! {
    fn MPI_Comm_dup(comm: MPI_Comm, newcomm: Out<MPI_Comm>) on comm {
        newcomm.set(MPI_COMM_NULL);
        newcomm.set(duplicate(comm)?);
    }
    fn MPI_Comm_dup_with_info(comm: MPI_Comm, info: MPI_Info, newcomm: Out<MPI_Comm>) on comm {
        Hints::of(info)?;
        newcomm.set(MPI_COMM_NULL);
        newcomm.set(duplicate(comm)?);
    }
    fn MPI_Comm_split(comm: MPI_Comm, color: c_int, key: c_int, newcomm: Out<MPI_Comm>) on comm {
        require!(color >= 0 || color == MPI_UNDEFINED, MPI_ERR_ARG, "color is negative: {color}");
        newcomm.set(Comm::publish(Comm::get(comm)?.split(color.try_into().ok(), key)?)?);
    }
    fn MPI_Comm_split_type(
        comm: MPI_Comm, split_type: c_int, key: c_int, info: MPI_Info, newcomm: Out<MPI_Comm>,
    ) on comm {
        let comm = Comm::get(comm)?;
        let colour = comm.resource(split_type, &Hints::of(info)?)?;
        newcomm.set(Comm::publish(comm.split(colour, key)?)?);
    }
    fn MPI_Comm_create(comm: MPI_Comm, group: MPI_Group, newcomm: Out<MPI_Comm>) on comm {
        newcomm.set(Comm::publish(Comm::get(comm)?.subset(Group::get(group)?)?)?);
    }
    fn MPI_Comm_create_group(
        comm: MPI_Comm, group: MPI_Group, tag: c_int, newcomm: Out<MPI_Comm>,
    ) on comm {
        let (comm, tag) = (Comm::intra(comm)?, checked(tag)?);
        let members = Group::get(group)?.members();
        let own = members.rank_of(comm.team.world().rank());
        let new = own.map(|_| comm.child(comm.team.subset_among(members, tag.into())?));
        newcomm.set(Comm::publish(new.transpose()?)?);
    }
    fn MPI_Comm_create_from_group(
        group: MPI_Group, stringtag: In<c_char>, info: MPI_Info, errhandler: MPI_Errhandler,
        newcomm: Out<MPI_Comm>,
    ) {
        let members = Group::get(group)?.members();
        newcomm.set(from_groups(stringtag, info, errhandler, |world, tag| {
            let own = members.rank_of(world.team.world().rank());
            own.map(|_| world.child(world.team.subset_among(members, tag)?)).transpose()
        })?);
    }
    fn MPI_Comm_idup(comm: MPI_Comm, newcomm: Out<MPI_Comm>, request: Out<MPI_Request>) on comm {
        request.set(start_duplicate(comm, newcomm)?);
    }
    fn MPI_Comm_idup_with_info(
        comm: MPI_Comm, info: MPI_Info, newcomm: Out<MPI_Comm>, request: Out<MPI_Request>,
    ) on comm {
        Hints::of(info)?;
        request.set(start_duplicate(comm, newcomm)?);
    }
    fn MPI_Comm_free(comm: Out<MPI_Comm>) {
        free(comm)?;
    }
    fn MPI_Comm_disconnect(comm: Out<MPI_Comm>) {
        let old = Comm::get(comm.get())?;
        if !matches!(comm.get(), MPI_COMM_WORLD | MPI_COMM_SELF) {
            old.team_for_call().barrier()?;
        }
        free(comm)?;
    }
    // No process is ever spawned.
    fn MPI_Comm_get_parent(parent: Out<MPI_Comm>) {
        parent.set(MPI_COMM_NULL);
    }
}
