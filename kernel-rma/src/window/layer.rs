//! The table of a node's windows, and its place in the context.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::{AtomicU32, AtomicUsize};

use spin::mutex::SpinMutex;

use super::control::Control;
use super::directory::Directory;
use super::inquiry::Inquiries;
use super::ledger::Ledger;
use super::peers::Peer;
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device, Route};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, ErrorKind, Key, Port, Rank, Result, Runtime, Step};

/// The layer's packets.
pub(super) mod op {
    pub(in crate::window) const ARRIVE: u8 = 0;
    pub(in crate::window) const POST: u8 = 1;
    pub(in crate::window) const COMPLETE: u8 = 2;
    pub(in crate::window) const ASK: u8 = 3;
    pub(in crate::window) const TELL: u8 = 4;
}

/// The storage that one window has to itself.
pub(super) struct Kit<D: Device> {
    pub(super) index: u16,
    pub(super) control: &'static Control,
    pub(super) peers: &'static mut [Peer<D>],
    pub(super) grants: &'static [AtomicU32],
}

/// What packets read and write.
pub(super) struct Books {
    pub(super) ledgers: &'static mut [Ledger],
    /// For each slot of the region table, the window whose control was last in it.
    owners: &'static mut [u16],
    pub(super) directory: Directory,
    pub(super) inquiries: Inquiries,
}

impl Books {
    pub(super) fn open(&mut self, index: u16, ledger: Ledger) {
        self.owners[usize::from(ledger.key.slot())] = index;
        self.ledgers[usize::from(index)] = ledger;
    }

    /// The window that has `key`.
    pub(super) fn find(&self, key: Key) -> Result<u16, ErrorKind> {
        let index = self.owners.get(usize::from(key.slot())).copied();
        let open =
            |&index: &u16| self.ledgers.get(usize::from(index)).is_some_and(|l| l.key == key);
        index.filter(open).filter(|_| key != Key::NONE).ok_or(ErrorKind::StaleKey)
    }

    fn note(&mut self, packet: &Incoming<'_>) -> Result<(), ErrorKind> {
        let index = self.find(Key::from_bits(packet.head.word))?;
        let (ledger, argument) = (&mut self.ledgers[usize::from(index)], packet.head.token.0);
        match packet.head.small {
            op::ARRIVE => {
                let count = ledger.arrived.get_mut(argument as usize).filter(|count| **count < 2);
                *count.ok_or(ErrorKind::Malformed)? += 1;
            }
            op::POST => ledger.note_post(Rank(argument)),
            op::COMPLETE => ledger.completions = ledger.completions.saturating_add(1),
            _ => return Err(ErrorKind::Malformed),
        }
        Ok(())
    }
}

/// The window layer of one context.
pub(crate) struct Windows<D: Device> {
    pub(super) books: PortCell<Books>,
    kits: SpinMutex<&'static mut [Option<Kit<D>>]>,
    /// How many windows hold pins. Relaxed: it is only a check of the caller's own order.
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
        if windows > u16::MAX.into() || !window_peers.is_power_of_two() {
            return Err(ErrorKind::BadSize.into());
        }
        let (nodes, regions) = (node.nodes(), node.regions.slots().into());
        let direct = port.route(node.rank()).contains(Route::DIRECT);
        let peers = if direct { window_peers.min(nodes as usize) } else { 1 };
        let grants = window_peers.min(nodes.next_power_of_two() as usize);
        let kits = arena.slice(windows, |_| None)?;
        for (index, kit) in (0..).zip(&mut *kits) {
            *kit = Some(Kit {
                index,
                control: arena.place(Control::default())?,
                peers: arena.slice(peers, |_| Peer::NONE)?,
                grants: arena.slice(grants, |_| AtomicU32::new(0))?,
            });
        }
        let books = Books {
            ledgers: arena.slice(windows, |_| Ledger::new(Key::NONE, None))?,
            owners: arena.slice(regions, |_| 0)?,
            directory: Directory::new(regions, arena)?,
            inquiries: Inquiries::new(),
        };
        let layer = arena.place(Self {
            books: PortCell::new(port, books),
            kits: SpinMutex::new(kits),
            live: AtomicUsize::new(0),
            context: port.endpoint().context,
        })?;
        port.attach(ServiceId::Window, layer);
        Ok(layer)
    }

    pub(super) fn take_kit(&self) -> Result<Kit<D>> {
        self.kits.lock().iter_mut().find_map(Option::take).ok_or(ErrorKind::OutOfWindows.into())
    }

    pub(super) fn return_kit(&self, kit: Kit<D>) {
        let index = usize::from(kit.index);
        self.kits.lock()[index] = Some(kit);
    }

    /// `Busy` while a window has peers' memory mapped, which would keep those from leaving the job.
    pub(crate) fn check_closed(&self) -> Result {
        if self.live.load(Relaxed) == 0 { Ok(()) } else { Err(ErrorKind::Busy.into()) }
    }
}

impl<D: Device> Service<D> for Windows<D> {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        self.books.with(port, |books, port| {
            match (channel, packet.head.small) {
                (Channel::Request, op::ASK) => return books.tell(port, packet),
                (Channel::Reply, op::TELL) => books.inquiries.hear(packet),
                (Channel::Request, _) => {
                    books.note(packet).unwrap_or_else(|kind| port.note_refusal(packet.from, kind));
                }
                _ => port.note_refusal(packet.from, ErrorKind::Malformed),
            }
            Step::Done
        })
    }

    /// Each packet is sent by the call that waits for it, so the layer has no work of its own.
    fn poll(&self, _port: &mut Port<D>, _budget: usize) -> (usize, bool) {
        (0, false)
    }
}

impl<D: Device> Runtime<D> {
    pub(super) fn with_books<R>(&self, access: impl FnOnce(&mut Books, &mut Port<D>) -> R) -> R {
        self.context().lock(|context| self.windows().books.with(context, access))
    }
}
