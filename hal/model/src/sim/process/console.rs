//! Merges what the ranks write to one stream, in an order that depends only on their turns.
//!
//! A line appears as it is written, even without its newline. Other ranks' output is then held
//! until that line ends, or its rank does, or until the line has been open for too long.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};

use kernel_rma_hal::Rank;
use rustc_hash::FxHashMap;

/// For how many virtual nanoseconds, and behind how many bytes, an open line holds others back.
const PATIENCE: u64 = 100_000_000;
const MOST_HELD: usize = 4 << 20;

pub(super) struct Console<W: Write> {
    stream: BufWriter<W>,
    labels: bool,
    /// The rank whose line is unfinished, and since when.
    open: Option<(Rank, u64)>,
    /// The ranks that have output held, in the order in which they began to wait.
    queue: VecDeque<Rank>,
    held: FxHashMap<Rank, Held>,
    held_bytes: usize,
}

#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    /// Whether the rank has ended, and so will not finish its last line.
    closed: bool,
}

impl<W: Write> Console<W> {
    pub(super) fn new(stream: W, labels: bool) -> Self {
        let (queue, held) = Default::default();
        Self { stream: BufWriter::new(stream), labels, open: None, queue, held, held_bytes: 0 }
    }

    /// Takes some of what `rank` writes in its turn. It makes no difference how that is cut up.
    pub(super) fn write(&mut self, rank: Rank, bytes: &[u8], now: u64) -> io::Result<()> {
        if self.open.is_none_or(|(owner, _)| owner == rank) && !self.held.contains_key(&rank) {
            return self.print(rank, bytes, now);
        }
        let held = self.held.entry(rank).or_insert_with(|| {
            self.queue.push_back(rank);
            Held::default()
        });
        held.bytes.extend(bytes);
        self.held_bytes += bytes.len();
        Ok(())
    }

    /// Says that `rank` will not finish its line.
    pub(super) fn close(&mut self, rank: Rank) -> io::Result<()> {
        if let Some(held) = self.held.get_mut(&rank) {
            held.closed = true;
            held.bytes.extend((self.labels && !held.bytes.ends_with(b"\n")).then_some(b'\n'));
        }
        if self.open.is_some_and(|(owner, _)| owner == rank) { self.break_line() } else { Ok(()) }
    }

    /// Prints what need not be held any more. It comes at the end of each turn.
    pub(super) fn release(&mut self, now: u64) -> io::Result<()> {
        while let Some(&rank) = self.queue.front()
            && self
                .open
                .is_none_or(|(_, since)| now - since >= PATIENCE || self.held_bytes > MOST_HELD)
        {
            self.print_held(rank, now)?;
        }
        Ok(())
    }

    /// Prints all that is held.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        while let Some(&rank) = self.queue.front() {
            self.print_held(rank, 0)?;
        }
        self.break_line()
    }

    /// `rank` is the first in the queue.
    fn print_held(&mut self, rank: Rank, now: u64) -> io::Result<()> {
        self.queue.pop_front();
        let Held { bytes, closed } = self.held.remove(&rank).unwrap_or_default();
        self.held_bytes = self.held_bytes.saturating_sub(bytes.len());
        self.break_line()?;
        self.print(rank, &bytes, now)?;
        if closed { self.break_line() } else { Ok(()) }
    }

    fn print(&mut self, rank: Rank, bytes: &[u8], now: u64) -> io::Result<()> {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.labels && self.open.is_none() {
                write!(self.stream, "[{rank}] ")?;
            }
            self.stream.write_all(line)?;
            self.open = self.open.or(Some((rank, now))).filter(|_| !line.ends_with(b"\n"));
        }
        self.stream.flush()
    }

    /// Without labels, output passes byte for byte.
    fn break_line(&mut self) -> io::Result<()> {
        if self.open.take().is_some() && self.labels {
            self.stream.write_all(b"\n")?;
        }
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What appears after these turns, in which an empty text is the rank's end.
    fn shown(labels: bool, turns: &[(u32, &str, u64)]) -> String {
        let mut console = Console::new(Vec::new(), labels);
        for &(rank, text, now) in turns {
            text.bytes().for_each(|byte| console.write(Rank(rank), &[byte], now).unwrap());
            if text.is_empty() {
                console.close(Rank(rank)).unwrap();
            }
            console.release(now).unwrap();
        }
        String::from_utf8(console.stream.get_ref().clone()).unwrap()
    }

    #[test]
    fn an_open_line_appears_at_once_and_holds_the_others_back() {
        let turns = [(0, "a", 0), (1, "b", 1), (2, "c\n", 2), (0, "d\ne\n", 3), (1, "f\n", 4)];
        assert_eq!(shown(true, &turns[..3]), "[0] a");
        assert_eq!(shown(true, &turns), "[0] ad\n[0] e\n[1] bf\n[2] c\n");
    }

    #[test]
    fn a_line_holds_nobody_back_after_its_rank_or_the_patience_has_ended() {
        let ends = [(0, "a", 0), (1, "b", 0), (1, "", 0), (2, "c\n", 0), (0, "", 0)];
        assert_eq!([shown(true, &ends), shown(false, &ends)], ["[0] a\n[1] b\n[2] c\n", "abc\n"]);
        let lasts = [(0, "a", 0), (1, "b\n", PATIENCE), (0, "c\n", PATIENCE)];
        assert_eq!(shown(true, &lasts), "[0] a\n[1] b\n[0] c\n");
    }
}
