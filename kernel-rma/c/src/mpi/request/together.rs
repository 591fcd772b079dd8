//! Several sends and receives under one request.

use kernel_rma::Port;

use super::{Event, Operation, Outcome, Started, detach, notify};
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::runtime::Device;

struct Together {
    parts: Vec<Started>,
    /// How many parts from the first on have ended, and the outcome so far.
    ended: Lock<(usize, Outcome)>,
}

/// An operation that ends when all `parts` have, with the first one's status and the first error. If
/// a part cannot be started, the earlier ones are cancelled or else go on by themselves.
pub(in crate::mpi) fn together(
    parts: impl IntoIterator<Item = Result<Started>>,
) -> Result<Started> {
    let mut started = Vec::new();
    let all = parts.into_iter().try_for_each(|part| part.map(|part| started.push(part)));
    let ended = Lock::new((0, Status::EMPTY.into()));
    let together: Started = Arc::new(Together { parts: started, ended });
    if all.is_err() {
        notify(&together, Event::Cancel).and(detach(together.clone()))?;
    }
    all.map(|()| together)
}

impl Operation for Together {
    fn poll(&self, port: &mut Port<Device>) -> Option<Outcome> {
        let (count, whole) = &mut *self.ended.lock();
        while let Some(part) = self.parts.get(*count) {
            let Outcome { status, error } = part.poll(port)?;
            whole.status = if *count == 0 { status } else { whole.status };
            whole.error = whole.error.take().or(error);
            *count += 1;
        }
        Some(whole.clone())
    }

    fn notify(&self, event: Event, outcome: &mut Outcome) {
        self.parts.iter().for_each(|part| part.notify(event, outcome));
    }
}
