//! The one loop in which every blocking call waits: advance, spin for a while, then sleep.

use core::time::Duration;

use super::note::Stall;
use super::{Port, Progress, Rest};
use crate::hal::{ContextSet, Device, Instant, WaitNote, Watch};
use crate::{Error, ErrorKind, FAST_PATHS, Node, Result};

/// The budget of each advance, between which a wait checks what it waits for.
pub(crate) const BUDGET: usize = 64;
/// How many rounds of spinning or working pass between two readings of the clock.
const ROUNDS_PER_CLOCK: u32 = 256;
/// How many polls of the rings a round of spinning makes, when only an arrival can end the wait.
const POLLS_PER_ROUND: u32 = 16;
const NAP: Duration = Duration::from_micros(200);

/// What a wait needs beyond its own context's traffic and time-out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Context,
    /// It is woken by all that happens on the node.
    Node,
    /// It has no deadline.
    Endless,
}

/// One try of a blocking call. It is a trait so that passing one costs less code than a `dyn FnMut`.
pub(super) trait Attempt<D: Device, A = ()> {
    fn attempt(&mut self, port: &mut Port<D>, argument: A) -> Result;
}

impl<D: Device, A, F: FnMut(&mut Port<D>, A) -> Result> Attempt<D, A> for F {
    fn attempt(&mut self, port: &mut Port<D>, argument: A) -> Result {
        self(port, argument)
    }
}

/// Calls `attempt` until its answer is not `Again`, and advances meanwhile. `call` is what a report
/// of a hang names.
#[inline]
pub(crate) fn block<P: Progress + ?Sized, R>(
    progress: &mut P,
    scope: Scope,
    call: &'static str,
    mut attempt: impl FnMut(&mut Port<P::Device>) -> Result<R>,
) -> Result<R> {
    let mut outcome = Err(ErrorKind::Again.into());
    if FAST_PATHS {
        outcome = first_try(progress, scope, &mut attempt);
        if !outcome.as_ref().is_err_and(|error| error.is_again()) {
            return outcome;
        }
    }
    let (place, go_on) = (&mut outcome, if FAST_PATHS { wait } else { block_any });
    go_on(progress, scope, call, &mut move |port: &mut Port<P::Device>, ()| {
        attempt(port).map(|value| *place = Ok(value))
    })?;
    outcome
}

/// As [`block`], with one copy of the first try too, for calls that seldom get by without a wait.
#[inline(never)]
pub(super) fn block_any<P: Progress + ?Sized>(
    progress: &mut P,
    scope: Scope,
    call: &'static str,
    attempt: &mut dyn Attempt<P::Device>,
) -> Result {
    match first_try(progress, scope, |port| attempt.attempt(port, ())) {
        Err(error) if error.is_again() => wait(progress, scope, call, attempt),
        outcome => outcome,
    }
}

#[inline(always)]
fn first_try<P: Progress + ?Sized, R>(
    progress: &mut P,
    scope: Scope,
    attempt: impl FnOnce(&mut Port<P::Device>) -> Result<R>,
) -> Result<R> {
    let first = progress.with(|context| {
        let outcome = attempt(&mut context.port);
        // Even a call that need not wait advances, or a loop of them would starve this node's peers.
        if !outcome.as_ref().is_err_and(|error| error.is_again()) {
            context.poll_and_relax();
        }
        outcome
    });
    if let Some(companion) = progress.companion() {
        companion.advance(scope == Scope::Endless);
    }
    first
}

/// One copy serves all of a program's blocking calls.
#[inline(never)]
fn wait<P: Progress + ?Sized>(
    progress: &mut P,
    scope: Scope,
    call: &'static str,
    attempt: &mut dyn Attempt<P::Device>,
) -> Result {
    let mut waiter = progress.with(|context| {
        context.port.waits = context.port.waits.wrapping_add(1);
        Waiter::new(&context.port, scope)
    });
    // A progress thread waits for nobody, and a timed `wait_until` is how a program pauses.
    let blocked = scope == Scope::Context || scope == Scope::Node && waiter.timeout.is_none();
    loop {
        let companion = progress.companion();
        let helped = companion.is_some_and(|other| other.advance(scope == Scope::Endless));
        if companion.is_some() {
            waiter.accompany();
        }
        let (outcome, rest) = progress.with(|context| {
            // What a companion waits for need not wake anyone.
            context.port.rest = if companion.is_some() { Rest::Nap } else { Rest::Sleep };
            if FAST_PATHS && waiter.polls_rings {
                context.port.await_arrival(waiter.node.device().spins().min(POLLS_PER_ROUND));
            }
            context.port.blocked = blocked;
            let work = context.poll(BUDGET);
            context.port.blocked = false;
            let outcome = match scope != Scope::Endless && waiter.is_note_due() {
                true => context.port.attempt_and_note(call, &mut waiter.stall, attempt),
                false => attempt.attempt(&mut context.port, ()),
            };
            (outcome, (work == 0 && !helped && !context.port.fresh).then_some(context.port.rest))
        });
        match outcome {
            Err(error) if error.is_again() => waiter.pause(rest, error)?,
            outcome => return outcome,
        }
    }
}

