//! A non-blocking send or receive.
//!
//! Invariant: the core has the message's record and data only while both stay in place, as the caller
//! that started it has promised.
#![expect(unsafe_code, reason = "lends requests and buffers to the core")]

use alloc::boxed::Box;

use kernel_rma::tagged::raw::{self, Envelope, Messages, Mode, Pattern};
use kernel_rma::{ErrorKind, Port, Rank};

use super::{Event, Operation, Outcome};
use crate::mpi::datatype::Data;
use crate::mpi::life;
use crate::mpi::object::Part;
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::mpi::store::Scratch;
use crate::runtime::Device;

/// A share of an attached buffer, which is given back when this is dropped.
pub(in crate::mpi) trait Reserved: Send + Sync {
    fn is_in(&self, buffer: &Part) -> bool;
}

/// The memory of a copy of a send's data, and its share of the attached buffer if it has one.
pub(in crate::mpi) type DataCopy = (Scratch, Option<Box<dyn Reserved>>);

pub(in crate::mpi) struct Message {
    request: raw::Request,
    messages: Messages<'static, Device>,
    data: Data,
    is_receive: bool,
    /// Whether it has had a copy from the start.
    is_copied: bool,
    /// What is sent in place of the program's buffer, until the send has ended.
    copy: Lock<Option<DataCopy>>,
}

// SAFETY: the core reaches the request only with the world's context locked, and so does `poll`.
unsafe impl Send for Message {}
// SAFETY: as for `Send`: that lock admits one thread at a time.
unsafe impl Sync for Message {}

impl Message {
    /// One that has not started.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(in crate::mpi) fn new(
        data: Data,
        is_receive: bool,
        copy: Option<DataCopy>,
    ) -> Result<Self> {
        let (request, messages) = (raw::Request::new(), life::world()?.messages());
        let (is_copied, copy) = (copy.is_some(), Lock::new(copy));
        Ok(Self { request, messages, data, is_receive, is_copied, copy })
    }

    /// # Safety
    ///
    /// It has not started, and stays in place until it [`is_over`](Operation::is_over).
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(in crate::mpi) unsafe fn send(
        &self,
        (node, envelope): (Rank, Envelope),
        mode: Mode,
    ) -> Result {
        // SAFETY: the caller keeps the request and the data in place, and MPI has the program keep its
        // buffer for as long.
        Ok(unsafe {
            self.messages.start_send(&self.request, node, envelope, mode, self.data.buffer()?)
        }?)
    }

    /// # Safety
    ///
    /// As for [`send`](Self::send).
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(in crate::mpi) unsafe fn receive(&self, pattern: Pattern) -> Result {
        // SAFETY: the caller keeps the request and the data in place, and MPI has the program keep its
        // buffer for as long.
        Ok(unsafe { self.messages.start_receive(&self.request, pattern, self.data.buffer()?) }?)
    }

    /// A send cannot be cancelled once a probe has found it, and yet the wait after `MPI_Cancel` may
    /// not depend on a receive. Such a send goes on from a copy. This says whether it does.
    #[inline(never)]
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

/// How a receive into `room` bytes has ended.
#[inline]
pub(in crate::mpi) fn received(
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

/// It can be polled any number of times.
impl Operation for Message {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn poll(&self, port: &mut Port<Device>) -> Option<Outcome> {
        let Some(ended) = self.messages.outcome(port, &self.request) else {
            let goes_on = !self.is_receive && self.goes_on_from_a_copy(port);
            return goes_on.then(|| Status::EMPTY.into());
        };
        if self.is_copied {
            *self.copy.lock() = None;
        }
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
        if self.is_receive {
            self.messages.cancel_in(port, &self.request);
        } else {
            // SAFETY: it is a send, and `MPI_Cancel` keeps it until it is over.
            unsafe { self.messages.recall(port, &self.request) }
        }
        !self.is_receive
    }

    fn awaits_own_answer(&self, port: &mut Port<Device>) -> bool {
        self.messages.awaits_own_answer(port, &self.request)
    }

    fn is_over(&self, port: &mut Port<Device>) -> bool {
        self.messages.outcome(port, &self.request).inspect(|_| *self.copy.lock() = None).is_some()
    }

    fn is_buffered_in(&self, buffer: &Part) -> bool {
        matches!(&*self.copy.lock(), Some((_, Some(reservation))) if reservation.is_in(buffer))
    }
}
