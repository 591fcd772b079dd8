//! What a rank tells the checker.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A node's rank in its job.
pub type Rank = u32;
/// A region's key, as one number.
pub type Key = u64;
/// A rank's number for a [`Site`]. It numbers them from zero, as it announces them.
pub type SiteNumber = u32;

/// Something that a rank has done, or is about to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// It has joined the job with this number.
    Join(u16),
    /// It gives the next [`SiteNumber`] to a site.
    Site(Site),
    /// It has opened the memory at these addresses to its peers.
    Open(Key, Extent, SiteNumber),
    /// It has closed a region.
    Close(Key),
    /// It can load and store, at these addresses, the region that a peer has under this key.
    Map(Extent, Rank, Key),
    /// It has made these loads and stores since its last event.
    Accesses(Vec<Access>),
    /// It is about to start an operation.
    Start(Box<Operation>),
    /// The [call](Operation::call) with this number has returned, and its operation is this complete.
    Return(u64, Completion),
    /// The call with this number has failed, and nothing is left of its operation. If that was the
    /// rank's last event, the operation was refused and has touched nothing.
    Fail(u64),
    /// It has completed the operations of a scope, on one target or on all. With a token, those
    /// that it has started so far are complete once it observes that token.
    Flush(Scope, Option<Rank>, Completion, Option<Token>),
    /// The program has learnt that all that the token stands for is over.
    Observe(Token),
    /// The program will never ask about the token.
    Forget(Token),
    /// The second token now also stands for all that the first does.
    Link(Token, Token),
    /// It is about to signal. The operations of a scope on the object's home are complete for
    /// whoever takes that signal.
    Release(Object, Option<Scope>),
    /// It has taken the signals of an object: now, or when it observes the token.
    Acquire(Object, Option<Token>),
    /// It is about to send a message to this rank. A synchronous send has a token.
    Send(Rank, Channel, Option<Token>),
    /// The oldest message from this rank has been matched.
    Receive(Rank, Channel, Delivery),
    /// One of its messages to this rank has been cancelled.
    Cancel(Rank, Channel),
    /// Its handler has run for a message from this rank.
    Handled(Rank),
    /// It is about to enter a collective, which it leaves when it observes the token.
    Enter(Collective, Token),
}

/// A place in the program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Site {
    /// Return addresses, the innermost first. Each has its file, and is as that file numbers them.
    Stack(Vec<(PathBuf, u64)>),
    /// The return of a function that has had a buffer in its frame, to this address of a file.
    Return(Option<(PathBuf, u64)>),
    /// A source file and a line.
    Line(String, u32),
}

/// Contiguous bytes of a rank's address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// That of the first byte.
    pub address: u64,
    /// How many there are.
    pub len: u64,
}

impl Extent {
    /// Its addresses.
    pub fn range(self) -> Range<u64> {
        self.address..self.address.saturating_add(self.len)
    }
}

/// One or more rows of bytes, each `stride` after the one before. None overlaps the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rows {
    /// The first.
    pub first: Extent,
    /// How many there are.
    pub count: u64,
    /// It means nothing if there is one row.
    pub stride: u64,
}

impl From<Extent> for Rows {
    fn from(first: Extent) -> Self {
        Self { first, count: 1, stride: 0 }
    }
}

impl Rows {
    fn row(self, index: u64) -> Range<u64> {
        Extent { address: self.first.address + index * self.stride, ..self.first }.range()
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count).map(move |index| self.row(index))
    }

    /// From the first byte to past the last.
    pub(crate) fn bounds(self) -> Range<u64> {
        self.first.address..self.row(self.count - 1).end
    }

    /// The first bytes that it has in common with `other`.
    pub(crate) fn overlap(self, other: &Range<u64>) -> Option<Range<u64>> {
        if other.end <= self.first.address || other.start >= self.bounds().end {
            return None;
        }
        let behind = (other.start + 1).saturating_sub(self.first.range().end);
        let row = self.row(behind.div_ceil(self.stride.max(1)));
        Some(row.start.max(other.start)..row.end.min(other.end)).filter(|both| !both.is_empty())
    }
}

/// Loads or stores of the program's own, from one site.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Access {
    /// Their bytes.
    pub rows: Rows,
    /// What they do.
    pub kind: Kind,
    /// Where they are in the program.
    pub site: SiteNumber,
}

/// What an access does to its bytes. That decides which others may overlap it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// It reads them.
    Read,
    /// It reads a word that it expects another rank to change.
    Poll,
    /// It is no access: an earlier poll of this word may have read it as late as now.
    Polled,
    /// It writes them.
    Write,
    /// It writes one word at once, so that a poll may read it meanwhile.
    Word,
    /// It writes a word that the interface calls a flag, so that any access may read it meanwhile.
    Flag,
    /// It changes them with one of the processor's atomic instructions.
    ProcessorAtomic,
    /// It is an accumulate or one of the runtime's atomics.
    Accumulate(Elements),
}

/// The elements of an accumulate, and what it does to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Elements {
    /// The bytes of one.
    pub size: u32,
    /// The number of their type. `None` is a word, which goes with every type of its size.
    pub ty: Option<u8>,
    /// What it does.
    pub update: Update,
}

