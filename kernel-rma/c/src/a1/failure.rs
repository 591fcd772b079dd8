//! How a call fails: a line on standard error, and `A1_ERROR`.

use core::ffi::c_int;
use core::fmt;

use kernel_rma::{Error, ErrorKind};

use crate::runtime::{self, Interface, World};

const SUCCESS: c_int = 0;
const ERROR: c_int = 1;

pub(super) type Result<T = ()> = core::result::Result<T, Failure>;

#[derive(Clone, Copy)]
pub(super) enum Failure {
    Core(Error),
    /// A whole sentence.
    Misuse(&'static str),
    /// What is null.
    Null(&'static str),
    /// What has a value that the call does not take.
    Invalid(&'static str, c_int),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl From<ErrorKind> for Failure {
    fn from(kind: ErrorKind) -> Self {
        Self::Core(kind.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(error) => error.fmt(f),
            Self::Misuse(text) => f.write_str(text),
            Self::Null(what) => write!(f, "{what} is null"),
            Self::Invalid(what, value) => write!(f, "{what} cannot be {value}"),
        }
    }
}

pub(super) fn world() -> Result<&'static World> {
    runtime::world(Interface::A1).ok_or(Failure::Misuse("A1 is not initialised"))
}

pub(super) fn status(call: &str, outcome: Result) -> c_int {
    outcome.inspect_err(|failure| runtime::warn(call, failure)).map_or(ERROR, |()| SUCCESS)
}

/// Runs the body of a call that needs A1 to be initialised.
#[inline]
pub(super) fn call(name: &str, body: impl FnOnce(&'static World) -> Result) -> c_int {
    status(name, world().and_then(body))
}
