//! Groups: ordered sets of the job's nodes.
#![expect(unsafe_code, reason = "a group holds the list that its members borrow")]

use kernel_rma::Rank;
use kernel_rma::group::{Entry, Members};
use spin::Once;

use super::life;
use super::object::{Objects, kind};
use super::prelude::*;
use super::store::{Store, collect};

pub(super) struct Group {
    members: Members<'static>,
    _store: Store,
}

static GROUPS: Objects<Group, { kind::GROUP }> =
    Objects::new("group", MPI_ERR_GROUP, MPI_GROUP_NULL.0);
static EMPTY: Once<Arc<Group>> = Once::new();

impl Group {
    /// These nodes in this order. Evenly spaced ones take no list.
    pub(super) fn new(nodes: impl IntoIterator<Item = Rank>) -> Result<Arc<Self>> {
        let (nodes, mut store) = (Vec::from_iter(nodes), Store::default());
        let step = |pair: &[Rank]| pair[1].0.wrapping_sub(pair[0].0).cast_signed();
        let stride = nodes.windows(2).next().map_or(1, step);
        let members = if nodes.windows(2).all(|pair| step(pair) == stride) {
            Members::strided(nodes.first().copied().unwrap_or(Rank(0)), stride, nodes.len() as u32)
        } else {
            let entries = collect(nodes.iter().map(|_| Ok(Entry::new())))?;
            // SAFETY: the members are lent out for no longer than the group lives.
            Members::listed(nodes, unsafe { store.keep(entries) })
        };
        Ok(Arc::new(Self { members: members?, _store: store }))
    }

    pub(super) fn get(handle: MPI_Group) -> Result<&'static Arc<Self>> {
        if handle == MPI_GROUP_EMPTY {
            EMPTY.try_call_once(|| Self::new([]))
        } else {
            GROUPS.get(handle.0)
        }
    }

    /// A handle for the program, which frees it.
    pub(super) fn publish(self: &Arc<Self>) -> Result<MPI_Group> {
        if self.size() == 0 {
            Ok(MPI_GROUP_EMPTY)
        } else {
            GROUPS.insert(self.clone()).map(MPI_Group)
        }
    }

    #[inline]
    pub(super) fn members(&self) -> Members<'_> {
        self.members
    }

    #[inline]
    pub(super) fn size(&self) -> c_int {
        self.members.size() as c_int
    }

    /// The job's rank of a member.
    #[inline]
    pub(super) fn node(&self, rank: c_int) -> Result<Rank> {
        let size = self.size();
        let node = self.members.node(Rank(rank.cast_unsigned()));
        node.map_err(|_| fail!(MPI_ERR_RANK, "there is no rank {rank} among {size}"))
    }

    /// The rank of a node, or `MPI_UNDEFINED`.
    pub(super) fn rank_of(&self, node: Rank) -> c_int {
        self.members.rank_of(node).map_or(MPI_UNDEFINED, |rank| rank.0 as c_int)
    }

    pub(super) fn compare(&self, other: &Self) -> c_int {
        if self.members.nodes().eq(other.members.nodes()) {
            MPI_IDENT
        } else if self.size() == other.size() && self.sifted(other, false).next().is_none() {
            MPI_SIMILAR
        } else {
            MPI_UNEQUAL
        }
    }

    /// The members that are in `other`, or those that are not.
    pub(super) fn sifted(&self, other: &Self, inside: bool) -> impl Iterator<Item = Rank> {
        self.members.nodes().filter(move |&node| other.members.rank_of(node).is_some() == inside)
    }

    fn including(&self, ranks: &[c_int]) -> Result<Arc<Self>> {
        Self::new(collect(ranks.iter().map(|&rank| self.node(rank)))?)
    }

    fn excluding(&self, ranks: &[c_int]) -> Result<Arc<Self>> {
        Self::new(self.sifted(&*self.including(ranks)?, false))
    }

    /// The ranks of triples of first, last and stride.
    fn expand(&self, ranges: Array<Triple>, n: c_int) -> Result<Vec<c_int>> {
        let mut ranks = Vec::new();
        for [first, last, stride] in ranges.cells(n, "ranges")?.iter().map(|range| range.get()) {
            let reach = last.wide() - first.wide();
            let leads_there = stride != 0 && reach * stride.wide().signum() >= 0;
            require!(
                leads_there,
                MPI_ERR_ARG,
                "steps of {stride} never lead from {first} to {last}"
            );
            for step in 0..=reach / stride.wide() {
                let rank = (first.wide() + step * stride.wide()) as c_int;
                self.node(rank)?;
                ranks.push(rank);
            }
        }
        Ok(ranks)
    }
}

