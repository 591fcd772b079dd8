//! Fetching operations on words of 32 and 64 bits.
//!
//! ```text
//! ATOMIC(operation, key, offset, operand, expected)  ->
//!                                                    <-  ACK(old value)
//! ```
//!
//! Invariant: the CPU's own atomics touch only aligned words of a `WORD_ATOMICS` region. All other
//! words are updated under their owner's accumulate lock.

use zerocopy::IntoBytes;

use super::operations::State;
use super::port::Data;
use super::wire::{Head, Incoming, kind};
use super::{Counter, Counters, Handle, Port, Rest, Step, again};
use crate::hal::{Channel, Device};
use crate::region::Target;
use crate::{ErrorKind, Key, Plain, Remote, Result, Rights};

/// An update of one word, which also fetches the word's old value. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomic<T> {
    /// Leaves the word as it is.
    Load,
    /// Replaces the word.
    Swap(T),
    /// Replaces the word if it equals `expected`.
    CompareSwap {
        /// The value that the word must have.
        expected: T,
        /// The value that it then gets.
        new: T,
    },
    /// Adds to the word.
    Add(T),
    /// Keeps the bits that are set in both.
    And(T),
    /// Keeps the bits that are set in either.
    Or(T),
    /// Keeps the bits that differ.
    Xor(T),
    /// Keeps the lesser.
    Min(T),
    /// Keeps the greater.
    Max(T),
}

/// `u32`, `i32`, `u64` or `i64`.
pub trait Word: Plain + sealed::Word {}

mod sealed {
    pub trait Word: Sized {
        /// The type's number on the wire.
        const CODE: u8;

        fn widen(self) -> u64;

        fn narrow(word: u64) -> Self;
    }
}

