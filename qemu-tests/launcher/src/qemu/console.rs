//! Turns a node's serial line into text.

use defmt_decoder::{DecodeError, StreamDecoder, Table};
use kernel_rma_boot::serial::{Decoder, Symbol};

pub(super) struct Console<'a> {
    line: Decoder,
    frames: Option<Box<dyn StreamDecoder + Send + Sync + 'a>>,
    /// Whether decoding can go on after a bad frame.
    recovers: bool,
}

impl<'a> Console<'a> {
    pub(super) fn new(table: Option<&'a Table>) -> Self {
        Self {
            line: Decoder::default(),
            frames: table.map(Table::new_stream_decoder),
            recovers: table.is_some_and(|table| table.encoding().can_recover()),
        }
    }

    /// Adds what `bytes` say to `text`, and says whether the node called for the model.
    pub(super) fn decode(&mut self, bytes: &[u8], text: &mut Vec<u8>) -> bool {
        let mut called = false;
        for &byte in bytes {
            match self.line.push(byte) {
                Some(Symbol::Text(byte)) => text.push(byte),
                Some(Symbol::Frame(byte)) => text.extend(self.frame(byte).into_iter().flatten()),
                Some(Symbol::Wake) => called = true,
                None => {}
            }
        }
        called
    }

    /// The line of the frame that `byte` ends.
    fn frame(&mut self, byte: u8) -> Option<Vec<u8>> {
        let frames = self.frames.as_mut()?;
        frames.received(&[byte]);
        match frames.decode().map(|frame| format!("{}\n", frame.display(false))) {
            Ok(line) => Some(line.into()),
            Err(DecodeError::UnexpectedEof) => None,
            Err(DecodeError::Malformed) => {
                self.frames.take_if(|_| !self.recovers);
                Some(b"(a defmt frame could not be decoded)\n".into())
            }
        }
    }
}
