//! `advance`, posted work, and progress from another core or an interrupt.

use core::hint::black_box;
use core::time::Duration;

use kernel_rma::hal::Device;
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

const TICK: Duration = Duration::from_micros(200);

pub(crate) fn advance_keeps_to_its_budget_and_starves_nothing(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let [messages, posts, callbacks] = [(); 3].map(|()| Tally::new(env.arena()));
    // Three sources of work that never run dry.
    rig.context.on(0, env.arena(), move |port, _| {
        messages.add(1);
        let _full = port.send_immediate::<u8>(Rank(0), 0, &[], &[], Notify::NONE);
        Action::Done
    })?;
    rig.context.send_immediate::<u8>(Rank(0), 0, &[], &[], Notify::NONE)?;
    let endless = move |tally: Tally| if tally.add(1) < u32::MAX { Step::More } else { Step::Done };
    rig.context.poster().post(env.arena().place(move |_: &mut Port<_>, _| endless(posts))?, 0)?;
    let handle = rig.context.handle()?;
    rig.context.then(
        handle,
        env.arena().place(move |_: &mut Port<_>, _| endless(callbacks))?,
        0,
    )?;
    let total = || (messages.get() + posts.get() + callbacks.get()) as usize;
    assert_eq!((rig.context.advance(0), total()), (0, 0));
    for budget in [1, 2] {
        let goals = [messages, posts, callbacks].map(|tally| (tally, tally.get() + 20));
        while goals.iter().any(|(tally, goal)| tally.get() < *goal) {
            let (before, work) = (total(), rig.context.advance(budget));
            assert!(work <= budget && total() - before == work);
            rig.node.device().relax();
        }
    }
    Ok(rig.node.shutdown([&mut rig.context])?)
}

pub(crate) fn work_that_answers_again_stays_queued(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let (poster, next) = (rig.context.poster(), Tally::new(env.arena()));
    // Each item waits for the one that was posted after it.
    let item = &*env.arena().place(move |_: &mut Port<_>, turn| {
        if u64::from(next.get()) != turn {
            return Step::Again;
        }
        next.add(1);
        Step::Done
    })?;
    for first in (0..800).step_by(8) {
        (first..first + 8).rev().try_for_each(|turn| poster.post(item, turn))?;
        assert_fails(poster.post(item, 0), ErrorKind::Again);
        rig.context.wait_until(|_| u64::from(next.get()) == first + 8)?;
    }
    assert_eq!(rig.context.advance(9), 0);
    rig.finish()
}

pub(crate) fn posts_from_another_core_each_run_once(env: &mut impl Environment) -> Outcome {
    const EACH: u32 = 2000;
    let mut rig = Rig::new(env, Options::new())?;
    let (node, poster, runs) =
        (rig.node, rig.context.poster(), [(); 2].map(|()| Tally::new(env.arena())));
    let item = &*env.arena().place(move |_: &mut Port<_>, cookie: u64| {
        assert_eq!(u64::from(runs[cookie as usize % 2].add(1)), cookie / 2);
        Step::Done
    })?;
    let other = env.arena().place(move || {
        for n in 0..EACH {
            while poster.post(item, u64::from(2 * n + 1)).is_err() {
                node.device().relax();
            }
        }
    })?;
    env.spawn(other)?;
    for n in 0..EACH {
        rig.context.retry(|_| poster.post(item, u64::from(2 * n)))?;
    }
    rig.context.wait_until(|_| runs.iter().all(|runs| runs.get() == EACH))?;
    env.join();
    rig.finish()
}

pub(crate) fn a_second_core_serves_while_the_program_computes(
    env: &mut impl Environment,
) -> Outcome {
    serve_while_computing(env, false)
}

pub(crate) fn a_timer_serves_while_the_program_computes(env: &mut impl Environment) -> Outcome {
    serve_while_computing(env, true)
}

fn serve_while_computing(env: &mut impl Environment, timer: bool) -> Outcome {
    let Rig { node, mut context, me, .. } = Rig::new(env, Options::new())?;
    let total = Tally::new(env.arena());
    context.on(0, env.arena(), move |_, message| {
        // Floating-point work, in the interrupt if there is one.
        total.add(message.payload::<f64>().unwrap().iter().map(|x| x * 0.5).sum::<f64>() as u32);
        Action::Done
    })?;
    let mut shared = &*env.arena().place(SharedContext::new(context))?;
    if timer {
        let task = env.arena().place(move || _ = shared.try_advance(16))?;
        env.start_timer(TICK, task)?;
    } else {
        let task = env.arena().place(move || shared.serve().unwrap())?;
        env.spawn(task)?;
    }
    if me == 0 {
        // These waits share the context with the server, which may take their acknowledgements.
        (0..50).try_for_each(|_| shared.deliver(Rank(1), 0, &[], &[2.0f64; 4]))?;
    } else {
        let (mut rounds, mut sum) = (0u32, 0.0f64);
        while total.get() < 200 {
            (rounds, sum) = (rounds + 1, (0..100).fold(sum, |sum, _| sum + black_box(0.25)));
            // Only the simulator needs this, to let time pass. It does not touch the context.
            node.device().relax();
        }
        assert_eq!(sum, f64::from(rounds) * 25.0);
    }
    shared.barrier()?;
    if timer {
        env.stop_timer()
    } else {
        shared.stop()
    }
    env.join();
    Ok(shared.lock(|context| node.shutdown([context]))?)
}

