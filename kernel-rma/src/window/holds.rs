//! Which of a window's locks this member shares, for a report of a hang.

use core::sync::atomic::Ordering::Relaxed;

use super::control::Control;
use super::grants::{Grant, Grants};
use crate::hal::SharedLocks;
use crate::hal::atomic::AtomicU32;
use crate::{Key, Members};

/// The parts of an open window that record its locks. Unlike the window, they stay in place.
#[derive(Clone, Copy)]
pub(super) struct Holds {
    pub(super) members: Members<'static>,
    pub(super) control: &'static Control,
    pub(super) grants: &'static [AtomicU32],
}

impl Holds {
    /// Adds those of the window with this key to `locks`.
    pub(super) fn describe(self, key: Key, locks: &mut SharedLocks) {
        // Relaxed: only notes depend on it here.
        if self.control.own().reads.load(Relaxed) != 0 {
            locks.add_gate(key);
        }
        for (_, rank, grant) in Grants::new(self.grants, self.members.size()).iter() {
            match grant {
                Grant::Shared => locks.add_lock(key, self.members.at(rank.0)),
                Grant::Exclusive => locks.add_gate(key),
                _ => {}
            }
        }
    }
}
