//! What the shared back end does beyond the conformance suite.
#![expect(unsafe_code, reason = "revokes regions")]

mod common;

use std::ptr::NonNull;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use common::{Port, allocate, replace};
use kernel_rma_hal::{
    Channel, ContextSet, Device, Environment, Key, OpenError, Options, Queue, Rank, Refusal, Route,
    STANDING_BY,
};
use kernel_rma_linux::{Job, Process, Settings, run_threads};

const SMALL: Settings = Settings::new().arena_bytes(64 << 20);
const KEY: Key = Key::new(0, 7, 1);

fn run<T: Send>(shape: &str, settings: Settings, f: impl Fn(&mut Process) -> T + Sync) -> Vec<T> {
    run_threads(shape.parse().unwrap(), settings, f).unwrap()
}

#[test]
fn a_ring_holds_as_many_small_packets_as_it_has_slots_and_up_to_16_of_the_largest() {
    for slots in [2, 4, 16, 32, 256, 1024] {
        for (len, expected) in [(0, slots), (32, slots), (8192, slots.min(16))] {
            let held = run("1", SMALL, |node| {
                let mut port = Port::open(node, Options::new().ring_slots(slots));
                (0..).take_while(|&n| port.offer(0, n, &vec![1; len])).count()
            });
            assert_eq!(held, [usize::from(expected)], "{slots} slots, {len} bytes");
        }
    }
}

/// Positions start 1,000 short of their wrap, so each sender alone crosses it.
#[test]
fn racing_senders_of_mixed_sizes_cross_the_wrap_of_positions() {
    const EACH: u64 = 5000;
    let payload = |rank: u32, n: u64| {
        let len = [0, 8, 32, 33, 8192, 1, 513, 4000][(n * (u64::from(rank) + 2) / 3 % 8) as usize];
        vec![(n + u64::from(rank)) as u8; len]
    };
    for slots in [2, 8, 64, 256, 4096] {
        run("4", SMALL.direct(false), |node| {
            let (mut port, me) =
                (Port::open(node, Options::new().ring_slots(slots)), node.rank().0);
            if me != 0 {
                return (0..EACH).for_each(|n| port.send(0, n, &payload(me, n)));
            }
            let mut next = [0; 4];
            for _ in 0..3 * EACH {
                let (from, n, bytes) = port.receive();
                assert_eq!((n, bytes), (next[from as usize], payload(from, n)));
                next[from as usize] += 1;
            }
            assert!(!port.queue.pending());
        });
    }
}

/// The sender's look for sleepers may precede its stamp, so the sleeper must not count on it.
#[test]
fn nobody_sleeps_while_a_packet_for_it_is_being_written() {
    run("1", SMALL.direct(false), |node| {
        let Port { device, mut queue } = Port::open(node, Options::new());
        let deadline = device.now().after(Duration::from_secs(30));
        let fill = |_: &mut [u8]| {
            device.idle(ContextSet::ALL, device.watch(ContextSet::ALL), deadline);
            ([0, 0], 0)
        };
        queue.send(Rank(0).into(), Channel::Reply, 0, fill).unwrap();
        assert!(device.now() < deadline);
    });
}

#[test]
fn other_options_than_the_first_nodes_are_refused_and_cost_nothing() {
    let (agreed, opened) = (Options::new().contexts(2), Barrier::new(2));
    run("2", SMALL, |node| {
        let first = (node.rank() == Rank(0)).then(|| Port::open(node, agreed));
        opened.wait();
        let mut port = first.unwrap_or_else(|| {
            let before = node.arena().remaining();
            for other in [agreed.contexts(1), agreed.regions(17), agreed.ring_slots(2)] {
                assert_eq!(node.open(other).err(), Some(OpenError::Mismatch));
            }
            assert_eq!(node.arena().remaining(), before);
            Port::open(node, agreed)
        });
        port.meet();
        assert_eq!(port.device.job(), 1);
    });
}

#[test]
fn rings_that_do_not_fit_the_arena_are_refused() {
    run("1", Settings::new().arena_bytes(128 << 10), |node| {
        assert!(matches!(node.open(Options::new()), Err(OpenError::OutOfMemory(_))));
        assert_eq!(Port::open(node, Options::new().ring_slots(2)).device.job(), 1);
    });
}

#[test]
fn the_switch_decides_routes_and_domains() {
    for (direct, route, domain) in [(true, Route::DIRECT, 0), (false, Route::empty(), 1)] {
        run("2", SMALL.direct(direct), |node| {
            let mut port = Port::open(node, Options::new());
            port.register(KEY, allocate(node, 8));
            port.meet();
            assert_eq!(port.device.route(Rank(1)), route);
            assert_eq!(port.device.domain(Rank(1)), Rank(domain));
            assert_eq!(port.queue.direct(Rank(1), KEY, drop), Ok(direct.then_some(())));
        });
    }
}

