//! The return addresses on the calling thread's stack.
//!
//! Unwinding takes several microseconds. But a function that is at the same depth as before, with
//! the same return addresses in the same places above it, has the same callers.

#![expect(unsafe_code, reason = "calls the unwinder, and reads the stack")]

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use super::sites;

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

/// A function that is in a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Frame {
    /// The return address of that call.
    pub(super) address: usize,
    /// The function's stack pointer before it.
    top: usize,
}

/// The callers, the innermost first, each with whether it is the runtime's once that has been asked.
pub(super) struct Stack(Vec<(Frame, OnceCell<bool>)>);

impl Stack {
    #[inline(always)]
    pub(super) fn unwind() -> Self {
        unsafe extern "C" fn visit(frame: *mut c_void, data: *mut c_void) -> c_int {
            // SAFETY: the unwinder gives one of its frames, and passes on the pointer to the stack.
            let (Stack(frames), (address, top)) =
                unsafe { (&mut *data.cast(), (_Unwind_GetIP(frame), _Unwind_GetCFA(frame))) };
            frames.extend((address != 0).then(|| (Frame { address, top }, OnceCell::new())));
            if frames.len() < DEPTH { GO_ON } else { END_OF_STACK }
        }
        let mut stack = Self(Vec::new());
        // SAFETY: `visit` takes its pointer for a `Stack`, which outlives the call.
        unsafe { _Unwind_Backtrace(visit, (&raw mut stack).cast()) };
        stack
    }

    pub(super) fn addresses(&self) -> Box<[usize]> {
        self.0.iter().map(|(frame, _)| frame.address).collect()
    }

    /// The caller of the program's function whose frame has these bytes, if one has.
    pub(super) fn caller_of_owner(&self, bytes: &Range<u64>) -> Option<Frame> {
        let above = self.0.iter().position(|(frame, _)| frame.top as u64 > bytes.start)?;
        let ((owner, is_runtime), (caller, _)) = (&self.0[above.checked_sub(1)?], &self.0[above]);
        let is_runtime = *is_runtime.get_or_init(|| sites::is_runtime(owner.address));
        (!is_runtime && bytes.end <= caller.top as u64).then_some(*caller)
    }

    /// Whether `frame` was in the memory that these frames have now, and is not one of them.
    pub(super) fn lacks(&self, frame: Frame) -> bool {
        let is_within = |((first, _), (last, _)): (&(Frame, _), &(Frame, _))| {
            (first.top..=last.top).contains(&frame.top)
        };
        self.0.first().zip(self.0.last()).is_some_and(is_within)
            && self.0.iter().all(|(other, _)| *other != frame)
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
            && callers.all(|&(Frame { address, top }, _)| {
                let place = ptr::with_exposed_provenance::<usize>(top - size_of::<usize>());
                // SAFETY: it is the last word of a frame that is in use.
                unsafe { place.read_volatile() == address }
            })
    }
}
