//! Steps on a lock's words, wherever they run: at the origin if it can reach them, else at the home.

use super::Lock;
use super::wire::{Notice, Request, endpoint};
use super::words::{Mode, WaiterId, Words};
use crate::context::Counters;
use crate::context::mapped::Pin;
use crate::context::wire::{Incoming, Token};
use crate::hal::{Channel, Device};
use crate::{ErrorKind, Port, Rank, Result, Step};

/// Lends `step` the lock's words if this node can reach them.
fn in_place<D: Device, R>(
    port: &mut Port<D>,
    lock: Lock,
    step: impl FnOnce(&mut Port<D>, Words<'_>) -> Result<R>,
) -> Result<Option<R>> {
    endpoint(port, lock.home)?;
    let at_home = |kind: ErrorKind| kind.at(lock.home);
    let pin = Pin::new(port.node(), lock.home, lock.key).map_err(at_home)?;
    pin.map(|pin| step(port, Words::at(pin.target(), lock.offset).map_err(at_home)?)).transpose()
}

/// Enters, contends or withdraws for a waiter, if this node can reach the words.
pub(super) fn step_in_place<D: Device>(
    port: &mut Port<D>,
    request: Request,
    lock: Lock,
    mode: Mode,
    id: WaiterId,
) -> Result<Option<Notice>> {
    in_place(port, lock, |_, words| match request {
        Request::Enter => words.enter(mode, id).map(Notice::At).map_err(|kind| kind.at(lock.home)),
        Request::Withdraw => Ok(words.withdraw(id).map_or(Notice::TooLate, Notice::At)),
        _ => Ok(Notice::At(words.contend(mode, id))),
    })
}

/// Takes the lock exclusively if that needs no wait. Else `Busy` comes, at once or through `counters`.
pub(super) fn attempt<D: Device>(port: &mut Port<D>, lock: Lock, counters: Counters) -> Result {
    if attempt_in_place(port, lock, port.node().rank())?.is_some() {
        return Ok(());
    }
    ask_for_answer(port, Request::Attempt, lock, Mode::Exclusive, counters)
}

fn attempt_in_place<D: Device>(port: &mut Port<D>, lock: Lock, rank: Rank) -> Result<Option<()>> {
    in_place(port, lock, |_, words| {
        words.try_acquire(Mode::Exclusive, rank).then_some(()).ok_or(ErrorKind::Busy.at(lock.home))
    })
}

fn ask_for_answer<D: Device>(
    port: &mut Port<D>,
    request: Request,
    lock: Lock,
    mode: Mode,
    counters: Counters,
) -> Result {
    let home = endpoint(port, lock.home)?;
    request.send(port, lock, mode, 0, port.next_token(home)?)?;
    port.begin(home, counters.remote_only()).map(|token| port.end_on_ack(token))
}

/// Gives up this node's hold. Without `counters` the home does not answer. After `Again` the lock is
/// still held.
pub(super) fn release<D: Device>(
    port: &mut Port<D>,
    lock: Lock,
    mode: Mode,
    counters: Option<Counters>,
) -> Result {
    if release_in_place(port, lock, mode, port.node().rank())?.is_some() {
        return Ok(());
    }
    let Some(counters) = counters else {
        return Request::Discard.send(port, lock, mode, 0, Token::NONE);
    };
    ask_for_answer(port, Request::Release, lock, mode, counters)
}

/// The lock changes hands only when there is room for the new holder's notice, so that notice never
/// has to be stored and sent later.
fn release_in_place<D: Device>(
    port: &mut Port<D>,
    lock: Lock,
    mode: Mode,
    holder: Rank,
) -> Result<Option<()>> {
    in_place(port, lock, |port, words| {
        if words.try_release(mode, holder) {
            return Ok(());
        }
        let Some(next) = words.next_holder(mode, holder).map_err(|kind| kind.at(lock.home))? else {
            return Ok(());
        };
        port.emit(endpoint(port, next.rank())?, Channel::Reply, 0, |_| {
            (Notice::At(words.hand_over(next)).head(lock, next), 0)
        })
    })
}

/// Answers a peer's request.
pub(super) fn serve<D: Device>(port: &mut Port<D>, packet: &Incoming<'_>) -> Step {
    let Some((request, lock, mode, id)) = Request::decode(packet, port.node().rank()) else {
        port.answer(packet, Err(ErrorKind::Malformed));
        return Step::Done;
    };
    let notify = |port: &mut Port<D>, notice: Notice| {
        port.reply(packet.from, notice.head(lock, id));
        Step::Done
    };
    let outcome = match request {
        Request::Probe => return notify(port, Notice::Probed(port.blocked_in())),
        Request::Enter | Request::Contend | Request::Withdraw => {
            let notice = match step_in_place(port, request, lock, mode, id) {
                Ok(Some(notice)) => notice,
                _ if request == Request::Withdraw => Notice::TooLate,
                Ok(None) => Notice::Refused(ErrorKind::StaleKey),
                Err(error) => Notice::Refused(error.kind()),
            };
            return notify(port, notice);
        }
        Request::Attempt => attempt_in_place(port, lock, id.rank()),
        Request::Release | Request::Discard => release_in_place(port, lock, mode, id.rank()),
    };
    match outcome {
        Err(error) if error.is_again() => return Step::Again,
        _ if request == Request::Discard => {}
        outcome => port.answer(packet, outcome.map(|_| 0).map_err(|error| error.kind())),
    }
    Step::Done
}
