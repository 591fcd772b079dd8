//! The origin's side of active messages.
//!
//! Invariant: a header is valid during its call, and so is the data of an immediate send. Any other
//! data is valid until its local completion.
#![expect(unsafe_code, reason = "exports names, and lends the program's buffers to the core")]

use core::ffi::c_uint;

use kernel_rma::{ErrorKind, Notify};

use super::dispatch::{Hint, Hints};
use super::{AHEAD, IMMEDIATE, SEQUEL, id, long_header};
use crate::pami::attribute::is_local;
use crate::pami::buffer::Buffer;
use crate::pami::context::{self, Context, Port, Request, State, Work};
use crate::pami::datatype::{self, Function, Typed};
use crate::pami::endpoint::Endpoint;
use crate::pami::rma::Registration;
use crate::pami::status::{Callback, Event, Fault, Result, Status, answer, given, require};

/// `pami_send_immediate_t`
#[repr(C)]
struct Immediate {
    /// Each is an address and a length.
    header: [usize; 2],
    data: [usize; 2],
    dispatch: usize,
    hints: c_uint,
    dest: Endpoint,
}

/// `pami_send_t`
#[repr(C)]
struct Simple {
    send: Immediate,
    cookie: usize,
    local: Callback,
    remote: Callback,
}

/// `pami_send_typed_t`
#[repr(C)]
struct WithType {
    simple: Simple,
    ty: usize,
    offset: usize,
    function: usize,
    cookie: usize,
}

/// A message of the core.
pub(in crate::pami) struct Outgoing {
    id: u16,
    header: Buffer,
    /// Of the payload, so it is dropped first.
    registration: Option<Registration>,
    payload: Buffer,
    immediate: bool,
}

impl Outgoing {
    #[inline]
    pub(in crate::pami) fn new(id: u16, header: Buffer, payload: Buffer) -> Self {
        Self { id, header, registration: None, payload, immediate: false }
    }

    #[inline]
    fn request(self, to: kernel_rma::Endpoint, [local, remote]: [Event; 2]) -> Request {
        Request { to, work: Work::Send(self), local, remote }
    }

    #[inline]
    pub(in crate::pami) fn holds_payload(&self) -> bool {
        self.payload.is_owned() || self.registration.is_some()
    }

    pub(in crate::pami) fn detach(&mut self) -> Result {
        self.header.keep()?;
        if self.immediate { self.payload.keep() } else { Ok(()) }
    }

    #[inline]
    pub(in crate::pami) fn start(
        &self,
        port: &mut Port,
        to: kernel_rma::Endpoint,
        notify: Notify,
    ) -> kernel_rma::Result {
        // The race checker would take the payload of a `send` to be in use after the call.
        if kernel_rma::raw::CHECKED && self.immediate {
            let (header, payload) = (self.header.bytes(), self.payload.bytes());
            note!(crate::runtime::race::buffers::read(payload));
            return port.send_immediate(to, self.id, header, payload, notify);
        }
        // SAFETY: the program keeps its data until local completion, and the outbox keeps a message
        // that holds a copy.
        let plain = || unsafe { self.payload.span() };
        let payload = self.registration.as_ref().map_or_else(plain, Registration::span);
        port.send(to, self.id, self.header.bytes(), payload, notify)
    }
}

/// Starts or queues a message with a header of any length. `events` are the local and the remote one.
pub(in crate::pami) fn transmit(
    context: &Context,
    to: Endpoint,
    message: Outgoing,
    events: [Event; 2],
) -> Result {
    let to = context.peer(to)?;
    context.enter(|port, state| submit(context, port, state, to, message, events))
}

#[inline]
fn submit(
    context: &Context,
    port: &mut Port,
    state: &mut State,
    to: kernel_rma::Endpoint,
    mut message: Outgoing,
    events: [Event; 2],
) -> Result {
    if message.header.len() > IMMEDIATE {
        message.header.keep()?;
        let label = Buffer::joined(&[&long_header::label(message.id, message.header.bytes())])?;
        let ahead =
            Outgoing::new(AHEAD, Buffer::EMPTY, core::mem::replace(&mut message.header, label));
        message.id = SEQUEL;
        state.outbox.submit(port, context.world, ahead.request(to, [Event::NONE; 2]))?;
    }
    state.outbox.submit(port, context.world, message.request(to, events))
}

