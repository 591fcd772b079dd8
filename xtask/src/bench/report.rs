//! The rows of a C benchmark, for this project and its peers.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::num::NonZero;

use anyhow::{Context, Result, ensure};

use super::comparison::{Comparison, Unit};

/// How many of its slowest rows a sweep lists again.
const SLOWEST: usize = 12;

/// The least speeds, as multiples of the faster peer's.
#[derive(Clone, Copy)]
pub(super) struct Goals {
    pub(super) mean: Option<f64>,
    /// For the mean of each family, where rows are named `FAMILY/CASE/BYTES`.
    pub(super) family: Option<f64>,
    /// Zero if no single row has a goal.
    pub(super) row: f64,
}

pub(super) struct Report {
    rows: Vec<(String, Comparison)>,
    goals: Goals,
}

impl Report {
    /// Has `run` start each contender's program in turn, this project's first, and reads the lines
    /// `NAME<TAB>NANOSECONDS` that it prints. Every run must have the same rows.
    pub(super) fn measure(
        runs: NonZero<usize>,
        contenders: usize,
        goals: Goals,
        mut run: impl FnMut(usize) -> Result<String>,
    ) -> Result<Self> {
        let mut rows: Vec<(String, Vec<Vec<f64>>)> = Vec::new();
        for contender in (0..runs.get()).flat_map(|_| 0..contenders) {
            let text = run(contender)?;
            let lines = text.lines().map(|line| line.trim_start_matches("[0] "));
            let lines: Vec<_> = lines.filter_map(|line| line.split_once('\t')).collect();
            ensure!(!lines.is_empty(), "a benchmark printed no rows:\n{text}");
            if rows.is_empty() {
                rows.extend(lines.iter().map(|line| (line.0.into(), vec![Vec::new(); contenders])));
            }
            let same = lines.iter().map(|line| line.0).eq(rows.iter().map(|row| &row.0));
            ensure!(same, "a benchmark printed other rows than the first one did:\n{text}");
            for ((name, time), (_, times)) in lines.into_iter().zip(&mut rows) {
                let time = time.parse().with_context(|| format!("{name} took {time:?}"))?;
                times[contender].push(time);
            }
        }
        let rows = rows.into_iter().map(|(name, times)| {
            let comparison = Comparison::new(times).with_context(|| name.clone())?;
            Ok((name, comparison))
        });
        Ok(Self { rows: rows.collect::<Result<_>>()?, goals })
    }

    /// Each row's name, and its speed as a multiple of the faster peer's.
    pub(super) fn speeds(&self) -> impl Iterator<Item = (&str, f64)> {
        self.rows.iter().map(|(name, comparison)| (name.as_str(), comparison.speed()))
    }

    pub(super) fn geometric_mean(&self) -> f64 {
        geometric_mean(self.speeds().map(|row| row.1))
    }

    /// The rows that are named `FAMILY/CASE/BYTES`, as a curve for each case.
    pub(super) fn families(&self) -> BTreeMap<&str, Family<'_>> {
        let mut families = BTreeMap::<_, Family<'_>>::new();
        for (name, speed) in self.speeds() {
            if let [family, case, bytes] = name.split('/').collect::<Vec<_>>()[..]
                && let Ok(bytes) = bytes.parse()
            {
                families.entry(family).or_default().0.entry(case).or_default().push((bytes, speed));
            }
        }
        families
    }

    fn worst_first(&self) -> Vec<(&str, f64)> {
        let mut rows: Vec<_> = self.speeds().collect();
        rows.sort_by(|a, b| a.1.total_cmp(&b.1));
        rows
    }

    /// The columns that the rows' names take.
    pub(super) fn width(&self) -> usize {
        self.rows.iter().map(|row| row.0.len()).fold(16, usize::max)
    }

    pub(super) fn meets_goals(&self) -> bool {
        let Goals { mean, family, row } = self.goals;
        self.speeds().all(|(_, speed)| speed >= row)
            && mean.is_none_or(|goal| self.geometric_mean() >= goal)
            && family.is_none_or(|goal| self.families().values().all(|it| it.mean() >= goal))
    }
}

