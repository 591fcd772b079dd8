//! The budgets of the instruction counts and sizes on riscv64, which `cargo xtask test` enforces.
//!
//! They are in `xtask/budgets.txt`. A figure may not pass its budget, and a budget may not be more
//! than 3% above its figure, so that what has been gained stays. `cargo xtask budgets` sets them all.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::bench::instructions;
use crate::{root, size};

const FILE: &str = "xtask/budgets.txt";

/// How the figures so far have fared.
#[derive(Default)]
pub(crate) struct Verdicts {
    budgets: BTreeMap<String, u64>,
    /// Each figure's name, and the budget that would suit it.
    suitable: Vec<(String, u64)>,
    pub(crate) within: u64,
    /// How many have passed their budgets, have left them too far behind, or have none.
    pub(crate) over: u64,
    pub(crate) missed_goals: u64,
}

impl Verdicts {
    pub(crate) fn new() -> Result<Self> {
        let text =
            fs::read_to_string(root().join(FILE)).with_context(|| format!("cannot read {FILE}"))?;
        let entry = |line: &str| {
            let (name, budget) = line.rsplit_once(' ')?;
            Some((name.trim().into(), budget.parse().ok()?))
        };
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let budgets = lines.map(|line| entry(line).with_context(|| format!("{FILE} has {line:?}")));
        Ok(Self { budgets: budgets.collect::<Result<_>>()?, ..Self::default() })
    }

    /// Counts a figure, and gives the words to print beside it.
    pub(crate) fn judge(&mut self, name: &str, figure: u64, goal: Option<u64>) -> String {
        let (fits, budget) = match self.budgets.get(name) {
            None => (false, "NO BUDGET".into()),
            Some(&budget) if figure > budget => (false, format!("OVER budget {budget}")),
            Some(&budget) if budget * 100 > figure * 103 => {
                (false, format!("STALE budget {budget}"))
            }
            Some(budget) => (true, format!("budget {budget}")),
        };
        *(if fits { &mut self.within } else { &mut self.over }) += 1;
        let met = goal.filter(|&goal| figure <= goal);
        self.missed_goals += u64::from(goal != met);
        // Half of the 3% leaves room either way. A goal that has been met is never given up.
        self.suitable.push((name.into(), (figure + figure * 3 / 200).min(met.unwrap_or(u64::MAX))));
        let verdict = if goal == met { "met" } else { "MISSED" };
        budget + &goal.map(|goal| format!("; goal {goal} {verdict}")).unwrap_or_default()
    }
}

/// Measures every figure, and sets its budget.
pub(crate) fn record() -> Result<ExitCode> {
    let mut text = String::from(
        "# Instructions and bytes on riscv64. `cargo xtask budgets` writes this file.\n",
    );
    for verdicts in [instructions::measure(&instructions::rows())?, size::measure()?] {
        verdicts
            .suitable
            .iter()
            .try_for_each(|(name, budget)| writeln!(text, "{name:24}{budget:8}"))?;
    }
    fs::write(root().join(FILE), text)?;
    println!("\nThe budgets in {FILE} now suit these figures.");
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_may_miss_its_goal_but_stays_just_under_its_budget() {
        let mut verdicts = Verdicts { budgets: [("a".into(), 1030)].into(), ..Verdicts::default() };
        assert_eq!(verdicts.judge("a", 1000, Some(1005)), "budget 1030; goal 1005 met");
        assert_eq!(verdicts.judge("a", 1030, Some(1000)), "budget 1030; goal 1000 MISSED");
        assert_eq!(verdicts.judge("a", 1031, None), "OVER budget 1030");
        assert_eq!(verdicts.judge("a", 999, None), "STALE budget 1030");
        assert_eq!(verdicts.judge("b", 0, None), "NO BUDGET");
        assert_eq!((verdicts.within, verdicts.over, verdicts.missed_goals), (2, 3, 1));
        assert_eq!([verdicts.suitable[0].1, verdicts.suitable[1].1], [1005, 1045]);
    }
}
