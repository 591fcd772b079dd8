//! Packets written by hand from `docs/one-sided.md`, and sent through a bare queue.

use heapless::Vec;
use kernel_rma::hal::{Channel, Device, Header, Queue};
use kernel_rma::{Endpoint, Environment, ErrorKind, Key, Rank, Remote, Rights};
use qemu_tests::{Outcome, until};

use crate::rig::{Random, Rig, assert_holds};

const RMA: u64 = 48;
const LAST: u8 = 0x80;
const ROW: u8 = 0x40;

type Payload = Vec<u8, 512>;

/// The queue of context 1.
struct Forger<D: Device> {
    device: &'static D,
    queue: D::Queue,
}

impl<D: Device> Forger<D> {
    fn new(rig: &Rig<D>) -> Self {
        let device = rig.node().device();
        Self { device, queue: device.take_queue(1).unwrap() }
    }

    fn send(&mut self, to: Rank, channel: Channel, header: Header, payload: &[u8]) {
        until(self.device, 1, || {
            let fill = |out: &mut [u8]| {
                out.copy_from_slice(payload);
                (header, payload.len())
            };
            self.queue.send(Endpoint::from(to), channel, payload.len(), fill).ok()
        });
    }

    fn receive(&mut self, channel: Channel) -> Header {
        let header = until(self.device, 1, || self.queue.peek(channel)).header;
        self.queue.release(channel);
        header
    }

    /// Sends an operation of one request to rank 1, and gives the error code of its answer.
    fn ask(&mut self, verb: u8, key: Key, payload: &[u8]) -> u8 {
        self.ask_with(u64::from(verb | LAST) << 8, key, payload)
    }

    /// The same with an accumulate of one row of `len` bytes.
    fn ask_row(&mut self, verb: u8, len: u16, key: Key, payload: &[u8]) -> u8 {
        self.ask_with(u64::from(verb | ROW) << 8 | u64::from(len) << 16, key, payload)
    }

    fn ask_with(&mut self, fields: u64, key: Key, payload: &[u8]) -> u8 {
        let header = [RMA | fields | 5 << 32, key.to_bits()];
        self.send(Rank(1), Channel::Request, header, payload);
        let [answer, _] = self.receive(Channel::Reply);
        assert_eq!(answer >> 32, 5);
        (answer >> 8) as u8
    }
}

fn request(end: u64, parts: &[&[u8]]) -> Payload {
    end.to_le_bytes().iter().chain(parts.iter().copied().flatten()).copied().collect()
}

/// Eight bytes at offset 16: the length, no skip, a shape of no levels, and one piece.
const RUNS: &[u8] = &[8, 0, 0, 0, 0, 8, 9 + 2 * 16];
const SUM_OF_BYTES: &[u8] = &[1, 2];
const REPLACE_A_WORD: &[u8] = &[13, 8];

/// A right request for each verb. One after another, they take bytes 16 to 23 from 7 to 9.
fn right_requests(key: Key) -> [(u8, Payload); 6] {
    let flag: [&[u8]; 4] = [&key.to_bits().to_le_bytes(), &16u64.to_le_bytes(), &[2; 8], &[8]];
    let flag: Payload = flag.into_iter().flatten().copied().collect();
    [
        (1, request(24, &[RUNS, &[1; 8]])),
        (2, request(24, &[&flag, RUNS, &[1; 8]])),
        (3, request(24, &[RUNS])),
        (4, request(24, &[SUM_OF_BYTES, RUNS, &[1; 8]])),
        (5, request(24, &[SUM_OF_BYTES, RUNS, &[2; 8]])),
        (6, request(24, &[REPLACE_A_WORD, &[5; 8], RUNS, &[9; 8]])),
    ]
}

pub(crate) fn truncated_and_forged_requests_are_refused(env: &mut impl Environment) -> Outcome {
    use ErrorKind::{Malformed, OutOfRange, StaleKey};
    let rig = Rig::open(env)?;
    let region = rig.region(env, 1 << 16, |_| 7u8)?;
    let key = Key::from_bits(rig.broadcast(rig.owner(), region.key().to_bits())?);
    let mut forger = Forger::new(&rig);
    if rig.is_origin() {
        for (verb, payload) in right_requests(key) {
            for len in 0..payload.len() {
                assert_eq!(forger.ask(verb, key, &payload[..len]), Malformed as u8, "{verb} {len}");
            }
            assert_eq!(forger.ask(verb, Key::from_bits(!key.to_bits()), &payload), StaleKey as u8);
        }
        let more_than_a_reply = [0xff, 0xff, 0, 0, 0, 0xff, 0xff, 3, 9];
        let two_words = [16, 0, 0, 0, 0, 16, 9];
        for (verb, payload, kind) in [
            (7, request(24, &[RUNS, &[1; 8]]), Malformed),
            (1, request(23, &[RUNS, &[1; 8]]), OutOfRange),
            (1, request((1 << 16) + 1, &[RUNS, &[1; 8]]), OutOfRange),
            (3, request(1 << 16, &[&more_than_a_reply]), Malformed),
            (4, request(24, &[&[99, 2], RUNS, &[1; 8]]), Malformed),
            (6, request(24, &[REPLACE_A_WORD, &[7; 8], &two_words, &[1; 16]]), Malformed),
        ] {
            assert_eq!(forger.ask(verb, key, &payload), kind as u8, "{verb} {payload:?}");
        }
    }
    rig.expect(&region, |_| 7)?;
    if rig.is_origin() {
        for (verb, payload) in right_requests(key) {
            assert_eq!(forger.ask(verb, key, &payload), 0);
        }
    }
    rig.expect(&region, |i| if (16..24).contains(&i) { 9 } else { 7 })?;
    rig.finish()
}

