//! `rma-probe inspect` and `dump`, on a job that hangs.

use std::ffi::OsStr;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use object::Object;

use super::{Debuggers, QEMU};
use crate::job::Finished;
use crate::launcher::{Session, tests};

tests! {
    a_hung_job_is_laid_open: QEMU,
    a_dump_says_what_the_node_said: QEMU,
    a_running_node_goes_on: QEMU,
    a_description_gives_the_unit_the_ram_and_the_chip: QEMU,
}

/// The patient, once node 0 is in its last call.
struct Hung {
    session: Session,
    /// What node 0 has printed: its region, and then the key of one that it has closed.
    printed: Vec<String>,
    /// Node 0's report.
    report: Finished,
}

impl Hung {
    fn start(debuggers: &Debuggers) -> Result<Self> {
        let mut session = debuggers.job("-n 2", &debuggers.patient, "hang")?;
        let lines = (0..3).map(|_| session.await_line()).collect::<Result<Vec<_>>>()?;
        let printed = lines.iter().filter_map(|line| Some(line.strip_prefix("[0] ")?.into()));
        let report = inspect_until(debuggers, &session, 0, "the node waits in fetch for node 1")?;
        Ok(Self { session, printed: printed.collect(), report })
    }
}

fn inspect_until(debuggers: &Debuggers, job: &Session, node: u32, text: &str) -> Result<Finished> {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let run =
            debuggers.probe("inspect", &debuggers.patient, &[&"--qemu", &job.socket(node)])?;
        run.expect(0, &["cores"])?;
        if run.stdout.contains(text) {
            return Ok(run);
        }
        ensure!(Instant::now() < deadline, "expected {text:?} from {}", run.transcript);
    }
}

