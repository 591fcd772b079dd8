//! A job's segment in the address space of one rank.
//!
//! The whole segment is mapped at once where addresses cost nothing. Under `ulimit -v` or valgrind
//! they do cost, so the segment has the same addresses, but each 2 MiB of it is mapped on first use.
//! The kernel and the C library place nothing near those addresses, so they stay free meanwhile.
#![expect(unsafe_code, reason = "maps and unmaps the segment")]

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io, iter, ptr};

use kernel_rma_hal::shared::{Plan, Segment};

use super::files::{self, slice_at};
use super::{Files, HUGE_PAGE, Head, fork, size};
use crate::context;

/// Where a process has its own arena, unless those addresses are taken. The other ranks' arenas lie
/// on either side, far from anything that the kernel or the address sanitizer places.
pub const ARENA_ADDRESS: usize = 5 << if usize::BITS >= 64 { 43 } else { 28 };

/// The unit of mapping on demand.
const GRANULE: usize = HUGE_PAGE;

/// The memory of a job, as this process has it mapped. It stays for as long as the process lives.
pub struct View {
    pub(super) files: Files,
    /// The address of the segment's first byte.
    pub(super) base: usize,
    plan: Plan,
    /// The offsets of this rank's arena.
    pub(super) own: Range<usize>,
    /// A bit for each granule that is mapped. It is empty if the whole segment is.
    mapped: Box<[AtomicU64]>,
    /// The fewest bytes that `map_without_retry` has had no room for. Relaxed: it guards no data.
    refused: AtomicUsize,
    /// How many bytes outside the own arena are mapped on demand, and how many may be for speed alone.
    /// Relaxed, like `required`: they only choose between a mapping and packets.
    foreign: AtomicUsize,
    most_foreign: AtomicUsize,
    /// How many threads are in [`require`](Self::require).
    required: AtomicUsize,
    /// Held while granules are mapped or unmapped, which allocates nothing.
    changing: Mutex<()>,
    /// The start and end offsets of the blocks in other ranks' arenas that the program uses as its own.
    pub(super) borrowed: Mutex<BTreeMap<usize, usize>>,
    /// Whether this process is a forked child. Relaxed: it is set while the child has one thread.
    pub(super) forked: AtomicBool,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl View {
    /// Maps the segment for a process that has arena number `index`.
    pub(crate) fn for_process(files: Files, index: u32) -> io::Result<&'static Self> {
        let plan = Head::plan(&files)?;
        let own = plan.arena(index);
        let own = own.ok_or_else(|| io::Error::other(format!("rank {index} does not exist")))?;
        let (bytes, centred) = (files.bytes(), ARENA_ADDRESS.saturating_sub(own.start));
        let plentiful = size::address_limit() / 4 >= bytes && !size::under_valgrind();
        let flags = libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: with these flags the call replaces nothing.
        let in_place = || unsafe { files.map(centred, 0..bytes, flags) }.map(|()| centred);
        let whole = plentiful.then(|| in_place().or_else(|_| map_anywhere(&files)).ok()).flatten();
        let words = if whole.is_some() { 0 } else { bytes.div_ceil(64 * GRANULE) };
        let view = Self::new(files, whole.unwrap_or(centred), plan, own, words);
        let records = plan.arena(0).map_or(bytes, |first| first.start);
        view.map_offsets(0..records).map_err(context(format!("cannot map {records} bytes")))?;
        fork::protect(view)?;
        Ok(view)
    }

