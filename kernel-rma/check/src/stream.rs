//! How the events of all ranks share one [`Ring`].
//!
//! ```text
//! frame:  rank (4 bytes)  length (2)  whether it is the last of its batch (1)  part of a batch
//! ```
//!
//! A batch is one or more events of one rank. The frames of several ranks may alternate.
//! The format is private to one version of this crate.

use std::io::{self, BufRead};

use rustc_hash::FxHashMap;

use crate::Ring;
use crate::event::{Event, Rank};

/// Holds the number of the ring's descriptor. A program that is built for checking has this text in
/// its file. The version in it keeps a launcher from reading another version's events.
pub const VARIABLE: &str = "KERNEL_RMA_CHECK_2";

const HEADER: usize = 7;

/// Adds an event to a batch.
pub(crate) fn encode(event: &Event, batch: &mut Vec<u8>) {
    *batch = postcard::to_extend(event, std::mem::take(batch)).expect("every event can be encoded");
}

pub(crate) fn write(ring: &Ring, rank: Rank, batch: &[u8]) {
    let mut parts = batch.chunks(u16::MAX.into()).peekable();
    while let Some(part) = parts.next() {
        let ([a, b, c, d], [low, high]) = (rank.to_ne_bytes(), (part.len() as u16).to_ne_bytes());
        ring.write([&[a, b, c, d, low, high, parts.peek().is_none().into()], part]);
    }
}

/// Gives each event to `take`, until the stream ends.
///
/// # Errors
///
/// Something other than a rank's recorder has written to the ring.
pub fn read(mut ring: impl BufRead, mut take: impl FnMut(Rank, Event)) -> io::Result<()> {
    let mut batches = FxHashMap::<Rank, Vec<u8>>::default();
    while !ring.fill_buf()?.is_empty() {
        let mut header = [0; HEADER];
        ring.read_exact(&mut header)?;
        let [a, b, c, d, low, high, last] = header;
        let (rank, len) = (Rank::from_ne_bytes([a, b, c, d]), u16::from_ne_bytes([low, high]));
        let batch = batches.entry(rank).or_default();
        let start = batch.len();
        batch.resize(start + usize::from(len), 0);
        ring.read_exact(&mut batch[start..])?;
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
    Ok(())
}
