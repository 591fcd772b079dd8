//! However a job ends, the launcher says why and leaves nothing behind.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::session::Session;
use super::{ALL, PROCESSES, tests};
use crate::job::with_growing_timeouts;
use crate::{Kind, Programs};

tests! {
    an_error_ends_the_job: ALL,
    a_panic_ends_the_job: ALL,
    a_panic_in_a_task_ends_the_job: ALL,
    a_trap_ends_the_job: &[Kind::Qemu],
    a_killed_node_ends_the_job: PROCESSES,
    a_time_out_ends_the_job: ALL,
    ctrl_c_ends_the_job: ALL,
    a_killed_launcher_ends_the_job: ALL,
    shared_memory_has_no_file: PROCESSES,
    waiting_nodes_sleep: PROCESSES,
    a_deadlock_ends_the_simulation: &[Kind::Sim],
    a_time_out_and_ctrl_c_say_who_waits_for_whom: PROCESSES,
}

/// Node 1 of three fails as `how` says, while the others wait for ever.
fn one_fails(programs: &Programs, how: &str, status: i32, text: &str) -> Result<()> {
    let run = Session::start(programs.fixture("-n 3", &[how]))?.finish()?;
    let culprit =
        if programs.kind == Kind::Sim { "the simulation failed" } else { "node 1 failed" };
    run.expect(status, &[text, culprit])
}

/// Three nodes that have started and do not end. In the simulator, where sleep is free, they spin.
fn endless(programs: &Programs, options: &str) -> Result<Session> {
    let how = if programs.kind == Kind::Sim { "spin" } else { "sleep" };
    Session::start(programs.fixture(&format!("-n 3 {options}"), &[how]))
}

fn running(programs: &Programs) -> Result<Session> {
    let mut session = endless(programs, "")?;
    session.await_lines(3)?;
    let (found, expected) =
        (session.nodes()?.len(), if programs.kind == Kind::Sim { 1 } else { 3 });
    ensure!(found == expected, "the job has {found} processes, not {expected}");
    Ok(session)
}

fn an_error_ends_the_job(programs: &Programs) -> Result<()> {
    one_fails(programs, "error", 1, "[1] error: as asked")
}

fn a_panic_ends_the_job(programs: &Programs) -> Result<()> {
    one_fails(programs, "panic", 101, "[1] as asked")
}

fn a_panic_in_a_task_ends_the_job(programs: &Programs) -> Result<()> {
    one_fails(programs, "panic-in-task", 101, "[1] as asked")
}

fn a_trap_ends_the_job(programs: &Programs) -> Result<()> {
    let core = if programs.target.starts_with("riscv") { "hart" } else { "core" };
    one_fails(programs, "overflow", 139, &format!("[1] trap on {core} 0: stack overflow"))
}

fn a_killed_node_ends_the_job(programs: &Programs) -> Result<()> {
    let session = running(programs)?;
    kill_process(Pid::from_raw(session.nodes()?[0].id).context("no id")?, Signal::KILL)?;
    session.finish()?.expect(128 + 9, &["failed (signal: 9 (SIGKILL))"])
}

fn a_time_out_ends_the_job(programs: &Programs) -> Result<()> {
    let waiting = if programs.kind == Kind::Sim { ":" } else { " waiting for node 0, 1, 2:" };
    endless(programs, "--timeout 2")?.finish()?.expect(124, &[format!("timed out{waiting}")])
}

fn ctrl_c_ends_the_job(programs: &Programs) -> Result<()> {
    let session = running(programs)?;
    session.signal(Signal::INT)?;
    session.finish()?.expect(128 + 2, &["interrupted by signal 2"])
}

fn a_killed_launcher_ends_the_job(programs: &Programs) -> Result<()> {
    let session = running(programs)?;
    session.signal(Signal::KILL)?;
    let run = session.finish()?;
    ensure!(run.transcript.contains("SIGKILL"), "the launcher was not killed: {}", run.transcript);
    Ok(())
}

fn shared_memory_has_no_file(programs: &Programs) -> Result<()> {
    let session = running(programs)?;
    for node in session.nodes()? {
        let maps = fs::read_to_string(format!("/proc/{}/maps", node.id))?;
        let shared: Vec<_> = maps.lines().filter(|line| line.contains(" rw-s ")).collect();
        let nameless = |line: &&str| line.ends_with("(deleted)") || line.contains("anon_inode:");
        ensure!(!shared.is_empty() && shared.iter().all(nameless), "a node maps {shared:#?}");
    }
    Ok(())
}

fn waiting_nodes_sleep(programs: &Programs) -> Result<()> {
    let session = running(programs)?;
    let used = || session.members().map(|all| all.map(|member| member.ticks).sum::<u64>());
    let before = used()?;
    sleep(Duration::from_secs(1));
    // One spinning process would use 100. A busy machine can only lower the figure.
    let ticks = used()? - before;
    ensure!(ticks < 25, "in a second of waiting, the job used {ticks}0 ms of processor time");
    Ok(())
}

fn a_deadlock_ends_the_simulation(programs: &Programs) -> Result<()> {
    Session::start(programs.fixture("-n 3", &["sleep"]))?.finish()?.expect(1, &["--seed 0"])
}

fn a_time_out_and_ctrl_c_say_who_waits_for_whom(programs: &Programs) -> Result<()> {
    let waits = [
        "node 0 waits in receive for node 1\n",
        "node 2 waits in lock for mutex 0 of node 0, held by node 0\n",
        "node 5 is in no call",
    ];
    let deadlock = [
        "node 0 waits in lock for a window's lock on node 3, held by node 1\n",
        "node 2 waits in lock for mutex 0 of node 4, held by node 0\n",
        "a cycle of waits: node 0 -> node 1 -> node 0\n",
        "node 4 has a message from node 3 that waits for handler 9, which was never set\n",
    ];
    let start = |options: &str, case| {
        Session::start(programs.command(options, &programs.suites["faults"], &[case]))
    };
    with_growing_timeouts(|seconds| {
        let session = start(&format!("-n 6 --timeout {seconds}"), "a_hang_names_each_wait")?;
        session.finish()?.expect(124, &waits)
    })?;
    with_growing_timeouts(|seconds| {
        let session = start("-n 5 --timeout 120", "a_deadlock_names_holders_and_handlers")?;
        sleep(Duration::from_secs(seconds.parse()?));
        session.signal(Signal::INT)?;
        session.finish()?.expect(128 + 2, &deadlock)
    })
}
