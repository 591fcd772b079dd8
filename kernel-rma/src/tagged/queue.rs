//! A queue in which the oldest item that matches is found without passing over the others each time.
//!
//! Items arrive in a list, and most are found near its front. When a search passes over many, they
//! move to a tree, where later searches find them by key.

use core::cell::Cell;
use core::iter;

use super::key::{Key, kind};
use super::links::{Linked, List, Tree};

/// The most items that a search passes over and leaves in their list.
pub(super) const SHORT_SEARCH: usize = 32;

pub(super) struct Queue<T: 'static> {
    /// All of these are newer than those in the tree.
    list: List<T>,
    tree: Tree<T>,
    /// A bit for each kind of key that may be in the tree.
    kinds: Cell<u8>,
}

impl<T: Linked> Queue<T> {
    pub(super) const fn new() -> Self {
        Self { list: List::new(), tree: Tree::new(), kinds: Cell::new(0) }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.list.first().is_none() && self.tree.is_empty()
    }

    /// Adds an item whose sequence number is above all earlier ones.
    #[inline]
    pub(super) fn push(&self, item: &'static T) {
        self.list.push(item);
    }

    /// Removes an item that is in this queue.
    #[inline]
    pub(super) fn remove(&self, item: &T) {
        match self.list.first() {
            Some(first) if first.key().sequence() <= item.key().sequence() => {
                self.list.remove(item);
            }
            _ => _ = self.tree.remove(item.key()),
        }
    }

    /// The oldest item whose class covers `key`.
    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<&'static T> {
        match self.list.first() {
            first if self.tree.is_empty() && first.is_none_or(|it| it.key().covers(key)) => first,
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&self, key: Key) -> Option<&'static T> {
        let kinds = (0..kind::COUNT).filter(|kind| self.kinds.get() >> kind & 1 == 1);
        let sorted = kinds.filter_map(|kind| self.tree.first_of(key.widened(kind)));
        sorted.min_by_key(|item| item.key().sequence()).or_else(|| {
            let (mut items, mut passed) = (iter::successors(self.list.first(), |it| it.next()), 0);
            let found = items.find(|item| {
                let covers = item.key().covers(key);
                passed += usize::from(!covers);
                covers
            });
            if passed > SHORT_SEARCH || !self.tree.is_empty() {
                self.sort(passed);
            } else {
                self.kinds.set(0);
            }
            found
        })
    }

    /// Moves the first `count` items of the list to the tree.
    fn sort(&self, count: usize) {
        for item in iter::from_fn(|| self.list.first()).take(count) {
            self.list.remove(item);
            self.tree.insert(item);
            self.kinds.set(self.kinds.get() | 1 << item.key().kind());
        }
    }

    /// The items by rising key. Any may be removed meanwhile.
    pub(super) fn iter(&self) -> impl Iterator<Item = &'static T> {
        self.sort(usize::MAX);
        self.tree.iter()
    }

    /// Offers up to `budget` transfers to `send`, which removes the item if it finds room, and says
    /// whether it has. A node with no room keeps its later items, and holds up no other node's.
    pub(super) fn send_by_node(
        &self,
        budget: usize,
        mut send: impl FnMut(&'static T) -> bool,
    ) -> usize {
        self.sort(usize::MAX);
        let (mut from, mut sent) = (Key::MIN, 0);
        while sent < budget
            && let Some(item) = self.tree.first_from(from)
        {
            if send(item) {
                sent += 1;
            } else {
                from = item.key().next_node();
            }
        }
        sent
    }
}

#[cfg(test)]
mod tests {
    use std::boxed::Box;
    use std::vec::Vec;

    use super::super::links::{Link, no_links};
    use super::*;

    std::thread_local!(static LOOKS: Cell<usize> = const { Cell::new(0) });

    struct Item([Link<Self>; 2], Key);

    impl Linked for Item {
        fn links(&self) -> &[Link<Self>; 2] {
            &self.0
        }

        fn key(&self) -> Key {
            LOOKS.set(LOOKS.get() + 1);
            self.1
        }
    }

    fn push(queue: &Queue<Item>, key: Key) -> &'static Item {
        let item = Box::leak(Box::new(Item(no_links(), key)));
        queue.push(item);
        item
    }

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let (queue, mut plain) = (Queue::new(), Vec::<(&Item, _, _)>::new());
        for step in 0..20_000 {
            let (source, tag) = (random.u32(..40), random.u32(..40));
            let key = Key::envelope(7, false, source, tag);
            // The queue fills and empties in turn.
            if random.usize(..10) < if step / 1000 % 2 == 0 { 6 } else { 1 } {
                let (any_source, any_tag) = (random.u8(..9) == 0, random.u8(..9) == 0);
                let kind = usize::from(any_source) | usize::from(any_tag) << 1;
                let item = push(&queue, key.widened(kind).numbered(step));
                plain.push((item, (!any_source).then_some(source), (!any_tag).then_some(tag)));
                continue;
            }
            let index = (plain.iter())
                .position(|it| it.1.is_none_or(|s| s == source) && it.2.is_none_or(|t| t == tag));
            assert_eq!(queue.find(key).map(|it| it.1), index.map(|index| plain[index].0.1));
            let index = index.or_else(|| random.choice(0..plain.len()));
            index.inspect(|&index| queue.remove(plain.remove(index).0));
        }
        assert_eq!(queue.iter().count(), plain.len());
    }

    #[test]
    fn searches_from_the_back_look_at_few_items_each() {
        let (queue, count) = (Queue::new(), 20_000);
        let key = |tag| Key::envelope(0, false, 0, tag);
        (0..count).for_each(|tag| _ = push(&queue, key(tag).numbered(tag.into())));
        (0..count).rev().for_each(|tag| queue.remove(queue.find(key(tag)).unwrap()));
        assert!(queue.is_empty() && LOOKS.get() < 40 * count as usize, "{}", LOOKS.get());
    }
}
