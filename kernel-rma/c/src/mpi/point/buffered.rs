//! Buffered sends. The attached buffer sets how much may be on its way; the copies are on the heap.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::tagged::raw::Mode;
use kernel_rma::{Port, Progress};

use super::transfer::{self, Outgoing};
use crate::mpi::error::natural;
use crate::mpi::prelude::*;
use crate::mpi::request::{Operation, Outcome, Started};
use crate::mpi::status::Status;
use crate::mpi::{life, request};
use crate::runtime::{Device, progress};

/// `MPI_BUFFER_AUTOMATIC`, which has no limit.
const AUTOMATIC: Address = Address(2);

struct Budget {
    attached: Option<(Address, u64)>,
    used: u64,
}

static BUDGET: Lock<Budget> = Lock::new(Budget { attached: None, used: 0 });

/// Bytes that count against the budget until this is dropped.
pub(super) struct Reservation {
    len: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        BUDGET.lock().used -= self.len;
    }
}

fn charge(len: u64) -> bool {
    let mut budget = BUDGET.lock();
    let fits =
        budget.attached.is_some_and(|(at, size)| at == AUTOMATIC || budget.used + len <= size);
    budget.used += if fits { len } else { 0 };
    fits
}

/// The request of a buffered send, which waits for the send itself only once it is cancelled.
struct BufferedSend {
    send: Started,
    /// Relaxed: the world's context is locked.
    cancelling: AtomicBool,
}

impl Operation for BufferedSend {
    fn poll(&self, port: &mut Port<Device>) -> Option<Outcome> {
        if self.cancelling.load(Relaxed) {
            self.send.poll(port)
        } else {
            Some(Status::EMPTY.into())
        }
    }

    fn ask_to_cancel(&self, port: &mut Port<Device>) -> bool {
        self.cancelling.store(true, Relaxed);
        self.send.ask_to_cancel(port)
    }

    fn is_over(&self, port: &mut Port<Device>) -> bool {
        !self.cancelling.load(Relaxed) || self.send.is_over(port)
    }
}

pub(super) fn start(message: Outgoing) -> Result<Started> {
    Ok(Arc::new(BufferedSend { send: send(message)?, cancelling: AtomicBool::new(false) }))
}

/// Gives the send, which goes on whether or not anyone keeps it.
pub(super) fn send((data, route): Outgoing) -> Result<Started> {
    if route.is_none() {
        return Ok(Arc::new(Status::EMPTY));
    }
    let ((copy, scratch), len) = (data.packed()?, data.len() as u64);
    if !charge(len) {
        progress::advance_all(life::world()?);
        request::reap()?;
        require!(charge(len), MPI_ERR_BUFFER, "no attached buffer has room for {len} more bytes");
    }
    let send = transfer::start_send(
        (copy, route),
        Mode::Standard,
        Some((scratch, Some(Reservation { len }))),
    )?;
    request::detach(send.clone()).map(|()| send)
}

fn detach() -> Result<(Address, u64)> {
    let mut context = life::world()?.context();
    for send in request::freed().iter().filter(|operation| operation.is_buffered()) {
        context.wait_until(|port| send.is_over(port))?;
    }
    request::reap()?;
    Ok(BUDGET.lock().attached.take().unwrap_or((Address::NULL, 0)))
}

calls! {
    fn MPI_Buffer_attach | MPI_Buffer_attach_c (buffer: Target, size: Count) {
        let size = if buffer == AUTOMATIC { 0 } else { natural(size, "size")? };
        require!(buffer != Address::NULL || size == 0, MPI_ERR_BUFFER, "the buffer is null");
        let mut budget = BUDGET.lock();
        require!(budget.attached.is_none(), MPI_ERR_BUFFER, "a buffer is attached already");
        budget.attached = Some((buffer, size));
    }
    fn MPI_Buffer_detach | MPI_Buffer_detach_c (buffer_addr: OutAddress, size: Out<Count>) {
        let (address, len) = detach()?;
        buffer_addr.set(address);
        size.set_or_undefined(Some(len.cast_signed()));
    }
}