/// What an accumulate does to an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Update {
    /// It only reads it.
    Nothing,
    /// A change that may be mixed with any other.
    Any,
    /// The operation with this number, which another rank may not mix with a different one.
    Only(u8),
}

/// One-sided communication, or a message's or a collective's use of its buffers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Operation {
    /// Where it is in the program.
    pub site: SiteNumber,
    /// A number that no other call has that is under way on this rank.
    pub call: u64,
    /// The flushes that complete it, if any do.
    pub scope: Option<Scope>,
    /// The buffer that it reads at its origin.
    pub source: Option<Bytes>,
    /// The buffer that it writes there.
    pub sink: Option<Bytes>,
    /// What it does at its target.
    pub target: Option<(Rank, Bytes, Kind)>,
    /// Whether it brings data back from there.
    pub fetches: bool,
    /// The word that it stores at its target afterwards.
    pub flag: Option<Bytes>,
    /// The token that stands for its local completion.
    pub local: Option<Token>,
    /// The token that stands for its remote completion.
    pub remote: Option<Token>,
    /// If it is a message, which the next [`Event::Send`] sends, that message's receiver.
    pub receiver: Option<Rank>,
    /// The queue that it has its place in, if the interface promises an order.
    pub queue: Option<Queue>,
}

/// Operations of one rank that take effect one after another, in the order of their calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Queue {
    /// Its accumulates on this target, outside windows.
    Accumulates(Scope, Rank),
    /// Its collectives in the group with this id.
    Collectives(u64),
}

/// Bytes in a layout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bytes {
    /// The region that they lie in. With none, `origin` is an address.
    pub key: Option<Key>,
    /// What the offsets of the runs count from.
    pub origin: u64,
    /// Where they lie.
    pub runs: Vec<Run>,
}

/// `count` blocks of `block` bytes: the first at `offset`, and each `stride` after the one before.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the type's own line explains all four")]
pub struct Run {
    pub offset: i64,
    pub block: u64,
    pub count: u64,
    pub stride: i64,
}

impl Bytes {
    /// `len` contiguous ones.
    pub fn contiguous(key: Option<Key>, origin: u64, len: u64) -> Self {
        Self { key, origin, runs: vec![Run { offset: 0, block: len, count: 1, stride: 0 }] }
    }

    /// The least and the greatest offset that they reach, unless that overflows.
    pub(crate) fn bounds(&self) -> Option<Range<u64>> {
        let (mut least, mut greatest) = (i128::MAX, i128::MIN);
        for run in &self.runs {
            let first = i128::from(self.origin) + i128::from(run.offset);
            let last = first + i128::from(run.count.saturating_sub(1)) * i128::from(run.stride);
            least = least.min(first.min(last));
            greatest = greatest.max(first.max(last) + i128::from(run.block));
        }
        Some(least.try_into().ok()?..greatest.try_into().ok()?)
    }
}

/// How far an operation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Completion {
    /// Its buffers at the origin are free again.
    Local,
    /// It has had its whole effect.
    Remote,
}

/// The operations that one flush can complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scope {
    /// Those of the context with this number, outside any window.
    Context(u8),
    /// Those on the window with this key.
    Window(Key),
}

/// Something of one rank's that its program can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Token {
    /// A context's number, and the index of one of its handles.
    Handle(u8, u32),
    /// A context's number, and the index of one of its blocking collectives.
    Collective(u8, u32),
    /// The barrier of a context or a window.
    Barrier(Scope),
    /// The tagged send or receive whose record has this address.
    Request(u64),
}

/// A word that ranks synchronise through, such as a lock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Object {
    /// The rank that has it.
    pub home: Rank,
    /// Its region there.
    pub key: Key,
    /// A number that no other object in that region has.
    pub number: u64,
}

/// Messages that one rank receives from another in the order in which they were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Channel {
    /// Active messages and remote calls, from one context to another.
    Active(u8, u8),
    /// Tagged messages: their channel's number, whether that is raw, and their tag.
    Tagged(u64, bool, u32),
}

/// What becomes of a message that has been matched.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Delivery {
    /// The program sees it now.
    Now,
    /// The program sees it when it observes this token.
    With(Token),
    /// The program sees it now, and leaves it to be matched again.
    Probed,
    /// Only its sender hears of the match so far, and the message stays to be matched again.
    Reserved,
}

/// One member's part in a collective.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Collective {
    /// All members enter the collectives of one team in the same order.
    pub team: Team,
    /// How many members there are.
    pub size: u32,
    /// This member's place among them.
    pub index: u32,
    /// The members that must have entered before this one can leave.
    pub awaits: Awaits,
}

/// The members of a collective. Those with no member in common can have the same group or window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Team {
    /// A group's id, and its first member.
    Group(u64, Rank),
    /// The barrier of a context or a window, and its first member.
    Barrier(Scope, Rank),
}

/// The members whose data a member of a collective depends on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Awaits {
    /// All.
    All,
    /// The one with this index.
    Root(u32),
    /// Those below this index.
    Below(u32),
}
