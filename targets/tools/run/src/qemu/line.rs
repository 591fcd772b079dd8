//! The unit's own interrupt line, on a described board.
//!
//! QEMU's `qtest` protocol can set any input of a device while the guest runs. So the launcher drives
//! the input of the interrupt controller that the description names, as the unit would.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use kernel_rma_board::{Controller, Hardware};
use serde_json::Value;

use crate::child;

/// An input of an interrupt controller.
pub(super) struct Pin {
    /// The controller's path among QEMU's objects.
    controller: String,
    number: u32,
}

impl Pin {
    /// `machine` starts the QEMU that nodes will have.
    pub(super) fn find(hardware: &Hardware, machine: Command) -> Result<Self> {
        let number = hardware.unit_interrupt;
        let (controller, number) = match hardware.controller {
            Controller::Nvic => ("armv7m".into(), number),
            Controller::IoApic { .. } => ("ioapic".into(), number),
            Controller::Plic { .. } => (unnamed_device(machine, "riscv.sifive.plic")?, number),
            // A GIC's inputs start at its first shared interrupt.
            Controller::GicV2 { .. } => (unnamed_device(machine, "arm_gic")?, number - 32),
            _ => (unnamed_device(machine, "arm-gicv3")?, number - 32),
        };
        Ok(Self { controller, number })
    }

    /// Gives the QEMU that `command` starts a line to this pin.
    pub(super) fn connect(&self, command: &mut Command) -> io::Result<Line> {
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let descriptor = child::pass_descriptor(command, far_end.into());
        command.args(["-chardev", &format!("socket,id=line,fd={descriptor}")]);
        command.args(["-object", "qtest,id=line-driver,chardev=line,log=none"]);
        let order = format!("set_irq_in {} unnamed-gpio-in {}", self.controller, self.number);
        Ok(Line { socket, order, is_high: Cell::new(false) })
    }
}

/// The path of the device of this type. It has a number, which differs between versions of QEMU.
fn unnamed_device(mut machine: Command, kind: &str) -> Result<String> {
    const FOLDER: &str = "/machine/unattached";
    let questions = format!(
        r#"{{"execute": "qmp_capabilities"}}
        {{"execute": "qom-list", "arguments": {{"path": "{FOLDER}"}}}}
        {{"execute": "quit"}}
        "#
    );
    // The writing end stays open, since QEMU drops the questions of a client that has gone.
    let (input, mut asker) = io::pipe()?;
    asker.write_all(questions.as_bytes())?;
    let output = machine.args(["-S", "-qmp", "stdio"]).stdin(input).stderr(Stdio::piped()).output();
    let output = output.with_context(|| format!("cannot start {:?}", machine.get_program()))?;
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let lists =
        answers.map_while(Result::ok).filter_map(|answer| answer["return"].as_array().cloned());
    let device = lists.flatten().find(|device| device["type"] == format!("child<{kind}>"));
    let path = device.and_then(|device| Some(format!("{FOLDER}/{}", device["name"].as_str()?)));
    path.with_context(|| {
        let said = String::from_utf8_lossy(&output.stderr);
        format!("QEMU shows no {kind} for the unit's interrupt: {}", said.trim())
    })
}

pub(super) struct Line {
    socket: UnixStream,
    /// The command, without its level.
    order: String,
    is_high: Cell<bool>,
}

impl Line {
    pub(super) fn is_high(&self) -> bool {
        self.is_high.get()
    }

    /// Raising it again tells QEMU's PLIC, which forgets a level once that is claimed.
    pub(super) fn set(&self, high: bool) {
        // Each answer is just `OK`. A closed socket belongs to a node that has ended.
        while (&self.socket).read(&mut [0; 256]).is_ok_and(|count| count > 0) {}
        let _ = (&self.socket).write(format!("{} {}\n", self.order, u8::from(high)).as_bytes());
        self.is_high.set(high);
    }
}
