//! Who waits in which call, for whom, in a job that has not ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kernel_rma_hal::{Holder, LockWait, Rank, WaitNote};

/// The most nodes that get a line each, and the most of a cycle that are named.
const LISTED: usize = 16;
/// The most cycles and messages without a handler that get a line each, and the most sharers named.
const CAUSES: usize = 4;

/// The notes of the nodes that have not ended. It displays as lines that each begin with a newline:
/// the nodes' waits, then the cycles among those, then the messages that lack a handler.
///
/// Nodes in the rarest call come first, since among thousands the odd one out is the likely cause.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waits(Box<[(Rank, WaitNote)]>);

impl Waits {
    /// The note of `rank`, if that has not ended.
    pub fn of(&self, rank: Rank) -> Option<WaitNote> {
        self.0.binary_search_by_key(&rank, |entry| entry.0).ok().map(|index| self.0[index].1)
    }

    /// Tells each waiter in a lock's queue the holder, which only the head of the queue knows.
    fn name_holders(&mut self) {
        let mut behind = BTreeMap::<Rank, Vec<usize>>::new();
        let mut informed = Vec::new();
        for (index, (_, note)) in self.0.iter().enumerate() {
            match note.lock().map(LockWait::holder) {
                Some(Holder::Behind(ahead)) => behind.entry(ahead).or_default().push(index),
                Some(Holder::Node(_) | Holder::Sharers) => informed.push(index),
                _ => {}
            }
        }
        let lock_of = |note: &WaitNote| (note.peer(), note.lock().map(LockWait::name));
        while let Some((rank, ahead)) = informed.pop().map(|index| self.0[index]) {
            for index in behind.remove(&rank).unwrap_or_default() {
                let note = &mut self.0[index].1;
                if let Some(lock) = ahead.lock().filter(|_| lock_of(note) == lock_of(&ahead)) {
                    let named = note.with_lock(lock).with_shared_locks(note.shared_locks());
                    *note = note.unhandled().map_or(named, |message| named.with_unhandled(message));
                    informed.push(index);
                }
            }
        }
    }

    /// The nodes whose notes say that they share the lock that `rank` waits for.
    fn sharers(&self, rank: Rank, note: WaitNote) -> impl Iterator<Item = Rank> {
        let wait = note.lock().filter(|lock| lock.holder() == Holder::Sharers).zip(note.peer());
        wait.into_iter().flat_map(move |(lock, home)| {
            let shares = move |it: &&(Rank, WaitNote)| lock.is_shared_by(home, it.1.shared_locks());
            self.0.iter().filter(shares).map(|it| it.0).filter(move |&sharer| sharer != rank)
        })
    }

    /// The cycles of nodes that each wait for the next, with the lowest rank of each first.
    fn cycles(&self) -> Vec<Vec<Rank>> {
        let (mut cycles, mut seen) = (Vec::new(), BTreeSet::new());
        // Every sharer has to act, so any will do. A whole queue has the same ones.
        let mut first_sharers = BTreeMap::new();
        for &(start, _) in &self.0 {
            let (mut path, mut next) = (Vec::new(), Some(start));
            while let Some(rank) = next.filter(|&rank| seen.insert(rank)) {
                path.push(rank);
                next = self.of(rank).and_then(|note| {
                    let sharer = || self.sharers(rank, note).next();
                    let lock = (note.peer(), note.lock());
                    awaited(note).or_else(|| *first_sharers.entry(lock).or_insert_with(sharer))
                });
            }
            if let Some(first) = path.iter().position(|&rank| Some(rank) == next) {
                let mut cycle = path.split_off(first);
                let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]);
                cycle.rotate_left(lowest.unwrap_or(0));
                cycles.push(cycle);
            }
        }
        cycles
    }

    fn write_waits(&self, f: &mut fmt::Formatter<'_>, in_cycles: &BTreeSet<Rank>) -> fmt::Result {
        let mut calls: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for &(rank, note) in &self.0 {
            calls.entry(note.call().to_string()).or_default().push((rank, note));
        }
        let (mut calls, mut room) = (Vec::from_iter(calls), LISTED);
        calls.sort_by_key(|(_, nodes)| (nodes.len(), nodes[0].0));
        for (call, mut nodes) in calls {
            // Likewise first: those whose peer is not in the same call, and then those in a cycle.
            let alike = |peer| self.of(peer).is_some_and(|note| note.call().to_string() == call);
            nodes.sort_by_cached_key(|(rank, note)| {
                (awaited(*note).is_none_or(alike), !in_cycles.contains(rank))
            });
            let (listed, rest) = nodes.split_at(room.min(nodes.len()));
            for &(rank, note) in listed {
                let ended = awaited(note).is_some_and(|peer| self.of(peer).is_none());
                write!(
                    f,
                    "\n  node {rank} {note}{}",
                    if ended { ", which has ended" } else { "" }
                )?;
                let mut sharers = self.sharers(rank, note);
                for (index, sharer) in sharers.by_ref().take(CAUSES).enumerate() {
                    write!(f, "{} {sharer}", if index == 0 { " by node" } else { "," })?;
                }
                if let more @ 1.. = sharers.count() {
                    write!(f, " and {more} more")?;
                }
            }
            room -= listed.len();
            let call = if nodes[0].1.is_waiting() { &call } else { "no call that waits" };
            if !rest.is_empty() {
                write!(f, "\n  and {} more in {call}", rest.len())?;
            }
        }
        Ok(())
    }
}

