//! The least driver that can start a job and turn a ring: one context, polled, with deadlines.
//!
//! Invariant: a [`RegisterPage`] is a unit's registers, which nothing else uses.
#![expect(unsafe_code, reason = "takes the unit's registers on trust")]

use core::cell::Cell;
use core::ptr::NonNull;
use core::time::Duration;

use kernel_rma_hal::torus::format::{
    Access, DESCRIPTOR, EventRecord, Features, Geometry, LINE, Le32, Le64, PACKET_SLOT, RINGS,
    RegionEntry, TRANSFERS,
};
use kernel_rma_hal::torus::registers::{Input, Progress, Registers, reached};
use kernel_rma_hal::torus::{Place, PlaceError};
use kernel_rma_hal::{Arena, Event, Instant, Key, Platform, Rank, Topology};
use zerocopy::{FromZeros, IntoBytes};

use crate::Settings;
use crate::failure::Cause;
use crate::memory::Memory;

/// The one region starts the memory: a copy of the pattern, then the bytes that transfers write.
pub(crate) const KEY: Key = Key::new(0, 0, 1);

/// With this much free RAM the test uses its longest transfers and rings.
const AMPLE: usize = 112 << 10;

/// A byte that the pattern lacks.
pub(crate) const FILLER: u8 = 0xee;
pub(crate) const MOST_TRANSFERS: u32 = 64;
const MOST_PACKETS: u32 = 8;
/// The first index of every ring, just short of the wrap.
const ORIGIN: u32 = u32::MAX - 2;
/// How many events about lost nodes may come before that of a transfer.
const MOST_LOSSES: usize = 16;
/// The longest sleep of a wait, which is what a lost interrupt costs.
const NAP: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub(crate) struct RegisterPage(NonNull<u8>);

impl RegisterPage {
    /// # Safety
    ///
    /// As for [`run`](crate::run).
    pub(crate) unsafe fn new(registers: NonNull<u8>) -> Self {
        Self(registers)
    }

    pub(crate) fn address(self) -> usize {
        self.0.addr().get()
    }

    fn registers(self) -> &'static Registers {
        // SAFETY: the caller of `new` keeps the aligned register page mapped for ever.
        unsafe { Registers::at(self.0) }
    }

    /// The unit's machine and node, once it has been told them if need be.
    pub(crate) fn identity(
        self,
        platform: &impl Platform,
        settings: &Settings,
    ) -> Result<(Topology, Rank), PlaceError> {
        // SAFETY: the page stays mapped, and no driver uses it during the test.
        let take = |place: Place| unsafe { place.take(platform, self.0, settings.patience) };
        settings.place.map(take).transpose()?;
        self.registers().identity()
    }
}

pub(crate) struct Unit<'a, P> {
    pub(crate) platform: &'a P,
    pub(crate) registers: &'static Registers,
    pub(crate) memory: Memory<'a, P>,
    /// What the source holds, out of the unit's reach.
    pub(crate) pattern: &'static [u8],
    /// The longest transfer that is tried. The bytes that transfers write are twice as many.
    pub(crate) longest: usize,
    pub(crate) topology: Topology,
    pub(crate) rank: Rank,
    pub(crate) features: Features,
    pub(crate) geometry: Geometry,
    pub(crate) patience: Duration,
    injected: [Cell<u32>; RINGS],
    released: [Cell<u32>; RINGS],
}

/// Where the region ends and its table starts. The rings follow a line later.
const fn table_offset(longest: usize) -> usize {
    3 * longest + 2 * LINE
}

