//! Sets of mutexes, and the one that ARMCI's own calls use.
#![expect(unsafe_code, reason = "exports names, and lends heap memory to the set")]

use core::slice;

use kernel_rma::Group;
use kernel_rma::global::{MutexCell, Mutexes};

use super::fence;
use super::life::Session;
use super::prelude::*;
use crate::runtime::heap::{self, Pool};

static SET: Lock<Option<Arc<Mutexes<Device>>>> = Lock::new(None);

const NONE: &str = "there are no mutexes: ARMCI_Create_mutexes has not been called";

fn find(mutex: c_int, proc: c_int) -> Result<(Arc<Mutexes<Device>>, Rank, usize)> {
    let rank = Rank(Peer::get(proc)?.proc as u32);
    let set = SET.lock().clone().ok_or_else(|| failure!("{NONE}"))?;
    Ok((set, rank, natural(mutex, "the mutex number")?))
}

/// A set of which this rank hosts `count`. It is collective.
pub(super) fn create(group: Group<Device>, count: c_int) -> Result<Mutexes<Device>> {
    let count = natural(count, "the number of mutexes")?;
    let bytes = count.saturating_mul(size_of::<MutexCell>());
    let block = heap::allocate(Pool::General, bytes, 64)?;
    // SAFETY: the block is new and has `bytes`, and all zero is a free mutex.
    let cells = unsafe {
        block.write_bytes(0, bytes);
        slice::from_raw_parts_mut(block.as_ptr().cast(), count)
    };
    Ok(Mutexes::new(group, cells).map_err(|refusal| refusal.error)?.into_inner())
}

/// Frees a set from [`create`]. It is collective.
pub(super) fn free(set: Arc<Mutexes<Device>>) -> Result {
    let mut set = Arc::into_inner(set).ok_or_else(|| failure!("another thread uses a mutex"))?;
    // SAFETY: the cells are a block of the heap that only the set named, and it has given them
    // back.
    Ok(unsafe { heap::free(set.free()?.leak().as_mut_ptr().cast()) }?)
}

/// Frees ARMCI's own set, and says whether there was one. It is collective.
pub(super) fn destroy() -> Result<bool> {
    let Some(set) = SET.lock().take() else { return Ok(false) };
    free(set).map(|()| true)
}

calls!(
    fn ARMCI_Create_mutexes(count: c_int) -> c_int {
        let group = Session::get()?.world.group()?;
        require!(SET.lock().is_none(), "mutexes exist already: destroy them first");
        let set = create(group, count)?;
        *SET.lock() = Some(Arc::new(set));
        0
    }

    fn ARMCI_Destroy_mutexes() -> c_int {
        world()?;
        require!(destroy()?, "{NONE}");
        0
    }

    fn ARMCI_Lock(mutex: c_int, proc: c_int) {
        let (set, rank, index) = find(mutex, proc)?;
        set.lock(rank, index).map_err(|cause| failure!("mutex {mutex} of rank {proc}: {cause}"))?
    }

    fn ARMCI_Unlock(mutex: c_int, proc: c_int) {
        let (set, rank, index) = find(mutex, proc)?;
        fence::all()?;
        set.unlock(rank, index)
            .map_err(|cause| failure!("mutex {mutex} of rank {proc}: {cause}"))?
    }
);
