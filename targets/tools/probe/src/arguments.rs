//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use probe_rs::probe::DebugProbeSelector;

/// Loads, runs and inspects a kernel-rma node: on a board through a debug probe, under QEMU, or in
/// a dump.
#[derive(Parser)]
#[command(version)]
pub(crate) enum Command {
    /// Lists the probes that are attached
    List,
    /// Resets the node, loads an image into its RAM, starts it and shows its log
    Run(Follow),
    /// Shows the log of a node that is running
    Log(Follow),
    /// Shows a node's cores, unit, rings, regions, operations in flight and latest events
    Inspect {
        #[command(flatten)]
        node: NodeOptions,
        /// Reads a dump in place of a node
        #[arg(long, value_name = "FILE", conflicts_with_all = ["qemu", "probe", "chip"])]
        dump: Option<PathBuf>,
        /// How many events to show, of the 256 that a node keeps
        #[arg(long, value_name = "N", default_value_t = EVENTS)]
        events: usize,
    },
    /// Saves a node's RAM, registers and cores for `inspect --dump`
    Dump {
        #[command(flatten)]
        node: NodeOptions,
        /// The file to make
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Saves only what `inspect` reads
        #[arg(long)]
        brief: bool,
    },
}

/// How many events a report shows unless told.
pub(crate) const EVENTS: usize = 20;

#[derive(Args)]
pub(crate) struct Follow {
    #[command(flatten)]
    pub(crate) node: NodeOptions,
    /// After this many seconds, inspects the node and leaves it running
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
}

/// Which node, and what it runs.
#[derive(Args)]
pub(crate) struct NodeOptions {
    /// The node's ELF file
    pub(crate) image: PathBuf,
    /// The board's description, for its chip, its RAM and its unit's address
    #[arg(long, value_name = "FILE")]
    pub(crate) board: Option<PathBuf>,
    /// The probe, as `list` shows it, if there are several
    #[arg(long, value_name = "VID:PID[:SERIAL]")]
    pub(crate) probe: Option<DebugProbeSelector>,
    /// The chip's name for probe-rs [default: the board's, or ask the chip]
    #[arg(long, value_name = "NAME")]
    pub(crate) chip: Option<String>,
    /// A node under QEMU, by the socket that `rma-run --sockets` or `--gdb` has made for it
    #[arg(long, value_name = "SOCKET", conflicts_with_all = ["probe", "chip"])]
    pub(crate) qemu: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.context("expected a number of seconds")
}
