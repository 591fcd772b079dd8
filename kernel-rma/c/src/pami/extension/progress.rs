//! `EXT_async_progress`: the runtime's background task serves the contexts that ask for it.
//!
//! Invariant: a progress function is one that the program has given for that purpose.
#![expect(unsafe_code, reason = "calls the program")]

use core::ffi::c_uint;
use core::sync::atomic::Ordering::{Acquire, Release};
use kernel_rma::hal::atomic::AtomicBool;

use crate::pami::context;
use crate::pami::status::{Result, Status, answer, require};
use crate::runtime::{Lock, progress};

/// `pamix_async_function`
type Function = Option<unsafe extern "C" fn(usize, usize)>;

/// What the background task does for one context.
#[derive(Default)]
pub(in crate::pami) struct Background {
    enabled: AtomicBool,
    /// The program's own way to advance, and its cookie.
    own: Lock<(Function, usize)>,
}

impl Background {
    pub(in crate::pami) fn enable(&self) -> Result {
        progress::start_background()?;
        self.set(true);
        Ok(())
    }

    fn set(&self, enabled: bool) {
        // Release: pairs with `is_enabled`, so that callbacks see what the program did before.
        self.enabled.store(enabled, Release);
    }

    #[inline]
    pub(in crate::pami) fn is_enabled(&self) -> bool {
        // Acquire: pairs with `set`.
        self.enabled.load(Acquire)
    }

    pub(in crate::pami) fn reset(&self) {
        self.set(false);
        *self.own.lock() = (None, 0);
    }

    /// Serves the context with this handle once, and says whether that is known to have done work.
    pub(in crate::pami) fn serve(&self, context: usize, advance: impl FnOnce() -> bool) -> bool {
        if !self.is_enabled() {
            return false;
        }
        let (Some(function), cookie) = ({ *self.own.lock() }) else { return advance() };
        // SAFETY: the program registered this as a progress function, with this cookie.
        unsafe { function(context, cookie) };
        false
    }
}

pub(super) fn symbol(name: &[u8]) -> Option<*const ()> {
    match name {
        b"register" => Some(register as _),
        b"enable" => Some(enable as _),
        b"disable" => Some(disable as _),
        _ => None,
    }
}

/// Progress is never suspended, so there is no occasion for the other two functions.
extern "C" fn register(
    context: usize,
    progress: Function,
    _suspend: Function,
    _resume: Function,
    cookie: usize,
) -> Status {
    answer("EXT_async_progress register", || {
        context::find(context).map(|context| *context.background.own.lock() = (progress, cookie))
    })
}

fn background(context: usize, kind: c_uint) -> Result<&'static Background> {
    require(kind <= 2, "there is no such kind of asynchronous progress")?;
    Ok(&context::find(context)?.background)
}

extern "C" fn enable(context: usize, kind: c_uint) -> Status {
    answer("EXT_async_progress enable", || background(context, kind)?.enable())
}

extern "C" fn disable(context: usize, kind: c_uint) -> Status {
    answer("EXT_async_progress disable", || {
        background(context, kind).map(|background| background.set(false))
    })
}
