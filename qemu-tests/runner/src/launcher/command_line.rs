//! What the launcher makes of its command line, and what it prints.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{ALL, tests};
use crate::job::Finished;
use crate::{Kind, Programs};

tests! {
    shapes_are_read_in_every_spelling: ALL,
    arguments_stay_text: ALL,
    an_argument_that_is_not_utf8_is_refused: ALL,
    a_program_path_stays_text: ALL,
    the_summary_counts_packets_and_bytes: ALL,
    sixty_four_nodes_pass_packets_round: ALL,
    bad_options_name_their_cause: ALL,
    bad_files_name_their_cause: ALL,
    a_missing_emulator_is_named: &[Kind::Qemu],
    an_emulator_that_xtask_has_unpacked_is_found: &[Kind::Qemu],
    arguments_that_do_not_fit_are_refused: &[Kind::Qemu],
    the_least_memory_that_is_asked_for_works: &[Kind::Qemu],
    more_memory_works_unless_the_board_lacks_it: &[Kind::Qemu],
    arenas_lie_at_different_addresses: &[Kind::Qemu],
    a_program_runs_alone_as_one_rank: &[Kind::Host],
    a_seed_decides_the_schedule: &[Kind::Sim],
}

fn shapes_are_read_in_every_spelling(programs: &Programs) -> Result<()> {
    for options in ["--torus 2x2x2", "--torus 2X2X2", "--torus=2,2,2", "-n 8", "-np 8"] {
        let run = Finished::run(&mut programs.fixture(options, &["shape"]))?;
        let lines: Vec<_> = (0..8).map(|rank| format!("[{rank}] rank {rank} of 2x2x2\n")).collect();
        run.expect(0, &lines)?;
        ensure!(run.stdout.lines().count() == 8, "{}", run.transcript);
    }
    Ok(())
}

fn arguments_stay_text(programs: &Programs) -> Result<()> {
    let texts =
        ["a b", "", "x,y=z,,", "\"it's\"", "$(id) `id`;", "-np", "--", "--sim", "ü\n\t\\", ""];
    let run = Finished::run(&mut programs.fixture("", &[&["echo"], &texts[..]].concat()))?;
    run.expect(0, &["ok: 1 node"])?;
    let expected: String = texts.iter().map(|text| format!("[0] {text:?}\n")).collect();
    ensure!(run.stdout == expected, "expected\n{expected}from {}", run.transcript);
    Ok(())
}

fn an_argument_that_is_not_utf8_is_refused(programs: &Programs) -> Result<()> {
    let mut command = programs.fixture("", &["echo"]);
    // The launcher cannot know what a Linux program accepts, so there the program refuses.
    let status = if programs.kind == Kind::Qemu { 2 } else { 1 };
    Finished::run(command.arg(OsStr::from_bytes(b"\xff")))?.expect(status, &["is not UTF-8"])
}

fn a_program_path_stays_text(programs: &Programs) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let name = Path::new("-a b,file=c'\"$d");
    std::os::unix::fs::symlink(&programs.fixture, directory.path().join(name))?;
    let mut command = programs.command("--timeout 120 --", name, &["echo", "hello"]);
    Finished::run(command.current_dir(&directory))?.expect(0, &["[0] \"hello\""])
}

fn the_summary_counts_packets_and_bytes(programs: &Programs) -> Result<()> {
    // Each of three nodes sends five packets of 100 bytes.
    let run = Finished::run(&mut programs.fixture("-n 3", &["ring", "5"]))?;
    run.expect(0, &["rma-run: ok: 3 nodes (3)", ", 15 packets, 1500 bytes, "])?;
    let quiet = Finished::run(&mut programs.fixture("-n 3 --quiet", &["ring", "5"]))?;
    quiet.expect(0, &["[2] got 5 packets"])?;
    ensure!(quiet.stderr.is_empty(), "{}", quiet.transcript);
    Ok(())
}

fn sixty_four_nodes_pass_packets_round(programs: &Programs) -> Result<()> {
    let run = Finished::run(&mut programs.fixture("--torus 4x4x4", &["ring", "20"]))?;
    run.expect(0, &(0..64).map(|rank| format!("[{rank}] got 20 packets")).collect::<Vec<_>>())
}

fn bad_options_name_their_cause(programs: &Programs) -> Result<()> {
    let misplaced = match programs.kind {
        Kind::Qemu => ("--sim", "--sim needs a program for this machine"),
        Kind::Host => ("--icount", "--icount needs a bare-metal kernel"),
        Kind::Sim => ("--no-direct", "--no-direct is for Linux processes"),
    };
    let behind_firmware = match programs.target {
        "riscv64" => "it is linked where the firmware lies",
        _ => "--sbi needs a bare-metal kernel for riscv64",
    };
    if programs.kind != Kind::Qemu {
        let run = Finished::run(&mut programs.fixture("--qemu-arg=-S", &["shape"]))?;
        run.expect(2, &["--qemu-arg needs a bare-metal kernel"])?;
    }
    for (options, cause) in [
        ("--torus 0x2", "a dimension has length zero"),
        ("--torus 2x", "expected lengths such as 2x2x2"),
        ("--torus 1x1x1x1x1x1x1", "1 to 6 dimensions"),
        ("--torus 4096x4096x2", "too many nodes"),
        ("-n 16000000", "too many nodes"),
        ("-n 99999999999", "too many nodes"),
        ("-n 0", "at least one node"),
        ("-n 2 --torus 2", "cannot be used with"),
        ("--memory 1K", "too little memory"),
        ("--memory lots", "expected a size"),
        ("--timeout 0", "more than zero"),
        ("--sbi", behind_firmware),
        misplaced,
    ] {
        Finished::run(&mut programs.fixture(options, &["shape"]))?.expect(2, &[cause])?;
    }
    Ok(())
}

