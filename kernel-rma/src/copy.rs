//! Copying contiguous bytes, and strided rows of them.
//!
//! On x86-64, the C library moves a few kilobytes or more with `rep movsb`, which on some CPUs is
//! twenty times slower if the target lies just past the source within a page. That is where rings and
//! windows lie against `malloc`'s blocks, so lengths that fit the caches take a loop of our own.
//!
//! Invariant: a copy touches only the bytes that it is given, and forms no reference to them.
#![expect(unsafe_code, reason = "copies through raw pointers")]

use core::ffi::c_void;
use core::ptr;

/// Hides from the compiler which routine a function pointer leads to.
///
/// Another thread may be writing the bytes that a copy or a reduction touches, and Rust calls that
/// undefined for plain accesses. After this the compiler has to allow for any machine code, such as a
/// routine of atomic accesses. It can assume nothing of the memory, and the CPU gives a mix of the
/// bytes.
#[inline(always)]
pub(crate) fn opaque<F: Copy>(function: F) -> F {
    const { assert!(size_of::<F>() == size_of::<*const ()>()) };
    // SAFETY: `F` has the size of a pointer, and the assembly is a comment, so its bits stay the same.
    #[cfg(not(miri))]
    let function = unsafe {
        let mut address: *const () = core::mem::transmute_copy(&function);
        #[expect(clippy::pointers_in_nomem_asm_block, reason = "nothing is accessed through it")]
        {
            core::arch::asm!("/* {} */", inout(reg) address, options(pure, nomem, nostack, preserves_flags));
        }
        core::mem::transmute_copy(&address)
    };
    function
}

unsafe extern "C" {
    fn memmove(target: *mut c_void, source: *const c_void, len: usize) -> *mut c_void;
}

type Copier = unsafe fn(*mut u8, *const u8, usize);

/// As [`ptr::copy`], but other threads may access the bytes meanwhile.
///
/// # Safety
/// `len` bytes are writable at `target` and readable at `source`.
#[inline(always)]
pub(crate) unsafe fn bytes(target: *mut u8, source: *const u8, len: usize) {
    // SAFETY: the caller has promised `len` bytes on each side.
    unsafe {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if len >= avx2::LEAST {
            return opaque::<Copier>(avx2::long)(target, source, len);
        }
        if cfg!(target_os = "none") {
            opaque::<Copier>(by_memcpy)(target, source, len);
        } else {
            opaque(memmove as unsafe extern "C" fn(_, _, _) -> _)(
                target.cast(),
                source.cast(),
                len,
            );
        }
    }
}

/// As [`ptr::copy`], without linking `memmove`: in pieces that are no longer than the distance
/// between the two sides, and so do not overlap.
///
/// # Safety
/// As for [`bytes`].
#[inline(never)]
unsafe fn by_memcpy(target: *mut u8, source: *const u8, len: usize) {
    let distance = target.addr().abs_diff(source.addr());
    let mut left = if distance == 0 { 0 } else { len };
    while left > 0 {
        let piece = left.min(distance);
        let at = if target.addr() < source.addr() { len - left } else { left - piece };
        // SAFETY: the piece lies within `len`, and is no longer than the distance.
        unsafe { ptr::copy_nonoverlapping(source.add(at), target.add(at), piece) };
        left -= piece;
    }
}

/// How many rows there are, and the bytes from one to the next on each side.
#[derive(Clone, Copy)]
pub(crate) struct Strides {
    pub count: usize,
    pub target_stride: isize,
    pub source_stride: isize,
}

impl Strides {
    pub(crate) const ONE: Self = Self { count: 1, target_stride: 0, source_stride: 0 };

    /// Calls `row` with the start of each row.
    #[inline(always)]
    pub(crate) fn each(
        self,
        mut target: *mut u8,
        mut source: *const u8,
        mut row: impl FnMut(*mut u8, *const u8),
    ) {
        for _ in 0..self.count {
            row(target, source);
            target = target.wrapping_offset(self.target_stride);
            source = source.wrapping_offset(self.source_stride);
        }
    }
}

/// Copies rows of `len` bytes: with one or two moves each if they are short, else as [`bytes`].
///
/// # Safety
/// Every row is readable at `source` and writable at `target`.
#[inline]
pub(crate) unsafe fn strided(target: *mut u8, source: *const u8, len: usize, rows: Strides) {
    // SAFETY: the caller has promised these rows.
    unsafe { opaque(each_row as unsafe fn(_, _, _, _))(target, source, len, rows) }
}

/// Moves `N` to `2 * N` bytes, as their first and last `N`.
///
/// # Safety
/// As for [`short_or_long`].
#[inline(always)]
unsafe fn ends<const N: usize>(target: *mut u8, source: *const u8, len: usize) {
    // SAFETY: both moves lie within `len`, and an array of bytes needs no alignment.
    unsafe {
        let first = source.cast::<[u8; N]>().read();
        if len != N {
            target
                .add(len - N)
                .cast::<[u8; N]>()
                .write(source.add(len - N).cast::<[u8; N]>().read());
        }
        target.cast::<[u8; N]>().write(first);
    }
}