#[test]
fn memory_outside_the_segment_registers_and_is_not_mapped() {
    run("2", SMALL, |node| {
        let (mut port, peer) = (Port::open(node, Options::new()), Rank(1 - node.rank().0));
        port.register(KEY, NonNull::from(vec![0; 64].leak()));
        port.meet();
        assert_eq!(port.queue.direct(peer, KEY, drop), Ok(None));
        assert!(matches!(port.device.pin(peer, KEY), Ok(None)));
        assert_eq!(port.queue.direct(peer, Key::new(0, 7, 2), drop), Err(Refusal::Key));
        assert_eq!(port.queue.direct(Rank(2), KEY, drop), Err(Refusal::Unreachable));
        port.meet();
    });
}

#[test]
fn stopping_waits_for_a_peers_access_and_then_refuses_both_ways() {
    let step = Barrier::new(2);
    run("2", SMALL, |node| {
        let mut port = Port::open(node, Options::new());
        port.register(KEY, allocate(node, 8));
        port.meet();
        let both = || {
            step.wait();
            step.wait();
        };
        if node.rank() == Rank(0) {
            assert_eq!(port.queue.direct(Rank(1), KEY, |_| both()), Ok(Some(())));
            both();
        } else {
            step.wait();
            let during = port.device.stop();
            both();
            let after = port.device.stop();
            step.wait();
            assert_eq!((during, after), (false, true));
        }
        let peer = Rank(1 - node.rank().0);
        assert_eq!(port.queue.direct(peer, KEY, drop), Err(Refusal::Unreachable));
    });
}

#[test]
fn no_store_follows_a_revocation_that_races_with_it() {
    // Both nodes use the byte at once until the revocation. After it, the owner's accesses are plain.
    let race = |memory: NonNull<[u8]>, value| {
        // SAFETY: the region has one byte, and no reference covers it.
        unsafe { memory.cast::<AtomicU8>().as_ref() }.swap(value, Ordering::Relaxed)
    };
    for membarrier in [true, false] {
        let done = AtomicBool::new(false);
        run("2", SMALL.membarrier(membarrier), |node| {
            let (mut port, memory) = (Port::open(node, Options::new()), allocate(node, 1));
            port.meet();
            if node.rank() == Rank(1) {
                let mut key = KEY;
                while !done.load(Ordering::Relaxed) {
                    if port.queue.direct(Rank(0), key, |m| race(m.memory, 1)).is_err() {
                        key = Key::new(0, 7, port.receive().1 as u32);
                    }
                }
                return;
            }
            for generation in 2..300 {
                let key = Key::new(0, 7, generation);
                port.register(key, memory);
                port.send(1, generation.into(), &[]);
                while race(memory, 0) == 0 {
                    port.device.relax();
                }
                // SAFETY: the key is registered, by this thread.
                while !unsafe { port.device.revoke(key) } {
                    port.device.relax();
                }
                replace(memory, 0, 2);
                port.device.relax();
                if replace(memory, 0, 0) != 2 {
                    done.store(true, Ordering::Relaxed);
                    panic!("a store landed after revocation {generation}");
                }
            }
            done.store(true, Ordering::Relaxed);
            port.send(1, 0, &[]);
        });
    }
}

#[test]
fn a_rank_that_ends_without_stopping_or_opening_blocks_no_sender() {
    let sent = run("3", SMALL.direct(false), |node| {
        let mut port = (node.rank().0 < 2).then(|| Port::open(node, Options::new().ring_slots(2)));
        let port = port.as_mut().filter(|_| node.rank() == Rank(0))?;
        Some((0..100).map(|n| port.send(1 + n % 2, 0, &[1; 100])).count())
    });
    assert_eq!(sent, [Some(100), None, None]);
}

#[test]
#[should_panic = "the cause"]
fn a_panic_in_one_rank_ends_the_others_and_reaches_the_caller() {
    run("3", SMALL, |node| {
        assert_ne!(node.rank(), Rank(2), "the cause");
        Port::open(node, Options::new()).receive();
    });
}

#[test]
fn a_job_that_is_too_large_names_the_cause() {
    let error = |shape: &str, settings| Job::new(shape.parse().unwrap(), settings).unwrap_err();
    assert!(error("256x256", SMALL).to_string().starts_with("too many nodes: 65536"));
    let huge = SMALL.arena_bytes(usize::MAX / 2);
    assert!(error("4", huge).to_string().contains("do not fit the address space"));
}

#[test]
fn a_node_can_wake_its_own_progress_thread_just_after_it_has_served_requests() {
    run("1", SMALL, |node| {
        let mut port = Port::open(node, Options::new().ring_slots(2));
        let word = port.device.progress_requests().unwrap();
        for _ in 0..100 {
            word.store(STANDING_BY, Ordering::SeqCst);
            port.queue.send(Rank(0).into(), Channel::Request, 0, |_| ([0; 2], 0)).unwrap();
            port.queue.release(Channel::Request);
            port.device.request_progress([Rank(0)].into_iter(), true);
            assert_ne!(word.load(Ordering::SeqCst), STANDING_BY);
        }
    });
}