fn bad_files_name_their_cause(programs: &Programs) -> Result<()> {
    const MACHINE: usize = 18;
    const MIPS: u8 = 8;
    let directory = tempfile::tempdir()?;
    let mut foreign = fs::read(&programs.fixture)?;
    fs::write(directory.path().join("cut"), &foreign[..100])?;
    foreign[MACHINE] = MIPS;
    fs::write(directory.path().join("foreign"), foreign)?;
    fs::write(directory.path().join("text"), "echo\n")?;
    fs::write(directory.path().join("empty"), "")?;
    for (name, cause) in [
        ("missing", "No such file"),
        (".", "is not a regular file"),
        ("text", "not an ELF file"),
        ("empty", "not an ELF file"),
        ("cut", "damaged"),
        ("foreign", "its architecture is Mips"),
    ] {
        let path = directory.path().join(name);
        let run = Finished::run(&mut programs.command("", &path, &["shape"]))?;
        run.expect(2, &[cause, &path.to_string_lossy()])?;
    }
    Ok(())
}

fn a_missing_emulator_is_named(programs: &Programs) -> Result<()> {
    let empty = tempfile::tempdir()?;
    let places = ["PATH", "XDG_DATA_HOME"].map(|name| (name, empty.path()));
    let run = Finished::run(programs.fixture("", &["shape"]).envs(places))?;
    run.expect(2, &["qemu-system-", "is not installed"])
}

/// `false` stands in for QEMU.
fn an_emulator_that_xtask_has_unpacked_is_found(programs: &Programs) -> Result<()> {
    let home = tempfile::tempdir()?;
    let bin = home.path().join(".local/share/kernel-rma/qemu/bin");
    fs::create_dir_all(&bin)?;
    for name in ["riscv64", "riscv32", "aarch64", "arm", "x86_64"] {
        std::os::unix::fs::symlink("/bin/false", bin.join(format!("qemu-system-{name}")))?;
    }
    let mut command = programs.fixture("", &["shape"]);
    command.env_clear().envs(["PATH", "HOME"].map(|name| (name, home.path())));
    Finished::run(&mut command)?.expect(1, &["node 0 failed (exit status: 1)"])
}

fn arguments_that_do_not_fit_are_refused(programs: &Programs) -> Result<()> {
    let run = Finished::run(&mut programs.fixture("", &["echo", &"x".repeat(70_000)]))?;
    run.expect(2, &["the arguments are too long"])
}

fn the_least_memory_that_is_asked_for_works(programs: &Programs) -> Result<()> {
    let refusal = Finished::run(&mut programs.fixture("--memory 1M", &["shape"]))?;
    refusal.expect(2, &["too little memory", "try --memory "])?;
    let least = refusal.stderr.split(' ').skip_while(|&word| word != "--memory").nth(1);
    let options = format!("-n 2 --memory {}", least.unwrap_or_default());
    Finished::run(&mut programs.fixture(&options, &["ring", "1"]))?.expect(0, &["got 1 packets"])
}

fn more_memory_works_unless_the_board_lacks_it(programs: &Programs) -> Result<()> {
    if let Some(most) = [("riscv32", 2047), ("x86_64", 3070)]
        .iter()
        .find(|it| it.0 == programs.target)
        .map(|it| it.1)
    {
        let run = |mebibytes| {
            let options = format!("-n 2 --memory {mebibytes}M");
            Finished::run(&mut programs.fixture(&options, &["ring", "1"]))
        };
        run(most)?.expect(0, &["got 1 packets"])?;
        run(most + 1)?.expect(2, &[format!("has at most --memory {most}M")])?;
    }
    let run = Finished::run(&mut programs.fixture("--memory 17M", &["shape"]))?;
    match programs.target {
        "cortex-m" => run.expect(2, &["too much memory: a cortex-m node has at most --memory 16M"]),
        _ => run.expect(0, &["rank 0 of 1"]),
    }
}

fn arenas_lie_at_different_addresses(programs: &Programs) -> Result<()> {
    let run = Finished::run(&mut programs.fixture("-n 2", &["address"]))?;
    run.expect(0, &["[0] 0x", "[1] 0x"])?;
    let addresses: Vec<_> = run.stdout.lines().map(|line| &line["[0] ".len()..]).collect();
    ensure!(addresses[0] != addresses[1], "{}", run.transcript);
    Ok(())
}

fn a_program_runs_alone_as_one_rank(programs: &Programs) -> Result<()> {
    Finished::run(Command::new(&programs.fixture).arg("shape"))?.expect(0, &["rank 0 of 1\n"])
}

fn a_seed_decides_the_schedule(programs: &Programs) -> Result<()> {
    let output = |seed: u64| -> Result<String> {
        let run =
            Finished::run(&mut programs.fixture(&format!("-n 16 --seed {seed}"), &["ring", "9"]))?;
        run.expect(0, &["got 9 packets"])?;
        Ok(run.stdout)
    };
    let first = output(1)?;
    ensure!(first == output(1)?, "one seed gave two schedules");
    ensure!(first != output(2)?, "two seeds gave the same schedule");
    Ok(())
}
