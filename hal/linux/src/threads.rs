//! A job whose ranks are threads of this process.

use std::panic::{self, AssertUnwindSafe};
use std::{io, thread};

use kernel_rma_hal::{Rank, Topology};

use crate::host::Abandoned;
use crate::memory::size;
use crate::{Job, Linux, Process, Settings, View};

/// Runs `program` on a thread for each rank, and gives the results in order of rank.
///
/// It is meant for tests. Waiting ranks always give way, since other tests share the cores, and the
/// job's memory is never freed, since the ranks' arenas last for ever.
///
/// # Errors
///
/// As for [`Job::new`], or if a thread cannot start.
///
/// # Panics
///
/// If a rank panics, the others unwind at their next wait, and the panic goes on in the caller.
pub fn run_threads<T: Send>(
    topology: Topology,
    settings: Settings,
    program: impl Fn(&mut Process) -> T + Sync,
) -> io::Result<Vec<T>> {
    // Many such jobs share a test's address space, so their arenas are smaller than a process's.
    let arena = settings.arena_bytes.unwrap_or(size::thread_arena(topology.nodes()));
    let (files, barriers) = Job::new(topology, settings.arena_bytes(arena))?.run_here();
    let view = View::for_threads(files)?;
    let (segment, host) = (view.segment(), Linux::new(barriers, view));
    host.set_oversubscribed(true);
    let end = |rank: Rank, well: bool| {
        if !well {
            host.abandon();
        }
        segment.retire(rank, &host);
    };
    let run = |rank: Rank| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            Ok(program(&mut Process::thread(view, rank, rank.0, host.clone(), settings.pin)?))
        }));
        end(rank, matches!(outcome, Ok(Ok(_))));
        outcome
    };
    let outcomes: Vec<thread::Result<io::Result<T>>> = thread::scope(|scope| {
        let start = |rank: Rank| {
            let thread = thread::Builder::new().name(format!("rank {rank}"));
            thread.spawn_scoped(scope, move || run(rank)).inspect_err(|_| end(rank, false))
        };
        let threads: Vec<_> = (0..topology.nodes()).map(Rank).map(start).collect();
        threads.into_iter().map(|t| t.map_or_else(|e| Ok(Err(e)), |t| t.join()?)).collect()
    });
    let mut results = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(result) => results.push(result),
            // Some other rank holds the cause.
            Err(cause) if cause.is::<Abandoned>() => {}
            Err(cause) => panic::resume_unwind(cause),
        }
    }
    results.into_iter().collect()
}