    /// Maps the whole segment, for ranks that are threads of this process.
    pub(crate) fn for_threads(files: Files) -> io::Result<&'static Self> {
        let (plan, bytes) = (Head::plan(&files)?, files.bytes());
        let base = map_anywhere(&files).map_err(context(format!("cannot map {bytes} bytes")))?;
        Ok(Self::new(files, base, plan, 0..0, 0))
    }

    fn new(
        files: Files,
        base: usize,
        plan: Plan,
        own: Range<usize>,
        words: usize,
    ) -> &'static Self {
        // SAFETY: all zero is an atomic number. The allocator leaves such pages untouched.
        let mapped = unsafe { Box::new_zeroed_slice(words).assume_init() };
        let (foreign, required, changing, borrowed, forked) = Default::default();
        Box::leak(Box::new(Self {
            files,
            base,
            plan,
            own,
            mapped,
            refused: usize::MAX.into(),
            foreign,
            most_foreign: usize::MAX.into(),
            required,
            changing,
            borrowed,
            forked,
        }))
    }

    pub(crate) fn segment(&self) -> Segment {
        // SAFETY: the launcher and the other ranks are trusted. The records are mapped for good,
        // and the host of a node that joins maps the rest through `map`.
        let segment =
            unsafe { Segment::attach(slice_at(self.base..self.base + self.files.bytes())) };
        segment.expect("`Head::plan` has checked the header")
    }

    /// Whether addresses are scarce, so that memory has to be [mapped](Self::map) before it is used.
    pub fn is_on_demand(&self) -> bool {
        !self.mapped.is_empty()
    }

    /// The largest block that is worth allocating: the machine's memory and swap space.
    pub fn largest_block(&self) -> usize {
        size::machine_memory()
    }

    /// The addresses of all the machine's arenas, and the distance from one arena to the next.
    pub fn arenas(&self) -> (Range<usize>, usize) {
        let start = |index| self.plan.arena(index).map(|arena| arena.start);
        let (first, end) = (start(0).unwrap_or(0), self.files.bytes());
        (self.base + first..self.base + end, start(1).unwrap_or(end) - first)
    }

    /// How much of its arena a program gets that needs all of it mapped from the start.
    pub(crate) fn affordable_arena(&self) -> usize {
        // Unless `--memory` has asked for a size, valgrind's leak check gets little to read.
        let little = size::under_valgrind() && self.own.len() >= size::SMALL_ARENA;
        self.own.len().min(if little { 256 << 20 } else { size::address_limit() / 2 })
    }

    /// Makes these addresses of the segment accessible, and says whether they are.
    #[inline]
    pub fn map(&self, addresses: Range<usize>) -> bool {
        self.is_mapped(addresses.clone()) || self.map_offsets(self.offsets(addresses)).is_ok()
    }

    /// Whether these addresses of the segment are accessible.
    #[inline]
    pub fn is_mapped(&self, addresses: Range<usize>) -> bool {
        let Range { start, end } = granules(self.offsets(addresses));
        !self.is_on_demand()
            || (start / 64..end.div_ceil(64)).all(|word| {
                let (below, above) =
                    (start.saturating_sub(64 * word), (64 * word + 64).saturating_sub(end));
                let wanted = u64::MAX << below & u64::MAX >> above;
                // Acquire: pairs with `mark`.
                self.mapped[word].load(Acquire) & wanted == wanted
            })
    }

    /// Keeps most of a limited address space for the program's own allocations. Peers' memory then
    /// takes at most a quarter of it, except in [`require`](Self::require).
    pub fn spare_addresses(&self) {
        self.most_foreign.store(size::address_limit() / 4, Relaxed);
    }

    /// Runs `maps`, whose mappings of peers' memory the program needs, and packets cannot replace.
    pub fn require<R>(&self, maps: impl FnOnce() -> R) -> R {
        self.required.fetch_add(1, Relaxed);
        let result = maps();
        self.required.fetch_sub(1, Relaxed);
        result
    }

    /// As [`map`](Self::map), for a region that packets can reach too.
    pub(crate) fn map_if_affordable(&self, addresses: Range<usize>) -> bool {
        let offsets = self.offsets(addresses.clone());
        let more = || self.runs(offsets.clone(), false).map(|run| run.len()).sum::<usize>();
        self.is_mapped(addresses.clone())
            || (self.own.contains(&offsets.start)
                || self.required.load(Relaxed) > 0
                || self.foreign.load(Relaxed) + more() <= self.most_foreign.load(Relaxed))
                && self.map(addresses)
    }

    /// As [`map_if_affordable`](Self::map_if_affordable), but once it has had no room it never again tries for so many bytes.
    #[inline]
    pub(crate) fn map_without_retry(&self, addresses: Range<usize>) -> bool {
        let len = addresses.len();
        self.is_mapped(addresses.clone())
            || len < self.refused.load(Relaxed)
                && (self.map_if_affordable(addresses) || {
                    self.refused.fetch_min(len, Relaxed);
                    false
                })
    }

    /// Gives the memory of whole pages of the own arena back to the system. They read as zero
    /// afterwards, and have to be [mapped](Self::map) again.
    ///
    /// # Safety
    ///
    /// No rank uses these addresses, or will before they have been mapped again.
    pub unsafe fn discard(&self, addresses: Range<usize>) {
        let start = ptr::with_exposed_provenance_mut(addresses.start);
        // SAFETY: nobody needs the contents, as the caller promises. A refusal only keeps them.
        unsafe { libc::madvise(start, addresses.len(), libc::MADV_REMOVE) };
        if self.is_on_demand() {
            // SAFETY: this process does not use the addresses, as the caller promises.
            unsafe { self.unmap(addresses) };
        }
    }

    /// Lets go of a block, of any rank's arena, which keeps its contents. Its pages stop counting as
    /// this process's. If addresses are scarce they are given up, and have to be mapped again.
    ///
    /// # Safety
    ///
    /// This process does not use the block, nor will before it has mapped it again.
    pub unsafe fn unmap(&self, addresses: Range<usize>) {
        let whole = self.whole_granules(addresses);
        if !self.is_on_demand() {
            self.drop_pages(whole);
        } else if !whole.is_empty() {
            let _changing = self.hold();
            for run in self.runs(whole, true) {
                self.mark(run.clone(), false);
                // SAFETY: the view has mapped the run, and nothing uses it, as the caller promises.
                unsafe { files::unmap(self.base + run.start..self.base + run.end) };
            }
        }
    }

    /// The offsets of the granules that lie wholly at these addresses.
    fn whole_granules(&self, addresses: Range<usize>) -> Range<usize> {
        let offsets = self.offsets(addresses);
        offsets.start.next_multiple_of(GRANULE)..offsets.end / GRANULE * GRANULE
    }

    /// Takes pages out of this process's page tables, and leaves them in the files.
    fn drop_pages(&self, offsets: Range<usize>) {
        if !offsets.is_empty() && !self.forked.load(Relaxed) {
            let start = ptr::with_exposed_provenance_mut(self.base + offsets.start);
            // SAFETY: on a shared mapping, this advice does not change the contents.
            unsafe { libc::madvise(start, offsets.len(), libc::MADV_DONTNEED) };
        }
    }

    /// Records that the program uses a block of another rank's arena as its own, as it does a shared
    /// window, so that a forked child gets a copy of it.
    pub fn borrow(&self, addresses: Range<usize>) {
        let block = self.offsets(addresses);
        if !block.is_empty() && !self.own.contains(&block.start) {
            lock(&self.borrowed).insert(block.start, block.end);
        }
    }

    /// Undoes [`borrow`](Self::borrow). The block's pages stop counting as this process's at once,
    /// although its owner may free them a little later.
    pub fn give_back(&self, addresses: Range<usize>) {
        if lock(&self.borrowed).remove(&self.offsets(addresses.clone()).start).is_some() {
            self.drop_pages(self.whole_granules(addresses));
        }
    }

    /// Keeps the mappings as they are, until the guard is dropped.
    pub(super) fn hold(&self) -> MutexGuard<'_, ()> {
        lock(&self.changing)
    }

    /// The longest parts of a range of offsets that are mapped, or that are not.
    pub(super) fn runs(
        &self,
        range: Range<usize>,
        mapped: bool,
    ) -> impl Iterator<Item = Range<usize>> {
        let mut left = range;
        iter::from_fn(move || {
            let start = self.find(left.clone(), mapped)?;
            left.start = self.find(start..left.end, !mapped).unwrap_or(left.end);
            Some(start..left.start)
        })
    }

    /// The first offset of a range that is mapped, or that is not.
    fn find(&self, range: Range<usize>, mapped: bool) -> Option<usize> {
        if !self.is_on_demand() {
            return (mapped && !range.is_empty()).then_some(range.start);
        }
        let granule = granules(range.clone()).find(|&granule| self.has(granule) == mapped)?;
        Some(range.start.max(granule * GRANULE))
    }

    #[cold]
    fn map_offsets(&self, offsets: Range<usize>) -> io::Result<()> {
        let (_changing, granules) = (self.hold(), granules(offsets));
        let end = self.files.bytes().min(granules.end * GRANULE);
        let kind = if self.forked.load(Relaxed) { libc::MAP_PRIVATE } else { libc::MAP_SHARED };
        self.runs(granules.start * GRANULE..end, false).try_for_each(|run| {
            // SAFETY: with these flags the call replaces nothing.
            unsafe { self.files.map(self.base, run.clone(), kind | libc::MAP_FIXED_NOREPLACE) }?;
            self.mark(run, true);
            Ok(())
        })
    }

    #[inline]
    fn has(&self, granule: usize) -> bool {
        // Acquire: pairs with `mark`.
        self.mapped[granule / 64].load(Acquire) & 1 << (granule % 64) != 0
    }

    fn mark(&self, offsets: Range<usize>, mapped: bool) {
        for granule in granules(offsets) {
            let (word, bit) = (&self.mapped[granule / 64], 1 << (granule % 64));
            if !self.own.contains(&(granule * GRANULE)) {
                let change = if mapped { GRANULE } else { GRANULE.wrapping_neg() };
                self.foreign.fetch_add(change, Relaxed);
            }
            // Release: pairs with `has`, whose caller then uses the mapping.
            _ = if mapped { word.fetch_or(bit, Release) } else { word.fetch_and(!bit, Release) };
        }
    }

    /// The part of the segment that lies at these addresses.
    #[inline]
    fn offsets(&self, addresses: Range<usize>) -> Range<usize> {
        let offset = |address: usize| address.saturating_sub(self.base).min(self.files.bytes());
        offset(addresses.start)..offset(addresses.end)
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("base", &self.base).finish_non_exhaustive()
    }
}

/// Gives the whole pages among some bytes of an arena back to the system. They stay mapped.
pub(crate) fn discard_pages(bytes: &mut [MaybeUninit<u8>]) {
    let (page, bytes) = (size::page(), bytes.as_mut_ptr_range());
    let start = bytes.start.map_addr(|start| start.next_multiple_of(page));
    let len = bytes.end.addr().saturating_sub(start.addr()) / page * page;
    if len != 0 {
        // SAFETY: the pages lie in the borrowed bytes, and only their contents change.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_REMOVE) };
    }
}

#[inline]
fn granules(offsets: Range<usize>) -> Range<usize> {
    if offsets.is_empty() { 0..0 } else { offsets.start / GRANULE..offsets.end.div_ceil(GRANULE) }
}

/// Maps all of the files where the kernel has room, from a huge page on, and gives the address.
fn map_anywhere(files: &Files) -> io::Result<usize> {
    let base = files::reserve(files.bytes() + HUGE_PAGE)?.next_multiple_of(HUGE_PAGE);
    // SAFETY: the addresses have just been reserved.
    unsafe { files.map(base, 0..files.bytes(), libc::MAP_SHARED | libc::MAP_FIXED) }.map(|()| base)
}
