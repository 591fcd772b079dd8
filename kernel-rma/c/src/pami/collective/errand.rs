//! What the root of an [active](super::active) collective keeps until it is over.

use super::summons;
use crate::pami::buffer::Buffer;
use crate::pami::context;
use crate::pami::datatype::{Function, Operator, Typed};
use crate::pami::status::{Event, Result, Status};

/// A collective at its root.
pub(super) struct Errand {
    pub(super) course: summons::Errand,
    pub(super) status: Status,
    pub(super) event: Event,
    /// The root's buffer.
    pub(super) data: Typed,
    /// In a reduce: every member's data, the operation and its cookie.
    pub(super) staged: Buffer,
    pub(super) operator: Option<Operator>,
    pub(super) cookie: usize,
}

impl Errand {
    fn combine(&mut self) -> Result {
        if let Some(operator) = self.operator.as_ref().filter(|_| self.staged.len() > 0) {
            let result = self.course.fold(operator.reduction, self.staged.bytes_mut())?;
            self.data.consume(0, result, &Function::Copy);
        }
        Ok(())
    }
}

/// The callback of each of an errand's sends or receives.
pub(super) extern "C" fn count_down(handle: usize, token: usize, status: Status) {
    let Ok(context) = context::find(handle) else { return };
    let token = token as u32;
    let ended = context.enter(|_, state| {
        let errand = state.active.errands.get_mut(&token)?;
        if errand.status == Status::SUCCESS {
            errand.status = status;
        }
        errand.course.step().then(|| state.active.errands.remove(&token))?
    });
    match ended {
        Some(mut errand) if errand.status == Status::SUCCESS => {
            errand.event.fire(handle, errand.combine())
        }
        Some(errand) => errand.event.tell(handle, errand.status),
        None => {}
    }
}
