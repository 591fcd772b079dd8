//! Progress: by the program's own calls, by the waits of the other interfaces, and in the background.
#![expect(unsafe_code, reason = "exports names, and reads the program's arrays")]

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use kernel_rma::hal::{ContextSet, Device as _};

use super::{Context, State, all, find};
use crate::pami::buffer::items;
use crate::pami::collective;
use crate::pami::status::{Result, Status, answer};
use crate::runtime::progress;

const BUDGET: usize = 64;
const NAP: Duration = Duration::from_micros(200);
const ROUNDS_PER_NAP: usize = 4096;

impl Context {
    /// Polls once, runs the callbacks that are due, and says whether anything happened.
    fn step(&self) -> bool {
        let Some(mut advancing) = self.gate.try_lock_advance() else { return false };
        self.nesting.advance(self.thread_id(), || {
            collective::drive();
            let budget = |state: &mut State| if state.outbox.goes_first() { 0 } else { BUDGET };
            let worked = advancing.advance(budget, |port, state, due, work| {
                state.inbox.collect(port, due);
                state.outbox.advance(port, self.world, work > 0, due) | (work > 0)
            });
            let (handle, called) = (self.handle(), !advancing.own.is_empty());
            for (event, outcome) in advancing.own.drain(..) {
                event.fire(handle, outcome);
            }
            self.posts.run(handle) | worked | called
        })
    }

    #[inline]
    fn thread_id(&self) -> usize {
        self.world.node().device().thread_id()
    }

    /// The peer of the oldest operation of this context, or else of the world's.
    #[cold]
    fn longest_awaited(&self) -> Option<kernel_rma::Rank> {
        let own = self.gate.enter(|port, _| port.longest_awaited());
        own.or_else(|| self.world.context().try_lock(|core| core.longest_awaited())?)
    }

    fn step_if_unlocked(&self) -> bool {
        self.lock.try_with(|| self.step())
    }
}

pub(super) struct Companion;

impl kernel_rma::Companion for Companion {
    fn advance(&self, serving: bool) -> bool {
        let advance = |context: &Context| match serving && context.handle() != 0 {
            true => context.background.serve(context.handle(), || context.step_if_unlocked()),
            // What the program has destroyed still has its queue to empty, whoever has its lock.
            false if context.handle() == 0 => context.step(),
            false => context.step_if_unlocked(),
        };
        let auto_advanced = all().filter(|context| context.auto_advanced.load(Relaxed));
        auto_advanced.fold(false, |worked, context| advance(context) | worked)
    }
}

/// Says whether anything happened in at most `maximum` rounds.
#[inline]
fn poll(
    call: &str,
    handles: &[usize],
    maximum: usize,
    step: impl Fn(&Context) -> bool,
) -> Result<bool> {
    let mut world = None;
    for &handle in handles {
        let context = find(handle)?;
        context.nesting.check(call, context.thread_id())?;
        world = Some(context.world);
    }
    let Some(world) = world else { return Ok(false) };
    let device = world.node().device();
    let round = || {
        // Collectives and scattered transfers run on the world's context.
        let helped = progress::advance_world(world);
        let contexts = handles.iter().filter_map(|&handle| find(handle).ok());
        (contexts.fold(false, |worked, context| step(context) | worked), helped)
    };
    for count in 0..maximum {
        match round() {
            (true, _) => return Ok(true),
            (false, true) => {}
            _ if device.spins() > 0 => device.relax(),
            // Cores are scarce. A sleeper runs as soon as a packet comes; one that yields does not.
            _ if count.is_multiple_of(ROUNDS_PER_NAP) => {
                let watch = device.watch(ContextSet::ALL);
                match round() {
                    (true, _) => return Ok(true),
                    (false, true) => {}
                    _ => device.idle(ContextSet::ALL, watch, device.now().after(NAP)),
                }
            }
            _ => {}
        }
    }
    Ok(false)
}

#[inline]
fn advance(
    call: &'static str,
    handles: Result<&[usize]>,
    maximum: usize,
    step: impl Fn(&Context) -> bool,
) -> Status {
    let happened = handles.and_then(|handles| {
        let first = handles.first().map(|&handle| find(handle)).transpose()?;
        first.inspect(|first| first.polling.enter());
        let happened = poll(call, handles, maximum, step)?;
        first.inspect(|it| it.polling.leave(it.world, call, happened, || it.longest_awaited()));
        Ok(happened)
    });
    match happened {
        Ok(false) => Status::AGAIN,
        outcome => answer(call, || outcome.map(drop)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Context_advance(context: usize, maximum: usize) -> Status {
    advance("PAMI_Context_advance", Ok(&[context]), maximum, Context::step)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Context_advancev(
    contexts: *const usize,
    count: usize,
    maximum: usize,
) -> Status {
    // SAFETY: the program's array has that length.
    let handles = unsafe { items(contexts, count) };
    advance("PAMI_Context_advancev", handles, maximum, Context::step)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Context_trylock_advancev(
    contexts: *const usize,
    count: usize,
    maximum: usize,
) -> Status {
    // SAFETY: the program's array has that length.
    let handles = unsafe { items(contexts, count) };
    advance("PAMI_Context_trylock_advancev", handles, maximum, Context::step_if_unlocked)
}
