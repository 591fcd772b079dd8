//! A job on the tiles of Tenstorrent's Blackhole: on a card, or in one of two simulators.
//!
//! The loader puts one image on every tile, starts them all, and then polls each for its console and
//! its exit status.

#[cfg(feature = "luwen")]
mod card;
mod chip;
mod image;
mod node;
mod ttsim;
mod watch;
mod wolfpine;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use image::Image;
use kernel_rma_blackhole::Coordinates;
use kernel_rma_boot::handoff::{Header, OFFSET, RANK_VARIABLE};
use kernel_rma_boot::tile::{Setup, TILES};
use kernel_rma_hal::{Rank, Topology};
use kernel_rma_image::Strings;
use node::Node;
use zerocopy::{FromZeros, IntoBytes};

use crate::program::Program;
use crate::{Launch, Outcome, Report, output, qemu};

/// A core never sleeps, so this only says how soon a wait leaves its note and looks at the clock.
const SPINS: u32 = 64;

pub(crate) fn run(launch: &Launch, program: &Program) -> Result<Report> {
    refuse_options(launch)?;
    let start = Instant::now();
    let unfit = || format!("cannot run {} on Blackhole", launch.program.display());
    let image = Image::new(&program.bytes, launch.memory).with_context(unfit)?;
    let strings = Strings::read(&program.bytes)?;
    launch.limit_nodes(TILES as u32, "on Blackhole's tiles")?;
    let tiles: Vec<_> = Coordinates::all().take(launch.topology.nodes() as usize).collect();
    let mut chip = chip::open(&tiles)?;
    let chip = &mut *chip;
    launch.limit_nodes(chip.tiles()?, "on this chip's working tiles")?;

    let mut setup = setup(&launch.topology, &tiles, chip.nanoseconds_per_tick()?);
    let mut nodes = Vec::new();
    for (rank, &tile) in (0..).map(Rank).zip(&tiles) {
        let node = Node::new(launch, rank, tile, &image, &strings);
        setup.rank = rank.0;
        node.load(chip, &handoff(launch, program, &image, rank)?, &setup)?;
        nodes.push(node);
    }
    // Only now, since a tile reads its peers' directories, which must be zero until they open a job.
    nodes.iter().try_for_each(|node| node.start(chip))?;

    let ending = watch::watch(launch, program, chip, &mut nodes, start);
    nodes.iter().try_for_each(|node| node.hold(chip))?;
    output::close();
    let (outcome, crash) = ending?;
    let is_stuck = !matches!(outcome, Outcome::Passed | Outcome::Failed { .. });
    let stuck = nodes.iter().filter(|node| is_stuck && node.status.is_none());
    let notes = stuck.map(|node| Ok((node.rank, node.wait_note(chip)?)));
    Ok(Report {
        races: None,
        waits: notes.collect::<Result<_>>()?,
        outcome,
        topology: launch.topology,
        place: format!("on Blackhole {}", chip.name()),
        traffic: None,
        elapsed: start.elapsed(),
        crash,
        output_is_whole: true,
        pictures: Default::default(),
    })
}

fn refuse_options(launch: &Launch) -> Result<()> {
    let (pictures, debugging) = (&launch.pictures, &launch.debugging);
    let options = [
        ("--sim", launch.simulated),
        ("--with", !launch.with.is_empty()),
        ("--pin", launch.pin),
        ("--no-direct", !launch.direct),
        ("--icount", launch.icount),
        ("--sbi", launch.sbi),
        ("--seed", launch.seed != 0),
        ("--fault", !launch.faults.is_empty()),
        ("--trace", pictures.trace.is_some()),
        ("--links", pictures.links.is_some()),
        ("--gdb", debugging.gdb.is_some()),
        ("--sockets", debugging.sockets.is_some()),
    ];
    match options.into_iter().find(|&(_, is_given)| is_given) {
        Some((option, _)) => bail!("{option} does not apply to a program for Blackhole"),
        None => Ok(()),
    }
}

fn setup(topology: &Topology, tiles: &[Coordinates], nanoseconds_per_tick: f64) -> Setup {
    let (mut setup, lengths) = (Setup::new_zeroed(), topology.lengths());
    setup.tick = (nanoseconds_per_tick * 65_536.0).round() as u32;
    setup.dimensions = lengths.len() as u32;
    setup.lengths[..lengths.len()].copy_from_slice(lengths);
    setup.meshes = (0..lengths.len()).map(|axis| u32::from(!topology.wraps(axis)) << axis).sum();
    setup.tiles.iter_mut().zip(tiles).for_each(|(entry, tile)| *entry = tile.0);
    setup
}

/// The start of a tile's handoff block.
fn handoff(launch: &Launch, program: &Program, image: &Image, rank: Rank) -> Result<Vec<u8>> {
    let arguments = qemu::texts("argument", launch.arguments.iter().cloned())?;
    // Equally long on every tile, so that copies of it take equal room.
    let environment =
        format!("{}{RANK_VARIABLE}={:04}\0", qemu::environment(launch, program)?, rank.0);
    let (texts, room) = ([&*arguments, &environment], image.handoff.len());
    let header = Header::new(room, image.memory_end.into(), 0, SPINS, texts);
    let length = texts.concat().len();
    ensure!(
        header.is_some(),
        "the arguments are too long: {length} bytes with the variables, and a tile has {room} for its whole handoff block"
    );
    Ok([&[0; OFFSET], header.as_slice().as_bytes(), texts.concat().as_bytes()].concat())
}
