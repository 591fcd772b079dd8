//! Turns an opcode and a shape into operations of the core. Every argument is checked before the first
//! of them starts.
#![expect(unsafe_code, reason = "names the C program's memory")]

use core::ffi::{c_int, c_void};

use kernel_rma::layout::{Layout, Level};
use kernel_rma::reduce::{Op, Reduction, Scale};
use kernel_rma::rma::{Operation, Sink, Source};
use kernel_rma::{ErrorKind, Handle, Notify, Rank};

use super::arguments::{self, count, element, list};
use super::failure::{Failure, Result};
use super::handle::Completion;
use crate::runtime::{World, space};

/// How many levels one operation takes. Any further ones are loops here.
const INNER_LEVELS: usize = 2;
const MAX_LEVELS: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Opcode {
    Put,
    Get,
    /// With an `A1_datatype_t` and a scale.
    Accumulate(c_int, *mut c_void),
    /// With an `A1_reduce_op_t` and an `A1_datatype_t`.
    Modify(c_int, c_int),
}

/// An `A1_iov_t`.
#[repr(C)]
pub(super) struct Pieces {
    sources: *mut *mut u8,
    dests: *mut *mut u8,
    size: c_int,
    len: c_int,
}

/// Pairs are of the source and the destination.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Contiguous([*mut u8; 2], c_int),
    Strided { levels: c_int, counts: *mut c_int, starts: [*mut u8; 2], strides: [*mut c_int; 2] },
    Lists(*mut Pieces, c_int),
}

/// The body of every call that moves data.
///
/// # Safety
///
/// The scale and the arrays of counts, strides and pointers are null or valid during the call, and
/// the local memory that they describe is valid until the operations are over.
pub(super) unsafe fn transfer(
    name: &str,
    completion: Completion,
    opcode: Opcode,
    peer: c_int,
    shape: Shape,
) -> c_int {
    // SAFETY: the arrays have as many entries as the counts beside them say, and the local memory
    // lasts until the operations are over, as the caller promises.
    completion.call(name, |world, handle| unsafe {
        let (peer, get) = (arguments::rank(world, peer)?, matches!(opcode, Opcode::Get));
        let transfer = Transfer { world, handle, peer, get, reduction: reduction(opcode)? };
        match shape {
            Shape::Contiguous(starts, bytes) => transfer.strided(&[bytes], starts, [&[]; 2]),
            Shape::Strided { levels, counts, starts, strides: [from, to] } => {
                let wrong = Failure::Invalid("the number of levels", levels);
                let levels =
                    usize::try_from(levels).ok().filter(|&n| n <= MAX_LEVELS).ok_or(wrong)?;
                let strides = |array| list("an array of strides", array, levels);
                let counts = list("the array of counts", counts, levels + 1)?;
                transfer.strided(counts, starts, [strides(from)?, strides(to)?])
            }
            Shape::Lists(lists, len) => {
                let lists = list("the array of lists", lists, count("the count", len)?)?;
                each_piece(lists, |starts, size| transfer.check(starts, &[size]).map(drop))?;
                each_piece(lists, |starts, size| transfer.strided(&[size], starts, [&[]; 2]))
            }
        }
    })
}

/// # Safety
///
/// A scale is null, or points to one element of its type.
unsafe fn reduction(opcode: Opcode) -> Result<Option<Reduction>> {
    let (op, ty) = match opcode {
        Opcode::Put | Opcode::Get => return Ok(None),
        Opcode::Accumulate(ty, scale) => {
            let ty = element(ty)?;
            // SAFETY: the scale is null or one element of this type, as the caller promises.
            let scale =
                Scale::from_bytes(ty, unsafe { list("the scale", scale.cast(), ty.size()) }?);
            (Op::ScaledSum(scale.ok_or(ErrorKind::SizeMismatch)?), ty)
        }
        Opcode::Modify(code, ty) => match arguments::operation(code)? {
            (op, false) => (op, element(ty)?),
            (_, true) => return Err(Failure::Invalid("the operation", code)),
        },
    };
    Ok(Some(Reduction::new(op, ty)?))
}

