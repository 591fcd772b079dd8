//! Accumulate by active message: `accumulate [LENGTH] [core|timer]`.
//!
//! Every node is the origin for one target. It puts an array there, updates it with six messages
//! that the target's data functions apply, gets it back and compares it with a local replay. The
//! target's program never touches its context 1: a second core or a timer interrupt advances it.
#![cfg_attr(target_os = "none", no_std, no_main)]

use core::time::Duration;

use kernel_rma::hal::Device;
use kernel_rma::*;
use kernel_rma_start::println;

kernel_rma_start::main!(run);

const KEYS: u16 = 0;
const UPDATE: u16 = 1;
const SCALAR: f64 = 1.2;

/// The new `y`, from `y`, the payload `x` and the target's `c`. A message's header picks one.
const UPDATES: [fn(f64, f64, f64) -> f64; 6] = [
    |y, x, _| y + SCALAR * x,
    |y, x, c| y + c * x,
    |y, x, _| y - SCALAR * x,
    |y, x, c| y - c * x,
    |y, x, _| y + x.max(y),
    |y, x, _| y + x.min(y),
];

/// Element `i` of one of a node's arrays. They differ by node, array and element, and in sign.
fn value(node: Rank, array: usize, i: usize) -> f64 {
    ((i * 7 + array * 389 + node.0 as usize * 131) % 1009) as f64 / 8.0 - 60.0
}

fn run(env: &mut impl Environment) -> Result {
    let len = env.argument(0).map_or(Ok(16), str::parse::<usize>);
    let (Ok(len), mode @ (None | Some("core" | "timer"))) = (len, env.argument(1)) else {
        println!(env, "usage: accumulate [LENGTH] [core|timer]");
        return Err(ErrorKind::BadArgument.into());
    };
    let timer = mode == Some("timer");

    let node = Node::open(env, Options::new().contexts(2))?;
    let mut context = node.context(0, Sizes::new(), env.arena())?;
    let mut server = node.context(1, Sizes::new(), env.arena())?;
    let (me, nodes) = (node.rank(), node.nodes());
    let step = 3.min(nodes - 1);
    let (origin, target) = (Rank((me.0 + nodes - step) % nodes), Rank((me.0 + step) % nodes));

    // One array, registered twice: the origin puts under the first key and gets under the second.
    let y = node.allocate::<f64>(env.arena(), len, Rights::WRITE)?;
    let y_again = node.alias(y.span(), Rights::READ)?;
    serve_updates(&mut server, y.span(), env.arena())?;
    let server = &*env.arena().place(SharedContext::new(server))?;
    if timer {
        let task = env.arena().place(|| _ = server.try_advance(64))?;
        env.start_timer(Duration::from_micros(200), task)?;
    } else {
        let task = env.arena().place(|| server.serve().expect("the device works"))?;
        env.spawn(task)?;
    }

    let keys = node.allocate::<Key>(env.arena(), 2, Rights::empty())?;
    let inbox = keys.span();
    context.on(KEYS, env.arena(), move |_, _| Receive::copy(inbox).into())?;
    context.deliver(origin, KEYS, &[], &[y.key(), y_again.key()])?;
    context.wait_until(|_| keys.load(1) != Ok(Key::NONE))?;
    let there = target.context(1);
    let (to, from) = (Remote::new(there, keys.load(0)?), Remote::new(there, keys.load(1)?));

    let x = node.allocate::<f64>(env.arena(), len, Rights::READ)?;
    let expected = env.arena().slice(len, |i| value(me, 0, i))?;
    x.write(0, expected)?;
    context.complete(|port, done| port.put(x.span(), to, done))?;
    (0..len).try_for_each(|i| x.store(i, value(me, 1, i)))?;
    for (choice, update) in (0..).zip(UPDATES) {
        context.complete(|port, done| port.send(there, UPDATE, &[choice], x.span(), done))?;
        for (i, y) in expected.iter_mut().enumerate() {
            *y = update(*y, value(me, 1, i), value(target, 2, i));
        }
    }
    context.complete(|port, done| port.get(x.span(), from, done))?;
    for (i, &y) in expected.iter().enumerate() {
        assert_eq!(x.load(i)?, y, "element {i} at node {target}");
    }

    context.barrier()?;
    if timer {
        env.stop_timer()
    } else {
        server.stop()
    }
    env.join();
    if me == Rank(0) {
        let (shape, hops) = (node.topology(), node.topology().distance(me, target));
        println!(env, "{nodes} nodes ({shape}): {len} doubles, 6 updates each, every value right");
        println!(env, "node 0 updated node {target}, {hops} hops away");
    }
    server.lock(|server| node.shutdown([&mut context, server]))
}

/// Sets the handler that applies each update to `y`, with the data function that its header picks.
fn serve_updates<D: Device>(context: &mut Context<D>, y: Span<f64>, arena: &mut Arena) -> Result {
    let me = context.node().rank();
    let c = &*arena.slice(y.len(), |i| value(me, 2, i))?;
    let mut functions = [None; UPDATES.len()];
    for (function, update) in functions.iter_mut().zip(UPDATES) {
        *function = Some(DataFunction::new(arena, move |first, y: &mut [f64], x: &[f64]| {
            for ((y, &x), &c) in y.iter_mut().zip(x).zip(&c[first..]) {
                *y = update(*y, x, c);
            }
        })?);
    }
    context.on(UPDATE, arena, move |_, message| {
        let function =
            message.header_as::<u8>().and_then(|choice| *functions.get(usize::from(choice))?);
        function.map_or(Action::Reject, |function| Receive::apply(y, function).into())
    })
}
