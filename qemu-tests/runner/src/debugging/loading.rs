//! `rma-probe run` and `log`: loading an image, and its log over RTT.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::elf::{EM_MIPS, FileHeader32};
use object::{LittleEndian, Object, ObjectSection};

use super::crashes::{expect_the_panic, expect_the_trap};
use super::{Debuggers, QEMU};
use crate::job::Finished;
use crate::launcher::tests;

tests! {
    a_loaded_image_runs_and_its_log_is_whole_and_in_order: QEMU,
    the_probe_locates_a_panic: QEMU,
    the_probe_locates_a_trap: QEMU,
    an_image_without_rtt_is_started: QEMU,
    the_probe_refuses_bad_input: QEMU,
}

/// Holds a node whose RAM has no code or data, and has the probe run the patient on it. Gives what
/// the probe did, and what the launcher saw.
fn load(debuggers: &Debuggers, argument: &str) -> Result<[Finished; 2]> {
    let (whole, directory) = (fs::read(&debuggers.patient)?, tempfile::tempdir()?);
    let (elf, mut blank) = (object::File::parse(&*whole)?, whole.clone());
    for name in [".text", ".rodata", ".data"] {
        let range = elf.section_by_name(name).and_then(|section| section.file_range());
        let (start, len) = range.with_context(|| format!("the patient has no {name}"))?;
        blank[start as usize..][..len as usize].fill(0);
    }
    let path = directory.path().join("blank");
    fs::write(&path, blank)?;

    let mut session = debuggers.job("--gdb 0", &path, argument)?;
    session.await_hold()?;
    let probe = debuggers.probe("run", &debuggers.patient, &[&"--qemu", &session.socket(0)])?;
    ensure!(probe.stderr.contains("the node exited"), "the node did not end: {}", probe.transcript);
    Ok([probe, session.finish()?])
}

fn a_loaded_image_runs_and_its_log_is_whole_and_in_order(debuggers: &Debuggers) -> Result<()> {
    let [probe, launcher] = load(debuggers, "log")?;
    let line = |n: u32| {
        format!("{} {n}\n", if n < 400 || n.is_multiple_of(100) { "text" } else { "frame" })
    };
    let expected: String = (0..1000).map(line).chain(["error: as asked\n".into()]).collect();
    ensure!(probe.stdout == expected, "the log is not what the node wrote: {}", probe.transcript);
    probe.expect(1, &["the node exited with status 1"])?;
    launcher.expect(1, &["[0] text 900\n[0] frame 901\n"])
}

fn the_probe_locates_a_panic(debuggers: &Debuggers) -> Result<()> {
    expect_the_panic(&load(debuggers, "unwrap")?[0])
}

fn the_probe_locates_a_trap(debuggers: &Debuggers) -> Result<()> {
    expect_the_trap(&load(debuggers, "trap")?[0])
}

fn an_image_without_rtt_is_started(debuggers: &Debuggers) -> Result<()> {
    let fixture = &debuggers.programs.fixture;
    let mut session = debuggers.job("--gdb 0", fixture, "sleep")?;
    session.await_hold()?;
    let socket = session.socket(0);
    let probe = |command, image| debuggers.probe(command, image, &[&"--qemu", &socket]);
    // Looking at a held node does not start it.
    probe("inspect", fixture)?.expect(0, &["no job yet"])?;
    probe("run", fixture)?.expect(0, &["the node has started, and the image has no log"])?;
    ensure!(session.await_line()? == "[0] sleeping", "the node did not start");
    probe("run", fixture)?.expect(2, &["the node has run already"])?;
    probe("log", fixture)?.expect(2, &["build it with the feature `rtt`"])?;
    probe("log", &debuggers.patient)?.expect(2, &["the node does not hold"])
}

fn the_probe_refuses_bad_input(debuggers: &Debuggers) -> Result<()> {
    let (patient, directory) = (&debuggers.patient, tempfile::tempdir()?);
    let (absent, cut) = (directory.path().join("absent"), directory.path().join("cut"));
    fs::write(&cut, &fs::read(patient)?[..5000])?;
    let (foreign, mut bytes) = (directory.path().join("foreign"), fs::read(patient)?);
    bytes[std::mem::offset_of!(FileHeader32<LittleEndian>, e_machine)] = EM_MIPS as u8;
    fs::write(&foreign, bytes)?;
    let images = [
        (&*absent, "No such file"),
        (directory.path(), "it is not a regular file"),
        (&cut, "the ELF file is damaged"),
        (&foreign, "which no node has"),
        (&debuggers.probe, "it is not a linked kernel"),
    ];
    for (image, cause) in images {
        debuggers.probe("run", image, &[&"--qemu", &absent])?.expect(2, &["the image", cause])?;
    }
    debuggers.probe("run", patient, &[&"--qemu", &absent])?.expect(2, &["cannot attach to"])?;
    debuggers.probe("run --chip no-such", patient, &[])?.expect(2, &["no-such"])?;
    // No vendor has the id 0, so a probe that this machine may have is left alone.
    debuggers.probe("run --probe 0:0", patient, &[])?.expect(2, &["no debug probe is attached"])?;

    let list = Finished::run(Command::new(&debuggers.probe).arg("list"))?;
    match list.stdout.is_empty() {
        true => list.expect(2, &["rma-probe: no debug probe is attached\n"]),
        false => list.expect(0, &[" -- "]),
    }
}
