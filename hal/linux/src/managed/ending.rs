//! How a rank leaves a process manager's job, and how it ends one that has lost a rank.
//!
//! ```text
//! status 0, or any after finalising   retire, barrier, finalize: no rank takes unsent data with it
//! else                                abort, with the status
//! ```
#![expect(unsafe_code, reason = "makes system calls")]

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{process, thread};

use super::guardian::{self, Duty};
use super::pmi::{Offer, Pmi};

/// Waits are counted in steps, so that the time for which a job is suspended does not count.
const STEP: Duration = Duration::from_millis(10);
/// The steps for which a loss waits: its peer may have failed with a better cause, or just finished.
const GRACE: u32 = 200;

/// The manager, and the process that talks to it.
static MANAGER: OnceLock<(Pmi, u32)> = OnceLock::new();
static RETIRE: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
/// Whether every rank has reached its exit. Relaxed: it guards no data.
static FINISHED: AtomicBool = AtomicBool::new(false);
/// Whether this rank has met all others at the end of the job. Relaxed: it guards no data.
static FINALISED: AtomicBool = AtomicBool::new(false);

/// Hears with each of the rank's notes whether that says that it has finalised.
pub(crate) fn note_finalised(finalised: bool) {
    if FINALISED.load(Relaxed) != finalised {
        FINALISED.store(finalised, Relaxed);
        guardian::assign(if finalised { Duty::Finalise } else { Duty::Abort });
    }
}

pub(super) fn manager(offer: Offer) -> io::Result<&'static Pmi> {
    if MANAGER.get().is_some() {
        return Err(io::Error::other("this process has joined its job before"));
    }
    let pmi = (offer.connect)()?;
    Ok(&MANAGER.get_or_init(|| (pmi, process::id())).0)
}

/// Has [`finish`] call `retire`, so that no peer waits for this rank meanwhile.
pub(super) fn before_barrier(retire: impl Fn() + Send + Sync + 'static) {
    RETIRE.get_or_init(|| Box::new(retire));
}

/// Tells the process manager, if there is one, that this process is about to exit with `status`.
///
/// With 0, or after finalising, it waits until every rank has got there, and ends the process with
/// status 1 if the manager has gone. Otherwise it ends the whole job.
pub fn finish(status: u8) {
    let Some((pmi, _)) = MANAGER.get().filter(|it| it.1 == process::id()) else { return };
    if FINISHED.load(Relaxed) {
        return;
    }
    if status != 0 && !FINALISED.load(Relaxed) {
        return abort(pmi, status);
    }
    guardian::assign(Duty::Released);
    RETIRE.get().inspect(|retire| retire());
    let met = pmi.barrier().inspect(|()| FINISHED.store(true, Relaxed));
    met.and_then(|()| pmi.finalize()).unwrap_or_else(|error| fail(pmi, error));
}

fn abort(pmi: &Pmi, status: u8) {
    guardian::assign(Duty::Released);
    // The manager kills at once, and drops the output that it has not read.
    wait(GRACE / 2, || [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().all(is_read));
    // A manager that has gone needs no telling.
    let _ = pmi.abort(status);
}

/// Ends the job, unless it has finished. It is for a background thread.
pub(super) fn lose(pmi: &Pmi, cause: impl Display) -> ! {
    if !wait(GRACE, || FINISHED.load(Relaxed)) {
        fail(pmi, cause);
    }
    loop {
        thread::park();
    }
}

/// Prints the cause, and ends the job.
pub(super) fn fail(pmi: &Pmi, cause: impl Display) -> ! {
    // One write keeps the line whole. There is nowhere to report a failure.
    let _ = io::stderr().write_all(format!("rank {}: {cause}\n", pmi.rank).as_bytes());
    abort(pmi, 1);
    // SAFETY: the call touches no memory.
    unsafe { libc::_exit(1) }
}

/// Says whether `done` has come to hold within `steps`.
fn wait(steps: u32, done: impl Fn() -> bool) -> bool {
    (0..steps).take_while(|_| !done()).for_each(|_| thread::sleep(STEP));
    done()
}

/// Whether nothing waits in the pipe `descriptor`, if it is one.
fn is_read(descriptor: libc::c_int) -> bool {
    let mut unread: libc::c_int = 0;
    // SAFETY: `FIONREAD` writes one `int`. A failure leaves the count at zero.
    unsafe { libc::ioctl(descriptor, libc::FIONREAD, &raw mut unread) };
    unread == 0
}
