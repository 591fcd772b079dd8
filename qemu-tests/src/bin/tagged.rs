//! Tagged messages.
#![cfg_attr(target_os = "none", no_std, no_main)]

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use kernel_rma::hal::{ContextSet, Device};
use kernel_rma::layout::Layout;
use kernel_rma::tagged::raw::{Buffer, Channel, Envelope, Mode, Pattern, Request};
use kernel_rma::{
    Arena, Capacity, Companion, Context, Environment, ErrorKind, Node, Notify, Options, Progress,
    Rank, Receive, Result, Rights, Sizes, World,
};
use qemu_tests::{Outcome, Targets, suite};

suite! {
    every_length_goes_round_a_ring.shapes(&["1", "2", "5"]);
    short_and_long_messages_keep_their_order.seeds(8);
    a_message_does_not_pass_a_long_active_one;
    wildcards_keep_each_senders_order.shapes(&["5"]).seeds(8);
    a_message_goes_to_the_earliest_receive_that_fits;
    layouts_differ_on_the_two_sides;
    a_long_message_is_truncated_and_the_next_is_whole;
    a_synchronous_send_waits_for_its_receive;
    a_cancelled_receive_takes_no_message;
    groups_do_not_hear_each_other.shapes(&["3"]);
    waiting_sends_hold_no_slot_in_flight.seeds(2);
    a_full_table_holds_senders_back_and_loses_nothing.shapes(&["4"]).seeds(8);
    a_wait_behind_a_full_table_is_told_so_and_more_room_ends_it;
    a_supply_holds_a_flood_of_raw_requests;
    a_recalled_message_is_either_received_or_cancelled.seeds(8);
    a_probed_message_is_not_cancelled_even_in_a_full_table.shapes(&["1"]);
    any_pattern_gets_the_oldest_of_many_messages.shapes(&["1"]).seeds(1);
    a_context_that_is_swapped_under_a_receive_aborts
        .shapes(&["1"])
        .except(Targets::SIM, "an abort would end the simulator itself")
        .exits_with(101)
        .prints(&["a context was swapped"]);
    a_receive_from_a_node_that_has_returned_fails_the_job
        .except(Targets::SIM, "the simulator reports any hang by itself")
        .exits_with(1)
        .prints(&["rank 1 has left the job, so rank 0 would wait in receive"]);
    a_send_that_timed_out_is_reported_to_its_receiver;
    bad_arguments_are_refused.shapes(&["1"]);
    an_error_that_an_arrival_never_told_reaches_a_flush.shapes(&["1"]);
}

const FIRST: Rank = Rank(0);
const SECOND: Rank = Rank(1);

/// A world on rings of two slots, with room for `unexpected` cells.
fn cramped<E: Environment>(env: &mut E, unexpected: usize) -> Result<&'static World<E::Device>> {
    let node = Node::open(env, Options::new().ring_slots(2))?;
    let context = node.context(0, Sizes::new().operations(4), env.arena())?;
    World::new(context, Capacity::new().unexpected(unexpected).messages(8), env.arena())
}

fn set_timeout(world: &World<impl Device>, timeout: Option<Duration>) {
    world.context().lock(|context| context.set_timeout(timeout));
}

fn failure<T>(result: Result<T>) -> Option<(ErrorKind, Option<Rank>)> {
    result.err().map(|error| (error.kind(), error.peer()))
}

fn byte(message: usize, index: usize) -> u8 {
    (message * 31 + index * 7 + index / 251) as u8
}

