//! A job for one check: two contexts under test, and a third for barriers.
//!
//! ```text
//! barrier    every node -> rank 0    on `Request`
//!            rank 0 -> every node    on `Reply`
//! ```

use core::time::Duration;

use super::message::{Message, pump};
use super::{Failure, Outcome, Verdict};
use crate::{Channel, ContextSet, Device, Endpoint, Environment, Options, Queue, Rank};

/// How long any wait may take. A correct back end comes nowhere near it, even on a crowded machine.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// The contexts under test.
pub(super) const CONTEXTS: u8 = 2;
/// The back end's own ring size.
pub(super) const ROOMY: Options = Options::new().contexts(CONTEXTS + 1).regions(4);
/// The smallest rings.
pub(super) const TIGHT: Options = ROOMY.ring_slots(2);

/// A device, and the ways to wait on it.
pub(super) struct Node<D: 'static> {
    pub(super) device: &'static D,
    pub(super) me: Rank,
    pub(super) nodes: u32,
}

impl<D> Clone for Node<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Node<D> {}

impl<D: Device> Node<D> {
    /// The rank that is `steps` after this one, counting round.
    pub(super) fn after(self, steps: u32) -> Rank {
        Rank((self.me.0 + steps) % self.nodes)
    }

    /// The rank that is `steps` before this one, counting round.
    pub(super) fn before(self, steps: u32) -> Rank {
        self.after(self.nodes - steps % self.nodes)
    }

    /// Sleeps until `step` is done. It does all that it can each time, and only the device's own
    /// wake-ups end a sleep, so one that is lost fails the check.
    #[track_caller]
    pub(super) fn until(
        self,
        expected: &'static str,
        mut step: impl FnMut() -> Outcome<bool>,
    ) -> Outcome<()> {
        let deadline = self.device.now().after(PATIENCE);
        while !step()? {
            self.device.relax();
            let watch = self.device.watch(ContextSet::ALL);
            if step()? {
                break;
            }
            require!(self.device.fault().is_none(), "the device does not fault");
            self.device.idle(ContextSet::ALL, watch, deadline);
            require!(self.device.now() < deadline, expected);
        }
        Ok(())
    }

    /// Asks again and again for something that wakes nobody.
    #[track_caller]
    pub(super) fn poll(self, expected: &'static str, done: impl Fn() -> bool) -> Outcome<()> {
        let deadline = self.device.now().after(PATIENCE);
        while !done() {
            require!(self.device.now() < deadline, expected);
            self.pause(Duration::from_micros(100));
        }
        Ok(())
    }

    /// Lets time pass.
    pub(super) fn pause(self, span: Duration) {
        let end = self.device.now().after(span);
        while self.device.now() < end {
            self.device.relax();
            self.device.idle(ContextSet::ALL, self.device.watch(ContextSet::ALL), end);
        }
    }

    #[track_caller]
    pub(super) fn send(self, queue: &mut D::Queue, message: Message) -> Outcome<()> {
        self.until("there is room to send", || message.offer(queue))
    }

    /// Sends messages `sent..total` to the next node, and takes all `total` from the previous one.
    #[track_caller]
    pub(super) fn stream(
        self,
        queue: &mut D::Queue,
        mut sent: u32,
        total: u32,
        message: impl Fn(Rank, Rank, u32) -> Message,
    ) -> Outcome<()> {
        let (mut taken, next, previous) = (0, self.after(1), self.before(1));
        self.until("every packet arrives", || {
            let out = pump(&mut sent, total, |n| message(self.me, next, n).offer(queue))?;
            Ok(pump(&mut taken, total, |n| message(previous, self.me, n).take(queue))? && out)
        })
    }

    /// Waits for the next packet on the message's channel, which must be this one.
    #[track_caller]
    pub(super) fn expect(self, queue: &mut D::Queue, message: Message) -> Outcome<()> {
        self.until("a packet arrives, and is pending", || message.take(queue))
    }
}

/// The context that lines the nodes up.
pub(super) struct Control<D: Device> {
    node: Node<D>,
    queue: D::Queue,
}

impl<D: Device> Control<D> {
    #[track_caller]
    pub(super) fn barrier(&mut self) -> Outcome<()> {
        self.sum(0).map(drop)
    }

    /// A barrier that adds up a number from each node.
    #[track_caller]
    pub(super) fn sum(&mut self, part: u64) -> Outcome<u64> {
        if self.node.me != Rank(0) {
            self.tell(Rank(0), Channel::Request, part)?;
            return self.hear(Channel::Reply);
        }
        let mut total = part;
        for _ in 1..self.node.nodes {
            total += self.hear(Channel::Request)?;
        }
        for rank in 1..self.node.nodes {
            self.tell(Rank(rank), Channel::Reply, total)?;
        }
        Ok(total)
    }

    #[track_caller]
    fn tell(&mut self, rank: Rank, channel: Channel, word: u64) -> Outcome<()> {
        let to: Endpoint = rank.context(CONTEXTS);
        let mut sent = || Ok(self.queue.send(to, channel, 0, |_| ([word, 0], 0)).is_ok());
        self.node.until("a barrier has room to send", &mut sent)
    }

    #[track_caller]
    fn hear(&mut self, channel: Channel) -> Outcome<u64> {
        let mut word = 0;
        self.node.until("every node reaches the barrier", || {
            Ok(self.queue.peek(channel).inspect(|packet| word = packet.header[0]).is_some())
        })?;
        self.queue.release(channel);
        Ok(word)
    }
}

/// One node's part in the job of a check.
pub(super) struct Rig<D: Device> {
    pub(super) node: Node<D>,
    pub(super) queues: [D::Queue; CONTEXTS as usize],
    pub(super) control: Control<D>,
}

impl<D: Device> Rig<D> {
    pub(super) fn open(env: &mut impl Environment<Device = D>, options: Options) -> Outcome<Self> {
        let device = env.open(options).or(Err(Failure::new("the device opens")))?;
        let device: &'static D = env.arena().place(device)?;
        let node = Node { device, me: device.rank(), nodes: device.topology().nodes() };
        let queue = |context| device.take_queue(context).ok_or(Failure::new("a queue is given"));
        let control = Control { node, queue: queue(CONTEXTS)? };
        Ok(Self { node, queues: [queue(0)?, queue(1)?], control })
    }

    /// Waits for the other nodes, checks that nothing has come unasked, and stops.
    pub(super) fn finish(mut self, verdict: Verdict) -> Outcome {
        self.control.barrier()?;
        require!(!self.queues.iter_mut().any(Queue::pending), "nothing is left over");
        self.stop().map(|()| verdict)
    }

    /// Stops without waiting for anyone.
    pub(super) fn stop(mut self) -> Outcome<()> {
        let Self { node, queues, control } = &mut self;
        node.until("the queues drain", || {
            Ok(queues.iter_mut().all(Queue::drained) && control.queue.drained())
        })?;
        require!(node.device.fault().is_none(), "the device does not fault");
        node.poll("the device becomes quiet", || node.device.stop())
    }
}

impl From<crate::OutOfMemory> for Failure {
    #[track_caller]
    fn from(_: crate::OutOfMemory) -> Self {
        Self::new("the arena has room for the check")
    }
}
