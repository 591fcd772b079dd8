//! The slow path of a C program's loads and stores. The fast path is in `c/check`.
//!
//! Each instrumented instruction has a *slot* in its thread's table. An open slot holds rows of bytes
//! at equal distances, which that instruction goes on to extend without coming here. Every event
//! closes the slots of all threads, so no run reaches across a call that synchronises.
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
    /// If the row begins in memory that is not watched, where that memory ends, and else zero. Up to
    /// there the row may skip bytes, and is not recorded.
    limit: AtomicUsize,
    /// The distance between rows, or zero while there is one, and the length of all but the last.
    stride: AtomicUsize,
    row: AtomicUsize,
    /// The address of its first access, or with several rows the start of the first.
    first: AtomicUsize,
    /// The place of its run among the recorder's.
    run: AtomicUsize,
}

impl Slot {
    /// Opens it with one access, which may lie in a `gap` between watched ranges.
    fn open(&self, site: usize, extent: Extent, gap: Option<Range<u64>>, run: usize) {
        let (start, limit) = gap.map_or((extent.address, 0), |gap| (gap.start, gap.end));
        self.start.store(start as usize, Relaxed);
        self.end.store(extent.range().end as usize, Relaxed);
        self.limit.store(limit as usize, Relaxed);
        self.stride.store(0, Relaxed);
        self.first.store(extent.address as usize, Relaxed);
        self.run.store(run, Relaxed);
        self.site.store(site, Relaxed);
    }

    fn close(&self, runs: &mut [Run]) {
        if self.site.swap(0, Relaxed) != 0
            && let Some(Run { rows, last, .. }) = runs.get_mut(self.run.load(Relaxed))
        {
            let [end, start, stride, row, first, limit] =
                [&self.end, &self.start, &self.stride, &self.row, &self.first, &self.limit]
                    .map(|field| field.load(Acquire) as u64);
            if let Some(count) = start.saturating_sub(first).checked_div(stride) {
                *rows = Rows { first: Extent { address: first, len: row }, count, stride };
            }
            let address = start.max(limit);
            *last = Extent { address, len: end.saturating_sub(address) };
        }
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

/// The slots that may be open.
#[derive(Default)]
pub(super) struct Open(Vec<&'static Slot>);

impl Open {
    pub(super) fn close(&mut self, runs: &mut [Run]) {
        self.0.drain(..).for_each(|slot| slot.close(runs));
    }
}

/// Each thread's latest poll. A poll is noted before its load, so another thread may send it too soon:
/// before the store that it then reads. Its own thread sends it again, once it has gone on.
#[derive(Default)]
pub(super) struct Polls(Vec<Poll>);

struct Poll {
    thread: usize,
    /// What its thread sends if another has sent the poll.
    again: Run,
    is_sent: bool,
}

impl Polls {
    /// The calling thread has gone on to another load or store, or to an event.
    fn resend(&mut self, runs: &mut Vec<Run>) {
        let sent = self.0.extract_if(.., |poll| poll.is_sent && poll.thread == thread());
        runs.extend(sent.map(|poll| poll.again));
    }

    fn note(&mut self, extent: Extent, site: usize) {
        let again = Run::new(extent, Kind::Polled, Caller::Code(site));
        self.0.retain(|poll| poll.thread != thread());
        self.0.push(Poll { thread: thread(), again, is_sent: false });
    }

    /// The calling thread is about to send all `runs`.
    pub(super) fn sending(&mut self, runs: &mut Vec<Run>) {
        self.resend(runs);
        self.0.retain(|poll| poll.thread != thread());
        self.0.iter_mut().for_each(|poll| poll.is_sent = true);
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

/// A number that no other living thread has.
fn thread() -> usize {
    LIFE.with(|life| ptr::from_ref(life).addr())
}

/// Whether the calling thread's slots will be taken off the list as it ends. A `thread_local!` with a
/// destructor would call `malloc`.
fn may_open_slots() -> bool {
    extern "C" fn end(_: *mut c_void) {
        LIFE.set(Life::Ended);
        process::flush();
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
        slot.open(site, extent, Some(EVERYTHING), NO_RUN);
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
            return slot.open(site, extent, Some(EVERYTHING), NO_RUN);
        }
        self.make_room();
        self.polls.resend(&mut self.runs);
        let mut gap = None;
        if !self.watched.overlaps(&extent.range()) {
            let below = self.watched.overlapping(0..extent.address.max(1)).next_back();
            let above = self.watched.overlapping(extent.address..u64::MAX).next();
            gap = Some(below.map_or(0, |it| it.end)..above.map_or(EVERYTHING.end, |it| it.start));
        } else if kind == Kind::Poll {
            // What follows a poll must not join a run from before it.
            self.slots.close(&mut self.runs);
            self.polls.note(extent, site);
        } else if !is_plain {
            // Another rank may be polling this word, so the checker must know before it changes.
            self.runs.push(Run::new(extent, kind, Caller::Code(site)));
            return self.flush();
        }
        slot.open(site, extent, gap, self.runs.len());
        // The slot fills in the run's bytes as it closes.
        self.runs.push(Run::new(Extent { len: 0, ..extent }, kind, Caller::Code(site)));
        self.slots.0.push(slot);
    }
}
