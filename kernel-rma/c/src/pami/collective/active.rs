//! The collectives that one member starts: the program's buffers and handlers, for the
//! messages of [`active_protocol`].
//!
//! Invariant: a handler is a function of the kind that its algorithm names, and the root's buffers are
//! valid until its callback has run.
#![expect(unsafe_code, reason = "exports a name, and calls the program")]

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ffi::c_uint;
use core::ptr;

use kernel_rma::{Action, Message};

use super::active_protocol::{self, Envelope, Kind};
use super::algorithm;
use super::geometry::{self, Geometry};
use super::root_state::{RootState, count_down};
use super::xfer::Counted;
use crate::pami::buffer::Buffer;
use crate::pami::context::{self, Context, State};
use crate::pami::datatype::{self, Function, Operator, Typed};
use crate::pami::endpoint::Endpoint;
use crate::pami::message::{self, CONTRIBUTION, Descriptor, Outgoing, REQUEST};
use crate::pami::status::{Event, Fault, Result, Status, answer, require};
use crate::runtime;

/// Any of the four commands. Only that of a reduce has the cookie, but their union has room for it.
#[repr(C)]
pub(super) struct Command {
    dispatch: usize,
    headers: usize,
    header_len: usize,
    buffer: Counted,
    cookie: usize,
}

type Receiver = unsafe extern "C" fn(
    usize,
    usize,
    *const u8,
    usize,
    *const u8,
    usize,
    Endpoint,
    usize,
    *mut Descriptor,
);
type Gatherer =
    unsafe extern "C" fn(usize, usize, *const u8, usize, usize, Endpoint, usize, *mut Descriptor);
type Reducer = unsafe extern "C" fn(
    usize,
    usize,
    *const u8,
    usize,
    usize,
    Endpoint,
    usize,
    *mut usize,
    *mut Descriptor,
);

/// `pami_dispatch_callback_function`
#[derive(Clone, Copy)]
#[repr(C)]
union Handler {
    address: usize,
    receive: Receiver,
    gather: Gatherer,
    reduce: Reducer,
}

#[derive(Default)]
pub(in crate::pami) struct Active {
    handlers: BTreeMap<(Kind, u16), (Handler, usize)>,
    pub(super) roots: BTreeMap<u32, RootState>,
    tokens: u32,
}

impl Active {
    /// Drops every handler and callback. A root's state stays, since data may still land in it.
    pub(in crate::pami) fn silence(&mut self) {
        self.handlers.clear();
        self.roots.values_mut().for_each(|root_state| root_state.event = Event::NONE);
    }
}

/// The callback of a step of the root's state with this token.
fn step(token: u32) -> Event {
    Event(Some(count_down), token as usize)
}

fn outgoing(id: u16, envelope: Envelope, header: &[u8], payload: Buffer) -> Result<Outgoing> {
    Ok(Outgoing::new(id, Buffer::joined(&[&envelope.to_bytes(), header])?, payload))
}

/// Starts a collective whose root is the member with rank `root`.
pub(super) fn start(
    context: &Context,
    geometry: &Geometry,
    root: usize,
    kind: Kind,
    command: &Command,
    done: Event,
) -> Result {
    let dispatch = message::id(command.dispatch)?;
    let (is_set, token) = context.enter(|_, State { active, .. }| {
        active.tokens = active.tokens.wrapping_add(1);
        (active.handlers.contains_key(&(kind, dispatch)), active.tokens)
    });
    require(is_set, "the dispatch id is not set for this collective on this context")?;
    let call = Envelope::new(kind, dispatch, geometry.id, token, command.buffer.len()?);
    let (protocol, header_len) =
        (active_protocol::RootProtocol::new(call, root, geometry.size())?, command.header_len);
    // SAFETY: PAMI has the root pass a header for each block. They are copied before this returns.
    let headers =
        unsafe { Buffer::lent(command.headers, header_len.saturating_mul(protocol.blocks())) }?;
    let data = command.buffer.data(protocol.blocks())?;

    // All that can fail comes before the first message.
    let messages = protocol.requests().map(|request| {
        let header = &headers.bytes()[request.header * header_len..][..header_len];
        let payload = data.part(request.data.start, request.data.len()).produce(&Function::Copy)?;
        let to = geometry.member(request.member, context.offset)?;
        Ok((to, outgoing(REQUEST, request.envelope, header, payload)?))
    });
    let messages = messages.collect::<Result<Vec<_>>>()?;
    let root_state = RootState {
        staged: Buffer::zeroed(protocol.staging())?,
        protocol,
        status: Status::SUCCESS,
        event: if kind == Kind::Broadcast { done } else { Event::NONE },
        data,
        operator: None,
        cookie: if kind == Kind::Reduce { command.cookie } else { 0 },
    };
    context.enter(|_, state| {
        state.active.roots.insert(token, root_state);
        if kind == Kind::Broadcast {
            state.outbox.report(step(token), Ok(()));
        }
    });
    let events = [if kind.is_outward() { step(token) } else { Event::NONE }, Event::NONE];
    messages
        .into_iter()
        .try_for_each(|(to, message)| message::transmit(context, to, message, events))
}

