//! The arguments and the reply of a remote procedure.

use core::ops::Range;

use super::Lengths;
use crate::hal::{Device, Packet};
use crate::{ErrorKind, Port, Rank, Result};

/// Serves the calls to one id, inside `advance`. It may start operations, and never blocks.
///
/// [`Runtime::on_call`](crate::Runtime::on_call) makes one from a closure and a fixed workspace.
/// Implement it to find each call's memory in another way.
pub trait Procedure<D: Device>: Send {
    /// Memory for one call's request and reply: at least `len` bytes, or the caller is told
    /// `TooLong`. It is asked for several times in a call, and keeps its contents between them.
    fn workspace(&mut self, len: usize) -> &mut [u8];

    /// Runs a call that has arrived in the workspace. An error's kind goes to the caller.
    fn run(&mut self, port: &mut Port<D>, request: Request) -> Result<Lengths>;
}

/// Where a call lies in its procedure's workspace.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub(super) origin: Rank,
    pub(super) sent: Lengths,
    /// The sizes of the caller's buffers for the reply.
    pub(super) room: Lengths,
}

/// A call, as its procedure sees it. Each part is as aligned as the workspace, up to 16 bytes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The caller.
    pub origin: Rank,
    /// The request's header.
    pub header: &'a [u8],
    /// The request's data.
    pub data: &'a [u8],
    /// Room for the reply's header, as long as the caller's buffer.
    pub reply_header: &'a mut [u8],
    /// Room for the reply's data, as long as the caller's buffer.
    pub reply_data: &'a mut [u8],
}

impl Call<'_> {
    /// Copies a reply in and gives its lengths, or `Truncated` if the caller has too little room.
    pub fn reply(self, header: &[u8], data: &[u8]) -> Result<Lengths> {
        for (room, part) in [(self.reply_header, header), (self.reply_data, data)] {
            room.get_mut(..part.len()).ok_or(ErrorKind::Truncated)?.copy_from_slice(part);
        }
        Ok(Lengths { header: header.len(), data: data.len() })
    }
}

impl Request {
    /// Finds the call's parts in the memory that [`Procedure::workspace`] gave.
    pub fn open(self, workspace: &mut [u8]) -> Result<Call<'_>> {
        let origin = self.origin;
        let [header, data, reply_header, reply_data] = self.parts(workspace)?;
        Ok(Call { origin, header, data, reply_header, reply_data })
    }

    /// The request's header and data, then the room for the reply's.
    pub(super) fn parts(self, workspace: &mut [u8]) -> Result<[&mut [u8]; 4], ErrorKind> {
        workspace.get_disjoint_mut(self.places()).map_err(|_| ErrorKind::TooLong)
    }

    pub(super) fn workspace_len(self) -> usize {
        self.places()[3].end
    }

    /// Sums saturate, and no workspace is that long.
    fn places(self) -> [Range<usize>; 4] {
        let mut end = 0usize;
        [self.sent.header, self.sent.data, self.room.header, self.room.data].map(|len| {
            let start = end.checked_next_multiple_of(Packet::ALIGN).unwrap_or(usize::MAX);
            end = start.saturating_add(len);
            start..end
        })
    }
}

/// A closure with a workspace of its own.
pub(super) struct Closure<F> {
    pub(super) workspace: &'static mut [u8],
    pub(super) function: F,
}

impl<D: Device, F> Procedure<D> for Closure<F>
where
    F: FnMut(&mut Port<D>, Call<'_>) -> Result<Lengths> + Send,
{
    fn workspace(&mut self, _len: usize) -> &mut [u8] {
        self.workspace
    }

    fn run(&mut self, port: &mut Port<D>, request: Request) -> Result<Lengths> {
        (self.function)(port, request.open(self.workspace)?)
    }
}
