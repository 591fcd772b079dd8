//! The two ways into the engine, blocking and started, and all that they lend to it.
//!
//! A record outlives the call that made it, so it holds buffers, ranges, members and a closure as if
//! they were `'static`. A blocking call lends them only under a [`BlockingCall`], which takes them
//! back before the call returns or unwinds. A started call's are `'static`, or vouched for.
#![expect(unsafe_code, reason = "lends borrowed memory and closures to the engine")]

use core::mem::transmute;
use core::time::Duration;

use super::call::{Combine, Lent};
use super::engine::Engine;
use super::fast_path::{self, FastPath};
use super::memory::{Memory, SHORT};
use super::operation::Owner;
use super::plan::Plan;
use super::scratch::StackBuffer;
use super::{Call, Team};
use crate::context::{Rest, Waits};
use crate::group::Lease;
use crate::hal::{Device, Instant};
use crate::reduce::Reduction;
use crate::region::Exposed;
use crate::{ErrorKind, FAST_PATHS, Group, Handle, Plain, Port, Rank, Result, Runtime, Span};

/// How long a call waits for one of its own group's collectives to free a record.
const PATIENCE: Duration = Duration::from_secs(5);

/// A call as the engine takes it.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) team: Team<'static>,
    /// The slot that has the team's list. With none, the list is the caller's.
    pub(super) lease: Option<Lease>,
    pub(super) call: &'a Call<'static>,
    pub(super) input: Option<Span>,
    pub(super) output: Span,
    /// Why this member cannot do its part. It ends the collective on all.
    pub(super) failure: Option<ErrorKind>,
}

/// The operation of a blocking call, which is abandoned if the call ends first.
struct BlockingCall<'a, D: Device> {
    runtime: &'a Runtime<D>,
    index: Option<u32>,
}

impl<D: Device> BlockingCall<'_, D> {
    /// Takes back all that was lent, and says whom the operation was waiting for.
    #[cold]
    fn abandon(&mut self) -> Option<Rank> {
        self.index?;
        // The index is taken only under the lock, so that an unwind on the way tries again.
        self.runtime.engine(|engine, port| engine.abandon(port, self.index.take()?))
    }

    /// Submits the request unless the fast path has, and waits for the end.
    #[inline(never)]
    fn finish(mut self, request: &Request<'_>) -> Result {
        let (engine, mut deadline) = (&self.runtime.collectives().engine, None);
        let outcome = self.runtime.context().retry_in(request.call.name(), |port| {
            engine.with(port, |engine, port| {
                let index = match self.index {
                    Some(index) => index,
                    None => {
                        let place = admit(engine, port, request, Owner::Caller, &mut deadline)?;
                        self.index = Some(place.0);
                        engine.launch(port, place, None);
                        place.0
                    }
                };
                let Some(outcome) = engine.collect(index) else {
                    port.waits_for_call_by(|_| engine.awaited(index));
                    return Err(ErrorKind::Again.into());
                };
                note!(super::race::leave(port, index));
                self.index = None;
                outcome
            })
        });
        outcome.map_err(|error| self.abandon().map_or(error, |peer| error.kind().at(peer)))
    }
}

impl<D: Device> Drop for BlockingCall<'_, D> {
    #[inline]
    fn drop(&mut self) {
        if self.index.is_some() {
            self.abandon();
        }
    }
}

/// As [`Engine::submit`], but a wait for a record ends after [`PATIENCE`]: the other members may
/// be waiting for something that this one does only after its call.
#[inline]
fn admit<D: Device>(
    engine: &mut Engine,
    port: &mut Port<D>,
    request: &Request<'_>,
    owner: Owner,
    deadline: &mut Option<Instant>,
) -> Result<(u32, u32)> {
    engine.submit(port, request, owner).map_err(|error| {
        if !error.is_again() {
            return error;
        }
        port.rest_at_most(Rest::Nap);
        let now = port.node().device().now();
        if now < *deadline.get_or_insert(now.after(PATIENCE)) { error } else { engine.full() }
    })
}

impl<D: Device> Runtime<D> {
    /// Runs a collective in place on `words`, for a team that need not be a group yet.
    pub(super) fn run_on_team(
        &self,
        (team, lease): (Team<'_>, Option<Lease>),
        call: &Call<'static>,
        words: &mut [u64],
        failure: Option<ErrorKind>,
    ) -> Result {
        // SAFETY: the `BlockingCall` takes the words back, and the list too unless a slot keeps it.
        let (team, output) = unsafe {
            (transmute::<Team<'_>, Team<'static>>(team), Span::from_raw(words.into()).as_bytes())
        };
        let request = Request { team, lease, call, input: None, output, failure };
        BlockingCall { runtime: self, index: None }.finish(&request)
    }
}

impl<D: Device> Group<D> {
    #[inline]
    pub(super) fn team(&self) -> Team<'static> {
        Team { channel: self.id(), members: self.members(), rank: self.rank().0 }
    }

