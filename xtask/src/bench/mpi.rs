//! MPI on the host, beside MPICH and Open MPI.
//!
//! One source is built against each peer and against the tree that `cargo xtask install` makes,
//! argument checks and all. The three programs run in turn, `--runs` times, on the same two cores.
//! A run gives the best of several passes for each row, and checks the data that it moved. A row's
//! speed is the lower of the peers' medians over this project's median.
//!
//! `sweep` is the program in `xtask/bench/sweep`, on two pinned ranks: every kind of call, by size.
//! `allocate` and `create` are `rma_bench.c` on two pinned ranks, with a window from
//! `MPI_Win_allocate` or over `malloc`'s memory. `crowded` is `crowd_bench.c` on eight ranks that
//! share the two cores; there Open MPI is told to yield when it is idle.

use anyhow::Result;

use super::Arguments;
use super::contest::{self, Event};
use super::library::Ranks;
use super::report::Goals;

const TWICE_AS_FAST: Goals = Goals { mean: Some(2.0), family: None, row: 0.9 };

const EVENTS: [Event; 4] = [
    Event {
        name: "sweep",
        about: "Two ranks, with every kind of call",
        source: "sweep",
        words: &["/"],
        ranks: Ranks::Pinned,
        goals: Goals { mean: Some(1.7), family: Some(1.2), row: 0.9 },
    },
    Event {
        name: "allocate",
        about: "Two ranks with a window from MPI_Win_allocate",
        source: "rma_bench",
        words: &["allocate"],
        ranks: Ranks::Pinned,
        goals: TWICE_AS_FAST,
    },
    Event {
        name: "create",
        about: "Two ranks with a window from MPI_Win_create",
        source: "rma_bench",
        words: &["create"],
        ranks: Ranks::Pinned,
        goals: TWICE_AS_FAST,
    },
    Event {
        name: "crowded",
        about: "Eight ranks on two cores",
        source: "crowd_bench",
        words: &[],
        ranks: Ranks::Crowded(8),
        goals: Goals { mean: None, family: None, row: 1.0 },
    },
];

pub(super) fn rows() -> Vec<&'static str> {
    EVENTS.iter().map(|event| event.name).collect()
}

pub(super) fn run(arguments: &Arguments, chosen: &[&str]) -> Result<bool> {
    let events = EVENTS.iter().filter(|event| chosen.contains(&event.name));
    contest::hold(arguments, "mpi", events, |_| &[])
}
