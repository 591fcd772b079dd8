//! The end of a job.

use core::time::Duration;

use super::service::Notice;
use super::wait::{BUDGET, Scope, block_any};
use super::{Context, Pending, Port, Progress, Rest};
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
        let mut contexts =
            contexts.into_iter().filter(|context| core::ptr::eq(context.node(), self));
        let Some(first) = contexts.next() else { return self.stop(None) };
        let mut others = heapless::Vec::<_, { ContextSet::CAPACITY as usize }>::new();
        // A node has no more contexts than that.
        contexts.for_each(|context| _ = others.push(context));
        shut_down(first, &mut others)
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

/// [`Node::shutdown`], for a context and the `others` of its node.
pub(crate) fn shut_down<P: Progress>(
    first: &mut P,
    others: &mut [&mut Context<P::Device>],
) -> Result {
    first.with(|context| context.handlers = &mut []);
    others.iter_mut().for_each(|context| context.handlers = &mut []);
    let mut all_drained = |port: &mut Port<P::Device>, ()| {
        let mut drained = port.is_drained();
        for context in others.iter_mut() {
            if context.poll(BUDGET) > 0 {
                port.rest_at_most(Rest::Spin);
            }
            drained &= context.is_drained();
        }
        if drained { Ok(()) } else { Err(ErrorKind::Again.into()) }
    };
    let drained = block_any(first, Scope::Node, "shutdown", &mut all_drained);
    first.with(|context| {
        context.node.stop(context.timeout)?;
        context.release_all();
        others.iter_mut().for_each(|context| context.release_all());
        context.node.device().note_wait(&WaitNote::FINALISED);
        drained
    })
}

impl<D: Device> Port<D> {
    /// Lets go of all memory, and refuses every later operation. The device has stopped.
    #[inline(never)]
    fn release_all(&mut self) {
        self.operations.unpin_all();
        self.receives.unpin_all();
        self.tell_services(Notice::ShutDown);
        self.retire();
    }

    /// Whether all that this context has sent, or still owes, has left the node.
    pub(crate) fn is_drained(&mut self) -> bool {
        !self.pending_work.intersects(Pending::DEFERRED_REPLY | Pending::UNSENT)
            && self.queue.drained()
    }
}
