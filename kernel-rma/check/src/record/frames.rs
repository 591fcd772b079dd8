//! Buffers on a C program's stack. When their function returns, that counts as a store to them.
//!
//! The recorder does not see the return. At the rank's next event, it finds that the function's frame
//! is no longer on the stack.

use std::collections::VecDeque;
use std::ops::Range;

use super::sites::Caller;
use super::stack::Frame;
use super::{Recorder, Run};
use crate::event::{Event, Extent, Kind};

/// How many frames are remembered. Those of a thread that has ended are never found to be gone.
const MOST: usize = 64;

/// For each frame that operations have had buffers in: its caller's, and the bounds of those buffers.
#[derive(Default)]
pub(super) struct Lent(VecDeque<(Frame, Range<u64>)>);

impl Recorder {
    /// Notes the returns that have come before `event`, and then the buffers that it has on the stack.
    pub(super) fn follow_frames(&mut self, event: &Event) {
        let buffers = match event {
            Event::Start(operation) => [&operation.source, &operation.sink],
            _ if self.lent.0.is_empty() => return,
            _ => [&None, &None],
        };
        let (Lent(lent), (stack, _)) = (&mut self.lent, self.sites.here(&mut self.batch));
        lent.retain(|(caller, Range { start, end })| {
            let has_returned = stack.lacks(*caller);
            if has_returned {
                let extent = Extent { address: *start, len: end - start };
                self.runs.push(Run::new(extent, Kind::Write, Caller::Return(caller.address)));
            }
            !has_returned
        });
        let outside = buffers.into_iter().flatten().filter(|bytes| bytes.key.is_none());
        for bounds in outside.filter_map(|bytes| bytes.bounds()) {
            let Some(caller) = stack.caller_of_owner(&bounds) else { continue };
            if let Some((_, all)) = lent.iter_mut().find(|it| it.0 == caller) {
                *all = all.start.min(bounds.start)..all.end.max(bounds.end);
            } else {
                lent.truncate(MOST - 1);
                lent.push_front((caller, bounds));
            }
        }
    }
}
