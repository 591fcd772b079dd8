//! What a unit keeps as a target: its receipts until they are confirmed, and who waits.

use std::collections::VecDeque;

use kernel_rma_hal::Rank;

use super::waiters::Waiters;
use crate::machine::network::{Body, Destination, Network, Packet, Ranks, Receipt};

/// The receipts that a unit can keep: the fewest that it may have room for.
const RECEIPTS: u8 = 16;

#[derive(Default)]
pub(in crate::machine) struct Inbox {
    /// Requests that wait for a receipt buffer, each in the buffer of the link that it came by.
    pub(super) arrived: VecDeque<Box<Packet>>,
    /// Each with its origin.
    receipts: Vec<(Rank, Receipt)>,
    /// Only for the rings that anyone waits for.
    queues: Vec<Waiters>,
    /// Whether a survey waits for the receipts to be confirmed.
    is_settling: bool,
}

impl Inbox {
    /// The next request, if there is a buffer for its receipt, and that buffer.
    pub(super) fn next_request(&mut self) -> Option<(Box<Packet>, u8)> {
        self.arrived.front()?;
        let is_free = |&buffer: &u8| self.receipts.iter().all(|kept| kept.1.buffer != buffer);
        let buffer = (0..RECEIPTS).find(is_free)?;
        Some((self.arrived.pop_front()?, buffer))
    }

    pub(super) fn keep(&mut self, network: &mut Network, origin: Rank, receipt: Receipt) {
        self.receipts.push((origin, receipt));
        let most = &mut network.statistics.most_receipts;
        *most = (*most).max(self.receipts.len() as u64);
    }

    pub(super) fn confirm(&mut self, network: &mut Network, rank: Rank, buffer: u8) {
        self.receipts.retain(|kept| kept.1.buffer != buffer);
        self.check_settled(network, rank);
    }

    pub(super) fn is_busy(&self, destination: Destination, state: u32) -> bool {
        self.queues.iter().any(|queue| queue.destination == destination && queue.is_busy(state))
    }

    pub(super) fn waiters(&mut self, destination: Destination) -> &mut Waiters {
        let found = self.queues.iter().position(|queue| queue.destination == destination);
        let index = found.unwrap_or(self.queues.len());
        self.queues.extend(found.is_none().then(|| Waiters::new(destination)));
        &mut self.queues[index]
    }

    /// The contexts that messages of `job` have waited for, before it started.
    pub(in crate::machine) fn awaited_contexts(&self, job: u16) -> impl Iterator<Item = usize> {
        let awaited = move |queue: &&Waiters| queue.early.is_some_and(|early| early.1 == job);
        self.queues.iter().filter(awaited).filter_map(|queue| Some(queue.destination?.0))
    }

    /// Calls a waiter for each ring that has room. `state` is the unit's `STATE`.
    pub(in crate::machine) fn call_waiters(
        &mut self,
        network: &mut Network,
        (rank, state): (Rank, u32),
        has_room: impl Fn(Destination) -> bool,
    ) {
        self.queues.retain(|queue| !queue.is_empty());
        for queue in self.queues.iter_mut().filter(|queue| has_room(queue.destination)) {
            if let Some((origin, serial)) = queue.call(state) {
                network.send(Packet::new(rank, origin, Body::Call(serial)));
            }
        }
    }

    /// Forgets all but the receipts. The origins send their requests again after the survey.
    pub(super) fn pause(&mut self, network: &mut Network) {
        self.arrived.drain(..).for_each(|mut packet| network.take_out(&mut packet));
        self.queues.clear();
        self.is_settling = false;
    }

    /// Sends the receipts again, since the survey may have dropped them or their confirmations.
    pub(super) fn settle(&mut self, network: &mut Network, rank: Rank, reachable: &Ranks) {
        self.receipts.retain(|(origin, _)| reachable.contains(&origin.0));
        for (origin, receipt) in &self.receipts {
            network.send(Packet::new(rank, *origin, Body::Receipt(receipt.clone())));
        }
        self.is_settling = true;
        self.check_settled(network, rank);
    }

    fn check_settled(&mut self, network: &mut Network, rank: Rank) {
        if self.receipts.is_empty() && std::mem::take(&mut self.is_settling) {
            network.settle(rank);
        }
    }
}
