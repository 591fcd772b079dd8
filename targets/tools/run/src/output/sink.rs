//! Writes to a file on a thread of its own, so that the caller never waits for the file's reader.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

/// A reader that takes nothing for this long has stalled.
const STALL: Duration = Duration::from_millis(500);
/// The most bytes in one write, so that a slow reader's progress shows.
const PIECE: usize = 64 << 10;

pub(super) struct Sink(Arc<Shared>);

struct Shared {
    file: BorrowedFd<'static>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: Vec<u8>,
    /// The bytes in the queue, and those that the thread has taken but not yet written.
    backlog: usize,
    /// When the file last took bytes, or the backlog began.
    progress: Instant,
    error: Option<Errno>,
    abandoned: bool,
}

impl Sink {
    pub(super) fn new(file: BorrowedFd<'static>) -> Self {
        let (queue, progress) = (Vec::new(), Instant::now());
        let state =
            Mutex::new(State { queue, backlog: 0, progress, error: None, abandoned: false });
        let shared = Arc::new(Shared { file, state, changed: Condvar::new() });
        let sink = Self(shared.clone());
        thread::spawn(move || {
            let Err(error) = shared.serve();
            shared.state().error = Some(error);
            shared.changed.notify_all();
        });
        sink
    }

    pub(super) fn write(&self, bytes: &[u8]) {
        let mut state = self.0.state();
        if bytes.is_empty() || state.is_closed() {
            return;
        }
        if state.backlog == 0 {
            state.progress = Instant::now();
        }
        state.queue.extend(bytes);
        state.backlog += bytes.len();
        self.0.changed.notify_all();
    }

    /// The bytes that still wait for the file.
    pub(super) fn backlog(&self) -> usize {
        self.0.state().waiting()
    }

    /// Why the file takes nothing more.
    pub(super) fn error(&self) -> Option<Errno> {
        self.0.state().error
    }

    /// Gives up on the reader: later bytes are dropped, so what it does get has no gap.
    pub(super) fn abandon(&self) {
        self.0.state().abandoned = true;
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.0.state().abandoned
    }

    /// Whether a write would wait now.
    pub(super) fn is_full(&self) -> bool {
        !self.0.await_room(Some(&Timespec::default()))
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.0.state().progress.elapsed() >= STALL && self.is_full()
    }

    /// Waits up to `timeout` for the backlog to go, and says whether it has.
    pub(super) fn await_empty(&self, timeout: Duration) -> bool {
        let wait = self.0.changed.wait_timeout_while(self.0.state(), timeout, |s| s.waiting() > 0);
        wait.unwrap_or_else(PoisonError::into_inner).0.waiting() == 0
    }
}

impl State {
    fn is_closed(&self) -> bool {
        self.abandoned || self.error.is_some()
    }

    fn waiting(&self) -> usize {
        if self.is_closed() { 0 } else { self.backlog }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn await_room(&self, timeout: Option<&Timespec>) -> bool {
        poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], timeout) != Ok(0)
    }

    /// The thread's work, which only an error ends.
    fn serve(&self) -> Result<std::convert::Infallible, Errno> {
        loop {
            let state = self.changed.wait_while(self.state(), |state| state.queue.is_empty());
            let batch = mem::take(&mut state.unwrap_or_else(PoisonError::into_inner).queue);
            let mut rest = &batch[..];
            while !rest.is_empty() {
                match rustix::io::write(self.file, &rest[..rest.len().min(PIECE)]) {
                    Ok(count) => {
                        rest = &rest[count..];
                        let mut state = self.state();
                        (state.backlog, state.progress) = (state.backlog - count, Instant::now());
                    }
                    // Whoever shares the file may have made it non-blocking.
                    Err(Errno::AGAIN | Errno::INTR) => _ = self.await_room(None),
                    Err(error) => return Err(error),
                }
            }
            self.changed.notify_all();
        }
    }
}
