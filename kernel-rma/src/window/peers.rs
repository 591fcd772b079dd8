//! The members whose memory this node loads and stores, itself included.
//!
//! Invariant: a [`Peer`]'s references are valid while it lives, since it holds their pins. They are
//! lent for no longer.
#![expect(unsafe_code, reason = "keeps mappings beside their pins")]

use core::mem::transmute;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;

use super::control::Control;
use super::grants::Entry;
use crate::context::mapped::Pin;
use crate::hal::Device;
use crate::region::{Exposed, Target};
use crate::{ErrorKind, Key, Node, Rank};

/// How a control is shown to peers, and found by them.
impl Control {
    pub(super) fn bytes(&'static self) -> Exposed<'static> {
        // SAFETY: the control lasts for good, and is atomics alone, which may be given any bytes.
        unsafe { Exposed::new(ptr::from_ref(self).cast_mut().cast(), size_of::<Self>()) }
    }

    /// The control that is the whole of a region.
    fn at(target: Target<'_>) -> Result<&Self, ErrorKind> {
        let start =
            target.claim(Self::RIGHTS, 0, size_of::<Self>() as u64)?.as_ptr().cast::<Self>();
        // SAFETY: the bytes are aligned and valid for the target's lifetime, and a control is atomics
        // alone, of any values.
        if start.is_aligned() { Ok(unsafe { &*start }) } else { Err(ErrorKind::Misaligned) }
    }
}

pub(super) struct Peer<D: Device> {
    data: Option<Target<'static>>,
    unit: u32,
    /// The first displacement past `data`, and zero if there is none.
    limit: u64,
    /// Its first choice of entry among the window's grants.
    grant: Entry<'static>,
    control: Option<&'static Control>,
    _pins: [Option<Pin<D>>; 2],
}

impl<D: Device> Peer<D> {
    pub(super) const NONE: Self = Self {
        data: None,
        unit: 0,
        limit: 0,
        grant: Entry::NONE,
        control: None,
        _pins: [None, None],
    };

    /// Pins what can be mapped of a member. A dynamic window has no `data`.
    pub(super) fn pin(
        node: &'static Node<D>,
        owner: Rank,
        control: Key,
        data: Option<Key>,
        grant: Entry<'static>,
    ) -> Result<Self, ErrorKind> {
        let control_pin = Pin::new(node, owner, control)?;
        let data = data.filter(|_| control_pin.is_some());
        let data_pin = data.map_or(Ok(None), |key| Pin::new(node, owner, key))?;
        let control = control_pin.as_ref().map(|pin| Control::at(pin.target())).transpose()?;
        // SAFETY: the peer keeps both pins, lends the references for no longer than itself, and
        // neither points into its pin.
        let (control, data) = unsafe {
            let data = data_pin.as_ref().map(Pin::target);
            (
                transmute::<Option<&Control>, Option<&'static Control>>(control),
                transmute::<Option<Target<'_>>, Option<Target<'static>>>(data),
            )
        };
        // Relaxed: its owner stored it before the registration.
        let unit = control.map_or(0, |control| control.own().unit.load(Relaxed));
        let len = data.map_or(0, |data| data.memory.len() as u64);
        let limit = if unit == 0 { 0 } else { len.div_ceil(unit.into()) };
        Ok(Self { data, unit, limit, grant, control, _pins: [control_pin, data_pin] })
    }

    /// Its memory and its displacement unit.
    #[inline]
    pub(super) fn data(&self) -> Option<(Target<'_>, u32)> {
        Some((self.data?, self.unit))
    }

    /// The `len` bytes at a displacement inside its memory.
    #[inline(always)]
    pub(super) fn bytes(&self, displacement: u64, len: usize) -> Option<Target<'_>> {
        if displacement >= self.limit {
            return None;
        }
        // SAFETY: a limit above zero means that there is data, and this offset lies inside it.
        let (target, offset) = unsafe {
            let (target, offset) =
                (self.data.unwrap_unchecked(), displacement * u64::from(self.unit));
            core::hint::assert_unchecked(offset < target.memory.len() as u64);
            (target, offset)
        };
        Some(Target { memory: target.memory.slice(offset, len as u64).ok()?, ..target })
    }

    #[inline(always)]
    pub(super) fn grant(&self) -> Entry<'_> {
        self.grant
    }

    #[inline]
    pub(super) fn control(&self) -> Option<&Control> {
        self.control
    }
}
