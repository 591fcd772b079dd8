//! A checked collective with its staged buffers, from the core's call to the program's result.
//!
//! Two cases have no counterpart in the core: calls on an intercommunicator, and reductions whose
//! elements are longer than its buffer. Both become an all-to-all in which most blocks are empty. A
//! reduction's receivers then hold every contribution, and combine them in the order of the ranks.
//!
//! Invariant: a job stays in place, unchanged, until the collective that it has started has ended.
#![expect(unsafe_code, reason = "lends ranges to the core")]

use alloc::vec;
use core::ops::Range;

use kernel_rma::collective::{Blocks, Call};
use kernel_rma::{Handle, Rank, Span};

use super::combine::Combiner;
use super::stage::{Setting, Side, Stage};
use super::{Collective, Kind};
use crate::mpi::comm::{Comm, Team};
use crate::mpi::prelude::*;
use crate::runtime::COLLECTIVE_BUFFER;

/// What one rank has to do with a call.
#[derive(Clone, Copy)]
pub(super) struct Role {
    pub(super) kind: Kind,
    pub(super) rank: usize,
    pub(super) is_root: bool,
    /// The root, if it is among this rank's peers.
    pub(super) root: Option<usize>,
}

impl Role {
    #[inline]
    pub(super) fn new(comm: &Comm, kind: Kind) -> Result<Self> {
        let role = Self { kind, rank: comm.rank as usize, is_root: false, root: None };
        match kind {
            Kind::Broadcast(root)
            | Kind::Gather(root)
            | Kind::Scatter(root)
            | Kind::Reduce(root) => {
                if comm.is_inter() && matches!(root, MPI_ROOT | MPI_PROC_NULL) {
                    return Ok(Self { is_root: root == MPI_ROOT, ..role });
                }
                comm.peers.node(root).map_err(|error| error.classed(MPI_ERR_ROOT))?;
                let is_root = !comm.is_inter() && root == comm.rank;
                return Ok(Self { is_root, root: Some(root as usize), ..role });
            }
            Kind::Scan | Kind::ExclusiveScan => {
                require!(!comm.is_inter(), MPI_ERR_COMM, "a scan takes no intercommunicator");
            }
            _ => {}
        }
        Ok(role)
    }

    /// Of so many peers, those that get this rank's data, and those whose data it gets.
    #[inline]
    pub(super) fn partners(self, peers: usize) -> [Range<usize>; 2] {
        let all = if self.is_root { 0..peers } else { 0..0 };
        let root = self.root.map_or(0..0, |root| root..root + 1);
        match self.kind {
            Kind::Barrier => [0..0, 0..0],
            Kind::Broadcast(_) if self.is_root => [all, 0..0],
            Kind::Broadcast(_) | Kind::Scatter(_) => [all, root],
            Kind::Gather(_) | Kind::Reduce(_) => [root, all],
            Kind::Scan => [self.rank..peers, 0..self.rank + 1],
            Kind::ExclusiveScan => [self.rank + 1..peers, 0..self.rank],
            _ => [0..peers, 0..peers],
        }
    }
}

/// A job as an all-to-all over the team.
struct Exchange {
    sent: Vec<Range<usize>>,
    received: Vec<Range<usize>>,
    /// For a reduction: the contributions, one after the other.
    contributions: Option<Stage>,
}

pub(super) struct Job {
    team: Team,
    role: Role,
    ranged: bool,
    /// `None` in place.
    input: Option<Stage>,
    output: Stage,
    /// Whether the output has a result for the program.
    delivers: bool,
    combiner: Option<Combiner>,
    exchange: Option<Exchange>,
    #[cfg(all(feature = "check", not(target_os = "none")))]
    originals: crate::mpi::race::InUse,
}

impl Job {
    pub(super) fn new(
        comm: &Comm,
        &Collective { kind, send, receive, op }: &Collective,
    ) -> Result<Self> {
        let role = Role::new(comm, kind)?;
        let [to, from] = role.partners(comm.peers.size() as usize);
        // The last rank of an exclusive scan gives nothing, but states the call's size like the
        // others.
        let (gives, takes) = (!to.is_empty() || kind == Kind::ExclusiveScan, !from.is_empty());
        let combiner =
            op.filter(|_| gives || takes).map(|op| Combiner::new(op, send.datatype)).transpose()?;
        let is_long =
            combiner.as_ref().is_some_and(|how| how.reduction.element_size() > COLLECTIVE_BUFFER);
        let exchanges = is_long || comm.is_inter() && kind != Kind::Barrier;

        let ranks = if kind == Kind::ReduceScatter { comm.local.size() } else { comm.peers.size() };
        let padded = combiner.as_ref().and_then(|how| how.padded);
        let stage = |wanted: bool, side: &Side, apart| match wanted {
            true => Stage::new(side, Setting { ranks, rank: comm.rank, padded, apart }),
            false => Ok(Stage::EMPTY),
        };
        let in_place = |side: &Side| side.address == Address::IN_PLACE && !comm.is_inter();
        // A reduction in place finds its input where its result goes.
        let own = if op.is_some() { Side { address: receive.address, ..send } } else { receive };
        let sends_in_place = in_place(&send)
            && match kind {
                Kind::Broadcast(_) | Kind::Scatter(_) => false,
                Kind::Gather(_) | Kind::Reduce(_) => role.is_root,
                _ => true,
            };
        let (input, output, delivers) = match kind {
            Kind::Broadcast(_) if !exchanges && gives => {
                (None, stage(true, &send, false)?.loaded(), false)
            }
            Kind::Broadcast(_) if !exchanges => (None, stage(true, &receive, false)?, true),
            Kind::Scatter(_) if gives && in_place(&receive) => {
                (None, stage(true, &send, false)?.loaded(), false)
            }
            _ if sends_in_place && !exchanges => (None, stage(true, &own, false)?.loaded(), takes),
            _ => {
                let (source, output) =
                    (if sends_in_place { &own } else { &send }, stage(takes, &receive, false)?);
                let input = stage(gives, source, false)?;
                let input =
                    if input.overlaps(&output) { stage(gives, source, true)? } else { input };
                (Some(input.loaded()), output, takes)
            }
        };
        let ranged = send.is_ranged() || receive.is_ranged();
        let mut job = Self {
            #[cfg(all(feature = "check", not(target_os = "none")))]
            originals: crate::mpi::race::InUse::begin(
                input.as_ref().or(Some(&output).filter(|_| !delivers)).and_then(Stage::originals),
                output.originals().filter(|_| delivers),
            ),
            team: comm.team,
            role,
            ranged,
            input,
            output,
            delivers,
            combiner,
            exchange: None,
        };
        if exchanges {
            job.exchange = Some(job.as_exchange(comm.first_peer, to, from)?);
        }
        Ok(job)
    }

