//! Which ranks share a node.

use kernel_rma::hal::{Device, Route};
use kernel_rma::{Environment, ErrorKind, Rank, World};
use qemu_tests::Outcome;

use crate::support::failure;

pub(crate) fn ranks_map_to_domains_and_back(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (domains, nodes) = (world.domains(), world.nodes());
    let together = world.node().device().route(Rank(0)).contains(Route::DIRECT);
    let (count, size) = if together { (1, nodes) } else { (nodes, 1) };
    assert_eq!(domains.count(), count);
    for rank in 0..nodes {
        let (domain, index) = (rank / size, rank % size);
        assert_eq!(domains.locate(Rank(rank))?, (domain, index));
        assert_eq!((domains.rank(domain, index)?, domains.size(domain)?), (Rank(rank), size));
        assert!(domains.ranks(domain)?.eq((domain * size..(domain + 1) * size).map(Rank)));
    }
    for domain in [count, u32::MAX] {
        assert_eq!(failure(domains.size(domain)), Some((ErrorKind::NoSuchDomain, None)));
        assert_eq!(failure(domains.rank(domain, 0)), Some((ErrorKind::NoSuchDomain, None)));
        assert_eq!(failure(domains.ranks(domain)), Some((ErrorKind::NoSuchDomain, None)));
    }
    assert_eq!(failure(domains.rank(0, size)), Some((ErrorKind::NoSuchNode, None)));
    assert_eq!(failure(domains.locate(Rank(nodes))), Some((ErrorKind::NoSuchNode, Some(nodes))));
    Ok(world.close()?)
}
