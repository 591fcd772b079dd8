//! A job that loses a rank or its link ends, and says whom it has lost.

use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, kill_process};

use super::running::{Running, TIMEOUT};
use super::{Hosts, Test};
use crate::job::Finished;

pub(super) const TESTS: &[Test] = &[
    ("an_error_ends_the_job_with_its_status", false, error),
    ("a_killed_rank_is_named_on_its_own_machine", false, |h, f| killed(h, f, "aa")),
    ("a_killed_rank_is_named_from_another_machine", false, |h, f| killed(h, f, "ab")),
    ("a_cut_link_is_named_by_its_far_end", true, cut),
    ("a_rank_that_only_computes_is_not_lost", false, computing),
];

fn error(hosts: &Hosts, fixture: &Path) -> Result<()> {
    let run = |how| Finished::run(&mut hosts.alike("aabb", fixture, &[how]));
    run("error")?.expect(1, &["error: as asked"])?;
    run("panic-in-task")?.expect(101, &["as asked"])
}

fn killed(hosts: &Hosts, fixture: &Path, places: &str) -> Result<()> {
    let mut job = Running::start(hosts, places, fixture, "sleep")?;
    kill_process(job.ranks[1], Signal::KILL)?;
    // From another machine, a death may show only as silence.
    let cause = if places == "aa" { "process has ended" } else { "" };
    job.finish()?.expect(1, &["lost rank 1 on ", cause])
}

/// The link goes down under a stream of packets, and both ranks stay alive.
fn cut(hosts: &Hosts, fixture: &Path) -> Result<()> {
    let mut job = Running::start(hosts, "ab", fixture, "circle")?;
    let mut enter = Command::new("nsenter");
    enter.args(["user", "net"].map(|kind| format!("--{kind}={}/ns/{kind}", job.process(1))));
    enter.arg("--preserve-credentials").arg(hosts.ip.as_ref().context("no namespaces")?);
    Finished::run(enter.args(["link", "set", hosts.link().0, "down"]))?.expect(0, &[""; 0])?;
    let run = job.finish()?;
    let named = |text| run.expect(1, &[text]);
    named("rank 0: lost rank 1 on ").or_else(|_| named("rank 1: lost rank 0 on "))
}

fn computing(hosts: &Hosts, fixture: &Path) -> Result<()> {
    let mut job = Running::start(hosts, "ab", fixture, "absent")?;
    // A loss would have ended it after the time-out and two seconds of grace.
    sleep(Duration::from_secs(TIMEOUT + 4));
    ensure!(!job.has_ended()?, "{}", job.finish()?.transcript);
    Ok(())
}
