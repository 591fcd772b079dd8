//! Virtual time, and which core runs next.
//!
//! A core's code takes no time. Time passes where it calls its platform, which suspends it with a
//! [`Wait`]. The machine and the cores then take turns in the order of their times.

use std::collections::VecDeque;
use std::hash::Hash;
use std::time::Duration;

use fastrand::Rng;
use kernel_rma_hal::{Rank, Task};
use rustc_hash::FxHasher;

use crate::event_queue::EventQueue;
use crate::{Incident, Machine, nanoseconds};

/// Cores per node. Core 0 runs the program and takes the timer's interrupts.
pub(super) const CORES: usize = 8;
/// A polling core pauses for this share of the time that it has polled, so that a long wait takes
/// few rounds, and for no more than `LONGEST_PAUSE` nanoseconds.
pub(super) const POLL_SHARE: u64 = 64;
pub(super) const LONGEST_PAUSE: u64 = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CoreId {
    pub(super) rank: Rank,
    pub(super) core: usize,
}

/// Why a core lets the others run.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    /// It has read the clock or rung a doorbell, which takes a moment.
    Moment,
    /// It polled and found nothing.
    Poll,
    /// It is a process, whose turn lasts until this time. It may be polling meanwhile.
    Running(u64),
    /// It computes until this time.
    Busy(u64),
    /// It sleeps until this time, an interrupt or a wake.
    Idle(u64),
}

#[derive(Clone, Copy, Default)]
struct Core {
    alive: bool,
    idle: bool,
    /// Only the entry of the event queue that has this number is valid.
    turn: u64,
    polling_since: Option<u64>,
}

struct Timer {
    task: Task,
    period: u64,
    due: u64,
}

#[derive(Default)]
struct Node {
    cores: Vec<Core>,
    timer: Option<Timer>,
    in_interrupt: bool,
    /// No core of the node runs before this time.
    stalled_until: u64,
    wakes: u64,
}

pub(super) enum Next {
    Run(CoreId),
    /// The plan has killed this node.
    Death(Rank),
    Hang,
    TimeLimit,
}

pub(super) struct World {
    pub(super) machine: Machine,
    pub(super) now: u64,
    /// Cores that have a task and no coroutine yet.
    pub(super) spawned: VecDeque<(CoreId, Task)>,
    pub(super) incidents: Vec<(Duration, Incident)>,
    /// A hash of which core ran when.
    pub(super) trace: FxHasher,
    nodes: Vec<Node>,
    events: EventQueue<(CoreId, u64)>,
    rng: Rng,
}

impl World {
    pub(super) fn new(machine: Machine, nodes: u32, rng: Rng) -> Self {
        let nodes = (0..nodes).map(|_| Node::default()).collect();
        let (spawned, incidents, trace) = Default::default();
        Self { machine, now: 0, spawned, incidents, trace, nodes, events: EventQueue::new(), rng }
    }

    fn node(&mut self, rank: Rank) -> &mut Node {
        &mut self.nodes[rank.0 as usize]
    }

    /// Takes a free core of `rank`, to run within a few microseconds.
    pub(super) fn start_core(&mut self, rank: Rank) -> Option<CoreId> {
        let cores = &mut self.node(rank).cores;
        let core = (0..CORES).find(|&core| cores.get(core).is_none_or(|core| !core.alive))?;
        cores.resize(cores.len().max(core + 1), Core::default());
        cores[core] = Core { alive: true, turn: cores[core].turn, ..Core::default() };
        let (id, delay) = (CoreId { rank, core }, self.rng.u64(..2000));
        self.schedule(id, self.now.saturating_add(delay), false);
        Some(id)
    }

    /// Frees a core whose task has returned. When the program returns, all cores of its node halt.
    pub(super) fn end_core(&mut self, id: CoreId) {
        let cores = &mut self.node(id.rank).cores;
        let ended = if id.core == 0 { 0..cores.len() } else { id.core..id.core + 1 };
        for core in &mut cores[ended] {
            *core = Core { turn: core.turn + 1, ..Core::default() };
        }
        self.wake(id.rank);
    }

    pub(super) fn has_tasks(&mut self, rank: Rank) -> bool {
        self.node(rank).cores.iter().skip(1).any(|core| core.alive)
    }

    pub(super) fn doorbell(&mut self, id: CoreId) {
        self.node(id.rank).cores[id.core].polling_since = None;
        self.machine.doorbell(id.rank);
    }

    /// How many interrupts and wakes `rank` has had.
    pub(super) fn wakes(&mut self, rank: Rank) -> u64 {
        self.node(rank).wakes
    }

