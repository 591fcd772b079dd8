//! ARMCI on the host, beside Debian's ARMCI-MPI.
//!
//! `armci_bench.c` runs on two pinned ranks, by the method of the [`mpi`](super::mpi) group. Debian
//! builds ARMCI-MPI as one static library for MPICH and one for Open MPI. Each is linked to that
//! group's peer, and a row is judged against the faster of the two.

use std::path::Path;

use anyhow::Result;

use super::Arguments;
use super::contest::{self, Event};
use super::library::{Kind, Ranks};
use super::report::Goals;
use crate::install;

/// Only ARMCI-MPI has this header.
const HEADER: &str = "/usr/include/armciconf.h";

const EVENT: Event = Event {
    name: "operations",
    about: "ARMCI on two ranks, with ARMCI-MPI over each peer",
    source: "armci_bench",
    words: &[],
    ranks: Ranks::Pinned,
    goals: Goals { mean: Some(2.0), family: None, row: 2.0 },
};

pub(super) fn rows() -> Vec<&'static str> {
    vec![EVENT.name]
}

pub(super) fn run(arguments: &Arguments, _: &[&str]) -> Result<bool> {
    if !Path::new(HEADER).exists() {
        install::debian_packages("ARMCI-MPI", &["libarmci-mpi-dev"])?;
    }
    contest::hold(arguments, "armci", [&EVENT], |library| match library.kind {
        Kind::Ours => &[],
        Kind::Mpich => &["-larmci-mpich", "-lm"],
        Kind::OpenMpi => &["-larmci-openmpi", "-lm"],
    })
}
