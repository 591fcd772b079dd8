//! Making and freeing groups.
//!
//! ```text
//! each member:  reserves a slot, and entries if it needs a list
//! all:          one allreduce: a fresh id from rank 0, or the first member's failure
//! ```
//!
//! So a group comes about on all its members or on none. The disjoint groups of one call share an id.

use super::plan::digest;
use super::{Call, Team};
use crate::group::{Entry, Lease, Members, WORLD};
use crate::hal::Device;
use crate::reduce::{Op, Reduction};
use crate::{ErrorKind, Group, Rank, Result, Runtime};

/// Set in a channel that each member works out for itself, and in no id that a node issues.
const DERIVED: u64 = 1 << 63;

/// A slot that is given back unless it becomes a group.
pub(super) struct Reservation<D: Device> {
    runtime: &'static Runtime<D>,
    lease: Lease,
    pub(super) entries: &'static [Entry],
}

impl<D: Device> Reservation<D> {
    /// `twin` is a group that has the same members, if one is at hand.
    pub(super) fn new(
        runtime: &'static Runtime<D>,
        entries: usize,
        twin: Option<Lease>,
    ) -> Result<Self> {
        let (lease, entries) = runtime.engine(|engine, port| {
            twin.map_or(Ok(()), Lease::check)?;
            engine.groups.reserve(entries, twin, port.node().allocator())
        })?;
        Ok(Self { runtime, lease, entries })
    }

    /// `members` is strided, or lies in this reservation's entries.
    pub(super) fn into_group(self, id: u64, members: Members<'static>) -> Result<Group<D>> {
        let group = Group::new(self.runtime, members, id, self.lease)?;
        self.runtime.engine(|engine, _| engine.groups.trim(self.lease, members));
        core::mem::forget(self);
        Ok(group)
    }

    fn holding(self, id: u64, members: Members<'_>) -> Result<Group<D>> {
        let members = members.copy_into(self.entries);
        self.into_group(id, members)
    }
}

impl<D: Device> Drop for Reservation<D> {
    fn drop(&mut self) {
        let freed = self.runtime.engine(|engine, _| engine.groups.free(self.lease));
        debug_assert!(freed.is_ok(), "nothing else has the lease");
    }
}