fn a_message_does_not_pass_a_long_active_one(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 20_000;
    let world = World::open(env)?;
    let (group, device) = (world.group(), world.node().device());
    // With no rights the payload is pulled in packets, so it lands only when its sender advances.
    let data = world.node().allocate::<u8>(env.arena(), LEN, Rights::empty())?;
    let (span, offered) = (data.span(), &*env.arena().place(AtomicBool::new(false))?);
    world.context().lock(|context| {
        context.on(0, env.arena(), move |_, _| {
            offered.store(true, Relaxed);
            Receive::copy(span).into()
        })
    })?;
    let pause = |millis| {
        let (end, none) = (device.now().after(Duration::from_millis(millis)), ContextSet(0));
        while device.now() < end {
            device.idle(none, device.watch(none), end);
        }
    };
    group.barrier()?;
    if world.rank() == FIRST {
        data.store(LEN - 1, 7)?;
        world.context().retry(|port| port.send(SECOND, 0, &[], span, Notify::NONE))?;
        group.send(SECOND, 0, &[1u8])?;
        pause(40);
    } else {
        world.context().wait_until(|_| offered.load(Relaxed))?;
        pause(10);
        group.receive(Some(FIRST), None, &mut [0u8])?;
        assert_eq!(data.load(LEN - 1)?, 7);
    }
    Ok(world.close()?)
}

fn every_length_goes_round_a_ring(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, eager) = (world.group(), world.messages().eager_limit());
    let (me, size) = (group.rank().0, group.size());
    let (next, before) = (Rank((me + 1) % size), Rank((me + size - 1) % size));
    let data = env.arena().slice(70_000, |i| byte(me as usize, i))?;
    let data = world.node().register(data, Rights::READ).map_err(|failed| failed.error)?;
    let (out, handle) = (env.arena().slice(70_001, |_| 0u8)?, world.handle()?);
    for len in [0, 1, 8, 127, 128, 129, eager, eager + 1, 2 * eager + 16, 70_000] {
        out.fill(0xee);
        group.start_send(next, len as u32, data.slice(..len)?, handle)?;
        assert_eq!(group.probe(None, None)?.count::<u8>(), Some(len));
        let status = group.receive(Some(before), None, out)?;
        world.wait(handle)?;
        assert_eq!(
            (status.source(), status.tag(), status.bytes()),
            (before, len as u32, len as u64)
        );
        assert!((0..len).all(|i| out[i] == byte(before.0 as usize, i)));
        assert_eq!(out[len], 0xee);
    }
    Ok(world.close()?)
}

fn short_and_long_messages_keep_their_order(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 16)?;
    let group = world.group();
    let len = |message: usize| [1, 3000, 40, 1, 1][message % 5];
    let region = world.node().register(env.arena().slice(3100, |i| i as u32)?, Rights::READ);
    let (region, handle) = (region.map_err(|failed| failed.error)?, world.handle()?);
    let out = env.arena().slice(3000, |_| 0u32)?;
    for message in 0..100 {
        if group.rank() == FIRST {
            group.start_send(SECOND, 5, region.slice(message..message + len(message))?, handle)?;
        } else {
            let count = group.receive(None, Some(5), out)?.count::<u32>();
            assert_eq!(count, Some(len(message)));
            assert!((0..len(message)).all(|i| out[i] as usize == message + i));
        }
    }
    world.wait(handle)?;
    Ok(world.close()?)
}

fn wildcards_keep_each_senders_order(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 8)?;
    let group = world.group();
    if group.rank() == FIRST {
        let mut next = [0u32; 5];
        for _ in 0..4 * 50 {
            let mut words = [0u32; 2];
            let status = group.receive(None, None, &mut words)?;
            let expected = &mut next[status.source().0 as usize];
            assert_eq!(
                (words, status.tag()),
                ([status.source().0, *expected], u32::MAX - *expected)
            );
            *expected += 1;
        }
        assert_eq!((next, group.try_probe(None, None)?), ([0, 50, 50, 50, 50], None));
    } else {
        (0..50).try_for_each(|i| group.send(FIRST, u32::MAX - i, &[group.rank().0, i]))?;
    }
    Ok(world.close()?)
}

