//! The collectives that are under way: a line for each geometry, which any context's advance moves on.
//!
//! Invariant: a round stays in its line, untouched, from its start until its handle is complete.
#![expect(unsafe_code, reason = "lends a round's buffers to the core")]

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::{ErrorKind, Handle};

use super::exchange::Exchange;
use super::geometry::Geometry;
use super::part::{Kind, Part};
use crate::pami::status::{Fault, Result};
use crate::runtime::Lock;

/// This node's share of one collective.
struct Round {
    parts: Vec<Part>,
    /// How many parts it is to have.
    wanted: usize,
    exchange: Option<Exchange>,
    handle: Option<Handle>,
}

struct Line {
    geometry: Arc<Geometry>,
    /// Only the first one runs.
    rounds: VecDeque<Round>,
}

static LINES: Lock<Vec<Line>> = Lock::new(Vec::new());
/// Whether there is a line. It only spares idle advances the lock, so it is relaxed.
static BUSY: AtomicBool = AtomicBool::new(false);

/// Puts `part` behind its member's earlier ones.
pub(super) fn add(geometry: Arc<Geometry>, part: Part) {
    let mut lines = LINES.lock();
    let wanted = if part.rank.is_some() { geometry.local } else { 1 };
    let index = lines.iter().position(|line| Arc::ptr_eq(&line.geometry, &geometry));
    let index = index.unwrap_or_else(|| {
        lines.push(Line { geometry, rounds: VecDeque::new() });
        lines.len() - 1
    });
    let rounds = &mut lines[index].rounds;
    let lacks = |round: &&mut Round| {
        wanted > 1
            && round.parts.len() < round.wanted
            && round.parts.iter().all(|other| other.rank != part.rank)
    };
    match rounds.iter_mut().find(lacks) {
        Some(round) => round.parts.push(part),
        None => rounds.push_back(Round {
            parts: Vec::from([part]),
            wanted,
            exchange: None,
            handle: None,
        }),
    }
    advance(&mut lines);
}

#[inline]
pub(in crate::pami) fn drive() {
    if BUSY.load(Relaxed)
        && let Some(mut lines) = LINES.try_lock()
    {
        advance(&mut lines);
    }
}

fn advance(lines: &mut Vec<Line>) {
    lines.retain_mut(|Line { geometry, rounds }| {
        while let Some(outcome) = rounds.front_mut().and_then(|round| round.advance(geometry)) {
            let Some(Round { mut parts, exchange, .. }) = rounds.pop_front() else { break };
            let outcome = outcome
                .and_then(|()| exchange.map_or(Ok(()), |exchange| exchange.deliver(&mut parts)));
            parts.into_iter().for_each(|part| part.finish(outcome));
        }
        !rounds.is_empty()
    });
    BUSY.store(!lines.is_empty(), Relaxed);
}

impl Round {
    /// Its outcome, once it has one.
    fn advance(&mut self, geometry: &Geometry) -> Option<Result> {
        if self.parts.len() < self.wanted {
            return None;
        }
        if self.parts[0].kind == Kind::Leave {
            return Some(Ok(()));
        }
        let handle = match self.handle.map_or_else(|| self.start(geometry), Ok) {
            Ok(handle) => *self.handle.insert(handle),
            Err(Fault::Core(error))
                if matches!(error.kind(), ErrorKind::Again | ErrorKind::OutOfHandles) =>
            {
                return None;
            }
            Err(fault) => return Some(Err(fault)),
        };
        geometry.group.world().context().lock(|port| match port.is_complete(handle) {
            Ok(false) => None,
            outcome => Some(outcome.and(port.release(handle)).map_err(Fault::from)),
        })
    }

    fn start(&mut self, geometry: &Geometry) -> Result<Handle> {
        let kind = self.parts[0].kind;
        if self.parts.iter().any(|part| part.kind != kind) {
            return Err(ErrorKind::CallsDiffer.into());
        }
        if let Some(flow) = kind.flow().filter(|_| geometry.is_crowded() && self.exchange.is_none())
        {
            self.parts.sort_unstable_by_key(|part| part.rank);
            self.exchange = Some(Exchange::new(geometry, flow, &self.parts)?);
        }
        let (call, input, output) =
            self.exchange.as_ref().map_or_else(|| self.parts[0].call(), Exchange::call);
        let world = geometry.group.world();
        let handle = world.handle()?;
        // SAFETY: the module's invariant. The program keeps its own buffers until the callback.
        let started = unsafe {
            geometry.group.try_start_raw(
                &call,
                input.map(|input| input.span()),
                output.span(),
                handle,
            )
        };
        Ok(started.map(|()| handle).or_else(|error| world.release(handle).and(Err(error)))?)
    }
}
