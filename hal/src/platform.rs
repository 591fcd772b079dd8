//! What the host kernel supplies to a back end.

use core::time::Duration;

/// Nanoseconds on a node's monotonic clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Instant(pub u64);

impl Instant {
    /// The deadline that does not come.
    pub const NEVER: Self = Self(u64::MAX);

    /// The time `span` later, or [`Self::NEVER`] past the clock's end.
    pub fn after(self, span: Duration) -> Self {
        let seconds = span.as_secs().saturating_mul(1_000_000_000);
        Self(self.0.saturating_add(seconds).saturating_add(span.subsec_nanos().into()))
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// An address as a DMA unit sees memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct DeviceAddress(pub u64);

/// The hooks that a kernel gives to a DMA driver.
///
/// # Safety
///
/// [`translate`](Self::translate) gives the true address of the memory, which then stays put. The
/// barriers and cache hooks do what they say: a unit reads and writes memory on their word.
#[expect(unsafe_code, reason = "states the implementer's duties")]
pub unsafe trait Platform: Sync + 'static {
    /// Whether memory can have gaps for the unit, as it does behind page tables. If not, a driver
    /// links no code for scattered regions, and refuses memory that is not in one piece.
    const SCATTERS: bool = true;

    /// Where the unit finds the byte at `address`, and how many of the `len` bytes from there
    /// follow it without a gap (at least one). `None` if the unit cannot reach that byte.
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)>;

    /// Whether the unit sees the CPU's caches. If not, the driver calls the two hooks below.
    #[inline]
    fn coherent(&self) -> bool {
        true
    }

    /// Writes the cache lines that cover the range back to memory.
    ///
    /// It covers every earlier store of the caller's, and is complete when it returns: the unit would
    /// read those bytes from then on. The barriers below need not wait for cache maintenance, so
    /// the wait belongs here. On Arm that is a `dsb sy` after the last `dc cvac`.
    #[inline]
    fn clean(&self, _address: usize, _len: usize) {}

    /// Drops the cache lines that cover the range.
    ///
    /// It takes effect after the caller's earlier loads, one of which has said that the unit is done,
    /// and is complete when it returns: no later load sees a line that was fetched before the call.
    /// On Arm that is a `dsb sy` both before and after the `dc ivac`s.
    ///
    /// # Safety
    ///
    /// Those lines hold no write of the CPU's that is still needed.
    #[inline]
    unsafe fn invalidate(&self, _address: usize, _len: usize) {}

    /// Orders earlier loads and stores, to memory and to registers, before later stores.
    fn release_barrier(&self);

    /// Orders earlier loads, from memory and from registers, before later loads and stores.
    fn acquire_barrier(&self);

    /// Orders all earlier accesses before all later ones.
    fn full_barrier(&self);

    /// Runs after the driver has written a doorbell. Hardware needs nothing here; a model of the
    /// unit that sleeps is woken.
    #[inline]
    fn doorbell(&self) {}

    /// See [`Device::thread_id`](crate::Device::thread_id).
    #[inline]
    fn thread_id(&self) -> usize {
        0
    }

    /// See [`Device::late_buffers`](crate::Device::late_buffers).
    #[inline]
    fn late_buffers(&self) -> bool {
        false
    }

    /// The time.
    fn now(&self) -> Instant;

    /// Runs in each round of a polling loop that found nothing to do.
    #[inline]
    fn relax(&self) {
        core::hint::spin_loop();
    }

    /// How many empty polls are worth making before [`idle`](Self::idle).
    fn spins(&self) -> u32;

    /// Masks interrupts, asks `still_idle`, and if it says yes sleeps until the unit's interrupt,
    /// a [`wake`](Self::wake) or the deadline. It may return early. An interrupt or a wake that
    /// comes after `still_idle` has looked must end the sleep, on every core that sleeps here.
    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool);

    /// Ends the [`idle`](Self::idle) of this node's other cores. Interrupt handlers call it too.
    fn wake(&self);
}
