//! The program that the launcher's tests start. Its first argument says what it does.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use kernel_rma::{Node, Progress, Sizes};
use kernel_rma_hal::{Channel, Device, Environment, Key, Options, Queue, Rank, Rights};
use qemu_tests::{
    Failure, Outcome, load_from_nowhere, overflow_the_stack, println, until, unwrap_nothing,
};

kernel_rma_start::main!(run);

fn run(env: &mut impl Environment) -> Outcome {
    if env.argument(0) == Some("early") {
        println!(env, "started");
        return Ok(());
    }
    if env.argument(0) == Some("finalise") {
        return fail_after_finalising(env);
    }
    let device = env.open(Options::new())?;
    let device = &*env.arena().place(device)?;
    let rank = device.rank();
    match env.argument(0).unwrap_or_default() {
        "shape" => println!(env, "rank {rank} of {}", device.topology()),
        "echo" => (1..).map_while(|i| env.argument(i)).for_each(|text| println!(env, "{text:?}")),
        "address" => {
            let byte = env.arena().place(0u8)?;
            println!(env, "{byte:p}");
        }
        "input" => sum_input(env, rank)?,
        "lost" => {
            let lost = until(device, 0, || device.lost(0));
            println!(env, "lost {lost:?}");
        }
        "ring" => ring(env, device, env.argument(1).unwrap_or_default().parse()?)?,
        "add" => add(env, device, env.argument(1).unwrap_or_default().parse()?)?,
        "error" if rank == Rank(1) => return Err(Failure::new("as asked")),
        "panic" if rank == Rank(1) => panic!("as asked"),
        "unwrap" if rank == Rank(1) => unwrap_nothing(),
        "trap" if rank == Rank(1) => load_from_nowhere(),
        "overflow" if rank == Rank(1) => overflow_the_stack(),
        "panic-in-task" if rank == Rank(1) => {
            env.spawn(&|| panic!("as asked"))?;
            sleep(device)
        }
        "circle" => {
            println!(env, "circling");
            ring(env, device, u64::MAX)?;
        }
        #[cfg(not(target_os = "none"))]
        "absent" => {
            println!(env, "making no call");
            std::thread::sleep(Duration::MAX);
        }
        "spin" => {
            println!(env, "spinning");
            // In the simulator, no other node runs once this one spins.
            let start = device.now().after(Duration::from_secs(1));
            while device.now() < start {
                device.relax();
            }
            loop {
                core::hint::spin_loop();
            }
        }
        _ => {
            println!(env, "sleeping");
            sleep(device)
        }
    }
    Ok(())
}

/// Prints the length of this node's input, and a sum that depends on the order of its bytes.
fn sum_input(env: &mut impl Environment, rank: Rank) -> Outcome {
    let (mut buffer, mut length, mut sum) = ([0; 5000], 0, 0u32);
    while let count @ 1.. = env.read_input(&mut buffer)? {
        length += count;
        sum =
            buffer[..count].iter().fold(sum, |sum, &b| sum.wrapping_mul(31).wrapping_add(b.into()));
    }
    println!(env, "node {rank} read {length} bytes with the sum {sum}");
    Ok(())
}

/// Node 1 fails once the job is closed, while the others take a while over their results.
fn fail_after_finalising(env: &mut impl Environment) -> Outcome {
    let node = Node::new(env.open(Options::new())?, env.arena())?;
    let mut context = node.context(0, Sizes::new(), env.arena())?;
    context.barrier()?;
    node.shutdown([&mut context])?;
    let (rank, device) = (node.rank(), node.device());
    if rank == Rank(1) {
        return Err(Failure::new("as asked"));
    }
    let end = device.now().after(Duration::from_millis(300));
    while device.now() < end {
        device.relax();
    }
    println!(env, "node {rank} has saved its results");
    Ok(())
}

fn sleep(device: &impl Device) -> ! {
    loop {
        until(device, 0, || None::<()>);
    }
}

/// Every node adds to one word of node 0's, all at once, and prints it once all have.
#[expect(unsafe_code, reason = "registers a region, by which the peers find the word")]
fn add(env: &mut impl Environment, device: &'static impl Device, times: u32) -> Outcome {
    let (key, memory) = (Key::new(0, 0, 1), NonNull::from(env.arena().slice(8, |_| 0u8)?));
    // SAFETY: the memory is the arena's for good, and no reference covers it any more.
    unsafe { device.register(key, memory, Rights::FULL) }.map_err(|_| Failure::new("no region"))?;
    let mapping = until(device, 0, || device.pin(Rank(0), key).ok());
    let word = mapping.ok_or(Failure::new("no direct access"))?.lock;
    // Relaxed: the packets order the last look behind every addition.
    (0..times).for_each(|_| _ = word.fetch_add(1, Relaxed));
    ring(env, device, device.topology().nodes().into())?;
    println!(env, "the sum is {}", word.load(Relaxed));
    Ok(())
}

/// In each round, sends 100 bytes to the next node and takes a packet from the one before.
fn ring(env: &impl Environment, device: &'static impl Device, rounds: u64) -> Outcome {
    let mut queue = device.take_queue(0).ok_or(Failure::new("no queue"))?;
    let (rank, nodes) = (device.rank().0, device.topology().nodes());
    let (next, previous) = (Rank((rank + 1) % nodes), Rank((rank + nodes - 1) % nodes));
    for round in 0..rounds {
        let fill = |payload: &mut [u8]| {
            payload.fill(0);
            ([round, 0], payload.len())
        };
        until(device, 0, || queue.send(next.into(), Channel::User, 100, fill).ok());
        let packet = until(device, 0, || queue.peek(Channel::User));
        assert_eq!((packet.from.rank, packet.header[0]), (previous, round));
        queue.release(Channel::User);
    }
    until(device, 0, || queue.drained().then_some(()));
    announce(&|line| env.print(line), rounds);
    Ok(())
}

/// Neither generic nor inlined, for a breakpoint.
#[inline(never)]
fn announce(print: &dyn Fn(core::fmt::Arguments<'_>), rounds: u64) {
    print(format_args!("got {rounds} packets"));
}
