//! Memory that a device, a peer or another thread may write at any time.
//!
//! An [`Exposed`] names bytes that are valid for its lifetime and may hold anything. No reference
//! covers them: every access is a copy. An aligned word is copied in one access, a write is ordered
//! after earlier accesses and a read before later ones, so a word serves as a flag.
//!
//! Copies may race. Rust calls a race of plain accesses undefined, and one of atomics that differ in
//! size too, so neither is used here. Each access is an instruction in assembly, or is made by a
//! routine that the compiler cannot see into: see `copy::opaque`. A race gives a mix of the bytes.
#![expect(unsafe_code, reason = "copies through raw pointers")]

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use kernel_rma_hal::atomic::{AtomicU32, Ordering, fence};

use zerocopy::IntoBytes;

use crate::hal::Mapping;
use crate::{ErrorKind, Plain, Result, Rights, copy};

/// A range of memory that others may write at any time, so that every access to it is a copy.
#[derive(Clone, Copy, Debug)]
pub struct Exposed<'a> {
    start: *mut u8,
    len: usize,
    valid: PhantomData<&'a ()>,
}

// SAFETY: the bytes are made to be shared, and the lifetime says how long they last.
unsafe impl Send for Exposed<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Exposed<'_> {}

impl<'a> From<&'a mut [u8]> for Exposed<'a> {
    #[inline]
    fn from(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), valid: PhantomData }
    }
}

impl<'a> Exposed<'a> {
    /// The bytes as an atomic, if they are an aligned word of 32 bits.
    #[cfg(target_has_atomic = "32")]
    #[inline]
    pub(crate) fn as_atomic_u32(self) -> Option<&'a AtomicU32> {
        let word =
            Some(self.start.cast::<u32>()).filter(|word| self.len == 4 && word.is_aligned())?;
        // SAFETY: the word is aligned and valid for `'a`, and no other kind of reference covers it.
        Some(unsafe { AtomicU32::from_ptr(word) })
    }

    /// The bytes as an atomic, if they are an aligned word of 64 bits.
    #[cfg(target_has_atomic = "64")]
    #[inline]
    pub(crate) fn as_atomic_u64(self) -> Option<&'a core::sync::atomic::AtomicU64> {
        let word =
            Some(self.start.cast::<u64>()).filter(|word| self.len == 8 && word.is_aligned())?;
        // SAFETY: the word is aligned and valid for `'a`, and no other kind of reference covers it.
        Some(unsafe { core::sync::atomic::AtomicU64::from_ptr(word) })
    }
}

