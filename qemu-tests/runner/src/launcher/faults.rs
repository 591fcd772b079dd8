//! Fault plans on the launcher's command line, and the command that replays a failure.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{MODEL, tests};
use crate::job::{Finished, with_growing_timeouts};
use crate::{Kind, Programs};

tests! {
    packets_keep_their_order_under_a_plan_from_a_file: MODEL,
    the_others_hear_of_a_killed_node_and_go_on: MODEL,
    a_stalled_node_stands_still: &[Kind::Qemu],
    a_failure_prints_the_command_that_replays_it: &[Kind::Sim],
    bad_plans_name_their_cause: MODEL,
    a_plan_is_refused_where_it_cannot_apply: &[Kind::Qemu, Kind::Host],
}

fn with_faults(programs: &Programs, options: &str, faults: &str, what: &[&str]) -> Command {
    let limit = if options.contains("--timeout") { "" } else { "--timeout 120" };
    programs.faulty(faults, &format!("{options} {limit}"), &programs.fixture, what)
}

fn packets_keep_their_order_under_a_plan_from_a_file(programs: &Programs) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let plan = "version 1\r\ndelay 1ms # slow\r\ncorrupt 20%\r\ncut 0 1 after 30 packets\r\n";
    fs::write(directory.path().join("plan"), plan)?;
    let options = "--torus 2x2 --seed 5 --fault-plan plan";
    let mut command = with_faults(programs, options, "ring-slots 2", &["ring", "20"]);
    let texts = ["[1] got 20 packets", "the link between nodes 0 and 1 goes down", " 80 packets"];
    Finished::run(command.current_dir(&directory))?.expect(0, &texts)
}

fn the_others_hear_of_a_killed_node_and_go_on(programs: &Programs) -> Result<()> {
    let run = Finished::run(&mut with_faults(programs, "-n 3", "kill 1", &["lost"]))?;
    run.expect(0, &["node 1 dies", "[0] lost 1..=1", "[2] lost 1..=1"])?;
    ensure!(!run.stdout.contains("[1]"), "the dead node spoke: {}", run.transcript);
    Ok(())
}

fn a_stalled_node_stands_still(programs: &Programs) -> Result<()> {
    let run = |options: &str, faults| {
        Finished::run(&mut with_faults(programs, options, faults, &["shape"]))
    };
    with_growing_timeouts(|seconds| {
        let stalled = run(&format!("-n 2 --timeout {seconds}"), "stall 1 for 3600s")?;
        ensure!(!stalled.stdout.contains("[1]"), "the stalled node spoke: {}", stalled.transcript);
        stalled.expect(124, &["node 1 stalls", "[0] rank 0"])
    })?;
    run("-n 2", "stall 1 for 50ms")?.expect(0, &["node 1 stalls for 50ms", "[1] rank 1"])
}

fn a_failure_prints_the_command_that_replays_it(programs: &Programs) -> Result<()> {
    let (faults, what) = ("delay 3us; kill any after 5..40 packets", ["ring", "9", "$(it's) *"]);
    let first = Finished::run(&mut with_faults(programs, "-n 6 --seed 3", faults, &what))?;
    first.expect(1, &[" dies", "(trace "])?;
    let (before, command) = first.stderr.split_once("to replay: ").context("no replay")?;
    let second = Finished::run(Command::new("sh").args(["-c", command]))?;
    // All but the time that the run took.
    let summary = before.rsplit_once(", ").context("no summary")?.0;
    second.expect(1, &[summary, command])?;
    ensure!(first.stdout == second.stdout, "{}\n{}", first.transcript, second.transcript);
    Ok(())
}

fn bad_plans_name_their_cause(programs: &Programs) -> Result<()> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("typo"), "version 1\n\ndelay 5\n")?;
    fs::write(directory.path().join("binary"), b"\xff\xfev\0")?;
    for (options, faults, cause) in [
        ("--fault-plan typo", "", "plan typo: line 3: `delay 5`: expected ns, us, ms or s"),
        ("--fault-plan binary", "", "valid UTF-8"),
        ("--fault-plan missing", "", "plan missing: No such file"),
        ("--fault-plan /dev/zero", "", "shorter than 1 MiB"),
        ("--quirk no-gets", "", "`no-gets`: there is no such fault"),
        ("-n 4", "kill 4", "`kill 4`: there is no node 4"),
    ] {
        let mut command = with_faults(programs, options, faults, &["shape"]);
        Finished::run(command.current_dir(&directory))?.expect(2, &[cause])?;
    }
    Ok(())
}

fn a_plan_is_refused_where_it_cannot_apply(programs: &Programs) -> Result<()> {
    let cause = if programs.kind == Kind::Qemu { "only the simulator has" } else { "add --sim" };
    Finished::run(&mut with_faults(programs, "", "scattered-pages", &["shape"]))?
        .expect(2, &[cause])
}
