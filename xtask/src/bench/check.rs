//! What the race checker costs: a checked run of a stencil over an unchecked one.
//!
//! `stencil_bench.c` is built with and without `--check`, and both run in turn on two ranks, `--runs`
//! times. A time is that of the whole job, so it has the launcher's judging of the events in it.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::Arguments;
use super::library::{directory, output};
use crate::{c, root};

/// How many times as long a checked run may take.
const GOAL: f64 = 10.0;
/// How many points each rank updates in a run of scale 1.
const UPDATES: f64 = 2e8;

/// A name, the compiler and its level, and the stencil's points, side and halo exchange.
type Row = (&'static str, [&'static str; 2], (u32, u32, &'static str));

const GCC: [&str; 2] = ["gcc", "-O2"];
const ROWS: [Row; 11] = [
    ("five_points_1024", GCC, (5, 1024, "fence")),
    ("five_points_256", GCC, (5, 256, "fence")),
    ("five_points_64", GCC, (5, 64, "fence")),
    ("flush_64", GCC, (5, 64, "flush")),
    ("pscw_64", GCC, (5, 64, "pscw")),
    ("nine_points_256", GCC, (9, 256, "fence")),
    ("seven_points_64", GCC, (7, 64, "fence")),
    ("o3_256", ["gcc", "-O3"], (5, 256, "fence")),
    ("o3_64", ["gcc", "-O3"], (5, 64, "fence")),
    ("clang_256", ["clang", "-O2"], (5, 256, "fence")),
    ("clang_64", ["clang", "-O2"], (5, 64, "fence")),
];

pub(super) fn rows() -> Vec<&'static str> {
    ROWS.iter().map(|row| row.0).collect()
}

pub(super) fn run(arguments: &Arguments, chosen: &[&str]) -> Result<bool> {
    c::CLANG.ensure()?;
    let prefix = match &arguments.installed {
        Some(prefix) => prefix.clone(),
        None => c::release_with_checker(directory()?.join("prefix"))?,
    };
    println!("Stencils on two ranks: the median time of a job, in seconds\n");
    println!("{:18} {:>9} {:>9} {:>6}", "row", "unchecked", "checked", "ratio");
    let mut met = true;
    for row in ROWS.iter().filter(|row| chosen.contains(&row.0)) {
        let [plain, checked] = measure(arguments, &prefix.join("bin"), row)?;
        let (name, ratio) = (row.0, checked / plain);
        let verdict = if ratio <= GOAL { String::new() } else { format!("  over {GOAL}") };
        println!("{name:18} {plain:9.3} {checked:9.3} {ratio:6.1}{verdict}");
        met &= ratio <= GOAL;
    }
    Ok(met)
}

/// The median seconds without the checker and with it.
fn measure(arguments: &Arguments, bin: &Path, row: &Row) -> Result<[f64; 2]> {
    let &(name, [compiler, level], (points, side, halo)) = row;
    let cells = f64::from(side).powi(if points == 7 { 3 } else { 2 });
    let steps = (UPDATES * arguments.scale / cells).ceil();
    let job = |flags: &[&str]| -> Result<Command> {
        let program = directory()?.join(format!("stencil{}", flags.concat()));
        let mut build = Command::new(bin.join("rma-cc"));
        build.env("RMA_CC", compiler).args(flags).args([level, "-Wall", "-Wextra", "-Werror"]);
        output(build.arg(root().join("xtask/bench/stencil_bench.c")).arg("-o").arg(&program))?;
        let mut job = Command::new(bin.join("rma-run"));
        job.args(flags).args(["--quiet", "-n", "2"]).arg(program);
        job.args([points.to_string(), side.to_string(), halo.into(), steps.to_string()]);
        Ok(job)
    };
    let (mut jobs, mut times) = ([job(&[])?, job(&["--check"])?], [Vec::new(), Vec::new()]);
    for _ in 0..arguments.runs.get() {
        let mut sums = Vec::new();
        for (job, times) in jobs.iter_mut().zip(&mut times) {
            let start = Instant::now();
            sums.push(output(job)?);
            times.push(start.elapsed().as_secs_f64());
        }
        ensure!(sums[0] == sums[1], "in {name}, checking has changed the result: {sums:?}");
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}