fn a_message_goes_to_the_earliest_receive_that_fits(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let group = world.group();
    let out = world.node().allocate::<u32>(env.arena(), 3, Rights::empty())?;
    if group.rank() == FIRST {
        let by_tag = group.start_receive(None, Some(2), out.slice(0..1)?, Notify::NONE)?;
        let any = group.start_receive(None, None, out.slice(1..2)?, Notify::NONE)?;
        let exact = group.start_receive(Some(SECOND), Some(1), out.slice(2..3)?, Notify::NONE)?;
        assert_eq!(any.test()?, None);
        group.barrier()?;
        assert_eq!([by_tag.wait()?.tag(), any.wait()?.tag(), exact.wait()?.tag()], [2, 1, 1]);
        assert_eq!([out.load(0)?, out.load(1)?, out.load(2)?], [30, 10, 20]);
    } else {
        group.barrier()?;
        for (tag, word) in [(1, 10u32), (1, 20), (2, 30)] {
            group.send(FIRST, tag, &[word])?;
        }
    }
    Ok(world.close()?)
}

fn layouts_differ_on_the_two_sides(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let group = world.group();
    let memory = env.arena().slice(15_000, |i| i as u32)?;
    let region = world.node().allocate::<u32>(env.arena(), 15_000, Rights::FULL)?;
    region.write(0, memory)?;
    let handle = world.handle()?;
    for rows in [4, 60, 2000] {
        let (sent, received) =
            (Layout::tile::<u32>(rows, 3, 7)?, Layout::tile::<u32>(rows * 3, 1, 2)?);
        let expected = |i: usize| match (i / 2, i % 2) {
            (word, 0) if word < rows * 3 => (word / 3 * 7 + word % 3) as u32,
            _ => u32::MAX,
        };
        if group.rank() == FIRST {
            group.send_with(SECOND, 0, memory, &sent)?;
            group.start_send_with(SECOND, 1, region.span(), &sent, handle)?;
            world.wait(handle)?;
            continue;
        }
        memory.fill(u32::MAX);
        region.write(0, memory)?;
        group.start_receive_with(None, Some(1), region.span(), &received, handle)?;
        group.probe(None, Some(0))?;
        group.receive_with(None, Some(0), memory, &received)?;
        world.wait(handle)?;
        assert!((0..15_000).all(|i| memory[i] == expected(i) && region.load(i) == Ok(expected(i))));
    }
    Ok(world.close()?)
}

fn a_long_message_is_truncated_and_the_next_is_whole(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let group = world.group();
    let memory = env.arena().slice(20_000, |i| byte(0, i))?;
    for (sent, room) in [(9, 8), (20_000, 10_000), (20_000, 0)] {
        if group.rank() == FIRST {
            group.send(SECOND, 0, &memory[..sent])?;
            group.send(SECOND, 0, &[sent as u64])?;
            continue;
        }
        memory.fill(0);
        let cut = group.receive(None, None, &mut memory[..room]);
        assert_eq!(failure(cut), Some((ErrorKind::Truncated, Some(FIRST))));
        assert!((0..20_000).all(|i| memory[i] == if i < room { byte(0, i) } else { 0 }));
        let mut word = [0u64];
        group.receive(None, None, &mut word)?;
        assert_eq!(word, [sent as u64]);
    }
    Ok(world.close()?)
}

fn a_synchronous_send_waits_for_its_receive(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, handle) = (world.group(), world.handle()?);
    let word = world.node().allocate::<u64>(env.arena(), 1, Rights::READ)?;
    if group.rank() == FIRST {
        word.store(0, 77)?;
        group.start_send_synchronous(SECOND, 0, word.span(), &Layout::of::<u64>(), handle)?;
        group.barrier()?;
        assert!(!world.test(handle)?);
        group.barrier()?;
        world.wait(handle)?;
        group.send_synchronous::<u8>(SECOND, 1, &[])?;
    } else {
        group.probe(None, None)?;
        group.barrier()?;
        group.barrier()?;
        group.start_receive(None, None, word.span(), Notify::NONE)?.wait()?;
        assert_eq!((word.load(0)?, group.receive::<u8>(None, None, &mut [])?.tag()), (77, 1));
    }
    Ok(world.close()?)
}

