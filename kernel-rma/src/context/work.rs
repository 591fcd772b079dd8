//! Work that any core or interrupt hands to a context.

use super::inbox::{Inbox, Reader};
use super::{Agenda, Port, Rest, Step};
use crate::hal::{ContextSet, Device};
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

pub(super) struct WorkQueue<D: Device> {
    reader: Reader<Item<D>>,
    /// A ring of the items that have left the inbox. It is as long, so it never overflows.
    queued: &'static mut [Option<Item<D>>],
    first: usize,
    len: usize,
}

impl<D: Device> WorkQueue<D> {
    /// Room for `len` items, a power of two.
    pub(super) fn new(len: usize, arena: &mut Arena) -> Result<Self> {
        Ok(Self {
            reader: Reader::new(len, arena)?,
            queued: arena.slice(len, |_| None)?,
            first: 0,
            len: 0,
        })
    }

    pub(super) fn poster(&self, port: &Port<D>) -> Poster<D> {
        Poster { inbox: self.reader.inbox, node: port.node, context: port.endpoint.context }
    }

    #[inline]
    pub(super) fn has_new(&self) -> bool {
        self.reader.has_item()
    }

    fn push(&mut self, item: Item<D>) {
        self.queued[(self.first + self.len) & (self.queued.len() - 1)] = Some(item);
        self.len += 1;
    }

    fn pop(&mut self) -> Option<Item<D>> {
        let item = self.queued[self.first].take()?;
        (self.first, self.len) = ((self.first + 1) & (self.queued.len() - 1), self.len - 1);
        Some(item)
    }

    /// Gives each item one turn.
    pub(super) fn run(&mut self, port: &mut Port<D>, budget: usize) -> usize {
        while let Some(item) = self.reader.pop() {
            self.push(item);
        }
        let mut work = 0;
        for _ in 0..self.len {
            let Some(item @ (run, cookie)) = (work < budget).then(|| self.pop()).flatten() else {
                break;
            };
            let step = run(port, cookie);
            match step {
                Step::Done => self.reader.retire(),
                Step::More | Step::Again => self.push(item),
            }
            match step {
                Step::Done | Step::More => work += 1,
                Step::Again => port.rest_at_most(Rest::Nap),
            }
        }
        port.keep(Agenda::WORK, self.len > 0);
        work
    }
}
