//! A whole job on the model, in one thread and in virtual time. Each core is a coroutine, and a seed
//! decides every interleaving.
#![expect(unsafe_code, reason = "plays the chip and the kernel")]
#![allow(dead_code, reason = "each test program uses a part")]

mod l1;
mod noc;

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;
use std::{mem, ptr, slice};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use kernel_rma_blackhole::{Blackhole, Coordinates, Directory, Placement, Tile};
use kernel_rma_hal::{
    Arena, DeviceAddress, Environment, Instant, OpenError, Options, Platform, Rank, Task, Topology,
    Unavailable,
};

use l1::L1;
pub(crate) use noc::Defect;
use noc::{Noc, REGISTERS, delay};

const DIRECTORY: u32 = 64;
/// The virtual nanoseconds in which every core has had one turn, on average.
const ROUND: u64 = 400;

/// Two seeds, or as many as the environment variable `SEEDS` says.
pub(crate) fn seeds() -> impl Iterator<Item = u64> {
    1..=std::env::var("SEEDS").map_or(2, |count| count.parse().expect("SEEDS is a number"))
}

struct Chip {
    noc: Noc,
    memories: Vec<L1>,
    rng: Rng,
    now: u64,
    /// For each tile, whether its second core runs a task.
    is_busy: Vec<bool>,
    spawned: Vec<(usize, Task)>,
    console: String,
}

thread_local! {
    static CHIP: RefCell<Option<Chip>> = const { RefCell::new(None) };
    /// The running core's number on its tile, and its way back to the scheduler.
    static RUNNING: Cell<(u32, *const Yielder<(), ()>)> = const { Cell::new((0, ptr::null())) };
}

fn chip<R>(work: impl FnOnce(&mut Chip) -> R) -> R {
    CHIP.with_borrow_mut(|chip| work(chip.as_mut().expect("a job runs on this thread")))
}

fn end_turn() {
    let running = RUNNING.get();
    // SAFETY: only cores call this, and each has set its own yielder, which outlives its body.
    unsafe { &*running.1 }.suspend(());
    RUNNING.set(running);
}

/// As [`chip`], after the core may have lost its turn.
fn access<R>(work: impl FnOnce(&mut Chip) -> R) -> R {
    if chip(|chip| chip.rng.u8(..8)) == 0 {
        end_turn();
    }
    chip(work)
}

#[derive(Clone, Copy)]
pub(crate) struct ModelTile {
    index: usize,
    /// The address of its L1 in this process.
    start: usize,
}

// SAFETY: L1 is one piece of this process's memory, and the NIU and the cores take turns.
unsafe impl Platform for ModelTile {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        let offset = address.checked_sub(self.start).filter(|&offset| offset < l1::BYTES)?;
        Some((DeviceAddress(offset as u64), len.min(l1::BYTES - offset)))
    }

    fn release_barrier(&self) {
        self.full_barrier();
    }

    fn acquire_barrier(&self) {
        self.full_barrier();
    }

    fn full_barrier(&self) {
        access(|chip| chip.memories[self.index].fence());
    }

    fn now(&self) -> Instant {
        access(|chip| Instant(chip.now))
    }

    fn relax(&self) {
        end_turn();
        self.full_barrier();
    }

    fn spins(&self) -> u32 {
        4
    }

    fn idle(&self, _deadline: Instant, _still_idle: &dyn Fn() -> bool) {
        self.relax();
    }

    fn wake(&self) {}
}

// SAFETY: each coroutine of a tile has its own number, and the driver alone has the registers.
unsafe impl Tile for ModelTile {
    fn core(&self) -> u32 {
        RUNNING.get().0
    }

    fn pointer(&self, address: u32) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start + address as usize)
    }

    unsafe fn load(&self, address: u32) -> u32 {
        access(|chip| match REGISTERS.contains(&address) {
            true => chip.noc.load(self.index, address),
            false => chip.memories[self.index].load(address),
        })
    }

    unsafe fn store(&self, address: u32, value: u32) {
        access(|chip| match REGISTERS.contains(&address) {
            true => chip.noc.store(self.index, address, value, chip.now),
            false => {
                chip.memories[self.index].store(address, value, chip.now + delay(&mut chip.rng))
            }
        });
    }
}

pub(crate) struct Node {
    tile: ModelTile,
    placement: Placement,
    arena: Arena,
    arguments: &'static [&'static str],
}

impl Node {
    pub(crate) fn rank(&self) -> Rank {
        self.placement.rank
    }

    /// Lets time pass, without a call of the driver.
    pub(crate) fn compute(&self, span: Duration) {
        let end = self.tile.now().after(span);
        while self.tile.now() < end {
            end_turn();
        }
    }
}

impl Environment for Node {
    type Device = Blackhole<ModelTile>;

    fn open(&mut self, options: Options) -> Result<Self::Device, OpenError> {
        // SAFETY: `Job::run` has made the placement, with a zeroed directory outside the arena.
        unsafe { Blackhole::open(self.tile, &self.placement, &mut self.arena, options) }
    }

    fn arena(&mut self) -> &mut Arena {
        &mut self.arena
    }

