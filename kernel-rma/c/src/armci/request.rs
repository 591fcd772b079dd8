//! Non-blocking calls that are under way, and the program's handles.
//!
//! A handle holds the number of a family of requests. No number is used twice, so a handle that names
//! no request is complete, whether it is old or was never initialised. A call joins its handle's
//! family if that has a request, so every handle is an aggregate one. At worst, stray bits make a
//! wait cover more than it had to.
#![expect(unsafe_code, reason = "exports names, and reads handles that may be uninitialised")]

use alloc::collections::BTreeMap;
use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::{Acquire, Release};
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::layout::Block;
use kernel_rma::{ErrorKind, Handle};

use super::fence;
use super::prelude::*;

/// With more requests than this, a call first waits for the oldest family's.
const MOST: usize = 1024;
/// Far from the small numbers and addresses that uninitialised memory tends to hold.
const FIRST: u64 = 0xa93c_1000_0000_0000;

/// `armci_hdl_t`
pub(super) type Family = u64;

/// A family, and a number of the request's own.
type Name = (Family, u64);

struct Table {
    requests: BTreeMap<Name, Request>,
    next: u64,
}

static TABLE: Lock<Table> = Lock::new(Table { requests: BTreeMap::new(), next: FIRST });
/// Whether the table has a request. On mapped memory it never does, and no handle is read.
static ANY: AtomicBool = AtomicBool::new(false);

/// The operations of one call.
pub(super) struct Request {
    pub(super) handle: Handle,
    proc: c_int,
    /// What their layouts borrow.
    pub(super) lists: Vec<Vec<Block>>,
}

impl Request {
    pub(super) fn new(peer: &Peer) -> Result<Self> {
        Ok(Self { handle: world()?.handle()?, proc: peer.proc, lists: Vec::new() })
    }

    pub(super) fn finish(self) -> Result {
        let world = world()?;
        Ok(world.wait(self.handle).and(world.release(self.handle))?)
    }

    /// Leaves it to a wait. With a null `handle`, only one that names no handle can be that.
    pub(super) fn defer(self, handle: Pointer<Family>) -> Result {
        let held = (!handle.is_null()).then(|| named(handle)).transpose()?;
        let mut table = TABLE.lock();
        let own = table.next;
        table.next += 1;
        let live = |family: &Family| table.requests.range(members(*family)).next().is_some();
        let family = held.filter(live).unwrap_or(own);
        table.requests.insert((family, own), self);
        // Release: pairs with `any`.
        ANY.store(true, Release);
        let oldest = table.requests.keys().next().copied().filter(|_| table.requests.len() > MOST);
        drop(table);
        if !handle.is_null() {
            handle.write(family, "the handle")?;
        }
        oldest.map_or(Ok(()), |name| settle(name..=name, None, Patience::Wait).map(drop))
    }
}

#[inline]
fn any() -> bool {
    // Acquire: pairs with the store in `settle`, made after the last request's data had landed.
    ANY.load(Acquire)
}

/// The family that `handle` holds: any number, if it was never initialised.
fn named(handle: Pointer<Family>) -> Result<Family> {
    let bytes = handle.get("the handle")?.cast::<[u8; 8]>();
    // SAFETY: the program's pointer leads to a handle, and a volatile read takes what bits it has.
    Ok(Family::from_ne_bytes(unsafe { bytes.read_volatile() }))
}

fn members(family: Family) -> RangeInclusive<Name> {
    (family, 0)..=(family, u64::MAX)
}

#[derive(Clone, Copy)]
enum Patience {
    Wait,
    Test,
}

/// Retires the requests among `names`, or only those to `proc`, and says whether none is left. Each
/// stays in the table until it is complete, so that every thread's wait covers it.
fn settle(names: RangeInclusive<Name>, proc: Option<c_int>, patience: Patience) -> Result<bool> {
    let (world, (mut from, to)) = (world()?, names.into_inner());
    loop {
        let table = TABLE.lock();
        let mut left = table.requests.range(from..=to);
        let next = left.find(|(_, request)| proc.is_none_or(|proc| request.proc == proc));
        let Some((&name, &Request { handle, .. })) = next else { return Ok(true) };
        drop(table);
        let outcome = match patience {
            Patience::Wait => world.wait(handle).map(|()| true),
            Patience::Test => world.test(handle),
        };
        match outcome {
            Ok(false) => return Ok(false),
            // A stale one has been retired by another thread.
            Err(error) if error.kind() != ErrorKind::StaleHandle => return Err(error.into()),
            _ => from = name,
        }
        let mut table = TABLE.lock();
        let retired = table.requests.remove(&name);
        // Release: pairs with `any`.
        ANY.store(!table.requests.is_empty(), Release);
        drop(table);
        retired.map_or(Ok(()), |request| world.release(request.handle))?;
    }
}

#[inline]
fn settle_handle(handle: Pointer<Family>, patience: Patience) -> Result<bool> {
    world()?;
    handle.get("the handle")?;
    if any() { settle(members(named(handle)?), None, patience) } else { Ok(true) }
}

#[inline]
pub(super) fn wait(handle: Pointer<Family>) -> Result {
    settle_handle(handle, Patience::Wait).map(drop)
}

/// Waits for every request, or for those to `proc`.
#[inline]
pub(super) fn wait_all(proc: Option<c_int>) -> Result {
    if any() {
        settle((0, 0)..=(u64::MAX, u64::MAX), proc, Patience::Wait).map(drop)
    } else {
        Ok(())
    }
}

calls!(
    fn ARMCI_Wait(handle: Pointer<Family>) -> c_int {
        wait(handle).map(|()| 0)?
    }

    fn ARMCI_Test(handle: Pointer<Family>) -> c_int {
        let complete = settle_handle(handle, Patience::Test)?;
        if !complete {
            fence::give_way(world()?);
        }
        (!complete).into()
    }

    fn ARMCI_WaitProc(proc: c_int) -> c_int {
        wait_all(Some(Peer::get(proc)?.proc)).map(|()| 0)?
    }

    fn ARMCI_WaitAll() -> c_int {
        world()?;
        wait_all(None).map(|()| 0)?
    }

    /// Every handle is an aggregate one.
    fn ARMCI_SET_AGGREGATE_HANDLE(handle: Pointer<Family>) {
        handle.get("the handle")?;
    }

    fn ARMCI_UNSET_AGGREGATE_HANDLE(handle: Pointer<Family>) {
        handle.get("the handle")?;
    }
);
