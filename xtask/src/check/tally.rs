//! Counts what the steps of a check have passed and failed.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};

/// A step that is not made of tests counts as one.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) passed: u64,
    pub(super) failed: u64,
    /// One line for each step.
    pub(super) steps: Vec<String>,
}

impl Tally {
    /// Runs a step, which says how many of its tests passed and how many failed.
    pub(super) fn step(&mut self, name: &str, step: impl FnOnce() -> Result<(u64, u64)>) {
        println!("\n== {name}");
        self.quiet_step(name, step);
    }

    /// As [`step`](Self::step), but it prints nothing unless the step gives an error.
    pub(super) fn quiet_step(&mut self, name: &str, step: impl FnOnce() -> Result<(u64, u64)>) {
        let start = Instant::now();
        let (passed, failed) = step().unwrap_or_else(|error| {
            eprintln!("error: {name}: {error:#}");
            (0, 1)
        });
        let (verdict, seconds) =
            (if failed == 0 { "ok" } else { "FAILED" }, start.elapsed().as_secs());
        self.steps.push(format!("{verdict:6} {seconds:4} s  {name}"));
        self.passed += passed;
        self.failed += failed;
    }

    pub(super) fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.steps.extend(other.steps);
    }
}

/// Runs `cargo test`, and adds up the results that it prints.
pub(super) fn count_tests(command: &mut Command) -> Result<(u64, u64)> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let (mut passed, mut failed) = (0, 0);
    for line in BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        let counts = test_result(&line).unwrap_or_default();
        (passed, failed) = (passed + counts.0, failed + counts.1);
    }
    // A build that fails or a test that crashes prints no result.
    Ok((passed, failed.max(u64::from(!child.wait()?.success()))))
}

fn test_result(line: &str) -> Option<(u64, u64)> {
    let words: Vec<_> = line.strip_prefix("test result: ")?.split(' ').collect();
    let [_, passed, "passed;", failed, "failed;", ..] = words[..] else { return None };
    passed.parse().ok().zip(failed.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_added_up() {
        let lines = "test a ... ok\ntest result: ok. 3 passed; 0 failed; 1 ignored\n\
                     test result: FAILED. 4 passed; 2 failed; 0 ignored\n";
        assert_eq!(count_tests(Command::new("printf").arg(lines)).unwrap(), (7, 2));
    }

    #[test]
    fn a_run_that_fails_without_a_result_is_a_failure() {
        assert_eq!(count_tests(&mut Command::new("false")).unwrap(), (0, 1));
    }
}
