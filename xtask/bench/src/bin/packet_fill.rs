//! Prints the percentage of its packets' payload that a strided put with rows of 8 B fills with
//! data, in the model. The job's other requests count against it.

use kernel_rma::hal::{Channel, Device};
use kernel_rma::layout::Layout;
use kernel_rma::{Environment, Rank, Remote, Rights, World};
use kernel_rma_model::{PacketKind, SimNode, Simulator};

const ROWS: usize = 1 << 16;

/// Gives the size of a payload.
fn put_a_column(env: &mut SimNode) -> kernel_rma::Result<usize> {
    let world = World::open(env)?;
    let matrix = world.node().allocate::<u64>(env.arena(), 4 * ROWS, Rights::FULL)?;
    let mut key = [matrix.key()];
    world.group().broadcast(Rank(1), &mut key)?;
    if world.rank() == Rank(0) {
        let column = (Remote::new(Rank(1), key[0]), Layout::tile::<u64>(ROWS, 1, 4)?);
        world.put(matrix.slice(..ROWS)?, column)?;
    }
    world.close().map(|()| world.node().device().limits().payload)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report = Simulator::new("2".parse()?).try_run(put_a_column)?;
    let packets = report.statistics.of(PacketKind::Message(Channel::Request)).packets;
    println!("{}", 100.0 * (8 * ROWS) as f64 / (packets as f64 * report.results[0] as f64));
    Ok(())
}
