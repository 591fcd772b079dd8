//! A communicator's groups, name, hints and error handler.

use core::sync::atomic::Ordering::Relaxed;

use super::{COMMS, Comm, SELF_HANDLES};
use crate::mpi::errhandler::{Blame, Errhandler, MPI_Comm_errhandler_function, Owner};
use crate::mpi::info::Hints;
use crate::mpi::name::Name;
use crate::mpi::prelude::*;

fn compare(first: &Comm, second: &Comm) -> c_int {
    if core::ptr::eq(first, second) {
        MPI_IDENT
    } else if first.is_inter() != second.is_inter() {
        MPI_UNEQUAL
    } else {
        // The answers are numbered from the most alike to the least.
        first
            .local
            .compare(&second.local)
            .max(first.peers.compare(&second.peers))
            .max(MPI_CONGRUENT)
    }
}

calls! {
    fn MPI_Comm_rank(comm: MPI_Comm, rank: Out<c_int>) on comm {
        rank.set(Comm::get(comm)?.rank);
    }
    fn MPI_Comm_size(comm: MPI_Comm, size: Out<c_int>) on comm {
        size.set(Comm::get(comm)?.local.size());
    }
    fn MPI_Comm_group(comm: MPI_Comm, group: Out<MPI_Group>) on comm {
        group.set(Comm::get(comm)?.local.publish()?);
    }
    fn MPI_Comm_test_inter(comm: MPI_Comm, flag: Out<c_int>) on comm {
        flag.set(Comm::get(comm)?.is_inter().into());
    }
    fn MPI_Comm_remote_size(comm: MPI_Comm, size: Out<c_int>) on comm {
        size.set(Comm::inter(comm)?.peers.size());
    }
    fn MPI_Comm_remote_group(comm: MPI_Comm, group: Out<MPI_Group>) on comm {
        group.set(Comm::inter(comm)?.peers.publish()?);
    }
    fn MPI_Comm_compare(comm1: MPI_Comm, comm2: MPI_Comm, result: Out<c_int>) on comm1 {
        result.set(compare(Comm::get(comm1)?, Comm::get(comm2)?));
    }
    fn MPI_Comm_set_name(comm: MPI_Comm, name: In<c_char>) on comm {
        Comm::get(comm)?.name.set(name)?;
    }
    fn MPI_Comm_get_name(comm: MPI_Comm, name: Out<c_char>, resultlen: Out<c_int>) on comm {
        match comm {
            MPI_COMM_NULL => Name::new("MPI_COMM_NULL").get(name, resultlen),
            _ => Comm::get(comm)?.name.get(name, resultlen),
        }
    }
    // No hint changes what a communicator does, so none is kept: a program hears of those in use.
    fn MPI_Comm_set_info(comm: MPI_Comm, info: MPI_Info) on comm {
        Comm::get(comm).and(Hints::of(info))?;
    }
    fn MPI_Comm_get_info(comm: MPI_Comm, info_used: Out<MPI_Info>) on comm {
        Comm::get(comm)?;
        info_used.set(Hints::NONE.publish()?);
    }
    fn MPI_Comm_create_errhandler(
        function: MPI_Comm_errhandler_function, errhandler: Out<MPI_Errhandler>,
    ) {
        errhandler.set(Errhandler::create(Owner::Communicator, function)?);
    }
    fn MPI_Comm_set_errhandler(comm: MPI_Comm, errhandler: MPI_Errhandler) on comm {
        let errhandler = Errhandler::get(errhandler, Owner::Communicator)?;
        Comm::get(comm)?.set_errhandler(errhandler);
        SELF_HANDLES.fetch_or(comm == MPI_COMM_SELF, Relaxed);
    }
    fn MPI_Comm_get_errhandler(comm: MPI_Comm, errhandler: Out<MPI_Errhandler>) on comm {
        errhandler.set(Comm::get(comm)?.errhandler.lock().publish()?);
    }
    fn MPI_Comm_call_errhandler(comm: MPI_Comm, errorcode: c_int) on comm {
        Comm::get(comm)?;
        Blame::from(comm).call("MPI_Comm_call_errhandler", errorcode);
    }
}

conversions!(MPI_Comm in COMMS; MPI_Comm_toint MPI_Comm_fromint, MPI_Comm_c2f MPI_Comm_f2c);
