//! The sizes of a context's tables.

use super::handles::MAX_HANDLES;
use super::operations::Operations;
use crate::{ErrorKind, Result};

/// How large a context's tables are. They are taken from an arena once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub(super) operations: usize,
    pub(super) handles: usize,
    pub(super) handlers: usize,
    pub(super) receives: usize,
    pub(super) posts: usize,
}

impl Sizes {
    /// 32 operations, 32 handles, 16 handlers, 4 receives and 8 posts.
    pub const fn new() -> Self {
        Self { operations: 32, handles: 32, handlers: 16, receives: 4, posts: 8 }
    }

    /// How many operations can be in flight. With the receives, at most 65,535.
    pub const fn operations(self, operations: usize) -> Self {
        Self { operations, ..self }
    }

    /// How many handles can exist at once, at most 2<sup>27</sup>. A blocking call borrows one. On a
    /// node with an allocator, this is only where the table starts.
    pub const fn handles(self, handles: usize) -> Self {
        Self { handles, ..self }
    }

    /// How many dispatch ids there are, at most 65,536. A context sends only to ids that it has itself.
    pub const fn handlers(self, handlers: usize) -> Self {
        Self { handlers, ..self }
    }

    /// How many long messages can be on their way in at once.
    pub const fn receives(self, receives: usize) -> Self {
        Self { receives, ..self }
    }

    /// How many posted items can be unfinished: a power of two, at most 65,536.
    pub const fn posts(self, posts: usize) -> Self {
        Self { posts, ..self }
    }

    pub(super) fn check(self) -> Result {
        let valid = self.operations > 0
            && self.receives > 0
            && self.operations.saturating_add(self.receives) <= Operations::MAX
            && (1..=MAX_HANDLES).contains(&self.handles)
            && self.handlers <= 1 << 16
            && self.posts.is_power_of_two()
            && self.posts <= 1 << 16;
        if valid { Ok(()) } else { Err(ErrorKind::BadSize.into()) }
    }
}

impl Default for Sizes {
    fn default() -> Self {
        Self::new()
    }
}
