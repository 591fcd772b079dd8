//! Merges the output of many processes into one stream, without mixing their lines.
//!
//! Bytes go out as they come, in the middle of a line too. That line then holds up other processes'
//! output until it ends, its process flushes, or its deadline passes. Without labels, no byte is
//! added or changed.

use std::collections::VecDeque;
use std::io::Write;
use std::time::Instant;

use kernel_rma_hal::Rank;

/// An unfinished line holds up no more than this many bytes.
const MOST_HELD: usize = 16 << 20;

#[derive(Default)]
struct Source {
    label: Option<Rank>,
    pending: Vec<u8>,
    /// Until when its unfinished line may hold up the others.
    deadline: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Merger {
    sources: Vec<Source>,
    /// The sources that have pending bytes, with the one that has waited longest first.
    queue: VecDeque<usize>,
    /// The pending bytes of all sources.
    held: usize,
    /// The source whose unfinished line ends what has gone out.
    open: Option<usize>,
}

impl Merger {
    /// Takes bytes from source number `index`. A line that they begin gets `deadline`.
    pub(super) fn push(
        &mut self,
        index: usize,
        label: Option<Rank>,
        bytes: &[u8],
        deadline: Instant,
    ) {
        let Some(&last) = bytes.last() else { return };
        self.sources.resize_with(self.sources.len().max(index + 1), Source::default);
        let source = &mut self.sources[index];
        if source.pending.is_empty() {
            self.queue.push_back(index);
        }
        let continued = source.deadline.filter(|_| !bytes.contains(&b'\n'));
        source.deadline = (last != b'\n').then(|| continued.unwrap_or(deadline));
        source.label = label;
        source.pending.extend(bytes);
        self.held += bytes.len();
    }

    /// Says that the source's unfinished line need not hold up the others.
    pub(super) fn release(&mut self, index: usize) {
        if let Some(source) = self.sources.get_mut(index) {
            source.deadline = None;
        }
    }

    /// The bytes that may go out at the time `now`, and when to ask again if some are held.
    pub(super) fn take(&mut self, now: Instant) -> (Vec<u8>, Option<Instant>) {
        let mut out = Vec::new();
        while !self.queue.is_empty() {
            if let Some(open) = self.open {
                let Source { pending, deadline, .. } = &self.sources[open];
                if !pending.is_empty() {
                    let newline = pending.iter().position(|&byte| byte == b'\n');
                    self.emit(open, newline.map_or(pending.len(), |at| at + 1), &mut out);
                    continue;
                }
                if deadline.is_some_and(|deadline| now < deadline) && self.held <= MOST_HELD {
                    return (out, *deadline);
                }
            }
            let next = self.queue[0];
            self.emit(next, self.sources[next].pending.len(), &mut out);
        }
        (out, None)
    }

    /// All that is held. A labelled line is ended.
    pub(super) fn finish(&mut self) -> Vec<u8> {
        self.sources.iter_mut().for_each(|source| source.deadline = None);
        let (mut out, _) = self.take(Instant::now());
        self.end_labelled_line(&mut out);
        out
    }

    /// The bytes that put `line`, which is no source's, on a line of its own.
    pub(super) fn interject(&mut self, line: &[u8]) -> Vec<u8> {
        let lead: &[u8] = if self.open.take().is_some() { b"\n" } else { b"" };
        [lead, line, b"\n"].concat()
    }

    fn end_labelled_line(&mut self, out: &mut Vec<u8>) {
        if self.open.take_if(|open| self.sources[*open].label.is_some()).is_some() {
            out.push(b'\n');
        }
    }

    /// Moves the first `count` pending bytes of a source to `out`.
    fn emit(&mut self, index: usize, count: usize, out: &mut Vec<u8>) {
        let continues = self.open == Some(index);
        if !continues {
            self.end_labelled_line(out);
        }
        let Source { label, pending, .. } = &mut self.sources[index];
        let bytes = &pending[..count];
        match label {
            // The rest of an open line comes alone, and has had its label.
            Some(rank) if !continues => {
                for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                    write!(out, "[{rank}] ").expect("a vector takes any bytes");
                    out.extend(line);
                }
            }
            _ => out.extend(bytes),
        }
        self.open = (!bytes.ends_with(b"\n")).then_some(index);
        self.held -= count;
        *pending = pending.split_off(count);
        if pending.is_empty() {
            self.queue.retain(|&waiting| waiting != index);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Pushes each piece and takes what may go, all before any deadline.
    fn merge(merger: &mut Merger, labelled: bool, pieces: &[(usize, &[u8])]) -> Vec<u8> {
        let now = Instant::now();
        let each = pieces.iter().flat_map(|&(index, bytes)| {
            let label = labelled.then_some(Rank(index as u32));
            merger.push(index, label, bytes, now + Duration::from_secs(3600));
            merger.take(now).0
        });
        each.collect()
    }

    #[test]
    fn the_output_is_the_same_however_the_bytes_arrive() {
        let text = b"one\n\ntwo \xff\nunfinished";
        for size in 1..=text.len() {
            let pieces: Vec<_> = text.chunks(size).map(|piece| (7, piece)).collect();
            let whole = |labelled| {
                let mut merger = Merger::default();
                [merge(&mut merger, labelled, &pieces), merger.finish()].concat()
            };
            assert_eq!(whole(false), text);
            assert_eq!(whole(true), b"[7] one\n[7] \n[7] two \xff\n[7] unfinished\n");
        }
    }

    #[test]
    fn an_unfinished_line_goes_out_at_once_and_stays_whole() {
        let merger = &mut Merger::default();
        assert_eq!(merge(merger, false, &[(0, b"a"), (1, b"x\ny"), (2, b"z\n")]), b"a");
        assert_eq!(merge(merger, false, &[(0, b"b\nc\n")]), b"b\nx\ny");
        assert_eq!(merge(merger, false, &[(1, b"\n")]), b"\nz\nc\n");
    }

    #[test]
    fn a_flush_or_the_deadline_lets_the_others_go_on() {
        let merger = &mut Merger::default();
        assert_eq!(merge(merger, true, &[(0, b"a"), (1, b"b"), (2, b"c\n")]), b"[0] a");
        merger.release(0);
        let (out, deadline) = merger.take(Instant::now());
        assert_eq!(out, b"\n[1] b");
        assert_eq!(merger.take(deadline.unwrap()), (b"\n[2] c\n".into(), None));
        assert_eq!(merge(merger, true, &[(0, b"d")]), b"[0] d");
        assert_eq!(merger.interject(b"note"), b"\nnote\n");
    }

    #[test]
    fn an_unfinished_line_holds_up_a_bounded_amount() {
        let flood = vec![b'\n'; MOST_HELD + 1];
        let out = merge(&mut Merger::default(), false, &[(0, b"a"), (1, &flood)]);
        assert_eq!(out.len(), 1 + flood.len());
    }
}
