//! `--trace` and `--links`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{MODEL, tests};
use crate::job::{Finished, with_growing_timeouts};
use crate::{Kind, Programs};

tests! {
    each_message_is_an_arrow_between_its_nodes_tracks: MODEL,
    each_link_shows_the_bytes_that_crossed_it: MODEL,
    a_flood_is_named_and_its_hottest_link_listed: MODEL,
    a_job_that_fails_or_never_ends_has_pictures: MODEL,
    the_timeline_keeps_the_latest_messages: &[Kind::Sim],
    every_shape_and_size_is_drawn: &[Kind::Sim],
    arguments_stay_text_in_pictures: &[Kind::Sim],
    a_picture_that_cannot_be_made_says_why_and_spoils_no_file: &[Kind::Sim],
    processes_have_no_pictures: &[Kind::Host],
}

const BOTH: &str = "--trace trace --links links";

/// A run with both pictures, each of which has parsed.
struct Pictured {
    run: Finished,
    trace: Value,
    svg: String,
}

impl Pictured {
    fn new(mut command: Command) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        // What is there is replaced, however long it is.
        fs::write(directory.path().join("trace"), [b'x'; 1 << 16])?;
        let run = Finished::run(command.current_dir(&directory))?;
        let read = |name| fs::read_to_string(directory.path().join(name));
        let trace = serde_json::from_str(&read("trace")?).context(run.transcript.clone())?;
        let svg = read("links").context(run.transcript.clone())?;
        roxmltree::Document::parse(&svg)?;
        Ok(Self { run, trace, svg })
    }

    fn events(&self) -> impl Iterator<Item = &Value> {
        self.trace["traceEvents"].as_array().into_iter().flatten()
    }

    /// For each arrow, in the order of sending: the names of its two tracks, and its first mark.
    fn arrows(&self) -> Result<Vec<([&str; 2], &Value)>> {
        let by = |key: &str, value: Value, id: &str| -> BTreeMap<_, _> {
            self.events().filter(|e| e[key] == value).map(|e| (e[id].as_u64(), e)).collect()
        };
        let tracks = by("name", "thread_name".into(), "tid");
        let [starts, ends] = ["flow_out", "flow_in"].map(|key| by(key, true.into(), "bind_id"));
        ensure!(starts.keys().eq(ends.keys()), "an arrow has only one end");
        let arrows = starts.into_values().zip(ends.into_values()).map(|(start, end)| {
            ensure!(start["ts"].as_f64() < end["ts"].as_f64(), "{end} is not after {start}");
            let track = |mark: &Value| tracks.get(&mark["tid"].as_u64())?["args"]["name"].as_str();
            Ok(([track(start).context("no track")?, track(end).context("no track")?], start))
        });
        arrows.collect()
    }

    /// The links that are drawn, by the start of their titles.
    fn links(&self) -> Result<BTreeMap<String, u64>> {
        let document = roxmltree::Document::parse(&self.svg)?;
        let links = document.descendants().filter_map(|link| {
            let name = link.first_element_child()?.text()?.split(':').next()?;
            Some((name.to_owned(), link.attribute("data-bytes")?.parse().ok()?))
        });
        Ok(links.collect())
    }
}

fn each_message_is_an_arrow_between_its_nodes_tracks(programs: &Programs) -> Result<()> {
    let job = Pictured::new(programs.fixture(&format!("--torus 3 {BOTH}"), &["ring", "5"]))?;
    job.run.expect(0, &["trace: 15 messages\n"])?;
    let about = &job.trace["otherData"];
    ensure!(about["format"] == "kernel-rma trace" && about["version"] == 1, "{about}");
    let arrows = job.arrows()?;
    for (from, to) in [(0, 1), (1, 2), (2, 0)] {
        let tracks = [from, to].map(|rank| format!("node {rank} ({rank})"));
        let between =
            arrows.iter().filter(|(ends, mark)| *ends == tracks && mark["args"]["bytes"] == 100);
        ensure!(between.count() == 5 && arrows.len() == 15, "{arrows:?}");
    }
    Ok(())
}

fn each_link_shows_the_bytes_that_crossed_it(programs: &Programs) -> Result<()> {
    let job = Pictured::new(programs.fixture(&format!("--torus 3m {BOTH}"), &["ring", "5"]))?;
    // The last node's packets go all the way back.
    let names = ["0 → 1 (A+)", "1 → 2 (A+)", "2 → 1 (A-)", "1 → 0 (A-)"];
    let links = job.links()?;
    ensure!(links == names.map(|name| (name.to_owned(), 5 * (100 + 32))).into(), "{links:?}");
    job.run.expect(0, &["links: 4 of 4 links used, mean load 660 B"])
}

fn a_flood_is_named_and_its_hottest_link_listed(programs: &Programs) -> Result<()> {
    let flood = programs.examples.get("flood").context("the example is missing")?;
    let options = format!("--torus 4m --timeout 300 {BOTH}");
    let job = Pictured::new(programs.command(&options, flood, &["20"]))?;
    job.run.expect(0, &["the hottest:\n    1 -> 0 (A-): ", "times the mean\n    2 -> 1 (A-): "])?;
    let arrows = job.arrows()?;
    let named = |name: &str| arrows.iter().filter(|(_, mark)| mark["name"] == name).count();
    ensure!(named("message to 0") == 3 * 20 && named("barrier to 1") > 0, "{arrows:?}");
    ensure!(named("packet to 0") == 0, "the core has a kind of packet with no name: {arrows:?}");
    Ok(())
}

