//! Each mistake has its own error, changes nothing, and leaves the context usable.

use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::{ErrorKind::*, *};
use qemu_tests::Outcome;

use crate::rig::*;

pub(crate) fn bad_addresses_and_sizes_are_refused_at_the_origin(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let (region, there) = rig.pair::<u8>(env.arena(), 40_000, Rights::FULL)?;
    let (peer, context, span) = (rig.next(), &mut rig.context, region.span());
    let nowhere = [Rank(2), Rank(1 << 24), Rank(u32::MAX - 1)]
        .map(|rank| (rank.context(0), NoSuchNode.at(rank)));
    for (to, error) in
        nowhere.into_iter().chain([1, 32, 255].map(|id| (peer.context(id), NoSuchContext.at(peer))))
    {
        let far = Remote::new(to, region.key());
        assert_fails(context.send_immediate::<u8>(to, 0, &[], &[], Notify::NONE), error);
        assert_fails(context.send(to, 0, &[], span, Notify::NONE), error);
        assert_fails(context.put_immediate(&[1], far, Notify::NONE), error);
        assert_fails(context.put(span, far, Notify::NONE), error);
        assert_fails(context.get(span, far, Notify::NONE), error);
        assert_fails(context.fetch(far.cast(), Atomic::Add(1u32)), error);
        assert_fails(context.fence(to), error);
    }
    assert_fails(context.send(peer, 16, &[], span, Notify::NONE), NoSuchDispatch.at(peer));
    assert_fails(context.on(16, env.arena(), |_, _| Action::Done), NoSuchDispatch);
    let over = &*env.arena().slice(context.immediate_limit() + 1, |_| 1u8)?;
    assert_fails(context.send(peer, 0, over, span, Notify::NONE), TooLong);
    assert_fails(context.send_immediate(peer, 0, &over[..1], &over[1..], Notify::NONE), TooLong);
    assert_fails(context.put_immediate(over, there, Notify::NONE), TooLong);
    assert_fails(region.slice(39_999..40_001), OutOfRange);
    assert_fails(region.write(usize::MAX, &[1]), OutOfRange);
    assert_fails(context.limit_in_flight(0), BadSize);
    assert_fails(
        rig.node.context(1, Sizes::new(), env.arena()).map(drop),
        NoSuchContext.at(Rank(rig.me)),
    );
    assert_fails(rig.node.context(0, Sizes::new(), env.arena()).map(drop), Busy);
    assert_fails(rig.node.context(0, Sizes::new().posts(3), env.arena()).map(drop), BadSize);
    assert_eq!(context.in_flight(), 0);
    rig.settle()?;
    assert_holds(rig.node, span, |_| 0);
    assert_eq!(rig.context.refusals(), 0);
    rig.finish()
}

pub(crate) fn bad_keys_and_ranges_change_no_byte(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 20_000;
    let mut rig = Rig::new(env, Options::new())?;
    let (node, peer) = (rig.node, rig.next());
    let open =
        node.register(env.arena().slice(LEN / 8, |_| 0u64)?, Rights::FULL).map_err(Error::from)?;
    let (mut gone, stale) = rig.pair::<u8>(env.arena(), LEN, Rights::FULL)?;
    let (closed, denied) = rig.pair::<u8>(env.arena(), LEN, Rights::empty())?;
    let gone = rig.context.deregister(&mut gone)?;
    let key = rig.keys(env.arena(), open.key())?[peer.0 as usize];
    let local = node.allocate::<u8>(env.arena(), LEN, Rights::empty())?;
    let bytes = env.arena().slice(LEN, |i| byte(3, i))?;
    local.write(0, bytes)?;

    let there = Remote::<u8>::new(peer, key);
    let flipped = [0, 15, 16, 31, 32, 63].map(|bit| Key::from_bits(key.to_bits() ^ 1 << bit));
    let forged = flipped
        .into_iter()
        .chain([Key::NONE, open.key()])
        .map(|key| (Remote::new(peer, key), StaleKey));
    let far_out =
        [LEN as u64, 1 << 32, u64::MAX - 7, u64::MAX].map(|at| (there.at(at), OutOfRange));
    for len in [8, 100, LEN] {
        let just_out = (there.at((LEN - len + 8) as u64), OutOfRange);
        for (far, kind) in
            forged.clone().chain(far_out).chain([just_out, (stale, StaleKey), (denied, Denied)])
        {
            let (context, span, error) = (&mut rig.context, local.slice(..len)?, kind.at(peer));
            assert_fails(context.complete(|port, done| port.put(span, far, done)), error);
            assert_fails(context.complete(|port, done| port.get(span, far, done)), error);
            assert_fails(context.write(&bytes[..len], far), error);
            assert_fails(context.read(&mut bytes[..len], far), error);
            if len == 8 {
                assert_fails(
                    context.complete(|port, done| port.put_immediate(&[1; 8], far, done)),
                    error,
                );
                assert_fails(context.fetch(far.cast(), Atomic::Swap(1u64)), error);
            }
        }
    }
    assert_fails(rig.context.fetch(there.at(4).cast(), Atomic::Swap(1u64)), Misaligned.at(peer));
    assert_fails(rig.context.fetch(there.at(2).cast(), Atomic::Swap(1u32)), Misaligned.at(peer));
    rig.settle()?;
    assert_holds(node, open.span().as_bytes(), |_| 0);
    assert_holds(node, closed.span(), |_| 0);
    assert_holds(node, local.span(), |i| bytes[i]);
    assert!(gone.iter().all(|&byte| byte == 0) && (0..LEN).all(|i| bytes[i] == byte(3, i)));
    rig.finish()
}

