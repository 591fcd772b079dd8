//! Posted work: a stack that is linked through the program's own objects, so that it is never full.
//!
//! Invariant: an object on the stack is valid and is used by nothing else, as the interface asks. Its
//! poster writes it before the push, and whoever has taken the whole stack has it alone.
#![expect(unsafe_code, reason = "links the program's objects, and calls their functions")]

use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use kernel_rma::hal::atomic::AtomicPtr;

use kernel_rma::hal::{ContextSet, Device as _};

use super::{core_id, find};
use crate::pami::status::{Status, answer, given};

type Function = unsafe extern "C" fn(usize, usize) -> Status;

/// The start of a `pami_work_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Item {
    next: *mut Item,
    function: Function,
    cookie: usize,
}

#[derive(Default)]
pub(super) struct Posts(AtomicPtr<Item>);

impl Posts {
    /// # Safety
    ///
    /// `item` stays valid, and nothing else uses it, until its function has finished.
    unsafe fn push(&self, item: NonNull<Item>, function: Function, cookie: usize) {
        // Release: pairs with the swap in `run`.
        _ = self.0.fetch_update(Release, Relaxed, |next| {
            // SAFETY: `push` requires a valid item that nothing else uses, and it is not yet on the
            // stack.
            unsafe { item.write(Item { next, function, cookie }) };
            Some(item.as_ptr())
        });
    }

    pub(super) fn clear(&self) {
        // Relaxed: no item is read.
        self.0.store(ptr::null_mut(), Relaxed);
    }

    /// Gives each item one turn, the oldest first, and says whether any has finished.
    #[inline]
    pub(super) fn run(&self, context: usize) -> bool {
        // Relaxed: only a hint.
        if self.0.load(Relaxed).is_null() {
            return false;
        }
        // Acquire: pairs with `push`.
        let (mut newest, mut oldest) = (self.0.swap(ptr::null_mut(), Acquire), ptr::null_mut());
        let mut finished = false;
        // SAFETY: this thread has taken the whole stack, so it alone has the items. Each is read
        // before its function can give it away.
        unsafe {
            while let Some(item) = newest.as_mut() {
                (newest, item.next, oldest) = (item.next, oldest, newest);
            }
            while let Some(item) = NonNull::new(oldest) {
                let Item { next, function, cookie } = item.read();
                oldest = next;
                match function(context, cookie) {
                    Status::AGAIN => self.push(item, function, cookie),
                    _ => finished = true,
                }
            }
        }
        finished
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Context_post(
    context: usize,
    work: Option<NonNull<Item>>,
    function: Option<Function>,
    cookie: usize,
) -> Status {
    answer("PAMI_Context_post", || {
        let context = find(context)?;
        // SAFETY: PAMI has the program leave a posted work object alone until its function has
        // finished.
        unsafe { context.posts.push(given(work)?, given(function)?, cookie) };
        let device = context.world.node().device();
        // Only then can whoever advances it be asleep.
        if context.background.is_enabled() || device.spins() == 0 {
            let own = ContextSet::only(core_id(context.slot, context.offset));
            device.wake(context.world.rank(), own);
        }
        Ok(())
    })
}
