//! Judges a job's events by happens-before.
//!
//! An operation's access lasts from its start until its completion, which a rank learns of only
//! through a wait, a flush or a signal. A new access races with an earlier one unless its rank's
//! clock has seen the earlier one end. The threads of a rank share one clock.

mod access;
mod clock;
mod race;
mod recent;
mod shadow;
mod space;
mod sync;

use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use clock::{Activity, Clock, Unfinished};
pub use race::{Cause, Party, Place, Race, Role};
use space::{Region, Space};
use sync::{Effect, Instance, Message};

use crate::event::{
    Channel, Completion, Event, Extent, Key, Queue, Rank, Scope, Site, Team, Token,
};

/// What the checker knows of one rank.
#[derive(Debug, Default)]
struct Node {
    /// The number of its job, once it has joined one.
    job: Option<u16>,
    clock: Clock,
    sites: Vec<Rc<Site>>,
    /// For each site, its latest loads or stores. Those of one moment share a record, so that the
    /// shadow can merge those that touch.
    latest: Vec<Option<Rc<Activity>>>,
    space: Space,
    /// What happens when it observes each token.
    tokens: FxHashMap<Token, Vec<Effect>>,
    /// The operations that a flush would complete, by their targets.
    unflushed: FxHashMap<Scope, FxHashMap<Rank, Unfinished>>,
    /// The operations that keep their order.
    queues: FxHashMap<Queue, Unfinished>,
    /// The operation that its last event has started, which it may still refuse.
    in_doubt: Option<Rc<Activity>>,
    /// The latest operation of each call.
    calls: FxHashMap<u64, Weak<Activity>>,
    /// The operation that has the payload of its next message.
    payload: Weak<Activity>,
    /// What each peer knew when it last handled a message of this rank's.
    handled: FxHashMap<Rank, Clock>,
}

/// The sites of a race, in the order of their addresses.
type Pair = [(*const Site, Role); 2];

/// A race, unless one of its operations is refused.
#[derive(Debug)]
struct Finding {
    race: Race,
    pair: Pair,
    activities: [Rc<Activity>; 2],
}

/// Takes the events of a job in the order of the stream, and finds the races among them.
#[derive(Debug, Default)]
pub struct Checker {
    nodes: Vec<Node>,
    sites: FxHashSet<Rc<Site>>,
    /// The messages that have not been matched, by job, sender and receiver. No queue is empty.
    messages: FxHashMap<(Option<u16>, Rank, Rank, Channel), VecDeque<Message>>,
    /// The collectives that some member has yet to enter, by job. No queue is empty.
    collectives: FxHashMap<(Option<u16>, Team), VecDeque<Instance>>,
    /// The pairs of sites that have been found to race.
    known: FxHashSet<Pair>,
    found: Vec<Finding>,
}

impl Checker {
    /// A checker for a job of so many ranks.
    pub fn new(ranks: u32) -> Self {
        Self { nodes: (0..ranks).map(|_| Node::default()).collect(), ..Self::default() }
    }

    /// How many ranks have recorded anything.
    pub fn joined(&self) -> usize {
        self.nodes.iter().filter(|node| node.job.is_some()).count()
    }

    /// Takes an event, and gives the races that it shows. Two sites are given only once.
    ///
    /// # Panics
    ///
    /// `rank` is outside the job, or the event names a site that the rank has not announced.
    pub fn take(&mut self, rank: Rank, event: Event) -> Vec<Race> {
        let node = &mut self.nodes[rank as usize];
        if let Some(operation) = node.in_doubt.take() {
            operation.is_refused.set(Some(matches!(event, Event::Fail(_))));
        }
        match event {
            Event::Join(job) => {
                (node.job, node.space) = (Some(job), Space::default());
                node.tokens.clear();
                node.clock.release(rank);
            }
            Event::Site(site) => {
                let site = self.sites.get(&site).cloned().unwrap_or_else(|| Rc::new(site));
                self.sites.insert(site.clone());
                node.sites.push(site);
                node.latest.push(None);
            }
            Event::Open(key, extent, site) => {
                let site = node.sites[site as usize].clone();
                let (objects, viewers) = Default::default();
                node.space.regions.insert(key, Region { extent, site, objects, viewers });
            }
            Event::Close(key) => {
                for ((viewer, start), len) in
                    node.space.close(key).into_iter().flat_map(|it| it.viewers)
                {
                    self.node(viewer).space.views.remove(start..start + len);
                }
            }
            Event::Map(extent, owner, key) => self.map(rank, extent, owner, key),
            Event::Accesses(accesses) => self.load_and_store(rank, &accesses),
            Event::Start(operation) => self.start(rank, &operation),
            Event::Return(call, completion) => {
                let operation = node.calls.remove(&call).unwrap_or_default();
                self.apply(rank, Effect::Complete(operation, completion));
            }
            Event::Fail(call) => {
                let now = node.clock.now(rank);
                let operation = node.calls.remove(&call).and_then(|it| it.upgrade());
                operation.inspect(|operation| operation.end(Completion::Remote, now));
            }
            Event::Flush(scope, target, completion, token) => {
                self.flush(rank, (scope, target), completion, token);
            }
            Event::Observe(token) => {
                for effect in node.tokens.remove(&token).unwrap_or_default() {
                    self.apply(rank, effect);
                }
            }
            Event::Forget(token) => _ = node.tokens.remove(&token),
            Event::Link(from, to) => {
                let effects = node.tokens.get(&from).cloned().unwrap_or_default();
                node.tokens.entry(to).or_default().extend(effects);
            }
            Event::Release(object, landing) => self.release(rank, object, landing),
            Event::Acquire(object, token) => self.schedule(rank, token, Effect::Acquire(object)),
            Event::Send(to, channel, token) => self.send(rank, to, channel, token),
            Event::Receive(from, channel, delivery) => self.receive(rank, from, channel, delivery),
            Event::Cancel(to, channel) => _ = self.next_message(rank, to, channel),
            Event::Handled(origin) => {
                let known = node.clock.release(rank);
                self.node(origin).handled.insert(rank, known);
            }
            Event::Enter(collective, token) => self.enter(rank, collective, token),
        }
        if self.found.is_empty() {
            return Vec::new();
        }
        self.settle(|it| it.activities.iter().all(|it| it.is_refused.get().is_some()))
    }

    /// Gives the races of operations that were their ranks' last events.
    pub fn finish(&mut self) -> Vec<Race> {
        self.settle(|_| true)
    }

    /// Takes out some findings, and gives those that are races.
    fn settle(&mut self, is_due: impl Fn(&Finding) -> bool) -> Vec<Race> {
        let mut races = Vec::new();
        for Finding { race, pair, activities } in self.found.extract_if(.., |it| is_due(it)) {
            match activities.iter().any(|it| it.is_refused.get() == Some(true)) {
                true => _ = self.known.remove(&pair),
                false => races.push(race),
            }
        }
        races
    }

    fn node(&mut self, rank: Rank) -> &mut Node {
        &mut self.nodes[rank as usize]
    }

    fn map(&mut self, rank: Rank, extent: Extent, owner: Rank, key: Key) {
        let Some(region) = self.node(owner).space.regions.get_mut(&key) else { return };
        if owner != rank && extent.len > 0 {
            region.viewers.insert((rank, extent.address), extent.len);
            let distance = region.extent.address.wrapping_sub(extent.address);
            self.node(rank).space.views.insert(extent.range(), (owner, distance));
        }
    }
}
