//! The target's side of active messages.
//!
//! Invariant: what a descriptor names is valid until its callback has run, and a handler is a function
//! that the program has given for that purpose. An `Incoming` outlives the core's use of its sink.
#![expect(unsafe_code, reason = "calls the program, and lends its buffers to the core")]

use crate::Arc;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ptr;

use kernel_rma::{Action, Handle, Message, Receive};

use super::dispatch::{Dispatch, Hint, Hints};
use super::{AHEAD, CONTRIBUTION, IMMEDIATE, REQUEST, SEQUEL, long_header};
use crate::pami::buffer::Buffer;
use crate::pami::collective;
use crate::pami::context::{Context, Due, Port};
use crate::pami::datatype::{self, Function, Typed};
use crate::pami::endpoint::Endpoint;
use crate::pami::rma::Registration;
use crate::pami::status::{Callback, Event, Result};
use crate::runtime;

/// `pami_recv_t`
#[repr(C)]
pub(in crate::pami) struct Descriptor {
    cookie: usize,
    callback: Callback,
    address: usize,
    ty: usize,
    offset: usize,
    function: usize,
    data_cookie: usize,
}

impl Descriptor {
    pub(in crate::pami) const PLAIN: Self = Self {
        cookie: 0,
        callback: None,
        address: 0,
        ty: datatype::BYTE,
        offset: 0,
        function: datatype::COPY,
        data_cookie: 0,
    };

    pub(in crate::pami) fn event(&self) -> Event {
        Event(self.callback, self.cookie)
    }

    /// The `len` bytes that it names, and their data function.
    pub(in crate::pami) fn resolve(&self, len: usize) -> Result<(Typed, Function)> {
        // A descriptor that the handler has cleared is a plain copy too.
        let ty = datatype::find(if self.ty == 0 { datatype::BYTE } else { self.ty })?;
        let function = Function::new(self.function, self.data_cookie, &ty)?;
        // Where nothing is stored, no buffer is needed.
        let len = if function.is_nothing() { 0 } else { len };
        // SAFETY: PAMI has the program keep what a receive descriptor names valid until its
        // callback.
        Ok((unsafe { Typed::new(self.address, ty, self.offset, len) }?, function))
    }
}

/// Where a payload goes that is no plain copy.
struct Sink(Typed, Function);

fn consume(cookie: usize, offset: usize, piece: &[u8]) {
    // SAFETY: the cookie is the address of a sink, which its `Incoming` keeps.
    let Sink(data, function) = unsafe { &*ptr::with_exposed_provenance(cookie) };
    data.consume(offset, piece, function);
}

/// A payload on its way in.
struct Incoming {
    handle: Handle,
    event: Event,
    _sink: Option<Arc<Sink>>,
    _registration: Option<Registration>,
}

#[derive(Default)]
pub(in crate::pami) struct Inbox {
    dispatches: Vec<Option<Dispatch>>,
    incoming: Vec<Incoming>,
    /// The long header of each origin's next message.
    headers: BTreeMap<Endpoint, Buffer>,
}

impl Inbox {
    pub(super) fn set(&mut self, id: u16, dispatch: Dispatch) {
        let index = usize::from(id);
        self.dispatches.resize(self.dispatches.len().max(index + 1), None);
        self.dispatches[index] = Some(dispatch);
    }

    #[inline]
    pub(super) fn dispatch(&self, id: u16) -> Option<Dispatch> {
        *self.dispatches.get(usize::from(id))?
    }

    /// Adds the callbacks of the payloads that have landed to `due`.
    #[inline]
    pub(in crate::pami) fn collect(&mut self, port: &mut Port, due: &mut Due) {
        self.incoming.retain(|incoming| {
            let outcome = port.is_complete(incoming.handle);
            if outcome != Ok(false) {
                let outcome = outcome.and(port.release(incoming.handle));
                due.push((incoming.event, outcome.map_err(Into::into)));
            }
            outcome == Ok(false)
        });
    }

    /// Drops every handler and callback.
    pub(in crate::pami) fn silence(&mut self) {
        self.dispatches.clear();
        self.incoming.iter_mut().for_each(|incoming| incoming.event = Event::NONE);
    }

    /// No header is still on its way in.
    pub(in crate::pami) fn forget_headers(&mut self) {
        self.headers.clear();
    }
}

/// The body of every handler of the core.
pub(in crate::pami) fn arrive(context: &'static Context, id: u16, message: &Message<'_>) -> Action {
    if context.is_closed() {
        return Action::Done;
    }
    let mut landed = Due::new();
    let mut dispatch = context.enter(|port, state| {
        state.inbox.collect(port, &mut landed);
        state.inbox.dispatch(id)
    });
    // Earlier receives end first, so that one buffer can serve an origin's messages in turn.
    for (event, outcome) in landed {
        event.fire(context.handle(), outcome);
        dispatch = context.enter(|_, state| state.inbox.dispatch(id));
    }
    match id {
        AHEAD => hold_header(context, context.origin(message), message.payload_len()),
        SEQUEL => take_sequel(context, message),
        _ => deliver(context, id, dispatch, message.header(), message),
    }
}

