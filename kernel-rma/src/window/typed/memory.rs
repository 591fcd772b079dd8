//! Handing memory to a window, and taking it back.
#![expect(unsafe_code, reason = "opens a buffer to the window's members")]

use core::num::NonZero;

use super::closing::PendingCloses;
use super::lent::Lent;
use super::{View, Window};
use crate::group::Group;
use crate::hal::Device;
use crate::region::Exposed;
use crate::window::RawWindow;
use crate::{Arena, Buffer, ErrorKind, NotRegistered, Plain, Result, WithSlice};

impl<D: Device, T: Plain> Window<D, T> {
    const UNIT: u32 = {
        assert!(size_of::<T>() > 0, "a window's elements need a size");
        assert!(size_of::<T>() <= u32::MAX as usize, "a displacement unit has 32 bits");
        size_of::<T>() as u32
    };

    /// Takes `len` zeroed elements from `arena` on this member, until the window is freed. If any
    /// member has too little, none keeps any.
    pub fn allocate(group: Group<D>, arena: &mut Arena, len: usize) -> Result<Self> {
        let mut memory = Lent::none();
        let bytes = memory.allocate(arena, len).map(|_| memory.bytes());
        // SAFETY: `memory` is taken back only after `free`, or after a failure that has closed it.
        match unsafe { RawWindow::fixed(group, bytes, Self::UNIT) } {
            Ok(raw) => Ok(Self::over(raw, memory)),
            Err(failure) => Err(memory.recover(failure).0),
        }
    }

    /// Makes a window of `memory`, which keeps its contents and comes back from `free`, or with the
    /// error. Only a time-out can keep it.
    pub fn new(
        group: Group<D>,
        memory: impl Into<Buffer<T>>,
    ) -> Result<WithSlice<Self>, NotRegistered<T>> {
        let memory = Lent::new(memory);
        let bytes = memory.bytes();
        // SAFETY: `memory` is taken back only after `free`, or after a failure that has closed it.
        match unsafe { RawWindow::fixed(group, Ok(bytes), Self::UNIT) } {
            Ok(raw) => Ok(WithSlice(Self::over(raw, memory))),
            Err(failure) => Err(memory.refuse(failure)),
        }
    }

    /// As [`allocate`](Self::allocate), in one block from rank 0's arena that every member can load
    /// and store through [`shared`](Self::shared). Rank 0 gets all of it back from `free`.
    ///
    /// # Errors
    /// `NotMapped` unless all members are in one domain.
    pub fn allocate_shared(group: Group<D>, arena: &mut Arena, len: usize) -> Result<Self> {
        let mut memory = Lent::none();
        let provide = |total: usize| {
            memory.allocate(arena, total.div_ceil(size_of::<T>())).map(|_| memory.bytes())
        };
        let bytes = len.checked_mul(size_of::<T>()).ok_or(ErrorKind::Overflow.into());
        // SAFETY: `memory` is taken back only after `free`, or after a failure that has closed it.
        match unsafe { RawWindow::shared(group, bytes, Self::UNIT, NonZero::<usize>::MIN, provide) }
        {
            Ok(raw) => Ok(Self::over(raw, memory)),
            Err(failure) => Err(memory.recover(failure).0),
        }
    }

    /// Makes a window with no memory, to which members [`attach`](Self::attach) some. Its accesses
    /// name an [address](Attachment::address) in place of an index.
    pub fn dynamic(group: Group<D>) -> Result<Self> {
        Ok(Self::over(RawWindow::create_dynamic(group)?, Lent::none()))
    }

    fn over(raw: RawWindow<D>, memory: Lent<T>) -> Self {
        let _checked = Self::UNIT;
        Self { raw, memory, pending: PendingCloses::new() }
    }

    /// Waits until all members have entered, closes the window, and gives this member's elements with
    /// their last values. Allocated ones go back to their arena when that buffer is dropped. It
    /// leaves the window stale.
    pub fn free(&mut self) -> Result<Buffer<T>> {
        self.pending.clear(&self.raw)?;
        self.raw.free().map(|()| self.memory.take_back())
    }

    /// Opens `memory` to the members of a dynamic window. It takes a slot of the region table. A
    /// [`Buffer`] becomes the caller's slice for good, and does not return to its arena.
    pub fn attach(
        &self,
        memory: impl Into<Buffer<T>>,
    ) -> Result<Attachment<'_, D, T>, NotRegistered<T>> {
        let (window, mut memory) = (&self.raw, Lent::new(memory));
        let bytes = memory.bytes();
        // An empty slice's address may be another's too, so it is left out of the window.
        // SAFETY: `memory` is taken back only after its `detach`, or if this opens nothing.
        match if bytes.is_empty() { Ok(()) } else { unsafe { window.attach(bytes) } } {
            Ok(()) => Ok(Attachment { window, memory }),
            Err(error) => Err(NotRegistered { error, memory: memory.take_back().leak() }),
        }
    }
}

impl<D: Device, T: Plain> WithSlice<Window<D, T>> {
    /// As [`Window::free`], and gives the slice back.
    pub fn free(&mut self) -> Result<&'static mut [T]> {
        self.0.free().map(Buffer::leak)
    }
}

/// Elements that members can access by their address. If this is dropped, they stay attached until
/// the window is freed, and never come back.
#[must_use = "dropped memory never comes back"]
pub struct Attachment<'w, D: Device, T> {
    window: &'w RawWindow<D>,
    memory: Lent<T>,
}

impl<D: Device, T: Plain> Attachment<'_, D, T> {
    /// The address of element `index`, which members name it by.
    #[inline]
    pub fn address(&self, index: usize) -> usize {
        self.memory.bytes().addr().get().saturating_add(index.saturating_mul(size_of::<T>()))
    }

    /// Its elements.
    #[inline]
    pub fn local(&self) -> View<'_, T> {
        let bytes = self.memory.bytes();
        // SAFETY: no reference covers lent memory, and `detach` needs the borrow to have ended.
        View::new(unsafe { Exposed::new(bytes.as_ptr().cast(), bytes.len()) })
    }

    /// Closes the memory and gives it back, which leaves this empty. Later accesses are `OutOfRange`.
    pub fn detach(&mut self) -> Result<&'static mut [T]> {
        if !self.memory.bytes().is_empty() {
            self.window.detach(self.address(0) as u64)?;
        }
        Ok(self.memory.take_back().leak())
    }
}
