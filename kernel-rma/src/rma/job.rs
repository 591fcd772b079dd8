//! The origin's half: an operation on its way, from its first request or block to its last reply.

use super::Operation;
use super::dma::Dma;
use super::plan::{Checked, Plan};
use super::request::{self, RequestId};
use crate::context::Counters;
use crate::hal::{Channel, Device};
use crate::{Endpoint, ErrorKind, Port, Result};

/// What became of an operation in its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// It needs another.
    Unfinished,
    /// Its requests have all gone, and replies will end it.
    Asked,
    /// The layer is done with it.
    Over,
}

/// How far an operation has come.
pub(super) struct JobState {
    pub(super) id: RequestId,
    pub(super) peer: Endpoint,
    /// `None` if it goes in packets.
    pub(super) dma: Option<Dma>,
    fetches: bool,
    pub(super) turn: Turn,
    len: usize,
    sent: usize,
    received: usize,
    /// How many requests have had no reply yet.
    unanswered: usize,
}

impl JobState {
    pub(super) fn new<D: Device>(port: &Port<D>, plan: Plan<'_>, id: RequestId) -> Self {
        Self {
            id,
            peer: plan.operation.peer(),
            dma: Dma::choose(port, plan),
            fetches: plan.operation.opcode.fetches(),
            turn: Turn::Unfinished,
            len: plan.checked.len,
            sent: 0,
            received: 0,
            unanswered: 0,
        }
    }

    /// Does up to `budget` pieces of work, and says how many. Without a plan, which is the case once
    /// the operation has been abandoned, it only ends the operation.
    pub(super) fn advance<D: Device>(
        &mut self,
        port: &mut Port<D>,
        plan: Option<Plan<'_>>,
        budget: usize,
    ) -> usize {
        let token = self.id.token;
        if port.is_held(token) {
            return 0;
        }
        for work in 0..budget {
            let more = self.sent < self.len || self.dma.is_none();
            let outcome = match plan.filter(|_| more && !port.has_failed(token)) {
                Some(plan) => self.send(port, plan),
                None => self.wind_up(port),
            };
            match outcome {
                Err(error) if error.is_again() => return work,
                Err(error) => port.set_failed(token, error.kind()),
                Ok(()) if self.turn != Turn::Unfinished => return work + 1,
                Ok(()) => {}
            }
        }
        budget
    }

    fn send<D: Device>(&mut self, port: &mut Port<D>, plan: Plan<'_>) -> Result {
        if let Some(dma) = &mut self.dma {
            self.sent += dma.send(port, plan, self.id.token, self.sent)?;
            return Ok(());
        }
        self.sent += request::send(port, plan, self.id, self.sent)?;
        self.unanswered += usize::from(self.fetches);
        if self.sent == self.len && self.fetches {
            self.turn = Turn::Asked;
        } else if self.sent == self.len {
            port.end_locally(self.id.token);
            port.end_on_ack(self.id.token);
            self.turn = Turn::Over;
        }
        Ok(())
    }

    /// Ends an operation that has nothing more to send, or leaves that to what is still to arrive.
    fn wind_up<D: Device>(&mut self, port: &mut Port<D>) -> Result {
        let token = self.id.token;
        self.turn = match self.dma {
            Some(_) if port.has_parts(token) => return Err(ErrorKind::Again.into()),
            None if self.unanswered > 0 => Turn::Asked,
            None if !self.fetches => {
                port.signal(self.peer, Channel::Request, self.id.close())?;
                port.end_on_ack(token);
                Turn::Over
            }
            _ => {
                port.end(token, Ok(()));
                Turn::Over
            }
        };
        Ok(())
    }
}

/// An operation in the queue.
pub(super) struct Job {
    /// `None` once it has been abandoned, since what it borrowed may be gone.
    pub(super) operation: Option<Operation<'static>>,
    pub(super) checked: Checked,
    pub(super) state: JobState,
    pub(super) counters: Counters,
    pub(super) serial: u64,
}

impl Job {
    pub(super) fn advance<D: Device>(&mut self, port: &mut Port<D>, budget: usize) -> usize {
        let Self { operation, checked, state, .. } = self;
        state.advance(port, operation.as_ref().map(|operation| Plan { operation, checked }), budget)
    }

    /// Whether a reply from `peer` with `id` is one that it waits for.
    pub(super) fn expects(&self, id: RequestId, peer: Endpoint) -> bool {
        let state = &self.state;
        state.id.token == id.token && state.peer == peer && state.unanswered > 0
    }

    /// Takes the reply to its oldest unanswered request.
    pub(super) fn take<D: Device>(&mut self, port: &mut Port<D>, reply: Result<&[u8], ErrorKind>) {
        let Self { operation, checked, state, .. } = self;
        let token = state.id.token;
        state.unanswered -= 1;
        if let Some(operation) = operation.as_ref().filter(|_| !port.has_failed(token)) {
            let stored = reply.and_then(|data| {
                let asked = data.len() <= state.sent - state.received;
                let stored = asked && Plan { operation, checked }.unpack(state.received, data);
                stored.then_some(data.len()).ok_or(ErrorKind::Malformed)
            });
            match stored {
                Ok(len) => state.received += len,
                Err(kind) => port.set_failed(token, kind),
            }
        }
        if state.turn == Turn::Asked && state.unanswered == 0 {
            let whole = state.received == state.len;
            port.end(token, if whole { Ok(()) } else { Err(ErrorKind::Malformed) });
            state.turn = Turn::Over;
        }
    }
}
