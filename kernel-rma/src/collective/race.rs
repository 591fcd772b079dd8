//! Tells the race checker of collectives. A member learns only of those whose data it needs, as MPI
//! has it, even where this runtime waits for more.

use std::vec::Vec;

use kernel_rma_check::event::{
    Awaits, Bytes, Collective, Event, Operation, Queue, Run, Team, Token,
};

use super::operation::Owner;
use super::run::Request;
use super::{Blocks, Call};
use crate::hal::Device;
use crate::region::race;
use crate::{Port, Span};

/// A collective has been given the record with this index, and is about to begin.
pub(super) fn enter<D: Device>(port: &Port<D>, request: &Request<'_>, owner: Owner, record: u32) {
    let (team, index) = (request.team, request.team.rank);
    let counted = if let Owner::Handle(counter) = owner { port.token_of(counter) } else { None };
    let token = counted.unwrap_or(Token::Collective(port.endpoint().context, record));
    let [source, sink] = buffers(request);
    if source.is_some() || sink.is_some() {
        let (remote, queue) = (Some(token), Some(Queue::Collectives(team.channel)));
        let operation = Operation { source, sink, remote, queue, ..Operation::default() };
        race::Call::start(port.endpoint().rank, operation, None);
    }
    let awaits = match *request.call {
        Call::Broadcast(root) | Call::Scatter(root, _) => Awaits::Root(root.0),
        Call::Reduce(root, _) | Call::Gather(root, _) if root.0 != index => Awaits::Below(0),
        Call::Scan(_) | Call::ExclusiveScan(_) => Awaits::Below(index),
        _ => Awaits::All,
    };
    let (size, team) = (team.members.size(), Team::Group(team.channel, team.members.at(0).0));
    port.tell_checker(Event::Enter(Collective { team, size, index, awaits }, token));
}

/// The blocking call with the record of this index is about to return.
pub(super) fn leave<D: Device>(port: &Port<D>, record: u32) {
    port.tell_checker(Event::Observe(Token::Collective(port.endpoint().context, record)));
}

/// The bytes that this member reads, and those that it writes.
fn buffers(&Request { team, call, input, output, .. }: &Request<'_>) -> [Option<Bytes>; 2] {
    let input = input.filter(|&input| input != output);
    let (own, apart) = (input.or(Some(output)), input.map(|_| output));
    let is_own = |member| member == team.rank;
    let blocks_of =
        |span, blocks, chosen: &dyn Fn(u32) -> bool| cut(span, blocks, team.members.size(), chosen);
    let every_block = |span, blocks| blocks_of(span, blocks, &|_| true);
    let (output, all) = (Some(output), |span: Option<Span>| span?.bytes(None));
    match *call {
        Call::Barrier => [None, None],
        Call::Broadcast(root) if root.0 == team.rank => [all(output), None],
        Call::Broadcast(_) => [None, all(output)],
        Call::Reduce(root, _) | Call::Gather(root, _) if root.0 != team.rank => [all(own), None],
        Call::ExclusiveScan(_) if team.rank == 0 => [all(own), None],
        Call::Scatter(root, _) if root.0 != team.rank => [None, all(output)],
        Call::Gather(_, blocks) | Call::Allgather(blocks) if input.is_none() => {
            [blocks_of(output, blocks, &is_own), blocks_of(output, blocks, &|it| !is_own(it))]
        }
        Call::Gather(_, blocks) | Call::Allgather(blocks) => {
            [all(input), every_block(output, blocks)]
        }
        Call::ReduceScatter(_, blocks) if input.is_none() => {
            let mut result = blocks_of(output, blocks, &is_own);
            result.iter_mut().flat_map(|it| &mut it.runs).for_each(|run| run.offset = 0);
            [every_block(output, blocks), result]
        }
        Call::Scatter(_, blocks) | Call::ReduceScatter(_, blocks) => {
            [every_block(own, blocks), all(apart)]
        }
        Call::Alltoall { input: sent, output: received } => {
            [every_block(input, sent), every_block(output, received)]
        }
        Call::Reduce(..) | Call::Allreduce(_) | Call::Scan(_) | Call::ExclusiveScan(_) => {
            [all(input), all(output)]
        }
    }
}

/// The bytes of the `chosen` members' blocks, in a buffer that has one for each of so many `members`.
fn cut(
    span: Option<Span>,
    Blocks { ranges, unit }: Blocks<'_>,
    members: u32,
    chosen: &dyn Fn(u32) -> bool,
) -> Option<Bytes> {
    let (bytes, even) = (span?.bytes(None)?, span?.len() / members as usize);
    let block = |member: usize| match ranges {
        Some(ranges) => ranges.get(member).map(|it| (it.start, it.len(), unit)),
        None => Some((member, 1, even)),
    };
    let mut runs = Vec::<Run>::new();
    for (start, len, unit) in (0..members).filter(|&it| chosen(it)).filter_map(|it| block(it as _))
    {
        let (offset, block) = (start.wrapping_mul(unit) as i64, len.wrapping_mul(unit) as u64);
        match runs.last_mut() {
            _ if block == 0 => {}
            Some(last) if last.offset.wrapping_add_unsigned(last.block) == offset => {
                last.block = last.block.wrapping_add(block);
            }
            _ => runs.push(Run { offset, block, count: 1, stride: 0 }),
        }
    }
    (!runs.is_empty()).then_some(Bytes { runs, ..bytes })
}
