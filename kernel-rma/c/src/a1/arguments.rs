//! Checks and converts what the calls have in common.
#![expect(unsafe_code, reason = "follows the C program's pointers")]

use core::ffi::{c_int, c_void};
use core::ptr::NonNull;

use kernel_rma::reduce::{Op, Type};
use kernel_rma::{ErrorKind, Rank, Span};

use super::failure::{Failure, Result};
use crate::runtime::World;

pub(super) fn count(what: &'static str, value: c_int) -> Result<usize> {
    value.try_into().or(Err(Failure::Invalid(what, value)))
}

pub(super) fn rank(world: &World, value: c_int) -> Result<Rank> {
    let rank = Rank(value.try_into().or(Err(Failure::Invalid("the rank", value)))?);
    if rank.0 < world.nodes() { Ok(rank) } else { Err(ErrorKind::NoSuchNode.at(rank).into()) }
}

/// Where a result goes, or another single object of the caller's.
///
/// # Safety
///
/// `pointer` is null, or points to a `T` that nothing else uses during `'a`.
pub(super) unsafe fn place<'a, T>(what: &'static str, pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the pointer is null or valid during `'a`, as the caller promises.
    unsafe { pointer.as_mut() }.ok_or(Failure::Null(what))
}

/// `len` objects, at an address that may be null if there are none.
pub(super) fn array<T>(what: &'static str, start: *mut T, len: usize) -> Result<NonNull<[T]>> {
    let start = NonNull::new(start).or((len == 0).then(NonNull::dangling));
    Ok(NonNull::slice_from_raw_parts(start.ok_or(Failure::Null(what))?, len))
}

/// # Safety
///
/// `start` is null, or points to `len` objects that do not change during `'a`.
pub(super) unsafe fn list<'a, T>(what: &'static str, start: *mut T, len: usize) -> Result<&'a [T]> {
    // SAFETY: `array` has refused null, and the caller promises `len` objects there during `'a`.
    Ok(unsafe { array(what, start, len)?.as_ref() })
}

/// # Safety
///
/// As for [`Span::from_raw`], unless `start` is null.
pub(super) unsafe fn span(what: &'static str, start: *mut c_void, bytes: usize) -> Result<Span> {
    // SAFETY: `array` has refused null, and the caller has the duties of `Span::from_raw`.
    Ok(unsafe { Span::from_raw(array(what, start.cast(), bytes)?) })
}

/// An `A1_datatype_t`.
pub(super) fn element(value: c_int) -> Result<Type> {
    const TYPES: [Type; 6] = [Type::I32, Type::I64, Type::U32, Type::U64, Type::F32, Type::F64];
    TYPES.get(count("the type", value)?).copied().ok_or(Failure::Invalid("the type", value))
}

/// An `A1_reduce_op_t`, and whether it is about absolute values.
pub(super) fn operation(value: c_int) -> Result<(Op, bool)> {
    let op = match value {
        0 => Op::Sum,
        1 => Op::Product,
        2 | 4 => Op::Max,
        3 | 5 => Op::Min,
        6 => Op::LogicalOr,
        7 => Op::BitXor,
        _ => return Err(Failure::Invalid("the operation", value)),
    };
    Ok((op, matches!(value, 4 | 5)))
}
