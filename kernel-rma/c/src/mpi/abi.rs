//! The standard ABI's types and values, as `mpi.h` has them. Those of the predefined datatypes are
//! in their [table](super::datatype).

use core::ffi::c_int;

pub(super) type MPI_Aint = isize;
pub(super) type MPI_Count = i64;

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
    ($($name:ident)*) => {$(
        /// To C it is a pointer, but it is never followed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub(super) struct $name(pub(super) usize);
    )*};
}

handles!(MPI_Comm MPI_Datatype MPI_Errhandler MPI_Group MPI_Info MPI_Op MPI_Request MPI_Win);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct MPI_Status {
    pub(super) source: c_int,
    pub(super) tag: c_int,
    pub(super) error: c_int,
    pub(super) internal: [u32; 5],
}

macro_rules! constants {
    (
        handles { $($handle:ident = $type:ident($bits:literal),)* }
        integers { $($name:ident = $value:literal,)* }
    ) => {
        $(pub(super) const $handle: $type = $type($bits);)*
        $(pub(super) const $name: c_int = $value;)*

        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, i64)] =
            &[$((stringify!($handle), $bits),)* $((stringify!($name), $value),)*];
    };
}

constants! {
    handles {
        MPI_OP_NULL = MPI_Op(0x20),
        MPI_SUM = MPI_Op(0x21),
        MPI_MIN = MPI_Op(0x22),
        MPI_MAX = MPI_Op(0x23),
        MPI_PROD = MPI_Op(0x24),
        MPI_BAND = MPI_Op(0x28),
        MPI_BOR = MPI_Op(0x29),
        MPI_BXOR = MPI_Op(0x2a),
        MPI_LAND = MPI_Op(0x30),
        MPI_LOR = MPI_Op(0x31),
        MPI_LXOR = MPI_Op(0x32),
        MPI_MINLOC = MPI_Op(0x38),
        MPI_MAXLOC = MPI_Op(0x39),
        MPI_REPLACE = MPI_Op(0x3c),
        MPI_NO_OP = MPI_Op(0x3d),
        MPI_COMM_NULL = MPI_Comm(0x100),
        MPI_COMM_WORLD = MPI_Comm(0x101),
        MPI_COMM_SELF = MPI_Comm(0x102),
        MPI_GROUP_NULL = MPI_Group(0x108),
        MPI_GROUP_EMPTY = MPI_Group(0x109),
        MPI_WIN_NULL = MPI_Win(0x110),
        MPI_INFO_NULL = MPI_Info(0x130),
        MPI_INFO_ENV = MPI_Info(0x131),
        MPI_ERRHANDLER_NULL = MPI_Errhandler(0x140),
        MPI_ERRORS_ARE_FATAL = MPI_Errhandler(0x141),
        MPI_ERRORS_ABORT = MPI_Errhandler(0x142),
        MPI_ERRORS_RETURN = MPI_Errhandler(0x143),
        MPI_REQUEST_NULL = MPI_Request(0x180),
        MPI_DATATYPE_NULL = MPI_Datatype(0x200),
    }
    integers {
        MPI_VERSION = 5,
        MPI_SUBVERSION = 0,
        MPI_ABI_VERSION = 1,
        MPI_ABI_SUBVERSION = 0,

        MPI_SUCCESS = 0,
        MPI_ERR_BUFFER = 1,
        MPI_ERR_COUNT = 2,
        MPI_ERR_TYPE = 3,
        MPI_ERR_TAG = 4,
        MPI_ERR_COMM = 5,
        MPI_ERR_RANK = 6,
        MPI_ERR_REQUEST = 7,
        MPI_ERR_ROOT = 8,
        MPI_ERR_GROUP = 9,
        MPI_ERR_OP = 10,
        MPI_ERR_TOPOLOGY = 11,
        MPI_ERR_DIMS = 12,
        MPI_ERR_ARG = 13,
        MPI_ERR_TRUNCATE = 15,
        MPI_ERR_OTHER = 16,
        MPI_ERR_IN_STATUS = 19,
        MPI_ERR_ASSERT = 22,
        MPI_ERR_BASE = 24,
        MPI_ERR_DISP = 26,
        MPI_ERR_INFO_KEY = 31,
        MPI_ERR_INFO_NOKEY = 32,
        MPI_ERR_INFO_VALUE = 33,
        MPI_ERR_INFO = 34,
        MPI_ERR_KEYVAL = 36,
        MPI_ERR_LOCKTYPE = 37,
        MPI_ERR_NO_MEM = 39,
        MPI_ERR_NOT_SAME = 40,
        MPI_ERR_RMA_ATTACH = 46,
        MPI_ERR_RMA_RANGE = 48,
        MPI_ERR_RMA_SHARED = 49,
        MPI_ERR_RMA_SYNC = 50,
        MPI_ERR_SIZE = 52,
        MPI_ERR_WIN = 56,
        MPI_ERR_RMA_FLAVOR = 57,
        MPI_ERR_PROC_ABORTED = 58,
        MPI_ERR_VALUE_TOO_LARGE = 59,
        MPI_ERR_ERRHANDLER = 61,
        MPI_ERR_LASTCODE = 16383,

        MPI_MAX_ERROR_STRING = 512,
        MPI_MAX_INFO_KEY = 256,
        MPI_MAX_INFO_VAL = 1024,
        MPI_MAX_LIBRARY_VERSION_STRING = 8192,
        MPI_MAX_OBJECT_NAME = 128,
        MPI_MAX_PROCESSOR_NAME = 256,

        MPI_ANY_SOURCE = -1,
        MPI_ANY_TAG = -2,
        MPI_PROC_NULL = -3,
        MPI_ROOT = -4,
        MPI_UNDEFINED = -32766,

        MPI_THREAD_SINGLE = 0,
        MPI_THREAD_FUNNELED = 1024,
        MPI_THREAD_SERIALIZED = 2048,
        MPI_THREAD_MULTIPLE = 4096,

        MPI_ORDER_C = 12,
        MPI_ORDER_FORTRAN = 15,
        MPI_DISTRIBUTE_NONE = 16,
        MPI_DISTRIBUTE_BLOCK = 17,
        MPI_DISTRIBUTE_CYCLIC = 18,
        MPI_DISTRIBUTE_DFLT_DARG = 19,
        MPI_COMBINER_NAMED = 101,
        MPI_COMBINER_DUP = 102,
        MPI_COMBINER_CONTIGUOUS = 103,
        MPI_COMBINER_VECTOR = 104,
        MPI_COMBINER_HVECTOR = 105,
        MPI_COMBINER_INDEXED = 106,
        MPI_COMBINER_HINDEXED = 107,
        MPI_COMBINER_INDEXED_BLOCK = 108,
        MPI_COMBINER_HINDEXED_BLOCK = 109,
        MPI_COMBINER_STRUCT = 110,
        MPI_COMBINER_SUBARRAY = 111,
        MPI_COMBINER_DARRAY = 112,
        MPI_COMBINER_RESIZED = 116,
        MPI_TYPECLASS_INTEGER = 192,
        MPI_TYPECLASS_REAL = 193,
        MPI_TYPECLASS_COMPLEX = 194,

        MPI_IDENT = 201,
        MPI_CONGRUENT = 202,
        MPI_SIMILAR = 203,
        MPI_UNEQUAL = 204,
        MPI_CART = 211,
        MPI_COMM_TYPE_SHARED = 221,
        MPI_COMM_TYPE_HW_UNGUIDED = 222,
        MPI_COMM_TYPE_HW_GUIDED = 223,
        MPI_COMM_TYPE_RESOURCE_GUIDED = 224,

        MPI_KEYVAL_INVALID = 0,
        MPI_TAG_UB = 501,
        MPI_IO = 502,
        MPI_HOST = 503,
        MPI_WTIME_IS_GLOBAL = 504,
        MPI_APPNUM = 505,
        MPI_LASTUSEDCODE = 506,
        MPI_UNIVERSE_SIZE = 507,

        MPI_MODE_NOCHECK = 1024,
        MPI_MODE_NOPRECEDE = 2048,
        MPI_MODE_NOPUT = 4096,
        MPI_MODE_NOSTORE = 8192,
        MPI_MODE_NOSUCCEED = 16384,
        MPI_LOCK_EXCLUSIVE = 301,
        MPI_LOCK_SHARED = 302,
        MPI_WIN_FLAVOR_CREATE = 311,
        MPI_WIN_FLAVOR_ALLOCATE = 312,
        MPI_WIN_FLAVOR_DYNAMIC = 313,
        MPI_WIN_FLAVOR_SHARED = 314,
        MPI_WIN_UNIFIED = 321,
        MPI_WIN_BASE = 601,
        MPI_WIN_DISP_UNIT = 602,
        MPI_WIN_SIZE = 603,
        MPI_WIN_CREATE_FLAVOR = 604,
        MPI_WIN_MODEL = 605,
    }
}
