//! Tells the race checker of a window's epochs and flushes.

pub(super) use kernel_rma_check::event::Completion::{Local, Remote};
use kernel_rma_check::event::{Awaits, Collective, Completion, Event, Object, Scope, Team, Token};

use super::RawWindow;
use crate::Rank;
use crate::global::lock::Mode;
use crate::hal::Device;
use crate::region::race::emit;

/// What ranks leave at a member's control for one another.
#[derive(Clone, Copy)]
pub(super) enum Signal {
    ExclusiveUnlock,
    SharedUnlock,
    Post,
    Complete,
}

fn scope<D: Device>(window: &RawWindow<D>) -> Scope {
    Scope::Window(window.key.to_bits())
}

fn object<D: Device>(window: &RawWindow<D>, member: Rank, signal: Signal) -> Object {
    Object { home: window.members.at(member.0).0, key: window.key.to_bits(), number: signal as u64 }
}

/// The operations on one member, or on all, are this complete.
pub(super) fn flush<D: Device>(
    window: &RawWindow<D>,
    member: Option<Rank>,
    completion: Completion,
) {
    let Ok(node) = member.map(|member| window.node(member)).transpose() else { return };
    let event = Event::Flush(scope(window), node.map(|node| node.0), completion, None);
    emit(window.runtime.rank(), event);
}

pub(super) fn acquire<D: Device>(window: &RawWindow<D>, member: Rank, signal: Signal) {
    emit(window.runtime.rank(), Event::Acquire(object(window, member, signal), None));
}

/// After a `Complete`, MPI has the epoch's operations complete at the member only once that has waited.
pub(super) fn release<D: Device>(window: &RawWindow<D>, member: Rank, signal: Signal) {
    let landing = matches!(signal, Signal::Complete).then(|| scope(window));
    emit(window.runtime.rank(), Event::Release(object(window, member, signal), landing));
}

/// A shared lock comes after earlier exclusive ones, and an exclusive lock after all.
pub(super) fn lock<D: Device>(window: &RawWindow<D>, member: Rank, mode: Mode) {
    acquire(window, member, Signal::ExclusiveUnlock);
    if mode == Mode::Exclusive {
        acquire(window, member, Signal::SharedUnlock);
    }
}

pub(super) fn unlock<D: Device>(window: &RawWindow<D>, member: Rank, mode: Mode) {
    let is_exclusive = mode == Mode::Exclusive;
    release(
        window,
        member,
        if is_exclusive { Signal::ExclusiveUnlock } else { Signal::SharedUnlock },
    );
}

/// This member's operations are complete, and it is in a fence. It may have `entered` before.
pub(super) fn enter_barrier<D: Device>(window: &RawWindow<D>, entered: bool) {
    flush(window, None, Remote);
    let (team, size) =
        (Team::Barrier(scope(window), window.members.at(0).0), window.members.size());
    let barrier = Collective { team, size, index: window.rank.0, awaits: Awaits::All };
    if !entered {
        emit(window.runtime.rank(), Event::Enter(barrier, Token::Barrier(scope(window))));
    }
}

pub(super) fn leave_barrier<D: Device>(window: &RawWindow<D>) {
    emit(window.runtime.rank(), Event::Observe(Token::Barrier(scope(window))));
}
