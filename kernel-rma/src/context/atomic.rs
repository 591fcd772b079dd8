//! Fetching operations on words of 32 and 64 bits.
//!
//! ```text
//! ATOMIC(operation, key, offset, operand, expected)  ->
//!                                                    <-  ACK(old value)
//! ```
//!
//! Invariant: the CPU's own atomics touch only aligned words of a `WORD_ATOMICS` region. All other
//! words are updated under their owner's accumulate lock.
#![cfg_attr(
    target_has_atomic = "32",
    expect(unsafe_code, reason = "runs the CPU's atomics on exposed memory")
)]

use super::operations::State;
use super::wire::{Head, Incoming, kind, put_words};
use super::{Counter, Counters, Handle, Port, Rest, Step, again};
use crate::hal::{Channel, Device};
use crate::region::{Locked, Target};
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
    use crate::region::Target;

    pub trait Word: Sized {
        /// The type's number on the wire.
        const CODE: u8;

        fn widen(self) -> u64;

        fn narrow(word: u64) -> Self;

        #[expect(private_interfaces, reason = "the trait is sealed")]
        fn update(
            target: Target<'_>,
            offset: u64,
            atomic: super::Atomic<Self>,
        ) -> Result<Self, crate::ErrorKind>;
    }
}

macro_rules! word {
    ($code:literal, $word:ty, $atomic:ident, $width:literal) => {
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

            #[inline(always)]
            #[expect(private_interfaces, reason = "the trait is sealed")]
            fn update(
                target: Target<'_>,
                offset: u64,
                atomic: Atomic<Self>,
            ) -> Result<Self, ErrorKind> {
                let size = size_of::<Self>();
                let memory =
                    target.claim(Rights::ACCUMULATE | Rights::WORD_ATOMICS, offset, size as u64)?;
                if !memory.as_ptr().addr().is_multiple_of(size) {
                    return Err(ErrorKind::Misaligned);
                }
                #[cfg(target_has_atomic = $width)]
                if target.rights.contains(Rights::WORD_ATOMICS) {
                    use core::sync::atomic::{Ordering::SeqCst, $atomic};
                    // SAFETY: the word is valid and aligned, and the region is declared for this.
                    let word = unsafe { $atomic::from_ptr(memory.as_ptr().cast()) };
                    // SeqCst: a program may build any lock or flag from these, as with the lock below.
                    return Ok(match atomic {
                        Atomic::Load => word.load(SeqCst),
                        Atomic::Swap(new) => word.swap(new, SeqCst),
                        Atomic::CompareSwap { expected, new } => word
                            .compare_exchange(expected, new, SeqCst, SeqCst)
                            .unwrap_or_else(|old| old),
                        Atomic::Add(operand) => word.fetch_add(operand, SeqCst),
                        Atomic::And(operand) => word.fetch_and(operand, SeqCst),
                        Atomic::Or(operand) => word.fetch_or(operand, SeqCst),
                        Atomic::Xor(operand) => word.fetch_xor(operand, SeqCst),
                        Atomic::Min(operand) => word.fetch_min(operand, SeqCst),
                        Atomic::Max(operand) => word.fetch_max(operand, SeqCst),
                    });
                }
                let _held = Locked::try_new(target.lock).ok_or(ErrorKind::Again)?;
                let mut bytes = [0; size_of::<Self>()];
                memory.read(&mut bytes);
                let old = Self::from_ne_bytes(bytes);
                let new = match atomic {
                    Atomic::Swap(new) => new,
                    Atomic::CompareSwap { expected, new } if old == expected => new,
                    // Nothing is stored, so that polling a flag cannot undo a put to it.
                    Atomic::Load | Atomic::CompareSwap { .. } => return Ok(old),
                    Atomic::Add(operand) => old.wrapping_add(operand),
                    Atomic::And(operand) => old & operand,
                    Atomic::Or(operand) => old | operand,
                    Atomic::Xor(operand) => old ^ operand,
                    Atomic::Min(operand) => old.min(operand),
                    Atomic::Max(operand) => old.max(operand),
                };
                memory.write(&new.to_ne_bytes());
                Ok(old)
            }
        }
    };
}

