//! Active messages: lengths, order, data functions and waiting.

use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

pub(crate) fn messages_of_every_length_arrive_whole_and_in_order(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, TWO_SLOTS)?;
    let (node, from, limit) = (rig.node, rig.previous(), rig.context.immediate_limit());
    let lengths = [
        0,
        40_000,
        1,
        8,
        limit - 1,
        limit,
        limit + 1,
        limit + 16,
        limit + 17,
        3,
        2 * limit + 33,
        0,
    ];
    let headers = [0, 1, 13, 128, limit];
    let plan =
        move |n: u32| (headers[n as usize % headers.len()], lengths[n as usize % lengths.len()]);
    // With the right to read, the target fetches a long payload itself; without, the origin sends it.
    let sources = [Rights::READ, Rights::empty()]
        .map(|rights| node.allocate(env.arena(), 50_000, rights).unwrap());
    sources.iter().for_each(|source| fill(source, rig.me));
    let header = &*env.arena().slice(limit, |i| byte(99, i))?;
    let inbox = node.allocate::<u8>(env.arena(), 40_000, Rights::empty())?.span();
    let check = move |n: u32| {
        assert_holds(node, inbox.slice(..plan(n).1).unwrap(), |i| byte(from.0, n as usize + i))
    };

    let seen = Tally::new(env.arena());
    rig.context.on(0, env.arena(), move |_, message| {
        let n = seen.add(1);
        if n > 0 {
            check(n - 1);
        }
        assert_eq!((message.origin(), message.payload_len()), (from.context(0), plan(n).1));
        assert_eq!(message.header(), &header[..plan(n).0]);
        Receive::copy(inbox).into()
    })?;
    let (to, count) = (rig.next(), 2 * 60);
    for n in 0..count {
        let payload = sources[n as usize / 60].slice(n as usize..n as usize + plan(n).1)?;
        rig.context.retry(|port| port.send(to, 0, &header[..plan(n).0], payload, Notify::NONE))?;
    }
    rig.settle()?;
    assert_eq!(seen.get(), count);
    check(count - 1);
    rig.finish()
}

pub(crate) fn any_context_reaches_any_other(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(3))?;
    let mut others = [1, 2].map(|id| context(rig.node, id, env.arena()).unwrap());
    let [second, third] = &mut others;
    let mut contexts = [&mut rig.context, second, third];
    let endpoints = (0..rig.nodes).flat_map(|rank| (0..3).map(move |id| Rank(rank).context(id)));
    let number = |endpoint: Endpoint| endpoint.rank.0 * 3 + u32::from(endpoint.context);
    let heard = [(); 3].map(|()| Tally::new(env.arena()));
    for (context, heard) in contexts.iter_mut().zip(heard) {
        // Each context has its own table: the id is its number, and the others have no handler.
        context.on(context.endpoint().context.into(), env.arena(), move |port, message| {
            assert_eq!(
                message.payload(),
                Some(&[number(message.origin()), number(port.endpoint())][..])
            );
            assert_eq!(heard.add(1 << number(message.origin())) >> number(message.origin()) & 1, 0);
            Action::Done
        })?;
    }
    let mut unsent = [(); 3].map(|()| endpoints.clone().peekable());
    let everyone = (1 << (3 * rig.nodes)) - 1;
    while unsent.iter_mut().any(|to| to.peek().is_some())
        || heard.iter().any(|heard| heard.get() != everyone)
    {
        for (context, unsent) in contexts.iter_mut().zip(&mut unsent) {
            let from = number(context.endpoint());
            unsent.next_if(|&to| {
                let sent = context.send_immediate(
                    to,
                    to.context.into(),
                    &[],
                    &[from, number(to)],
                    Notify::NONE,
                );
                step(sent, Step::Done) == Step::Done
            });
            context.advance(4);
        }
    }
    contexts[0].barrier()?;
    Ok(rig.node.shutdown(contexts)?)
}

pub(crate) fn a_data_function_gets_whole_aligned_elements_behind_any_header(
    env: &mut impl Environment,
) -> Outcome {
    // Three doubles do not divide a packet.
    elements::<1>(env)?;
    elements::<3>(env)
}

fn elements<const N: usize>(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let target = rig.node.allocate::<[f64; N]>(env.arena(), 1000, Rights::FULL)?;
    let (span, applied) = (target.span(), Tally::new(env.arena()));
    let mut next = 0;
    let function =
        DataFunction::new(env.arena(), move |first, y: &mut [[f64; N]], x: &[[f64; N]]| {
            assert!(x.as_ptr().is_aligned() && y.as_ptr().is_aligned() && x.len() == y.len());
            assert!(first == next || first == 0);
            for (i, (y, x)) in (first..).zip(y.iter_mut().zip(x)) {
                assert_eq!(*x, [i as f64 + 0.5; N]);
                *y = y.map(|y| y + x[0]);
            }
            next = first + x.len();
            applied.add(x.len() as u32);
        })?;
    rig.context.on(0, env.arena(), move |_, _| Receive::apply(span, function).into())?;
    let payload = env.arena().slice(1000, |i| [i as f64 + 0.5; N])?;
    for header in [1, 4, 13] {
        rig.context.deliver(rig.next(), 0, &[7; 13][..header], payload)?;
        rig.context.deliver(rig.next(), 0, &[7; 13][..header], &payload[..5])?;
    }
    rig.settle()?;
    assert_eq!(applied.get(), 3 * 1005);
    for i in 0..1000 {
        assert_eq!(target.load(i)?, [(i as f64 + 0.5) * if i < 5 { 6.0 } else { 3.0 }; N]);
    }
    rig.finish()
}

