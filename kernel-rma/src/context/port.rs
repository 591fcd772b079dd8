//! The view of a context that starts operations.

use core::time::Duration;

use super::advance::{Mode, Optional};
use super::barrier::Barrier;
use super::fence::Fences;
use super::handles::Handles;
use super::late::Held;
use super::note::NotedWait;
use super::operations::Operations;
use super::receive::Receives;
use super::service::Services;
use super::wire::{Head, Incoming, PREFIX, Token, padded};
use super::{Pending, Rest, Sizes};
use crate::hal::{Channel, Device, Full, LockWait, Queue, Route, SharedLocks};
use crate::region::Exposed;
use crate::{Arena, Endpoint, Error, ErrorKind, Node, Rank, Result};

/// What every device's packets hold.
const LEAST_PAYLOAD: usize = 512;

/// Starts operations, and cannot advance. A [`Context`](super::Context) dereferences to its port,
/// and handlers, callbacks and posted work are lent it.
///
/// No call blocks. Where a ring or table is full the answer is [`ErrorKind::Again`] and nothing has
/// been done. Any other error from a call also means that nothing was done; what only the target can
/// find out arrives later, through a [`Handle`](super::Handle) or a fence.
pub struct Port<D: Device> {
    pub(crate) queue: D::Queue,
    pub(super) node: &'static Node<D>,
    pub(super) endpoint: Endpoint,
    /// Zero after shutdown.
    nodes: u32,
    pub(super) contexts: u8,
    pub(super) dispatch_ids: usize,
    pub(super) pending_work: Pending,
    /// Whether the pending work has gained something since `advance` last looked. Never if it is empty.
    pub(super) fresh: bool,
    pub(super) mode: Mode,
    /// Where the next advance starts among the sources of work.
    pub(super) first_source: u8,
    pub(super) rest: Rest,
    pub(super) timeout: Option<Duration>,
    pub(super) operations: Operations,
    pub(super) handles: Handles<D>,
    pub(super) fences: Fences,
    pub(super) receives: Receives,
    pub(super) barrier: Barrier,
    pub(super) services: Services<D>,
    pub(super) optional: Optional<D>,
    /// A reply that found no room. No request or message is taken until it has gone.
    deferred_reply: Option<(Endpoint, Head)>,
    /// How many bytes have been sent for the get at the head of the request ring.
    pub(super) served: usize,
    refusals: u64,
    pub(super) noted_wait: NotedWait,
    /// The lock that the present round's note is to name.
    pub(crate) noted_lock: Option<LockWait>,
    /// The locks that this node shared when it wrote its last note.
    pub(crate) noted_shares: SharedLocks,
    /// One entry for each slot in flight under the fault `late-buffers`, and otherwise none.
    pub(super) held: &'static mut [Held],
    /// How many blocking calls have had to wait, and whether one of them is advancing right now.
    pub(super) waits: u32,
    pub(super) blocked: bool,
    /// Whether one thread of the program may work while another waits.
    pub(super) threaded: bool,
}

impl<D: Device> Port<D> {
    pub(super) fn new(
        node: &'static Node<D>,
        id: u8,
        sizes: Sizes,
        arena: &mut Arena,
    ) -> Result<Self> {
        let (contexts, endpoint) = (node.device().limits().contexts, node.rank().context(id));
        if id >= contexts {
            return Err(ErrorKind::NoSuchContext.at(node.rank()));
        }
        let operations = Operations::new(sizes.operations, sizes.receives, arena)?;
        let handles = Handles::new(sizes.handles, endpoint, node.device().job(), arena)?;
        let receives = Receives::new(sizes.receives, arena)?;
        let held = match node.device().late_buffers() {
            true => arena.slice(sizes.operations, |_| Held::default())?,
            false => &mut [],
        };
        // Last, since a queue that has been taken cannot be given back.
        let Some(queue) = node.device().take_queue(id) else { return Err(ErrorKind::Busy.into()) };
        Ok(Self {
            operations,
            handles,
            receives,
            queue,
            node,
            endpoint,
            nodes: node.nodes(),
            contexts,
            dispatch_ids: sizes.handlers,
            pending_work: Pending::empty(),
            fresh: false,
            mode: Mode::PLAIN,
            first_source: 0,
            rest: Rest::Sleep,
            timeout: None,
            fences: Fences::new(),
            barrier: Barrier::new(),
            services: Services::new(),
            optional: Optional::NONE,
            deferred_reply: None,
            served: 0,
            refusals: 0,
            noted_wait: NotedWait::None,
            noted_lock: None,
            noted_shares: SharedLocks::default(),
            held,
            waits: 0,
            blocked: false,
            threaded: false,
        })
    }

