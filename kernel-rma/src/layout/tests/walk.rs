//! Measures, cursors and packing.

use std::vec;
use std::vec::Vec;

use proptest::prelude::*;

use super::model::{Memory, noise, trees};
use crate::layout::{Cursor, Run};

fn offsets(run: Run) -> impl Iterator<Item = i64> {
    (0..run.count as i64).flat_map(move |row| {
        (0..run.block as i64).map(move |byte| run.offset + row * run.stride + byte)
    })
}

proptest! {
    #![proptest_config(super::seeded(2000))]

    #[test]
    fn size_and_bounds_are_those_of_the_type_map(tree in trees(1)) {
        let (layout, map) = (tree.layout(), tree.map());
        let first = map.offsets.iter().copied().min().unwrap_or(0);
        let end = map.offsets.iter().max().map_or(0, |last| last + 1);
        prop_assert_eq!(layout.size(), map.offsets.len() as u64);
        prop_assert_eq!((layout.lower_bound(), layout.extent()), map.lower_and_extent());
        prop_assert_eq!((layout.true_lower_bound(), layout.true_extent()), (first, (end - first) as u64));
        prop_assert_eq!(layout.is_contiguous(), map.offsets.iter().copied().eq(first..end));
    }

    #[test]
    fn runs_list_the_type_map_from_any_seek_under_any_budget(
        tree in trees(1), starts: [u16; 3], budget in prop_oneof![1..20u64, 1..9000u64],
    ) {
        let (layout, map) = (tree.layout(), tree.map());
        let mut cursor = Cursor::new(layout, 0);
        for start in starts.map(|start| usize::from(start) % (map.offsets.len() + 1)) {
            cursor.next_run(budget);
            cursor.seek(start as u64);
            let mut seen = Vec::new();
            while let Some(run) = cursor.next_run(budget) {
                prop_assert!((1..=budget).contains(&run.size()));
                seen.extend(offsets(run));
                prop_assert_eq!(cursor.position(), (start + seen.len()) as u64);
            }
            prop_assert_eq!(&seen, &map.offsets[start..]);
            cursor.seek(0);
        }
    }

    #[test]
    fn whole_elements_means_that_no_run_splits_one(tree in trees(1), size in 1..9u64) {
        let mut cursor = Cursor::new(tree.layout(), 0);
        let whole = core::iter::from_fn(|| cursor.next_run(u64::MAX)).all(|run| run.block % size == 0);
        prop_assert_eq!(tree.layout().is_whole_elements(size as usize), whole);
    }

    #[test]
    fn packing_through_a_fixed_buffer_equals_a_plain_loop(tree in trees(1), chunk in 1..300usize) {
        let mut memory = Memory::new(&tree, 1);
        let mut buffer = vec![0; chunk];
        for (index, expected) in memory.packed().chunks(chunk).enumerate() {
            let len = memory.layout.pack(&memory.bytes, (index * chunk) as u64, &mut buffer).unwrap();
            prop_assert_eq!(&buffer[..len], expected);
        }
        let (data, mut expected) = (noise(memory.indices.len(), 2), memory.bytes.clone());
        memory.indices.iter().zip(&data).for_each(|(&index, &byte)| expected[index] = byte);
        for (index, data) in data.chunks(chunk).enumerate() {
            memory.layout.unpack(&mut memory.bytes, (index * chunk) as u64, data).unwrap();
        }
        prop_assert_eq!(memory.bytes, expected);
    }
}