/// Gives every member its own `prepared` value, a fresh id and the sum of `term`; or gives all an
/// error, if one has.
fn agree<D: Device, T>(
    runtime: &Runtime<D>,
    team: (Team<'_>, Option<Lease>),
    prepared: Result<T>,
    term: u64,
) -> Result<(T, u64, u64)> {
    let issue = || runtime.engine(|engine, _| engine.groups.issue(runtime.rank()));
    let mut sums = [if team.0.rank == 0 { issue() } else { 0 }, term];
    let failure = prepared.as_ref().err().map(|error| error.kind());
    let sum = Call::Allreduce(Reduction::of::<u64>(Op::Sum)?);
    let agreed = runtime.run_on_team(team, &sum, &mut sums, failure);
    let value = prepared?;
    agreed.map(|()| (value, sums[0], sums[1]))
}

/// A number that differs between two sets, but for a chance of 2<sup>-63</sup>.
fn fingerprint(members: Members<'_>) -> u64 {
    match members.stride() {
        Some(stride) => digest([stride.first, stride.step.cast_unsigned(), stride.size, u32::MAX]),
        None => digest(members.nodes().map(|node| node.0)),
    }
}

/// A group of `members`, made with no communication. Each of them makes it with the same `name`,
/// which no other live group of the same members has. A name can be used again once the earlier
/// group's collectives are complete on this node; the [id](Group::id) is then the same too.
///
/// # Errors
/// On this node alone: `NoSuchNode`, `NotMember`, `OutOfGroups`, `OutOfMembers`.
pub fn named_group<D: Device>(
    runtime: &'static Runtime<D>,
    members: Members<'_>,
    name: u64,
) -> Result<Group<D>> {
    if let Some(node) = members.first_outside(runtime.group().members()) {
        return Err(ErrorKind::NoSuchNode.at(node));
    }
    let id = DERIVED | digest([name, fingerprint(members)]);
    Reservation::new(runtime, members.entries(), None)?.holding(id, members)
}

impl<D: Device> Group<D> {
    /// As [`agree`], among this group's members.
    pub(super) fn agree_on_id<T>(&self, prepared: Result<T>, term: u64) -> Result<(T, u64, u64)> {
        agree(self.runtime(), (self.team(), Some(self.lease)), prepared, term)
    }

    /// A new group of the same members. It is collective.
    ///
    /// # Errors
    /// `OutOfGroups` on all members, if one has no free slot.
    pub fn duplicate(&self) -> Result<Self> {
        let members = self.members();
        let reservation = Reservation::new(self.runtime(), members.entries(), Some(self.lease));
        let (reservation, id, _) = self.agree_on_id(reservation, 0)?;
        reservation.holding(id, members)
    }

    /// A new group of `members`, or `None` on a node that is not one of them. It is collective over
    /// this group. Nodes may name different sets, if all members of each set name that one.
    ///
    /// # Errors
    /// On all members: `NotMember` for a node outside this group, `CallsDiffer` if a set's members
    /// do not all name it, `OutOfGroups`, `OutOfMembers`.
    pub fn subset(&self, members: Members<'_>) -> Result<Option<Self>> {
        let rank = members.rank_of(self.runtime().rank());
        let reservation = self.check_within(members).and_then(|()| {
            rank.map(|_| Reservation::new(self.runtime(), members.entries(), None)).transpose()
        });
        // If all members of a set name it, their terms add up to zero.
        let weight = match rank {
            Some(Rank(0)) => 1u64.wrapping_sub(members.size().into()),
            rank => rank.is_some().into(),
        };
        match self.agree_on_id(reservation, fingerprint(members).wrapping_mul(weight))? {
            (reservation, id, 0) => reservation.map(|slot| slot.holding(id, members)).transpose(),
            _ => Err(ErrorKind::CallsDiffer.into()),
        }
    }

    /// A new group of `members`. It is collective over them alone: the others do not call it. Calls
    /// that several cores make at once, on one group with the same members, need different tags.
    ///
    /// # Errors
    /// `NotMember` for a node outside this group, or if the caller is not in `members`. On all
    /// members: `OutOfGroups`, `OutOfMembers`.
    pub fn subset_among(&self, members: Members<'_>, tag: u64) -> Result<Self> {
        let (runtime, node) = (self.runtime(), self.runtime().rank());
        self.lease.check()?;
        self.check_within(members)?;
        let rank = members.rank_of(node).ok_or(ErrorKind::NotMember.at(node))?.0;
        let channel = DERIVED | digest([self.id(), tag, fingerprint(members)]);
        let reservation = Reservation::new(runtime, members.entries(), None);
        // With the slot's copy of the list, the agreement can go on after a time-out.
        let (list, lease) = match &reservation {
            Ok(slot) => (members.copy_into(slot.entries), Some(slot.lease)),
            Err(_) => (members, None),
        };
        let team = (Team { channel, members: list, rank }, lease);
        let (reservation, id, _) = agree(runtime, team, reservation, 0)?;
        reservation.holding(id, members)
    }

    /// Leaves the group. It waits for nobody, and collectives that have been started go on.
    ///
    /// # Errors
    /// `StaleGroup`, and `BadArgument` for the group of all nodes that [`Runtime::group`] gives.
    pub fn free(self) -> Result {
        if self.id() == WORLD {
            return Err(ErrorKind::BadArgument.into());
        }
        self.runtime().engine(|engine, _| engine.groups.free(self.lease))
    }

    fn check_within(&self, members: Members<'_>) -> Result {
        let stranger = members.first_outside(self.members());
        stranger.map_or(Ok(()), |node| Err(ErrorKind::NotMember.at(node)))
    }
}