pub(crate) fn a_payload_that_does_not_fit_changes_no_byte(env: &mut impl Environment) -> Outcome {
    let node = Node::open(env, Options::new())?;
    let (me, peer) = (node.rank(), Rank(1 - node.rank().0));
    // Node 1 has fewer dispatch ids than node 0 can name.
    let context =
        node.context(0, Sizes::new().handlers(if me == Rank(0) { 17 } else { 16 }), env.arena())?;
    let mut rig = Rig { node, context, me: me.0, nodes: 2 };
    let [target, mut gone] =
        [(); 2].map(|()| node.allocate::<u8>(env.arena(), 30_000, Rights::FULL).unwrap());
    let (span, stale, sum, heard) =
        (target.span(), gone.span(), Reduction::of::<u64>(Op::Sum)?, rig.context.handle()?);
    rig.context.deregister(&mut gone)?;
    rig.context.on(0, env.arena(), move |_, message| match message.header()[0] {
        0 => Receive::copy(span.slice(1..message.payload_len()).unwrap()).notify(heard).into(),
        1 => Receive::reduce(span, sum).into(),
        2 => Receive::copy(stale).into(),
        _ => Action::Reject,
    })?;
    let payload = env.arena().slice(20_001, |_| 1u8)?;
    for len in [9, 20_001] {
        for (choice, kind) in (0..).zip([Truncated, Misaligned, StaleKey, Rejected]) {
            assert_fails(rig.context.deliver(peer, 0, &[choice], &payload[..len]), kind.at(peer));
        }
        if me == Rank(0) {
            assert_fails(
                rig.context.deliver(peer, 16, &[], &payload[..len]),
                NoSuchDispatch.at(peer),
            );
        }
    }
    rig.settle()?;
    assert_fails(rig.context.wait(heard), Truncated.at(peer));
    assert_holds(node, span, |_| 0);
    rig.finish()
}

pub(crate) fn errors_that_no_handle_hears_reach_a_fence(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    rig.context.on(0, env.arena(), |_, message| {
        if message.header().is_empty() { Action::Done } else { Action::Reject }
    })?;
    if rig.me == 0 {
        let context = &mut rig.context;
        let send = |context: &mut Context<_>, to, header: &[u8], notify: Notify| {
            context.retry(|port| port.send_immediate::<u8>(Rank(to), 0, header, &[], notify))
        };
        let released = context.handle()?;
        send(context, 1, &[1], Notify::NONE)?;
        send(context, 2, &[], Notify::NONE)?;
        send(context, 3, &[1], released.into())?;
        context.release(released)?;
        context.fence(Rank(2))?;
        assert_fails(context.fence(Rank(3)), Rejected.at(Rank(3)));
        assert_fails(context.fence_all(), Rejected.at(Rank(1)));
        context.fence_all()?;

        // With more failing peers than it can list, no fence claims success for one of them.
        (1..7).try_for_each(|to| send(context, to, &[1], Notify::NONE))?;
        (1..7).try_for_each(|to| context.deliver::<u8>(Rank(to), 0, &[], &[]))?;
        assert!(
            (1..7).all(|to| context.fence(Rank(to)).is_err_and(|error| error.kind() == Rejected))
        );
        assert_eq!(context.fence_all().map_err(Error::kind), Err(Rejected));
    }
    rig.finish()
}

pub(crate) fn full_tables_lose_nothing(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().regions(2))?;
    let [mut first, _second] =
        [(); 2].map(|()| rig.node.allocate::<u8>(env.arena(), 1, Rights::FULL).unwrap());
    let refused = rig.node.register(env.arena().slice(3, |i| i as u8)?, Rights::FULL).unwrap_err();
    assert_eq!((refused.error, &*refused.memory), (OutOfRegions.into(), &[0, 1, 2][..]));
    assert_eq!(refused.error.asked(), Some(3));
    rig.context.deregister(&mut first)?;
    assert_fails(rig.node.allocate::<u64>(env.arena(), usize::MAX / 16, Rights::FULL), OutOfMemory);
    assert_fails(rig.node.allocate::<u64>(env.arena(), 1, Rights::all()), MixedAtomics);
    assert_eq!(
        rig.node.register(refused.memory, Rights::FULL).map_err(Error::from)?.load(2),
        Ok(2)
    );

    let handles = [(); 32].map(|()| rig.context.handle().unwrap());
    assert_fails(rig.context.handle(), OutOfHandles);
    handles.into_iter().try_for_each(|handle| rig.context.release(handle))?;
    rig.finish()
}

pub(crate) fn a_handler_that_swaps_its_port_is_stopped(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(2))?;
    let mut other = context(rig.node, 1, env.arena())?;
    rig.context.on(0, env.arena(), move |port, _| {
        core::mem::swap(port, &mut *other);
        Action::Done
    })?;
    rig.context.send_immediate::<u8>(Rank(0), 0, &[], &[], Notify::NONE)?;
    Ok(rig.context.wait_until(|_| false)?)
}
