//! How the events of all ranks share one pipe.
//!
//! ```text
//! frame:  rank (4 bytes)  length (2)  whether it is the last of its batch (1)  part of a batch
//! ```
//!
//! A batch is one or more events of one rank. Each frame is short enough for the pipe to keep it in
//! one piece. The format is private to one version of this crate.

use std::io::{self, Read, Write};

use rustc_hash::FxHashMap;

use crate::event::{Event, Rank};

/// Holds the number of the pipe's descriptor. A program that is built for checking has this text in
/// its file. The version in it keeps a launcher from reading another version's events.
pub const VARIABLE: &str = "KERNEL_RMA_CHECK_1";

const HEADER: usize = 7;
/// In place of a rank: the stream ends here.
const END: Rank = Rank::MAX;

/// Adds an event to a batch.
pub(crate) fn encode(event: &Event, batch: &mut Vec<u8>) {
    *batch = postcard::to_extend(event, std::mem::take(batch)).expect("every event can be encoded");
}

pub(crate) fn write(mut pipe: impl Write, rank: Rank, batch: &[u8]) -> io::Result<()> {
    let mut parts = batch.chunks(libc::PIPE_BUF - HEADER).peekable();
    while let Some(part) = parts.next() {
        let (len, last) = ((part.len() as u16).to_ne_bytes(), [u8::from(parts.peek().is_none())]);
        pipe.write_all(&[&rank.to_ne_bytes()[..], &len, &last, part].concat())?;
    }
    Ok(())
}

/// Ends the stream, whoever else still has the pipe open.
///
/// # Errors
///
/// The pipe has no reader.
pub fn end(pipe: impl Write) -> io::Result<()> {
    write(pipe, END, &[0])
}

/// Gives each event to `take`, until the stream ends.
///
/// # Errors
///
/// The pipe cannot be read, or something other than a rank's recorder has written to it.
pub fn read(mut pipe: impl Read, mut take: impl FnMut(Rank, Event)) -> io::Result<()> {
    let mut batches = FxHashMap::<Rank, Vec<u8>>::default();
    loop {
        let mut header = [0; HEADER];
        pipe.read_exact(&mut header)?;
        let [a, b, c, d, low, high, last] = header;
        let (rank, len) = (Rank::from_ne_bytes([a, b, c, d]), u16::from_ne_bytes([low, high]));
        if rank == END {
            return Ok(());
        }
        let batch = batches.entry(rank).or_default();
        let start = batch.len();
        batch.resize(start + usize::from(len), 0);
        pipe.read_exact(&mut batch[start..])?;
        if last != 0 {
            let mut rest = &batch[..];
            while !rest.is_empty() {
                let event;
                (event, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
                take(rank, event);
            }
            batch.clear();
        }
    }
}
