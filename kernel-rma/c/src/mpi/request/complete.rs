//! The wait and test families. A test is a wait that looks once.

use core::cell::Cell;
use core::slice;

use kernel_rma::{Port, Progress};

use super::{Outcome, REQUESTS};
use crate::mpi::life;
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::runtime::{Device, polling};

type Slot = Cell<MPI_Request>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Wait,
    Test,
}

impl Mode {
    /// Advances, and says whether `condition` has come to hold.
    fn until(self, condition: &mut dyn FnMut(&mut Port<Device>) -> bool) -> Result<bool> {
        let world = life::world()?;
        if self == Self::Wait {
            world.context().wait_until(condition)?;
            return Ok(true);
        }
        Ok(polling::test(world, || world.context().lock(|context| condition(context))))
    }
}

fn checked<'a>(count: c_int, requests: Array<MPI_Request>) -> Result<&'a [Slot]> {
    let slots = requests.cells(count, "requests")?;
    slots.iter().try_for_each(check)?;
    Ok(slots)
}

fn check(slot: &Slot) -> Result {
    if slot.get() == MPI_REQUEST_NULL { Ok(()) } else { REQUESTS.get(slot.get().0).map(drop) }
}

/// `None` for a null or inactive request.
fn has_ended(slot: &Slot, port: &mut Port<Device>) -> Option<bool> {
    REQUESTS.find(slot.get().0)?.has_ended(port)
}

/// Takes the outcome of a request that is not under way, and frees it unless it is persistent.
fn retire(slot: &Slot) -> Outcome {
    let Some(request) = REQUESTS.find(slot.get().0) else { return Status::EMPTY.into() };
    let (active, blame) = (request.active.lock().take(), request.blame);
    if request.starter.is_none() && REQUESTS.remove(slot.get().0).is_ok() {
        slot.set(MPI_REQUEST_NULL);
    }
    let outcome = active.and_then(|active| active.outcome).unwrap_or(Status::EMPTY.into());
    Outcome { error: outcome.error.map(|error| error.blaming(blame)), ..outcome }
}

/// Retires several requests. Only if one has failed do the statuses get error codes.
fn retire_all<'a>(
    slots: impl ExactSizeIterator<Item = &'a Slot>,
    statuses: Array<MPI_Status>,
) -> Result {
    let (count, mut failures) = (slots.len(), Vec::new());
    for (index, slot) in slots.enumerate() {
        let Outcome { status, error } = retire(slot);
        status.write(statuses.wanted(index));
        failures.extend(error.map(|error| (index, error)));
    }
    let Some((_, first)) = failures.first() else { return Ok(()) };
    let codes = failures.iter().map(|(index, error)| (*index, error.code()));
    for (index, error) in (0..count).map(|index| (index, MPI_SUCCESS)).chain(codes) {
        if let Some(status) = statuses.wanted(index) {
            status.set(MPI_Status { error, ..status.get() });
        }
    }
    Err(first.clone().classed(MPI_ERR_IN_STATUS))
}

fn all_have_ended(mode: Mode, slots: &[Slot]) -> Result<bool> {
    let mut rest = slots;
    mode.until(&mut |port| {
        let ended = rest.iter().take_while(|slot| has_ended(slot, port) != Some(false)).count();
        rest = &rest[ended..];
        rest.is_empty()
    })
}

/// The indices of up to `most` requests that have ended, or `None` if none is active.
fn some_ended(mode: Mode, slots: &[Slot], most: usize) -> Result<Option<Vec<usize>>> {
    let (mut ended, mut any_active) = (Vec::new(), false);
    mode.until(&mut |port| {
        let states = slots
            .iter()
            .map(|slot| has_ended(slot, port))
            .inspect(|state| any_active |= state.is_some());
        ended.extend(
            states
                .enumerate()
                .filter(|(_, state)| *state == Some(true))
                .map(|(index, _)| index)
                .take(most),
        );
        !ended.is_empty() || !any_active
    })?;
    Ok(any_active.then_some(ended))
}

fn one(
    mode: Mode,
    request: Out<MPI_Request>,
    flag: Option<Out<c_int>>,
    status: Array<MPI_Status>,
) -> Result {
    let slot = Cell::new(request.get());
    check(&slot)?;
    let ended = all_have_ended(mode, slice::from_ref(&slot))?;
    flag.inspect(|flag| flag.set(ended.into()));
    if !ended {
        return Ok(());
    }
    let outcome = retire(&slot);
    request.set(slot.get());
    outcome.report(status)
}

