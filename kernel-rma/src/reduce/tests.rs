//! The wire encoding, and the table of named reductions.

use super::{Complex, Op, Reduction, Table, Type};
use crate::ErrorKind::{Malformed, TooLong, UndefinedOperation, UnnamedReduction};
use crate::{Error, Result};

#[test]
fn every_two_bytes_are_refused_or_encode_to_themselves() {
    let mut accepted = 0;
    for [op, ty] in (0..=u16::MAX).map(u16::to_le_bytes) {
        let mut bytes = [0x35; 20];
        bytes[..2].copy_from_slice(&[op, ty]);
        let Ok((reduction, rest)) = Reduction::decode(&bytes, Table::EVERY, &[]) else { continue };
        let mut out = [0; Reduction::MAX_ENCODED];
        let len = reduction.encode(&mut out).unwrap();
        assert_eq!((&out[..len], rest.len()), (&bytes[..len], 20 - len));
        assert_eq!(
            Reduction::decode(&bytes[..len - 1], Table::EVERY, &[]).unwrap_err().kind(),
            Malformed
        );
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
    Reduction::decode(&out, Table::EVERY, &[])?.0.apply(&mut target, &[Complex::new(3.0, 0.0)])?;
    assert_eq!(target, [Complex::new(4.0, -5.0)]);
    Ok(())
}

#[test]
fn a_callers_function_cannot_be_encoded() {
    let own = Reduction::from_fn::<u8>(|source, target| source | target, true);
    assert_eq!(own.encode(&mut [0; 8]), Err(UndefinedOperation.into()));
}

#[test]
fn a_list_serves_what_it_names_with_any_scale_and_replaces_any_type() -> Result {
    let list = [Reduction::of::<u8>(Op::scaled_sum(1u8))?, Reduction::of::<f64>(Op::Sum)?];
    let decode = |bytes: &[u8]| Reduction::decode(bytes, Table::Named(&list), &[]).map(|how| how.0);
    let mut target = [1u8];
    decode(&[15, 2, 10])?.apply(&mut target, &[3])?;
    assert_eq!(target, [31]);
    assert_eq!(decode(&[13, 5])?.element_size(), 4);
    for unnamed in [[1, 2], [2, 10]] {
        assert_eq!(decode(&unnamed).unwrap_err().kind(), UnnamedReduction);
    }
    Ok(())
}

#[test]
fn a_difference_between_nodes_names_the_operation_and_the_type() {
    for ty in (1..=u8::MAX).filter_map(Type::from_code) {
        let scaled = super::Scale::from_bytes(ty, &[0; 16][..ty.size()]).map(Op::ScaledSum);
        for op in (1..=12).filter_map(Op::from_code).chain(scaled) {
            let Ok(how) = Reduction::new(op, ty) else { continue };
            let mut text = std::string::String::new();
            Table::Named(&[how]).features(|it| text = std::format!("{}", Error::differ(it)));
            let name = std::format!("{op:?}");
            let expected = std::format!("{} on {ty:?}", name.split('(').next().unwrap());
            assert!(text.ends_with(&expected), "{text}, not {expected}");
        }
    }
}
