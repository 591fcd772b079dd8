//! One node's DMA unit: how it starts and stops jobs, and when it interrupts the CPU.

use std::ops::RangeInclusive;
use std::sync::atomic::{Ordering, fence};

use kernel_rma_hal::torus::format::{Features, LOST_RUNS, Rejection};
use kernel_rma_hal::{Channel, Rank};

use super::Fabric;
use super::job::Job;
use super::network::{Body, Packet};
use super::registers::{self as reg, Registers};
use crate::plan::DefectKind;

pub(super) struct Unit {
    pub(super) rank: Rank,
    pub(super) registers: Registers,
    pub(super) features: Features,
    /// The last `COMMAND` that it has followed.
    pub(super) state: u32,
    /// `None` between jobs and after a fault.
    pub(super) job: Option<Job>,
    synced: u32,
    /// How many runs of ranks it has lost, which may be more than it can list.
    losses: usize,
    /// The value of the node's `ARM` register for which the unit has already interrupted.
    fired: u32,
    /// The contexts that have news, and whether the whole node has, since the last `signal`.
    news: (u32, bool),
}

impl Unit {
    /// A unit just out of reset. It writes its own registers only: the driver's are zero at reset.
    pub(super) fn new(
        rank: Rank,
        registers: Registers,
        (features, max_slots): (Features, u32),
        fabric: &Fabric,
    ) -> Self {
        registers.identify(rank, (features, max_slots), &fabric.network);
        Self {
            rank,
            registers,
            features,
            state: 0,
            job: None,
            synced: 0,
            losses: 0,
            fired: 0,
            news: (0, false),
        }
    }

    /// Does one piece of work, faults if that fails, and tells the node.
    pub(super) fn work(
        &mut self,
        fabric: &mut Fabric,
        work: impl FnOnce(&mut Self, &mut Fabric) -> Result<(), Rejection>,
    ) {
        if let Err(rejection) = work(self, fabric) {
            self.leave(fabric);
            self.registers.set(reg::FAULT, rejection as u32);
            self.tell_node();
        }
        self.signal(fabric);
    }

    /// Acts on whatever the driver has written to the registers.
    pub(super) fn poll(&mut self, fabric: &mut Fabric) {
        if !fabric.network.hardware.strapped {
            self.registers.take_coordinates(self.rank, &fabric.network.topology);
        }
        // Read first, so that the rings are served for all that was injected before a stop.
        let command = self.registers.get(reg::COMMAND);
        self.work(fabric, Self::serve_rings);
        if command != self.state {
            self.follow(fabric, command);
            self.work(fabric, Self::serve_rings);
        }
        // No access is under way between two packets, and no entry is remembered.
        let sync = self.registers.get(reg::SYNC);
        if sync != self.synced {
            self.synced = sync;
            self.registers.set(reg::SYNCED, sync);
            self.tell_node();
            self.signal(fabric);
        }
    }

    fn serve_rings(&mut self, fabric: &mut Fabric) -> Result<(), Rejection> {
        for context in 0..self.job.as_ref().map_or(0, |job| job.contexts.len()) {
            for channel in Channel::ALL {
                self.deliver_messages(fabric, context, channel)?;
                self.inject_messages(fabric, context, channel)?;
            }
            self.serve_transfers(fabric, context)?;
        }
        Ok(())
    }

    fn follow(&mut self, fabric: &mut Fabric, command: u32) {
        self.leave(fabric);
        self.state = command;
        if command % 2 == 1 {
            let job = self.check_losses().and_then(|()| Job::start(&self.registers));
            self.registers.set(reg::FAULT, job.as_ref().err().map_or(0, |&cause| cause as u32));
            self.job = job.ok();
            self.announce_losses();
        }
        self.registers.set(reg::STATE, command);
        self.tell_node();
        for packet in fabric.early.remove(&self.rank).unwrap_or_default() {
            self.receive(fabric, packet);
        }
    }

    /// Drops all that belongs to the job.
    pub(super) fn leave(&mut self, fabric: &mut Fabric) {
        let contexts = self.job.take().into_iter().flat_map(|job| job.contexts);
        let lanes = contexts.flat_map(|context| context.lanes);
        for packet in lanes.flat_map(|lane| lane.waiting) {
            self.turn_away(fabric, packet);
        }
    }

