//! What a launcher adds to the console: standard input, standard error, flushing and signals.
//!
//! A node from a board description has none of them, and its errors go to the console as plain text.

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::AtomicU32;

use kernel_rma_hal::Instant;
use spin::mutex::SpinMutex;

use super::console::Console;
use super::{Board, board, setup};
use crate::arch;
use crate::handoff::{Mailbox, SIGNALS};
use crate::serial::{Command, WAKE};

impl Board {
    /// Waits for standard input, and reads some. The count is zero at its end, and always on every
    /// node but node 0.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        static READER: SpinMutex<()> = SpinMutex::new(());
        // Relaxed throughout: the barriers pair with the launcher's accesses to `input`.
        let open = |mailbox: &&Mailbox| !buffer.is_empty() && mailbox.input.load(Relaxed) != 0;
        let Some(mailbox) = setup::mailbox().filter(open) else { return 0 };
        let _reader = READER.lock();
        let address = buffer.as_mut_ptr().expose_provenance() as u64;
        mailbox.address[0].store(address as u32, Relaxed);
        mailbox.address[1].store((address >> 32) as u32, Relaxed);
        mailbox.length.store(buffer.len().try_into().unwrap_or(u32::MAX), Relaxed);
        arch::release_barrier();
        mailbox.input.store(Mailbox::REQUESTED, Relaxed);
        arch::full_barrier();
        arch::send(WAKE);
        let waiting = || mailbox.input.load(Relaxed) == Mailbox::REQUESTED;
        while waiting() {
            board::idle(Instant::NEVER, &waiting);
        }
        arch::acquire_barrier();
        buffer.len().min(mailbox.length.load(Relaxed) as usize)
    }

    /// Sends bytes to standard error as they are.
    pub fn write_error(&self, bytes: &[u8]) {
        as_error(|console| console.write(bytes));
    }

    /// Prints one line on standard error.
    pub fn print_error(&self, line: fmt::Arguments<'_>) {
        as_error(|console| console.line(line));
    }

    /// Lets other nodes' output follow this node's unfinished line. The launcher otherwise keeps
    /// them waiting for its end, for a few seconds.
    pub fn flush(&self) {
        send(&Console::lock(), Command::Flush);
    }

    /// Says whether the program catches signal number `index` of the [`SIGNALS`]. One that it does
    /// not catch ends the node.
    pub fn catch_signal(&self, index: usize, caught: bool) {
        if let Some(word) = setup::mailbox().and_then(|mailbox| mailbox.caught.get(index)) {
            // Relaxed: it guards no data.
            word.store(caught.into(), Relaxed);
        }
    }

    /// Whether that signal has come since the last call. Nothing interrupts a node to say so.
    pub fn take_signal(&self, index: usize) -> bool {
        static SEEN: [AtomicU32; SIGNALS] = [const { AtomicU32::new(0) }; SIGNALS];
        setup::mailbox().and_then(|mailbox| mailbox.sent.get(index)).is_some_and(|sent| {
            // Relaxed: the counts guard no data.
            let sent = sent.load(Relaxed);
            SEEN[index].swap(sent, Relaxed) != sent
        })
    }
}

fn as_error(write: impl FnOnce(&mut Console)) {
    let mut console = Console::lock();
    send(&console, Command::ToErrors);
    write(&mut console);
    send(&console, Command::ToOutput);
}

/// The console's lock keeps other text from coming between the command's bytes.
pub(super) fn send(_: &Console, command: Command) {
    if setup::mailbox().is_some() {
        command.bytes().into_iter().for_each(arch::send);
    }
}
