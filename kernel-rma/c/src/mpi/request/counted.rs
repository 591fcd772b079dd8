//! Operations that one of the core's handles counts: collectives and one-sided calls.

use kernel_rma::{Handle, Port};

use super::{Operation, Outcome, Started};
use crate::mpi::life;
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::runtime::Device;

struct Counted<T> {
    handle: Handle,
    kept: T,
    finish: fn(&T) -> Result,
}

/// Has `start` count an operation on a new handle. `kept` stays in place until that has ended, and
/// `finish` runs if it ends well, with the world's context locked.
pub(in crate::mpi) fn counted<T: Send + Sync + 'static>(
    kept: T,
    start: impl FnOnce(&T, Handle) -> Result,
    finish: fn(&T) -> Result,
) -> Result<Started> {
    let world = life::world()?;
    let counted = Arc::new(Counted { handle: world.handle()?, kept, finish });
    start(&counted.kept, counted.handle).inspect_err(|_| _ = world.release(counted.handle))?;
    Ok(counted)
}

impl<T: Send + Sync> Operation for Counted<T> {
    fn poll(&self, port: &mut Port<Device>) -> Option<Outcome> {
        let result = match port.is_complete(self.handle) {
            Ok(false) => return None,
            ended => ended.and(port.release(self.handle)),
        };
        let error = result.map_err(Error::from).and_then(|()| (self.finish)(&self.kept)).err();
        Some(Outcome { status: Status::EMPTY, error })
    }
}
