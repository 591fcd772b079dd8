//! The lock in the simulator, whose nodes share this thread and so can keep one record.

use core::cell::{Cell, RefCell};
use core::time::Duration;
use std::vec::Vec;

use kernel_rma_model::{SimNode, Simulator};

use super::Mode::{Exclusive, Shared};
use super::{Lock, Mode, WaiterId};
use crate::global::Segment;
use crate::hal::Topology;
use crate::{Capacity, Environment, ErrorKind, Node, Options, Progress, Rank, Sizes, World};

type Sim = World<<SimNode as Environment>::Device>;

/// Runs `program` with a lock on node 0, on rings of two slots, and counts the job's packets.
fn run(nodes: u32, seed: u64, program: impl Fn(&'static Sim, Lock, u32)) -> u64 {
    let report = Simulator::new(Topology::torus(&[nodes]).unwrap()).seed(seed).try_run(|env| {
        let node = Node::open(env, Options::new().ring_slots(2))?;
        let context = node.context(0, Sizes::new(), env.arena())?;
        let world = World::new(context, Capacity::new().lock_waits(1), env.arena())?;
        let words = Segment::<_, u8>::allocate(world.group(), env.arena(), Lock::BYTES)?;
        let lock = Lock { home: Rank(0), key: words.local().key(), offset: 0, name: None };
        program(world, lock, world.rank().0);
        world.context().barrier()?;
        // Waiters that were given up have had their turns by the time that every node has.
        world.acquire(lock, world.group().members(), Exclusive, None)?;
        world.release_lock(lock, Exclusive)?;
        world.context().barrier()?;
        let mut after = [1; 8];
        words.local().read(0, &mut after)?;
        assert_eq!(after, [0; 8], "the lock is free and its queue is empty");
        world.close()
    });
    report.unwrap().statistics.total.packets
}

fn within<R>(world: &'static Sim, microseconds: u64, call: impl FnOnce() -> R) -> R {
    let set = |timeout| world.context().lock(|context| context.set_timeout(timeout));
    set(Some(Duration::from_micros(microseconds)));
    let outcome = call();
    set(None);
    outcome
}

/// Lets time pass while the node advances.
fn pause(world: &'static Sim, microseconds: u64) {
    within(world, microseconds, || world.context().wait_until(|_| false)).unwrap_err();
}

fn hold(world: &'static Sim, lock: Lock, mode: Mode, section: impl FnOnce()) {
    world.acquire(lock, world.group().members(), mode, None).unwrap();
    section();
    world.release_lock(lock, mode).unwrap();
}

#[test]
fn neighbouring_readers_share_and_nobody_overtakes() {
    const MODES: [Mode; 8] = [Shared, Shared, Exclusive, Shared, Shared, Shared, Exclusive, Shared];
    for seed in 0..20 {
        let (inside, log) = (Cell::new(0), RefCell::new(Vec::new()));
        run(8, seed, |world, lock, me| {
            pause(world, 1 + 1000 * u64::from(me));
            hold(world, lock, MODES[me as usize], || {
                inside.update(|holders| holders + 1);
                log.borrow_mut().push((me, inside.get()));
                pause(world, 20_000);
                inside.update(|holders| holders - 1);
            });
        });
        assert_eq!(log.take(), [(0, 1), (1, 2), (2, 1), (3, 1), (4, 2), (5, 3), (6, 1), (7, 1)]);
    }
}

/// Node 2 gets the lock from the first writer, and keeps it until node 5 has had it too. The two
/// writers that give way keep their order.
#[test]
fn a_deadlock_lets_a_reader_pass_waiting_writers_but_never_a_holding_one() {
    for seed in 0..20 {
        let log = RefCell::new(Vec::new());
        let note = |me| log.borrow_mut().push(me);
        run(6, seed, |world, lock, me| {
            pause(world, 1 + 1000 * u64::from(me));
            match me {
                1 => hold(world, lock, Exclusive, || (pause(world, 50_000), note(me)).1),
                2 => hold(world, lock, Shared, || {
                    world.group().receive::<u8>(Some(Rank(5)), None, &mut []).unwrap();
                    note(me);
                }),
                3 | 4 => hold(world, lock, Exclusive, || note(me)),
                5 => hold(world, lock, Shared, || {
                    note(me);
                    world.group().send::<u8>(Rank(2), 0, &[]).unwrap();
                }),
                _ => {}
            }
        });
        assert_eq!(log.take(), [1, 5, 2, 3, 4]);
    }
}

/// Node 2 has one slot, which its exclusive request takes until that has timed out.
#[test]
fn a_writer_that_has_given_up_holds_no_reader_back() {
    for seed in 0..20 {
        run(3, seed, |world, lock, me| match me {
            1 => hold(world, lock, Shared, || {
                world.group().receive::<u8>(Some(Rank(2)), None, &mut []).unwrap();
            }),
            2 => {
                let members = world.group().members();
                pause(world, 1000);
                let refused = within(world, 1000, || world.acquire(lock, members, Exclusive, None));
                assert_eq!(refused, Err(ErrorKind::TimedOut.at(lock.home)));
                hold(world, lock, Shared, || world.group().send::<u8>(Rank(1), 0, &[]).unwrap());
            }
            _ => {}
        });
    }
}

/// The readers advance all the time, and each turn outlasts the writer's first patience.
#[test]
fn readers_with_turns_of_any_length_do_not_starve_a_writer() {
    for turn in [20_000, 7_000_000] {
        let written = Cell::new(false);
        run(3, 1, |world, lock, me| {
            pause(world, 1 + turn / 3 * u64::from(me));
            if me == 2 {
                return hold(world, lock, Exclusive, || written.set(true));
            }
            for turns in (0..).take_while(|_| !written.get()) {
                assert!(turns < 10, "the writer starves");
                hold(world, lock, Shared, || pause(world, turn));
            }
        });
    }
}

#[test]
fn a_waiter_is_named_in_one_word_on_every_rank() {
    for rank in [0, 1, 32_767, 32_768, Topology::MAX_NODES - 1].map(Rank) {
        for slot in [0, 127, 128, u16::MAX] {
            let named = WaiterId::new(rank, slot).map(|id| (id.rank(), id.slot()));
            assert_eq!(named, Some((rank, slot)).filter(|_| rank.0 < 32_768 || slot < 128));
        }
    }
}

#[test]
fn waiting_longer_sends_no_more_packets() {
    let packets = |microseconds| {
        run(6, 1, |world, lock, me| {
            pause(world, 1 + 1000 * u64::from(me));
            hold(world, lock, Exclusive, || pause(world, microseconds));
        })
    };
    assert_eq!(packets(10_000), packets(10_000_000));
}

#[test]
fn random_modes_and_time_outs_never_break_exclusion() {
    let (holds, time_outs, shared) = (Cell::new(0), Cell::new(0), Cell::new(false));
    for seed in 0..100 {
        let (readers, writers) = (Cell::new(0), Cell::new(0));
        run(2 + seed as u32 % 6, seed, |world, lock, me| {
            let mut state = seed << 8 | u64::from(me);
            let mut random = |bound| {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                (state >> 33) % bound
            };
            for _ in 0..40 {
                let mode = if random(2) == 0 { Shared } else { Exclusive };
                let own = if mode == Shared { &readers } else { &writers };
                let members = world.group().members();
                let unit = if seed % 2 == 0 { 1 } else { 100 };
                let acquire = || world.acquire(lock, members, mode, None);
                if let Err(error) = within(world, 1 + unit * random(60), acquire) {
                    assert_eq!(error, ErrorKind::TimedOut.at(lock.home));
                    time_outs.update(|count| count + 1);
                    continue;
                }
                own.update(|count| count + 1);
                assert!(writers.get() == 0 || (writers.get(), readers.get()) == (1, 0));
                shared.update(|shared| shared || readers.get() > 1);
                pause(world, 1 + unit * random(20));
                own.update(|count| count - 1);
                holds.update(|count| count + 1);
                world.release_lock(lock, mode).unwrap();
            }
        });
    }
    assert!(holds.get() > 1000 && time_outs.get() > 1000 && shared.get());
}

/// The lock has no ticket. What does wrap under it is the 16-bit serial in a release's token.
#[test]
fn order_and_exclusion_hold_while_serials_wrap_with_waiters_queued() {
    let (turns, inside) = (Cell::new(0), Cell::new(false));
    run(3, 1, |world, lock, me| {
        pause(world, 1 + 30 * u64::from(me));
        for _ in 0..66_000 {
            hold(world, lock, Exclusive, || {
                assert!(!inside.replace(true));
                assert_eq!(turns.replace(turns.get() + 1) % 3, me);
                pause(world, 100);
                inside.set(false);
            });
        }
    });
    assert_eq!(turns.get(), 3 * 66_000);
}
