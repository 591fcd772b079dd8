//! Writes the directory and its ring of events.
//!
//! ```text
//! any core or interrupt:  take a number; spoil the slot's number; write the event; write its number
//! the inspector:          halts the node, and believes the slots that have the number it expects
//! ```
//!
//! Invariant: no other item has the directory's symbol. The node never reads what it has written
//! here, so nodes that share an address space, as in the simulator, come to no harm.
#![expect(unsafe_code, reason = "names the directory for a debugger")]

use kernel_rma_hal::atomic::{AtomicU32, Ordering, fence};

use zerocopy::little_endian::U32;

use super::format::{Directory, EVENTS, MAGIC, Record, Table, VERSION, what};
use crate::context::OPERATION_SHAPE;
use crate::context::wire::{Head, Token, kind};
use crate::hal::Device;
use crate::region::REGION_SHAPE;
use crate::{Endpoint, ErrorKind, Key};

#[used]
#[unsafe(no_mangle)]
static KERNEL_RMA_INSPECT: Directory<AtomicU32> = Directory {
    magic: MAGIC,
    version: U32::new(VERSION),
    operation: OPERATION_SHAPE,
    region: REGION_SHAPE,
    regions: no_table(),
    operations: [const { no_table() }; _],
    recorded: zero(),
    events: [const { no_record() }; _],
};

const fn zero() -> AtomicU32 {
    AtomicU32::new(0)
}

const fn no_table() -> Table<AtomicU32> {
    Table { slots: zero(), job: zero(), address: [zero(), zero()] }
}

const fn no_record() -> Record<AtomicU32> {
    let (time, value) = ([zero(), zero()], [zero(), zero()]);
    Record { number: zero(), about: zero(), peer: zero(), token: zero(), time, value }
}

/// The [`Field`](super::format::Field) of a type, which may lie `$base` bytes into an entry.
macro_rules! field {
    ($type:ty, $($name:ident).+ $(, $base:expr)?) => {{
        const fn bytes<T>(_: for<'a> fn(&'a $type) -> &'a T) -> usize {
            size_of::<T>()
        }
        let offset = core::mem::offset_of!($type, $($name).+) $(+ $base)?;
        assert!(offset <= u8::MAX as usize);
        $crate::inspect::format::Field {
            offset: offset as u8,
            bytes: bytes(|entry| &entry.$($name).+) as u8,
        }
    }};
}
pub(crate) use field;

fn set(word: &AtomicU32, value: u32) {
    // Relaxed: the fences of the callers order it, and no core reads it.
    word.store(value.to_le(), Ordering::Relaxed);
}

fn set_halves([low, high]: &[AtomicU32; 2], value: u64) {
    set(low, value as u32);
    set(high, (value >> 32) as u32);
}

fn publish<T>(table: &Table<AtomicU32>, device: &impl Device, entries: &[T]) {
    set(&table.slots, 0);
    // Release, twice: pairs with the halt, after which a table that has slots has their address.
    fence(Ordering::Release);
    set(&table.job, device.job().into());
    set_halves(&table.address, entries.as_ptr().addr() as u64);
    fence(Ordering::Release);
    set(&table.slots, entries.len() as u32);
}

pub(crate) fn publish_regions<T>(device: &impl Device, entries: &[T]) {
    publish(&KERNEL_RMA_INSPECT.regions, device, entries);
}

pub(crate) fn publish_operations<T>(device: &impl Device, context: u8, slots: &[T]) {
    publish(&KERNEL_RMA_INSPECT.operations[usize::from(context)], device, slots);
}

/// Records the events of one context, or of the regions.
pub(crate) struct Recorder<'a, D> {
    pub(crate) device: &'a D,
    pub(crate) context: u8,
}

impl<'a, D: Device> Recorder<'a, D> {
    pub(crate) fn of_regions(device: &'a D) -> Self {
        Self { device, context: 0 }
    }

    pub(crate) fn started(&self, peer: Endpoint, token: Token, state: u8) {
        self.record([what::STARTED, state], peer, token, 0);
    }

    pub(crate) fn ended(&self, peer: Endpoint, token: Token, error: Option<ErrorKind>) {
        self.record([what::ENDED, error.map_or(0, |error| error as u8)], peer, token, 0);
    }

    pub(crate) fn sent(&self, to: Endpoint, head: Head) {
        self.packet(what::SENT, to, head);
    }

    pub(crate) fn handled(&self, from: Endpoint, head: Head) {
        self.packet(what::HANDLED, from, head);
    }

    pub(crate) fn refused(&self, from: Endpoint, error: ErrorKind) {
        self.record([what::REFUSED, error as u8], from, Token::NONE, 0);
    }

    pub(crate) fn opened(&self, key: Key) {
        self.record([what::OPENED, 0], Endpoint::default(), Token::NONE, key.to_bits());
    }

    pub(crate) fn closed(&self, key: Key) {
        self.record([what::CLOSED, 0], Endpoint::default(), Token::NONE, key.to_bits());
    }

    /// The data of one long transfer would push all else out of the ring.
    fn packet(&self, what: u8, peer: Endpoint, head: Head) {
        if head.kind != kind::DATA {
            self.record([what, head.kind], peer, head.token, head.word);
        }
    }

    #[inline(never)]
    fn record(&self, [what, detail]: [u8; 2], peer: Endpoint, token: Token, value: u64) {
        let next = |count: u32| u32::from_le(count).wrapping_add(1);
        let count = &KERNEL_RMA_INSPECT.recorded;
        // Relaxed: the count only gives each event a slot.
        let (Ok(last) | Err(last)) =
            count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| Some(next(n).to_le()));
        let number = next(last);
        let record = &KERNEL_RMA_INSPECT.events[number as usize % EVENTS];
        set(&record.number, number ^ 1 << 31);
        // Release, twice: pairs with the halt, after which a slot that has its number is whole.
        fence(Ordering::Release);
        set(&record.about, u32::from_le_bytes([what, detail, self.context, peer.context]));
        set(&record.peer, peer.rank.0);
        set(&record.token, token.0);
        set_halves(&record.time, self.device.now().0);
        set_halves(&record.value, value);
        fence(Ordering::Release);
        set(&record.number, number);
    }
}
