//! Buffered sends. The attached buffer sets how much may be on its way; the copies are on the heap.

use kernel_rma::Progress;
use kernel_rma::tagged::raw::Mode;

use super::transfer::{self, Outgoing};
use crate::mpi::error::natural;
use crate::mpi::prelude::*;
use crate::mpi::store::Scratch;
use crate::mpi::{life, request};
use crate::runtime::progress;

/// `MPI_BUFFER_AUTOMATIC`, which has no limit.
const AUTOMATIC: Address = Address(2);

struct Budget {
    attached: Option<(Address, u64)>,
    used: u64,
}

static BUDGET: Lock<Budget> = Lock::new(Budget { attached: None, used: 0 });

/// A copy of so many bytes, which count against the budget until it is dropped.
pub(super) struct Held {
    len: u64,
    _scratch: Scratch,
}

impl Drop for Held {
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

pub(super) fn send((data, route): Outgoing) -> Result {
    if route.is_none() {
        return Ok(());
    }
    let ((copy, scratch), len) = (data.packed()?, data.len() as u64);
    if !charge(len) {
        progress::advance_all(life::world()?);
        request::reap()?;
        require!(charge(len), MPI_ERR_BUFFER, "no attached buffer has room for {len} more bytes");
    }
    let held = Held { len, _scratch: scratch };
    request::detach(transfer::start_send((copy, route), Mode::Standard, Some(held))?)
}

fn detach() -> Result<(Address, u64)> {
    let mut context = life::world()?.context();
    request::reap()?;
    while BUDGET.lock().used != 0 {
        let mut ended = Vec::new();
        context.wait_until(|port| {
            ended = request::take_ended(port);
            !ended.is_empty() || BUDGET.lock().used == 0
        })?;
    }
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
