//! The two ways into the engine, which all typed calls go through.
//!
//! Invariant: what a blocking call has borrowed is lent to an operation only under a [`BlockingCall`], which
//! takes it back before the call returns or unwinds.
#![expect(unsafe_code, reason = "lends borrowed slices to operations")]

use super::engine::Engine;
use super::fast_path::{FastPath, Value};
use super::memory::Partition;
use super::operation::Owner;
use super::plan::{Facts, Plan};
use super::{Call, Team};
use crate::context::Waits;
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::{ErrorKind, Group, Handle, Port, Rank, Result, Runtime, Span};

struct Request<'a> {
    team: Team<'a>,
    call: &'a Call<'a>,
    input: Option<Span>,
    output: Span,
}

impl Engine {
    /// Checks a call and queues it, or does nothing.
    ///
    /// # Safety
    ///
    /// The call's ranges stay valid and unchanged until the operation ends or is abandoned.
    unsafe fn submit<D: Device>(
        &mut self,
        port: &mut Port<D>,
        &Request { ref team, call, input, output }: &Request<'_>,
        owner: Owner,
    ) -> Result<usize> {
        port.check(port.endpoint())?;
        team.group.map_or(Ok(()), |(lease, _)| lease.check())?;
        let operation = self.vacant()?;
        let regions = &port.node().regions;
        let input = input.filter(|&input| input != output || input.is_empty());
        let (input, output) =
            (input.map(|span| span.pin(regions)).transpose()?, output.pin(regions)?);
        let facts = Facts {
            size: team.members.size(),
            rank: team.rank,
            input: input.as_ref().map(|input| input.memory().len()),
            output: output.memory().len(),
        };
        operation.plan = Plan::new(call, &facts)?;
        if operation.plan.reduction.element_size() > operation.memory.segment() {
            return Err(ErrorKind::TooLong.into());
        }
        let overlap = input.as_ref().is_some_and(|input| input.memory().overlaps(output.memory()));
        let partitions = match team.failure.or(overlap.then_some(ErrorKind::BadArgument)) {
            None => operation.plan.measure(call, &facts),
            Some(failure) => Err(failure),
        };
        let failure = partitions.err().map(|kind| kind.at(port.endpoint().rank));
        operation.doubling.prepare(team.members, team.rank, failure);
        // SAFETY: the caller's promise; an operation releases its memory in both cases.
        unsafe { operation.memory.lend(input, output, partitions.unwrap_or([Partition::NONE; 2])) };
        (operation.channel, operation.group) = (team.channel, team.group);
        (operation.rank, operation.owner) = (team.rank, owner);
        Ok(self.enqueue())
    }
}

/// The operation of a blocking call, which is abandoned if the call ends first.
struct BlockingCall<'a, D: Device> {
    runtime: &'a Runtime<D>,
    index: Option<usize>,
}

impl<D: Device> BlockingCall<'_, D> {
    #[cold]
    fn leave(&mut self) -> Option<Rank> {
        let index = self.index.take()?;
        self.runtime.engine(|engine, port| engine.abandon(port, index))
    }
}

impl<D: Device> Drop for BlockingCall<'_, D> {
    #[inline]
    fn drop(&mut self) {
        if self.index.is_some() {
            self.leave();
        }
    }
}

/// # Safety
/// Both are used within their borrows, and the first is only read.
#[inline]
unsafe fn spans(input: Option<&[u8]>, output: &mut [u8]) -> (Option<Span>, Span) {
    // SAFETY: the caller's word.
    unsafe { (input.map(|input| Span::from_raw(input.into())), Span::from_raw(output.into())) }
}

impl<D: Device> Runtime<D> {
    /// Sees a collective through, which `visit` may have begun.
    #[inline(never)]
    fn visit(&self, request: &Request<'_>, mut visit: BlockingCall<'_, D>) -> Result {
        let outcome = self.context().retry_in(request.call.name(), |port| {
            self.collectives().engine.with(port, |engine, port| {
                let index = match visit.index {
                    Some(index) => index,
                    None => {
                        // SAFETY: the visit ends or abandons the operation, within the borrow.
                        let index = unsafe { engine.submit(port, request, Owner::Caller) }?;
                        visit.index = Some(index);
                        engine.launch(port, index);
                        index
                    }
                };
                if let Err(lost) = request.team.members.check_alive(port.node()) {
                    engine.fail(index, lost);
                }
                let Some(outcome) = engine.collect(port, index) else {
                    port.waits_for(|_| engine.awaited(index));
                    return Err(ErrorKind::Again.into());
                };
                visit.index = None;
                outcome
            })
        });
        outcome.map_err(|error| error.kind().concerning(visit.leave().or(error.peer())))
    }

