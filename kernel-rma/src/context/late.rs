//! The simulator's fault `late-buffers`, which exposes a program that uses a buffer too early.
//!
//! A put, get or accumulate takes its slot as usual, but is then held back with its buffer untouched,
//! until something asks for its completion. A correct program may never ask, and wait for the
//! operation's effect instead, so no hold lasts longer than [`LONGEST`].
//!
//! On every other back end [`Port::is_late`] is a constant `false`, and none of this is linked.

use core::time::Duration;

use super::operations::{Operation, State};
use super::transfer::SMALL;
use super::wire::Token;
use super::{Counter, Pending, Port, Rest};
use crate::hal::{Device, Instant, Queue, Route};
use crate::{Endpoint, ErrorKind, Remote, Span};

const LONGEST: Duration = Duration::from_millis(1);
const RELEASED: Instant = Instant(0);

#[derive(Default)]
pub(super) struct Held {
    until: Instant,
    /// The way and the local side of a put or get of the core's own, until it starts.
    transfer: Option<(Route, Span)>,
}

impl<D: Device> Port<D> {
    #[inline(always)]
    pub(crate) fn is_late(&self) -> bool {
        self.node.device().late_buffers()
    }

    /// Holds back the operation with `token`. Whoever carries it out asks [`is_held`](Self::is_held).
    #[inline]
    pub(crate) fn hold(&mut self, token: Token) {
        if self.is_late() {
            self.held[usize::from(token.0 as u16)].until = self.node.device().now().after(LONGEST);
        }
    }

    #[inline]
    pub(crate) fn is_held(&mut self, token: Token) -> bool {
        let until = |port: &Self| port.held[usize::from(token.0 as u16)].until;
        let held =
            self.is_late() && until(self) != RELEASED && self.node.device().now() < until(self);
        if held {
            self.rest_at_most(Rest::Nap);
        }
        held
    }

    /// Lets the next advance start the operations that `counter` counts.
    #[inline]
    pub(super) fn hasten_handle(&mut self, counter: Counter) {
        self.hasten(|operation| {
            [operation.counters.local, operation.counters.remote].contains(&counter)
        });
    }

    /// Likewise for those with a serial below `before`, towards `peer` or any endpoint.
    #[inline]
    pub(crate) fn hasten_earlier(&mut self, peer: Option<Endpoint>, before: u64) {
        self.hasten(|it| it.serial < before && peer.is_none_or(|peer| peer == it.peer));
    }

    #[inline]
    fn hasten(&mut self, is_awaited: impl Fn(&Operation) -> bool) {
        for slot in 0..if self.is_late() { self.held.len() } else { 0 } {
            if self.held[slot].until != RELEASED && is_awaited(self.operations.slot(slot as u16)) {
                self.held[slot].until = RELEASED;
                self.schedule(Pending::UNSENT);
            }
        }
    }

    /// Holds back a put or get. Meanwhile it is among the operations that have packets to send.
    pub(super) fn hold_transfer(&mut self, token: Token, way: Route, local: Span) -> State {
        self.hold(token);
        self.held[usize::from(token.0 as u16)].transfer = Some((way, local));
        self.optional.put_packets = Some(Self::continue_late);
        State::Putting
    }

    fn continue_late(&mut self, slot: u16, budget: usize) -> usize {
        let Some((way, local)) = self.held[usize::from(slot)].transfer else {
            return self.send_put_packets(slot, budget);
        };
        let token = self.operations.slot(slot).token(slot);
        let started = !self.is_held(token) && self.start_held(slot, way, local);
        self.held[usize::from(slot)].transfer.take_if(|_| started);
        started.into()
    }

    /// Starts a put or get on the path that it would have taken, and says whether there was room.
    fn start_held(&mut self, slot: u16, way: Route, local: Span) -> bool {
        let operation = self.operations.slot(slot);
        let Operation { peer, counters, stream, .. } = *operation;
        let (token, remote) =
            (operation.token(slot), Remote::new(peer, stream.key).at(stream.offset));
        if operation.memory.is_none() {
            self.finish(slot, Err(ErrorKind::Abandoned));
            return true;
        }
        match self.path(way, local, remote) {
            State::Putting => true,
            State::Unwatched => {
                let small = &mut [0; SMALL][..local.len()];
                self.operations.slot(slot).memory.iter().for_each(|it| it.memory().read(small));
                let started = self.queue.put_inline(remote.transfer(token), small).is_ok();
                if started {
                    self.operations.slot(slot).state = State::Device;
                    self.complete_locally(slot);
                }
                started
            }
            path => {
                let started = self.launch(path, token, way, (local, remote), counters);
                started.map(|()| self.operations.slot(slot).state = path).is_ok()
            }
        }
    }
}
