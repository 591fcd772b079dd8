//! Seeded random layouts and operations, against a plain loop over lists of offsets.
//!
//! Every node draws the same numbers and keeps the same model of all three memories.

use kernel_rma::hal::Device;
use kernel_rma::layout::{Block, Field, Layout, Level};
use kernel_rma::reduce::{Op, Reduction, Type};
use kernel_rma::rma::Operation;
use kernel_rma::{Arena, Environment, Region, Result};
use qemu_tests::Outcome;

use crate::rig::{Random, Rig};

const ROUNDS: usize = 300;
const MOST_ELEMENTS: usize = 150 * 5 * 4;
const BYTES: usize = 1 << 16;

/// A layout, and the offset of each of its elements in order.
struct Side<'a> {
    layout: Layout<'static>,
    offsets: &'a mut [i64],
}

/// Lays out `a * b * c` elements of `size` bytes that do not overlap. Offsets may be negative.
fn draw<'a>(
    random: &mut Random,
    arena: &mut Arena,
    [a, b, c]: [usize; 3],
    size: usize,
    offsets: &'a mut [i64],
) -> Result<Side<'a>> {
    let (len, unit) = (a * b * c, size as i64);
    let mut stride =
        |least: i64| (least + unit * random.below(3) as i64) * [1, -1][random.below(2)];
    let inner = stride(a as i64 * unit);
    let outer = stride(inner.abs() * b as i64);
    let in_plane = |i: usize| (i % a) as i64 * unit + (i / a % b) as i64 * inner;
    let offsets = &mut offsets[..len];
    let mut fill = |offset: &dyn Fn(usize) -> i64| {
        offsets.iter_mut().enumerate().for_each(|(i, out)| *out = offset(i));
    };
    let row = &*arena.place(Layout::contiguous((a * size) as u64)?)?;
    // Seven is prime to every count, so this puts the planes in another order.
    let plane_at = |plane: usize| (7 * plane % c) as i64 * outer;
    let layout = match random.below(5) {
        0 => {
            fill(&|i| i as i64 * unit);
            Layout::contiguous((len * size) as u64)?
        }
        1 => {
            fill(&|i| in_plane(i) + (i / (a * b)) as i64 * outer);
            Layout::grid(row.size(), [Level::new(b as u64, inner), Level::new(c as u64, outer)])?
        }
        2 => {
            fill(&|i| in_plane(i) + plane_at(i / (a * b)));
            let block = |r: usize| Block::new(in_plane(r * a) + plane_at(r / b), row.size());
            Layout::spans(arena.slice(b * c, block)?)?
        }
        3 => {
            fill(&|i| in_plane(i) + plane_at(i / (a * b)));
            let plane = &*arena.place(row.hvector(b as u64, 1, inner)?)?;
            Layout::structure(arena.slice(c, |p| Field::new(plane_at(p), 1, plane))?)?
        }
        _ => {
            fill(&|i| in_plane(i) + (i / (a * b)) as i64 * outer);
            let plane = row.hindexed(arena.slice(b, |r| Block::new(r as i64 * inner, 1))?)?;
            arena.place(plane)?.hvector(c as u64, 1, outer)?
        }
    };
    Ok(Side { layout, offsets })
}

impl Side<'_> {
    /// Picks an origin that keeps it inside a memory, moves the offsets there, and gives the origin.
    fn settle(&mut self, random: &mut Random) -> i64 {
        let least = self.offsets.iter().min().copied().unwrap_or(0);
        let origin = random.below(64) as i64 - least;
        self.offsets.iter_mut().for_each(|offset| *offset += origin);
        origin
    }
}

fn load(memory: &[u8], offset: i64, size: usize) -> u64 {
    let bytes = memory[offset as usize..][..size].iter();
    let push = |value, &byte| value << 8 | u64::from(byte);
    if cfg!(target_endian = "big") { bytes.fold(0, push) } else { bytes.rev().fold(0, push) }
}

fn store(memory: &mut [u8], offset: i64, size: usize, value: u64) {
    let low = if cfg!(target_endian = "big") { 8 - size } else { 0 };
    memory[offset as usize..][..size].copy_from_slice(&value.to_ne_bytes()[low..][..size]);
}

