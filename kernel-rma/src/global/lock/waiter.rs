//! One place in a lock's queue, from the request until the lock is held and the queue has moved on.

use super::detector::{Detector, Verdict};
use super::wire::{Notice, Request, Rotation};
use super::words::{Mode, Position, WaiterId};
use super::{Lock, home};
use crate::context::Counter;
use crate::context::wire::Token;
use crate::hal::{Device, Holder};
use crate::{ErrorKind, Members, Port, Result};

/// What a waiter does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// It takes a step on the words, or has the home take it.
    Ask(Request),
    /// It tells its predecessor.
    Link(WaiterId),
    /// It waits for a notice.
    Listen,
    /// It waits for a notice as the head of the queue, behind holders that share the lock.
    Head,
    /// It has withdrawn, and enters again once it has heard of its successor.
    Requeue,
    /// It waits to hear of its successor, and makes that the head.
    Promote,
    /// It tells its handle, or gives the lock back if nobody wants it any more.
    Finish,
}

pub(super) struct Waiter {
    pub(super) lock: Lock,
    /// The nodes that may hold the lock.
    pub(super) users: Members<'static>,
    pub(super) mode: Mode,
    /// Who wants the lock. Once nobody does, the waiter withdraws or passes the lock on.
    pub(super) counter: Option<Counter>,
    /// Whether the words have accepted it, which shows that this node did not hold the lock.
    pub(super) entered: bool,
    /// What it has last heard of who has the lock.
    pub(super) holder: Holder,
    id: WaiterId,
    stage: Stage,
    successor: Option<WaiterId>,
    outcome: Result,
    /// Whether the home has yet to answer its request to withdraw.
    withdrawing: bool,
    detector: Detector,
    /// The rotation that has reached it, and that it passes on.
    rotation: Option<Rotation>,
    /// Set while a rotation that it began is under way: whether to force the lock if that is in vain.
    leads: Option<bool>,
    /// Whether it asks in [`Mode::SharedByAll`], in place of its own mode.
    forces: bool,
    /// The successor that it had before it withdrew. It promotes that once it is back in the queue,
    /// so that the rotation ends at the waiter that began it.
    displaced: Option<(WaiterId, Option<Rotation>)>,
}

/// How a waiter's turn has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// Only a notice can move it.
    Listening,
    /// It needs room in a ring.
    Stalled,
    /// Its slot is free.
    Over,
}

