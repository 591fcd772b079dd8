//! The bounced transfers that this node has started.
//!
//! ```text
//! put:  Opening -> Ready -> Moving -> Moved -> Writing -> Ended     a short one starts at Writing
//! get:  Reading -> Ready -> Moving -> Ended                         a short one ends after Reading
//! ```

use core::ops::Range;

use super::memory::Bytes;
use super::wire::{ASKS, Message, OPEN, READ, Split, WRITE, WRITES};
use super::{Engine, INCOMING};
use crate::torus::format::{Access, kind};
use crate::{Device, Event, Full, Key, Platform, Queue, Rank, Refusal, Stage, Transfer};

/// How many transfers of one context can be under way.
pub(super) const OPERATIONS: usize = 16;
/// An id has its operation's index below this bit, and above it counts that operation's uses. The
/// bit itself marks the token of a probe.
const PROBE: u32 = 1 << 15;

/// The local side of a transfer: a put's own bytes, or a key, an offset and a length.
#[derive(Clone, Copy)]
pub(in crate::torus) enum Local<'a> {
    Inline(&'a [u8]),
    Source(Key, usize, usize),
    Destination(Key, usize, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Free,
    /// These three wait for the answer to an OPEN, a READ or a WRITE.
    Opening,
    Reading,
    Writing,
    /// It waits for room in the unit's ring.
    Ready,
    Moving,
    /// It waits for room to send its WRITE.
    Moved,
    /// Its context has not yet taken its event.
    Ended,
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    step: Step,
    id: u32,
    is_get: bool,
    is_probing: bool,
    remote: Transfer,
    key: Key,
    offset: usize,
    split: Split,
    refusal: Option<Refusal>,
}

impl Operation {
    pub(super) const FREE: Self = Self {
        step: Step::Free,
        id: 0,
        is_get: false,
        is_probing: false,
        remote: Transfer { peer: Rank(0), key: Key::NONE, offset: 0, token: 0 },
        key: Key::NONE,
        offset: 0,
        split: Split::EMPTY,
        refusal: None,
    };

    fn end(&mut self, refusal: Option<Refusal>) {
        (self.step, self.refusal) = (Step::Ended, self.refusal.or(refusal));
    }

    fn awaits_answer(&self) -> bool {
        matches!(self.step, Step::Opening | Step::Reading | Step::Writing)
    }
}

fn indices(context: u8) -> Range<usize> {
    usize::from(context) * OPERATIONS..(usize::from(context) + 1) * OPERATIONS
}

/// The calls of a context's queue.
impl<P: Platform + Send> Engine<'_, P> {
    pub(in crate::torus) fn start(
        &mut self,
        context: u8,
        remote: Transfer,
        local: Local<'_>,
    ) -> Result<(), Full> {
        let index = self.first(context, Step::Free).ok_or(Full)?;
        let (key, offset, len, bytes) = match local {
            Local::Inline(data) => (Key::NONE, 0, data.len(), Ok(Bytes::inline(data))),
            Local::Source(key, offset, len) | Local::Destination(key, offset, len) => {
                (key, offset, len, self.memory.find(key, offset as u64, len, Access::OPEN))
            }
        };
        let id = self.operations[index].id.wrapping_add(2 * PROBE) & !(PROBE - 1) | index as u32;
        let is_get = matches!(local, Local::Destination(..));
        let mut operation = Operation { id, is_get, remote, key, offset, ..Operation::FREE };
        match bytes {
            Err(refusal) => operation.end(Some(refusal)),
            Ok(bytes) => {
                // For a put this only tells a short one. The target says how a long one is split.
                operation.split = Split::new(bytes.address, len);
                operation.step = match (is_get, operation.split.lines().is_empty()) {
                    (true, _) => self.ask(&operation, READ, None).map(|()| Step::Reading),
                    (_, true) => self.ask(&operation, WRITE, Some(bytes)).map(|()| Step::Writing),
                    (_, false) => self.ask(&operation, OPEN, None).map(|()| Step::Opening),
                }?;
            }
        }
        self.operations[index] = operation;
        Ok(())
    }

    pub(in crate::torus) fn has_event(&self, context: u8) -> bool {
        self.first(context, Step::Ended).is_some()
    }

    pub(in crate::torus) fn event(&mut self, context: u8) -> Option<Event> {
        let operation = &mut self.operations[self.first(context, Step::Ended)?];
        operation.step = Step::Free;
        let stage = operation.refusal.map_or(Stage::Done, Stage::Refused);
        Some(Event { token: operation.remote.token, stage })
    }

    /// Whether all of a context's data has left. A target that has stopped never answers an OPEN, so
    /// it gets an empty put with no key, which its unit refuses in one way or another.
    pub(in crate::torus) fn drained(&mut self, context: u8) -> bool {
        let mut drained = true;
        for operation in &mut self.operations[indices(context)] {
            if operation.step == Step::Opening && !operation.is_probing {
                let token = operation.id | PROBE;
                let probe = Transfer { key: Key::NONE, token, ..operation.remote };
                operation.is_probing = self.queue.unit_put_inline(probe, &[]).is_ok();
            }
            drained &=
                !matches!(operation.step, Step::Opening | Step::Ready | Step::Moving | Step::Moved);
        }
        drained && self.queue.unit_drained()
    }
}