/// For each case of a family, its sizes and its speed at each.
#[derive(Default)]
pub(super) struct Family<'a>(pub(super) BTreeMap<&'a str, Vec<(u64, f64)>>);

impl Family<'_> {
    pub(super) fn mean(&self) -> f64 {
        geometric_mean(self.0.values().flatten().map(|point| point.1))
    }
}

fn geometric_mean(speeds: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        speeds.fold((0.0, 0.0), |(sum, count), speed| (sum + speed.ln(), count + 1.0));
    (sum / count).exp()
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = Some(self.goals.row).filter(|&goal| goal > 0.0);
        let width = self.width();
        for (name, comparison) in &self.rows {
            writeln!(f, "{}", comparison.line(&format!("{name:width$}"), Unit::Nanoseconds, row))?;
        }
        let judged = |speed: f64, goal: Option<f64>| match goal {
            Some(goal) if speed >= goal => format!("{speed:.2}; goal {goal:.2} met"),
            Some(goal) => format!("{speed:.2}; goal {goal:.2} MISSED"),
            None => format!("{speed:.2}"),
        };
        let (families, worst) = (self.families(), self.worst_first());
        if !families.is_empty() {
            writeln!(f, "\nThe slowest of the {} rows:", worst.len())?;
            for (name, speed) in worst.iter().take(SLOWEST) {
                writeln!(f, "  {name:width$} {speed:.2}")?;
            }
            let missed = worst.iter().filter(|it| it.1 < self.goals.row).count();
            writeln!(f, "{missed} are under {:.2}.\n\nThe mean of each family:", self.goals.row)?;
            for (name, family) in &families {
                writeln!(f, "  {name:12}{}", judged(family.mean(), self.goals.family))?;
            }
        }
        writeln!(f, "\ngeometric mean: {}", judged(self.geometric_mean(), self.goals.mean))?;
        write!(f, "worst row, {}: {}", worst[0].0, judged(worst[0].1, row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(mean: f64, row: f64, texts: [&str; 3]) -> Result<Report> {
        let goals = Goals { mean: Some(mean), family: Some(1.0), row };
        Report::measure(NonZero::<usize>::MIN, 3, goals, |index| Ok(texts[index].into()))
    }

    #[test]
    fn each_row_is_judged_against_the_peer_that_is_faster_on_it() {
        let texts = ["[0] a\t10\n[0] b\t40\n", "a warning\na\t80\nb\t90\n", "a\t99\nb\t20\n"];
        let met = report(1.9, 0.5, texts).unwrap();
        assert_eq!(met.speeds().collect::<Vec<_>>(), [("a", 8.0), ("b", 0.5)]);
        let summary = "geometric mean: 2.00; goal 1.90 met\nworst row, b: 0.50; goal 0.50 met";
        assert!(met.to_string().ends_with(summary) && met.meets_goals());
        assert!(!report(2.1, 0.5, texts).unwrap().meets_goals());
        assert!(!report(1.9, 0.6, texts).unwrap().meets_goals());
    }

    #[test]
    fn one_slow_family_misses_the_goals() {
        let peer = "a/x/1\t10\na/x/8\t10\nb/y/1\t10\n";
        let sweep = |last| {
            report(1., 0.1, [&format!("a/x/1\t5\na/x/8\t1.25\nb/y/1\t{last}\n"), peer, peer])
        };
        let missed = sweep(20).unwrap();
        assert_eq!(missed.families()["a"].0["x"], [(1, 2.0), (8, 8.0)]);
        let means = "a           4.00; goal 1.00 met\n  b           0.50; goal 1.00 MISSED";
        assert!(missed.to_string().contains(means) && !missed.meets_goals());
        assert!(sweep(10).unwrap().meets_goals());
    }

    #[test]
    fn a_missing_row_or_a_bad_time_is_an_error() {
        for bad in ["", "a\t1\n", "a\t1\nc\t1\n", "a\t1\nb\tsoon\n", "a\t1\nb\t0.0\n"] {
            assert!(report(1., 1., ["a\t1\nb\t1\n", bad, "a\t1\nb\t1\n"]).is_err(), "{bad:?}");
        }
    }
}
