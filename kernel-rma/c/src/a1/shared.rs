//! Counters and mutexes, in memory that peers can map.
#![expect(unsafe_code, reason = "exports C functions")]

use core::ffi::{c_int, c_long};
use kernel_rma::hal::atomic::{AtomicUsize, Ordering};

use kernel_rma::global::{Counters, Mutexes};
use kernel_rma::{ErrorKind, NotRegistered, Plain, Rank};

use super::arguments::{count, place, rank};
use super::failure::{Failure, Result, call};
use super::job::{self, CGroup};
use crate::runtime::heap::{self, Pool};
use crate::runtime::{Device, Handles, World};

enum Object {
    Counter(Counters<Device>),
    Mutexes(Mutexes<Device>),
}

static OBJECTS: Handles<Object, 31> = Handles::new();
/// The handle of the one set of mutexes. Relaxed throughout: the table publishes the set.
static MUTEXES: AtomicUsize = AtomicUsize::new(0);

/// Makes an object on `len` cleared cells of the heap, and gives its handle.
fn create<T: Plain>(
    len: usize,
    make: impl FnOnce(&'static mut [T]) -> core::result::Result<Object, NotRegistered<T>>,
) -> Result<usize> {
    let bytes = len.saturating_mul(size_of::<T>());
    let start = heap::allocate(Pool::General, bytes, 64)?.cast::<T>();
    // SAFETY: the block is ours until it is freed, and all zero is a `T`.
    let cells = unsafe {
        start.write_bytes(0, len);
        core::slice::from_raw_parts_mut(start.as_ptr(), len)
    };
    match make(cells) {
        Ok(object) => Ok(OBJECTS.insert(object).or(Err(ErrorKind::OutOfMemory))?),
        Err(refused) => release(refused.memory).and(Err(refused.error.into())),
    }
}

fn release<T>(cells: &'static mut [T]) -> Result {
    // SAFETY: the only reference to the block ends here.
    Ok(unsafe { heap::free(cells.as_mut_ptr().cast()) }?)
}

fn destroy(handle: usize) -> Result {
    // SAFETY: a program does not use a counter or mutex on one thread while another destroys it.
    match unsafe { OBJECTS.remove(handle) }.ok_or(ErrorKind::StaleHandle)? {
        Object::Counter(mut counters) => release(counters.free()?.leak()),
        Object::Mutexes(mut mutexes) => release(mutexes.free()?.leak()),
    }
}

fn counter(handle: usize) -> Result<&'static Counters<Device>> {
    match OBJECTS.get(handle) {
        Some(Object::Counter(counters)) => Ok(counters),
        _ => Err(Failure::Misuse("the counter is null, destroyed, or not an A1_counter_t")),
    }
}

/// The last rank, which programs give less other work than the first.
fn home(world: &World) -> Rank {
    Rank(world.nodes() - 1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Create_counter(group: *const CGroup, result: *mut usize) -> c_int {
    call("A1_Create_counter", |_| {
        // SAFETY: `a1.h` requires that `result` is null or points to a variable that the call may
        // write.
        let (group, result) =
            (job::group(group)?, unsafe { place("the place for the counter", result) }?);
        *result = create(1, |cells| {
            Counters::new(group, cells).map(|made| Object::Counter(made.into_inner()))
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Destroy_counter(group: *const CGroup, handle: *mut usize) -> c_int {
    call("A1_Destroy_counter", |_| {
        // SAFETY: `a1.h` requires that `handle` is null or points to a variable that the call may
        // write.
        let handle = unsafe { place("the pointer to the counter", handle) }?;
        job::group(group).and(counter(*handle))?;
        destroy(core::mem::take(handle))
    })
}

#[unsafe(no_mangle)]
#[allow(clippy::useless_conversion, reason = "the width of `long` depends on the target")]
unsafe extern "C" fn A1_Incr_counter(handle: usize, amount: c_long, old: *mut c_long) -> c_int {
    call("A1_Incr_counter", |world| {
        // SAFETY: `a1.h` requires that `old` is null or points to a variable that the call may
        // write.
        let old = unsafe { place("the place for the old value", old) }?;
        *old = counter(handle)?.fetch_add(home(world), 0, amount.into())? as c_long;
        Ok(())
    })
}

fn mutexes(group: *const CGroup) -> Result<&'static Mutexes<Device>> {
    job::group(group)?;
    match OBJECTS.get(MUTEXES.load(Ordering::Relaxed)) {
        Some(Object::Mutexes(mutexes)) => Ok(mutexes),
        _ => Err(Failure::Misuse("no mutexes have been created")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn A1_Create_mutexes(named: *const CGroup, len: c_int, _: *mut c_int) -> c_int {
    call("A1_Create_mutexes", |_| {
        let (group, len) = (job::group(named)?, count("the count", len)?);
        if mutexes(named).is_ok() {
            return Err(Failure::Misuse("the earlier mutexes have not been destroyed"));
        }
        let handle = create(len, |cells| {
            Mutexes::new(group, cells).map(|made| Object::Mutexes(made.into_inner()))
        })?;
        MUTEXES.store(handle, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Destroy_mutexes(group: *const CGroup) -> c_int {
    call("A1_Destroy_mutexes", |_| {
        mutexes(group).and_then(|_| destroy(MUTEXES.swap(0, Ordering::Relaxed)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Lock_mutex(group: *const CGroup, mutex: c_int, peer: c_int) -> c_int {
    call("A1_Lock_mutex", |world| {
        Ok(mutexes(group)?.lock(rank(world, peer)?, count("the mutex", mutex)?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Trylock_mutex(
    group: *const CGroup,
    mutex: c_int,
    peer: c_int,
    acquired: *mut c_int,
) -> c_int {
    call("A1_Trylock_mutex", |world| {
        // SAFETY: `a1.h` requires that `acquired` is null or points to a variable that the call may
        // write.
        let acquired = unsafe { place("the place for the answer", acquired) }?;
        *acquired =
            mutexes(group)?.try_lock(rank(world, peer)?, count("the mutex", mutex)?)?.into();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Unlock_mutex(group: *const CGroup, mutex: c_int, peer: c_int) -> c_int {
    call("A1_Unlock_mutex", |world| {
        let (mutexes, peer, mutex) =
            (mutexes(group)?, rank(world, peer)?, count("the mutex", mutex)?);
        let flushed = world.flush_all();
        Ok(flushed.and(mutexes.unlock(peer, mutex))?)
    })
}
