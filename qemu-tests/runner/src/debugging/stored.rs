//! The files in `qemu-tests/stored`, which an earlier release wrote, still open whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kernel_rma_board::{Architecture, Controller, Coordinates, Description, Timer, Uart};
use serde_json::Value;

use super::{Debuggers, QEMU};
use crate::Kind;
use crate::job::Finished;
use crate::launcher::tests;

tests! {
    a_stored_fault_plan_keeps_its_faults: &[Kind::Sim],
    a_stored_board_description_keeps_its_values: &[Kind::Sim],
    a_stored_dump_gives_the_same_report: QEMU,
    a_new_trace_has_every_field_of_a_stored_one: QEMU,
}

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../stored").join(name)
}

fn a_stored_fault_plan_keeps_its_faults(debuggers: &Debuggers) -> Result<()> {
    let mut job =
        debuggers.programs.fixture("--torus 2x2 --fault-plan plan.faults", &["ring", "20"]);
    // The death fails the job, which then spells its plan out.
    let plan = "reorder-queues 40us; corrupt 0.5%; stall 1 for 1ms after 1 packets; \
        kill 3 after 2 packets";
    let run = Finished::run(job.current_dir(stored("")))?;
    run.expect(1, &["node 1 stalls for 1ms", "node 3 dies", plan])
}

fn a_stored_board_description_keeps_its_values(_: &Debuggers) -> Result<()> {
    let board = Description::read(&stored("board.toml"))?;
    ensure!((board.architecture, board.clock) == (Architecture::Riscv64, 10_000_000));
    ensure!((board.ram, board.stack) == (0x8140_0000..0x82c0_0000, Some(256 << 10)));
    ensure!((board.registers, board.wait) == (0x8030_0000, Duration::from_secs(30)));
    ensure!(board.topology.lengths() == [2, 2]);
    ensure!(matches!(board.coordinates, Coordinates::Straps(it) if it.address == 0x8400_0004));
    ensure!(board.hardware.is_none() && board.banks.len() == 1);

    let Description { banks, hardware, .. } = Description::read(&stored("board-2.toml"))?;
    ensure!(
        banks
            .into_iter()
            .map(|bank| bank.addresses)
            .eq([0x8000_0000..0x8040_0000, 0x8200_0000..0x8380_0000])
    );
    let it = hardware.context("version 2 describes the hardware")?;
    ensure!((it.cores.ids, it.unit_interrupt, it.coherent) == (vec![1, 2], 36, true));
    ensure!((it.console.uart, it.console.address) == (Uart::Sifive, 0x1001_0000));
    ensure!(it.timer == Timer::Clint { address: 0x200_0000 });
    ensure!(it.controller == Controller::Plic { address: 0xc00_0000, contexts: vec![1, 3] });
    Ok(())
}

fn a_stored_dump_gives_the_same_report(debuggers: &Debuggers) -> Result<()> {
    let report =
        debuggers.probe("inspect", &stored("node.elf"), &[&"--dump", &stored("node.dump")])?;
    report.expect(0, &fs::read_to_string(stored("node.report"))?.lines().collect::<Vec<_>>())
}

/// Perfetto and users' scripts read traces, and the project does not. So the format may only gain.
fn a_new_trace_has_every_field_of_a_stored_one(debuggers: &Debuggers) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let Debuggers { programs, .. } = debuggers;
    let (faults, options) = ("stall 1 for 1ms after 1 packets", "-n 2 --timeout 120 --trace trace");
    let mut job = programs.faulty(faults, options, &programs.fixture, &["ring", "2"]);
    Finished::run(job.current_dir(&directory))?.expect(0, &["rma-run: ok"])?;

    let read = |path| anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(path)?)?);
    let (old, new) = (read(stored("trace.json"))?, read(directory.path().join("trace"))?);
    ensure!(old["otherData"]["version"] == new["otherData"]["version"]);
    let lost = &fields(&old, "") - &fields(&new, "");
    ensure!(lost.is_empty(), "a trace no longer has {lost:?}");
    Ok(())
}

/// The path of every field under `value`. An event's path has its category and phase.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    let event = |event: &Value| fields(event, &format!("{path}[{} {}]", event["cat"], event["ph"]));
    match value {
        Value::Array(events) => events.iter().flat_map(event).collect(),
        Value::Object(object) => {
            object.iter().flat_map(|(key, field)| fields(field, &format!("{path}.{key}"))).collect()
        }
        _ => [path.into()].into(),
    }
}