/// The one node that has to act for a wait to end, if there is one.
fn awaited(note: WaitNote) -> Option<Rank> {
    match note.lock().map(LockWait::holder) {
        Some(Holder::Node(rank) | Holder::Behind(rank)) => Some(rank),
        Some(Holder::Sharers) => None,
        Some(Holder::Unknown) | None => note.peer(),
    }
}

fn describe(cycle: &[Rank]) -> String {
    let mut steps: Vec<_> = cycle.iter().take(LISTED).map(|rank| format!("node {rank}")).collect();
    steps.extend((cycle.len() > LISTED).then(|| format!("{} more", cycle.len() - LISTED)));
    format!("a cycle of waits: {} -> node {}", steps.join(" -> "), cycle[0])
}

/// Writes the first few of `lines`, and counts the rest as more of `what`.
fn write_some(
    f: &mut fmt::Formatter<'_>,
    mut lines: impl Iterator<Item = String>,
    what: &str,
) -> fmt::Result {
    lines.by_ref().take(CAUSES).try_for_each(|line| write!(f, "\n  {line}"))?;
    match lines.count() {
        0 => Ok(()),
        more => write!(f, "\n  and {more} more {what}"),
    }
}

impl FromIterator<(Rank, WaitNote)> for Waits {
    fn from_iter<I: IntoIterator<Item = (Rank, WaitNote)>>(notes: I) -> Self {
        let mut waits = Self(notes.into_iter().collect());
        waits.0.sort_unstable();
        waits.name_holders();
        waits
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = self.cycles();
        self.write_waits(f, &cycles.iter().take(CAUSES).flatten().copied().collect())?;
        write_some(f, cycles.iter().map(|cycle| describe(cycle)), "such cycles")?;
        let unhandled = |(rank, note): &(Rank, WaitNote)| {
            note.unhandled().map(|message| format!("node {rank} {message}"))
        };
        write_some(f, self.0.iter().filter_map(unhandled), "nodes with such a message")
    }
}

#[cfg(test)]
mod tests {
    use kernel_rma_hal::LockName;

    use super::*;

    #[test]
    fn the_odd_ones_out_come_first() {
        let note = |rank: u32| match rank {
            700 => WaitNote::NONE,
            800 => WaitNote::new("receive", Some(Rank(1000))),
            _ => WaitNote::new("barrier", Some(Rank(rank ^ 1))),
        };
        let text = (0..1000).map(|rank| (Rank(rank), note(rank))).collect::<Waits>().to_string();
        let lines: Vec<_> = text.lines().skip(1).map(str::trim).collect();
        let first = [
            "node 700 is in no call that waits",
            "node 800 waits in receive for node 1000, which has ended",
            "node 701 waits in barrier for node 700",
            "node 801 waits in barrier for node 800",
            "node 0 waits in barrier for node 1",
        ];
        assert_eq!((&lines[..5], lines[16]), (&first[..], "and 984 more in barrier"));
        assert_eq!(lines[17], "a cycle of waits: node 0 -> node 1 -> node 0");
        assert_eq!(lines[21..], ["and 494 more such cycles"]);
    }

    fn report(nodes: u32, note: impl Fn(u32) -> WaitNote) -> String {
        (0..nodes).map(|rank| (Rank(rank), note(rank))).collect::<Waits>().to_string()
    }

    #[test]
    fn a_long_cycle_is_cut_short_and_a_chain_is_none() {
        let ring = |nodes| report(nodes, |rank| WaitNote::new("send", Some(Rank((rank + 1) % 99))));
        assert!(ring(99).ends_with("-> node 15 -> 83 more -> node 0"), "{}", ring(99));
        assert!(!ring(98).contains("cycle"), "{}", ring(98));
    }

    #[test]
    fn a_whole_queue_is_told_the_holder_of_its_own_lock() {
        let mutex = |index, holder| {
            let lock = LockWait::new(LockName::Mutex(index), holder);
            WaitNote::new("lock", Some(Rank(0))).with_lock(lock)
        };
        let text = report(6, |rank| match rank {
            0 => mutex(1, Holder::Behind(Rank(1))),
            1 => mutex(1, Holder::Behind(Rank(2))),
            2 => mutex(1, Holder::Node(Rank(3))),
            3 => mutex(0, Holder::Node(Rank(0))),
            4 => mutex(7, Holder::Behind(Rank(2))),
            _ => mutex(8, Holder::Node(Rank(9))),
        });
        for line in [
            "node 0 waits in lock for mutex 1 of node 0, held by node 3\n",
            "node 4 waits in lock for mutex 7 of node 0, in the queue behind node 2\n",
            "node 5 waits in lock for mutex 8 of node 0, held by node 9, which has ended\n",
            "a cycle of waits: node 0 -> node 3 -> node 0",
        ] {
            assert!(text.contains(line), "{text}");
        }
    }

    #[test]
    fn a_name_stays_text_and_is_cut_to_fit() {
        let name = WaitNote::new(&format!("\x1b[2J\n{}", "x".repeat(99)), None).call().to_string();
        assert_eq!(name, format!("?[2J?{}", "x".repeat(35)));
    }
}
