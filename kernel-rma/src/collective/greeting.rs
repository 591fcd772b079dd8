//! How two members find that both have come to the same step, though either may drop early packets.
//!
//! ```text
//! usually:      A  HELLO  ->  <-  HELLO  B          at once, and neither waits to send
//!
//! A is early:   A  HELLO  ->  parked, or dropped
//! after a drop:               <-  HELLO, asks  B    B now heeds only an answer
//!               A  HELLO, answers  ->
//! ```
//!
//! A side that has asked keeps the flag in its answer until it has heard, since its first hello may
//! have been dropped too. Each side answers once at most, and no hello outlives its step. A member
//! cannot send the hello of its next step with a peer before that peer has come to this one, and
//! packets keep their order; so hellos need no numbers.

use super::packet::Flags;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Greeting {
    sent: bool,
    asked: bool,
    heard: bool,
    answer: Answer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Answer {
    #[default]
    Unasked,
    Owed,
    Given,
}

impl Greeting {
    /// The hello to send now, if any. `doubt` says whether the peer's may have been dropped.
    #[inline]
    pub(super) fn due(self, doubt: bool) -> Option<Flags> {
        let answers = self.answer == Answer::Owed;
        let asks = !self.heard && if self.sent { self.asked } else { doubt };
        (answers || !self.sent).then_some(Flags { asks, answers })
    }

    #[inline]
    pub(super) fn said(&mut self, flags: Flags) {
        self.sent = true;
        self.asked |= flags.asks;
        if flags.answers {
            self.answer = Answer::Given;
        }
    }

    /// Takes a hello while [`is_listening`](Self::is_listening), and says whether to heed its content.
    #[inline]
    pub(super) fn hear(&mut self, flags: Flags) -> bool {
        if flags.asks && self.answer == Answer::Unasked {
            self.answer = Answer::Owed;
        }
        self.heard = flags.answers || !self.asked;
        self.heard
    }

    #[inline]
    pub(super) fn is_listening(self) -> bool {
        !self.heard
    }

    #[inline]
    pub(super) fn is_over(self) -> bool {
        self.heard && self.sent && self.answer != Answer::Owed
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[derive(Clone, Default)]
    struct Side {
        greeting: Option<Greeting>,
        parked: Option<Flags>,
        doubt: bool,
        inbox: VecDeque<Flags>,
    }

    /// Follows every order of arriving, sending, receiving and dropping, and counts the ends.
    fn explore(sides: [Side; 2]) -> usize {
        let mut ends = 0;
        for (me, peer) in [(0, 1), (1, 0)] {
            let mut branch = |change: &dyn Fn(&mut [Side; 2])| {
                let mut next = sides.clone();
                change(&mut next);
                ends += explore(next);
            };
            let Side { greeting, parked, doubt, ref inbox } = sides[me];
            if greeting.is_none() {
                branch(&|s| {
                    let greeting = s[me].greeting.insert(Greeting::default());
                    s[me].parked.take().map(|flags| greeting.hear(flags));
                });
            }
            if parked.is_some() {
                branch(&|s| (s[me].parked, s[me].doubt) = (None, true));
            }
            if let Some(flags) = greeting.and_then(|greeting| greeting.due(doubt)) {
                branch(&|s| {
                    s[me].greeting.as_mut().unwrap().said(flags);
                    s[peer].inbox.push_back(flags);
                });
            }
            if let Some(&flags) = inbox.front() {
                assert!(greeting.is_none_or(Greeting::is_listening), "a hello outlived its step");
                branch(&|s| {
                    s[me].inbox.pop_front();
                    match &mut s[me].greeting {
                        Some(greeting) => _ = greeting.hear(flags),
                        None => assert_eq!(s[me].parked.replace(flags), None),
                    }
                });
            }
        }
        assert!(ends > 0 || sides.iter().all(|side| side.greeting.unwrap().is_over()), "a hang");
        ends.max(1)
    }

    #[test]
    fn every_interleaving_ends_with_both_heard_and_nothing_left_over() {
        for doubts in [[false, false], [false, true], [true, true]] {
            assert!(explore(doubts.map(|doubt| Side { doubt, ..Side::default() })) > 1);
        }
    }
}
