//! Worlds that name only some layers and reductions.

use core::fmt::Write;

use kernel_rma::global::Segment;
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::{Environment, ErrorKind, Node, Options, Rank, Sizes, World};
use qemu_tests::Outcome;

use crate::rig::cause;

pub(crate) fn a_world_serves_only_the_reductions_that_it_names(
    env: &mut impl Environment,
) -> Outcome {
    let named = [Reduction::of::<f64>(Op::Sum)?, Reduction::of::<f64>(Op::scaled_sum(1.0))?];
    let world = World::builder().accumulates(&named).open(env)?;
    let group = world.group();
    let mut segment = Segment::<_, f64>::allocate(group, env.arena(), 1)?;
    let next = segment.at(Rank((group.rank().0 + 1) % group.size()), 0)?;
    world.accumulate(&[1.0], next, Op::Replace)?;
    world.accumulate(&[2.0], next, Op::Sum)?;
    world.accumulate(&[3.0], next, Op::scaled_sum(10.0))?;
    for at in [next, segment.at(group.rank(), 0)?] {
        assert_eq!(cause(world.accumulate(&[9.0], at, Op::Max)), ErrorKind::UnnamedReduction);
        assert_eq!(
            cause(world.accumulate(&[9u64], at.cast(), Op::Sum)),
            ErrorKind::UnnamedReduction
        );
    }
    assert_eq!(world.fetch_and_op(next, Op::NoOp, 0.0)?, 33.0);
    segment.free()?;
    Ok(world.close()?)
}

pub(crate) enum Difference {
    Layer,
    Reduction,
    Every,
}

/// Node 1 names something more than the others, and all of them hear what.
pub(crate) fn differ(env: &mut impl Environment, difference: Difference) -> Outcome {
    let node = Node::open(env, Options::new())?;
    let context = node.context(0, Sizes::new(), env.arena())?;
    let named = [Reduction::of::<f64>(Op::Sum)?, Reduction::of::<i32>(Op::Max)?];
    let usual = || World::builder().collectives().accumulates(&named[..1]);
    let (more, name) = match difference {
        Difference::Layer => (usual().tagged(), "`tagged`"),
        Difference::Reduction => (usual().accumulates(&named), "Max on I32"),
        Difference::Every => (usual().every_reduction(), "`every_reduction`"),
    };
    let builder = if node.rank() == Rank(1) { more } else { usual() };
    let error = builder.attach(context, env.arena()).map(drop).unwrap_err();
    let mut text = heapless::String::<128>::new();
    write!(text, "{error}")?;
    assert!(error.kind() == ErrorKind::WorldsDiffer && text.ends_with(name), "{text}");
    Ok(())
}