type Combine = fn(u64, u64) -> u64;

const OPS: [(Op, Combine); 7] = [
    (Op::Replace, |_, source| source),
    (Op::NoOp, |target, _| target),
    (Op::Sum, u64::wrapping_add),
    (Op::Product, |target, source| target.wrapping_mul(source)),
    (Op::Max, u64::max),
    (Op::BitXor, |target, source| target ^ source),
    (Op::LogicalOr, |target, source| (target != 0 || source != 0).into()),
];

pub(crate) fn random_operations(env: &mut impl Environment, tight: bool, seed: u64) -> Outcome {
    let rig = if tight { Rig::tight(env, 2)? } else { Rig::open(env)? };
    let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut noise = || env.arena().slice(BYTES, |_| random.word() as u8);
    let (source, sink, target, found) = (noise()?, noise()?, noise()?, noise()?);
    let (far_region, far) = rig.expose(env, BYTES, |i| target[i])?;
    let near = [rig.region(env, BYTES, |i| source[i])?, rig.region(env, BYTES, |i| sink[i])?];
    let (lists, _) = env.arena().slice(3 * MOST_ELEMENTS, |_| 0)?.as_chunks_mut::<MOST_ELEMENTS>();
    let [for_source, for_sink, for_target] = lists else { unreachable!() };

    for round in 0..ROUNDS {
        let ty = [Type::U8, Type::U16, Type::U32, Type::U64][random.below(4)];
        let size = ty.size();
        let row = if random.below(3) == 0 { 64 + random.below(87) } else { 1 + random.below(6) };
        let counts = [row, 1 + random.below(5), 1 + random.below(4)];
        let mut from = draw(&mut random, env.arena(), counts, size, for_source)?;
        let mut to = draw(&mut random, env.arena(), counts, size, for_target)?;
        let other = if random.below(2) == 0 { counts } else { [counts[1], row, counts[2]] };
        let mut old = draw(&mut random, env.arena(), other, size, for_sink)?;
        let from_layout = from.layout.shifted(from.settle(&mut random))?;
        let old_layout = old.layout.shifted(old.settle(&mut random))?;
        let there = (far.at(to.settle(&mut random) as u64), to.layout);

        // A put is as a replace, and a get as a no-op that fetches.
        let (verb, borrowed) = (random.below(4), random.below(2) == 0);
        let (op, combine) = OPS[if verb < 2 { verb } else { random.below(OPS.len()) }];
        let how = Reduction::new(op, ty)?;
        found.copy_from_slice(sink);
        for ((&from, &old), &to) in from.offsets.iter().zip(&*old.offsets).zip(&*to.offsets) {
            let before = load(target, to, size);
            store(target, to, size, combine(before, load(source, from, size)));
            if verb % 2 == 1 {
                store(sink, old, size, before);
            }
        }

        macro_rules! operation {
            ($source:expr, $sink:expr) => {
                match (verb, ($source, from_layout), ($sink, old_layout)) {
                    (0, source, _) => Operation::put(source, there),
                    (1, _, sink) => Operation::get(sink, there),
                    (2, source, _) => Operation::accumulate(source, there, how),
                    (_, source, sink) => Operation::get_accumulate(source, sink, there, how),
                }
            };
        }
        if rig.is_origin() {
            if borrowed {
                rig.complete(operation!(&*source, &mut *found))?;
                near[1].write(0, found)?;
            } else {
                start_and_wait(&rig, operation!(&near[0], &near[1]))?;
            }
            assert!(equals(&near[1], sink, found)?, "the sink differs in round {round}");
        }
        rig.barrier()?;
        let right = !rig.is_owner() || equals(&far_region, target, found)?;
        assert!(right, "the target differs in round {round}");
        rig.barrier()?;
    }
    rig.finish()
}

fn start_and_wait(rig: &Rig<impl Device>, operation: Operation<'static>) -> Result {
    let handle = rig.handle()?;
    rig.start(operation, handle)?;
    rig.wait(handle)?;
    rig.release(handle)
}

fn equals(region: &Region<u8>, model: &[u8], scratch: &mut [u8]) -> Result<bool> {
    region.read(0, scratch).map(|()| scratch == model)
}
