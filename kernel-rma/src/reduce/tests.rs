//! The wire encoding, and added types.

#![expect(unsafe_code, reason = "adds a type with a raw kernel")]

use super::{Complex, CustomType, Op, Reduction};
use crate::ErrorKind::{BadSize, Malformed, Misaligned, TooLong, UndefinedOperation};
use crate::Result;

/// Three bytes, of which the first gets the source's times the context, and the last is padding.
fn triple(number: u8) -> Result<CustomType> {
    unsafe fn add(factor: usize, target: *mut u8, source: *const u8, count: usize) {
        // SAFETY: each is the first byte of one of the elements.
        (0..count)
            .for_each(|at| unsafe { *target.add(3 * at) += factor as u8 * *source.add(3 * at) });
    }
    // SAFETY: `add` touches only the first of three bytes.
    unsafe {
        CustomType::new(number, 3, 1, |op| (op == Op::Sum).then_some((add, 10)))?
            .with_padding(0..0, 1)
    }
}

#[test]
fn every_two_bytes_are_refused_or_encode_to_themselves() {
    let mut accepted = 0;
    for [op, ty] in (0..=u16::MAX).map(u16::to_le_bytes) {
        let mut bytes = [0x35; 20];
        bytes[..2].copy_from_slice(&[op, ty]);
        let Ok((reduction, rest)) = Reduction::decode(&bytes, &[]) else { continue };
        let mut out = [0; Reduction::MAX_ENCODED];
        let len = reduction.encode(&mut out).unwrap();
        assert_eq!((&out[..len], rest.len()), (&bytes[..len], 20 - len));
        assert_eq!(Reduction::decode(&bytes[..len - 1], &[]).unwrap_err().kind(), Malformed);
        assert_eq!(reduction.encode(&mut out[..len - 1]), Err(TooLong.into()));
        accepted += 1;
    }
    // Integers, floats, complex numbers and pairs, times the operations of each.
    assert_eq!(accepted, 8 * 13 + 2 * 7 + 2 * 5 + 8 * 4);
}

#[test]
fn a_scale_travels_little_endian() -> Result {
    let mut out = [0; 10];
    Reduction::of::<Complex<f32>>(Op::scaled_sum(Complex::new(1f32, -2.0)))?.encode(&mut out)?;
    assert_eq!(out, [15, 11, 0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0]);
    let mut target = [Complex::new(1f32, 1.0)];
    Reduction::decode(&out, &[])?.0.apply(&mut target, &[Complex::new(3.0, 0.0)])?;
    assert_eq!(target, [Complex::new(4.0, -5.0)]);
    Ok(())
}

#[test]
fn an_added_type_is_found_by_its_number() -> Result {
    let (table, mut out) = ([triple(9)?, triple(5)?], [0; 2]);
    for (op, expected) in [(Op::Sum, [21, 1, 1, 51, 1, 1]), (Op::Replace, [2, 3, 1, 5, 6, 1])] {
        Reduction::custom(op, &table[1])?.encode(&mut out)?;
        let mut target = [1u8; 6];
        Reduction::decode(&out, &table)?.0.apply(&mut target, &[2, 3, 4, 5, 6, 7])?;
        assert_eq!(target, expected);
    }
    assert_eq!(Reduction::decode(&out, &table[..1]).unwrap_err().kind(), UndefinedOperation);
    assert_eq!(Reduction::custom(Op::Max, &table[0]).unwrap_err().kind(), UndefinedOperation);
    Ok(())
}

#[test]
fn an_impossible_type_is_refused() {
    for (number, size, align, cause) in
        [(128, 4, 4, BadSize), (0, 0, 1, BadSize), (0, 6, 4, Misaligned), (0, 6, 3, Misaligned)]
    {
        // SAFETY: the type has no functions.
        let added = unsafe { CustomType::new(number, size, align, |_| None) };
        assert_eq!(added.unwrap_err().kind(), cause);
    }
}

#[test]
fn a_callers_function_cannot_be_encoded() {
    let own = Reduction::from_fn::<u8>(|source, target| source | target, true);
    assert_eq!(own.encode(&mut [0; 8]), Err(UndefinedOperation.into()));
}
