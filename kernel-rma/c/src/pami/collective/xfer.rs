//! `PAMI_Collective`: its parameter structures, and the part that each describes.
//!
//! Invariant: the command is the structure that its algorithm names. Its arrays have an item for each
//! member, and the buffers that this member uses are valid until its callback has run.
#![expect(unsafe_code, reason = "exports a name, and reads the program's structures")]

use alloc::vec::Vec;
use core::ffi::{c_int, c_uint};
use core::ops::Range;

use super::algorithm::{self, Xfer};
use super::geometry::Geometry;
use super::part::{Kind, Part, Partition, Side};
use super::{active, queue};
use crate::pami::buffer::items;
use crate::pami::context;
use crate::pami::datatype::{self, Operator, Typed};
use crate::pami::endpoint::Endpoint;
use crate::pami::status::{
    Callback, Event, Fault, OVERFLOW, Result, Status, answer, given, require,
};

/// `pami_xfer_t`, up to its command.
#[repr(C)]
struct Header {
    done: Callback,
    cookie: usize,
    algorithm: usize,
    options: c_uint,
    command: [usize; 0],
}

/// A buffer, its type, and one count.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Counted<N = usize> {
    address: usize,
    ty: usize,
    count: N,
}

/// A buffer, its type, and a count and a displacement for each member.
#[derive(Clone, Copy)]
#[repr(C)]
struct Listed<N> {
    address: usize,
    ty: usize,
    counts: *const N,
    displacements: *const N,
}

#[repr(C)]
struct Pair<S, R>(S, R);

#[repr(C)]
struct Rooted<C>(Endpoint, C);

/// The last field is `commutative`, or in a scan `exclusive`.
#[repr(C)]
struct Reducing<N = usize> {
    send: Counted,
    receive: Counted<N>,
    function: usize,
    cookie: usize,
    flag: c_int,
}

fn bytes(count: impl TryInto<usize>, size: usize) -> Result<usize> {
    let count = count.try_into().or(Err(Fault::Invalid("a count or displacement is negative")))?;
    count.checked_mul(size).ok_or(OVERFLOW)
}

impl<N: Copy> Counted<N> {
    /// The first `len` bytes of data.
    fn first(&self, len: usize) -> Result<Typed> {
        // SAFETY: PAMI has the program keep a collective's buffers valid until its callback has
        // run.
        unsafe { Typed::new(self.address, datatype::find(self.ty)?, 0, len) }
    }
}

impl<N: Copy + TryInto<usize>> Counted<N> {
    pub(super) fn len(&self) -> Result<usize> {
        bytes(self.count, datatype::find(self.ty)?.size())
    }

    /// The data of `copies` times the count.
    pub(super) fn data(&self, copies: usize) -> Result<Typed> {
        self.first(bytes(copies, self.len()?)?)
    }

    /// All of it if it is `used`, and else nothing of it is looked at.
    fn whole(&self, used: bool) -> Result<Side> {
        Ok(Side { data: used.then(|| self.data(1)).transpose()?, partition: Partition::Whole })
    }
}

/// A buffer with a block for each member.
trait Shared {
    fn side(&self, used: bool, members: usize) -> Result<Side>;
}

impl Shared for Counted {
    fn side(&self, used: bool, members: usize) -> Result<Side> {
        if !used {
            return Ok(Side { data: None, partition: Partition::Even(0) });
        }
        Ok(Side { data: Some(self.data(members)?), partition: Partition::Even(self.len()?) })
    }
}

impl<N: Copy + TryInto<usize>> Shared for Listed<N> {
    fn side(&self, used: bool, members: usize) -> Result<Side> {
        if !used {
            return Ok(Side { data: None, partition: Partition::Ranges(Vec::new()) });
        }
        let size = datatype::find(self.ty)?.size();
        // SAFETY: PAMI has the program pass a count and a displacement for each member.
        let lists =
            unsafe { items(self.counts, members)?.iter().zip(items(self.displacements, members)?) };
        let range = |(&count, &displacement): (&N, &N)| match bytes(count, size)? {
            0 => Ok(0..0),
            len => bytes(displacement, size)
                .and_then(|start| Ok(start..start.checked_add(len).ok_or(OVERFLOW)?)),
        };
        let ranges = lists.map(range).collect::<Result<Vec<Range<usize>>>>()?;
        let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let data = Counted { address: self.address, ty: self.ty, count: () }.first(end)?;
        Ok(Side { data: Some(data), partition: Partition::Ranges(ranges) })
    }
}

