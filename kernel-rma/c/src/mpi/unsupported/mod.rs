//! The parts of the standard that a one-sided runtime leaves out. Their calls exist, so that every
//! program for the ABI links and loads, and each raises `MPI_ERR_UNSUPPORTED_OPERATION`.

/// Each area has its name, for the message, and its signatures, written as for `calls!`.
macro_rules! unsupported {
    ($area:literal; $($name:ident $(| $large:ident)? ($($parameters:tt)*) $(on $object:ident)?;)*) => {$(
        unsupported!(@form $area [$name] false ($($parameters)*) [$($object)?]);
        unsupported!(@form $area [$($large)?] true ($($parameters)*) [$($object)?]);
    )*};
    (@form $area:literal [] $($unused:tt)*) => {};
    (
        @form $area:literal [$name:ident] $large:tt ($($parameter:ident: $type:ty),* $(,)?)
        [$($object:ident)?]
    ) => {
        function!($name $large ($($parameter: $type),*) -> c_int {
            refusal($area).raise(stringify!($name), calls!(@blame $($object)?))
        });
    };
}

mod table;

use super::error_code;
use super::prelude::*;

#[cold]
#[inline(never)]
fn refusal(area: &str) -> Error {
    fail!(MPI_ERR_UNSUPPORTED_OPERATION, "kernel-rma does not support {area}")
}

// It comes before `MPI_Init`, and brings its own error handler.
function!(MPI_Session_init false (
    _info: MPI_Info, errhandler: MPI_Errhandler, session: Out<MPI_Session>
) -> c_int {
    if !session.is_missing() {
        session.set(MPI_SESSION_NULL);
    }
    let (call, cause) = ("MPI_Session_init", "kernel-rma does not support sessions");
    if errhandler != MPI_ERRORS_RETURN {
        return refusal("sessions").raise(call, crate::mpi::errhandler::Blame::NOBODY);
    }
    error_code::remember(MPI_ERR_UNSUPPORTED_OPERATION, call, cause);
    MPI_ERR_UNSUPPORTED_OPERATION
});

/// The handles of a kind that has no objects: there is only the null one.
struct OnlyNull(usize);

impl OnlyNull {
    fn to_integer(&self, _handle: usize) -> c_int {
        self.0 as c_int
    }

    fn to_handle(&self, _integer: c_int) -> usize {
        self.0
    }
}

conversions! {
    MPI_File in OnlyNull(MPI_FILE_NULL.0); MPI_File_toint MPI_File_fromint, MPI_File_c2f MPI_File_f2c
}
conversions! {
    MPI_Session in OnlyNull(MPI_SESSION_NULL.0);
    MPI_Session_toint MPI_Session_fromint, MPI_Session_c2f MPI_Session_f2c
}
