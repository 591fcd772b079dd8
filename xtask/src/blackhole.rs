//! Builds programs for Blackhole's tiles, and installs the simulator that needs no download by hand.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use libtest_mimic::Trial;
use qemu_test_runner::TilePrograms;

use crate::target::BLACKHOLE;
use crate::{c, cargo, install, root};

/// Everything for a tile is optimised, since a debug build fills its memory and takes minutes in
/// wolfpine. On bare metal this profile equals `release`, and shares its `core` with the C library.
const PROFILE: &str = "--profile=c-library";

/// Without its other dependencies, which are large and serve only its tracing and its server.
const WOLFPINE: [&str; 3] = ["wolfpine==2.2", "numpy", "pyyaml"];

/// The variable that tells `rma-run` where wolfpine is.
pub(crate) const WOLFPINE_VARIABLE: &str = "RMA_WOLFPINE";

/// The directory that holds wolfpine, after installing it if need be.
pub(crate) fn wolfpine() -> Result<PathBuf> {
    install::python_packages("wolfpine-2.2", &WOLFPINE)
}

/// As [`wolfpine`], unless the environment names the vendor's simulator or a card.
pub(crate) fn wolfpine_if_needed() -> Result<Option<PathBuf>> {
    (!is_set("RMA_TTSIM") && !names_card()).then(wolfpine).transpose()
}

/// Whether the environment asks for a card.
pub(crate) fn names_card() -> bool {
    is_set("RMA_BLACKHOLE_CARD")
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Builds an example of `kernel-rma`, or `tile-counts`.
pub(crate) fn program(name: &str) -> Result<PathBuf> {
    let (package, kind) = match name {
        "tile" | "tile-counts" => ("--package=blackhole-tests", "--bin"),
        _ => ("--package=kernel-rma", "--example"),
    };
    let mut built = cargo::build(&BLACKHOLE, &[package, kind, name, PROFILE])?;
    built.binaries.remove(name).or(built.examples.remove(name)).context("cargo built no program")
}

pub(crate) fn trials() -> Result<Vec<Trial>> {
    let programs = TilePrograms {
        launcher: cargo::launcher()?,
        wolfpine: wolfpine_if_needed()?,
        tile: program("tile")?,
        hello: program("hello")?,
        mpi: c::mpi_kernel(&root().join("qemu-tests/blackhole/ring.c"), &BLACKHOLE, &[])?,
    };
    Ok(programs.trials())
}