/// What a command says: the collective, the input, the output and the operation.
type Meaning = (Kind, Side, Side, Option<Operator>);

/// The member that makes the call.
struct Member<'a> {
    geometry: &'a Geometry,
    rank: usize,
}

impl Member<'_> {
    fn root(&self, root: Endpoint) -> Result<usize> {
        self.geometry.rank_of(root).ok_or(Fault::Invalid("the root is not in the geometry"))
    }

    fn gather<N: Copy + TryInto<usize>>(
        &self,
        root: Option<Endpoint>,
        Pair(send, receive): &Pair<Counted<N>, impl Shared>,
    ) -> Result<Meaning> {
        let root = root.map(|root| self.root(root)).transpose()?;
        let output =
            receive.side(root.is_none_or(|root| root == self.rank), self.geometry.size())?;
        Ok((root.map_or(Kind::Allgather, Kind::Gather), send.whole(true)?, output, None))
    }

    fn gather_to<N: Copy + TryInto<usize>>(
        &self,
        Rooted(root, pair): &Rooted<Pair<Counted<N>, impl Shared>>,
    ) -> Result<Meaning> {
        self.gather(Some(*root), pair)
    }

    fn scatter<N: Copy + TryInto<usize>>(
        &self,
        Rooted(root, Pair(send, receive)): &Rooted<Pair<impl Shared, Counted<N>>>,
    ) -> Result<Meaning> {
        let root = self.root(*root)?;
        Ok((
            Kind::Scatter(root),
            send.side(root == self.rank, self.geometry.size())?,
            receive.whole(true)?,
            None,
        ))
    }

    fn alltoall<S: Shared>(&self, Pair(send, receive): &Pair<S, S>) -> Result<Meaning> {
        let members = self.geometry.size();
        Ok((Kind::Alltoall, send.side(true, members)?, receive.side(true, members)?, None))
    }

    fn broadcast(&self, Rooted(root, buffer): &Rooted<Counted>) -> Result<Meaning> {
        let root = self.root(*root)?;
        Ok((
            Kind::Broadcast(root),
            buffer.whole(root == self.rank)?,
            buffer.whole(root != self.rank)?,
            None,
        ))
    }

    fn reduce(&self, kind: Kind, call: &Reducing) -> Result<Meaning> {
        let (input, has_result) = (
            call.send.data(1)?,
            match kind {
                Kind::Reduce(root) => root == self.rank,
                Kind::ExclusiveScan => self.rank > 0,
                _ => true,
            },
        );
        let result = || {
            require(
                call.receive.len()? >= input.len(),
                "the receive buffer is shorter than the send buffer",
            )?;
            call.receive.first(input.len())
        };
        let output =
            Side { data: has_result.then(result).transpose()?, partition: Partition::Whole };
        let commutative = call.flag != 0 && kind != Kind::ExclusiveScan;
        let operator = call.operator(&input, commutative)?;
        Ok((kind, Side { data: Some(input), partition: Partition::Whole }, output, Some(operator)))
    }

    fn reduce_scatter(&self, call: &Reducing<*const usize>) -> Result<Meaning> {
        let (size, mut ranges, mut end) =
            (datatype::find(call.receive.ty)?.size(), Vec::new(), 0usize);
        // SAFETY: PAMI has the program pass a receive count for each member.
        for &count in unsafe { items(call.receive.count, self.geometry.size()) }? {
            let start = end;
            end = start.checked_add(bytes(count, size)?).ok_or(OVERFLOW)?;
            ranges.push(start..end);
        }
        require(end <= call.send.len()?, "the counts add up to more than the send buffer")?;
        let (input, output) = (call.send.first(end)?, call.receive.first(ranges[self.rank].len())?);
        let operator = call.operator(&input, call.flag != 0)?;
        let input = Side { data: Some(input), partition: Partition::Ranges(ranges) };
        Ok((
            Kind::ReduceScatter,
            input,
            Side { data: Some(output), partition: Partition::Whole },
            Some(operator),
        ))
    }

    /// `xfer` is not one that a single member starts.
    fn read(&self, xfer: Xfer, command: Command) -> Result<Meaning> {
        type Even = Counted;
        type Wide = Listed<usize>;
        type Narrow = Listed<c_int>;
        let nothing = || Side { data: None, partition: Partition::Whole };
        // SAFETY: PAMI has the command be the structure that its algorithm names, which each arm
        // views it as.
        unsafe {
            match xfer {
                Xfer::Barrier => Ok((Kind::Barrier, nothing(), nothing(), None)),
                Xfer::Broadcast => self.broadcast(command.view()),
                Xfer::Allreduce => self.reduce(Kind::Allreduce, command.view()),
                Xfer::Reduce => {
                    let Rooted(root, call) = command.view();
                    self.root(*root).and_then(|root| self.reduce(Kind::Reduce(root), call))
                }
                Xfer::Scan => {
                    let call: &Reducing = command.view();
                    self.reduce(if call.flag == 0 { Kind::Scan } else { Kind::ExclusiveScan }, call)
                }
                Xfer::ReduceScatter => self.reduce_scatter(command.view()),
                Xfer::Allgather => self.gather(None, command.view::<Pair<Even, Even>>()),
                Xfer::Allgatherv => self.gather(None, command.view::<Pair<Even, Wide>>()),
                Xfer::AllgathervInt => {
                    self.gather(None, command.view::<Pair<Counted<c_int>, Narrow>>())
                }
                Xfer::Gather => self.gather_to(command.view::<Rooted<Pair<Even, Even>>>()),
                Xfer::Gatherv => self.gather_to(command.view::<Rooted<Pair<Even, Wide>>>()),
                Xfer::GathervInt => {
                    self.gather_to(command.view::<Rooted<Pair<Counted<c_int>, Narrow>>>())
                }
                Xfer::Scatter => self.scatter(command.view::<Rooted<Pair<Even, Even>>>()),
                Xfer::Scatterv => self.scatter(command.view::<Rooted<Pair<Wide, Even>>>()),
                Xfer::ScattervInt => {
                    self.scatter(command.view::<Rooted<Pair<Narrow, Counted<c_int>>>>())
                }
                Xfer::Alltoall => self.alltoall::<Even>(command.view()),
                Xfer::Alltoallv => self.alltoall::<Wide>(command.view()),
                Xfer::AlltoallvInt => self.alltoall::<Narrow>(command.view()),
                Xfer::AmBroadcast | Xfer::AmScatter | Xfer::AmGather | Xfer::AmReduce => {
                    unreachable!("it is an active-message collective")
                }
            }
        }
    }
}

