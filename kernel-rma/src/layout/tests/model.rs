//! Random descriptions, each made into a layout and, apart from that, into an MPI type map.

use std::boxed::Box;
use std::vec;
use std::vec::Vec;

use proptest::collection::vec as list;
use proptest::prelude::*;

use crate::layout::{Axis, Block, Field, Layout, Level};

#[derive(Clone, Debug)]
pub(super) enum Tree {
    Element(u64),
    Strided(u64, Vec<(u64, i64)>),
    Repeat(Box<Tree>, u64),
    /// Count, block, stride, and whether that is in bytes.
    Vector(Box<Tree>, u64, u64, i64, bool),
    Indexed(Box<Tree>, Vec<(i64, u64)>, bool),
    Structure(Vec<(i64, u64, Tree)>),
    /// The indices before, in and after the part, for each axis.
    Subarray(Box<Tree>, Vec<(u64, u64, u64)>),
    Resized(Box<Tree>, i64, i64),
}

/// Trees whose blocks are multiples of `unit` bytes, a power of two.
pub(super) fn trees(unit: u64) -> impl Strategy<Value = Tree> + Clone {
    let count = || prop_oneof![1 => Just(0u64), 8 => Just(1u64), 16 => 2..4u64];
    // Small multiples of the unit often touch, which is what gets merged.
    let bytes =
        move || prop_oneof![3 => (-2..9i64).prop_map(move |n| n * unit as i64), 1 => -99..99i64];
    let leaf = prop_oneof![
        3 => (0..3u32).prop_map(move |log| Tree::Element(unit << log)),
        1 => (1..41u64, list((count(), bytes()), 0..6))
            .prop_map(move |(n, levels)| Tree::Strided(n * unit, levels)),
    ];
    leaf.prop_recursive(4, 16, 2, move |tree| {
        let child = tree.clone().prop_map(Box::new);
        prop_oneof![
            (child.clone(), count()).prop_map(|(c, n)| Tree::Repeat(c, n)),
            (child.clone(), count(), count(), -4..6i64)
                .prop_map(|(c, n, block, stride)| Tree::Vector(c, n, block, stride, false)),
            (child.clone(), count(), count(), bytes())
                .prop_map(|(c, n, block, stride)| Tree::Vector(c, n, block, stride, true)),
            (child.clone(), list((-4..6i64, count()), 1..5))
                .prop_map(|(c, b)| Tree::Indexed(c, b, false)),
            (child.clone(), list((bytes(), count()), 0..5))
                .prop_map(|(c, b)| Tree::Indexed(c, b, true)),
            list((bytes(), count(), tree), 1..4).prop_map(Tree::Structure),
            (child.clone(), list((0..2u64, count(), 0..2u64), 1..6))
                .prop_map(|(c, a)| Tree::Subarray(c, a)),
            (child, bytes(), bytes()).prop_map(|(c, lb, extent)| Tree::Resized(c, lb, extent)),
        ]
    })
    .prop_filter("small enough to list", |tree| {
        tree.layout().size() < 6000 && tree.layout().true_extent() < 1 << 20
    })
}

/// The offset of every byte in order, and every lower and upper bound that resizing set.
#[derive(Clone, Default)]
pub(super) struct Map {
    pub offsets: Vec<i64>,
    marks: Vec<(i64, i64)>,
    /// The bounds of the data, with the padding of structures.
    bounds: Vec<(i64, i64)>,
    align: u64,
}

impl Map {
    fn block(len: u64, align: u64) -> Self {
        Self {
            offsets: (0..len as i64).collect(),
            marks: vec![],
            bounds: vec![(0, len as i64)],
            align,
        }
    }

    pub(super) fn lower_and_extent(&self) -> (i64, i64) {
        let bounds = if self.marks.is_empty() { &self.bounds } else { &self.marks };
        let lower = bounds.iter().map(|bound| bound.0).min().unwrap_or(0);
        (lower, bounds.iter().map(|bound| bound.1).max().unwrap_or(0) - lower)
    }

    fn append(&mut self, child: &Self, at: i64, copies: u64) {
        let extent = child.lower_and_extent().1;
        for at in (0..copies as i64).map(|copy| at + copy * extent) {
            self.offsets.extend(child.offsets.iter().map(|offset| offset + at));
            self.marks.extend(child.marks.iter().map(|mark| (mark.0 + at, mark.1 + at)));
            self.bounds.extend(child.bounds.iter().map(|bound| (bound.0 + at, bound.1 + at)));
            self.align = self.align.max(child.align);
        }
    }

    fn placed(&self, places: impl IntoIterator<Item = (i64, u64)>) -> Self {
        let mut map = Self::default();
        places.into_iter().for_each(|(at, copies)| map.append(self, at, copies));
        map
    }
}

fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Tree {
    pub(super) fn map(&self) -> Map {
        match self {
            Self::Element(size) => Map::block(*size, *size),
            Self::Strided(block, levels) => {
                levels.iter().fold(Map::block(*block, 1), |map, &(n, stride)| {
                    map.placed((0..n as i64).map(|step| (step * stride, 1)))
                })
            }
            Self::Repeat(child, count) => child.map().placed([(0, *count)]),
            Self::Vector(child, count, block, stride, in_bytes) => {
                let child = child.map();
                let unit = if *in_bytes { 1 } else { child.lower_and_extent().1 };
                child.placed((0..*count as i64).map(|step| (step * stride * unit, *block)))
            }
            Self::Indexed(child, blocks, in_bytes) => {
                let child = child.map();
                let unit = if *in_bytes { 1 } else { child.lower_and_extent().1 };
                child.placed(blocks.iter().map(|&(at, count)| (at * unit, count)))
            }
            Self::Structure(fields) => {
                let mut map = Map::default();
                fields.iter().for_each(|(at, count, child)| map.append(&child.map(), *at, *count));
                if map.marks.is_empty() && !map.offsets.is_empty() {
                    let (lower, extent) = map.lower_and_extent();
                    map.bounds =
                        vec![(lower, lower + (extent as u64).next_multiple_of(map.align) as i64)];
                }
                map
            }
            Self::Subarray(child, axes) => {
                axes.iter().rev().fold(child.map(), |map, &(before, n, after)| {
                    let extent = map.lower_and_extent().1;
                    let marks = vec![(0, (before + n + after) as i64 * extent)];
                    Map { marks, ..map.placed([(before as i64 * extent, n)]) }
                })
            }
            Self::Resized(child, lower, extent) => {
                Map { marks: vec![(*lower, lower + extent)], ..child.map() }
            }
        }
    }

    pub(super) fn layout(&self) -> &'static Layout<'static> {
        let layout = match self {
            Self::Element(size) => Layout::element(*size, *size as usize),
            Self::Strided(block, levels) => {
                let levels = levels.iter().map(|&(count, stride)| Level::new(count, stride));
                Layout::strided(*block, levels.collect::<Vec<_>>().leak())
            }
            Self::Repeat(child, count) => child.layout().repeat(*count),
            Self::Vector(child, count, block, stride, false) => {
                child.layout().vector(*count, *block, *stride)
            }
            Self::Vector(child, count, block, stride, true) => {
                child.layout().hvector(*count, *block, *stride)
            }
            Self::Indexed(child, blocks, in_bytes) => {
                let blocks =
                    blocks.iter().map(|&(at, n)| Block::new(at, n)).collect::<Vec<_>>().leak();
                if *in_bytes {
                    child.layout().hindexed(blocks)
                } else {
                    child.layout().indexed(blocks)
                }
            }
            Self::Structure(fields) => {
                let fields =
                    fields.iter().map(|(at, n, child)| Field::new(*at, *n, child.layout()));
                Layout::structure(fields.collect::<Vec<_>>().leak())
            }
            Self::Subarray(child, axes) => {
                let axes: Vec<_> = axes
                    .iter()
                    .map(|&(before, n, after)| Axis::new(before + n + after, before, n))
                    .collect();
                child.layout().subarray(&axes, vec![Level::default(); axes.len()].leak())
            }
            Self::Resized(child, lower, extent) => child.layout().resized(*lower, *extent),
        };
        keep(layout.unwrap())
    }
}

/// Memory that just holds a tree's bytes.
pub(super) struct Memory {
    pub layout: &'static Layout<'static>,
    /// The index of each of the layout's bytes. The first in memory has index 0.
    pub indices: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Memory {
    pub(super) fn new(tree: &Tree, salt: usize) -> Self {
        let offsets = tree.map().offsets;
        let first = offsets.iter().copied().min().unwrap_or(0);
        let indices: Vec<_> = offsets.iter().map(|offset| (offset - first) as usize).collect();
        let bytes = noise(indices.iter().max().map_or(0, |last| last + 1), salt);
        Self { layout: keep(tree.layout().shifted(-first).unwrap()), indices, bytes }
    }

    pub(super) fn packed(&self) -> Vec<u8> {
        self.indices.iter().map(|&index| self.bytes[index]).collect()
    }
}

pub(super) fn noise(len: usize, salt: usize) -> Vec<u8> {
    (0..len).map(|index| ((index + 977 * salt).wrapping_mul(0x9e37_79b1) >> 13) as u8).collect()
}

/// Adds a `u32` to the one whose bytes are at `indices`, and gives the earlier one.
pub(super) fn fetch_add(bytes: &mut [u8], indices: &[usize], addend: &[u8]) -> [u8; 4] {
    let old = [0, 1, 2, 3].map(|byte| bytes[indices[byte]]);
    let new = u32::from_ne_bytes(old).wrapping_add(u32::from_ne_bytes(addend.try_into().unwrap()));
    indices.iter().zip(new.to_ne_bytes()).for_each(|(&index, byte)| bytes[index] = byte);
    old
}
