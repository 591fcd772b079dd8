//! Whole lines from many nodes, each with its node's label.

use std::io::{self, Write};

use kernel_rma_hal::Rank;

/// A longer line is cut here, so that a node that never ends one cannot fill the launcher's memory.
const LONGEST_LINE: usize = 1 << 20;

/// Collects bytes until they make a line.
#[derive(Default)]
pub(crate) struct Lines(Vec<u8>);

impl Lines {
    /// Takes more bytes, and gives `line` each line that they end, without its newline.
    pub(crate) fn push(
        &mut self,
        bytes: &[u8],
        mut line: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.0.extend(piece);
            if self.0.pop_if(|&mut last| last == b'\n').is_some() || self.0.len() >= LONGEST_LINE {
                line(&self.0)?;
                self.0.clear();
            }
        }
        Ok(())
    }

    /// Gives `line` what is left without a newline.
    pub(crate) fn finish(&mut self, line: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if self.0.is_empty() { Ok(()) } else { self.push(b"\n", line) }
    }
}

/// Writes one line in one piece.
pub(crate) fn write_line(mut out: impl Write, rank: Option<Rank>, line: &[u8]) -> io::Result<()> {
    let label = rank.map(|rank| format!("[{rank}] ")).unwrap_or_default();
    out.write_all(&[label.as_bytes(), line, b"\n"].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_the_bytes_arrive() {
        let text = b"one\n\ntwo \xff\nunfinished";
        for size in 1..=text.len() {
            let (mut lines, mut out) = (Lines::default(), Vec::new());
            let mut write = |line: &[u8]| write_line(&mut out, Some(Rank(7)), line);
            text.chunks(size).try_for_each(|chunk| lines.push(chunk, &mut write)).unwrap();
            lines.finish(&mut write).unwrap();
            assert_eq!(out, b"[7] one\n[7] \n[7] two \xff\n[7] unfinished\n");
        }
    }
}