impl<'a, P: Platform> Unit<'a, P> {
    /// Lays out the memory, and tells the unit nothing yet.
    pub(crate) fn new(
        platform: &'a P,
        page: RegisterPage,
        (topology, rank): (Topology, Rank),
        arena: &mut Arena,
        patience: Duration,
    ) -> Result<Self, Cause> {
        let registers = page.registers();
        let most = Some(registers.max_slots.get()).filter(|&most| Geometry::allows(most));
        let (longest, slots) = match arena.remaining() {
            AMPLE.. => (16 << 10, [MOST_PACKETS, MOST_TRANSFERS]),
            _ => (4 << 10, [MOST_PACKETS / 2, MOST_TRANSFERS / 2]),
        };
        let [packet_slots, transfer_slots] = slots.map(|slots| slots.min(most.unwrap_or(slots)));
        let (table, first_ring) = (table_offset(longest), table_offset(longest) + LINE);
        let geometry = Geometry { packet_slots, transfer_slots };
        let memory = Memory::new(platform, arena, first_ring + geometry.context_bytes())?;

        let mut random = fastrand::Rng::with_seed(rank.0.into());
        let pattern = arena.slice(longest + 2 * LINE, |_| FILLER ^ random.u8(1..))?;
        let entry = RegionEntry {
            access: Le32::new((Access::OPEN | Access::READ | Access::WRITE).bits()),
            extents: Le32::new(0),
            key: Le64::new(KEY.to_bits()),
            len: Le64::new(table as u64),
            address: Le64::new(memory.address(0).0),
        };
        memory.write(0, pattern);
        memory.write(table, entry.as_bytes());
        memory.clean(0, first_ring);
        let features = Features::from_bits_truncate(registers.features.get());
        let [injected, released] = [(); 2].map(|()| [const { Cell::new(ORIGIN) }; RINGS]);
        Ok(Self {
            platform,
            registers,
            memory,
            pattern,
            longest,
            topology,
            rank,
            features,
            geometry,
            patience,
            injected,
            released,
        })
    }

    /// Starts a job, after ending any that the unit has kept through a reboot of the CPU.
    pub(crate) fn start(&self) -> Result<(), Cause> {
        self.reset()?;
        let (registers, doorbells) = (self.registers, &self.registers.doorbells[0]);
        registers.contexts.set(1);
        registers.packet_slots.set(self.geometry.packet_slots);
        registers.transfer_slots.set(self.geometry.transfer_slots);
        registers.rings.set(self.memory.address(table_offset(self.longest) + LINE));
        registers.table.set(self.memory.address(table_offset(self.longest)));
        registers.regions.set(1);
        doorbells.injected.iter().chain(&doorbells.released).for_each(|index| index.set(ORIGIN));
        self.next_command()
    }

    /// Ends the job, if there is one.
    pub(crate) fn stop(&self) -> Result<(), Cause> {
        if self.registers.command.get() % 2 == 1 { self.next_command() } else { Ok(()) }
    }

    fn next_command(&self) -> Result<(), Cause> {
        let command = self.registers.command.get().wrapping_add(1);
        self.publish(|| self.registers.command.set(command));
        let state = &self.registers.state;
        let followed = self.wait(self.deadline(), &|| state.get() == command)?;
        followed.then_some(()).ok_or(Cause::Stuck {
            register: "STATE",
            found: state.get(),
            expected: command,
        })
    }

    fn reset(&self) -> Result<(), Cause> {
        let ticket = self.registers.start_reset(self.platform);
        self.expect("RESET_DONE", &self.registers.reset_done, ticket)?;
        self.registers.clear_interrupt();
        Ok(())
    }

    pub(crate) fn publish(&self, write: impl FnOnce()) {
        // Pairs with the unit's barrier between a register of the driver's and what it announces.
        self.platform.release_barrier();
        write();
        self.platform.doorbell();
    }

    /// Asks for one interrupt, at the next news of any kind.
    pub(crate) fn arm(&self) {
        let ticket = self.registers.arm.get().wrapping_add(1);
        self.registers.arm.set(ticket);
        self.registers.doorbells[0].arm.set(ticket);
        // Pairs with the unit's barrier between `SIGNALS` and `ARM`.
        self.platform.full_barrier();
    }

    fn rejection(&self) -> Option<Cause> {
        let Registers { command, state, fault, .. } = self.registers;
        // Outside a job that the unit has started, the register speaks of an earlier one.
        let running = command.get() % 2 == 1 && state.get() == command.get();
        (running && fault.get() != 0).then(|| Cause::Rejected(fault.get()))
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.platform.now().after(self.patience)
    }

    /// Whether `done` has said yes by the deadline. It polls, since the interrupt may be what is
    /// broken, and naps only on a platform that has no core to spare for that.
    pub(crate) fn wait(&self, deadline: Instant, done: &dyn Fn() -> bool) -> Result<bool, Cause> {
        loop {
            let (now, finished) = (self.platform.now(), done());
            // Pairs with the unit's barrier between its accesses and the register that tells of them.
            self.platform.acquire_barrier();
            self.rejection().map_or(Ok(()), Err)?;
            if finished || now >= deadline {
                return Ok(finished);
            }
            if self.platform.spins() == 0 {
                self.arm();
                self.platform.idle(deadline.min(now.after(NAP)), &|| !done());
                self.registers.clear_interrupt();
            } else {
                self.platform.relax();
            }
        }
    }

