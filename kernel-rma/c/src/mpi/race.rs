//! Tells the race checker of the buffers that MPI's calls copy or combine without the core.

use kernel_rma_check::event::Run;

use super::datatype::Data;
pub(super) use crate::runtime::race::buffers::InUse;
use crate::runtime::race::buffers::{self, Bytes};

/// The bytes of all `pieces`, unless they have none.
pub(super) fn bytes<'a>(pieces: impl IntoIterator<Item = &'a Data>) -> Option<Bytes> {
    let pieces = pieces.into_iter().filter(|piece| piece.len() > 0).map(Data::bytes);
    let runs = pieces.flat_map(|Bytes { origin, runs, .. }| {
        let absolute = move |run: Run| run.offset.wrapping_add_unsigned(origin);
        runs.into_iter().map(move |run| Run { offset: absolute(run), ..run })
    });
    Some(Bytes { key: None, origin: 0, runs: runs.collect() }).filter(|it| !it.runs.is_empty())
}

/// The running call reads `source` and writes `sink`, and is done with both when it returns.
pub(super) fn touch(source: &Data, sink: &Data) {
    buffers::touch(bytes([source]), bytes([sink]));
}