/// As [`bytes`], with no call for the usual short lengths.
///
/// # Safety
/// As for [`bytes`]. The caller has been called through [`opaque`].
#[inline(always)]
pub(crate) unsafe fn short_or_long(target: *mut u8, source: *const u8, len: usize) {
    // SAFETY: the caller has promised `len` bytes, and each arm moves that many.
    unsafe {
        match len {
            8 => ends::<8>(target, source, 8),
            9..=16 => ends::<8>(target, source, len),
            17..=32 => ends::<16>(target, source, len),
            4..8 => ends::<4>(target, source, len),
            _ => bytes(target, source, len),
        }
    }
}

/// # Safety
/// As for [`strided`].
unsafe fn each_row(target: *mut u8, source: *const u8, len: usize, rows: Strides) {
    // SAFETY: the caller has promised rows of `len` bytes, and each arm moves that many.
    unsafe {
        match if crate::FAST_PATHS { len } else { 0 } {
            8 => rows.each(target, source, |to, from| ends::<8>(to, from, 8)),
            4 => rows.each(target, source, |to, from| ends::<4>(to, from, 4)),
            16 => rows.each(target, source, |to, from| ends::<16>(to, from, 16)),
            9..16 => rows.each(target, source, |to, from| ends::<8>(to, from, len)),
            17..=32 => rows.each(target, source, |to, from| ends::<16>(to, from, len)),
            33..=64 => rows.each(target, source, |to, from| ends::<32>(to, from, len)),
            1 => rows.each(target, source, |to, from| ends::<1>(to, from, 1)),
            2 => rows.each(target, source, |to, from| ends::<2>(to, from, 2)),
            _ => rows.each(target, source, |to, from| bytes(to, from, len)),
        }
    }
}

/// A soft-float kernel target lacks `sse2`, and must leave the vector registers alone.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) mod avx2 {
    use core::arch::x86_64::__m256i;
    use core::mem::MaybeUninit;
    use core::ptr;

    cpufeatures::new!(cpu, "avx2");
    pub(crate) use cpu::get as detected;

    pub(super) const LEAST: usize = 1536;
    /// Beyond this the C library does better, with stores that pass the caches by.
    const MOST: usize = 4 << 20;
    const PAGE: usize = 4096;

    /// The bytes need not be initialised.
    type Strided = MaybeUninit<__m256i>;
    /// What one round moves.
    type Block = [Strided; 4];
    const BLOCK: usize = size_of::<Block>();

    /// # Safety
    /// As for [`bytes`](super::bytes), of at least [`LEAST`].
    #[inline(never)]
    pub(super) unsafe fn long(target: *mut u8, source: *const u8, len: usize) {
        // SAFETY: the caller has promised `len` bytes on each side, and AVX2 runs only where it was
        // detected.
        unsafe {
            if len <= MOST && target.addr().abs_diff(source.addr()) >= len && detected() {
                apart(target, source, len);
            } else {
                ptr::copy(source, target, len);
            }
        }
    }

    /// Moves the first and the last block, and the blocks between them at whole lines of the target.
    #[target_feature(enable = "avx2")]
    unsafe fn apart(target: *mut u8, source: *const u8, len: usize) {
        // SAFETY: every block lies within `len`.
        let block = |at: usize| unsafe {
            let (to, from) = (target.add(at).cast::<Strided>(), source.add(at).cast::<Strided>());
            let lanes = [0, 1, 2, 3].map(|lane| from.add(lane).read_unaligned());
            (0..).zip(lanes).for_each(|(lane, bits)| to.add(lane).write_unaligned(bits));
        };
        let first = target.addr().wrapping_neg() % 64;
        let starts = (0..(len - first) / BLOCK).map(|index| first + index * BLOCK);
        // A load waits for an earlier store with the same offset in its page, so it keeps ahead.
        if (1..PAGE / 4).contains(&(target.addr().wrapping_sub(source.addr()) % PAGE)) {
            block(len - BLOCK);
            starts.rev().for_each(block);
            block(0);
        } else {
            block(0);
            starts.for_each(block);
            block(len - BLOCK);
        }
    }
}

#[cfg(all(test, not(target_os = "none")))]
mod tests {
    use std::vec::Vec;

    #[test]
    fn a_copy_equals_that_of_a_slice_at_any_length_distance_and_overlap() {
        let pattern: Vec<u8> = (0..40_000u32).map(|i| (i * 31 + i / 251) as u8).collect();
        for len in [0, 1, 127, 1535, 1536, 1537, 1663, 4096, 8191] {
            for from in [10_000usize, 10_001, 10_033] {
                for shift in [-9000, -8192, -100, 0, 1, 16, 1536, 8192, 8208, 10_240, 12_321] {
                    let (mut expected, to) = (pattern.clone(), from.wrapping_add_signed(shift));
                    expected.copy_within(from..from + len, to);
                    for copy in [super::bytes, super::by_memcpy] {
                        let mut memory = pattern.clone();
                        let start = memory.as_mut_ptr();
                        // SAFETY: both ranges lie in the vector.
                        unsafe { copy(start.add(to), start.add(from), len) };
                        assert!(memory == expected, "{len} bytes from {from} to {to}");
                    }
                }
            }
        }
    }
}
