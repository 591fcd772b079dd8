//! Races for the checker to find, each with its fix. They need three nodes:
//!
//! ```sh
//! cargo xtask run races --check --target sim -n 3 -- missing_flush
//! cargo xtask run races --check --target sim -n 3 -- missing_flush fixed
//! ```
#![cfg_attr(target_os = "none", no_std, no_main)]

use kernel_rma::Atomic;
use kernel_rma::prelude::*;

kernel_rma_start::main!(run);

const FLAG: usize = 15;

struct Job<D: Device> {
    world: &'static World<D>,
    /// Sixteen words on each node.
    words: Segment<D, u64>,
    me: u32,
    next: Rank,
    fixed: bool,
}

// CASE source_reused: local completion of the start_put before the store
fn source_reused(Job { world, words, next, fixed, .. }: &Job<impl Device>) -> Result {
    let (source, handle) = (words.local(), world.handle()?);
    world.start_put(source.slice(..4)?, words.at(*next, 8)?, Notify::local(handle))?; // RACE
    if *fixed {
        world.wait(handle)?;
    }
    source.store(3, 7)?; // RACE
    world.wait(handle)
}

// CASE missing_flush: remote completion of the start_put
fn missing_flush(Job { world, words, next, fixed, .. }: &Job<impl Device>) -> Result {
    world.start_put(words.local().slice(..4)?, words.at(*next, 8)?, Notify::NONE)?; // RACE
    if *fixed {
        world.flush(*next)?;
    }
    world.group().barrier()?;
    words.local().load(8)?; // RACE
    world.group().barrier()
}

// CASE all_put_to_one_element: race on rank 0, in bytes 16..24 of the memory from allocate
fn all_put_to_one_element(job: &Job<impl Device>, arena: &mut Arena) -> Result {
    let mutexes = Mutexes::allocate(job.world.group(), arena, 3)?;
    mutexes.lock(Rank(0), if job.fixed { 0 } else { job.me as usize })?;
    job.world.put(&[u64::from(job.me)], job.words.at(Rank(0), 2)?)?; // RACE
    mutexes.unlock(Rank(0), if job.fixed { 0 } else { job.me as usize })
}

// CASE data_read_before_its_flag: as the target of start_put_flag
fn data_read_before_its_flag(Job { world, words, next, fixed, .. }: &Job<impl Device>) -> Result {
    let (data, to, flag) = (words.local().slice(..4)?, words.at(*next, 8)?, words.at(*next, FLAG)?);
    world.start_put_flag(data, to, flag, 1, Notify::NONE)?; // RACE
    world.context().wait_until(|_| !fixed || words.local().load(FLAG) == Ok(1))?;
    words.local().store(8, 0) // RACE
}

// CASE counter_overtakes_data: remote completion of the start_put
fn counter_overtakes_data(Job { world, words, next, me, fixed }: &Job<impl Device>) -> Result {
    world.start_put(words.local().slice(..4)?, words.at(*next, 8)?, Notify::NONE)?; // RACE
    if *fixed {
        world.flush_all()?;
    }
    world.context().fetch(words.at(*next, FLAG)?, Atomic::Add(1))?;
    while world.context().fetch(words.at(Rank(*me), FLAG)?, Atomic::Load)? == 0 {}
    words.local().load(8)?; // RACE
    world.group().barrier()
}

// CASE handler_has_not_run: an order between the two
fn handler_has_not_run(job: &Job<impl Device>, arena: &mut Arena) -> Result {
    let (Job { world, words, next, fixed, .. }, part) = (job, job.words.local_part());
    let store = move || part.store(0, 1); // RACE
    world.on(0, arena, move |_, _| store())?;
    if job.me == 0 {
        world.send(*next, 0, &0u8)?;
        if *fixed {
            world.flush(*next)?;
        }
        world.get(&mut [0, 0], words.at(*next, 0)?)?; // RACE
    }
    Ok(())
}

// CASE load_during_an_epoch: as the target of put
fn load_during_an_epoch(job: &Job<impl Device>, arena: &mut Arena) -> Result {
    let mut window = Window::<_, u32>::allocate(job.world.group(), arena, 4)?;
    let mut epoch = window.fence()?;
    epoch.put(&[1, 2], job.next, 1)?; // RACE
    if job.fixed {
        epoch.renew()?;
    }
    window.local().load(2)?; // RACE
    epoch.close()?;
    window.free().map(drop)
}

// CASE fetch_is_no_flush: as the target of start_accumulate
fn fetch_is_no_flush(Job { world, words, next, me, fixed }: &Job<impl Device>) -> Result {
    let ones = words.local().slice(..4)?;
    world.start_accumulate(ones, words.at(*next, 8)?, Op::Sum, Notify::NONE)?; // RACE
    // Only a fetch on the same target keeps its place behind an accumulate.
    world.fetch_and_op(words.at(if *fixed { *next } else { Rank(*me) }, FLAG)?, Op::NoOp, 0)?;
    world.group().barrier()?;
    words.local().load(8)?; // RACE
    world.group().barrier()
}

// CASE sum_read_too_early: local completion of the start_allreduce before the load
fn sum_read_too_early(Job { world, words, fixed, .. }: &Job<impl Device>) -> Result {
    let (data, handle) = (words.local().slice(..4)?, world.handle()?);
    // These two may share a buffer, since the collectives of a group run in the order of their calls.
    world.group().start_broadcast(Rank(0), data, handle)?;
    world.group().start_allreduce(data, Op::Max, handle)?;
    world.wait(handle)?;
    world.group().start_allreduce(data, Op::Sum, handle)?; // RACE
    if *fixed {
        world.wait(handle)?;
    }
    words.local().load(0)?; // RACE
    world.wait(handle)
}

// CASE put_before_its_refusal: as the target of start_put
fn put_before_its_refusal(Job { world, words, next, fixed, .. }: &Job<impl Device>) -> Result {
    let (data, handle) = (words.local().slice(..4)?, world.handle()?);
    if *fixed {
        // A put with a released handle is refused, and so races with nothing.
        world.release(handle)?;
    }
    let put = world.start_put(data, words.at(*next, 8)?, handle); // RACE
    assert_eq!(put.is_err(), *fixed);
    words.local().store(8, 0) // RACE
}

fn run(env: &mut impl Environment) -> Result {
    let (case, fixed) = (env.argument(0).unwrap_or_default(), env.argument(1).is_some());
    let world = World::open(env)?;
    let (me, words) = (world.rank().0, Segment::allocate(world.group(), env.arena(), 16)?);
    let job = Job { world, words, me, next: Rank((me + 1) % world.nodes()), fixed };
    match case {
        "source_reused" => source_reused(&job),
        "missing_flush" => missing_flush(&job),
        "all_put_to_one_element" => all_put_to_one_element(&job, env.arena()),
        "data_read_before_its_flag" => data_read_before_its_flag(&job),
        "counter_overtakes_data" => counter_overtakes_data(&job),
        "handler_has_not_run" => handler_has_not_run(&job, env.arena()),
        "load_during_an_epoch" => load_during_an_epoch(&job, env.arena()),
        "fetch_is_no_flush" => fetch_is_no_flush(&job),
        "sum_read_too_early" => sum_read_too_early(&job),
        "put_before_its_refusal" => put_before_its_refusal(&job),
        _ => panic!("there is no case {case:?}"),
    }?;
    world.close()
}
