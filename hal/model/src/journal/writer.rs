//! Writes a journal's file while the model runs.
//!
//! Invariant: no reference covers the mapping. Each access is a volatile copy of plain data that has
//! been checked against its length, so the file has the writes in their order whenever this dies.
#![expect(unsafe_code, reason = "writes a file's mapping, which another process reads")]

use std::io;
use std::mem::offset_of;

use kernel_rma_hal::{Rank, Topology, WaitNote};
use memmap2::MmapRaw;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::Journal;
use super::format::{Entry, EntryType, Header, Load};

pub(crate) struct Writer {
    map: MmapRaw,
    header: Header,
}

impl Writer {
    pub(crate) fn new(journal: &Journal, topology: &Topology) -> io::Result<Self> {
        let header = journal.header(topology)?;
        if header.taken != 0 {
            return Err(io::Error::other("the journal holds a job already"));
        }
        let writer = Self { map: MmapRaw::map_raw(&*journal.file)?, header };
        writer.change(offset_of!(Header, taken), |taken: &mut u32| *taken = 1);
        Ok(writer)
    }

    /// Whether it keeps anything but the links' loads.
    pub(crate) fn keeps_entries(&self) -> bool {
        self.header.capacity > 0
    }

    /// Notes that the machine still runs at `now`.
    pub(crate) fn tick(&self, now: u64) {
        self.change(offset_of!(Header, now), |last: &mut u64| *last = now.max(*last));
    }

    /// Counts a packet of `bytes` on a link.
    pub(crate) fn load(&self, link: usize, bytes: u64) {
        self.change(self.header.load_at(link), |load: &mut Load| {
            *load = Load { packets: load.packets + 1, bytes: load.bytes + bytes };
        });
    }

    /// Adds an entry in place of the oldest, and gives its number.
    pub(crate) fn add(&mut self, entry: Entry) -> u64 {
        let number = self.header.count;
        self.change(self.header.entry_at(number), |slot| *slot = entry);
        self.header.count += 1;
        self.change(offset_of!(Header, count), |count| *count = self.header.count);
        number
    }

    /// Changes an entry, if it is still kept.
    pub(crate) fn amend(&self, number: u64, change: impl FnOnce(&mut Entry)) {
        if self.header.count - number <= self.header.capacity.into() {
            self.change(self.header.entry_at(number), change);
        }
    }

    /// Ends the wait that `rank` is in and begins another, if its note has changed.
    pub(crate) fn wait(&mut self, rank: Rank, note: WaitNote, now: u64) {
        let begun = match note {
            _ if !note.is_waiting() => Entry::new_zeroed(),
            // The last word changes while one wait goes on.
            _ => Entry::new(EntryType::Wait, rank, now, note.0[..WaitNote::WORDS - 1].as_bytes()),
        };
        let mut ended = None;
        self.change(self.header.wait_at(rank), |wait: &mut Entry| {
            ended = (wait.detail != begun.detail).then(|| std::mem::replace(wait, begun));
        });
        if let Some(wait) = ended.filter(|wait| wait.entry_type != 0) {
            self.add(Entry { end: now, fate: Entry::LANDED, ..wait });
        }
    }

    fn change<T: FromBytes + IntoBytes>(&self, offset: usize, change: impl FnOnce(&mut T)) {
        assert!(
            offset + size_of::<T>() <= self.map.len() && offset.is_multiple_of(align_of::<T>())
        );
        let place = self.map.as_mut_ptr().wrapping_add(offset).cast::<T>();
        // SAFETY: it is aligned and within the mapping, and any bytes are a `T`.
        let mut value = unsafe { place.read_volatile() };
        change(&mut value);
        // SAFETY: likewise.
        unsafe { place.write_volatile(value) };
    }
}