    /// Waits until a register that counts has come to `expected`.
    pub(crate) fn expect(
        &self,
        name: &'static str,
        register: &Input,
        expected: u32,
    ) -> Result<(), Cause> {
        let reached = self.wait(self.deadline(), &|| reached(register.get(), expected))?;
        reached.then_some(()).ok_or(Cause::Stuck {
            register: name,
            found: register.get(),
            expected,
        })
    }

    /// Where the injection slot lies that is `ahead` of the next one.
    pub(crate) fn outgoing(&self, ring: usize, ahead: u32) -> usize {
        let size = if ring == TRANSFERS { DESCRIPTOR } else { PACKET_SLOT };
        let place = self.injected[ring].get().wrapping_add(ahead) % self.geometry.slots(ring);
        table_offset(self.longest) + LINE + self.geometry.injection(ring) + place as usize * size
    }

    /// Where the reception slot lies that is `ahead` of the oldest one.
    pub(crate) fn incoming(&self, ring: usize, ahead: u32) -> usize {
        let size = if ring == TRANSFERS { size_of::<EventRecord>() } else { PACKET_SLOT };
        let place = self.released[ring].get().wrapping_add(ahead) % self.geometry.slots(ring);
        table_offset(self.longest) + LINE + self.geometry.reception(ring) + place as usize * size
    }

    /// Gives the unit the next `count` injection slots.
    pub(crate) fn inject(&self, ring: usize, count: u32) {
        self.injected[ring].update(|index| index.wrapping_add(count));
        self.publish(|| self.registers.doorbells[0].injected[ring].set(self.injected[ring].get()));
    }

    /// Gives the unit the oldest `count` reception slots back.
    pub(crate) fn release(&self, ring: usize, count: u32) {
        self.released[ring].update(|index| index.wrapping_add(count));
        self.publish(|| self.registers.doorbells[0].released[ring].set(self.released[ring].get()));
    }

    /// How many reception slots are filled, at most the whole ring.
    pub(crate) fn arrived(&self, ring: usize) -> u32 {
        let delivered = self.registers.progress[0].delivered[ring].get();
        delivered.wrapping_sub(self.released[ring].get()).min(self.geometry.slots(ring))
    }

    /// Waits until the unit has read all that was injected.
    pub(crate) fn await_fetch(&self, ring: usize) -> Result<(), Cause> {
        self.expect("FETCHED", &self.registers.progress[0].fetched[ring], self.injected[ring].get())
    }

    /// Waits until `count` reception slots are filled.
    pub(crate) fn await_arrivals(&self, ring: usize, count: u32) -> Result<(), Cause> {
        let Progress { fetched, delivered, .. } = &self.registers.progress[0];
        let arrivals = self.expect(
            "DELIVERED",
            &delivered[ring],
            self.released[ring].get().wrapping_add(count),
        );
        // What was never read cannot arrive.
        let (found, expected) = (fetched[ring].get(), self.injected[ring].get());
        arrivals.map_err(|cause| match cause {
            Cause::Stuck { .. } if found != expected => {
                Cause::Stuck { register: "FETCHED", found, expected }
            }
            cause => cause,
        })
    }

    /// The token and code of the next event that is about a transfer.
    pub(crate) fn event(&self) -> Result<(u32, u32), Cause> {
        let mut record = EventRecord::new_zeroed();
        // A unit tells of lost nodes only so often, and a broken one must not keep this going.
        for _ in 0..=MOST_LOSSES {
            self.await_arrivals(TRANSFERS, 1)?;
            let slot = self.incoming(TRANSFERS, 0);
            self.memory.invalidate(slot, size_of::<EventRecord>());
            self.memory.read(slot, record.as_mut_bytes());
            self.release(TRANSFERS, 1);
            if record.token.get() != Event::LOSS.token {
                break;
            }
        }
        Ok((record.token.get(), record.stage.get()))
    }
}
