//! The generations of keys, which tell a region from the earlier ones in its slot.
//!
//! A key has 32 bits of generation, so it can come again, but only after 2³² registrations.

use kernel_rma_hal::atomic::{AtomicU32, Ordering};

use spin::mutex::SpinMutex;

/// The generation of a reserved key. Like zero, it is no other key's.
pub(super) const RESERVED: u32 = crate::Key::RESERVED_GENERATION;
/// Just short of the wrap, so that every job soon crosses it.
const FIRST: u32 = u32::MAX - 3;

pub(crate) struct Generations {
    own: AtomicU32,
    /// A logical clock, whose low half is the generation of a key that a group agrees on. Members
    /// take the greatest of their readings, so it must not wrap. Only blocking calls use it.
    agreed: SpinMutex<u64>,
}

impl Generations {
    pub(super) fn new() -> Self {
        Self { own: AtomicU32::new(FIRST), agreed: SpinMutex::new(FIRST.into()) }
    }

    /// The generation of a region that this node registers alone.
    pub(super) fn next(&self) -> u32 {
        loop {
            // Relaxed: only the number matters.
            let generation = self.own.fetch_add(1, Ordering::Relaxed);
            if is_free(generation) {
                return generation;
            }
        }
    }

    /// What this node brings to a group's registration.
    pub(crate) fn propose(&self) -> u64 {
        let mut clock = self.agreed.lock();
        loop {
            *clock += 1;
            if is_free(*clock as u32) {
                return *clock;
            }
        }
    }

    /// The generation that goes with the greatest of the members' proposals.
    pub(super) fn adopt(&self, greatest: u64) -> u32 {
        let mut clock = self.agreed.lock();
        // No honest clock comes near the top bit, and without it none can overflow.
        *clock = (*clock).max(greatest & u64::MAX >> 1);
        if is_free(greatest as u32) { greatest as u32 } else { FIRST }
    }
}

fn is_free(generation: u32) -> bool {
    generation != 0 && generation != RESERVED
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(members: [&Generations; 2]) -> u32 {
        let greatest = members.map(Generations::propose).into_iter().max().unwrap();
        let [first, second] = members.map(|member| member.adopt(greatest));
        assert_eq!(first, second);
        first
    }

    #[test]
    fn a_nodes_own_generations_wrap_past_the_two_that_are_taken() {
        let (node, last) = (Generations::new(), u32::MAX - 1);
        assert_eq!([(); 5].map(|()| node.next()), [last - 2, last - 1, last, 1, 2]);
    }

    #[test]
    fn a_member_that_has_not_yet_wrapped_brings_no_old_generation_back() {
        let ([a, b, laggard], last) = ([(); 3].map(|()| Generations::new()), u32::MAX - 1);
        assert_eq!([(); 4].map(|()| agree([&a, &b])), [last - 1, last, 1, 2]);
        assert_eq!([agree([&a, &laggard]), agree([&b, &laggard]), agree([&a, &b])], [3, 4, 5]);
    }

    #[test]
    fn a_forged_proposal_gives_a_usable_generation_and_overflows_nothing() {
        let node = Generations::new();
        assert!([0, 1 << 32, u64::MAX].into_iter().all(|forged| is_free(node.adopt(forged))));
        assert_eq!(node.propose(), (1 << 63) + 1);
    }
}
