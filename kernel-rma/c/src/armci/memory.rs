//! Collective and local allocation.
#![expect(unsafe_code, reason = "exports names, and opens heap memory to a group")]

use alloc::collections::{BTreeMap, BTreeSet};
use core::ffi::{c_char, c_ulong};
use core::ptr::{self, NonNull};

use kernel_rma::ErrorKind;
use kernel_rma::global::Segment;
use kernel_rma::reduce::Op;

use super::directory::{self, Part};
use super::life::Session;
use super::prelude::*;
use super::team::{Team, TeamHandle};
use crate::runtime::heap::{self, Pool};
use crate::runtime::warn;

const ALIGN: usize = 64;

type Addresses = Pointer<*mut u8>;

/// A number above that of every live allocation of any member, and the group's id. So all members
/// have the allocations that they share in the same order.
pub(super) type AllocationId = (u64, u64);

/// One that is empty on every member is not recorded.
struct Allocation {
    segment: Segment<Device, u8>,
    team: Arc<Team>,
    /// This rank's block of the heap, or zero.
    block: usize,
    /// The address that the program has for each member's part, or zero.
    starts: Vec<usize>,
}

static ALLOCATIONS: Lock<BTreeMap<AllocationId, Allocation>> = Lock::new(BTreeMap::new());
/// The blocks of `ARMCI_Malloc_local`.
static LOCAL: Lock<BTreeSet<usize>> = Lock::new(BTreeSet::new());

fn allocate(call: &str, addresses: Addresses, bytes: c_long, team: Arc<Team>) -> Result<c_int> {
    let (group, len) = (team.group()?, natural(bytes, "the number of bytes")?);
    let addresses = addresses.array(team.procs.len(), "the array of addresses")?.cast::<*mut u8>();
    let block = (len != 0).then(|| heap::allocate(Pool::General, len, ALIGN)).transpose();
    let start = block.ok().flatten().map_or(0, |block| block.expose_provenance().get());
    let memory =
        block.map(|b| NonNull::slice_from_raw_parts(b.unwrap_or(NonNull::dangling()), len));
    // SAFETY: the block goes back to the heap only after the segment has been freed, or has failed.
    let segment = match unsafe { Segment::from_raw(group, memory) } {
        Ok(segment) => segment,
        Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::OutOfRegions) => {
            let cause = block.err().unwrap_or(error);
            warn(call, format_args!("cannot allocate {len} bytes: {cause}"));
            return give_back(start).map(|()| FAIL);
        }
        Err(error) => return Err(error.into()),
    };
    let last = ALLOCATIONS.lock().keys().next_back().map_or(0, |id| id.0);
    let mut all = alloc::vec![[0; 3]; team.procs.len()];
    group.allgather(&[[start as u64, len as u64, last]], &mut all)?;
    let id = (all.iter().fold(last, |last, member| last.max(member[2])) + 1, group.id());

    let (session, mut starts, mut unmapped) = (Session::get()?, Vec::new(), [0]);
    starts.reserve_exact(all.len());
    for ((rank, &proc), &[start, len, _]) in (0..).map(Rank).zip(&team.procs).zip(&all) {
        let (owners_start, mut start) = (start as usize, start as usize);
        if start != 0 {
            let is_neighbour = proc != session.me && session.is_in_own_domain(proc)?;
            let (remote, map) = (segment.at(rank, 0)?, || segment.direct(rank));
            let direct = if is_neighbour { heap::require(map) } else { map() }?;
            if is_neighbour {
                match &direct {
                    Some(direct) => start = direct.as_ptr().expose_provenance(),
                    None => unmapped[0] = len.max(unmapped[0]),
                }
            }
            let part =
                Part { start, owners_start, len: len as usize, remote, direct, allocation: id };
            // A part that a neighbour cannot map ends the allocation, and so needs no record.
            if unmapped == [0] {
                directory::insert(proc, part);
            } else {
                start = 0;
            }
        }
        starts.push(start);
    }
    let allocation = Allocation { segment, team, block: start, starts };
    if session.shares_memory(&allocation.team) {
        group.allreduce(&mut unmapped, Op::Max)?;
    }
    if let len @ 1.. = unmapped[0] {
        warn(
            call,
            format_args!("a rank cannot map its neighbour's {len} bytes: raise `ulimit -v`"),
        );
        return allocation.free().map(|()| FAIL);
    }
    for (index, &start) in allocation.starts.iter().enumerate() {
        // SAFETY: the program's array has an entry for each member.
        unsafe { addresses.add(index).write(ptr::with_exposed_provenance_mut(start)) };
    }
    if allocation.starts.iter().all(|&start| start == 0) {
        allocation.free()?;
    } else {
        ALLOCATIONS.lock().insert(id, allocation);
    }
    Ok(0)
}

