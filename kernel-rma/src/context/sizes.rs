//! The sizes of a context's tables.

use super::handles::MAX_HANDLES;
use super::operations::Operations;
use crate::settings::settings;
use crate::{ErrorKind, Result};

settings! {
    /// How large a context's tables are. They are taken from an arena once.
    pub struct Sizes;

    /// 32 operations, 32 handles, 16 handlers, 4 receives and 8 posts.
    new;

    /// How many operations can be in flight. With the receives, at most 65,535.
    operations = 32;

    /// How many handles can exist at once, at most 2<sup>27</sup>. A blocking call borrows one. On a
    /// node with an allocator, this is only where the table starts.
    handles = 32;

    /// How many dispatch ids there are, at most 65,536. A context sends only to ids that it has itself.
    handlers = 16;

    /// How many long messages can be on their way in at once.
    receives = 4;

    /// How many posted items can be unfinished: a power of two, at most 65,536.
    posts = 8;
}

impl Sizes {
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
