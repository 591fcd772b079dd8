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
    a_range_of_seeds_stops_at_its_first_failure: &[Kind::Sim],
    each_seed_reads_the_same_input: MODEL,
    bad_ranges_of_seeds_name_their_cause: &[Kind::Host],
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

fn a_range_of_seeds_stops_at_its_first_failure(programs: &Programs) -> Result<()> {
    // The job has 54 packets, so most seeds put the death after its end.
    let (faults, what) = ("kill any after 20..200 packets", ["ring", "9", "$(it's) *"]);
    let run = |seeds: &str| {
        Finished::run(&mut with_faults(programs, &format!("-n 6 {seeds}"), faults, &what))
    };
    let passes = |seed: &u64| {
        run(&format!("--seed {seed}")).is_ok_and(|run| run.expect(0, &["rma-run: ok"]).is_ok())
    };
    let first = (0..99).find(passes).context("no seed passes")?;
    let failing = (first..199).find(|seed| !passes(seed)).context("no seed fails")?;

    let before = format!("{first}..{}", failing - 1);
    run(&format!("--seeds {before}"))?
        .expect(0, &[format!("every seed of {before} has passed")])?;
    let range = run(&format!("--seeds {first}..999"))?;
    range.expect(1, &[format!("stopped at seed {failing} of {first}..999")])?;
    let (_, command) = range.stderr.split_once("to replay: ").context("no replay")?;
    let replayed = Finished::run(Command::new("sh").args(["-c", command]))?;
    replayed.expect(1, &[&format!(" --seed {failing} "), command])
}

fn each_seed_reads_the_same_input(programs: &Programs) -> Result<()> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("input"), "abc")?;
    let job = with_faults(programs, "-n 1 --seeds 4..6", "delay 1us", &["input"]);
    for script in ["cat input | \"$@\"", "\"$@\" < input"] {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(job.get_program()).args(job.get_args());
        let run = Finished::run(shell.current_dir(&directory))?;
        run.expect(0, &["every seed of 4..6 has passed"])?;
        let reads = run.stdout.matches("read 3 bytes with the sum 96354").count();
        ensure!(reads == 3, "{reads} runs read the input: {}", run.transcript);
    }
    Ok(())
}

fn bad_ranges_of_seeds_name_their_cause(programs: &Programs) -> Result<()> {
    for (options, cause) in [
        ("--sim --seeds 7", "expected a range, such as 1..100"),
        ("--sim --seeds 9..3", "the range ends before it starts"),
        ("--sim --seeds 1..", "\"\" is not a seed"),
        ("--sim --seeds 1..18446744073709551616", "is not a seed"),
        ("--sim --seeds 1..2 --seed 1", "cannot be used with"),
        ("--seeds 1..2", "would run the same job each time"),
    ] {
        Finished::run(&mut programs.fixture(options, &["shape"]))?.expect(2, &[cause])?;
    }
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
    ["scattered-pages", "late-buffers"].into_iter().try_for_each(|fault| {
        Finished::run(&mut with_faults(programs, "", fault, &["shape"]))?.expect(2, &[cause])
    })
}
