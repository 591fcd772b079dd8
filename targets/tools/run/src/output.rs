//! Whole lines from many nodes, each with its node's label.

use std::io::{self, Write};

use kernel_rma_hal::Rank;

/// Writes one line in one piece.
pub(crate) fn write_line(mut out: impl Write, rank: Option<Rank>, line: &[u8]) -> io::Result<()> {
    let label = rank.map(|rank| format!("[{rank}] ")).unwrap_or_default();
    out.write_all(&[label.as_bytes(), line, b"\n"].concat())
}

#[cfg(test)]
mod tests {
    use kernel_rma_image::Lines;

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