pub(crate) fn a_consumer_sees_each_byte_once_in_order_and_in_whole_elements(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let (seen, element) = (Tally::new(env.arena()), core::num::NonZeroUsize::new(24).unwrap());
    let consumer = &*env.arena().place(move |before: usize, offset: usize, piece: &[u8]| {
        assert_eq!((seen.add(piece.len() as u32) as usize, piece.len() % 24), (before + offset, 0));
        assert!(piece.iter().copied().eq((offset..offset + piece.len()).map(|i| byte(1, i))));
    })?;
    rig.context.on(0, env.arena(), move |_, _| {
        Receive::consume(consumer, seen.get() as usize, element).into()
    })?;
    let payload = env.arena().slice(24_000, |i| byte(1, i))?;
    rig.context.deliver(rig.next(), 0, &[], &payload[..48])?;
    rig.context.deliver(rig.next(), 0, &[], payload)?;
    let refused = rig.context.deliver(rig.next(), 0, &[], &payload[..25]);
    assert_fails(refused, ErrorKind::Misaligned.at(rig.next()));
    rig.settle()?;
    assert_eq!(seen.get(), 48 + 24_000);
    rig.finish()
}

pub(crate) fn a_reduction_combines_payloads_from_all_origins(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let sums = rig.node.allocate::<u64>(env.arena(), 3000, Rights::FULL)?;
    let (span, sum, landed) = (sums.span(), Reduction::of::<u64>(Op::Sum)?, rig.context.handle()?);
    let seen = Tally::new(env.arena());
    rig.context.on(0, env.arena(), move |_, _| {
        seen.add(1);
        Receive::reduce(span, sum).notify(landed).into()
    })?;
    let terms = env.arena().slice(3000, |i| i as u64 * u64::from(rig.me + 1))?;
    let terms = rig.node.register(terms, Rights::empty()).map_err(Error::from)?;
    for to in (0..rig.nodes).map(Rank) {
        for len in [3000, 2] {
            rig.context.retry(|port| port.send(to, 0, &[], terms.slice(..len)?, Notify::NONE))?;
        }
    }
    rig.context.wait_until(|_| seen.get() == 2 * rig.nodes)?;
    rig.context.wait(landed)?;
    let triangle = u64::from(rig.nodes * (rig.nodes + 1) / 2);
    for i in 0..3000 {
        assert_eq!(sums.load(i)?, i as u64 * triangle * if i < 2 { 2 } else { 1 });
    }
    rig.finish()
}

pub(crate) fn stalled_messages_hold_up_no_barrier_and_no_put(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, TWO_SLOTS)?;
    let (word, there) = rig.pair::<u32>(env.arena(), 1, Rights::FULL)?;
    let (to, sent, seen, acked) =
        (rig.next(), Tally::new(env.arena()), Tally::new(env.arena()), rig.context.handle()?);
    rig.context.limit_in_flight(2)?;
    let sender = env.arena().place(move |port: &mut Port<_>, _| {
        let notify = if sent.get().is_multiple_of(3) { acked.into() } else { Notify::NONE };
        let started = port.send_immediate(to, 3, &[], &[sent.get()], notify);
        step(
            started.map(|()| _ = sent.add(1)),
            if sent.get() == 1000 { Step::Done } else { Step::More },
        )
    })?;
    rig.context.poster().post(sender, 0)?;
    rig.context.wait_until(|_| sent.get() > 0)?;
    rig.context.write(&[41], there)?;
    assert_eq!(rig.context.fetch(there, Atomic::Add(1))?, 41);
    rig.context.barrier()?;
    assert_eq!(word.load(0)?, 42);
    rig.context.on(3, env.arena(), move |_, message| {
        assert_eq!(message.payload(), Some(&[seen.add(1)][..]));
        Action::Done
    })?;
    rig.context.wait_until(|_| sent.get() == 1000 && seen.get() == 1000)?;
    rig.finish()
}

pub(crate) fn a_handler_that_answers_again_sees_the_message_again(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let calls = Tally::new(env.arena());
    rig.context.on(0, env.arena(), move |_, message| {
        let call = calls.add(1);
        assert_eq!(message.header_as(), Some(call / 4));
        if call % 4 == 3 { Action::Done } else { Action::Again }
    })?;
    let long = env.arena().slice(20_000, |_| 0u8)?;
    for n in 0..6u32 {
        rig.context.deliver(rig.next(), 0, &n.to_ne_bytes(), &long[..n as usize % 2 * 20_000])?;
    }
    rig.settle()?;
    assert_eq!(calls.get(), 24);
    rig.finish()
}
