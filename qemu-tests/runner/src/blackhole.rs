//! Jobs on Blackhole's tiles: the conformance suite, `hello`, an MPI program, and the loader.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use kernel_rma_hal::conformance::NAMES;
use libtest_mimic::Trial;

use crate::job::{Finished, with_growing_timeouts};

/// The checks that wolfpine, at some 50,000 instructions a second, gets through in a few seconds each.
const SHORT_CHECKS: &[&str] = &[
    "nodes_agree_on_identity_and_limits",
    "bad_options_are_refused",
    "every_context_reaches_every_other",
    "slots_hold_one_region_at_a_time",
    "a_sleep_ends_at_its_deadline_or_a_wake",
    "packets_wait_for_a_node_that_opens_late",
];

/// The one check that needs mapped memory.
const NOT_OFFERED: &str = "revocation_waits_for_mappings";

/// What has been built for Blackhole.
#[derive(Clone, Debug)]
pub struct TilePrograms {
    /// `rma-run`.
    pub launcher: PathBuf,
    /// The directory that holds wolfpine. Without one, the environment names a faster chip.
    pub wolfpine: Option<PathBuf>,
    /// The program of `qemu-tests/blackhole`.
    pub tile: PathBuf,
    /// The example.
    pub hello: PathBuf,
    /// An MPI program that prints "passed".
    pub mpi: PathBuf,
}

impl TilePrograms {
    /// All tests. On wolfpine the long checks are reported as ignored.
    pub fn trials(&self) -> Vec<Trial> {
        let mut trials = vec![
            self.trial("examples::hello::4", |it| {
                Finished::run(&mut it.command("-n 4", &it.hello, &[]))?
                    .expect(0, &["[0] node 3 put 103 here", "[3] node 2 put 102 here"])
            }),
            self.trial("c::mpi::2", |it| {
                Finished::run(&mut it.command("-n 2", &it.mpi, &[]))?.expect(0, &["[0] passed"])
            }),
            self.trial("loader::arguments_and_input_reach_the_tiles", |it| {
                let mut command = it.command("-n 2", &it.tile, &["echo", "a b"]);
                Finished::run_on(&mut command, b"typed")?
                    .expect(0, &["[0] <a b> <typed>", "[1] <a b> <>"])
            }),
            self.case("two_cores", "-n 1", 0, &["ok: 1 node on Blackhole"]),
            self.case("panic", "-n 1", 101, &["as the test asks", "node 0 failed", "panic in "]),
            self.case("overflow", "-n 1", 139, &["stack overflow on core 0"]),
            self.case("too_many_tiles", "-n 141", 2, &["too many nodes: 141, and at most 140"]),
            self.case(
                "too_little_memory",
                "--memory 128K",
                2,
                &["it does not fit", "a tile has 128 KiB"],
            ),
            self.trial("loader::hang", |it| {
                with_growing_timeouts(|timeout| {
                    let mut command = Command::new(&it.launcher);
                    command.envs(it.wolfpine.iter().map(|directory| ("RMA_WOLFPINE", directory)));
                    command.args(["--timeout", timeout]).arg(&it.tile).arg("hang");
                    Finished::run(&mut command)?
                        .expect(124, &["node 0 waits in the test for node 0"])
                })
            }),
        ];
        let tiles = if self.wolfpine.is_some() { 2 } else { 8 };
        for &name in NAMES {
            let trial = self.trial(&format!("conformance::{name}::{tiles}"), move |it| {
                let finished =
                    Finished::run(&mut it.command(&format!("-n {tiles}"), &it.tile, &[name]))?;
                let verdict = if name == NOT_OFFERED { "NotOffered" } else { "Passed" };
                let all = finished.stdout.matches(verdict).count() == tiles;
                ensure!(all, "expected {verdict} of every tile from {}", finished.transcript);
                finished.expect(0, &["rma-run: ok"])
            });
            trials.push(
                trial.with_ignored_flag(self.wolfpine.is_some() && !SHORT_CHECKS.contains(&name)),
            );
        }
        trials
    }

    fn command(&self, options: &str, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.launcher);
        command.envs(self.wolfpine.iter().map(|directory| ("RMA_WOLFPINE", directory)));
        command.args(["--label", "--timeout=900"]).args(options.split(' '));
        command.arg(program).args(arguments).stdin(Stdio::null());
        command
    }

    /// A run of the tile's program that must end with `status`, and print `texts`.
    fn case(
        &self,
        name: &'static str,
        options: &'static str,
        status: i32,
        texts: &'static [&str],
    ) -> Trial {
        self.trial(&format!("loader::{name}"), move |it| {
            Finished::run(&mut it.command(options, &it.tile, &[name]))?.expect(status, texts)
        })
    }

    fn trial(&self, name: &str, test: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Trial {
        let programs = self.clone();
        Trial::test(format!("blackhole::{name}"), move || {
            test(&programs).map_err(|error| format!("{error:#}").into())
        })
    }
}
