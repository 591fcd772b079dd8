//! Memory that a device or a peer may write at any time.
//!
//! Invariant: an `Exposed` names bytes that are valid for its lifetime and may hold anything. No
//! reference ever covers them: every access is a copy. An aligned word is copied in one access, a
//! write is ordered after earlier accesses and a read before later ones, so a word serves as a flag.
#![expect(unsafe_code, reason = "copies through raw pointers")]

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use kernel_rma_hal::atomic::{AtomicU32, Ordering, fence};

use crate::hal::Mapping;
use crate::{ErrorKind, Rights, copy};

/// A range of such memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exposed<'a> {
    start: *mut u8,
    len: usize,
    valid: PhantomData<&'a ()>,
}

// SAFETY: the bytes are made to be shared, and the lifetime says how long they last.
unsafe impl Send for Exposed<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Exposed<'_> {}

impl Exposed<'_> {
    pub(crate) const EMPTY: Self = Self { start: ptr::dangling_mut(), len: 0, valid: PhantomData };

    /// Where the start and the length are in an entry that has this `base` bytes into it.
    #[cfg(feature = "inspect")]
    pub(super) const fn fields(base: usize) -> [crate::inspect::format::Field; 2] {
        use crate::inspect::field;
        [field!(Exposed<'static>, start, base), field!(Exposed<'static>, len, base)]
    }

    /// # Safety
    ///
    /// The module's invariant holds for these bytes, for as long as the result or a copy is used.
    #[inline]
    pub(crate) unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, valid: PhantomData }
    }

    #[inline]
    pub(crate) fn as_ptr(self) -> *mut u8 {
        self.start
    }

    pub(crate) fn as_non_null(self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(
            NonNull::new(self.start).unwrap_or(NonNull::dangling()),
            self.len,
        )
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// The `len` bytes from `offset`, if they all lie inside.
    #[inline]
    pub(crate) fn slice(self, offset: u64, len: u64) -> Result<Self, ErrorKind> {
        match (self.len as u64).checked_sub(offset) {
            Some(rest) if len <= rest => Ok(Self {
                start: self.start.wrapping_add(offset as usize),
                len: len as usize,
                ..self
            }),
            _ => Err(ErrorKind::OutOfRange),
        }
    }

    /// As [`slice`](Self::slice), counting in `T`s.
    #[inline]
    pub(crate) fn elements<T>(self, index: usize, len: usize) -> Result<Self, ErrorKind> {
        let bytes = |elements: usize| (elements as u64).saturating_mul(size_of::<T>() as u64);
        self.slice(bytes(index), bytes(len))
    }

    /// Up to `len` bytes from `offset`: as many as there are.
    #[inline]
    pub(crate) fn part(self, offset: usize, len: usize) -> Self {
        let offset = offset.min(self.len);
        Self { start: self.start.wrapping_add(offset), len: len.min(self.len - offset), ..self }
    }

    pub(crate) fn overlaps(self, other: Exposed<'_>) -> bool {
        let (a, b) = (self.start.addr(), other.start.addr());
        a.max(b) < (a + self.len).min(b + other.len)
    }

    /// Copies the first bytes out, as many as both sides have.
    #[inline]
    pub(crate) fn read(self, out: &mut [u8]) {
        let len = out.len().min(self.len);
        // SAFETY: both sides have `len` bytes, and no reference covers ours, so they are apart.
        unsafe {
            match len {
                8 if self.start.cast::<u64>().is_aligned() => {
                    out[..8].copy_from_slice(&load64(self.start.cast()).to_ne_bytes());
                }
                4 if self.start.cast::<u32>().is_aligned() => {
                    let word = AtomicU32::from_ptr(self.start.cast()).load(Ordering::Relaxed);
                    out[..4].copy_from_slice(&word.to_ne_bytes());
                }
                _ => copy::bytes(out.as_mut_ptr(), self.start, len),
            }
        }
        // Acquire: pairs with the fence in `write`, or with the device's own ordering.
        fence(Ordering::Acquire);
    }

    /// Copies into the first bytes, as many as both sides have.
    #[inline]
    pub(crate) fn write(self, data: &[u8]) {
        // Release: pairs with the fence in `read`.
        fence(Ordering::Release);
        let data = &data[..data.len().min(self.len)];
        // SAFETY: both sides have that many bytes, and no reference covers ours, so they are apart.
        unsafe {
            match (<[u8; 8]>::try_from(data), <[u8; 4]>::try_from(data)) {
                (Ok(word), _) if self.start.cast::<u64>().is_aligned() => {
                    store64(self.start.cast(), u64::from_ne_bytes(word));
                }
                (_, Ok(word)) if self.start.cast::<u32>().is_aligned() => {
                    AtomicU32::from_ptr(self.start.cast())
                        .store(u32::from_ne_bytes(word), Ordering::Relaxed);
                }
                _ => copy::bytes(self.start, data.as_ptr(), data.len()),
            }
        }
    }

    /// Copies from other exposed memory, which may overlap, as many bytes as both sides have.
    #[inline(always)]
    pub(crate) fn copy_from(self, source: Exposed<'_>) {
        match self.len.min(source.len) {
            8 => self.relay::<8>(source),
            4 => self.relay::<4>(source),
            len => {
                // Both fences: as in `write`, then as in `read`.
                fence(Ordering::Release);
                // SAFETY: both sides have `len` bytes.
                unsafe { copy::bytes(self.start, source.start, len) };
                fence(Ordering::Acquire);
            }
        }
    }

    #[inline]
    fn relay<const N: usize>(self, source: Exposed<'_>) {
        let mut word = [0; N];
        source.read(&mut word);
        self.write(&word);
    }
}

