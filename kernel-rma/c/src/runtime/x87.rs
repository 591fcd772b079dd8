//! Sums and products of `long double` by the x87 unit.
//!
//! Linux sets the unit to 64-bit precision and rounding to nearest, as the software has them.
#![expect(unsafe_code, reason = "inline assembly on a kernel's pointers")]

use core::arch::asm;

/// The bytes from one number to the next. The instructions touch the first ten.
const SIZE: usize = 16;

/// Defines a kernel over elements of `$numbers` numbers each.
macro_rules! kernel {
    ($(#[$doc:meta])* $name:ident, $numbers:literal, $instruction:literal) => {
        $(#[$doc])*
        ///
        /// # Safety
        /// Both pointers lead to `count` elements.
        pub(super) unsafe fn $name(_: usize, target: *mut u8, source: *const u8, count: usize) {
            for offset in (0..count * $numbers).map(|index| index * SIZE) {
                // SAFETY: the caller has promised a number at each address. The unit's registers are
                // all given up, and its stack is left empty.
                unsafe {
                    asm!(
                        "fld tbyte ptr [{source}]",
                        "fld tbyte ptr [{target}]",
                        $instruction,
                        "fstp tbyte ptr [{target}]",
                        source = in(reg) source.add(offset),
                        target = in(reg) target.add(offset),
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
            }
        }
    };
}

kernel!(
    /// Adds real numbers.
    sum, 1, "faddp st(1), st"
);
kernel!(
    /// Multiplies real numbers.
    product, 1, "fmulp st(1), st"
);
kernel!(
    /// Adds complex numbers.
    complex_sum, 2, "faddp st(1), st"
);