struct Waiter<D: Device> {
    node: &'static Node<D>,
    contexts: ContextSet,
    timeout: Option<Duration>,
    /// Set at the first reading of the clock, so that a short wait makes none.
    deadline: Option<Instant>,
    rounds: u32,
    spins: u32,
    /// Whether the next round polls the rings [`POLLS_PER_ROUND`] times, and not just once.
    polls_rings: bool,
    watch: Option<Watch>,
    /// Whether the node's note may speak of this wait.
    noted: bool,
    stall: Stall,
}

impl<D: Device> Drop for Waiter<D> {
    #[inline]
    fn drop(&mut self) {
        if self.noted {
            self.node.note_wait(WaitNote::NONE);
        }
    }
}

impl<D: Device> Waiter<D> {
    #[inline]
    fn new(port: &Port<D>, scope: Scope) -> Self {
        Self {
            node: port.node,
            contexts: if scope == Scope::Node {
                ContextSet::ALL
            } else {
                ContextSet::only(port.endpoint.context)
            },
            timeout: port.timeout.filter(|_| scope != Scope::Endless),
            deadline: None,
            rounds: 0,
            spins: 0,
            polls_rings: FAST_PATHS
                && scope != Scope::Node
                && port.node.device().spins() >= POLLS_PER_ROUND,
            watch: None,
            noted: false,
            stall: Stall::default(),
        }
    }

    /// Whether this round is the last before a sleep or a reading of the clock.
    #[inline]
    fn is_note_due(&mut self) -> bool {
        let due =
            self.watch.is_some() || self.rounds.wrapping_add(1).is_multiple_of(ROUNDS_PER_CLOCK);
        self.noted |= due;
        due
    }

    /// Listens for the node's other contexts too.
    fn accompany(&mut self) {
        if core::mem::replace(&mut self.contexts, ContextSet::ALL) != ContextSet::ALL {
            self.watch = None;
        }
    }

    /// Lets time pass after a round that ended in `again`. `rest` is `None` if the round did work.
    #[inline]
    fn pause(&mut self, rest: Option<Rest>, again: Error) -> Result {
        let watch = self.watch.take();
        let polls = if FAST_PATHS && self.polls_rings { POLLS_PER_ROUND } else { 1 };
        self.polls_rings = FAST_PATHS
            && self.contexts != ContextSet::ALL
            && rest.is_none_or(|rest| rest == Rest::Sleep)
            && self.node.device().spins().saturating_sub(self.spins) >= POLLS_PER_ROUND;
        match rest {
            None => (self.spins, self.stall.idle_since) = (0, None),
            Some(rest) if rest == Rest::Spin || self.spins < self.node.device().spins() => {
                self.spins = self.spins.saturating_add(polls);
                self.node.device().relax();
            }
            Some(rest) => return self.sleep(watch, rest, again),
        }
        self.rounds = self.rounds.wrapping_add(1);
        if self.rounds.is_multiple_of(ROUNDS_PER_CLOCK) {
            self.node.device().relax();
            self.deadline(again)?;
        }
        Ok(())
    }

    /// Asks to be woken; and if the round after that has found nothing either, sleeps.
    #[cold]
    fn sleep(&mut self, watch: Option<Watch>, rest: Rest, again: Error) -> Result {
        let deadline = self.deadline(again)?;
        match watch {
            None => self.watch = Some(self.node.device().watch(self.contexts)),
            Some(watch) => {
                let until = if rest == Rest::Nap {
                    deadline.min(self.node.device().now().after(NAP))
                } else {
                    deadline
                };
                self.node.device().idle(self.contexts, watch, until);
            }
        }
        Ok(())
    }

    /// The deadline, unless it has passed or the device has faulted.
    #[cold]
    fn deadline(&mut self, again: Error) -> Result<Instant> {
        if let Some(fault) = self.node.device().fault() {
            return Err(fault.into());
        }
        let Some(timeout) = self.timeout else { return Ok(Instant::NEVER) };
        let now = self.node.device().now();
        match *self.deadline.get_or_insert(now.after(timeout)) {
            deadline if now < deadline => Ok(deadline),
            _ => Err(ErrorKind::TimedOut.concerning(again.peer())),
        }
    }
}
