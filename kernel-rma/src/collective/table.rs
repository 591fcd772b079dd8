//! The records of a node's collectives, and the two queues that each can be in.
//!
//! Every unfinished collective is in its channel's queue, of which only the first runs. One that has
//! stalled is also in the queue of the node whose ring is full, so that a full ring costs one failed
//! try however many collectives wait for it.
//!
//! Both are lists through the records. The first record of each queue is in a *chain*: one chain for
//! all stalled queues, and one for each hash bucket of channels. No call here walks along a queue.

use core::ops::{Index, IndexMut};

use super::operation::Operation;
use crate::growable::{Allocator, Growable};
use crate::{Arena, ErrorKind, Rank, Result};

/// No record.
const NONE: u32 = u32::MAX;

/// The two kinds of queue, as indices of [`Record::links`].
const CHANNEL: usize = 0;
const STALLED: usize = 1;

#[derive(Clone, Copy)]
struct Link {
    /// The record behind this one.
    next: u32,
    /// In a queue's first record: its last record, and the first of the next queue in the chain.
    last: u32,
    chain: u32,
}

struct Record {
    operation: Option<Operation>,
    /// A free record's first link leads to the next free one.
    links: [Link; 2],
    /// The node in whose stalled queue it is, or `NONE`.
    stalled_on: u32,
    /// The chain of the hash bucket that has this record's index.
    bucket: u32,
}

impl Record {
    fn free(next: u32) -> Self {
        let links = [Link { next, last: NONE, chain: NONE }; 2];
        Self { operation: None, links, stalled_on: NONE, bucket: NONE }
    }
}

pub(super) struct Table {
    records: Growable<Record>,
    first_free: u32,
    used: usize,
    /// The chain of stalled queues.
    stalled: u32,
}

fn some(index: u32) -> Option<u32> {
    (index != NONE).then_some(index)
}

impl Table {
    pub(super) fn new(len: usize, arena: &mut Arena) -> Result<Self> {
        let records = Growable::new(arena, len, |index| Record::free(index as u32 + 1))?;
        Ok(Self { records, first_free: 0, used: 0, stalled: NONE })
    }

    #[inline]
    pub(super) fn used(&self) -> usize {
        self.used
    }

    #[inline]
    pub(super) fn free(&self) -> usize {
        self.records.len() - self.used
    }

    /// Adds records, and spreads the channels over the buckets that come with them.
    #[cold]
    pub(super) fn grow(&mut self, allocator: Option<Allocator>) -> Result {
        // The last free record links to the table's end, which is where the new ones begin.
        let (before, full) = (self.records.len(), ErrorKind::OutOfCollectives);
        self.records.grow(allocator, full, |index| Record::free(index as u32 + 1))?;
        let mut all = NONE;
        for bucket in 0..before {
            let mut first = core::mem::replace(&mut self.records[bucket].bucket, NONE);
            while first != NONE {
                let rest = core::mem::replace(&mut self.link(CHANNEL, first).chain, all);
                (all, first) = (first, rest);
            }
        }
        while all != NONE {
            let rest = self.link(CHANNEL, all).chain;
            self.append_to_channel(all);
            all = rest;
        }
        Ok(())
    }

    /// Puts an operation in a free record, behind the others of its channel. Gives its index, and
    /// that of the one that runs.
    #[inline]
    pub(super) fn insert(&mut self, operation: Operation) -> (u32, u32) {
        let index = self.first_free;
        let record = &mut self.records[index as usize];
        (self.first_free, self.used) = (record.links[CHANNEL].next, self.used + 1);
        record.operation = Some(operation);
        record.links[CHANNEL] = Link { next: NONE, last: index, chain: NONE };
        (index, self.append_to_channel(index))
    }

    /// Frees a record that is in no queue.
    #[inline]
    pub(super) fn remove(&mut self, index: u32) {
        let record = &mut self.records[index as usize];
        (record.operation, record.links[CHANNEL].next) = (None, self.first_free);
        (self.first_free, self.used) = (index, self.used - 1);
    }

    /// A channel's oldest unfinished operation: the only one that runs.
    #[inline]
    pub(super) fn running(&self, channel: u64) -> Option<u32> {
        self.find(CHANNEL, self.records[self.bucket(channel)].bucket, channel)
    }

    /// The newest operation of a running one's channel.
    #[inline]
    pub(super) fn newest(&self, running: u32) -> u32 {
        self.records[running as usize].links[CHANNEL].last
    }

