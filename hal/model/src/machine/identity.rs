//! The registers that say what a unit is, and where.

use kernel_rma_hal::torus::format::{self, Features};
use kernel_rma_hal::{ContextSet, Rank, Topology};

use super::network::Network;
use super::registers::{self as reg, Registers};
use crate::plan::DefectKind;

impl Registers {
    /// Writes the identity at reset.
    pub(super) fn identify(&self, rank: Rank, (features, slots): (Features, u32), to: &Network) {
        let Network { topology, hardware, .. } = to;
        if hardware.strapped {
            coordinates(rank, topology).for_each(|(register, value)| self.set(register, value));
        }
        self.set(reg::MAX_CONTEXTS, ContextSet::CAPACITY.into());
        self.set(reg::MAX_SLOTS, slots);
        self.set(reg::FEATURES, features.bits());
        self.set(
            reg::VERSION,
            format::VERSION + u32::from(hardware.has(rank, DefectKind::WrongVersion)),
        );
        let swapped = hardware.has(rank, DefectKind::WrongMagic);
        self.set(reg::MAGIC, if swapped { format::MAGIC.swap_bytes() } else { format::MAGIC });
    }

    /// Takes the coordinates that the driver has written. The model routes by where a node really
    /// is, so it takes no others.
    pub(super) fn take_coordinates(&self, rank: Rank, topology: &Topology) {
        let told = |register| self.get(reg::PLACE + register - reg::RANK);
        if self.get(reg::DIMENSIONS) == 0
            && coordinates(rank, topology).rev().all(|(register, value)| told(register) == value)
        {
            coordinates(rank, topology).for_each(|(register, value)| self.set(register, value));
        }
    }
}

/// The registers that give a node's coordinates, with `DIMENSIONS` last.
fn coordinates(rank: Rank, topology: &Topology) -> impl DoubleEndedIterator<Item = (usize, u32)> {
    let lengths = topology.lengths();
    let meshes = (0..lengths.len()).map(|d| u32::from(!topology.wraps(d)) << d).sum();
    let rest =
        [(reg::MESHES, meshes), (reg::RANK, rank.0), (reg::DIMENSIONS, lengths.len() as u32)];
    lengths.iter().enumerate().map(|(d, &length)| (reg::LENGTHS + 4 * d, length)).chain(rest)
}
