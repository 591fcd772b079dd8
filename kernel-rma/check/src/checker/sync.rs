//! The events that order: completion, locks, messages and collectives.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::Checker;
use super::clock::{Activity, Clock, Signal};
use crate::event::{Awaits, Channel, Collective, Completion, Delivery, Object, Rank, Scope, Token};

/// Something that a rank learns.
#[derive(Clone, Debug)]
pub(super) enum Effect {
    /// One of its operations has come this far.
    Complete(Weak<Activity>, Completion),
    /// This peer, or every peer, has run the handlers of its messages.
    Handled(Option<Rank>),
    /// All that has been left at an object.
    Acquire(Object),
    /// All that a message's sender knew.
    Receive(Message),
    /// All that the receiver of a synchronous message knew.
    Matched(Rc<RefCell<Clock>>),
    /// All that those members knew as they entered a collective.
    Leave(Instance, Awaits),
}

/// A message on its way.
#[derive(Clone, Debug)]
pub(super) struct Message {
    known: Clock,
    /// The operation that reads its payload. A rank that has the message knows that to be over.
    payload: Weak<Activity>,
    /// For a synchronous send, where its receiver leaves its clock.
    reply: Option<Rc<RefCell<Clock>>>,
}

/// One collective.
pub(super) type Instance = Rc<RefCell<Entries>>;

/// What the members of a collective knew as they entered it.
#[derive(Debug, Default)]
pub(super) struct Entries {
    each: Vec<Option<Clock>>,
    all: Clock,
    count: usize,
}

impl Checker {
    /// Has an effect now, or when `rank` observes the token.
    pub(super) fn schedule(&mut self, rank: Rank, token: Option<Token>, effect: Effect) {
        match token {
            Some(token) => self.node(rank).tokens.entry(token).or_default().push(effect),
            None => self.apply(rank, effect),
        }
    }

    pub(super) fn apply(&mut self, rank: Rank, effect: Effect) {
        let node = self.node(rank);
        match effect {
            Effect::Complete(operation, completion) => {
                operation.upgrade().inspect(|operation| self.complete(rank, operation, completion));
            }
            Effect::Handled(Some(peer)) => {
                node.handled.remove(&peer).inspect(|known| node.clock.join(known));
            }
            Effect::Handled(None) => {
                node.handled.drain().for_each(|(_, known)| node.clock.join(&known));
            }
            Effect::Acquire(object) => {
                let mut clock = std::mem::take(&mut node.clock);
                self.signal(object).into_iter().for_each(|signal| signal.acquire(rank, &mut clock));
                self.node(rank).clock = clock;
            }
            Effect::Receive(Message { known, payload, .. }) => {
                node.clock.join(&known);
                payload.upgrade().inspect(|it| it.end(Completion::Local, node.clock.now(rank)));
            }
            Effect::Matched(reply) => node.clock.join(&reply.borrow()),
            Effect::Leave(instance, awaits) => {
                let Entries { each, all, .. } = &*instance.borrow();
                let members = match awaits {
                    Awaits::All => return node.clock.join(all),
                    Awaits::Root(root) => root as usize..root as usize + 1,
                    Awaits::Below(index) => 0..index as usize,
                };
                let entered = each.get(members).into_iter().flatten().flatten();
                entered.for_each(|known| node.clock.join(known));
            }
        }
    }

    fn complete(&mut self, rank: Rank, operation: &Activity, completion: Completion) {
        let completion = if operation.fetches { Completion::Remote } else { completion };
        let node = self.node(rank);
        let now = node.clock.now(rank);
        if let Some(queue) = operation.queue.and_then(|it| node.queues.get_mut(&it))
            && completion == Completion::Remote
            && !operation.is_settled()
        {
            queue.take_before(operation).iter().for_each(|it| it.end(Completion::Remote, now));
        }
        operation.end(completion, now);
        if let Some((owner, start, end)) = operation.polls.take() {
            self.take_signals(rank, (owner, start..end), false);
        }
    }

