//! The seed's small decisions: how long each packet is held back, and which bits flip on a link.

use std::hash::BuildHasher;

use fastrand::Rng;
use kernel_rma_hal::Rank;
use rustc_hash::FxBuildHasher;

use crate::FaultPlan;
use crate::plan::{Lag, Quirk};

pub(super) struct Noise {
    rng: Rng,
    seed: u64,
    jitter: bool,
    lags: [u64; 4],
    /// The chance that a link damages a packet.
    corrupt: f64,
}

impl Noise {
    pub(super) fn new(plan: &FaultPlan, rng: Rng) -> Self {
        let (seed, jitter) = (rng.get_seed(), !plan.has(Quirk::NoJitter));
        Self { rng, seed, jitter, lags: plan.lags, corrupt: plan.corrupt / 100.0 }
    }

    /// A delay below `usual`, and now and then one that is far longer.
    pub(super) fn jitter(&mut self, usual: u64) -> u64 {
        if !self.jitter {
            return 0;
        }
        let bound = if self.rng.u8(..8) == 0 { 16 * usual } else { usual };
        self.rng.u64(..bound)
    }

    /// A fresh delay, up to what the plan allows.
    pub(super) fn lag(&mut self, lag: Lag) -> u64 {
        match self.lags[lag as usize] {
            0 => 0,
            most => self.rng.u64(..=most),
        }
    }

    /// How long after it is fetched a descriptor of this injection ring enters the network.
    pub(super) fn departure(&mut self, ring: (Rank, usize, usize), usual: u64) -> u64 {
        let mut of_ring = Rng::with_seed(FxBuildHasher.hash_one((self.seed, ring)));
        self.jitter(usual) + self.lag(Lag::Packet) + of_ring.u64(..=self.lags[Lag::Queue as usize])
    }

    pub(super) fn damages(&self) -> bool {
        self.corrupt > 0.0
    }

    /// Carries a packet over a link until its CRC holds, and says how often it was sent again.
    /// A damaged frame has a burst of up to 32 wrong bits.
    pub(super) fn cross(&mut self, header: &[u8], data: &mut [u8]) -> u64 {
        let mut resent = 0;
        while self.rng.f64() < self.corrupt {
            let mut frame = [header, data].concat();
            let crc = crc32fast::hash(&frame);
            let (place, burst) = (self.rng.usize(..=frame.len() - 4), self.rng.u32(1..));
            frame[place..]
                .iter_mut()
                .zip(burst.to_le_bytes())
                .for_each(|(byte, bits)| *byte ^= bits);
            if crc32fast::hash(&frame) == crc {
                data.copy_from_slice(&frame[header.len()..]);
                break;
            }
            resent += 1;
        }
        resent
    }
}
