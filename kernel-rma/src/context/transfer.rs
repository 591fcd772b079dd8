//! Put and get between contiguous ranges: by stores, by the device, or else in packets.
//!
//! ```text
//! PUT(key, offset, rest, data) ... PUT(last) ->   each checked against the whole put's end
//!                                            <-   ACK
//! GET(key, offset, len)                      ->
//!                                            <-   DATA ... DATA, or ACK(error)
//! ```

use zerocopy::IntoBytes;

use super::mapped::Direction;
use super::operations::{State, Stream};
use super::port::Data;
use super::wire::{Head, Incoming, Token, kind};
use super::{Counter, Counters, Notify, Pending, Port, Step, again};
use crate::hal::{Channel, Device, Event, Full, Queue, Route, Stage, Transfer};
use crate::region::{Exposed, Pinned, Target};
use crate::{Endpoint, ErrorKind, FAST_PATHS, Key, Plain, Remote, Result, Rights, Span};

/// The most bytes of a span that are copied into a descriptor.
pub(super) const SMALL: usize = 32;

impl<D: Device> Port<D> {
    /// Starts a put of `data`, at most [`immediate_limit`](Self::immediate_limit) bytes. It is
    /// locally complete on return.
    #[inline]
    pub fn put_immediate<T: Plain>(
        &mut self,
        data: &[T],
        to: Remote<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        let (data, to, notify) = (data.as_bytes(), to.cast(), notify.into());
        noted!(super::race::put_immediate(self, data.len(), to, notify), {
            let is_offered = self.may_be_implicit(to, notify);
            if is_offered && self.queue.try_put_inline(to.transfer(Token::NONE), data) {
                return Ok(());
            }
            self.check(to.endpoint)?;
            let counters = self.counters(notify)?.remote_only();
            if self.is_too_long(data.len()) {
                return Err(ErrorKind::TooLong.into());
            }
            if data.is_empty()
                || self.copy_mapped(to, Rights::WRITE, data.len(), |remote| remote.write(data))?
            {
                return Ok(());
            }
            if FAST_PATHS
                && !is_offered
                && data.len() <= D::Queue::INLINE_PUT
                && !to.key.is_overflow()
                && self.queue.is_ready_to_put(to.endpoint.rank)
            {
                return self.put_inline::<false>(data, to, counters);
            }
            core::hint::cold_path();
            if FAST_PATHS && let Ok(word) = data.try_into().map(u64::from_ne_bytes) {
                return self.put_word(to.endpoint, to.key, to.offset, word, counters.remote);
            }
            self.put_copy(to.endpoint, to.key, to.offset, data, counters.remote)
        })
    }

    /// Whether to offer the device an operation as an implicit transfer. Like a store to mapped memory,
    /// that takes no slot, and any fence completes it. The device checks the rank and the keys.
    #[inline(always)]
    fn may_be_implicit(&self, remote: Remote, notify: Notify) -> bool {
        D::Queue::IMPLICIT && notify == Notify::NONE && remote.endpoint.context < self.contexts
    }

    /// Takes one word by value, so that the caller need not keep it in memory for this slow path.
    #[inline(never)]
    fn put_word(
        &mut self,
        peer: Endpoint,
        key: Key,
        offset: u64,
        word: u64,
        remote: Counter,
    ) -> Result {
        self.put_copy(peer, key, offset, word.as_bytes(), remote)
    }

    /// Starts a put that no handle counts, to a checked endpoint, if its descriptor holds it and
    /// there is room at once. It calls nothing. The key is no overflow key.
    #[inline(always)]
    pub(crate) fn try_put_inline(&mut self, data: &[u8], to: Remote) -> bool {
        if D::Queue::IMPLICIT {
            return self.queue.try_put_inline(to.transfer(Token::NONE), data);
        }
        data.len() <= D::Queue::INLINE_PUT
            && !self.is_late()
            && !self.is_direct(to.endpoint.rank)
            && self.queue.is_ready_to_put(to.endpoint.rank)
            && self.put_inline::<true>(data, to, Counters::NONE).is_ok()
    }

