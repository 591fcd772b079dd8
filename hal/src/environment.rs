//! What a portable program is handed when its node starts.

use core::fmt;
use core::time::Duration;

use crate::{Arena, Device, OutOfMemory};

/// The sizes of a device. Every node of a job asks for the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Contexts per node, from 1 to 32.
    pub contexts: u8,
    /// Slots in the region table.
    pub regions: u16,
    /// Slots in each ring: a power of two, at least 2. `None` is the back end's own choice.
    pub ring_slots: Option<u16>,
}

impl Options {
    /// One context, 16 regions, and the back end's own ring size.
    pub const fn new() -> Self {
        Self { contexts: 1, regions: 16, ring_slots: None }
    }

    /// Sets the number of contexts.
    pub const fn contexts(self, contexts: u8) -> Self {
        Self { contexts, ..self }
    }

    /// Sets the size of the region table.
    pub const fn regions(self, regions: u16) -> Self {
        Self { regions, ..self }
    }

    /// Sets the size of the rings.
    pub const fn ring_slots(self, slots: u16) -> Self {
        Self { ring_slots: Some(slots), ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

/// Why a device did not open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum OpenError {
    /// The number of contexts is zero or more than the device has.
    Contexts,
    /// The region table is larger than the device allows.
    Regions,
    /// The ring size is not a power of two that the device allows.
    RingSlots,
    /// Another node of the job asked for other sizes.
    Mismatch,
    /// The arena has no room for the rings and tables.
    OutOfMemory(OutOfMemory),
    /// The device cannot reach the arena, or cannot use it as it is laid out.
    Memory,
    /// The job before this one has not been stopped.
    Busy,
    /// The magic number is wrong: there is no such device here.
    NoDevice,
    /// The device has a version that this driver does not know.
    Version,
    /// The torus unit has this version of the register map, which the driver does not know.
    UnitVersion(u32),
    /// The device did not answer in time.
    TimedOut,
    /// The unit's place in the machine is not the one that the board's description gives.
    Place,
    /// Some nodes of the machine did not start in time.
    Absent,
}

impl From<OutOfMemory> for OpenError {
    fn from(error: OutOfMemory) -> Self {
        Self::OutOfMemory(error)
    }
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Contexts => "the number of contexts is zero or more than the device has",
            Self::Regions => "the region table is larger than the device allows",
            Self::RingSlots => "the ring size is not a power of two that the device allows",
            Self::Mismatch => "another node opened the job with other sizes",
            Self::OutOfMemory(error) => return error.fmt(f),
            Self::Memory => "the device cannot reach the arena, or cannot use it as it is laid out",
            Self::Busy => "the previous job has not been shut down",
            Self::NoDevice => "no device answers with the right magic number",
            Self::Version => "the device has a version that this driver does not know",
            Self::UnitVersion(found) => return crate::torus::PlaceError::Version(*found).fmt(f),
            Self::TimedOut => "the device did not answer in time",
            Self::Place => "the unit is not where the board's description puts it",
            Self::Absent => "some nodes did not start in time",
        })
    }
}

impl core::error::Error for OpenError {}

/// The node has no free core or timer for a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Unavailable;

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the node has no free core or timer for the task")
    }
}

impl core::error::Error for Unavailable {}

/// Standard input cannot be read, as when it is a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct InputError;

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard input cannot be read")
    }
}

impl core::error::Error for InputError {}

/// Code that runs beside the program.
pub type Task = &'static (dyn Fn() + Sync);

/// A started node: on bare metal, as a Linux process or in the simulator. A program that is generic
/// over this trait runs on all of them.
pub trait Environment {
    /// The node's back end.
    type Device: Device;

    /// Joins the next job. Peers may join sooner or later; what is sent to them meanwhile waits.
    fn open(&mut self, options: Options) -> Result<Self::Device, OpenError>;

    /// The node's free memory. The device can reach it, and peers with direct access can map it.
    fn arena(&mut self) -> &mut Arena;

    /// The program's argument number `index`, from zero, without the program's name.
    fn argument(&self, index: usize) -> Option<&'static str>;

    /// Prints one line on the node's console.
    fn print(&self, line: fmt::Arguments<'_>);

    /// Waits for the job's standard input, reads some into `buffer`, and says how many bytes. That is
    /// zero at the input's end. Only node 0 has any input, and only under a launcher.
    fn read_input(&mut self, _buffer: &mut [u8]) -> Result<usize, InputError> {
        Ok(0)
    }

    /// Runs `task` once on another core, hart or thread. Every node can run at least one.
    fn spawn(&mut self, task: Task) -> Result<(), Unavailable>;

    /// Waits until every spawned task has returned.
    fn join(&mut self);

    /// Runs `task` in a timer interrupt, about once a `period`, in place of any earlier one.
    fn start_timer(&mut self, _period: Duration, _task: Task) -> Result<(), Unavailable> {
        Err(Unavailable)
    }

    /// Ends the timer's interrupts.
    fn stop_timer(&mut self) {}
}
