//! The requests that a unit holds until they have been served.

use std::sync::Arc;

use kernel_rma_hal::Rank;

use crate::machine::network::{
    Body, Destination, Network, Packet, Ranks, Receipt, Request, SERIALS, Verdict, Waiter,
};

/// The sending context, the target, and its ring. Messages of one flow keep their order.
type Flow = (usize, Rank, Destination);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unsent,
    Sent,
    /// It has been told to wait, behind this one.
    Waiting(Option<Waiter>),
}

struct Held {
    request: Arc<Request>,
    flow: Flow,
    serial: u32,
    state: State,
    /// When it enters the network, at the earliest.
    departs: u64,
    is_new: bool,
}

#[derive(Default)]
pub(in crate::machine) struct Outbox {
    /// The oldest first. Those who add to it keep it within the bounds of their rings.
    held: Vec<Held>,
    /// The last serial number that it gave.
    serial: u32,
    is_paused: bool,
    /// The nodes that the last survey found, if there has been one.
    pub(super) reachable: Option<Arc<Ranks>>,
}

impl Outbox {
    pub(in crate::machine) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.held.iter().map(|held| &*held.request)
    }

    pub(super) fn has_lost(&self, rank: Rank) -> bool {
        self.reachable.as_ref().is_some_and(|ranks| !ranks.contains(&rank.0))
    }

    pub(super) fn add(&mut self, network: &mut Network, departs: u64, request: Request) {
        loop {
            self.serial = (self.serial + 1) % SERIALS;
            if self.held.iter().all(|held| held.serial != self.serial) {
                break;
            }
        }
        let (flow, serial) = ((request.context, request.to, request.destination()), self.serial);
        let (request, state) = (Arc::new(request), State::Unsent);
        self.held.push(Held { request, flow, serial, state, departs, is_new: true });
        self.send_from(network, self.held.len() - 1);
    }

    /// Sends the unsent ones from `first` on, but no message that an earlier one of its flow holds up.
    fn send_from(&mut self, network: &mut Network, first: usize) {
        for index in first..self.held.len() {
            let Held { flow, state, .. } = self.held[index];
            let holds_up = |held: &Held| held.flow == flow && held.state != State::Sent;
            if state == State::Unsent
                && !self.is_paused
                && !self.has_lost(flow.1)
                && (flow.2.is_none() || !self.held[..index].iter().any(holds_up))
            {
                self.send(network, index, None);
            }
        }
    }

    fn send(&mut self, network: &mut Network, index: usize, next: Option<Option<Waiter>>) {
        // A message must not overtake one of its flow whose delay is not over.
        let flow = self.held[index].flow;
        let ahead =
            |held: &&Held| flow.2.is_some() && (held.flow, held.state) == (flow, State::Sent);
        let departs = self.held.iter().filter(ahead).fold(network.now, |t, it| t.max(it.departs));
        let held = &mut self.held[index];
        (held.state, held.departs) = (State::Sent, held.departs.max(departs));
        let (serial, request) = (held.serial, held.request.clone());
        let mut packet = Packet::new(request.from, flow.1, Body::Request { serial, request, next });
        packet.kind = std::mem::take(&mut held.is_new).then(|| held.request.kind());
        network.statistics.repeated += u64::from(packet.kind.is_none());
        network.send_at(held.departs, packet);
    }

    /// Gives the request that a receipt ends, if it ends one.
    pub(super) fn take_receipt(&mut self, receipt: &Receipt) -> Option<Arc<Request>> {
        let index = self.held.iter().position(|held| held.serial == receipt.serial)?;
        match receipt.verdict {
            // A survey has emptied the queue that it speaks of.
            Verdict::Wait(_) if self.is_paused => {}
            Verdict::Wait(before) => self.held[index].state = State::Waiting(before),
            _ => return Some(self.held.remove(index).request),
        }
        None
    }

    /// The target calls its waiters in any order, so the oldest of the flow goes in this one's place.
    pub(super) fn take_call(&mut self, network: &mut Network, serial: u32) {
        let Some(called) = self.held.iter().position(|held| held.serial == serial) else { return };
        let Held { flow, state: State::Waiting(next), .. } = self.held[called] else { return };
        let waits = |held: &Held| held.flow == flow && matches!(held.state, State::Waiting(_));
        let oldest = self.held.iter().position(waits).unwrap_or(called);
        let Held { serial: other, state, .. } = self.held[oldest];
        (self.held[called].serial, self.held[called].state) = (other, state);
        self.held[oldest].serial = serial;
        self.send(network, oldest, Some(next));
        self.send_from(network, oldest);
    }

    pub(super) fn pause(&mut self) {
        self.is_paused = true;
        self.held.iter_mut().for_each(|held| held.state = State::Unsent);
    }

    pub(super) fn resume(&mut self, network: &mut Network) {
        self.is_paused = false;
        self.send_from(network, 0);
    }

    /// Gives up the oldest request for a lost node.
    pub(super) fn take_lost(&mut self) -> Option<Arc<Request>> {
        let index = self.held.iter().position(|held| self.has_lost(held.flow.1))?;
        Some(self.held.remove(index).request)
    }

    /// Gives up all of them.
    pub(super) fn take_all(&mut self) -> Vec<Arc<Request>> {
        self.held.drain(..).map(|held| held.request).collect()
    }
}
