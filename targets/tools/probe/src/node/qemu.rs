//! A node under QEMU, through the socket that `rma-run` gives its gdb stub.
//!
//! The stub takes commands only while the node is halted, so an access to a running node halts it
//! for a moment, as a probe does with a core that has no other way to memory.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernel_rma_board::Cores;
use probe_rs::MemoryInterface;

use super::remote::Remote;
use super::{Cpu, Live, Node, THUMB};
use crate::image::Architecture;
use crate::memory::{Bytes, Interface, number};

/// The most bytes of one access. In hexadecimal they fill the stub's packets of 4,096 characters,
/// less a write's address.
const READ: usize = 2048;
const WRITE: usize = 2000;
/// gdb's number for a Cortex-M's program status.
const XPSR: u8 = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It has not run yet: `rma-run --gdb` holds it.
    Held,
    Running,
    Halted,
}

pub(crate) struct Qemu {
    remote: Remote,
    architecture: Architecture,
    /// The stub's names for the cores.
    threads: Vec<String>,
    state: State,
}

impl Qemu {
    pub(crate) fn attach(socket: &Path, architecture: Architecture) -> Result<Self> {
        let attach = || {
            let mut remote = Remote::connect(socket)?;
            let held = monitor(&mut remote, "info status")?.contains("prelaunch");
            let state = if held { State::Held } else { State::Halted };
            let mut node = Self { remote, architecture, threads: Vec::new(), state };
            let known = node.identify();
            // Connecting has halted it.
            node.resume().and(known).map(|()| node)
        };
        attach().with_context(|| format!("cannot attach to the node at {}", socket.display()))
    }

    fn identify(&mut self) -> Result<()> {
        // Until it has been asked for this, the stub gives no single register.
        let description = self.remote.ask("qXfer:features:read:target.xml:0,800")?;
        let expected = match self.architecture {
            Architecture::Riscv32 => "riscv:rv32",
            Architecture::Riscv64 => "riscv:rv64",
            Architecture::Aarch64 => "aarch64",
            Architecture::CortexM => "arm",
            Architecture::X86_64 => "i386:x86-64",
        };
        let found = description.split_once("<architecture>").and_then(|(_, s)| s.split_once('<'));
        let found = found.map_or("unknown", |(name, _)| name);
        ensure!(found == expected, "its architecture is {found}, and the image's is {expected}");

        let mut answer = self.remote.ask("qfThreadInfo")?;
        while let Some(threads) = answer.strip_prefix('m') {
            self.threads.extend(threads.split(',').map(String::from));
            answer = self.remote.ask("qsThreadInfo")?;
        }
        self.each_core(|_| Ok(())).map(drop)
    }

    /// gdb's numbers for the program counter, the link register and the stack pointer.
    fn numbers(&self) -> [u8; 3] {
        match self.architecture {
            Architecture::Riscv32 | Architecture::Riscv64 => [32, 1, 2],
            Architecture::Aarch64 => [32, 30, 31],
            Architecture::CortexM => [15, 14, 13],
            // It has no link register, and the frame pointer stands in its place.
            Architecture::X86_64 => [16, 6, 7],
        }
    }

    /// Selects each core in turn. The first is left selected, since memory is seen through it.
    fn each_core<T>(&mut self, mut visit: impl FnMut(&mut Remote) -> Result<T>) -> Result<Vec<T>> {
        let visits = self.threads.iter().rev().map(|thread| {
            self.remote.order(&format!("Hg{thread}")).and_then(|()| visit(&mut self.remote))
        });
        let mut results = visits.collect::<Result<Vec<T>>>()?;
        results.reverse();
        Ok(results)
    }

    fn pause(&mut self) -> Result<bool> {
        let runs = self.state == State::Running;
        if runs {
            self.remote.halt()?;
            self.state = State::Halted;
        }
        Ok(runs)
    }

    fn paused(&mut self, access: impl FnOnce(&mut Remote) -> Result<()>) -> Result<()> {
        let ran = self.pause()?;
        let outcome = access(&mut self.remote);
        if ran { outcome.and(self.resume()) } else { outcome }
    }
}

/// What QEMU's monitor prints for `command`.
fn monitor(remote: &mut Remote, command: &str) -> Result<String> {
    let (mut answer, mut text) = (remote.ask(&format!("qRcmd,{}", hex::encode(command)))?, vec![]);
    while answer != "OK" {
        let piece = answer.strip_prefix('O').and_then(|digits| hex::decode(digits).ok());
        text.extend(piece.context("it is not QEMU's gdb stub")?);
        answer = remote.answer()?;
    }
    Ok(String::from_utf8_lossy(&text).into())
}

impl Bytes for Qemu {
    fn get(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.paused(|remote| {
            bytes.chunks_mut(READ).enumerate().try_for_each(|(index, piece)| {
                let at = address.wrapping_add((index * READ) as u64);
                let answer = remote.ask(&format!("m{at:x},{:x}", piece.len()))?;
                hex::decode_to_slice(answer, piece).ok().context("the node has no such memory")
            })
        })
    }

    fn set(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.paused(|remote| {
            bytes.chunks(WRITE).enumerate().try_for_each(|(index, piece)| {
                let at = address.wrapping_add((index * WRITE) as u64);
                remote.order(&format!("M{at:x},{:x}:{}", piece.len(), hex::encode(piece)))
            })
        })
    }
}

impl Node for Qemu {
    fn memory(&mut self) -> Result<Box<dyn MemoryInterface + '_>> {
        Ok(Box::new(Interface(self)))
    }

    fn halt(&mut self) -> Result<Vec<Cpu>> {
        self.pause()?;
        let [pc, link, stack] = self.numbers();
        let mut cpus = self.each_core(|remote| {
            let mut read = |register: u8| {
                let bytes = hex::decode(remote.ask(&format!("p{register:x}"))?);
                anyhow::Ok(number(&bytes.ok().context("QEMU gave no register")?))
            };
            Ok(Cpu { pc: read(pc)?, link: read(link)?, stack: read(stack)? })
        })?;
        if self.architecture == Architecture::X86_64 {
            for Cpu { link, .. } in &mut cpus {
                // A frame holds the return address. A core that has not started has no frame.
                let mut word = [0; 8];
                let found = *link != 0 && self.get(link.wrapping_add(8), &mut word).is_ok();
                *link = if found { number(&word) } else { 0 };
            }
        }
        Ok(cpus)
    }

    fn resume(&mut self) -> Result<()> {
        if self.state == State::Halted {
            self.remote.resume()?;
            self.state = State::Running;
        }
        Ok(())
    }
}

impl Live for Qemu {
    /// A reset would end QEMU, and the model of the unit has none.
    fn reset(&mut self) -> Result<()> {
        ensure!(self.state == State::Held, "the node has run already: hold it with rma-run --gdb");
        Ok(())
    }

    /// QEMU runs all cores or none, and the image parks those that it does not expect.
    fn start(&mut self, entry: u64, _: Option<&Cores>) -> Result<()> {
        let ([pc, ..], architecture) = (self.numbers(), self.architecture);
        self.state = State::Halted;
        if architecture == Architecture::X86_64 {
            // It is in real mode, and its firmware has yet to go to the entry point.
            return self.resume();
        }
        self.each_core(|remote| {
            let mut write = |register: u8, value: u64| {
                let digits = hex::encode(&value.to_le_bytes()[..architecture.pointer_bytes()]);
                remote.order(&format!("P{register:x}={digits}"))
            };
            if architecture == Architecture::CortexM {
                write(XPSR, THUMB)?;
            }
            write(pc, entry & !1)
        })?;
        self.resume()
    }
}
