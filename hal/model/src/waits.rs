//! Who waits in which call, for whom, in a job that has not ended.

use std::collections::BTreeMap;
use std::fmt;

use kernel_rma_hal::{Rank, WaitNote};

/// The most nodes that get a line each.
const LISTED: usize = 16;

/// The notes of the nodes that have not ended. Each displays on a line that it begins itself.
///
/// Those in the rarest call come first, since among thousands the odd one out is the likely cause.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waits(Box<[(Rank, WaitNote)]>);

impl Waits {
    /// The note of `rank`, if that has not ended.
    pub fn of(&self, rank: Rank) -> Option<WaitNote> {
        self.0.binary_search_by_key(&rank, |entry| entry.0).ok().map(|index| self.0[index].1)
    }

    fn line(&self, f: &mut fmt::Formatter<'_>, rank: Rank, note: WaitNote) -> fmt::Result {
        if note == WaitNote::FINALISED {
            return write!(f, "\n  node {rank} has finalised");
        }
        if note == WaitNote::NONE {
            return write!(f, "\n  node {rank} is in no call that waits");
        }
        write!(f, "\n  node {rank} waits in {}", note.call())?;
        let Some(peer) = note.peer() else { return Ok(()) };
        write!(
            f,
            " for node {peer}{}",
            if self.of(peer).is_none() { ", which has ended" } else { "" }
        )
    }
}

impl FromIterator<(Rank, WaitNote)> for Waits {
    fn from_iter<I: IntoIterator<Item = (Rank, WaitNote)>>(notes: I) -> Self {
        let mut notes: Box<[_]> = notes.into_iter().collect();
        notes.sort_unstable();
        Self(notes)
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut calls: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for &(rank, note) in &self.0 {
            calls.entry(note.call().to_string()).or_default().push((rank, note));
        }
        let (mut calls, mut room) = (Vec::from_iter(calls), LISTED);
        calls.sort_by_key(|(_, nodes)| (nodes.len(), nodes[0].0));
        for (call, mut nodes) in calls {
            // Likewise first: those whose peer is not in the same call.
            let alike = |peer| self.of(peer).is_some_and(|note| note.call().to_string() == call);
            nodes.sort_by_cached_key(|(_, note)| note.peer().is_none_or(alike));
            let (listed, rest) = nodes.split_at(room.min(nodes.len()));
            listed.iter().try_for_each(|&(rank, note)| self.line(f, rank, note))?;
            room -= listed.len();
            let call = if nodes[0].1.is_waiting() { &call } else { "no call that waits" };
            if !rest.is_empty() {
                write!(f, "\n  and {} more in {call}", rest.len())?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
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
        assert_eq!((&lines[..5], &lines[16..]), (&first[..], &["and 984 more in barrier"][..]));
    }

    #[test]
    fn a_name_stays_text_and_is_cut_to_fit() {
        let name = WaitNote::new(&format!("\x1b[2J\n{}", "x".repeat(99)), None).call().to_string();
        assert_eq!(name, format!("?[2J?{}", "x".repeat(35)));
    }
}
