//! A device's register.
//!
//! Invariant: only an architecture's drivers make a [`Register`], which names a register
//! of that width in a device that never writes to memory.
#![expect(unsafe_code, reason = "memory-mapped registers")]

use core::marker::PhantomData;
use core::ptr::with_exposed_provenance_mut;

#[derive(Clone, Copy)]
pub(crate) struct Register<T>(pub(crate) usize, PhantomData<T>);

impl<T> Register<T> {
    pub(crate) const fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    /// Number `index` of the copies of this register, which are `stride` bytes apart.
    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) const fn nth(self, index: usize, stride: usize) -> Self {
        Self::at(self.0 + index * stride)
    }

    pub(crate) fn read(self) -> T {
        // SAFETY: the address is a register of this width, in a device that never writes to memory.
        unsafe { with_exposed_provenance_mut::<T>(self.0).read_volatile() }
    }

    pub(crate) fn write(self, value: T) {
        // SAFETY: the address is a register of this width, in a device that never writes to memory.
        unsafe { with_exposed_provenance_mut::<T>(self.0).write_volatile(value) }
    }
}
