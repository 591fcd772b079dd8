//! Sends `defmt` frames to the console.
//!
//! Invariant: `FRAME` is reached only by the core that holds the console, with interrupts masked.
#![expect(unsafe_code, reason = "implements `defmt::Logger`")]

use core::cell::RefCell;

use super::console::Console;
use crate::{arch, serial};

struct Frame {
    encoder: RefCell<defmt::Encoder>,
    /// The console, from `acquire` to `release`.
    console: RefCell<Option<Console>>,
}

// SAFETY: only the core that holds the console reaches the frame, with interrupts masked.
unsafe impl Sync for Frame {}

static FRAME: Frame =
    Frame { encoder: RefCell::new(defmt::Encoder::new()), console: RefCell::new(None) };

fn send(bytes: &[u8]) {
    if let Some(console) = &*FRAME.console.borrow() {
        console.write_frame(bytes);
    }
}

#[defmt::global_logger]
struct Logger;

// SAFETY: `acquire` shuts out other cores and interrupts until `release`, and refuses to nest.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        let console = Console::lock();
        assert!(FRAME.console.borrow().is_none(), "a defmt frame was started within another");
        FRAME.console.replace(Some(console));
        arch::send(serial::FRAME_START);
        FRAME.encoder.borrow_mut().start_frame(send);
    }

    unsafe fn write(bytes: &[u8]) {
        FRAME.encoder.borrow_mut().write(bytes, send);
    }

    unsafe fn flush() {}

    unsafe fn release() {
        FRAME.encoder.borrow_mut().end_frame(send);
        arch::send(serial::FRAME_END);
        drop(FRAME.console.take());
    }
}

/// `defmt` has logged the message by now.
#[defmt::panic_handler]
fn panic() -> ! {
    super::exit(crate::PANIC_STATUS)
}
