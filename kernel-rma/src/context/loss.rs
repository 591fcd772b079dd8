//! Nodes that have died or been cut off.
//!
//! ```text
//! device:   lists them, drops packets for them, refuses puts and gets, and sends Event::LOSS
//! context:  from then on, each advance ends whatever waits for one of them with `Unreachable`
//! ```
//!
//! So no call has to look before it starts: one towards a lost node ends in the next advance.

use core::ops::RangeInclusive;

use super::Port;
use super::operations::State;
use super::service::Notice;
use crate::hal::Device;
use crate::{ErrorKind, Node, Rank};

impl<D: Device> Node<D> {
    /// The nodes that this one has heard to be dead or cut off. They never come back.
    #[inline]
    pub fn lost(&self) -> impl Iterator<Item = Rank> {
        self.lost_runs().flatten().map(Rank)
    }

    /// Whether `node` is among the [`lost`](Self::lost).
    #[inline]
    pub fn is_lost(&self, node: Rank) -> bool {
        self.lost_runs().any(|run| run.contains(&node.0))
    }

    #[inline]
    pub(crate) fn lost_runs(&self) -> impl Iterator<Item = RangeInclusive<u32>> {
        (0..).map_while(|index| self.device().lost(index))
    }
}

impl<D: Device> Port<D> {
    /// Ends what waits for a lost node, and says how much. The device ends its own transfers, and
    /// operations with unsent packets go on until they wait for an answer.
    #[cold]
    #[inline(never)]
    pub(super) fn end_lost(&mut self) -> usize {
        let Some(first) = self.node.device().lost(0) else { return 0 };
        let mut work = 0;
        if let Some(remote) = self.barrier.fail(Rank(*first.start())) {
            self.settle(remote, Err(ErrorKind::Unreachable.at(Rank(*first.start()))));
            work += 1;
        }
        for slot in self.operations.numbers() {
            let operation = self.operations.slot(slot);
            match operation.state {
                // A long list of lost nodes is slow to read.
                State::Free => {}
                _ if !self.node.is_lost(operation.peer.rank) => {}
                State::Ack | State::Fetch | State::Flush | State::Data | State::Offered => {
                    self.transferred(slot, Err(ErrorKind::Unreachable));
                    work += 1;
                }
                State::Service => _ = operation.error.get_or_insert(ErrorKind::Unreachable),
                _ => {}
            }
        }
        work + self.tell_services(Notice::EndLost)
    }
}
