//! A program that waits in a loop of its own, around a call that only tests.
//!
//! A long run of calls that find nothing leaves a note, as a blocking call does, for the report of a
//! hang. If the program also does nothing else between them, the note says that it is stalled, so
//! that the job fails if it waits for a rank that has left.

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use kernel_rma::Rank;
use kernel_rma::hal::atomic::AtomicU32;
use kernel_rma::hal::{Instant, WaitNote};

use super::{Lock, World, now, platform, progress};

/// How many calls that find nothing pass between two notes.
const CALLS_PER_NOTE: u32 = 64;
/// A program that takes longer than this from one call to the next has other things to do.
const TIGHT_LOOP: Duration = Duration::from_micros(platform::by_platform(5, 50));

/// Watches the calls of one loop.
#[derive(Default)]
pub struct Polling {
    /// The calls that have found nothing since one last did. Relaxed: only the note depends on it.
    calls: AtomicU32,
    times: Lock<Times>,
}

/// All in nanoseconds.
#[derive(Default)]
struct Times {
    /// When the last note was written, and how long before that the one before.
    noted: u64,
    period: u64,
    stalled: u64,
}

/// Runs a call that only tests, such as `MPI_Test`. `look` says whether it has found what it tests for.
#[cfg(feature = "mpi")]
#[inline]
pub fn test(world: &World, look: impl FnOnce() -> bool) -> bool {
    static TESTS: Polling = Polling::new();
    TESTS.enter();
    progress::advance_all(world);
    let found = look();
    // Virtual time passes only when a rank says that it waits.
    if cfg!(feature = "sim") && !found {
        platform::give_way();
    }
    TESTS.leave(world, super::calling::current().unwrap_or("a test"), found, || None);
    found
}

impl Polling {
    /// A loop that has not begun.
    pub const fn new() -> Self {
        Self {
            calls: AtomicU32::new(0),
            times: Lock::new(Times { noted: 0, period: 0, stalled: 0 }),
        }
    }

    /// Comes at the start of each call.
    #[inline]
    pub fn enter(&self) {
        let calls = self.calls.load(Relaxed);
        if calls > 0 && calls.is_multiple_of(CALLS_PER_NOTE) {
            self.time_the_gap();
        }
    }

    /// Such a loop may have an end of its own, so it gets twice as long as a blocking call.
    #[cold]
    fn time_the_gap(&self) {
        let mut times = self.times.lock();
        if now().since(Instant(times.noted)) < TIGHT_LOOP {
            times.stalled += times.period / 2;
        }
    }

    /// Comes at the end of each call. `peer` names whom it waits for, if it has `found` nothing.
    #[inline]
    pub fn leave(
        &self,
        world: &World,
        call: &str,
        found: bool,
        peer: impl FnOnce() -> Option<Rank>,
    ) {
        let before = self.calls.load(Relaxed);
        if !found {
            self.calls.store(before.wrapping_add(1), Relaxed);
            if before % CALLS_PER_NOTE == CALLS_PER_NOTE - 1 {
                self.write_note(world, WaitNote::new(call, peer()), before < CALLS_PER_NOTE);
            }
        } else if before > 0 {
            self.calls.store(0, Relaxed);
            if before >= CALLS_PER_NOTE {
                world.node().note_wait(WaitNote::NONE);
            }
        }
    }

    #[cold]
    fn write_note(&self, world: &World, note: WaitNote, first: bool) {
        // The loop is a long wait like any other.
        #[cfg(not(target_os = "none"))]
        {
            super::calling::waiting();
            if !first {
                world.context().try_lock(|context| context.request_progress(None, true));
            }
        }
        let restarts = first || progress::advance_world(world);
        let mut times = self.times.lock();
        let stalled = if restarts { 0 } else { times.stalled };
        world.node().note_wait(note.stalled(Instant(0), Instant(stalled), false));
        let Instant(noted) = now();
        *times = Times { noted, period: if restarts { 0 } else { noted - times.noted }, stalled };
    }
}
