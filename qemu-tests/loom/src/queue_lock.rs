//! The words of a mutex or a window's lock. Channels stand for the packets between its waiters.

#[allow(dead_code, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/global/lock/words.rs"]
mod shipped;

use core::model;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use loom::sync::mpsc::{Receiver, Sender, channel};
use shipped::Mode::{self, Exclusive, Shared, SharedByWriters};
pub(crate) use shipped::Words;
use shipped::{Position, WaiterId};

use crate::Rank;
use crate::rig::{arena, spawn};

/// What waiters tell one another.
#[derive(Clone)]
struct Post {
    /// Who is behind a waiter.
    successors: Vec<Sender<WaiterId>>,
    /// That it is the head of the queue, or its position now that it has been handed the lock.
    news: Vec<Sender<Option<Position>>>,
}

struct Waiter {
    words: Words<'static>,
    id: WaiterId,
    post: Post,
    successor: Receiver<WaiterId>,
    news: Receiver<Option<Position>>,
}

impl Waiter {
    /// Holds the lock once, unless it `gives_up` and can withdraw as the head of the queue.
    fn hold(self, mode: Mode, mut gives_up: bool) {
        let (words, id, post) = (self.words, self.id, &self.post);
        let news = || self.news.recv().unwrap().unwrap_or_else(|| words.contend(mode, id));
        let mut position = words.enter(mode, id).unwrap();
        let (held, successor) = loop {
            position = match position {
                Position::Holder { successor } => break (true, successor),
                Position::Withdrawn { successor } => break (false, successor),
                Position::Behind(last) => {
                    post.successors[index(last)].send(id).unwrap();
                    news()
                }
                Position::Head { holder: None } if core::mem::take(&mut gives_up) => {
                    words.withdraw(id).unwrap_or_else(news)
                }
                Position::Head { .. } => news(),
            };
        };
        if successor {
            post.news[index(self.successor.recv().unwrap())].send(None).unwrap();
        }
        if held {
            self.use_and_release(mode);
        }
    }

    fn use_and_release(&self, mode: Mode) {
        let (words, rank) = (self.words, self.id.rank());
        if mode == Shared {
            model::reads(words.0)
        } else {
            model::writes(words.0)
        }
        if !words.try_release(mode, rank)
            && let Some(next) = words.next_holder(mode, rank).unwrap()
        {
            self.post.news[index(next)].send(Some(words.hand_over(next))).unwrap();
        }
    }
}

fn index(id: WaiterId) -> usize {
    id.rank().0 as usize
}

/// Three waiters ask in `modes`, of which the last may give up.
fn contend(modes: [Mode; 3], gives_up: bool) {
    let memory = &*arena().place([0, 0, 0].map(AtomicU32::new)).unwrap();
    model::start();
    let (successors, behind): (Vec<_>, Vec<_>) = (0..3).map(|_| channel()).unzip();
    let (news, told): (Vec<_>, Vec<_>) = (0..3).map(|_| channel()).unzip();
    let post = Post { successors, news };
    let mut waiters = (0..).zip(behind).zip(told).map(|((rank, successor), news)| Waiter {
        words: Words(memory),
        id: WaiterId::new(Rank(rank), 0).unwrap(),
        post: post.clone(),
        successor,
        news,
    });
    let others = [modes[0], modes[1]].map(|mode| {
        let waiter = waiters.next().unwrap();
        spawn(move || waiter.hold(mode, false))
    });
    waiters.next().unwrap().hold(modes[2], gives_up);
    others.into_iter().for_each(|other| other.join().unwrap());
    let [state, tail, _] = memory.each_ref().map(|word| word.load(Relaxed));
    assert_eq!((state, tail), (0, 0), "the lock is free and its queue is empty");
}

/// Each of three gets the lock, and has it alone.
pub fn writers_take_turns() {
    contend([Exclusive; 3], false);
}

/// The writer has the lock alone, whichever reader is the last to leave.
pub fn readers_and_a_writer_take_turns() {
    contend([Shared, Exclusive, Shared], false);
}

/// A head that withdraws strands nobody, also while the last reader hands the lock to it. Its mode
/// is that of a writer at a window's gate, which never meets the readers either.
pub fn the_head_withdraws_behind_readers() {
    contend([Shared, Shared, SharedByWriters], true);
}
