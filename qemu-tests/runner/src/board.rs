//! The self-test's image, and images built from board descriptions, under QEMU.
//!
//! The simulator has the finer points of the diagnoses and of the roll call. These tests are about
//! each architecture's start-up code, clock and interrupt.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kernel_rma_board::{Architecture, Description};
use libtest_mimic::Trial;

use crate::job::{Finished, with_growing_timeouts};
use crate::{Executables, Kind, Programs};

pub(crate) const NO_ARGUMENTS: &[&str] = &[];
/// How many times too fast the hasty description says that the clock is.
const EXAGGERATION: u32 = 4;
const HASTY_WAIT: Duration = Duration::from_millis(250);

/// A test's name, its faults, the shape that it needs, and what the self-test must say.
const DEFECTS: [(&str, &str, &str, &str); 7] = [
    ("wrong_magic", "wrong-magic 0", "1", "step 1, magic and version: MAGIC reads 0x524d4154"),
    ("wrong_version", "wrong-version 0", "1", "step 1, magic and version: VERSION reads 3"),
    (
        "swapped_cables",
        "swap-cables 0 0+ 0-",
        "2",
        "step 3, links: link 0+: its cable leads to port 0+",
    ),
    ("dead_link", "dead-link 0 0+", "2m", ": no answer from node "),
    ("stuck_bit", "stuck-bit 13 high in 0 dma", "1", "step 4, DMA patterns: put of 16384 bytes"),
    ("undeclared_cache", "undeclared-cache", "1", "step 5, cache coherence: the unit misses"),
    ("lost_interrupt", "lost-interrupt 0", "1", "step 6, interrupt: the unit has used the ticket"),
];

/// What has been built for one architecture.
#[derive(Clone, Debug)]
pub struct BoardImages {
    /// The description of QEMU's board that the project ships.
    pub sample: Description,
    /// `self-test`, `roll-call` and `accumulate`, from [`patient`](Self::patient). Without the last,
    /// the tests of an example are ignored.
    pub patient: Executables,
    /// `roll-call`, from [`hasty`](Self::hasty).
    pub hasty: Executables,
    /// `self-test`, for the launcher.
    pub launched: Executables,
    /// QEMU.
    pub emulator: PathBuf,
}

/// `text`, with another value in the line of each key.
fn replace(text: &str, values: &[(&str, String)]) -> Result<String> {
    values.iter().try_fold(text.to_owned(), |text, (key, value)| {
        let old = text.lines().find(|line| line.starts_with(&format!("{key} = ")));
        let old = old.with_context(|| format!("no key {key}"))?;
        Ok(text.replace(&format!("\n{old}\n"), &format!("\n{key} = {value}\n")))
    })
}

/// One core, caches that the unit does not see, and other kinds of device.
fn other_hardware(architecture: Architecture) -> Vec<(&'static str, String)> {
    let own: &[_] = match architecture {
        Architecture::Aarch64 => &[
            ("console", "{ kind = 'pl011', address = 0x900_0000, clock = '24 MHz' }"),
            ("interrupts", "{ kind = 'gic-v2', address = 0x800_0000, cpu-interface = 0x801_0000 }"),
        ],
        Architecture::CortexM => &[(
            "timer",
            "{ kind = 'cmsdk', address = 0x4000_0000, interrupt = 8, counters = 0x4002_8000 }",
        )],
        Architecture::Riscv32 => &[
            (
                "console",
                "{ kind = 'polled', address = 0x1000_0000, status = 0x1000_0005, ready = 0x20, width = 1 }",
            ),
            ("interrupts", "{ kind = 'plic', address = 0xc00_0000, contexts = [0] }"),
            // Spare RAM takes the writes, since `virt` has no such cache.
            ("finisher", "0x10_0000\ncache = { kind = 'sifive-ccache', address = 0x8050_0000 }"),
        ],
        _ => &[],
    };
    let all = [("cores", "1"), ("coherent", "false")].iter().chain(own);
    all.map(|&(key, value)| (key, value.into())).collect()
}

impl BoardImages {
    /// The sample, with a deadline that no busy machine reaches.
    pub fn patient(sample: &str) -> Result<String> {
        replace(sample, &[("wait", "'10 min'".into())])
    }

    /// The sample for node 0 of three alone, with a short deadline, a wrong clock and arguments. It
    /// also has the hardware that no sample has, and on riscv64 it is of version 1.
    pub fn hasty(sample: &str) -> Result<String> {
        let Description { architecture, clock, .. } = sample.parse()?;
        let sample = &match architecture {
            Architecture::Riscv64 => include_str!("../../stored/board.toml").into(),
            _ => replace(sample, &other_hardware(architecture))?,
        };
        let clock = clock * EXAGGERATION;
        let values = [
            ("clock", format!("{clock}\narguments = ['', '\"); {{}} \\n $(é)']")),
            ("shape", "'3'".into()),
            ("coordinates", "[0]".into()),
            ("wait", format!("'{} ms'", HASTY_WAIT.as_millis())),
        ];
        replace(sample, &values)
    }

