//! The cases of the suites, as each suite lists them.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::Trial;

use crate::Programs;
use crate::job::Finished;

/// One job of a case, and how it must end.
#[derive(Default)]
pub(crate) struct Run {
    /// `SUITE::CASE::LABEL`.
    pub(crate) name: String,
    /// Why it does not apply.
    pub(crate) skip: Option<String>,
    /// For the launcher. The second word is the shape.
    pub(crate) options: String,
    pub(crate) faults: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) status: i32,
    pub(crate) texts: Vec<String>,
}

impl Run {
    pub(crate) fn nodes(&self) -> usize {
        let shape = self.options.split(' ').nth(1).unwrap_or_default();
        shape.split('x').flat_map(|length| length.trim_end_matches('m').parse::<usize>()).product()
    }

    /// Whether the case asks for more than the usual two minutes.
    pub(crate) fn is_long(&self) -> bool {
        let seconds = self.options.split(' ').skip_while(|&word| word != "--timeout").nth(1);
        seconds.and_then(|seconds| seconds.parse::<u32>().ok()) > Some(120)
    }

    pub(crate) fn command(&self, programs: &Programs, program: &Path) -> Command {
        programs.faulty(&self.faults, &self.options, program, &self.arguments)
    }
}

pub(crate) fn trials(programs: &Programs, quick: bool) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (suite, program) in &programs.suites {
        for run in runs(programs, suite, quick)? {
            let mut command = run.command(programs, program);
            let Run { name, skip, status, texts, .. } = run;
            let test = move |_: &Programs| Finished::run(&mut command)?.expect(status, &texts);
            trials.push(match skip {
                Some(reason) => programs.ignored(&name, &reason),
                None => programs.trial(&name, test),
            });
        }
    }
    Ok(trials)
}

fn with_line_end(text: &str) -> String {
    text.strip_suffix('$').map_or_else(|| text.into(), |text| format!("{text}\n"))
}

/// The runs of `suite`. With `quick`, each case has only its first.
pub(crate) fn runs(programs: &Programs, suite: &str, quick: bool) -> Result<Vec<Run>> {
    let listing = list(&programs.listings[suite], programs.target)
        .with_context(|| format!("cannot list the cases of the suite {suite}"))?;
    let (mut runs, mut seen) = (Vec::new(), HashSet::new());
    for line in listing.lines() {
        let fields: Vec<_> = line.split('\t').collect();
        let [case, label, skip, options, faults, status, ref texts @ ..] = fields[..] else {
            bail!("the suite {suite} listed {line:?}, which is not a run");
        };
        if !skip.is_empty() || seen.insert(case) || !quick {
            runs.push(Run {
                name: format!("{suite}::{case}::{label}").trim_end_matches(':').into(),
                skip: (!skip.is_empty()).then(|| skip.into()),
                options: options.into(),
                faults: faults.into(),
                arguments: vec![case.into()],
                status: status.parse()?,
                texts: texts.iter().map(|text| with_line_end(text)).collect(),
            });
        }
    }
    Ok(runs)
}

fn list(suite: &Path, target: &str) -> Result<String> {
    let listing = Finished::run(Command::new(suite).args(["--list", target]))?;
    listing.expect(0, &["\t"])?;
    ensure!(listing.stderr.is_empty(), "{}", listing.transcript);
    Ok(listing.stdout)
}
