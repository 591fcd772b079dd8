//! The launcher's side of a node's [`Mailbox`]: standard input and signals.

use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use anyhow::{Context, Result};
use kernel_rma_boot::handoff::Mailbox;
use rustix::process::Signal;

use super::node::Node;
use crate::input;
use crate::signals::FORWARDED;

/// The most bytes of input in one answer.
const LONGEST_ANSWER: usize = 1 << 20;

impl Node {
    /// Makes the launcher's standard input this node's, before it starts.
    pub(super) fn open_input(&self) {
        // Relaxed: the node has not started.
        self.mailbox().iter().for_each(|mailbox| mailbox.input.store(Mailbox::OPEN, Relaxed));
    }

    fn request(&self) -> Option<&Mailbox> {
        // Acquire: pairs with the node's barrier between its buffer's address and this word.
        self.mailbox().filter(|mailbox| mailbox.input.load(Acquire) == Mailbox::REQUESTED)
    }

    /// What to watch, while the node waits for input.
    pub(super) fn awaited_input(&self) -> Option<BorrowedFd<'static>> {
        self.request().and_then(|_| input::descriptor())
    }

    /// If the node waits for input and there is some, puts it in the node's buffer.
    pub(super) fn serve_input(&self) -> Result<()> {
        let Some(mailbox) = self.request() else { return Ok(()) };
        // Relaxed: `request` and the store below order these words.
        let [low, high] = mailbox.address.each_ref().map(|half| u64::from(half.load(Relaxed)));
        let mut buffer = vec![0; LONGEST_ANSWER.min(mailbox.length.load(Relaxed) as usize)];
        let offset = self.offset(high << 32 | low, buffer.len());
        let offset = offset.context("node 0 reads its input into memory that is not RAM")?;
        let read = input::read(&mut buffer, Duration::ZERO);
        let Some(count) = read.context("cannot read standard input")? else { return Ok(()) };
        self.file.write_all_at(&buffer[..count], offset)?;
        mailbox.length.store(count as u32, Relaxed);
        // Release: pairs with the node's barrier between this word and the bytes.
        mailbox.input.store(Mailbox::OPEN, Release);
        self.interrupt();
        Ok(())
    }

    /// Passes `signal` on, and says whether the node's program catches or ignores it.
    pub(super) fn signal(&self, signal: Signal) -> bool {
        let index = FORWARDED.iter().position(|&forwarded| forwarded == signal);
        let Some((mailbox, index)) = self.mailbox().zip(index) else { return false };
        // Relaxed: neither word guards any data.
        mailbox.sent[index].fetch_add(1, Relaxed);
        mailbox.caught[index].load(Relaxed) != 0
    }
}
