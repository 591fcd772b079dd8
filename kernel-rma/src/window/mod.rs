//! Windows: memory that a group exposes together, and the epochs in which it is accessed.
//!
//! ```
//! use kernel_rma::{Arena, Rank, Result, World, hal::Device, window::Window};
//!
//! /// Every node writes its rank to its neighbour.
//! fn greet(world: &'static World<impl Device>, arena: &mut Arena) -> Result<u32> {
//!     let mut window = Window::allocate(world.group(), arena, 1)?;
//!     let epoch = window.fence()?;
//!     epoch.put(&[world.rank().0], Rank((world.rank().0 + 1) % world.nodes()), 0)?;
//!     epoch.close()?;
//!     let neighbour = window.local().load(0)?;
//!     window.free()?;
//!     Ok(neighbour)
//! }
//! ```
//!
//! The operations belong to the epoch. A window has none:
//!
//! ```compile_fail,E0599
//! # use kernel_rma::{Rank, Result, hal::Device, window::Window};
//! fn outside(window: &Window<impl Device, u32>) -> Result {
//!     window.put(&[1], Rank(0), 0)
//! }
//! ```
//!
//! An epoch that has been closed is gone:
//!
//! ```compile_fail,E0382
//! # use kernel_rma::{Rank, Result, hal::Device, window::Window};
//! fn late(window: &Window<impl Device, u32>) -> Result {
//!     let epoch = window.lock_all()?;
//!     epoch.close()?;
//!     epoch.put(&[1], Rank(0), 0)
//! }
//! ```
//!
//! And a window outlives its epochs:
//!
//! ```compile_fail,E0502
//! # use kernel_rma::{Rank, Result, hal::Device, window::Window};
//! fn freed(window: &mut Window<impl Device, u32>) -> Result {
//!     let epoch = window.lock_all()?;
//!     window.free()?;
//!     epoch.put(&[1], Rank(0), 0)
//! }
//! ```
//!
//! [`RawWindow`] is the same without types and guards: it checks epochs at run time.

mod control;
mod directory;
mod grants;
mod holds;
mod layer;
mod lookup;
mod peers;
pub(crate) mod raw;
mod sync_state;
mod typed;

#[doc(no_inline)]
pub use crate::raw::{Assertions, RawWindow};
pub(crate) use layer::Windows;
pub use raw::LockMode;
pub use typed::{Access, Attachment, Exposure, Fence, Locked, Place, Started, View, Window};
