//! Running a job: each core is a coroutine on the calling thread.
//!
//! Invariant: `CURRENT` is set only while a coroutine runs, and points to a [`Cpu`] on that
//! coroutine's stack. No coroutine runs after `execute`, whose borrows they hold, has returned.
#![expect(unsafe_code, reason = "switches between coroutines that borrow from their caller")]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::hash::Hasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::time::Duration;
use std::{io, mem};

use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use kernel_rma_hal::Rank;
use rustc_hash::FxHashMap;

use super::memory::Memory;
use super::stack::{CoreStack, Stacks};
use super::world::{CORES, CoreId, Next, Wait, World};
use super::{Cause, Failure, Report, SimNode, Simulator};
use crate::{Machine, nanoseconds};

thread_local! {
    static CURRENT: Cell<Option<NonNull<Cpu<'static>>>> = const { Cell::new(None) };
}

/// The core that is running.
pub(super) struct Cpu<'a> {
    pub(super) id: CoreId,
    pub(super) world: &'a RefCell<World>,
    yielder: &'a Yielder<(), Wait>,
}

impl Cpu<'_> {
    /// Lends `work` the running core, which must be one of `rank`.
    pub(super) fn with<R>(rank: Rank, work: impl FnOnce(&Cpu<'_>) -> R) -> R {
        // SAFETY: it lies further up the stack that this runs on.
        let cpu = CURRENT.get().map(|cpu| unsafe { cpu.as_ref() });
        match cpu.filter(|cpu| cpu.id.rank == rank) {
            Some(cpu) => work(cpu),
            None => panic!("the device of simulated rank {rank} is used outside that node"),
        }
    }

    /// The number of the running core, unless the caller is outside the job.
    pub(super) fn running_core() -> Option<usize> {
        // SAFETY: it lies further up the stack that this runs on.
        CURRENT.get().map(|cpu| unsafe { cpu.as_ref() }.id.core)
    }

    /// Lets the others run, then takes the timer's interrupt if that is due.
    pub(super) fn wait(&self, wait: Wait) {
        let current = CURRENT.take();
        self.yielder.suspend(wait);
        CURRENT.set(current);
        let interrupt = self.world.borrow_mut().enter_interrupt(self.id);
        if let Some(task) = interrupt {
            task();
            self.world.borrow_mut().leave_interrupt(self.id.rank);
        }
    }
}

type Core = Coroutine<(), Wait, (), CoreStack>;

/// The coroutines that have not returned.
struct Cores {
    running: FxHashMap<CoreId, (Core, CoreStack)>,
    stacks: Option<Stacks>,
    nodes: usize,
}

impl Cores {
    /// # Safety
    ///
    /// `self` is dropped before `world` and whatever `body` borrows.
    unsafe fn start(
        &mut self,
        id: CoreId,
        world: &RefCell<World>,
        body: impl FnOnce(),
    ) -> io::Result<()> {
        let stacks = self.stacks.as_mut().expect("only `drop` takes the stacks");
        let stack = stacks.get(id.core * self.nodes + id.rank.0 as usize)?;
        let main = move |yielder: &Yielder<(), Wait>, ()| {
            let cpu = Cpu { id, world, yielder };
            CURRENT.set(Some(NonNull::from(&cpu).cast()));
            body();
        };
        // SAFETY: the coroutine borrows only `world` and what `body` does, and the caller drops
        // `self`, which owns the coroutine, before those.
        let coroutine = unsafe { Coroutine::with_stack_unchecked(stack, main) };
        self.running.insert(id, (coroutine, stack));
        Ok(())
    }

    /// Runs a core until it waits (`Some`) or returns.
    fn resume(&mut self, id: CoreId) -> Result<Option<Wait>, Cause> {
        let (coroutine, stack) = self.running.get_mut(&id).expect("a live core has a coroutine");
        let outer = CURRENT.take();
        let resume = || catch_unwind(AssertUnwindSafe(|| coroutine.resume(())));
        let outcome = stack.guarded(id.rank, resume);
        CURRENT.set(outer);
        match outcome? {
            Ok(CoroutineResult::Yield(wait)) => Ok(Some(wait)),
            Ok(CoroutineResult::Return(())) => {
                self.running.remove(&id);
                Ok(None)
            }
            Err(panic) => Err(Cause::Panic { rank: id.rank, message: describe(&*panic) }),
        }
    }
}

