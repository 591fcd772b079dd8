//! Initialisation, finalisation and thread levels.

use alloc::string::ToString;
use core::sync::atomic::Ordering::{Acquire, Release};
use kernel_rma::hal::atomic::AtomicU8;

use spin::Once;

use super::prelude::*;
use super::{comm, datatype, environment, info, request};
use crate::runtime::{self, Interface, World};

const FRESH: u8 = 0;
const RUNNING: u8 = 1;
const FINALIZED: u8 = 2;

static STAGE: AtomicU8 = AtomicU8::new(FRESH);
/// The thread level, and the thread that has initialised.
static THREADS: Once<(c_int, usize)> = Once::new();

#[inline]
fn stage() -> u8 {
    // Acquire: pairs with the stores of `initialize` and `finalize`.
    STAGE.load(Acquire)
}

#[inline]
pub(super) fn is_running() -> bool {
    stage() == RUNNING
}

/// Refuses a call before `MPI_Init` or after `MPI_Finalize`.
#[inline]
pub(super) fn check() -> Result {
    if is_running() { Ok(()) } else { Err(wrong_stage()) }
}

#[inline]
pub(super) fn world() -> Result<&'static World> {
    runtime::running().ok_or_else(wrong_stage)
}

#[cold]
fn wrong_stage() -> Error {
    match stage() {
        FRESH => fail!(MPI_ERR_OTHER, "MPI_Init has not been called"),
        RUNNING => fail!(MPI_ERR_OTHER, "MPI_Init has been called already"),
        _ => fail!(MPI_ERR_OTHER, "MPI_Finalize has been called"),
    }
}

pub(super) fn initialize(required: c_int) -> Result<c_int> {
    if stage() != FRESH {
        return Err(wrong_stage());
    }
    let name = match required {
        MPI_THREAD_SINGLE => "MPI_THREAD_SINGLE",
        MPI_THREAD_FUNNELED => "MPI_THREAD_FUNNELED",
        MPI_THREAD_SERIALIZED => "MPI_THREAD_SERIALIZED",
        MPI_THREAD_MULTIPLE => "MPI_THREAD_MULTIPLE",
        _ => return Err(fail!(MPI_ERR_ARG, "{required} is no thread level")),
    };
    let world = runtime::open(Interface::Mpi)?;
    if required == MPI_THREAD_MULTIPLE {
        world.context().lock(|context| context.set_threaded());
    }
    runtime::before_leaving(Interface::Mpi, leave);
    datatype::initialize(world)?;
    comm::initialize(world)?;
    let mut hints = info::ENVIRONMENT.lock();
    hints.set("maxprocs", world.nodes().to_string());
    hints.set("thread_level", name);
    let (level, _) = *THREADS.call_once(|| (required, environment::thread()));
    // Release: pairs with `stage`.
    STAGE.store(RUNNING, Release);
    Ok(level)
}

pub(super) fn finalize() -> Result {
    comm::delete_predefined_attributes()?;
    datatype::delete_predefined_attributes()?;
    // Until all have come, a peer may be receiving from a send whose request is freed.
    runtime::finalising_barrier(world()?)?;
    request::cancel_freed()?;
    leave();
    runtime::close(Interface::Mpi)?;
    // Release: pairs with `stage`.
    STAGE.store(FINALIZED, Release);
    Ok(())
}

/// What is left to do once every rank has begun to finalise, or to exit.
fn leave() {
    #[cfg(not(target_os = "none"))]
    super::collective::shared::finalize();
    super::rma::finalize();
}

fn threads() -> Result<(c_int, usize)> {
    THREADS.get().copied().ok_or_else(wrong_stage)
}

calls! {
    anytime fn MPI_Init(_argc: Array<c_int>, _argv: Arguments) {
        initialize(MPI_THREAD_SINGLE)?;
    }
    anytime fn MPI_Init_thread(
        _argc: Array<c_int>, _argv: Arguments, required: c_int, provided: Out<c_int>,
    ) {
        provided.set(initialize(required)?);
    }
    fn MPI_Finalize() {
        finalize()?;
    }
    anytime fn MPI_Initialized(flag: Out<c_int>) {
        flag.set((stage() != FRESH).into());
    }
    anytime fn MPI_Finalized(flag: Out<c_int>) {
        flag.set((stage() == FINALIZED).into());
    }
    fn MPI_Query_thread(provided: Out<c_int>) {
        provided.set(threads()?.0);
    }
    fn MPI_Is_thread_main(flag: Out<c_int>) {
        flag.set((threads()?.1 == environment::thread()).into());
    }
}

function!(MPI_Abort false (_comm: MPI_Comm, errorcode: c_int) -> c_int {
    let cause = format_args!("the program ends the job with code {errorcode}");
    runtime::abort_with(errorcode, "MPI_Abort", cause)
});
