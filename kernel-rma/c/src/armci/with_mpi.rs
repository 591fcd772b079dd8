//! The calls that take or give an MPI communicator.
#![expect(unsafe_code, reason = "exports names")]

use kernel_rma::Group;

use super::failure::Failure;
use super::life::{User, begin};
use super::prelude::*;
use super::team::{Team, TeamHandle};
use crate::mpi::guest;

/// `MPI_Comm`
type Comm = usize;

/// A team's communicator. A program may ask for it on one rank alone, and may initialise MPI after
/// ARMCI, so its members agree on its group beforehand.
#[derive(Default)]
pub(super) struct Communicator(Lock<Stage>);

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Absent,
    Prepared(Group<Device>),
    Made(Comm),
}

impl Communicator {
    pub(super) fn prepare(&self, group: Group<Device>) -> Result {
        let own = group.duplicate()?;
        *self.0.lock() = Stage::Prepared(own);
        Ok(())
    }

    fn get(&self) -> Result<Comm> {
        let mut stage = self.0.lock();
        let comm = match *stage {
            Stage::Absent => return Ok(guest::NULL),
            Stage::Prepared(group) => guest::adopt(group).map_err(Failure::new)?,
            Stage::Made(comm) => comm,
        };
        *stage = Stage::Made(comm);
        Ok(comm)
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        match *self.0.get_mut() {
            Stage::Absent => {}
            // It fails only for a stale group, and this is the one owner.
            Stage::Prepared(group) => _ = group.free(),
            Stage::Made(comm) => guest::release(comm),
        }
    }
}

pub(super) fn initialize() -> Result {
    guest::initialize().map_err(Failure::new)
}

pub(super) fn finalize() -> Result {
    guest::finalize().map_err(Failure::new)
}

fn begin_over(user: User, comm: Comm) -> Result<c_int> {
    begin(user, Some(guest::group_of(comm).map_err(Failure::new)?))
}

calls!(
    /// Global Arrays takes 1 to mean that this rank computes, and 0 that it has served the others.
    fn ARMCI_Init_mpi_comm(comm: Comm) -> c_int {
        begin_over(User::Armci, comm).map(|_| 1)?
    }

    fn ARMCI_Init_thread_comm(_level: c_int, comm: Comm) -> c_int {
        begin_over(User::Armci, comm)?
    }
);

lower_calls!(
    fn armci_msg_init_comm(comm: Comm) {
        initialize()?;
        begin_over(User::Messages, comm)?;
    }

    fn armci_group_comm(group: Pointer<TeamHandle>) -> Comm {
        Team::get(group)?.communicator.get()?
    }
);
