//! wolfpine, a simulator in Python, as a process that serves the requests of `wolfpine.py`.

use std::env;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use kernel_rma_blackhole::Coordinates;
use kernel_rma_boot::tile::TILES;

use super::chip::Chip;

/// Names the directory in which pip has installed it.
const DIRECTORY: &str = "RMA_WOLFPINE";
/// Where `cargo xtask install` puts that directory, from the one that holds `rma-run`.
const INSTALLED: &str = "../lib/blackhole/wolfpine";
/// Shared among the tiles.
const CLOCKS_PER_RUN: u32 = 4000;

pub(super) struct Wolfpine {
    process: Child,
    requests: ChildStdin,
    answers: ChildStdout,
    tiles: u32,
}

impl Wolfpine {
    pub(super) fn start(tiles: &[Coordinates]) -> Result<Self> {
        let directory = match env::var_os(DIRECTORY) {
            Some(directory) => PathBuf::from(directory),
            None => env::current_exe()?.with_file_name(INSTALLED),
        };
        anyhow::ensure!(
            directory.join("framework").is_dir(),
            "there is no simulator of Blackhole: set RMA_TTSIM to the vendor's libttsim.so, or run \
             `cargo xtask install` with --target blackhole, which puts wolfpine in {}",
            directory.display()
        );
        let mut command = Command::new("python3");
        // Isolated, so that no file of the working directory passes for a module.
        let script =
            ["import sys; sys.path.insert(0, sys.argv.pop(1))", include_str!("wolfpine.py")];
        command.args(["-I", "-c", &script.join("\n")]).arg(directory);
        // Its own watch for hangs takes a tile that waits for input for one.
        command.env("TT_SIM_DEADLOCK", "0");
        command.args(tiles.iter().map(|tile| tile.xy()).map(|(x, y)| format!("{x},{y}")));
        // In a group of its own it gets no signal from the terminal. It ends when its input closes.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut process = command.spawn().context("cannot start python3, which wolfpine needs")?;
        let (requests, answers) =
            process.stdin.take().zip(process.stdout.take()).context("no pipe")?;
        let mut wolfpine = Self { process, requests, answers, tiles: tiles.len() as u32 };
        wolfpine.answer(&mut []).map(|()| wolfpine)
    }

    fn request(&mut self, kind: u8, tile: Coordinates, words: [u32; 2], data: &[u8]) -> Result<()> {
        let ((x, y), words) = (tile.xy(), words.map(u32::to_le_bytes));
        let request = [&[kind, x, y], words.as_flattened(), data].concat();
        self.requests.write_all(&request).context("wolfpine has stopped")
    }

    fn answer(&mut self, bytes: &mut [u8]) -> Result<()> {
        let read = self.answers.read_exact(bytes).and_then(|()| self.answers.read_exact(&mut [0]));
        read.ok().context("wolfpine has stopped, for the reason above")
    }
}

impl Chip for Wolfpine {
    fn name(&self) -> String {
        "in wolfpine".into()
    }

    fn read(&mut self, tile: Coordinates, address: u32, bytes: &mut [u8]) -> Result<()> {
        self.request(b'r', tile, [address, bytes.len() as u32], &[])?;
        self.answer(bytes)
    }

    fn write(&mut self, tile: Coordinates, address: u32, bytes: &[u8]) -> Result<()> {
        self.request(b'w', tile, [address, bytes.len() as u32], bytes)?;
        self.answer(&mut [])
    }

    fn run(&mut self) -> Result<()> {
        self.request(b'c', Coordinates(0), [0, CLOCKS_PER_RUN.div_ceil(self.tiles)], &[])?;
        self.answer(&mut [])
    }

    fn nanoseconds_per_tick(&mut self) -> Result<f64> {
        Ok(10_000.0)
    }

    /// It builds whichever tiles are asked for.
    fn tiles(&mut self) -> Result<u32> {
        Ok(TILES as u32)
    }
}

impl Drop for Wolfpine {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
