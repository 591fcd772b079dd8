//! The end of a job.

use core::time::Duration;

use super::wait::BUDGET;
use super::{Agenda, Context, Port, Progress, Rest};
use crate::hal::{ContextSet, Device, Instant, Queue, WaitNote};
use crate::{ErrorKind, Node, Result};

impl<D: Device> Node<D> {
    /// Leaves the job, and quiets the device so that another can follow. Every region can then be
    /// deregistered at once.
    ///
    /// It is not collective: nodes fence and meet in a barrier first. What `contexts` have sent is
    /// still delivered, but their operations in flight never complete, and messages that still
    /// wait for a handler are refused. The first context's time-out bounds each step.
    pub fn shutdown<'a>(&self, contexts: impl IntoIterator<Item = &'a mut Context<D>>) -> Result {
        let mut contexts: heapless::Vec<_, { ContextSet::CAPACITY as usize }> =
            contexts.into_iter().filter(|context| core::ptr::eq(context.node(), self)).collect();
        let Some((first, others)) = contexts.split_first_mut() else { return self.stop(None) };
        first.handlers = &mut [];
        others.iter_mut().for_each(|context| context.handlers = &mut []);
        let drained = first.wait_until(|port| {
            let mut drained = port.is_drained();
            for context in others.iter_mut() {
                if context.poll(BUDGET) > 0 {
                    port.rest_at_most(Rest::Spin);
                }
                drained &= context.is_drained();
            }
            drained
        });
        self.stop(first.timeout)?;
        for context in contexts {
            context.port.operations.unpin_all();
            context.port.receives.unpin_all();
            context.port.shut_down_services();
            context.port.retire();
        }
        self.device().note_wait(&WaitNote::FINALISED);
        drained
    }

    fn stop(&self, timeout: Option<Duration>) -> Result {
        let device = self.device();
        let deadline = timeout.map_or(Instant::NEVER, |timeout| device.now().after(timeout));
        while !device.stop() {
            if device.now() >= deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            device.relax();
        }
        Ok(())
    }
}

impl<D: Device> Port<D> {
    fn is_drained(&mut self) -> bool {
        !self.agenda.intersects(Agenda::OWED | Agenda::CHORES) && self.queue.drained()
    }
}
