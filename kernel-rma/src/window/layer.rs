//! The table of a node's windows, and the handler of their packets.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::{AtomicU32, AtomicUsize};

use super::control::Control;
use super::directory::Directory;
use super::holds::Holds;
use super::lookup::{Extent, Lookups};
use super::peers::Peer;
use super::sync_state::SyncState;
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::growable::Growable;
use crate::hal::{Channel, Device};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, Error, ErrorKind, Key, Node, Port, Rank, Result, Runtime, Step};

/// The opcodes of the layer's packets.
pub(super) mod op {
    pub(in crate::window) const ARRIVE: u8 = 0;
    pub(in crate::window) const POST: u8 = 1;
    pub(in crate::window) const COMPLETE: u8 = 2;
    pub(in crate::window) const ASK: u8 = 3;
    pub(in crate::window) const TELL: u8 = 4;
}

/// A wait's note tells of the locks of so many windows, so that writing it takes a bounded time.
const NOTED_WINDOWS: usize = 64;

/// The storage that one window has to itself.
pub(super) struct Storage<D: Device> {
    pub(super) index: u32,
    pub(super) control: &'static Control,
    pub(super) peers: &'static mut [Peer<D>],
    pub(super) grants: &'static [AtomicU32],
}

/// How long the lists of a window's storage are.
#[derive(Clone, Copy)]
struct StorageSize {
    peers: usize,
    grants: usize,
}

impl StorageSize {
    fn make<D: Device>(self, index: u32, arena: &mut Arena) -> Result<Storage<D>> {
        Ok(Storage {
            index,
            control: arena.place(Control::default())?,
            peers: arena.slice(self.peers, |_| Peer::NONE)?,
            grants: arena.slice(self.grants, |_| AtomicU32::new(0))?,
        })
    }

    /// How large an arena [`make`](Self::make) needs. Each part is aligned for the next.
    fn bytes<D: Device>(self) -> usize {
        let lists = self.peers * size_of::<Peer<D>>() + self.grants * size_of::<AtomicU32>();
        align_of::<Control>() + size_of::<Control>() + lists
    }
}

/// One entry of the table of windows.
struct Entry<D: Device> {
    state: SyncState,
    /// There is none while a window has it, nor before the first use of an added entry.
    storage: Option<Storage<D>>,
    /// Where its window records its locks, once that is ready for use.
    holds: Option<Holds>,
    next_free: u32,
}

impl<D: Device> Entry<D> {
    fn free(index: usize) -> Self {
        Self {
            state: SyncState::new(&mut []),
            storage: None,
            holds: None,
            next_free: index as u32 + 1,
        }
    }
}

/// The layer's state that packet handlers use too, and that the context's lock therefore guards.
pub(super) struct Tables<D: Device> {
    node: &'static Node<D>,
    entries: Growable<Entry<D>>,
    /// The first free entry. If there is none, it is the first that growing will add.
    free: u32,
    /// What a window of all nodes needs.
    largest: StorageSize,
    pub(super) directory: Directory,
    pub(super) lookups: Lookups,
}

impl<D: Device> Tables<D> {
    /// Takes an entry for a new window of so many `members`.
    pub(super) fn take_storage(&mut self, members: u32) -> Result<Storage<D>> {
        let (index, allocator) = (self.free, self.node.allocator());
        if index as usize == self.entries.len() {
            self.entries.grow(allocator, ErrorKind::OutOfWindows, Entry::free)?;
        }
        // An entry's storage is lost when a larger window needs more. Sizes that double bound that loss.
        let (StorageSize { peers, grants }, most) =
            (self.largest, members.next_power_of_two() as usize);
        let size = StorageSize { peers: peers.min(most), grants: grants.min(most) };
        let make = || {
            let arena = allocator.and_then(|allocator| allocator(size.bytes::<D>()));
            size.make(
                index,
                &mut arena.ok_or(Error::full(ErrorKind::OutOfMemory, size.bytes::<D>()))?,
            )
        };
        let entry = &mut self.entries[index as usize];
        let fits =
            |old: &mut Storage<D>| old.peers.len() >= size.peers && old.grants.len() >= size.grants;
        let storage = entry.storage.take_if(fits).map_or_else(make, Ok)?;
        self.free = entry.next_free;
        Ok(storage)
    }

    pub(super) fn return_storage(&mut self, storage: Storage<D>) {
        let entry = &mut self.entries[storage.index as usize];
        entry.next_free = core::mem::replace(&mut self.free, storage.index);
        entry.storage = Some(storage);
    }

    /// Lets packets find a window by `key`, which is that of its control.
    pub(super) fn open(&mut self, index: u32, key: Key, extent: Option<Extent>) {
        self.node.regions.tag(key).inspect(|tag| tag.store(index, Relaxed));
        self.sync_state(index).reset(key, extent);
    }

    pub(super) fn set_holds(&mut self, index: u32, holds: Option<Holds>) {
        self.entries[index as usize].holds = holds;
    }