    /// The node that this context belongs to.
    #[inline]
    pub fn node(&self) -> &'static Node<D> {
        self.node
    }

    /// This context's own address.
    #[inline]
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint
    }

    /// The most bytes of a message's header, of an immediate put, and of an immediate message's
    /// header and payload together. It is at least 496.
    #[inline]
    pub fn immediate_limit(&self) -> usize {
        self.packet_limit() - PREFIX
    }

    /// Whether `bytes` pass the immediate limit. A small constant needs no look at the device.
    #[inline]
    pub(super) fn is_too_long(&self, bytes: usize) -> bool {
        bytes > LEAST_PAYLOAD - PREFIX && bytes > self.immediate_limit()
    }

    /// Gives each wait on this context a deadline, this long after it starts. At first there is none.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Says that one thread of the program may hold a window's lock while another waits on this
    /// context. Such a wait is then not taken for a sign that the job is deadlocked.
    pub fn set_threaded(&mut self) {
        self.threaded = true;
    }

    /// How many packets this context has refused or found malformed.
    pub fn refusals(&self) -> u64 {
        self.refusals
    }

    #[inline]
    pub(crate) fn packet_limit(&self) -> usize {
        self.node.device().limits().payload
    }

    #[inline]
    pub(crate) fn route(&self, peer: Rank) -> Route {
        self.node.device().route(peer)
    }

    /// Whether this node can load and store memory of `peer`.
    #[inline]
    pub(crate) fn is_direct(&self, peer: Rank) -> bool {
        self.route(peer).contains(Route::DIRECT)
    }

    #[inline]
    pub(crate) fn check(&self, endpoint: Endpoint) -> Result {
        if endpoint.rank.0 < self.nodes && endpoint.context < self.contexts {
            return Ok(());
        }
        core::hint::cold_path();
        Err(self.no_such(endpoint.rank))
    }

    #[inline(always)]
    fn no_such(&self, rank: Rank) -> Error {
        match self.nodes {
            0 => ErrorKind::ShutDown.into(),
            nodes if rank.0 >= nodes => ErrorKind::NoSuchNode.at(rank),
            _ => ErrorKind::NoSuchContext.at(rank),
        }
    }

    /// Makes every later operation fail, at no cost to those before.
    pub(super) fn retire(&mut self) {
        self.nodes = 0;
    }

    /// Sends a packet to a checked endpoint, as [`Queue::send`] does.
    #[inline(always)]
    pub(crate) fn emit(
        &mut self,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Head, usize),
    ) -> Result {
        #[cfg(feature = "inspect")]
        let recorder = self.recorder();
        #[cfg(checked)]
        let from = self.endpoint;
        let sent = self.queue.send(to, channel, room, move |payload| {
            let (head, len) = fill(payload);
            note!(super::race::sending(from, to, channel, head));
            #[cfg(feature = "inspect")]
            if head.kind != super::wire::kind::DATA {
                recorder.sent(to, head);
            }
            (head.encode(), len)
        });
        sent.map_err(|Full| again(to))
    }

    /// Sends a packet whose payload is `prefix` and then, aligned, `data`. One copy of this serves
    /// all of the context's protocols, where each use of [`emit`](Self::emit) is a copy of its own.
    #[inline(never)]
    pub(super) fn send_packet(
        &mut self,
        to: Endpoint,
        channel: Channel,
        head: Head,
        prefix: &[u8],
        data: Data<'_>,
    ) -> Result {
        let (start, len) = (padded(prefix.len()), data.len());
        self.emit(to, channel, start + len, |payload| {
            if start > 0 {
                payload[..prefix.len()].copy_from_slice(prefix);
            }
            match data {
                _ if len == 0 => {}
                Data::Bytes(bytes) => payload[start..].copy_from_slice(bytes),
                Data::Memory(memory) => memory.read(&mut payload[start..]),
            }
            (head, start + len)
        })
    }

    /// Sends a packet with no payload.
    #[inline(never)]
    pub(crate) fn signal(&mut self, to: Endpoint, channel: Channel, head: Head) -> Result {
        self.send_packet(to, channel, head, &[], Data::NONE)
    }

    /// Replies to the request or message that is being taken. If the ring is full it keeps the reply
    /// and sends it later, so this cannot fail.
    pub(crate) fn reply(&mut self, to: Endpoint, head: Head) {
        debug_assert!(self.deferred_reply.is_none());
        if self.signal(to, Channel::Reply, head).is_err() {
            self.deferred_reply = Some((to, head));
            self.keep(Pending::DEFERRED_REPLY, true);
        }
    }

    /// Acknowledges a finished request or message, if it failed or its origin waits for an answer.
    #[inline(never)]
    pub(crate) fn answer(&mut self, packet: &Incoming<'_>, outcome: Result<u64, ErrorKind>) {
        if let Err(kind) = outcome {
            self.note_refusal(packet.from, kind);
        }
        if outcome.is_err() || packet.head.token != Token::NONE {
            self.reply(packet.from, Head::ack(packet.head.token, outcome));
        }
    }

    /// Answers one packet of an operation that has several: if it failed, or if it is the last.
    #[inline]
    pub(crate) fn answer_part(
        &mut self,
        packet: &Incoming<'_>,
        outcome: Result<(), ErrorKind>,
        last: bool,
    ) {
        match outcome {
            _ if last => self.answer(packet, outcome.map(|()| 0)),
            Err(kind) => {
                self.note_refusal(packet.from, kind);
                self.reply(packet.from, Head::nack(packet.head.token, kind));
            }
            Ok(()) => {}
        }
    }

    #[inline]
    pub(super) fn can_reply(&self) -> bool {
        self.deferred_reply.is_none()
    }

    pub(super) fn send_deferred_reply(&mut self) -> usize {
        let sent = self
            .deferred_reply
            .is_some_and(|(to, head)| self.signal(to, Channel::Reply, head).is_ok());
        self.deferred_reply.take_if(|_| sent);
        self.keep(Pending::DEFERRED_REPLY, self.deferred_reply.is_some());
        sent.into()
    }

    #[cold]
    #[cfg_attr(not(any(feature = "defmt", feature = "inspect")), expect(unused_variables))]
    pub(crate) fn note_refusal(&mut self, from: Endpoint, kind: ErrorKind) {
        self.refusals += 1;
        #[cfg(feature = "inspect")]
        self.recorder().refused(from, kind);
        #[cfg(feature = "defmt")]
        defmt::debug!("refused a packet from {}: {}", from, kind);
    }

    /// Puts something new among the pending work.
    #[inline]
    pub(crate) fn schedule(&mut self, item: Pending) {
        self.pending_work |= item;
        self.fresh = true;
    }

    /// Says whether something that has had its turn stays among the pending work.
    #[inline]
    pub(super) fn keep(&mut self, item: Pending, stays: bool) {
        self.pending_work.set(item, stays);
    }

    /// Says that the context waits for something that may not wake it.
    #[inline]
    pub(crate) fn rest_at_most(&mut self, rest: Rest) {
        self.rest = self.rest.min(rest);
    }
}

/// The data of a packet.
#[derive(Clone, Copy)]
pub(super) enum Data<'a> {
    Bytes(&'a [u8]),
    Memory(Exposed<'a>),
}

impl Data<'_> {
    pub(super) const NONE: Self = Self::Bytes(&[]);

    #[inline]
    pub(super) fn len(self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Memory(memory) => memory.len(),
        }
    }
}

/// Back-pressure on the way to `peer`.
#[inline]
pub(crate) fn again(peer: Endpoint) -> Error {
    ErrorKind::Again.at(peer.rank)
}