fn a_cancelled_receive_takes_no_message(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, handle) = (world.group(), world.handle()?);
    let other = Rank(1 - group.rank().0);
    let mut out = world.node().allocate::<u32>(env.arena(), 2, Rights::empty())?;
    let cancelled = group.start_receive(None, None, out.slice(..1)?, handle)?;
    let kept = group.start_receive(None, None, out.slice(1..)?, handle)?;
    assert!(cancelled.cancel());
    group.barrier()?;
    group.send(other, 0, &[9u32])?;
    world.wait(handle)?;
    assert!(!kept.cancel());
    assert_eq!(failure(cancelled.wait()), Some((ErrorKind::Cancelled, None)));
    assert_eq!(kept.wait()?.source(), other);
    assert_eq!(world.context().deregister(&mut out)?, [0, 9]);
    Ok(world.close()?)
}

fn groups_do_not_hear_each_other(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let groups = [world.group(), world.group().duplicate()?];
    let next = Rank((world.rank().0 + 1) % 3);
    groups[0].send(next, 0, &[100u32])?;
    groups[1].send(next, 0, &[101u32])?;
    groups[0].barrier()?;
    for (index, group) in groups.iter().enumerate().rev() {
        let mut word = [0u32];
        group.receive(None, None, &mut word)?;
        assert_eq!((word, group.try_probe(None, None)?), ([100 + index as u32], None));
    }
    Ok(world.close()?)
}

fn waiting_sends_hold_no_slot_in_flight(env: &mut impl Environment) -> Outcome {
    const WORDS: usize = 1 << 17;
    let world = World::open(env)?;
    world.context().lock(|context| context.limit_in_flight(4))?;
    let (group, handle) = (world.group(), world.handle()?);
    let memory = env.arena().slice(WORDS + 4, |i| i as u64)?;
    let region = world.node().allocate::<u64>(env.arena(), WORDS + 4, Rights::READ)?;
    if group.rank() == FIRST {
        region.write(0, memory)?;
        for tag in 0..5 {
            group.start_send(SECOND, tag as u32, region.slice(tag..tag + WORDS)?, handle)?;
        }
        assert_eq!(world.context().lock(|context| context.in_flight()), 0);
        world.wait(handle)?;
    } else {
        for tag in (0..5).rev() {
            // A slice is filled by packets, and a region by a get.
            if tag == 4 {
                group.receive(Some(FIRST), Some(tag), memory)?;
            } else {
                group.start_receive(Some(FIRST), Some(tag), region.span(), Notify::NONE)?.wait()?;
                region.read(0, memory)?;
            }
            assert!((0..WORDS).all(|i| memory[i] == i as u64 + u64::from(tag)));
        }
    }
    Ok(world.close()?)
}

fn a_full_table_holds_senders_back_and_loses_nothing(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 1)?;
    let (group, handle) = (world.group(), world.handle()?);
    let data = world.node().register(env.arena().slice(400, |i| byte(0, i))?, Rights::empty());
    let data = data.map_err(|failed| failed.error)?;
    let len = |tag: u32| 1 + tag as usize * 50;
    if group.rank() != FIRST {
        (0..8).try_for_each(|tag| group.start_send(FIRST, tag, data.slice(..len(tag))?, handle))?;
    }
    group.barrier()?;
    let (mut next, mut out) = ([0; 4], [0u8; 400]);
    for _ in 0..if group.rank() == FIRST { 3 * 8 } else { 0 } {
        let probed = group.probe(None, None)?;
        assert_eq!(group.receive(Some(probed.source()), None, &mut out)?, probed);
        let tag = &mut next[probed.source().0 as usize];
        assert_eq!((probed.tag(), probed.bytes()), (*tag, len(*tag) as u64));
        assert!((0..len(*tag)).all(|i| out[i] == byte(0, i)));
        *tag += 1;
    }
    world.wait(handle)?;
    Ok(world.close()?)
}

