//! The slow path of a C program's loads and stores. The fast path is in `c/check`.
//!
//! Each instrumented instruction has a *slot* in its thread's table. An open slot holds rows of bytes
//! at equal distances, which that instruction goes on to extend without coming here. Every event
//! closes the slots of all threads, so no run reaches across a call that synchronises. Only a slot in a
//! *gap*, which is memory that is not watched, may stay open, since it has nothing to report.
//!
//! Invariant: a slot is on a recorder's list only while its thread lives.

#![expect(unsafe_code, reason = "shares slots with instrumented C code")]

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::sites::Caller;
use super::{Recorder, Run, process};
use crate::event::{Extent, Kind, Rows};

/// `struct slot` in C. Its thread stores `stride`, `start` and `end` in this order, each with release,
/// and `close` loads them the other way round. All else is relaxed: the program orders those of its
/// threads' accesses that matter, and the recorder's lock orders the rest.
#[repr(C)]
pub struct Slot {
    /// The return address of the instruction, or zero while the slot is closed.
    site: AtomicUsize,
    /// The bounds of the last row.
    start: AtomicUsize,
    end: AtomicUsize,
    /// If the row begins in a gap, where that gap ends, and else zero. Up to there the row may skip
    /// bytes, and is not recorded.
    limit: AtomicUsize,
    /// The distance between rows, or zero while there is one, and the length of all but the last.
    stride: AtomicUsize,
    row: AtomicUsize,
    /// The address of its first access, or with several rows the start of the first.
    first: AtomicUsize,
    /// The place of its run among the recorder's. In a gap it has none yet, and this says whether it stores.
    run: AtomicUsize,
}

impl Slot {
    /// Opens it with one access, for the run at this place.
    fn open(&self, site: usize, extent: Extent, run: usize) {
        self.fill(site, extent, extent.address..0, run);
    }

    /// Opens it with one access that lies in `gap`.
    fn open_in_gap(&self, site: usize, extent: Extent, gap: Range<u64>, kind: Kind) {
        self.fill(site, extent, gap, kind.writes().into());
    }

    fn fill(
        &self,
        site: usize,
        extent: Extent,
        Range { start, end: limit }: Range<u64>,
        run: usize,
    ) {
        self.start.store(start as usize, Relaxed);
        self.end.store(extent.range().end as usize, Relaxed);
        self.limit.store(limit as usize, Relaxed);
        self.stride.store(0, Relaxed);
        self.first.store(extent.address as usize, Relaxed);
        self.run.store(run, Relaxed);
        self.site.store(site, Relaxed);
    }

    fn close(&self, runs: &mut Vec<Run>) {
        // Only the holder of the recorder's lock changes `site`.
        let (site, run) = (self.site.load(Relaxed), self.run.load(Relaxed));
        if site == 0 {
            return;
        }
        self.site.store(0, Relaxed);
        let [end, start, stride, row, first, limit] =
            [&self.end, &self.start, &self.stride, &self.row, &self.first, &self.limit]
                .map(|field| field.load(Acquire) as u64);
        if limit == 0 {
            let Some(Run { rows, last, .. }) = runs.get_mut(run) else { return };
            if let Some(count) = start.saturating_sub(first).checked_div(stride) {
                *rows = Rows { first: Extent { address: first, len: row }, count, stride };
            }
            *last = Extent { address: start, len: end.saturating_sub(start) };
        } else if end > limit {
            let kind = if run == 0 { Kind::Read } else { Kind::Write };
            runs.push(Run::new(
                Extent { address: limit, len: end - limit },
                kind,
                Caller::Code(site),
            ));
        }
    }

    /// Whether it is open, and has touched nothing outside a gap.
    fn is_in_gap(&self) -> bool {
        self.site.load(Relaxed) != 0 && self.end.load(Relaxed) <= self.limit.load(Relaxed)
    }

    /// Whether it is open, with a few rows of no more than two accesses of `len` bytes.
    fn has_just_begun(&self, len: u64) -> bool {
        let [site, start, end, limit, stride, first] =
            [&self.site, &self.start, &self.end, &self.limit, &self.stride, &self.first]
                .map(|field| field.load(Relaxed) as u64);
        let row = end.wrapping_sub(if limit == 0 { start } else { first });
        let rows = start.saturating_sub(first).checked_div(stride).unwrap_or(0);
        site != 0 && row <= 2 * len && rows < FEW_ROWS
    }
}

