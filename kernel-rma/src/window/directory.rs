//! The ranges that are attached to this node's dynamic windows, each a region of its own.
//!
//! They form a treap: a search tree by window and address, in which every node also has a greater
//! pseudo-random priority than its children. That keeps it balanced whatever order they come in.

use super::lookup::Extent;
use crate::growable::Growable;
use crate::{Allocator, Arena, ErrorKind, Region, Result};

/// The index of no node.
const NONE: u32 = u32::MAX;

/// A window, whether the range is empty, its address, and the node's index to break ties. Empty
/// ranges hold no address, so they are sorted apart from the others.
type Order = (u32, bool, u64, u32);

struct Node {
    region: Option<Region<u8>>,
    window: u32,
    /// The earlier and the later subtree. In a free node, the first leads to the next free one.
    children: [u32; 2],
}

impl Node {
    fn free(index: usize) -> Self {
        Self { region: None, window: 0, children: [index as u32 + 1, NONE] }
    }
}

/// A node that is neither free nor in the tree.
#[must_use = "a node that is neither inserted nor released is lost"]
pub(super) struct Spare(u32);

pub(super) struct Directory {
    nodes: Growable<Node>,
    root: u32,
    /// The first free node. If there is none, it is the first that growing will add.
    free: u32,
}

impl Directory {
    pub(super) fn new(ranges: usize, arena: &mut Arena) -> Result<Self> {
        Ok(Self { nodes: Growable::new(arena, ranges, Node::free)?, root: NONE, free: 0 })
    }

    /// The range that holds `address`.
    pub(super) fn find(&self, window: u32, address: u64) -> Result<Extent, ErrorKind> {
        let range = self.last_up_to(window, false, address).map(|(_, range)| range);
        range.filter(|range| address - range.base < range.len).ok_or(ErrorKind::OutOfRange)
    }

    pub(super) fn overlaps(&self, window: u32, base: u64, len: u64) -> bool {
        let last = || self.last_up_to(window, false, base + len - 1);
        len > 0 && last().is_some_and(|(_, range)| range.base + range.len > base)
    }

    /// Takes a node for [`insert`](Self::insert).
    pub(super) fn reserve(&mut self, allocator: Option<Allocator>) -> Result<Spare> {
        if self.free as usize == self.nodes.len() {
            self.nodes.grow(allocator, ErrorKind::OutOfRegions, Node::free)?;
        }
        let spare = Spare(self.free);
        self.free = *self.child(spare.0, false);
        Ok(spare)
    }

    pub(super) fn release(&mut self, Spare(index): Spare) {
        *self.child(index, false) = self.free;
        self.free = index;
    }

    pub(super) fn insert(&mut self, Spare(index): Spare, window: u32, region: Region<u8>) {
        self.nodes[index as usize] = Node { region: Some(region), window, children: [NONE; 2] };
        self.root = self.link(self.root, index);
    }

    /// Takes out the range that starts at `base`, or with `None` any of the window's.
    pub(super) fn remove(&mut self, window: u32, base: Option<u64>) -> Option<(Spare, Region<u8>)> {
        let (index, _) = [false, true].into_iter().find_map(|empty| {
            let last = self.last_up_to(window, empty, base.unwrap_or(u64::MAX));
            last.filter(|(_, range)| base.is_none_or(|base| base == range.base))
        })?;
        self.root = self.unlink(self.root, index);
        Some((Spare(index), self.nodes[index as usize].region.take()?))
    }

    /// The last of a window's empty or other ranges that starts at or below `address`, and its node.
    fn last_up_to(&self, window: u32, empty: bool, address: u64) -> Option<(u32, Extent)> {
        let (mut at, mut last) = (self.root, NONE);
        while at != NONE {
            let later = self.order(at) <= (window, empty, address, NONE);
            last = if later { at } else { last };
            at = self.nodes[at as usize].children[usize::from(later)];
        }
        let node = self.nodes.get(last as usize).filter(|node| node.window == window)?;
        let region = node.region.as_ref().filter(|region| region.is_empty() == empty)?;
        let (key, base, len) = (region.key(), address_of(region), region.len() as u64);
        Some((last, Extent { key, base, len, unit: 1 }))
    }

    /// Adds a node to a tree, and gives the tree's new root.
    fn link(&mut self, tree: u32, index: u32) -> u32 {
        if tree == NONE {
            return index;
        }
        let later = self.order(tree) < self.order(index);
        let subtree = *self.child(tree, later);
        let subtree = self.link(subtree, index);
        if priority(subtree) < priority(tree) {
            *self.child(tree, later) = subtree;
            return tree;
        }
        // A rotation lifts the subtree's root above the tree's.
        *self.child(tree, later) = core::mem::replace(self.child(subtree, !later), tree);
        subtree
    }

    /// Takes a node out of a tree that has it, and gives the tree's new root.
    fn unlink(&mut self, tree: u32, index: u32) -> u32 {
        let children = self.nodes[tree as usize].children;
        if tree == index {
            return self.join(children);
        }
        let later = self.order(tree) < self.order(index);
        *self.child(tree, later) = self.unlink(children[usize::from(later)], index);
        tree
    }

    /// Makes one tree of an earlier and a later one, and gives its root.
    fn join(&mut self, mut trees: [u32; 2]) -> u32 {
        if trees.contains(&NONE) {
            return trees[0].min(trees[1]);
        }
        let later = priority(trees[0]) < priority(trees[1]);
        let root = trees[usize::from(later)];
        trees[usize::from(later)] = *self.child(root, !later);
        *self.child(root, !later) = self.join(trees);
        root
    }

    fn child(&mut self, index: u32, later: bool) -> &mut u32 {
        &mut self.nodes[index as usize].children[usize::from(later)]
    }

    fn order(&self, index: u32) -> Order {
        let Node { region, window, .. } = &self.nodes[index as usize];
        let (empty, base) = region.as_ref().map_or((true, 0), |r| (r.is_empty(), address_of(r)));
        (*window, empty, base, index)
    }
}

fn address_of(region: &Region<u8>) -> u64 {
    region.exposed().as_ptr().addr() as u64
}

/// Scrambles a node's index. Each step can be undone, so no two nodes have the same priority.
fn priority(index: u32) -> u32 {
    let mixed = index.wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b)
}
