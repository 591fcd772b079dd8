//! The collectives that one member starts, as active messages between the root and each member.
//!
//! ```text
//! SUMMONS(envelope, header; data)   ->   the member's handler says where its data goes, or is
//!                                   <-   CONTRIBUTION(envelope; data), in a gather or a reduce
//! ```
//!
//! Invariant: a handler is a function of the kind that its algorithm names, and the root's buffers are
//! valid until its callback has run.
#![expect(unsafe_code, reason = "exports a name, and calls the program")]

use alloc::collections::BTreeMap;
use core::ffi::c_uint;
use core::ptr;

use kernel_rma::{Action, Message};

use super::algorithm::{self, Xfer};
use super::envelope::Envelope;
use super::errand::{Errand, count_down};
use super::geometry::{self, Geometry};
use super::xfer::Counted;
use crate::pami::buffer::Buffer;
use crate::pami::context::{self, Context};
use crate::pami::datatype::{self, Function, Operator, Typed};
use crate::pami::endpoint::Endpoint;
use crate::pami::message::{self, CONTRIBUTION, Descriptor, Outgoing, SUMMONS};
use crate::pami::status::{Event, Result, Status, answer, require};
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
    handlers: BTreeMap<(Xfer, usize), (Handler, usize)>,
    pub(super) errands: BTreeMap<usize, Errand>,
    tokens: usize,
}

impl Active {
    /// Drops every handler and callback. An errand stays, since data may still land in it.
    pub(in crate::pami) fn silence(&mut self) {
        self.handlers.clear();
        self.errands.values_mut().for_each(|errand| errand.event = Event::NONE);
    }
}

/// Starts a collective whose root is the member with rank `root`.
pub(super) fn start(
    context: &Context,
    geometry: &Geometry,
    root: usize,
    xfer: Xfer,
    command: &Command,
    done: Event,
) -> Result {
    let (members, len, dispatch) = (geometry.size(), command.buffer.len()?, command.dispatch);
    let is_set = context.enter(|_, state| state.active.handlers.contains_key(&(xfer, dispatch)));
    require(is_set, "the dispatch id is not set for this collective on this context")?;
    // How many headers and blocks of data the root has.
    let copies = if matches!(xfer, Xfer::AmScatter | Xfer::AmGather) { members } else { 1 };
    // SAFETY: the module's invariant.
    let headers =
        unsafe { Buffer::lent(command.headers, command.header_len.saturating_mul(copies)) }?;
    let data = command.buffer.data(copies)?;
    let token = context.enter(|_, state| {
        state.active.tokens = state.active.tokens.wrapping_add(1);
        state.active.tokens
    });

    // All that can fail comes before the first message.
    let summons = |rank| {
        let envelope = Envelope { xfer, dispatch, geometry: geometry.id, rank, token, len };
        let header = envelope
            .before(&headers.bytes()[rank % copies * command.header_len..][..command.header_len])?;
        let payload = match xfer {
            Xfer::AmBroadcast | Xfer::AmScatter => {
                data.part(rank % copies * len, len).produce(&Function::Copy)?
            }
            _ => Buffer::EMPTY,
        };
        Ok((geometry.member(rank, context.offset)?, Outgoing::new(SUMMONS, header, payload)))
    };
    let ranks = (0..members).filter(|&rank| xfer != Xfer::AmBroadcast || rank != root);
    let messages = ranks.map(summons).collect::<Result<alloc::vec::Vec<_>>>()?;
    let is_reduce = xfer == Xfer::AmReduce;
    let staged = Buffer::zeroed(if is_reduce { len.saturating_mul(members) } else { 0 })?;
    let cookie = if is_reduce { command.cookie } else { 0 };

    // One more stands for the root's own receive in a scatter, and for this call in a broadcast.
    let (step, sends) =
        (Event(Some(count_down), token), matches!(xfer, Xfer::AmBroadcast | Xfer::AmScatter));
    let remaining = messages.len() + usize::from(sends);
    let event = if xfer == Xfer::AmBroadcast { done } else { Event::NONE };
    let errand = Errand {
        remaining,
        status: Status::SUCCESS,
        event,
        data,
        len,
        staged,
        operator: None,
        cookie,
    };
    context.enter(|_, state| {
        state.active.errands.insert(token, errand);
        if xfer == Xfer::AmBroadcast {
            state.outbox.report(step, Ok(()));
        }
    });
    let events = [if sends { step } else { Event::NONE }, Event::NONE];
    messages
        .into_iter()
        .try_for_each(|(to, message)| message::transmit(context, to, message, events))
}