    /// Takes a packet from the network.
    pub(super) fn receive(&mut self, fabric: &mut Fabric, packet: Box<Packet>) {
        if packet.job.wrapping_sub(self.state).cast_signed() > 0 {
            fabric.early.entry(self.rank).or_default().push_back(packet);
        } else if packet.job != self.state || self.job.is_none() {
            self.turn_away(fabric, packet);
        } else {
            self.work(fabric, |unit, fabric| match packet.body {
                Body::Message { channel, head } => {
                    unit.accept_message(fabric, channel, head, packet)
                }
                Body::Put(part, span) => unit.serve_put(fabric, part, span, packet),
                Body::Get(part, span) => unit.serve_get(fabric, part, span, packet),
                Body::Ack(part, verdict) => unit.take_ack(fabric, part, verdict, packet),
            });
        }
    }

    /// Drops and counts a packet that this unit cannot take, and frees its sender's credit.
    pub(super) fn turn_away(&self, fabric: &mut Fabric, packet: Box<Packet>) {
        fabric.network.statistics.late += 1;
        self.registers.add(reg::LATE, 1);
        fabric.bounce(packet);
    }

    /// Lists nodes that it can no longer reach, drops their messages that wait, and tells the driver.
    pub(super) fn lose(
        &mut self,
        fabric: &mut Fabric,
        runs: &[RangeInclusive<u32>],
    ) -> Result<(), Rejection> {
        for (index, run) in (self.losses..LOST_RUNS).zip(runs) {
            self.registers.set(reg::LOST + 8 * index, *run.start());
            self.registers.set(reg::LOST + 8 * index + 4, *run.end());
        }
        self.losses += runs.len();
        self.registers.set(reg::LOSSES, self.losses.min(LOST_RUNS) as u32);
        self.check_losses()?;
        let contexts = self.job.iter_mut().flat_map(|job| &mut job.contexts);
        for lane in contexts.flat_map(|context| &mut context.lanes) {
            for packet in std::mem::take(&mut lane.waiting) {
                match fabric.network.links.are_apart(packet.from, self.rank) {
                    true => fabric.bounce(packet),
                    false => lane.waiting.push_back(packet),
                }
            }
        }
        self.announce_losses();
        self.serve_rings(fabric)
    }

    fn check_losses(&self) -> Result<(), Rejection> {
        if self.losses <= LOST_RUNS { Ok(()) } else { Err(Rejection::Losses) }
    }

    fn announce_losses(&mut self) {
        if let Some(job) = self.job.as_mut().filter(|_| self.losses > 0) {
            job.contexts.iter_mut().for_each(|context| context.transfers.announce_loss());
        }
    }

    pub(super) fn tell_context(&mut self, context: usize) {
        self.news.0 |= 1 << context;
    }

    pub(super) fn tell_node(&mut self) {
        self.news.1 = true;
    }

    /// Shows the driver what has changed, and interrupts if it has asked for that.
    fn signal(&mut self, fabric: &mut Fabric) {
        let (contexts, node) = std::mem::take(&mut self.news);
        if contexts == 0 && !node {
            return;
        }
        let registers = &self.registers;
        let told = (0..(u32::BITS - contexts.leading_zeros()) as usize)
            .filter(|context| contexts >> context & 1 == 1);
        told.clone().for_each(|context| registers.add(reg::context_signals(context), 1));
        registers.add(reg::SIGNALS, node.into());
        // SeqCst: pairs with the driver's barrier between `ARM` and its last look at `SIGNALS`.
        fence(Ordering::SeqCst);
        let fire = |fired: &mut u32, arm: usize| {
            let ticket = registers.get(arm);
            std::mem::replace(fired, ticket) != ticket
        };
        let mut armed = node && fire(&mut self.fired, reg::ARM);
        if let Some(job) = &mut self.job {
            for context in told {
                armed |= fire(&mut job.contexts[context].fired, reg::context_arm(context));
            }
        }
        if armed {
            registers.add(reg::SIGNALS, 1);
            let lost = fabric.network.hardware.has(self.rank, DefectKind::LostInterrupt);
            fabric.interrupts.extend((!lost).then_some(self.rank));
        }
    }
}
