//! Sets of nodes, against a plain list.

use kernel_rma::group::Entry;
use kernel_rma::{ErrorKind, Members, Rank};
use proptest::prelude::*;

fn storage(len: usize) -> Vec<Entry> {
    std::iter::repeat_with(Entry::new).take(len).collect()
}

fn assert_is(members: Members<'_>, nodes: &[Rank]) {
    assert_eq!(members.nodes().collect::<Vec<_>>(), nodes);
    assert_eq!(members.node(Rank(members.size())).unwrap_err().kind(), ErrorKind::NoSuchNode);
    for node in (0..1000).chain([u32::MAX]).map(Rank) {
        let place = nodes.iter().position(|&member| member == node);
        assert_eq!(members.rank_of(node), place.map(|place| Rank(place as u32)));
    }
}

proptest! {
    #[test]
    fn a_list_finds_each_member_and_no_other_node(
        nodes in proptest::sample::subsequence(Vec::from_iter(0..200), 0..200).prop_shuffle(),
    ) {
        let nodes: Vec<_> = nodes.into_iter().map(Rank).collect();
        assert_is(Members::listed(nodes.iter().copied(), &mut storage(200)).unwrap(), &nodes);
    }

    #[test]
    fn equal_distances_take_no_entries(first in 400..500u32, step in -9..9i32, size in 0..40u32) {
        prop_assume!(step != 0);
        let nodes: Vec<_> =
            (0..size as i32).map(|i| Rank(first.strict_add_signed(i * step))).collect();
        let mut storage = storage(40);
        let listed = Members::listed(nodes.iter().copied(), &mut storage).unwrap();
        assert_eq!((listed.entries(), Ok(listed)), (0, Members::strided(Rank(first), step, size)));
        assert_is(listed, &nodes);
    }
}

#[test]
fn bad_sets_are_refused_with_their_cause() {
    let listed = |nodes: &[u32]| {
        Members::listed(nodes.iter().copied().map(Rank), &mut storage(4)).unwrap_err()
    };
    assert_eq!(listed(&[3, 1, 8, 1]), ErrorKind::DuplicateRank.at(Rank(1)));
    assert_eq!(listed(&[2, 2]), ErrorKind::DuplicateRank.at(Rank(2)));
    assert_eq!(listed(&[1 << 24]), ErrorKind::NoSuchNode.at(Rank(1 << 24)));
    assert_eq!(listed(&[0, 1, 2, 3, 4]), ErrorKind::Truncated.into());
    let strided = |first, step, size| Members::strided(Rank(first), step, size).unwrap_err().kind();
    assert_eq!(strided(4, 0, 2), ErrorKind::DuplicateRank);
    assert_eq!(strided(4, -2, 4), ErrorKind::NoSuchNode);
    assert_eq!(strided(4, i32::MAX, u32::MAX), ErrorKind::NoSuchNode);
    assert_eq!(strided(4, i32::MIN, u32::MAX), ErrorKind::NoSuchNode);
}
