//! One node's DMA unit: how it starts and stops jobs, and when it interrupts the CPU.

use std::ops::RangeInclusive;
use std::sync::atomic::{Ordering, fence};

use kernel_rma_hal::torus::format::{Features, Rejection};
use kernel_rma_hal::{Channel, Rank, Refusal};

use super::Fabric;
use super::job::Job;
use super::lost::Lost;
use super::network::{Operation, Request, Verdict};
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
    /// The last `RESET` that it has carried out.
    reset: u32,
    lost: Lost,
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
            reset: 0,
            lost: Lost::default(),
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
            self.job = None;
            self.registers.set(reg::FAULT, rejection as u32);
            self.tell_node();
        }
        self.call_waiters(fabric);
        self.signal(fabric);
    }

    pub(super) fn call_waiters(&self, fabric: &mut Fabric) {
        let inbox = &mut fabric.transports[self.rank.0 as usize].inbox;
        inbox.call_waiters(&mut fabric.network, (self.rank, self.state), |to| self.has_room(to));
    }

    /// Acts on whatever the driver has written to the registers.
    pub(super) fn poll(&mut self, fabric: &mut Fabric) {
        if !fabric.network.hardware.strapped {
            self.registers.take_coordinates(self.rank, &fabric.network.topology);
        }
        // Read first, so that the rings are served for all that was injected before a stop.
        let (reset, command) = (self.registers.get(reg::RESET), self.registers.get(reg::COMMAND));
        if reset != self.reset {
            self.drop_everything(fabric);
        }
        self.work(fabric, Self::serve_rings);
        if command != self.state {
            self.follow(fabric, command);
            self.work(fabric, Self::serve_rings);
        }
        if std::mem::replace(&mut self.reset, reset) != reset {
            self.registers.set(reg::RESET_DONE, reset);
        }
        self.lost.turn_page(&self.registers);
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
                self.check_released(context, channel)?;
                self.inject_messages(fabric, context, channel)?;
            }
            self.serve_transfers(fabric, context)?;
        }
        Ok(())
    }

    fn check_released(&self, context: usize, channel: Channel) -> Result<(), Rejection> {
        let Some(job) = &self.job else { return Ok(()) };
        job.contexts[context].reception[channel as usize].vacant(&self.registers).map(drop)
    }

    fn follow(&mut self, fabric: &mut Fabric, command: u32) {
        (self.job, self.state) = (None, command);
        if command % 2 == 1 {
            let mut awaited =
                fabric.transports[self.rank.0 as usize].inbox.awaited_contexts(command as u16);
            let job = Job::start(&self.registers).and_then(|job| {
                let fits = awaited.all(|context| context < job.contexts.len());
                if fits { Ok(job) } else { Err(Rejection::Mismatch) }
            });
            self.registers.set(reg::FAULT, job.as_ref().err().map_or(0, |&cause| cause as u32));
            self.job = job.ok();
            self.announce_losses();
        }
        self.registers.set(reg::STATE, command);
        self.tell_node();
    }

    /// The work of a reset.
    fn drop_everything(&mut self, fabric: &mut Fabric) {
        (self.job, self.fired) = (None, self.registers.get(reg::ARM));
        self.registers.set(reg::FAULT, 0);
        if fabric.drop_requests(self.rank) {
            // Other units' queues may lead through those requests, and a survey empties them.
            fabric.network.ask_for_survey(self.rank);
        }
    }

    fn is_running(&self, job: u16) -> bool {
        self.job.is_some() && job == self.state as u16
    }

    /// Serves a request of this job or turns away one of an earlier. Gives the receipt's verdict and
    /// data, or `None` if the request has to wait for room.
    pub(super) fn serve(
        &mut self,
        fabric: &mut Fabric,
        request: &Request,
    ) -> Option<(Verdict, Vec<u8>)> {
        let (mut verdict, mut data) = (Verdict::Refused(Refusal::Unreachable), Vec::new());
        if !self.is_running(request.job) {
            fabric.network.statistics.late += 1;
            self.registers.add(reg::LATE, 1);
        } else if self.has_room(request.destination()) {
            self.work(fabric, |unit, fabric| {
                let outcome = match request.operation {
                    Operation::Message { channel, head } => {
                        unit.deliver(fabric, (channel, head), request).map(Ok)
                    }
                    Operation::Put(part, span) => unit.serve_put(fabric, (part, span), request),
                    Operation::Get(part, span) => unit.serve_get(part, span, &mut data),
                };
                verdict = match outcome {
                    Ok(outcome) => outcome.map_or_else(Verdict::Refused, |()| Verdict::Done),
                    Err(Rejection::Mismatch) => Verdict::Mismatch,
                    Err(_) => verdict,
                };
                outcome.map(drop)
            });
        } else {
            return None;
        }
        Some((verdict, if verdict == Verdict::Done { data } else { Vec::new() }))
    }

    /// Takes the end of a request that it has sent, in this job or an earlier, and uses its room.
    pub(super) fn conclude(
        &mut self,
        fabric: &mut Fabric,
        request: &Request,
        verdict: Verdict,
        data: Vec<u8>,
    ) -> Result<(), Rejection> {
        let (context, is_current) = (request.context, self.is_running(request.job));
        if self.job.as_ref().is_none_or(|job| context >= job.contexts.len()) {
            return Ok(());
        }
        match request.operation {
            _ if is_current && verdict == Verdict::Mismatch => Err(Rejection::Mismatch),
            Operation::Message { channel, .. } => self.inject_messages(fabric, context, channel),
            Operation::Put(part, _) | Operation::Get(part, _) => {
                if is_current {
                    let outcome =
                        if let Verdict::Refused(why) = verdict { Err(why) } else { Ok(data) };
                    self.take_receipt(fabric, part, request, outcome)?;
                }
                self.serve_transfers(fabric, context)
            }
        }
    }

    /// Lists nodes that it can no longer reach, and tells the driver.
    pub(super) fn lose(
        &mut self,
        fabric: &mut Fabric,
        runs: Vec<RangeInclusive<u32>>,
    ) -> Result<(), Rejection> {
        self.lost.add(&self.registers, runs);
        self.announce_losses();
        self.serve_rings(fabric)
    }

    fn announce_losses(&mut self) {
        if let Some(job) = self.job.as_mut().filter(|_| !self.lost.is_empty()) {
            job.contexts.iter_mut().for_each(|context| context.transfers.announce_loss());
        }
    }

    /// The level of its interrupt.
    pub(super) fn is_interrupting(&self) -> bool {
        self.registers.get(reg::RAISED) != self.registers.get(reg::CLEARED)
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
            registers.add(reg::RAISED, 1);
            let lost = fabric.network.hardware.has(self.rank, DefectKind::LostInterrupt);
            fabric.interrupts.extend((!lost).then_some(self.rank));
        }
    }
}
