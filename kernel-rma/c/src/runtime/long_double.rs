//! C's `long double`, its complex numbers and its pairs. Rust has no such type, so `rustc_apfloat`
//! does the arithmetic, with the processor's rounding, except where the x87 unit does.
#![expect(unsafe_code, reason = "kernels take raw pointers")]

use core::cmp::Ordering;
use core::mem::offset_of;

use kernel_rma::reduce::{CustomType, Function, Op};
use rustc_apfloat::Float as _;
#[cfg(feature = "mpi")]
use rustc_apfloat::ieee::Quad;

cfg_select! {
    target_arch = "x86_64" => {
        type Float = rustc_apfloat::ieee::X87DoubleExtended;
        type Bits = u128;
    }
    any(target_arch = "aarch64", target_arch = "riscv32", target_arch = "riscv64") => {
        type Float = rustc_apfloat::ieee::Quad;
        type Bits = u128;
    }
    target_arch = "arm" => {
        type Float = rustc_apfloat::ieee::Double;
        type Bits = u64;
    }
    // On ppc64le the system's C compiler decides, and `cargo xtask install` asks it.
    all(target_arch = "powerpc64", target_endian = "little", feature = "ieee-long-double") => {
        type Float = rustc_apfloat::ieee::Quad;
        type Bits = u128;
    }
    all(target_arch = "powerpc64", target_endian = "little") => {
        type Float = rustc_apfloat::ppc::DoubleDouble;
        type Bits = u128;
    }
    _ => {
        compile_error!("the format of `long double` on this processor is not known");
    }
}

/// `long double`
#[derive(Clone, Copy)]
#[repr(C)]
// There C aligns it to 16 bytes, and Rust a `u128` to 8.
#[cfg_attr(target_arch = "riscv32", repr(align(16)))]
pub struct LongDouble(Bits);

/// `long double _Complex`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex([LongDouble; 2]);

/// A `long double` and an `int`.
#[repr(C)]
pub struct Pair {
    value: LongDouble,
    index: i32,
}

/// A pair without the padding at its end, which a kernel must not touch.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct BarePair(Bits, i32);

/// The number of [`LongDouble`] among the added types.
pub const REAL: u8 = 0;
/// That of [`Complex`].
pub const COMPLEX: u8 = 1;
/// That of [`Pair`].
pub const PAIR: u8 = 2;

impl LongDouble {
    fn get(self) -> Float {
        // The six bytes above an x87 number hold anything.
        Float::from_bits((self.0 & Bits::MAX >> (Bits::BITS as usize - Float::BITS)) as _)
    }

    fn of(value: Float) -> Self {
        Self(value.to_bits() as _)
    }

    fn sum(self, other: Self) -> Self {
        Self::of((self.get() + other.get()).value)
    }

    fn product(self, other: Self) -> Self {
        Self::of((self.get() * other.get()).value)
    }

    /// Whether this is further than `other` in a direction. Any number is further than a NaN.
    fn beats(self, other: Self, direction: Ordering) -> bool {
        let (this, other) = (self.get(), other.get());
        this.partial_cmp(&other) == Some(direction) || other.is_nan() && !this.is_nan()
    }
}

#[cfg(feature = "mpi")]
impl LongDouble {
    cfg_select! {
        all(target_arch = "powerpc64", not(feature = "ieee-long-double")) => {
            /// The bits of the nearest number in IEEE's 128-bit format.
            pub fn to_quad(bits: u128) -> u128 {
                use rustc_apfloat::ieee::Double;
                let part = |bits: u64| converted::<_, Quad>(Double::from_bits(bits.into()));
                (part(bits as u64) + part((bits >> 64) as u64)).value.to_bits()
            }

            /// The reverse of [`to_quad`](Self::to_quad).
            pub fn from_quad(bits: u128) -> u128 {
                use rustc_apfloat::ieee::Double;
                let whole = Quad::from_bits(bits);
                let high: Double = converted(whole);
                let rest = (whole - converted::<_, Quad>(high)).value;
                let low = if high.is_finite() { converted::<_, Double>(rest).to_bits() } else { 0 };
                high.to_bits() | low << 64
            }
        }
        _ => {
            /// The bits of the nearest number in IEEE's 128-bit format.
            pub fn to_quad(bits: u128) -> u128 {
                converted::<_, Quad>(Self(bits as _).get()).to_bits()
            }

            /// The reverse of [`to_quad`](Self::to_quad).
            pub fn from_quad(bits: u128) -> u128 {
                converted::<_, Float>(Quad::from_bits(bits)).to_bits()
            }
        }
    }
}

