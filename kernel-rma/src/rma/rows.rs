//! Puts and gets of long rows, as one transfer of the device for each row.
//!
//! ```text
//! the byte at the greatest far offset   ->   refused if any row would be
//!                                       <-   done
//! row, row, ... row                     ->   as many at once as the device takes
//! ```
//!
//! The target's CPU takes no part. A single row needs no such probe: the device checks it whole.

use super::Operation;
use super::place::{ADDRESS_SPACE, Near};
use super::plan::Plan;
use super::verb::Verb;
use crate::context::wire::Token;
use crate::hal::{Device, Route};
use crate::layout::{Cursor, Layout};
use crate::{ErrorKind, Port, Result};

/// How far such a transfer has come.
#[derive(Clone, Copy)]
pub(super) enum Rows {
    /// The byte at this position is to go first.
    Probe(usize),
    /// That byte is on its way.
    Probing,
    Open,
}

impl Rows {
    /// The first stage of `plan`, if the device can move it and no row is shorter than a packet.
    pub(super) fn choose<D: Device>(port: &Port<D>, plan: Plan<'_>) -> Option<Self> {
        let (way, near) = direction(plan.operation)?;
        let far = &plan.operation.far;
        if !port.device_moves(way, near.span, far.remote) || far.remote.key == ADDRESS_SPACE {
            return None;
        }
        if near.row().is_some() && far.row().is_some() {
            return Some(Self::Open);
        }
        let survey = |layout: &Option<Layout<'_>>| match layout {
            Some(layout) => last_byte(layout, port.packet_limit() as u64),
            None => Some(plan.checked.len - 1),
        };
        survey(&near.layout).and_then(|_| survey(&far.layout)).map(Self::Probe)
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
                start_row(port, plan.operation, token, last, 1)?;
                *self = Self::Probing;
                Ok(0)
            }
            Self::Probing if port.has_parts(token) => Err(ErrorKind::Again.into()),
            Self::Probing | Self::Open => {
                *self = Self::Open;
                start_row(port, plan.operation, token, position, plan.checked.len - position)
            }
        }
    }
}

fn direction<'a>(operation: &'a Operation<'a>) -> Option<(Route, &'a Near<'a>)> {
    match operation.verb {
        Verb::Put => Some((Route::PUT, &operation.source)),
        Verb::Get => Some((Route::GET, &operation.sink)),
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
        let row = if run.stride > 0 { run.count - 1 } else { 0 };
        let end = run.offset + row as i64 * run.stride + run.block as i64;
        last = last.max((end, cursor.position() - run.size() + (row + 1) * run.block - 1));
    }
    Some(last.1 as usize)
}

/// Starts the transfer of as many of `most` bytes from `position` as are in a row on both sides.
fn start_row<D: Device>(
    port: &mut Port<D>,
    operation: &Operation<'_>,
    token: Token,
    position: usize,
    most: usize,
) -> Result<usize> {
    let row = |layout: &Option<Layout<'_>>| match layout {
        Some(layout) => Cursor::new(layout, position as u64)
            .next_run(most as u64)
            .map(|run| (run.offset, run.block as usize)),
        None => Some((position as i64, most)),
    };
    let sides = direction(operation).and_then(|(way, near)| {
        let ((near_offset, near_len), (far_offset, far_len)) =
            (row(&near.layout)?, row(&operation.far.layout)?);
        let span = near.span.slice(near_offset as usize..).ok()?;
        Some((way, span.slice(..near_len.min(far_len)).ok()?, operation.far.offset(far_offset)?))
    });
    let (way, near, far) = sides.ok_or(ErrorKind::OutOfRange)?;
    port.start_part(token, way, near, far).map(|()| near.len())
}
