//! The collectives that also work in a world without this layer.
//!
//! Such a world has only the group of all nodes, and the context's own barrier serves it. The engine
//! is reached through pointers that attaching the layer sets, so that world does not link it.

use super::Call;
use crate::context::Waits;
use crate::hal::Device;
use crate::{Group, Handle, Result, Span};

/// The engine's versions of the calls below.
pub(super) struct Barriers<D: Device> {
    wait: fn(&Group<D>) -> Result,
    start: fn(&Group<D>, Handle) -> Result,
    maximum: fn(&Group<D>, &mut [u64]) -> Result,
}

impl<D: Device> Barriers<D> {
    pub(super) fn new() -> Self {
        Self {
            wait: Group::barrier_in_engine,
            start: |group, handle| group.start(&Call::Barrier, None, Span::EMPTY, handle),
            maximum: |group, words| group.allreduce(words, crate::reduce::Op::Max),
        }
    }
}

impl<D: Device> Group<D> {
    /// Waits until all members have entered. It completes no one-sided operation: flush first.
    #[inline]
    pub fn barrier(&self) -> Result {
        match self.runtime().layers.collectives {
            Some(layer) => (layer.barriers.wait)(self),
            None => self.runtime().context().barrier_max(&mut []),
        }
    }

    /// Starts a [`barrier`](Self::barrier). In a world without the collectives layer, it first waits
    /// for the barrier before it.
    pub fn start_barrier(&self, handle: Handle) -> Result {
        let mut context = self.runtime().context();
        match self.runtime().layers.collectives {
            Some(layer) => (layer.barriers.start)(self, handle),
            None => context.retry_in("barrier", |port| port.enter_barrier(handle.into(), &[])),
        }
    }

    /// Replaces each of `words` with its maximum over all members.
    pub(crate) fn agree_max(&self, words: &mut [u64]) -> Result {
        match self.runtime().layers.collectives {
            Some(layer) => (layer.barriers.maximum)(self, words),
            None => self.runtime().context().barrier_max(words),
        }
    }
}
