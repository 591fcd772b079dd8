//! A context's operations, from their calls to their callbacks.
//!
//! What finds no room waits in a queue for its endpoint, so a stalled peer holds up no other. What
//! has started is in flight, if anyone is to hear of it, until its handle is complete.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use kernel_rma::raw::CHECKED;
use kernel_rma::{Endpoint, Error, ErrorKind, Handle};

use super::{Due, Port, Request, Work};
use crate::pami::status::{Event, Fault, NO_MEMORY, Result};
use crate::runtime::World;

/// The place of an operation or a fence in the order of the calls.
type Serial = u64;

struct InFlight {
    handle: Handle,
    event: Event,
    purpose: Purpose,
}

enum Purpose {
    Operation(Option<Work>),
    Fence,
}

/// An operation whose handle is the world's. The core's fence on this context knows nothing of it.
struct Foreign {
    serial: Serial,
    to: Endpoint,
    entry: InFlight,
}

struct Fence {
    serial: Serial,
    /// `None` is every endpoint.
    to: Option<Endpoint>,
    event: Event,
}

#[derive(Default)]
struct Reports {
    due: Due,
    /// The first failure that had no callback.
    unheard: Option<Fault>,
}

#[derive(Default)]
pub(in crate::pami) struct Outbox {
    serial: Serial,
    /// No queue is empty.
    queues: BTreeMap<(u32, u8), VecDeque<(Serial, Request)>>,
    in_flight: Vec<InFlight>,
    foreign: Vec<Foreign>,
    /// The fences that wait for each endpoint, or under `None` for all, oldest first. No queue is empty.
    fences: BTreeMap<Option<(u32, u8)>, VecDeque<Fence>>,
    reports: Reports,
    went_first: bool,
}

fn key(endpoint: Endpoint) -> (u32, u8) {
    (endpoint.rank.0, endpoint.context)
}

fn is_full(error: Error) -> bool {
    matches!(error.kind(), ErrorKind::Again | ErrorKind::OutOfHandles)
}

impl Reports {
    #[inline]
    fn add(&mut self, event: Event, outcome: Result) {
        if event.is_wanted() {
            self.due.push((event, outcome));
        } else if let Err(fault) = outcome {
            self.unheard.get_or_insert(fault);
        }
    }

    /// Reports an operation if it has ended, and says whether it goes on.
    #[inline]
    fn follow(&mut self, port: &mut Port, entry: &InFlight) -> bool {
        let outcome = match port.is_complete(entry.handle) {
            Ok(false) => return true,
            outcome => outcome.map(drop),
        };
        let outcome = match &entry.purpose {
            Purpose::Operation(Some(work)) => {
                outcome.and_then(|()| work.finish(port, entry.handle)).map_err(Fault::from)
            }
            Purpose::Operation(None) => outcome.map_err(Fault::from),
            Purpose::Fence => self.unheard.take().map_or(outcome.map_err(Fault::from), Err),
        };
        release(port, [Some(entry.handle), None]);
        self.add(entry.event, outcome);
        false
    }
}

fn release(port: &mut Port, handles: [Option<Handle>; 2]) {
    for handle in handles.into_iter().flatten() {
        port.release(handle).expect("an operation's handle is released once");
    }
}

/// Takes the handles that are `wanted`, or none.
#[inline]
fn acquire(port: &mut Port, wanted: [bool; 2]) -> kernel_rma::Result<[Option<Handle>; 2]> {
    let local = wanted[0].then(|| port.handle()).transpose()?;
    let remote = wanted[1].then(|| port.handle()).transpose();
    Ok([local, remote.inspect_err(|_| release(port, [local, None]))?])
}

