//! Kernels that share memory through `ivshmem`: the conformance suite, the examples, and the launcher.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;

use crate::job::{Finished, with_growing_timeouts};
use crate::{Executables, Programs};

impl Programs {
    /// The tests of `suites` and `examples` that have been built for `ivshmem`, beside these programs
    /// for the torus. With `quick`, each has only its first run.
    pub fn ivshmem_trials(
        &self,
        suites: Executables,
        mut examples: Executables,
        quick: bool,
    ) -> Vec<Trial> {
        let torus = self.suites.get(SUITE).cloned();
        let fixture = examples.remove("fixture").unwrap_or_default();
        let shared = Self { target: "ivshmem", suites, examples, fixture, ..self.clone() };
        let mut trials = Vec::new();
        let mut add = |name: &str, program: &Path, arguments: &[&str], runs: &[(&str, bool)]| {
            for &(shape, direct) in &runs[..if quick { 1 } else { runs.len() }] {
                let (label, option, manner) = match direct {
                    true => ("", "", "over ivshmem, "),
                    false => (",no-direct", "--no-direct", "over ivshmem without direct access, "),
                };
                let options = format!("--torus {shape} --timeout 300 {option}");
                let mut command = shared.command(&options, program, arguments);
                trials.push(shared.trial(&format!("{name}::{shape}{label}"), move |_| {
                    let run = Finished::run(&mut command)?;
                    // The launcher counts the packets of the shared segment, and not those of the torus.
                    ensure!(!run.stderr.contains(", 0 packets"), "none in {}", run.transcript);
                    run.expect(0, &["rma-run: ok", manner])
                }));
            }
        };
        for (name, suite) in &shared.suites {
            add(name, suite, &["usual_machine"], &[("3", true), ("2x2x2", true), ("2", false)]);
        }
        for (name, example) in &shared.examples {
            add(&format!("examples::{name}"), example, &[], &[("3", true), ("2x2", false)]);
        }
        if !shared.examples.is_empty() {
            trials
                .push(shared.trial("launcher::no_atomic_update_is_lost", no_atomic_update_is_lost));
            trials.push(
                shared.trial("launcher::a_time_out_says_who_waits", a_time_out_says_who_waits),
            );
        }
        trials.extend(torus.map(|torus| {
            shared.trial("launcher::what_cannot_work_is_refused", move |shared| {
                refusals(shared, &torus)
            })
        }));
        trials
    }
}

const SUITE: &str = "conformance";

fn no_atomic_update_is_lost(programs: &Programs) -> Result<()> {
    let mut job = programs.command("-n 4 --timeout 300", &programs.fixture, &["add", "10000000"]);
    Finished::run(&mut job)?.expect(0, &["[0] the sum is 40000000", "[3] the sum is 40000000"])
}

/// The flood never ends, and node 0 waits for its end in one call.
fn a_time_out_says_who_waits(programs: &Programs) -> Result<()> {
    let flood = programs.examples.get("flood").context("the example is missing")?;
    with_growing_timeouts(|seconds| {
        let options = format!("-n 2 --timeout {seconds}");
        let run = Finished::run(&mut programs.command(&options, flood, &["4000000000"]))?;
        run.expect(124, &["over ivshmem", "node 0 waits in wait_until"])
    })
}

fn refusals(programs: &Programs, torus: &Path) -> Result<()> {
    let kernel = &programs.suites[SUITE];
    for (options, cause) in [
        ("--icount", "atomics are not atomic"),
        ("--seed 1", "the kernel uses ivshmem"),
        ("--links /dev/null", "nodes that share memory have no links"),
        ("-n 4 --memory 4G", "4 arenas of 4096 MiB do not fit ivshmem's 16 GiB"),
    ] {
        Finished::run(&mut programs.command(options, kernel, &[""; 0]))?.expect(2, &[cause])?;
    }
    // The word after `--with` is the second kernel, and the one after that the first.
    let mut mixed = programs.command("-n 2 --with", torus, &[kernel]);
    Finished::run(&mut mixed)?.expect(2, &["some of the kernels use ivshmem, and others the torus"])
}
