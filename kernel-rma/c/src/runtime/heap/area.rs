//! An allocator with boundary tags and segregated free lists, which works in from both ends of a
//! range of addresses.
//!
//! ```text
//! | blocks and gaps of the low side -> |     unused     | <- blocks and gaps of the high side |
//! ```
//!
//! A gap merges with its neighbours at once, and with the unused middle, so what one side frees the
//! other can take. Where the high side puts a block depends only on its own earlier calls, which is
//! what gives ranks equal addresses. Allocating and freeing take constant time.
//!
//! A block starts with a header of two words: its size, with the flag [`AFTER_GAP`], and a seal that
//! tells it from other memory. Headers and the records of gaps are always mapped.
#![expect(unsafe_code, reason = "hands out raw memory")]

use core::ops::Range;

use super::gaps::{FREE, GRAIN, Gaps, RECORD, WORD, read, write};

pub(super) const HEADER: usize = GRAIN;
/// Marks the size of a block that follows a gap, whose own size is then in the word before.
const AFTER_GAP: usize = 2;
/// How many gaps of one class are tried before the next class.
const TRIES: usize = 4;
/// The gap that a large block of the low side leaves before itself, if there is no such gap yet. Later
/// small blocks go there, where they do not keep its memory from the high side once it is freed.
const SLACK: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Low,
    High,
}

/// The memory under an area.
pub(super) trait Pages {
    /// Makes addresses ready for use, and says whether they are.
    fn take(&mut self, addresses: Range<usize>) -> bool;

    /// Whether a word can be read.
    fn is_mapped(&self, address: usize) -> bool;

    /// Hears that `freed` is no longer in use. Nothing in `vacant` is needed until it is taken again.
    ///
    /// # Safety
    /// Nothing uses `vacant`.
    unsafe fn release(&mut self, freed: Range<usize>, vacant: Range<usize>);
}

pub(super) struct Area {
    bounds: Range<usize>,
    unused: Range<usize>,
    gaps: [Gaps; 2],
}

/// It is odd, and so never equal to the link that a gap has in its place.
fn seal(block: Range<usize>) -> usize {
    (block.start ^ block.end.rotate_left(17)).wrapping_mul(0x9e37_79b9) ^ 0x524d_4100 | 1
}

impl Area {
    pub(super) const EMPTY: Self = Self { bounds: 0..0, unused: 0..0, gaps: [Gaps::NONE; 2] };

    /// Gives an empty area its memory.
    ///
    /// # Safety
    /// The area owns these addresses from now on, and their provenance is exposed.
    pub(super) unsafe fn claim(&mut self, addresses: Range<usize>) {
        let end = addresses.end / GRAIN * GRAIN;
        self.bounds = addresses.start.next_multiple_of(GRAIN).min(end)..end;
        self.unused = self.bounds.clone();
    }

    /// Hands the upper half to `other`, which is empty, unless some of that half is in use.
    pub(super) fn split(&mut self, other: &mut Self) {
        let middle = self.bounds.end - self.bounds.len() / 2 / GRAIN * GRAIN;
        if self.unused.start <= middle && self.unused.end == self.bounds.end {
            // SAFETY: this area owns the half, and gives it up on the next line.
            unsafe { other.claim(middle..self.bounds.end) };
            (self.bounds.end, self.unused.end) = (middle, middle);
        }
    }

    pub(super) fn addresses(&self) -> &Range<usize> {
        &self.bounds
    }

    pub(super) fn unused(&self) -> Range<usize> {
        self.unused.clone()
    }

