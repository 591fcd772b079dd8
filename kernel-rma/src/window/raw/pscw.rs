//! Post, start, complete and wait.
//!
//! ```text
//!                  sharing memory                     else
//! target: post     sets each origin's bit, at home    POST(rank)  ->  each origin
//! origin: access   waits for its bit there            waits for that
//! origin: complete clears it                          COMPLETE    ->  each target
//! target: wait     until no bit is left               until it has counted them all
//! ```
//!
//! Neither post nor start waits for the other side.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::AtomicU32;

#[cfg(checked)]
use super::race;
use super::{Epoch, RawWindow};
use crate::group::Members;
use crate::hal::Device;
use crate::window::layer::op;
use crate::{ErrorKind, Rank, Result};

const CLOSED: u32 = u32::MAX;
const WAITING: &str = "a window's wait";
const STARTED: &str = "a window's access or complete";

/// The exposure epoch.
pub(super) struct Exposure {
    /// How many origins it has, or `CLOSED`.
    origins: AtomicU32,
    /// How many of them have been sent the post.
    told: AtomicU32,
    /// If there is just one origin, its node, which a time-out names. Otherwise `CLOSED`.
    only: AtomicU32,
}

impl Exposure {
    pub(super) const fn new() -> Self {
        Self {
            origins: AtomicU32::new(CLOSED),
            told: AtomicU32::new(0),
            only: AtomicU32::new(CLOSED),
        }
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.origins.load(Relaxed) != CLOSED
    }
}

impl<D: Device> RawWindow<D> {
    /// Exposes this member's memory to the nodes of `origins`.
    ///
    /// # Errors
    /// `NotMember` if one is outside the window.
    pub fn post(&self, origins: Members<'_>) -> Result {
        let Exposure { origins: count, told, only } = &self.exposure;
        let resumed = count.load(Relaxed) == origins.size() && told.load(Relaxed) < origins.size();
        if !resumed {
            match self.epoch.get() {
                _ if self.exposure.is_open() => return Err(self.wrong_epoch()),
                Epoch::Started => {}
                _ if self.grants.find(self.rank).is_some() => return Err(self.wrong_epoch()),
                _ => self.check_between_epochs()?,
            }
            self.check_members(origins)?;
            if self.epoch.get() == Epoch::Fenced {
                self.epoch.set(Epoch::Closed);
            }
            count.store(origins.size(), Relaxed);
            told.store(0, Relaxed);
        }
        note!(race::release(self, self.rank, race::Signal::Post));
        for index in told.load(Relaxed)..origins.size() {
            let node = origins.node(Rank(index))?;
            if self.by_controls {
                self.control.post(self.rank_of(node)?);
                self.wake(node);
            } else {
                self.with_sync_state("a window's post", |_, port| {
                    self.signal(port, node, op::POST, self.rank.0)
                })?;
            }
            only.store(if index == 0 { node.0 } else { CLOSED }, Relaxed);
            told.store(index + 1, Relaxed);
        }
        Ok(())
    }

    /// Ends the exposure, once every origin has completed.
    pub fn wait(&self) -> Result {
        let origins = self.exposed()?;
        if self.by_controls {
            let incomplete = || self.control.incomplete(self.members.size());
            self.watch(WAITING, || incomplete().is_none(), incomplete)?;
        } else {
            let only = Some(self.exposure.only.load(Relaxed)).filter(|&node| node != CLOSED);
            let again = ErrorKind::Again.concerning(only.map(Rank));
            self.with_sync_state(WAITING, |state, _| {
                state.completions = state.completions.checked_sub(origins).ok_or(again)?;
                Ok(())
            })?;
        }
        note!(race::acquire(self, self.rank, race::Signal::Complete));
        self.exposure.origins.store(CLOSED, Relaxed);
        Ok(())
    }

    /// Advances once. If [`wait`](Self::wait) would then not wait, it ends the exposure and says so.
    pub fn test(&self) -> Result<bool> {
        if self.is_completed()? { self.wait().map(|()| true) } else { Ok(false) }
    }

