//! How two members find that both have come to the same step, though either may drop early packets.
//!
//! ```text
//! usually:       A  packet           ->  <-  packet         B    at once; neither waits to send
//!
//! A is early:    A  packet           ->  kept, or dropped
//! after a drop:                          <-  packet, asks   B    B now accepts only an answer
//!                A  packet, answers  ->
//! ```
//!
//! A side that has asked also asks in its answer until it has heard, since its own first packet may
//! have been dropped too. Each side answers at most once, and no packet outlives its step.
//!
//! The packets need no sequence numbers: they keep their order, and a member cannot send the one for
//! its next step with a peer before that peer has come to this step.

use super::packet::Flags;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Handshake {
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

impl Handshake {
    /// The handshake to send now, if any. `doubt` says whether the peer's may have been dropped.
    #[inline]
    pub(super) fn due(self, may_have_dropped: bool) -> Option<Flags> {
        let answers = self.answer == Answer::Owed;
        let asks = !self.heard && if self.sent { self.asked } else { may_have_dropped };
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

    /// Takes a handshake while [`is_listening`](Self::is_listening), and says whether to heed its content.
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
        handshake: Option<Handshake>,
        parked: Option<Flags>,
        may_have_dropped: bool,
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
            let Side { handshake, parked, may_have_dropped, ref inbox } = sides[me];
            if handshake.is_none() {
                branch(&|s| {
                    let handshake = s[me].handshake.insert(Handshake::default());
                    s[me].parked.take().map(|flags| handshake.hear(flags));
                });
            }
            if parked.is_some() {
                branch(&|s| (s[me].parked, s[me].may_have_dropped) = (None, true));
            }
            if let Some(flags) = handshake.and_then(|handshake| handshake.due(may_have_dropped)) {
                branch(&|s| {
                    s[me].handshake.as_mut().unwrap().said(flags);
                    s[peer].inbox.push_back(flags);
                });
            }
            if let Some(&flags) = inbox.front() {
                assert!(
                    handshake.is_none_or(Handshake::is_listening),
                    "a handshake outlived its step"
                );
                branch(&|s| {
                    s[me].inbox.pop_front();
                    match &mut s[me].handshake {
                        Some(handshake) => _ = handshake.hear(flags),
                        None => assert_eq!(s[me].parked.replace(flags), None),
                    }
                });
            }
        }
        assert!(ends > 0 || sides.iter().all(|side| side.handshake.unwrap().is_over()), "a hang");
        ends.max(1)
    }

    #[test]
    fn every_interleaving_ends_with_both_heard_and_nothing_left_over() {
        for doubts in [[false, false], [false, true], [true, true]] {
            assert!(
                explore(
                    doubts.map(|may_have_dropped| Side { may_have_dropped, ..Side::default() })
                ) > 1
            );
        }
    }
}
