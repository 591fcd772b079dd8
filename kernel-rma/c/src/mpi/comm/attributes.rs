//! A communicator's attributes, under today's names and those of MPI-1.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicI32;

use super::Comm;
use crate::mpi::attribute::{self, MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function};
use crate::mpi::errhandler::Owner;
use crate::mpi::error_code::LAST_USED;
use crate::mpi::prelude::*;

fn attribute_of(comm: &Comm, keyval: c_int) -> Result<Option<Address>> {
    static UNIVERSE: AtomicI32 = AtomicI32::new(0);
    let value: *const c_int = match keyval {
        MPI_TAG_UB => &c_int::MAX,
        MPI_IO => &MPI_ANY_SOURCE,
        MPI_HOST => &MPI_PROC_NULL,
        #[cfg(not(target_os = "none"))]
        MPI_APPNUM => {
            static NUMBER: spin::Once<c_int> = spin::Once::new();
            let given = || std::env::var("KERNEL_RMA_APPNUM").ok()?.parse().ok();
            NUMBER.call_once(|| given().unwrap_or(0))
        }
        #[cfg(target_os = "none")]
        MPI_APPNUM => &0,
        MPI_WTIME_IS_GLOBAL => &0,
        MPI_LASTUSEDCODE => LAST_USED.as_ptr(),
        MPI_UNIVERSE_SIZE => {
            // Relaxed: every store is of the same value.
            UNIVERSE.store(comm.team.world().nodes() as c_int, Relaxed);
            UNIVERSE.as_ptr()
        }
        _ => return comm.attributes.get(keyval),
    };
    Ok(Some(Address::of(value)))
}

macro_rules! attribute_calls {
    ($create:ident $free:ident $set:ident $get:ident $delete:ident) => {
        calls! {
            fn $create(
                copy: MPI_Comm_copy_attr_function, destroy: MPI_Comm_delete_attr_function,
                keyval: Out<c_int>, extra_state: Target,
            ) {
                keyval.set(attribute::create_key(Owner::Communicator, copy, destroy, extra_state)?);
            }
            fn $free(keyval: Out<c_int>) {
                attribute::free_key(Owner::Communicator, keyval)?;
            }
            fn $set(comm: MPI_Comm, keyval: c_int, value: Target) on comm {
                Comm::get(comm)?.clone().attributes.set(comm.0, keyval, value)?;
            }
            fn $get(
                comm: MPI_Comm, keyval: c_int, value: OutAddress, flag: Out<c_int>,
            ) on comm {
                attribute::answer(attribute_of(Comm::get(comm)?, keyval)?, value, flag);
            }
            fn $delete(comm: MPI_Comm, keyval: c_int) on comm {
                Comm::get(comm)?.clone().attributes.delete(comm.0, keyval)?;
            }
        }
    };
}

attribute_calls! {
    MPI_Comm_create_keyval MPI_Comm_free_keyval
    MPI_Comm_set_attr MPI_Comm_get_attr MPI_Comm_delete_attr
}
attribute_calls! { MPI_Keyval_create MPI_Keyval_free MPI_Attr_put MPI_Attr_get MPI_Attr_delete }
