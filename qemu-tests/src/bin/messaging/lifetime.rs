//! What happens to handles, keys, regions and jobs when they end.

use core::time::Duration;

use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

const REUSES: [u32; 4] = [1, 255, 256, 65_536];

pub(crate) fn a_reused_handle_is_stale(env: &mut impl Environment) -> Outcome {
    let node = Node::open(env, Options::new().contexts(2))?;
    let [mut context, mut other] =
        [0, 1].map(|id| node.context(id, Sizes::new().handles(1), env.arena()).unwrap());
    let first = context.handle()?;
    other.handle()?;
    assert_fails(other.test(first), ErrorKind::StaleHandle);
    let mut current = first;
    for reuse in 1..=65_536 {
        context.release(current)?;
        current = context.handle()?;
        if REUSES.contains(&reuse) {
            assert_fails(context.wait(first), ErrorKind::StaleHandle);
            assert_fails(context.release(first), ErrorKind::StaleHandle);
            assert_fails(
                context.send_immediate::<u8>(Rank(0), 0, &[], &[], first),
                ErrorKind::StaleHandle,
            );
            assert_eq!(context.test(current), Ok(true));
        }
    }
    Ok(node.shutdown([&mut context, &mut other])?)
}

pub(crate) fn a_reused_key_is_stale(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().regions(1))?;
    let mut region = rig.node.allocate::<u64>(env.arena(), 1, Rights::FULL)?;
    let (span, first) = (region.span(), Remote::<u64>::new(Rank(0), region.key()));
    for reuse in 1..=65_536 {
        let memory = rig.context.deregister(&mut region)?;
        region = rig.node.register(memory, Rights::FULL).map_err(Error::from)?;
        if REUSES.contains(&reuse) {
            let stale = ErrorKind::StaleKey.at(Rank(0));
            assert_fails(rig.context.write(&[1], first), stale);
            assert_fails(rig.context.fetch(first, Atomic::Add(1)), stale);
            assert_fails(rig.node.write(span, &[1]), ErrorKind::StaleKey);
            assert_eq!(
                rig.context.fetch(Remote::new(Rank(0), region.key()), Atomic::<u64>::Load),
                Ok(0)
            );
        }
    }
    rig.finish()
}

pub(crate) fn nothing_is_written_after_deregistration(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let (mut region, there) = rig.pair::<u8>(env.arena(), 1 << 20, Rights::FULL)?;
    if rig.me == 0 {
        fill(&region, 1);
        let error = loop {
            if let Err(error) =
                rig.context.complete(|port, done| port.put(region.span(), there, done))
            {
                break error;
            }
        };
        assert_eq!(error, ErrorKind::StaleKey.at(Rank(1)));
        rig.settle()?;
    } else {
        rig.context.wait_until(|_| region.load(1000) != Ok(0))?;
        let memory = rig.context.deregister(&mut region)?;
        // Backwards, to meet a put that is still on its way forwards.
        memory.iter_mut().rev().for_each(|byte| *byte = 0);
        rig.settle()?;
        assert!(core::hint::black_box(memory).iter().all(|&byte| byte == 0));
        assert_fails(rig.node.deregister(&mut region), ErrorKind::StaleKey);
    }
    rig.finish()
}

pub(crate) fn an_alias_keeps_its_original_busy(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let mut original = rig.node.allocate::<u8>(env.arena(), 20_000, Rights::FULL)?;
    let mut alias = rig.node.alias(original.slice(100..)?, Rights::WRITE)?;
    assert_fails(rig.node.alias(original.span(), Rights::WORD_ATOMICS), ErrorKind::MixedAtomics);
    assert_fails(rig.node.deregister(&mut original), ErrorKind::Busy);
    rig.context.write(&[9u8], Remote::new(Rank(0), alias.key()))?;

    // So does a message that waits for its handler.
    rig.context.retry(|port| port.send(Rank(0), 0, &[], alias.span(), Notify::NONE))?;
    assert_fails(rig.node.deregister(&mut alias), ErrorKind::Busy);
    rig.context.on(0, env.arena(), |_, _| Action::Done)?;
    assert_eq!(rig.context.deregister(&mut alias)?, []);
    assert_eq!(rig.context.deregister(&mut original)?[99..102], [0, 9, 0]);
    rig.finish()
}

pub(crate) fn a_second_job_refuses_the_first_ones_traffic(env: &mut impl Environment) -> Outcome {
    let mut first = Rig::new(env, Options::new())?;
    let (mut old_region, old) = first.pair::<u32>(env.arena(), 200, Rights::FULL)?;
    if first.me == 0 {
        // Node 1 is in the second job by now. If it is not, these wait for it there.
        first.pause(Duration::from_millis(100));
        let _refused = first.context.send_immediate(Rank(1), 0, &[], &[1u32], Notify::NONE);
        let _refused = first.context.put_immediate(&[1], old, Notify::NONE);
        let _refused = first.context.put_immediate(&[1; 100], old, Notify::NONE);
    }
    first.node.shutdown([&mut first.context])?;
    assert_fails(first.context.put_immediate(&[1], old, Notify::NONE), ErrorKind::ShutDown);
    let memory = first.node.deregister(&mut old_region)?;
    memory.fill(0);

    // The same memory in the same slot, with the same generation.
    let mut second = Rig::new(env, Options::new())?;
    let region = second.node.register(memory, Rights::FULL).map_err(Error::from)?;
    let seen = Tally::new(env.arena());
    second.context.on(0, env.arena(), move |_, message| {
        seen.add(message.payload::<u32>().unwrap()[0]);
        Action::Done
    })?;
    let peer = second.next();
    let new = Remote::new(peer, second.keys(env.arena(), region.key())?[peer.0 as usize]);
    assert_fails(second.context.write(&[1], old), ErrorKind::StaleKey.at(peer));
    second.context.write(&[2u32], new.at(199))?;
    second.context.deliver(peer, 0, &[], &[20u32])?;
    second.settle()?;
    assert_eq!(seen.get(), 20);
    assert!((0..200).all(|i| region.load(i) == Ok(if i == 199 { 2 } else { 0 })));
    second.finish()
}

pub(crate) fn a_handle_of_an_earlier_job_is_stale(env: &mut impl Environment) -> Outcome {
    let mut first = Rig::new(env, Options::new())?;
    let old = [first.context.handle()?, first.context.handle()?];
    first.finish()?;
    // The same records are now one that is in use, and one that is free.
    let mut second = Rig::new(env, Options::new())?;
    let live = second.context.handle()?;
    for handle in old {
        assert_fails(second.context.test(handle), ErrorKind::StaleHandle);
        assert_fails(second.context.release(handle), ErrorKind::StaleHandle);
    }
    assert_eq!(second.context.test(live), Ok(true));
    second.finish()
}
