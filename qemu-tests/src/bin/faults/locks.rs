//! Mutexes and window locks, checked for exclusion and for fairness.

use core::time::Duration;

use kernel_rma::hal::Device;
use kernel_rma::window::{LockMode, Locked};
use kernel_rma::{Atomic, Environment, ErrorKind, Progress, Rank, Remote, Result};
use qemu_tests::Outcome;

use crate::random::Draw;
use crate::rig::{PerNode, Rig};

const TURNS: usize = 3;
/// What a holder adds to the word that counts who is inside.
const READER: u64 = 1;
const WRITER: u64 = 1 << 32;

/// Two words on one node, at first zero: who is inside, and a count that only the lock protects.
fn clear_words<D: Device>(rig: &mut Rig<D>) -> Result<Remote<u64>> {
    let keeper = rig.any_node();
    rig.contested.local().write(0, &[0; 2])?;
    rig.group.barrier()?;
    rig.contested.at(keeper, 0)
}

/// Checks that nobody is inside who must not be. A writer raises the count, by a get and a put.
fn section<D: Device>(rig: &Rig<D>, words: Remote<u64>, weight: u64) -> Result {
    let (mut context, mut count) = (rig.world.context(), [0]);
    let inside = context.fetch(words, Atomic::Add(weight))?;
    assert!(inside == 0 || weight == READER && inside < WRITER, "{weight:x} joined {inside:x}");
    rig.world.get(&mut count, words.at(1))?;
    if weight == WRITER {
        rig.world.put(&[count[0] + 1], words.at(1))?;
    }
    context.fetch(words, Atomic::Add(weight.wrapping_neg())).map(drop)
}

fn check_count<D: Device>(rig: &Rig<D>, words: Remote<u64>, writes: u64) -> Result {
    let (expected, mut found) = (rig.gather(writes)?.iter().sum(), [0; 2]);
    rig.world.get(&mut found, words)?;
    assert_eq!(found, [0, expected], "who is inside, and the count");
    Ok(())
}

/// Whoever is in the queue before another asks gets the mutex first.
pub(crate) fn mutexes<D: Device>(rig: &mut Rig<D>) -> Result {
    let (home, words, mut turns) = (rig.any_node(), clear_words(rig)?, [[0; 3]; TURNS]);
    for [asked, queued, granted] in &mut turns {
        *asked = rig.ticket(home)?;
        rig.mutexes.start_lock(home, 0, rig.handle)?;
        // This request follows the other on one ring.
        *queued = rig.ticket(home)?;
        rig.world.wait(rig.handle)?;
        *granted = rig.ticket(home)?;
        section(rig, words, WRITER)?;
        rig.mutexes.unlock(home, 0)?;
    }
    for [asked, _, later] in rig.gather(turns)?.into_iter().flatten() {
        let overtaken =
            turns.iter().find(|[_, queued, granted]| *queued < asked && later < *granted);
        assert_eq!(overtaken, None, "one that asked at {asked} got the mutex at {later}");
    }
    check_count(rig, words, TURNS as u64)
}

pub(crate) fn readers_and_writers<D: Device>(rig: &mut Rig<D>) -> Result {
    let (home, words, mut writes) = (rig.any_node(), clear_words(rig)?, 0);
    for _ in 0..TURNS {
        let writing = rig.own.bool();
        let epoch = rig.window.lock(home, mode(writing))?;
        section(rig, words, if writing { WRITER } else { READER })?;
        epoch.close()?;
        writes += u64::from(writing);
    }
    check_count(rig, words, writes)
}

/// Writers move an amount between two members, which they lock in rising order, and may hold a shared
/// lock on a lower one meanwhile. Auditors read every member under lock-all, in a random order.
pub(crate) fn transfers_and_audits<D: Device>(rig: &mut Rig<D>) -> Result {
    for _ in 0..TURNS {
        let mut ranks: PerNode<_> = rig.ranks().collect();
        rig.own.mix(&mut ranks);
        if rig.nodes < 2 || rig.own.u8(..3) == 0 {
            let (epoch, mut sum) = (rig.accounts.lock_all()?, 0i64);
            for rank in ranks {
                sum += epoch.load(rank, 0)?;
            }
            assert_eq!(sum, 0, "an audit saw half of a transfer");
            epoch.close()?;
            continue;
        }
        ranks.truncate(rig.own.usize(2..=3));
        ranks.sort_unstable();
        let (&[from, to], lower) = ranks.split_last_chunk().map(|(a, b)| (b, a)).expect("two");
        let amount = rig.own.i64(1..100);
        let _reading =
            lower.first().map(|&rank| rig.accounts.lock(rank, mode(false))).transpose()?;
        let first = rig.accounts.lock(from, LockMode::Exclusive)?;
        first.store(from, 0, first.load(from, 0)? - amount)?;
        let second = rig.accounts.lock(to, LockMode::Exclusive)?;
        second.store(to, 0, second.load(to, 0)? + amount)?;
        let epochs = if rig.own.bool() { [first, second] } else { [second, first] };
        epochs.into_iter().try_for_each(Locked::close)?;
    }
    Ok(())
}

/// Each node keeps an epoch open across a barrier: lock-all, or any lock on its own memory.
pub(crate) fn epochs_across_a_barrier<D: Device>(rig: &mut Rig<D>) -> Result {
    let epoch = match rig.own.u8(..3) {
        0 => rig.window.lock_all()?,
        kind => rig.window.lock(rig.me, mode(kind == 1))?,
    };
    rig.group.barrier()?;
    assert_eq!(epoch.load(rig.me, 0)?, rig.window_reference.of(rig.me)[0]);
    epoch.close()
}

fn mode(writing: bool) -> LockMode {
    if writing { LockMode::Exclusive } else { LockMode::Shared }
}

/// Advances for `gaps` times a span that no fault plan of the tests bridges.
fn pause<D: Device>(rig: &Rig<D>, gaps: usize) {
    let mut context = rig.world.context();
    context.lock(|port| port.set_timeout(Some(Duration::from_millis(50) * gaps as u32)));
    assert_eq!(context.wait_until(|_| false), Err(ErrorKind::TimedOut.into()));
    context.lock(|port| port.set_timeout(None));
}

/// Readers and writers ask for a window's lock one after another, and the first keeps it until all
/// have. Only readers with no writer between them may then change places.
pub(crate) fn locks_are_granted_in_the_order_of_asking(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::open(env)?;
    for _ in 0..4 {
        let (home, order, writers) = (rig.any_node(), rig.shuffled(), rig.script.u32(..));
        let writes = |place: usize| writers >> place & 1 == 1;
        let place = order.iter().position(|&node| node == rig.me).expect("each node has a place");
        pause(&rig, place);
        let epoch = rig.window.lock(home, mode(writes(place)))?;
        let granted = rig.ticket(Rank(0))?;
        pause(&rig, if place == 0 { order.len() } else { 0 });
        epoch.close()?;

        let all = rig.gather(granted)?;
        for earlier in (0..place).filter(|&earlier| (earlier..=place).any(writes)) {
            let node = order[earlier];
            assert!(all[node.0 as usize] < granted, "it overtook node {node}: {order:?}, {all:?}");
        }
    }
    rig.close()
}
