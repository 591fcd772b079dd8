//! Copying and reducing between different layouts.

use std::vec;
use std::vec::Vec;

use proptest::prelude::*;

use super::model::{Memory, Tree, fetch_add, trees};
use crate::layout::transfer::{copy, fetch_reduce, reduce};
use crate::layout::{Layout, Level, Side};
use crate::reduce::{Op, Reduction};

fn side(memory: &mut Memory, position: usize) -> Side<'_> {
    Side::new(memory.bytes.as_mut_slice().into(), 0, memory.layout, position as u64)
}

fn check_copy(to: &Tree, from: &Tree, chunk: usize) {
    let (mut target, mut source) = (Memory::new(to, 1), Memory::new(from, 2));
    let mut expected = target.bytes.clone();
    target.indices.iter().zip(source.packed()).for_each(|(&index, byte)| expected[index] = byte);
    let len = target.indices.len().min(source.indices.len());
    for at in (0..len).step_by(chunk) {
        copy(side(&mut target, at), side(&mut source, at).into(), chunk.min(len - at));
    }
    assert_eq!(target.bytes, expected);
}

/// Runs a fetching and a plain sum of `u32`, `chunk` bytes at a time, against plain loops.
fn check_sums([target, source, old]: &[Tree; 3], chunk: usize) {
    let [mut plain, mut target] = [Memory::new(target, 1), Memory::new(target, 1)];
    let (mut source, mut old) = (Memory::new(source, 2), Memory::new(old, 3));
    let len = target.indices.len().min(source.indices.len()).min(old.indices.len());
    let (mut expected, mut expected_old) = (target.bytes.clone(), old.bytes.clone());
    let fetched: Vec<u8> = (target.indices[..len].chunks(4).zip(source.packed().chunks(4)))
        .flat_map(|(indices, addend)| fetch_add(&mut expected, indices, addend))
        .collect();
    old.indices.iter().zip(fetched).for_each(|(&index, byte)| expected_old[index] = byte);

    let sum = Reduction::of::<u32>(Op::Sum).unwrap();
    for at in (0..len).step_by(chunk) {
        let (from, len) = (side(&mut source, at).into(), chunk.min(len - at));
        reduce(&sum, side(&mut plain, at), from, len);
        fetch_reduce(&sum, side(&mut target, at), from, side(&mut old, at), len);
    }
    assert_eq!(plain.bytes, expected);
    assert_eq!(target.bytes, expected);
    assert_eq!(old.bytes, expected_old);
}

proptest! {
    #![proptest_config(super::seeded(1500))]

    #[test]
    fn a_copy_between_layouts_equals_a_plain_loop(to in trees(1), from in trees(1), chunk in 1..500usize) {
        check_copy(&to, &from, chunk);
    }

    #[test]
    fn sums_between_three_layouts_equal_a_plain_loop(
        trees in [trees(4), trees(4), trees(4)], elements in 1..200usize,
    ) {
        check_sums(&trees, 4 * elements);
    }
}

proptest! {
    #![proptest_config(super::seeded(150))]

    /// Many small items are moved in batches, and the middle of a long list in a loop of its own.
    #[test]
    fn arrays_and_long_lists_equal_a_plain_loop(
        item in trees(4).prop_filter("small", |tree| tree.layout().size() <= 300 && tree.layout().true_extent() < 2000),
        count in 4..110u64,
        places in proptest::collection::vec((-60..60i64, 0..3u64), 5..40),
        elements in 1..3000usize,
    ) {
        let item = std::boxed::Box::new(item);
        let (array, list) = (Tree::Repeat(item.clone(), count), Tree::Indexed(item, places, false));
        let packed = Tree::Strided(4 * 6000, vec![]);
        for sides in [[&array, &packed], [&packed, &array], [&list, &packed], [&array, &list]] {
            check_copy(sides[0], sides[1], 4 * elements - 1);
            check_sums(&[sides[0].clone(), sides[1].clone(), packed.clone()], 4 * elements);
        }
    }
}

#[test]
fn a_fetch_of_many_blocks_and_of_long_rows_equals_a_plain_loop() {
    let rows = |block: u64, gap| Tree::Strided(block, vec![(40_000 / block, block as i64 + gap)]);
    for block in [8, 1000, 10_000] {
        check_sums(&[rows(block, 4), rows(block, 0), rows(block, 12)], 40_000);
    }
}

#[test]
fn a_side_holds_only_what_lies_in_its_memory_and_its_layout() {
    let downward = Layout::grid(2, [Level::new(3, -4), Level::new(1, 0)]).unwrap();
    for (layout, origin, position, len, tail, holds) in [
        (&Layout::ENDLESS, 4, 2, 4, 0, true),
        (&Layout::ENDLESS, 4, 2, 5, 0, false),
        (&Layout::ENDLESS, 4, 2, 5, 1, true),
        (&Layout::ENDLESS, u64::MAX, 0, 1, 0, false),
        (&Layout::ENDLESS, 0, u64::MAX, 1, 0, false),
        (&downward, 8, 0, 6, 0, true),
        (&downward, 8, 1, 6, 0, false),
        (&downward, 7, 0, 6, 0, false),
        (&downward, 9, 0, 6, 0, false),
    ] {
        let memory: &mut [u8] = &mut [0; 10];
        let side = Side::new(memory.into(), origin, layout, position);
        assert_eq!(side.holds(len, tail), holds, "{len} bytes from {position} at {origin}");
    }
}
