//! The runs of `runtime/launched.c` that need input or a signal from outside.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::Build;
use crate::Programs;
use crate::job::{Finished, binary_data};
use crate::launcher::Session;

/// The test's name among the C tests.
pub(super) const TEST: &str = "runtime::launched";
const OPTIONS: &str = "-n 2 --timeout 120 --grace 100";

type Test = fn(&Programs, &Path) -> Result<()>;

pub(super) fn trials(programs: &Programs, build: &Build) -> [Trial; 3] {
    let tests: [(&str, Test); 3] = [
        ("input_is_copied_byte_for_byte", input_is_copied_byte_for_byte),
        ("a_prompt_appears_before_its_answer", a_prompt_appears_before_its_answer),
        ("signals_reach_their_handlers", signals_reach_their_handlers),
    ];
    tests.map(|(name, test)| {
        if matches!(programs.target, "blackhole" | "sim") && name == "signals_reach_their_handlers"
        {
            return programs.ignored(&format!("c::{TEST}::{name}"), "any signal ends the job");
        }
        let build = build.clone();
        programs.trial(&format!("c::{TEST}::{name}"), move |programs| {
            test(programs, (**build).as_ref().map_err(|error| anyhow!("{error:#}"))?)
        })
    })
}

fn input_is_copied_byte_for_byte(programs: &Programs, program: &Path) -> Result<()> {
    let input = binary_data(70_001);
    for mode in ["copy", "descriptors"] {
        let run = Finished::run_on(&mut programs.unlabelled(OPTIONS, program, &[mode]), &input)?;
        let (length, errors) = (run.bytes.len(), &run.stderr);
        ensure!(run.bytes == input, "{mode}: {length} bytes differ from the input: {errors}");
        run.expect(0, &["copied\ncopied\n"])?;
    }
    Ok(())
}

fn a_prompt_appears_before_its_answer(programs: &Programs, program: &Path) -> Result<()> {
    let (input, mut answer) = io::pipe()?;
    let mut command = programs.unlabelled(OPTIONS, program, &["prompt"]);
    command.stdin(input);
    let mut session = Session::start(command)?;
    session.await_text("number? ")?;
    answer.write_all(b"21\n")?;
    session.await_text("42\n")?;
    session.finish()?.expect(0, &["ok"])
}

fn signals_reach_their_handlers(programs: &Programs, program: &Path) -> Result<()> {
    let mut session = Session::start(programs.unlabelled(OPTIONS, program, &["signals"]))?;
    session.await_text("ready\nready\n")?;
    for (signal, name) in [(Signal::USR1, "USR1"), (Signal::USR2, "USR2"), (Signal::USR1, "USR1")] {
        session.signal(signal)?;
        session.await_text(&format!("{name}\n{name}\n"))?;
    }
    session.signal(Signal::TERM)?;
    session.finish()?.expect(128 + 15, &["rank 0 has saved", "rank 1 has saved"])
}