    /// The tests, which are named `TARGET::board::CASE`.
    pub fn trials(self, target: &'static str, launcher: PathBuf) -> Vec<Trial> {
        type Test = fn(&BoardImages, &Programs) -> Result<()>;
        macro_rules! named {
            ($($test:ident),*) => { [$((stringify!($test), Self::$test as Test)),*] };
        }
        let tests = named![
            one_board_passes_the_self_test_alone,
            a_board_with_a_declared_cache_passes_the_self_test,
            described_boards_pass_the_self_test,
            an_example_runs_on_described_boards_with_a_cache,
            the_self_test_finds_a_cache_that_the_description_denies,
            with_no_launcher_and_no_unit_the_self_test_says_so,
            boards_in_another_memory_map_wait_for_the_slowest,
            an_example_runs_on_boards_that_start_in_turn,
            absent_boards_are_named_at_the_deadline_of_the_described_clock,
            a_board_in_the_wrong_machine_says_so,
            the_launcher_refuses_what_a_described_image_would_ignore
        ];
        let programs = Programs::installed(target, Kind::Qemu, launcher);
        let tests = tests.map(|(name, test)| {
            let (images, name) = (self.clone(), format!("board::{name}"));
            if name.contains("an_example") && !self.patient.contains_key("accumulate") {
                return programs.ignored(&name, "it runs on riscv64, and here with --full");
            }
            programs.trial(&name, move |programs| test(&images, programs))
        });
        let defects = DEFECTS.map(|(name, faults, shape, text)| {
            let image = self.launched["self-test"].clone();
            programs.trial(&format!("board::the_self_test_finds::{name}"), move |programs| {
                with_growing_timeouts(|seconds| {
                    let (options, patience) =
                        (format!("--torus {shape} --timeout 600"), format!("patience={seconds}"));
                    let run =
                        Finished::run(&mut programs.faulty(faults, &options, &image, &[patience]))?;
                    let verdict =
                        run.stdout.lines().find(|line| line.contains("self-test FAILED at"));
                    ensure!(
                        verdict.is_some_and(|line| line.contains(text)),
                        "expected {text:?} from {}",
                        run.transcript
                    );
                    run.expect(1, NO_ARGUMENTS)
                })
            })
        });
        tests.into_iter().chain(defects).collect()
    }

    fn one_board_passes_the_self_test_alone(&self, programs: &Programs) -> Result<()> {
        let mut command =
            programs.command("--timeout 600", &self.launched["self-test"], &["patience=300"]);
        Finished::run(&mut command)?
            .expect(0, &["gets: ok", "interrupt: ok", "[0] self-test passed"])
    }

    fn a_board_with_a_declared_cache_passes_the_self_test(
        &self,
        programs: &Programs,
    ) -> Result<()> {
        let (options, image) = ("--timeout 600", &self.launched["self-test"]);
        let mut command = programs.faulty("non-coherent", options, image, &["patience=300"]);
        Finished::run(&mut command)?.expect(0, &["ok, with the platform's cleaning"])
    }

    fn an_example_runs_on_described_boards_with_a_cache(&self, programs: &Programs) -> Result<()> {
        run(programs, "non-coherent", &self.patient["accumulate"])?
            .expect(0, &["ok: 4 nodes (2x2)"])
    }

    fn the_self_test_finds_a_cache_that_the_description_denies(
        &self,
        programs: &Programs,
    ) -> Result<()> {
        let run = run(programs, "undeclared-cache", &self.patient["self-test"])?;
        run.expect(1, &["FAILED at step 5, cache coherence"])
    }

    fn described_boards_pass_the_self_test(&self, programs: &Programs) -> Result<()> {
        let run = run(programs, "no-straps", &self.patient["self-test"])?;
        let unit = format!("[3] self-test of the unit at {:#x}", self.sample.registers);
        run.expect(
            0,
            &[
                &unit,
                "node 2 at [1, 0] of 2x2",
                "[1] step 3, links: link 1-: ok",
                "[3] self-test passed",
            ],
        )
    }

    fn with_no_launcher_and_no_unit_the_self_test_says_so(&self, _: &Programs) -> Result<()> {
        let start = format!("loader,addr={:#x},cpu-num=0", self.sample.ram.start);
        let machine: &[&str] = match self.sample.architecture {
            Architecture::Riscv32 | Architecture::Riscv64 => {
                &["virt", "-bios", "none", "-device", &start]
            }
            Architecture::Aarch64 => {
                &["virt,gic-version=3", "-cpu", "a64fx", "-nic", "none", "-semihosting"]
            }
            Architecture::X86_64 => &[
                "pc",
                "-bios",
                "qboot.rom",
                "-vga",
                "none",
                "-nic",
                "none",
                "-device",
                "isa-debug-exit,iobase=0xf4",
            ],
            _ => &["mps2-an386", "-nic", "user,restrict=on", "-semihosting"],
        };
        let mut command = Command::new("timeout");
        command.arg("300").arg(&self.emulator).args(["-nographic", "-machine"]).args(machine);
        command.arg("-kernel").arg(&self.patient["self-test"]).stdin(Stdio::null());
        // A PC's QEMU gives twice the status, plus one.
        let status = if self.sample.architecture == Architecture::X86_64 { 3 } else { 1 };
        Finished::run(&mut command)?
            .expect(status, &["FAILED at step 1, magic and version: MAGIC reads 0x00000000"])
    }

