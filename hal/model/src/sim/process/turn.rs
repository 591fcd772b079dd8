//! A rank's side of taking turns, and its clock during a turn.
//!
//! A switch between processes costs microseconds, so a rank does not give up its turn at every call
//! of its platform, as a coroutine does. It adds up their times, and goes on for a number of
//! doorbells and polls that the seed decides. Its task is a coroutine on the program's thread.
//!
//! Invariant: `yielder` is set only while the task runs, and points into the task's stack.
#![expect(unsafe_code, reason = "switches to a coroutine, and keeps errno")]

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use kernel_rma_hal::{Instant, Rank, Task, Unavailable};

use super::LARGE_JOB;
use super::mailbox::{Mailbox, Request};
use super::waiting::Waiting;

/// The nanoseconds that a doorbell or a reading of the clock takes, and those of a poll.
const MOMENT: u64 = 20;
const POLL: u64 = 60;
/// The most doorbells and polls in one turn. A large job has as many again.
const MOST_STEPS: u32 = 16;
/// In a long wait, the ranks of a small job share so many. A loop that has an end of its own then gets
/// millions of polls before the time limit, and a hang is still found in seconds.
const STEPS_OF_LONG_WAITS: u32 = 256;
/// So many readings of the clock in one turn are a loop that waits for a time, and count as a poll.
const MOST_READINGS: u32 = 1024;
/// The nanoseconds after which a core that computes lets the others run, and those if it has rung a
/// doorbell, which the unit hears only then.
const LONGEST_TURN: u64 = 100_000;
const LONGEST_AFTER_DOORBELL: u64 = 1000;
const TASK_STACK: usize = 8 << 20;

thread_local! {
    /// Empty on any thread but the program's, in a child that it forks, and while it is lent. So a
    /// signal handler that interrupts the wait for a turn cannot act as the rank.
    static TURN: Cell<Option<&'static Turn>> = const { Cell::new(None) };
}

/// The running core of the rank that this process is.
pub struct Turn {
    mailbox: &'static Mailbox,
    bell: File,
    rng: RefCell<Rng>,
    nodes: u32,
    waiting: Waiting,
    steps_left: Cell<u32>,
    readings: Cell<u32>,
    has_task: Cell<bool>,
    /// The task, while it does not run.
    task: Cell<Option<Coroutine<(), Request, ()>>>,
    yielder: Cell<Option<NonNull<Yielder<(), Request>>>>,
}

impl Turn {
    /// Makes this thread `rank` of so many `nodes`. Its first turn has come.
    pub(super) fn begin(mailbox: &'static Mailbox, bell: File, seed: u64, rank: Rank, nodes: u32) {
        extern "C" fn disown() {
            TURN.set(None);
        }
        let rng = RefCell::new(Rng::with_seed(Rng::with_seed(seed).u64(..) ^ u64::from(rank.0)));
        let (waiting, steps_left, readings, has_task, task, yielder) = Default::default();
        let turn = Self {
            mailbox,
            bell,
            rng,
            nodes,
            waiting,
            steps_left,
            readings,
            has_task,
            task,
            yielder,
        };
        TURN.set(Some(Box::leak(Box::new(turn))));
        // SAFETY: the handler only sets a thread-local variable.
        unsafe { libc::pthread_atfork(None, None, Some(disown)) };
    }

