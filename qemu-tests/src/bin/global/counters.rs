//! Shared counters.

use kernel_rma::global::Counters;
use kernel_rma::reduce::Op;
use kernel_rma::{Atomic, Environment, ErrorKind, Rank};
use qemu_tests::Outcome;

use crate::support::{cramped, failure, finish};

pub(crate) fn each_value_of_a_counter_is_drawn_once(env: &mut impl Environment) -> Outcome {
    const DRAWS: usize = 50;
    let world = cramped(env)?;
    let (group, home) = (world.group(), Rank(world.nodes() - 1));
    // The counter wraps half-way through.
    let (total, first) = (DRAWS * group.size() as usize, i64::MAX - 20);
    let values = env.arena().slice(if group.rank() == home { 2 } else { 0 }, |_| first)?;
    let mut counters = Counters::new(group, values).map_err(|failed| failed.error)?;
    let drawn = env.arena().slice(total, |_| 0u32)?;
    for _ in 0..DRAWS {
        drawn[counters.fetch_add(home, 1, 1)?.wrapping_sub(first) as usize] += 1;
    }
    group.allreduce(drawn, Op::Sum)?;
    assert!(drawn.iter().all(|&times| times == 1));
    let last = first.wrapping_add(total as i64);
    assert_eq!(counters.update(home, 1, Atomic::Load)?, last);
    let past = counters.fetch_add(home, 2, 1);
    assert_eq!(failure(past), Some((ErrorKind::OutOfRange, Some(home.0))));
    let expected: &[i64] = if group.rank() == home { &[first, last] } else { &[] };
    assert_eq!(counters.free()?, expected);
    Ok(finish(world)?)
}