#[cfg(feature = "mpi")]
fn converted<F: rustc_apfloat::FloatConvert<T>, T: rustc_apfloat::Float>(value: F) -> T {
    value.convert(&mut false).value
}

fn complex_product(Complex([a, b]): Complex, Complex([c, d]): Complex) -> Complex {
    let minus_bd = LongDouble::of(-b.product(d).get());
    Complex([a.product(c).sum(minus_bd), a.product(d).sum(b.product(c))])
}

fn located(a: BarePair, b: BarePair, direction: Ordering) -> BarePair {
    let (x, y) = (LongDouble(a.0), LongDouble(b.0));
    if x.beats(y, direction) || !y.beats(x, direction) && a.1 < b.1 { a } else { b }
}

/// The kernel of a function of two `$data`, which are the beginnings of elements of `$element`.
macro_rules! kernel {
    ($element:ty, $data:ty, $combine:expr) => {{
        unsafe fn each(_: usize, target: *mut u8, source: *const u8, count: usize) {
            let combine: fn($data, $data) -> $data = $combine;
            for offset in (0..count).map(|index| index * size_of::<$element>()) {
                // SAFETY: a kernel's pointers lead to `count` elements, and any bytes are a value.
                unsafe {
                    let (to, from) = (target.add(offset).cast::<$data>(), source.add(offset));
                    let left = from.cast::<$data>().read_unaligned();
                    to.write_unaligned(combine(left, to.read_unaligned()));
                }
            }
        }
        Some((each as Function, 0))
    }};
}

/// The x87 unit's kernel where a program may use that unit, and otherwise the one in software.
macro_rules! x87_or {
    ($name:ident, $software:expr) => {
        cfg_select! {
            all(target_arch = "x86_64", target_os = "linux") => Some((super::x87::$name as Function, 0)),
            _ => $software,
        }
    };
}

fn real_kernels(op: Op) -> Option<(Function, usize)> {
    use Ordering::{Greater, Less};
    type T = LongDouble;
    match op {
        Op::Sum => x87_or!(sum, kernel!(T, T, T::sum)),
        Op::Product => x87_or!(product, kernel!(T, T, T::product)),
        Op::Min => kernel!(T, T, |a, b| if a.beats(b, Less) { a } else { b }),
        Op::Max => kernel!(T, T, |a, b| if a.beats(b, Greater) { a } else { b }),
        _ => None,
    }
}

fn complex_kernels(op: Op) -> Option<(Function, usize)> {
    type T = Complex;
    match op {
        Op::Sum => x87_or!(
            complex_sum,
            kernel!(T, T, |a, b| Complex([a.0[0].sum(b.0[0]), a.0[1].sum(b.0[1])]))
        ),
        Op::Product => kernel!(T, T, complex_product),
        _ => None,
    }
}

fn pair_kernels(op: Op) -> Option<(Function, usize)> {
    match op {
        Op::MinLoc => kernel!(Pair, BarePair, |a, b| located(a, b, Ordering::Less)),
        Op::MaxLoc => kernel!(Pair, BarePair, |a, b| located(a, b, Ordering::Greater)),
        _ => None,
    }
}

/// The type with this number, as the core knows it.
pub fn added(number: u8) -> kernel_rma::Result<CustomType> {
    const { assert!(offset_of!(Pair, value) == 0 && offset_of!(Pair, index) == size_of::<Bits>()) };
    let align = align_of::<LongDouble>();
    let tail = (size_of::<Pair>() - size_of::<BarePair>()) as u8;
    // SAFETY: each kernel steps by that size, takes any bytes, and leaves a pair's end alone.
    unsafe {
        match number {
            REAL => CustomType::new(REAL, size_of::<LongDouble>(), align, real_kernels),
            COMPLEX => CustomType::new(COMPLEX, size_of::<Complex>(), align, complex_kernels),
            _ => CustomType::new(PAIR, size_of::<Pair>(), align, pair_kernels)?
                .with_padding(0..0, tail),
        }
    }
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::Float;
    use rustc_apfloat::ppc::DoubleDouble;

    /// IBM's format is two doubles, of which the larger comes first in memory.
    #[test]
    fn a_double_double_is_laid_out_as_on_ppc64le() {
        let bytes = |pair: [f64; 2]| pair.map(f64::to_le_bytes).concat();
        let read =
            |pair| DoubleDouble::from_bits(u128::from_le_bytes(bytes(pair).try_into().unwrap()));
        let tiny = 1.0 / (1u128 << 120) as f64;
        let sum = (read([tiny, 0.0]) + read([3.0, 0.0])).value;
        assert_eq!(sum.to_bits().to_le_bytes()[..], bytes([3.0, tiny]));
        assert!(sum > read([3.0, 0.0]));
    }
}