/// The steps.
impl<P: Platform + Send> Engine<'_, P> {
    fn first(&self, context: u8, step: Step) -> Option<usize> {
        indices(context).find(|&index| self.operations[index].step == step)
    }

    /// The index of the operation that has this id.
    fn named(&self, id: u32) -> Option<usize> {
        let index = (id % PROBE) as usize;
        (self.operations.get(index)?.id == id).then_some(index)
    }

    /// Sends a request, with the ends of `source` if there is one.
    fn ask(
        &mut self,
        &Operation { id, remote, split, .. }: &Operation,
        code: u32,
        source: Option<Bytes<'_>>,
    ) -> Result<(), Full> {
        let Transfer { peer, key, offset, .. } = remote;
        let request = Message { peer, id, code, key, offset, split, data: &[] };
        let channel = if code == WRITE { WRITES } else { ASKS };
        self.queue.send(peer.context(self.device.limits.contexts), channel, Message::ROOM, |room| {
            request.write(room, |ends| source.map_or(0, |bytes| bytes.load_ends(split, ends)))
        })
    }

    pub(super) fn take_answer(&mut self, answer: &Message<'_>) {
        let Some(index) = self.named(answer.id) else { return };
        let operation = &mut self.operations[index];
        let Operation { id, key, offset, split, .. } = *operation;
        if !operation.awaits_answer() || answer.peer != operation.remote.peer {
            return;
        }
        if operation.step == Step::Writing || answer.refusal().is_some() {
            return operation.end(answer.refusal());
        }
        let expected = if operation.is_get { split.bounced() } else { 0 };
        if answer.split.len != split.len || answer.data.len() != expected {
            return self.device.fail(crate::Fault::Corrupt);
        }
        match self.memory.find(key, offset as u64, split.len, Access::OPEN) {
            Err(refusal) if operation.is_get => operation.end(Some(refusal)),
            Err(refusal) => (operation.step, operation.refusal) = (Step::Moved, Some(refusal)),
            Ok(source) if !operation.is_get => {
                self.memory.clean(source, answer.split);
                (operation.step, operation.split) = (Step::Ready, answer.split);
            }
            Ok(destination) => {
                destination.store_ends(split, answer.data);
                if split.lines().is_empty() {
                    return operation.end(None);
                }
                let owner = (self.device.rank, id);
                self.memory.lend(INCOMING + index, (key, destination, split), owner);
                operation.step = Step::Ready;
            }
        }
    }

    /// Starts an operation's DMA, or sends its WRITE, if that is due and there is room.
    pub(super) fn send_next(&mut self, index: usize) {
        let Operation { step, id, is_get, remote, key, offset, split, refusal, .. } =
            self.operations[index];
        if step == Step::Ready {
            let (lines, kind) = (split.lines(), if is_get { kind::GET } else { kind::PUT });
            let remote =
                Transfer { offset: remote.offset + lines.start as u64, token: id, ..remote };
            let offset = offset + lines.start;
            if self.queue.between_regions(kind, remote, key, offset, lines.len()).is_ok() {
                self.operations[index].step = Step::Moving;
            }
        } else if step == Step::Moved {
            let source = self.memory.find(key, offset as u64, split.len, Access::OPEN);
            let source = refusal.map_or(source, Err);
            // A put that has failed still ends its loan, with a WRITE of nothing.
            let split = if source.is_ok() { split } else { Split::EMPTY };
            let (step, refusal) = (Step::Writing, source.err());
            let operation = Operation { step, split, refusal, ..self.operations[index] };
            if self.ask(&operation, WRITE, source.ok()).is_ok() {
                self.operations[index] = operation;
            }
        }
    }

    pub(super) fn take_event(&mut self, Event { token, stage }: Event) {
        let Some(index) = self.named(token & !PROBE) else { return };
        let operation = &mut self.operations[index];
        let refusal = if let Stage::Refused(refusal) = stage { Some(refusal) } else { None };
        if token & PROBE != 0 {
            operation.is_probing = false;
            if operation.step == Step::Opening && refusal == Some(Refusal::Unreachable) {
                operation.end(refusal);
            }
        } else if operation.is_get {
            let owner = (self.device.rank, token);
            self.memory.take_back(|loan| loan.owner == owner);
            operation.end(refusal);
        } else {
            (operation.step, operation.refusal) = (Step::Moved, refusal);
        }
    }

    /// Ends what waits for a packet from a lost node, and says whether there was any.
    pub(super) fn end_lost(&mut self) -> bool {
        let device = self.device;
        let is_lost = |node: Rank| {
            (0..).map_while(|index| device.lost(index)).any(|run| run.contains(&node.0))
        };
        let loans = self.memory.loans.iter().flatten().count();
        self.memory.take_back(|loan| is_lost(loan.owner.0));
        let mut has_ended = self.memory.loans.iter().flatten().count() < loans;
        for operation in self.operations.iter_mut() {
            if operation.awaits_answer() && is_lost(operation.remote.peer) {
                operation.end(Some(Refusal::Unreachable));
                has_ended = true;
            }
        }
        has_ended
    }
}
