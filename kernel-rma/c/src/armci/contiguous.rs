//! Transfers of bytes in a row, and of single values.
#![expect(unsafe_code, reason = "exports names, and copies the program's memory")]

use core::ptr::NonNull;

use kernel_rma::global::Strip;

use super::directory;
use super::prelude::*;
use super::request::Family;
use super::transfer::When::{Later, Now};
use super::transfer::{Opcode, Transfer, scaled_sum};

type Bytes = Pointer<u8>;

/// Moves `len` bytes, which are not none.
#[inline(always)]
fn row(transfer: Transfer<'_>, local: NonNull<u8>, remote: Bytes, len: usize) -> Result {
    let address = remote.get("the remote address")?.addr().get();
    let (part, offset) = directory::find(transfer.peer, address, len)?;
    let local = local.as_ptr();
    match part.shortcut() {
        Some(direct) => transfer.directly(direct, local, offset, Strip::contiguous(len)),
        None => {
            transfer.send(move |batch| batch.strip(part, local, offset, Strip::contiguous(len)))
        }
    }
}

#[inline(always)]
fn contiguous(transfer: Transfer<'_>, src: Bytes, dst: Bytes, bytes: c_int) -> Result<c_int> {
    let ((local, remote), len) =
        (transfer.opcode.local_and_remote(src, dst), transfer.opcode.row(bytes)?);
    if len != 0 {
        row(transfer, local.get("the local address")?, remote, len)?;
    }
    Ok(0)
}

/// It lands after all of this rank's earlier blocking operations there, so it can be a flag.
#[inline(always)]
pub(super) fn put_value<T>(value: T, dst: Bytes, proc: c_int) -> Result<c_int> {
    let transfer = Transfer::new(Opcode::Put, proc, Now)?;
    row(transfer, NonNull::from(&value).cast(), dst, size_of::<T>()).map(|()| 0)
}

#[inline(always)]
fn get_value<T: Default>(src: Bytes, proc: c_int) -> Result<T> {
    let (transfer, mut value) = (Transfer::new(Opcode::Get, proc, Now)?, T::default());
    row(transfer, NonNull::from(&mut value).cast(), src, size_of::<T>())?;
    Ok(value)
}

calls!(
    fn ARMCI_Put(src: Bytes, dst: Bytes, bytes: c_int, proc: c_int) -> c_int {
        contiguous(Transfer::new(Opcode::Put, proc, Now)?, src, dst, bytes)?
    }

    fn ARMCI_Get(src: Bytes, dst: Bytes, bytes: c_int, proc: c_int) -> c_int {
        contiguous(Transfer::new(Opcode::Get, proc, Now)?, src, dst, bytes)?
    }

    fn ARMCI_Acc(
        ty: c_int,
        scale: Bytes,
        src: Bytes,
        dst: Bytes,
        bytes: c_int,
        proc: c_int,
    ) -> c_int {
        let how = scaled_sum(ty, scale)?;
        contiguous(Transfer::new(Opcode::Accumulate(&how), proc, Now)?, src, dst, bytes)?
    }

    fn ARMCI_NbPut(
        src: Bytes,
        dst: Bytes,
        bytes: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        contiguous(Transfer::new(Opcode::Put, proc, Later(handle))?, src, dst, bytes)?
    }

    fn ARMCI_NbGet(
        src: Bytes,
        dst: Bytes,
        bytes: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        contiguous(Transfer::new(Opcode::Get, proc, Later(handle))?, src, dst, bytes)?
    }

    fn ARMCI_NbAcc(
        ty: c_int,
        scale: Bytes,
        src: Bytes,
        dst: Bytes,
        bytes: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        let how = scaled_sum(ty, scale)?;
        contiguous(Transfer::new(Opcode::Accumulate(&how), proc, Later(handle))?, src, dst, bytes)?
    }

    fn ARMCI_Put_flag(
        src: Bytes,
        dst: Bytes,
        bytes: c_int,
        flag: Bytes,
        value: c_int,
        proc: c_int,
    ) -> c_int {
        contiguous(Transfer::new(Opcode::Put, proc, Now)?, src, dst, bytes)?;
        crate::runtime::as_flag(|| put_value(value, flag, proc))?
    }

    fn ARMCI_Copy(src: Bytes, dst: Bytes, bytes: c_int) {
        let len = natural(bytes, "the number of bytes")?;
        let (from, to) = (src.array(len, "the source")?, dst.array(len, "the destination")?);
        note!(crate::runtime::race::buffers::copy(to.cast().as_ptr(), from.cast().as_ptr(), len));
        // SAFETY: the program says that both have so many bytes.
        unsafe { to.cast::<u8>().copy_from(from.cast(), len) };
    }
);

macro_rules! values {
    ($($type:ty: $put:ident $start_put:ident $get:ident;)*) => {$(
        calls!(
            fn $put(value: $type, dst: Bytes, proc: c_int) -> c_int {
                put_value(value, dst, proc)?
            }

            /// The value does not outlive the call, so there is nothing left to wait for.
            fn $start_put(value: $type, dst: Bytes, proc: c_int, _handle: Pointer<Family>) -> c_int {
                put_value(value, dst, proc)?
            }

            fn $get(src: Bytes, proc: c_int) -> $type {
                get_value(src, proc)?
            }
        );
    )*};
}

values! {
    c_int: ARMCI_PutValueInt ARMCI_NbPutValueInt ARMCI_GetValueInt;
    c_long: ARMCI_PutValueLong ARMCI_NbPutValueLong ARMCI_GetValueLong;
    f32: ARMCI_PutValueFloat ARMCI_NbPutValueFloat ARMCI_GetValueFloat;
    f64: ARMCI_PutValueDouble ARMCI_NbPutValueDouble ARMCI_GetValueDouble;
}
