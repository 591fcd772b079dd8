//! Starting a job.
//!
//! ```text
//! driver:  sizes, addresses and first indices, barrier, COMMAND += 1 (now odd)
//! unit:    checks and adopts them, STATE = COMMAND
//! ```
//!
//! Invariant: the unit learns of no memory but [`Block`]s, which are the driver's for ever.
#![expect(unsafe_code, reason = "hands memory to a DMA unit")]

use crate::atomic::{AtomicBool, AtomicU8, AtomicU32};
use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::time::Duration;

use super::Torus;
use super::bounce::Bouncer;
use super::extents::walk;
use super::format::{Features, Geometry, LINE, MAGIC, PAYLOAD, Rejection, VERSION};
use super::regions::Regions;
use super::registers::Registers;
use super::sleep::Alarm;
use crate::{
    Arena, ContextSet, Device, DeviceAddress, Limits, OpenError, Options, Platform, Rank, Route,
};

/// With these, one context's rings take 16 KiB.
const DEFAULT_GEOMETRY: Geometry = Geometry { packet_slots: 4, transfer_slots: 32 };
const DEFAULT_EXTENTS: usize = 64;
/// Hardware answers at once, but a model may share its cores with hundreds of guests that boot.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// Whole lines of memory, at first zero, that have no gap for the unit.
pub(super) struct Block {
    pub(super) start: NonNull<u8>,
    pub(super) address: DeviceAddress,
}

// SAFETY: a block is only an address. Its users divide the bytes among themselves.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    /// No lines at all.
    pub(super) const EMPTY: Self = Self { start: NonNull::dangling(), address: DeviceAddress(0) };

    /// Room for `count` things of `size` bytes.
    pub(super) fn new(
        platform: &impl Platform,
        arena: &mut Arena,
        count: usize,
        size: usize,
    ) -> Result<Self, OpenError> {
        let layout = Layout::from_size_align(count.saturating_mul(size).max(1), LINE);
        let bytes = arena.bytes(layout.map_err(|_| OpenError::Memory)?.pad_to_align())?;
        bytes.fill(MaybeUninit::new(0));
        let len = bytes.len();
        let start = NonNull::from(bytes).cast();
        let mut address = DeviceAddress(0);
        let pieces = walk(platform, NonNull::slice_from_raw_parts(start, len), |_, extent| {
            address = DeviceAddress(extent.address.get());
        });
        if pieces != Ok(1) {
            return Err(OpenError::Memory);
        }
        if !platform.coherent() {
            platform.clean(start.addr().get(), len);
        }
        Ok(Self { start, address })
    }
}

impl<P: Platform + Send> Torus<P> {
    /// Joins the next job on the unit whose registers start at `registers`. Rings and tables come
    /// from `arena`, which must have no gaps for the unit. Regions may have them: there is room to
    /// list 64 pieces, and a region in one piece needs none of it.
    ///
    /// A unit that still runs a job from before the CPU's reboot is `Busy` until its
    /// [`reset`](super::reset).
    ///
    /// # Safety
    ///
    /// `registers` is aligned, and [`REGISTER_BYTES`](super::REGISTER_BYTES) from there stay mapped
    /// and uncached for ever. Only this driver writes to them, and no other `open` for them, nor a
    /// call on an earlier job's device or queues, is under way.
    pub unsafe fn open(
        platform: P,
        registers: NonNull<u8>,
        arena: &mut Arena,
        options: Options,
    ) -> Result<Self, OpenError> {
        // SAFETY: the caller keeps the aligned registers mapped for ever, and for this driver alone.
        unsafe { Self::open_with_extents(platform, registers, arena, options, DEFAULT_EXTENTS) }
    }

