//! The regions that transfers may use.
//!
//! Invariant: a region's memory is valid from `open` until `close` has said that it is unused. A
//! [`Hold`] counts as a use until it is given back, and is not used after that. A peer's lease counts
//! as a use too, and the provider's registration ends with the last lease of a closed region.
#![expect(unsafe_code, reason = "copies to and from registered memory")]

use std::ptr::{self, NonNull};

use kernel_rma_hal::{Key, Rank, Refusal, Rights};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ofi::{Domain, Registration, Window};

struct Region {
    key: Key,
    memory: NonNull<[u8]>,
    rights: Rights,
    open: bool,
    /// Whether the shared-memory device has it too.
    in_shm: bool,
    holds: u32,
    /// The peers that have a lease.
    holders: FxHashSet<Rank>,
    exposure: Exposure,
}

/// Whether the provider knows a region.
enum Exposure {
    NotAsked,
    Registered { _until_dropped: Registration, window: Window },
    Refused,
}

/// What a lease tells its holder of a region.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) len: u64,
    pub(super) rights: Rights,
    /// `None` if the provider has not registered it.
    pub(super) window: Option<Window>,
}

/// Checks an access to a region of `size` bytes that grants `rights`.
pub(super) fn check(
    (size, rights): (u64, Rights),
    need: Rights,
    offset: u64,
    len: u64,
) -> Result<(), Refusal> {
    if !rights.contains(need) {
        return Err(Refusal::Rights);
    }
    offset.checked_add(len).filter(|&end| end <= size).map(drop).ok_or(Refusal::Bounds)
}

/// Memory of this node's, which stays valid until it is given back.
pub(super) struct Hold {
    owner: Owner,
    pub(super) memory: NonNull<[u8]>,
}

enum Owner {
    Region(Key),
    Program,
    Itself { _bytes: Vec<u8> },
}

// SAFETY: a region's memory is tied to no thread.
unsafe impl Send for Region {}
// SAFETY: as for `Region`.
unsafe impl Send for Hold {}

impl Hold {
    pub(super) fn copy_of(data: &[u8]) -> Self {
        let mut bytes = data.to_vec();
        let memory = NonNull::from(bytes.as_mut_slice());
        Self { owner: Owner::Itself { _bytes: bytes }, memory }
    }

    /// Memory in no region.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `address` stay valid until the hold is given back.
    pub(super) unsafe fn unregistered(address: usize, len: usize) -> Result<Self, Refusal> {
        let start = NonNull::new(ptr::with_exposed_provenance_mut(address)).ok_or(Refusal::Key)?;
        Ok(Self { owner: Owner::Program, memory: NonNull::slice_from_raw_parts(start, len) })
    }

    /// Where the `len` bytes from `offset` start.
    fn part(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset.checked_add(len).is_some_and(|end| end <= self.memory.len()));
        self.memory.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    pub(super) fn read(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: a hold keeps its memory valid, and `out` is a part of a frame, and so lies apart.
        unsafe { self.part(offset, out.len()).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) }
    }

    pub(super) fn write(&self, offset: usize, data: &[u8]) {
        // SAFETY: a hold keeps its memory valid, and `data` is a part of a frame, and so lies apart.
        unsafe { self.part(offset, data.len()).copy_from_nonoverlapping(data.as_ptr(), data.len()) }
    }
}

#[derive(Default)]
pub(crate) struct Regions {
    /// By [`place`].
    table: FxHashMap<u32, Region>,
    slots: u16,
    /// How many leases peers have, of all regions.
    leases: usize,
}

/// What no two live regions share: a key's slot, or an overflow key's number with its mark.
fn place(key: Key) -> u32 {
    if key.is_overflow() { key.to_bits() as u32 } else { key.slot().into() }
}

impl Regions {
    pub(super) fn new(slots: u16) -> Self {
        Self { slots, ..Self::default() }
    }

    /// Whether the place of `key` exists, and has no region, open or closed.
    pub(crate) fn is_free(&self, key: Key) -> bool {
        (key.is_overflow() || key.slot() < self.slots) && !self.table.contains_key(&place(key))
    }

