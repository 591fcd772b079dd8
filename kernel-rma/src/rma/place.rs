//! The source, sink and target of an operation. Each is some memory, and perhaps a layout in it.
//!
//! Invariant: the span of a source is readable, and that of a sink writable, at every byte of its
//! layout for as long as its lifetime says. A span with a key is checked at each use instead.
#![expect(unsafe_code, reason = "turns borrowed slices and raw pointers into spans")]

use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::Rma;
use crate::hal::Device;
use crate::hal::atomic::Ordering;
use crate::layout::Layout;
use crate::region::Pinned;
use crate::{Endpoint, ErrorKind, Key, Node, Plain, Region, Remote, Result, Rights, Runtime, Span};

/// Memory of this node. The layout's origin is the start of the span; with none, it is all of it.
#[derive(Debug)]
pub(super) struct Local<'a> {
    pub(super) span: Span,
    pub(super) layout: Option<Layout<'a>>,
}

impl<'a> Local<'a> {
    pub(super) const NONE: Self = Self { span: Span::EMPTY, layout: None };

    #[inline]
    fn whole<T: Plain>(span: Span<T>) -> Self {
        Self { span: span.as_bytes(), layout: None }
    }

    /// # Safety
    ///
    /// The layout's bytes from `origin` stay valid until the operation is locally complete.
    #[inline]
    unsafe fn from_raw(origin: *mut u8, layout: Layout<'a>) -> Result<Self> {
        if layout.size() == 0 {
            return Ok(Self::NONE);
        }
        let first = layout.true_lower_bound();
        let len = usize::try_from(layout.true_extent()).or(Err(ErrorKind::Overflow))?;
        let start = NonNull::new(origin.wrapping_offset(first as isize));
        let memory = NonNull::slice_from_raw_parts(start.ok_or(ErrorKind::OutOfRange)?, len);
        let layout = layout.shifted(first.checked_neg().ok_or(ErrorKind::Overflow)?)?;
        // SAFETY: the caller keeps the layout's bytes valid, and an operation touches no others.
        Ok(Self { span: unsafe { Span::from_raw(memory) }, layout: Some(layout) })
    }

    #[inline]
    pub(super) fn size(&self) -> u64 {
        self.layout.as_ref().map_or(self.span.len() as u64, Layout::size)
    }

    /// Its bytes, if they are contiguous inside the span.
    #[inline]
    pub(super) fn contiguous(&self) -> Option<Span> {
        let Some(layout) = &self.layout else { return Some(self.span) };
        let bytes = layout.span(0).ok().filter(|_| layout.is_contiguous())?;
        self.span.slice(usize::try_from(bytes.start).ok()?..bytes.end.try_into().ok()?).ok()
    }
}

/// What an operation reads on this node: a slice, an array, a [`Span`] or a [`Region`], alone or
/// paired with a [`Layout`] whose origin is its first element.
#[derive(Debug)]
pub struct Source<'a, T = u8>(pub(super) Local<'a>, PhantomData<&'a [T]>);

/// What an operation writes on this node: as a [`Source`], but a slice or an array is mutable.
#[derive(Debug)]
pub struct Sink<'a, T = u8>(pub(super) Local<'a>, PhantomData<&'a mut [T]>);

macro_rules! local_side {
    ($side:ident, $raw:ty, $access:literal $(, $mutable:tt)?) => {
        impl<'a> $side<'a> {
            /// The bytes of `layout` from `origin`, in no region. Its offsets may be negative; if
            /// they are addresses, `origin` is null.
            ///
            /// # Errors
            /// `OutOfRange` if the first byte is at the null address, or `Overflow`.
            ///
            /// # Safety
            /// Until the operation is locally complete, those bytes are valid and nothing else
            #[doc = concat!($access, " them.")]
            #[inline]
            pub unsafe fn from_raw(origin: $raw, layout: Layout<'a>) -> Result<Self> {
                // SAFETY: the caller keeps the layout's bytes valid until local completion.
                unsafe { Local::from_raw(origin as *mut u8, layout) }.map(|local| Self(local, PhantomData))
            }
        }

        impl<'a, T: Plain> From<&'a $($mutable)? [T]> for $side<'a, T> {
            #[inline]
            fn from(slice: &'a $($mutable)? [T]) -> Self {
                // SAFETY: the borrow lasts as long as the result, and no operation outlives that.
                unsafe { Span::from_raw(NonNull::from(slice)) }.into()
            }
        }

        impl<'a, T: Plain, const N: usize> From<&'a $($mutable)? [T; N]> for $side<'a, T> {
            #[inline]
            fn from(array: &'a $($mutable)? [T; N]) -> Self {
                Self::from(&$($mutable)? array[..])
            }
        }

        impl<T: Plain> From<Span<T>> for $side<'_, T> {
            #[inline]
            fn from(span: Span<T>) -> Self {
                Self(Local::whole(span), PhantomData)
            }
        }

        impl<T: Plain> From<&Region<T>> for $side<'_, T> {
            #[inline]
            fn from(region: &Region<T>) -> Self {
                region.span().into()
            }
        }

        impl<'a, T: Plain, M: Into<Self>> From<(M, Layout<'a>)> for $side<'a, T> {
            #[inline]
            fn from((memory, layout): (M, Layout<'a>)) -> Self {
                let Self(Local { span, layout: own }, _) = memory.into();
                // A raw side is vouched for only at the bytes of its own layout, so it takes no other.
                let span = if own.is_some() { Span::EMPTY } else { span };
                Self(Local { span, layout: Some(layout) }, PhantomData)
            }
        }
    };
}

