//! What a bare-metal program is handed.
//!
//! Invariant: there is one [`Node`], which owns the arena and the register page, on the first core.
#![expect(unsafe_code, reason = "takes the node's memory and calls the program")]

use core::fmt;
use core::marker::PhantomData;
use core::time::Duration;

use kernel_rma_hal::torus::Torus;
use kernel_rma_hal::{Arena, Environment, InputError, OpenError, Options, Task, Unavailable};

use super::console::{exit, fail};
use super::{Board, memory, setup, tasks, timer};

/// A bare-metal node. Its arena is all the RAM that the image does not use, or with several banks
/// the largest such range that the unit reaches.
#[derive(Debug)]
pub struct Node {
    board: Board,
    arena: Arena,
    on_the_first_core: PhantomData<*const ()>,
}

impl Node {
    /// The node's clock, barriers and sleep, for use without a device.
    pub fn board(&self) -> Board {
        self.board
    }

    /// The free RAM of a further bank, in the order of the board's description, until none is left.
    pub fn next_bank(&mut self) -> Option<Arena> {
        // SAFETY: it is the node's header.
        unsafe { memory::next_arena(self.board.header) }
    }
}

impl Environment for Node {
    #[cfg(target_vendor = "tenstorrent")]
    type Device = kernel_rma_blackhole::Blackhole<Board>;
    #[cfg(not(target_vendor = "tenstorrent"))]
    type Device = Torus<Board>;

    #[cfg(target_vendor = "tenstorrent")]
    fn open(&mut self, options: Options) -> Result<Self::Device, OpenError> {
        crate::arch::open(self.board, &mut self.arena, options)
    }

    #[cfg(not(target_vendor = "tenstorrent"))]
    fn open(&mut self, options: Options) -> Result<Torus<Board>, OpenError> {
        setup::join_machine(self.board, &mut self.arena)?;
        // SAFETY: the page is reserved for the unit's registers for good.
        unsafe { Torus::open(self.board, setup::registers(), &mut self.arena, options) }
    }

    fn arena(&mut self) -> &mut Arena {
        &mut self.arena
    }

    fn argument(&self, index: usize) -> Option<&'static str> {
        self.board.arguments().nth(index)
    }

    fn print(&self, line: fmt::Arguments<'_>) {
        self.board.print(line);
    }

    fn read_input(&mut self, buffer: &mut [u8]) -> Result<usize, InputError> {
        Ok(self.board.read(buffer))
    }

    fn spawn(&mut self, task: Task) -> Result<(), Unavailable> {
        tasks::spawn(task)
    }

    fn join(&mut self) {
        tasks::join();
    }

    #[cfg(not(target_vendor = "tenstorrent"))]
    fn start_timer(&mut self, period: Duration, task: Task) -> Result<(), Unavailable> {
        timer::start(period, task);
        Ok(())
    }

    fn stop_timer(&mut self) {
        timer::stop();
    }
}

/// The life of the first core. The start-up code calls it once.
pub(crate) fn run_program() -> ! {
    unsafe extern "Rust" {
        /// Defined by [`entry!`](crate::entry), with this signature.
        safe fn __rma_main(node: Node) -> u8;
    }

    let Some((header, _)) = setup::facts() else {
        let advice = "start the kernel with rma-run, or build it from a board description";
        fail(1, format_args!("no handoff block of this version: {advice}"))
    };
    // SAFETY: this function runs once.
    let arena = unsafe { memory::arena(header) };
    exit(__rma_main(Node { board: Board { header }, arena, on_the_first_core: PhantomData }))
}
