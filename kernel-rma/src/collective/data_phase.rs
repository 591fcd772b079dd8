//! What follows the opening of a long collective: the steps of its schedule, one after another,
//! each with several transfers at once.

use super::memory::Memory;
use super::operation::{Scope, Status};
use super::packet::{Header, Opcode};
use super::plan::Plan;
use super::schedule::{Position, Step, TRANSFERS};
use super::transfer::{Failures, Transfer};
use crate::Rank;
use crate::context::wire::Incoming;
use crate::hal::Device;

pub(super) type Transfers = heapless::Vec<Transfer, TRANSFERS, u8>;

#[derive(Default)]
pub(super) struct DataPhase {
    transfers: Transfers,
    /// The number of the next step.
    step: usize,
    /// The transfer that sends next, so that all get their share of a full ring.
    next: usize,
    /// The longest block of any member, where the opening has found it.
    longest: usize,
    pub(super) failures: Failures,
}

impl DataPhase {
    pub(super) fn begin(&mut self, longest: usize) {
        self.transfers.clear();
        (self.step, self.next, self.longest) = (0, 0, longest);
    }

    pub(super) fn awaited(&self) -> Option<Rank> {
        self.transfers.iter().find(|transfer| !transfer.is_over()).map(|transfer| transfer.peer)
    }

    /// Takes a packet if one of the step's transfers expects it, and says so.
    #[inline]
    pub(super) fn take(
        &mut self,
        header: Header,
        packet: &Incoming<'_>,
        plan: &Plan,
        memory: &Memory,
    ) -> bool {
        let transfer = self
            .transfers
            .iter_mut()
            .find(|transfer| transfer.expects(header.opcode, packet.from.rank));
        let Some(transfer) = transfer else { return false };
        match header.opcode {
            Opcode::Data => {
                transfer.receive(
                    header,
                    packet.payload,
                    (memory, &plan.reduction),
                    &mut self.failures,
                );
            }
            _ => transfer.hear(header, packet, &mut self.failures),
        }
        true
    }

    /// Sends and takes steps until it has to wait, or has done `budget` pieces of work.
    pub(super) fn advance<D: Device>(
        &mut self,
        scope: &mut Scope<'_, D>,
        place: Position<'_>,
        budget: usize,
    ) -> Status {
        loop {
            match self.pump(scope, budget) {
                Status::Over if scope.work >= budget => return Status::Stalled,
                Status::Over => scope.work += 1,
                status => return status,
            }
            self.transfers.clear();
            let Scope { plan, memory, .. } = *scope;
            let sound = self.failures.lost_data.is_none();
            let mut step = Step {
                plan,
                memory,
                place,
                longest: self.longest,
                sound,
                transfers: &mut self.transfers,
            };
            if step.open(self.step).is_none() {
                return Status::Over;
            }
            (self.step, self.next) = (self.step + 1, 0);
            for transfer in &mut self.transfers {
                scope.early.take(
                    scope.channel,
                    transfer.opcodes().1,
                    transfer.peer,
                    |header, packet| {
                        transfer.hear(header, packet, &mut self.failures);
                    },
                );
            }
        }
    }

    /// Lets the transfers send a packet each in status, until none can.
    fn pump<D: Device>(&mut self, scope: &mut Scope<'_, D>, budget: usize) -> Status {
        let relayed = self.transfers.first().map_or(0, |transfer| transfer.moved);
        let (mut idle, mut worst, mut index) = (0, Status::Over, self.next);
        while idle < self.transfers.len() {
            if scope.work >= budget {
                return Status::Stalled;
            }
            let status = self.transfers[index].send(scope, relayed, &self.failures);
            index = if index + 1 < self.transfers.len() { index + 1 } else { 0 };
            if status == Status::Sent {
                (idle, worst, self.next) = (0, Status::Over, index);
                scope.work += 1;
            } else {
                (idle, worst) = (idle + 1, worst.max(status));
            }
        }
        worst
    }
}
