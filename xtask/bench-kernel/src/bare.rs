//! Kernels without the layers.

use core::hint::black_box;

use kernel_rma::hal::Device;
use kernel_rma::{
    Environment, ErrorKind, Key, Node, Options, Progress, Rank, Receive, Remote, Result, Rights,
    Sizes,
};
use kernel_rma_boot::Node as Machine;

use crate::probe::{VAST, is_vast, report};

/// Enough for several packets.
pub(crate) const WORDS: usize = 1024;

/// No runtime: what the other kernels have besides it.
pub fn empty(machine: &mut Machine) -> Result {
    report(machine, b"ram ", black_box(0));
    Ok(())
}

/// One context. It sends, puts and gets, both a word and several packets.
pub fn core(machine: &mut Machine) -> Result {
    let free = machine.arena().remaining();
    let node = Node::open(machine, Options::new())?;
    let context = node.context(0, Sizes::new(), machine.arena())?;
    let context = machine.arena().place(context)?;
    if !opened(machine, node.nodes(), free)? {
        return Ok(());
    }
    let (arena, (before, next)) = (machine.arena(), neighbours(node));
    let near = node.allocate::<u64>(arena, WORDS, Rights::FULL)?;
    let far = node.allocate::<u64>(arena, WORDS, Rights::FULL)?;
    let inbox = far.span();
    context.on(0, arena, move |_, _| Receive::copy(inbox).into())?;
    context.barrier()?;

    let key = [far.key().to_bits()];
    context.complete(|port, done| port.send_immediate(before, 0, &[], &key, done))?;
    context.barrier()?;
    let there = Remote::new(next, Key::from_bits(far.load(0)?));
    context.barrier()?;

    near.store(WORDS - 1, 7)?;
    context.complete(|port, done| port.put(near.span(), there, done))?;
    context.complete(|port, done| port.send(next, 0, &[], near.span(), done))?;
    context.complete(|port, done| port.put_immediate(&[5], there, done))?;
    context.complete(|port, done| port.get(near.span(), there, done))?;
    require(near.load(0)? == 5 && near.load(WORDS - 1)? == 7)?;
    context.barrier()?;
    node.shutdown([context])
}

/// Reports what the runtime has taken of the `free` bytes, and says whether the job is a real one.
pub(crate) fn opened(machine: &mut Machine, nodes: u32, free: usize) -> Result<bool> {
    let (taken, vast) = (free - machine.arena().remaining(), is_vast(machine));
    require(vast == (nodes == VAST.iter().product::<u32>()))?;
    report(machine, b"ram ", taken);
    Ok(!vast)
}

pub(crate) fn neighbours(node: &Node<impl Device>) -> (Rank, Rank) {
    let (me, nodes) = (node.rank().0, node.nodes());
    (Rank(me.checked_sub(1).unwrap_or(nodes - 1)), Rank(if me + 1 < nodes { me + 1 } else { 0 }))
}

/// An assertion with no panic.
pub(crate) fn require(holds: bool) -> Result {
    if holds { Ok(()) } else { Err(ErrorKind::Malformed.into()) }
}