/// Runs a member's handler.
pub(in crate::pami) fn take_request(
    context: &Context,
    header: &[u8],
    message: &Message<'_>,
) -> Action {
    let Some((envelope, header)) = Envelope::split(header) else { return Action::Reject };
    let Envelope { kind, token, len, .. } = envelope;
    let handler =
        context.enter(|_, state| state.active.handlers.get(&(kind, envelope.dispatch)).copied());
    let (Some((handler, cookie)), Some((geometry, _))) =
        (handler, geometry::with_id(context.slot, envelope.group))
    else {
        return Action::Again;
    };
    let (own, root, start, size) =
        (context.handle(), context.origin(message), header.as_ptr(), header.len());
    let (mut descriptor, mut operation) = (Descriptor::PLAIN, datatype::COPY);
    // At the root, the handler's callback is that of the whole collective.
    let at_root = |change: &mut dyn FnMut(&mut RootState)| {
        root == context.endpoint()
            && context.enter(|_, state| state.active.roots.get_mut(&token).map(change).is_some())
    };
    if kind.is_outward() {
        let len = message.payload_len();
        return message::accept(context, len, || {
            // SAFETY: the handler was set for a broadcast or scatter, so it has this signature.
            unsafe {
                (handler.receive)(
                    own,
                    cookie,
                    start,
                    size,
                    ptr::null(),
                    len,
                    root,
                    geometry,
                    &raw mut descriptor,
                )
            };
            let is_root = at_root(&mut |root_state| root_state.event = descriptor.event());
            (if is_root { step(token) } else { descriptor.event() }, descriptor.resolve(len))
        });
    }
    // SAFETY: the handler was set for this kind of collective, so it has that kind's signature.
    unsafe {
        match kind {
            Kind::Gather => {
                (handler.gather)(own, cookie, start, size, len, root, geometry, &raw mut descriptor)
            }
            _ => (handler.reduce)(
                own,
                cookie,
                start,
                size,
                len,
                root,
                geometry,
                &raw mut operation,
                &raw mut descriptor,
            ),
        }
    }
    let mut payload =
        descriptor.resolve(len).and_then(|(data, function)| Ok((data.produce(&function)?, data)));
    let is_root = at_root(&mut |root_state| {
        root_state.event = descriptor.event();
        if let (Kind::Reduce, Ok((_, data))) = (kind, &payload) {
            match data
                .function(operation, root_state.cookie)
                .and_then(|function| Operator::new(function, false))
            {
                Ok(operator) => root_state.operator = Some(operator),
                Err(fault) => payload = Err(fault),
            }
        }
    });
    let event = if is_root { Event::NONE } else { descriptor.event() };
    let (envelope, payload, event) = match payload {
        Ok((payload, _)) => (envelope, payload, event),
        Err(fault) => {
            context.enter(|_, state| state.outbox.report(event, Err(fault)));
            (envelope.refusal(), Buffer::EMPTY, Event::NONE)
        }
    };
    let reply = outgoing(CONTRIBUTION, envelope, &[], payload);
    let sent =
        reply.and_then(|reply| message::transmit(context, root, reply, [event, Event::NONE]));
    sent.map_or_else(|fault| runtime::abort("PAMI_Collective", fault), |()| Action::Done)
}

/// Takes a member's data at the root.
pub(in crate::pami) fn contributed(
    context: &Context,
    header: &[u8],
    message: &Message<'_>,
) -> Action {
    let Some((answer, _)) = Envelope::split(header) else { return Action::Reject };
    let place = |root_state: &RootState| {
        let range = root_state.protocol.place(answer, message.payload_len());
        let range = range.or(Err(Fault::Invalid("a member's handler has named bad data")))?;
        let (staged, bytes) = (&root_state.staged, datatype::find(datatype::BYTE)?);
        let all = match answer.kind {
            // SAFETY: the root's state keeps the buffer until all its receives have ended.
            Kind::Reduce => unsafe { Typed::new(staged.address(), bytes, 0, staged.len()) }?,
            _ => root_state.data.clone(),
        };
        Ok((all.part(range.start, range.len()), Function::Copy))
    };
    match context.enter(|_, state| state.active.roots.get(&answer.token).map(place)) {
        Some(place) => {
            message::accept(context, message.payload_len(), || (step(answer.token), place))
        }
        None => Action::Reject,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_AMCollective_dispatch_set(
    context: usize,
    algorithm: usize,
    dispatch: usize,
    handler: Handler,
    cookie: usize,
    _hints: c_uint,
) -> Status {
    answer("PAMI_AMCollective_dispatch_set", || {
        let (context, (_, xfer)) = (context::find(context)?, algorithm::find(algorithm)?);
        let dispatch = message::id(dispatch)?;
        let kind = xfer
            .active_kind()
            .ok_or(Fault::Invalid("the algorithm is not that of an active-message collective"))?;
        // SAFETY: every field is a pointer.
        require(unsafe { handler.address } != 0, "the handler is null")?;
        context.enter(|_, state| state.active.handlers.insert((kind, dispatch), (handler, cookie)));
        Ok(())
    })
}
