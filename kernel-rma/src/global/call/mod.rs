//! Remote procedure calls, with a header and data each way.
//!
//! ```text
//! CALL(id, lengths, room, first piece)  ->  waits on the user's channel for the call before it
//!                                       <-  GO, if there is more
//! REQUEST ... REQUEST, or CANCEL        ->  the procedure runs
//!                                       <-  REPLY(lengths) ... REPLY, or FAIL(cause)
//! ```

mod client;
mod procedure;
mod server;
mod wire;

use client::Client;
use procedure::Closure;
pub use procedure::{Call, Procedure, Request};
use server::Server;
pub(super) use wire::CALL;
pub use wire::Lengths;
use zerocopy::IntoBytes;

use crate::context::Counter;
use crate::context::Waits;
use crate::context::service::{PortCell, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::{
    Arena, Capacity, ErrorKind, Handle, Port, Progress, Rank, Result, Runtime, Span, Step,
};

/// The two parts of a request or a reply.
#[derive(Clone, Copy, Debug)]
pub struct Parts<T> {
    /// The header.
    pub header: T,
    /// The data.
    pub data: T,
}

pub(super) struct Calls<D: Device>(PortCell<(Client, Server<D>)>);

impl<D: Device> Calls<D> {
    pub(super) fn new(port: &Port<D>, capacity: &Capacity, arena: &mut Arena) -> Result<Self> {
        if capacity.calls == 0 || capacity.procedures > 1 << 16 {
            return Err(ErrorKind::BadSize.into());
        }
        let sides = (Client::new(capacity.calls, arena)?, Server::new(capacity.procedures, arena)?);
        Ok(Self(PortCell::new(port, sides)))
    }

    pub(super) fn packet(
        &self,
        port: &mut Port<D>,
        channel: Channel,
        packet: &Incoming<'_>,
    ) -> Step {
        self.0.with(port, |(client, server), port| {
            match (channel, packet.head.small) {
                (Channel::User, CALL) if server.is_busy() => return Step::Again,
                (Channel::User, CALL) => server.open(port, packet),
                (Channel::Reply, wire::REQUEST | wire::CANCEL) => server.resume(port, packet),
                (Channel::Reply, _) => client.take(port, packet),
                _ => port.answer(packet, Err(ErrorKind::Malformed)),
            }
            // A short reply leaves at once, so that the next call need not wait for another round.
            server.send(port);
            if client.has_output() || server.has_output() {
                port.mark_ready(ServiceId::Global);
            }
            Step::Done
        })
    }

    pub(super) fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        self.0.with(port, |(client, server), port| {
            let mut work = 0;
            while work < budget
                && let sent @ 1.. = client.send(port) + usize::from(server.send(port))
            {
                work += sent;
            }
            (work, client.has_output() || server.has_output())
        })
    }

    pub(super) fn end_lost(&self, port: &mut Port<D>) -> usize {
        self.0.with(port, |(client, server), port| client.end_lost(port) + server.end_lost(port))
    }

    pub(super) fn abandon(&self, port: &mut Port<D>, counter: Option<Counter>) {
        self.0.with(port, |(client, _), _| client.abandon(counter));
    }

    fn start(
        &self,
        port: &mut Port<D>,
        to: (Rank, u16),
        spans: [Span; 4],
        handle: Handle,
    ) -> Result {
        note!(crate::context::race::message(port, to.0, Span::EMPTY, handle.into()));
        self.0.with(port, |(client, _), port| client.start(port, to, spans, handle))
    }
}

impl<D: Device> Runtime<D> {
    /// Makes a closure this node's procedure number `id`. It and a workspace come from `arena`, which
    /// holds any call whose request and reply buffers have at most `bytes` together.
    pub fn on_call(
        &self,
        id: u16,
        bytes: usize,
        arena: &mut Arena,
        function: impl FnMut(&mut Port<D>, Call<'_>) -> Result<Lengths> + Send + 'static,
    ) -> Result {
        #[derive(IntoBytes, zerocopy::FromBytes)]
        #[repr(C, align(16))]
        struct Block([u8; 16]);

        // Three of the four parts are padded to whole blocks.
        let workspace = arena.slice(bytes.div_ceil(16) + 3, |_| Block([0; 16]))?.as_mut_bytes();
        self.set_procedure(id, Some(arena.place(Closure { workspace, function })?)).map(drop)
    }

    /// Sets or clears this node's procedure number `id`, and gives the one that it had, once that
    /// serves no call.
    pub fn set_procedure(
        &self,
        id: u16,
        mut procedure: Option<&'static mut dyn Procedure<D>>,
    ) -> Result<Option<&'static mut dyn Procedure<D>>> {
        self.context().retry(|port| {
            self.global().calls.0.with(port, |(_, server), port| {
                server.replace(id, &mut procedure, port.node().allocator())
            })
        })?;
        Ok(procedure)
    }

    /// Runs procedure `id` on node `to`, and gives how much of each reply buffer it has filled.
    pub fn call(
        &self,
        to: Rank,
        id: u16,
        request: Parts<&[u8]>,
        reply: Parts<&mut [u8]>,
    ) -> Result<Lengths> {
        let (inputs, outputs) = ([request.header, request.data], [reply.header, reply.data]);
        let lengths =
            self.context().exchange_in("call", inputs, outputs, |port, spans, handle| {
                self.global().calls.start(port, (to, id), spans, handle)
            })?;
        Ok(Lengths::decode(lengths)?)
    }

    /// Starts a call, which `handle` counts until the reply has landed. Calls to one node run in the
    /// order in which they start.
    pub fn start_call(
        &self,
        to: Rank,
        id: u16,
        request: Parts<Span>,
        reply: Parts<Span>,
        handle: Handle,
    ) -> Result {
        let spans = [request.header, request.data, reply.header, reply.data];
        self.context()
            .retry_in("start_call", |port| self.global().calls.start(port, (to, id), spans, handle))
    }

    /// The lengths of the latest reply to a call on `handle`, once the handle is complete.
    pub fn reply_lengths(&self, handle: Handle) -> Result<Lengths> {
        Ok(Lengths::decode(self.context().lock(|context| context.fetched(handle))?)?)
    }
}
