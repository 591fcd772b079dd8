//! Generalised requests: operations that the program carries out itself.
//!
//! The program's `free_fn` runs once the request is both complete and freed, in whichever call
//! comes last. No lock is held while a callback runs.

use alloc::collections::BTreeMap;
use core::sync::atomic::Ordering::{AcqRel, Acquire};
use kernel_rma::hal::atomic::AtomicU8;

use kernel_rma::Port;
use kernel_rma::hal::{ContextSet, Device as _};

use super::{Event, Operation, Outcome};
use crate::mpi::errhandler::Blame;
use crate::mpi::life;
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::runtime::Device;

type MPI_Grequest_query_function = Option<extern "C" fn(Address, &mut MPI_Status) -> c_int>;
type MPI_Grequest_free_function = Option<extern "C" fn(Address) -> c_int>;
type MPI_Grequest_cancel_function = Option<extern "C" fn(Address, c_int) -> c_int>;

const COMPLETE: u8 = 1;
const FREED: u8 = 2;

struct Generalised {
    query: MPI_Grequest_query_function,
    free: MPI_Grequest_free_function,
    cancel: MPI_Grequest_cancel_function,
    state: Address,
    /// `COMPLETE` and `FREED`. Its orderings show the program's results to the thread that waits.
    stages: AtomicU8,
}

/// Those that are not complete, by handle. The program may have freed that handle.
static PENDING: Lock<BTreeMap<usize, Arc<Generalised>>> = Lock::new(BTreeMap::new());

fn checked(callback: &str, code: Option<c_int>) -> Result {
    let code = code.unwrap_or(MPI_SUCCESS);
    require!(code == MPI_SUCCESS, code, "the request's {callback} callback has failed");
    Ok(())
}

impl Generalised {
    fn has_reached(&self, stage: u8) -> bool {
        self.stages.load(Acquire) & stage != 0
    }

    fn reach(&self, stage: u8) -> Result {
        let is_last = self.stages.fetch_or(stage, AcqRel) == (COMPLETE | FREED) & !stage;
        checked("free", self.free.filter(|_| is_last).map(|free| free(self.state)))
    }

    fn query(&self, status: &mut Status) -> Result {
        let mut filled = status.encode(MPI_SUCCESS);
        let code = self.query.map(|query| query(self.state, &mut filled));
        *status = Status::decode(filled);
        checked("query", code)
    }
}

impl Operation for Generalised {
    fn poll(&self, _: &mut Port<Device>) -> Option<Outcome> {
        self.has_reached(COMPLETE).then(|| Status::EMPTY.into())
    }

    fn notify(&self, event: Event, outcome: &mut Outcome) {
        let result = match event {
            Event::Cancel => {
                let cancel = self.cancel.filter(|_| !self.has_reached(FREED));
                checked(
                    "cancel",
                    cancel.map(|it| it(self.state, self.has_reached(COMPLETE).into())),
                )
            }
            Event::Query => self.query(&mut outcome.status),
            Event::Retire => self.query(&mut outcome.status).and(self.reach(FREED)),
            Event::Free => self.reach(FREED),
        };
        outcome.error = result.err();
    }
}

calls! {
    fn MPI_Grequest_start(
        query_fn: MPI_Grequest_query_function, free_fn: MPI_Grequest_free_function,
        cancel_fn: MPI_Grequest_cancel_function, extra_state: Target, request: Out<MPI_Request>,
    ) {
        let (query, free, cancel, state) = (query_fn, free_fn, cancel_fn, extra_state);
        let operation = Arc::new(Generalised { query, free, cancel, state, stages: AtomicU8::new(0) });
        request.set(crate::mpi::request::start(Blame::NOBODY, || Ok(operation.clone()))?);
        PENDING.lock().insert(request.get().0, operation);
    }
    fn MPI_Grequest_complete(request: MPI_Request) {
        let operation = PENDING.lock().remove(&request.0);
        let unknown = || fail!(MPI_ERR_REQUEST, "it is no generalised request, or is complete");
        let reached = operation.ok_or_else(unknown)?.reach(COMPLETE);
        // Another thread may be asleep in a wait for it, on the world's context.
        let world = life::world()?;
        world.node().device().wake(world.rank(), ContextSet::only(0));
        reached?;
    }
}
