//! Compiles the runtime for each back end here, so that the programs of a debug build need not.
//!
//! The runtime is generic over its device, so each program would compile all of it again. Below
//! `opt-level = 2`, rustc instead reuses what a dependency has compiled. Nothing calls this code,
//! and the linker drops what a program does not use.

use kernel_rma::prelude::*;

/// Names the runtime on the node's back end.
#[cfg(target_os = "none")]
pub static PROGRAM: fn(&mut crate::private::BareNode) -> Result = use_every_layer;

/// Names the runtime for Linux processes.
#[cfg(not(target_os = "none"))]
pub static PROGRAM: fn(&mut kernel_rma_linux::Process) -> Result = use_every_layer;

/// Names the runtime in the simulator.
#[cfg(not(target_os = "none"))]
pub static SIMULATED: fn(&mut kernel_rma_model::SimNode) -> Result = use_every_layer;

fn use_every_layer(env: &mut impl Environment) -> Result {
    let world = World::open(env)?;
    let (group, home, mut word) = (world.group(), Rank(0), [0u64]);
    let mut segment = Segment::allocate(group, env.arena(), 1)?;
    Mutexes::allocate(group, env.arena(), 1)?
        .with(home, 0, || world.put(&word, segment.at(home, 0)?))?;
    segment.free()?;

    group.send(home, 0, &word)?;
    group.receive(None, None, &mut word)?;
    group.duplicate()?.allreduce(&mut word, Op::Sum)?;
    group.barrier()?;

    let mut window = Window::allocate(group, env.arena(), 1)?;
    window.fence()?.put(&word, home, 0)?;
    window.lock(home, LockMode::Exclusive)?.get(&mut word, home, 0)?;
    window.lock_all()?.accumulate(&word, home, 0, Op::Sum)?;
    window.free()?;
    world.close()
}
