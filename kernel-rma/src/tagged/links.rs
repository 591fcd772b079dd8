//! A list and a search tree whose links lie in their items, so that neither has a capacity.

use core::cell::Cell;
use core::iter;

use super::key::Key;

pub(super) type Link<T> = Cell<Option<&'static T>>;

/// An item that can be in one list or one tree.
pub(super) trait Linked: Sized + 'static {
    /// Its neighbours in a list, or its children in a tree: the lesser one first.
    fn links(&self) -> &[Link<Self>; 2];

    /// No two items of a tree have the same key, and it does not change while the item is there.
    fn key(&self) -> Key;

    /// The item before it in its list.
    fn previous(&self) -> Option<&'static Self> {
        self.links()[0].get()
    }

    /// The item after it in its list.
    #[inline]
    fn next(&self) -> Option<&'static Self> {
        self.links()[1].get()
    }
}

pub(super) const fn no_links<T>() -> [Link<T>; 2] {
    [Cell::new(None), Cell::new(None)]
}

/// A doubly linked list.
pub(super) struct List<T: 'static> {
    first: Link<T>,
    last: Link<T>,
}

impl<T: Linked> List<T> {
    pub(super) const fn new() -> Self {
        Self { first: Cell::new(None), last: Cell::new(None) }
    }

    #[inline]
    pub(super) fn first(&self) -> Option<&'static T> {
        self.first.get()
    }

    #[inline]
    pub(super) fn push(&self, item: &'static T) {
        let last = self.last.replace(Some(item));
        item.links()[0].set(last);
        item.links()[1].set(None);
        last.map_or(&self.first, |last| &last.links()[1]).set(Some(item));
    }

    /// Removes an item that is in this list.
    #[inline]
    pub(super) fn remove(&self, item: &T) {
        let (before, after) = (item.previous(), item.next());
        before.map_or(&self.first, |before| &before.links()[1]).set(after);
        after.map_or(&self.last, |after| &after.links()[0]).set(before);
    }

    /// Removes the item that was pushed last.
    #[inline]
    pub(super) fn pop(&self) -> Option<&'static T> {
        self.last.get().inspect(|item| self.remove(item))
    }
}

/// A splay tree. An operation takes logarithmic time on average, and about constant time if its key
/// is close to a recent one.
pub(super) struct Tree<T: 'static>(Link<T>);

impl<T: Linked> Tree<T> {
    pub(super) const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    pub(super) fn insert(&self, item: &'static T) {
        let (links, top) = (item.links(), splay(&self.0, item.key()));
        let side = top.map_or(0, |top| usize::from(item.key() > top.key()));
        links[side].set(top.and_then(|top| top.links()[side].take()));
        links[1 - side].set(top);
        self.0.set(Some(item));
    }

    /// Removes the item with this key, if there is one.
    pub(super) fn remove(&self, key: Key) -> Option<&'static T> {
        let item = splay(&self.0, key).filter(|top| top.key() == key)?;
        let [lesser, greater] = item.links();
        let greatest = splay(lesser, key).inspect(|top| top.links()[1].set(greater.get()));
        self.0.set(greatest.or(greater.get()));
        Some(item)
    }

    /// The item with the least key that is not below `key`.
    pub(super) fn first_from(&self, key: Key) -> Option<&'static T> {
        let top = splay(&self.0, key)?;
        if top.key() >= key { Some(top) } else { splay(&top.links()[1], key) }
    }

    /// The oldest item of a class.
    pub(super) fn first_of(&self, class: Key) -> Option<&'static T> {
        self.first_from(class).filter(|item| item.key().numbered(0) == class)
    }

    /// The items by rising key. The tree may change between two of them.
    pub(super) fn iter(&self) -> impl Iterator<Item = &'static T> {
        let mut from = Key::MIN;
        iter::from_fn(move || {
            let item = self.first_from(from)?;
            from = item.key().numbered(item.key().sequence() + 1);
            Some(item)
        })
    }
}

/// Makes the item with `key`, or one next to where it would be, the root of a subtree. This is
/// Sleator and Tarjan's top-down splay, which needs no stack.
#[inline(never)]
fn splay<T: Linked>(root: &Link<T>, key: Key) -> Option<&'static T> {
    let mut top = root.get()?;
    // The trees of the lesser and the greater items passed so far, and where each grows next.
    let passed = no_links();
    let mut ends = passed.each_ref();
    loop {
        let order = key.cmp(&top.key());
        let side = usize::from(order.is_gt());
        let Some(mut child) = top.links()[side].get().filter(|_| order.is_ne()) else { break };
        if key.cmp(&child.key()) == order {
            top.links()[side].set(child.links()[1 - side].replace(Some(top)));
            top = child;
            let Some(grandchild) = top.links()[side].get() else { break };
            child = grandchild;
        }
        ends[1 - side].set(Some(top));
        ends[1 - side] = &top.links()[side];
        top = child;
    }
    for ((end, tree), link) in ends.into_iter().zip(&passed).zip(top.links()) {
        end.set(link.get());
        link.set(tree.get());
    }
    root.set(Some(top));
    Some(top)
}