    /// Starts a put of `source`. Its bytes land in any order. Within one node it is a `memmove`.
    #[inline]
    pub fn put<T: Plain>(
        &mut self,
        source: Span<T>,
        to: Remote<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        let (source, to, notify) = (source.as_bytes(), to.cast(), notify.into());
        noted!(
            super::race::transfer(self, Route::PUT, source, to, notify),
            self.transfer(Route::PUT, source, to, notify)
        )
    }

    /// Starts a get into `destination`. Local and remote completion come together.
    #[inline]
    pub fn get<T: Plain>(
        &mut self,
        destination: Span<T>,
        from: Remote<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        let (sink, from, notify) = (destination.as_bytes(), from.cast(), notify.into());
        noted!(
            super::race::transfer(self, Route::GET, sink, from, notify),
            self.transfer(Route::GET, sink, from, notify)
        )
    }

    /// Starts a put or a get, as `way` says.
    #[inline(always)]
    pub(crate) fn transfer(
        &mut self,
        way: Route,
        local: Span,
        remote: Remote,
        notify: Notify,
    ) -> Result {
        let (key, offset) = local.place();
        // Within one node the two sides may overlap, which no device allows.
        if self.may_be_implicit(remote, notify)
            && remote.endpoint.rank != self.endpoint.rank
            && self.queue.try_transfer(way, remote.transfer(Token::NONE), key, offset, local.len())
        {
            return Ok(());
        }
        self.transfer_in_slot(way, local, remote, notify)
    }

    #[inline(never)]
    fn transfer_in_slot(
        &mut self,
        way: Route,
        local: Span,
        remote: Remote,
        notify: Notify,
    ) -> Result {
        let (counters, memory) = self.prepare(local, remote.endpoint, notify)?;
        let (peer, len) = (remote.endpoint, local.len());
        if len == 0 || self.copy_in_place(way, memory.memory(), remote)? {
            return Ok(());
        }
        let token = self.next_token(peer)?;
        let state = match self.path(way, local, remote) {
            _ if self.is_late() => self.hold_transfer(token, way, local),
            State::Unwatched => {
                let small = &mut [0; SMALL][..len.min(SMALL)];
                memory.memory().read(small);
                return self.put_copy(peer, remote.key, remote.offset, small, counters.remote);
            }
            State::Putting => {
                self.optional.put_packets = Some(Self::send_put_packets);
                State::Putting
            }
            state => {
                self.launch(state, token, way, (local, remote), counters)?;
                state
            }
        };
        let operation = self.start(state, peer, counters);
        (operation.memory, operation.stream) = (Some(memory), remote.stream(len));
        if state == State::Putting {
            self.start_sending(token.0 as u16);
        }
        Ok(())
    }

    /// The first path that takes a put or get, as the state in which it then waits: by the `Device`,
    /// for `Data` packets, as an `Unwatched` put that fits in its descriptor, or `Putting` packets.
    #[inline(always)]
    pub(super) fn path(&self, way: Route, local: Span, remote: Remote) -> State {
        if self.device_moves(way, local, remote) {
            State::Device
        } else if way == Route::GET {
            State::Data
        } else if local.len() <= SMALL && self.is_inline(remote, local.len()) {
            State::Unwatched
        } else {
            State::Putting
        }
    }

    /// Asks the `Device` for a put or get, or else the target for a get's `Data`.
    #[inline(always)]
    pub(super) fn launch(
        &mut self,
        path: State,
        token: Token,
        way: Route,
        (local, remote): (Span, Remote),
        counters: Counters,
    ) -> Result {
        if path == State::Device {
            return self.start_on_device(
                way,
                token,
                local,
                remote,
                counters.local != Counter::NONE,
            );
        }
        let head = Head::new(kind::GET, token, remote.offset);
        let prefix = [remote.key.to_bits().to_le(), (local.len() as u64).to_le()];
        self.send_packet(remote.endpoint, Channel::Request, head, prefix.as_bytes(), Data::NONE)
    }