    /// # Safety
    ///
    /// The key's place is free, and `memory` is valid until [`close`](Self::close) says `true` or
    /// the job has stopped.
    pub(crate) unsafe fn open(
        &mut self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
        in_shm: bool,
    ) {
        let (holders, exposure) = (FxHashSet::default(), Exposure::NotAsked);
        let region =
            Region { key, memory, rights, open: true, in_shm, holds: 0, holders, exposure };
        self.table.insert(place(key), region);
    }

    fn find(&mut self, key: Key) -> Option<&mut Region> {
        self.table.get_mut(&place(key)).filter(|region| region.key == key)
    }

    /// Refuses `key` from now on, and frees its place once it is unused and `shm` has said `true`.
    /// That is asked until it has, and no longer. The first call names each holder to `recall`.
    pub(super) fn close(
        &mut self,
        key: Key,
        shm: impl FnOnce() -> bool,
        recall: impl FnMut(&Rank),
    ) -> bool {
        let Some(region) = self.find(key) else { return shm() };
        if std::mem::take(&mut region.open) {
            region.holders.iter().for_each(recall);
        }
        region.in_shm = region.in_shm && !shm();
        let unused = !region.in_shm && region.holds == 0 && region.holders.is_empty();
        unused && self.table.remove(&place(key)).is_some()
    }

    /// Closes every region, and names each lease that has not been recalled yet to `recall`.
    pub(super) fn close_all(&mut self, mut recall: impl FnMut(Rank, Key)) {
        for region in self.table.values_mut().filter(|region| region.open) {
            region.open = false;
            region.holders.iter().for_each(|&holder| recall(holder, region.key));
            region.end_unused_exposure();
        }
    }

    pub(super) fn has_leases(&self) -> bool {
        self.leases > 0
    }

    /// Gives `peer` a lease. The first one registers the region with the provider.
    pub(super) fn lease(
        &mut self,
        key: Key,
        peer: Rank,
        domain: &mut Domain,
    ) -> Result<Terms, Refusal> {
        let region = self.find(key).filter(|region| region.open).ok_or(Refusal::Key)?;
        if let Exposure::NotAsked = region.exposure {
            // Pinning would keep the pages that a reserved region has now, and not its later ones.
            let stable = !key.is_reserved() || !domain.pins_memory();
            // SAFETY: the registration is dropped before the region is said to be unused.
            let exposed = stable.then(|| unsafe { domain.expose(region.memory, region.rights) });
            region.exposure = match exposed {
                Some(Ok((_until_dropped, window))) => {
                    Exposure::Registered { _until_dropped, window }
                }
                _ => Exposure::Refused,
            };
        }
        let window = match region.exposure {
            Exposure::Registered { window, .. } => Some(window),
            _ => None,
        };
        let terms = Terms { len: region.memory.len() as u64, rights: region.rights, window };
        self.leases += usize::from(region.holders.insert(peer));
        Ok(terms)
    }

    pub(super) fn end_lease(&mut self, key: Key, peer: Rank) {
        if let Some(region) = self.find(key)
            && region.holders.remove(&peer)
        {
            region.end_unused_exposure();
            self.leases -= 1;
        }
    }

    /// Checks an access, and keeps its region from being freed. An access under the lease of `holder`
    /// may go on in a region that has been closed.
    pub(super) fn hold(
        &mut self,
        (key, holder): (Key, Option<Rank>),
        need: Rights,
        offset: u64,
        len: u64,
    ) -> Result<Hold, Refusal> {
        let admits = |region: &&mut Region| {
            region.open || holder.is_some_and(|peer| region.holders.contains(&peer))
        };
        let region = self.find(key).filter(admits).ok_or(Refusal::Key)?;
        check((region.memory.len() as u64, region.rights), need, offset, len)?;
        region.holds += 1;
        // A region may span many allocations, so this is no `add`.
        let start = region.memory.cast().map_addr(|start| start.saturating_add(offset as usize));
        let memory = NonNull::slice_from_raw_parts(start, len as usize);
        Ok(Hold { owner: Owner::Region(key), memory })
    }

    pub(super) fn give_back(&mut self, hold: Hold) {
        if let Owner::Region(key) = hold.owner
            && let Some(region) = self.find(key)
        {
            region.holds -= 1;
        }
    }
}

impl Region {
    fn end_unused_exposure(&mut self) {
        if !self.open && self.holders.is_empty() {
            self.exposure = Exposure::Refused;
        }
    }
}