pub(crate) fn truncated_and_forged_contiguous_requests_are_refused(
    env: &mut impl Environment,
) -> Outcome {
    use ErrorKind::{Malformed, OutOfRange, StaleKey};
    let rig = Rig::open(env)?;
    let region = rig.region(env, 64, |_| 7u8)?;
    let key = Key::from_bits(rig.broadcast(rig.owner(), region.key().to_bits())?);
    let mut forger = Forger::new(&rig);
    // One after another, they take bytes 16 to 23 from 7 to 9, and the 24 after those to 8.
    let right = [
        (4, 32, request(16, &[SUM_OF_BYTES, &[0; 6], &[1; 32]])),
        (5, 8, request(16, &[SUM_OF_BYTES, &[2; 8]])),
        (5, 8, request(16, &[&[14, 2]])),
        (6, 8, request(16, &[REPLACE_A_WORD, &[10; 8], &[9; 8]])),
        (6, 8, request(16, &[REPLACE_A_WORD, &[10; 8], &[1; 8]])),
    ];
    if rig.is_origin() {
        for (verb, len, payload) in &right {
            for cut in 0..payload.len() {
                assert_eq!(forger.ask_row(*verb, *len, key, &payload[..cut]), Malformed as u8);
            }
            let stale = Key::from_bits(!key.to_bits());
            assert_eq!(forger.ask_row(*verb, *len, stale, payload), StaleKey as u8);
        }
        for (verb, len, payload, kind) in [
            (1, 8, request(16, &[&[1; 8]]), Malformed),
            (4, 0, request(16, &[SUM_OF_BYTES]), Malformed),
            (4, 8, request(57, &[SUM_OF_BYTES, &[1; 8]]), OutOfRange),
            (4, 8, request(u64::MAX, &[SUM_OF_BYTES, &[1; 8]]), OutOfRange),
            (4, 12, request(16, &[REPLACE_A_WORD, &[1; 12]]), Malformed),
            (5, u16::MAX, request(0, &[&[14, 2]]), Malformed),
            (6, 16, request(16, &[REPLACE_A_WORD, &[7; 8], &[1; 16]]), Malformed),
        ] {
            assert_eq!(forger.ask_row(verb, len, key, &payload), kind as u8, "{verb} {payload:?}");
        }
    }
    rig.expect(&region, |_| 7)?;
    if rig.is_origin() {
        for (verb, len, payload) in &right {
            assert_eq!(forger.ask_row(*verb, *len, key, payload), 0);
        }
    }
    rig.expect(&region, |i| match i {
        16..24 => 9,
        24..48 => 8,
        _ => 7,
    })?;
    rig.finish()
}

pub(crate) fn mutated_requests_stay_inside_their_region(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let around = rig.region(env, 4096 + 64 + 4096, |_| 7u8)?;
    let region = rig.node().alias(around.slice(4096..4096 + 64)?, Rights::FULL)?;
    let key = Key::from_bits(rig.broadcast(rig.owner(), region.key().to_bits())?);
    if rig.is_origin() {
        let (mut forger, mut random, mut served) = (Forger::new(&rig), Random(1), 0);
        for (verb, mut payload) in right_requests(key).into_iter().cycle().take(3000) {
            payload.extend((0..40).map(|_| random.word() as u8));
            for _ in 0..=random.below(3) {
                let at = random.below(payload.len() - 40);
                payload[at] = random.word() as u8 >> random.below(8);
            }
            served += usize::from(forger.ask(verb, key, &payload) == 0);
        }
        assert!((300..2700).contains(&served), "{served} were served");
    }
    rig.barrier()?;
    region.write(0, &[7; 64])?;
    rig.expect(&around, |_| 7)?;
    rig.finish()
}

pub(crate) fn forged_replies_stay_inside_their_sink(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let sink = rig.region(env, 64, |_| 7u8)?;
    let mut forger = Forger::new(&rig);
    // The stated length, the real one, and whether the get of 16 bytes then succeeds.
    for (stated, len, right) in [(24, 24, false), (16, 15, false), (0, 0, false), (16, 16, true)] {
        if rig.is_origin() {
            let outcome = rig.get(sink.slice(..16)?, Remote::absolute(Rank(1).context(1), 8));
            assert_eq!(outcome, if right { Ok(()) } else { Err(ErrorKind::Malformed.at(Rank(1))) });
            assert_holds(&sink, |i| if right && i < 16 { 1 } else { 7 });
        } else {
            let reply = forger.receive(Channel::Request)[0] & !0xff00;
            for stray in [reply ^ 1 << 48, reply ^ 1 << 16, reply | 0xffff << 16] {
                forger.send(Rank(0), Channel::Reply, [stray, 16], &[2; 16]);
            }
            forger.send(Rank(0), Channel::Reply, [reply, stated], &[1; 24][..len]);
            forger.send(Rank(0), Channel::Reply, [reply, 16], &[3; 16]);
        }
        rig.barrier()?;
    }
    rig.finish()
}
