//! Remote procedure calls.

use kernel_rma::global::{Call, Lengths, Parts, Segment};
use kernel_rma::hal::Device;
use kernel_rma::{
    Action, Environment, ErrorKind, Notify, Progress, Rank, Result, Rights, Span, World,
};
use qemu_tests::Outcome;

use crate::support::{cramped, failure, finish, impatiently};

const SERVER: Rank = Rank(0);
const UNTOUCHED: u8 = 0xee;

fn byte(seed: usize, index: usize) -> u8 {
    (seed * 31 + index * 7 + index / 251) as u8
}

/// Answers with the request's data as its header, and the other way round.
fn swap(call: Call<'_>) -> Result<Lengths> {
    let Call { header, data, .. } = call;
    assert!([header, data].iter().all(|part| part.as_ptr().addr().is_multiple_of(16)));
    call.reply(data, header)
}

pub(crate) fn requests_and_replies_of_every_length_arrive_whole(
    env: &mut impl Environment,
) -> Outcome {
    const LONGEST: usize = 70_001;
    let world = cramped(env)?;
    let me = world.rank().0 as usize;
    world.on_call(3, 4 * LONGEST + 2, env.arena(), |_, call| swap(call))?;
    world.group().barrier()?;
    let sent = env.arena().slice(LONGEST + 1, |i| byte(me, i))?;
    let (first, second) = env.arena().slice(2 * LONGEST + 2, |_| 0)?.split_at_mut(LONGEST + 1);
    let packet = world.node().device().limits().payload;
    let lengths = [0, 1, packet - 9, packet - 8, packet - 7, packet, packet + 1];
    let pairs = lengths.into_iter().flat_map(|header| lengths.map(|data| (header, data)));
    for (turn, (h, d)) in pairs.chain([(13, LONGEST), (LONGEST, 5000)]).enumerate() {
        let (header, data) = (&mut first[..=d], &mut second[..=h]);
        header.fill(UNTOUCHED);
        data.fill(UNTOUCHED);
        let (to, request) =
            (Rank(turn as u32 % world.nodes()), Parts { header: &sent[..h], data: &sent[1..=d] });
        let got = world.call(to, 3, request, Parts { header: &mut *header, data: &mut *data })?;
        assert_eq!(got, Lengths { header: d, data: h });
        assert!((&header[..d], &data[..h]) == (request.data, request.header));
        assert_eq!((header[d], data[h]), (UNTOUCHED, UNTOUCHED));
    }
    Ok(finish(world)?)
}

pub(crate) fn many_calls_to_one_node_run_in_each_callers_order(
    env: &mut impl Environment,
) -> Outcome {
    const CALLS: usize = 24;
    let world = cramped(env)?;
    let mut served = [0u8; 5];
    world.on_call(0, 10_000, env.arena(), move |_, call| {
        let (origin, data) = (call.origin.0 as usize, call.data);
        served[origin] += 1;
        let whole = (0..).zip(data).all(|(i, &value)| value == byte(origin, i));
        call.reply(&[], &[served[origin], whole.into()])
    })?;
    world.group().barrier()?;
    let sent = env.arena().slice(9000, |i| byte(world.rank().0 as usize, i))?;
    let sent = world.node().register(sent, Rights::empty()).map_err(|failed| failed.error)?;
    let replies = world.node().allocate::<u8>(env.arena(), 3 * CALLS, Rights::empty())?;
    let handle = world.handle()?;
    for call in 0..CALLS {
        let request = Parts { header: Span::EMPTY, data: sent.slice(..call % 3 * 4500)? };
        let reply = Parts { header: Span::EMPTY, data: replies.slice(3 * call..3 * call + 3)? };
        world.start_call(SERVER, 0, request, reply, handle)?;
    }
    world.wait(handle)?;
    assert_eq!(world.reply_lengths(handle)?, Lengths { header: 0, data: 2 });
    let mut got = [[UNTOUCHED; 3]; CALLS];
    replies.read(0, got.as_flattened_mut())?;
    assert_eq!(got, core::array::from_fn(|call| [call as u8 + 1, 1, 0]));
    Ok(finish(world)?)
}

