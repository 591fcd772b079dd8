//! Multiplies two distributed matrices, `C = A B`, a block at a time.
//!
//! Rows of blocks are dealt round the nodes. Whichever node is free draws the next product of two
//! blocks from a shared counter, gets both, and accumulates the result where it belongs.
#![cfg_attr(target_os = "none", no_std, no_main)]

use kernel_rma::global::{Counters, Segment};
use kernel_rma::layout::Layout;
use kernel_rma::reduce::Op;
use kernel_rma::{Environment, Rank, Result, World};
use kernel_rma_start::println;

/// A matrix has `BLOCKS` by `BLOCKS` blocks, of `EDGE` by `EDGE` elements.
const BLOCKS: usize = 6;
const EDGE: usize = 16;
const N: usize = BLOCKS * EDGE;

kernel_rma_start::main!(run);

fn run(env: &mut impl Environment) -> Result {
    let world = World::open(env)?;
    let (group, me, nodes) = (world.group(), world.rank().0 as usize, world.nodes() as usize);

    // This node's rows, of which it may have none. Small integers keep every sum exact.
    let rows = (0..N).filter(|row| row / EDGE % nodes == me);
    let elements = rows.flat_map(|row| (0..N).map(move |column| (row, column))).enumerate();
    let a_at = |row: usize, column: usize| ((3 * row + column) % 7) as f64;
    let b_at = |row: usize, column: usize| ((row + 5 * column) % 11) as f64;
    let mut matrix = || Segment::allocate(group, env.arena(), elements.clone().count());
    let (a, b, mut c) = (matrix()?, matrix()?, matrix()?);
    for (index, (row, column)) in elements.clone() {
        a.local().store(index, a_at(row, column))?;
        b.local().store(index, b_at(row, column))?;
    }
    let tasks = Counters::allocate(group, env.arena(), 1)?;

    let tile = Layout::tile::<f64>(EDGE, EDGE, N)?;
    let block = |matrix: &Segment<_, f64>, i: usize, j: usize| {
        let corner = matrix.at(Rank((i % nodes) as u32), i / nodes * EDGE * N + j * EDGE);
        corner.map(|corner| (corner, tile))
    };
    let (mut left, mut right, mut done) = ([0.0; EDGE * EDGE], [0.0; EDGE * EDGE], 0);
    while let task = tasks.fetch_add(Rank(0), 0, 1)? as usize
        && task < BLOCKS.pow(3)
    {
        let (i, j, k) = (task / BLOCKS / BLOCKS, task / BLOCKS % BLOCKS, task % BLOCKS);
        world.get(&mut left, block(&a, i, k)?)?;
        world.get(&mut right, block(&b, k, j)?)?;
        let product: [f64; EDGE * EDGE] = core::array::from_fn(|at| {
            (0..EDGE).map(|k| left[at / EDGE * EDGE + k] * right[k * EDGE + at % EDGE]).sum()
        });
        world.accumulate(&product, block(&c, i, j)?, Op::Sum)?;
        done += 1;
    }

    let c = c.free()?;
    for (index, (row, column)) in elements {
        assert_eq!(c[index], (0..N).map(|k| a_at(row, k) * b_at(k, column)).sum::<f64>());
    }
    println!(
        env,
        "did {done} of {} block products; my {} rows are right",
        BLOCKS.pow(3),
        c.len() / N
    );
    world.close()
}
