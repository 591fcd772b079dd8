//! Finding out that the head of a lock's queue waits in vain.
//!
//! A fair queue can deadlock a correct program: a holder waits, in a barrier for example, for a node
//! that could share the lock with it, but is queued behind a waiter that cannot. So the head probes
//! the lock's users, one after another and round after round:
//!
//! ```text
//! head   PROBE   ->  user      answered only when that node advances
//!        PROBED  <-            the number of the wait in which it is blocked, if it is
//! ```
//!
//! A node that computes, sleeps or is descheduled does not answer, so no round ends and its hold may
//! last for any time. If all nodes of the job stay blocked in the same waits for some rounds, they are
//! deadlocked. A node that polls looks like one that works, so many more rounds give only a suspicion.

use core::time::Duration;

use super::Lock;
use super::wire::Request;
use super::words::{Mode, WaiterId};
use crate::context::Rest;
use crate::context::wire::Token;
use crate::hal::{Device, Instant};
use crate::{Members, Port};

/// The time between two rounds.
const PAUSE: Duration = Duration::from_millis(1);
/// For how many rounds all users must stay blocked. Packets on their way land meanwhile.
const BLOCKED_ROUNDS: u32 = 16;
/// After how many rounds users that keep advancing count as polling for the waiter.
const POLLING_ROUNDS: u32 = 2048;

/// Why the head should give way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// The users may be waiting for a node behind this waiter.
    Suspected,
    /// No node of the job can go on.
    Deadlocked,
}

#[derive(Default)]
pub(super) struct Detector {
    /// How many verdicts it has given.
    verdicts: u32,
    rounds: u32,
    /// How many of the latest rounds found every user in the same wait as the round before.
    blocked_rounds: u32,
    /// When the present round may start.
    due: Option<Instant>,
    /// The next user to probe.
    next: u32,
    awaits_answer: bool,
    /// The sum of the users' wait numbers in this round and the last, if all were blocked. The
    /// numbers only rise, so equal sums mean equal numbers.
    waits: [Option<u32>; 2],
}

impl Detector {
    pub(super) fn hear(&mut self, wait: Option<u32>) {
        if core::mem::take(&mut self.awaits_answer) {
            self.waits[0] = self.waits[0].zip(wait).map(|(sum, wait)| sum.wrapping_add(wait));
        }
    }

    /// Goes on probing for the waiter `id`. Each of the lock's `earlier` deadlocks halves the rounds.
    pub(super) fn poll<D: Device>(
        &mut self,
        port: &mut Port<D>,
        (lock, users): (Lock, Members<'_>),
        id: WaiterId,
        earlier: u32,
    ) -> Option<Verdict> {
        while !self.awaits_answer {
            port.rest_at_most(Rest::Nap);
            if self.next == users.size() {
                return self.end_round(earlier, users.size() == port.node().nodes());
            }
            if self.next == 0 {
                let now = port.node().device().now();
                if now < *self.due.get_or_insert(now.after(PAUSE)) {
                    break;
                }
                self.waits[0] = Some(0);
            }
            let home = users.at(self.next);
            if home != id.rank() {
                let to = Lock { home, ..lock };
                Request::Probe.send(port, to, Mode::Shared, id.slot(), Token::NONE).ok()?;
                self.awaits_answer = true;
            }
            self.next += 1;
        }
        None
    }

    /// A waiter that meets deadlock after deadlock mostly gives way soon, so that the program runs
    /// on. But at its 1st, 2nd, 4th, 8th... turn it waits ever longer, so that no readers starve it.
    fn end_round(&mut self, earlier: u32, whole_job: bool) -> Option<Verdict> {
        let [waits, last] = self.waits;
        let blocked = waits.is_some() && waits == last;
        self.blocked_rounds = if blocked { self.blocked_rounds + 1 } else { 0 };
        (self.rounds, self.next, self.due, self.waits[1]) = (self.rounds + 1, 0, None, waits);

        let (turn, halved) =
            (self.verdicts + 1, |rounds: u32| rounds.unbounded_shr(earlier).max(2));
        let stuck = self.blocked_rounds >= halved(BLOCKED_ROUNDS);
        let verdict = if stuck && whole_job {
            Verdict::Deadlocked
        } else if stuck
            || self.rounds >= halved(POLLING_ROUNDS * (1 + turn.ilog2()))
            || self.rounds >= BLOCKED_ROUNDS && !turn.is_power_of_two()
        {
            Verdict::Suspected
        } else {
            return None;
        };
        *self = Self { verdicts: turn, ..Self::default() };
        Some(verdict)
    }
}