#[inline]
fn deliver(
    context: &Context,
    id: u16,
    dispatch: Option<Dispatch>,
    header: &[u8],
    message: &Message<'_>,
) -> Action {
    match id {
        REQUEST => collective::take_request(context, header, message),
        CONTRIBUTION => collective::contributed(context, header, message),
        _ => match dispatch {
            Some(dispatch) => dispatch.run(context, header, message),
            None => {
                context.world.node().note_unhandled(message.origin().rank, id);
                Action::Again
            }
        },
    }
}

fn take_sequel(context: &Context, message: &Message<'_>) -> Action {
    let origin = context.origin(message);
    let ahead = context.enter(|_, state| state.inbox.headers.remove(&origin));
    let joined = long_header::join(message.header(), ahead.as_ref().map(Buffer::bytes));
    let Ok((id, header)) = joined else { return Action::Reject };
    let dispatch = context.enter(|_, state| state.inbox.dispatch(id));
    let action = deliver(context, id, dispatch, header, message);
    if let (Action::Again, Some(ahead)) = (action, ahead) {
        context.enter(|_, state| state.inbox.headers.insert(origin, ahead));
    }
    action
}

fn hold_header(context: &Context, origin: Endpoint, len: usize) -> Action {
    // Without memory it waits: its message must not arrive without it.
    let Ok(header) = Buffer::zeroed(len) else { return Action::Again };
    // SAFETY: the inbox keeps it until the origin's next message, which the core holds back meanwhile.
    let receive = Receive::copy(unsafe { header.span() });
    context.enter(|_, state| state.inbox.headers.insert(origin, header));
    receive.into()
}

impl Dispatch {
    #[inline]
    fn run(self, context: &Context, header: &[u8], message: &Message<'_>) -> Action {
        let Self { handler, cookie, hints } = self;
        let (origin, len) = (context.origin(message), message.payload_len());
        // SAFETY: the program set this as a dispatch function, and the header and data last through
        // the call.
        let call = |data, descriptor| unsafe {
            handler(
                context.handle(),
                cookie,
                header.as_ptr(),
                header.len(),
                data,
                len,
                origin,
                descriptor,
            );
        };
        let in_place = len <= IMMEDIATE && !hints.disable(Hint::RecvImmediate);
        if let Some(data) = message.payload::<u8>().filter(|_| in_place) {
            call(data.as_ptr(), ptr::null_mut());
            return Action::Done;
        }
        land(context, len, hints, || {
            let mut descriptor = Descriptor::PLAIN;
            call(ptr::null(), &raw mut descriptor);
            if hints.enable(Hint::RecvContiguous) {
                (descriptor.ty, descriptor.offset) = (datatype::BYTE, 0);
            }
            if hints.enable(Hint::RecvCopy) {
                descriptor.function = datatype::COPY;
            }
            (descriptor.event(), descriptor.resolve(len))
        })
    }
}

/// Has a payload of `len` bytes go where `ask` says. It asks only if the message need not wait.
pub(in crate::pami) fn accept(
    context: &Context,
    len: usize,
    ask: impl FnOnce() -> (Event, Result<(Typed, Function)>),
) -> Action {
    land(context, len, Hints::default(), ask)
}

fn land(
    context: &Context,
    len: usize,
    hints: Hints,
    ask: impl FnOnce() -> (Event, Result<(Typed, Function)>),
) -> Action {
    let Ok(handle) = context.enter(|port, _| port.handle()) else { return Action::Again };
    let (event, place) = ask();
    let mut incoming = Incoming { handle, event, _sink: None, _registration: None };
    let receive = place.and_then(|(data, function)| {
        if let Some(contiguous) = data.contiguous().filter(|_| function.is_copy()) {
            // With no room for a region, the data comes in packets.
            if hints.enable(Hint::UseRdma) && len > IMMEDIATE
                // SAFETY: the program keeps the bytes valid until its callback, and the
                // registration is dropped before that.
                && let Ok(registration) = unsafe { Registration::new(context.world, &contiguous) }
            {
                return Ok(Receive::copy(incoming._registration.insert(registration).span()));
            }
            // SAFETY: the program keeps the bytes valid and untouched until its callback, which
            // follows completion.
            return Ok(Receive::copy(unsafe { contiguous.span() }));
        }
        data.check_atoms(&function)?;
        let (atom, sink) = (function.atom(), incoming._sink.insert(Arc::new(Sink(data, function))));
        Ok(Receive::consume(&consume, Arc::as_ptr(sink).expose_provenance(), atom))
    });
    if let (Err(fault), false) = (receive, event.is_wanted()) {
        runtime::warn("a PAMI receive", fault);
    }
    context.enter(|port, state| match receive {
        Ok(receive) => {
            state.inbox.incoming.push(incoming);
            receive.notify(handle).into()
        }
        Err(fault) => {
            state.outbox.report(event, port.release(handle).map_err(Into::into).and(Err(fault)));
            Action::Reject
        }
    })
}
