//! The protocol between two units, which serves each request once and keeps none in the network.
//!
//! ```text
//! origin, which holds the request  -- request ------->  serves it, or notes that it waits
//!                                  <-- receipt -------  and keeps the receipt
//!                                  -- confirmation -->  forgets the receipt
//! if it was told to wait:          <-- call ----------  its ring has a slot, or its job has started
//! ```
//!
//! No step waits for a CPU, so a full reception ring holds up only the rings that send to it.

mod inbox;
mod outbox;
mod waiters;

use std::sync::Arc;

use inbox::Inbox;
use kernel_rma_hal::{Rank, Refusal};
use outbox::Outbox;

use super::network::{Body, Notice, Packet, Ranks, Receipt, Request, Verdict, is_later};
use super::{Fabric, Machine, PacketKind, PendingWork};
use crate::plan::Lag;

/// The part of a unit that works in and out of a job, and before its node is attached.
#[derive(Default)]
pub(super) struct Transport {
    pub(super) outbox: Outbox,
    pub(super) inbox: Inbox,
}

impl Fabric {
    /// Takes a request that is to enter the network `delay` after `time`, or after now if that is past.
    pub(super) fn submit(&mut self, time: u64, delay: u64, mut request: Request) {
        let (time, network) = (time.max(self.network.now), &mut self.network);
        network.tap.sent(time, &mut request);
        network.statistics.count_packet(request.kind(), request.data.len());
        self.held += 1;
        network.statistics.peak_in_flight = network.statistics.peak_in_flight.max(self.held);
        let outbox = &mut self.transports[request.from.0 as usize].outbox;
        if outbox.has_lost(request.to) {
            self.pending.push_back((request.from, PendingWork::GiveUp));
        }
        outbox.add(network, time + delay, request);
    }

    /// Drops the requests that `rank` holds, and says whether there were any.
    pub(super) fn drop_requests(&mut self, rank: Rank) -> bool {
        let requests = self.transports[rank.0 as usize].outbox.take_all();
        requests.iter().for_each(|request| self.network.ended(request, false));
        self.held -= requests.len() as u64;
        !requests.is_empty()
    }

    /// Stops the router and the transport of a node that has died.
    pub(super) fn kill(&mut self, rank: Rank) {
        self.network.kill(rank);
        self.transports[rank.0 as usize].inbox.pause(&mut self.network);
        self.drop_requests(rank);
    }
}

impl Machine {
    pub(super) fn take_notice(&mut self, notice: Notice) {
        let Fabric { network, transports, .. } = &mut self.fabric;
        match notice {
            Notice::Arrived(packet) => self.take_packet(packet),
            Notice::Paused(rank) => {
                transports[rank.0 as usize].outbox.pause();
                transports[rank.0 as usize].inbox.pause(network);
            }
            Notice::Surveyed(rank, reachable) => self.take_survey(rank, reachable),
            Notice::Resumed(rank) => transports[rank.0 as usize].outbox.resume(network),
        }
    }

    fn take_packet(&mut self, mut packet: Box<Packet>) {
        let (rank, network) = (packet.to, &mut self.fabric.network);
        let Transport { outbox, inbox } = &mut self.fabric.transports[rank.0 as usize];
        match packet.body {
            Body::Request { .. } => {
                inbox.arrived.push_back(packet);
                self.take_requests(rank);
            }
            Body::Receipt(Receipt { buffer, .. }) => {
                // It keeps its place in the link's buffer until the confirmation has left.
                let Body::Receipt(receipt) = packet.turn_round(Body::Confirmation(buffer)) else {
                    unreachable!("it has just been matched")
                };
                network.send(packet);
                if let Some(request) = outbox.take_receipt(&receipt) {
                    self.conclude(&request, receipt.verdict, receipt.data);
                }
            }
            Body::Call(serial) => {
                network.take_out(&mut packet);
                outbox.take_call(network, serial);
            }
            Body::Confirmation(buffer) => {
                network.take_out(&mut packet);
                inbox.confirm(network, rank, buffer);
                self.take_requests(rank);
            }
        }
    }

