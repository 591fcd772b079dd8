//! A bounded ring with many writers and one reader, in which no one waits for anyone.
//!
//! Invariant: `live` counts the items that have a credit and have not been retired, and never passes
//! the ring's length. So the slot of a new ticket has always been read, and its writer has it alone
//! until it publishes. The reader takes an unpublished slot as the end of the ring.
#![expect(unsafe_code, reason = "passes items between cores without a lock")]

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use kernel_rma_hal::atomic::{AtomicU32, Ordering};

use crate::hal::OutOfMemory;
use crate::{Arena, Result};

struct Slot<T> {
    /// One more than the ticket of the item in it.
    published: AtomicU32,
    item: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only a ticket's writer touches the item until it publishes, and then only the reader.
unsafe impl<T: Send> Sync for Slot<T> {}

/// The writers' end, on a cache line of its own.
#[repr(align(64))]
pub(super) struct Inbox<T: 'static> {
    live: AtomicU32,
    tail: AtomicU32,
    slots: &'static [Slot<T>],
}

/// The reader's end.
pub(super) struct Reader<T: 'static> {
    next: &'static Slot<T>,
    /// What `next` says once it is published.
    expected: u32,
    /// How many items have been taken and not retired.
    popped: u32,
    pub(super) inbox: &'static Inbox<T>,
}

impl<T: Copy + Send> Inbox<T> {
    fn slot(&self, ticket: u32) -> &'static Slot<T> {
        &self.slots[ticket as usize & (self.slots.len() - 1)]
    }

    /// Adds an item, unless as many are live as the ring is long.
    pub(super) fn push(&self, item: T) -> bool {
        self.take_ticket().map(|ticket| self.publish(ticket, item)).is_some()
    }

    fn take_ticket(&self) -> Option<Ticket> {
        let credit = |live: u32| ((live as usize) < self.slots.len()).then(|| live + 1);
        // Acquire: pairs with `Reader::retire`.
        self.live.fetch_update(Ordering::Acquire, Ordering::Relaxed, credit).ok()?;
        // AcqRel: the credit for this ticket's slot may be one that an earlier ticket's writer took.
        Some(Ticket(self.tail.fetch_add(1, Ordering::AcqRel)))
    }

    fn publish(&self, Ticket(ticket): Ticket, item: T) {
        let slot = self.slot(ticket);
        // SAFETY: the ticket's writer has the slot alone.
        unsafe { slot.item.get().write(MaybeUninit::new(item)) };
        // Release: pairs with the load in `Reader::pop`.
        slot.published.store(ticket.wrapping_add(1), Ordering::Release);
    }
}

struct Ticket(u32);

impl<T: Copy + Send> Reader<T> {
    /// A ring of `len` slots, a power of two.
    pub(super) fn new(len: usize, arena: &mut Arena) -> Result<Self, OutOfMemory> {
        // Just short of the wrap, so that every long run crosses it.
        let first = u32::MAX - 100;
        let slot = |_| Slot {
            published: AtomicU32::new(first),
            item: UnsafeCell::new(MaybeUninit::uninit()),
        };
        let slots = arena.slice(len, slot)?;
        let inbox =
            arena.place(Inbox { live: AtomicU32::new(0), tail: AtomicU32::new(first), slots })?;
        Ok(Self { next: inbox.slot(first), expected: first + 1, popped: 0, inbox })
    }

    #[inline]
    pub(super) fn has_item(&self) -> bool {
        // Relaxed: only a hint, `pop` looks again.
        self.next.published.load(Ordering::Relaxed) == self.expected
    }

    /// Takes the oldest item. It stays live until it is retired.
    pub(super) fn pop(&mut self) -> Option<T> {
        // Acquire: pairs with the store in `Inbox::publish`.
        (self.next.published.load(Ordering::Acquire) == self.expected).then(|| {
            // SAFETY: the slot is published, and no writer returns to it before this item is retired.
            let item = unsafe { self.next.item.get().read().assume_init() };
            (self.next, self.expected) =
                (self.inbox.slot(self.expected), self.expected.wrapping_add(1));
            self.popped += 1;
            item
        })
    }

    /// How many items are in the ring, or about to be.
    pub(super) fn len(&self) -> u32 {
        // Relaxed: the count only bounds a loop of `pop`s.
        self.inbox.tail.load(Ordering::Relaxed).wrapping_sub(self.expected.wrapping_sub(1))
    }

    /// Adds an item again that `pop` has given. It is still live, so there is room for it.
    pub(super) fn put_back(&mut self, item: T) {
        self.popped = self.popped.checked_sub(1).expect("an item is put back once");
        // AcqRel: as in `Inbox::take_ticket`, and it orders our read of a slot before its next writer.
        self.inbox.publish(Ticket(self.inbox.tail.fetch_add(1, Ordering::AcqRel)), item);
    }

    /// Makes room for one more item, in place of one that `pop` has given.
    pub(super) fn retire(&mut self) {
        self.popped = self.popped.checked_sub(1).expect("an item is retired once");
        // Release: pairs with the credit in `Inbox::take_ticket`.
        self.inbox.live.fetch_sub(1, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    fn ring(len: usize) -> Reader<u32> {
        Reader::new(len, &mut Arena::new(std::vec![MaybeUninit::uninit(); 4096].leak())).unwrap()
    }

    fn take(reader: &mut Reader<u32>) -> Option<u32> {
        reader.pop().inspect(|_| reader.retire())
    }

    #[test]
    fn an_interrupt_half_way_through_a_push_neither_waits_nor_loses_an_item() {
        let mut reader = ring(2);
        let inbox = reader.inbox;
        let interrupted = inbox.take_ticket().unwrap();
        assert!(inbox.push(2));
        assert!(!inbox.push(3));
        assert_eq!(take(&mut reader), None);
        inbox.publish(interrupted, 1);
        assert_eq!([(); 3].map(|()| take(&mut reader)), [Some(1), Some(2), None]);
    }

    #[test]
    fn an_item_that_is_put_back_keeps_its_room_and_goes_last() {
        let mut reader = ring(2);
        assert!(reader.inbox.push(1) && reader.inbox.push(2));
        let first = reader.pop().unwrap();
        reader.put_back(first);
        assert_eq!((reader.len(), reader.inbox.push(3)), (2, false));
        assert_eq!([(); 3].map(|()| take(&mut reader)), [Some(2), Some(1), None]);
    }

    #[test]
    fn each_writers_items_arrive_once_and_in_order_across_the_wrap() {
        let (mut reader, each) = (ring(4), 2000);
        let inbox = reader.inbox;
        let mut seen = [Vec::new(), Vec::new(), Vec::new()];
        std::thread::scope(|scope| {
            for writer in 0..3 {
                scope.spawn(move || {
                    for i in 0..each {
                        while !inbox.push(i * 3 + writer) {
                            std::thread::yield_now();
                        }
                    }
                });
            }
            while seen.iter().map(Vec::len).sum::<usize>() < 3 * each as usize {
                match take(&mut reader) {
                    Some(item) => seen[item as usize % 3].push(item / 3),
                    None => std::thread::yield_now(),
                }
            }
        });
        assert!(seen.iter().all(|items| items.iter().copied().eq(0..each)));
        assert_eq!(take(&mut reader), None);
    }
}
