//! A model of the NIUs and the network between them, which delays and reorders all that the manuals
//! allow, and panics at a request that they forbid.
//!
//! A request waits to be accepted, reads its source a few lines at a time and in any order, travels,
//! writes its destination likewise, and is answered. Each stage takes a random time, now and then a
//! long one. Only guarantees 1 and 4 of `Ordering.md` keep two requests in order. A multicast
//! is a write to each of its tiles.

use std::ops::Range;

use fastrand::Rng;
use kernel_rma_blackhole::Coordinates;

use super::l1::L1;

pub(crate) const REGISTERS: Range<u32> = 0xffb2_0000..0xffb2_2000;
const COUNTERS: Range<u32> = 0xffb2_0240..0xffb2_0280;
const CMD_CTRL: usize = 0x40 / 4;
/// The bits of `NOC_CTRL` for a posted multicast that reserves its path, on a channel for multicasts.
const MULTICAST: u32 = 0x81a2;

/// A way in which a chip can break its manual, for tests that the checks notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Defect {
    /// A request is counted as answered when it sets out.
    EarlyAnswers,
    /// Reading a store back does not wait for it to reach L1.
    NoReadBack,
    /// A fence leaves the L0 cache as it is.
    NoFlush,
}

/// Nanoseconds until something happens.
pub(crate) fn delay(rng: &mut Rng) -> u64 {
    if rng.u8(..16) == 0 { rng.u64(..40_000) } else { rng.u64(..600) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Increment(u32),
    Write,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Queued,
    Reading,
    Writing,
    Answering,
}

#[derive(Clone)]
struct Request {
    origin: usize,
    initiator: usize,
    kind: Kind,
    /// The other tile.
    peer: usize,
    is_multicast: bool,
    /// The static virtual channel, if it names one.
    channel: Option<u32>,
    /// The transaction ID, unless it is posted.
    id: Option<usize>,
    source: u32,
    destination: u32,
    data: Vec<u8>,
    /// The parts of `data` that the present stage has yet to move.
    lines: Vec<Range<usize>>,
    stage: Stage,
    due: u64,
}

impl Request {
    fn must_follow(&self, earlier: &Self) -> bool {
        if earlier.origin != self.origin {
            return false;
        }
        if self.stage == Stage::Queued {
            return earlier.stage == Stage::Queued;
        }
        let end = |request: &Self| request.destination + request.data.len() as u32;
        let overlaps = self.destination < end(earlier) && earlier.destination < end(self);
        (earlier.kind, earlier.peer, earlier.channel) == (Kind::Write, self.peer, self.channel)
            && self.channel.is_some()
            && earlier.stage < Stage::Answering
            && (self.kind == Kind::Read || self.kind == Kind::Write && overlaps)
    }

    fn shuffle_lines(&mut self, rng: &mut Rng) {
        let (skew, len) = (self.destination as usize % 16, self.data.len());
        let line = |start: usize| start.saturating_sub(skew)..len.min(start + 16 - skew);
        self.lines = (0..skew + len).step_by(16).map(line).collect();
        rng.shuffle(&mut self.lines);
    }
}

#[derive(Default)]
struct Niu {
    initiators: [[u32; CMD_CTRL + 1]; 4],
    outstanding: [u8; 16],
}

pub(crate) struct Noc {
    nius: Vec<Niu>,
    coordinates: Vec<u32>,
    /// Oldest first.
    requests: Vec<Request>,
    rng: Rng,
    defect: Option<Defect>,
    /// How many requests have landed before an earlier one between the same tiles.
    pub(crate) overtaken: u64,
    /// The most that any counter has held.
    pub(crate) most_outstanding: u8,
    pub(crate) multicasts: u64,
}

impl Noc {
    pub(crate) fn new(coordinates: Vec<u32>, rng: Rng, defect: Option<Defect>) -> Self {
        let nius = coordinates.iter().map(|_| Niu::default()).collect();
        Self {
            nius,
            coordinates,
            requests: Vec::new(),
            rng,
            defect,
            overtaken: 0,
            most_outstanding: 0,
            multicasts: 0,
        }
    }

    pub(crate) fn load(&self, tile: usize, address: u32) -> u32 {
        let niu = &self.nius[tile];
        if COUNTERS.contains(&address) {
            return niu.outstanding[(address - COUNTERS.start) as usize / 4].into();
        }
        let offset = (address - REGISTERS.start) as usize;
        niu.initiators[offset / 0x800][offset % 0x800 / 4]
    }

    pub(crate) fn store(&mut self, tile: usize, address: u32, value: u32, now: u64) {
        let offset = (address - REGISTERS.start) as usize;
        let (initiator, register) = (offset / 0x800, offset % 0x800 / 4);
        let registers = &mut self.nius[tile].initiators[initiator];
        assert_eq!(registers[CMD_CTRL], 0, "a field of a busy initiator is written");
        registers[register] = value;
        if register == CMD_CTRL {
            self.start(tile, initiator, now);
        }
    }

    fn index_of(&self, tile: u32) -> usize {
        self.coordinates.iter().position(|&known| known == tile).expect("a tile of the job")
    }

    /// The tiles that a multicast from `origin` reaches.
    fn rectangle(&self, origin: usize, corners: u32) -> Vec<usize> {
        let [(left, top), (right, bottom)] =
            [corners >> 12, corners & 0xfff].map(|corner| Coordinates(corner as u16).xy());
        let is_inside = |(x, y)| (left..=right).contains(&x) && (top..=bottom).contains(&y);
        let tiles = Coordinates::all().filter(|tile| is_inside(tile.xy()));
        tiles.map(|tile| self.index_of(tile.0.into())).filter(|&tile| tile != origin).collect()
    }

    fn start(&mut self, origin: usize, initiator: usize, now: u64) {
        let [
            target,
            target_mid,
            target_tile,
            back,
            back_mid,
            back_tile,
            tag,
            control,
            len,
            _,
            operand,
            ..,
        ] = self.nius[origin].initiators[initiator];
        assert_eq!((target_mid, back_mid, tag & !0x3c00), (0, 0, 0));
        let is_multicast = control == MULTICAST;
        assert!(is_multicast || control & !0x6093 == 0, "{control:#x} is not modelled");
        let (kind, own_tile, peer, len) = match control & 3 {
            0 => (Kind::Read, back_tile, target_tile, len),
            1 => {
                assert_eq!(
                    (len, target % 16, control & 0x10),
                    (0x107c, 0, 0),
                    "a posted increment"
                );
                (Kind::Increment(operand), back_tile, target_tile, 4)
            }
            _ => (Kind::Write, target_tile, back_tile, len),
        };
        let destination = if let Kind::Increment(_) = kind { target } else { back };
        assert_eq!(own_tile, self.coordinates[origin], "the answer goes to another tile");
        assert!((1..=16 << 10).contains(&len), "a request of {len} bytes");
        assert_eq!(target % 16, destination % 16, "the ends are aligned differently");
        let peers =
            if is_multicast { self.rectangle(origin, peer) } else { vec![self.index_of(peer)] };
        if is_multicast {
            let is_in_flight =
                |other: &Request| other.is_multicast && other.stage < Stage::Answering;
            assert!(!self.requests.iter().any(is_in_flight), "two multicasts overlap");
            self.multicasts += 1;
        }
        let first = Request {
            origin,
            initiator,
            kind,
            peer: peers[0],
            is_multicast,
            channel: (control & 0x80 != 0).then_some(control >> 13),
            id: (kind == Kind::Read || control & 0x10 != 0).then_some(tag as usize >> 10),
            source: target,
            destination,
            data: vec![0; len as usize],
            lines: Vec::new(),
            stage: Stage::Queued,
            due: now + self.rng.u64(..200),
        };
        for &peer in &peers[1..] {
            let mut copy = Request { peer, stage: Stage::Reading, ..first.clone() };
            copy.shuffle_lines(&mut self.rng);
            self.requests.push(copy);
        }
        self.requests.push(first);
    }

    /// Takes each request that is due a step further.
    pub(crate) fn advance(&mut self, now: u64, memories: &mut [L1]) {
        for index in (0..self.requests.len()).rev() {
            let (earlier, request) = (&self.requests[..index], &self.requests[index]);
            if request.due <= now && !earlier.iter().any(|other| request.must_follow(other)) {
                self.step(index, now, memories);
            }
        }
    }

    fn step(&mut self, index: usize, now: u64, memories: &mut [L1]) {
        let Request { origin, peer, kind, stage, source, .. } = self.requests[index];
        let (from, to) = if kind == Kind::Read { (peer, origin) } else { (origin, peer) };
        let register = COUNTERS.contains(&source).then(|| self.load(from, source));
        let (earlier, [request, ..]) = self.requests.split_at_mut(index) else { unreachable!() };
        let niu = &mut self.nius[origin];
        let counter = request.id.filter(|_| self.defect != Some(Defect::EarlyAnswers));
        let left = request.lines.len().saturating_sub(self.rng.usize(1..=64));
        for line in request.lines.split_off(left) {
            let (offset, data) = (line.start as u32, &mut request.data[line]);
            match (stage, kind, register) {
                (Stage::Reading, _, Some(word)) => data.copy_from_slice(&word.to_le_bytes()),
                (Stage::Reading, ..) => memories[from].read(source + offset, data),
                (_, Kind::Increment(operand), _) => memories[to].add(source, operand),
                _ => memories[to].write(request.destination + offset, data),
            }
        }
        if left > 0 {
            return;
        }
        request.due = now + delay(&mut self.rng);
        request.stage = match stage {
            // The counter rises only here, as for a core whose load of it has overtaken its request.
            Stage::Queued => {
                niu.initiators[request.initiator][CMD_CTRL] = 0;
                if let Some(count) = counter.map(|id| &mut niu.outstanding[id]) {
                    *count = count.checked_add(1).expect("a counter overflows");
                    self.most_outstanding = self.most_outstanding.max(*count);
                }
                request.shuffle_lines(&mut self.rng);
                Stage::Reading
            }
            Stage::Reading => {
                request.shuffle_lines(&mut self.rng);
                Stage::Writing
            }
            Stage::Writing => {
                let is_behind = |other: &Request| {
                    (other.origin, other.peer) == (origin, peer) && other.stage < Stage::Answering
                };
                self.overtaken += u64::from(earlier.iter().any(is_behind));
                Stage::Answering
            }
            Stage::Answering => {
                counter.into_iter().for_each(|id| niu.outstanding[id] -= 1);
                self.requests.remove(index);
                return;
            }
        };
    }
}
