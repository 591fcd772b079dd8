//! One member's share of one collective, with its data made contiguous, as the core takes it.

use alloc::vec::Vec;
use core::ops::Range;

use kernel_rma::Rank;
use kernel_rma::collective::{Blocks, Call};

use crate::pami::buffer::Buffer;
use crate::pami::context::Context;
use crate::pami::datatype::{Function, Operator, Typed};
use crate::pami::status::{Event, OVERFLOW, Result};

/// A root is a member's rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Barrier,
    Broadcast(usize),
    Reduce(usize),
    Allreduce,
    Scan,
    ExclusiveScan,
    ReduceScatter,
    Gather(usize),
    Allgather,
    Scatter(usize),
    Alltoall,
    /// The geometry's end, which waits only for what came before it.
    Leave,
}

/// How data is shared out among the members.
#[derive(Clone)]
pub(super) enum Partition {
    /// It is not.
    Whole,
    /// Into blocks of this length.
    Even(usize),
    Ranges(Vec<Range<usize>>),
}

/// One of the program's two buffers.
pub(super) struct Side {
    /// `None` for one that this member does not use.
    pub(super) data: Option<Typed>,
    pub(super) partition: Partition,
}

/// A side as contiguous bytes: where it is, or else in a copy.
pub(super) struct Contiguous {
    pub(super) buffer: Buffer,
    partition: Partition,
    /// For a copy: each piece of the program's data, which follow one another in it.
    pieces: Vec<Typed>,
}

impl Contiguous {
    const EMPTY: Self =
        Self { buffer: Buffer::EMPTY, partition: Partition::Whole, pieces: Vec::new() };

    fn new(Side { data, partition }: Side, apart_from: &Buffer) -> Result<Self> {
        let Some(data) = data else { return Ok(Self { partition, ..Self::EMPTY }) };
        if let Some(buffer) =
            data.contiguous().filter(|contiguous| !contiguous.overlaps(apart_from))
        {
            return Ok(Self { buffer, partition, pieces: Vec::new() });
        }
        let Partition::Ranges(mut ranges) = partition else {
            return Ok(Self {
                buffer: Buffer::zeroed(data.len())?,
                partition,
                pieces: Vec::from([data]),
            });
        };
        let (pieces, mut end) =
            (ranges.iter().map(|range| data.part(range.start, range.len())).collect(), 0usize);
        for range in &mut ranges {
            *range = end..end.checked_add(range.len()).ok_or(OVERFLOW)?;
            end = range.end;
        }
        Ok(Self { buffer: Buffer::zeroed(end)?, partition: Partition::Ranges(ranges), pieces })
    }

    fn each_piece(&mut self, mut each: impl FnMut(&Typed, &mut [u8])) {
        let mut at = 0;
        for piece in &self.pieces {
            each(piece, &mut self.buffer.bytes_mut()[at..][..piece.len()]);
            at += piece.len();
        }
    }

    /// The bytes that concern the member with this rank.
    pub(super) fn block(&self, rank: usize) -> Range<usize> {
        match &self.partition {
            Partition::Whole => 0..self.buffer.len(),
            Partition::Even(len) => rank * len..(rank + 1) * len,
            Partition::Ranges(ranges) => ranges[rank].clone(),
        }
    }

    fn blocks(&self) -> Blocks<'_> {
        if let Partition::Ranges(ranges) = &self.partition {
            Blocks::of::<u8>(ranges)
        } else {
            Blocks::EVEN
        }
    }
}

pub(super) struct Part {
    pub(super) kind: Kind,
    /// `None` if the call is made once for the whole node.
    pub(super) rank: Option<usize>,
    pub(super) input: Contiguous,
    pub(super) output: Contiguous,
    pub(super) operator: Option<Operator>,
    context: &'static Context,
    /// What the context was called when the call was made.
    handle: usize,
    event: Event,
}

impl Part {
    pub(super) fn for_node(kind: Kind, context: &'static Context, event: Event) -> Self {
        let (input, output, handle) = (Contiguous::EMPTY, Contiguous::EMPTY, context.handle());
        Self { kind, rank: None, input, output, operator: None, context, handle, event }
    }

    /// The same call by one member, with these buffers. An input that has to be copied is copied now.
    pub(super) fn of_member(
        self,
        rank: usize,
        input: Side,
        output: Side,
        operator: Option<Operator>,
    ) -> Result<Self> {
        let output = Contiguous::new(output, &Buffer::EMPTY)?;
        let mut input = Contiguous::new(input, &output.buffer)?;
        input.each_piece(|piece, contiguous| piece.pack(contiguous, &Function::Copy));
        Ok(Self { rank: Some(rank), input, output, operator, ..self })
    }

    /// The call on a group whose ranks are the members', with its input and output.
    pub(super) fn call(&self) -> (Call<'_>, Option<&Buffer>, &Buffer) {
        let how = || self.operator.as_ref().expect("a reduction has an operator").reduction;
        let (input, output, rank) = (&self.input, &self.output, |root| Rank(root as u32));
        let call = match self.kind {
            Kind::Barrier | Kind::Leave => Call::Barrier,
            Kind::Broadcast(root) => {
                let own = if self.rank == Some(root) { input } else { output };
                return (Call::Broadcast(rank(root)), None, &own.buffer);
            }
            Kind::Reduce(root) => Call::Reduce(rank(root), how()),
            Kind::Allreduce => Call::Allreduce(how()),
            Kind::Scan => Call::Scan(how()),
            Kind::ExclusiveScan => Call::ExclusiveScan(how()),
            Kind::ReduceScatter => Call::ReduceScatter(how(), input.blocks()),
            Kind::Gather(root) => Call::Gather(rank(root), output.blocks()),
            Kind::Allgather => Call::Allgather(output.blocks()),
            Kind::Scatter(root) => Call::Scatter(rank(root), input.blocks()),
            Kind::Alltoall => Call::Alltoall { input: input.blocks(), output: output.blocks() },
        };
        (call, Some(&input.buffer), &output.buffer)
    }

    /// Gives the program its result, unless it has destroyed the context.
    pub(super) fn finish(mut self, outcome: Result) {
        if self.context.handle() != self.handle {
            return;
        }
        if outcome.is_ok() {
            self.output
                .each_piece(|piece, contiguous| piece.consume(0, contiguous, &Function::Copy));
        }
        self.context.enter(|_, state| state.outbox.report(self.event, outcome));
    }
}
