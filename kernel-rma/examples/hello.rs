//! Each node tells its left neighbour where its mailbox is, and puts a number into its right one's.
#![cfg_attr(target_os = "none", no_std, no_main)]

use kernel_rma::*;

kernel_rma_start::main!(run);

fn run(env: &mut impl Environment) -> Result {
    let node = Node::open(env, Options::new())?;
    let mut context = node.context(0, Sizes::new(), env.arena())?;
    let (me, nodes) = (node.rank().0, node.nodes());
    let (left, right) = (Rank((me + nodes - 1) % nodes), Rank((me + 1) % nodes));
    let mailbox = node.allocate::<u32>(env.arena(), 1, Rights::WRITE)?;

    // An active message carries a key. Its handler answers with a one-sided put.
    context.on(0, env.arena(), move |port, message| {
        let Some(key) = message.header_as::<Key>() else { return Action::Reject };
        match port.put_immediate(&[100 + me], Remote::new(right, key), Notify::NONE) {
            Ok(()) => Action::Done,
            Err(error) if error.is_again() => Action::Again,
            Err(_) => Action::Reject,
        }
    })?;
    context.deliver(left, 0, &mailbox.key().to_bits().to_ne_bytes(), NO_PAYLOAD)?;

    context.wait_until(|_| mailbox.load(0) != Ok(0))?;
    assert_eq!(mailbox.load(0)?, 100 + left.0);
    kernel_rma_start::println!(env, "node {left} put {} here", mailbox.load(0)?);
    context.barrier()?;
    node.shutdown([&mut context])
}
