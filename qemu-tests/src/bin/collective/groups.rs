//! Making and freeing groups.

use kernel_rma::group::Entry;
use kernel_rma::hal::Device;
use kernel_rma::reduce::Op;
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

/// The group has these nodes in this order, its members agree on its id, and it works.
#[track_caller]
fn assert_group<D: Device>(group: Group<D>, nodes: impl IntoIterator<Item = u32>) {
    let mut size = 0;
    for node in nodes.into_iter().map(Rank) {
        assert_eq!((group.node(Rank(size)), group.rank_of(node)), (Ok(node), Some(Rank(size))));
        size += 1;
    }
    assert_eq!((group.size(), group.node(group.rank())), (size, Ok(group.world().rank())));
    let mut sums = [group.id(), 1];
    group.allreduce(&mut sums, Op::Sum).unwrap();
    assert_eq!(sums, [group.id() * u64::from(size), size.into()]);
}

pub(crate) fn a_split_ranks_by_key_and_then_as_before(env: &mut impl Environment) -> Outcome {
    let all = open(env)?;
    let (me, size) = (all.rank().0, all.size());
    let reversed = all.split(Some(0), -me.cast_signed())?.unwrap();
    for round in 0..20 {
        let colour =
            |node| [None, Some(0), Some(u32::MAX), Some(0)][(value(node, round) >> 62) as usize];
        let key = |node| [i32::MIN, -1, 0, i32::MAX][(value(node, round + 99) >> 62) as usize];
        let group = reversed.split(colour(me), key(me))?;
        assert_eq!(group.is_some(), colour(me).is_some());
        if let Some(group) = group {
            let mut nodes: heapless::Vec<_, 8> =
                (0..size).filter(|&node| colour(node) == colour(me)).collect();
            nodes.sort_unstable_by_key(|&node| (key(node), size - node));
            assert_group(group, nodes);
            assert_eq!(group.translate(group.rank(), &reversed)?, Some(Rank(size - 1 - me)));
            group.free()?;
        }
    }
    finish(all)
}

pub(crate) fn strided_splits_need_no_list(env: &mut impl Environment) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().listed_members(0))?;
    let (me, size) = (all.rank().0, all.size());
    let alike = (me % 2..size).step_by(2);
    assert_group(all.split(Some(me % 2), 7)?.unwrap(), alike.clone());
    assert_group(all.split(Some(me % 2), -me.cast_signed())?.unwrap(), alike.rev());
    assert_group(all.split(Some(me / 3), me.cast_signed())?.unwrap(), me / 3 * 3..me / 3 * 3 + 3);
    assert_kind(all.split(Some(0), (me % 2).cast_signed()), ErrorKind::OutOfMembers);
    finish(all)
}

pub(crate) fn a_named_group_needs_no_agreement_and_its_name_comes_back(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().early_arrivals(0))?;
    let (world, me) = (all.world(), all.rank().0);
    let half = |first| Members::strided(Rank(first), 2, 2);
    assert_kind(raw::named_group(world, half(1 - me % 2)?, 7), ErrorKind::NotMember);
    assert_kind(raw::named_group(world, half(3)?, 7), ErrorKind::NoSuchNode);
    for round in 0..20 {
        // Both halves use the name, and at first one member of each is late.
        let group = raw::named_group(world, half(me % 2)?, 7)?;
        if round == 0 && me < 2 {
            pause(all, core::time::Duration::from_millis(5));
        }
        let mut sum = [me + round];
        group.allreduce(&mut sum, Op::Sum)?;
        assert_eq!(sum, [2 * (me % 2 + 1 + round)]);
        group.free()?;
    }
    finish(all)
}

