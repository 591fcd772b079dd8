//! Runs one C benchmark with this project's library and with each peer's, and shows the outcome.

use std::fs;

use anyhow::{Context, Result};

use super::comparison::Comparison;
use super::library::{self, Library, Ranks};
use super::report::{Goals, Report};
use super::site::Site;
use super::{Arguments, chart, curves};

/// What is run and what it should reach.
pub(super) struct Event {
    pub(super) name: &'static str,
    pub(super) about: &'static str,
    /// A file of `xtask/bench` without its `.c`, or a directory there.
    pub(super) source: &'static str,
    /// The program's arguments before the scale.
    pub(super) words: &'static [&'static str],
    pub(super) ranks: Ranks,
    pub(super) goals: Goals,
}

/// Prints a table for each event, draws a sweep as `EVENT.svg` and the others as `GROUP.svg`, and says whether all met their
/// goals. `links` gives what a library's programs are linked with besides.
pub(super) fn hold<'a>(
    arguments: &Arguments,
    group: &str,
    events: impl IntoIterator<Item = &'a Event>,
    links: fn(&Library) -> &'static [&'static str],
) -> Result<bool> {
    let Arguments { runs, scale, .. } = *arguments;
    let (site, libraries) = (Site::new(!arguments.no_namespace)?, Library::all(arguments)?);
    let peers = format!("{} and {}", libraries[1].title()?, libraries[2].title()?);
    let mut reports = Vec::new();
    for event in events {
        let programs = libraries.iter().map(|library| library.build(event.source, links(library)));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        println!("\n{}, beside {peers}.", event.about);
        println!("Medians of {runs} runs in turn on cores {:?}, at scale {scale}.\n", site.cores);
        let report = Report::measure(runs, libraries.len(), event.goals, |index| {
            libraries[index].run(&site, event.ranks, &programs[index], event.words, scale)
        })?;
        let names = [libraries[1].name(), libraries[2].name()];
        println!("{}\n{report}", Comparison::heading(report.width(), &names));
        reports.push((event.name, report));
    }

    let (axis, mut panels) = (format!("against the faster of {peers}"), Vec::new());
    for (name, report) in &reports {
        let title = format!("{name}: geometric mean {:.2}x", report.geometric_mean());
        match report.families() {
            families if families.is_empty() => panels.push((title, report.speeds().collect())),
            families => save(name, &curves::draw(&families, &format!("{title} {axis}"))?)?,
        }
    }
    if !panels.is_empty() {
        save(group, &chart::draw(&panels, &axis)?)?;
    }
    Ok(reports.iter().all(|(_, report)| report.meets_goals()))
}

fn save(name: &str, svg: &str) -> Result<()> {
    let path = library::directory()?.join(format!("{name}.svg"));
    fs::write(&path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    println!("\nThe chart is {}", path.display());
    Ok(())
}