    /// Runs a collective on borrowed bytes.
    #[inline]
    pub(crate) fn collect(
        &self,
        team: Team<'_>,
        call: &Call<'_>,
        input: Option<&[u8]>,
        output: &mut [u8],
    ) -> Result {
        // SAFETY: the visit takes them back.
        let (input, output) = unsafe { spans(input, output) };
        self.visit(
            &Request { team, call, input, output },
            BlockingCall { runtime: self, index: None },
        )
    }
}

impl<D: Device> Group<D> {
    #[inline]
    pub(crate) fn team(&self) -> Team<'static> {
        let (members, rank) = (self.members(), self.rank().0);
        Team {
            channel: self.id(),
            members,
            rank,
            group: Some((self.lease, members)),
            failure: None,
        }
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
            _ => self.visit(
                call,
                input,
                output,
                BlockingCall { runtime: self.runtime(), index: None },
            ),
        }
    }

    #[inline(never)]
    pub(super) fn barrier_in_engine(&self) -> Result {
        self.run_fast(Some(FastPath::BARRIER), || (Call::Barrier, None, Span::EMPTY))
    }

    #[inline(never)]
    fn allreduce_spans(&self, how: &Reduction, input: Option<Span>, output: Span) -> Result {
        let fast_path = FastPath::allreduce(&self.runtime().node().regions, how, input, output);
        self.run_fast(fast_path, || (Call::Allreduce(*how), input, output))
    }

    /// Does a collective on the stack as far as that goes. `call` gives it in its general form.
    #[inline(always)]
    fn run_fast(
        &self,
        fast_path: Option<FastPath<'_>>,
        call: impl Fn() -> (Call<'static>, Option<Span>, Span),
    ) -> Result {
        let (runtime, mut values) = (self.runtime(), [Value::UNSET; 2]);
        let mut visit = BlockingCall { runtime, index: None };
        let done = runtime.context().briefly(
            #[inline(always)]
            |context| {
                context.check(context.endpoint()).and(self.lease.check())?;
                self.members().check_alive(context.node())?;
                let done: Result<bool> = runtime.collectives().engine.with(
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
                        let request = Request { team: self.team(), call: &call, input, output };
                        // SAFETY: the visit ends or abandons the operation, within the borrow.
                        let index = unsafe { engine.submit(port, &request, Owner::Caller) }?;
                        visit.index = Some(index);
                        engine.take_over(port, index, handover);
                        Ok(false)
                    },
                );
                context.glance_seldom();
                done
            },
        )?;
        if done {
            return Ok(());
        }
        let (call, input, output) = call();
        self.visit(&call, input, output, visit)
    }

    #[inline(never)]
    fn visit(
        &self,
        call: &Call<'_>,
        input: Option<Span>,
        output: Span,
        visit: BlockingCall<'_, D>,
    ) -> Result {
        self.runtime().visit(&Request { team: self.team(), call, input, output }, visit)
    }

    /// As [`run`](Self::run), on borrowed bytes.
    #[inline]
    pub(super) fn run_on(
        &self,
        call: &Call<'_>,
        input: Option<&[u8]>,
        output: &mut [u8],
    ) -> Result {
        // SAFETY: the call returns only once it has let go of them.
        let (input, output) = unsafe { spans(input, output) };
        self.run(call, input, output)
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
        // SAFETY: the ranges are borrowed for good.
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
        // SAFETY: the caller's promise.
        let attempt = |port: &mut _| unsafe { self.submit(port, call, input, output, handle) };
        self.runtime().context().retry_in(call.name(), attempt)
    }

    /// As [`start_raw`](Self::start_raw), but it neither waits nor advances.
    ///
    /// # Errors
    /// Also `Again`, while the [table](crate::Capacity::collectives) is full.
    ///
    /// # Safety
    /// As for [`start_raw`](Self::start_raw).
    pub unsafe fn try_start_raw(
        &self,
        call: &Call<'_>,
        input: Option<Span>,
        output: Span,
        handle: Handle,
    ) -> Result {
        // SAFETY: the caller's promise.
        self.runtime()
            .context()
            .lock(|port| unsafe { self.submit(port, call, input, output, handle) })
    }

    /// # Safety
    /// As for [`start_raw`](Self::start_raw).
    unsafe fn submit(
        &self,
        port: &mut Port<D>,
        call: &Call<'_>,
        input: Option<Span>,
        output: Span,
        handle: Handle,
    ) -> Result {
        let request = Request { team: self.team(), call, input, output };
        let counter = port.counter(handle)?;
        self.runtime().collectives().engine.with(port, |engine, port| {
            // SAFETY: the caller's promise.
            let index = unsafe { engine.submit(port, &request, Owner::Handle(counter)) }?;
            port.count(counter);
            engine.launch(port, index);
            Ok(())
        })
    }
}
