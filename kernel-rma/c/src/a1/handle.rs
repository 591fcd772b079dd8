//! Handles of non-blocking calls.
#![expect(unsafe_code, reason = "exports C functions")]

use core::ffi::c_int;

use kernel_rma::{ErrorKind, Handle};

use super::arguments::{count, list, place};
use super::failure::{Failure, Result, call};
use crate::runtime::{Handles, World};

static HANDLES: Handles<Handle, 30> = Handles::new();

const STALE: Failure = Failure::Misuse("the handle is null, released, or not an A1_handle_t");

fn find(handle: usize) -> Result<Handle> {
    HANDLES.get(handle).copied().ok_or(STALE)
}

/// When a call returns.
#[derive(Clone, Copy)]
pub(super) enum Completion {
    /// When what it has started is over.
    Blocking,
    /// At once, with this `A1_handle_t` counting what it has started.
    On(usize),
}

impl Completion {
    /// Runs the body of a call, which starts operations on the handle that it is given.
    #[inline]
    pub(super) fn call(
        self,
        name: &str,
        start: impl FnOnce(&'static World, Handle) -> Result,
    ) -> c_int {
        call(name, |world| match self {
            Self::On(handle) => start(world, find(handle)?),
            Self::Blocking => {
                let handle = world.handle()?;
                // What did start has the caller's buffers, so it is waited for after a failure too.
                let (started, waited) = (start(world, handle), world.wait(handle));
                world.release(handle)?;
                started.and(waited.map_err(Into::into))
            }
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Allocate_handle(result: *mut usize) -> c_int {
    call("A1_Allocate_handle", |world| {
        // SAFETY: `a1.h` requires that `result` is null or points to a variable that the call may
        // write.
        let result = unsafe { place("the place for the handle", result) }?;
        *result = HANDLES
            .insert(world.handle()?)
            .or_else(|handle| world.release(handle).and(Err(ErrorKind::OutOfMemory.into())))?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Release_handle(handle: usize) -> c_int {
    call("A1_Release_handle", |world| {
        // SAFETY: `find` keeps no reference, and no thread uses a handle that is being released.
        Ok(world.release(unsafe { HANDLES.remove(handle) }.ok_or(STALE)?)?)
    })
}

/// Waits for every handle, also after one has failed, and gives the first failure.
fn wait(world: &World, handles: impl Iterator<Item = Result<Handle>>) -> Result {
    let mut first = Ok(());
    for handle in handles {
        first = first.and(handle.and_then(|handle| Ok(world.wait(handle)?)));
    }
    first
}

#[unsafe(no_mangle)]
extern "C" fn A1_Wait_handle(handle: usize) -> c_int {
    call("A1_Wait_handle", |world| Ok(world.wait(find(handle)?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Wait_handle_list(len: c_int, handles: *mut usize) -> c_int {
    call("A1_Wait_handle_list", |world| {
        // SAFETY: `a1.h` requires `handles` to be an array of `len` handles.
        let handles = unsafe { list("the list", handles, count("the count", len)?) }?;
        wait(world, handles.iter().copied().map(find))
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Wait_handle_all() -> c_int {
    call("A1_Wait_handle_all", |world| wait(world, HANDLES.live().flat_map(find).map(Ok)))
}

/// # Safety
///
/// `completed` is null, or points to an `int` that may be written.
unsafe fn test(world: &World, handle: usize, completed: *mut c_int) -> Result {
    // SAFETY: `completed` is null or writable, as the caller promises.
    let completed = unsafe { place("the place for the answer", completed) }?;
    let outcome = world.test(find(handle)?);
    // A handle that has an error has nothing left to count.
    *completed = outcome.unwrap_or(true).into();
    Ok(outcome.map(drop)?)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Test_handle(handle: usize, completed: *mut c_int) -> c_int {
    // SAFETY: `a1.h` requires that `completed` is null or points to a variable that the call may
    // write.
    call("A1_Test_handle", |world| unsafe { test(world, handle, completed) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Test_handle_list(
    len: c_int,
    handles: *mut usize,
    completed: *mut *mut c_int,
) -> c_int {
    // SAFETY: `a1.h` requires two arrays of `len` entries, and each answer's place to be writable.
    call("A1_Test_handle_list", |world| unsafe {
        let len = count("the count", len)?;
        let answers = list("the list of answers", completed, len)?;
        let mut pairs = list("the list", handles, len)?.iter().zip(answers);
        pairs.try_for_each(|(&handle, &completed)| test(world, handle, completed))
    })
}
