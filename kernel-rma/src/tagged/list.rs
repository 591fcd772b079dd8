//! A first-in, first-out list whose links lie in its items, so that it has no capacity.

use core::cell::Cell;
use core::iter;

/// An item's place in the one list that it is on.
pub(super) type Link<T> = Cell<Option<&'static T>>;

pub(super) trait Linked: Sized + 'static {
    fn link(&self) -> &Link<Self>;
}

pub(super) struct List<T: 'static> {
    first: Link<T>,
    /// It means nothing while there is no first.
    last: Link<T>,
}

impl<T: Linked> List<T> {
    #[inline]
    pub(super) const fn new() -> Self {
        Self { first: Cell::new(None), last: Cell::new(None) }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.get().is_none()
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        iter::successors(self.first.get(), |item| item.link().get())
    }

    #[inline]
    pub(super) fn push(&self, item: &'static T) {
        item.link().set(None);
        match self.last.replace(Some(item)) {
            Some(last) if !self.is_empty() => last.link().set(Some(item)),
            _ => self.first.set(Some(item)),
        }
    }

    #[inline]
    pub(super) fn push_front(&self, item: &'static T) {
        if self.is_empty() {
            self.last.set(Some(item));
        }
        item.link().set(self.first.replace(Some(item)));
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<&'static T> {
        self.take(|_| true)
    }

    /// Removes the first item that is `wanted`.
    #[inline]
    pub(super) fn take(&self, mut wanted: impl FnMut(&'static T) -> bool) -> Option<&'static T> {
        let (mut before, mut link) = (None, &self.first);
        while let Some(item) = link.get() {
            if wanted(item) {
                link.set(item.link().get());
                if link.get().is_none() {
                    self.last.set(before);
                }
                return Some(item);
            }
            (before, link) = (Some(item), item.link());
        }
        None
    }

    /// Removes `item`, and says whether it was there.
    pub(super) fn remove(&self, item: &T) -> bool {
        self.take(|other| core::ptr::eq(other, item)).is_some()
    }

    pub(super) fn swap(&self, other: &Self) {
        self.first.swap(&other.first);
        self.last.swap(&other.last);
    }
}
