//! An ordered stream of records to each peer, over messages that may overtake one another, and the
//! watch that finds a peer lost.
//!
//! ```text
//! PING   ->   to a peer that has been silent for a quarter of the time-out
//!        <-   PONG; any message in its turn is a sign of life
//! BUSY   ->   before an `fi_write` or `fi_read`, unless an earlier one covers its time
//! ```
//!
//! A node watches the next rank, and every peer that it has exchanged a message with.
//!
//! A provider tells a target nothing of writes and reads, though it may serve them only when polled.
//! A `BUSY` therefore keeps the target from napping for as long as they are likely to take.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use kernel_rma_hal::Rank;
use zerocopy::{FromBytes, IntoBytes};

use crate::Loss;
use crate::ofi::{Address, Block, Completion, Endpoint, Frame, Rma};
use crate::sequence::Sequence;
use crate::wire::{Head, Record, kind};

/// A rate at which bytes move only if their target polls often. A slower link fills no buffer in a nap.
const BYTES_PER_MICROSECOND: usize = 1000;
/// How much longer a `BUSY` lasts than its first transfer, so that a series of them needs few.
const BUSY_MARGIN_MICROSECONDS: u32 = 4000;

pub(crate) struct Link {
    address: Address,
    key: u64,
    /// Frames that the provider has not taken. Records are added to the last.
    backlog: VecDeque<Frame>,
    sent: u32,
    received: Sequence<Frame>,
    /// How long it has been silent, if it is watched.
    silence: Option<Duration>,
    pinged: bool,
    /// When the last `BUSY` to it runs out.
    busy_until: Option<Instant>,
}

impl Link {
    pub(crate) fn new(address: Address, key: u64) -> Self {
        let (backlog, received) = (VecDeque::new(), Sequence::new());
        Self {
            address,
            key,
            backlog,
            sent: 0,
            received,
            silence: None,
            pinged: false,
            busy_until: None,
        }
    }
}

pub(crate) enum Arrival {
    Frame(Rank, Frame),
    /// The write or read with this number has landed.
    Rma(u32),
}

pub(crate) struct Links {
    me: Rank,
    links: Vec<Link>,
    /// The peers with a backlog.
    unsent: Vec<Rank>,
    /// Writes and reads that the provider has not taken.
    rmas: VecDeque<Rma>,
    completions: Vec<Completion>,
    /// Whether anything has been sent or has come since `idle_time`.
    active: bool,
    /// The time of the last traffic, or of the end of what is expected.
    active_until: Instant,
    /// The first failure.
    loss: Option<Loss>,
    pub(crate) endpoint: Endpoint,
}

impl Links {
    pub(crate) fn new(endpoint: Endpoint, me: Rank, mut links: Vec<Link>) -> Self {
        let next = (me.0 as usize + 1) % links.len();
        links[next].silence = (links.len() > 1).then_some(Duration::ZERO);
        let (unsent, rmas, completions, active, loss) = Default::default();
        let active_until = Instant::now();
        Self { me, links, unsent, rmas, completions, active, active_until, loss, endpoint }
    }

    /// The time since the last traffic.
    pub(crate) fn idle_time(&mut self) -> Duration {
        let now = Instant::now();
        if mem::take(&mut self.active) {
            self.active_until = self.active_until.max(now);
        }
        now.saturating_duration_since(self.active_until)
    }

    /// Counts the next microseconds as a time with traffic.
    pub(crate) fn expect_traffic(&mut self, microseconds: u32) {
        let end = Instant::now() + Duration::from_micros(microseconds.into());
        self.active_until = self.active_until.max(end);
    }

    #[cold]
    pub(crate) fn lose(&mut self, loss: Loss) {
        self.loss.get_or_insert(loss);
    }

    /// Room for the body of the next record to `peer`. It counts once it is [added](Self::add).
    pub(crate) fn room(&mut self, peer: Rank, bytes: usize) -> &mut [u8] {
        let blocks = Record::BLOCKS + Block::holding(bytes);
        let last = self.links[peer.0 as usize].backlog.back_mut();
        if last.is_none_or(|frame| frame.room().len() < blocks) {
            self.begin_frame(peer);
        }
        &mut self.last(peer).room()[Record::BLOCKS..].as_mut_bytes()[..bytes]
    }

    /// Adds `record`, with the first `len` bytes of the last [`room`](Self::room) as its body.
    #[inline]
    pub(crate) fn add(&mut self, peer: Rank, record: Record, len: usize) {
        let (frame, record) = (self.last(peer), Record { len: (len as u32).into(), ..record });
        frame.room()[..Record::BLOCKS].as_mut_bytes().copy_from_slice(record.as_bytes());
        frame.len += Record::BLOCKS + Block::holding(len);
    }

    /// Adds a record that goes out at the next flush.
    pub(crate) fn write(&mut self, peer: Rank, record: Record, body: &[u8]) {
        self.room(peer, body.len()).copy_from_slice(body);
        self.add(peer, record, body.len());
    }

