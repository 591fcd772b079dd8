//! Loads libfabric when a job first needs it, so that nothing else depends on it.
//!
//! Invariant: the library is never unloaded, and each function has the type of its declaration.
#![expect(unsafe_code, reason = "loads a C library")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{LazyLock, PoisonError, RwLock};
use std::{io, mem, ptr};

use super::abi::{fi_fabric_attr, fi_info, fid_fabric};

const NAME: &CStr = c"libfabric.so.1";

type Text = *const c_char;

/// The functions that libfabric exports.
pub(super) struct Library {
    pub(super) getinfo:
        unsafe extern "C" fn(u32, Text, Text, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    pub(super) dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub(super) freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub(super) fabric:
        unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> Text,
}

static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(load);
static EXITING: RwLock<bool> = RwLock::new(false);

pub(super) fn library() -> io::Result<&'static Library> {
    let failed = |why| format!("a job on several machines needs libfabric 1.17 or later: {why}");
    LIBRARY.as_ref().map_err(|why| io::Error::other(failed(why)))
}

/// The result of `call`, which is an error if it is negative.
#[inline]
pub(super) fn checked(call: &str, result: isize) -> io::Result<usize> {
    result.try_into().map_err(|_| failure(call, result.unsigned_abs() as c_int))
}

#[cold]
pub(super) fn failure(call: &str, code: c_int) -> io::Error {
    // SAFETY: every code has a text, which lasts.
    let cause = library().map(|library| unsafe { text((library.strerror)(code)) });
    cause.map_or_else(|error| error, |cause| io::Error::other(format!("{call}: {cause}")))
}

/// # Safety
///
/// `text` is null or a C string.
pub(super) unsafe fn text(text: Text) -> String {
    // SAFETY: a pointer that is not null is a C string, as the caller promises.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
}

/// Runs `work` on a background thread, unless the process's exit is taking libfabric apart. That
/// exit waits for it.
pub(crate) fn unless_exiting<R>(work: impl FnOnce() -> R) -> Option<R> {
    let exiting = EXITING.read().unwrap_or_else(PoisonError::into_inner);
    (!*exiting).then(work)
}

fn load() -> Result<Library, String> {
    static LOADER: LazyLock<u32> = LazyLock::new(std::process::id);

    extern "C" fn note_exit() {
        // A forked child has no other thread, and may have inherited the lock held.
        if *LOADER == std::process::id() {
            *EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
        }
    }

    LazyLock::force(&LOADER);
    // SAFETY: the names are C strings, the library is never unloaded, and each field of `Library`
    // has the type that `rdma/fabric.h` declares for its symbol.
    unsafe {
        let found =
            |at: *mut c_void| if at.is_null() { Err(text(libc::dlerror())) } else { Ok(at) };
        let handle = found(keeping_signals(|| libc::dlopen(NAME.as_ptr(), libc::RTLD_NOW)))?;
        let find = |name: &CStr| found(libc::dlsym(handle, name.as_ptr()));
        libc::atexit(note_exit);
        Ok(Library {
            getinfo: mem::transmute_copy(&find(c"fi_getinfo")?),
            dupinfo: mem::transmute_copy(&find(c"fi_dupinfo")?),
            freeinfo: mem::transmute_copy(&find(c"fi_freeinfo")?),
            fabric: mem::transmute_copy(&find(c"fi_fabric")?),
            strerror: mem::transmute_copy(&find(c"fi_strerror")?),
        })
    }
}

/// Undoes what `load` does to the program's signal handlers. As it loads, the PSM library under
/// Debian's libfabric sets its own, which turn a crash into status 1 and leave a file behind.
fn keeping_signals<R>(load: impl FnOnce() -> R) -> R {
    use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    // SAFETY: all zero is an action, which the call fills in.
    let actions = [SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        (signal, action)
    });
    let result = load();
    for (signal, action) in actions {
        // SAFETY: it is the action that the program had.
        unsafe { libc::sigaction(signal, &raw const action, ptr::null_mut()) };
    }
    result
}
