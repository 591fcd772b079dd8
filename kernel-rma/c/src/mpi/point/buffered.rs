//! Buffered sends. The attached buffer sets how much may be on its way; the copies are on the heap.
//! A communicator's own buffer comes before that of the process.

use alloc::boxed::Box;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::tagged::raw::Mode;
use kernel_rma::{Port, Progress};

use super::transfer::{self, Outgoing};
use crate::mpi::comm::Comm;
use crate::mpi::errhandler::Blame;
use crate::mpi::error::natural;
use crate::mpi::object::Part;
use crate::mpi::prelude::*;
use crate::mpi::request::{Operation, Outcome, Reserved, Started};
use crate::mpi::status::Status;
use crate::mpi::{life, request};
use crate::runtime::{Device, progress};

/// `MPI_BUFFER_AUTOMATIC`, which has no limit.
const AUTOMATIC: Address = Address(2);

/// An attached buffer.
struct Budget {
    address: Address,
    size: u64,
    used: Lock<u64>,
}

/// Where a buffer is attached.
type Place = Lock<Option<Part>>;

static PROCESS: Place = Lock::new(None);

/// Bytes that count against a budget until this is dropped.
struct Reservation {
    budget: Part,
    len: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.downcast_ref().inspect(|it: &&Budget| *it.used.lock() -= self.len);
    }
}

impl Reserved for Reservation {
    fn is_in(&self, budget: &Part) -> bool {
        Arc::ptr_eq(&self.budget, budget)
    }
}

/// Takes `len` bytes of a budget, if it has them.
fn reserve(budget: Part, len: u64) -> Option<Box<dyn Reserved>> {
    let Budget { address, size, used } = budget.downcast_ref()?;
    let mut used = used.lock();
    *used = Some(*used + len).filter(|sum| *address == AUTOMATIC || sum <= size)?;
    drop(used);
    Some(Box::new(Reservation { budget, len }))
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

    fn awaits_own_answer(&self, port: &mut Port<Device>) -> bool {
        self.send.awaits_own_answer(port)
    }

    fn is_over(&self, port: &mut Port<Device>) -> bool {
        !self.cancelling.load(Relaxed) || self.send.is_over(port)
    }
}

pub(super) fn start(comm: &Comm, message: Outgoing) -> Result<Started> {
    Ok(Arc::new(BufferedSend { send: send(comm, message)?, cancelling: AtomicBool::new(false) }))
}

/// Gives the send, which goes on whether or not anyone keeps it.
pub(super) fn send(comm: &Comm, (data, route): Outgoing) -> Result<Started> {
    if route.is_none() {
        return Ok(Arc::new(Status::EMPTY));
    }
    let ((copy, scratch), len) = (data.packed()?, data.len() as u64);
    let budget = comm.extras().buffer.lock().clone().or_else(|| PROCESS.lock().clone());
    let reserve = || reserve(budget.clone()?, len);
    let mut reservation = reserve();
    if reservation.is_none() {
        progress::advance_all(life::world()?);
        request::reap()?;
        reservation = reserve();
    }
    let fits = reservation.is_some();
    require!(fits, MPI_ERR_BUFFER, "no attached buffer has room for {len} more bytes");
    let send = transfer::start_send((copy, route), Mode::Standard, Some((scratch, reservation)))?;
    request::detach(send.clone()).map(|()| send)
}

/// Starts to wait for the sends that now take room in the buffer at `place`.
fn start_flush(place: &Place) -> Result<Started> {
    let (budget, sends) = (place.lock().clone(), request::freed());
    let in_it = |send: &Started| budget.as_ref().is_some_and(|budget| send.is_buffered_in(budget));
    Ok(Arc::new(Flush(sends.into_iter().filter(in_it).collect())))
}

struct Flush(Vec<Started>);

impl Operation for Flush {
    fn poll(&self, port: &mut Port<Device>) -> Option<Outcome> {
        self.0.iter().all(|send| send.is_over(port)).then(|| Status::EMPTY.into())
    }
}

fn flush(place: &Place) -> Result {
    let flush = start_flush(place)?;
    life::world()?.context().wait_until(|port| flush.is_over(port))?;
    request::reap()
}

fn attach(place: &Place, address: Address, size: i64) -> Result {
    let size = if address == AUTOMATIC { 0 } else { natural(size, "size")? };
    require!(address != Address::NULL || size == 0, MPI_ERR_BUFFER, "the buffer is null");
    let mut place = place.lock();
    require!(place.is_none(), MPI_ERR_BUFFER, "a buffer is attached already");
    *place = Some(Arc::new(Budget { address, size, used: Lock::new(0) }));
    Ok(())
}

fn detach(place: &Place, address: OutAddress, size: Out<impl Number>) -> Result {
    flush(place)?;
    let budget = place.lock().take();
    let budget = budget.as_ref().and_then(|budget| budget.downcast_ref::<Budget>());
    address.set(budget.map_or(Address::NULL, |budget| budget.address));
    size.set_or_undefined(Some(budget.map_or(0, |budget| budget.size.cast_signed())));
    Ok(())
}

calls! {
    fn MPI_Buffer_attach | MPI_Buffer_attach_c (buffer: Target, size: Count) {
        attach(&PROCESS, buffer, size.wide())?;
    }
    fn MPI_Buffer_detach | MPI_Buffer_detach_c (buffer_addr: OutAddress, size: Out<Count>) {
        detach(&PROCESS, buffer_addr, size)?;
    }
    fn MPI_Buffer_flush() {
        flush(&PROCESS)?;
    }
    fn MPI_Buffer_iflush(request: Out<MPI_Request>) {
        request.set(request::start(Blame::NOBODY, || start_flush(&PROCESS))?);
    }
    fn MPI_Comm_attach_buffer | MPI_Comm_attach_buffer_c (
        comm: MPI_Comm, buffer: Target, size: Count,
    ) on comm {
        attach(&Comm::get(comm)?.extras().buffer, buffer, size.wide())?;
    }
    fn MPI_Comm_detach_buffer | MPI_Comm_detach_buffer_c (
        comm: MPI_Comm, buffer_addr: OutAddress, size: Out<Count>,
    ) on comm {
        detach(&Comm::get(comm)?.extras().buffer, buffer_addr, size)?;
    }
    fn MPI_Comm_flush_buffer(comm: MPI_Comm) on comm {
        flush(&Comm::get(comm)?.extras().buffer)?;
    }
    fn MPI_Comm_iflush_buffer(comm: MPI_Comm, request: Out<MPI_Request>) on comm {
        let place = &Comm::get(comm)?.extras().buffer;
        request.set(request::start(comm, || start_flush(place))?);
    }
}
