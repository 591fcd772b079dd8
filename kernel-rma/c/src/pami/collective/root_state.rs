//! What the root of an [active](super::active) collective keeps until it is over.

use super::active_protocol;
use crate::pami::buffer::Buffer;
use crate::pami::context;
use crate::pami::datatype::{Function, Operator, Typed};
use crate::pami::status::{Event, Result, Status};

/// A collective at its root.
pub(super) struct RootState {
    pub(super) protocol: active_protocol::RootProtocol,
    pub(super) status: Status,
    pub(super) event: Event,
    /// The root's buffer.
    pub(super) data: Typed,
    /// In a reduce: every member's data, the operation and its cookie.
    pub(super) staged: Buffer,
    pub(super) operator: Option<Operator>,
    pub(super) cookie: usize,
}

impl RootState {
    fn combine(&mut self) -> Result {
        if let Some(operator) = self.operator.as_ref().filter(|_| self.staged.len() > 0) {
            let result = self.protocol.fold(operator.reduction, self.staged.bytes_mut())?;
            self.data.consume(0, result, &Function::Copy);
        }
        Ok(())
    }
}

/// The callback of each of a root's sends or receives.
pub(super) extern "C" fn count_down(handle: usize, token: usize, status: Status) {
    let Ok(context) = context::find(handle) else { return };
    let token = token as u32;
    let ended = context.enter(|_, state| {
        let root_state = state.active.roots.get_mut(&token)?;
        if root_state.status == Status::SUCCESS {
            root_state.status = status;
        }
        root_state.protocol.step().then(|| state.active.roots.remove(&token))?
    });
    match ended {
        Some(mut root_state) if root_state.status == Status::SUCCESS => {
            root_state.event.fire(handle, root_state.combine())
        }
        Some(root_state) => root_state.event.tell(handle, root_state.status),
        None => {}
    }
}
