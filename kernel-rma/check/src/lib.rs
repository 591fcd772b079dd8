//! The race checker of kernel-rma. Programs do not call this crate: see `docs/race-checker.md`.
//!
//! ```text
//! rank 0: the core's hooks, loads and stores -> record --+
//! rank 1: the core's hooks, loads and stores -> record --+-> one ring -> checker, in rma-run
//! ```
//!
//! A rank writes an [event](event::Event) before it lets a peer know something, and after it has
//! learnt something from a peer. So the order of the ring agrees with cause and effect, and the
//! [`Checker`] can keep a vector clock for each rank as it reads.

mod checker;
pub mod event;
pub mod record;
mod ring;
pub mod stream;

pub use checker::{Cause, Checker, Party, Place, Race, Role};
pub use ring::{Reader, Ring};
