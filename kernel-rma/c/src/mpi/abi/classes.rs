//! The standard's error classes, and what each means.
#![allow(dead_code, reason = "the header has them all, and the library raises some")]

use core::ffi::c_int;

/// Each table holds the names and meanings of consecutive numbers.
macro_rules! classes {
    ($($(#[$doc:meta])* $table:ident { $($value:literal $name:ident $meaning:literal,)* })*) => {$(
        $(pub(in crate::mpi) const $name: c_int = $value;)*

        $(#[$doc])*
        pub(in crate::mpi) const $table: &[(&str, &str)] = &[$((stringify!($name), $meaning)),*];
    )*};
}

classes! {
    /// By number.
    CLASSES {
        0 MPI_SUCCESS "no error",
        1 MPI_ERR_BUFFER "bad buffer",
        2 MPI_ERR_COUNT "bad count",
        3 MPI_ERR_TYPE "bad datatype",
        4 MPI_ERR_TAG "bad tag",
        5 MPI_ERR_COMM "bad communicator",
        6 MPI_ERR_RANK "bad rank",
        7 MPI_ERR_REQUEST "bad request",
        8 MPI_ERR_ROOT "bad root",
        9 MPI_ERR_GROUP "bad group",
        10 MPI_ERR_OP "bad operation",
        11 MPI_ERR_TOPOLOGY "bad topology",
        12 MPI_ERR_DIMS "bad dimensions",
        13 MPI_ERR_ARG "bad argument",
        14 MPI_ERR_UNKNOWN "error of no known kind",
        15 MPI_ERR_TRUNCATE "the data does not fit its buffer",
        16 MPI_ERR_OTHER "error of no other class",
        17 MPI_ERR_INTERN "fault in the library",
        18 MPI_ERR_PENDING "the request has not ended",
        19 MPI_ERR_IN_STATUS "the statuses hold the errors",
        20 MPI_ERR_ACCESS "access refused",
        21 MPI_ERR_AMODE "bad access mode",
        22 MPI_ERR_ASSERT "bad assertion",
        23 MPI_ERR_BAD_FILE "bad file name",
        24 MPI_ERR_BASE "bad base address",
        25 MPI_ERR_CONVERSION "a conversion function has failed",
        26 MPI_ERR_DISP "bad displacement",
        27 MPI_ERR_DUP_DATAREP "the data representation exists",
        28 MPI_ERR_FILE_EXISTS "the file exists",
        29 MPI_ERR_FILE_IN_USE "the file is open",
        30 MPI_ERR_FILE "bad file handle",
        31 MPI_ERR_INFO_KEY "bad info key",
        32 MPI_ERR_INFO_NOKEY "no such info key",
        33 MPI_ERR_INFO_VALUE "bad info value",
        34 MPI_ERR_INFO "bad info object",
        35 MPI_ERR_IO "input or output has failed",
        36 MPI_ERR_KEYVAL "bad attribute key",
        37 MPI_ERR_LOCKTYPE "bad lock type",
        38 MPI_ERR_NAME "no such service name",
        39 MPI_ERR_NO_MEM "out of memory",
        40 MPI_ERR_NOT_SAME "the ranks disagree on a collective call",
        41 MPI_ERR_NO_SPACE "out of space",
        42 MPI_ERR_NO_SUCH_FILE "no such file",
        43 MPI_ERR_PORT "bad port name",
        44 MPI_ERR_QUOTA "over quota",
        45 MPI_ERR_READ_ONLY "the file is read-only",
        46 MPI_ERR_RMA_ATTACH "the memory cannot be attached",
        47 MPI_ERR_RMA_CONFLICT "accesses to a window conflict",
        48 MPI_ERR_RMA_RANGE "the access is outside the window",
        49 MPI_ERR_RMA_SHARED "the memory cannot be shared",
        50 MPI_ERR_RMA_SYNC "the call does not fit the window's epoch",
        51 MPI_ERR_SERVICE "bad service name",
        52 MPI_ERR_SIZE "bad size",
        53 MPI_ERR_SPAWN "processes cannot be started",
        54 MPI_ERR_UNSUPPORTED_DATAREP "no such data representation",
        55 MPI_ERR_UNSUPPORTED_OPERATION "no such operation",
        56 MPI_ERR_WIN "bad window",
        57 MPI_ERR_RMA_FLAVOR "the window is of another flavour",
        58 MPI_ERR_PROC_ABORTED "a peer has left the job",
        59 MPI_ERR_VALUE_TOO_LARGE "the value does not fit its type",
        60 MPI_ERR_SESSION "bad session",
        61 MPI_ERR_ERRHANDLER "bad error handler",
        62 MPI_ERR_ABI "the ABIs differ",
    }
    /// What the tool interface returns, from [`MPI_T_ERR_CANNOT_INIT`] on.
    TOOL_CLASSES {
        1001 MPI_T_ERR_CANNOT_INIT "the tool interface cannot be initialised",
        1002 MPI_T_ERR_NOT_ACCESSIBLE "it cannot be reached now",
        1003 MPI_T_ERR_NOT_INITIALIZED "MPI_T_init_thread has not been called",
        1004 MPI_T_ERR_NOT_SUPPORTED "no such operation",
        1005 MPI_T_ERR_MEMORY "out of memory",
        1006 MPI_T_ERR_INVALID "bad argument",
        1007 MPI_T_ERR_INVALID_INDEX "bad index",
        1008 MPI_T_ERR_INVALID_ITEM "bad item",
        1009 MPI_T_ERR_INVALID_SESSION "bad session",
        1010 MPI_T_ERR_INVALID_HANDLE "bad handle",
        1011 MPI_T_ERR_INVALID_NAME "bad name",
        1012 MPI_T_ERR_OUT_OF_HANDLES "out of handles",
        1013 MPI_T_ERR_OUT_OF_SESSIONS "out of sessions",
        1014 MPI_T_ERR_CVAR_SET_NOT_NOW "the variable cannot be set now",
        1015 MPI_T_ERR_CVAR_SET_NEVER "the variable can never be set",
        1016 MPI_T_ERR_PVAR_NO_WRITE "the variable cannot be written",
        1017 MPI_T_ERR_PVAR_NO_STARTSTOP "the variable cannot be started or stopped",
        1018 MPI_T_ERR_PVAR_NO_ATOMIC "the variable cannot be read and reset at once",
    }
}
