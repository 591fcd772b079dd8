//! The hardware abstraction layer of kernel-rma.
//!
//! A back end is a [`Device`], which a node's contexts share, and one [`Queue`] per context. Both
//! are dispatched statically and keep no global state, so that many nodes fit in one process.
//!
//! | Module | What it holds |
//! |---|---|
//! | [`torus`] | the register-level driver for a torus DMA unit |
//! | [`shared`] | the back end for nodes that can load and store one another's memory |
//! | [`conformance`] | the checks that every back end passes |
//!
//! The kernel below a back end supplies a [`Platform`]. A portable program is handed an
//! [`Environment`], which opens the device and lends the [`Arena`] that all storage comes from.

#![no_std]

#[cfg(test)]
extern crate std;

mod arena;
pub mod atomic;
pub mod conformance;
mod device;
mod environment;
mod id;
mod note;
mod platform;
mod queue;
pub mod shared;
mod shared_locks;
mod topology;
pub mod torus;

pub use arena::{Arena, Buffer, OutOfMemory, Receipt, Storage};
pub use device::{
    Device, Fault, Limits, Mapping, Refusal, RegisterError, Rights, Route, STANDING_BY, Watch,
};
pub use environment::{Environment, InputError, OpenError, Options, Task, Unavailable};
pub use id::{ContextSet, Endpoint, Key, Rank};
pub use note::{Holder, LockName, LockWait, Unhandled, WaitNote};
pub use platform::{DeviceAddress, Instant, Platform};
pub use queue::{Channel, Event, Full, Header, Offload, Packet, Queue, Stage, Transfer};
pub use shared_locks::SharedLocks;
pub use topology::{Direction, Topology, TopologyError};