/// # Safety
///
/// The two arrays of each list are null, or have as many pointers as the list says.
unsafe fn each_piece(
    lists: &[Pieces],
    mut visit: impl FnMut([*mut u8; 2], c_int) -> Result,
) -> Result {
    lists.iter().try_for_each(|pieces| {
        let len = count("a list's length", pieces.len)?;
        // SAFETY: each of a list's two arrays has `len` pointers, as the caller promises.
        let pointers = |array| unsafe { list("an array of pointers", array, len) };
        let mut pairs = pointers(pieces.sources)?.iter().zip(pointers(pieces.dests)?);
        pairs.try_for_each(|(&source, &dest)| visit([source, dest], pieces.size))
    })
}

struct Transfer {
    world: &'static World,
    handle: Handle,
    peer: Rank,
    get: bool,
    reduction: Option<Reduction>,
}

impl Transfer {
    /// Says whether there is any byte to move.
    fn check(&self, starts: [*mut u8; 2], counts: &[c_int]) -> Result<bool> {
        counts.iter().try_for_each(|&value| count("a size or count", value).map(drop))?;
        if counts.contains(&0) {
            return Ok(false);
        }
        arguments::array("the source", starts[0], 1)?;
        arguments::array("the destination", starts[1], 1)?;
        space::remote(self.peer, starts[usize::from(!self.get)].addr())?;
        let element = self.reduction.map_or(1, |reduction| reduction.element_size());
        let whole = (counts[0] as usize).is_multiple_of(element);
        if whole { Ok(true) } else { Err(Failure::Misuse("the size is not whole elements")) }
    }

    /// # Safety
    ///
    /// The local blocks that `starts`, `counts` and `strides` describe are valid until the handle is
    /// complete.
    unsafe fn strided(
        &self,
        counts: &[c_int],
        starts: [*mut u8; 2],
        strides: [&[c_int]; 2],
    ) -> Result {
        if !self.check(starts, counts)? {
            return Ok(());
        }
        if let [inner @ .., outer] = counts
            && inner.len() > INNER_LEVELS
        {
            return (0..*outer as isize).try_for_each(|index| {
                let offset =
                    |side: usize| index.wrapping_mul(strides[side][inner.len() - 1] as isize);
                let starts = [0, 1].map(|side| starts[side].wrapping_offset(offset(side)));
                // SAFETY: these blocks are some of those that the caller vouches for.
                unsafe { self.strided(inner, starts, strides) }
            });
        }
        let [from, to] = strides.map(|strides| {
            let level = |i: usize| match counts.get(i + 1) {
                Some(&count) => Level::new(count as u64, strides[i].into()),
                None => Level::new(1, 0),
            };
            Layout::grid(counts[0] as u64, [level(0), level(1)])
        });
        // SAFETY: the layouts describe the blocks that the caller vouches for.
        unsafe { self.start(starts, from?, to?) }
    }

    /// # Safety
    ///
    /// As for [`strided`](Self::strided).
    unsafe fn start(
        &self,
        [source, dest]: [*mut u8; 2],
        from: Layout<'static>,
        to: Layout<'static>,
    ) -> Result {
        let remote = |address: *mut u8| space::remote(self.peer, address.addr());
        let (operation, notify) = if self.get {
            // SAFETY: `dest` is writable in this layout until the handle is complete.
            let sink = unsafe { Sink::<u8>::from_raw(dest, to) }?;
            (Operation::get(sink, (remote(source)?, from)), Notify::remote(self.handle))
        } else {
            // SAFETY: `source` is readable in this layout until the handle is complete.
            let source = unsafe { Source::<u8>::from_raw(source, from) }?;
            let operation = match self.reduction {
                Some(how) => Operation::accumulate(source, (remote(dest)?, to), how),
                None => Operation::put(source, (remote(dest)?, to)),
            };
            (operation, Notify::local(self.handle))
        };
        Ok(self.world.start(operation, notify)?)
    }
}
