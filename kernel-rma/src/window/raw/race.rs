//! Tells the race checker of a window's epochs and flushes.

pub(super) use kernel_rma_check::event::Completion::{Local, Remote};
use kernel_rma_check::event::{
    Awaits, Bytes, Collective, Completion, Event, Kind, Object, Operation, Scope, Team, Token,
};

use super::RawWindow;
use crate::global::lock::Mode;
use crate::hal::Device;
use crate::region::race::{Call, emit};
use crate::{Rank, Span};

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

/// A compare-and-swap has started. It has copied the value to compare with, but MPI does not promise
/// that. A program may well fetch the `old` value into the same place.
pub(super) fn compare<D: Device>(
    window: &RawWindow<D>,
    member: Rank,
    expected: Option<&[u8]>,
    old: Option<Span>,
) {
    let (Some(expected), Ok(node)) = (expected, window.node(member)) else { return };
    let source = Bytes::contiguous(None, expected.as_ptr().addr() as u64, expected.len() as u64);
    if old.and_then(|old| old.bytes(None)).is_none_or(|old| old.origin != source.origin) {
        // An empty target, so that a flush of that member completes it.
        let target = Some((node.0, Bytes::contiguous(None, 0, 0), Kind::Read));
        let (scope, source) = (Some(scope(window)), Some(source));
        let operation = Operation { scope, source, target, fetches: true, ..Operation::default() };
        Call::start(window.runtime.rank(), operation, None);
    }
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
