//! A rank's side of the checker. It does nothing unless `rma-run --check` has started the process.

mod frames;
mod polls;
mod process;
mod sites;
pub mod slots;
mod stack;

use std::ops::Range;
use std::panic::Location;

use rangemap::RangeSet;
use rustc_hash::FxHashSet;

pub use process::{flush, is_recording, join, own_access, recording, with, with_own};
use sites::{Caller, Sites};

use crate::event::{
    Access, Bytes, Delivery, Event, Extent, Kind, Operation, Rank, Rows, SiteNumber, Token,
};
use crate::stream;

/// Loads and stores wait for the rank's next event, unless there are this many runs of them.
const MOST_RUNS: usize = 1024;
/// How many of the latest runs a load or store of a Rust program may extend.
const RECENT_RUNS: usize = 8;

/// Loads or stores from one site, which the checker has yet to hear of.
struct Run {
    rows: Rows,
    /// The next row behind those, which may be shorter or longer than they are, or empty.
    last: Extent,
    kind: Kind,
    caller: Caller,
}

impl Run {
    fn new(extent: Extent, kind: Kind, caller: Caller) -> Self {
        Self { rows: Rows { count: 0, ..extent.into() }, last: extent, kind, caller }
    }
}

/// Writes the events of one rank.
#[derive(Default)]
pub struct Recorder {
    rank: Rank,
    sites: Sites,
    /// The memory that a peer or an operation has ever used. Only there can a load or store race.
    watched: RangeSet<u64>,
    /// The loads and stores since the last event, in the order in which their runs began.
    runs: Vec<Run>,
    slots: slots::Open,
    polls: polls::Polls,
    lent: frames::Lent,
    /// The tokens that stand for something. Observing any other is no event.
    tokens: FxHashSet<Token>,
    batch: Vec<u8>,
    /// Whether the program is in the condition of a wait, where every load is a poll.
    pub is_polling: bool,
    /// Whether the program is in a call whose put is a flag.
    pub is_flagging: bool,
    /// Whether it is a C program, whose interfaces promise no order among collectives in progress.
    pub is_c: bool,
    /// A bit for each context whose oldest active message has been announced to the checker.
    pub announced: u32,
}

impl Recorder {
    /// The site of the call that is under way.
    pub fn site(&mut self) -> SiteNumber {
        self.sites.here(&mut self.batch).1
    }

    /// Tells the checker of an event, after all loads and stores that came before it.
    pub fn emit(&mut self, event: Event) {
        if let Event::Observe(token) | Event::Forget(token) = &event
            && !self.tokens.remove(token)
        {
            return;
        }
        if self.is_c {
            self.follow_frames(&event);
        }
        self.encode_runs();
        self.follow(&event);
        stream::encode(&event, &mut self.batch);
        self.write();
    }

    /// Whether an access to these bytes of the rank's own could race.
    pub fn watches(&self, bytes: &Bytes) -> bool {
        bytes.bounds().is_some_and(|bounds| !bounds.is_empty() && self.watched.overlaps(&bounds))
    }

    /// Keeps up the sets of tokens and of watched memory.
    fn follow(&mut self, event: &Event) {
        match event {
            Event::Open(_, extent, _) | Event::Map(extent, ..) => self.watch(extent.range()),
            Event::Start(operation) => {
                let Operation { source, sink, local, remote, .. } = &**operation;
                let outside = source.iter().chain(sink).filter(|bytes| bytes.key.is_none());
                outside.filter_map(|bytes| bytes.bounds()).for_each(|bounds| self.watch(bounds));
                self.tokens.extend(local.iter().chain(remote));
            }
            Event::Flush(.., Some(token))
            | Event::Link(_, token)
            | Event::Acquire(_, Some(token))
            | Event::Send(.., Some(token))
            | Event::Receive(.., Delivery::With(token))
            | Event::Enter(_, token) => _ = self.tokens.insert(*token),
            _ => {}
        }
    }

    fn watch(&mut self, addresses: Range<u64>) {
        let is_known = self.watched.get(&addresses.start).is_some_and(|it| it.end >= addresses.end);
        if !is_known && !addresses.is_empty() {
            self.watched.insert(addresses);
            // Their gaps may have shrunk.
            self.slots.close(&mut self.runs);
        }
    }

    /// Notes a load or store that a Rust program has made at `location`.
    fn add(&mut self, extent: Extent, kind: Kind, location: &'static Location<'static>) {
        let kind = if kind == Kind::Read && self.is_polling { Kind::Poll } else { kind };
        let caller = Caller::Line(location);
        for Run { last, kind: earlier, caller: by, .. } in
            self.runs.iter_mut().rev().take(RECENT_RUNS)
        {
            let joins = (last.address..=last.range().end).contains(&extent.address);
            if joins && *earlier == kind && *by == caller {
                last.len = last.len.max(extent.range().end - last.address);
                return;
            }
            // What follows a poll must not join a run from before it.
            if *earlier == Kind::Poll {
                break;
            }
        }
        self.make_room();
        self.runs.push(Run::new(extent, kind, caller));
    }

    fn make_room(&mut self) {
        if self.runs.len().max(self.slots.len()) >= MOST_RUNS {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.encode_runs();
        self.write();
    }

    fn encode_runs(&mut self) {
        self.slots.close_watched(&mut self.runs);
        self.polls.sending(&mut self.runs);
        if !self.polls.is_empty() {
            // Another thread has a poll to send again, before any load or store that it goes on to.
            self.slots.close(&mut self.runs);
        }
        let Self { runs, sites, batch, .. } = self;
        let mut accesses = Vec::with_capacity(runs.len());
        for Run { mut rows, mut last, kind, caller } in
            runs.drain(..).filter(|it| it.last.len + it.rows.count > 0)
        {
            let site = sites.number(caller, batch);
            if rows.count > 0 && last.len == rows.first.len {
                (rows.count, last.len) = (rows.count + 1, 0);
            }
            let parts =
                [rows, last.into()].into_iter().filter(|it| it.count > 0 && it.first.len > 0);
            accesses.extend(parts.map(|rows| Access { rows, kind, site }));
        }
        if !accesses.is_empty() {
            stream::encode(&Event::Accesses(accesses), batch);
        }
    }

    fn write(&mut self) {
        process::ring().inspect(|ring| stream::write(ring, self.rank, &self.batch));
        self.batch.clear();
    }
}