impl<N> Reducing<N> {
    fn operator(&self, input: &Typed, commutative: bool) -> Result<Operator> {
        Operator::new(input.function(self.function, self.cookie)?, commutative)
    }
}

/// `pami_collective_t`
#[derive(Clone, Copy)]
struct Command(*const [usize; 0]);

impl Command {
    /// # Safety
    ///
    /// `T` is the structure that the algorithm names, and the result does not outlast the call.
    unsafe fn view<'a, T>(self) -> &'a T {
        // SAFETY: by this function's contract the command is a `T`, and lasts for `'a`.
        unsafe { &*self.0.cast() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Collective(context: usize, xfer: *const Header) -> Status {
    answer("PAMI_Collective", || {
        // SAFETY: unless it is null, the program's `pami_xfer_t` is valid through this call.
        let (context, header) = (context::find(context)?, given(unsafe { xfer.as_ref() })?);
        // SAFETY: it is not null. The reference would not reach past the header.
        let command = Command(unsafe { &raw const (*xfer).command });
        let ((geometry, xfer), event) =
            (algorithm::find(header.algorithm)?, Event(header.done, header.cookie));
        let rank = geometry.rank_of(context.endpoint()).filter(|_| geometry.slot == context.slot);
        let rank = rank.ok_or(Fault::Invalid("the context is not in the geometry"))?;
        if let Some(kind) = xfer.active_kind() {
            // SAFETY: the algorithm is an active-message collective, and all four such commands
            // start alike.
            return active::start(context, &geometry, rank, kind, unsafe { command.view() }, event);
        }
        let (kind, input, output, operator) =
            Member { geometry: &geometry, rank }.read(xfer, command)?;
        queue::add(
            geometry,
            Part::for_node(kind, context, event).of_member(rank, input, output, operator)?,
        );
        Ok(())
    })
}
