//! Transfers between lists of addresses.
#![expect(unsafe_code, reason = "exports names")]

use core::mem::take;
use core::ptr;

use kernel_rma::global::Strip;
use kernel_rma::layout::Block;

use super::directory::{self, Part};
use super::prelude::*;
use super::request::Family;
use super::transfer::When::{Later, Now};
use super::transfer::{Opcode, Transfer, scaled_sum};

type Bytes = Pointer<u8>;

/// `armci_giov_t`
#[repr(C)]
struct Set {
    src: Pointer<Bytes>,
    dst: Pointer<Bytes>,
    bytes: c_int,
    len: c_int,
}

type Sets = Pointer<Set>;

/// Pieces in a row that lie in one unmapped part become one operation, which fills its packets.
fn vector(transfer: Transfer<'_>, sets: Sets, len: c_int) -> Result<c_int> {
    let mut runs: Vec<(&Part, [Vec<Block>; 2])> = Vec::new();
    for set in sets.slice(natural(len, "the number of sets")?, "the array of sets")? {
        let (count, len) = (natural(set.len, "a set's length")?, transfer.opcode.row(set.bytes)?);
        let count = if len == 0 { 0 } else { count };
        let (local, remote) = transfer.opcode.local_and_remote(set.src, set.dst);
        let local = local.slice(count, "an array of local addresses")?;
        for (local, remote) in
            local.iter().zip(remote.slice(count, "an array of remote addresses")?)
        {
            let local = local.get("a local address")?.as_ptr();
            let address = remote.get("a remote address")?.addr().get();
            let (part, offset) = directory::find(transfer.peer, address, len)?;
            if let Some(direct) = part.shortcut() {
                transfer.directly(direct, local, offset, Strip::contiguous(len))?;
                continue;
            }
            let (_, lists) = match runs.last_mut() {
                Some(run) if ptr::eq(run.0, part) => run,
                _ => runs.push_mut((part, Default::default())),
            };
            for (list, place) in lists.iter_mut().zip([local.expose_provenance(), offset]) {
                list.push(Block::new(place as i64, len as u64));
            }
        }
    }
    if !runs.is_empty() {
        transfer.send(|batch| {
            runs.iter_mut().try_for_each(|(part, lists)| batch.blocks(part, take(lists)))
        })?;
    }
    Ok(0)
}

calls!(
    fn ARMCI_PutV(sets: Sets, len: c_int, proc: c_int) -> c_int {
        vector(Transfer::new(Opcode::Put, proc, Now)?, sets, len)?
    }

    fn ARMCI_GetV(sets: Sets, len: c_int, proc: c_int) -> c_int {
        vector(Transfer::new(Opcode::Get, proc, Now)?, sets, len)?
    }

    fn ARMCI_AccV(ty: c_int, scale: Bytes, sets: Sets, len: c_int, proc: c_int) -> c_int {
        vector(Transfer::new(Opcode::Accumulate(&scaled_sum(ty, scale)?), proc, Now)?, sets, len)?
    }

    fn ARMCI_NbPutV(sets: Sets, len: c_int, proc: c_int, handle: Pointer<Family>) -> c_int {
        vector(Transfer::new(Opcode::Put, proc, Later(handle))?, sets, len)?
    }

    fn ARMCI_NbGetV(sets: Sets, len: c_int, proc: c_int, handle: Pointer<Family>) -> c_int {
        vector(Transfer::new(Opcode::Get, proc, Later(handle))?, sets, len)?
    }

    fn ARMCI_NbAccV(
        ty: c_int,
        scale: Bytes,
        sets: Sets,
        len: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        let how = scaled_sum(ty, scale)?;
        vector(Transfer::new(Opcode::Accumulate(&how), proc, Later(handle))?, sets, len)?
    }
);