    /// Answers the requests that have come to `rank`, as far as it has buffers for their receipts.
    fn take_requests(&mut self, rank: Rank) {
        let (fabric, at) = (&mut self.fabric, rank.0 as usize);
        while let Some((mut packet, buffer)) = fabric.transports[at].inbox.next_request() {
            fabric.network.take_out(&mut packet);
            let Body::Request { serial, request, next } = packet.turn_round(Body::Call(0)) else {
                unreachable!("only requests wait there")
            };
            let (mut unit, destination) = (self.units.get_mut(&rank), request.destination());
            let state = unit.as_ref().map_or(0, |unit| unit.state);
            let is_behind_others = destination.is_some()
                && next.is_none()
                && fabric.transports[at].inbox.is_busy(destination, state);
            let served = (unit.as_mut())
                .filter(|_| !is_later(request.job, state) && !is_behind_others)
                .and_then(|unit| unit.serve(fabric, &request));

            let (network, inbox) = (&mut fabric.network, &mut fabric.transports[at].inbox);
            // Only a part's answer may be late: a call must not overtake the order to wait.
            let is_free = served.is_some() && destination.is_none();
            let delay = if is_free { network.noise.lag(Lag::Packet) } else { 0 };
            let (verdict, data) = served.unwrap_or_else(|| {
                let waiter = (request.from, serial);
                let before = inbox.waiters(destination).push(waiter, request.job, state);
                (Verdict::Wait(before), Vec::new())
            });
            if !data.is_empty() {
                packet.kind = Some(PacketKind::GetData);
                network.statistics.count_packet(PacketKind::GetData, data.len());
            }
            let receipt = Receipt { serial, buffer, verdict, data };
            inbox.keep(network, request.from, receipt.clone());
            packet.body = Body::Receipt(receipt);
            match delay {
                0 => network.send(packet),
                _ => network.send_at(network.now + delay, packet),
            }
            next.into_iter().for_each(|next| inbox.waiters(destination).take_answer(next));
            unit.into_iter().for_each(|unit| unit.call_waiters(fabric));
        }
    }

    fn take_survey(&mut self, rank: Rank, reachable: Arc<Ranks>) {
        let Fabric { network, transports, .. } = &mut self.fabric;
        let Transport { outbox, inbox } = &mut transports[rank.0 as usize];
        inbox.settle(network, rank, &reachable);
        let everyone = || Arc::new([0..=network.topology.nodes() - 1].into());
        let before = outbox.reachable.replace(reachable.clone()).unwrap_or_else(everyone);
        let lost: Vec<_> = before.iter().flat_map(|run| reachable.gaps(run)).collect();
        if let Some(unit) = self.units.get_mut(&rank).filter(|_| !lost.is_empty()) {
            unit.work(&mut self.fabric, |unit, fabric| unit.lose(fabric, lost));
        }
        self.give_up(rank);
    }

    /// Ends the requests that `rank` holds for nodes that it has lost.
    pub(super) fn give_up(&mut self, rank: Rank) {
        // Ending one can add another, which has its own turn, so that this stays short.
        let outbox = &mut self.fabric.transports[rank.0 as usize].outbox;
        for request in Vec::from_iter(std::iter::from_fn(|| outbox.take_lost())) {
            self.fabric.network.statistics.lost += 1;
            self.conclude(&request, Verdict::Refused(Refusal::Unreachable), Vec::new());
        }
    }

    /// Tells the origin's unit how a request has ended.
    fn conclude(&mut self, request: &Request, verdict: Verdict, data: Vec<u8>) {
        self.fabric.held -= 1;
        if verdict != Verdict::Done {
            self.fabric.network.ended(request, false);
        }
        if let Some(unit) = self.units.get_mut(&request.from) {
            unit.work(&mut self.fabric, |unit, fabric| {
                unit.conclude(fabric, request, verdict, data)
            });
        }
    }
}
