//! The node that a command is about: its image, its board, and the way to it.

use anyhow::{Result, ensure};
use kernel_rma_board::Description;
use probe_rs::probe::list::Lister;

use crate::arguments::NodeOptions;
use crate::capture::Extent;
use crate::image::Image;
use crate::node::usb::{self, Board, Chip};
use crate::node::{Live, Qemu};
use crate::report::Report;

pub(crate) struct Subject {
    pub(crate) image: Image,
    board: Option<Description>,
    options: NodeOptions,
}

impl Subject {
    pub(crate) fn new(options: NodeOptions) -> Result<Self> {
        let image = Image::read(&options.image)?;
        let board = options.board.as_deref().map(Description::read).transpose()?;
        if let Some(Description { architecture, ram, .. }) = &board {
            let (ours, theirs) = (image.architecture.name(), architecture.name());
            ensure!(ours == theirs, "the image is for {ours}, and the board is {theirs}");
            ensure!(
                ram.contains(&image.entry),
                "the image starts at {:#x}, outside the board's RAM: build it for this board",
                image.entry
            );
        }
        Ok(Self { image, board, options })
    }

    pub(crate) fn attach(&self) -> Result<Box<dyn Live>> {
        let (NodeOptions { qemu, probe, chip, .. }, board) = (&self.options, self.board.as_ref());
        if let Some(socket) = qemu {
            return Ok(Box::new(Qemu::attach(socket, self.image.architecture)?));
        }
        let name = chip.as_deref().or(board.and_then(|board| board.chip.as_deref()));
        let chip = Chip::find(name, board.and_then(|board| board.chip_file.as_deref()))?;
        let probe = usb::open(&Lister::new(), probe.as_ref())?;
        Ok(Box::new(Board::attach(probe, chip, self.image.architecture)?))
    }

    pub(crate) fn report(&self, events: usize) -> Report<'_> {
        let registers = self.board.as_ref().map(|board| board.registers);
        Report { image: &self.image, registers, events }
    }

    pub(crate) fn ram(&self) -> Extent {
        let banks =
            |board: &Description| board.banks.iter().map(|bank| bank.addresses.clone()).collect();
        self.board.as_ref().map(banks).map_or(Extent::Handoff, Extent::Banks)
    }
}
