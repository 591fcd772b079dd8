//! Making groups.
//!
//! ```text
//! each member:  reserves a slot, and entries if it needs a list
//! all:          one allreduce: a fresh id from rank 0, or the first member's failure
//! ```
//!
//! So a group comes about on all its members or on none. The disjoint groups of one call share an id.

use zerocopy::IntoBytes;

use super::{Entry, Group, Lease, Members};
use crate::collective::{Call, Team, digest};
use crate::hal::Device;
use crate::reduce::{Op, Reduction};
use crate::{ErrorKind, Rank, Result, Runtime};

/// Set in a channel that its members derive each by itself, and in no id that one of them issues.
const DERIVED: u64 = 1 << 63;

/// A slot that is given back unless it becomes a group.
pub(super) struct Reservation<D: Device> {
    runtime: &'static Runtime<D>,
    lease: Lease,
    pub(super) entries: &'static [Entry],
}

impl<D: Device> Reservation<D> {
    pub(super) fn new(runtime: &'static Runtime<D>, entries: usize) -> Result<Self> {
        let (lease, entries) = runtime.groups(|table| table.reserve(entries))?;
        Ok(Self { runtime, lease, entries })
    }

    pub(super) fn into_group(self, id: u64, members: Members<'static>) -> Result<Group<D>> {
        let Self { runtime, lease, .. } = self;
        let rank =
            members.rank_of(runtime.rank()).ok_or(ErrorKind::NotMember.at(runtime.rank()))?;
        runtime.groups(|table| table.trim(lease, members));
        core::mem::forget(self);
        Ok(Group { runtime, members, rank, id, lease })
    }

    fn holding(self, id: u64, members: Members<'_>) -> Result<Group<D>> {
        let members = members.copy_into(self.entries);
        self.into_group(id, members)
    }
}

impl<D: Device> Drop for Reservation<D> {
    fn drop(&mut self) {
        let freed = self.runtime.groups(|table| table.free(self.lease));
        debug_assert!(freed.is_ok(), "nothing else has the lease");
    }
}

/// Gives every member its own `prepared` value, a fresh id and the sum of `term`; or gives all an
/// error, if one has.
pub(super) fn agree<D: Device, T>(
    runtime: &Runtime<D>,
    team: Team<'_>,
    prepared: Result<T>,
    term: u64,
) -> Result<(T, u64, u64)> {
    let id = if team.rank == 0 { runtime.groups(|table| table.issue(runtime.rank())) } else { 0 };
    let mut sums = [id, term];
    let failure = prepared.as_ref().err().map(|error| error.kind());
    let sum = Call::Allreduce(Reduction::of::<u64>(Op::Sum)?);
    let agreed = runtime.collect(Team { failure, ..team }, &sum, None, sums.as_mut_bytes());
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

impl<D: Device> Runtime<D> {
    /// A group of `members`, made with no communication. Each of them makes it with the same `name`,
    /// which no other live group of the same members has. A name can be used again once the earlier
    /// group's collectives are complete on this node; the [id](Group::id) is then the same too.
    ///
    /// # Errors
    /// On this node alone: `NoSuchNode`, `NotMember`, `OutOfGroups`, `OutOfMembers`.
    pub fn named_group(&'static self, members: Members<'_>, name: u64) -> Result<Group<D>> {
        if let Some(node) = members.first_outside(self.group().members()) {
            return Err(ErrorKind::NoSuchNode.at(node));
        }
        let id = DERIVED | digest([name, fingerprint(members)]);
        Reservation::new(self, members.entries())?.holding(id, members)
    }
}

impl<D: Device> Group<D> {
    /// A new group of the same members. It is collective.
    ///
    /// # Errors
    /// `OutOfGroups` on all members, if one has no free slot.
    pub fn duplicate(&self) -> Result<Self> {
        let Self { runtime, members, .. } = *self;
        let lease = runtime.groups(|table| table.share(self.lease));
        let reservation = lease.map(|lease| Reservation { runtime, lease, entries: &[] });
        let (reservation, id, _) = agree(runtime, self.team(), reservation, 0)?;
        reservation.into_group(id, members)
    }

    /// A new group of `members`, or `None` on a node that is not one of them. It is collective over
    /// this group. Nodes may name different sets, if all members of each set name that one.
    ///
    /// # Errors
    /// On all members: `NotMember` for a node outside this group, `CallsDiffer` if a set's members
    /// do not all name it, `OutOfGroups`, `OutOfMembers`.
    pub fn subset(&self, members: Members<'_>) -> Result<Option<Self>> {
        let rank = members.rank_of(self.runtime.rank());
        let reservation = self.check_within(members).and_then(|()| {
            rank.map(|_| Reservation::new(self.runtime, members.entries())).transpose()
        });
        // The terms of a set's members cancel out.
        let weight = match rank {
            Some(Rank(0)) => 1u64.wrapping_sub(members.size().into()),
            rank => rank.is_some().into(),
        };
        let term = fingerprint(members).wrapping_mul(weight);
        match agree(self.runtime, self.team(), reservation, term)? {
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
        let node = self.runtime.rank();
        self.lease.check()?;
        self.check_within(members)?;
        let rank = members.rank_of(node).ok_or(ErrorKind::NotMember.at(node))?.0;
        let channel = DERIVED | digest([self.id, tag, fingerprint(members)]);
        let team = Team { channel, members, rank, group: None, failure: None };
        let reservation = Reservation::new(self.runtime, members.entries());
        let (reservation, id, _) = agree(self.runtime, team, reservation, 0)?;
        reservation.holding(id, members)
    }

    fn check_within(&self, members: Members<'_>) -> Result {
        let stranger = members.first_outside(self.members);
        stranger.map_or(Ok(()), |node| Err(ErrorKind::NotMember.at(node)))
    }
}
