//! Put and get between contiguous ranges: by stores, by the device, or else in packets.
//!
//! ```text
//! PUT(key, offset, rest, data) ... PUT(last) ->   each checked against the whole put's end
//!                                            <-   ACK
//! GET(key, offset, len)                      ->
//!                                            <-   DATA ... DATA, or ACK(error)
//! ```

use zerocopy::IntoBytes;

use super::operations::{State, Stream};
use super::wire::{Head, Incoming, PREFIX, Token, kind, put_words};
use super::{Counter, Counters, Notify, Port, Step, again};
use crate::hal::{Channel, Device, Event, Full, Queue, Route, Stage, Transfer};
use crate::region::{Exposed, Pinned, Target};
use crate::{Endpoint, ErrorKind, Key, Plain, Remote, Result, Rights, Span};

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
        self.check(to.endpoint)?;
        let counters = self.counters(notify.into())?.remote_only();
        let (data, to) = (data.as_bytes(), to.cast());
        if self.is_too_long(data.len()) {
            return Err(ErrorKind::TooLong.into());
        }
        if data.is_empty()
            || self.copy_mapped(to, Rights::WRITE, data.len(), |far| far.write(data))?
        {
            return Ok(());
        }
        if data.len() <= D::Queue::INLINE_PUT
            && !to.key.is_overflow()
            && self.queue.is_ready_to_put(to.endpoint.rank)
        {
            return self.put_inline(data, to, counters);
        }
        core::hint::cold_path();
        self.put_copy(to.endpoint, to.key, to.offset, data, counters.remote)
    }

    /// Starts a put that no handle counts, to a checked endpoint, if its descriptor holds it and
    /// there is room at once. It calls nothing. The key is no overflow key.
    #[inline(always)]
    pub(super) fn try_put_inline(&mut self, data: &[u8], to: Remote) -> bool {
        data.len() <= D::Queue::INLINE_PUT
            && !self.route(to.endpoint.rank).contains(Route::DIRECT)
            && self.queue.is_ready_to_put(to.endpoint.rank)
            && self.put_inline(data, to, Counters::NONE).is_ok()
    }

    /// Starts a put of `source`. Its bytes land in any order. Within one node it is a `memmove`.
    #[inline]
    pub fn put<T: Plain>(
        &mut self,
        source: Span<T>,
        to: Remote<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        let (source, to) = (source.as_bytes(), to.cast());
        let (counters, memory) = self.prepare(source, to.endpoint, notify.into())?;
        let near = memory.memory();
        if source.is_empty() || self.copy_in_place(near, to, Rights::WRITE)? {
            return Ok(());
        }
        self.queue_put(source, memory, to, counters)
    }

    /// Starts a get into `destination`. Local and remote completion come together.
    #[inline]
    pub fn get<T: Plain>(
        &mut self,
        destination: Span<T>,
        from: Remote<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        let (destination, from) = (destination.as_bytes(), from.cast());
        let (counters, memory) = self.prepare(destination, from.endpoint, notify.into())?;
        let near = memory.memory();
        if destination.is_empty() || self.copy_in_place(near, from, Rights::READ)? {
            return Ok(());
        }
        self.queue_get(destination, memory, from, counters)
    }

    /// Checks what an operation on a span names at the origin.
    #[inline]
    pub(super) fn prepare(
        &mut self,
        span: Span,
        peer: Endpoint,
        notify: Notify,
    ) -> Result<(Counters, Pinned)> {
        self.check(peer)?;
        Ok((self.counters(notify)?, span.pin(&self.node.regions)?))
    }

    /// Does a whole put (`WRITE`) or get (`READ`) by loads and stores, if the remote region is
    /// mapped or is this node's. The two sides may then overlap, which no device allows.
    #[inline]
    fn copy_in_place(&mut self, local: Exposed<'_>, remote: Remote, need: Rights) -> Result<bool> {
        let copy = |target: Target<'_>| {
            let remote = target.claim(need, remote.offset, local.len() as u64)?;
            let (to, from) = if need == Rights::WRITE { (remote, local) } else { (local, remote) };
            to.copy_from(from);
            Ok(())
        };
        Ok(self.reachable(remote.endpoint.rank, remote.key, copy)?.is_some())
    }

    /// Does a whole transfer by loads and stores, if the far region is mapped.
    #[inline]
    pub(super) fn copy_mapped(
        &mut self,
        far: Remote,
        need: Rights,
        len: usize,
        copy: impl FnOnce(Exposed<'_>),
    ) -> Result<bool> {
        let access = |target: Target<'_>| target.claim(need, far.offset, len as u64).map(copy);
        Ok(self.mapped(far.endpoint.rank, far.key, access)?.is_some())
    }

    #[inline]
    fn is_inline(&self, to: Remote, len: usize) -> bool {
        len <= D::Queue::INLINE_PUT
            && !to.key.is_overflow()
            && self.route(to.endpoint.rank).contains(Route::PUT)
    }

    /// Whether the device can do a put or a get, as `way` says: both sides are in its region table.
    #[inline]
    pub(crate) fn device_moves(&self, way: Route, local: Span, remote: Remote) -> bool {
        let key = local.place().0;
        self.route(remote.endpoint.rank).contains(way)
            && key != Key::NONE
            && !key.is_overflow()
            && !remote.key.is_overflow()
    }

    #[inline]
    fn next_transfer(&self, far: Remote) -> Result<Transfer> {
        let token = self.operations.next_token().ok_or(again(far.endpoint))?;
        Ok(far.transfer(token))
    }

    #[inline(always)]
    fn put_inline(&mut self, data: &[u8], to: Remote, counters: Counters) -> Result {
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
                sent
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
        let (to, counters) =
            (Remote::new(peer, key).at(offset), Counters { remote, ..Counters::NONE });
        if self.is_inline(to, data.len()) {
            return self.put_inline(data, to, counters);
        }
        let token = Token(self.next_transfer(to)?.token);
        let stream = to.stream(data.len());
        self.emit(to.endpoint, Channel::Request, PREFIX + data.len(), |payload| {
            put_packet(payload, token, stream, |out| out.copy_from_slice(data))
        })?;
        self.start(State::Ack, to.endpoint, counters);
        Ok(())
    }

    fn queue_put(
        &mut self,
        source: Span,
        memory: Pinned,
        to: Remote,
        counters: Counters,
    ) -> Result {
        let (transfer, len) = (self.next_transfer(to)?, source.len());
        if self.device_moves(Route::PUT, source, to) {
            let ((key, offset), early) = (source.place(), counters.local != Counter::NONE);
            self.queue.put(transfer, key, offset, len, early).map_err(|Full| again(to.endpoint))?;
            self.start(State::Device, to.endpoint, counters).memory = Some(memory);
            return Ok(());
        }
        let mut small = [0; 32];
        if let Some(small) = small.get_mut(..len).filter(|_| self.is_inline(to, len)) {
            memory.memory().read(small);
            return self.put_copy(to.endpoint, to.key, to.offset, small, counters.remote);
        }
        let operation = self.start(State::Putting, to.endpoint, counters);
        (operation.memory, operation.stream) = (Some(memory), to.stream(len));
        let slot = transfer.token as u16;
        self.send_put_packets(slot, 1);
        if self.operations.slot(slot).state == State::Putting {
            self.add_chore(slot);
        }
        Ok(())
    }

    fn queue_get(
        &mut self,
        destination: Span,
        memory: Pinned,
        from: Remote,
        counters: Counters,
    ) -> Result {
        let (transfer, len) = (self.next_transfer(from)?, destination.len());
        let state = if self.device_moves(Route::GET, destination, from) {
            let (key, offset) = destination.place();
            self.queue.get(transfer, key, offset, len).map_err(|Full| again(from.endpoint))?;
            State::Device
        } else {
            self.emit(from.endpoint, Channel::Request, PREFIX, |payload| {
                put_words(payload, [from.key.to_bits(), len as u64]);
                (Head::new(kind::GET, Token(transfer.token), from.offset), PREFIX)
            })?;
            State::Data
        };
        let operation = self.start(state, from.endpoint, counters);
        (operation.memory, operation.stream) = (Some(memory), from.stream(len));
        Ok(())
    }

    /// Sends up to `budget` more packets of a put, and says how many.
    pub(super) fn send_put_packets(&mut self, slot: u16, budget: usize) -> usize {
        let limit = self.immediate_limit();
        #[cfg(feature = "inspect")]
        let recorder = self.recorder();
        for sent in 0..budget {
            let operation = self.operations.slot(slot);
            let memory = operation.memory.as_ref().filter(|_| operation.error.is_none());
            if memory.is_none() {
                // A put that has failed ends with one empty packet, which brings the acknowledgement.
                operation.stream.len = operation.stream.done;
            }
            let (token, stream) = (operation.token(slot), operation.stream);
            let part =
                memory.map_or(Exposed::EMPTY, |memory| memory.memory().part(stream.done, limit));
            let room =
                self.queue.send(operation.peer, Channel::Request, PREFIX + part.len(), |payload| {
                    let (head, len) = put_packet(payload, token, stream, |out| part.read(out));
                    #[cfg(feature = "inspect")]
                    recorder.sent(operation.peer, head);
                    (head.encode(), len)
                });
            if room.is_err() {
                return sent;
            }
            operation.stream.done += part.len();
            if operation.stream.done == stream.len {
                operation.state = State::Ack;
                if operation.error.is_none() {
                    self.complete_locally(slot);
                }
                return sent + 1;
            }
        }
        budget
    }

    pub(super) fn serve_put(&mut self, packet: &Incoming<'_>) {
        let outcome = packet.words().and_then(|([key, rest], data)| {
            if data.len() != usize::from(packet.head.id) || rest < data.len() as u64 {
                return Err(ErrorKind::Malformed);
            }
            self.node.target(Key::from_bits(key), |target| {
                target.claim(Rights::WRITE, packet.head.word, rest).map(|memory| memory.write(data))
            })
        });
        self.answer_part(packet, outcome, packet.head.small != 0);
    }

    /// Sends the next packet of a get, whose request stays at the head of its ring until the last.
    pub(super) fn serve_get(&mut self, packet: &Incoming<'_>) -> Step {
        let (node, done, limit) = (self.node, self.served, self.packet_limit());
        let outcome = packet.words().and_then(|([key, len], rest)| {
            if len == 0 || !rest.is_empty() {
                return Err(ErrorKind::Malformed);
            }
            node.target(Key::from_bits(key), |target| {
                let memory = target.claim(Rights::READ, packet.head.word, len)?;
                Ok(send_data(&mut self.queue, packet, memory, done, limit))
            })
        });
        let step = outcome.unwrap_or_else(|kind| {
            self.answer(packet, Err(kind));
            Step::Done
        });
        self.served = match step {
            Step::Done => 0,
            Step::More => done + limit,
            Step::Again => done,
        };
        step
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

    /// Takes the event that ends a put which no one watches, and says whether it was one.
    #[inline(always)]
    pub(super) fn retire_unwatched(&mut self, event: Event) -> bool {
        let retired =
            event.stage == Stage::Done && self.operations.retire_unwatched(Token(event.token));
        #[cfg(feature = "inspect")]
        if retired {
            self.record_end(event.token as u16, None);
        }
        retired
    }

    #[inline(never)]
    pub(super) fn take_event(&mut self, event: Event) {
        let found = self.operations.find(Token(event.token));
        let Some((slot, _)) = found
            .filter(|(_, operation)| matches!(operation.state, State::Device | State::Unwatched))
        else {
            return self.take_part(event);
        };
        match event.stage {
            Stage::Read => self.complete_locally(slot),
            Stage::Done => self.transferred(slot, Ok(())),
            Stage::Refused(refusal) => self.transferred(slot, Err(refusal.into())),
        }
    }

    /// Ends a put, a get, or the pull of a long message.
    #[inline]
    pub(super) fn transferred(&mut self, slot: u16, outcome: Result<(), ErrorKind>) {
        match self.operations.incoming_index(slot) {
            None => self.finish(slot, outcome),
            Some(_) => self.received(slot, outcome),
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

/// Fills the whole of `payload` with the packet of a put that starts at `stream.done`.
#[inline]
fn put_packet(
    payload: &mut [u8],
    token: Token,
    stream: Stream,
    data: impl FnOnce(&mut [u8]),
) -> (Head, usize) {
    let rest = stream.len - stream.done;
    let out = put_words(payload, [stream.key.to_bits(), rest as u64]);
    data(out);
    let head = Head::new(kind::PUT, token, stream.offset.saturating_add(stream.done as u64));
    (Head { small: (out.len() == rest).into(), id: out.len() as u16, ..head }, payload.len())
}

/// Answers `request` with up to `limit` bytes of `memory`, from `done` on.
pub(super) fn send_data(
    queue: &mut impl Queue,
    request: &Incoming<'_>,
    memory: Exposed<'_>,
    done: usize,
    limit: usize,
) -> Step {
    let part = memory.part(done, limit);
    let sent = queue.send(request.from, Channel::Reply, part.len(), |payload| {
        part.read(payload);
        (Head::new(kind::DATA, request.head.token, done as u64).encode(), part.len())
    });
    match sent {
        Err(Full) => Step::Again,
        Ok(()) if done + part.len() < memory.len() => Step::More,
        Ok(()) => Step::Done,
    }
}