impl Exposed<'_> {
    pub(crate) const EMPTY: Self = Self { start: ptr::dangling_mut(), len: 0, valid: PhantomData };

    /// Where the start and the length are in an entry that has this `base` bytes into it.
    #[cfg(feature = "inspect")]
    pub(super) const fn fields(base: usize) -> [crate::inspect::format::Field; 2] {
        use crate::inspect::field;
        [field!(Exposed<'static>, start, base), field!(Exposed<'static>, len, base)]
    }

    /// The `len` bytes from `start`.
    ///
    /// # Safety
    ///
    /// For as long as the result or a copy is used, the bytes are valid, may be given any values, and
    /// are covered by no reference but to atomics. As the source of an operation they are only read.
    #[inline]
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, valid: PhantomData }
    }

    /// # Safety
    ///
    /// As for [`new`](Self::new), of the elements' bytes.
    #[inline]
    pub(crate) unsafe fn of<T>(elements: NonNull<[T]>) -> Self {
        let (start, len) = (elements.as_ptr().cast(), elements.len() * size_of::<T>());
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

    /// The bytes, if they are an aligned word of `N`, which is 4 or 8. It is one load, with no fence.
    #[inline(always)]
    pub(crate) fn word<const N: usize>(self) -> Option<[u8; N]> {
        // SAFETY: each arm reads a word that it has found to be all the bytes, and aligned.
        unsafe {
            match N {
                _ if self.len != N || !self.start.addr().is_multiple_of(N) => None,
                8 => u64::load(self.start).as_bytes().try_into().ok(),
                4 => u32::load(self.start).as_bytes().try_into().ok(),
                _ => None,
            }
        }
    }

    /// Copies the first bytes out, as many as both sides have.
    #[cfg_attr(not(optimize_for_size), inline)]
    #[cfg_attr(optimize_for_size, inline(never))]
    pub(crate) fn read(self, out: &mut [u8]) {
        let len = out.len().min(self.len);
        // SAFETY: both sides have `len` bytes, and no reference covers ours, so they are apart.
        unsafe {
            match len {
                8 if self.start.cast::<u64>().is_aligned() => {
                    out[..8].copy_from_slice(&u64::load(self.start).to_ne_bytes());
                }
                4 if self.start.cast::<u32>().is_aligned() => {
                    out[..4].copy_from_slice(&u32::load(self.start).to_ne_bytes());
                }
                _ => copy::bytes(out.as_mut_ptr(), self.start, len),
            }
        }
        // Acquire: pairs with the fence in `write`, or with the device's own ordering.
        fence(Ordering::Acquire);
    }

    /// Copies into the first bytes, as many as both sides have.
    #[cfg_attr(not(optimize_for_size), inline)]
    #[cfg_attr(optimize_for_size, inline(never))]
    pub(crate) fn write(self, data: &[u8]) {
        // Release: pairs with the fence in `read`.
        fence(Ordering::Release);
        let data = &data[..data.len().min(self.len)];
        // SAFETY: both sides have that many bytes, and no reference covers ours, so they are apart.
        unsafe {
            match (<[u8; 8]>::try_from(data), <[u8; 4]>::try_from(data)) {
                (Ok(word), _) if self.start.cast::<u64>().is_aligned() => {
                    u64::from_ne_bytes(word).store(self.start);
                }
                (_, Ok(word)) if self.start.cast::<u32>().is_aligned() => {
                    u32::from_ne_bytes(word).store(self.start);
                }
                _ => copy::bytes(self.start, data.as_ptr(), data.len()),
            }
        }
    }

    /// Copies elements out, from `index` on. This and [`write_at`](Self::write_at) are what a program
    /// calls itself. They use no `memcpy`, in which a thread sanitizer would report a race.
    #[inline]
    pub(crate) fn read_at<T: Plain>(self, index: usize, out: &mut [T]) -> Result {
        let memory = self.elements::<T>(index, out.len())?;
        if let 4 | 8 = memory.len {
            memory.read(out.as_mut_bytes());
        } else {
            // SAFETY: both sides have that many bytes, and any bytes are a `T`.
            unsafe { copy_units(out.as_mut_ptr().cast(), memory.start, memory.len) };
            // Acquire: as in `read`.
            fence(Ordering::Acquire);
        }
        Ok(())
    }

    /// Copies elements in, from `index` on.
    #[inline]
    pub(crate) fn write_at<T: Plain>(self, index: usize, data: &[T]) -> Result {
        let memory = self.elements::<T>(index, data.len())?;
        if let 4 | 8 = memory.len {
            memory.write(data.as_bytes());
        } else {
            // Release: as in `write`.
            fence(Ordering::Release);
            // SAFETY: both sides have that many bytes, and a `T` has no padding.
            unsafe { copy_units(memory.start, data.as_ptr().cast(), memory.len) };
        }
        Ok(())
    }

    /// Copies from other exposed memory, which may overlap, as many bytes as both sides have.
    #[inline(always)]
    pub fn copy_from(self, source: Exposed<'_>) {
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

/// What one instruction loads or stores.
pub(crate) trait Unit: Copy {
    /// # Safety
    /// `at` is readable for a unit, and aligned for it.
    unsafe fn load(at: *const u8) -> Self;
    /// # Safety
    /// `at` is writable for a unit, and aligned for it.
    unsafe fn store(self, at: *mut u8);
}

/// Implements [`Unit`] by two instructions, or by an atomic where the instructions are not known.
macro_rules! units {
    ($($unit:ty: $class:ident $load:literal $store:literal;)*) => {$(
        impl Unit for $unit {
            #[inline(always)]
            unsafe fn load(at: *const u8) -> Self {
                let value;
                // SAFETY: the instruction only reads the unit, which the caller says is readable.
                unsafe { core::arch::asm!($load, v = lateout($class) value, p = in(reg) at, options(nostack, preserves_flags, readonly)) };
                value
            }

            #[inline(always)]
            unsafe fn store(self, at: *mut u8) {
                // SAFETY: the instruction only writes the unit, which the caller says is writable.
                unsafe { core::arch::asm!($store, v = in($class) self, p = in(reg) at, options(nostack, preserves_flags)) };
            }
        }
    )*};
    ($($unit:ty as $atomic:ident;)*) => {$(
        impl Unit for $unit {
            unsafe fn load(at: *const u8) -> Self {
                // SAFETY: the caller says that the unit is aligned and readable.
                unsafe { core::sync::atomic::$atomic::from_ptr(at.cast_mut().cast()) }.load(Ordering::Relaxed)
            }

            unsafe fn store(self, at: *mut u8) {
                // SAFETY: the caller says that the unit is aligned and writable.
                unsafe { core::sync::atomic::$atomic::from_ptr(at.cast()) }.store(self, Ordering::Relaxed);
            }
        }
    )*};
}

core::cfg_select! {
    all(target_arch = "x86_64", not(miri)) => {
        units! {
            u8: reg_byte "mov {v}, [{p}]" "mov [{p}], {v}";
            u32: reg "mov {v:e}, [{p}]" "mov [{p}], {v:e}";
            u64: reg "mov {v}, [{p}]" "mov [{p}], {v}";
        }
    }
    all(target_arch = "aarch64", not(miri)) => {
        units! {
            u8: reg "ldrb {v:w}, [{p}]" "strb {v:w}, [{p}]";
            u32: reg "ldr {v:w}, [{p}]" "str {v:w}, [{p}]";
            u64: reg "ldr {v}, [{p}]" "str {v}, [{p}]";
        }
    }
    all(target_arch = "arm", not(miri)) => {
        units! {
            u8: reg "ldrb {v}, [{p}]" "strb {v}, [{p}]";
            u32: reg "ldr {v}, [{p}]" "str {v}, [{p}]";
        }
    }
    all(any(target_arch = "riscv32", target_arch = "riscv64"), not(miri)) => {
        units! {
            u8: reg "lbu {v}, 0({p})" "sb {v}, 0({p})";
            u32: reg "lw {v}, 0({p})" "sw {v}, 0({p})";
        }
        #[cfg(target_pointer_width = "64")]
        units! { u64: reg "ld {v}, 0({p})" "sd {v}, 0({p})"; }
    }
    _ => {
        units! { u8 as AtomicU8; u32 as AtomicU32; }
        #[cfg(target_pointer_width = "64")]
        units! { u64 as AtomicU64; }
    }
}

/// A 32-bit CPU takes two accesses.
#[cfg(not(target_pointer_width = "64"))]
impl Unit for u64 {
    #[inline(always)]
    unsafe fn load(at: *const u8) -> Self {
        // SAFETY: both halves of a readable, aligned unit are so too.
        zerocopy::transmute!(unsafe { [u32::load(at), u32::load(at.add(4))] })
    }

    #[inline(always)]
    unsafe fn store(self, at: *mut u8) {
        let [first, second]: [u32; 2] = zerocopy::transmute!(self);
        // SAFETY: both halves of a writable, aligned unit are so too.
        unsafe { _ = (first.store(at), second.store(at.add(4))) };
    }
}

/// Copies in the largest units that the alignment of both sides allows.
///
/// # Safety
/// `len` bytes are writable at `to` and readable at `from`, and the two do not overlap.
unsafe fn copy_units(to: *mut u8, from: *const u8, len: usize) {
    /// Copies `N` units, and gives their size.
    #[inline(always)]
    unsafe fn step<U: Unit, const N: usize>(to: *mut u8, from: *const u8) -> usize {
        for at in (0..N).map(|index| index * size_of::<U>()) {
            // SAFETY: the caller has found `N` units on each side, aligned as the CPU needs.
            unsafe { U::load(from.add(at)).store(to.add(at)) };
        }
        N * size_of::<U>()
    }

    let mut done = 0;
    while done < len {
        let (to, from) = (to.wrapping_add(done), from.wrapping_add(done));
        // x86-64 takes a unit at any address.
        let any = cfg!(all(target_arch = "x86_64", not(miri)));
        let address = if any { 0 } else { to.addr() | from.addr() };
        // SAFETY: each arm checks that its units fit in what is left, and that they are aligned.
        done += unsafe {
            match (len - done, address % 8) {
                (64.., 0) => step::<u64, 8>(to, from),
                (8.., 0) => step::<u64, 1>(to, from),
                (4.., 0 | 4) => step::<u32, 1>(to, from),
                _ => step::<u8, 1>(to, from),
            }
        };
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
