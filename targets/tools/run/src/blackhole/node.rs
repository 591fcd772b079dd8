//! One tile of a job: loading it, and the loader's side of its console, input and exit status.

use std::mem::offset_of;
use std::time::Duration;

use anyhow::{Context, Result};
use kernel_rma_blackhole::{Coordinates, Directory};
use kernel_rma_boot::handoff::{Live, Mailbox};
use kernel_rma_boot::tile::{Block, CONSOLE_BYTES, EXITED, Setup, reset};
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_image::{Crash, Lines, Strings};
use zerocopy::IntoBytes;

use super::chip::Chip;
use super::image::{GUARD_BYTE, Image};
use crate::output::Stream;
use crate::qemu::Console;
use crate::target::Printed;
use crate::{Launch, input};

/// How long a tile's unfinished line may hold up the output of the others.
const LINE_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Node<'a> {
    pub(super) rank: Rank,
    tile: Coordinates,
    image: &'a Image,
    console: Console<'a>,
    /// For each stream, the rank that stands before its lines.
    labels: [Option<Rank>; 2],
    /// How many bytes have been taken from the console's ring.
    taken: u32,
    lines: [Lines; 2],
    /// The latest panic that it has reported.
    pub(super) crash: Option<Crash>,
    /// Its exit status, once it has ended.
    pub(super) status: Option<u8>,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        launch: &Launch,
        rank: Rank,
        tile: Coordinates,
        image: &'a Image,
        strings: &'a Strings,
    ) -> Self {
        let labels = Stream::BOTH.map(|stream| launch.labels(stream).then_some(rank));
        let console = Console::new(strings);
        Self {
            rank,
            tile,
            image,
            console,
            labels,
            taken: 0,
            lines: Default::default(),
            crash: None,
            status: None,
        }
    }

    /// Stops the tile's cores and fills its memory. `handoff` is the start of that block.
    pub(super) fn load(&self, chip: &mut dyn Chip, handoff: &[u8], setup: &Setup) -> Result<()> {
        self.hold(chip)?;
        chip.write(self.tile, 0, &self.image.bytes)?;
        chip.write(self.tile, self.image.handoff.start, handoff)?;
        chip.write(self.tile, self.in_block(offset_of!(Block, setup)), setup.as_bytes())?;
        for guard in &self.image.guards {
            chip.write(self.tile, guard.start, &vec![GUARD_BYTE; guard.len()])?;
        }
        let input = if self.rank == Rank(0) { Mailbox::OPEN } else { 0 };
        chip.write_word(self.tile, self.in_mailbox(offset_of!(Mailbox, input)), input)
    }

    pub(super) fn start(&self, chip: &mut dyn Chip) -> Result<()> {
        chip.write_word(self.tile, reset::REGISTER, reset::RUN_FIRST)
    }

    /// Stops the tile's cores. Its memory stays, and its NIU goes on serving the others.
    pub(super) fn hold(&self, chip: &mut dyn Chip) -> Result<()> {
        Stream::BOTH.into_iter().for_each(|stream| stream.release(self.rank.0 as usize));
        chip.write_word(self.tile, reset::REGISTER, reset::HOLD_ALL)
    }

    fn in_block(&self, offset: usize) -> u32 {
        self.image.block + offset as u32
    }

    fn in_mailbox(&self, offset: usize) -> u32 {
        self.image.handoff.start + (offset_of!(Live, mailbox) + offset) as u32
    }

    /// Passes on what the tile has printed, and stops it if its program has ended.
    pub(super) fn poll(&mut self, chip: &mut dyn Chip) -> Result<()> {
        // The status first: a tile that has one prints no more.
        let status = chip.read_word(self.tile, self.in_block(offset_of!(Block, status)))?;
        let printed = chip.read_word(self.tile, self.in_block(offset_of!(Block, printed)))?;
        if printed != self.taken {
            let mut ring = [0; CONSOLE_BYTES];
            chip.read(self.tile, self.in_block(offset_of!(Block, console)), &mut ring)?;
            ring.rotate_left(self.taken as usize % CONSOLE_BYTES);
            let new = ring.get(..printed.wrapping_sub(self.taken) as usize);
            self.print(
                new.with_context(|| format!("node {} has overwritten its console", self.rank))?,
            );
            self.taken = printed;
            chip.write_word(self.tile, self.in_block(offset_of!(Block, taken)), printed)?;
        }
        if self.rank == Rank(0) {
            self.serve_input(chip)?;
        }
        self.status = (status & EXITED != 0).then_some(status as u8);
        self.status.map_or(Ok(()), |_| self.hold(chip))
    }

    fn print(&mut self, bytes: &[u8]) {
        let Self { rank, console, labels, lines, crash, .. } = self;
        let index = rank.0 as usize;
        console.decode(bytes, |printed| match printed {
            Printed::Text(stream, text) => {
                stream.write(index, labels[stream as usize], text, LINE_PATIENCE);
                // It fails only if the closure does.
                let _ = lines[stream as usize].push(text, |line| {
                    *crash = Crash::parse(line).or(crash.take());
                    Ok(())
                });
            }
            Printed::Flush => Stream::BOTH.into_iter().for_each(|stream| stream.release(index)),
        });
    }

    /// If the tile waits for standard input and there is some, puts it in the tile's buffer.
    fn serve_input(&self, chip: &mut dyn Chip) -> Result<()> {
        let [state, length, address] =
            [offset_of!(Mailbox, input), offset_of!(Mailbox, length), offset_of!(Mailbox, address)]
                .map(|offset| self.in_mailbox(offset));
        if chip.read_word(self.tile, state)? != Mailbox::REQUESTED {
            return Ok(());
        }
        let (room, start) =
            (chip.read_word(self.tile, length)?, chip.read_word(self.tile, address)?);
        let in_ram = start.checked_add(room).is_some_and(|end| end <= self.image.memory_end);
        anyhow::ensure!(in_ram, "node 0 reads its input into memory that is not RAM");
        let mut buffer = vec![0; room as usize];
        let read =
            input::read(&mut buffer, Duration::ZERO).context("cannot read standard input")?;
        let Some(count) = read else { return Ok(()) };
        if count > 0 {
            chip.write(self.tile, start, &buffer[..count])?;
        }
        chip.write_word(self.tile, length, count as u32)?;
        chip.write_word(self.tile, state, Mailbox::OPEN)?;
        chip.write(self.tile, self.in_block(offset_of!(Block, signals)), [1u32; 2].as_bytes())
    }

    pub(super) fn wait_note(&self, chip: &mut dyn Chip) -> Result<WaitNote> {
        let mut note = WaitNote::NONE;
        let address = self.in_block(offset_of!(Block, directory) + offset_of!(Directory, note));
        chip.read(self.tile, address, note.0.as_mut_bytes()).map(|()| note)
    }

    /// The core whose stack has run into its guard, if any has.
    pub(super) fn overflowed_core(&self, chip: &mut dyn Chip) -> Result<Option<usize>> {
        for (core, guard) in self.image.guards.iter().enumerate() {
            let mut bytes = vec![0; guard.len()];
            chip.read(self.tile, guard.start, &mut bytes)?;
            if bytes.iter().any(|&byte| byte != GUARD_BYTE) {
                return Ok(Some(core));
            }
        }
        Ok(None)
    }
}