    /// Advances once, and says whether every origin has completed.
    pub(in crate::window) fn is_completed(&self) -> Result<bool> {
        let origins = self.exposed()?;
        self.advance();
        if self.by_controls {
            return Ok(self.control.incomplete(self.members.size()).is_none());
        }
        self.with_sync_state(WAITING, |state, _| match state.completions >= origins {
            true => Ok(true),
            false => self.members.check_alive(self.runtime.node()).map(|()| false),
        })
    }

    /// Opens an epoch of access to the nodes of `targets`.
    ///
    /// # Errors
    /// `NotMember` if one is outside the window.
    pub fn start(&self, targets: Members<'static>) -> Result {
        self.check_idle()?;
        self.check_members(targets)?;
        *self.targets.lock() = Some(targets);
        self.cursor.store(0, Relaxed);
        self.epoch.set(Epoch::Started);
        Ok(())
    }

    /// Ends that epoch: completes its operations, tells each target once it has posted, and ends
    /// with a full fence.
    pub fn complete(&self) -> Result {
        let targets = self.started()?;
        if self.may_signal_early(None) {
            let told = self.tell_targets(targets);
            return self.after(self.settle_all(), || told)?;
        }
        self.after(self.settle_all(), || self.tell_targets(targets))?
    }

    fn tell_targets(&self, targets: Members<'_>) -> Result {
        note!(race::flush(self, None, race::Local));
        for index in self.cursor.load(Relaxed)..targets.size() {
            let node = targets.node(Rank(index))?;
            let rank = self.rank_of(node)?;
            match self.grants.find(rank) {
                Some((entry, _)) => entry.clear(),
                None => self.await_post(rank, node)?,
            }
            note!(race::release(self, rank, race::Signal::Complete));
            match self.control_of(rank).filter(|_| self.by_controls) {
                Some(control) => {
                    control.complete(self.rank);
                    self.wake(node);
                }
                None => self.with_sync_state(STARTED, |state, port| {
                    self.signal(port, node, op::COMPLETE, 0).map(|()| state.forget_post(rank))
                })?,
            }
            self.cursor.store(index + 1, Relaxed);
        }
        self.epoch.set(Epoch::Closed);
        self.order();
        Ok(())
    }

    /// Waits until a member may be accessed in a `Started` epoch.
    pub(super) fn admit_started(&self, rank: Rank, node: Rank) -> Result {
        let place = self.started()?.rank_of(node);
        if place.is_none_or(|place| place.0 < self.cursor.load(Relaxed)) {
            return Err(ErrorKind::WrongEpoch.at(node));
        }
        self.await_post(rank, node)?;
        note!(race::acquire(self, rank, race::Signal::Post));
        self.grants.remember_post(rank);
        Ok(())
    }

    fn await_post(&self, rank: Rank, node: Rank) -> Result {
        match self.control_of(rank).filter(|_| self.by_controls) {
            Some(control) => self.watch(STARTED, || control.has_posted(self.rank), || Some(rank)),
            None => self.with_sync_state(STARTED, |state, _| state.check_post(rank, node)),
        }
    }

    fn started(&self) -> Result<Members<'static>> {
        let started = self.epoch.get() == Epoch::Started;
        started.then(|| *self.targets.lock()).flatten().ok_or_else(|| self.wrong_epoch())
    }

    /// How many origins an exposure has, once all have been told.
    fn exposed(&self) -> Result<u32> {
        let origins = self.exposure.origins.load(Relaxed);
        if origins == self.exposure.told.load(Relaxed) {
            Ok(origins)
        } else {
            Err(self.wrong_epoch())
        }
    }

    #[inline]
    fn rank_of(&self, node: Rank) -> Result<Rank> {
        self.members.rank_of(node).ok_or(ErrorKind::NotMember.at(node))
    }

    fn check_members(&self, nodes: Members<'_>) -> Result {
        nodes.nodes().try_for_each(|node| self.rank_of(node).map(drop))
    }
}
