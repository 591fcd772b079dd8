//! Data functions: how a payload's bytes meet those of its destination.
//!
//! Invariant: a closure sees a copy of the destination, never the exposed memory itself.

use core::fmt;
use core::marker::PhantomData;
use core::num::NonZeroUsize;
use kernel_rma_hal::atomic::AtomicU32;

use spin::mutex::SpinMutex;
use zerocopy::{FromBytes, IntoBytes};

use crate::hal::Packet;
use crate::layout::{Input, Side, transfer};
use crate::reduce::Reduction;
use crate::region::{Exposed, Locked, Pinned};
use crate::{Arena, ErrorKind, Plain, Result, Rights};

/// The bytes of the destination that a closure is shown at a time, and so its largest element.
const PIECE: usize = 512;

/// A closure that applies payloads of `T`s.
#[derive(Clone, Copy, Debug)]
pub struct DataFunction<T>(&'static dyn Apply, PhantomData<T>);

impl<T: Plain> DataFunction<T> {
    /// Moves `function` into `arena`. It is called as `function(index, destination, payload)` with
    /// each element of a message once and in order, a piece at a time; `index` is the place of the
    /// piece's first element. It runs under the node's accumulate lock, so it should be brief.
    pub fn new(
        arena: &mut Arena,
        function: impl FnMut(usize, &mut [T], &[T]) + Send + 'static,
    ) -> Result<Self> {
        const {
            assert!(size_of::<T>() > 0 && size_of::<T>() <= PIECE, "an element has 1 to 512 bytes");
            assert!(align_of::<T>() <= Packet::ALIGN, "an element is aligned to at most 16 bytes");
        }
        Ok(Self(arena.place(Closure(SpinMutex::new(function), PhantomData))?, PhantomData))
    }

    pub(super) fn erase(self) -> Function {
        Function::locked(How::Closure(self.0))
    }
}

/// Takes a payload where it has no one destination: `consumer(cookie, offset, piece)`. See
/// [`Receive::consume`](super::Receive::consume).
pub type Consumer = dyn Fn(usize, usize, &[u8]) + Sync;

/// A consumer, and what one message has for it.
#[derive(Clone, Copy)]
pub(super) struct Consume {
    pub(super) consumer: &'static Consumer,
    pub(super) cookie: usize,
    pub(super) element: NonZeroUsize,
}

impl fmt::Debug for Consume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("consumer")
    }
}

pub(super) trait Apply: Sync {
    fn element_size(&self) -> usize;

    /// `payload` is aligned, is whole elements, and is as long as `destination`.
    fn apply(&self, offset: usize, destination: Exposed<'_>, payload: &[u8]);
}

impl fmt::Debug for dyn Apply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("closure")
    }
}

/// The mutex only proves to the compiler what the node's lock has already made true.
struct Closure<T, F>(SpinMutex<F>, PhantomData<T>);

impl<T: Plain, F: FnMut(usize, &mut [T], &[T]) + Send> Apply for Closure<T, F> {
    fn element_size(&self) -> usize {
        size_of::<T>()
    }

    fn apply(&self, offset: usize, destination: Exposed<'_>, payload: &[u8]) {
        #[repr(align(16))]
        struct Buffer([u8; PIECE]);

        let (size, mut buffer, mut function) = (size_of::<T>(), Buffer([0; PIECE]), self.0.lock());
        let piece = PIECE / size * size;
        for (at, payload) in (0..).step_by(piece).zip(payload.chunks(piece)) {
            let copy = <[T]>::mut_from_bytes(&mut buffer.0[..payload.len()]);
            let (Ok(copy), Ok(payload)) = (copy, <[T]>::ref_from_bytes(payload)) else {
                unreachable!("a payload is whole, aligned elements");
            };
            destination.part(at, piece).read(copy.as_mut_bytes());
            function((offset + at) / size, copy, payload);
            destination.part(at, piece).write(copy.as_bytes());
        }
    }
}

/// The data functions other than a copy, which all run under the node's accumulate lock.
#[derive(Clone, Copy, Debug)]
pub(super) enum How {
    Reduce(Reduction),
    Closure(&'static dyn Apply),
    Consume(Consume),
}

/// [`How::apply`]. A function holds a pointer to it, so that a kernel which only copies does not link
/// it.
type ApplyLocked = fn(&How, &AtomicU32, Exposed<'_>, usize, &[u8]) -> Result<(), ErrorKind>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    /// The size of an element.
    pub(super) element: NonZeroUsize,
    locked: Option<(ApplyLocked, How)>,
}

impl Function {
    pub(super) const COPY: Self = Self { element: NonZeroUsize::MIN, locked: None };

    pub(super) fn locked(how: How) -> Self {
        let element = NonZeroUsize::new(how.element_size()).unwrap_or(NonZeroUsize::MIN);
        Self { element, locked: Some((How::apply, how)) }
    }

    pub(super) fn is_copy(&self) -> bool {
        self.locked.is_none()
    }

    /// Whether a payload of `len` bytes can go through this function to `destination`.
    pub(super) fn check(&self, destination: &Pinned, len: usize) -> Result<(), ErrorKind> {
        let bounded = !matches!(self.locked, Some((_, How::Consume(_))));
        match self.element {
            _ if bounded && len > destination.memory().len() => Err(ErrorKind::Truncated),
            element if element.get() > PIECE => Err(ErrorKind::TooLong),
            element if len % element != 0 => Err(ErrorKind::Misaligned),
            _ if !self.is_copy() && destination.rights().contains(Rights::WORD_ATOMICS) => {
                Err(ErrorKind::MixedAtomics)
            }
            _ => Ok(()),
        }
    }

    /// Applies the aligned piece of a payload that starts at `offset`. `Again` means that `lock` is
    /// held.
    pub(super) fn apply(
        &self,
        lock: &AtomicU32,
        destination: Exposed<'_>,
        offset: usize,
        piece: &[u8],
    ) -> Result<(), ErrorKind> {
        match &self.locked {
            Some((apply, how)) => apply(how, lock, destination, offset, piece),
            None => destination.slice(offset as u64, piece.len() as u64).map(|to| to.write(piece)),
        }
    }
}

impl How {
    fn element_size(&self) -> usize {
        match self {
            Self::Reduce(reduction) => reduction.element_size(),
            Self::Closure(closure) => closure.element_size(),
            Self::Consume(consume) => consume.element.get(),
        }
    }

    fn apply(
        &self,
        lock: &AtomicU32,
        destination: Exposed<'_>,
        offset: usize,
        piece: &[u8],
    ) -> Result<(), ErrorKind> {
        if !piece.len().is_multiple_of(self.element_size()) {
            return Err(ErrorKind::Malformed);
        }
        let destination = destination.slice(offset as u64, piece.len() as u64);
        let _held = Locked::try_new(lock).ok_or(ErrorKind::Again)?;
        match self {
            Self::Reduce(how) => {
                transfer::reduce(
                    how,
                    Side::buffer(destination?),
                    Input::buffer(piece),
                    piece.len(),
                );
            }
            Self::Closure(closure) => closure.apply(offset, destination?, piece),
            Self::Consume(Consume { consumer, cookie, .. }) => consumer(*cookie, offset, piece),
        }
        Ok(())
    }
}