    /// Gives the address of `size` bytes at a multiple of `align`, which is a power of two. It
    /// leaves at least `spare` bytes of the middle unused.
    pub(super) fn allocate(
        &mut self,
        pages: &mut impl Pages,
        side: Side,
        (size, align): (usize, usize),
        spare: usize,
    ) -> Option<usize> {
        // Even an empty block has a byte, so that its address is its own.
        let body = size.max(1).checked_next_multiple_of(GRAIN)?;
        let (total, align) = (body.checked_add(HEADER)?, align.max(GRAIN));
        let place = |room: &Range<usize>| {
            let address = match side {
                Side::Low => (room.start + HEADER).checked_next_multiple_of(align)?,
                Side::High => room.end.checked_sub(body)? & !(align - 1),
            };
            let block = address.checked_sub(HEADER)?..address.checked_add(body)?;
            (room.start <= block.start && block.end <= room.end).then_some(block)
        };
        let in_gap = |tries| {
            self.gaps[side as usize].find(total, tries, |gap| Some((place(&gap)?, Some(gap))))
        };
        let in_middle = || {
            let no_gap = || self.gaps[Side::Low as usize].find(SLACK / 2, 1, Some).is_none();
            let roomy = self.unused.len().saturating_sub(total) / 2 > SLACK.max(align);
            let leaves_gap = side == Side::Low && total >= 4 * SLACK && roomy && no_gap();
            let block =
                place(&(self.unused.start + if leaves_gap { SLACK } else { 0 }..self.unused.end))?;
            let left = if side == Side::Low {
                block.end..self.unused.end
            } else {
                self.unused.start..block.start
            };
            (left.len() >= spare).then_some((block, None))
        };
        // Only a full area pays for a look at every gap.
        let (block, gap) = in_gap(TRIES).or_else(in_middle).or_else(|| in_gap(usize::MAX))?;

        // The room is the block, and the gaps that will be left on either side of it.
        let (room, touched) = match (&gap, side) {
            (Some(gap), _) => {
                (gap.clone(), gap.start.max(block.start - WORD)..gap.end.min(block.end + RECORD))
            }
            (None, Side::Low) => (self.unused.start..block.end, self.unused.start..block.end),
            (None, Side::High) => (block.start..self.unused.end, block.start..self.unused.end),
        };
        if !pages.take(touched) {
            return None;
        }
        let gaps = &mut self.gaps[side as usize];
        // SAFETY: the room is a gap of this side or was unused, and `take` has mapped the block and
        // the places of the new records. What follows the room is a block, if anything does.
        unsafe {
            match (gap, side) {
                (Some(gap), _) => gaps.remove(gap),
                (None, Side::Low) => self.unused.start = room.end,
                (None, Side::High) => self.unused.end = room.start,
            }
            gaps.insert(room.start..block.start);
            gaps.insert(block.end..room.end);
            write(block.start, total | if room.start < block.start { AFTER_GAP } else { 0 });
            write(block.start + WORD, seal(block.clone()));
            self.flag(room.end, block.end < room.end);
        }
        Some(block.start + HEADER)
    }

    /// Makes a block that is never freed of the middle's first bytes, up to `end`.
    ///
    /// # Safety
    /// `end` lies in the middle, after room for a header, which is mapped.
    pub(super) unsafe fn keep(&mut self, end: usize) {
        let block = self.unused.start..end.next_multiple_of(GRAIN);
        // SAFETY: the header is mapped, and was unused.
        unsafe {
            write(block.start, block.len());
            write(block.start + WORD, 0);
        }
        self.unused.start = block.end;
    }

    /// The live block that `allocate` gave as `address`, with its header.
    pub(super) fn block(&self, pages: &impl Pages, address: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(HEADER).filter(|start| start.is_multiple_of(GRAIN))?;
        if !self.bounds.contains(&start) || self.unused.contains(&start) || !pages.is_mapped(start)
        {
            return None;
        }
        // SAFETY: the two words are mapped and in the area. Any value in them is checked.
        let (size, found) = unsafe { (read(start) & !AFTER_GAP, read(start + WORD)) };
        Some(start..start.checked_add(size)?).filter(|block| found == seal(block.clone()))
    }

    /// Frees the block at `address`, and says whether there is one.
    ///
    /// # Safety
    /// Nothing uses the block again.
    pub(super) unsafe fn free(&mut self, pages: &mut impl Pages, address: usize) -> bool {
        let Some(block) = self.block(pages, address) else { return false };
        let side = if block.start < self.unused.start { Side::Low } else { Side::High };
        let (mut gap, followed) = (block.clone(), self.continues_at(block.end));
        let gaps = &mut self.gaps[side as usize];
        // SAFETY: the seal shows that this is a block, whose flag and successor tell the truth about
        // the gaps beside it. The caller has given the block up.
        unsafe {
            write(block.start + WORD, 0);
            if read(block.start) & AFTER_GAP != 0 {
                gap.start -= read(block.start - WORD);
                gaps.remove(gap.start..block.start);
            }
            if followed && read(block.end) & FREE != 0 {
                gap.end += read(block.end) & !FREE;
                gaps.remove(block.end..gap.end);
            }
            let inner = match side {
                Side::Low => gap.end != self.unused.start,
                Side::High => gap.start != self.unused.end,
            };
            if inner {
                gaps.insert(gap.clone());
            }
            self.flag(gap.end, inner);
            match side {
                _ if inner => {}
                Side::Low => self.unused.start = gap.start,
                Side::High => self.unused.end = gap.end,
            }
            let vacant = if inner { gap.start + RECORD..gap.end - WORD } else { self.unused() };
            // The records of the gaps on either side are no longer in use either.
            pages.release(block.start - WORD..block.end + RECORD, vacant);
        }
        true
    }

    /// Whether a block or a gap starts where one ends at `end`.
    fn continues_at(&self, end: usize) -> bool {
        end != self.unused.start && end != self.bounds.end
    }

