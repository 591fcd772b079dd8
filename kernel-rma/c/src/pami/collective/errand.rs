//! What the root of an [active](super::active) collective keeps until it is over.

use crate::pami::buffer::Buffer;
use crate::pami::context;
use crate::pami::datatype::{Function, Operator, Typed};
use crate::pami::status::{Event, Result, Status};

/// A collective at its root.
pub(super) struct Errand {
    /// How many of its sends or receives have not ended.
    pub(super) remaining: usize,
    pub(super) status: Status,
    pub(super) event: Event,
    /// The root's buffer, and the length of each member's data.
    pub(super) data: Typed,
    pub(super) len: usize,
    /// In a reduce: every member's data, the operation and its cookie.
    pub(super) staged: Buffer,
    pub(super) operator: Option<Operator>,
    pub(super) cookie: usize,
}

impl Errand {
    fn combine(&mut self) -> Result {
        let Some(operator) = self.operator.as_ref().filter(|_| self.len > 0) else { return Ok(()) };
        let mut blocks = self.staged.bytes_mut().rchunks_exact_mut(self.len);
        if let Some(result) = blocks.next() {
            blocks.try_for_each(|block| operator.reduction.apply(result, block))?;
            self.data.consume(0, result, &Function::Copy);
        }
        Ok(())
    }
}

/// The callback of each of an errand's sends or receives.
pub(super) extern "C" fn count_down(handle: usize, token: usize, status: Status) {
    let Ok(context) = context::find(handle) else { return };
    let ended = context.enter(|_, state| {
        let errand = state.active.errands.get_mut(&token)?;
        errand.remaining -= 1;
        if errand.status == Status::SUCCESS {
            errand.status = status;
        }
        (errand.remaining == 0).then(|| state.active.errands.remove(&token))?
    });
    match ended {
        Some(mut errand) if errand.status == Status::SUCCESS => {
            errand.event.fire(handle, errand.combine())
        }
        Some(errand) => errand.event.tell(handle, errand.status),
        None => {}
    }
}
