//! What most programs need, in one import: `use kernel_rma::prelude::*;`.

pub use crate::global::{Counters, Mutexes, Segment};
pub use crate::hal::Device;
pub use crate::layout::Layout;
pub use crate::reduce::Op;
pub use crate::window::{LockMode, Window};
pub use crate::{
    Action, Arena, Environment, Error, ErrorKind, Group, Handle, Members, NO_PAYLOAD, Notify,
    Plain, Progress, Rank, Receive, Remote, Result, World, plain,
};
