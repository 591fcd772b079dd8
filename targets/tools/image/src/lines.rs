//! Whole lines from a stream of bytes.

use std::io;

/// A longer line is cut here, so that a node that never ends one cannot fill its reader's memory.
const LONGEST_LINE: usize = 1 << 20;

/// Collects bytes until they make a line.
#[derive(Debug, Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    /// Takes more bytes, and gives `line` each line that they end, without its newline.
    pub fn push(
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
    pub fn finish(&mut self, line: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if self.0.is_empty() { Ok(()) } else { self.push(b"\n", line) }
    }
}
