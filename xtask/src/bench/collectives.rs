//! Collectives on the model of the torus, in virtual time.

use anyhow::{Context, Result};

use super::{Arguments, Program};
use crate::target::HOST;

const BARRIER: &str = "barrier_rounds";
const BROADCAST: &str = "broadcast_1MiB";
/// How many times faster than a binomial tree the broadcast is to be.
const BROADCAST_GOAL: f64 = 7.0;

pub(super) fn rows() -> Vec<&'static str> {
    vec![BARRIER, BROADCAST]
}

pub(super) fn run(_: &Arguments, chosen: &[&str]) -> Result<bool> {
    let program = Program::build("collectives", &HOST)?;
    let measure = |row: &str, side: u32| -> Result<(u32, u32)> {
        let lines = program.run(&["-n", "1"], &[row, &format!("{side}x{side}x{side}")], "model")?;
        let figures = lines.first().and_then(|line| line.split_once(' '));
        let (first, second) = figures.with_context(|| format!("no figures for the {row}"))?;
        Ok((first.parse()?, second.parse()?))
    };
    let mut met = true;
    if chosen.contains(&BARRIER) {
        println!("\nA barrier on a cubic torus, modelled. A node sends one packet a round.\n");
        println!("{:>6}{:>8}{:>8}{:>10}{:>8}", "nodes", "rounds", "log2 N", "diameter", "ns");
        for side in [2u32, 4, 8, 16] {
            let ((rounds, time), nodes) = (measure("barrier", side)?, side.pow(3));
            println!("{nodes:6}{rounds:8}{:8}{:10}{time:8}", nodes.ilog2(), 3 * (side / 2));
            met &= rounds <= nodes.ilog2();
        }
    }
    if chosen.contains(&BROADCAST) {
        let (ours, tree) = measure("broadcast", 8)?;
        let ratio = f64::from(tree) / f64::from(ours);
        println!("\nA 1 MiB broadcast on 8x8x8, modelled: {} µs.", ours / 1000);
        println!("Puts down a binomial tree: {} µs.", tree / 1000);
        println!("It is {ratio:.1} times as fast; the goal is {BROADCAST_GOAL:.1}.");
        met &= ratio >= BROADCAST_GOAL;
    }
    Ok(met)
}
