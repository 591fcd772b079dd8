//! One send or receive.
//!
//! Invariant: the core has a request and its data only while both stay in place: in a blocking
//! call, or in a [`Transfer`], which is kept until it has ended.
#![expect(unsafe_code, reason = "lends requests and buffers to the core")]

use kernel_rma::tagged::raw::{self, Envelope, Messages, Mode, Pattern};
use kernel_rma::{ErrorKind, Port, Rank};

use super::buffered::Reservation;
use crate::mpi::datatype::Data;
use crate::mpi::life;
use crate::mpi::object::Part;
use crate::mpi::prelude::*;
use crate::mpi::request::{Event, Operation, Outcome, Started};
use crate::mpi::status::Status;
use crate::mpi::store::Scratch;
use crate::runtime::Device;

/// With no route, it goes to `MPI_PROC_NULL`.
pub(super) type Outgoing = (Data, Option<(Rank, Envelope)>);
/// With no pattern, it comes from `MPI_PROC_NULL`.
pub(super) type Incoming = (Data, Option<Pattern>);

/// The memory of a copy of a send's data, and its share of the attached buffer if it has one.
type DataCopy = (Scratch, Option<Reservation>);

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

#[inline]
fn received(
    message: kernel_rma::tagged::Status,
    room: usize,
    result: kernel_rma::Result,
) -> Outcome {
    let error = result.err().map(|error| match (error.kind(), message.bytes(), message.source()) {
        (ErrorKind::Truncated, len, source) => {
            fail!(MPI_ERR_TRUNCATE, "rank {source} has sent {len} bytes to a buffer of {room}")
        }
        _ => error.into(),
    });
    Outcome { status: Status::of(message, room as u64), error }
}

struct Transfer {
    request: raw::Request,
    messages: Messages<'static, Device>,
    data: Data,
    is_receive: bool,
    /// What is sent in place of the program's buffer, until the send has ended.
    copy: Lock<Option<DataCopy>>,
}

// SAFETY: the core reaches the request only with the world's context locked, and so does `poll`.
unsafe impl Send for Transfer {}
// SAFETY: as for `Send`: that lock admits one thread at a time.
unsafe impl Sync for Transfer {}

impl Transfer {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn new(data: Data, is_receive: bool, copy: Option<DataCopy>) -> Result<Arc<Self>> {
        let (request, messages) = (raw::Request::new(), life::world()?.messages());
        Ok(Arc::new(Self { request, messages, data, is_receive, copy: Lock::new(copy) }))
    }

    /// A send cannot be cancelled once a probe has found it, and yet the wait after `MPI_Cancel` may
    /// not depend on a receive. Such a send goes on from a copy. This says whether it does.
    fn goes_on_from_a_copy(&self, port: &mut Port<Device>) -> bool {
        self.messages.replace_probed_buffer(port, &self.request, || {
            let mut copy = self.copy.lock();
            if copy.is_none() {
                *copy = Some((self.data.packed().ok()?.1, None));
            }
            let start = copy.as_ref()?.0.address().pointer();
            // SAFETY: the copy has that many bytes, and is dropped only once the send has ended.
            Some(unsafe { raw::Buffer::contiguous(start, self.data.len()) })
        })
    }
}

/// `copy` is the memory of a buffered send's data.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(in crate::mpi) fn start_send(
    (data, route): Outgoing,
    mode: Mode,
    copy: Option<DataCopy>,
) -> Result<Started> {
    let Some((node, envelope)) = route else { return Ok(Arc::new(Status::FROM_NOBODY)) };
    let send = Transfer::new(data, false, copy)?;
    // SAFETY: the request and the data lie in one `Arc`, which an MPI request or the list of detached
    // operations keeps until the core has ended it. MPI has the program keep its buffer for as long.
    unsafe { send.messages.start_send(&send.request, node, envelope, mode, send.data.buffer()?) }?;
    Ok(send)
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub(in crate::mpi) fn start_receive((data, pattern): Incoming) -> Result<Started> {
    let Some(pattern) = pattern else { return Ok(Arc::new(Status::FROM_NOBODY)) };
    let receive = Transfer::new(data, true, None)?;
    // SAFETY: the request and the data lie in one `Arc`, which an MPI request or the list of detached
    // operations keeps until the core has ended it. MPI has the program keep its buffer for as long.
    unsafe { receive.messages.start_receive(&receive.request, pattern, receive.data.buffer()?) }?;
    Ok(receive)
}

/// It can be polled any number of times.
impl Operation for Transfer {
    fn poll(&self, port: &mut Port<Device>) -> Option<Outcome> {
        let Some(ended) = self.messages.outcome(port, &self.request) else {
            return self.goes_on_from_a_copy(port).then(|| Status::EMPTY.into());
        };
        *self.copy.lock() = None;
        Some(match ended {
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                Status { cancelled: true, ..Status::EMPTY }.into()
            }
            result if self.is_receive => received(self.request.status(), self.data.len(), result),
            result => Outcome { status: Status::EMPTY, error: result.err().map(Error::from) },
        })
    }

    fn notify(&self, event: Event, _: &mut Outcome) {
        if event == Event::Cancel {
            self.messages.cancel(&self.request);
        }
    }

    fn ask_to_cancel(&self, port: &mut Port<Device>) -> bool {
        if !self.is_receive {
            // SAFETY: it is a send, and `MPI_Cancel` keeps it until it is over.
            unsafe { self.messages.recall(port, &self.request) }
        }
        !self.is_receive
    }

    fn is_over(&self, port: &mut Port<Device>) -> bool {
        self.messages.outcome(port, &self.request).inspect(|_| *self.copy.lock() = None).is_some()
    }

    fn is_buffered_in(&self, buffer: &Part) -> bool {
        matches!(&*self.copy.lock(), Some((_, Some(reservation))) if reservation.is_in(buffer))
    }
}