/// An instruction's spare slots can follow so many rows side by side. With more, it walks columns.
const FEW_ROWS: u64 = 15;

/// So many slots may stay open in gaps. Each event has to look at them.
const MOST_KEPT: usize = 32;

/// The slots that may be open.
#[derive(Default)]
pub(super) struct Open(Vec<&'static Slot>);

impl Open {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn close(&mut self, runs: &mut Vec<Run>) {
        self.0.drain(..).for_each(|slot| slot.close(runs));
    }

    /// Closes all that have touched watched memory. Some others stay open, which saves opening them again.
    pub(super) fn close_watched(&mut self, runs: &mut Vec<Run>) {
        self.0.extract_if(.., |slot| !slot.is_in_gap()).for_each(|slot| slot.close(runs));
        if self.0.len() > MOST_KEPT {
            self.close(runs);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    New,
    Running,
    Ended,
}

thread_local! {
    static LIFE: Cell<Life> = const { Cell::new(Life::New) };
    static IS_UNWATCHED: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling thread's slots will be taken off the list as it ends. A `thread_local!` with a
/// destructor would call `malloc`.
fn may_open_slots() -> bool {
    extern "C" fn end(_: *mut c_void) {
        LIFE.set(Life::Ended);
        process::flush();
        // A flush leaves some slots open, and all of them before the process has joined its job.
        close_all();
    }
    static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the call fills `key` in, and `end` lives as long as the process.
        let failure = unsafe { libc::pthread_key_create(&raw mut key, Some(end)) };
        assert_eq!(failure, 0, "the race checker has found no free key for threads");
        key
    });
    if LIFE.get() == Life::New {
        LIFE.set(Life::Running);
        // SAFETY: the key is valid, and `end` does not read the value.
        process::recording(|| unsafe { libc::pthread_setspecific(*KEY, ptr::dangling()) });
    }
    LIFE.get() == Life::Running
}

/// The gap that a slot has when its accesses do not matter.
const EVERYTHING: Range<u64> = 0..usize::MAX as u64;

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

/// Whether the calling thread is in such a function.
pub fn is_unwatched() -> bool {
    IS_UNWATCHED.get()
}

fn close_all() {
    process::with_own(|recorder| recorder.slots.close(&mut recorder.runs));
}

/// Notes an access that neither its instruction's own slot nor a spare one covers, and opens one of
/// them for those that follow.
///
/// # Safety
///
/// Both stay in place until the calling thread's destructors have run.
pub unsafe fn access(slots: [&'static Slot; 2], site: usize, extent: Extent, kind: Kind) {
    if process::is_recording() {
        return;
    }
    if process::ring().is_none() {
        let [own, spare] = slots;
        let slot = if own.has_just_begun(extent.len) { spare } else { own };
        slot.open_in_gap(site, extent, EVERYTHING, kind);
    } else if extent.len > 0 && may_open_slots() {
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
        let is_plain = matches!(kind, Kind::Read | Kind::Write);
        // A row that is left so soon, for another or for another instruction's, will probably go on.
        let slot = if is_plain && own.has_just_begun(extent.len) { spare } else { own };
        slot.close(&mut self.runs);
        if IS_UNWATCHED.get() {
            self.slots.0.push(slot);
            return slot.open_in_gap(site, extent, EVERYTHING, kind);
        }
        self.make_room();
        self.polls.resend(&mut self.runs);
        if !self.watched.overlaps(&extent.range()) {
            let below = self.watched.overlapping(0..extent.address.max(1)).next_back();
            let above = self.watched.overlapping(extent.address..u64::MAX).next();
            let gap = below.map_or(0, |it| it.end)..above.map_or(EVERYTHING.end, |it| it.start);
            self.slots.0.push(slot);
            return slot.open_in_gap(site, extent, gap, kind);
        }
        if !is_plain {
            // A run must lie wholly before a poll or a signal, or wholly after it.
            self.slots.close_watched(&mut self.runs);
            if kind != Kind::Poll {
                // Another rank may be polling this word, so the checker must know before it changes.
                self.runs.push(Run::new(extent, kind, Caller::Code(site)));
                return self.flush();
            }
            self.polls.note(extent, site);
        }
        slot.open(site, extent, self.runs.len());
        // The slot fills in the run's bytes as it closes.
        self.runs.push(Run::new(Extent { len: 0, ..extent }, kind, Caller::Code(site)));
        self.slots.0.push(slot);
    }
}