impl Immediate {
    /// Checks the message against the hints of its dispatch id, and gives those.
    #[inline]
    fn check(&self, context: &Context, state: &State, id: u16) -> Result<Hints> {
        let dispatch = state.inbox.dispatch(id);
        let hints =
            dispatch.ok_or(Fault::Invalid("the dispatch id is not set on this context"))?.hints;
        require(
            !hints.enable(Hint::RecvImmediate) || self.fits(),
            "header and data exceed PAMI_DISPATCH_RECV_IMMEDIATE_MAX, and recv_immediate is enabled",
        )?;
        require(
            !hints.disable(Hint::LongHeader) || self.header[1] <= IMMEDIATE,
            "the header exceeds PAMI_DISPATCH_RECV_IMMEDIATE_MAX, and long_header is disabled",
        )?;
        require(
            !hints.enable(Hint::UseShmem) || is_local(context.world, self.dest.task()),
            "the task shares no memory with this one, and use_shmem is enabled",
        )?;
        Ok(hints)
    }

    #[inline]
    fn fits(&self) -> bool {
        self.header[1].saturating_add(self.data[1]) <= IMMEDIATE
    }

    #[inline]
    fn message(&self, payload: Buffer) -> Result<Outgoing> {
        // SAFETY: PAMI has the header be valid during the call. One that has to wait is copied.
        let header = unsafe { Buffer::lent(self.header[0], self.header[1]) }?;
        Ok(Outgoing::new(id(self.dispatch)?, header, payload))
    }

    #[inline]
    fn data(&self) -> Result<Buffer> {
        // SAFETY: PAMI has the data be valid until local completion. Immediate data that has to
        // wait is copied.
        unsafe { Buffer::lent(self.data[0], self.data[1]) }
    }
}

impl Simple {
    #[inline]
    fn send(&self, context: &Context, payload: Buffer) -> Result {
        let (to, mut message) = (context.peer(self.send.dest)?, self.send.message(payload)?);
        let events = [Event(self.local, self.cookie), Event(self.remote, self.cookie)];
        context.enter(|port, state| {
            let hints = self.send.check(context, state, message.id)?;
            if message.payload.len() > IMMEDIATE
                && hints.wants_fetch(is_local(context.world, to.rank))
            {
                // With no room for a region, the data goes in packets.
                // SAFETY: the message has both, and drops the registration first.
                message.registration =
                    unsafe { Registration::new(context.world, &message.payload) }.ok();
            }
            submit(context, port, state, to, message, events)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Send_immediate(context: usize, send: Option<&Immediate>) -> Status {
    answer("PAMI_Send_immediate", || {
        let (context, send) = (context::find(context)?, given(send)?);
        require(send.fits(), "header and data exceed PAMI_DISPATCH_SEND_IMMEDIATE_MAX")?;
        let message = Outgoing { immediate: true, ..send.message(send.data()?)? };
        let to = context.peer(send.dest)?;
        context.enter(|port, state| {
            let hints = send.check(context, state, message.id)?;
            let request = message.request(to, [Event::NONE; 2]);
            if !hints.disable(Hint::QueueImmediate) {
                return state.outbox.submit(port, context.world, request);
            }
            let refused = state.outbox.offer(port, context.world, request)?;
            refused.map_or(Ok(()), |_| Err(ErrorKind::Again.at(to.rank).into()))
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Send(context: usize, simple: Option<&Simple>) -> Status {
    answer("PAMI_Send", || {
        let (context, simple) = (context::find(context)?, given(simple)?);
        simple.send(context, simple.send.data()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Send_typed(context: usize, typed: Option<&WithType>) -> Status {
    answer("PAMI_Send_typed", || {
        let (context, typed) = (context::find(context)?, given(typed)?);
        let ([address, len], ty) = (typed.simple.send.data, datatype::find(typed.ty)?);
        let function = Function::new(typed.function, typed.cookie, &ty)?;
        // SAFETY: PAMI has the program keep a send's data valid until local completion.
        let data = unsafe { Typed::new(address, ty, typed.offset, len) }?;
        typed.simple.send(context, data.produce(&function)?)
    })
}
