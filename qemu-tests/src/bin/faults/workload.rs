//! Rounds of every kind, in a random order.

use kernel_rma::hal::Device;
use kernel_rma::{Environment, Result};
use qemu_tests::Outcome;

use crate::random::Draw;
use crate::rig::Rig;
use crate::{bursts, exchanges, history, locks, segment, window};

type Round<D> = fn(&mut Rig<D>) -> Result;

/// Does each kind of round, and compares all memory with the reference after each.
pub(crate) fn pass<D: Device>(rig: &mut Rig<D>) -> Result {
    let mut rounds: [Round<D>; _] = [
        segment::round,
        segment::round,
        segment::hand_on,
        bursts::bursts,
        window::fences,
        window::post_and_start,
        window::locks,
        exchanges::collectives,
        exchanges::messages,
        history::atomics,
        locks::mutexes,
        locks::readers_and_writers,
        locks::transfers_and_audits,
        locks::epochs_across_a_barrier,
    ];
    rig.script.mix(&mut rounds);
    rounds.into_iter().try_for_each(|round| {
        round(rig)?;
        rig.in_dialogue = false;
        rig.group.barrier()?;
        rig.compare()?;
        rig.group.barrier()
    })
}

pub(crate) fn every_layer_agrees_with_the_reference(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::open(env)?;
    (0..3).try_for_each(|_| pass(&mut rig))?;
    rig.close()
}