fn a_wait_behind_a_full_table_is_told_so_and_more_room_ends_it(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env, 2)?;
    let (group, mut word) = (world.group(), [0u32]);
    if group.rank() == FIRST {
        (0..20).try_for_each(|tag| group.send(SECOND, tag, &[tag]))?;
    } else {
        let blocked = group.receive(None, Some(19), &mut word);
        assert_eq!(failure(blocked), Some((ErrorKind::TooManyUnexpected, Some(FIRST))));
        world.messages().extend_unexpected(env.arena(), 17)?;
        for tag in (0..20).rev() {
            group.receive(None, Some(tag), &mut word)?;
            assert_eq!(word, [tag]);
        }
    }
    Ok(world.close()?)
}

#[expect(unsafe_code, reason = "tests the raw form")]
fn a_supply_holds_a_flood_of_raw_requests(env: &mut impl Environment) -> Outcome {
    const COUNT: usize = 600;
    let world = cramped(env, 1)?;
    let (messages, channel) = (world.messages(), Channel::new(world.group().id()));
    let spare = Arena::new(env.arena().slice(1 << 19, |_| core::mem::MaybeUninit::uninit())?);
    let spare = spin::mutex::SpinMutex::<_>::new(spare);
    messages.supply_unexpected(env.arena().place(move |bytes| {
        spare.lock().slice(bytes, |_| core::mem::MaybeUninit::uninit()).ok().map(Arena::new)
    })?);
    let requests = env.arena().slice(COUNT, |_| Request::new())?;
    let words = env.arena().slice(COUNT, |i| i as u64)?;
    let other = Rank(1 - world.rank().0);
    for (tag, (request, word)) in requests.iter().zip(&*words).enumerate() {
        let envelope = Envelope::new(channel, Rank(1000 + world.rank().0), tag as u32);
        let mode = if tag % 3 == 0 { Mode::Synchronous } else { Mode::Standard };
        // SAFETY: the arena keeps the request and the word for good.
        unsafe {
            let buffer = Buffer::contiguous((&raw const *word).cast(), 8);
            messages.start_send(request, other, envelope, mode, buffer)?;
        }
    }
    for tag in (0..COUNT as u32).rev() {
        let mut word = 0u64;
        // SAFETY: the word outlives the call.
        let buffer = unsafe { Buffer::contiguous((&raw mut word).cast(), 8) };
        let (status, result) = messages.receive(Pattern::new(channel, None, Some(tag)), buffer)?;
        assert_eq!((result, status.source(), word), (Ok(()), Rank(1000 + other.0), tag.into()));
        assert_eq!(world.group().try_probe(None, None)?, None);
    }
    requests.iter().try_for_each(|request| messages.wait(request)?)?;
    Ok(world.close()?)
}

#[expect(unsafe_code, reason = "uses the raw form")]
fn a_recalled_message_is_either_received_or_cancelled(env: &mut impl Environment) -> Outcome {
    const COUNT: usize = 12;
    let world = cramped(env, COUNT)?;
    let (messages, channel) = (world.messages(), Channel::new(0));
    let (requests, other) =
        (env.arena().slice(COUNT, |_| Request::new())?, Rank(1 - world.rank().0));
    let words = env.arena().slice(COUNT, |i| i as u64)?;
    for (tag, (request, word)) in requests.iter().zip(&*words).enumerate() {
        let envelope = Envelope::new(channel, world.rank(), tag as u32);
        let mode = if tag % 2 == 0 { Mode::Synchronous } else { Mode::Standard };
        // SAFETY: the arena keeps the request and the word for good.
        unsafe {
            let buffer = Buffer::contiguous((&raw const *word).cast(), 8);
            messages.start_send(request, other, envelope, mode, buffer)?;
        }
    }
    // The last is among the received, so all have come; and their recalls outnumber a ring's slots.
    let is_received = |tag: &usize| tag % 3 == 2;
    for tag in (0..COUNT).filter(is_received) {
        let mut word = 0u64;
        // SAFETY: the word outlives the call.
        let buffer = unsafe { Buffer::contiguous((&raw mut word).cast(), 8) };
        messages.receive(Pattern::new(channel, None, Some(tag as u32)), buffer)?.1?;
        assert_eq!(word, tag as u64);
    }
    world.group().barrier()?;
    // SAFETY: they are sends, which the arena keeps.
    world.context().lock(|port| requests.iter().for_each(|r| unsafe { messages.recall(port, r) }));
    for (tag, request) in requests.iter().enumerate() {
        let expected = (!is_received(&tag)).then_some((ErrorKind::Cancelled, None));
        assert_eq!(failure(messages.wait(request)?), expected, "{tag}");
    }
    world.group().barrier()?;
    assert_eq!(messages.try_probe(Pattern::new(channel, None, None)), None);
    Ok(world.close()?)
}

