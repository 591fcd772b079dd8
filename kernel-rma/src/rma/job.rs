//! The origin's half: an operation on its way, from its first request or row to its last reply.

use super::Operation;
use super::plan::{Checked, Plan};
use super::request::{self, Ticket};
use super::rows::Rows;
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
pub(super) struct Course {
    pub(super) ticket: Ticket,
    pub(super) peer: Endpoint,
    /// `None` if it goes in packets.
    pub(super) rows: Option<Rows>,
    fetches: bool,
    pub(super) turn: Turn,
    len: usize,
    sent: usize,
    received: usize,
    /// How many requests have had no reply yet.
    unanswered: usize,
}

impl Course {
    pub(super) fn new<D: Device>(port: &Port<D>, plan: Plan<'_>, ticket: Ticket) -> Self {
        Self {
            ticket,
            peer: plan.operation.peer(),
            rows: Rows::choose(port, plan),
            fetches: plan.operation.verb.fetches(),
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
        let token = self.ticket.token;
        for work in 0..budget {
            let more = self.sent < self.len || self.rows.is_none();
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
        if let Some(rows) = &mut self.rows {
            self.sent += rows.send(port, plan, self.ticket.token, self.sent)?;
            return Ok(());
        }
        self.sent += request::send(port, plan, self.ticket, self.sent)?;
        self.unanswered += usize::from(self.fetches);
        if self.sent == self.len && self.fetches {
            self.turn = Turn::Asked;
        } else if self.sent == self.len {
            port.end_locally(self.ticket.token);
            port.end_on_ack(self.ticket.token);
            self.turn = Turn::Over;
        }
        Ok(())
    }

    /// Ends an operation that has nothing more to send, or leaves that to what is still to arrive.
    fn wind_up<D: Device>(&mut self, port: &mut Port<D>) -> Result {
        let token = self.ticket.token;
        self.turn = match self.rows {
            Some(_) if port.has_parts(token) => return Err(ErrorKind::Again.into()),
            None if self.unanswered > 0 => Turn::Asked,
            None if !self.fetches => {
                port.signal(self.peer, Channel::Request, self.ticket.close())?;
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
    pub(super) course: Course,
    pub(super) counters: Counters,
    pub(super) serial: u64,
}

impl Job {
    pub(super) fn advance<D: Device>(&mut self, port: &mut Port<D>, budget: usize) -> usize {
        let Self { operation, checked, course, .. } = self;
        course.advance(
            port,
            operation.as_ref().map(|operation| Plan { operation, checked }),
            budget,
        )
    }

    /// Whether a reply from `peer` with `ticket` is one that it waits for.
    pub(super) fn expects(&self, ticket: Ticket, peer: Endpoint) -> bool {
        let course = &self.course;
        course.ticket.token == ticket.token && course.peer == peer && course.unanswered > 0
    }

    /// Takes the reply to its oldest unanswered request.
    pub(super) fn take<D: Device>(&mut self, port: &mut Port<D>, reply: Result<&[u8], ErrorKind>) {
        let Self { operation, checked, course, .. } = self;
        let token = course.ticket.token;
        course.unanswered -= 1;
        if let Some(operation) = operation.as_ref().filter(|_| !port.has_failed(token)) {
            let stored = reply.and_then(|data| {
                let asked = data.len() <= course.sent - course.received;
                let stored = asked && Plan { operation, checked }.unpack(course.received, data);
                stored.then_some(data.len()).ok_or(ErrorKind::Malformed)
            });
            match stored {
                Ok(len) => course.received += len,
                Err(kind) => port.set_failed(token, kind),
            }
        }
        if course.turn == Turn::Asked && course.unanswered == 0 {
            let whole = course.received == course.len;
            port.end(token, if whole { Ok(()) } else { Err(ErrorKind::Malformed) });
            course.turn = Turn::Over;
        }
    }
}
