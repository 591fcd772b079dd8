//! Every other node sends node 0 active messages as fast as it takes them. Node 0 checks each byte,
//! and that each sender's messages come in order.
//!
//! `flood [MESSAGES]`
#![cfg_attr(target_os = "none", no_std, no_main)]

use kernel_rma::hal::atomic::{AtomicU32, Ordering};

use kernel_rma::*;
use kernel_rma_start::println;

kernel_rma_start::main!(run);

const PAYLOAD: usize = 480;

fn run(env: &mut impl Environment) -> Result {
    let Ok(each) = env.argument(0).map_or(Ok(16), str::parse::<u32>) else {
        println!(env, "usage: flood [MESSAGES], a whole number for each sender");
        return Err(ErrorKind::BadArgument.into());
    };
    let node = Node::open(env, Options::new())?;
    let mut context = node.context(0, Sizes::new(), env.arena())?;
    let payload = |sender: Rank, number: u32| [sender.0.wrapping_add(number) as u8; PAYLOAD];

    if node.rank() == Rank(0) {
        // Relaxed: the handler runs inside this core's own waits.
        let taken = &*env.arena().slice(node.nodes() as usize, |_| AtomicU32::new(0))?;
        context.on(0, env.arena(), move |_, message| {
            let sender = message.origin().rank;
            let number = taken[sender.0 as usize].fetch_add(1, Ordering::Relaxed);
            assert_eq!(message.header_as(), Some(number));
            assert_eq!(message.payload(), Some(&payload(sender, number)[..]));
            Action::Done
        })?;
        for count in &taken[1..] {
            context.wait_until(|_| count.load(Ordering::Relaxed) == each)?;
        }
        println!(env, "{} nodes sent {each} messages each, all in order", node.nodes() - 1);
    } else {
        for number in 0..each {
            let (header, data) = (number.to_ne_bytes(), payload(node.rank(), number));
            context.retry(|port| port.send_immediate(Rank(0), 0, &header, &data, Notify::NONE))?;
        }
    }
    context.barrier()?;
    node.shutdown([&mut context])
}