    /// Takes a running operation out of its channel's queue, and gives the one that runs next.
    #[inline]
    pub(super) fn dequeue(&mut self, index: u32) -> Option<u32> {
        let (bucket, rest) =
            (self.bucket(self[index].team.channel), self.link(CHANNEL, index).chain);
        let mut place = &mut self.records[bucket].bucket;
        while *place != index {
            let first = *place;
            place = &mut self.link(CHANNEL, first).chain;
        }
        *place = rest;
        self.split_first(CHANNEL, index).map(|next| self.append_to_channel(next))
    }

    /// Queues a running operation for another try. It does nothing if it is queued already.
    pub(super) fn stall(&mut self, index: u32, node: Rank) {
        let record = &mut self.records[index as usize];
        if record.stalled_on == NONE {
            record.stalled_on = node.0;
            record.links[STALLED] = Link { next: NONE, last: index, chain: NONE };
            self.stalled = self.append(STALLED, self.stalled, index).0;
        }
    }

    #[inline]
    pub(super) fn is_stalled(&self, index: u32) -> bool {
        self.records[index as usize].stalled_on != NONE
    }

    #[inline]
    pub(super) fn any_stalled(&self) -> bool {
        self.stalled != NONE
    }

    /// Takes all stalled queues out, and gives the first record of the first.
    pub(super) fn take_stalled(&mut self) -> Option<u32> {
        some(core::mem::replace(&mut self.stalled, NONE))
    }

    /// The first record of the queue that follows a taken one.
    pub(super) fn next_stalled_queue(&mut self, first: u32) -> Option<u32> {
        some(self.link(STALLED, first).chain)
    }

    /// Takes the first record out of a taken queue. Gives the queue's node, and what is left of it.
    pub(super) fn unstall(&mut self, first: u32) -> (Rank, Option<u32>) {
        let node = core::mem::replace(&mut self.records[first as usize].stalled_on, NONE);
        (Rank(node), self.split_first(STALLED, first))
    }

    /// Puts what is left of a taken queue back.
    pub(super) fn restore_stalled(&mut self, first: u32) {
        self.stalled = self.append(STALLED, self.stalled, first).0;
    }

    /// The indices of all records, used or not.
    pub(super) fn indices(&self) -> core::ops::Range<u32> {
        0..self.records.len() as u32
    }

    pub(super) fn get(&mut self, index: u32) -> Option<&mut Operation> {
        self.records[index as usize].operation.as_mut()
    }

    #[inline]
    fn link(&mut self, queue: usize, index: u32) -> &mut Link {
        &mut self.records[index as usize].links[queue]
    }

    #[inline]
    fn key(&self, queue: usize, index: u32) -> u64 {
        match queue {
            CHANNEL => self[index].team.channel,
            _ => self.records[index as usize].stalled_on.into(),
        }
    }

    /// Fibonacci hashing, scaled to the table's length.
    #[inline]
    fn bucket(&self, channel: u64) -> usize {
        let hash = channel.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((hash * self.records.len() as u64) >> 32) as usize
    }

    /// The first record of the queue in `chain` that has this key.
    #[inline]
    fn find(&self, queue: usize, chain: u32, key: u64) -> Option<u32> {
        let next = |&first: &u32| some(self.records[first as usize].links[queue].chain);
        core::iter::successors(some(chain), next).find(|&first| self.key(queue, first) == key)
    }

    /// Joins the queue that begins with `first` to the one with its key, or else adds it to `chain`.
    /// Gives the chain, and the first record of the whole queue.
    #[inline]
    fn append(&mut self, queue: usize, chain: u32, first: u32) -> (u32, u32) {
        let Some(earlier) = self.find(queue, chain, self.key(queue, first)) else {
            self.link(queue, first).chain = chain;
            return (first, first);
        };
        let last = self.link(queue, first).last;
        let joint = core::mem::replace(&mut self.link(queue, earlier).last, last);
        self.link(queue, joint).next = first;
        (chain, earlier)
    }

    fn append_to_channel(&mut self, first: u32) -> u32 {
        let bucket = self.bucket(self[first].team.channel);
        let (chain, running) = self.append(CHANNEL, self.records[bucket].bucket, first);
        self.records[bucket].bucket = chain;
        running
    }

    /// Makes the records behind `first` a queue of their own, in no chain.
    #[inline]
    fn split_first(&mut self, queue: usize, first: u32) -> Option<u32> {
        let Link { next, last, .. } = *self.link(queue, first);
        some(next).inspect(|&next| self.link(queue, next).last = last)
    }
}

impl Index<u32> for Table {
    type Output = Operation;

    #[inline]
    fn index(&self, index: u32) -> &Operation {
        self.records[index as usize].operation.as_ref().expect("the record is in use")
    }
}

impl IndexMut<u32> for Table {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut Operation {
        self.get(index).expect("the record is in use")
    }
}