    /// Tells the block that starts at `end`, if there is one, whether a gap comes before it.
    ///
    /// # Safety
    /// A block or gap ends at `end`, and no gap starts there.
    unsafe fn flag(&mut self, end: usize, after_gap: bool) {
        if self.continues_at(end) {
            // SAFETY: a block's header starts there.
            unsafe { write(end, read(end) & !AFTER_GAP | if after_gap { AFTER_GAP } else { 0 }) };
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::ptr;

    use super::*;

    /// Scribbles over what it is told is vacant, as discarding the pages would.
    struct Hostile;

    impl Pages for Hostile {
        fn take(&mut self, _: Range<usize>) -> bool {
            true
        }

        fn is_mapped(&self, _: usize) -> bool {
            true
        }

        unsafe fn release(&mut self, freed: Range<usize>, vacant: Range<usize>) {
            fill(vacant.start.max(freed.start - 256)..vacant.end.min(freed.end + 256), 0xa5);
        }
    }

    fn bytes(addresses: Range<usize>) -> &'static mut [u8] {
        let start = ptr::with_exposed_provenance_mut(addresses.start);
        // SAFETY: the tests name only their own leaked memory, and keep no slice.
        unsafe { core::slice::from_raw_parts_mut(start, addresses.len()) }
    }

    fn fill(addresses: Range<usize>, value: u8) {
        bytes(addresses).fill(value);
    }

    /// An area of `len` bytes, which ends at a multiple of 4096.
    fn area(len: usize) -> Area {
        let memory = alloc::vec![0u8; len + 4096].leak();
        let (start, mut area) =
            (memory.as_mut_ptr().expose_provenance().next_multiple_of(4096), Area::EMPTY);
        // SAFETY: the memory is leaked.
        unsafe { area.claim(start..start + len) };
        area
    }

    /// Allocates and frees at random, checks every block's contents, and gives the places of the
    /// high side's blocks. Each side has random numbers of its own.
    fn churn(area: &mut Area, seeds: [u64; 2]) -> Vec<usize> {
        let mut randoms = seeds.map(fastrand::Rng::with_seed);
        let (mut live, mut places) = ([Vec::new(), Vec::new()], Vec::new());
        let free = |area: &mut Area, (block, mark): (Range<usize>, u8)| {
            assert!(bytes(block.clone()).iter().all(|&byte| byte == mark));
            // SAFETY: the test has forgotten the block.
            let freed =
                [8, 0, 0].map(|past| unsafe { area.free(&mut Hostile, block.start + past) });
            assert_eq!(freed, [false, true, false]);
        };
        for round in 0..20_000 {
            let side = [Side::Low, Side::High][round % 2];
            let (random, live) = (&mut randoms[side as usize], &mut live[side as usize]);
            if random.usize(..200) < live.len() {
                free(area, live.swap_remove(random.usize(..live.len())));
                continue;
            }
            let (size, align) = (random.usize(..8192) >> random.u8(..12), 1 << random.u8(..11));
            if let Some(start) = area.allocate(&mut Hostile, side, (size, align), 0) {
                assert_eq!(start % align, 0);
                fill(start..start + size, round as u8);
                live.push((start..start + size, round as u8));
                places.extend((side == Side::High).then_some(area.bounds.end - start));
            }
        }
        live.into_iter().flatten().for_each(|block| free(area, block));
        assert_eq!(area.unused, area.bounds);
        places
    }

    #[test]
    fn blocks_keep_their_contents_and_all_memory_comes_back_even_when_the_sides_meet() {
        for len in [16 << 10, 128 << 10, 4 << 20] {
            assert!(churn(&mut area(len), [1, 2]).len() > 1000);
        }
    }

    #[test]
    fn the_high_side_does_not_depend_on_the_low_side_or_on_the_size() {
        assert_eq!(churn(&mut area(4 << 20), [1, 7]), churn(&mut area(6 << 20), [2, 7]));
    }

    #[test]
    fn small_blocks_that_follow_a_large_one_do_not_keep_its_memory_from_the_high_side() {
        let mut area = area(4 << 20);
        let large = area.allocate(&mut Hostile, Side::Low, (3 << 20, 64), 0).unwrap();
        (0..100).for_each(|_| _ = area.allocate(&mut Hostile, Side::Low, (300, 8), 0).unwrap());
        // SAFETY: nothing uses the block.
        assert!(unsafe { area.free(&mut Hostile, large) });
        assert!(area.allocate(&mut Hostile, Side::High, (3 << 20, 64), 0).is_some());
    }

    #[test]
    fn a_gap_is_reused_by_a_block_of_its_own_size() {
        let mut area = area(256 << 10);
        let take = |area: &mut Area, size| area.allocate(&mut Hostile, Side::Low, (size, 4096), 0);
        let first = take(&mut area, 200_001).unwrap();
        take(&mut area, 5000).unwrap();
        // SAFETY: nothing uses the block.
        assert!(unsafe { area.free(&mut Hostile, first) });
        assert_eq!(take(&mut area, 200_001), Some(first));
    }
}
