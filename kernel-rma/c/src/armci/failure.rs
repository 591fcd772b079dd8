//! Why a call cannot go on.

use alloc::string::{String, ToString};
use core::ffi::c_int;
use core::fmt;

/// What the few calls give that fail without ending the job.
pub(super) const FAIL: c_int = -1;

pub(super) type Result<T = ()> = core::result::Result<T, Failure>;

/// A cause, in words. It is one pointer, so that a `Result` fits in registers.
#[expect(clippy::box_collection, reason = "a string is three words")]
pub(super) struct Failure(alloc::boxed::Box<String>);

impl Failure {
    #[cold]
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string().into())
    }
}

impl From<kernel_rma::Error> for Failure {
    #[cold]
    fn from(error: kernel_rma::Error) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A [`Failure`] with a formatted cause.
macro_rules! failure {
    ($($cause:tt)*) => { $crate::armci::failure::Failure::new(format_args!($($cause)*)) };
}

/// Returns a [`Failure`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            return Err(failure!($($cause)*));
        }
    };
}

/// `value`, unless it is negative.
#[inline]
pub(super) fn natural(value: impl Into<i64>, what: &str) -> Result<usize> {
    #[cold]
    fn negative(value: i64, what: &str) -> Failure {
        failure!("{what} is negative: {value}")
    }

    let value = value.into();
    usize::try_from(value).map_err(|_| negative(value, what))
}