/// Starts `request`, and gives the handles of its local and its remote completion.
#[inline]
fn start(
    port: &mut Port,
    world: &World,
    request: &Request,
) -> kernel_rma::Result<[Option<Handle>; 2]> {
    let Request { to, work, local, remote } = request;
    if let Work::Scattered(_) = work {
        let handles = world.context().lock(|port| acquire(port, [local.is_wanted(), true]))?;
        let started = work.start(port, world, *to, handles);
        started.inspect_err(|_| world.context().lock(|port| release(port, handles)))?;
        return Ok(handles);
    }
    let watched = work.needs_watching() && !remote.is_wanted();
    let handles = acquire(port, [local.is_wanted() || watched, remote.is_wanted()])?;
    work.start(port, world, *to, handles).inspect_err(|_| release(port, handles))?;
    Ok(handles)
}

impl Outbox {
    /// Starts `request` if there is room and nothing is ahead of it, and else gives it back.
    #[inline]
    pub(in crate::pami) fn offer(
        &mut self,
        port: &mut Port,
        world: &World,
        request: Request,
    ) -> Result<Option<Request>> {
        self.serial += 1;
        if self.queues.contains_key(&key(request.to)) {
            return Ok(Some(request));
        }
        match start(port, world, &request) {
            Ok(handles) => self.watch(port, self.serial, request, handles),
            Err(error) if is_full(error) => return Ok(Some(request)),
            Err(error) => return Err(error.into()),
        }
        Ok(None)
    }

    /// Starts `request`, or queues it.
    #[inline]
    pub(in crate::pami) fn submit(
        &mut self,
        port: &mut Port,
        world: &World,
        request: Request,
    ) -> Result {
        self.offer(port, world, request)?.map_or(Ok(()), |request| self.enqueue(request))
    }

    #[cold]
    fn enqueue(&mut self, mut request: Request) -> Result {
        request.work.detach()?;
        let queue =
            self.queues.entry(key(request.to)).or_insert_with(|| VecDeque::with_capacity(1));
        queue.try_reserve(1).or(Err(NO_MEMORY))?;
        queue.push_back((self.serial, request));
        Ok(())
    }

    #[inline]
    fn watch(
        &mut self,
        port: &mut Port,
        serial: Serial,
        request: Request,
        handles: [Option<Handle>; 2],
    ) {
        let Request { to, work, local, remote } = request;
        let (is_foreign, mut work) = (matches!(work, Work::Scattered(_)), Some(work));
        for (handle, event) in handles.into_iter().zip([local, remote]) {
            let Some(handle) = handle else { continue };
            let entry = InFlight { handle, event, purpose: Purpose::Operation(work.take()) };
            if is_foreign {
                self.foreign.push(Foreign { serial, to, entry });
            } else if CHECKED || self.reports.follow(port, &entry) {
                // To the race checker an operation ends when it is followed, so that waits for an advance.
                self.in_flight.push(entry);
            }
        }
    }

    /// Has `event` told once all that has been submitted for `to` is remotely complete.
    pub(in crate::pami) fn fence(&mut self, to: Option<Endpoint>, event: Event) {
        self.serial += 1;
        let fence = Fence { serial: self.serial, to, event };
        self.fences.entry(to.map(key)).or_default().push_back(fence);
    }

    /// Has the next advance run a callback.
    pub(in crate::pami) fn report(&mut self, event: Event, outcome: Result) {
        self.reports.add(event, outcome);
    }

    /// Whether this advance is only to run the callbacks that are due already. A program that waits
    /// for a short send then sees it end before the answer to it comes. It is never so twice in a row,
    /// or a chain of callbacks would starve what arrives.
    #[inline]
    pub(super) fn goes_first(&mut self) -> bool {
        self.went_first = !self.went_first
            && (!self.reports.due.is_empty() || CHECKED && !self.in_flight.is_empty());
        self.went_first
    }

