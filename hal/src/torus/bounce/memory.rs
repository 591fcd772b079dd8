//! The CPU's part in a region: checking an access, bouncing bytes, and looking after the cache.
//!
//! Invariant: a [`Bytes`] is valid while the bouncer's lock is held, since a revocation takes that
//! lock after it has closed its entry. A [`Loan`] is whole lines inside a region, and is taken back
//! before that region's revocation ends.
#![expect(unsafe_code, reason = "reads and writes regions, and invalidates their lines")]

use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::with_exposed_provenance_mut;
use core::sync::atomic::Ordering::Relaxed;

use super::wire::Split;
use crate::atomic::AtomicUsize;
use crate::torus::Torus;
use crate::torus::format::Access;
use crate::{Key, Platform, Rank, Refusal};

/// Lines that the unit may be writing. The CPU's cache may hold their old contents.
pub(super) struct Loan {
    pub(super) key: Key,
    /// The node that has started the transfer, and its name for it.
    pub(super) owner: (Rank, u32),
    addresses: Range<usize>,
}

/// One side of a transfer.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a> {
    pub(super) address: usize,
    len: usize,
    valid: PhantomData<&'a ()>,
}

impl<'a> Bytes<'a> {
    /// The source of an inline put. Nothing is stored in it.
    pub(super) fn inline(data: &'a [u8]) -> Self {
        Self { address: data.as_ptr().expose_provenance(), len: data.len(), valid: PhantomData }
    }

    /// Copies the ends to `packet`, and counts them.
    pub(super) fn load_ends(self, split: Split, packet: &mut [u8]) -> usize {
        self.words(split, |at, place| {
            let into = &mut packet[place];
            // SAFETY: `words` gives an aligned word of that size, inside these bytes.
            unsafe {
                match into.len() {
                    8 => into.copy_from_slice(&at.cast::<u64>().read_volatile().to_ne_bytes()),
                    4 => into.copy_from_slice(&at.cast::<u32>().read_volatile().to_ne_bytes()),
                    _ => into[0] = at.read_volatile(),
                }
            }
        })
    }

    /// Copies the ends from `packet`, which has them all.
    pub(super) fn store_ends(self, split: Split, packet: &[u8]) {
        self.words(split, |at, place| {
            let from = &packet[place];
            // SAFETY: `words` gives an aligned word of that size, inside a region.
            unsafe {
                match (from.try_into(), from.try_into()) {
                    (Ok(word), _) => at.cast::<u64>().write_volatile(u64::from_ne_bytes(word)),
                    (_, Ok(word)) => at.cast::<u32>().write_volatile(u32::from_ne_bytes(word)),
                    _ => at.write_volatile(from[0]),
                }
            }
        });
    }

    /// Cuts the ends into the longest aligned words, so that another core sees each whole. Gives
    /// `each` a word's address and its place in a packet, and counts the bytes.
    fn words(self, split: Split, mut each: impl FnMut(*mut u8, Range<usize>)) -> usize {
        assert!(split.len == self.len, "a transfer is split by its own length");
        let mut done = 0;
        for Range { start, end } in split.ends() {
            let (mut at, end) = (self.address + start, self.address + end);
            while at < end {
                let fits = |&size: &usize| at.is_multiple_of(size) && size <= end - at;
                let size = [8, 4].into_iter().find(fits).unwrap_or(1);
                each(with_exposed_provenance_mut(at), done..done + size);
                (at, done) = (at + size, done + size);
            }
        }
        done
    }

    fn lines(self, split: Split) -> Range<usize> {
        self.address + split.lines().start..self.address + split.lines().end
    }
}

pub(super) struct Memory<'a, P: Platform> {
    pub(super) device: &'a Torus<P>,
    pub(super) starts: &'a [AtomicUsize],
    pub(super) loans: &'a mut [Option<Loan>],
}

impl<'a, P: Platform + Send> Memory<'a, P> {
    /// Checks an access as the unit would: key, rights, bounds.
    pub(super) fn find(
        &self,
        key: Key,
        offset: u64,
        len: usize,
        rights: Access,
    ) -> Result<Bytes<'a>, Refusal> {
        let (access, size) = self.device.look_up(key).ok_or(Refusal::Key)?;
        if !access.contains(rights) {
            return Err(Refusal::Rights);
        }
        offset.checked_add(len as u64).filter(|&end| end <= size).ok_or(Refusal::Bounds)?;
        let address = self.starts[usize::from(key.slot())].load(Relaxed) + offset as usize;
        Ok(Bytes { address, len, valid: PhantomData })
    }

    /// Writes back the lines that the unit is about to use. It leaves out those that are lent, where
    /// the cache's old contents must not replace what the unit has written.
    pub(super) fn clean(&self, bytes: Bytes<'_>, split: Split) {
        let Range { start: mut at, end } = bytes.lines(split);
        while at < end {
            let lent = self.loans.iter().flatten().map(|loan| loan.addresses.clone());
            let next = lent.filter(|lent| lent.end > at).min_by_key(|lent| lent.start);
            let next = next.unwrap_or(end..end);
            if at < next.start {
                self.device.platform.clean(at, next.start.min(end) - at);
            }
            at = next.end;
        }
    }

    /// Makes loan `index` of a destination's lines. None is dirty afterwards, so no eviction can
    /// overwrite what the unit writes. `split` comes from [`Split::new`] for these bytes.
    pub(super) fn lend(
        &mut self,
        index: usize,
        (key, bytes, split): (Key, Bytes<'_>, Split),
        owner: (Rank, u32),
    ) {
        self.clean(bytes, split);
        self.loans[index] = Some(Loan { key, owner, addresses: bytes.lines(split) });
    }

    /// Ends some loans, so that the CPU sees what the unit has written.
    pub(super) fn take_back(&mut self, is_over: impl Fn(&Loan) -> bool) {
        for loan in self.loans.iter_mut().filter_map(|loan| loan.take_if(|loan| is_over(loan))) {
            // SAFETY: the lines hold only bytes of the transfer's destination, and were cleaned. A
            // store of the CPU's since then has raced with the transfer, which wins.
            unsafe { self.device.platform.invalidate(loan.addresses.start, loan.addresses.len()) }
        }
    }
}
