//! Vector clocks, and the times at which an operation's accesses begin and end.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::rc::{Rc, Weak};

use crate::event::{Completion, Operation, Queue, Rank, Site};

/// One moment on one rank. A rank's time goes up each time that it lets a peer know something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Moment {
    pub(super) rank: Rank,
    time: u64,
}

/// For each rank, the latest of its moments that is known to be past. Copies share their memory.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(Option<Rc<[u64]>>);

impl Clock {
    fn known(&self) -> &[u64] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(super) fn now(&self, rank: Rank) -> Moment {
        Moment { rank, time: self.known().get(rank as usize).copied().unwrap_or(0) }
    }

    /// That of a rank which knows only its own past.
    pub(super) fn at(moment: Moment) -> Self {
        let mut clock = Self::default();
        clock.times(moment.rank as usize + 1)[moment.rank as usize] = moment.time;
        clock
    }

    pub(super) fn has_seen(&self, moment: Moment) -> bool {
        self.now(moment.rank).time >= moment.time
    }

    fn times(&mut self, len: usize) -> &mut [u64] {
        if self.known().len() < len {
            self.0 = Some((0..len).map(|rank| self.now(rank as Rank).time).collect());
        }
        self.0.as_mut().map_or(&mut [], Rc::make_mut)
    }

    /// Gives what `rank` knows now, for a peer, and begins that rank's next moment.
    pub(super) fn release(&mut self, rank: Rank) -> Self {
        let known = self.clone();
        self.times(rank as usize + 1)[rank as usize] += 1;
        known
    }

    pub(super) fn join(&mut self, other: &Self) {
        if self.0.is_none() {
            *self = other.clone();
        } else if !ptr::eq(self.known(), other.known()) {
            let pairs = self.times(other.known().len()).iter_mut().zip(other.known());
            pairs.for_each(|(own, other)| *own = (*other).max(*own));
        }
    }
}

/// At most one moment for each rank. Nearly always there is no more than one in all.
#[derive(Debug, Default)]
struct Ends {
    first: Cell<Option<Moment>>,
    others: RefCell<Vec<Moment>>,
}

impl Ends {
    fn any(&self, is_it: impl Fn(Moment) -> bool) -> bool {
        self.first
            .get()
            .is_some_and(|it| is_it(it) || self.others.borrow().iter().copied().any(is_it))
    }

    fn add(&self, moment: Moment) {
        if self.first.get().is_none() {
            self.first.set(Some(moment));
        } else if !self.any(|end| end.rank == moment.rank) {
            self.others.borrow_mut().push(moment);
        }
    }
}

/// An operation, or loads or stores from one site, which are complete as they start.
#[derive(Debug)]
pub(super) struct Activity {
    pub(super) site: Rc<Site>,
    pub(super) start: Moment,
    /// For local and for remote completion, the moments at which ranks have learnt of it.
    ends: [Ends; 2],
    /// Whether it brings data back, and so is over at its target once it is over at its origin.
    pub(super) fetches: bool,
    /// The addresses that it reads atomically, and whose signals its origin takes as it completes.
    pub(super) polls: Cell<Option<(Rank, u64, u64)>>,
    /// The queue that it is in. Once it is complete, so are those before it there.
    pub(super) queue: Option<Queue>,
    /// Whether its origin has refused it. `None` until that rank's next event.
    pub(super) is_refused: Cell<Option<bool>>,
}

impl Activity {
    /// That of loads or stores.
    pub(super) fn own(site: Rc<Site>, now: Moment) -> Rc<Self> {
        let activity = Self::new(site, now, &Operation::default());
        activity.is_refused.set(Some(false));
        activity.end(Completion::Local, now);
        activity
    }

    pub(super) fn new(site: Rc<Site>, start: Moment, operation: &Operation) -> Rc<Self> {
        let (&Operation { fetches, queue, .. }, (ends, polls, is_refused)) =
            (operation, Default::default());
        Rc::new(Self { site, start, ends, fetches, polls, queue, is_refused })
    }

    pub(super) fn set_polls(&self, rank: Rank, addresses: Range<u64>) {
        self.polls.set(Some((rank, addresses.start, addresses.end)));
    }

    /// Notes that a rank knows at `moment` that it has come this far.
    pub(super) fn end(&self, completion: Completion, moment: Moment) {
        self.ends[..=completion as usize].iter().for_each(|ends| ends.add(moment));
    }

    /// Whether a rank with this clock knows that it has come this far.
    pub(super) fn is_over(&self, completion: Completion, clock: &Clock) -> bool {
        self.is_refused.get() == Some(true)
            || self.ends[completion as usize].any(|end| clock.has_seen(end))
    }

    /// Whether its origin knows that it is complete at its target.
    pub(super) fn is_settled(&self) -> bool {
        self.ends[Completion::Remote as usize].any(|end| end.rank == self.start.rank)
    }
}

/// Operations that something will complete. Its length follows the number that still matter.
#[derive(Debug, Default)]
pub(super) struct Unfinished {
    operations: VecDeque<Weak<Activity>>,
    /// So many at the start have been completed locally.
    local: usize,
}

impl Unfinished {
    pub(super) fn push(&mut self, operation: &Rc<Activity>) {
        if self.operations.len() == self.operations.capacity() {
            self.retain(|_| true);
            self.operations.reserve(self.operations.len());
        }
        self.operations.push_back(Rc::downgrade(operation));
    }

    /// Drops those that no byte remembers, and those that `keep` does not want.
    fn retain(&mut self, keep: impl Fn(&Activity) -> bool) {
        self.operations.retain(|it| it.upgrade().is_some_and(|it| keep(&it)));
        self.local = 0;
    }

    /// Those that their origin does not know to be complete. They stay in the list.
    pub(super) fn all(&mut self) -> impl Iterator<Item = Weak<Activity>> {
        self.retain(|operation| !operation.is_settled());
        self.operations.iter().cloned()
    }

    /// Takes out those that were added before `last`.
    pub(super) fn take_before(&mut self, last: &Activity) -> Vec<Rc<Activity>> {
        let place = self.operations.iter().position(|it| ptr::eq(it.as_ptr(), last));
        self.local = 0;
        self.operations.drain(..place.unwrap_or(0)).filter_map(|it| it.upgrade()).collect()
    }

    /// Those that have not yet been given for this completion.
    pub(super) fn take(&mut self, completion: Completion) -> Vec<Rc<Activity>> {
        let first = if completion == Completion::Local { self.local } else { 0 };
        let taken = self.operations.range(first..).filter_map(Weak::upgrade).collect();
        if completion == Completion::Remote {
            self.operations.clear();
        }
        self.local = self.operations.len();
        taken
    }
}

/// What ranks have left at a lock, a flag or an atomic word for those that come later.
#[derive(Debug, Default)]
pub(super) struct Signal {
    pub(super) clock: Clock,
    /// The operations that have had their effect once the signal has been seen.
    pub(super) landed: Unfinished,
}

impl Signal {
    /// Lets `rank`, which has this clock, know all that the signal says.
    pub(super) fn acquire(&mut self, rank: Rank, clock: &mut Clock) {
        clock.join(&self.clock);
        let landed = self.landed.take(Completion::Remote);
        landed.iter().for_each(|operation| operation.end(Completion::Remote, clock.now(rank)));
        if !landed.is_empty() {
            // Later ranks learn of those ends through this one.
            self.clock = clock.release(rank);
        }
    }
}
