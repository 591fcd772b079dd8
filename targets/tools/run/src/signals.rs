//! The signals that the launcher passes on to a job's nodes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kernel_rma_boot::handoff::SIGNALS;
use rustix::process::Signal;

/// In the order that [`SIGNALS`] gives.
pub(crate) const FORWARDED: [Signal; SIGNALS] =
    [Signal::INT, Signal::TERM, Signal::USR1, Signal::USR2];

/// The signals that have come for a job, and have not yet been passed on.
#[derive(Clone, Debug, Default)]
pub struct Signals([Arc<AtomicBool>; FORWARDED.len()]);

impl Signals {
    /// Has this process's `SIGINT`, `SIGTERM`, `SIGUSR1` and `SIGUSR2` go to the job from now on.
    ///
    /// # Errors
    ///
    /// The system refused a handler.
    pub fn catch(&self) -> io::Result<()> {
        for (signal, flag) in FORWARDED.iter().zip(&self.0) {
            signal_hook::flag::register(signal.as_raw(), flag.clone())?;
        }
        Ok(())
    }

    /// Takes the signals that have come.
    pub(crate) fn take(&self) -> impl Iterator<Item = Signal> {
        // Relaxed: the flag is all that the handler passes.
        let taken = self.0.iter().map(|flag| flag.swap(false, Ordering::Relaxed));
        FORWARDED.into_iter().zip(taken).filter_map(|(signal, came)| came.then_some(signal))
    }
}

/// Whether `signal` asks the job to end. What the others mean is for the program to say.
pub(crate) fn terminates(signal: Signal) -> bool {
    signal == Signal::INT || signal == Signal::TERM
}
