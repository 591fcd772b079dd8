//! The atomics, each with the layout of the real one.
//!
//! loom takes a `SeqCst` access for an `AcqRel` one, and knows only the fence. So such a load has a
//! fence before it here, and such a store or update one behind it, as on the CPUs.
#![expect(missing_docs, reason = "each item is that of `core`")]

use core::sync::atomic::Ordering::{self, Relaxed, SeqCst};

use crate::model::{self, Word};

pub fn fence(order: Ordering) {
    if model::orders() {
        loom::sync::atomic::fence(order);
    }
}

fn seen(order: Ordering) -> Ordering {
    if model::orders() { order } else { Relaxed }
}

fn fence_if_sequential(order: Ordering) {
    if order == SeqCst {
        fence(SeqCst);
    }
}

impl Word {
    fn value(&self, difference: u32) -> u32 {
        self.first.get().wrapping_add(difference)
    }

    fn difference(&self, value: u32) -> u32 {
        value.wrapping_sub(self.first.get())
    }

    fn load(&self, order: Ordering) -> u32 {
        fence_if_sequential(order);
        self.value(self.difference.load(seen(order)))
    }

    fn store(&self, value: u32, order: Ordering) {
        // loom would let a store come between another thread's update and the value that it read.
        self.swap(value, order);
    }

    fn updated(&self, old: u32, order: Ordering) -> u32 {
        fence_if_sequential(order);
        self.value(old)
    }

    fn swap(&self, value: u32, order: Ordering) -> u32 {
        self.updated(self.difference.swap(self.difference(value), seen(order)), order)
    }

    fn fetch_add(&self, value: u32, order: Ordering) -> u32 {
        self.updated(self.difference.fetch_add(value, seen(order)), order)
    }

    fn fetch_sub(&self, value: u32, order: Ordering) -> u32 {
        self.fetch_add(value.wrapping_neg(), order)
    }

    fn fetch_or(&self, value: u32, order: Ordering) -> u32 {
        match self.first.get() {
            0 => self.updated(self.difference.fetch_or(value, seen(order)), order),
            _ => self.by_exchange(order, |old| old | value),
        }
    }

    fn fetch_and(&self, value: u32, order: Ordering) -> u32 {
        match self.first.get() {
            0 => self.updated(self.difference.fetch_and(value, seen(order)), order),
            _ => self.by_exchange(order, |old| old & value),
        }
    }

    fn fetch_max(&self, value: u32, order: Ordering) -> u32 {
        self.by_exchange(order, |old| old.max(value))
    }

    /// For the updates that do not carry over to differences.
    fn by_exchange(&self, order: Ordering, new: impl Fn(u32) -> u32) -> u32 {
        let mut old = self.first.get();
        while let Err(found) = self.exchange(old, new(old), order, Relaxed) {
            old = found;
        }
        old
    }

    fn exchange(&self, old: u32, new: u32, set: Ordering, get: Ordering) -> Result<u32, u32> {
        let (old, new) = (self.difference(old), self.difference(new));
        let outcome = self.difference.compare_exchange(old, new, seen(set), seen(get));
        outcome.map(|old| self.updated(old, set)).map_err(|found| self.value(found))
    }
}

macro_rules! atomic {
    ($name:ident, $value:ty, $narrow:expr, $($update:ident)*) => {
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name(core::sync::atomic::$name);

        impl $name {
            pub const fn new(value: $value) -> Self {
                Self(core::sync::atomic::$name::new(value))
            }

            /// # Safety
            ///
            /// As for the real one.
            #[expect(unsafe_code, reason = "the real one is unsafe")]
            pub const unsafe fn from_ptr<'a>(place: *mut $value) -> &'a Self {
                // SAFETY: the caller's promise, and the layouts are equal.
                unsafe { &*place.cast() }
            }

            fn modelled<R>(&self, access: impl FnOnce(&Word) -> R) -> Option<R> {
                model::word(self.0.as_ptr().addr(), self.0.load(Relaxed).into(), access)
            }

            pub fn load(&self, order: Ordering) -> $value {
                self.modelled(|word| word.load(order)).map_or_else(|| self.0.load(order), $narrow)
            }

            pub fn store(&self, value: $value, order: Ordering) {
                let stored = self.modelled(|word| word.store(value.into(), order));
                stored.unwrap_or_else(|| self.0.store(value, order));
            }

            $(pub fn $update(&self, value: $value, order: Ordering) -> $value {
                let old = self.modelled(|word| word.$update(value.into(), order));
                old.map_or_else(|| self.0.$update(value, order), $narrow)
            })*

            pub fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                set: Ordering,
                get: Ordering,
            ) -> Result<$value, $value> {
                match self.modelled(|word| word.exchange(old.into(), new.into(), set, get)) {
                    Some(outcome) => outcome.map($narrow).map_err($narrow),
                    None => self.0.compare_exchange(old, new, set, get),
                }
            }

            pub fn compare_exchange_weak(
                &self,
                old: $value,
                new: $value,
                set: Ordering,
                get: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(old, new, set, get)
            }

            pub fn fetch_update(
                &self,
                set: Ordering,
                get: Ordering,
                mut new: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(get);
                while let Err(found) = self.compare_exchange(old, new(old).ok_or(old)?, set, get) {
                    old = found;
                }
                Ok(old)
            }
        }
    };
}

atomic!(AtomicBool, bool, |word| word != 0, swap fetch_or fetch_and);
atomic!(AtomicU8, u8, |word| word as u8, swap fetch_or fetch_and);
atomic!(AtomicU32, u32, |word| word, swap fetch_or fetch_and fetch_add fetch_sub fetch_max);
