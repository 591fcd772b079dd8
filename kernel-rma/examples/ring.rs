//! Each node puts its rank into the next node's memory.
#![cfg_attr(target_os = "none", no_std, no_main)]
use kernel_rma::prelude::*;
kernel_rma_start::main!(run);

fn run(env: &mut impl Environment) -> Result {
    let world = World::open(env)?;
    let (me, nodes) = (world.rank().0, world.nodes());
    let inbox = Segment::allocate(world.group(), env.arena(), 1)?; // one element on each node
    world.put(&[me], inbox.at(Rank((me + 1) % nodes), 0)?)?;
    world.group().barrier()?;
    assert_eq!(inbox.local().load(0)?, (me + nodes - 1) % nodes);
    world.close()
}
