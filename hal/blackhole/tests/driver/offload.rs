//! Barriers and broadcasts by atomics and multicast. The model fails a job if two multicasts overlap,
//! or if one reaches a tile outside the job.

use std::convert::Infallible;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kernel_rma_hal::{Device, Offload, Options, Queue, Rank};

use crate::model::{Job, seeds};
use crate::{A_WHILE, Opened, open, until};

/// Gives what a broadcast has brought, or `None` if the collective has not been carried out.
fn run((device, queue): &mut Opened, offload: Offload<'_>) -> Option<Vec<u8>> {
    let mut data = match offload {
        Offload::Broadcast { data, .. } => vec![0; data.len()],
        _ => Vec::new(),
    };
    until(*device, || queue.start_offload(offload).ok());
    until(*device, || queue.poll_offload(&mut data).ok()).then_some(data)
}

#[test]
fn no_tile_leaves_a_barrier_before_the_last_has_entered() {
    static ENTERED: AtomicU32 = AtomicU32::new(0);
    const ROUNDS: u32 = 10;
    // A part of a column; two columns and a part; more than the chip's left half.
    for (nodes, seed) in [3, 23, 81].into_iter().zip(1..) {
        ENTERED.store(0, Relaxed);
        let job = Job::new(nodes, seed).run(|node| {
            let mut opened = open(node, Options::new());
            let nodes = opened.0.topology().nodes();
            for round in 1..=ROUNDS {
                node.compute(Duration::from_micros(u64::from((node.rank().0 + round) % 3) * 30));
                ENTERED.fetch_add(1, Relaxed);
                assert_eq!(run(&mut opened, Offload::Barrier), Some(vec![]));
                assert!(ENTERED.load(Relaxed) >= round * nodes);
            }
            Ok::<_, Infallible>(())
        });
        assert_eq!(job.unwrap().multicasts, ROUNDS.into());
    }
}

#[test]
fn broadcasts_of_every_size_from_every_root_follow_one_another() {
    for seed in seeds() {
        let job = Job::new(12, seed).run(|node| {
            let mut opened = open(node, Options::new());
            for (len, root) in [0, 1, 12, 13, 256, 255, 8].into_iter().cycle().zip(0..36) {
                let expected: Vec<u8> = (0..len).map(|i| (i * 7 + root) as u8).collect();
                let root = Rank(root % 12);
                let data = if node.rank() == root { &expected } else { &vec![0xee; len as usize] };
                assert_eq!(run(&mut opened, Offload::Broadcast { root, data }).unwrap(), expected);
            }
            Ok::<_, Infallible>(())
        });
        job.unwrap();
    }
}

#[test]
fn one_tile_that_differs_has_all_decline() {
    let job = Job::new(4, 1).run(|node| {
        let mut opened = open(node, Options::new());
        let broadcast = |root, data| Offload::Broadcast { root: Rank(root), data };
        let kinds = [
            Offload::Barrier,
            Offload::Other,
            broadcast(0, &[1]),
            broadcast(1, &[1]),
            broadcast(0, &[1, 2]),
        ];
        for (odd_rank, (first, &usual)) in (0..4).cycle().zip(kinds.iter().enumerate()) {
            for (second, &odd) in kinds.iter().enumerate() {
                let outcome =
                    run(&mut opened, if node.rank() == Rank(odd_rank) { odd } else { usual });
                assert_eq!(outcome.is_some(), first == second && !matches!(usual, Offload::Other));
            }
        }
        Ok::<_, Infallible>(())
    });
    job.unwrap();
}

#[test]
fn rank_0_names_the_tile_that_has_not_entered() {
    let job = Job::new(5, 1).run(|node| {
        let (device, mut queue) = open(node, Options::new());
        if node.rank() == Rank(3) {
            return Ok::<_, Infallible>(None);
        }
        until(device, || queue.start_offload(Offload::Barrier).ok());
        let end = device.now().after(A_WHILE);
        Ok(until(device, || (queue.poll_offload(&mut []).err()).filter(|_| device.now() > end))
            .into())
    });
    assert_eq!(
        job.unwrap().results,
        [Some(3), Some(0), Some(0), None, Some(0)].map(|it| it.map(Rank))
    );
}
