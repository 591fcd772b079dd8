//! Shows what a node writes to its RTT channels.
//!
//! A channel named `defmt` has frames, one named `exit` has the node's status, and others have text.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernel_rma_image::{Crash, Frames, Lines, Strings};
use probe_rs::MemoryInterface;

use crate::image::Image;
use crate::rtt::{self, Channel};

/// How long the reader rests when it has found nothing.
const REST: Duration = Duration::from_millis(10);

/// Why a node is no longer followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(u8),
    TimedOut,
    Interrupted(u8),
}

pub(crate) struct Console<'a> {
    block: u64,
    pointer_bytes: usize,
    /// Empty until the node has set the block up.
    channels: Vec<Channel>,
    frames: Frames<'a>,
    lines: Lines,
    /// The latest panic or trap that the node has reported.
    pub(crate) crash: Option<Crash>,
}

impl<'a> Console<'a> {
    /// `None` if the image has no RTT.
    pub(crate) fn new(image: &Image, strings: &'a Strings) -> Option<Self> {
        Some(Self::at(image.symbol(rtt::SYMBOL)?, image.architecture.pointer_bytes(), strings))
    }

    fn at(block: u64, pointer_bytes: usize, strings: &'a Strings) -> Self {
        let (channels, frames, lines) = (Vec::new(), strings.frames(), Lines::default());
        Self { block, pointer_bytes, channels, frames, lines, crash: None }
    }

    /// Finds the channels if they are there yet. From then on the node waits and loses nothing.
    pub(crate) fn attach(&mut self, memory: &mut dyn MemoryInterface) -> Result<()> {
        if self.channels.is_empty() {
            self.channels = rtt::channels(memory, self.block, self.pointer_bytes)?;
            self.set_mode(memory, rtt::BLOCK)?;
        }
        Ok(())
    }

    fn set_mode(&self, memory: &mut dyn MemoryInterface, mode: u32) -> Result<()> {
        self.channels.iter().try_for_each(|channel| channel.set_mode(memory, mode))
    }

    /// Copies the node's lines to `out`, until it exits, the deadline passes, or `signal` has a
    /// number. A node that goes on is left so that it does not wait for a reader.
    pub(crate) fn follow(
        &mut self,
        memory: &mut dyn MemoryInterface,
        out: &mut dyn Write,
        deadline: Option<Instant>,
        signal: &AtomicUsize,
    ) -> Result<Ending> {
        let mut poll = || loop {
            // Relaxed: the number is all that the signal handler passes.
            if let number @ 1.. = signal.load(Ordering::Relaxed) {
                return Ok(Ending::Interrupted(number as u8));
            }
            let (text, status) = self.take(memory)?;
            self.show(&text, out)?;
            match status {
                Some(status) => return Ok(Ending::Exited(status)),
                None if deadline.is_some_and(|end| Instant::now() >= end) => {
                    return Ok(Ending::TimedOut);
                }
                None if text.is_empty() => sleep(REST),
                None => {}
            }
        };
        let ending: Result<Ending> = poll();
        let released = match ending {
            Ok(Ending::Exited(_)) => Ok(()),
            _ => self.set_mode(memory, rtt::TRIM),
        };
        let shown = self.lines.finish(|line| out.write_all(&[line, b"\n"].concat()));
        ending.and_then(|ending| released.and(Ok(shown?)).map(|()| ending))
    }

    /// The text that is new, and the exit status if there is one.
    fn take(&mut self, memory: &mut dyn MemoryInterface) -> Result<(Vec<u8>, Option<u8>)> {
        self.attach(memory)?;
        let mut text = Vec::new();
        for channel in &self.channels {
            let bytes = channel.take(memory)?;
            match (&channel.name[..], &bytes[..]) {
                (b"exit", &[status, ..]) => return Ok((text, Some(status))),
                (b"defmt", _) => bytes.iter().for_each(|&byte| self.frames.push(byte, &mut text)),
                _ => text.extend(bytes),
            }
        }
        Ok((text, None))
    }

    fn show(&mut self, text: &[u8], out: &mut dyn Write) -> Result<()> {
        let shown = self.lines.push(text, |line| {
            self.crash = Crash::parse(line).or(self.crash.take());
            out.write_all(&[line, b"\n"].concat())
        });
        shown.context("cannot write the node's output")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Interface;

    /// A block at address 0 with one channel of 8 bytes, which has "ab\ncd" across its end.
    fn block(pointer_bytes: usize) -> Vec<u8> {
        let pointers = [0u64, 64].map(|pointer| pointer.to_le_bytes()[..pointer_bytes].to_vec());
        let [counts, fields] = [&[1, 0][..], &[8, 3, 6, 0x100 | rtt::TRIM]].map(|words| {
            words.iter().flat_map(|word: &u32| word.to_le_bytes()).collect::<Vec<_>>()
        });
        let mut memory =
            [&b"SEGGER RTT\0\0\0\0\0\0"[..], &counts, &pointers.concat(), &fields].concat();
        memory.resize(64, 0);
        [&memory[..], b"\ncd???ab"].concat()
    }

    fn follow(memory: &mut Vec<u8>, pointer_bytes: usize) -> Result<(Ending, Vec<u8>)> {
        let (strings, mut out) = (Strings::default(), Vec::new());
        let mut console = Console::at(0, pointer_bytes, &strings);
        let (now, signal) = (Some(Instant::now()), AtomicUsize::new(0));
        Ok((console.follow(&mut Interface(memory), &mut out, now, &signal)?, out))
    }

    #[test]
    fn a_node_is_left_with_an_empty_channel_that_does_not_block() {
        for width in [4, 8] {
            let (mut memory, mut expected) = (block(width), block(width));
            assert_eq!(follow(&mut memory, width).unwrap(), (Ending::TimedOut, b"ab\ncd\n".into()));
            expected[24 + 2 * width + 8] = 3;
            assert_eq!(memory, expected);
        }
    }

    #[test]
    fn a_damaged_block_is_refused() {
        // The count of channels, and the channel's size and its two indices.
        for (offset, value) in [(17, 1), (35, 9), (36, 8), (40, 8)] {
            let mut memory = block(4);
            memory[offset] = value;
            let (before, error) = (memory.clone(), follow(&mut memory, 4).unwrap_err().to_string());
            assert!(error.starts_with("the RTT block is damaged: ") && memory == before, "{error}");
        }
    }
}
