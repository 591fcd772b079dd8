//! Memory from `malloc`: lists that the core's types borrow, and buffers for staging.
//!
//! Invariant: what a [`Store`] or a [`Scratch`] holds never moves, and is reached only through the
//! pointer that it gave out, until it is dropped.
#![expect(unsafe_code, reason = "lends memory for as long as its owner lives")]

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::prelude::*;

trait Kept: Send + Sync {}

struct List<T>(NonNull<[T]>);

// SAFETY: it owns its values, as a box does.
unsafe impl<T: Send> Send for List<T> {}
// SAFETY: a shared reference to it gives no access to its values.
unsafe impl<T: Sync> Sync for List<T> {}

impl<T: Send + Sync> Kept for List<T> {}

impl<T> List<T> {
    fn new(values: Vec<T>) -> Self {
        Self(NonNull::from(Box::leak(values.into_boxed_slice())))
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the callers of `keep` use no loan after the store is dropped.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// Lets an object hold both a list and a value that borrows it.
#[derive(Default)]
pub(super) struct Store(Vec<Box<dyn Kept>>);

impl Store {
    /// # Safety
    ///
    /// Nothing that borrows the result is used after the store has been dropped.
    pub(super) unsafe fn keep<T: Send + Sync>(&mut self, values: Vec<T>) -> &'static mut [T] {
        let list = List::new(values);
        let mut values = list.0;
        self.0.push(Box::new(list));
        // SAFETY: the values stay in their box until the store is dropped, and this is their only loan.
        unsafe { values.as_mut() }
    }
}

/// Collects values whose number the program chooses, so that too many are an error.
pub(super) fn collect<T>(values: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(values.len())?;
    for value in values {
        list.push(value?);
    }
    Ok(list)
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Grain(MaybeUninit<[u8; 16]>);

/// Uninitialised bytes, aligned for any type.
pub(super) struct Scratch(List<Grain>);

impl Scratch {
    pub(super) fn new(len: usize) -> Result<Self> {
        let (mut grains, count) = (Vec::new(), len.div_ceil(size_of::<Grain>()));
        grains.try_reserve_exact(count)?;
        // SAFETY: there is room, and a grain needs no value.
        unsafe { grains.set_len(count) };
        Ok(Self(List::new(grains)))
    }

    pub(super) fn address(&self) -> Address {
        Address::of(self.0.0.as_ptr().cast::<u8>())
    }
}
