//! The wait and test families. A test is a wait that looks once.

use core::cell::Cell;
use core::slice;

use kernel_rma::{Port, Progress};

use super::{Active, ENDED, Event, Orphan, Outcome, REQUESTS};
use crate::mpi::errhandler::Blame;
use crate::mpi::life;
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::mpi::store::collect;
use crate::runtime::{Device, polling, progress};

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

/// As [`checked`], for requests that the call may not change.
fn copied(count: c_int, requests: In<MPI_Request>) -> Result<Vec<Slot>> {
    let slots = requests.slice(count, "requests")?.iter().copied().map(Cell::new);
    collect(slots.map(|slot| check(&slot).map(|()| slot)))
}

fn check(slot: &Slot) -> Result {
    if [MPI_REQUEST_NULL, ENDED].contains(&slot.get()) {
        Ok(())
    } else {
        REQUESTS.get(slot.get().0).map(drop)
    }
}

/// `None` for a null or inactive request.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn has_ended(slot: &Slot, port: &mut Port<Device>) -> Option<bool> {
    if slot.get() == ENDED { Some(true) } else { REQUESTS.find(slot.get().0)?.has_ended(port) }
}

/// How [`retire`] and [`query`] give an outcome.
type Conclude = fn(&Slot) -> Outcome;

#[cfg_attr(not(target_os = "none"), inline(always))]
fn reported(active: Option<Active>, event: Event, blame: Blame) -> Outcome {
    let Some(Active { operation, outcome: Some(mut outcome), .. }) = active else {
        return Status::OF_NOTHING.into();
    };
    operation.inspect(|operation| operation.notify(event, &mut outcome));
    Outcome { error: outcome.error.map(|error| error.blaming(blame)), ..outcome }
}

/// The outcome of a request that is not under way. The request stays as it is.
fn query(slot: &Slot) -> Outcome {
    let Some(request) = REQUESTS.find(slot.get().0) else { return Status::OF_NOTHING.into() };
    let active = request.active.lock().clone();
    reported(active, Event::Query, request.blame)
}

/// Takes the outcome of a request that is not under way, and frees it unless it is persistent.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn retire(slot: &Slot) -> Outcome {
    if slot.get() == ENDED {
        slot.set(MPI_REQUEST_NULL);
    }
    let Some(request) = REQUESTS.find(slot.get().0) else { return Status::OF_NOTHING.into() };
    let (blame, active) = (request.blame, request.active.lock().take());
    if request.starter.is_none() {
        let handle = slot.replace(MPI_REQUEST_NULL).0;
        if !active.as_ref().is_some_and(|active| active.is_recalled) {
            REQUESTS.discard(handle);
        } else if let Err(error) = Orphan::detach(handle) {
            return Outcome { status: Status::EMPTY, error: Some(error) };
        }
    }
    reported(active, Event::Retire, blame)
}