    /// # Safety
    /// The call's ranges stay valid and unchanged until the operation ends or is abandoned.
    #[inline]
    unsafe fn request<'a>(
        &self,
        call: &'a Call<'_>,
        input: Option<Span>,
        output: Span,
    ) -> Request<'a> {
        // SAFETY: only the ranges' lifetime changes, and the engine drops them at that point.
        let call = unsafe { transmute::<&Call<'_>, &Call<'static>>(call) };
        Request { team: self.team(), lease: Some(self.lease), call, input, output, failure: None }
    }

    /// Does any collective, and waits for it. With no `input`, or one that is `output`, it works in
    /// place. [`Span::from_raw`] reaches memory in no region, which is free again on return.
    ///
    /// # Errors
    /// As the [module](crate::collective#errors) lists them.
    #[inline]
    pub fn run(&self, call: &Call<'_>, input: Option<Span>, output: Span) -> Result {
        match call {
            Call::Barrier => self.barrier_in_engine(),
            Call::Allreduce(how) => self.allreduce_spans(how, input, output),
            _ => self.run_any(call, input, output),
        }
    }

    /// As [`run`](Self::run), on borrowed bytes.
    #[inline]
    pub(super) fn run_on(
        &self,
        call: &Call<'_>,
        input: Option<&[u8]>,
        output: &mut [u8],
    ) -> Result {
        // SAFETY: `run` lets go of both before it returns or unwinds, and only reads an input.
        let (input, output) = unsafe {
            (input.map(|input| Span::from_raw(input.into())), Span::from_raw(output.into()))
        };
        self.run(call, input, output)
    }

    #[inline(never)]
    pub(super) fn barrier_in_engine(&self) -> Result {
        let fast_path = FAST_PATHS.then_some(FastPath::BARRIER);
        self.run_fast(fast_path, || (Call::Barrier, None, Span::EMPTY))
    }

    #[inline(never)]
    fn allreduce_spans(&self, how: &Reduction, input: Option<Span>, output: Span) -> Result {
        let user = fast_path::buffers(&self.runtime().node().regions, input, output);
        let fast_path = user.as_ref().and_then(|user| FastPath::allreduce(how, user));
        self.run_fast(fast_path.filter(|_| FAST_PATHS), || (Call::Allreduce(*how), input, output))
    }

    #[inline(never)]
    fn run_any(&self, call: &Call<'_>, input: Option<Span>, output: Span) -> Result {
        let (runtime, team) = (self.runtime(), self.team());
        // SAFETY: the call's ranges go only into `user`, which ends with this function.
        let Request { call: lent, .. } = unsafe { self.request(call, input, output) };
        if FAST_PATHS
            && output.len().max(input.map_or(0, |input| input.len())) <= SHORT
            && let Some(mut user) = fast_path::buffers(&runtime.node().regions, input, output)
            && let Ok(mut plan) = Plan::new(call, self.size(), user.is_in_place())
            && plan.check(lent, &mut user, &team).is_ok()
            && let memory = (Memory { user: &user, scratch: [Exposed::EMPTY; 2] })
            && let Some(fast_path) = FastPath::of(&plan, &memory, &team)
        {
            return self.run_fast(Some(fast_path), || (*call, input, output));
        }
        self.finish(call, input, output, BlockingCall { runtime, index: None })
    }

    /// Does a collective on the stack as far as that goes. `call` gives it in its general form.
    #[inline(always)]
    fn run_fast<'c>(
        &self,
        fast_path: Option<FastPath<'_>>,
        call: impl Fn() -> (Call<'c>, Option<Span>, Span),
    ) -> Result {
        let (runtime, mut values) = (self.runtime(), [StackBuffer::UNSET; 2]);
        let (engine, mut blocking) =
            (&runtime.collectives().engine, BlockingCall { runtime, index: None });
        let done = runtime.context().lock_for_spin(
            #[inline(always)]
            |context| {
                context.check(context.endpoint()).and(self.lease.check())?;
                self.members().check_alive(context.node())?;
                let done: Result<bool> = engine.with(
                    context,
                    #[inline(always)]
                    |engine, port| {
                        let (Some(fast_path), Some(early)) =
                            (&fast_path, engine.if_idle(self.lease))
                        else {
                            return Ok(false);
                        };
                        let Err(handover) = fast_path.run(self, port, early, &mut values) else {
                            return Ok(true);
                        };
                        core::hint::cold_path();
                        let (call, input, output) = call();
                        // SAFETY: `blocking` ends or abandons the operation while the ranges are borrowed.
                        let request = unsafe { self.request(&call, input, output) };
                        // Nothing else runs, so there is a record, and scratch memory for the value.
                        let place = engine.submit(port, &request, Owner::Caller)?;
                        blocking.index = Some(place.0);
                        engine.launch(port, place, Some(&handover));
                        Ok(false)
                    },
                );
                context.poll_sometimes();
                done
            },
        )?;
        if done {
            return Ok(());
        }
        let (call, input, output) = call();
        self.finish(&call, input, output, blocking)
    }

    #[inline(never)]
    fn finish(
        &self,
        call: &Call<'_>,
        input: Option<Span>,
        output: Span,
        blocking: BlockingCall<'_, D>,
    ) -> Result {
        // SAFETY: `blocking` ends or abandons the operation while `call` is still borrowed.
        blocking.finish(&unsafe { self.request(call, input, output) })
    }

    /// Starts what [`run`](Self::run) does. `handle` counts it until this member's part is over and
    /// its buffers are free. A group's collectives run one after another, in the order of their calls.
    ///
    /// # Errors
    /// Those that the [module](crate::collective#errors) lists as refused at once. The others go to
    /// the handle.
    #[inline]
    pub fn start(
        &self,
        call: &Call<'static>,
        input: Option<Span>,
        output: Span,
        handle: Handle,
    ) -> Result {
        // SAFETY: the call's ranges are `'static`.
        unsafe { self.start_raw(call, input, output, handle) }
    }

    /// As [`start`](Self::start), with ranges that the caller keeps alive.
    ///
    /// # Errors
    /// As [`start`](Self::start).
    ///
    /// # Safety
    /// The ranges of the call's [`Blocks`](super::Blocks) stay valid and unchanged until the
    /// collective is complete.
    pub unsafe fn start_raw(
        &self,
        call: &Call<'_>,
        input: Option<Span>,
        output: Span,
        handle: Handle,
    ) -> Result {
        // SAFETY: the caller keeps the ranges until the collective is complete.
        let (request, mut deadline) = (unsafe { self.request(call, input, output) }, None);
        let attempt = |port: &mut _| self.start_on(port, &request, handle, &mut deadline);
        self.runtime().context().retry_in(call.name(), attempt)
    }

    fn start_on(
        &self,
        port: &mut Port<D>,
        request: &Request<'_>,
        handle: Handle,
        deadline: &mut Option<Instant>,
    ) -> Result {
        let counter = port.counter(handle)?;
        self.runtime().collectives().engine.with(port, |engine, port| {
            let place = admit(engine, port, request, Owner::Handle(counter), deadline)?;
            port.count(counter);
            engine.launch(port, place, None);
            Ok(())
        })
    }
}