    /// Moves everything on, and adds to `due`. Says whether it has started anything. An operation can
    /// only have ended if the core has `worked`.
    #[inline]
    pub(super) fn advance(
        &mut self,
        port: &mut Port,
        world: &World,
        worked: bool,
        due: &mut Due,
    ) -> bool {
        if worked || CHECKED {
            self.in_flight.retain(|entry| self.reports.follow(port, entry));
        }
        if !self.foreign.is_empty() {
            world.context().lock(|port| {
                self.foreign.retain(|foreign| self.reports.follow(port, &foreign.entry))
            });
        }
        let started = !self.queues.is_empty() && self.start_queued(port, world);
        if !self.fences.is_empty() {
            self.start_fences(port);
        }
        due.append(&mut self.reports.due);
        started
    }

    fn start_queued(&mut self, port: &mut Port, world: &World) -> bool {
        let (mut queues, mut any) = (core::mem::take(&mut self.queues), false);
        queues.retain(|_, queue| {
            while let Some((_, request)) = queue.front() {
                let started = start(port, world, request);
                let taken = queue.pop_front_if(|_| !started.is_err_and(is_full));
                let Some((serial, request)) = taken else { return true };
                any = true;
                match started {
                    Ok(handles) => self.watch(port, serial, request, handles),
                    Err(error) => {
                        let heard = [request.local, request.remote]
                            .into_iter()
                            .filter(|event| event.is_wanted());
                        let count =
                            heard.map(|event| self.report(event, Err(error.into()))).count();
                        if count == 0 {
                            self.report(Event::NONE, Err(error.into()));
                        }
                    }
                }
            }
            false
        });
        self.queues = queues;
        any
    }

    /// Hands the core each fence that has nothing but the core's own operations before it.
    fn start_fences(&mut self, port: &mut Port) {
        let mut fences = core::mem::take(&mut self.fences);
        fences.retain(|_, queue| {
            while queue.pop_front_if(|fence| self.start_fence(port, fence)).is_some() {}
            !queue.is_empty()
        });
        self.fences = fences;
    }

    /// Says whether the fence has been handed to the core, or has failed.
    fn start_fence(&mut self, port: &mut Port, fence: &Fence) -> bool {
        let is_earlier = |queue: &VecDeque<(Serial, Request)>| {
            queue.front().is_some_and(|(serial, _)| *serial < fence.serial)
        };
        let queued = match fence.to {
            Some(to) => self.queues.get(&key(to)).is_some_and(is_earlier),
            None => self.queues.values().any(is_earlier),
        };
        let mut foreign = self.foreign.iter().filter(|foreign| foreign.serial < fence.serial);
        if queued || foreign.any(|foreign| fence.to.is_none_or(|to| to == foreign.to)) {
            return false;
        }
        let Ok(handle) = port.handle() else { return false };
        let started = match fence.to {
            Some(to) => port.start_fence(to, handle),
            None => port.start_fence_all(handle),
        };
        let entry = InFlight { handle, event: fence.event, purpose: Purpose::Fence };
        match started {
            Ok(()) if CHECKED || self.reports.follow(port, &entry) => self.in_flight.push(entry),
            Ok(()) => {}
            Err(error) => {
                release(port, [Some(handle), None]);
                if error.is_again() {
                    return false;
                }
                self.reports.add(fence.event, Err(error.into()));
            }
        }
        true
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queues.is_empty()
            && self.in_flight.is_empty()
            && self.foreign.is_empty()
            && self.fences.is_empty()
    }

    /// Drops every callback. The operations go on.
    pub(super) fn silence(&mut self) {
        for (_, request) in self.queues.values_mut().flatten() {
            (request.local, request.remote) = (Event::NONE, Event::NONE);
        }
        let foreign = self.foreign.iter_mut().map(|foreign| &mut foreign.entry);
        self.in_flight.iter_mut().chain(foreign).for_each(|entry| entry.event = Event::NONE);
        self.fences.clear();
        self.reports.due.clear();
    }

    pub(super) fn forget_failure(&mut self) {
        self.reports.unheard = None;
    }
}
