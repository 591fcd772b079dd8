//! Two cores on one processor, since every node can run a task beside its program.
//!
//! A core keeps the processor until it sleeps, waits in a loop or has had its slice of time. The one
//! timer serves the slices and both cores' alarms. Until a task is spawned there are no slices.
//!
//! Invariant: `STATE` is reached only with interrupts masked. The core that is not running is inside
//! `cpu::switch`, or has not started.
#![expect(unsafe_code, reason = "switches stacks")]

use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering};
use core::time::Duration;

use kernel_rma_hal::Instant;

use super::cpu::{self, Masked};
use super::{CORES, devices, start, timer};
use crate::node;

const SLICE: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Off,
    /// It has been signalled, and has not run yet.
    Starting,
    Awake,
    Asleep,
}

struct Core {
    activity: Cell<Activity>,
    signalled: Cell<bool>,
    alarm: Cell<Instant>,
    stack: Cell<usize>,
}

impl Core {
    const fn new(activity: Activity) -> Self {
        Self {
            activity: Cell::new(activity),
            signalled: Cell::new(false),
            alarm: Cell::new(Instant::NEVER),
            stack: Cell::new(0),
        }
    }

    fn alarm_is_due(&self) -> bool {
        self.alarm.get() <= timer::now()
    }

    fn is_ready(&self) -> bool {
        match self.activity.get() {
            Activity::Off => false,
            Activity::Starting | Activity::Awake => true,
            Activity::Asleep => {
                self.signalled.get() || devices::unit_interrupts() || self.alarm_is_due()
            }
        }
    }
}

struct State {
    cores: [Core; CORES],
    slice_end: Cell<Instant>,
}

// SAFETY: there is one processor, and it reaches the state only with interrupts masked.
unsafe impl Sync for State {}

static STATE: State = State {
    cores: [Core::new(Activity::Awake), Core::new(Activity::Off)],
    slice_end: Cell::new(Instant::NEVER),
};
static RUNNING: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn core_id() -> usize {
    // Relaxed: there is one processor.
    RUNNING.load(Ordering::Relaxed)
}

/// The calling core, and the other.
fn cores(_: &Masked) -> (&Core, &Core) {
    (&STATE.cores[core_id()], &STATE.cores[1 - core_id()])
}

/// Sets the timer for a core that is running.
fn set_timer(masked: &Masked) {
    timer::set(cores(masked).0.alarm.get().min(STATE.slice_end.get()));
}

fn begin_slice(masked: &Masked) {
    if cores(masked).1.activity.get() != Activity::Off {
        STATE.slice_end.set(timer::now().after(SLICE));
    }
    set_timer(masked);
}

/// Gives the other core a turn if it has use for one, and says whether it had.
fn take_turns(masked: &Masked) -> bool {
    let (own, other) = cores(masked);
    if !other.is_ready() {
        return false;
    }
    let starting = other.activity.get() == Activity::Starting;
    if starting {
        other.activity.set(Activity::Awake);
        other.stack.set(start::second_stack());
    }
    // Relaxed: there is one processor.
    RUNNING.store(1 - core_id(), Ordering::Relaxed);
    begin_slice(masked);
    // SAFETY: interrupts are masked, and the other core is inside `switch` or has not started.
    unsafe { cpu::switch(own.stack.as_ptr(), other.stack.get(), starting.then_some(second_core)) };
    true
}

extern "C" fn second_core() -> ! {
    cpu::enable_interrupts();
    node::run_tasks()
}

/// The timer's interrupt. It runs in thread mode, on the stack of the core that it interrupts.
pub(super) extern "C" fn interrupt() {
    let masked = Masked::new();
    if STATE.slice_end.get() > timer::now() {
        set_timer(&masked);
    } else if !take_turns(&masked) {
        begin_slice(&masked);
    }
    if cores(&masked).0.alarm_is_due() {
        node::tick();
    }
}

/// One turn of a loop that waits for the other core, or for a peer.
pub(crate) fn relax() {
    let masked = Masked::new();
    if !masked.is_nested() {
        take_turns(&masked);
    }
}

/// Waits until the alarm, a signal or the unit's interrupt is pending.
pub(crate) fn sleep(masked: &Masked) {
    let (own, other) = cores(masked);
    own.activity.set(Activity::Asleep);
    while !own.is_ready() {
        if !take_turns(masked) {
            timer::set(own.alarm.get().min(other.alarm.get()));
            devices::wait(masked);
            begin_slice(masked);
        }
    }
    own.activity.set(Activity::Awake);
}

/// Makes this core's timer interrupt pending from `time` on.
pub(crate) fn set_alarm(time: Instant) {
    let masked = Masked::new();
    cores(&masked).0.alarm.set(time);
    set_timer(&masked);
}

/// Ends the present or the next sleep of `core`. The first signal to the second core starts it.
pub(crate) fn signal(core: usize) {
    let (masked, core) = (Masked::new(), &STATE.cores[core]);
    core.signalled.set(true);
    if core.activity.get() == Activity::Off {
        core.activity.set(Activity::Starting);
        begin_slice(&masked);
    }
}

pub(crate) fn clear_signal() {
    cores(&Masked::new()).0.signalled.set(false);
}