/// A core that has not returned halts, as on a machine. Unwinding it would run destructors that wait
/// for peers, so it is leaked instead, and with it the stacks.
impl Drop for Cores {
    fn drop(&mut self) {
        if !self.running.is_empty() {
            self.running.drain().for_each(mem::forget);
            mem::forget(self.stacks.take());
        }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Memory(error.to_string())
    }
}

fn describe(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("(not text)").to_owned()
}

type Program<'a, T> = &'a dyn Fn(&mut SimNode) -> Result<T, String>;

pub(super) fn run<T>(settings: &Simulator, program: Program<T>) -> Result<Report<T>, Failure> {
    let mut rng = Rng::with_seed(settings.seed);
    let machine = Machine::build(settings.topology, &settings.plan, rng.fork());
    let world = RefCell::new(World::new(machine, settings.topology.nodes(), rng));
    // Stays mapped to the end: the notes of the nodes that wait lie in it.
    let mut memory = None;
    let outcome =
        settings.plan.check(&settings.topology).map_err(Cause::Plan).and_then(|()| {
            execute(settings, memory.insert(Memory::new(settings)?), &world, program)
        });
    let World { machine, now, incidents, trace, .. } = world.into_inner();
    let (time, trace) = (Duration::from_nanos(now), trace.finish());
    match outcome {
        Ok(results) => {
            Ok(Report { results, statistics: machine.statistics(), time, trace, incidents })
        }
        Err(cause) => {
            let waiting = match &cause {
                Cause::Hang(ranks) | Cause::TimeLimit(ranks) => &ranks[..],
                _ => &[],
            };
            let waits =
                waiting.iter().filter_map(|&rank| Some((rank, machine.wait_note(rank)?))).collect();
            let faults = settings.plan.to_string().into();
            Err(Failure {
                cause,
                seed: settings.seed,
                faults,
                time,
                trace,
                incidents: incidents.into(),
                waits,
            })
        }
    }
}

/// The results of the nodes that returned.
fn execute<T>(
    settings: &Simulator,
    memory: &Memory,
    world: &RefCell<World>,
    program: Program<T>,
) -> Result<Vec<T>, Cause> {
    let nodes = settings.topology.nodes() as usize;
    if let Some(journal) = &settings.journal {
        let recording = world.borrow_mut().machine.record_since(journal, None);
        recording.map_err(|error| Cause::Journal(error.to_string()))?;
    }
    let returned = &Cell::new(None);
    let stacks = Some(Stacks::new(nodes * CORES, settings.stack)?);
    let mut cores = Cores { running: FxHashMap::default(), stacks, nodes };
    // SAFETY: `run` made the memory for this one call.
    for (bank, arena, driver_arena) in unsafe { memory.divide() } {
        let mut borrowed = world.borrow_mut();
        borrowed.machine.install(bank.rank, memory.ram(&bank), bank.address);
        let id = borrowed.start_core(bank.rank).expect("a new node has a free core");
        let mut node = SimNode::new(settings, bank, arena, driver_arena);
        // SAFETY: `cores` is declared after all that this borrows.
        unsafe { cores.start(id, world, move || returned.set(Some(program(&mut node))))? };
    }

    let mut results: Vec<Option<T>> = (0..nodes).map(|_| None).collect();
    let mut running: BTreeSet<_> = (0..nodes as u32).map(Rank).collect();
    while !running.is_empty() {
        let id = match world.borrow_mut().advance(nanoseconds(settings.time_limit)) {
            Next::Run(id) => id,
            Next::Death(rank) => {
                running.remove(&rank);
                continue;
            }
            Next::Hang => return Err(Cause::Hang(running.into_iter().collect())),
            Next::TimeLimit => return Err(Cause::TimeLimit(running.into_iter().collect())),
        };
        let wait = cores.resume(id)?;
        let mut borrowed = world.borrow_mut();
        borrowed.machine.record_wait(id.rank);
        match wait {
            Some(wait) => borrowed.suspend(id, wait),
            None => borrowed.end_core(id),
        }
        for (id, task) in borrowed.spawned.drain(..) {
            // SAFETY: `world` outlives `cores`, and a task borrows nothing.
            unsafe { cores.start(id, world, task)? };
        }
        if let Some(result) = returned.take() {
            let result = result.map_err(|message| Cause::Error { rank: id.rank, message })?;
            results[id.rank.0 as usize] = Some(result);
            running.remove(&id.rank);
        }
    }
    Ok(results.into_iter().flatten().collect())
}
