//! The memory that the ranks of one machine share.
//!
//! | File | Its job |
//! |---|---|
//! | [`size`] | chooses the size of the arenas, from the machine and the process's limits |
//! | [`files`] | makes and opens the sparse, nameless files that hold the segment |
//! | [`view`] | maps them into a rank, at once or on demand, and gives pages back |
//! | [`fork`] | gives a forked child memory of its own |

mod files;
mod fork;
pub(crate) mod size;
mod view;

pub(crate) use files::{Files, Head};
pub(crate) use view::discard_pages;
pub use view::{ARENA_ADDRESS, View};

const HUGE_PAGE: usize = 2 << 20;