pub(crate) fn a_subset_leaves_the_others_out(env: &mut impl Environment) -> Outcome {
    let all = open(env)?;
    let (me, mut storage) = (all.rank().0, [const { Entry::new() }; 3]);
    let some = Members::listed([4, 0, 1].map(Rank), &mut storage)?;
    let group = all.subset(some)?;
    assert_eq!(group.is_some(), me != 2 && me != 3);
    if let Some(group) = group {
        let twin = group.duplicate()?;
        assert_kind(group.subset(Members::strided(Rank(0), 1, 3)?), ErrorKind::NotMember);
        assert_ne!(twin.id(), group.id());
        group.free()?;
        assert_group(twin, [4, 0, 1]);
        assert_eq!(all.translate(Rank(2), &twin)?, None);
    }
    assert!(all.subset(Members::EMPTY)?.is_none());

    let mine = if me == 2 || me == 3 { Members::strided(Rank(3), -1, 2)? } else { some };
    assert_group(all.subset(mine)?.unwrap(), mine.nodes().map(|node| node.0));
    assert_kind(all.subset(if me == 1 { Members::EMPTY } else { some }), ErrorKind::CallsDiffer);
    finish(all)
}

/// What an MPI intercommunicator's creation and merge come to. Node 2 takes no part.
pub(crate) fn two_groups_merge_without_the_other_nodes(env: &mut impl Environment) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().early_arrivals(1))?;
    let (me, mut storage) = (all.rank().0, [const { Entry::new() }; 5]);
    let sides = [Members::strided(Rank(0), 4, 2)?, Members::strided(Rank(5), -2, 3)?];
    let both = Members::listed(sides.iter().flat_map(|side| side.nodes()), &mut storage)?;
    if me == 2 {
        assert_eq!(all.subset_among(both, 0).unwrap_err(), ErrorKind::NotMember.at(Rank(2)));
        return finish(all);
    }
    let mut ids = heapless::Vec::<u64, 40>::new();
    for _ in 0..20 {
        let side = all.subset_among(sides[me as usize % 2], 0)?;
        let [merged, again] = [all.subset_among(both, 0)?, all.subset_among(both, 0)?];
        assert_group(side, side.members().nodes().map(|node| node.0));
        for group in [merged, again] {
            assert_group(group, [0, 4, 5, 3, 1]);
            assert!(group.id() != side.id() && !ids.contains(&group.id()));
            ids.extend([group.id()]);
        }
        [side, merged, again].into_iter().try_for_each(Group::free)?;
    }
    finish(all)
}

pub(crate) fn slots_are_reused_thousands_of_times(env: &mut impl Environment) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(3).listed_members(3))?;
    let mut storage = [const { Entry::new() }; 3];
    let members = Members::listed([1, 0, 2].map(Rank), &mut storage)?;
    let first = all.subset(members)?.unwrap();
    first.free()?;
    let mut latest = first.id();
    for _ in 0..1500 {
        let group = all.subset(members)?.unwrap();
        let twin = group.duplicate()?;
        assert!(latest < group.id() && group.id() != twin.id());
        latest = group.id();
        assert_kind(first.barrier(), ErrorKind::StaleGroup);
        assert_kind(first.free(), ErrorKind::StaleGroup);
        group.free()?;
        assert_group(twin, [1, 0, 2]);
        twin.free()?;
    }
    assert_kind(first.node(Rank(0)), ErrorKind::StaleGroup);
    assert_kind(first.duplicate(), ErrorKind::StaleGroup);
    assert_eq!(first.rank_of(Rank(0)), None);
    finish(all)
}

pub(crate) fn a_full_table_on_one_member_fails_all_and_leaks_nothing(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(2))?;
    let alone = all.subset(Members::strided(Rank(1), 1, 1)?)?;
    for made in [
        all.duplicate().map(Some),
        all.split(Some(0), 0),
        all.subset(all.members()),
        all.subset_among(all.members(), 0).map(Some),
    ] {
        let error = made.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfGroups);
        assert_eq!(error.peer().unwrap_or(all.rank()), Rank(1));
    }
    alone.map_or(Ok(()), Group::free)?;
    assert_group(all.duplicate()?, 0..3);
    finish(all)
}
