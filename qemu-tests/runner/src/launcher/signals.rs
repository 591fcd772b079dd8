//! Nodes get the time to save their results, and a stalled reader delays nothing.

use anyhow::{Result, ensure};
use rustix::process::Signal;

use super::{ALL, HOST, Session, tests};
use crate::job::{Finished, with_growing_timeouts};
use crate::{Kind, Programs};

tests! {
    a_failure_after_finalising_lets_the_others_save: ALL,
    a_signal_that_no_node_catches_ends_the_job: ALL,
    a_node_that_ignores_the_signal_is_killed_after_the_grace_period: HOST,
    the_program_of_a_wrapper_gets_the_grace_period: HOST,
    a_stalled_reader_delays_no_signal: HOST,
    a_stalled_reader_delays_no_time_out: HOST,
}

fn a_failure_after_finalising_lets_the_others_save(programs: &Programs) -> Result<()> {
    let run = Finished::run(&mut programs.fixture("-n 3", &["finalise"]))?;
    run.expect(1, &["[1] error: as asked", "node 0 has saved", "node 2 has saved"])
}

fn a_signal_that_no_node_catches_ends_the_job(programs: &Programs) -> Result<()> {
    let how = if programs.kind == Kind::Sim { "spin" } else { "sleep" };
    for signal in [Signal::TERM, Signal::USR1] {
        // Longer than the time limit, which would give another status.
        let mut session = Session::start(programs.fixture("-n 2 --grace 1h", &[how]))?;
        session.await_lines(2)?;
        session.signal(signal)?;
        let run = session.finish()?;
        run.expect(128 + signal.as_raw(), &["signal"])?;
    }
    Ok(())
}

fn a_node_that_ignores_the_signal_is_killed_after_the_grace_period(
    programs: &Programs,
) -> Result<()> {
    let script = "trap '' TERM; echo ready; sleep 1000";
    let mut session = Session::start(programs.shell("-n 2 --grace 200ms --timeout 1h", script))?;
    session.await_lines(2)?;
    session.signal(Signal::TERM)?;
    session.await_exit()?;
    session.finish()?.expect(128 + 15, &["interrupted by signal 15"])
}

/// The outer shell dies of the signal at once, and the inner one takes a while.
fn the_program_of_a_wrapper_gets_the_grace_period(programs: &Programs) -> Result<()> {
    let script = r#"sh -c 'trap "sleep 0.3; echo saved $KERNEL_RMA_RANK; exit" TERM
                           echo ready; while :; do sleep 0.05; done'; true"#;
    let mut session = Session::start(programs.shell("-n 2 --grace 100", script))?;
    session.await_lines(2)?;
    session.signal(Signal::TERM)?;
    session.finish()?.expect(128 + 15, &["saved 0\n", "saved 1\n"])
}

/// The node saves only after it has printed more than the launcher buffers at first.
fn a_stalled_reader_delays_no_signal(programs: &Programs) -> Result<()> {
    let script = r#"trap 'head -c 9000000 /dev/zero; echo saved >&2; exit' TERM
                    head -c 200000 /dev/zero; echo ready >&2; while :; do sleep 0.05; done"#;
    let mut session = Session::start(programs.shell("--grace 1h --timeout 1h", script))?;
    ensure!(session.await_error_line()? == "ready");
    session.signal(Signal::TERM)?;
    session.await_exit()?;
    session.finish()?.expect(128 + 15, &["saved\n", "some output is lost"])
}

fn a_stalled_reader_delays_no_time_out(programs: &Programs) -> Result<()> {
    // With both streams stalled; and after the node has passed, with its output still unread.
    for script in ["yes & yes >&2", "head -c 1000000 /dev/zero"] {
        with_growing_timeouts(|seconds| {
            let options = format!("--timeout {seconds}");
            let mut session = Session::start(programs.shell(&options, script))?;
            session.await_exit()?;
            session.finish()?.expect(124, &[""; 0])
        })?;
    }
    Ok(())
}
