//! kernel-rma inside ArceOS, unchanged from crates.io. Each part checks its own results.
//!
//! | Module | What it shows |
//! |---|---|
//! | [`platform`], [`arch`] | all that a kernel supplies |
//! | [`futures`] | operations awaited on ArceOS's executor, beside a thread that serves peers |
//! | [`paging`] | DMA to and from a region whose pages are scattered |

#![no_std]
#![no_main]

extern crate alloc;

#[cfg_attr(target_arch = "riscv64", path = "riscv64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod arch;
mod futures;
mod paging;
mod platform;

use alloc::boxed::Box;
use alloc::vec;
use core::error::Error;

use axstd::println;
use kernel_rma::hal::Storage;
use kernel_rma::hal::torus::Torus;
use kernel_rma::{Capacity, Key, Node, Options, Plain, Rank, Region, Remote, Sizes};
use platform::ArceOs;

type World = kernel_rma::World<Torus<ArceOs>>;

/// A wrong value is an error and not a panic, for which ArceOS gives no status.
type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

#[expect(unsafe_code, reason = "ArceOS calls it by name")]
#[unsafe(no_mangle)]
extern "C" fn main() {
    platform::exit(run().inspect_err(|error| println!("error: {error}")).is_err().into());
}

fn run() -> Outcome {
    static MEMORY: Storage<{ 1 << 20 }> = Storage::new();

    let arena = &mut MEMORY.take().ok_or("the arena is taken")?;
    let node = Node::new(platform::open(arena, Options::new())?, arena)?;
    let world = World::new(node.context(0, Sizes::new(), arena)?, Capacity::new(), arena)?;
    ensure(world.nodes() > 1, "this program needs two nodes or more")?;

    futures::run(world, arena)?;
    paging::run(world, arena)?;
    world.close()?;
    println!("node {} of {} is done", world.rank(), world.nodes());
    Ok(())
}

fn ensure(holds: bool, otherwise: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// The start of what the next node of the ring passes as `region`. It is collective.
fn at_next_node<T: Plain>(world: &'static World, region: &Region<T>) -> Outcome<Remote<T>> {
    let mut keys = vec![Key::NONE; world.nodes() as usize];
    world.group().allgather(&[region.key()], &mut keys)?;
    let next = (world.rank().0 + 1) % world.nodes();
    Ok(Remote::new(Rank(next), keys[next as usize]))
}
