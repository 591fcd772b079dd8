//! Segments: memory of the symmetric pool. All memory is open to the job, so none is registered.
#![expect(unsafe_code, reason = "exports C functions")]

use core::ffi::{c_int, c_void};

use super::arguments::{array, count, place};
use super::failure::{Failure, call};
use super::job::{self, CGroup};
use crate::runtime::heap::{self, Pool};

const CACHE_LINE: usize = 64;

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Alloc_segment(pointer: *mut *mut c_void, bytes: c_int) -> c_int {
    call("A1_Alloc_segment", |_| {
        // SAFETY: `a1.h` requires that `pointer` is null or points to a variable that the call may
        // write.
        let pointer = unsafe { place("the place for the pointer", pointer) }?;
        let block = heap::allocate(Pool::Symmetric, count("the size", bytes)?, CACHE_LINE)?;
        *pointer = block.as_ptr().cast();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Free_segment(pointer: *mut c_void) -> c_int {
    let wrong = Failure::Misuse("the pointer is not a segment's, or that is freed already");
    note!(crate::runtime::race::buffers::free(pointer.cast()));
    // SAFETY: the program is done with the segment.
    call("A1_Free_segment", |_| unsafe { heap::free(pointer.cast()) }.or(Err(wrong)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Exchange_segments(group: *const CGroup, pointers: *mut usize) -> c_int {
    call("A1_Exchange_segments", |world| {
        let mut pointers = array("the array of pointers", pointers, world.nodes() as usize)?;
        // SAFETY: `a1.h` requires an entry for each rank, and `array` has refused null.
        Ok(job::group(group)?.allgather_in_place(unsafe { pointers.as_mut() })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Release_segments(group: *const CGroup, _: *mut c_void) -> c_int {
    call("A1_Release_segments", |_| job::synchronise(job::group(group)?))
}