type Triple = [c_int; 3];

calls! {
    fn MPI_Group_size(group: MPI_Group, size: Out<c_int>) {
        size.set(Group::get(group)?.size());
    }
    fn MPI_Group_rank(group: MPI_Group, rank: Out<c_int>) {
        rank.set(Group::get(group)?.rank_of(life::world()?.rank()));
    }
    fn MPI_Group_translate_ranks(
        group1: MPI_Group, n: c_int, ranks1: In<c_int>, group2: MPI_Group, ranks2: Array<c_int>,
    ) {
        let (from, to) = (Group::get(group1)?, Group::get(group2)?);
        let translated = collect(ranks1.slice(n, "ranks1")?.iter().map(|&rank| {
            Ok(if rank == MPI_PROC_NULL { rank } else { to.rank_of(from.node(rank)?) })
        }))?;
        ranks2.fill(n, "ranks2", translated.into_iter())?;
    }
    fn MPI_Group_compare(group1: MPI_Group, group2: MPI_Group, result: Out<c_int>) {
        result.set(Group::get(group1)?.compare(Group::get(group2)?));
    }
    fn MPI_Group_union(group1: MPI_Group, group2: MPI_Group, newgroup: Out<MPI_Group>) {
        let (first, second) = (Group::get(group1)?, Group::get(group2)?);
        let nodes = first.members.nodes().chain(second.sifted(first, false));
        newgroup.set(Group::new(nodes)?.publish()?);
    }
    fn MPI_Group_intersection(group1: MPI_Group, group2: MPI_Group, newgroup: Out<MPI_Group>) {
        let nodes = Group::get(group1)?.sifted(Group::get(group2)?, true);
        newgroup.set(Group::new(nodes)?.publish()?);
    }
    fn MPI_Group_difference(group1: MPI_Group, group2: MPI_Group, newgroup: Out<MPI_Group>) {
        let nodes = Group::get(group1)?.sifted(Group::get(group2)?, false);
        newgroup.set(Group::new(nodes)?.publish()?);
    }
    fn MPI_Group_incl(group: MPI_Group, n: c_int, ranks: In<c_int>, newgroup: Out<MPI_Group>) {
        newgroup.set(Group::get(group)?.including(ranks.slice(n, "ranks")?)?.publish()?);
    }
    fn MPI_Group_excl(group: MPI_Group, n: c_int, ranks: In<c_int>, newgroup: Out<MPI_Group>) {
        newgroup.set(Group::get(group)?.excluding(ranks.slice(n, "ranks")?)?.publish()?);
    }
    fn MPI_Group_range_incl(
        group: MPI_Group, n: c_int, ranges: Array<Triple>, newgroup: Out<MPI_Group>,
    ) {
        let group = Group::get(group)?;
        newgroup.set(group.including(&group.expand(ranges, n)?)?.publish()?);
    }
    fn MPI_Group_range_excl(
        group: MPI_Group, n: c_int, ranges: Array<Triple>, newgroup: Out<MPI_Group>,
    ) {
        let group = Group::get(group)?;
        newgroup.set(group.excluding(&group.expand(ranges, n)?)?.publish()?);
    }
    fn MPI_Group_free(group: Out<MPI_Group>) {
        if group.get() != MPI_GROUP_EMPTY {
            GROUPS.remove(group.get().0)?;
        }
        group.set(MPI_GROUP_NULL);
    }
}

conversions!(MPI_Group in GROUPS; MPI_Group_toint MPI_Group_fromint, MPI_Group_c2f MPI_Group_f2c);
