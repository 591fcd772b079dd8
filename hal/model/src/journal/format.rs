//! The parts of a journal's file, and where each lies.

use kernel_rma_hal::{Direction, Rank, Topology};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const MAGIC: [u8; 4] = *b"RMAJ";
const VERSION: u32 = 1;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    magic: [u8; 4],
    version: u32,
    pub(super) nodes: u32,
    dimensions: u32,
    /// The most entries that it keeps.
    pub(super) capacity: u32,
    /// Not zero once a machine writes here.
    pub(super) taken: u32,
    /// How many entries have been begun.
    pub(super) count: u64,
    /// The last time at which the machine was known to run.
    pub(super) now: u64,
}

impl Header {
    pub(super) fn new(topology: &Topology, capacity: u32) -> Self {
        let (nodes, dimensions) = (topology.nodes(), topology.lengths().len() as u32);
        Self { magic: MAGIC, version: VERSION, nodes, dimensions, capacity, ..Self::new_zeroed() }
    }

    pub(super) fn check(&self, topology: &Topology, file_bytes: u64) -> Result<(), String> {
        let wanted = Self::new(topology, self.capacity);
        if self.magic != MAGIC {
            Err("the file is not a journal".into())
        } else if self.version != VERSION {
            Err(format!("the journal has version {}, and this model knows {VERSION}", self.version))
        } else if (self.nodes, self.dimensions) != (wanted.nodes, wanted.dimensions) {
            Err(format!("the journal is not one of a job of shape {topology}"))
        } else if file_bytes != self.file_bytes() as u64 {
            Err("the journal has the wrong length".into())
        } else {
            Ok(())
        }
    }

    pub(super) fn links(&self) -> usize {
        self.nodes as usize * 2 * self.dimensions as usize
    }

    /// One more than it keeps, so that a writer that is killed spoils none that counts.
    pub(super) fn slots(&self) -> u64 {
        u64::from(self.capacity) + 1
    }

    pub(super) fn load_at(&self, link: usize) -> usize {
        size_of::<Self>() + link * size_of::<Load>()
    }

    pub(super) fn wait_at(&self, rank: Rank) -> usize {
        self.load_at(self.links()) + rank.0 as usize * size_of::<Entry>()
    }

    pub(super) fn entry_at(&self, number: u64) -> usize {
        self.wait_at(Rank(self.nodes)) + (number % self.slots()) as usize * size_of::<Entry>()
    }

    pub(super) fn file_bytes(&self) -> usize {
        self.entry_at(0) + self.slots() as usize * size_of::<Entry>()
    }
}

/// The index, in the table of loads, of a link that leaves `from`.
pub(crate) fn link_index(topology: &Topology, from: Rank, hop: (usize, Direction)) -> usize {
    2 * (from.0 as usize * topology.lengths().len() + hop.0) + usize::from(hop.1 == Direction::Up)
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Load {
    pub(super) packets: u64,
    pub(super) bytes: u64,
}

/// What an [`Entry`] records. Zero marks an unused one.
#[derive(Clone, Copy)]
pub(crate) enum EntryType {
    Packet = 1,
    Put,
    Get,
    Wait,
    Fault,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Entry {
    pub(super) entry_type: u8,
    pub(crate) channel: u8,
    /// The context of `node`, and for a packet that of `peer`.
    pub(crate) contexts: [u8; 2],
    /// Who started it.
    pub(super) node: u32,
    pub(crate) peer: u32,
    /// [`Entry::LANDED`], [`Entry::FAILED`], or zero while it is under way.
    pub(crate) fate: u32,
    pub(super) start: u64,
    pub(crate) end: u64,
    pub(crate) bytes: u64,
    /// How many of `bytes` have landed.
    pub(crate) landed: u64,
    /// A packet's header, a wait's note, or a fault's description and then zeros.
    pub(crate) detail: [u64; 8],
}

impl Entry {
    pub(crate) const LANDED: u32 = 1;
    pub(crate) const FAILED: u32 = 2;

    /// An entry with as much of `detail` as fits.
    pub(crate) fn new(entry_type: EntryType, node: Rank, start: u64, detail: &[u8]) -> Self {
        let mut entry =
            Self { entry_type: entry_type as u8, node: node.0, start, ..Self::new_zeroed() };
        entry.detail.as_mut_bytes().iter_mut().zip(detail).for_each(|(to, from)| *to = *from);
        entry
    }
}