pub(crate) fn a_call_that_cannot_be_served_names_the_cause_and_overruns_nothing(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    world.on_call(0, 20_000, env.arena(), |_, call| swap(call))?;
    world.on_call(1, 100, env.arena(), |_, _| Ok(Lengths { header: 0, data: usize::MAX }))?;
    world.on_call(2, 100, env.arena(), |_, _| Err(ErrorKind::Rejected.into()))?;
    world.on_call(3, 100, env.arena(), |_, _| Err(ErrorKind::Again.into()))?;
    world.on_call(4, 100, env.arena(), |_, call| swap(call))?;
    assert!(world.set_procedure(4, None)?.is_some());
    let past = world.on_call(32, 0, env.arena(), |_, call| swap(call));
    assert_eq!(failure(past), Some((ErrorKind::NoSuchProcedure, None)));
    world.group().barrier()?;
    let sent = env.arena().slice(30_000, |i| byte(0, i))?;
    let mut out = [UNTOUCHED; 16];
    let call = |to, id, header, data, out: &mut [u8; 16]| {
        let (reply_header, rest) = out.split_at_mut(4);
        let reply = Parts { header: reply_header, data: &mut rest[..4] };
        world.call(to, id, Parts { header: &sent[..header], data: &sent[..data] }, reply)
    };
    for (id, header, data, cause) in [
        (0, 5, 4, ErrorKind::Truncated),
        (0, 4, 5, ErrorKind::Truncated),
        (0, 4, 15_000, ErrorKind::Truncated),
        (0, 4, 30_000, ErrorKind::TooLong),
        (1, 0, 0, ErrorKind::Truncated),
        (2, 0, 0, ErrorKind::Rejected),
        (3, 0, 0, ErrorKind::Busy),
        (4, 0, 0, ErrorKind::NoSuchProcedure),
        (5, 0, 30_000, ErrorKind::NoSuchProcedure),
        (u16::MAX, 0, 0, ErrorKind::NoSuchProcedure),
    ] {
        assert_eq!(failure(call(SERVER, id, header, data, &mut out)), Some((cause, Some(0))));
        assert_eq!(out, [UNTOUCHED; 16]);
    }
    assert_eq!(failure(call(Rank(2), 0, 0, 0, &mut out)), Some((ErrorKind::NoSuchNode, Some(2))));
    assert_eq!(call(SERVER, 0, 4, 4, &mut out)?, Lengths { header: 4, data: 4 });
    assert_eq!((&out[..4], &out[4..8], &out[8..]), (&sent[..4], &sent[..4], &[UNTOUCHED; 8][..]));
    Ok(finish(world)?)
}

pub(crate) fn a_call_that_timed_out_leaves_its_buffers_alone(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    let runs = Segment::<_, u8>::allocate(world.group(), env.arena(), 1)?;
    let count = runs.local().span();
    world.on_call(0, 80_000, env.arena(), move |port, call| {
        let mut runs = [0];
        port.node().read(count, &mut runs)?;
        port.node().write(count, &[runs[0] + 1])?;
        call.reply(&[1], &[])
    })?;
    world.group().barrier()?;
    let (sent, mut out) = (env.arena().slice(70_000, |_| 0)?, [UNTOUCHED]);
    let call = |len, header: &mut [u8]| {
        let request = Parts { header: &[][..], data: &sent[..len] };
        world.call(SERVER, 0, request, Parts { header, data: &mut [] })
    };
    if world.rank() != SERVER {
        // Calls wait behind a message that has no handler yet.
        world
            .context()
            .retry(|port| port.send_immediate::<u8>(SERVER, 0, &[], &[], Notify::NONE))?;
        for len in [8, 70_000] {
            let late = impatiently(world, || call(len, &mut out));
            assert_eq!(failure(late), Some((ErrorKind::TimedOut, Some(0))));
        }
    }
    world.group().barrier()?;
    world.context().lock(|context| context.on(0, env.arena(), |_, _| Action::Done))?;
    if world.rank() != SERVER {
        assert_eq!(failure(world.context().fence_all()), Some((ErrorKind::Abandoned, Some(0))));
        assert_eq!(out, [UNTOUCHED]);
        call(70_000, &mut out)?;
        assert_eq!(out, [1]);
    }
    world.group().barrier()?;
    // The short call had left whole. The long one was cancelled before its procedure ran.
    assert_eq!(runs.local().load(0)?, if world.rank() == SERVER { 2 } else { 0 });
    Ok(finish(world)?)
}
