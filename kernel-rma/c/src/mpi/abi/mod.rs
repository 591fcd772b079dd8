//! The standard ABI's types and values, from which `mpi.h` is made. Those of the predefined datatypes
//! are in their [table](super::datatype).

mod classes;
mod constants;

use core::ffi::c_int;

pub(super) use classes::*;
pub(super) use constants::*;

pub(super) type MPI_Aint = isize;
pub(super) type MPI_Count = i64;
pub(super) type MPI_Offset = i64;
pub(super) type MPI_Fint = c_int;

/// An integer type in which the interface counts.
pub(super) trait Number: Copy + TryFrom<i64> {
    fn wide(self) -> i64;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            #[inline]
            fn wide(self) -> i64 {
                self as i64
            }
        }
    )*};
}

numbers!(c_int MPI_Aint MPI_Count);

macro_rules! handles {
    ($($name:ident)*) => {
        $(
            /// To C it is a pointer, but it is never followed.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[repr(transparent)]
            pub(super) struct $name(pub(super) usize);
        )*

        #[cfg(test)]
        pub(super) const HANDLE_TYPES: &[&str] = &[$(stringify!($name)),*];
    };
}

handles! {
    MPI_Comm MPI_Datatype MPI_Errhandler MPI_File MPI_Group MPI_Info MPI_Message MPI_Op MPI_Request
    MPI_Session MPI_Win MPI_T_cvar_handle MPI_T_enum MPI_T_event_instance MPI_T_event_registration
    MPI_T_pvar_handle MPI_T_pvar_session
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct MPI_Status {
    pub(super) source: c_int,
    pub(super) tag: c_int,
    pub(super) error: c_int,
    pub(super) internal: [u32; 5],
}
