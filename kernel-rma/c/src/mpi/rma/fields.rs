//! An array of structs in memory that is reached by packets, as one strided operation for each field.
//!
//! A packet describes a strided layout in a few bytes, and its target copies that in a tight loop. Any
//! other layout is described, checked and copied a block at a time, which takes ten times as long.

use core::cmp::Reverse;

use kernel_rma::layout::{Cursor, Layout, Level};

use super::Window;
use super::side::{Shape, TargetBuffer};

/// The most fields of a struct, and the fewest structs, for which that pays.
const MOST_FIELDS: usize = 8;
const FEWEST_STRUCTS: u64 = 64;

/// One field of all the structs.
pub(super) struct Field {
    pub(super) local: Layout<'static>,
    pub(super) remote: Layout<'static>,
}

pub(super) type Fields = heapless::Vec<Field, MOST_FIELDS>;

impl Window {
    /// The fields of `target`, if it is such an array and the `local` side has its bytes packed.
    ///
    /// The field that ends last comes first. If the window refuses any it refuses that one, so a call
    /// that is out of range still changes nothing.
    pub(super) fn fields(&self, local: Shape, target: Shape, to: TargetBuffer) -> Option<Fields> {
        let (one, count) = target.copies();
        let is_array = count >= FEWEST_STRUCTS
            && one.detached().is_none()
            && one.true_lower_bound() >= 0
            && u64::try_from(one.extent()).is_ok_and(|extent| extent >= one.true_extent());
        if !is_array || self.is_dynamic() || to.direct(self.raw(), 0).is_some() {
            return None;
        }
        let packed = local.layout().ok().filter(Layout::is_contiguous)?;
        if Some(packed.size()) != one.size().checked_mul(count) {
            return None;
        }
        let (mut fields, mut cursor) = (Fields::new(), Cursor::new(one, 0));
        let mut position = packed.true_lower_bound();
        while let Some(run) = cursor.next_run(u64::MAX) {
            let strided = |stride: i64, pitch: i64, offset: i64| {
                let levels = [Level::new(run.count, stride), Level::new(count, pitch)];
                Layout::grid(run.block, levels).and_then(|grid| grid.shifted(offset)).ok()
            };
            let local = strided(run.block.cast_signed(), one.size().cast_signed(), position)?;
            let remote = strided(run.stride, one.extent(), run.offset)?;
            fields.push(Field { local, remote }).ok()?;
            position += run.size().cast_signed();
        }
        let end =
            |layout: &Layout<'_>| layout.true_lower_bound().cast_unsigned() + layout.true_extent();
        fields.sort_unstable_by_key(|field| Reverse(end(&field.remote)));
        Some(fields)
    }
}