/// Runs a member's handler.
pub(in crate::pami) fn summoned(context: &Context, header: &[u8], message: &Message<'_>) -> Action {
    let Some((envelope, header)) = Envelope::split(header) else { return Action::Reject };
    let Envelope { xfer, token, len, .. } = envelope;
    let handler =
        context.enter(|_, state| state.active.handlers.get(&(xfer, envelope.dispatch)).copied());
    let (Some((handler, cookie)), Some((geometry, _))) =
        (handler, geometry::with_id(context.slot, envelope.geometry))
    else {
        return Action::Again;
    };
    let (own, root, start, size) =
        (context.handle(), context.origin(message), header.as_ptr(), header.len());
    let (mut descriptor, mut operation) = (Descriptor::PLAIN, datatype::COPY);
    // At the root, the handler's callback is that of the whole collective.
    let at_root = |change: &mut dyn FnMut(&mut Errand)| {
        root == context.endpoint()
            && context.enter(|_, state| state.active.errands.get_mut(&token).map(change).is_some())
    };
    if matches!(xfer, Xfer::AmBroadcast | Xfer::AmScatter) {
        let len = message.payload_len();
        return message::accept(context, len, || {
            // SAFETY: the module's invariant.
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
            let is_root = at_root(&mut |errand| errand.event = descriptor.event());
            (
                if is_root { Event(Some(count_down), token) } else { descriptor.event() },
                descriptor.resolve(len),
            )
        });
    }
    // SAFETY: the module's invariant.
    unsafe {
        match xfer {
            Xfer::AmGather => {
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
    let is_root = at_root(&mut |errand| {
        errand.event = descriptor.event();
        if let (Xfer::AmReduce, Ok((_, data))) = (xfer, &payload) {
            match data
                .function(operation, errand.cookie)
                .and_then(|function| Operator::new(function, false))
            {
                Ok(operator) => errand.operator = Some(operator),
                Err(fault) => payload = Err(fault),
            }
        }
    });
    let event = if is_root { Event::NONE } else { descriptor.event() };
    // A member that cannot send its data sends none, and its envelope makes the root's call fail.
    let (envelope, payload, event) = match payload {
        Ok((payload, _)) => (envelope, payload, event),
        Err(fault) => {
            context.enter(|_, state| state.outbox.report(event, Err(fault)));
            (Envelope { len: usize::MAX, ..envelope }, Buffer::EMPTY, Event::NONE)
        }
    };
    let reply = envelope.before(&[]).map(|header| Outgoing::new(CONTRIBUTION, header, payload));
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
    let Some((Envelope { xfer, rank, token, len, .. }, _)) = Envelope::split(header) else {
        return Action::Reject;
    };
    let place = context.enter(|_, state| {
        let errand = state.active.errands.get(&token)?;
        let all = match xfer {
            // SAFETY: the errand keeps the buffer until all its receives have ended.
            Xfer::AmReduce => datatype::find(datatype::BYTE).and_then(|ty| unsafe {
                Typed::new(errand.staged.address(), ty, 0, errand.staged.len())
            }),
            _ => Ok(errand.data.clone()),
        };
        Some(all.map(|all| all.part(rank.saturating_mul(errand.len), errand.len)))
    });
    let Some(place) = place else { return Action::Reject };
    let checked = place.and_then(|place| {
        require(
            len == place.len() && len == message.payload_len(),
            "a member's handler has named bad data",
        )?;
        Ok((place, Function::Copy))
    });
    message::accept(context, message.payload_len(), || (Event(Some(count_down), token), checked))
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
        message::id(dispatch)?;
        require(
            xfer >= Xfer::AmBroadcast,
            "the algorithm is not that of an active-message collective",
        )?;
        // SAFETY: every field is a pointer.
        require(unsafe { handler.address } != 0, "the handler is null")?;
        context.enter(|_, state| state.active.handlers.insert((xfer, dispatch), (handler, cookie)));
        Ok(())
    })
}
