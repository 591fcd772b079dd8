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
use super::transfer::{Transfer, Verb, scaled_sum};

type Bytes = Pointer<u8>;

/// `armci_giov_t`
#[repr(C)]
struct Set {
    src: Pointer<Bytes>,
    dst: Pointer<Bytes>,
    len: c_int,
    bytes: c_int,
}

type Sets = Pointer<Set>;

/// Pieces in a row that lie in one unmapped part become one operation, which fills its packets.
fn vector(transfer: Transfer<'_>, sets: Sets, len: c_int) -> Result<c_int> {
    let mut runs: Vec<(&Part, [Vec<Block>; 2])> = Vec::new();
    for set in sets.slice(natural(len, "the number of sets")?, "the array of sets")? {
        let (count, len) = (natural(set.len, "a set's length")?, transfer.verb.row(set.bytes)?);
        let count = if len == 0 { 0 } else { count };
        let (near, far) = transfer.verb.near_and_far(set.src, set.dst);
        let near = near.slice(count, "an array of local addresses")?;
        for (near, far) in near.iter().zip(far.slice(count, "an array of remote addresses")?) {
            let near = near.get("a local address")?.as_ptr();
            let address = far.get("a remote address")?.addr().get();
            let (part, offset) = directory::find(transfer.peer, address, len)?;
            if let Some(direct) = &part.direct {
                transfer.at_once(direct, near, offset, Strip::row(len))?;
                continue;
            }
            let (_, lists) = match runs.last_mut() {
                Some(run) if ptr::eq(run.0, part) => run,
                _ => runs.push_mut((part, Default::default())),
            };
            for (list, place) in lists.iter_mut().zip([near.expose_provenance(), offset]) {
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
        vector(Transfer::new(Verb::Put, proc, Now)?, sets, len)?
    }

    fn ARMCI_GetV(sets: Sets, len: c_int, proc: c_int) -> c_int {
        vector(Transfer::new(Verb::Get, proc, Now)?, sets, len)?
    }

    fn ARMCI_AccV(ty: c_int, scale: Bytes, sets: Sets, len: c_int, proc: c_int) -> c_int {
        vector(Transfer::new(Verb::Accumulate(&scaled_sum(ty, scale)?), proc, Now)?, sets, len)?
    }

    fn ARMCI_NbPutV(sets: Sets, len: c_int, proc: c_int, handle: Pointer<Family>) -> c_int {
        vector(Transfer::new(Verb::Put, proc, Later(handle))?, sets, len)?
    }

    fn ARMCI_NbGetV(sets: Sets, len: c_int, proc: c_int, handle: Pointer<Family>) -> c_int {
        vector(Transfer::new(Verb::Get, proc, Later(handle))?, sets, len)?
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
        vector(Transfer::new(Verb::Accumulate(&how), proc, Later(handle))?, sets, len)?
    }
);
