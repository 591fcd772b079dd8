//! The recorders of a process: one, or in the simulator one for each node.

#![expect(unsafe_code, reason = "hears of exit and fork")]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use rangemap::RangeMap;

use super::Recorder;
use crate::Ring;
use crate::event::{Event, Extent, Kind, Rank};
use crate::stream::VARIABLE;

#[derive(Default)]
struct Process {
    /// It has the loads and stores of a C program until that joins a job.
    early: Recorder,
    ranks: BTreeMap<Rank, Recorder>,
    /// The rank that has each region, for the simulator.
    owners: RangeMap<u64, Rank>,
}

static PROCESS: LazyLock<Mutex<Process>> = LazyLock::new(Mutex::default);
static RING: LazyLock<Option<Ring>> = LazyLock::new(|| recording(open));
/// Whether this process is a rank's child, and so no rank. Relaxed: it is set while one thread runs.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_RECORDING: Cell<bool> = const { Cell::new(false) });

/// Whether the calling thread is in the recorder. It may have come from any load or store, also one in
/// the program's own `malloc` or in a signal handler, and so must not call `malloc`.
pub fn is_recording() -> bool {
    IS_RECORDING.get()
}

/// Runs `work` as a part of the recorder. Loads and stores of a signal handler that interrupts it are dropped.
pub fn recording<R>(work: impl FnOnce() -> R) -> R {
    let before = IS_RECORDING.replace(true);
    let result = work();
    IS_RECORDING.set(before);
    result
}

fn open() -> Option<Ring> {
    extern "C" fn at_exit() {
        flush();
    }
    extern "C" fn in_child() {
        IS_FORKED.store(true, Ordering::Relaxed);
    }
    let ring = Ring::map(std::env::var(VARIABLE).ok()?.parse().ok()?).ok()?;
    // SAFETY: both functions live as long as the process.
    unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(in_child));
    }
    Some(ring)
}

pub(super) fn ring() -> Option<&'static Ring> {
    RING.as_ref().filter(|_| !IS_FORKED.load(Ordering::Relaxed))
}

/// Gives `None` if nothing is checked, or in a signal handler that has interrupted the recorder.
fn lock<R>(access: impl FnOnce(&mut Process) -> Option<R>) -> Option<R> {
    if is_recording() || ring().is_none() {
        return None;
    }
    recording(|| access(&mut PROCESS.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Says that this process has `rank` in the job with this number.
pub fn join(rank: Rank, job: u16) {
    lock(|Process { early, ranks, .. }| {
        let recorder = ranks.entry(rank).or_insert_with(|| std::mem::take(early));
        (recorder.rank, recorder.announced) = (rank, 0);
        recorder.emit(Event::Join(job));
        Some(())
    });
}

/// Lends the recorder of `rank`, if the job is checked.
pub fn with<R>(rank: Rank, access: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    lock(|process| process.ranks.get_mut(&rank).map(access))
}

/// Lends the recorder of a C program's one rank.
pub fn with_own<R>(access: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    lock(|Process { early, ranks, .. }| Some(access(ranks.values_mut().next().unwrap_or(early))))
}

/// Notes a Rust program's load or store in a region, which it has made at the caller's line.
#[track_caller]
pub fn own_access(extent: Extent, kind: Kind) {
    let location = Location::caller();
    lock(|Process { ranks, owners, .. }| {
        let watches = |recorder: &Recorder| recorder.watched.contains(&extent.address);
        let known = owners.get(&extent.address).copied();
        let rank = known.filter(|rank| ranks.get(rank).is_some_and(watches)).or_else(|| {
            let recorder = ranks.values().find(|recorder| watches(recorder))?;
            owners.insert(recorder.watched.get(&extent.address)?.clone(), recorder.rank);
            Some(recorder.rank)
        })?;
        ranks.get_mut(&rank).map(|recorder| recorder.add(extent, kind, location))
    });
}

/// Tells the checker of the latest loads and stores. They may be why the process is about to end.
pub fn flush() {
    lock(|process| {
        process.ranks.values_mut().for_each(Recorder::flush);
        Some(())
    });
}