    /// As [`open`](Self::open), with room to list `extents` pieces of scattered regions, at 16 bytes
    /// each. A region's share is rounded up to four.
    ///
    /// # Safety
    ///
    /// As for [`open`](Self::open).
    pub unsafe fn open_with_extents(
        platform: P,
        registers: NonNull<u8>,
        arena: &mut Arena,
        options: Options,
        extents: usize,
    ) -> Result<Self, OpenError> {
        // SAFETY: the caller keeps the aligned registers mapped for ever, and for this driver alone.
        let registers = unsafe { Registers::at(registers) };
        let geometry = check(registers, options)?;
        let rank = Rank(registers.rank.get());
        let topology = registers.topology().filter(|topology| rank.0 < topology.nodes());
        let topology = topology.ok_or(OpenError::NoDevice)?;

        let features = Features::from_bits_truncate(registers.features.get());
        // Without coherent caches, puts and gets need a context of their own.
        let bounces = !platform.coherent()
            && features.intersects(Features::PUT | Features::GET)
            && u32::from(options.contexts) < most_contexts(registers);
        let (mut route, moves) = (Route::empty(), platform.coherent() || bounces);
        route.set(Route::PUT, moves && features.contains(Features::PUT));
        route.set(Route::GET, moves && features.contains(Features::GET));
        let limits = Limits::new(options.contexts, options.regions, PAYLOAD);

        let contexts = usize::from(options.contexts) + usize::from(bounces);
        let regions = options.regions.into();
        let extents = if P::SCATTERS { extents } else { 0 };
        let device = Self {
            rings: Block::new(&platform, arena, contexts, geometry.context_bytes())?,
            regions: Regions::new(&platform, arena, regions, extents, registers.sync.get())?,
            alarms: arena.slice(contexts, |_| Alarm::default())?,
            bouncer: if bounces { Some(Bouncer::new(arena, limits)?) } else { None },
            // Well clear of the last job's tickets, which need not have landed in order.
            arm_ticket: AtomicU32::new(registers.arm.get().wrapping_add(1 << 16)),
            command: registers.command.get().wrapping_add(1),
            fault: AtomicU8::new(0),
            stopping: AtomicBool::new(false),
            queues_taken: AtomicU32::new(0),
            lock: AtomicU32::new(0),
            platform,
            registers,
            geometry,
            rank,
            topology,
            limits,
            route,
        };
        device.configure();
        device.start()?;
        Ok(device)
    }

    /// The first index of every ring. It differs widely from job to job, so that the unit rejects
    /// an index of an earlier one, and in the first job it wraps at once, where a mistake shows.
    pub(super) fn origin(&self) -> u32 {
        (self.command / 2).wrapping_mul(0x9e37_79b9).wrapping_sub(3)
    }

    fn configure(&self) {
        let registers = self.registers;
        registers.contexts.set(self.unit_contexts().into());
        registers.packet_slots.set(self.geometry.packet_slots);
        registers.transfer_slots.set(self.geometry.transfer_slots);
        registers.rings.set(self.rings.address);
        registers.table.set(self.regions.address());
        registers.regions.set(self.limits.regions.into());
        for doorbells in registers.doorbells.iter().take(self.unit_contexts().into()) {
            for index in doorbells.injected.iter().chain(&doorbells.released) {
                index.set(self.origin());
            }
        }
    }

    fn start(&self) -> Result<(), OpenError> {
        self.issue(self.command);
        if !self.wait_for(self.command) {
            self.stop();
            return Err(OpenError::TimedOut);
        }
        let error = match self.registers.fault.get() {
            0 => return Ok(()),
            code if code == Rejection::Mismatch as u32 => OpenError::Mismatch,
            // The sizes have been checked, so what the unit rejects is an address.
            _ => OpenError::Memory,
        };
        self.stop();
        self.wait_for(self.command.wrapping_add(1));
        Err(error)
    }

    fn wait_for(&self, state: u32) -> bool {
        let (node, deadline) = (ContextSet(0), self.now().after(PATIENCE));
        loop {
            let (watch, late) = (self.watch(node), self.now() >= deadline);
            if self.registers.state.get() == state {
                // Pairs with the unit's barrier between its other registers and `STATE`.
                self.platform.acquire_barrier();
                return true;
            }
            if late {
                return false;
            }
            self.idle(node, watch, deadline);
        }
    }
}

/// Whether there is a unit, of the version that this driver knows.
pub(super) fn check_version(registers: &Registers) -> Result<(), OpenError> {
    match (registers.magic.get(), registers.version.get()) {
        (MAGIC, VERSION) => Ok(()),
        (MAGIC, version) => Err(OpenError::UnitVersion(version)),
        _ => Err(OpenError::NoDevice),
    }
}

fn most_contexts(registers: &Registers) -> u32 {
    registers.max_contexts.get().min(ContextSet::CAPACITY.into())
}

/// The rings that `options` asks for, if the unit is there, is free and can have them.
fn check(registers: &Registers, options: Options) -> Result<Geometry, OpenError> {
    check_version(registers)?;
    let command = registers.command.get();
    if !(1..=most_contexts(registers)).contains(&options.contexts.into()) {
        Err(OpenError::Contexts)
    } else if options.ring_slots.is_some_and(|slots| !Geometry::allows(slots.into())) {
        Err(OpenError::RingSlots)
    } else if command % 2 == 1 || registers.state.get() != command {
        Err(OpenError::Busy)
    } else {
        let most = Some(registers.max_slots.get()).filter(|&most| Geometry::allows(most));
        let slots =
            |usual| options.ring_slots.map_or(usual, u32::from).min(most.unwrap_or(u32::MAX));
        let Geometry { packet_slots, transfer_slots } = DEFAULT_GEOMETRY;
        Ok(Geometry { packet_slots: slots(packet_slots), transfer_slots: slots(transfer_slots) })
    }
}
