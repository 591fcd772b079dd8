//! Read-modify-write. It is atomic against accumulates too.
#![expect(unsafe_code, reason = "exports names")]

use kernel_rma::Remote;
use kernel_rma::reduce::{Element, Op};

use super::prelude::*;
use super::{directory, fence};

const SWAP: c_int = 10;
const SWAP_LONG: c_int = 11;
const FETCH_AND_ADD: c_int = 12;
const FETCH_AND_ADD_LONG: c_int = 13;

/// Adds `addend`, or with none stores the local value, which the earlier one then replaces.
#[inline(always)]
fn modify<T: Element>(peer: &Peer, local: Pointer<T>, remote: usize, addend: Option<T>) -> Result {
    const LOCAL: &str = "the local address";
    local.get(LOCAL)?;
    let (op, operand) = match addend {
        Some(addend) => (Op::Sum, addend),
        None => (Op::Replace, local.read(LOCAL)?),
    };
    let (part, offset) = directory::find(peer, remote, size_of::<T>())?;
    let old = match part.shortcut() {
        Some(direct) => direct.fetch_and_op(offset, op, operand)?,
        None => send(peer, part.remote.at(offset as u64).cast(), op, operand)?,
    };
    fence::poll_sometimes();
    local.write(old, LOCAL)
}

#[inline(never)]
fn send<T: Element>(peer: &Peer, at: Remote<T>, op: Op, operand: T) -> Result<T> {
    peer.order_after_earlier(true)?;
    Ok(world()?.fetch_and_op(at, op, operand)?)
}

calls!(
    fn ARMCI_Rmw(
        op: c_int,
        local: Pointer<u8>,
        remote: Pointer<u8>,
        addend: c_int,
        proc: c_int,
    ) -> c_int {
        let (peer, remote) = (Peer::get(proc)?, remote.get("the remote address")?.addr().get());
        match op {
            SWAP => modify::<c_int>(peer, local.cast(), remote, None),
            SWAP_LONG => modify::<c_long>(peer, local.cast(), remote, None),
            FETCH_AND_ADD => modify(peer, local.cast(), remote, Some(addend)),
            FETCH_AND_ADD_LONG => modify(peer, local.cast(), remote, Some(c_long::from(addend))),
            _ => Err(failure!("{op} is no read-modify-write operation")),
        }?;
        0
    }
);