    fn input(&self) -> &Stage {
        self.input.as_ref().unwrap_or(&self.output)
    }

    /// The length of each contribution to a reduction.
    fn contribution(&self) -> usize {
        self.input().bytes.len().max(self.output.bytes.len())
    }

    fn as_exchange(
        &self,
        first_peer: usize,
        to: Range<usize>,
        from: Range<usize>,
    ) -> Result<Exchange> {
        let (reduces, len) = (self.combiner.is_some(), self.contribution());
        let contributions =
            reduces.then(|| Stage::blank(len.saturating_mul(from.len()))).transpose()?;
        let mut sent = vec![0..0; self.team.size() as usize];
        let mut received = sent.clone();
        for peer in to {
            sent[first_peer + peer] = if reduces { 0..len } else { self.input().range(peer) };
        }
        for peer in from {
            received[first_peer + peer] =
                if reduces { peer * len..(peer + 1) * len } else { self.output.range(peer) };
        }
        Ok(Exchange { sent, received, contributions })
    }

    fn call(&self) -> (Call<'_>, Option<Span>, Span) {
        let (input, output) =
            (self.input.as_ref().map(|input| input.bytes.span()), self.output.bytes.span());
        if let Some(Exchange { sent, received, contributions }) = &self.exchange {
            let call = Call::Alltoall {
                input: Blocks::of::<u8>(sent),
                output: Blocks::of::<u8>(received),
            };
            return (call, input, contributions.as_ref().map_or(output, |all| all.bytes.span()));
        }
        let root = Rank(self.role.root.unwrap_or(0) as u32);
        let (sent, received) = (self.input().blocks(self.ranged), self.output.blocks(self.ranged));
        let call = match (self.role.kind, self.combiner.as_ref().map(|how| how.reduction)) {
            (Kind::Broadcast(_), _) => Call::Broadcast(root),
            (Kind::Gather(_), _) => Call::Gather(root, received),
            (Kind::Scatter(_), _) => Call::Scatter(root, sent),
            (Kind::Allgather, _) => Call::Allgather(received),
            (Kind::Alltoall, _) => Call::Alltoall { input: sent, output: received },
            (Kind::Barrier, _) | (_, None) => Call::Barrier,
            (Kind::Reduce(_), Some(how)) => Call::Reduce(root, how),
            (Kind::Allreduce, Some(how)) => Call::Allreduce(how),
            (Kind::ReduceScatter, Some(how)) => Call::ReduceScatter(how, sent),
            (Kind::Scan, Some(how)) => Call::Scan(how),
            (Kind::ExclusiveScan, Some(how)) => Call::ExclusiveScan(how),
        };
        (call, input, output)
    }

    /// The same for shared memory, unless it is an exchange.
    #[cfg(not(target_os = "none"))]
    pub(super) fn shared_call(&self) -> Option<super::shared::Call<'_>> {
        let (members, stages) = (self.team.size() as usize, (self.input.as_ref(), &self.output));
        let reduction = self.combiner.as_ref().map(|how| &how.reduction);
        self.exchange.is_none().then(|| {
            super::shared::Call::staged(self.role, members, self.ranged, stages, reduction)
        })
    }

    pub(super) fn run(&self) -> Result {
        let (call, input, output) = self.call();
        self.team.run(&call, input, output)?;
        self.finish()
    }

    pub(super) fn start(&self, handle: Handle) -> Result {
        let (call, input, output) = self.call();
        // SAFETY: the ranges are the job's, and its request keeps it unchanged until the collective
        // ends.
        Ok(unsafe { self.team.start_raw(&call, input, output, handle) }?)
    }

    pub(super) fn finish(&self) -> Result {
        note!(self.originals.end());
        if !self.delivers {
            return Ok(());
        }
        let contributions =
            self.exchange.as_ref().and_then(|exchange| exchange.contributions.as_ref());
        if let (Some(all), Some(how), len @ 1..) =
            (contributions, &self.combiner, self.contribution())
        {
            let start = self.input().range(self.role.rank).start;
            let part = |index: usize| {
                all.part(index * len + start..index * len + start + self.output.bytes.len())
            };
            let last = all.bytes.len() / len - 1;
            (0..last).rev().try_for_each(|index| how.apply(&part(last), &part(index)))?;
            self.output.bytes.copy_from(&part(last));
        }
        self.output.store();
        Ok(())
    }
}