    fn argument(&self, index: usize) -> Option<&'static str> {
        self.arguments.get(index).copied()
    }

    fn print(&self, line: fmt::Arguments<'_>) {
        let line = format!("[{}] {line}\n", self.rank());
        chip(|chip| chip.console += &line);
    }

    fn spawn(&mut self, task: Task) -> Result<(), Unavailable> {
        chip(|chip| match mem::replace(&mut chip.is_busy[self.tile.index], true) {
            true => Err(Unavailable),
            false => {
                chip.spawned.push((self.tile.index, task));
                Ok(())
            }
        })
    }

    fn join(&mut self) {
        while chip(|chip| chip.is_busy[self.tile.index]) {
            end_turn();
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Job {
    pub(crate) nodes: u32,
    pub(crate) seed: u64,
    pub(crate) arguments: &'static [&'static str],
    pub(crate) defect: Option<Defect>,
    /// In virtual time.
    pub(crate) time_limit: Duration,
}

#[derive(Debug)]
pub(crate) struct Report<T> {
    /// In the order of the ranks.
    pub(crate) results: Vec<T>,
    pub(crate) console: String,
    pub(crate) overtaken: u64,
    pub(crate) most_outstanding: u8,
    pub(crate) multicasts: u64,
}

type Core = Coroutine<(), (), Result<(), String>>;

fn start_core(number: u32, body: impl FnOnce() -> Result<(), String> + 'static) -> Core {
    Coroutine::with_stack(DefaultStack::new(4 << 20).unwrap(), move |yielder, ()| {
        RUNNING.set((number, yielder));
        body()
    })
}

impl Job {
    pub(crate) fn new(nodes: u32, seed: u64) -> Self {
        Self { nodes, seed, arguments: &[], defect: None, time_limit: Duration::from_secs(5) }
    }

    /// Runs `program` on every tile, until all have returned or one has failed.
    pub(crate) fn run<T: 'static, E: Display + 'static>(
        self,
        program: fn(&mut Node) -> Result<T, E>,
    ) -> Result<Report<T>, String> {
        let (nodes, mut rng) = (self.nodes as usize, Rng::with_seed(self.seed));
        let tiles = &*Vec::from_iter(Coordinates::all().take(nodes)).leak();
        let noc =
            Noc::new(tiles.iter().map(|tile| tile.0.into()).collect(), rng.fork(), self.defect);
        let memories: Vec<_> = (0..nodes).map(|_| L1::new(self.defect)).collect();
        let results = Rc::new(RefCell::new(Vec::from_iter((0..nodes).map(|_| None))));
        let topology = Topology::balanced(self.nodes).unwrap();
        let first_core = |(index, memory): (usize, &L1)| {
            let tile = ModelTile { index, start: memory.start.expose_provenance() };
            let placement =
                Placement { rank: Rank(index as u32), topology, tiles, directory: DIRECTORY };
            // Each tile has its rings at another address.
            let skip = DIRECTORY as usize + size_of::<Directory>() + index * 80;
            // SAFETY: the memory is never freed, and the arena is its only owner from `skip` on.
            let free = unsafe {
                slice::from_raw_parts_mut(memory.start.add(skip).cast(), l1::BYTES - skip)
            };
            let mut node =
                Node { tile, placement, arena: Arena::new(free), arguments: self.arguments };
            let results = results.clone();
            start_core(0, move || {
                let result =
                    program(&mut node).map_err(|error| format!("tile {index}: {error}"))?;
                results.borrow_mut()[index] = Some(result);
                Ok(())
            })
        };
        let mut cores: Vec<_> = memories.iter().enumerate().map(first_core).collect();
        let (is_busy, spawned, console) = (vec![false; nodes], Vec::new(), String::new());
        CHIP.set(Some(Chip { noc, memories, rng, now: 0, is_busy, spawned, console }));

        let outcome = self.schedule(&mut cores);
        // Unwinding a core that has not returned would run destructors that wait for peers.
        mem::forget(cores);
        let Chip { noc: Noc { overtaken, most_outstanding, multicasts, .. }, console, .. } =
            CHIP.take().unwrap();
        outcome.map_err(|cause| format!("{self:?}: {cause}\n{console}"))?;
        let results = results.take().into_iter().flatten().collect();
        Ok(Report { results, console, overtaken, most_outstanding, multicasts })
    }

    fn schedule(&self, cores: &mut Vec<Core>) -> Result<(), String> {
        while !cores.is_empty() {
            for _ in 0..cores.len() {
                let index = chip(|chip| chip.rng.usize(..cores.len()));
                let turn = catch_unwind(AssertUnwindSafe(|| cores[index].resume(())));
                if let CoroutineResult::Return(outcome) = turn.or(Err("a core panicked"))? {
                    outcome?;
                    cores.swap_remove(index);
                    break;
                }
            }
            let (now, spawned) = chip(|chip| {
                chip.now += ROUND;
                chip.memories.iter_mut().for_each(|memory| memory.advance(chip.now));
                chip.noc.advance(chip.now, &mut chip.memories);
                (Duration::from_nanos(chip.now), mem::take(&mut chip.spawned))
            });
            if now > self.time_limit {
                return Err("the job hangs".into());
            }
            cores.extend(spawned.into_iter().map(|(tile, task)| {
                start_core(1, move || {
                    task();
                    chip(|chip| chip.is_busy[tile] = false);
                    Ok(())
                })
            }));
        }
        Ok(())
    }
}
