//! Puts and gets of long blocks, as one transfer of the device for each block.
//!
//! ```text
//! the byte at the greatest remote offset   ->   refused if any block would be
//!                                          <-   done
//! block, block, ... block                  ->   as many at once as the device takes
//! ```
//!
//! The target's CPU takes no part. A single block needs no such probe: the device checks it whole.

use super::Operation;
use super::opcode::Opcode;
use super::place::{ADDRESS_SPACE, Local};
use super::plan::Plan;
use super::translate::block_at;
use crate::context::wire::Token;
use crate::hal::{Device, Route};
use crate::layout::{Cursor, Layout};
use crate::{ErrorKind, Port, Result};

/// How far such a transfer has come.
#[derive(Clone, Copy)]
pub(super) enum Dma {
    /// The byte at this position is to go first.
    Probe(usize),
    /// That byte is on its way.
    Probing,
    Open,
}

impl Dma {
    /// The first stage of `plan`, if the device can move it and no block is shorter than a packet.
    pub(super) fn choose<D: Device>(port: &Port<D>, plan: Plan<'_>) -> Option<Self> {
        let (way, local) = direction(plan.operation)?;
        let remote = &plan.operation.remote;
        if !port.device_moves(way, local.span, remote.base) || remote.base.key == ADDRESS_SPACE {
            return None;
        }
        if local.contiguous().is_some() && remote.contiguous().is_some() {
            return Some(Self::Open);
        }
        // A network packs many packets into a message, and so wins less from a block of its own.
        let is_network = port.route(remote.base.endpoint.rank).contains(Route::ANY_MEMORY);
        let least = port.packet_limit() as u64 * if is_network { 8 } else { 1 };
        let scan = |layout: &Option<Layout<'_>>| match layout {
            Some(layout) => last_byte(layout, least),
            None => Some(plan.checked.len - 1),
        };
        scan(&local.layout).and_then(|_| scan(&remote.layout)).map(Self::Probe)
    }

    /// Starts the next transfer from byte `position`, and says how many bytes that takes care of.
    pub(super) fn send<D: Device>(
        &mut self,
        port: &mut Port<D>,
        plan: Plan<'_>,
        token: Token,
        position: usize,
    ) -> Result<usize> {
        match *self {
            Self::Probe(last) => {
                start_block(port, plan.operation, token, last, 1)?;
                *self = Self::Probing;
                Ok(0)
            }
            Self::Probing if port.has_parts(token) => Err(ErrorKind::Again.into()),
            Self::Probing | Self::Open => {
                *self = Self::Open;
                start_block(port, plan.operation, token, position, plan.checked.len - position)
            }
        }
    }
}

fn direction<'a>(operation: &'a Operation<'a>) -> Option<(Route, &'a Local<'a>)> {
    match operation.opcode {
        Opcode::Put => Some((Route::PUT, &operation.source)),
        Opcode::Get => Some((Route::GET, &operation.sink)),
        _ => None,
    }
}

/// The position of the byte at the greatest offset, unless a block is shorter than `least`.
fn last_byte(layout: &Layout<'_>, least: u64) -> Option<usize> {
    let (mut cursor, mut last) = (Cursor::new(layout, 0), (i64::MIN, 0));
    while let Some(run) = cursor.next_run(u64::MAX) {
        if run.block < least {
            return None;
        }
        let block = if run.stride > 0 { run.count - 1 } else { 0 };
        let end = run.offset + block as i64 * run.stride + run.block as i64;
        last = last.max((end, cursor.position() - run.size() + (block + 1) * run.block - 1));
    }
    Some(last.1 as usize)
}

/// Starts the transfer of as many of `most` bytes from `position` as are contiguous on both sides.
fn start_block<D: Device>(
    port: &mut Port<D>,
    operation: &Operation<'_>,
    token: Token,
    position: usize,
    most: usize,
) -> Result<usize> {
    let block = |layout| block_at(layout, position as u64..(position + most) as u64);
    let sides = direction(operation).and_then(|(way, local)| {
        let ((local_offset, local_len), (remote_offset, remote_len)) =
            (block(&local.layout)?, block(&operation.remote.layout)?);
        let span = local.span.slice(local_offset as usize..).ok()?;
        Some((
            way,
            span.slice(..local_len.min(remote_len) as usize).ok()?,
            operation.remote.offset(remote_offset)?,
        ))
    });
    let (way, local, remote) = sides.ok_or(ErrorKind::OutOfRange)?;
    port.start_part(token, way, local, remote).map(|()| local.len())
}