/// # Safety
///
/// `word` is aligned, exposed memory.
#[inline]
unsafe fn load64(word: *mut u64) -> u64 {
    // SAFETY: the caller's word.
    unsafe {
        core::cfg_select! {
            target_has_atomic = "64" => core::sync::atomic::AtomicU64::from_ptr(word).load(Ordering::Relaxed),
            _ => word.read_volatile(),
        }
    }
}

/// # Safety
///
/// `word` is aligned, exposed memory.
#[inline]
unsafe fn store64(word: *mut u64, value: u64) {
    // SAFETY: the caller's word.
    unsafe {
        core::cfg_select! {
            target_has_atomic = "64" => core::sync::atomic::AtomicU64::from_ptr(word).store(value, Ordering::Relaxed),
            _ => word.write_volatile(value),
        }
    }
}

/// A whole region as an access finds it, on this node or through a mapping.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a> {
    pub(crate) memory: Exposed<'a>,
    pub(crate) rights: Rights,
    /// The owner's lock, for [`Locked`](super::Locked).
    pub(crate) lock: &'a AtomicU32,
}

impl<'a> Target<'a> {
    /// # Safety
    ///
    /// The mapping stays valid for `'a`.
    #[inline]
    pub(crate) unsafe fn mapped(mapping: Mapping) -> Self {
        // SAFETY: a mapping is registered memory, and the caller vouches for how long.
        let memory = unsafe { Exposed::new(mapping.memory.as_ptr().cast(), mapping.memory.len()) };
        Self { memory, rights: mapping.rights, lock: mapping.lock }
    }

    /// The bytes that an access names, if the region has any of the rights in `need`.
    #[inline]
    pub(crate) fn claim(
        self,
        need: Rights,
        offset: u64,
        len: u64,
    ) -> Result<Exposed<'a>, ErrorKind> {
        if !self.rights.intersects(need) {
            return Err(ErrorKind::Denied);
        }
        self.memory.slice(offset, len)
    }

    /// As [`claim`](Self::claim), for `N` aligned words on which the CPU's atomics run.
    #[inline]
    pub(crate) fn atomic_words<const N: usize>(
        self,
        need: Rights,
        offset: u64,
    ) -> Result<&'a [AtomicU32; N], ErrorKind> {
        let words = self.claim(need, offset, 4 * N as u64)?.as_ptr().cast::<[AtomicU32; N]>();
        // SAFETY: the bytes are aligned, valid for `'a`, and may change under an atomic's reference.
        if words.is_aligned() { Ok(unsafe { &*words }) } else { Err(ErrorKind::Misaligned) }
    }
}
