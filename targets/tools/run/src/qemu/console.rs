//! Turns a node's serial line into text.

use kernel_rma_boot::serial::{Decoder, Symbol};
use kernel_rma_image::{Frames, Strings};

pub(super) struct Console<'a> {
    line: Decoder,
    frames: Frames<'a>,
}

impl<'a> Console<'a> {
    pub(super) fn new(strings: &'a Strings) -> Self {
        Self { line: Decoder::default(), frames: strings.frames() }
    }

    /// Adds what `bytes` say to `text`, and says whether the node called for the model.
    pub(super) fn decode(&mut self, bytes: &[u8], text: &mut Vec<u8>) -> bool {
        let mut called = false;
        for &byte in bytes {
            match self.line.push(byte) {
                Some(Symbol::Text(byte)) => text.push(byte),
                Some(Symbol::Frame(byte)) => self.frames.push(byte, text),
                Some(Symbol::Wake) => called = true,
                None => {}
            }
        }
        called
    }
}
