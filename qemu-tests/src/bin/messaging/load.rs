//! Floods, on small rings and tables.

use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

pub(crate) fn a_million_puts_need_no_flush(env: &mut impl Environment) -> Outcome {
    const PUTS: u32 = 1_000_000;
    let mut rig = Rig::new(env, Options::new().ring_slots(32))?;
    let (words, there) = rig.pair::<u32>(env.arena(), PUTS as usize, Rights::WRITE)?;
    if rig.me == 0 {
        for i in 0..PUTS {
            rig.context.retry(|port| port.put_immediate(&[i + 1], there.at(i), Notify::NONE))?;
            assert!(rig.context.in_flight() <= 32);
        }
    }
    rig.settle()?;
    assert!((0..PUTS).all(|i| words.load(i as usize) == Ok((i + 1) * rig.me)));
    rig.finish()
}

pub(crate) fn all_flood_one_with_messages(env: &mut impl Environment) -> Outcome {
    const EACH: u32 = 500;
    let mut rig = Rig::new(env, TWO_SLOTS)?;
    let (next, seen) = (env.arena().slice(rig.nodes as usize, |_| 0)?, Tally::new(env.arena()));
    rig.context.on(0, env.arena(), move |_, message| {
        let next = &mut next[message.origin().rank.0 as usize];
        assert_eq!(message.payload(), Some(&[*next; 50][..*next as usize % 50]));
        *next += 1;
        seen.add(1);
        Action::Done
    })?;
    for n in 0..EACH {
        rig.context.retry(|port| {
            port.send_immediate(Rank(0), 0, &[], &[n; 50][..n as usize % 50], Notify::NONE)
        })?;
    }
    rig.settle()?;
    assert_eq!(seen.get(), if rig.me == 0 { EACH * rig.nodes } else { 0 });
    rig.finish()
}

pub(crate) fn all_flood_all_with_gets(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 9000;
    let mut rig = Rig::new(env, TWO_SLOTS)?;
    let own = rig.node.allocate::<u8>(env.arena(), LEN, Rights::READ)?;
    fill(&own, rig.me);
    let keys = rig.keys(env.arena(), own.key())?;
    let copies = rig.node.allocate::<u8>(env.arena(), LEN * keys.len(), Rights::empty())?;
    for start in (0..LEN).step_by(1000) {
        for (rank, &key) in keys.iter().enumerate() {
            let from = Remote::new(Rank(rank as u32), key).at(start as u64);
            let into = copies.slice(rank * LEN + start..)?.slice(..1000)?;
            rig.context.retry(|port| port.get(into, from, Notify::NONE))?;
        }
    }
    rig.context.fence_all()?;
    assert_holds(rig.node, copies.span(), |i| byte((i / LEN) as u32, i % LEN));
    // Into a plain slice, the data comes in packets on the torus too.
    let buffer = env.arena().slice(LEN, |_| 0)?;
    for (rank, &key) in (0..).zip(keys) {
        rig.context.read(buffer, Remote::new(Rank(rank), key))?;
        assert!(buffer.iter().enumerate().all(|(i, &got)| got == byte(rank, i)));
    }
    rig.finish()
}

pub(crate) fn many_long_messages_share_four_buffers(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 64 << 10;
    let mut rig = Rig::new(env, Options::new())?;
    let node = rig.node;
    if rig.me != 0 {
        let source = node.allocate::<u8>(
            env.arena(),
            LEN,
            if rig.me % 8 == 1 { Rights::empty() } else { Rights::READ },
        )?;
        fill(&source, rig.me);
        rig.context.complete(|port, done| port.send(Rank(0), 0, &[], source.span(), done))?;
        return rig.finish();
    }
    let buffers = node.allocate::<u8>(env.arena(), 4 * LEN, Rights::empty())?.span();
    let buffer =
        move |n: u32| buffers.slice(n as usize * LEN..).and_then(|rest| rest.slice(..LEN)).unwrap();
    let (in_use, intact) = (Tally::new(env.arena()), Tally::new(env.arena()));
    let landed = &*env.arena().place(
        move |_: &mut Port<_>, Completion { cookie, result, .. }: Completion| {
            let (origin, n) = ((cookie / 4) as u32, cookie as u32 % 4);
            result.unwrap();
            assert_holds(node, buffer(n), |i| byte(origin, i));
            in_use.add((1u32 << n).wrapping_neg());
            intact.add(1);
            Step::Done
        },
    )?;
    rig.context.on(0, env.arena(), move |port, message| {
        let n @ 0..4 = in_use.get().trailing_ones() else { return Action::Again };
        in_use.add(1 << n);
        let handle = port.handle().unwrap();
        port.then(handle, landed, u64::from(message.origin().rank.0 * 4 + n)).unwrap();
        Receive::copy(buffer(n)).notify(handle).into()
    })?;
    rig.context.wait_until(|_| intact.get() == rig.nodes - 1)?;
    rig.finish()
}

pub(crate) fn forwarding_handlers_deliver_the_whole_tree(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, TWO_SLOTS)?;
    let (nodes, deliveries) = (rig.nodes, Tally::new(env.arena()));
    // The messages are numbered as a heap from 1, and each goes to the node that its number gives.
    let send = move |port: &mut Port<_>, n: u32| {
        port.send_immediate(Rank(n % nodes), 0, &[], &[n], Notify::NONE)
    };
    let expected = (1..2048).filter(|n| n % nodes == rig.me).count() as u32;
    // A handler cannot wait for room, so what it could not send is left to posted work.
    let owed = &*env.arena().slice(2048, |_| core::sync::atomic::AtomicBool::new(false))?;
    let (debts, order) = (Tally::new(env.arena()), core::sync::atomic::Ordering::SeqCst);
    rig.context.on(0, env.arena(), move |port, message| {
        let parent = message.payload::<u32>().unwrap()[0];
        deliveries.add(1);
        for child in (2 * parent..2 * parent + 2).filter(|&child| child < 2048) {
            if step(send(port, child), Step::Done) == Step::Again {
                owed[child as usize].store(true, order);
                debts.add(1);
            }
        }
        Action::Done
    })?;
    let repay = env.arena().place(move |port: &mut Port<_>, _| {
        if debts.get() == 0 {
            return if deliveries.get() == expected { Step::Done } else { Step::Again };
        }
        let n = owed.iter().position(|owed| owed.load(order)).unwrap();
        let sent =
            send(port, n as u32).map(|()| (owed[n].store(false, order), debts.add(u32::MAX)));
        step(sent.map(drop), Step::More)
    })?;
    rig.context.poster().post(repay, 0)?;
    if rig.me == 0 {
        rig.context.retry(|port| send(port, 1))?;
    }
    rig.context.wait_until(|_| deliveries.get() == expected && debts.get() == 0)?;
    rig.settle()?;
    assert_eq!(deliveries.get(), expected);
    rig.finish()
}