/// As [`Group::start_raw`], but it never advances, so it runs no handler or callback.
///
/// # Errors
/// Also `Again`, where `start_raw` would wait for a record. A node with an allocator never does.
///
/// # Safety
/// As for [`Group::start_raw`].
pub unsafe fn try_start_collective<D: Device>(
    group: &Group<D>,
    call: &Call<'_>,
    input: Option<Span>,
    output: Span,
    handle: Handle,
) -> Result {
    // SAFETY: the caller keeps the ranges until the collective is complete.
    let request = unsafe { group.request(call, input, output) };
    group.runtime().context().lock(|port| group.start_on(port, &request, handle, &mut None))
}

/// `combine(a, b)`, where `a` comes from lower ranks than `b`. It may run on any core of the node,
/// and must not call the runtime.
impl<T: Plain, F: Fn(T, T) -> T + Sync> Combine<T> for F {
    fn reduction(self) -> Result<Reduction>
    where
        Self: 'static,
    {
        const { assert!(size_of::<F>() == 0, "a started collective's closure cannot capture") };
        // It has no bytes and is never dropped, so its address stays good.
        Ok(Combine::<T>::lend(&*core::mem::ManuallyDrop::new(self))?.0)
    }

    #[inline]
    fn lend(&self) -> Result<Lent<'_>> {
        unsafe fn each<T: Plain, F: Fn(T, T) -> T>(
            closure: usize,
            target: *mut u8,
            source: *const u8,
            count: usize,
        ) {
            // SAFETY: `closure` is the address of a live `F`, which is `Sync`. The pointers lead to
            // `count` elements, and any bytes are a `T`.
            unsafe {
                let combine = &*core::ptr::with_exposed_provenance::<F>(closure);
                for index in 0..count {
                    let (to, from) = (target.cast::<T>().add(index), source.cast::<T>().add(index));
                    to.write_unaligned(combine(from.read_unaligned(), to.read_unaligned()));
                }
            }
        }

        let closure = core::ptr::from_ref(self).expose_provenance();
        // SAFETY: `each` suits any bytes. A `Lent` goes only to a blocking call made while the closure
        // is borrowed, and an abandoned operation never calls its caller's function.
        let reduction =
            unsafe { Reduction::from_function(each::<T, F>, closure, size_of::<T>(), 1, false) };
        reduction.map(Lent::new)
    }
}
