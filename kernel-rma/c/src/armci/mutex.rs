//! The one set of mutexes.
#![expect(unsafe_code, reason = "exports names, and lends heap memory to the set")]

use core::slice;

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

/// Frees the set, and says whether there was one. It is collective.
pub(super) fn destroy() -> Result<bool> {
    let Some(set) = SET.lock().take() else { return Ok(false) };
    let mut set = Arc::into_inner(set).ok_or_else(|| failure!("another thread uses a mutex"))?;
    // SAFETY: the cells are a block of the heap that only the set named, and it has given them
    // back.
    unsafe { heap::free(set.free()?.leak().as_mut_ptr().cast()) }?;
    Ok(true)
}

calls!(
    fn ARMCI_Create_mutexes(count: c_int) -> c_int {
        let group = Session::get()?.world.group()?;
        let count = natural(count, "the number of mutexes")?;
        require!(SET.lock().is_none(), "mutexes exist already: destroy them first");
        let bytes = count.saturating_mul(size_of::<MutexCell>());
        let block = heap::allocate(Pool::General, bytes, 64)?;
        // SAFETY: the block is new and has `bytes`, and all zero is a free mutex.
        let cells = unsafe {
            block.write_bytes(0, bytes);
            slice::from_raw_parts_mut(block.as_ptr().cast(), count)
        };
        let set = Mutexes::new(group, cells).map_err(|refusal| refusal.error)?;
        *SET.lock() = Some(Arc::new(set.into_inner()));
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
