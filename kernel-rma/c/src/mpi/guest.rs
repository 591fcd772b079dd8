//! What ARMCI needs of MPI. A communicator is its handle's word, and an error its cause.

use alloc::string::String;

use super::comm::{Comm, Team};
use super::life;
use super::prelude::*;

type Outcome<T = ()> = core::result::Result<T, String>;

pub(crate) const NULL: usize = MPI_COMM_NULL.0;

/// Initialises MPI unless it is running.
pub(crate) fn initialize() -> Outcome {
    if life::is_running() {
        return Ok(());
    }
    life::initialize(MPI_THREAD_MULTIPLE).map(drop).map_err(Error::into_cause)
}

/// Finalises MPI if it is running.
pub(crate) fn finalize() -> Outcome {
    if life::is_running() { life::finalize().map_err(Error::into_cause) } else { Ok(()) }
}

/// The group under an intracommunicator, which goes on owning it.
pub(crate) fn group_of(comm: usize) -> Outcome<Team> {
    let comm = life::check().and_then(|()| Comm::intra(MPI_Comm(comm)));
    comm.map(|comm| comm.team).map_err(Error::into_cause)
}

/// A communicator that takes `team` over. It is local.
pub(crate) fn adopt(team: Team) -> Outcome<usize> {
    let comm = life::check().and_then(|()| Comm::adopt(team));
    comm.map(|comm| comm.0).map_err(Error::into_cause)
}

/// Frees what [`adopt`] gave, unless the program has.
pub(crate) fn release(comm: usize) {
    let _ = Comm::disown(MPI_Comm(comm));
}
