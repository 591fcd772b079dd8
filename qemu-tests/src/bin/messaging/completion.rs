//! Handles, callbacks, the limit in flight, and time-outs.

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use core::time::Duration;

use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

const BRIEF: Option<Duration> = Some(Duration::from_millis(20));

pub(crate) fn local_completion_frees_the_buffer(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let (target, there) = rig.pair::<u8>(env.arena(), 100_000, Rights::FULL)?;
    let (span, to) = (target.span(), rig.next());
    rig.context.on(0, env.arena(), move |_, _| Receive::copy(span).into())?;
    let (local, remote) = (rig.context.handle()?, rig.context.handle()?);
    for round in 0..4 {
        let rights = if round < 2 { Rights::READ } else { Rights::empty() };
        let mut source = rig.node.allocate::<u8>(env.arena(), 100_000, rights)?;
        fill(&source, round);
        rig.context.retry(|port| match round % 2 {
            0 => port.put(source.span(), there, Notify::both(local, remote)),
            _ => port.send(to, 0, &[], source.span(), Notify::both(local, remote)),
        })?;
        rig.context.wait(local)?;
        fill(&source, 77);
        rig.context.wait(remote)?;
        rig.context.barrier()?;
        assert_holds(rig.node, span, |i| byte(round, i));
        rig.context.deregister(&mut source)?;
        rig.context.barrier()?;
    }
    rig.finish()
}

pub(crate) fn a_chain_of_callbacks_keeps_the_stack_flat(env: &mut impl Environment) -> Outcome {
    const DEPTH: u32 = 100_000;
    let mut rig = Rig::new(env, TWO_SLOTS)?;
    let (words, there) = rig.pair::<u32>(env.arena(), 8, Rights::FULL)?;
    let (links, ended) = (Tally::new(env.arena()), Tally::new(env.arena()));
    let (low, high) = (
        &*env.arena().place(AtomicUsize::new(usize::MAX))?,
        &*env.arena().place(AtomicUsize::new(0))?,
    );
    // Each link starts as many puts as the ring takes, so the next one always finds it in use.
    let link = env.arena().place(move |port: &mut Port<_>, completion: Completion| {
        let frame = (&raw const completion).addr();
        let _ = (low.fetch_min(frame, SeqCst), high.fetch_max(frame, SeqCst));
        assert_eq!((completion.result, completion.cookie), (Ok(()), 9));
        if links.get() == DEPTH {
            ended.add(1);
            return Step::Done;
        }
        let started = port.put_immediate(&[links.get() + 1], there, completion.handle);
        for filler in 1..3 {
            let _full = port.put_immediate(&[7], there.at(filler), Notify::NONE);
        }
        step(started.map(|()| _ = links.add(1)), Step::More)
    })?;
    let handle = rig.context.handle()?;
    if rig.me == 0 {
        rig.context.then(handle, link, 9)?;
        rig.context.wait_until(|_| ended.get() == 1)?;
        assert!(high.load(SeqCst) - low.load(SeqCst) < 2048);
        assert_fails(rig.context.is_complete(handle), ErrorKind::StaleHandle);
    }
    rig.settle()?;
    assert_eq!(words.load(0)?, if rig.me == 0 { 0 } else { DEPTH });
    rig.finish()
}

pub(crate) fn the_limit_in_flight_holds(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().ring_slots(8))?;
    let (words, there) = rig.pair::<u64>(env.arena(), 100, Rights::FULL)?;
    rig.context.limit_in_flight(4)?;
    for i in 0..4 {
        rig.context.put_immediate(&[i + 1], there.at(i), Notify::NONE)?;
    }
    assert_fails(
        rig.context.put_immediate(&[5], there.at(4), Notify::NONE),
        ErrorKind::Again.at(rig.next()),
    );
    assert_fails(rig.context.limit_in_flight(3), ErrorKind::Busy);
    assert_eq!(rig.context.in_flight(), 4);
    rig.context.fence_all()?;
    rig.context.limit_in_flight(1)?;
    for i in 4..100 {
        rig.context.retry(|port| {
            port.put_immediate(&[i + 1], there.at(i), Notify::NONE)
                .inspect(|()| assert_eq!(port.in_flight(), 1))
        })?;
    }
    rig.settle()?;
    assert!((0..100).all(|i| words.load(i) == Ok(i as u64 + 1)));
    rig.finish()
}

pub(crate) fn a_time_out_names_the_peer_and_the_wait_can_go_on(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(2))?;
    let mut aside = context(rig.node, 1, env.arena())?;
    let (late, delivered) = (Rank(2), rig.context.handle()?);
    rig.context.on(0, env.arena(), |_, _| Action::Done)?;
    if rig.me == 0 {
        rig.context.retry(|port| port.send_immediate::<u8>(late, 0, &[], &[], delivered))?;
        rig.context.set_timeout(BRIEF);
        assert_fails(rig.context.wait(delivered), ErrorKind::TimedOut.at(late));
        // More of them than fences can wait at once.
        for _ in 0..6 {
            assert_fails(rig.context.fence_all(), ErrorKind::TimedOut.at(late));
        }
        assert_fails(rig.context.barrier(), ErrorKind::TimedOut.at(late));
        rig.context.set_timeout(PATIENCE);
        rig.context.fence(Rank(1))?;
    }
    aside.barrier()?;
    rig.context.barrier()?;
    rig.context.wait(delivered)?;
    rig.finish()
}

pub(crate) fn a_get_that_timed_out_leaves_its_slice_alone(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(2))?;
    let mut aside = context(rig.node, 1, env.arena())?;
    let (region, there) = rig.pair::<u8>(env.arena(), 20_000, Rights::FULL)?;
    let (span, buffer, peer) = (region.span(), env.arena().slice(20_000, |_| 0u8)?, rig.next());
    fill(&region, 5);
    rig.context.on(0, env.arena(), move |_, _| Receive::copy(span).into())?;
    aside.barrier()?;
    if rig.me == 0 {
        rig.context.set_timeout(BRIEF);
        assert_fails(rig.context.read(buffer, there), ErrorKind::TimedOut.at(peer));
        assert_fails(rig.context.deliver(peer, 0, &[], buffer), ErrorKind::TimedOut.at(peer));
        rig.context.set_timeout(PATIENCE);
    }
    aside.barrier()?;
    if rig.me == 0 {
        assert_fails(rig.context.fence_all(), ErrorKind::Abandoned.at(peer));
    }
    rig.settle()?;
    assert!(buffer.iter().all(|&byte| byte == 0));
    assert_holds(rig.node, span, |i| byte(5, i));
    rig.finish()
}
