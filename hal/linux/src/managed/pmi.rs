//! The process manager, whichever protocol it speaks: a table of keys and values, and a barrier.

use std::ops::Deref;
use std::os::fd::RawFd;
use std::str::FromStr;
use std::{env, io};

use kernel_rma_hal::Rank;

use super::{environment, pmi1, pmix};

pub(super) trait Protocol: Send + Sync {
    /// The socket, if another process can speak for this rank over it.
    fn descriptor(&self) -> Option<RawFd>;

    fn put(&self, key: &str, value: &[u8]) -> io::Result<()>;

    /// What `author` has put before the last barrier.
    fn get(&self, author: Rank, key: &str) -> io::Result<Vec<u8>>;

    fn barrier(&self) -> io::Result<()>;

    fn finalize(&self) -> io::Result<()>;

    /// Asks for the end of the whole job. Another thread may be waiting for an answer meanwhile.
    fn abort(&self, status: u8) -> io::Result<()>;
}

pub(super) struct Pmi {
    protocol: Box<dyn Protocol>,
    pub(super) rank: Rank,
    pub(super) ranks: u32,
}

/// The variable that holds this process's rank, and the way to its manager.
pub(super) struct Offer {
    pub(super) rank: &'static str,
    pub(super) connect: fn() -> io::Result<Pmi>,
}

/// The manager that has started this process, if it can be spoken to. A single rank needs no PMIx.
pub(super) fn offer() -> Option<Offer> {
    let is_set = |name| env::var_os(name).is_some();
    if is_set("PMI_FD") {
        return Some(Offer { rank: "PMI_RANK", connect: pmi1::connect });
    }
    let offered = is_set("PMIX_RANK") && is_set("PMIX_NAMESPACE");
    let needed = offered && environment::check_alone().is_err();
    needed.then_some(Offer { rank: "PMIX_RANK", connect: pmix::connect })
}

pub(super) fn number<T: FromStr>(name: &str) -> io::Result<T> {
    let text = env::var_os(name).unwrap_or_default();
    let number = text.to_str().and_then(|text| text.parse().ok());
    number.ok_or_else(|| io::Error::other(format!("{name} is {text:?}, which is not a number")))
}

impl Pmi {
    pub(super) fn new(protocol: impl Protocol + 'static, rank: Rank, ranks: u32) -> Self {
        Self { protocol: Box::new(protocol), rank, ranks }
    }

    /// Every rank of the job.
    pub(super) fn all(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.ranks).map(Rank)
    }

    /// Stores what is said of `rank` under `topic`. Others can get it after the next barrier.
    pub(super) fn put(&self, topic: &str, rank: Rank, value: &[u8]) -> io::Result<()> {
        self.protocol.put(&format!("rma-{topic}-{rank}"), value)
    }

    /// What `author` has said of `rank` under `topic`.
    pub(super) fn get(&self, author: Rank, topic: &str, rank: Rank) -> io::Result<Vec<u8>> {
        self.protocol.get(author, &format!("rma-{topic}-{rank}"))
    }
}

impl Deref for Pmi {
    type Target = dyn Protocol;

    fn deref(&self) -> &Self::Target {
        &*self.protocol
    }
}

/// Hexadecimal, so that no byte is taken for a part of the protocol; and never empty.
pub(super) fn to_hex(value: &[u8]) -> String {
    value.iter().fold("x".into(), |digits, byte| digits + &format!("{byte:02x}"))
}

pub(super) fn from_hex(value: &str) -> Option<Vec<u8>> {
    let digits = value.strip_prefix('x')?;
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}
