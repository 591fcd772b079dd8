//! The collectives that are under way: a queue for each geometry, of which only the first runs.
//!
//! The core's callback notes each end, and any context's next advance delivers the result and starts
//! the geometry's next collective. So an advance costs nothing for those that still run.
#![expect(unsafe_code, reason = "lends a round's buffers to the core")]

use crate::Arc;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use kernel_rma::hal::atomic::AtomicBool;
use kernel_rma::raw::try_start_collective;
use kernel_rma::{Completion, ErrorKind, Port, Step};

use super::exchange::Exchange;
use super::geometry::Geometry;
use super::part::{Kind, Part};
use crate::pami::status::{Fault, Result};
use crate::runtime::{Device, Lock};

/// This node's share of one collective.
struct Round {
    parts: Vec<Part>,
    /// How many parts it is to have.
    wanted: usize,
    exchange: Option<Exchange>,
}

struct Queue {
    geometry: Arc<Geometry>,
    rounds: VecDeque<Round>,
    /// Whether the core has the first round.
    running: bool,
    /// How many rounds have left the queue.
    finished: usize,
    /// For each member on this node, counting from the first round ever: the one after its latest.
    next: BTreeMap<usize, usize>,
}

/// By the address of their geometry.
static QUEUES: Lock<BTreeMap<usize, Queue>> = Lock::new(BTreeMap::new());
/// The queues whose first round has ended, and how. The core's callback cannot wait for [`QUEUES`].
static ENDED: Lock<Vec<(usize, Result)>> = Lock::new(Vec::new());
/// Whether [`ENDED`] has an entry. It is written under that lock, and only spares idle advances the
/// lock, so it is relaxed.
static ANY_ENDED: AtomicBool = AtomicBool::new(false);

/// Puts `part` behind its member's earlier ones.
pub(super) fn add(geometry: Arc<Geometry>, part: Part) {
    let (mut queues, key) = (QUEUES.lock(), Arc::as_ptr(&geometry).addr());
    let wanted = if part.rank.is_some() { geometry.local } else { 1 };
    let Queue { rounds, finished, next, .. } = queues.entry(key).or_insert_with(|| Queue {
        geometry,
        rounds: VecDeque::new(),
        running: false,
        finished: 0,
        next: BTreeMap::new(),
    });
    let mut index = rounds.len();
    if let (Some(rank), 2..) = (part.rank, wanted) {
        let next = next.entry(rank).or_default();
        let mut later = next.saturating_sub(*finished)..rounds.len();
        index = later.find(|&index| rounds[index].wanted > 1).unwrap_or(index);
        *next = *finished + index + 1;
    }
    match rounds.get_mut(index) {
        Some(round) => round.parts.push(part),
        None => rounds.push_back(Round { parts: Vec::from([part]), wanted, exchange: None }),
    }
    advance(&mut queues, key, None);
}

#[inline]
pub(in crate::pami) fn drive() {
    if ANY_ENDED.load(Relaxed)
        && let Some(mut queues) = QUEUES.try_lock()
    {
        let mut noted = ENDED.lock();
        ANY_ENDED.store(false, Relaxed);
        let ended = core::mem::take(&mut *noted);
        drop(noted);
        ended.into_iter().for_each(|(key, outcome)| advance(&mut queues, key, Some(outcome)));
    }
}

fn note_end(_: &mut Port<Device>, completion: Completion) -> Step {
    let mut ended = ENDED.lock();
    ended.push((completion.cookie as usize, completion.result.map_err(Fault::from)));
    ANY_ENDED.store(true, Relaxed);
    Step::Done
}

/// Finishes a queue's first round if it has an `outcome`, and starts the next that has all its parts.
fn advance(queues: &mut BTreeMap<usize, Queue>, key: usize, mut outcome: Option<Result>) {
    let Some(queue) = queues.get_mut(&key) else { return };
    loop {
        if let Some(outcome) = outcome
            && let Some(Round { mut parts, exchange, .. }) = queue.rounds.pop_front()
        {
            (queue.running, queue.finished) = (false, queue.finished + 1);
            let outcome = outcome
                .and_then(|()| exchange.map_or(Ok(()), |exchange| exchange.deliver(&mut parts)));
            parts.into_iter().for_each(|part| part.finish(outcome));
        }
        outcome = match queue.rounds.front_mut() {
            None => return drop(queues.remove(&key)),
            Some(round) if queue.running || round.parts.len() < round.wanted => break,
            Some(round) if round.parts[0].kind == Kind::Leave => Some(Ok(())),
            Some(round) => round.start(&queue.geometry, key).err().map(Err),
        };
        queue.running = outcome.is_none();
    }
}

impl Round {
    fn start(&mut self, geometry: &Geometry, key: usize) -> Result {
        let kind = self.parts[0].kind;
        if self.parts.iter().any(|part| part.kind != kind) {
            return Err(ErrorKind::CallsDiffer.into());
        }
        if let Some(flow) = kind.flow().filter(|_| geometry.is_multi_endpoint()) {
            self.parts.sort_unstable_by_key(|part| part.rank);
            self.exchange = Some(Exchange::new(geometry, flow, &self.parts)?);
        }
        let (call, input, output) =
            self.exchange.as_ref().map_or_else(|| self.parts[0].call(), Exchange::call);
        let world = geometry.group.world();
        let handle = world.handle()?;
        // SAFETY: the ranges and copies are on the heap, and the round keeps them untouched until
        // `note_end` has run. The program keeps its own buffers until its callback.
        let started = unsafe {
            let input = input.map(|input| input.span());
            try_start_collective(&geometry.group, &call, input, output.span(), handle)
        };
        started.inspect_err(|_| _ = world.release(handle))?;
        Ok(world.context().lock(|port| port.then(handle, &note_end, key as u64))?)
    }
}
