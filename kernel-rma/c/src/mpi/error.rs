//! Why a call has failed: the standard's class, and the cause in words.

use alloc::boxed::Box;
use alloc::collections::TryReserveError;
use alloc::string::String;
use core::fmt;

use kernel_rma::ErrorKind;

use super::errhandler::Blame;
use super::prelude::*;

/// An error of a class, with a formatted cause. All the work is out of line.
macro_rules! fail {
    ($class:expr, $($cause:tt)*) => {
        $crate::mpi::error::cold(move || Error::new($class, format_args!($($cause)*)))
    };
}

/// Returns such an error unless a condition holds.
macro_rules! require {
    ($condition:expr, $class:expr, $($cause:tt)*) => {
        if !$condition {
            return Err(fail!($class, $($cause)*));
        }
    };
}

pub(super) type Result<T = ()> = core::result::Result<T, Error>;

/// One word, so that a `Result` stays in registers.
#[derive(Clone)]
pub(super) struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    code: c_int,
    cause: String,
    blame: Option<Blame>,
}

#[cold]
#[inline(never)]
pub(super) fn cold(make: impl FnOnce() -> Error) -> Error {
    make()
}

impl Error {
    #[cold]
    pub(super) fn new(code: c_int, cause: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details { code, cause: alloc::fmt::format(cause), blame: None }))
    }

    pub(super) fn code(&self) -> c_int {
        self.0.code
    }

    #[cfg(feature = "armci")]
    pub(super) fn into_cause(self) -> String {
        self.0.cause
    }

    /// The same cause under another class.
    pub(super) fn classed(mut self, code: c_int) -> Self {
        self.0.code = code;
        self
    }

    /// Sends it to the handler of this object, whichever the call names.
    pub(super) fn blaming(mut self, blame: Blame) -> Self {
        self.0.blame = Some(blame);
        self
    }

    /// Runs the error handler, and gives the code for `call` to return.
    #[cold]
    #[inline(never)]
    pub(super) fn raise(self, call: &'static str, blame: Blame) -> c_int {
        let Details { code, cause, blame: own } = *self.0;
        super::error_code::remember(code, call, &cause);
        own.unwrap_or(blame).handle(call, code, &cause);
        code
    }
}

impl From<kernel_rma::Error> for Error {
    #[cold]
    fn from(error: kernel_rma::Error) -> Self {
        use ErrorKind::*;
        let class = match error.kind() {
            NoSuchNode | DuplicateRank => MPI_ERR_RANK,
            NotMember => MPI_ERR_GROUP,
            Truncated | SizeMismatch => MPI_ERR_TRUNCATE,
            CallsDiffer => MPI_ERR_NOT_SAME,
            UndefinedOperation => MPI_ERR_OP,
            Overflow => MPI_ERR_COUNT,
            TooDeep | Misaligned => MPI_ERR_TYPE,
            OutOfRange => MPI_ERR_RMA_RANGE,
            WrongEpoch => MPI_ERR_RMA_SYNC,
            OutOfMemory => MPI_ERR_NO_MEM,
            BadArgument => MPI_ERR_ARG,
            Unreachable => MPI_ERR_PROC_ABORTED,
            _ => MPI_ERR_OTHER,
        };
        Self::new(class, format_args!("{error}"))
    }
}

impl From<TryReserveError> for Error {
    #[cold]
    fn from(_: TryReserveError) -> Self {
        fail!(MPI_ERR_NO_MEM, "malloc has too little memory left")
    }
}

/// The code that `call` returns, after an error has gone to the handler of no object.
#[cfg(not(target_os = "none"))]
pub(super) fn conclude(call: &'static str, outcome: Result) -> c_int {
    outcome.map_or_else(|error| error.raise(call, Blame::NOBODY), |()| MPI_SUCCESS)
}

/// A count, which must not be negative. `name` is the parameter's.
#[inline]
pub(super) fn natural(value: impl Number, name: &str) -> Result<u64> {
    let value = value.wide();
    u64::try_from(value).map_err(|_| fail!(MPI_ERR_COUNT, "{name} is negative: {value}"))
}

/// A result in the type that the caller has room for.
pub(super) fn narrow<T: Number>(value: i64) -> Result<T> {
    T::try_from(value).map_err(|_| {
        fail!(MPI_ERR_VALUE_TOO_LARGE, "{value} does not fit the result: use the large-count form")
    })
}
