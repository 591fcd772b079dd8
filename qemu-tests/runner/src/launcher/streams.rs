//! Standard input and output, between the launcher and the nodes.

use std::fs::{self, File};
use std::io::{self, Read, Write};

use anyhow::{Result, ensure};
use rustix::pty::{self, OpenptFlags};

use super::{ALL, HOST, Session, tests};
use crate::Programs;
use crate::job::{Finished, binary_data};

tests! {
    node_0_alone_gets_the_input: ALL,
    input_that_cannot_be_read_fails_the_job: ALL,
    a_pipe_gets_no_labels_and_no_line_of_the_launchers: ALL,
    a_terminal_gets_labels_and_gives_input: ALL,
    output_that_cannot_be_written_fails_the_job: ALL,
    binary_data_passes_byte_for_byte: HOST,
    lines_that_are_written_in_pieces_stay_whole: HOST,
    a_partial_line_appears_at_once: HOST,
}

fn summary(rank: u32, input: &[u8]) -> String {
    let sum = input.iter().fold(0u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    format!("node {rank} read {} bytes with the sum {sum}", input.len())
}

fn node_0_alone_gets_the_input(programs: &Programs) -> Result<()> {
    let (input, directory) = (binary_data(1_000_003), tempfile::tempdir()?);
    let expected = [summary(0, &input), summary(1, b"")];
    let mut command = programs.fixture("-n 2", &["input"]);
    Finished::run_on(&mut command, &input)?.expect(0, &expected)?;
    let path = directory.path().join("input");
    fs::write(&path, input)?;
    Finished::run(command.stdin(File::open(path)?))?.expect(0, &expected)
}

fn input_that_cannot_be_read_fails_the_job(programs: &Programs) -> Result<()> {
    let run = Finished::run(programs.fixture("", &["input"]).stdin(File::open("/")?))?;
    match programs.kind {
        crate::Kind::Qemu => run.expect(2, &["cannot read standard input: Is a directory"]),
        _ => run.expect(1, &["standard input cannot be read"]),
    }
}

fn a_pipe_gets_no_labels_and_no_line_of_the_launchers(programs: &Programs) -> Result<()> {
    let mut command = programs.unlabelled("-n 3 --timeout 120", &programs.fixture, &["ring", "2"]);
    let run = Finished::run(&mut command)?;
    ensure!(run.stdout == "got 2 packets\n".repeat(3), "{}", run.transcript);
    run.expect(0, &["rma-run: ok: 3 nodes"])
}

fn a_terminal_gets_labels_and_gives_input(programs: &Programs) -> Result<()> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(pty::openpt(flags)?);
    pty::unlockpt(&keyboard)?;
    let terminal = pty::ioctl_tiocgptpeer(&keyboard, flags)?;
    // Ctrl-D ends the input.
    keyboard.write_all(b"typed\n\x04\x04")?;
    let mut command = programs.unlabelled("-n 2 --timeout 120", &programs.fixture, &["input"]);
    Finished::run(command.stdin(terminal.try_clone()?).stdout(terminal))?.expect(0, &["ok"])?;
    drop(command);
    // A terminal that nobody has open any more ends with an error.
    let mut screen = String::new();
    let _ = keyboard.read_to_string(&mut screen);
    for line in [format!("[0] {}", summary(0, b"typed\n")), format!("[1] {}", summary(1, b""))] {
        ensure!(screen.contains(&line), "expected {line:?} in {screen:?}");
    }
    Ok(())
}

fn output_that_cannot_be_written_fails_the_job(programs: &Programs) -> Result<()> {
    let full = File::options().write(true).open("/dev/full")?;
    Finished::run(programs.fixture("", &["shape"]).stdout(full))?
        .expect(2, &["cannot write the job's output: No space left"])
}

fn binary_data_passes_byte_for_byte(programs: &Programs) -> Result<()> {
    // More than the launcher buffers, and with no newline at its end.
    let input = binary_data(6_000_001);
    let run = Finished::run_on(&mut programs.shell("-n 3", "cat"), &input)?;
    ensure!(run.bytes == input, "{} bytes differ from the input: {}", run.bytes.len(), run.stderr);
    run.expect(0, &["rma-run: ok"])
}

/// `seq` writes blocks of a few KiB, which end in the middle of lines.
fn lines_that_are_written_in_pieces_stay_whole(programs: &Programs) -> Result<()> {
    // On a busy machine, a node can take longer over the rest of a line than the launcher waits.
    crate::job::with_growing_timeouts(|_| {
        let run = Finished::run(&mut programs.shell("-n 3", "exec seq 100001 120000"))?;
        let whole = run.stdout.lines().filter(|line| line.len() == 6).count();
        ensure!(whole == 60_000, "only {whole} lines are whole: {}", run.stderr);
        Ok(())
    })
}

fn a_partial_line_appears_at_once(programs: &Programs) -> Result<()> {
    for (options, prompt) in [("", "name? "), ("--label", "[0] name? ")] {
        let (input, mut answer) = io::pipe()?;
        let mut command = programs.shell(options, r#"printf 'name? '; read name; echo "$name!""#);
        command.stdin(input);
        let mut session = Session::start(command)?;
        session.await_text(prompt)?;
        answer.write_all(b"you\n")?;
        session.await_text("you!\n")?;
        session.finish()?.expect(0, &["ok"])?;
    }
    Ok(())
}
