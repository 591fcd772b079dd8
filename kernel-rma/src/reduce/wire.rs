//! A reduction on the wire: a byte for the operation, a byte for the type and, for a scaled sum
//! alone, one element in little-endian order. The packet that carries it has the version.

use super::{CustomType, Op, Reduction, Scale, Table, Type};
use crate::{ErrorKind, Result};

impl Reduction {
    /// The longest encoding.
    pub(crate) const MAX_ENCODED: usize = 2 + Scale::MAX;

    /// Writes the encoding at the start of `out`, and gives its length.
    ///
    /// # Errors
    /// `UndefinedOperation` for a caller's own function, `TooLong` if `out` is too short.
    #[inline]
    pub(crate) fn encode(&self, out: &mut [u8]) -> Result<usize> {
        if self.op == 0 {
            return Err(ErrorKind::UndefinedOperation.into());
        }
        let len = self.encoded_len();
        let Some([op, ty, rest @ ..]) = out.get_mut(..len) else {
            return Err(ErrorKind::TooLong.into());
        };
        (*op, *ty) = (self.op, self.ty);
        if let Some(scale) = self.scale() {
            rest.copy_from_slice(&little_endian(scale).bytes[..rest.len()]);
        }
        Ok(len)
    }

    /// The length of the encoding: 2, but for a scaled sum.
    #[inline]
    pub(crate) fn encoded_len(&self) -> usize {
        if self.op == Op::SCALED_SUM { 2 + self.element_size() } else { 2 }
    }

    /// Reads a reduction from the start of `bytes`, and gives the bytes after it. `built_in` and
    /// `added` are what this node serves.
    ///
    /// # Errors
    /// `Malformed` for an unknown code or too few bytes. `UndefinedOperation` for an operation that
    /// the type lacks, or an added type that is not listed. `UnnamedReduction` for a built-in one.
    pub(crate) fn decode<'p>(
        bytes: &'p [u8],
        built_in: Table<'_>,
        added: &[CustomType],
    ) -> Result<(Self, &'p [u8])> {
        let (op, code, rest) = split(bytes)?;
        let reduction = if code >= CustomType::FIRST_CODE {
            let ty = added.iter().find(|ty| ty.code == code);
            Self::custom(op, ty.ok_or(ErrorKind::UndefinedOperation)?)
        } else {
            built_in.find(op, Type::from_code(code).ok_or(ErrorKind::Malformed)?)
        };
        Ok((reduction?, rest))
    }
}

/// The operation, the type's code, and what follows.
fn split(bytes: &[u8]) -> Result<(Op, u8, &[u8]), ErrorKind> {
    let &[op, code, ref rest @ ..] = bytes else { return Err(ErrorKind::Malformed) };
    let parsed = if op == Op::SCALED_SUM {
        Type::from_code(code).and_then(|ty| {
            let (scale, rest) = rest.split_at_checked(ty.size())?;
            Some((Op::ScaledSum(little_endian(Scale::from_bytes(ty, scale)?)), code, rest))
        })
    } else {
        Op::from_code(op).map(|op| (op, code, rest))
    };
    parsed.ok_or(ErrorKind::Malformed)
}

/// Converts between this node's byte order and the wire's, either way.
fn little_endian(mut scale: Scale) -> Scale {
    if cfg!(target_endian = "big") {
        let parts = if matches!(scale.ty, Type::ComplexF32 | Type::ComplexF64) { 2 } else { 1 };
        scale.bytes.chunks_exact_mut(scale.ty.size() / parts).for_each(<[u8]>::reverse);
    }
    scale
}