local_side!(Source, *const u8, "writes");
local_side!(Sink, *mut u8, "reads or writes", mut);

/// Where an operation acts: a [`Remote`], alone or paired with a [`Layout`] whose origin it is.
/// Alone, it is the start of as many contiguous bytes as the local side has.
#[derive(Clone, Copy, Debug)]
pub struct Far<'a, T = u8> {
    pub(super) base: Remote<T>,
    pub(super) layout: Option<Layout<'a>>,
}

impl<'a, T> Far<'a, T> {
    #[inline]
    pub(super) fn untyped(self) -> Far<'a> {
        Far { base: self.base.cast(), layout: self.layout }
    }
}

impl Far<'_> {
    /// Where its bytes start, if they are contiguous.
    #[inline]
    pub(super) fn contiguous(&self) -> Option<Remote> {
        let Some(layout) = &self.layout else { return Some(self.base) };
        self.offset(layout.true_lower_bound()).filter(|_| layout.is_contiguous())
    }

    /// The place `bytes` from the origin, unless that is below the region's start.
    #[inline]
    pub(super) fn offset(&self, bytes: i64) -> Option<Remote> {
        let Remote { endpoint, key, offset, .. } = self.base;
        Some(Remote::new(endpoint, key).at(offset.checked_add_signed(bytes)?))
    }
}

impl<T> From<Remote<T>> for Far<'_, T> {
    #[inline]
    fn from(remote: Remote<T>) -> Self {
        Self { base: remote, layout: None }
    }
}

impl<'a, T> From<(Remote<T>, Layout<'a>)> for Far<'a, T> {
    #[inline]
    fn from((remote, layout): (Remote<T>, Layout<'a>)) -> Self {
        Self { base: remote, layout: Some(layout) }
    }
}

/// Stands for a node's whole address space. No region table has this slot.
pub(super) const ADDRESS_SPACE: Key = Key::new(u16::MAX, 0, u32::MAX);

impl<T> Remote<T> {
    /// An address on a node that has [exposed its address space](crate::Runtime::expose_address_space).
    /// Only the calls of [`rma`](crate::rma) can use it.
    #[inline]
    pub fn absolute(endpoint: impl Into<Endpoint>, address: u64) -> Self {
        Remote::<u8>::new(endpoint, ADDRESS_SPACE).at(address).cast()
    }
}

impl Rma {
    /// The region that `key` names on this node, or the node's address space.
    #[inline]
    pub(super) fn pin<D: Device>(&self, node: &Node<D>, key: Key) -> Result<Pinned, ErrorKind> {
        if key != ADDRESS_SPACE {
            return node.regions.pin(key);
        }
        // Relaxed: the rights publish no memory.
        let rights = Rights::from_bits_truncate(self.address_space.load(Ordering::Relaxed));
        if rights.is_empty() {
            return Err(ErrorKind::StaleKey);
        }
        // SAFETY: there are rights only once the caller of `expose_address_space` has vouched for
        // every address that an operation names.
        Ok(unsafe { Pinned::unregistered(ptr::with_exposed_provenance_mut(0), usize::MAX, rights) })
    }
}

impl<D: Device> Runtime<D> {
    /// Opens all of this node's memory to its job, at [`Remote::absolute`](crate::Remote::absolute)
    /// addresses, with `rights`. No rights close it again. This node's CPU serves every access.
    ///
    /// # Safety
    /// Every byte that any node names in this way is valid for that access, is covered by no
    /// reference meanwhile, and if accumulated, is in no region with `WORD_ATOMICS`.
    pub unsafe fn expose_address_space(&self, rights: Rights) {
        // Relaxed: see `Rma::pin`.
        self.one_sided().address_space.store(rights.bits(), Ordering::Relaxed);
    }
}
