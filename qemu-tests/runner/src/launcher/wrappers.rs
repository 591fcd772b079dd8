//! Scripts as programs, and command lines that were written for `mpiexec`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use rustix::process::Signal;

use super::{HOST, Session, tests};
use crate::job::Finished;
use crate::{Kind, Programs};

tests! {
    a_script_can_start_the_program: &[Kind::Host, Kind::Sim],
    a_script_that_cannot_run_names_the_cause: HOST,
    what_a_script_starts_dies_with_a_killed_launcher: HOST,
    options_of_mpiexec_do_what_they_say: HOST,
    other_options_of_mpiexec_are_refused: HOST,
}

/// Runs a script with this text, as a program that has these permissions.
fn run_script(programs: &Programs, text: &str, mode: &str) -> Result<Finished> {
    let directory = tempfile::tempdir()?;
    let [draft, script] = ["draft", "a script"].map(|name| directory.path().join(name));
    fs::write(&draft, text)?;
    // A file that this process has written may still be open in another thread's child, and so busy.
    ensure!(Command::new("install").args(["-m", mode]).args([&draft, &script]).status()?.success());
    Finished::run(&mut programs.command("-n 2 --timeout 120", &script, &[&programs.fixture]))
}

fn a_script_can_start_the_program(programs: &Programs) -> Result<()> {
    run_script(programs, "#!/bin/sh\n\"$1\" ring 3 && echo after\n", "755")?
        .expect(0, &["[0] got 3 packets", "[1] got 3 packets", "after", ", 6 packets"])
}

fn a_script_that_cannot_run_names_the_cause(programs: &Programs) -> Result<()> {
    run_script(programs, "#!/bin/sh\n", "644")?.expect(2, &["Permission denied"])?;
    run_script(programs, "#!/bin/sh\r\n", "755")?
        .expect(2, &[r##""#!/bin/sh\r", names no interpreter"##])
}

fn what_a_script_starts_dies_with_a_killed_launcher(programs: &Programs) -> Result<()> {
    let mut session = Session::start(programs.shell("-n 2", r#""$0" sleep; true"#))?;
    session.await_lines(2)?;
    ensure!(session.nodes()?.len() == 4, "the shells have not started the programs as children");
    session.signal(Signal::KILL)?;
    session.finish().map(drop)
}

fn options_of_mpiexec_do_what_they_say(programs: &Programs) -> Result<()> {
    for (options, printed) in [
        ("-host localhost", "0 \n"),
        ("-hosts localhost -np 2", "0 \n1 \n"),
        ("--host localhost:2,127.0.0.1", "0 \n1 \n2 \n"),
        ("--oversubscribe --allow-run-as-root --np=2", "0 \n1 \n"),
        ("-qn2 -genv A 1", "0 1\n1 1\n"),
        ("-env A -n", "0 -n\n"),
        ("-xA=b=c -prepend-rank -l", "[0] 0 b=c\n"),
    ] {
        let mut command = programs.shell(options, r#"echo "$KERNEL_RMA_RANK $A""#);
        let run = Finished::run(command.env_remove("A"))?;
        let mut lines: Vec<_> = run.stdout.split_inclusive('\n').collect();
        lines.sort_unstable();
        ensure!(lines.concat() == printed, "expected {printed:?} from {}", run.transcript);
    }
    Finished::run(&mut programs.shell("-wdir /proc", "pwd"))?.expect(0, &["/proc\n"])?;
    let mut literal = programs.unlabelled("--", "echo".as_ref(), &["a", ":", "-n", "1", "b"]);
    Finished::run(&mut literal)?.expect(0, &["a : -n 1 b\n"])
}

fn other_options_of_mpiexec_are_refused(programs: &Programs) -> Result<()> {
    for (options, cause) in [
        ("-host elsewhere", "\"elsewhere\" is not this machine"),
        ("-hosts localhost,elsewhere", "\"elsewhere\" is not this machine"),
        ("-hostfile hosts", "there is no option -hostfile"),
        ("-f hosts", "there is no option -f"),
        ("-npernode 2", "there is no option -npernode"),
        ("-bind-to core", "there is no option -bind-to"),
        ("--map-by core", "unexpected argument '--map-by'"),
        ("-wdir /no/such", "--wdir /no/such is not a directory"),
        ("-n 1 true : -n 1", "`:` would start a second program"),
    ] {
        let run = Finished::run(&mut programs.shell(options, "echo ran"))?;
        run.expect(2, &[cause])?;
        ensure!(run.stdout.is_empty(), "{}", run.transcript);
    }
    Ok(())
}
