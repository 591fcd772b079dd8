//! Every operation on every type, against plain loops.

#![cfg(not(target_os = "none"))]

use kernel_rma::ErrorKind::{Misaligned, SizeMismatch, UndefinedOperation};
use kernel_rma::Result;
use kernel_rma::reduce::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use zerocopy::IntoBytes;

/// Checks each operation on `T`, which `plain` defines or, by giving `None`, leaves undefined.
fn check<T: Element + PartialEq + std::fmt::Debug>(
    values: impl Strategy<Value = T> + Clone,
    plain: impl Fn(Op, T, T, T) -> Option<T>,
) {
    use Op::*;
    let config =
        Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(24) };
    let lengths = prop_oneof![
        vec((values.clone(), values.clone()), 0..3),
        vec((values.clone(), values.clone()), 3..700)
    ];
    let test = |(scale, pairs, skew): (T, Vec<(T, T)>, usize)| {
        let (target, source): (Vec<T>, Vec<T>) = pairs.iter().copied().unzip();
        let logical = [LogicalAnd, LogicalOr, LogicalXor, BitAnd, BitOr, BitXor];
        let others = [Sum, Product, Min, Max, MinLoc, MaxLoc, Replace, NoOp, Op::scaled_sum(scale)];
        for op in logical.into_iter().chain(others) {
            let plain = |(target, source)| match op {
                Replace => Some(source),
                NoOp => Some(target),
                _ => plain(op, target, source, scale),
            };
            let (typed, tagged) = (Reduction::of::<T>(op), Reduction::new(op, T::TYPE));
            if plain((scale, scale)).is_none() {
                prop_assert_eq!(
                    [typed, tagged].map(|r| r.unwrap_err().kind()),
                    [UndefinedOperation; 2]
                );
                continue;
            }
            let expected: Vec<T> = pairs.iter().copied().filter_map(plain).collect();
            let (mut new, mut old) = (target.clone(), source.clone());
            typed?.fetch_apply(&mut new, &source, &mut old)?;
            prop_assert_eq!((&new, &old), (&expected, &target), "{:?}", op);

            let mut skewed = [&[9; 8][..skew], target.as_bytes(), &[9]].concat();
            tagged?.apply(&mut skewed[skew..][..size_of_val(&*target)], source.as_bytes())?;
            prop_assert_eq!(skewed, [&[9; 8][..skew], expected.as_bytes(), &[9]].concat());
        }
        Ok(())
    };
    TestRunner::new(config).run(&(values, lengths, 0..8usize), test).unwrap();
}

#[test]
fn integers_wrap_and_have_every_operation_but_the_located() {
    macro_rules! integers {
        ($($ty:ty)*) => {$(
            check(prop_oneof![any::<$ty>(), 0..2 as $ty], |op, t, s, scale| {
                let (wide_t, wide_s) = (i128::from(t), i128::from(s));
                Some(match op {
                    Op::Sum => (wide_t + wide_s) as $ty,
                    Op::Product => wide_t.wrapping_mul(wide_s) as $ty,
                    Op::ScaledSum(_) => wide_s.wrapping_mul(scale.into()).wrapping_add(wide_t) as $ty,
                    Op::Min => t.min(s),
                    Op::Max => t.max(s),
                    Op::LogicalAnd => (t != 0 && s != 0).into(),
                    Op::LogicalOr => (t != 0 || s != 0).into(),
                    Op::LogicalXor => ((t != 0) != (s != 0)).into(),
                    Op::BitAnd => t & s,
                    Op::BitOr => t | s,
                    Op::BitXor => t ^ s,
                    _ => return None,
                })
            });
        )*};
    }
    integers!(i8 u8 i16 u16 i32 u32 i64 u64);
}

#[test]
fn floats_and_complex_numbers_give_the_bits_of_a_plain_loop() {
    macro_rules! floats {
        ($($ty:ty)*) => {$(
            let real = -1e6..1e6 as $ty;
            check(real.clone(), |op, t, s, scale| match op {
                Op::Sum => Some(t + s),
                Op::Product => Some(t * s),
                Op::ScaledSum(_) => Some(t + scale * s),
                Op::Min => Some(t.min(s)),
                Op::Max => Some(t.max(s)),
                _ => None,
            });
            let sum = |a: Complex<$ty>, b: Complex<$ty>| Complex::new(a.re + b.re, a.im + b.im);
            let product = |a: Complex<$ty>, b: Complex<$ty>| {
                Complex::new(a.re * b.re - a.im * b.im, a.im * b.re + a.re * b.im)
            };
            check((real.clone(), real).prop_map(|(re, im)| Complex::new(re, im)), |op, t, s, scale| match op {
                Op::Sum => Some(sum(t, s)),
                Op::Product => Some(product(t, s)),
                Op::ScaledSum(_) => Some(sum(t, product(scale, s))),
                _ => None,
            });
        )*};
    }
    floats!(f32 f64);
}

