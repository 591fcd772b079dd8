//! What a node sends on its serial line: text, `defmt` frames and calls for the model.
//!
//! The four marks are bytes that UTF-8 never uses, so plain text travels unchanged and any terminal
//! shows it. A mark that occurs in data is escaped, which lets [`WAKE`] fall between any two bytes.
//! The escape mark also introduces each [`Command`].
//! Any byte in the other direction is the DMA unit's interrupt.

/// Starts a `defmt` frame.
pub const FRAME_START: u8 = 0xfc;
/// Ends a `defmt` frame.
pub const FRAME_END: u8 = 0xfd;
/// The next byte of data has its top bit cleared.
const ESCAPE: u8 = 0xfe;
/// The node has rung a doorbell that the model is not watching.
pub const WAKE: u8 = 0xff;

/// An instruction to the launcher about the node's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Other nodes' text may follow this node's unfinished line.
    Flush = 0,
    /// The text from here on is standard error.
    ToErrors = 1,
    /// The text from here on is standard output, as it is at first.
    ToOutput = 2,
}

impl Command {
    const ALL: [Self; 3] = [Self::Flush, Self::ToErrors, Self::ToOutput];

    /// What goes on the line. An escaped byte of data is never this low.
    pub const fn bytes(self) -> [u8; 2] {
        [ESCAPE, self as u8]
    }
}

/// Sends one byte of text or of a frame.
pub fn encode(byte: u8, mut send: impl FnMut(u8)) {
    if byte >= FRAME_START {
        send(ESCAPE);
        send(byte & 0x7f);
    } else {
        send(byte);
    }
}

/// What a byte on the line meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// A byte of text.
    Text(u8),
    /// A byte of the `defmt` stream.
    Frame(u8),
    /// The model should look at this node.
    Wake,
    /// An instruction about the text.
    Command(Command),
}

/// The receiving end of the line.
#[derive(Debug, Default)]
pub struct Decoder {
    in_frame: bool,
    escaped: bool,
}

impl Decoder {
    /// Takes the next byte.
    pub fn push(&mut self, byte: u8) -> Option<Symbol> {
        match byte {
            WAKE => return Some(Symbol::Wake),
            ESCAPE => self.escaped = true,
            FRAME_START | FRAME_END => self.in_frame = byte == FRAME_START,
            _ => {
                let escaped = core::mem::take(&mut self.escaped);
                if escaped && let Some(&command) = Command::ALL.get(usize::from(byte)) {
                    return Some(Symbol::Command(command));
                }
                let byte = byte | u8::from(escaped) << 7;
                return Some(if self.in_frame { Symbol::Frame(byte) } else { Symbol::Text(byte) });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn every_byte_survives_a_wake_in_every_gap() {
        let mut line = Vec::new();
        for mark in [FRAME_START, FRAME_END] {
            line.push(mark);
            (0..=255).for_each(|byte| encode(byte, |sent| line.extend([sent, WAKE])));
        }
        let mut decoder = Decoder::default();
        let (wakes, data): (Vec<_>, Vec<_>) =
            line.iter().filter_map(|&byte| decoder.push(byte)).partition(|&s| s == Symbol::Wake);
        let expected = (0..=255).map(Symbol::Frame).chain((0..=255).map(Symbol::Text));
        assert_eq!(data, expected.collect::<Vec<_>>());
        assert_eq!(wakes.len(), 2 * (256 + 4));
    }
}
