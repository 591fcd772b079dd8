//! Turns a node's serial line into its standard output and error.

use std::mem;

use kernel_rma_boot::serial::{Command, Decoder, Symbol};
use kernel_rma_image::{Frames, Strings};

use crate::output::Stream;
use crate::target::Printed;

pub(crate) struct Console<'a> {
    line: Decoder,
    frames: Frames<'a>,
    /// Where text goes at present.
    stream: Stream,
}

impl<'a> Console<'a> {
    pub(crate) fn new(strings: &'a Strings) -> Self {
        Self { line: Decoder::default(), frames: strings.frames(), stream: Stream::Output }
    }

    /// Gives `print` what `bytes` say, and says whether the node called for the model.
    pub(crate) fn decode(&mut self, bytes: &[u8], mut print: impl FnMut(Printed<'_>)) -> bool {
        let (mut called, mut text) = (false, Vec::new());
        for &byte in bytes {
            match self.line.push(byte) {
                Some(Symbol::Text(byte)) => text.push(byte),
                Some(Symbol::Frame(byte)) => self.frames.push(byte, &mut text),
                Some(Symbol::Wake) => called = true,
                Some(Symbol::Command(command)) => {
                    print(Printed::Text(self.stream, &mem::take(&mut text)));
                    match command {
                        Command::Flush => print(Printed::Flush),
                        Command::ToErrors => self.stream = Stream::Errors,
                        Command::ToOutput => self.stream = Stream::Output,
                    }
                }
                None => {}
            }
        }
        print(Printed::Text(self.stream, &text));
        called
    }
}