    /// Lends `work` the turn, if the caller is a rank's program or its task.
    pub fn with<R>(work: impl FnOnce(&'static Self) -> R) -> Option<R> {
        let turn = TURN.take()?;
        let result = work(turn);
        TURN.set(Some(turn));
        Some(result)
    }

    /// Reads the clock.
    pub fn now(&self) -> Instant {
        self.spend(MOMENT);
        self.waiting.poll();
        if self.readings.replace(self.readings.get() + 1) == MOST_READINGS {
            self.end(Request::Poll);
        }
        Instant(self.time())
    }

    /// Says that the program has computed for so long. Others then run now and again, so a loop that
    /// calls nothing else can wait for a put.
    pub fn compute(&self, nanoseconds: u64) {
        if self.waiting.compute(nanoseconds) {
            self.note_work();
        }
        let rung = self.mailbox.rings.load(Relaxed);
        if self.spend(nanoseconds) >= if rung { LONGEST_AFTER_DOORBELL } else { LONGEST_TURN } {
            self.end(Request::Continue);
        }
    }

    /// Says that the program does more than poll, as when it sleeps for a time that it has chosen.
    pub fn note_work(&self) {
        self.mailbox.works.store(true, Relaxed);
        self.waiting.restart(self.time());
    }

    /// A round of a polling loop that has found nothing.
    pub fn relax(&self) {
        self.waiting.poll();
        self.step(POLL, Request::Poll);
    }

    /// Sleeps until `deadline`, an interrupt or a wake.
    pub fn idle(&self, deadline: Instant) {
        self.end(Request::Idle(self.waiting.stretch(deadline.0, self.time())));
    }

    /// Whether the node's task is what runs.
    pub fn is_task(&self) -> bool {
        self.yielder.get().is_some()
    }

    pub(super) fn doorbell(&self) {
        self.mailbox.rings.store(true, Relaxed);
        self.waiting.restart(self.time());
        self.step(MOMENT, Request::Continue);
    }

    pub(super) fn wake(&self) {
        self.mailbox.wakes.store(true, Relaxed);
    }

    pub(super) fn spawn(&'static self, task: Task) -> Result<(), Unavailable> {
        let stack = DefaultStack::new(TASK_STACK).ok().filter(|_| !self.has_task.replace(true));
        let body = move |yielder: &Yielder<(), Request>, ()| {
            self.yielder.set(Some(yielder.into()));
            TURN.set(Some(self));
            task();
            TURN.set(None);
            self.yielder.set(None);
            self.has_task.set(false);
        };
        self.task.set(Some(Coroutine::with_stack(stack.ok_or(Unavailable)?, body)));
        self.end(Request::Spawn);
        Ok(())
    }

    pub(super) fn join(&self) {
        while self.has_task.get() {
            self.idle(Instant::NEVER);
        }
    }

    fn time(&self) -> u64 {
        self.mailbox.start.load(Relaxed).saturating_add(self.mailbox.elapsed.load(Relaxed))
    }

    /// Gives the time that the turn has taken, with these nanoseconds.
    fn spend(&self, nanoseconds: u64) -> u64 {
        self.mailbox.elapsed.fetch_add(nanoseconds, Relaxed) + nanoseconds
    }

    fn step(&self, nanoseconds: u64, if_last: Request) {
        self.spend(nanoseconds);
        match self.steps_left.get().checked_sub(1) {
            Some(left) => self.steps_left.set(left),
            None => self.end(if_last),
        }
    }

    /// Ends the turn, and returns at this core's next one.
    fn end(&self, request: Request) {
        // SAFETY: it gives this thread's `errno`, which the program may be about to read.
        let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
        match self.yielder.take() {
            Some(yielder) => {
                // SAFETY: the task runs, so its yielder lies further up this stack.
                unsafe { yielder.as_ref() }.suspend(request);
                self.yielder.set(Some(yielder));
            }
            None => self.await_program_turn(request),
        }
        // SAFETY: as above.
        unsafe { *errno = saved };
    }

    /// Runs the task in its turns meanwhile.
    fn await_program_turn(&self, mut request: Request) {
        loop {
            self.mailbox.set_request(request);
            let rung = (&self.bell).write_all(&1u64.to_ne_bytes());
            rung.expect("the program has closed the simulator's descriptor");
            self.mailbox.await_turn();
            let more = if self.waiting.is_long(self.time()) {
                STEPS_OF_LONG_WAITS / self.nodes
            } else {
                0
            };
            let least = if self.nodes as usize >= LARGE_JOB { MOST_STEPS } else { 0 };
            self.steps_left.set(least + self.rng.borrow_mut().u32(..MOST_STEPS.max(more)));
            self.readings.set(0);
            if !self.mailbox.for_task.load(Relaxed) {
                return;
            }
            let mut task = self.task.take().expect("a task has turns until it returns");
            request = match task.resume(()) {
                CoroutineResult::Yield(request) => {
                    self.task.set(Some(task));
                    request
                }
                CoroutineResult::Return(()) => Request::EndTask,
            };
        }
    }
}