fn any(
    mode: Mode,
    slots: &[Slot],
    index: Out<c_int>,
    flag: Option<Out<c_int>>,
    status: Array<MPI_Status>,
) -> Result {
    let first = some_ended(mode, slots, 1)?.map(|ended| ended.first().copied());
    flag.inspect(|flag| flag.set((first != Some(None)).into()));
    index.set(first.flatten().map_or(MPI_UNDEFINED, |index| index as c_int));
    match first {
        None => Outcome::from(Status::EMPTY).report(status),
        Some(None) => Ok(()),
        Some(Some(index)) => retire(&slots[index]).report(status),
    }
}

fn some(
    mode: Mode,
    slots: &[Slot],
    count: Out<c_int>,
    indices: Array<c_int>,
    statuses: Array<MPI_Status>,
) -> Result {
    let indices = indices.cells(slots.len() as i64, "indices")?;
    let ended = some_ended(mode, slots, slots.len())?;
    count.set(ended.as_ref().map_or(MPI_UNDEFINED, |ended| ended.len() as c_int));
    let ended = ended.unwrap_or_default();
    indices.iter().zip(&ended).for_each(|(cell, &index)| cell.set(index as c_int));
    retire_all(ended.iter().map(|&index| &slots[index]), statuses)
}

impl Outcome {
    /// As the result of a call that has one status.
    #[inline]
    pub(in crate::mpi) fn report(self, status: Array<MPI_Status>) -> Result {
        self.status.write(status.wanted(0));
        self.error.map_or(Ok(()), Err)
    }
}

calls! {
    fn MPI_Wait(request: Out<MPI_Request>, status: Array<MPI_Status>) {
        one(Mode::Wait, request, None, status)?;
    }
    fn MPI_Test(request: Out<MPI_Request>, flag: Out<c_int>, status: Array<MPI_Status>) {
        one(Mode::Test, request, Some(flag), status)?;
    }
    fn MPI_Waitall(count: c_int, requests: Array<MPI_Request>, statuses: Array<MPI_Status>) {
        let slots = checked(count, requests)?;
        all_have_ended(Mode::Wait, slots)?;
        retire_all(slots.iter(), statuses)?;
    }
    fn MPI_Testall(
        count: c_int, requests: Array<MPI_Request>, flag: Out<c_int>, statuses: Array<MPI_Status>,
    ) {
        let slots = checked(count, requests)?;
        flag.set(all_have_ended(Mode::Test, slots)?.into());
        if flag.get() != 0 {
            retire_all(slots.iter(), statuses)?;
        }
    }
    fn MPI_Waitany(
        count: c_int, requests: Array<MPI_Request>, index: Out<c_int>, status: Array<MPI_Status>,
    ) {
        any(Mode::Wait, checked(count, requests)?, index, None, status)?;
    }
    fn MPI_Testany(
        count: c_int, requests: Array<MPI_Request>, index: Out<c_int>, flag: Out<c_int>,
        status: Array<MPI_Status>,
    ) {
        any(Mode::Test, checked(count, requests)?, index, Some(flag), status)?;
    }
    fn MPI_Waitsome(
        incount: c_int, requests: Array<MPI_Request>, outcount: Out<c_int>, indices: Array<c_int>,
        statuses: Array<MPI_Status>,
    ) {
        some(Mode::Wait, checked(incount, requests)?, outcount, indices, statuses)?;
    }
    fn MPI_Testsome(
        incount: c_int, requests: Array<MPI_Request>, outcount: Out<c_int>, indices: Array<c_int>,
        statuses: Array<MPI_Status>,
    ) {
        some(Mode::Test, checked(incount, requests)?, outcount, indices, statuses)?;
    }
    fn MPI_Request_get_status(request: MPI_Request, flag: Out<c_int>, status: Array<MPI_Status>) {
        let slot = Cell::new(request);
        check(&slot)?;
        flag.set(all_have_ended(Mode::Test, slice::from_ref(&slot))?.into());
        if flag.get() != 0 {
            let outcome = REQUESTS.find(request.0).and_then(|request| {
                let outcome = request.active.lock().as_ref()?.outcome.clone()?;
                let error = outcome.error.map(|error| error.blaming(request.blame));
                Some(Outcome { error, ..outcome })
            });
            outcome.unwrap_or(Status::EMPTY.into()).report(status)?;
        }
    }
}
