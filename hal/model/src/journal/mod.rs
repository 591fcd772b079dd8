//! What a machine has carried, kept in a file so that it outlives a simulator that is killed.
//!
//! ```text
//! header | a load for each link | the wait that each node is in | a ring of the latest entries
//! ```
//!
//! The file passes between two processes of one machine, so its numbers are in that machine's order.

mod format;
mod recording;
mod writer;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use format::Header;
pub(crate) use format::{Entry, EntryType, link_index};
use kernel_rma_hal::Topology;
pub use recording::{Fate, Happening, LinkLoad, Message, MessageKind, Recording};
pub(crate) use writer::Writer;
use zerocopy::{FromZeros, IntoBytes};

/// A file in which a [`Machine`](crate::Machine) or a [`Simulator`](crate::Simulator) notes each
/// link's load, and the latest messages, waits and faults. It serves one job.
#[derive(Clone, Debug)]
pub struct Journal {
    file: Arc<File>,
    topology: Topology,
}

impl Journal {
    /// Makes `file` an empty journal that keeps the last `entries` messages, waits and faults.
    pub fn create(file: File, topology: Topology, entries: u32) -> io::Result<Self> {
        let header = Header::new(&topology, entries);
        file.set_len(0)?;
        file.set_len(header.file_bytes() as u64)?;
        file.write_all_at(header.as_bytes(), 0)?;
        Ok(Self { file: file.into(), topology })
    }

    /// The journal that another process has created in `file`, for a job of this shape.
    pub fn open(file: File, topology: Topology) -> io::Result<Self> {
        let journal = Self { file: file.into(), topology };
        journal.header(&topology).map(|_| journal)
    }

    /// What it holds, once the machine has stopped. `None` if no machine has taken it up.
    pub fn read(&self) -> io::Result<Option<Recording>> {
        let header = self.header(&self.topology)?;
        (header.taken != 0).then(|| Recording::read(&self.file, &header, self.topology)).transpose()
    }

    fn header(&self, topology: &Topology) -> io::Result<Header> {
        let mut header = Header::new_zeroed();
        self.file.read_exact_at(header.as_mut_bytes(), 0)?;
        header.check(topology, self.file.metadata()?.len()).map_err(io::Error::other)?;
        Ok(header)
    }
}

impl AsFd for Journal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
