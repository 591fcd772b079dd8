//! Several programs in one job.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{ALL, tests};
use crate::job::{Finished, with_growing_timeouts};
use crate::{Kind, Programs};

tests! {
    nodes_take_several_programs_in_turn: &[Kind::Qemu],
    programs_that_cannot_share_a_job_are_refused: ALL,
}

/// The fixture's job, with `other` beside it.
fn with(programs: &Programs, other: &Path, options: &str, argument: &str) -> Result<Finished> {
    let usual = programs.fixture(options, &[argument]);
    let mut command = Command::new(usual.get_program());
    Finished::run(command.args([OsStr::new("--with"), other.as_ref()]).args(usual.get_args()))
}

/// To the fixture the argument means to sleep, and to the suite to pass.
fn nodes_take_several_programs_in_turn(programs: &Programs) -> Result<()> {
    let case = "defmt_frames_are_decoded";
    with_growing_timeouts(|seconds| {
        let options = format!("-n 5 --timeout {seconds}");
        let run = with(programs, &programs.suites["boot"], &options, case)?;
        run.expect(124, &["waiting for node 0, 2, 4:", "[4] sleeping", "[3] ERROR -7 is"])?;
        ensure!(!run.stdout.contains("[1] sleeping"), "{}", run.transcript);
        Ok(())
    })
}

fn programs_that_cannot_share_a_job_are_refused(programs: &Programs) -> Result<()> {
    let (same, for_linux) = (&*programs.fixture, &*programs.launcher);
    let refusals: &[_] = match programs.kind {
        Kind::Qemu => &[
            (for_linux, "-n 2", "--with is for bare-metal kernels"),
            (Path::new("/no/such"), "-n 2", "cannot read /no/such"),
            (same, "-n 1", "too few nodes: 1, for 2 programs"),
            (same, "-n 2 --symmetric", "--symmetric is for one program"),
        ],
        _ => &[(same, "-n 2", "--with is for bare-metal kernels")],
    };
    refusals.iter().try_for_each(|&(other, options, cause)| {
        with(programs, other, options, "shape")?.expect(2, &[cause])
    })
}