impl Waiter {
    pub(super) fn new(
        (lock, users): (Lock, Members<'static>),
        mode: Mode,
        id: WaiterId,
        counter: Counter,
    ) -> Self {
        Self {
            lock,
            users,
            mode,
            counter: Some(counter),
            entered: false,
            holder: Holder::Unknown,
            id,
            stage: Stage::Ask(Request::Enter),
            successor: None,
            outcome: Ok(()),
            withdrawing: false,
            detector: Detector::default(),
            rotation: None,
            leads: None,
            forces: false,
            displaced: None,
        }
    }

    /// Takes a notice. One that does not fit the stage is late or false, and changes nothing.
    pub(super) fn hear(&mut self, notice: Notice) {
        if let Notice::At(Position::Withdrawn { .. }) | Notice::TooLate = notice
            && !core::mem::take(&mut self.withdrawing)
        {
            return;
        }
        match notice {
            Notice::Link(successor) => _ = self.successor.get_or_insert(successor),
            Notice::Probed(wait) => self.detector.hear(wait),
            _ if !matches!(self.stage, Stage::Listen | Stage::Head) => {}
            Notice::At(position) => self.move_to(position),
            Notice::TooLate => self.stage = Stage::Listen,
            Notice::Promote(rotation) => {
                let (leads, in_vain) = (self.leads.take(), Some(Rotation { admitted: false }));
                self.forces = leads == Some(true) && rotation == in_vain;
                self.rotation = rotation.filter(|_| leads.is_none());
                (self.stage, self.holder) = (Stage::Ask(Request::Contend), Holder::Unknown);
            }
            Notice::Refused(kind) => self.fail(Err(kind.at(self.lock.home))),
        }
    }

    /// Begins a rotation if the waiter is the head and its lock's users are deadlocked. `forced` is
    /// how often this node has forced the lock before, or `None` if the lock must never be forced.
    pub(super) fn watch<D: Device>(&mut self, port: &mut Port<D>, forced: Option<u32>) {
        let can_help = forced.is_some() || self.successor.is_some();
        if self.stage == Stage::Head
            && self.rotation.is_none()
            && can_help
            && let Some(verdict) =
                self.detector.poll(port, (self.lock, self.users), self.id, forced.unwrap_or(0))
        {
            self.leads = Some(forced.is_some() && verdict == Verdict::Deadlocked);
            self.rotation = Some(Rotation { admitted: false });
        }
    }

    fn move_to(&mut self, position: Position) {
        self.entered = true;
        self.holder = match position {
            Position::Head { holder } => holder.map_or(Holder::Sharers, Holder::Node),
            Position::Behind(last) => Holder::Behind(last.rank()),
            _ => Holder::Unknown,
        };
        self.stage = match position {
            Position::Holder { successor } => {
                let follows = self.leads.take().is_none();
                self.rotation = self.rotation.and(follows.then_some(Rotation { admitted: true }));
                if successor { Stage::Promote } else { Stage::Finish }
            }
            Position::Head { holder: None } => Stage::Head,
            Position::Head { holder: Some(_) } => {
                self.rotation = None;
                Stage::Listen
            }
            Position::Behind(last) => Stage::Link(last),
            Position::Withdrawn { successor } if self.counter.is_none() => {
                self.entered = false;
                self.outcome = Err(ErrorKind::Abandoned.into());
                self.rotation = self.rotation.filter(|_| self.leads.is_none());
                if successor { Stage::Promote } else { Stage::Finish }
            }
            Position::Withdrawn { successor: true } => Stage::Requeue,
            Position::Withdrawn { successor: false } => {
                (self.forces, self.rotation) = (self.leads.take() == Some(true), None);
                Stage::Ask(Request::Enter)
            }
        };
    }

    /// A successor is promoted all the same, to find the same error for itself.
    fn fail(&mut self, outcome: Result) {
        self.outcome = outcome;
        self.stage = if self.successor.is_some() { Stage::Promote } else { Stage::Finish };
    }

    /// Goes as far as it can, and adds its steps to `work`.
    pub(super) fn run<D: Device>(&mut self, port: &mut Port<D>, work: &mut usize) -> Turn {
        let Self { lock, id, .. } = *self;
        loop {
            let displaced = self.displaced.filter(|_| self.entered || self.outcome.is_err());
            let step = match (self.stage, self.successor, displaced) {
                _ if self.withdrawing => return Turn::Listening,
                (_, _, Some((next, rotation))) => {
                    promote(port, lock, next, rotation).map(|()| self.displaced = None)
                }
                (Stage::Head, ..) if self.rotation.is_some() || self.counter.is_none() => {
                    self.ask(port, Request::Withdraw)
                }
                (Stage::Listen | Stage::Head, ..) | (Stage::Requeue | Stage::Promote, None, _) => {
                    return Turn::Listening;
                }
                (Stage::Ask(request), ..) => self.ask(port, request),
                (Stage::Link(last), ..) => {
                    Notice::Link(id).send(port, lock, last).map(|()| self.stage = Stage::Listen)
                }
                (Stage::Requeue, Some(next), _) => {
                    self.displaced = Some((next, self.rotation.take()));
                    (self.successor, self.entered) = (None, false);
                    self.stage = Stage::Ask(Request::Enter);
                    Ok(())
                }
                (Stage::Promote, Some(next), _) => {
                    promote(port, lock, next, self.rotation).map(|()| self.stage = Stage::Finish)
                }
                (Stage::Finish, ..) if self.finish(port) => {
                    *work += 1;
                    return Turn::Over;
                }
                (Stage::Finish, ..) => return Turn::Stalled,
            };
            match step {
                Err(error) if error.is_again() => return Turn::Stalled,
                Err(_) => self.fail(step),
                Ok(()) => {}
            }
            *work += 1;
        }
    }

    fn ask<D: Device>(&mut self, port: &mut Port<D>, request: Request) -> Result {
        let mode = if self.forces { Mode::SharedByAll } else { self.mode };
        let answer = home::step_in_place(port, request, self.lock, mode, self.id)?;
        if answer.is_none() {
            request.send(port, self.lock, mode, self.id.slot(), Token::NONE)?;
        }
        (self.stage, self.withdrawing) = (Stage::Listen, request == Request::Withdraw);
        answer.into_iter().for_each(|notice| self.hear(notice));
        Ok(())
    }

    /// Gives a hold or an error to the handle, or a hold back if there is none. It needs room for that.
    fn finish<D: Device>(&self, port: &mut Port<D>) -> bool {
        match (self.counter, self.outcome) {
            (Some(counter), outcome) => {
                port.set_fetched(counter, self.forces.into());
                port.tell(counter, outcome);
            }
            (None, Ok(())) => {
                let released = home::release(port, self.lock, self.mode, None);
                return !released.is_err_and(|error| error.is_again());
            }
            (None, Err(_)) => {}
        }
        true
    }
}

/// Makes `next` the head. It fails only for want of room: a waiter that cannot be told is lost anyway.
fn promote<D: Device>(
    port: &mut Port<D>,
    lock: Lock,
    next: WaiterId,
    rotation: Option<Rotation>,
) -> Result {
    let sent = Notice::Promote(rotation).send(port, lock, next);
    sent.or_else(|error| if error.is_again() { sent } else { Ok(()) })
}