    pub(super) fn flush(
        &mut self,
        rank: Rank,
        (scope, target): (Scope, Option<Rank>),
        completion: Completion,
        token: Option<Token>,
    ) {
        let mut lists = self.node(rank).unflushed.remove(&scope).unwrap_or_default();
        let covered: Vec<Rank> =
            target.map_or_else(|| lists.keys().copied().collect(), |it| vec![it]);
        for peer in covered {
            let Some(list) = lists.get_mut(&peer) else { continue };
            if token.is_some() {
                // They stay, since the program may never observe the token.
                list.all()
                    .for_each(|it| self.schedule(rank, token, Effect::Complete(it, completion)));
            } else {
                list.take(completion).iter().for_each(|it| self.complete(rank, it, completion));
                if completion == Completion::Remote {
                    lists.remove(&peer);
                }
            }
        }
        if !lists.is_empty() {
            self.node(rank).unflushed.insert(scope, lists);
        }
        if matches!((scope, completion), (Scope::Context(_), Completion::Remote)) {
            self.schedule(rank, token, Effect::Handled(target));
        }
    }

    fn signal(&mut self, Object { home, key, number }: Object) -> Option<&mut Signal> {
        let region = self.nodes.get_mut(home as usize)?.space.regions.get_mut(&key)?;
        Some(region.objects.entry(number).or_default())
    }

    pub(super) fn release(&mut self, rank: Rank, object: Object, landing: Option<Scope>) {
        let node = self.node(rank);
        let list = landing.and_then(|scope| node.unflushed.get_mut(&scope)?.remove(&object.home));
        let known = node.clock.release(rank);
        if let Some(signal) = self.signal(object) {
            signal.clock.join(&known);
            let landed = list.unwrap_or_default().take(Completion::Remote);
            landed.iter().for_each(|operation| signal.landed.push(operation));
        }
    }

    pub(super) fn send(&mut self, rank: Rank, to: Rank, channel: Channel, token: Option<Token>) {
        let node = self.node(rank);
        let (known, payload) = (node.clock.release(rank), std::mem::take(&mut node.payload));
        let (job, reply) = (node.job, token.map(|_| Rc::<RefCell<Clock>>::default()));
        reply.iter().for_each(|reply| self.schedule(rank, token, Effect::Matched(reply.clone())));
        let queue = self.messages.entry((job, rank, to, channel)).or_default();
        queue.push_back(Message { known, payload, reply });
    }

    /// Takes the oldest message of a channel.
    pub(super) fn next_message(
        &mut self,
        from: Rank,
        to: Rank,
        channel: Channel,
    ) -> Option<Message> {
        let key = (self.nodes.get(to as usize)?.job, from, to, channel);
        let queue = self.messages.get_mut(&key)?;
        let message = queue.pop_front();
        if queue.is_empty() {
            self.messages.remove(&key);
        }
        message
    }

    pub(super) fn receive(&mut self, rank: Rank, from: Rank, channel: Channel, delivery: Delivery) {
        let Some(message) = self.next_message(from, rank, channel) else { return };
        if let Some(reply) = &message.reply {
            reply.replace(self.node(rank).clock.release(rank));
        }
        match delivery {
            Delivery::Now => return self.apply(rank, Effect::Receive(message)),
            Delivery::With(token) => {
                return self.schedule(rank, Some(token), Effect::Receive(message));
            }
            Delivery::Probed => self.node(rank).clock.join(&message.known),
            Delivery::Reserved => {}
        }
        let job = self.node(rank).job;
        self.messages.entry((job, from, rank, channel)).or_default().push_front(message);
    }

    pub(super) fn enter(&mut self, rank: Rank, collective: Collective, token: Token) {
        let Collective { team, size, index, awaits } = collective;
        let node = self.node(rank);
        let (key, known, index) = ((node.job, team), node.clock.release(rank), index as usize);
        let queue = self.collectives.entry(key).or_default();
        // A member has entered the instances at the front of the queue, and none behind them.
        let place =
            queue.partition_point(|it| matches!(it.borrow().each.get(index), Some(Some(_))));
        if place == queue.len() {
            queue.push_back(Instance::default());
        }
        let instance = queue[place].clone();
        let mut entries = instance.borrow_mut();
        let len = entries.each.len().max(size as usize);
        entries.each.resize(len, None);
        entries.all.join(&known);
        (entries.each[index], entries.count) = (Some(known), entries.count + 1);
        if entries.count == len {
            queue.remove(place);
        }
        if queue.is_empty() {
            self.collectives.remove(&key);
        }
        drop(entries);
        self.schedule(rank, Some(token), Effect::Leave(instance, awaits));
    }
}
