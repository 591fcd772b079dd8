//! A panic or a trap is named by its function, file and line.

use anyhow::{Result, ensure};

use super::{Debuggers, QEMU, place};
use crate::job::Finished;
use crate::launcher::{ALL, tests};

tests! {
    a_panic_is_located: ALL,
    a_trap_is_located: QEMU,
    a_job_that_fails_otherwise_has_no_location: ALL,
}

fn fail(debuggers: &Debuggers, how: &str) -> Result<Finished> {
    Finished::run(&mut debuggers.programs.fixture("-n 2", &[how]))
}

pub(super) fn expect_the_panic(run: &Finished) -> Result<()> {
    let place = place!("src/support.rs", ".unwrap()");
    run.expect(101, &[format!("\n  panic in qemu_tests::support::unwrap_nothing at {place}\n")])
}

pub(super) fn expect_the_trap(run: &Finished) -> Result<()> {
    run.expect(139, &["\n  trap in read_volatile<u32> at ", "\n  the latest call was in "])?;
    let place = place!("src/support.rs", "read_volatile");
    let lead = "    inlined in qemu_tests::support::load_from_nowhere at /";
    let placed = run.stderr.lines().any(|line| line.starts_with(lead) && line.ends_with(&place));
    ensure!(placed, "expected {lead}.../{place} from {}", run.transcript);
    Ok(())
}

fn a_panic_is_located(debuggers: &Debuggers) -> Result<()> {
    expect_the_panic(&fail(debuggers, "unwrap")?)
}

fn a_trap_is_located(debuggers: &Debuggers) -> Result<()> {
    expect_the_trap(&fail(debuggers, "trap")?)
}

fn a_job_that_fails_otherwise_has_no_location(debuggers: &Debuggers) -> Result<()> {
    let run = fail(debuggers, "error")?;
    run.expect(1, &["as asked"])?;
    ensure!(!run.stderr.contains("\n  "), "a place was made up by {}", run.transcript);
    Ok(())
}