#[expect(unsafe_code, reason = "uses the raw form")]
fn a_probed_message_is_not_cancelled_even_in_a_full_table(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 0)?;
    let (messages, channel) = (world.messages(), Channel::new(0));
    let (request, word) = (&*env.arena().place(Request::new())?, &*env.arena().place(7u64)?);
    let (envelope, pattern) = (Envelope::new(channel, FIRST, 0), Pattern::new(channel, None, None));
    // SAFETY: the arena keeps the request and the word for good.
    unsafe {
        let buffer = Buffer::contiguous((&raw const *word).cast(), 8);
        messages.start_send(request, FIRST, envelope, Mode::Standard, buffer)?;
        messages.probe(pattern)?;
        world.context().lock(|port| messages.recall(port, request));
    }
    messages.extend_unexpected(env.arena(), 1)?;
    assert_eq!(messages.wait(request)?, Ok(()));
    assert_eq!(messages.try_probe(pattern).map(|status| status.bytes()), Some(8));
    Ok(world.close()?)
}

fn any_pattern_gets_the_oldest_of_many_messages(env: &mut impl Environment) -> Outcome {
    const COUNT: usize = 300;
    let group = cramped(env, COUNT)?.group();
    let groups = [group, group.duplicate()?];
    let envelope = |number: usize| (number / 100 % 2, (number * 7 % 60) as u32);
    for number in 0..COUNT {
        groups[envelope(number).0].send(FIRST, envelope(number).1, &[number as u32; 12])?;
    }
    let mut waiting = [true; COUNT];
    for step in 0..COUNT {
        let wanted = (0..COUNT).map(|i| (step * 131 + i) % COUNT).find(|&number| waiting[number]);
        let (group, tag) = envelope(wanted.unwrap_or(0));
        let (source, tag) = ((step % 2 == 0).then_some(FIRST), (step % 3 != 0).then_some(tag));
        let fits =
            |number| envelope(number).0 == group && tag.is_none_or(|t| envelope(number).1 == t);
        let oldest = (0..COUNT).find(|&number| waiting[number] && fits(number)).unwrap_or(0);
        let mut words = [0u32; 12];
        groups[group].receive(source, tag, &mut words)?;
        assert_eq!(words, [oldest as u32; 12]);
        waiting[oldest] = false;
    }
    Ok(group.world().close()?)
}

