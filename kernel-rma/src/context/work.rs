//! Work that any core or interrupt hands to a context.

use core::cell::Cell;

use super::inbox::{Inbox, Reader};
use super::{Pending, Port, Rest, Step};
use crate::hal::{ContextSet, Device, OutOfMemory};
use crate::{Arena, ErrorKind, Node, Result};

/// Runs inside `advance`, with the number that it was posted with. It stays queued until it answers
/// [`Step::Done`], and holds up no other work meanwhile.
pub type Work<D> = dyn Fn(&mut Port<D>, u64) -> Step + Sync;

type Item<D> = (&'static Work<D>, u64);

/// Posts work to one context, from any core or interrupt handler.
pub struct Poster<D: Device> {
    inbox: &'static Inbox<Item<D>>,
    node: &'static Node<D>,
    context: u8,
}

impl<D: Device> Clone for Poster<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device> Copy for Poster<D> {}

impl<D: Device> Poster<D> {
    /// Queues `work` and wakes the context. It takes no lock and waits for no one. The answer is
    /// `Again` while [`Sizes::posts`](crate::Sizes) items are unfinished.
    pub fn post(self, work: &'static Work<D>, cookie: u64) -> Result {
        if !self.inbox.push((work, cookie)) {
            return Err(ErrorKind::Again.into());
        }
        self.node.device().wake(self.node.rank(), ContextSet::only(self.context));
        Ok(())
    }
}

/// The posted items that are unfinished. One that has had its turn goes back into the same ring.
pub(super) struct WorkQueue<D: Device> {
    reader: Reader<Item<D>>,
    /// [`run_items`](Self::run_items), once there is a poster. A kernel without one does not link it.
    run: Cell<Option<Run<D>>>,
}

type Run<D> = fn(&mut WorkQueue<D>, &mut Port<D>, usize) -> usize;

impl<D: Device> WorkQueue<D> {
    /// Room for `len` items, a power of two.
    pub(super) fn new(len: usize, arena: &mut Arena) -> Result<Self, OutOfMemory> {
        Reader::new(len, arena).map(|reader| Self { reader, run: Cell::new(None) })
    }

    pub(super) fn poster(&self, port: &Port<D>) -> Poster<D> {
        self.run.set(Some(Self::run_items));
        Poster { inbox: self.reader.inbox, node: port.node, context: port.endpoint.context }
    }

    #[inline]
    pub(super) fn has_new(&self) -> bool {
        self.reader.has_item()
    }

    /// Gives each item one turn.
    pub(super) fn run(&mut self, port: &mut Port<D>, budget: usize) -> usize {
        self.run.get().map_or(0, |run| run(self, port, budget))
    }

    fn run_items(&mut self, port: &mut Port<D>, budget: usize) -> usize {
        let (mut turns, mut work) = (self.reader.len(), 0);
        while turns > 0
            && work < budget
            && let Some(item @ (run, cookie)) = self.reader.pop()
        {
            let step = run(port, cookie);
            match step {
                Step::Done => self.reader.retire(),
                Step::More | Step::Again => self.reader.put_back(item),
            }
            match step {
                Step::Done | Step::More => work += 1,
                Step::Again => port.rest_at_most(Rest::Nap),
            }
            turns -= 1;
        }
        port.keep(Pending::WORK, self.has_new());
        work
    }
}
