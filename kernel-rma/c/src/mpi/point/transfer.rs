//! One send or receive.
//!
//! Invariant: the core has a request and its data only while both stay in place: in a blocking
//! call, or in a [`Message`], which is kept until it has ended.
#![expect(unsafe_code, reason = "lends requests and buffers to the core")]

use kernel_rma::Rank;
use kernel_rma::tagged::raw::{self, Envelope, Messages, Mode, Pattern};

use crate::mpi::datatype::Data;
use crate::mpi::prelude::*;
use crate::mpi::request::{self, DataCopy, Message, Outcome, Started, received};
use crate::mpi::status::Status;
use crate::runtime::Device;

/// With no route, it goes to `MPI_PROC_NULL`.
pub(super) type Outgoing = (Data, Option<(Rank, Envelope)>);
/// With no pattern, it comes from `MPI_PROC_NULL`.
pub(super) type Incoming = (Data, Option<Pattern>);

#[inline(always)]
pub(super) fn send(messages: Messages<'_, Device>, (data, route): &Outgoing, mode: Mode) -> Result {
    let Some((node, envelope)) = *route else { return Ok(()) };
    // SAFETY: the send ends within the borrow.
    Ok(messages.send(node, envelope, mode, unsafe { data.buffer() }?)?)
}

#[inline(always)]
pub(super) fn receive(
    messages: Messages<'_, Device>,
    (data, pattern): &Incoming,
) -> Result<Outcome> {
    let Some(pattern) = *pattern else { return Ok(Status::FROM_NOBODY.into()) };
    // SAFETY: the receive ends within the borrow.
    let (status, result) = messages.receive(pattern, unsafe { data.buffer() }?)?;
    Ok(received(status, data.len(), result))
}

#[inline(never)]
fn send_standard(messages: Messages<'_, Device>, message: &Outgoing) -> Result {
    send(messages, message, Mode::Standard)
}

/// Sends and receives at once.
pub(in crate::mpi) fn exchange(
    messages: Messages<'_, Device>,
    sent: Outgoing,
    (data, pattern): Incoming,
) -> Result<Outcome> {
    let Some(pattern) = pattern else {
        return send_standard(messages, &sent).map(|()| Status::FROM_NOBODY.into());
    };
    let request = raw::Request::new();
    // SAFETY: the receive ends or is abandoned below.
    unsafe { messages.start_receive(&request, pattern, data.buffer()?) }?;
    let ended = send_standard(messages, &sent).and_then(|()| Ok(messages.wait(&request)?));
    let result = ended.inspect_err(|_| messages.abandon(&request))?;
    Ok(received(request.status(), data.len(), result))
}

/// `copy` is the memory of the data, if that is not the program's.
pub(in crate::mpi) fn start_send(
    (data, route): Outgoing,
    mode: Mode,
    copy: Option<DataCopy>,
) -> Result<Started> {
    let Some(route) = route else { return Ok(Arc::new(Status::FROM_NOBODY)) };
    let send = Arc::new(Message::new(data, false, copy)?);
    // SAFETY: an MPI request or the list of detached operations keeps the `Arc` until the send is over.
    unsafe { send.send(route, mode) }.map(|()| send as Started)
}

pub(in crate::mpi) fn start_receive((data, pattern): Incoming) -> Result<Started> {
    let Some(pattern) = pattern else { return Ok(Arc::new(Status::FROM_NOBODY)) };
    let receive = Arc::new(Message::new(data, true, None)?);
    // SAFETY: an MPI request or the list of detached operations keeps the `Arc` until the receive is over.
    unsafe { receive.receive(pattern) }.map(|()| receive as Started)
}

/// As [`start_send`], in a request of its own.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn request_send(comm: MPI_Comm, message: Outgoing, mode: Mode) -> Result<MPI_Request> {
    let (data, Some(route)) = message else { return to_nobody(comm) };
    // SAFETY: the request keeps the message in place until it is over.
    request::start_message(comm, Message::new(data, false, None)?, |it| unsafe {
        it.send(route, mode)
    })
}

/// As [`start_receive`], in a request of its own.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn request_receive(comm: MPI_Comm, message: Incoming) -> Result<MPI_Request> {
    let (data, Some(pattern)) = message else { return to_nobody(comm) };
    // SAFETY: the request keeps the message in place until it is over.
    request::start_message(comm, Message::new(data, true, None)?, |it| unsafe {
        it.receive(pattern)
    })
}

#[inline(never)]
fn to_nobody(comm: MPI_Comm) -> Result<MPI_Request> {
    request::start(comm, || Ok(Arc::new(Status::FROM_NOBODY)))
}
