//! The driver on the model of the chip: the conformance suite, and what that leaves to a driver's own
//! tests.
#![expect(unsafe_code, reason = "registers raw memory")]

mod conformance;
#[path = "../model/mod.rs"]
mod model;
mod offload;

use std::convert::Infallible;
use std::ptr::NonNull;
use std::time::Duration;

use kernel_rma_blackhole::{Blackhole, BlackholeQueue};
use kernel_rma_hal::{
    Channel, Device, Environment, Fault, Key, Options, Queue, Rank, Refusal, Rights, Stage,
    Transfer,
};

use model::{Job, ModelTile, Node, seeds};

const A_WHILE: Duration = Duration::from_millis(2);

type Opened = (&'static Blackhole<ModelTile>, BlackholeQueue<ModelTile>);

fn open(node: &mut Node, options: Options) -> Opened {
    let device = node.open(options).unwrap();
    let device = &*node.arena().place(device).unwrap();
    (device, device.take_queue(0).unwrap())
}

fn key(slot: u16) -> Key {
    Key::new(slot, 0, 1)
}

/// Registers `len` bytes of `value`, which start a line.
fn register(
    node: &mut Node,
    device: &impl Device,
    slot: u16,
    len: usize,
    value: u8,
) -> NonNull<[u8]> {
    node.arena().align(16).unwrap();
    let memory = NonNull::from(node.arena().slice(len, |_| value).unwrap());
    // SAFETY: the memory lasts for ever, and references cover it only while no transfer does.
    unsafe { device.register(key(slot), memory, Rights::FULL) }.unwrap();
    memory
}

fn holds(memory: NonNull<[u8]>, value: u8) -> bool {
    // SAFETY: the NIU does not run until this core's next call of the driver.
    unsafe { memory.as_ref() }.iter().all(|&byte| byte == value)
}

fn to(peer: u32, slot: u16) -> Transfer {
    Transfer { peer: Rank(peer), key: key(slot), offset: 0, token: slot.into() }
}

fn until<R>(device: &impl Device, mut poll: impl FnMut() -> Option<R>) -> R {
    loop {
        match poll() {
            Some(result) => return result,
            None => device.relax(),
        }
    }
}

fn revoke(device: &impl Device, slot: u16) {
    // SAFETY: the key is registered, and this core alone revokes it.
    until(device, || unsafe { device.revoke(key(slot)) }.then_some(()));
}

#[test]
fn the_rings_of_140_tiles_take_less_than_48_kib() {
    let report = Job::new(140, 1).run(|node| {
        Ok::<_, Infallible>([1, 2, 3].map(|contexts| {
            let (device, _) = open(node, Options::new().contexts(contexts));
            until(device, || device.stop().then_some(device.ring_bytes()))
        }))
    });
    let sizes = report.unwrap().results[0];
    assert!(sizes.iter().all(|&bytes| bytes < 48 << 10), "{sizes:?}");
}

/// The origin starts a long put and never looks at its queue again. The owner revokes at its first byte.
#[test]
fn a_revocation_waits_for_a_put_and_needs_nothing_of_its_origin() {
    const LEN: usize = 1 << 20;
    for seed in seeds() {
        let job = Job::new(2, seed).run(|node| {
            let (device, mut queue) = open(node, Options::new());
            let memory = register(node, device, 0, LEN, node.rank().0 as u8);
            if node.rank() == Rank(1) {
                node.compute(A_WHILE);
                return queue.put(to(0, 0), key(0), 0, LEN, false).or(Err("the queue is full"));
            }
            until(device, || {
                (!holds(NonNull::slice_from_raw_parts(memory.cast(), 1), 0)).then_some(())
            });
            assert!(!holds(memory, 1), "the put is still under way");
            revoke(device, 0);
            assert!(holds(memory, 1));
            Ok(())
        });
        job.unwrap();
    }
}

#[test]
fn a_revocation_waits_for_a_get_into_the_region() {
    const LEN: usize = 1 << 16;
    let job = Job::new(1, 1).run(|node| {
        let (device, mut queue) = open(node, Options::new());
        register(node, device, 0, LEN, 7);
        let memory = register(node, device, 1, LEN, 0);
        queue.get(to(0, 0), key(1), 0, LEN).unwrap();
        assert!(!holds(memory, 7), "the get is still under way");
        revoke(device, 1);
        Ok::<_, Infallible>(holds(memory, 7))
    });
    assert_eq!(job.unwrap().results, [true]);
}

/// Together they are 2,048 requests, and the model panics if the counter passes 255.
#[test]
fn many_long_puts_are_in_flight_at_once() {
    const LEN: usize = 1 << 20;
    let job = Job::new(1, 1).run(|node| {
        let (device, mut queue) = open(node, Options::new());
        let memory = register(node, device, 0, LEN, 0);
        register(node, device, 1, LEN, 7);
        (0..32).for_each(|_| queue.put(to(0, 0), key(1), 0, LEN, false).unwrap());
        (0..32).for_each(|_| assert_eq!(until(device, || queue.event()).stage, Stage::Done));
        Ok::<_, Infallible>(holds(memory, 7))
    });
    let report = job.unwrap();
    assert_eq!(report.results, [true]);
    assert!(report.most_outstanding > 16, "{}", report.most_outstanding);
}

#[test]
fn implicit_puts_land_by_a_flush_until_their_region_is_revoked() {
    const WORDS: u64 = 100;
    for seed in seeds() {
        let job = Job::new(1, seed).run(|node| {
            let (device, mut queue) = open(node, Options::new());
            let memory = register(node, device, 0, 8 * WORDS as usize, 0);
            assert!(!queue.try_put_inline(to(0, 0), &[7; 8]), "there is no descriptor yet");
            queue.put_inline(to(0, 0), &[0]).unwrap();
            until(device, || queue.event());
            for word in 0..WORDS {
                while !queue.try_put_inline(Transfer { offset: 8 * word, ..to(0, 0) }, &[7; 8]) {
                    queue.flush();
                }
            }
            queue.flush();
            assert!(holds(memory, 7) && queue.event().is_none());
            // A put that is turned down must not look to the owner like one that is about to start.
            assert!(!queue.try_put_inline(Transfer { offset: 8 * WORDS, ..to(0, 0) }, &[7; 8]));
            revoke(device, 0);
            Ok::<_, Infallible>(queue.try_put_inline(to(0, 0), &[8; 8]))
        });
        assert_eq!(job.unwrap().results, [false]);
    }
}

/// Both owners use the same keys, and there are more regions than an origin keeps copies of.
#[test]
fn each_put_reaches_its_own_region_however_many_there_are() {
    const SLOTS: u16 = 100;
    let job = Job::new(3, 1).run(|node| {
        let (device, mut queue) = open(node, Options::new().regions(SLOTS));
        let value = |owner: u32, slot: u16| (owner * 100) as u8 - slot as u8;
        let regions: Vec<_> = (0..SLOTS).map(|slot| register(node, device, slot, 8, 0)).collect();
        node.compute(A_WHILE);
        if node.rank() == Rank(0) {
            for (owner, slot) in (0..SLOTS).flat_map(|slot| [(1, slot), (2, slot)]) {
                while queue.put_inline(to(owner, slot), &[value(owner, slot); 8]).is_err() {
                    assert_eq!(until(device, || queue.event()).stage, Stage::Done);
                }
            }
        } else {
            for (slot, &memory) in (0..).zip(&regions) {
                until(device, || holds(memory, value(node.rank().0, slot)).then_some(()));
            }
        }
        Ok::<_, Infallible>(())
    });
    job.unwrap();
}

#[test]
fn a_tile_that_has_left_still_delivers_its_packets_and_refuses_puts() {
    let job = Job::new(2, 1).run(|node| {
        let (device, mut queue) = open(node, Options::new());
        register(node, device, 0, 8, 0);
        if node.rank() == Rank(0) {
            until(device, || queue.send(Rank(1).into(), Channel::User, 0, |_| ([5, 6], 0)).ok());
            until(device, || device.stop().then_some(()));
            return node.open(Options::new().contexts(2)).map(|_| None);
        }
        node.compute(A_WHILE);
        queue.put_inline(to(0, 0), &[1]).unwrap();
        let (packet, event) = (queue.peek(Channel::User).unwrap(), until(device, || queue.event()));
        Ok(Some((packet.header, event.stage)))
    });
    assert_eq!(job.unwrap().results, [None, Some(([5, 6], Stage::Refused(Refusal::Unreachable)))]);
}

#[test]
fn a_peer_with_other_sizes_is_a_fault() {
    let job = Job::new(2, 1).run(|node| {
        let (device, mut queue) = open(node, Options::new().ring_slots(2 << node.rank().0));
        Ok::<_, Infallible>(until(device, || {
            let peer = Rank(1 - device.rank().0).into();
            queue.send(peer, Channel::User, 0, |_| ([0; 2], 0)).unwrap_err();
            device.fault()
        }))
    });
    assert_eq!(job.unwrap().results, [Fault::Rejected; 2]);
}
