//! What a unit holds while it runs a job: its copy of the settings, and its end of each ring.

use kernel_rma_hal::ContextSet;
use kernel_rma_hal::torus::format::{
    DESCRIPTOR, EventRecord, Geometry, LINE, PACKET_SLOT, RINGS, RegionEntry, Rejection, TRANSFERS,
};

use super::ram::BadAddress;
use super::region::Table;
use super::registers::{self as reg, Registers};
use super::transfer::Transfers;

/// Outside the region table, the unit follows only addresses that come from the settings.
impl From<BadAddress> for Rejection {
    fn from(_: BadAddress) -> Self {
        Self::Settings
    }
}

/// The unit's end of a ring.
pub(super) struct Ring {
    address: u64,
    slot_bytes: u64,
    slots: u32,
    /// The register with the driver's index.
    theirs: usize,
    ours: usize,
    pub(super) index: u32,
}

impl Ring {
    /// The address of the next descriptor of an injection ring, if the driver has written one.
    pub(super) fn filled(&self, registers: &Registers) -> Result<Option<u64>, Rejection> {
        let waiting = self.check(registers.get(self.theirs).wrapping_sub(self.index))?;
        Ok((waiting > 0).then(|| self.slot()))
    }

    /// The address of the next slot of a reception ring, if it is free.
    pub(super) fn vacant(&self, registers: &Registers) -> Result<Option<u64>, Rejection> {
        let held = self.check(self.index.wrapping_sub(registers.get(self.theirs)))?;
        Ok((held < self.slots).then(|| self.slot()))
    }

    /// Gives that slot to the driver.
    pub(super) fn step(&mut self, registers: &Registers) {
        self.index = self.index.wrapping_add(1);
        registers.set(self.ours, self.index);
    }

    fn check(&self, used: u32) -> Result<u32, Rejection> {
        if used <= self.slots { Ok(used) } else { Err(Rejection::Index) }
    }

    fn slot(&self) -> u64 {
        self.address + u64::from(self.index & (self.slots - 1)) * self.slot_bytes
    }
}

pub(super) struct Context {
    pub(super) injection: [Ring; RINGS],
    pub(super) reception: [Ring; RINGS],
    /// When the last message of each channel is to enter the network.
    pub(super) last_sent: [u64; TRANSFERS],
    pub(super) transfers: Transfers,
    /// The value of its `ARM` register for which the unit has already interrupted.
    pub(super) fired: u32,
}

pub(super) struct Job {
    pub(super) table: Table,
    pub(super) contexts: Vec<Context>,
}

impl Job {
    /// Checks and adopts what the driver has written.
    pub(super) fn start(registers: &Registers) -> Result<Self, Rejection> {
        let (contexts, slots) = (registers.get(reg::CONTEXTS), registers.get(reg::REGIONS));
        let (rings, table) = (registers.address(reg::RINGS), registers.address(reg::TABLE));
        let geometry = Geometry {
            packet_slots: registers.get(reg::PACKET_SLOTS),
            transfer_slots: registers.get(reg::TRANSFER_SLOTS),
        };
        if !(1..=ContextSet::CAPACITY.into()).contains(&contexts)
            || slots > 1 << 16
            || !Geometry::allows(geometry.packet_slots)
            || !Geometry::allows(geometry.transfer_slots)
            || geometry.packet_slots.max(geometry.transfer_slots) > registers.get(reg::MAX_SLOTS)
            || !(rings | table).is_multiple_of(LINE as u64)
        {
            return Err(Rejection::Settings);
        }
        let (ram, stride) = (registers.ram, geometry.context_bytes() as u64);
        ram.locate(rings, u64::from(contexts) * stride)?;
        ram.locate(table, u64::from(slots) * size_of::<RegionEntry>() as u64)?;
        let context =
            |c: u32| Context::start(registers, c as usize, geometry, rings + u64::from(c) * stride);
        Ok(Self {
            table: Table { ram, address: table, slots },
            contexts: (0..contexts).map(context).collect(),
        })
    }
}

impl Context {
    fn start(registers: &Registers, context: usize, geometry: Geometry, block: u64) -> Self {
        let ring = |number: usize, offset: usize, last_slot_bytes: usize, theirs, ours| {
            let index = registers.get(theirs);
            registers.set(ours, index);
            let slot_bytes = if number == TRANSFERS { last_slot_bytes } else { PACKET_SLOT } as u64;
            let (address, slots) = (block + offset as u64, geometry.slots(number));
            Ring { address, slot_bytes, slots, theirs, ours, index }
        };
        let injection: [Ring; RINGS] = std::array::from_fn(|n| {
            let (theirs, ours) = (reg::injected(context, n), reg::fetched(context, n));
            ring(n, geometry.injection(n), DESCRIPTOR, theirs, ours)
        });
        let reception = std::array::from_fn(|n| {
            let (theirs, ours) = (reg::released(context, n), reg::delivered(context, n));
            ring(n, geometry.reception(n), size_of::<EventRecord>(), theirs, ours)
        });
        registers.set(reg::arrivals(context), 0);
        registers.set(reg::finished(context), injection[TRANSFERS].index);
        Self {
            injection,
            reception,
            last_sent: [0; TRANSFERS],
            transfers: Transfers::default(),
            fired: registers.get(reg::context_arm(context)),
        }
    }
}