    fn boards_in_another_memory_map_wait_for_the_slowest(&self, programs: &Programs) -> Result<()> {
        let faults = "no-straps; stall 0 for 300ms; stall 2 for 600ms";
        let run = run(programs, faults, &self.patient["roll-call"])?;
        let banks: Vec<_> = self.sample.banks.iter().map(|bank| &bank.addresses).collect();
        for rank in 0..4 {
            let up = format!("[{rank}] node {rank} of 2x2 is up");
            let mut lines = vec![up, format!("[{rank}] a second core: it runs")];
            lines.extend(banks.iter().map(|bank| format!("[{rank}] RAM {bank:#x?}")));
            // In the samples the second bank is the larger, and the image leaves a part of the first.
            if let [_, second] = banks[..] {
                lines.push(format!("[{rank}] the arena is {second:#x?}"));
                lines.push(format!("[{rank}] also free: "));
            }
            run.expect(0, &lines)?;
        }
        let in_order = run.stdout.rfind("] RAM") < run.stdout.find(" is up");
        ensure!(in_order, "a node went on before the last had started: {}", run.transcript);
        Ok(())
    }

    fn an_example_runs_on_boards_that_start_in_turn(&self, programs: &Programs) -> Result<()> {
        let faults = "stall 1 for 200ms; stall 3 for 400ms";
        run(programs, faults, &self.patient["accumulate"])?.expect(0, &["ok: 4 nodes (2x2)"])
    }

    fn absent_boards_are_named_at_the_deadline_of_the_described_clock(
        &self,
        programs: &Programs,
    ) -> Result<()> {
        let (start, faults) = (Instant::now(), "no-straps; stall 1 for 3600s; stall 2 for 3600s");
        let run = run(programs, faults, &self.hasty["roll-call"])?;
        let arguments = "[0] argument \"\"\n[0] argument \"\\\"); {} \\\\n $(é)\"";
        run.expect(
            1,
            &["[0] start-up: node 0 gave up waiting for nodes 1-2, after 250ms", arguments],
        )?;
        let has_one_core =
            !matches!(self.sample.architecture, Architecture::Riscv64 | Architecture::CortexM);
        run.expect(
            1,
            &[if has_one_core { "a second core: there is none" } else { "a second core: it runs" }],
        )?;
        ensure!(start.elapsed() >= HASTY_WAIT * EXAGGERATION, "too soon: {}", run.transcript);
        Ok(())
    }

    fn a_board_in_the_wrong_machine_says_so(&self, programs: &Programs) -> Result<()> {
        let mut command =
            programs.command("--torus 1 --timeout 600", &self.hasty["roll-call"], NO_ARGUMENTS);
        Finished::run(&mut command)?
            .expect(1, &["the unit is in a torus of 1, and the board's is 3"])?;
        // Node 2's straps hold a coordinate that is too large. The others find a wrong shape, and on
        // a busy machine they may do so before they are stalled.
        let (faults, image) = ("stall 0 for 3600s; stall 1 for 3600s", &self.patient["roll-call"]);
        with_growing_timeouts(|_| {
            let mut command =
                programs.faulty(faults, "--torus 1x3 --timeout 600", image, NO_ARGUMENTS);
            Finished::run(&mut command)?
                .expect(1, &["[2] the straps at ", "2x2 has no node at [0, 2]"])
        })
    }

    fn the_launcher_refuses_what_a_described_image_would_ignore(
        &self,
        programs: &Programs,
    ) -> Result<()> {
        for (options, arguments, what) in [
            ("", &["alone"][..], "arguments"),
            ("--memory 8M", &[], "--memory"),
            ("-x A=1", &[], "-x"),
            ("--symmetric", &[], "--symmetric"),
        ] {
            let mut command = programs.command(options, &self.patient["self-test"], arguments);
            let text = format!("built from a board description, and takes no {what}");
            Finished::run(&mut command)?.expect(2, &[text])?;
        }
        Ok(())
    }
}

/// Runs `image` on the machine of its own description.
pub(crate) fn run(programs: &Programs, faults: &str, image: &Path) -> Result<Finished> {
    Finished::run(&mut programs.faulty(faults, "--timeout 600", image, NO_ARGUMENTS))
}
