//! The standard ABI's predefined handles and integers.
#![allow(dead_code, reason = "the header has them all, and the library uses some")]

use super::*;

/// The word before a group of integers says whether C has them as macros or as an enumeration.
macro_rules! constants {
    (
        handles { $($handle:ident = $type:ident($bits:literal),)* }
        $($form:ident $title:literal { $($name:ident = $value:literal,)* })*
    ) => {
        $(pub(in crate::mpi) const $handle: $type = $type($bits);)*
        $($(pub(in crate::mpi) const $name: c_int = $value;)*)*

        #[cfg(test)]
        pub(in crate::mpi) const HANDLES: &[(&str, &str, usize)] =
            &[$((stringify!($handle), stringify!($type), $bits)),*];
        #[cfg(test)]
        pub(in crate::mpi) const INTEGERS: &[(&str, &str, &[Integer])] =
            &[$((stringify!($form), $title, &[$((stringify!($name), $value)),*])),*];
    };
}

#[cfg(test)]
pub(in crate::mpi) type Integer = (&'static str, c_int);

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
        MPI_FILE_NULL = MPI_File(0x118),
        MPI_SESSION_NULL = MPI_Session(0x120),
        MPI_MESSAGE_NULL = MPI_Message(0x128),
        MPI_MESSAGE_NO_PROC = MPI_Message(0x129),
        MPI_INFO_NULL = MPI_Info(0x130),
        MPI_INFO_ENV = MPI_Info(0x131),
        MPI_ERRHANDLER_NULL = MPI_Errhandler(0x140),
        MPI_ERRORS_ARE_FATAL = MPI_Errhandler(0x141),
        MPI_ERRORS_ABORT = MPI_Errhandler(0x142),
        MPI_ERRORS_RETURN = MPI_Errhandler(0x143),
        MPI_REQUEST_NULL = MPI_Request(0x180),
        MPI_DATATYPE_NULL = MPI_Datatype(0x200),
        MPI_T_ENUM_NULL = MPI_T_enum(0),
        MPI_T_CVAR_HANDLE_NULL = MPI_T_cvar_handle(0),
        MPI_T_PVAR_SESSION_NULL = MPI_T_pvar_session(0),
        MPI_T_PVAR_HANDLE_NULL = MPI_T_pvar_handle(0),
        MPI_T_PVAR_ALL_HANDLES = MPI_T_pvar_handle(1),
    }
    define "Versions" {
        MPI_VERSION = 5,
        MPI_SUBVERSION = 0,
        MPI_ABI_VERSION = 1,
        MPI_ABI_SUBVERSION = 0,
    }
    define "Sizes" {
        MPI_BSEND_OVERHEAD = 512,
        MPI_MAX_DATAREP_STRING = 128,
        MPI_MAX_ERROR_STRING = 512,
        MPI_MAX_INFO_KEY = 256,
        MPI_MAX_INFO_VAL = 1024,
        MPI_MAX_LIBRARY_VERSION_STRING = 8192,
        MPI_MAX_OBJECT_NAME = 128,
        MPI_MAX_PROCESSOR_NAME = 256,
        MPI_MAX_PORT_NAME = 1024,
        MPI_MAX_PSET_NAME_LEN = 1024,
        MPI_MAX_STRINGTAG_LEN = 1024,
    }
    enum "The greatest of the standard's error codes" {
        MPI_ERR_LASTCODE = 16383,
    }
    enum "In place of a rank, a tag or a result" {
        MPI_ANY_SOURCE = -1,
        MPI_ANY_TAG = -2,
        MPI_PROC_NULL = -3,
        MPI_ROOT = -4,
        MPI_UNDEFINED = -32766,
    }
    enum "Thread levels" {
        MPI_THREAD_SINGLE = 0,
        MPI_THREAD_FUNNELED = 1024,
        MPI_THREAD_SERIALIZED = 2048,
        MPI_THREAD_MULTIPLE = 4096,
    }
    enum "A status as Fortran's integers" {
        MPI_F_STATUS_SIZE = 8,
        MPI_F_SOURCE = 0,
        MPI_F_TAG = 1,
        MPI_F_ERROR = 2,
    }
    enum "Making datatypes, and taking them apart" {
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
        MPI_COMBINER_F90_REAL = 113,
        MPI_COMBINER_F90_COMPLEX = 114,
        MPI_COMBINER_F90_INTEGER = 115,
        MPI_COMBINER_RESIZED = 116,
        MPI_COMBINER_VALUE_INDEX = 117,
        MPIX_TYPECLASS_LOGICAL = 191,
        MPI_TYPECLASS_INTEGER = 192,
        MPI_TYPECLASS_REAL = 193,
        MPI_TYPECLASS_COMPLEX = 194,
    }
    enum "Comparing, shaping and splitting communicators" {
        MPI_IDENT = 201,
        MPI_CONGRUENT = 202,
        MPI_SIMILAR = 203,
        MPI_UNEQUAL = 204,
        MPI_CART = 211,
        MPI_GRAPH = 212,
        MPI_DIST_GRAPH = 213,
        MPI_COMM_TYPE_SHARED = 221,
        MPI_COMM_TYPE_HW_UNGUIDED = 222,
        MPI_COMM_TYPE_HW_GUIDED = 223,
        MPI_COMM_TYPE_RESOURCE_GUIDED = 224,
    }
    enum "Windows. The modes are bits" {
        MPI_LOCK_EXCLUSIVE = 301,
        MPI_LOCK_SHARED = 302,
        MPI_WIN_FLAVOR_CREATE = 311,
        MPI_WIN_FLAVOR_ALLOCATE = 312,
        MPI_WIN_FLAVOR_DYNAMIC = 313,
        MPI_WIN_FLAVOR_SHARED = 314,
        MPI_WIN_UNIFIED = 321,
        MPI_WIN_SEPARATE = 322,
        MPI_MODE_NOCHECK = 1024,
        MPI_MODE_NOPRECEDE = 2048,
        MPI_MODE_NOPUT = 4096,
        MPI_MODE_NOSTORE = 8192,
        MPI_MODE_NOSUCCEED = 16384,
    }
    enum "The keys of attributes that every communicator or window has" {
        MPI_KEYVAL_INVALID = 0,
        MPI_TAG_UB = 501,
        MPI_IO = 502,
        MPI_HOST = 503,
        MPI_WTIME_IS_GLOBAL = 504,
        MPI_APPNUM = 505,
        MPI_LASTUSEDCODE = 506,
        MPI_UNIVERSE_SIZE = 507,
        MPI_WIN_BASE = 601,
        MPI_WIN_DISP_UNIT = 602,
        MPI_WIN_SIZE = 603,
        MPI_WIN_CREATE_FLAVOR = 604,
        MPI_WIN_MODEL = 605,
    }
    enum "Files" {
        MPI_MODE_APPEND = 1,
        MPI_MODE_CREATE = 2,
        MPI_MODE_DELETE_ON_CLOSE = 4,
        MPI_MODE_EXCL = 8,
        MPI_MODE_RDONLY = 16,
        MPI_MODE_RDWR = 32,
        MPI_MODE_SEQUENTIAL = 64,
        MPI_MODE_UNIQUE_OPEN = 128,
        MPI_MODE_WRONLY = 256,
        MPI_SEEK_CUR = 401,
        MPI_SEEK_END = 402,
        MPI_SEEK_SET = 403,
    }
    enum "The tool interface" {
        MPI_T_VERBOSITY_USER_BASIC = 9,
        MPI_T_VERBOSITY_USER_DETAIL = 10,
        MPI_T_VERBOSITY_USER_ALL = 12,
        MPI_T_VERBOSITY_TUNER_BASIC = 17,
        MPI_T_VERBOSITY_TUNER_DETAIL = 18,
        MPI_T_VERBOSITY_TUNER_ALL = 20,
        MPI_T_VERBOSITY_MPIDEV_BASIC = 33,
        MPI_T_VERBOSITY_MPIDEV_DETAIL = 34,
        MPI_T_VERBOSITY_MPIDEV_ALL = 36,
        MPI_T_BIND_NO_OBJECT = 1,
        MPI_T_BIND_MPI_COMM = 2,
        MPI_T_BIND_MPI_DATATYPE = 3,
        MPI_T_BIND_MPI_ERRHANDLER = 4,
        MPI_T_BIND_MPI_FILE = 5,
        MPI_T_BIND_MPI_GROUP = 6,
        MPI_T_BIND_MPI_OP = 7,
        MPI_T_BIND_MPI_REQUEST = 8,
        MPI_T_BIND_MPI_WIN = 9,
        MPI_T_BIND_MPI_MESSAGE = 10,
        MPI_T_BIND_MPI_INFO = 11,
        MPI_T_BIND_MPI_SESSION = 12,
        MPI_T_SCOPE_CONSTANT = 1,
        MPI_T_SCOPE_READONLY = 2,
        MPI_T_SCOPE_LOCAL = 3,
        MPI_T_SCOPE_GROUP = 4,
        MPI_T_SCOPE_GROUP_EQ = 5,
        MPI_T_SCOPE_ALL = 6,
        MPI_T_SCOPE_ALL_EQ = 7,
        MPI_T_PVAR_CLASS_STATE = 1,
        MPI_T_PVAR_CLASS_LEVEL = 2,
        MPI_T_PVAR_CLASS_SIZE = 3,
        MPI_T_PVAR_CLASS_PERCENTAGE = 4,
        MPI_T_PVAR_CLASS_HIGHWATERMARK = 5,
        MPI_T_PVAR_CLASS_LOWWATERMARK = 6,
        MPI_T_PVAR_CLASS_COUNTER = 7,
        MPI_T_PVAR_CLASS_AGGREGATE = 8,
        MPI_T_PVAR_CLASS_TIMER = 9,
        MPI_T_PVAR_CLASS_GENERIC = 10,
    }
}
