//! Packets that no context would send, written from `docs/wire-format.md` into a bare queue.

use kernel_rma::hal::{Channel, Device, Header, Queue};
use kernel_rma::*;
use qemu_tests::{Outcome, until};

use crate::rig::*;

const SHORT: u64 = 0x20;
const LONG: u64 = 0x21;
const PUT: u64 = 0x23;
const GET: u64 = 0x24;
const ATOMIC: u64 = 0x25;
const PULL: u64 = 0x26;
const ACK: u64 = 0x28;

fn head(kind: u64, small: u64, id: u64, word: u64) -> Header {
    [kind | small << 8 | id << 16 | 77 << 32, word]
}

fn send(
    queue: &mut impl Queue,
    channel: Channel,
    header: Header,
    words: &[u64],
    len: usize,
) -> Option<()> {
    let sent = queue.send(Rank(1).context(0), channel, len, |payload| {
        payload
            .iter_mut()
            .zip(words.iter().flat_map(|word| word.to_le_bytes()))
            .for_each(|(out, byte)| *out = byte);
        (header, len)
    });
    sent.ok()
}

fn take_reply(queue: &mut impl Queue) -> Option<Header> {
    queue
        .peek(Channel::Reply)
        .map(|packet| packet.header)
        .inspect(|_| queue.release(Channel::Reply))
}

pub(crate) fn requests_that_overstate_their_length_are_refused(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(2))?;
    let region = rig.node.allocate::<u64>(env.arena(), 100, Rights::FULL)?;
    rig.context.on(0, env.arena(), |_, _| panic!("a malformed message reached its handler"))?;
    let key = rig.keys(env.arena(), region.key())?[1].to_bits();
    let malformed = [
        (Channel::Request, head(PUT, 1, 64, 0), [key, 64, !0], 24),
        (Channel::Request, head(PUT, 1, 8, 0), [key, 4, !0], 24),
        (Channel::Request, head(PUT, 1, 0, 0), [key, 8, !0], 12),
        (Channel::Request, head(GET, 0, 0, 0), [key, 8, 0], 12),
        (Channel::Request, head(GET, 0, 0, 0), [key, 0, 0], 16),
        (Channel::Request, head(ATOMIC, 1, 2, 0), [key, !0, 0], 16),
        (Channel::Request, head(ATOMIC, 99, 2, 0), [key, !0, 0], 24),
        (Channel::Request, head(PULL, 0, 512, 0), [0; 3], 0),
        (Channel::User, head(SHORT, 0, 0, 64), [0; 3], 24),
        (Channel::User, head(SHORT, 0, 0, 64 << 16), [0; 3], 24),
        (Channel::User, head(LONG, 0, 0, 9000), [0; 3], 8),
        // A right put, on the wrong channel, and of another version.
        (Channel::User, head(PUT, 1, 8, 0), [key, 8, !0], 24),
        (Channel::Request, head(PUT + 0x20, 1, 8, 0), [key, 8, !0], 24),
    ];
    if rig.me == 0 {
        let (device, mut queue) = (rig.node.device(), rig.node.device().take_queue(1).unwrap());
        let mut ask = |channel, header, words: [u64; 3], len| {
            until(device, 1, || send(&mut queue, channel, header, &words, len));
            until(device, 1, || take_reply(&mut queue))
        };
        for (channel, header, words, len) in malformed {
            assert_eq!(
                ask(channel, header, words, len),
                head(ACK, ErrorKind::Malformed as u64, 1, 0),
                "{header:x?}"
            );
        }
        assert_eq!(
            ask(Channel::Request, head(GET, 0, 0, 8), [key, !0, 0], 16),
            head(ACK, ErrorKind::OutOfRange as u64, 1, 0)
        );
        assert_eq!(
            ask(Channel::Request, head(PUT, 1, 8, 792), [key, 8, !0], 24),
            head(ACK, 0, 1, 0)
        );
    }
    rig.settle()?;
    if rig.me == 1 {
        assert!((0..100).all(|i| region.load(i) == Ok(if i == 99 { !0 } else { 0 })));
        assert_eq!(rig.context.refusals(), malformed.len() as u64 + 1);
    }
    rig.finish()
}

pub(crate) fn random_packets_touch_nothing_outside_a_region(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(2))?;
    let whole = rig.node.allocate::<u8>(env.arena(), 3000, Rights::empty())?;
    let middle = rig.node.alias(whole.slice(1000..2000)?, Rights::FULL)?;
    let span = middle.span();
    let key = rig.keys(env.arena(), middle.key())?[1].to_bits();
    for id in 0..16 {
        rig.context.on(id, env.arena(), move |_, message| match message.payload::<u8>() {
            Some(_) => Receive::copy(span).into(),
            None => Action::Done,
        })?;
    }
    if rig.me == 0 {
        let (device, mut queue) = (rig.node.device(), rig.node.device().take_queue(1).unwrap());
        let mut state = 1u64;
        let mut pick = |choices: &[u64]| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            *choices
                .get((state >> 33) as usize % (choices.len() + 1))
                .unwrap_or(&(state >> (state >> 58)))
        };
        let edges = [0, 1, 8, 8 << 16, 16, 992, 996, 1000, 1001, !0, !7];
        for _ in 0..5000 {
            // All kinds but the barrier, which would be taken at its word.
            let kind = Some(
                pick(&[SHORT, LONG, 0x22, PUT, PUT, GET, ATOMIC, PULL, ACK, 0x29, 0x30]) & 0xff,
            );
            let header = head(
                kind.filter(|&kind| kind != 0x27).unwrap_or(0),
                pick(&[0, 1, 3]) & 0xff,
                pick(&[0, 2, 8]) & 0xffff,
                pick(&edges),
            );
            let words = [pick(&[key, key, key, key]), pick(&edges), pick(&edges), !0];
            let (channel, len) =
                (Channel::ALL[pick(&[0, 1, 1]) as usize % 3], pick(&[8, 16, 24, 24]) as usize % 33);
            until(device, 1, || {
                while take_reply(&mut queue).is_some() {}
                send(&mut queue, channel, header, &words, len)
            });
        }
        // Both rings are in order, so these are answered last.
        let last = |kind| [kind | 1234 << 32, 0];
        for (channel, kind) in [(Channel::Request, GET), (Channel::User, 0x22)] {
            until(device, 1, || {
                while take_reply(&mut queue).is_some() {}
                send(&mut queue, channel, last(kind), &[], 0)
            });
            until(device, 1, || {
                core::iter::from_fn(|| take_reply(&mut queue)).find(|reply| reply[0] >> 32 == 1234)
            });
        }
    }
    rig.settle()?;
    assert_holds(rig.node, whole.slice(..1000)?, |_| 0);
    assert_holds(rig.node, whole.slice(2000..)?, |_| 0);
    if rig.me == 1 {
        assert!(rig.context.refusals() > 2000 && (0..1000).any(|i| middle.load(i) != Ok(0)));
    }
    rig.finish()
}