#[test]
fn pairs_break_ties_by_the_lesser_index() {
    macro_rules! pairs {
        ($($ty:ident)*) => {$(
            check((-2..3i8, -9..9i8).prop_map(|(v, i)| $ty::new(v.into(), i.into())), |op, t, s, _| match op {
                Op::MinLoc => Some(if (s.value, s.index) < (t.value, t.index) { s } else { t }),
                Op::MaxLoc => Some(if (-s.value, s.index) < (-t.value, t.index) { s } else { t }),
                _ => None,
            });
        )*};
    }
    pairs!(PairI16I32 PairI32I32 PairI64I32 PairF32I32 PairF64I32 PairI64I64 PairF32F32 PairF64F64);
}

#[test]
fn a_nan_loses_to_any_number_on_either_side() -> Result {
    for (op, located) in [(Op::Min, Op::MinLoc), (Op::Max, Op::MaxLoc)] {
        let mut target = [f64::NAN, 2.0].repeat(20);
        Reduction::of::<f64>(op)?.apply(&mut target, &[1.0, f64::NAN].repeat(20))?;
        assert_eq!(target, [1.0, 2.0].repeat(20));

        let pair = PairF64I32::new;
        let mut target = [pair(f64::NAN, 0), pair(2.0, 5), pair(f64::NAN, 4)];
        let source = [pair(1.0, 3), pair(f64::NAN, 1), pair(f64::NAN, 2)];
        Reduction::of::<PairF64I32>(located)?.apply(&mut target, &source)?;
        assert_eq!(target.map(|pair| pair.index), [3, 5, 2]);
    }
    Ok(())
}

#[test]
fn no_operation_writes_padding() -> Result {
    for (ty, padding) in
        [(Type::PairI16I32, 2..4), (Type::PairI64I32, 12..16), (Type::PairF64I32, 12..16)]
    {
        let filled = |data, pad| -> Vec<u8> {
            (0..40 * ty.size())
                .map(|at| if padding.contains(&(at % ty.size())) { pad } else { data })
                .collect()
        };
        for (op, result) in [(Op::MinLoc, 1), (Op::MaxLoc, 2), (Op::Replace, 1), (Op::NoOp, 2)] {
            let (mut target, mut old) = (filled(2, 0xaa), filled(0, 0xbb));
            Reduction::new(op, ty)?.fetch_apply(&mut target, &filled(1, 0xcc), &mut old)?;
            assert_eq!((target, old), (filled(result, 0xaa), filled(2, 0xbb)), "{op:?} {ty:?}");
        }
    }
    Ok(())
}

#[test]
fn a_callers_function_gets_the_source_on_the_left() -> Result {
    let digits = Reduction::from_fn::<u32>(|source, target| 10 * source + target, false);
    let mut target = [1u32, 2];
    digits.apply(&mut target, &[3, 4])?;
    assert_eq!((target, digits.is_commutative(), digits.element_size()), ([31, 42], false, 4));
    Ok(())
}

#[test]
fn bad_arguments_name_their_cause_and_change_nothing() -> Result {
    let (sum, mut target) = (Reduction::of::<u32>(Op::Sum)?, [1u8; 8]);
    assert_eq!(sum.apply(&mut target, &[1; 4]), Err(SizeMismatch.into()));
    assert_eq!(sum.fetch_apply(&mut target, &[1; 8], &mut [0; 4]), Err(SizeMismatch.into()));
    assert_eq!(sum.apply(&mut target[..6], &[1; 6]), Err(Misaligned.into()));
    assert_eq!(target, [1; 8]);
    assert_eq!(Reduction::of::<f64>(Op::scaled_sum(2i64)).unwrap_err().kind(), UndefinedOperation);
    assert_eq!(Scale::from_bytes(Type::F64, &[0; 4]), None);
    Ok(())
}
