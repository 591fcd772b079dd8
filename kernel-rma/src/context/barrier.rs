//! The barrier among the contexts that have the same number on every node.
//!
//! ```text
//! round r:  BARRIER(r, parity, words)  ->  the node 2^r ranks up
//! ```
//!
//! It takes no slot in flight and avoids the user's ring, so stalled messages cannot hold it up. It
//! can carry a few words, and leaves every node with the maximum of each. Taking a maximum twice
//! changes nothing, so words are merged as they arrive, in any order.

use zerocopy::IntoBytes;

use super::port::Data;
use super::wire::{Head, Incoming, Token, kind};
use super::{Counter, Dissemination, Notify, Pending, Port, SharedContext, Waits};
use crate::hal::{Channel, Device};
use crate::{ErrorKind, Rank, Result};

/// The most words that one barrier carries.
const WORDS: usize = 8;

pub(super) struct Barrier {
    rounds: Dissemination,
    /// The node that an open barrier waits for.
    awaited: Option<Rank>,
    /// Whether the latest barrier that this node has entered has an odd number.
    odd: bool,
    /// How many words that barrier carries.
    len: u8,
    /// The maxima so far, of the even barrier and of the odd one. A neighbour can be one ahead.
    maxima: [[u64; WORDS]; 2],
    counter: Counter,
    /// A node that has been lost, so that no barrier can end any more.
    lost: Option<Rank>,
}

impl Barrier {
    pub(super) fn new() -> Self {
        Self {
            rounds: Dissemination::new(),
            awaited: None,
            odd: false,
            len: 0,
            maxima: [[0; WORDS]; 2],
            counter: Counter::NONE,
            lost: None,
        }
    }

    /// Fails every barrier from now on, and gives the counter of an open one.
    pub(super) fn fail(&mut self, lost: Rank) -> Option<Counter> {
        self.lost = Some(lost);
        self.awaited.take().map(|_| self.counter)
    }

    /// `Again` while a barrier is open, and `Unreachable` once a node has been lost.
    pub(super) fn check_over(&self) -> Result {
        match (self.awaited, self.lost) {
            (Some(peer), _) => Err(ErrorKind::Again.at(peer)),
            (_, Some(lost)) => Err(ErrorKind::Unreachable.at(lost)),
            _ => Ok(()),
        }
    }

    fn merge(&mut self, odd: bool, words: impl Iterator<Item = u64>) {
        let maxima = self.maxima[usize::from(odd)].iter_mut();
        maxima.zip(words).for_each(|(maximum, word)| *maximum = word.max(*maximum));
    }
}

impl<D: Device> Port<D> {
    /// Enters a barrier with the context of the same number on every node. `notify`'s remote handle
    /// counts it until all have entered. It completes no earlier operation: fence first. While one
    /// barrier is open the next is `Busy`.
    pub fn start_barrier(&mut self, notify: impl Into<Notify>) -> Result {
        match self.enter_barrier(notify.into(), &[]) {
            Err(error) if error.is_again() => Err(ErrorKind::Busy.into()),
            outcome => outcome,
        }
    }

    /// Enters a barrier with up to [`WORDS`] words. While one is open the next is `Again`.
    pub(crate) fn enter_barrier(&mut self, notify: Notify, words: &[u64]) -> Result {
        let counter = self.counters(notify)?.remote;
        self.barrier.check_over()?;
        note!(super::race::enter_barrier(self, counter));
        self.count(counter);
        let barrier = &mut self.barrier;
        // No node can be in the barrier after this one yet.
        barrier.maxima[usize::from(barrier.odd)] = [0; WORDS];
        (barrier.odd, barrier.len, barrier.counter) = (!barrier.odd, words.len() as u8, counter);
        barrier.awaited = Some(self.endpoint.rank);
        barrier.merge(barrier.odd, words.iter().copied());
        self.run_barrier();
        Ok(())
    }

    pub(super) fn take_barrier(&mut self, packet: &Incoming<'_>) {
        let Head { small: round, id: parity, .. } = packet.head;
        let source = Dissemination::source(self.node.nodes(), self.endpoint.rank.0, round);
        if source.is_some_and(|rank| packet.from == Rank(rank).context(self.endpoint.context))
            && self.barrier.rounds.arrive(round.into())
        {
            let words = packet.payload.as_chunks().0.iter();
            self.barrier.merge(parity != 0, words.map(|&word| u64::from_le_bytes(word)));
        } else {
            self.note_refusal(packet.from, ErrorKind::Malformed);
        }
        self.run_barrier();
    }

    pub(super) fn run_barrier(&mut self) -> usize {
        let mut work = 0;
        if self.barrier.awaited.is_some() {
            let Barrier { mut rounds, odd, len, counter, .. } = self.barrier;
            let (words, len) =
                (self.barrier.maxima[usize::from(odd)].map(u64::to_le), 8 * usize::from(len));
            let awaited = rounds.advance(self.node.nodes(), self.endpoint.rank.0, |rank, small| {
                let to = Rank(rank).context(self.endpoint.context);
                let head =
                    Head { small, id: odd.into(), ..Head::new(kind::BARRIER, Token::NONE, 0) };
                let data = Data::Bytes(words.as_bytes().get(..len).unwrap_or_default());
                let sent = self.send_packet(to, Channel::Request, head, &[], data);
                work += usize::from(sent.is_ok());
                sent.is_ok()
            });
            (self.barrier.rounds, self.barrier.awaited) = (rounds, awaited.map(Rank));
            match awaited {
                Some(peer) => self.set_awaited(counter, Rank(peer)),
                None => {
                    note!(super::race::leave_barrier(self));
                    self.settle(counter, Ok(()));
                }
            }
        }
        let stalled = self.barrier.awaited.is_some() && !self.barrier.rounds.has_sent();
        self.keep(Pending::BARRIER, stalled);
        work
    }
}

impl<D: Device> SharedContext<D> {
    /// A barrier that replaces each of `words` with its maximum over all nodes, which all pass as
    /// many. It needs no layer. One that times out goes on, and the next waits for it first.
    pub(crate) fn barrier_max(mut self: &Self, words: &mut [u64]) -> Result {
        let mut rest = words;
        loop {
            let (now, later) = rest.split_at_mut(rest.len().min(WORDS));
            let mut entered = false;
            self.retry_in("barrier", |port| {
                if !entered {
                    port.enter_barrier(Notify::NONE, now)?;
                    entered = true;
                }
                port.barrier.check_over()?;
                let maxima = port.barrier.maxima[usize::from(port.barrier.odd)];
                now.iter_mut().zip(maxima).for_each(|(word, maximum)| *word = maximum);
                Ok(())
            })?;
            if later.is_empty() {
                return Ok(());
            }
            rest = later;
        }
    }
}