pub(crate) fn an_interrupt_never_waits_for_what_it_interrupted(
    env: &mut impl Environment,
) -> Outcome {
    let mut rig = Rig::new(env, Options::new().contexts(2))?;
    let (node, me) = (rig.node, rig.node.rank());
    let (word, _) = rig.pair::<u32>(env.arena(), 1, Rights::FULL)?;
    let (span, own) = (word.span(), Remote::<u32>::new(me, word.key()));
    let shared = SharedContext::new(context(node, 1, env.arena())?);
    let shared = &*env.arena().place(shared)?;
    let [ticks, locked_out, posted, ran] = [(); 4].map(|()| Tally::new(env.arena()));
    let handle = shared.lock(|context| context.handle())?;
    // Each item adds one to the word, for which it needs the accumulate lock.
    let item = &*env.arena().place(move |port: &mut Port<_>, _| {
        step(port.atomic(own, Atomic::Add(1), handle).map(|()| _ = ran.add(1)), Step::Done)
    })?;
    let post = move || _ = posted.add(shared.poster().post(item, 0).is_ok().into());
    let interrupt = env.arena().place(move || {
        post();
        locked_out.add(shared.try_advance(16).is_none().into());
        ticks.add(1);
    })?;
    env.start_timer(TICK, interrupt)?;
    let three_ticks = move || {
        let end = ticks.get() + 3;
        while ticks.get() < end {
            post();
            node.device().relax();
        }
    };

    // The interrupt comes while the program holds the context's lock, and while it posts.
    shared.lock(|_| three_ticks());
    assert!(locked_out.get() >= 2);
    (0..30).for_each(|_| three_ticks());
    // It comes while a data function holds the accumulate lock. An update then would be lost.
    let slow = DataFunction::new(env.arena(), move |_, y: &mut [u32], x: &[u32]| {
        three_ticks();
        y[0] += x[0];
    })?;
    rig.context.on(0, env.arena(), move |_, _| Receive::apply(span, slow).into())?;
    rig.context.deliver(me, 0, &[], &[1_000_000u32])?;
    env.stop_timer();

    (&mut &*shared).wait_until(|_| ran.get() == posted.get())?;
    assert_eq!(word.load(0)?, 1_000_000 + posted.get());
    rig.finish()
}

pub(crate) fn a_wait_sleeps_after_a_callback_has_run(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    let (handle, calls) = (rig.context.handle()?, Tally::new(env.arena()));
    let callback = env.arena().place(move |_: &mut Port<_>, _| {
        calls.add(1);
        Step::Done
    })?;
    rig.context.on(0, env.arena(), |_, _| Action::Done)?;
    // The acknowledgement queues the callback, and the same advance runs it.
    rig.context.send_immediate::<u8>(Rank(0), 0, &[], &[], handle)?;
    rig.context.then(handle, callback, 0)?;
    rig.context.wait_until(|_| calls.get() == 1)?;

    rig.context.set_timeout(Some(Duration::from_millis(20)));
    let mut looks = 0;
    let never = rig.context.wait_until(|_| {
        looks += 1;
        false
    });
    assert_fails(never, ErrorKind::TimedOut);
    // A back end may wake once a millisecond, and a sleep takes two looks.
    assert!(looks <= rig.node.device().spins() + 100, "{looks} looks");
    rig.context.set_timeout(PATIENCE);
    rig.finish()
}

pub(crate) fn a_sleeping_server_takes_over_a_callback_that_answered_again(
    env: &mut impl Environment,
) -> Outcome {
    let rig = Rig::new(env, Options::new().contexts(2))?;
    let served = SharedContext::new(context(rig.node, 1, env.arena())?);
    let mut shared = &*env.arena().place(served)?;
    let task = env.arena().place(move || shared.serve().unwrap())?;
    env.spawn(task)?;
    let calls = Tally::new(env.arena());
    let callback = &*env.arena().place(
        move |_: &mut Port<_>, _| {
            if calls.add(1) < 2 { Step::Again } else { Step::Done }
        },
    )?;
    let handle = shared.lock(|context| context.handle())?;
    rig.pause(Duration::from_millis(20));
    shared.retry(|port| port.then(handle, callback, 0))?;
    (0..1000).take_while(|_| calls.get() < 3).for_each(|_| rig.pause(Duration::from_millis(10)));
    assert_eq!(calls.get(), 3);
    shared.stop();
    env.join();
    rig.finish()
}
