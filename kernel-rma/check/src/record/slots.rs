//! The slow path of a C program's loads and stores. The fast path is in `c/check/instrument.c`.
//!
//! Each instrumented instruction has a *slot* in its thread's table. An open slot holds rows of bytes
//! at equal distances, which that instruction goes on to extend without coming here. Every event
//! closes the slots of all threads, so no run reaches across a call that synchronises.
//!
//! Invariant: a slot is on a recorder's list only while its thread lives.

#![expect(unsafe_code, reason = "shares slots with instrumented C code")]

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::sites::Caller;
use super::{Recorder, Run, process};
use crate::event::{Extent, Kind};

/// `struct slot` in C. Its thread stores `start` before `end`, and `close` loads them
/// the other way round. All else is relaxed: the program orders those of its threads' accesses that
/// matter, and the recorder's lock orders the rest.
#[repr(C)]
pub struct Slot {
    /// The return address of the instruction, or zero while the slot is closed.
    site: AtomicUsize,
    /// The bounds of the last row.
    start: AtomicUsize,
    end: AtomicUsize,
    /// The distance between rows, or zero while there is one, and the length of all but the last.
    stride: AtomicUsize,
    row: AtomicUsize,
    /// The place of its run among the recorder's.
    run: AtomicUsize,
}

impl Slot {
    fn open(&self, site: usize, covered: Range<u64>, run: usize) {
        self.start.store(covered.start as usize, Relaxed);
        self.end.store(covered.end as usize, Relaxed);
        self.stride.store(0, Relaxed);
        self.run.store(run, Relaxed);
        self.site.store(site, Relaxed);
    }

    fn close(&self, runs: &mut [Run]) {
        if self.site.swap(0, Relaxed) != 0
            && let Some(Run { rows, last, .. }) = runs.get_mut(self.run.load(Relaxed))
        {
            let (end, start) = (self.end.load(Acquire) as u64, self.start.load(Relaxed) as u64);
            if let stride @ 1.. = self.stride.load(Relaxed) as u64 {
                (rows.count, rows.stride) = ((start - rows.first.address) / stride, stride);
                last.address = start;
            }
            last.len = end.saturating_sub(last.address);
        }
    }

    /// Adds `extent` to the slot's one row if it lies just below that, or else as a second row if
    /// it lies above. Says whether it has.
    fn grow(&self, run: &mut Run, extent: Extent) -> bool {
        let (start, end) = (self.start.load(Relaxed), self.end.load(Relaxed));
        let (first, behind) = (extent.address as usize, extent.range().end as usize);
        if self.stride.load(Relaxed) != 0 || run.last.address != start as u64 {
            return false;
        } else if behind == start {
            run.last.address = extent.address;
            self.start.store(first, Relaxed);
        } else if first > end {
            run.rows.first = Extent { address: start as u64, len: (end - start) as u64 };
            self.stride.store(first - start, Relaxed);
            self.row.store(end - start, Relaxed);
            self.start.store(first, Relaxed);
            self.end.store(behind, Relaxed);
        } else if first >= start {
            self.end.store(behind.max(end), Relaxed);
        }
        behind == start || first >= start
    }
}

/// The slots that may be open.
#[derive(Default)]
pub(super) struct Open(Vec<&'static Slot>);

impl Open {
    pub(super) fn close(&mut self, runs: &mut [Run]) {
        self.0.drain(..).for_each(|slot| slot.close(runs));
    }
}

/// Takes a thread's slots off the list as it ends.
struct Thread;

impl Drop for Thread {
    fn drop(&mut self) {
        close_all();
    }
}

thread_local! {
    static THREAD: Thread = const { Thread };
    static IS_UNWATCHED: Cell<bool> = const { Cell::new(false) };
}

/// What a slot covers when its accesses do not matter. `instrument.c` compares signed numbers.
const EVERYTHING: Range<u64> = 0..isize::MAX as u64;
/// In place of a run: the slot has none.
const NO_RUN: usize = usize::MAX;

/// Calls a function of the program's that works on an operation's behalf, such as a reduction.
/// Its loads and stores are those of the operation, and are not recorded again.
pub fn unwatched<R>(function: impl FnOnce() -> R) -> R {
    close_all();
    let before = IS_UNWATCHED.replace(true);
    let result = function();
    IS_UNWATCHED.set(before);
    close_all();
    result
}

fn close_all() {
    process::with_own(|recorder| recorder.slots.close(&mut recorder.runs));
}

/// Notes an access that neither its instruction's own slot nor a spare one covers, and opens one of
/// them for those that follow.
///
/// # Safety
///
/// Both stay in place until the calling thread's thread-local values have been dropped.
pub unsafe fn access(slots: [&'static Slot; 2], site: usize, extent: Extent, kind: Kind) {
    if process::pipe().is_none() {
        slots[0].open(site, EVERYTHING, NO_RUN);
    } else if extent.len > 0 && THREAD.try_with(|_| ()).is_ok() {
        process::with_own(|recorder| recorder.begin_run(slots, site, extent, kind));
    }
}

impl Recorder {
    fn begin_run(
        &mut self,
        [own, spare]: [&'static Slot; 2],
        site: usize,
        extent: Extent,
        kind: Kind,
    ) {
        let (is_plain, is_watched) =
            (matches!(kind, Kind::Read | Kind::Write), self.watched.overlaps(&extent.range()));
        let is_open = own.site.load(Relaxed) == site;
        let run = self.runs.get_mut(own.run.load(Relaxed));
        if is_plain && is_watched && is_open && run.is_some_and(|run| own.grow(run, extent)) {
            return;
        }
        // An instruction that leaves a row so soon will probably come back to it.
        let row = own.end.load(Relaxed).wrapping_sub(own.start.load(Relaxed)) as u64;
        let slot = if is_plain && is_open && row <= 2 * extent.len { spare } else { own };
        slot.close(&mut self.runs);
        if IS_UNWATCHED.get() {
            self.slots.0.push(slot);
            return slot.open(site, EVERYTHING, NO_RUN);
        }
        self.make_room();
        let (mut covered, mut first) = (extent.range(), extent);
        if !is_watched {
            // The slot covers the gap between two watched ranges, and its run begins behind that gap.
            let below = self.watched.overlapping(0..extent.address.max(1)).next_back();
            let above = self.watched.overlapping(extent.address..u64::MAX).next();
            covered = below.map_or(0, |it| it.end)..above.map_or(EVERYTHING.end, |it| it.start);
            first = Extent { address: covered.end, len: 0 };
        } else if kind == Kind::Poll {
            // What follows a poll must not join a run from before it.
            self.slots.close(&mut self.runs);
        } else if !is_plain {
            // Another rank may be polling this word, so the checker must know before it changes.
            self.runs.push(Run::new(extent, kind, Caller::Code(site)));
            return self.flush();
        }
        slot.open(site, covered, self.runs.len());
        self.runs.push(Run::new(first, kind, Caller::Code(site)));
        self.slots.0.push(slot);
    }
}