    /// Has the device put or get. With `early`, it also tells when it has read a put's source.
    #[inline]
    pub(super) fn start_on_device(
        &mut self,
        way: Route,
        token: Token,
        local: Span,
        remote: Remote,
        early: bool,
    ) -> Result {
        let (transfer, (key, offset)) = (remote.transfer(token), local.place());
        let started = if way == Route::PUT {
            self.queue.put(transfer, key, offset, local.len(), early)
        } else {
            self.queue.get(transfer, key, offset, local.len())
        };
        started.map_err(|Full| again(remote.endpoint))
    }

    /// Checks what an operation on a span names at the origin.
    #[inline(never)]
    pub(super) fn prepare(
        &mut self,
        span: Span,
        peer: Endpoint,
        notify: Notify,
    ) -> Result<(Counters, Pinned)> {
        self.check(peer)?;
        Ok((self.counters(notify)?, span.pin(&self.node.regions)?))
    }

    /// Does a whole put or get by loads and stores, if the remote region is mapped or is this
    /// node's. The two sides may then overlap, which no device allows.
    #[inline]
    fn copy_in_place(&mut self, way: Route, local: Exposed<'_>, remote: Remote) -> Result<bool> {
        let direction = if way == Route::PUT { Direction::Put } else { Direction::Get };
        let copy = |target: Target<'_>| {
            let target = target.narrow(direction.right(), remote.offset, local.len());
            target.map(|target| target.copy(direction, local))
        };
        Ok(self.reachable(remote.endpoint.rank, remote.key, copy)?.is_some())
    }

    /// Does a whole transfer by loads and stores, if the remote region is mapped.
    #[inline]
    pub(super) fn copy_mapped(
        &mut self,
        remote: Remote,
        need: Rights,
        len: usize,
        copy: impl FnOnce(Exposed<'_>),
    ) -> Result<bool> {
        let access = |target: Target<'_>| target.claim(need, remote.offset, len as u64).map(copy);
        Ok(self.mapped(remote.endpoint.rank, remote.key, access)?.is_some())
    }

    #[inline]
    fn is_inline(&self, to: Remote, len: usize) -> bool {
        len <= D::Queue::INLINE_PUT && self.device_reaches(Route::PUT, to)
    }

    #[inline]
    fn device_reaches(&self, way: Route, remote: Remote) -> bool {
        let route = self.route(remote.endpoint.rank);
        route.contains(way) && (route.contains(Route::ANY_MEMORY) || !remote.key.is_overflow())
    }

    /// Whether the device can do a put or a get, as `way` says. Most need both sides in their table.
    #[inline]
    pub(crate) fn device_moves(&self, way: Route, local: Span, remote: Remote) -> bool {
        let (key, route) = (local.place().0, self.route(remote.endpoint.rank));
        self.device_reaches(way, remote)
            && (route.contains(Route::ANY_MEMORY) || key != Key::NONE && !key.is_overflow())
    }

    /// The device has said that it has room, so it refuses only after a fault. With `LATE_FAULT`, the put
    /// then takes its slot all the same, and the wait for it reports the fault, as for any put in flight.
    /// The caller so need not keep its arguments for a second try.
    #[inline(always)]
    fn put_inline<const LATE_FAULT: bool>(
        &mut self,
        data: &[u8],
        to: Remote,
        counters: Counters,
    ) -> Result {
        let watched = counters.remote != Counter::NONE;
        let state = if watched { State::Device } else { State::Unwatched };
        #[cfg(feature = "inspect")]
        let recorder = self.recorder();
        let Some(Ok(operation)) = self.operations.take(
            state,
            to.endpoint,
            #[inline(always)]
            |token| {
                let sent = self.queue.put_inline(to.transfer(token), data);
                #[cfg(feature = "inspect")]
                if sent.is_ok() {
                    recorder.started(to.endpoint, token, state as u8);
                }
                if LATE_FAULT { Ok(()) } else { sent }
            },
        ) else {
            core::hint::cold_path();
            return Err(again(to.endpoint));
        };
        if watched {
            operation.counters.remote = counters.remote;
            self.count(counters.remote);
        }
        Ok(())
    }

    /// The rest of an immediate put. It takes the place in pieces, so that the usual path need not
    /// put it on the stack.
    #[inline(never)]
    fn put_copy(
        &mut self,
        peer: Endpoint,
        key: Key,
        offset: u64,
        data: &[u8],
        remote: Counter,
    ) -> Result {
        let (to, token) = (Remote::new(peer, key).at(offset), self.next_token(peer)?);
        let state = if self.is_inline(to, data.len()) {
            self.queue.put_inline(to.transfer(token), data).map_err(|Full| again(peer))?;
            if remote == Counter::NONE { State::Unwatched } else { State::Device }
        } else {
            self.send_put_packet(peer, token, &to.stream(data.len()), Data::Bytes(data))?;
            State::Ack
        };
        self.start(state, peer, Counters { remote, ..Counters::NONE });
        Ok(())
    }

    /// Sends the packet of a put that starts at `stream.done`.
    fn send_put_packet(
        &mut self,
        to: Endpoint,
        token: Token,
        stream: &Stream,
        data: Data<'_>,
    ) -> Result {
        let (rest, offset) =
            (stream.len - stream.done, stream.offset.saturating_add(stream.done as u64));
        let (small, id) = ((data.len() == rest).into(), data.len() as u16);
        let head = Head { small, id, ..Head::new(kind::PUT, token, offset) };
        let prefix = [stream.key.to_bits().to_le(), (rest as u64).to_le()];
        self.send_packet(to, Channel::Request, head, prefix.as_bytes(), data)
    }

    /// Sends up to `budget` more packets of a put, and says how many.
    pub(super) fn send_put_packets(&mut self, slot: u16, budget: usize) -> usize {
        let (limit, operation) = (self.immediate_limit(), self.operations.slot(slot));
        let (peer, token, memory) =
            (operation.peer, operation.token(slot), operation.memory.take());
        let (mut stream, mut sent) = (operation.stream, 0);
        let source = memory.as_ref().filter(|_| operation.error.is_none()).map(Pinned::memory);
        if source.is_none() {
            // A put that has failed ends with one empty packet, which brings the acknowledgement.
            stream.len = stream.done;
        }
        let mut over = false;
        while sent < budget && !over {
            let part = source.unwrap_or(Exposed::EMPTY).part(stream.done, limit);
            if self.send_put_packet(peer, token, &stream, Data::Memory(part)).is_err() {
                break;
            }
            (stream.done, sent) = (stream.done + part.len(), sent + 1);
            over = stream.done == stream.len;
        }
        let operation = self.operations.slot(slot);
        (operation.memory, operation.stream) = (memory, stream);
        if over {
            operation.state = State::Ack;
            if operation.error.is_none() {
                self.complete_locally(slot);
            }
        }
        sent
    }

    /// Stores a packet of a put, or sends the next packet of a get, whose request stays at the head
    /// of its ring until the last.
    pub(super) fn serve_transfer(&mut self, packet: &Incoming<'_>) -> Step {
        let (node, head, done, limit) = (self.node, packet.head, self.served, self.packet_limit());
        let is_put = head.kind == kind::PUT;
        // `len` reaches to the end of the whole transfer.
        let outcome = packet.words().and_then(|([key, len], data)| {
            let (need, sound) = match is_put {
                true => (Rights::WRITE, data.len() == head.id.into() && len >= data.len() as u64),
                false => (Rights::READ, data.is_empty() && len > 0),
            };
            if !sound {
                return Err(ErrorKind::Malformed);
            }
            node.target(Key::from_bits(key), |target| {
                let memory = target.claim(need, head.word, len)?;
                if is_put {
                    memory.write(data);
                }
                Ok(if is_put { Step::Done } else { self.send_data(packet, memory, done, limit) })
            })
        });
        // A get's data is its answer.
        if is_put || outcome.is_err() {
            self.answer_part(packet, outcome.map(drop), !is_put || head.small != 0);
        }
        let step = outcome.unwrap_or(Step::Done);
        self.served = match step {
            Step::Done => 0,
            Step::More => done + limit,
            Step::Again => done,
        };
        step
    }

    /// Answers `request` with up to `limit` bytes of `memory`, from `done` on.
    pub(super) fn send_data(
        &mut self,
        request: &Incoming<'_>,
        memory: Exposed<'_>,
        done: usize,
        limit: usize,
    ) -> Step {
        let (part, head) =
            (memory.part(done, limit), Head::new(kind::DATA, request.head.token, done as u64));
        match self.send_packet(request.from, Channel::Reply, head, &[], Data::Memory(part)) {
            Err(_) => Step::Again,
            Ok(()) if done + part.len() < memory.len() => Step::More,
            Ok(()) => Step::Done,
        }
    }

    /// Takes a packet of a get's data or a long message's payload.
    pub(super) fn take_data(&mut self, packet: &Incoming<'_>) -> Step {
        let found =
            self.operations.find_for(packet.head.token, packet.from).filter(|(_, operation)| {
                let Stream { len, done, .. } = operation.stream;
                operation.state == State::Data
                    && packet.head.word == done as u64
                    && packet.payload.len() <= len - done
            });
        let Some((slot, _)) = found else {
            self.note_refusal(packet.from, ErrorKind::Malformed);
            return Step::Done;
        };
        let function = self.receives.function(self.operations.incoming_index(slot));
        let operation = self.operations.slot(slot);
        if let Some(memory) = operation.memory.as_ref().filter(|_| operation.error.is_none()) {
            match function.apply(
                self.node.device().lock(),
                memory.memory(),
                operation.stream.done,
                packet.payload,
            ) {
                Err(ErrorKind::Again) => return self.contended(),
                outcome => operation.error = outcome.err(),
            }
        }
        operation.stream.done += packet.payload.len();
        if operation.stream.done == operation.stream.len {
            self.transferred(slot, Ok(()));
        }
        Step::Done
    }

    #[inline(never)]
    pub(super) fn take_event(&mut self, event: Event) {
        let found = self.operations.find(Token(event.token));
        let Some((slot, _)) = found
            .filter(|(_, operation)| matches!(operation.state, State::Device | State::Unwatched))
        else {
            return match self.optional.parts {
                _ if event == Event::LOSS => self.schedule(Pending::LOSSES),
                Some(take_part) => take_part(self, event),
                None => {}
            };
        };
        match event.stage {
            Stage::Read => self.complete_locally(slot),
            Stage::Done => self.transferred(slot, Ok(())),
            Stage::Refused(refusal) => self.transferred(slot, Err(refusal.into())),
        }
    }

    /// Ends a put, a get, or the pull of a long message.
    #[inline(never)]
    pub(super) fn transferred(&mut self, slot: u16, outcome: Result<(), ErrorKind>) {
        match self.operations.incoming_index(slot) {
            None => self.finish(slot, outcome),
            Some(_) => {
                self.operations.slot(slot).land(outcome);
                self.start_sending(slot);
            }
        }
    }
}

impl Remote {
    #[inline]
    pub(super) fn transfer(self, token: Token) -> Transfer {
        Transfer { peer: self.endpoint.rank, key: self.key, offset: self.offset, token: token.0 }
    }

    fn stream(self, len: usize) -> Stream {
        Stream { key: self.key, offset: self.offset, len, done: 0 }
    }
}
