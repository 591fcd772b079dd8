//! Turns a node's `defmt` frames into lines.

use defmt_decoder::{DecodeError, StreamDecoder, Table};

/// The decoder of one stream of frames.
pub struct Frames<'a> {
    stream: Option<Box<dyn StreamDecoder + Send + Sync + 'a>>,
    /// Whether decoding can go on after a bad frame.
    recovers: bool,
}

impl<'a> Frames<'a> {
    pub(crate) fn new(table: Option<&'a Table>) -> Self {
        Self {
            stream: table.map(Table::new_stream_decoder),
            recovers: table.is_some_and(|table| table.encoding().can_recover()),
        }
    }

    /// Takes the next byte, and adds the line of the frame that it ends to `text`.
    pub fn push(&mut self, byte: u8, text: &mut Vec<u8>) {
        let Some(stream) = &mut self.stream else { return };
        stream.received(&[byte]);
        match stream.decode().map(|frame| format!("{}\n", frame.display(false))) {
            Ok(line) => text.extend(line.bytes()),
            Err(DecodeError::UnexpectedEof) => {}
            Err(DecodeError::Malformed) => {
                self.stream.take_if(|_| !self.recovers);
                text.extend(b"(a defmt frame could not be decoded)\n");
            }
        }
    }
}
