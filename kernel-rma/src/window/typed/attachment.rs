//! Memory that is attached to a dynamic window.
//!
//! Invariant: an attachment's memory was given for good, and is open until its own `detach`, since
//! it borrows the window that could close it otherwise.
#![expect(unsafe_code, reason = "hands memory to a window and takes it back")]

use core::mem;

use super::{Owned, View, Window};
use crate::hal::Device;
use crate::region::Exposed;
use crate::window::RawWindow;
use crate::{NotRegistered, Plain, Result};

/// Elements that members can access by their address. If this is dropped, they stay attached until
/// the window is freed, and never come back.
#[must_use = "dropped memory never comes back"]
pub struct Attachment<'w, D: Device, T> {
    window: &'w RawWindow<D>,
    memory: Owned<T>,
}

impl<D: Device, T: Plain> Window<D, T> {
    /// Opens `memory` to the members of a dynamic window. It takes a slot of the region table.
    pub fn attach(
        &self,
        memory: &'static mut [T],
    ) -> Result<Attachment<'_, D, T>, NotRegistered<T>> {
        let (window, memory) = (&self.raw, Owned::new(memory));
        // An empty slice's address may be another's too, so it is left out of the window.
        // SAFETY: the module's invariant.
        match if memory.0.is_empty() { Ok(()) } else { unsafe { window.attach(memory.0) } } {
            Ok(()) => Ok(Attachment { window, memory }),
            // SAFETY: nothing has been opened.
            Err(error) => Err(NotRegistered { error, memory: unsafe { memory.into_slice() } }),
        }
    }
}

impl<D: Device, T: Plain> Attachment<'_, D, T> {
    /// The address of element `index`, which members name it by.
    #[inline]
    pub fn address(&self, index: usize) -> usize {
        self.memory.0.addr().get().saturating_add(index.saturating_mul(size_of::<T>()))
    }

    /// Its elements.
    #[inline]
    pub fn local(&self) -> View<'_, T> {
        // SAFETY: the module's invariant.
        View::new(unsafe { Exposed::new(self.memory.0.as_ptr().cast(), self.memory.0.len()) })
    }

    /// Closes the memory and gives it back, which leaves this empty. Later accesses are `OutOfRange`.
    pub fn detach(&mut self) -> Result<&'static mut [T]> {
        if !self.memory.0.is_empty() {
            self.window.detach(self.address(0) as u64)?;
        }
        // SAFETY: it has been closed.
        Ok(unsafe { mem::replace(&mut self.memory, Owned::new(&mut [])).into_slice() })
    }
}
