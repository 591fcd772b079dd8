//! libfabric, behind types that own what they lend to it.

mod abi;
mod domain;
mod endpoint;
mod library;
mod memory;
mod object;
mod provider;

pub(crate) use domain::{Address, Domain};
pub(crate) use endpoint::{Completion, Direction, Endpoint, Rma};
pub(crate) use library::unless_exiting;
pub(crate) use memory::{Block, Frame, Registration, Window};