fn a_job_that_fails_or_never_ends_has_pictures(programs: &Programs) -> Result<()> {
    let failed = Pictured::new(programs.fixture(&format!("-n 2 {BOTH}"), &["panic"]))?;
    failed.run.expect(101, &["trace: 0 messages", "0 of 4 links used"])?;
    ensure!(failed.svg.contains("failed (exit status: 101)"), "{}", failed.svg);
    // The launcher kills the simulator, which then writes nothing more.
    with_growing_timeouts(|seconds| {
        let options = format!("-n 2 --timeout {seconds} --trace-limit 50 {BOTH}");
        let endless = Pictured::new(programs.fixture(&options, &["circle"]))?;
        ensure!((48..=50).contains(&endless.arrows()?.len()), "{}", endless.run.transcript);
        endless.run.expect(124, &["trace: 50 messages", "past --trace-limit"])
    })?;
    // Node 0 is left in a wait, for as long as the job lasts.
    let flood = programs.examples.get("flood").context("the example is missing")?;
    with_growing_timeouts(|seconds| {
        let options = format!("-n 2 --timeout {seconds} {BOTH}");
        let hung = Pictured::new(programs.faulty("stall 1 for 3600s", &options, flood, &["1"]))?;
        let has = |phase, name| hung.events().any(|e| e["ph"] == phase && e["name"] == name);
        let told = has("B", "waits in wait_until") && has("i", "node 1 stalls for 3600s");
        ensure!(told, "{}\n{}", hung.trace, hung.run.transcript);
        Ok(())
    })
}

fn the_timeline_keeps_the_latest_messages(programs: &Programs) -> Result<()> {
    let run = |limit| {
        let options = format!("-n 2 --trace-limit {limit} {BOTH}");
        Pictured::new(programs.fixture(&options, &["ring", "10"]))
    };
    let (all, last) = (run(20)?, run(7)?);
    last.run.expect(0, &["7 messages; 13 earlier entries"])?;
    let times = |job: &Pictured| -> Result<Vec<_>> {
        Ok(job.arrows()?.iter().map(|(_, mark)| mark["ts"].as_f64()).collect())
    };
    ensure!(times(&all)?[13..] == times(&last)? && all.svg == last.svg);
    Ok(())
}

fn every_shape_and_size_is_drawn(programs: &Programs) -> Result<()> {
    // Past 1,024 nodes, each is a square.
    for (shape, arrows, squares) in [
        ("1", 0, 0),
        ("100m", 2 * 99, 0),
        ("5x1x3", 15 * 4, 0),
        ("2x3x2x2m", 24 * 7, 0),
        ("2x2x3x2x2x2", 96 * 12, 0),
        ("3x5x5x5x3", 0, 1125),
    ] {
        let job =
            Pictured::new(programs.fixture(&format!("--torus {shape} {BOTH}"), &["ring", "1"]))?;
        let drawn = (job.links()?.len(), job.svg.matches("h-12z").count());
        ensure!(drawn == (arrows, squares) && !job.svg.contains("NaN"), "{shape}: {drawn:?}");
    }
    Ok(())
}

fn arguments_stay_text_in_pictures(programs: &Programs) -> Result<()> {
    let text = r#""}]<script>&amp;\"#;
    let job = Pictured::new(programs.fixture(BOTH, &["echo", text, "\u{1}\u{ffff}"]))?;
    let command = format!("echo {text} \u{fffd}\u{fffd}");
    ensure!(job.trace["otherData"]["program"].as_str().is_some_and(|is| is.ends_with(&command)));
    let document = roxmltree::Document::parse(&job.svg)?;
    ensure!(document.descendants().filter_map(|node| node.text()).any(|is| is.contains(&command)));
    Ok(())
}

fn a_picture_that_cannot_be_made_says_why_and_spoils_no_file(programs: &Programs) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = |name| directory.path().join(name);
    fs::write(path("old"), "kept")?;
    // By another process, since one of this one's forks could keep the copy open and so unrunnable.
    ensure!(Command::new("cp").arg(&programs.fixture).arg(path("program")).status()?.success());
    for (options, program, cause) in [
        (
            "--trace old --links nowhere/x",
            "./program",
            "cannot write nowhere/x for --links: No such",
        ),
        ("--trace .", "./program", "cannot write . for --trace: Is a directory"),
        ("--trace new --links ./new", "./program", "--trace and --links both name ./new"),
        ("--links program", "./program", "--links would overwrite the program"),
        ("--trace new --links old --memory 1K", "./program", "too little memory"),
        ("--trace new --links old", "/bin/true", "with kernel_rma_start::main!"),
        ("--trace-limit 5", "./program", "--trace <FILE>"),
        ("-q --trace /dev/full", "./program", "cannot write /dev/full for --trace: No space"),
    ] {
        let mut command = programs.command(options, Path::new(program), &["shape"]);
        Finished::run(command.current_dir(&directory))?.expect(2, &[cause])?;
        ensure!(fs::read(path("old"))? == b"kept" && !path("new").exists(), "after {options}");
    }
    Ok(())
}

fn processes_have_no_pictures(programs: &Programs) -> Result<()> {
    Finished::run(&mut programs.fixture("--links /dev/null", &["shape"]))?.expect(2, &["add --sim"])
}
