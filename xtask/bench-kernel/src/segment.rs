//! The program of `docs/small-nodes.md`: a segment with put, get, strided layouts, a sum and a barrier.

use kernel_rma::global::Segment;
use kernel_rma::layout::Layout;
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::{Capacity, Environment, ErrorKind, Options, Rank, Result, Sizes, World};

/// Each node fills its neighbour's 8x8 matrix, adds to a tile of it, and reads that tile back.
pub fn run(env: &mut impl Environment) -> Result {
    let world = World::builder()
        .options(Options::new().regions(4).ring_slots(2))
        .sizes(Sizes::new().operations(8).handles(8).handlers(0).receives(1).posts(1))
        .capacity(Capacity::new().queued(2))
        .accumulates(&[Reduction::of::<f64>(Op::Sum)?])
        .open(env)?;
    let group = world.group();
    let mut matrix = Segment::<_, f64>::allocate(group, env.arena(), 64)?;
    let next = Rank((group.rank().0 + 1) % group.size());

    let (corner, tile) = (matrix.at(next, 8 + 3)?, Layout::tile::<f64>(2, 2, 8)?);
    world.put(&[1.0; 64], matrix.at(next, 0)?)?;
    world.accumulate(&[1.0, 2.0, 3.0, 4.0], (corner, tile), Op::Sum)?;
    let mut sums = [0.0; 4];
    world.get(&mut sums, (corner, tile))?;
    group.barrier()?;

    if sums != [2.0, 3.0, 4.0, 5.0] || matrix.local().load(2 * 8 + 4)? != 5.0 {
        return Err(ErrorKind::Malformed.into());
    }
    matrix.free()?;
    world.close()
}
