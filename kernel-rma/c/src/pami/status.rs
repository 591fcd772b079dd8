//! Results, the text of the latest failure, and the callbacks that are told results.
//!
//! Invariant: a callback is a function that the program has given for that purpose.
#![expect(unsafe_code, reason = "exports a name, and calls the program")]

use alloc::string::{String, ToString};
use core::ffi::c_int;
use core::fmt;

use kernel_rma::{Error, ErrorKind};

use super::buffer::items_mut;

/// `pami_result_t`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Status(c_int);

impl Status {
    pub(super) const SUCCESS: Self = Self(0);
    const ERROR: Self = Self(1);
    const INVALID: Self = Self(2);
    const UNIMPLEMENTED: Self = Self(3);
    pub(super) const AGAIN: Self = Self(4);
    const NO_MEMORY: Self = Self(5);
    const SHUT_DOWN: Self = Self(6);
}

/// Why a call or an operation has failed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Invalid(&'static str),
    Unimplemented(&'static str),
    /// A limit of this interface has been reached.
    Exhausted(&'static str),
    Core(Error),
}

pub(super) type Result<T = ()> = core::result::Result<T, Fault>;

pub(super) const NO_MEMORY: Fault = Fault::Exhausted("there is not enough memory");
pub(super) const OVERFLOW: Fault = Fault::Invalid("a size or offset overflows");

impl Fault {
    fn status(self) -> Status {
        use ErrorKind::*;
        match self {
            Self::Invalid(_) => Status::INVALID,
            Self::Unimplemented(_) => Status::UNIMPLEMENTED,
            Self::Exhausted(_) => Status::NO_MEMORY,
            Self::Core(error) => match error.kind() {
                Again | Busy | OutOfRegions => Status::AGAIN,
                _ if error.kind().setting().is_some() => Status::NO_MEMORY,
                ShutDown | Unreachable => Status::SHUT_DOWN,
                TimedOut | Malformed | Abandoned | DeviceFault | Unavailable => Status::ERROR,
                _ => Status::INVALID,
            },
        }
    }
}

impl<E: Into<Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Core(error.into())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(text) | Self::Unimplemented(text) | Self::Exhausted(text) => {
                f.write_str(text)
            }
            Self::Core(error) => error.fmt(f),
        }
    }
}

/// `Invalid` with this cause, unless the condition holds.
#[inline]
pub(super) fn require(condition: bool, cause: &'static str) -> Result {
    if condition { Ok(()) } else { Err(Fault::Invalid(cause)) }
}

/// What a pointer argument leads to.
#[inline]
pub(super) fn given<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(Fault::Invalid("a pointer argument is null"))
}

type Failure = Option<(&'static str, Fault)>;

#[cfg(not(target_os = "none"))]
fn latest<R>(access: impl FnOnce(&mut Failure) -> R) -> R {
    use core::cell::RefCell;
    std::thread_local!(static LATEST: RefCell<Failure> = const { RefCell::new(None) });
    LATEST.with_borrow_mut(access)
}

#[cfg(target_os = "none")]
fn latest<R>(access: impl FnOnce(&mut Failure) -> R) -> R {
    static LATEST: crate::runtime::Lock<Failure> = crate::runtime::Lock::new(None);
    access(&mut LATEST.lock())
}

#[cold]
fn record(call: &'static str, fault: Fault) -> Status {
    latest(|latest| *latest = Some((call, fault)));
    fault.status()
}

/// Runs the body of `call`.
#[inline]
pub(super) fn answer(call: &'static str, body: impl FnOnce() -> Result) -> Status {
    body().map_or_else(|fault| record(call, fault), |()| Status::SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Error_text(string: *mut u8, length: usize) -> usize {
    let text = match latest(|latest| *latest) {
        Some((call, fault)) => [call, &fault.to_string()].join(": "),
        None => String::new(),
    };
    // SAFETY: the program's buffer has that length.
    let Ok(out @ [_, ..]) = (unsafe { items_mut(string, length) }) else { return 0 };
    let len = text.len().min(length - 1);
    out[..len].copy_from_slice(&text.as_bytes()[..len]);
    out[len] = 0;
    len
}

/// `pami_event_function`
pub(super) type Callback = Option<unsafe extern "C" fn(usize, usize, Status)>;

/// A callback, or none, and its cookie.
#[derive(Clone, Copy)]
pub(super) struct Event(pub(super) Callback, pub(super) usize);

impl Event {
    pub(super) const NONE: Self = Self(None, 0);

    #[inline]
    pub(super) fn is_wanted(self) -> bool {
        self.0.is_some()
    }

    /// Calls it on behalf of the context with this handle.
    #[inline]
    pub(super) fn fire(self, context: usize, outcome: Result) {
        self.tell(context, answer("completion", || outcome));
    }

    /// As [`fire`](Self::fire), with a result that has been recorded.
    #[inline]
    pub(super) fn tell(self, context: usize, status: Status) {
        if let Self(Some(function), cookie) = self {
            // SAFETY: the program gave this as an event function, with this cookie.
            unsafe { function(context, cookie, status) };
        }
    }
}
