//! What a journal holds, read back.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use kernel_rma_hal::{Channel, Direction, Endpoint, Rank, Topology, WaitNote};
use zerocopy::{FromBytes, IntoBytes};

use super::format::{Entry, EntryType, Header, Load, link_index};

/// What a [`Journal`](super::Journal) holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recording {
    /// Every link, each way, in the order of the nodes that they leave.
    pub links: Vec<LinkLoad>,
    /// The latest entries, and then the waits that have not ended.
    pub happenings: Vec<Happening>,
    /// How many earlier entries had to make room for those.
    pub forgotten: u64,
    /// The last time at which the machine was known to run.
    pub end: Duration,
}

/// What one link has carried in one direction. Copies that it sent again do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkLoad {
    /// The node that it leaves.
    pub from: Rank,
    /// The node that it reaches.
    pub to: Rank,
    /// The dimension along which it lies.
    pub dimension: usize,
    /// Its direction in that dimension.
    pub direction: Direction,
    /// How many packets.
    pub packets: u64,
    /// Their bytes, with the headers.
    pub bytes: u64,
}

/// An entry of a journal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Happening {
    /// A packet for a ring, or a whole put or get.
    Message(Message),
    /// A node's note said that it waits.
    Wait {
        /// The node.
        rank: Rank,
        /// In which call, and for whom.
        note: WaitNote,
        /// Since when.
        start: Duration,
        /// Until when, if the wait ended.
        end: Option<Duration>,
    },
    /// Something of the fault plan came about.
    Fault {
        /// When.
        time: Duration,
        /// The start of what its [`Incident`](crate::Incident) displays.
        text: String,
    },
}

/// A packet for a ring, or a whole put or get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Which of those.
    pub kind: MessageKind,
    /// Who started it.
    pub origin: Endpoint,
    /// The other end. Only a packet has a context there.
    pub target: Endpoint,
    /// Its payload.
    pub bytes: u64,
    /// When its first packet entered the network.
    pub start: Duration,
    /// What became of it.
    pub fate: Fate,
}

/// What a [`Message`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageKind {
    /// A packet on this channel, with this header.
    Packet(Channel, kernel_rma_hal::Header),
    /// A put of the unit's.
    Put,
    /// A get of the unit's.
    Get,
}

/// What became of a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its last byte was written into a ring or a region at this time.
    Landed(Duration),
    /// It was refused or dropped at this time.
    Failed(Duration),
    /// It was still on its way, or waited for room in a ring.
    Pending,
}

impl Recording {
    pub(super) fn read(file: &File, header: &Header, topology: Topology) -> io::Result<Self> {
        let loads: Vec<Load> = array(file, header.load_at(0), header.links())?;
        let waits: Vec<Entry> = array(file, header.wait_at(Rank(0)), header.nodes as usize)?;
        let used = header.slots().min(header.count) as usize;
        let ring: Vec<Entry> = array(file, header.entry_at(0), used)?;
        let forgotten = header.count.saturating_sub(header.capacity.into());
        let kept =
            (forgotten..header.count).map(|number| &ring[(number % header.slots()) as usize]);

        let mut links = Vec::new();
        for from in (0..topology.nodes()).map(Rank) {
            for dimension in 0..topology.lengths().len() {
                for direction in [Direction::Up, Direction::Down] {
                    let Load { packets, bytes } =
                        loads[link_index(&topology, from, (dimension, direction))];
                    let link = |to| LinkLoad { from, to, dimension, direction, packets, bytes };
                    links.extend(topology.neighbour(from, dimension, direction).map(link));
                }
            }
        }
        let happenings = kept.chain(&waits).filter_map(Happening::decode).collect();
        Ok(Self { links, happenings, forgotten, end: Duration::from_nanos(header.now) })
    }
}

fn array<T: FromBytes + IntoBytes>(file: &File, offset: usize, len: usize) -> io::Result<Vec<T>> {
    let mut items: Vec<T> = std::iter::repeat_with(T::new_zeroed).take(len).collect();
    file.read_exact_at(items.as_mut_bytes(), offset as u64).map(|()| items)
}

impl Happening {
    fn decode(entry: &Entry) -> Option<Self> {
        let (rank, detail) = (Rank(entry.node), entry.detail.as_bytes());
        let [start, end] = [entry.start, entry.end].map(Duration::from_nanos);
        let types =
            [EntryType::Packet, EntryType::Put, EntryType::Get, EntryType::Wait, EntryType::Fault];
        let kind =
            match types.into_iter().find(|&entry_type| entry_type as u8 == entry.entry_type)? {
                EntryType::Packet => {
                    let channel = *Channel::ALL.get(usize::from(entry.channel))?;
                    MessageKind::Packet(channel, [entry.detail[0], entry.detail[1]])
                }
                EntryType::Put => MessageKind::Put,
                EntryType::Get => MessageKind::Get,
                EntryType::Wait => {
                    let note = WaitNote(FromBytes::read_from_prefix(detail).ok()?.0);
                    return Some(Self::Wait {
                        rank,
                        note,
                        start,
                        end: (entry.fate != 0).then_some(end),
                    });
                }
                EntryType::Fault => {
                    let text = String::from_utf8_lossy(detail).trim_end_matches('\0').to_owned();
                    return Some(Self::Fault { time: start, text });
                }
            };
        let fate = match entry.fate {
            Entry::LANDED => Fate::Landed(end),
            Entry::FAILED => Fate::Failed(end),
            _ => Fate::Pending,
        };
        let origin = rank.context(entry.contexts[0]);
        let target = Rank(entry.peer).context(entry.contexts[1]);
        Some(Self::Message(Message { kind, origin, target, bytes: entry.bytes, start, fate }))
    }
}
