//! `armci.h`, `armcix.h`, `message.h` and `gpc.h`.
//!
//! | Need | Where |
//! |---|---|
//! | export a function, refuse a call | `calls!` in [`export`], `require!` in [`failure`] |
//! | what a `proc` names, and the order of operations on it | [`peer`] |
//! | what a remote address names | [`directory`] |
//! | move bytes | [`transfer`], under [`contiguous`], [`strided`] and [`vector`] |
//! | let that end later | [`request`] |
//! | what a group or a scope names | [`team`] |

#[macro_use]
mod failure;
#[macro_use]
mod export;

mod atomic;
mod collective;
mod contiguous;
mod directory;
mod domain;
mod extensions;
mod fence;
mod gpc;
mod group;
mod life;
mod memory;
mod message;
mod mutex;
mod peer;
mod pointer;
mod reduction;
mod request;
mod strided;
mod team;
mod transfer;
mod vector;
#[cfg(feature = "mpi")]
mod with_mpi;

/// What every file of calls uses.
mod prelude {
    pub(super) use crate::Arc;
    pub(super) use alloc::vec::Vec;
    pub(super) use core::ffi::{c_int, c_long};

    pub(super) use kernel_rma::Rank;

    pub(super) use super::failure::{FAIL, Result, natural};
    pub(super) use super::life::world;
    pub(super) use super::peer::Peer;
    pub(super) use super::pointer::Pointer;
    pub(super) use crate::runtime::{Device, Lock};
}
