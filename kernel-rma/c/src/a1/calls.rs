//! The calls that move data, and those that complete it.
#![expect(unsafe_code, reason = "exports C functions")]

use alloc::vec::Vec;
use core::ffi::{c_int, c_void};

use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::rma::Operation;
use kernel_rma::{ErrorKind, Progress};

use super::arguments::{count, element, list, rank, span};
use super::failure::{Failure, call};
use super::handle::Completion;
use super::job::{self, CGroup};
use super::transfer::{Opcode, Pieces, Shape, transfer};
use crate::runtime::space;

/// Makes the blocking and the non-blocking call of an opcode in each shape.
macro_rules! transfers {
    ($opcode:expr, $extra:tt, $contiguous:tt, $strided:tt, $lists:tt) => {
        transfers!($contiguous: $opcode, $extra, (source: *mut u8, dest: *mut u8, bytes: c_int) => {
            Shape::Contiguous([source, dest], bytes)
        });
        transfers!($strided: $opcode, $extra, (
            levels: c_int, counts: *mut c_int,
            source: *mut u8, from: *mut c_int, dest: *mut u8, to: *mut c_int
        ) => { Shape::Strided { levels, counts, starts: [source, dest], strides: [from, to] } });
        transfers!($lists: $opcode, $extra, (lists: *mut Pieces, len: c_int) => {
            Shape::Lists(lists, len)
        });
    };
    (
        [$blocking:ident, $nonblocking:ident]: $opcode:expr, ($($extra:ident: $extra_type:ty),*),
        ($($argument:ident: $type:ty),*) => $shape:block
    ) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $blocking(
            peer: c_int, $($argument: $type,)* $($extra: $extra_type,)*
        ) -> c_int {
            // SAFETY: `a1.h` requires valid arrays and local memory until this call returns.
            unsafe { transfer(stringify!($blocking), Completion::Blocking, $opcode, peer, $shape) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $nonblocking(
            peer: c_int, $($argument: $type,)* $($extra: $extra_type,)* handle: usize,
        ) -> c_int {
            // SAFETY: `a1.h` requires valid arrays during the call, and local memory until the
            // handle is complete.
            unsafe { transfer(stringify!($nonblocking), Completion::On(handle), $opcode, peer, $shape) }
        }
    };
}

transfers! { Opcode::Put, (), [A1_Put, A1_NbPut], [A1_PutS, A1_NbPutS], [A1_PutV, A1_NbPutV] }
transfers! { Opcode::Get, (), [A1_Get, A1_NbGet], [A1_GetS, A1_NbGetS], [A1_GetV, A1_NbGetV] }
transfers! {
    Opcode::Accumulate(ty, scale), (ty: c_int, scale: *mut c_void),
    [A1_PutAcc, A1_NbPutAcc], [A1_PutAccS, A1_NbPutAccS], [A1_PutAccV, A1_NbPutAccV]
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_PutModV(
    peer: c_int,
    lists: *mut Pieces,
    len: c_int,
    op: c_int,
    ty: c_int,
) -> c_int {
    let (opcode, shape) = (Opcode::Modify(op, ty), Shape::Lists(lists, len));
    // SAFETY: `a1.h` requires valid lists and local memory until this call returns.
    unsafe { transfer("A1_PutModV", Completion::Blocking, opcode, peer, shape) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Rmw(
    peer: c_int,
    operand: *mut c_void,
    old: *mut c_void,
    dest: *mut c_void,
    bytes: c_int,
    op: c_int,
    ty: c_int,
) -> c_int {
    call("A1_Rmw", |world| {
        let (peer, bytes) = (rank(world, peer)?, count("the size", bytes)?);
        let how = match op {
            0 => Reduction::new(Op::Sum, element(ty)?)?,
            1 => Reduction::new(Op::Replace, element(ty)?)?,
            _ => return Err(Failure::Invalid("the operation", op)),
        };
        if bytes == 0 {
            return Ok(());
        }
        // A copy, since a program may swap a variable with itself as the operand.
        let mut copy = Vec::<u8>::new();
        copy.try_reserve_exact(bytes)
            .map_err(|_| kernel_rma::Error::full(ErrorKind::OutOfMemory, bytes))?;
        // SAFETY: `a1.h` requires that `operand` and `old` each have `bytes` until this call
        // returns.
        let old = unsafe {
            copy.extend(list("the operand", operand.cast::<u8>(), bytes)?);
            span("the place for the old value", old, bytes)?
        };
        let dest = space::remote(peer, dest.addr())?;
        Ok(world.complete(Operation::get_accumulate(&copy[..], old, dest, how))?)
    })
}

fn flush(name: &str, completion: Completion, peer: c_int) -> c_int {
    completion.call(name, |world, handle| {
        let peer = rank(world, peer)?;
        Ok(world.context().retry(|port| port.start_fence(peer, handle))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Flush(peer: c_int) -> c_int {
    flush("A1_Flush", Completion::Blocking, peer)
}

#[unsafe(no_mangle)]
extern "C" fn A1_NbFlush(peer: c_int, handle: usize) -> c_int {
    flush("A1_NbFlush", Completion::On(handle), peer)
}

fn flush_group(name: &str, completion: Completion, group: *const CGroup) -> c_int {
    completion.call(name, |world, handle| {
        job::group(group)?;
        Ok(world.context().retry(|port| port.start_fence_all(handle))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn A1_Flush_group(group: *const CGroup) -> c_int {
    flush_group("A1_Flush_group", Completion::Blocking, group)
}

#[unsafe(no_mangle)]
extern "C" fn A1_NbFlush_group(group: *const CGroup, handle: usize) -> c_int {
    flush_group("A1_NbFlush_group", Completion::On(handle), group)
}