    /// Ends the sleep of every core of `rank`.
    pub(super) fn wake(&mut self, rank: Rank) {
        self.node(rank).wakes += 1;
        for core in 0..self.node(rank).cores.len() {
            if self.node(rank).cores[core].idle {
                let time = self.now.saturating_add(self.rng.u64(20..200));
                self.schedule(CoreId { rank, core }, time, false);
            }
        }
    }

    pub(super) fn suspend(&mut self, id: CoreId, wait: Wait) {
        let (now, node) = (self.now, &mut self.nodes[id.rank.0 as usize]);
        let polling_since = &mut node.cores[id.core].polling_since;
        let time = match wait {
            Wait::Moment => now.saturating_add(self.rng.u64(5..30)),
            Wait::Poll => {
                let pause = (now - *polling_since.get_or_insert(now)) / POLL_SHARE;
                now.saturating_add(self.rng.u64(20..100) + pause.min(LONGEST_PAUSE))
            }
            Wait::Running(until) => until,
            Wait::Busy(until) | Wait::Idle(until) => {
                *polling_since = None;
                until
            }
        };
        let timer = node.timer.as_ref().filter(|_| id.core == 0 && !node.in_interrupt);
        let time = timer.map_or(time, |timer| time.min(timer.due));
        self.schedule(id, time.max(now), matches!(wait, Wait::Idle(_)));
    }

    fn schedule(&mut self, id: CoreId, time: u64, idle: bool) {
        let core = &mut self.nodes[id.rank.0 as usize].cores[id.core];
        (core.turn, core.idle) = (core.turn + 1, idle);
        if time != u64::MAX {
            self.events.add(time, (id, core.turn));
        }
    }

    pub(super) fn set_timer(&mut self, rank: Rank, timer: Option<(u64, Task)>) {
        let now = self.now;
        self.node(rank).timer = timer.map(|(period, task)| {
            let period = period.max(1);
            Timer { task, period, due: now.saturating_add(period) }
        });
    }

    /// The timer's task, if this core is to run it now. Interrupts do not nest.
    pub(super) fn enter_interrupt(&mut self, id: CoreId) -> Option<Task> {
        let (now, node) = (self.now, self.node(id.rank));
        let timer = node.timer.as_ref().filter(|_| id.core == 0 && !node.in_interrupt)?;
        node.in_interrupt = timer.due <= now;
        node.in_interrupt.then_some(timer.task)
    }

    pub(super) fn leave_interrupt(&mut self, rank: Rank) {
        let (now, node) = (self.now, self.node(rank));
        node.in_interrupt = false;
        if let Some(timer) = &mut node.timer {
            timer.due = now.saturating_add(timer.period);
        }
    }

    /// Does the cores' part in a fault, and gives the node that it has killed.
    fn suffer(&mut self, incident: Incident) -> Option<Rank> {
        self.incidents.push((Duration::from_nanos(self.now), incident.clone()));
        match incident {
            Incident::Stall(rank, span) => {
                let until = self.now.saturating_add(nanoseconds(span));
                let node = self.node(rank);
                node.stalled_until = node.stalled_until.max(until);
            }
            Incident::Death(rank) => {
                self.end_core(CoreId { rank, core: 0 });
                return Some(rank);
            }
            Incident::Cut(..) | Incident::Partition(_) => {}
        }
        None
    }

    /// Runs the machine until it is a core's turn.
    pub(super) fn advance(&mut self, limit: u64) -> Next {
        let mut interrupts = Vec::new();
        loop {
            let core_time = self.events.next_time().unwrap_or(u64::MAX);
            if let Some(time) = self.machine.next_time().filter(|&time| time <= core_time) {
                if time > limit {
                    break;
                }
                self.now = time;
                self.machine.step(|rank| interrupts.push(rank));
                interrupts.drain(..).for_each(|rank| self.wake(rank));
                match self.machine.next_incident().and_then(|incident| self.suffer(incident)) {
                    Some(dead) => return Next::Death(dead),
                    None => continue,
                }
            }
            let Some((time, (id, turn))) = self.events.take() else { return Next::Hang };
            let Node { cores, stalled_until, .. } = &mut self.nodes[id.rank.0 as usize];
            let core = &mut cores[id.core];
            if core.turn == turn {
                if time > limit {
                    break;
                }
                core.idle = false;
                if time < *stalled_until {
                    self.events.add(*stalled_until, (id, turn));
                    continue;
                }
                self.now = time;
                self.machine.catch_up(time);
                (id, time).hash(&mut self.trace);
                return Next::Run(id);
            }
        }
        self.now = limit;
        Next::TimeLimit
    }
}
