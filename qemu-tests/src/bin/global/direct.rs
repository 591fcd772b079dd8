//! The fast path to a mapped part of a segment.
//!
//! Invariant: every local block lies in the array that its pointer is from.
#![expect(unsafe_code, reason = "the fast path takes raw pointers")]

use kernel_rma::global::{Segment, Strip};
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::{Environment, ErrorKind, Rank};
use qemu_tests::Outcome;

use crate::support::{cramped, failure, finish};

pub(crate) fn a_mapped_part_takes_strips_and_refuses_one_past_its_end(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env)?;
    let (group, sum) = (world.group(), Reduction::of::<u32>(Op::Sum)?);
    let mut segment = Segment::<_, u32>::allocate(group, env.arena(), 8)?;
    let direct = segment.direct(Rank(1 - world.rank().0))?.expect("peers are mapped");
    let (near, mut back) = ([1u32, 2, 3, 4], [0u32; 4]);
    let (source, strip) =
        (near.as_ptr().cast(), Strip { len: 8, count: 2, local_stride: 8, remote_stride: 16 });
    // SAFETY: each local block lies in the array that its pointer is from.
    let (past, ragged) = unsafe {
        direct.put(source, 8, strip)?;
        direct.accumulate(&sum, source, 4, strip)?;
        direct.get(back.as_mut_ptr().cast(), 8, strip)?;
        (direct.put(source, 12, strip), direct.accumulate(&sum, source, 0, Strip::contiguous(6)))
    };
    assert_eq!(failure(past), Some((ErrorKind::OutOfRange, Some(1 - world.rank().0))));
    assert_eq!(failure(ragged), Some((ErrorKind::Misaligned, None)));
    assert_eq!((back, direct.fetch_and_op(28, Op::Sum, 5u32)?), ([3, 2, 7, 4], 4));
    drop(direct);
    group.barrier()?;
    let own: [_; 8] = core::array::from_fn(|i| segment.local().load(i));
    assert_eq!(own, [0, 1, 3, 2, 0, 3, 7, 9].map(Ok));
    segment.free()?;
    Ok(finish(world)?)
}
