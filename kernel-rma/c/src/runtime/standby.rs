//! A progress thread that sleeps until a peer's operations have gone unanswered.
//!
//! Only a rank itself can reach its private memory, and it serves requests only while it is in a call.
//! So that a put or a get there need not wait for the end of a computation, its origin wakes this thread:
//!
//! ```text
//! origin    has waited 0.1 ms for an answer: changes the target's word, and wakes it
//! standby   serves until no request has come for a while; sets the word, and sleeps on it
//! ```
//!
//! An origin asks again for as long as it waits, so a request may be missed.
//!
//! Invariant: the calls into the C library pass it only what its manual pages ask for.
#![expect(unsafe_code, reason = "calls the C library")]

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};
use core::time::Duration;
use core::{hint, iter, ptr};
use std::thread::{self, JoinHandle};

use kernel_rma::hal::{Device as _, STANDING_BY};
use kernel_rma_linux::without_signals;

use super::{Interface, Lock, World, life, now, platform, progress};

/// For how long after the last request it goes on polling.
const IDLE_TIME: Duration = Duration::from_micros(100);
/// The pauses between two polls, in which the program can take the context's lock.
const PAUSES: u32 = 16;
const STACK_BYTES: usize = 1 << 20;

static THREAD: Lock<Option<JoinHandle<()>>> = Lock::new(None);
/// SeqCst, like the word: the thread sees this before it sleeps, or `stop` sees that it does.
static STOPPING: AtomicBool = AtomicBool::new(false);
/// How many [`Hold`]s there are. The thread keeps the lock while it advances.
static HOLDS: Lock<usize> = Lock::new(0);

/// Keeps the thread from advancing, while an advance could call a function of the program's. A program
/// that has not asked for asynchronous progress does not expect that on another thread.
#[derive(Debug)]
#[non_exhaustive]
pub struct Hold;

/// A [`Hold`], until it is dropped.
pub fn hold() -> Hold {
    *HOLDS.lock() += 1;
    Hold
}

impl Drop for Hold {
    fn drop(&mut self) {
        *HOLDS.lock() -= 1;
    }
}

/// Starts the thread, unless it runs or `RMA_ASYNC_PROGRESS` is 0. Nor does a symmetric job get one,
/// since a thread takes memory from `malloc`. Without it, requests wait for the program's next call.
pub fn start(world: &'static World) {
    let mut thread = THREAD.lock();
    let Some(word) = world.node().device().progress_requests() else { return };
    if thread.is_some() || platform::is_zero("RMA_ASYNC_PROGRESS") || platform::symmetric() {
        return;
    }
    STOPPING.store(false, SeqCst);
    // A peer may begin to wait before the thread has run.
    word.store(STANDING_BY, SeqCst);
    let builder = thread::Builder::new().name("rma-standby".into()).stack_size(STACK_BYTES);
    *thread = without_signals(|| builder.spawn(|| run(world, word))).ok();
}

/// Ends the thread, if it runs.
pub(super) fn stop(world: &World) {
    if let Some(thread) = THREAD.lock().take() {
        STOPPING.store(true, SeqCst);
        world.node().device().request_progress(iter::once(world.rank()), true);
        // A panic there has ended the job.
        let _ = thread.join();
    }
}

fn run(world: &World, word: &AtomicU32) {
    platform::enter_task();
    loop {
        word.store(STANDING_BY, SeqCst);
        if STOPPING.load(SeqCst) {
            return word.store(0, SeqCst);
        }
        // SAFETY: the kernel only reads the word. A return for any other cause costs only a poll.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                word.as_ptr(),
                libc::FUTEX_WAIT,
                STANDING_BY,
                ptr::null::<()>(),
            )
        };
        let mut last_served = serve(world).then(now);
        while last_served.is_some_and(|last| now().since(last) < IDLE_TIME)
            && !STOPPING.load(SeqCst)
        {
            if serve(world) {
                last_served = Some(now());
            } else {
                (0..PAUSES).for_each(|_| hint::spin_loop());
            }
        }
    }
}

/// Advances if a request waits, and says whether that did any work. Messages alone are left in their
/// ring, so that a program which computes still holds their sender back.
fn serve(world: &World) -> bool {
    let holds = HOLDS.lock();
    // PAMI's collectives may call the program's functions too.
    *holds == 0
        && life::world(Interface::Pami).is_none()
        && world.context().try_lock(|context| context.has_requests()) == Some(true)
        && progress::advance_world(world)
}
