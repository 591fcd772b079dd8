//! Times a put, get or accumulate from rank 0 to rank 1, or what it is compared with.
//!
//! `one_sided ROW runtime|reference` prints `ns` and the mean time of an iteration, or of one of
//! its items. A tenth as many iterations warm up first, and the values that they leave are checked.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use kernel_rma::hal::Device;
use kernel_rma::layout::{Block, Layout};
use kernel_rma::reduce::Op;
use kernel_rma::{Arena, Capacity, Environment, Node, Options, Rank, Remote, Rights, Sizes, World};
use kernel_rma_linux::Process;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// In doubles, as all sizes here are.
const MIB: usize = (1 << 20) / 8;
/// The side of a tile, and the length of a row of its matrix.
const TILE: usize = 128;
const MATRIX: usize = 1024;
const HANDLES: usize = 10_000;

/// Rank 0's side. The far memory and its local stand-in start as twos, and the near memory as ones.
struct Origin {
    world: &'static World<<Process as Environment>::Device>,
    far: Remote<f64>,
    stand_in: &'static mut [f64],
    near: &'static mut [f64],
}

/// Gives the nanoseconds of an iteration, and how many ran in all.
fn time(iterations: u32, mut iteration: impl FnMut() -> Result) -> Result<(f64, f64)> {
    (0..iterations / 10).try_for_each(|_| iteration())?;
    let start = Instant::now();
    (0..iterations).try_for_each(|_| iteration())?;
    let mean = start.elapsed().as_secs_f64() * 1e9 / f64::from(iterations);
    Ok((mean, f64::from(iterations + iterations / 10)))
}

fn check(found: f64, expected: f64) -> Result {
    if found == expected { Ok(()) } else { Err(format!("found {found}, not {expected}").into()) }
}

impl Origin {
    /// Moves `rows` of `columns` between the near memory and the far matrix, or its stand-in.
    fn transfer(self, verb: &str, [rows, columns]: [usize; 2], plain: bool) -> Result<f64> {
        let Self { world, far, stand_in, near } = self;
        let (near, pitch) = (&mut near[..rows * columns], columns.max(MATRIX));
        let tile = (far, Layout::tile::<f64>(rows, columns, pitch)?);
        let (mean, count) = time((4000 * MIB / near.len()) as u32, || {
            let near = black_box(&mut *near);
            if !plain {
                return Ok(match verb {
                    "put" => world.put(&*near, tile),
                    "get" => world.get(near, tile),
                    _ => world.accumulate(&*near, tile, Op::Sum),
                }?);
            }
            for (near, far) in
                near.chunks_mut(columns).zip(black_box(&mut *stand_in).chunks_mut(pitch))
            {
                match verb {
                    "put" => far[..columns].copy_from_slice(near),
                    "get" => near.copy_from_slice(&far[..columns]),
                    _ => far.iter_mut().zip(near).for_each(|(far, near)| *far += *near),
                }
            }
            Ok(())
        })?;
        let last = (rows - 1) * pitch + columns - 1;
        let there = if plain { stand_in[last] } else { read(world, far, last)? };
        match verb {
            "put" => check(there, 1.0),
            "get" => check(near[near.len() - 1], 2.0),
            _ => check(there, 2.0 + count),
        }
        .map(|()| mean)
    }

    /// Accumulates `items` blocks, handles or KiB, at once or in ten `parts`.
    fn tenfold(self, item: &str, parts: usize, arena: &mut Arena) -> Result<f64> {
        let Self { world, far, near, .. } = self;
        let near: &'static [f64] = near;
        let items = match item {
            "blocks" => 100_000,
            "handles" => HANDLES,
            _ => 10 << 10,
        };
        let each = items / parts;
        let blocks =
            Layout::spans(arena.slice(each, |i| Block::new((24 * i - i % 2 * 8) as i64, 8))?)?;
        let handles = (0..each.min(HANDLES)).map(|_| world.handle());
        let handles = handles.collect::<kernel_rma::Result<Vec<_>>>()?;
        let (mean, count) = time(100, || {
            for _ in 0..parts {
                match item {
                    "blocks" => world.accumulate(&near[..each], (far, blocks), Op::Sum)?,
                    "handles" => {
                        for (&handle, i) in handles.iter().zip(0..) {
                            world.start_accumulate(&near[..1], far.at(i), Op::Sum, handle)?;
                        }
                        handles.iter().rev().try_for_each(|&handle| world.wait(handle))?;
                    }
                    _ => world.accumulate(&near[..each * (MIB >> 10)], far, Op::Sum)?,
                }
            }
            Ok(())
        })?;
        check(read(world, far, 0)?, 2.0 + count * parts as f64).map(|()| mean / items as f64)
    }
}

fn read(world: &World<impl Device>, far: Remote<f64>, index: usize) -> Result<f64> {
    Ok(world.fetch_and_op(far.at(index as u64), Op::NoOp, 0.0)?)
}

/// Page-aligned, so that both sides of a comparison meet the caches alike.
fn doubles(arena: &mut Arena, value: f64) -> Result<&'static mut [f64]> {
    arena.bytes(std::alloc::Layout::from_size_align(0, 4096)?)?;
    Ok(arena.slice(10 * MIB, |_| value)?)
}

fn main() -> Result {
    let env = &mut Process::start()?;
    let (Some(row), Some(side @ ("runtime" | "reference"))) = (env.argument(0), env.argument(1))
    else {
        return Err("usage: one_sided ROW runtime|reference".into());
    };
    let node = Node::open(env, Options::new())?;
    let (arena, reference) = (env.arena(), side == "reference");
    let context = node.context(0, Sizes::new().operations(64).handles(HANDLES + 8), arena)?;
    let world = World::new(context, Capacity::new(), arena)?;
    let target = node.register(doubles(arena, 2.0)?, Rights::FULL).map_err(|no| no.error)?;
    let mut key = [target.key()];
    world.group().broadcast(Rank(1), &mut key)?;
    if world.rank() == Rank(0) {
        let (stand_in, near) = (doubles(arena, 2.0)?, doubles(arena, 1.0)?);
        let origin = Origin { world, far: Remote::new(Rank(1), key[0]), stand_in, near };
        let mean = match row.split_once('_').unwrap_or((row, "")) {
            (verb @ ("put" | "get" | "accumulate"), shape @ ("" | "tile")) => {
                origin.transfer(verb, if shape == "tile" { [TILE; 2] } else { [1, MIB] }, reference)
            }
            ("tenfold", item @ ("blocks" | "handles" | "bytes")) => {
                origin.tenfold(item, if reference { 10 } else { 1 }, arena)
            }
            _ => Err(format!("there is no row {row:?}").into()),
        }?;
        env.print(format_args!("ns {mean}"));
    }
    Ok(world.close()?)
}
