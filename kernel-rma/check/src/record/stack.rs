//! The return addresses on the calling thread's stack.
//!
//! Unwinding takes several microseconds. But a function that is at the same depth as before, with
//! the same return addresses in the same places above it, has the same callers.

#![expect(unsafe_code, reason = "calls the unwinder, and reads the stack")]

use std::ffi::{c_int, c_void};
use std::ptr;

/// Enough to reach the program's own frames through a debug build of the runtime.
const DEPTH: usize = 32;

/// The unwinder's answers, from the Itanium C++ ABI.
const GO_ON: c_int = 0;
const END_OF_STACK: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
}

/// For each caller, the innermost first: its return address, and its stack pointer before the call.
pub(super) struct Stack(Vec<(usize, usize)>);

impl Stack {
    #[inline(always)]
    pub(super) fn unwind() -> Self {
        unsafe extern "C" fn visit(frame: *mut c_void, data: *mut c_void) -> c_int {
            // SAFETY: the unwinder gives one of its frames, and passes on the pointer to the stack.
            let (Stack(frames), caller) =
                unsafe { (&mut *data.cast(), (_Unwind_GetIP(frame), _Unwind_GetCFA(frame))) };
            frames.extend(Some(caller).filter(|&(address, _)| address != 0));
            if frames.len() < DEPTH { GO_ON } else { END_OF_STACK }
        }
        let mut stack = Self(Vec::new());
        // SAFETY: `visit` takes its pointer for a `Stack`, which outlives the call.
        unsafe { _Unwind_Backtrace(visit, (&raw mut stack).cast()) };
        stack
    }

    pub(super) fn addresses(&self) -> Box<[usize]> {
        self.0.iter().map(|&(address, _)| address).collect()
    }

    /// Whether the thread has these callers now. Only x86-64 has a fixed place for return addresses.
    ///
    /// # Safety
    ///
    /// The calling function is the one that has unwound this stack, with its frame in the same place.
    #[inline(always)]
    pub(super) unsafe fn is_current(&self) -> bool {
        // The first is that function itself. Each match shows that the next frame is there too.
        let mut callers = self.0.iter().skip(1);
        cfg!(target_arch = "x86_64")
            && callers.all(|&(address, top)| {
                let place = ptr::with_exposed_provenance::<usize>(top - size_of::<usize>());
                // SAFETY: it is the last word of a frame that is in use.
                unsafe { place.read_volatile() == address }
            })
    }
}
