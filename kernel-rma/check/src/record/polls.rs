//! Each thread's latest poll. A poll is noted before its load, so another thread may send it too soon:
//! before the store that it then reads. Its own thread sends it again, once it has gone on.

use std::ptr;

use super::Run;
use super::sites::Caller;
use crate::event::{Extent, Kind};

#[derive(Default)]
pub(super) struct Polls(Vec<Poll>);

struct Poll {
    thread: usize,
    /// What its thread sends if another has sent the poll.
    again: Run,
    is_sent: bool,
}

impl Polls {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The calling thread has gone on to another load or store, or to an event.
    pub(super) fn resend(&mut self, runs: &mut Vec<Run>) {
        let sent = self.0.extract_if(.., |poll| poll.is_sent && poll.thread == thread());
        runs.extend(sent.map(|poll| poll.again));
    }

    pub(super) fn note(&mut self, extent: Extent, site: usize) {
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

/// A number that no other living thread has.
fn thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}
