//! Keeps messages in order where a link can go down, so that later ones may take a shorter way.

use std::collections::BTreeMap;

use kernel_rma_hal::Rank;
use rustc_hash::FxHashMap;

use super::network::{Body, Packet};

/// A sender, its context and channel, and a target.
type FlowId = (Rank, usize, usize, Rank);

#[derive(Default)]
struct Flow {
    sent: u64,
    passed: u64,
    held: BTreeMap<u64, Box<Packet>>,
}

/// The flows that have messages on the network.
#[derive(Default)]
pub(super) struct Order(FxHashMap<FlowId, Flow>);

fn flow_id(packet: &Packet) -> Option<FlowId> {
    let Body::Message { channel, .. } = packet.body else { return None };
    Some((packet.from, packet.context, channel as usize, packet.to))
}

impl Order {
    /// Numbers a packet that enters the network.
    pub(super) fn stamp(&mut self, packet: &mut Packet) {
        if let Some(id) = flow_id(packet) {
            let flow = self.0.entry(id).or_default();
            packet.route.sequence = flow.sent;
            flow.sent += 1;
        }
    }

    /// Takes a packet that has arrived, and passes on all that no longer wait for an earlier one.
    pub(super) fn sort(&mut self, packet: Box<Packet>, mut pass: impl FnMut(Box<Packet>)) {
        let Some(id) = flow_id(&packet) else { return pass(packet) };
        let flow = self.0.get_mut(&id).expect("every message is stamped");
        flow.held.insert(packet.route.sequence, packet);
        while let Some(next) = flow.held.remove(&flow.passed) {
            flow.passed += 1;
            pass(next);
        }
        if flow.passed == flow.sent {
            self.0.remove(&id);
        }
    }
}
