//! Barriers, broadcasts and reductions.
#![expect(unsafe_code, reason = "exports C functions")]

use core::ffi::{c_int, c_void};
use core::ptr;

use kernel_rma::ErrorKind;
use kernel_rma::collective::Call;
use kernel_rma::reduce::{Reduction, Type};

use super::arguments::{array, count, element, operation, rank, span};
use super::handle::Completion;
use super::job::{self, CGroup};

/// With `flush`, even the non-blocking form waits for this rank's own operations before it enters.
fn barrier(name: &str, completion: Completion, group: *const CGroup, flush: bool) -> c_int {
    completion.call(name, |world, handle| {
        let group = job::group(group)?;
        let flushed = if flush { world.flush_all() } else { Ok(()) };
        Ok(flushed.and(group.start_barrier(handle))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Barrier_group(group: *const CGroup) -> c_int {
    barrier("A1_Barrier_group", Completion::Blocking, group, false)
}

#[unsafe(no_mangle)]
extern "C" fn A1_NbBarrier_group(group: *const CGroup, handle: usize) -> c_int {
    barrier("A1_NbBarrier_group", Completion::On(handle), group, false)
}

#[unsafe(no_mangle)]
extern "C" fn A1_Sync_group(group: *const CGroup) -> c_int {
    barrier("A1_Sync_group", Completion::Blocking, group, true)
}

#[unsafe(no_mangle)]
extern "C" fn A1_NbSync_group(group: *const CGroup, handle: usize) -> c_int {
    barrier("A1_NbSync_group", Completion::On(handle), group, true)
}

#[unsafe(no_mangle)]
extern "C" fn A1_AllFence() -> c_int {
    barrier("A1_AllFence", Completion::Blocking, ptr::null(), true)
}

/// # Safety
///
/// `buffer` is null, or has `bytes` until the operation is over.
unsafe fn broadcast(
    (name, completion): (&str, Completion),
    group: *const CGroup,
    root: c_int,
    bytes: c_int,
    buffer: *mut c_void,
) -> c_int {
    completion.call(name, |world, handle| {
        // SAFETY: the buffer has `bytes` until the operation is over, as the caller promises.
        let data = unsafe { span("the buffer", buffer, count("the size", bytes)?) }?;
        Ok(job::group(group)?.start_broadcast(rank(world, root)?, data, handle)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Bcast_group(
    group: *const CGroup,
    root: c_int,
    bytes: c_int,
    buffer: *mut c_void,
) -> c_int {
    // SAFETY: `a1.h` requires a buffer of `bytes` until this call returns.
    unsafe { broadcast(("A1_Bcast_group", Completion::Blocking), group, root, bytes, buffer) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_NbBcast_group(
    group: *const CGroup,
    root: c_int,
    bytes: c_int,
    buffer: *mut c_void,
    handle: usize,
) -> c_int {
    // SAFETY: `a1.h` requires a buffer of `bytes` until the handle is complete.
    unsafe { broadcast(("A1_NbBcast_group", Completion::On(handle)), group, root, bytes, buffer) }
}

/// # Safety
///
/// `input` and `output` are each null, or have `len` elements until the operation is over.
unsafe fn allreduce(
    (name, completion): (&str, Completion),
    group: *const CGroup,
    [len, op, ty]: [c_int; 3],
    [input, output]: [*mut c_void; 2],
) -> c_int {
    completion.call(name, |_, handle| {
        let (group, (op, absolute), ty) = (job::group(group)?, operation(op)?, element(ty)?);
        let bytes = count("the count", len)?.checked_mul(ty.size()).ok_or(ErrorKind::Overflow)?;
        let call = Call::Allreduce(Reduction::new(op, ty)?);
        let input = array("the input", input.cast::<u8>(), bytes)?;
        let mut values = array("the output", output.cast::<u8>(), bytes)?;
        // SAFETY: both buffers have `bytes` until the operation is over, as the caller promises.
        // They may overlap, and no reference covers the input.
        let data = unsafe {
            input.cast::<u8>().copy_to(values.cast(), bytes);
            if absolute {
                make_absolute(ty, values.as_mut());
            }
            span("the output", output, bytes)?
        };
        Ok(group.start(&call, None, data, handle)?)
    })
}

fn make_absolute(ty: Type, values: &mut [u8]) {
    fn map<const N: usize>(values: &mut [u8], function: impl Fn([u8; N]) -> [u8; N]) {
        values.as_chunks_mut().0.iter_mut().for_each(|value| *value = function(*value));
    }

    match ty {
        Type::I32 => map(values, |v| i32::from_ne_bytes(v).saturating_abs().to_ne_bytes()),
        Type::I64 => map(values, |v| i64::from_ne_bytes(v).saturating_abs().to_ne_bytes()),
        Type::F32 => map(values, |v| f32::from_ne_bytes(v).abs().to_ne_bytes()),
        Type::F64 => map(values, |v| f64::from_ne_bytes(v).abs().to_ne_bytes()),
        _ => {}
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Allreduce_group(
    group: *const CGroup,
    len: c_int,
    op: c_int,
    ty: c_int,
    input: *mut c_void,
    output: *mut c_void,
) -> c_int {
    let call = ("A1_Allreduce_group", Completion::Blocking);
    // SAFETY: `a1.h` requires both buffers to hold `len` elements until this call returns.
    unsafe { allreduce(call, group, [len, op, ty], [input, output]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_NbAllreduce_group(
    group: *const CGroup,
    len: c_int,
    op: c_int,
    ty: c_int,
    input: *mut c_void,
    output: *mut c_void,
    handle: usize,
) -> c_int {
    let call = ("A1_NbAllreduce_group", Completion::On(handle));
    // SAFETY: `a1.h` requires both buffers to hold `len` elements until the handle is complete.
    unsafe { allreduce(call, group, [len, op, ty], [input, output]) }
}
