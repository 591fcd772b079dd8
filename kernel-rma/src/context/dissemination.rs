//! The rounds of a dissemination barrier, whoever its members are and whatever its packets.
//!
//! ```text
//! round r:  tell the member 2^r ranks up; then wait to hear from the one 2^r ranks down
//! ```

use crate::hal::Topology;

const ROUNDS: usize = Topology::MAX_NODES.ilog2() as usize + 1;

/// One member's progress through its barriers, one after another.
#[derive(Clone, Copy)]
// So that a CPU without unaligned accesses copies it in words.
#[repr(align(8))]
pub(crate) struct Dissemination {
    /// Unused arrivals for each round. A neighbour can be one barrier ahead, so there may be two.
    arrived: [u8; ROUNDS],
    round: u8,
    /// Whether this round's packet has gone.
    sent: bool,
}

impl Dissemination {
    pub(crate) const fn new() -> Self {
        Self { arrived: [0; ROUNDS], round: 0, sent: false }
    }

    /// The rank that `rank` hears from in `round`, if there is such a round among `size` members.
    pub(crate) fn source(size: u32, rank: u32, round: u8) -> Option<u32> {
        let step = 1u32.checked_shl(round.into()).filter(|&step| step < size)?;
        Some((rank + size - step) % size)
    }

    /// Counts a neighbour's packet, and says whether a correct neighbour could have sent it.
    pub(crate) fn arrive(&mut self, round: u64) -> bool {
        let count = usize::try_from(round).ok().and_then(|round| self.arrived.get_mut(round));
        count.filter(|count| **count < 2).map(|count| *count += 1).is_some()
    }

    /// Whether this round's packet has gone, so that only an arrival is lacking.
    pub(crate) fn has_sent(&self) -> bool {
        self.sent
    }

    /// Sends the first round's packet ahead of [`advance`](Self::advance), if `send` finds room.
    #[cfg(not(target_os = "none"))]
    pub(crate) fn send_early(&mut self, send: impl FnOnce() -> bool) {
        self.sent = self.sent || self.round == 0 && send();
    }

    /// Goes through as many rounds as it can. `send` is given a rank and a round, and says whether
    /// there was room. Gives the rank that is waited for, or `None` when the barrier is over; the
    /// call after that begins the next barrier.
    #[inline]
    pub(crate) fn advance(
        &mut self,
        size: u32,
        rank: u32,
        mut send: impl FnMut(u32, u8) -> bool,
    ) -> Option<u32> {
        while let Some(source) = Self::source(size, rank, self.round)
            && let Some(arrived) = self.arrived.get_mut(usize::from(self.round))
        {
            let target = (rank + (1 << self.round)) % size;
            self.sent = self.sent || send(target, self.round);
            if !self.sent || *arrived == 0 {
                return Some(if self.sent { source } else { target });
            }
            *arrived -= 1;
            (self.round, self.sent) = (self.round + 1, false);
        }
        self.round = 0;
        None
    }
}