    #[inline]
    fn last(&mut self, peer: Rank) -> &mut Frame {
        self.links[peer.0 as usize].backlog.back_mut().expect("`room` has begun a frame")
    }

    fn begin_frame(&mut self, peer: Rank) {
        if !self.links[peer.0 as usize].backlog.is_empty() {
            self.flush();
        }
        let (mut frame, link) = (self.endpoint.frame(), &mut self.links[peer.0 as usize]);
        let head =
            Head { key: link.key.into(), sender: self.me.0.into(), serial: link.sent.into() };
        frame.room()[..Head::BLOCKS].as_mut_bytes().copy_from_slice(head.as_bytes());
        frame.len = Head::BLOCKS;
        link.sent = link.sent.wrapping_add(1);
        link.silence.get_or_insert_default();
        self.active = true;
        if link.backlog.is_empty() {
            self.unsent.push(peer);
        }
        link.backlog.push_back(frame);
    }

    /// Has a write or read start at the next flush.
    pub(crate) fn start_rma(&mut self, rma: Rma) {
        let takes = u32::try_from(rma.len() / BYTES_PER_MICROSECOND).unwrap_or(u32::MAX);
        let (now, link) = (Instant::now(), &mut self.links[rma.peer.0 as usize]);
        let after = |microseconds: u32| Some(now + Duration::from_micros(microseconds.into()));
        if link.busy_until < after(takes) {
            let span = takes.saturating_add(BUSY_MARGIN_MICROSECONDS);
            link.busy_until = after(span);
            self.write(rma.peer, Record::new(kind::BUSY, 0, span), &[]);
            self.expect_traffic(span);
        }
        self.rmas.push_back(rma);
    }

    #[inline]
    pub(crate) fn has_unsent(&self) -> bool {
        !self.unsent.is_empty() || !self.rmas.is_empty()
    }

    /// Hands the provider all that it will take.
    pub(crate) fn flush(&mut self) {
        let Self { links, unsent, rmas, endpoint, loss, .. } = self;
        let mut lose = |peer, error| _ = loss.get_or_insert(Loss::of(peer, error));
        unsent.retain(|&peer| {
            let link = &mut links[peer.0 as usize];
            while let Some(frame) = link.backlog.pop_front() {
                match endpoint.send(frame, peer, link.address) {
                    Ok(None) => {}
                    Ok(Some(frame)) => {
                        link.backlog.push_front(frame);
                        return true;
                    }
                    Err(error) => lose(peer, error),
                }
            }
            false
        });
        for _ in 0..rmas.len() {
            let Some(rma) = rmas.pop_front() else { break };
            let peer = rma.peer;
            match endpoint.start_rma(rma, links[peer.0 as usize].address) {
                Ok(refused) => rmas.extend(refused),
                Err(error) => lose(peer, error),
            }
        }
    }

    /// Adds what has come to `arrivals`, and says whether the provider had anything to report.
    pub(crate) fn poll(&mut self, arrivals: &mut Vec<Arrival>) -> bool {
        let reported = self.endpoint.poll(&mut self.completions).unwrap_or_else(|loss| {
            self.lose(loss);
            false
        });
        let key = self.links[self.me.0 as usize].key;
        for completion in self.completions.drain(..) {
            match completion {
                Completion::Rma(rma) if rma.is_done() => arrivals.push(Arrival::Rma(rma.id)),
                Completion::Rma(rma) => self.rmas.push_back(rma),
                Completion::Received(frame) => match admit(&frame, key, &mut self.links) {
                    Some((peer, link, serial)) => {
                        link.received.add(serial, frame, |frame| {
                            (link.silence, link.pinged) = (Some(Duration::ZERO), false);
                            arrivals.push(Arrival::Frame(peer, frame));
                        });
                    }
                    None => self.endpoint.recycle(frame),
                },
            }
        }
        self.active |= reported;
        reported
    }

    /// Counts `elapsed` against every watched peer, and gives the first failure.
    pub(crate) fn check(&mut self, elapsed: Duration, timeout: Option<Duration>) -> Option<Loss> {
        let timeout = timeout.unwrap_or(Duration::MAX);
        for peer in (0..self.links.len() as u32).map(Rank) {
            let link = &mut self.links[peer.0 as usize];
            let Some(silence) = &mut link.silence else { continue };
            *silence += elapsed;
            if *silence >= timeout {
                self.lose(Loss::of(peer, format_args!("it has not answered for {timeout:?}")));
            } else if *silence >= timeout / 4 && !mem::replace(&mut link.pinged, true) {
                self.write(peer, Record::new(kind::PING, 0, 0), &[]);
            }
        }
        self.loss.take()
    }
}

/// The sender and serial of a frame, unless it is a stray from outside the job.
fn admit<'a>(frame: &Frame, key: u64, links: &'a mut [Link]) -> Option<(Rank, &'a mut Link, u32)> {
    let (head, _) = Head::read_from_prefix(frame.message().as_bytes()).ok()?;
    let link = links.get_mut(head.sender.get() as usize).filter(|_| head.key == key)?;
    Some((Rank(head.sender.get()), link, head.serial.get()))
}
