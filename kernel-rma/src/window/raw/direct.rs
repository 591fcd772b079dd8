//! Bytes of a window that this node loads and stores itself.
//!
//! Nothing here waits, advances or reports an error. What cannot be done at once is left undone, for
//! the general call that does all three, so a caller's usual path needs no frame of its own.

use super::RawWindow;
use crate::context::mapped::{CHUNK, Direction};
use crate::hal::Device;
use crate::layout::{Layout, Side};
use crate::reduce::Reduction;
use crate::region::{Exposed, Target};
use crate::{CHECKED, Rank, Result};

/// Some bytes of a member's memory, which the present epoch lets this node access.
///
/// Its calls are complete on return, but for the fence of a flush.
pub struct Direct<'a, D: Device> {
    window: &'a RawWindow<D>,
    target: Target<'a>,
}

impl<D: Device> RawWindow<D> {
    /// The `len` bytes at a displacement, if they are mapped here and accessing them needs no wait.
    /// After `None`, the general calls do the access or tell why not.
    #[inline(always)]
    pub fn direct(&self, rank: Rank, displacement: u64, len: usize) -> Option<Direct<'_, D>> {
        let peer = self.peer(rank)?;
        if CHECKED || !self.epoch.admits_all() && !peer.grant().admits(rank) {
            return None;
        }
        Some(Direct { window: self, target: peer.bytes(displacement, len)? })
    }

    /// As [`direct`](Self::direct), and waits until the epoch allows the access.
    #[inline]
    pub(in crate::window) fn reach(
        &self,
        rank: Rank,
        displacement: u64,
        len: usize,
    ) -> Result<Option<Target<'_>>> {
        let target =
            self.peer(rank).filter(|_| !CHECKED).and_then(|peer| peer.bytes(displacement, len));
        if target.is_some() && !self.surely_admits(rank) {
            self.enter(rank)?;
        }
        Ok(target)
    }
}

/// An operand is as long as these bytes.
impl<D: Device> Direct<'_, D> {
    /// Overwrites the bytes.
    #[inline(always)]
    pub fn put(self, source: Exposed<'_>) {
        self.target.copy(Direction::Put, source);
    }

    /// Copies the bytes out.
    #[inline(always)]
    pub fn get(self, sink: Exposed<'_>) {
        self.target.copy(Direction::Get, sink);
    }

    /// Copies `len` bytes from a layout over `source` to `layout`. The origin of each is the start of
    /// its memory.
    ///
    /// # Panics
    /// If a layout has fewer bytes, or they do not lie in its memory.
    #[inline]
    pub fn put_layout(self, layout: &Layout<'_>, source: (Exposed<'_>, &Layout<'_>), len: usize) {
        self.copy_layouts(Direction::Put, layout, source, len);
    }

    /// The reverse of [`put_layout`](Self::put_layout).
    #[inline]
    pub fn get_layout(self, layout: &Layout<'_>, sink: (Exposed<'_>, &Layout<'_>), len: usize) {
        self.copy_layouts(Direction::Get, layout, sink, len);
    }

    #[inline(always)]
    fn copy_layouts(
        self,
        direction: Direction,
        layout: &Layout<'_>,
        local: (Exposed<'_>, &Layout<'_>),
        len: usize,
    ) {
        let (remote, local) =
            (Side::new(self.target.memory, 0, layout, 0), Side::new(local.0, 0, local.1, 0));
        Target::copy_layouts(direction, remote, local, len);
    }

    /// Combines `source` into the bytes, stores their earlier values in `old`, and says so. It does
    /// nothing if they are many or not whole elements, or if another has their node's lock.
    #[inline(always)]
    #[must_use]
    pub fn try_accumulate(
        self,
        how: &Reduction,
        source: Exposed<'_>,
        old: Option<Exposed<'_>>,
    ) -> bool {
        self.target.try_accumulate(how, (source, old), || self.relax())
    }

    /// As [`try_accumulate`](Self::try_accumulate), between layouts of whole elements as in
    /// [`put_layout`](Self::put_layout). It also does nothing if the two memories overlap.
    #[inline]
    #[must_use]
    pub fn try_accumulate_layout(
        self,
        how: &Reduction,
        layout: &Layout<'_>,
        (source, source_layout): (Exposed<'_>, &Layout<'_>),
        len: usize,
    ) -> bool {
        let memory = self.target.memory;
        let sides =
            (Side::new(memory, 0, layout, 0), Side::new(source, 0, source_layout, 0).into(), None);
        len <= CHUNK
            && Target::accumulates(how, len)
            && [layout, source_layout]
                .iter()
                .all(|it| it.is_contiguous() || it.is_whole_elements(how.element_size()))
            && !memory.overlaps(source)
            && self.target.try_accumulate_layouts((how, None), sides, len, || self.relax())
    }

    /// Replaces the bytes with `new` if they equal `expected`, stores their earlier values in `old`,
    /// and says so. It does nothing unless they are 4 or 8, or if another has their node's lock.
    #[inline(always)]
    #[must_use]
    pub fn try_compare_swap(self, [expected, new, old]: [Exposed<'_>; 3]) -> bool {
        // Each arm is compiled for its own length.
        match self.target.memory.len() {
            8 => self.target.try_compare_swap_word([expected, new, old], || self.relax()),
            4 => self.target.try_compare_swap_word([expected, new, old], || self.relax()),
            _ => false,
        }
    }

    #[inline(always)]
    fn relax(&self) {
        self.window.runtime.node().device().relax();
    }
}