macro_rules! words {
    ($($code:literal $word:ty)*) => {$(
        impl Word for $word {}

        impl sealed::Word for $word {
            const CODE: u8 = $code;

            #[inline]
            fn widen(self) -> u64 {
                self as u64
            }

            #[inline]
            fn narrow(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}

words!(0 u32 1 i32 2 u64 3 i64);
/// The bits of a type's number.
const SIGNED: u8 = 1;
const WIDE: u8 = 2;

/// The operations' numbers on the wire.
mod op {
    pub(super) const LOAD: u8 = 0;
    pub(super) const SWAP: u8 = 1;
    pub(super) const COMPARE_SWAP: u8 = 2;
    pub(super) const ADD: u8 = 3;
    pub(super) const AND: u8 = 4;
    pub(super) const OR: u8 = 5;
    pub(super) const XOR: u8 = 6;
    pub(super) const MIN: u8 = 7;
    pub(super) const MAX: u8 = 8;
}

/// An atomic on a word of any type, as it travels.
#[derive(Clone, Copy)]
struct Update {
    op: u8,
    ty: u8,
    operand: u64,
    expected: u64,
}

impl Update {
    #[inline(always)]
    fn of<T: Word>(atomic: Atomic<T>) -> Self {
        let zero = T::narrow(0);
        let (op, operand, expected) = match atomic {
            Atomic::Load => (op::LOAD, zero, zero),
            Atomic::Swap(new) => (op::SWAP, new, zero),
            Atomic::CompareSwap { expected, new } => (op::COMPARE_SWAP, new, expected),
            Atomic::Add(operand) => (op::ADD, operand, zero),
            Atomic::And(operand) => (op::AND, operand, zero),
            Atomic::Or(operand) => (op::OR, operand, zero),
            Atomic::Xor(operand) => (op::XOR, operand, zero),
            Atomic::Min(operand) => (op::MIN, operand, zero),
            Atomic::Max(operand) => (op::MAX, operand, zero),
        };
        Self { op, ty: T::CODE, operand: operand.widen(), expected: expected.widen() }
    }

    /// The word's next value. `None` stores nothing, so that polling a flag cannot undo a put to it.
    #[inline]
    fn next(&self, old: u64) -> Option<u64> {
        // A number that compares as the word does, whatever its width and sign.
        let (shift, sign) =
            (if self.ty & WIDE == 0 { 32 } else { 0 }, u64::from(self.ty & SIGNED) << 63);
        let order = |word: u64| word << shift ^ sign;
        let replaces = match self.op {
            op::ADD => return Some(old.wrapping_add(self.operand)),
            op::AND => return Some(old & self.operand),
            op::OR => return Some(old | self.operand),
            op::XOR => return Some(old ^ self.operand),
            op::COMPARE_SWAP => order(old) == order(self.expected),
            op::MIN => order(self.operand) < order(old),
            op::MAX => order(self.operand) > order(old),
            op => op == op::SWAP,
        };
        replaces.then_some(self.operand)
    }

    /// Updates the word at `offset`, and gives its old value. With `NATIVE`, the common operations
    /// on a `WORD_ATOMICS` region are single instructions; else they are a loop of compare-and-swap.
    #[inline(always)]
    fn run<const NATIVE: bool>(&self, target: Target<'_>, offset: u64) -> Result<u64, ErrorKind> {
        let size = if self.ty & WIDE == 0 { 4 } else { 8 };
        let memory = target.claim(Rights::ACCUMULATE | Rights::WORD_ATOMICS, offset, size)?;
        if memory.as_ptr().addr() & (size as usize - 1) != 0 {
            return Err(ErrorKind::Misaligned);
        }
        macro_rules! lock_free {
            ($width:literal, $view:ident, $ty:ty) => {
                #[cfg(target_has_atomic = $width)]
                if target.rights.contains(Rights::WORD_ATOMICS) && let Some(word) = memory.$view() {
                    use core::sync::atomic::Ordering::SeqCst;
                    let (operand, next) = (self.operand as $ty, |old| self.next(u64::from(old)));
                    // SeqCst: a program may build any lock or flag from these, as with the lock below.
                    let (Ok(old) | Err(old)) = match self.op {
                        op::ADD if NATIVE => Ok(word.fetch_add(operand, SeqCst)),
                        op::SWAP if NATIVE => Ok(word.swap(operand, SeqCst)),
                        op::COMPARE_SWAP if NATIVE => word.compare_exchange(self.expected as $ty, operand, SeqCst, SeqCst),
                        _ => word.fetch_update(SeqCst, SeqCst, |old| next(old).map(|new| new as $ty)),
                    };
                    return Ok(old.into());
                }
            };
        }
        lock_free!("32", as_atomic_u32, u32);
        lock_free!("64", as_atomic_u64, u64);
        let updated =
            Target { memory, ..target }.try_update_word(|old| self.next(old)).map(|(old, _)| old);
        updated.ok_or(ErrorKind::Again)
    }
}

impl<D: Device> Port<D> {
    /// Starts an atomic on an aligned word. Once `handle` is complete, [`fetched`](Self::fetched)
    /// gives the old value. Atomics to one endpoint keep their order.
    #[inline]
    pub fn atomic<T: Word>(
        &mut self,
        word: Remote<T>,
        atomic: Atomic<T>,
        handle: Handle,
    ) -> Result {
        noted!(super::race::atomic(self, &word, &atomic, handle), {
            let counter = self.counter(handle)?;
            if let Some(old) = self.atomic_in_place(word, atomic)? {
                self.set_fetched(counter, old.widen());
                return Ok(());
            }
            self.send_atomic(word.cast(), Update::of(atomic), counter)
        })
    }

    /// Does an atomic on a mapped word. In every other case, errors too, it does nothing.
    #[inline(always)]
    pub(super) fn atomic_on_mapping<T: Word>(
        &mut self,
        word: Remote<T>,
        atomic: Atomic<T>,
    ) -> Option<T> {
        self.check(word.endpoint).ok()?;
        let update =
            |target: Target<'_>| Update::of(atomic).run::<true>(target, word.offset).map(T::narrow);
        self.mapped(word.endpoint.rank, word.key, update).ok()?
    }

    /// Does an atomic at once if the word can be reached by loads and stores.
    #[inline]
    pub(super) fn atomic_in_place<T: Word>(
        &mut self,
        word: Remote<T>,
        atomic: Atomic<T>,
    ) -> Result<Option<T>> {
        self.check(word.endpoint)?;
        let old = self.reachable(word.endpoint.rank, word.key, |target| {
            Update::of(atomic).run::<true>(target, word.offset).map(T::narrow)
        });
        old.inspect_err(|error| {
            self.rest_at_most(if error.is_again() { Rest::Spin } else { Rest::Sleep })
        })
    }

    fn send_atomic(&mut self, word: Remote, update: Update, remote: Counter) -> Result {
        let token = self.operations.next_token().ok_or(again(word.endpoint))?;
        let head = Head::new(kind::ATOMIC, token, word.offset);
        let head = Head { small: update.op, id: update.ty.into(), ..head };
        let words = [word.key.to_bits(), update.operand, update.expected].map(u64::to_le);
        self.send_packet(
            word.endpoint,
            Channel::Request,
            head,
            &[],
            Data::Bytes(words.as_bytes()),
        )?;
        self.start(State::Fetch, word.endpoint, Counters { remote, ..Counters::NONE });
        Ok(())
    }

    pub(super) fn serve_atomic(&mut self, packet: &Incoming<'_>) -> Step {
        let Head { small: op, id: ty, word: offset, .. } = packet.head;
        let outcome = packet.words().and_then(|([key, operand, expected], _)| {
            if op > op::MAX || ty > u16::from(WIDE | SIGNED) {
                return Err(ErrorKind::Malformed);
            }
            let update = Update { op, ty: ty as u8, operand, expected };
            self.node.target(Key::from_bits(key), |target| update.run::<false>(target, offset))
        });
        if outcome == Err(ErrorKind::Again) {
            return self.contended();
        }
        self.answer(packet, outcome);
        Step::Done
    }
}