/// A member with no part passes null, and learns from the others which allocation is meant.
fn free(address: *mut u8, team: &Team) -> Result<c_int> {
    let (group, mut named) = (team.group()?, [0; 2]);
    if !address.is_null() {
        let own = Peer::get(team.procs[group.rank().0 as usize])?;
        let (part, offset) = directory::find(own, address.addr(), 1)?;
        require!(offset == 0, "{address:p} is not the start of its allocation");
        require!(part.allocation.1 == group.id(), "{address:p} was allocated on another group");
        named = [part.allocation.0, !part.allocation.0];
    }
    // The greatest complement is that of the least value.
    group.allreduce(&mut named, Op::Max)?;
    if named[0] != 0 {
        require!(named[0] == !named[1], "the members name different allocations");
        let allocation = ALLOCATIONS.lock().remove(&(named[0], group.id()));
        allocation.ok_or_else(|| failure!("another thread has freed it"))?.free()?;
    }
    Ok(0)
}

impl Allocation {
    fn free(mut self) -> Result {
        for (&proc, &start) in self.team.procs.iter().zip(&self.starts) {
            let peer = Peer::get(proc)?;
            if let Some(part) = directory::remove(peer, start)
                && let Some(direct) = &part.direct
                && peer.node() != world()?.rank()
            {
                let start = direct.as_ptr().addr();
                // SAFETY: the program has given the allocation up, accesses to a mapped part are
                // over when their calls return, and `direct` still holds the part open.
                unsafe { heap::unmap(Some(start..start + part.len)) };
            }
        }
        self.segment.free()?;
        give_back(self.block)
    }
}

fn give_back(start: usize) -> Result {
    if start != 0 {
        // SAFETY: no segment has the block, and the program has given it up or never had it.
        unsafe { heap::free(ptr::with_exposed_provenance_mut(start)) }?;
    }
    Ok(())
}

/// Frees what the program has left. It is collective over the world.
pub(super) fn free_all() -> Result {
    let left = core::mem::take(&mut *ALLOCATIONS.lock());
    left.into_values().try_for_each(Allocation::free)
}

fn everyone() -> Result<Arc<Team>> {
    Session::get().map(|session| session.world.clone())
}

calls!(
    fn ARMCI_Malloc(addresses: Addresses, bytes: c_long) -> c_int {
        allocate("ARMCI_Malloc", addresses, bytes, everyone()?)?
    }

    fn ARMCI_Malloc_group(
        addresses: Addresses,
        bytes: c_long,
        group: Pointer<TeamHandle>,
    ) -> c_int {
        allocate("ARMCI_Malloc_group", addresses, bytes, Team::get(group)?)?
    }

    /// A node has one kind of memory, which every device name gets.
    fn ARMCI_Malloc_memdev(addresses: Addresses, bytes: c_long, _device: Pointer<c_char>) -> c_int {
        allocate("ARMCI_Malloc_memdev", addresses, bytes, everyone()?)?
    }

    fn ARMCI_Malloc_group_memdev(
        addresses: Addresses,
        bytes: c_long,
        group: Pointer<TeamHandle>,
        _device: Pointer<c_char>,
    ) -> c_int {
        allocate("ARMCI_Malloc_group_memdev", addresses, bytes, Team::get(group)?)?
    }

    fn ARMCI_Free(address: *mut u8) -> c_int {
        free(address, &*everyone()?)?
    }

    fn ARMCI_Free_group(address: *mut u8, group: Pointer<TeamHandle>) -> c_int {
        free(address, &*Team::get(group)?)?
    }

    fn ARMCI_Free_memdev(address: *mut u8) -> c_int {
        free(address, &*everyone()?)?
    }

    fn ARMCI_Malloc_local(bytes: c_long) -> *mut u8 {
        let block = heap::allocate(Pool::General, natural(bytes, "the number of bytes")?, ALIGN);
        let block = block.inspect_err(|error| warn("ARMCI_Malloc_local", error));
        LOCAL.lock().extend(block.map(|block| block.expose_provenance().get()));
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    fn ARMCI_Free_local(address: *mut u8) -> c_int {
        let known = address.is_null() || LOCAL.lock().remove(&address.addr());
        require!(known, "{address:p} is no live block of ARMCI_Malloc_local");
        note!(crate::runtime::race::buffers::free(address));
        give_back(address.addr()).map(|()| 0)?
    }

    /// The limit sizes a pool of System V memory, and there is none.
    fn ARMCI_Set_shm_limit(_bytes: c_ulong) {}
);