/// The receive's request lies on its stack, and can be withdrawn only through its own context.
fn a_context_that_is_swapped_under_a_receive_aborts<E: Environment>(env: &mut E) -> Outcome {
    struct Swapper<D: Device>(&'static World<D>, spin::mutex::SpinMutex<(u32, Context<D>)>);

    impl<D: Device> Companion for Swapper<D> {
        fn advance(&self, _: bool) -> bool {
            let (calls, other) = &mut *self.1.lock();
            *calls += 1;
            // The first call follows the receive's fast path, and the second its posting.
            if *calls == 2 {
                self.0.context().lock(|context| core::mem::swap(context, other));
            }
            false
        }
    }

    let node = Node::open(env, Options::new().contexts(2))?;
    let world =
        World::new(node.context(0, Sizes::new(), env.arena())?, Capacity::new(), env.arena())?;
    let other = (0, node.context(1, Sizes::new(), env.arena())?);
    world.context().accompany(env.arena().place(Swapper(world, other.into()))?);
    world.group().receive(None, None, &mut [0u8])?;
    Ok(())
}

fn a_receive_from_a_node_that_has_returned_fails_the_job(env: &mut impl Environment) -> Outcome {
    let group = World::open(env)?.group();
    match group.rank() {
        FIRST => group.send(SECOND, 0, &[0u8])?,
        _ => return Ok(group.receive(None, None, &mut [0u8]).map(drop)?),
    }
    Ok(group.receive(Some(SECOND), None, &mut [0u8]).map(drop)?)
}

fn a_send_that_timed_out_is_reported_to_its_receiver(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, mut word) = (world.group(), [0u32]);
    let other = Rank(1 - group.rank().0);
    set_timeout(world, Some(Duration::from_millis(20)));
    let late = match group.rank() {
        FIRST => group.send_synchronous(other, 0, &[1u32]),
        _ => group.receive(Some(other), Some(1), &mut word).map(drop),
    };
    assert_eq!(failure(late), Some((ErrorKind::TimedOut, Some(other))));
    set_timeout(world, None);
    group.barrier()?;
    if group.rank() == FIRST {
        group.send(other, 1, &[2u32])?;
    } else {
        let gone = group.receive(None, Some(0), &mut word);
        assert_eq!((failure(gone), word), (Some((ErrorKind::Abandoned, Some(other))), [0]));
        group.receive(None, Some(1), &mut word)?;
        assert_eq!(word, [2]);
    }
    Ok(world.close()?)
}

fn bad_arguments_are_refused(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 4)?;
    let (group, mut words) = (world.group(), [0u32; 4]);
    let region = world.node().allocate::<u32>(env.arena(), 4, Rights::empty())?;
    let wide = Layout::tile::<u32>(2, 1, 4)?;
    let kind = |result: Result| failure(result).map(|(kind, _)| kind);
    assert_eq!(kind(group.send(SECOND, 0, &words)), Some(ErrorKind::NoSuchNode));
    assert_eq!(kind(group.probe(Some(SECOND), None).map(drop)), Some(ErrorKind::NoSuchNode));
    assert_eq!(kind(group.send_with(FIRST, 0, &words, &wide)), Some(ErrorKind::OutOfRange));
    let outside = group.start_receive_with(None, None, region.span(), &wide, Notify::NONE);
    assert_eq!(kind(outside.map(drop)), Some(ErrorKind::OutOfRange));

    let start = || group.start_receive(None, Some(1), region.span(), Notify::NONE);
    let held: [_; 8] = core::array::from_fn(|_| start());
    assert_eq!(kind(start().map(drop)), Some(ErrorKind::OutOfRequests));
    world.messages().extend_requests(env.arena(), 1)?;
    let last = start()?;
    assert!(held.iter().all(|arrival| arrival.as_ref().is_ok_and(|arrival| arrival.cancel())));

    group.send(FIRST, 0, &[5u32])?;
    assert_eq!((group.receive(None, None, &mut words)?.bytes(), words[0]), (4, 5));
    world.context().fence_all()?;
    world.close()?;
    assert_eq!(kind(last.wait().map(drop)), Some(ErrorKind::ShutDown));
    assert_eq!(kind(group.send(FIRST, 0, &words)), Some(ErrorKind::ShutDown));
    assert_eq!(kind(group.receive(None, None, &mut words).map(drop)), Some(ErrorKind::ShutDown));
    Ok(())
}

fn an_error_that_an_arrival_never_told_reaches_a_flush(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, truncated) = (world.group(), Some((ErrorKind::Truncated, Some(FIRST))));
    let out = world.node().allocate::<u8>(env.arena(), 1, Rights::empty())?;
    for told in [false, true] {
        group.send(FIRST, 0, &[1u8, 2])?;
        group.probe(None, None)?;
        let arrival = group.start_receive(None, None, out.span(), Notify::NONE)?;
        if told {
            assert_eq!(failure(arrival.wait()), truncated);
        }
        drop(arrival);
        assert_eq!(failure(world.flush_all()), truncated.filter(|_| !told));
    }
    Ok(world.close()?)
}
