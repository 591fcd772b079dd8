//! Jobs whose nodes differ in architecture, so that each reads what another kind has written.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use libtest_mimic::Trial;

use crate::job::Finished;
use crate::suites::{self, Run};
use crate::{Programs, hostile};

/// The suites whose cases are about packets. Each layer has one.
const SUITES: &[&str] =
    &["conformance", "messaging", "rma", "collective", "tagged", "global", "window", "faults"];

/// The targets of 32 bits, the one with less memory first.
const NARROW: [&str; 2] = ["cortex-m", "riscv32"];

/// Which targets the ranks take in turn, by their places in the list. Each order starts with a target
/// of 32 bits and one of 64, and each such pair comes both ways round. Every target is in a pair.
fn orders(narrow: &[usize], wide: &[usize]) -> Vec<Vec<usize>> {
    let pairs = narrow.iter().cycle().zip(wide.iter().cycle()).take(narrow.len().max(wide.len()));
    let starts = pairs.flat_map(|(&narrow, &wide)| [[narrow, wide], [wide, narrow]]);
    let count = narrow.len() + wide.len();
    let whole = |(turn, start): (usize, [usize; 2])| {
        let rest = (turn..turn + count).map(|at| at % count).filter(|at| !start.contains(at));
        start.into_iter().chain(rest).collect()
    };
    starts.enumerate().map(whole).collect()
}

/// The tests of jobs that mix `targets`. There are none unless those are of both widths.
///
/// Each example, and each case that has several nodes, runs in each order of the targets. With
/// `quick` a case has only its first shape, they take the orders in turn, and long cases, which repeat
/// what short ones send, are left out.
pub fn mixed_trials(targets: &[Programs], quick: bool) -> Result<Vec<Trial>> {
    let place = |name: &&str| targets.iter().position(|programs| programs.target == *name);
    let narrow: Vec<_> = NARROW.iter().filter_map(place).collect();
    let wide: Vec<_> = (0..targets.len()).filter(|at| !narrow.contains(at)).collect();
    let orders = orders(&narrow, &wide);
    // What fits the smallest node fits all.
    let Some(smallest) = orders.first().map(|order| &targets[order[0]]) else {
        return Ok(Vec::new());
    };
    let mut jobs: Vec<(Run, Vec<&Path>)> = Vec::new();
    for &suite in SUITES.iter().filter(|&&suite| smallest.suites.contains_key(suite)) {
        let kernels: Vec<_> = targets.iter().map(|programs| &*programs.suites[suite]).collect();
        let mut runs = suites::runs(smallest, suite, quick)?;
        runs.retain(|run| run.skip.is_none() && run.nodes() > 1 && !(quick && run.is_long()));
        if suite == "faults" {
            runs.extend(hostile::workload_runs());
        }
        jobs.extend(runs.into_iter().map(|run| (run, kernels.clone())));
    }
    for example in smallest.examples.keys() {
        let run = Run {
            name: format!("examples::{example}::3"),
            options: "-n 3 --timeout 300".into(),
            ..Run::default()
        };
        jobs.push((run, targets.iter().map(|programs| &*programs.examples[example]).collect()));
    }

    let mixed = Programs { target: "mixed-job", ..smallest.clone() };
    let mut trials = Vec::new();
    for ((run, kernels), turn) in jobs.iter().zip((0..orders.len()).cycle()) {
        for order in if quick { &orders[turn..=turn] } else { &orders[..] } {
            let order = &order[..run.nodes().min(order.len())];
            let usual = run.command(&mixed, kernels[order[0]]);
            let mut command = Command::new(usual.get_program());
            for &next in &order[1..] {
                command.arg("--with").arg(kernels[next]);
            }
            command.args(usual.get_args());
            let names: Vec<_> = order.iter().map(|&at| targets[at].target).collect();
            let (status, mut texts) = (run.status, run.texts.clone());
            if run.name.starts_with("examples::") {
                let used = targets.iter().map(|it| it.target).filter(|it| names.contains(it));
                texts.push(format!("ok: 3 nodes (3) on {}", Vec::from_iter(used).join(" and ")));
            }
            let test = move |_: &Programs| Finished::run(&mut command)?.expect(status, &texts);
            trials.push(mixed.trial(&format!("{},{}", run.name, names.join("+")), test));
        }
    }
    Ok(trials)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_is_first_and_second_beside_one_of_the_other_width() {
        let (narrow, orders) = ([2, 3], orders(&[2, 3], &[0, 1, 4]));
        for target in 0..5 {
            assert!([0, 1].iter().all(|&rank| orders.iter().any(|order| order[rank] == target)));
            assert!(orders.iter().all(|order| order.len() == 5 && order.contains(&target)));
        }
        assert!(
            orders.iter().all(|order| narrow.contains(&order[0]) != narrow.contains(&order[1]))
        );
    }

    #[test]
    fn targets_of_one_width_are_not_mixed() {
        assert!(orders(&[], &[0, 1]).is_empty() && orders(&[0], &[]).is_empty());
    }
}
