//! What several cases need.

use core::time::Duration;

use kernel_rma::hal::Device;
use kernel_rma::{
    Capacity, Environment, ErrorKind, Node, Options, Progress, Rank, Result, Sizes, World,
};

pub(crate) const REGIONS: u16 = 16;

/// A world on rings of two slots, with one wait, two calls and one to four operations in flight.
pub(crate) fn cramped<E: Environment>(env: &mut E) -> Result<&'static World<E::Device>> {
    let node = Node::open(env, Options::new().ring_slots(2).regions(REGIONS))?;
    let context = node.context(0, Sizes::new(), env.arena())?;
    let world = World::new(context, Capacity::new().lock_waits(1).calls(2), env.arena())?;
    world.context().lock(|context| context.limit_in_flight(1 + node.rank().0 as usize % 4))?;
    Ok(world)
}

/// Runs `call` with a short time-out.
pub(crate) fn impatiently<R>(world: &World<impl Device>, call: impl FnOnce() -> R) -> R {
    world.context().lock(|context| context.set_timeout(Some(Duration::from_millis(20))));
    let outcome = call();
    world.context().lock(|context| context.set_timeout(None));
    outcome
}

/// The cause of a failure, and the node that it names.
pub(crate) fn failure<T>(result: Result<T>) -> Option<(ErrorKind, Option<u32>)> {
    result.err().map(|error| (error.kind(), error.peer().map(|Rank(node)| node)))
}

/// Makes sure that nothing is left in flight, and ends the job.
pub(crate) fn finish(world: &World<impl Device>) -> Result {
    world.context().fence_all()?;
    assert_eq!(world.context().lock(|context| context.in_flight()), 0);
    world.close()
}