word!(0, u32, AtomicU32, "32");
word!(1, i32, AtomicI32, "32");
word!(2, u64, AtomicU64, "64");
word!(3, i64, AtomicI64, "64");

impl<T: Word> Atomic<T> {
    /// The operation's number on the wire, its operand, and the expected value.
    fn encode(self) -> (u8, u64, u64) {
        let (code, operand) = match self {
            Self::Load => return (0, 0, 0),
            Self::Swap(new) => (1, new),
            Self::CompareSwap { expected, new } => return (2, new.widen(), expected.widen()),
            Self::Add(operand) => (3, operand),
            Self::And(operand) => (4, operand),
            Self::Or(operand) => (5, operand),
            Self::Xor(operand) => (6, operand),
            Self::Min(operand) => (7, operand),
            Self::Max(operand) => (8, operand),
        };
        (code, operand.widen(), 0)
    }

    /// Runs the update that a request describes.
    fn serve(
        target: Target<'_>,
        head: Head,
        operand: u64,
        expected: u64,
    ) -> Result<u64, ErrorKind> {
        let operand = T::narrow(operand);
        let atomic = match head.small {
            0 => Self::Load,
            1 => Self::Swap(operand),
            2 => Self::CompareSwap { expected: T::narrow(expected), new: operand },
            3 => Self::Add(operand),
            4 => Self::And(operand),
            5 => Self::Or(operand),
            6 => Self::Xor(operand),
            7 => Self::Min(operand),
            8 => Self::Max(operand),
            _ => return Err(ErrorKind::Malformed),
        };
        T::update(target, head.word, atomic).map(T::widen)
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
        let counter = self.counter(handle)?;
        if let Some(old) = self.atomic_in_place(word, atomic)? {
            self.set_fetched(counter, old.widen());
            return Ok(());
        }
        self.send_atomic(word.cast(), T::CODE, atomic.encode(), counter)
    }

    /// Does an atomic on a mapped word. In every other case, errors too, it does nothing.
    #[inline(always)]
    pub(super) fn atomic_on_mapping<T: Word>(
        &mut self,
        word: Remote<T>,
        atomic: Atomic<T>,
    ) -> Option<T> {
        self.check(word.endpoint).ok()?;
        let update = |target: Target<'_>| T::update(target, word.offset, atomic);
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
            T::update(target, word.offset, atomic)
        });
        old.inspect_err(|error| {
            self.rest_at_most(if error.is_again() { Rest::Spin } else { Rest::Sleep })
        })
    }

    fn send_atomic(
        &mut self,
        word: Remote,
        ty: u8,
        (small, operand, expected): (u8, u64, u64),
        remote: Counter,
    ) -> Result {
        let token = self.operations.next_token().ok_or(again(word.endpoint))?;
        self.emit(word.endpoint, Channel::Request, 24, |payload| {
            put_words(payload, [word.key.to_bits(), operand, expected]);
            (
                Head { small, id: ty.into(), ..Head::new(kind::ATOMIC, token, word.offset) },
                payload.len(),
            )
        })?;
        self.start(State::Fetch, word.endpoint, Counters { remote, ..Counters::NONE });
        Ok(())
    }

    pub(super) fn serve_atomic(&mut self, packet: &Incoming<'_>) -> Step {
        let head = packet.head;
        let outcome = packet.words().and_then(|([key, operand, expected], _)| {
            self.node.target(Key::from_bits(key), |target| match head.id {
                0 => Atomic::<u32>::serve(target, head, operand, expected),
                1 => Atomic::<i32>::serve(target, head, operand, expected),
                2 => Atomic::<u64>::serve(target, head, operand, expected),
                3 => Atomic::<i64>::serve(target, head, operand, expected),
                _ => Err(ErrorKind::Malformed),
            })
        });
        if outcome == Err(ErrorKind::Again) {
            return self.contended();
        }
        self.answer(packet, outcome);
        Step::Done
    }
}
