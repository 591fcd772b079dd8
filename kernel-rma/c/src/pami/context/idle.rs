//! The note for a report of a hang. A PAMI program waits in a loop of its own, so a long run of
//! advances that find nothing counts as a wait.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicU32;

use kernel_rma::hal::{Device as _, WaitNote};

use super::Context;

/// How many such calls pass between two notes.
const CALLS_PER_NOTE: u32 = 64;

/// The calls that have found nothing since one last did. Relaxed: only the note depends on it.
#[derive(Default)]
pub(super) struct Idleness(AtomicU32);

impl Context {
    /// Counts an advance by the program.
    #[inline]
    pub(super) fn note_advance(&self, call: &'static str, happened: bool) {
        let (Idleness(calls), before) = (&self.idleness, self.idleness.0.load(Relaxed));
        if !happened {
            calls.store(before.wrapping_add(1), Relaxed);
            if before % CALLS_PER_NOTE == CALLS_PER_NOTE - 1 {
                self.write_note(call);
            }
        } else if before > 0 {
            calls.store(0, Relaxed);
            if before >= CALLS_PER_NOTE {
                self.world.node().device().note_wait(&WaitNote::NONE);
            }
        }
    }

    #[cold]
    fn write_note(&self, call: &'static str) {
        let own = self.gate.enter(|port, _| port.longest_awaited());
        let peer = own.or_else(|| self.world.context().try_lock(|core| core.longest_awaited())?);
        self.world.node().device().note_wait(&WaitNote::new(call, peer));
    }
}
