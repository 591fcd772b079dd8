//! What follows the opening of a long collective: the steps of its schedule, one after another,
//! each with several lanes at once.

use super::lane::{Damage, Lane};
use super::memory::Memory;
use super::operation::{Line, Turn};
use super::packet::{Form, Label};
use super::plan::Plan;
use super::schedule::{LANES, Place, Step};
use crate::Rank;
use crate::context::wire::Incoming;
use crate::hal::Device;

pub(super) type Lanes = heapless::Vec<Lane, LANES, u8>;

#[derive(Default)]
pub(super) struct Body {
    lanes: Lanes,
    /// The number of the next step.
    step: usize,
    /// The lane that sends next, so that all get their share of a full ring.
    next: usize,
    /// The longest block of any member, where the opening has found it.
    longest: usize,
    pub(super) damage: Damage,
}

impl Body {
    pub(super) fn begin(&mut self, longest: usize) {
        self.lanes.clear();
        (self.step, self.next, self.longest) = (0, 0, longest);
    }

    pub(super) fn awaited(&self) -> Option<Rank> {
        self.lanes.iter().find(|lane| !lane.is_over()).map(|lane| lane.peer)
    }

    /// Takes a packet if one of the step's lanes expects it, and says so.
    #[inline]
    pub(super) fn take(
        &mut self,
        label: Label,
        packet: &Incoming<'_>,
        plan: &Plan,
        memory: &Memory,
    ) -> bool {
        let lane = self.lanes.iter_mut().find(|lane| lane.expects(label.form, packet.from.rank));
        let Some(lane) = lane else { return false };
        match label.form {
            Form::Data => {
                lane.receive(label, packet.payload, (memory, &plan.reduction), &mut self.damage);
            }
            _ => lane.hear(label, packet, &mut self.damage),
        }
        true
    }

    /// Sends and takes steps until it has to wait, or has done `budget` pieces of work.
    pub(super) fn advance<D: Device>(
        &mut self,
        line: &mut Line<'_, D>,
        place: Place<'_>,
        budget: usize,
    ) -> Turn {
        loop {
            match self.pump(line, budget) {
                Turn::Over if line.work >= budget => return Turn::Stalled,
                Turn::Over => line.work += 1,
                turn => return turn,
            }
            self.lanes.clear();
            let Line { plan, memory, .. } = *line;
            let sound = self.damage.taint.is_none();
            let mut step =
                Step { plan, memory, place, longest: self.longest, sound, lanes: &mut self.lanes };
            if step.open(self.step).is_none() {
                return Turn::Over;
            }
            (self.step, self.next) = (self.step + 1, 0);
            for lane in &mut self.lanes {
                line.early.take(line.channel, lane.hellos().1, lane.peer, |label, hello| {
                    lane.hear(label, hello, &mut self.damage);
                });
            }
        }
    }

    /// Lets the lanes send a packet each in turn, until none can.
    fn pump<D: Device>(&mut self, line: &mut Line<'_, D>, budget: usize) -> Turn {
        let relayed = self.lanes.first().map_or(0, |lane| lane.moved);
        let (mut idle, mut worst, mut index) = (0, Turn::Over, self.next);
        while idle < self.lanes.len() {
            if line.work >= budget {
                return Turn::Stalled;
            }
            let turn = self.lanes[index].send(line, relayed, &self.damage);
            index = if index + 1 < self.lanes.len() { index + 1 } else { 0 };
            if turn == Turn::Sent {
                (idle, worst, self.next) = (0, Turn::Over, index);
                line.work += 1;
            } else {
                (idle, worst) = (idle + 1, worst.max(turn));
            }
        }
        worst
    }
}