/// The lines of one part of a report, with single spaces.
fn part(report: &Finished, title: &str) -> Vec<String> {
    let lines = report.stdout.lines().skip_while(|&line| line != title).skip(1);
    let lines = lines.take_while(|line| !line.is_empty());
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Checks that a part has lines like `patterns`, in that order. A `*` stands for any text.
fn expect(report: &Finished, title: &str, patterns: &[&str]) -> Result<()> {
    let mut lines = part(report, title).into_iter();
    for pattern in patterns {
        let found = lines.any(|line| {
            let (line, pattern) = (format!("\n{line}\n"), format!("\n{pattern}\n"));
            let rest = |rest, piece| str::split_once(rest, piece).map(|(_, rest)| rest);
            pattern.split('*').try_fold(&*line, rest).is_some()
        });
        ensure!(found, "expected {pattern:?} under {title:?} from {}", report.transcript);
    }
    Ok(())
}

fn a_hung_job_is_laid_open(debuggers: &Debuggers) -> Result<()> {
    let Hung { session, printed, report } = Hung::start(debuggers)?;
    let (region, closed) = (&printed[0], printed[1].trim_start_matches("briefly "));
    expect(&report, "cores", &["core 0: pc 0x*", "in * at /*.rs:*"])?;
    let cores = part(&report, "cores");
    let placed = |pair: &[String]| pair[0].contains("link 0x0,") && pair[1].contains("latest call");
    ensure!(!cores.windows(2).any(placed), "address zero has a place: {}", report.transcript);
    let unit = ["RANK 0", "DIMENSIONS 1 shape 2", "STATE 1 job 1 runs", "FAULT 0", "CONTEXTS 2"];
    expect(&report, "unit", &unit)?;
    expect(
        &report,
        "regions, as the unit has them",
        &[&format!("slot *: {region}; rights: get, put")],
    )?;
    // The long message pins its source.
    let pinned = format!("slot *: {region}; rights: get, put, accumulate; pins: 1");
    expect(&report, "regions", &["slot *, 8 bytes at *; rights: none; pins: 0"])?;
    expect(&report, "regions", &[&pinned])?;
    ensure!(
        part(&report, "regions").len() == 2,
        "a closed region is listed: {}",
        report.transcript
    );

    let operations = [
        "context 0: token * with node 1 context 1 waits for the target to take a long message",
        "context 0: token * with node 1 context 1 waits for an atomic's old value",
    ];
    expect(&report, "operations in flight", &operations)?;
    ensure!(part(&report, "operations in flight").len() == 2, "too many: {}", report.transcript);
    let events = [
        "* s context 0 ended token * with node 1",
        "* s context 0 sent ATOMIC to node 1: word 0x4b0, token *",
        "* s context 0 ended token * with node 1: OutOfRange",
        "* s context 0 handled ACK from node 1: *",
        &format!("* s opened the region with {closed}"),
        &format!("* s closed the region with {closed}"),
        "* s context 0 sent LONG to node 1 context 1: word 0x4b0, token *",
        "* s context 0 started token * with node 1 context 1, to wait for an atomic's old value",
    ];
    expect(&report, "events", &events)?;
    // Each of the 200 puts has two events.
    let number = |line: &String| line.split(' ').next()?.parse().ok();
    let numbers: Vec<u32> = part(&report, "events").iter().filter_map(number).collect();
    let first = *numbers.first().context("no events")?;
    ensure!(first > 380 && numbers.into_iter().eq(first..first + 20), "{}", report.transcript);

    let other = inspect_until(debuggers, &session, 1, "ATOMIC from node 0")?;
    expect(&other, "unit", &["RANK 1", "LANDED 800"])?;
    let stuck = part(&report, "operations in flight");
    let token = |index: usize| stuck[index].split(' ').nth(3).unwrap_or_default();
    let rings = [
        "context 1 head tail used slots",
        "user in * 1 4",
        &format!("LONG from node 0: id 7, 16 bytes, token {}", token(0)),
        "request in * 1 4",
        &format!("ATOMIC from node 0: *, token {}", token(1)),
        "reply in * 0 4",
    ];
    expect(&other, "rings", &rings)?;
    expect(&other, "operations in flight", &["none"])?;
    expect(&other, "events", &["* s context 0 refused a packet from node 0: OutOfRange"])?;

    let log =
        debuggers.probe("log --timeout 0", &debuggers.patient, &[&"--qemu", &session.socket(0)])?;
    log.expect(124, &[&format!("{}\ncores\n", printed.join("\n")), "timed out; the node goes on"])
}

/// The bytes that `dump` has saved, and those that it could not read.
fn accounted(dump: &Finished) -> u64 {
    dump.stderr.split_whitespace().filter_map(|word| word.parse::<u64>().ok()).sum()
}

fn a_dump_says_what_the_node_said(debuggers: &Debuggers) -> Result<()> {
    let (Hung { session, report, .. }, patient) = (Hung::start(debuggers)?, &debuggers.patient);
    let (directory, socket) = (tempfile::tempdir()?, session.socket(0));
    let [whole, brief] = ["whole", "brief"].map(|name| directory.path().join(name));
    let dump = |words, file| debuggers.probe(words, patient, &[&"--qemu", &socket, &"-o", file]);
    let made = dump("dump", &whole)?;
    made.expect(0, &["bytes of the node's memory"])?;
    ensure!(accounted(&made) == 8 << 20, "RAM is not accounted for: {}", made.transcript);
    dump("dump --brief", &brief)?.expect(0, &["bytes of the node's memory"])?;
    let bytes = fs::read(&brief)?;
    dump("dump", &brief)?.expect(2, &["it exists already"])?;
    ensure!(fs::read(&brief)? == bytes && bytes.len() < 64 << 10, "the brief dump is not brief");
    drop(session);

    let inspect = |image, file| debuggers.probe("inspect", image, &[&"--dump", file]);
    for file in [&whole, &brief] {
        let saved = inspect(patient, file)?;
        saved.expect(0, &["core 0: pc 0x", "the node waits in fetch for node 1"])?;
        for title in ["regions, as the unit has them", "regions", "operations in flight", "events"]
        {
            ensure!(part(&saved, title) == part(&report, title), "{title}: {}", saved.transcript);
        }
    }
    inspect(&debuggers.programs.fixture, &whole)?.expect(1, &["error: the node does not hold"])?;
    inspect(patient, patient)?.expect(2, &["it is not a dump of a node"])?;
    fs::write(&brief, &bytes[..bytes.len() / 2])?;
    inspect(patient, &brief)?.expect(2, &["cannot read the dump", "it is cut short"])
}

/// The fixture has neither feature, and passes packets round for ever.
fn a_running_node_goes_on(debuggers: &Debuggers) -> Result<()> {
    let fixture = &debuggers.programs.fixture;
    let mut session = debuggers.job("-n 2", fixture, "circle")?;
    session.await_lines(2)?;
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut heads = Vec::new();
    while heads.len() < 3 {
        let run = debuggers.probe("inspect", fixture, &[&"--qemu", &session.socket(1)])?;
        run.expect(0, &["operations and events need the feature `inspect`"])?;
        let ring = part(&run, "rings").into_iter().find(|line| line.starts_with("user out"));
        heads.push(ring.and_then(|line| Some(line.split(' ').nth(2)?.to_owned())));
        heads.dedup();
        ensure!(Instant::now() < deadline, "the node stands still: {}", run.transcript);
    }
    Ok(())
}

fn a_description_gives_the_unit_the_ram_and_the_chip(debuggers: &Debuggers) -> Result<()> {
    let (fixture, directory) = (&debuggers.programs.fixture, tempfile::tempdir()?);
    let mut session = debuggers.job("", fixture, "sleep")?;
    session.await_lines(1)?;
    let start = object::File::parse(&*fs::read(fixture)?)?.entry() >> 20 << 20;
    let (file, socket, unit) =
        (directory.path().join("board.toml"), session.socket(0), start + (6 << 20));
    let probe = |words: &str, architecture: &str, start: u64, more: &[&dyn AsRef<OsStr>]| {
        let text = format!(
            "version = 1\narchitecture = '{architecture}'\nclock = '1 MHz'\n\
             ram = {{ start = {start}, size = '2 MiB' }}\nunit = {{ registers = {unit} }}\n\
             torus = {{ shape = '1', coordinates = 'unit' }}\nprobe = {{ chip-file = 'c.yaml' }}"
        );
        fs::write(&file, text)?;
        debuggers.probe(words, fixture, &[&[&"--board" as &dyn AsRef<OsStr>, &file], more].concat())
    };
    let (ours, dump) = (debuggers.programs.target, directory.path().join("dump"));
    probe("inspect", ours, start, &[&"--qemu", &socket])?
        .expect(1, &[format!("no unit answers at {unit:#x}")])?;
    let made = probe("dump", ours, start, &[&"--qemu", &socket, &"-o", &dump])?;
    ensure!(accounted(&made) == (2 << 20) + 4096, "not RAM and registers: {}", made.transcript);
    probe("run --probe 0:0", ours, start, &[])?
        .expect(2, &["cannot use the chip file", "/c.yaml"])?;
    probe("run --probe 0:0", ours, start + (2 << 20), &[])?
        .expect(2, &["outside the board's RAM"])?;
    let other = if ours == "aarch64" { "riscv64" } else { "aarch64" };
    probe("run --probe 0:0", other, start, &[])?.expect(2, &[format!("the board is {other}")])
}
