//! The runtime under Embassy's executor.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use super::{Shared, boot, cargo_in, products, sources, succeed, trial};

pub(super) const TARGET: &str = "cortex-m";

fn build() -> Result<PathBuf> {
    succeed(&mut cargo_in(&sources("embassy"), "build")?)?;
    Ok(products().join("thumbv7em-none-eabihf/debug/rma-on-embassy"))
}

/// With the delay, no answer comes before the executor sleeps.
pub(super) fn trials() -> Vec<Trial> {
    let kernel = Shared::default();
    let cases = [("2x2", 4, "delay+10ms"), ("3,non-coherent", 3, "delay+10ms;non-coherent")];
    let trials = cases.map(|(name, nodes, faults)| {
        let kernel = kernel.clone();
        trial(TARGET, &format!("embassy::the_units_interrupt_wakes_tasks::{name}"), move || {
            let run = boot(&format!("-n {nodes} --fault {faults}"), kernel.get(build)?)?;
            for rank in 0..nodes {
                let line = format!("[{rank}] 4 tasks counted to {}, woken by ", 4 * 8);
                run.expect(0, &[&line])?;
                ensure!(run.expect(0, &[line + "0 "]).is_err(), "node {rank} had no interrupt");
            }
            Ok(())
        })
    });
    trials.into()
}
