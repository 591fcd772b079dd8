//! Gives a forked child memory of its own in place of the job's, as if it had come from `malloc`.
//!
//! ```text
//! parent                                  child
//! makes a pipe, forks                     maps the segment again, privately
//! waits until the pipe is closed          copies the parent's arena and shared windows
//!                                         closes the pipe
//! ```
//!
//! The private mapping keeps the child's stores from the job. It would still show the job's later
//! stores, and the copy prevents that. `system`, `popen` and `posix_spawn` run no fork handlers, so
//! they pay nothing.
#![expect(unsafe_code, reason = "replaces mappings in a forked child")]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, OnceLock};
use std::{fs, ptr};

use super::files::slice_at;
use super::view::lock;
use super::{View, size};

/// The view of the job that this process has joined first.
static VIEW: OnceLock<&'static View> = OnceLock::new();

thread_local!(static FORKING: Cell<Option<Fork>> = const { Cell::new(None) });

/// A fork under way. The child may allocate nothing, so the parent prepares all that it needs.
struct Fork {
    view: &'static View,
    /// The offsets that the child copies. There are none if the machine has no room for them.
    copied: Vec<Range<usize>>,
    pipe: Option<(PipeReader, PipeWriter)>,
    _held: (MutexGuard<'static, BTreeMap<usize, usize>>, MutexGuard<'static, ()>),
}

/// Has every later `fork` detach its child from `view`.
pub(super) fn protect(view: &'static View) -> io::Result<()> {
    if VIEW.set(view).is_err() {
        return Ok(());
    }
    // SAFETY: the handlers stay loaded for as long as the process lives.
    match unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

extern "C" fn prepare() {
    // A child's memory is private already, so its own children need nothing.
    let Some(&view) = VIEW.get().filter(|view| !view.forked.load(Relaxed)) else { return };
    let borrowed = lock(&view.borrowed);
    let mut copied = vec![view.own.clone()];
    for (&start, &end) in borrowed.iter() {
        let pages = start / size::page() * size::page()..end.next_multiple_of(size::page());
        match copied.last_mut() {
            Some(last) if (last.start..=last.end).contains(&pages.start) => last.end = pages.end,
            _ => copied.push(pages),
        }
    }
    let filled = copied.iter().flat_map(|range| view.files.filled(range.clone()));
    // A copy must not drive the machine out of memory, even if several ranks fork at once.
    if filled.map(|range| range.len()).sum::<usize>() > available_memory() / 4 {
        copied.clear();
    }
    let pipe = io::pipe().ok();
    FORKING.set(Some(Fork { view, copied, pipe, _held: (borrowed, view.hold()) }));
}

extern "C" fn in_parent() {
    let Some(Fork { pipe, copied, _held: held, .. }) = FORKING.take() else { return };
    // The writer goes first, or another thread's child could inherit it. Freeing may need the locks.
    let reader = pipe.map(|(reader, _writer)| reader);
    drop(held);
    // Nothing is ever written: the read ends when the child closes its end, or dies.
    let _ = reader.map(|mut reader| reader.read_exact(&mut [0]));
    // In a symmetric job this list lies in the arena, where the child has been reading it.
    drop(copied);
}

extern "C" fn in_child() {
    let Some(Fork { view, copied, pipe: _pipe, _held }) = FORKING.take() else { return };
    view.forked.store(true, Relaxed);
    if copied.is_empty() {
        std::mem::forget(copied);
        return withhold(view);
    }
    for run in view.runs(0..view.files.bytes(), true) {
        // SAFETY: the view owns the run, whose contents stay the same. If the kernel refuses, the
        // run is read-only or gone, so a store still cannot reach the job.
        unsafe {
            let start = ptr::with_exposed_provenance_mut(view.base + run.start);
            libc::mprotect(start, run.len(), libc::PROT_READ);
            let _ = view.files.map(view.base, run, libc::MAP_PRIVATE | libc::MAP_FIXED);
        }
    }
    copied.iter().flat_map(|range| view.runs(range.clone(), true)).for_each(|run| copy(view, run));
    // In a symmetric C job, freeing takes a lock that one of the parent's other threads may hold.
    std::mem::forget(copied);
}

/// Takes the job's memory away from a child that has no copy, so that it cannot read wrong values.
fn withhold(view: &View) {
    const NOTE: &str = "kernel-rma: too little memory is free to copy the windows and arrays for \
                        a forked child. It can call exec, but will crash if it touches them.\n";
    // SAFETY: the text is readable. `write` takes no lock that another thread might have held.
    unsafe { libc::write(libc::STDERR_FILENO, NOTE.as_ptr().cast(), NOTE.len()) };
    for run in view.runs(0..view.files.bytes(), true) {
        let start = ptr::with_exposed_provenance_mut(view.base + run.start);
        // SAFETY: the view owns the run, and an access to it now faults instead of reading old data.
        unsafe { libc::mprotect(start, run.len(), libc::PROT_NONE) };
    }
}

/// Replaces a mapped run with anonymous memory that has the same contents.
fn copy(view: &View, run: Range<usize>) {
    let start = ptr::with_exposed_provenance_mut(view.base + run.start);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE;
    // SAFETY: the view owns the run, and the child's one thread is here until it is filled again.
    if unsafe { libc::mmap(start, run.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) }
        != start
    {
        return;
    }
    // SAFETY: the advice only keeps a core dump from filling in every page.
    unsafe { libc::madvise(start, run.len(), libc::MADV_DONTDUMP) };
    for filled in view.files.filled(run) {
        // SAFETY: the bytes lie in the new mapping, which nothing else uses meanwhile.
        let bytes = unsafe { slice_at(view.base + filled.start..view.base + filled.end).as_mut() };
        view.files
            .read(filled.start, bytes)
            .expect("a file in memory can be read up to its sealed end");
    }
}

/// The kernel's estimate of the bytes that programs can still take.
fn available_memory() -> usize {
    let text = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"));
    let kibibytes = line.and_then(|number| number.trim().parse::<usize>().ok());
    kibibytes.map_or_else(size::machine_memory, |kibibytes| kibibytes.saturating_mul(1024))
}