    pub(super) fn sync_state(&mut self, index: u32) -> &mut SyncState {
        &mut self.entries[index as usize].state
    }

    /// The window that has `key`.
    pub(super) fn find(&self, key: Key) -> Result<u32, ErrorKind> {
        let index = self.node.regions.tag(key).map(|tag| tag.load(Relaxed));
        let open =
            |&index: &u32| self.entries.get(index as usize).is_some_and(|e| e.state.key == key);
        index.filter(open).filter(|_| key != Key::NONE).ok_or(ErrorKind::StaleKey)
    }

    fn note(&mut self, packet: &Incoming<'_>) -> Result<(), ErrorKind> {
        let (index, allocator) =
            (self.find(Key::from_bits(packet.head.word))?, self.node.allocator());
        let (state, argument) = (self.sync_state(index), packet.head.token.0);
        match packet.head.small {
            op::ARRIVE if state.barrier.arrive(argument.into()) => {}
            op::POST => state.note_post(Rank(argument), allocator),
            op::COMPLETE => state.completions = state.completions.saturating_add(1),
            _ => return Err(ErrorKind::Malformed),
        }
        Ok(())
    }
}

/// The window layer of one context.
pub(crate) struct Windows<D: Device> {
    pub(super) tables: PortCell<Tables<D>>,
    /// How many windows keep peers' memory mapped. Relaxed: it only catches a program that closes its
    /// world before its windows.
    pub(super) live: AtomicUsize,
    pub(super) context: u8,
}

impl<D: Device> Slot<D> for slot::Windows {
    type State = Windows<D>;
}

impl<D: Device> Windows<D> {
    pub(crate) fn attach(
        port: &mut Port<D>,
        capacity: &Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let (node, &Capacity { windows, window_peers, .. }) = (port.node(), capacity);
        if !window_peers.is_power_of_two() {
            return Err(ErrorKind::BadSize.into());
        }
        let nodes = node.nodes();
        let direct = port.is_direct(node.rank());
        let peers = if direct { window_peers.min(nodes as usize) } else { 1 };
        let grants = window_peers.min(nodes.next_power_of_two() as usize);
        let posts = window_peers.max(64).min(nodes.div_ceil(32) as usize);
        let (largest, mut entries) =
            (StorageSize { peers, grants }, Growable::new(arena, windows, Entry::free)?);
        for (index, entry) in (0..).zip(entries.iter_mut()) {
            entry.storage = Some(largest.make(index, arena)?);
            entry.state = SyncState::new(arena.slice(posts, |_| (0, 0))?);
        }
        // Each range is a region, so a directory that cannot grow is as long as the region table.
        let ranges = if node.allocator().is_some() { 0 } else { node.regions.slots() as usize };
        let (directory, lookups) = (Directory::new(ranges, arena)?, Lookups::new());
        let tables = Tables { node, entries, free: 0, largest, directory, lookups };
        let layer = arena.place(Self {
            tables: PortCell::new(port, tables),
            live: AtomicUsize::new(0),
            context: port.endpoint().context,
        })?;
        port.attach(ServiceId::Window, layer);
        Ok(layer)
    }

    /// `Busy` while a window has peers' memory mapped, which would keep those from leaving the job.
    pub(crate) fn check_closed(&self) -> Result {
        if self.live.load(Relaxed) == 0 { Ok(()) } else { Err(ErrorKind::Busy.into()) }
    }
}

impl<D: Device> Service<D> for Windows<D> {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        self.tables.with(port, |tables, port| {
            match (channel, packet.head.small) {
                (Channel::Request, op::ASK) => return tables.tell(port, packet),
                (Channel::Reply, op::TELL) => tables.lookups.take_answer(packet),
                (Channel::Request, _) => {
                    tables.note(packet).unwrap_or_else(|kind| port.note_refusal(packet.from, kind));
                }
                _ => port.note_refusal(packet.from, ErrorKind::Malformed),
            }
            Step::Done
        })
    }

    fn describe_shares(&self, port: &mut Port<D>) {
        if cfg!(optimize_for_size) {
            return;
        }
        self.tables.with(port, |tables, port| {
            port.noted_shares = Default::default();
            for entry in tables.entries.iter().take(NOTED_WINDOWS) {
                entry.holds.inspect(|it| it.describe(entry.state.key, &mut port.noted_shares));
            }
        });
    }

    /// Each packet is sent by the call that waits for it, so the layer has no work of its own.
    fn poll(&self, _port: &mut Port<D>, _budget: usize) -> (usize, bool) {
        (0, false)
    }
}

impl<D: Device> Runtime<D> {
    pub(super) fn with_tables<R>(
        &self,
        access: impl FnOnce(&mut Tables<D>, &mut Port<D>) -> R,
    ) -> R {
        self.context().lock(|context| self.windows().tables.with(context, access))
    }
}