/// Concludes several requests. Only if one has failed do the statuses get error codes.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn conclude_all<'a>(
    conclude: Conclude,
    slots: impl ExactSizeIterator<Item = &'a Slot>,
    statuses: Array<MPI_Status>,
) -> Result {
    let (count, mut failures) = (slots.len(), Vec::new());
    for (index, slot) in slots.enumerate() {
        let Outcome { status, error } = conclude(slot);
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

/// Waits for a request that a blocking call has made for itself, and frees it.
pub(in crate::mpi) fn wait(request: MPI_Request) -> Result<Outcome> {
    let slot = Cell::new(request);
    all_have_ended(Mode::Wait, slice::from_ref(&slot))?;
    Ok(retire(&slot))
}

fn one(
    mode: Mode,
    request: Out<MPI_Request>,
    flag: Option<Out<c_int>>,
    status: Array<MPI_Status>,
) -> Result {
    if request.get() == ENDED {
        // A loop of such requests must not starve the peers that need this rank.
        life::world()?.context().wait_until(|_| true)?;
        request.set(MPI_REQUEST_NULL);
        flag.inspect(|flag| flag.set(1));
        return Outcome::from(Status::EMPTY).report(status);
    }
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
    (mode, conclude): (Mode, Conclude),
    slots: &[Slot],
    index: Out<c_int>,
    flag: Option<Out<c_int>>,
    status: Array<MPI_Status>,
) -> Result {
    let first = some_ended(mode, slots, 1)?.map(|ended| ended.first().copied());
    flag.inspect(|flag| flag.set((first != Some(None)).into()));
    index.set(first.flatten().map_or(MPI_UNDEFINED, |index| index as c_int));
    match first {
        None => Outcome::from(Status::OF_NOTHING).report(status),
        Some(None) => Ok(()),
        Some(Some(index)) => conclude(&slots[index]).report(status),
    }
}

fn some(
    (mode, conclude): (Mode, Conclude),
    slots: &[Slot],
    count: Out<c_int>,
    indices: Array<c_int>,
    statuses: Array<MPI_Status>,
) -> Result {
    let indices = indices.cells(slots.len() as i64, "indices")?;
    // Otherwise it would stop at those that have ended, and leave out others whose data has come.
    progress::advance_all(life::world()?);
    let ended = some_ended(mode, slots, slots.len())?;
    count.set(ended.as_ref().map_or(MPI_UNDEFINED, |ended| ended.len() as c_int));
    let ended = ended.unwrap_or_default();
    indices.iter().zip(&ended).for_each(|(cell, &index)| cell.set(index as c_int));
    conclude_all(conclude, ended.iter().map(|&index| &slots[index]), statuses)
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
        conclude_all(retire, slots.iter(), statuses)?;
    }
    fn MPI_Testall(
        count: c_int, requests: Array<MPI_Request>, flag: Out<c_int>, statuses: Array<MPI_Status>,
    ) {
        let slots = checked(count, requests)?;
        flag.set(all_have_ended(Mode::Test, slots)?.into());
        if flag.get() != 0 {
            conclude_all(retire, slots.iter(), statuses)?;
        }
    }
    fn MPI_Waitany(
        count: c_int, requests: Array<MPI_Request>, index: Out<c_int>, status: Array<MPI_Status>,
    ) {
        any((Mode::Wait, retire), checked(count, requests)?, index, None, status)?;
    }
    fn MPI_Testany(
        count: c_int, requests: Array<MPI_Request>, index: Out<c_int>, flag: Out<c_int>,
        status: Array<MPI_Status>,
    ) {
        any((Mode::Test, retire), checked(count, requests)?, index, Some(flag), status)?;
    }
    fn MPI_Waitsome(
        incount: c_int, requests: Array<MPI_Request>, outcount: Out<c_int>, indices: Array<c_int>,
        statuses: Array<MPI_Status>,
    ) {
        some((Mode::Wait, retire), checked(incount, requests)?, outcount, indices, statuses)?;
    }
    fn MPI_Testsome(
        incount: c_int, requests: Array<MPI_Request>, outcount: Out<c_int>, indices: Array<c_int>,
        statuses: Array<MPI_Status>,
    ) {
        some((Mode::Test, retire), checked(incount, requests)?, outcount, indices, statuses)?;
    }
    fn MPI_Request_get_status(request: MPI_Request, flag: Out<c_int>, status: Array<MPI_Status>) {
        let slot = Cell::new(request);
        check(&slot)?;
        flag.set(all_have_ended(Mode::Test, slice::from_ref(&slot))?.into());
        if flag.get() != 0 {
            query(&slot).report(status)?;
        }
    }
    fn MPI_Request_get_status_all(
        count: c_int, requests: In<MPI_Request>, flag: Out<c_int>, statuses: Array<MPI_Status>,
    ) {
        let slots = copied(count, requests)?;
        flag.set(all_have_ended(Mode::Test, &slots)?.into());
        if flag.get() != 0 {
            conclude_all(query, slots.iter(), statuses)?;
        }
    }
    fn MPI_Request_get_status_any(
        count: c_int, requests: In<MPI_Request>, index: Out<c_int>, flag: Out<c_int>,
        status: Array<MPI_Status>,
    ) {
        any((Mode::Test, query), &copied(count, requests)?, index, Some(flag), status)?;
    }
    fn MPI_Request_get_status_some(
        incount: c_int, requests: In<MPI_Request>, outcount: Out<c_int>, indices: Array<c_int>,
        statuses: Array<MPI_Status>,
    ) {
        some((Mode::Test, query), &copied(incount, requests)?, outcount, indices, statuses)?;
    }
}
