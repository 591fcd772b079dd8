//! The kinds of window, and the calls that give a window the caller's memory.
#![expect(unsafe_code, reason = "opens the caller's memory")]

use core::num::NonZero;
use core::ptr::NonNull;

use super::open::Part;
use super::{Memory, RawWindow};
use crate::context::mapped::Pin;
use crate::global::register::Unopened;
use crate::group::Group;
use crate::hal::Device;
use crate::reduce::Op;
use crate::region::Exposed;
use crate::{Error, ErrorKind, Rank, Result, Rights};

/// These are collective. If one fails on a member it fails on all, with that member's cause and
/// node, and a member that has no memory to give can pass its own error in. A unit is not zero.
impl<D: Device> RawWindow<D> {
    /// Makes a window of `memory`, which may be empty, and in which a displacement counts `unit`
    /// bytes. Peers load and store it directly if it lies where they can map it, as the arena does.
    ///
    /// # Safety
    /// Until [`free`](Self::free) succeeds, or this fails with any error but `TimedOut`, the memory
    /// stays valid, no reference covers it, and it may be given any bytes.
    pub unsafe fn create(
        group: Group<D>,
        memory: Result<NonNull<[u8]>>,
        unit: u32,
    ) -> Result<Self> {
        // SAFETY: `fixed` asks the same of its caller, and `told` reports `exposed` as `TimedOut`.
        unsafe { Self::fixed(group, memory, unit) }.map_err(Unopened::told)
    }

    /// Makes a window of one block that all members load and store, in which each has `len` bytes
    /// behind those of the rank before, at a multiple of its own `align`. With 1 there is no gap.
    /// `allocate` runs on rank 0 alone, and gives the block, of the size that it is told, in memory
    /// that peers can map.
    ///
    /// # Errors
    /// `NotMapped` unless all members are in one domain.
    ///
    /// # Safety
    /// As for [`create`](Self::create), of the block.
    pub unsafe fn create_shared(
        group: Group<D>,
        len: Result<usize>,
        unit: u32,
        align: NonZero<usize>,
        allocate: impl FnOnce(usize) -> Result<NonNull<u8>>,
    ) -> Result<Self> {
        let block = |len| allocate(len).map(|start| NonNull::slice_from_raw_parts(start, len));
        // SAFETY: `shared` asks the same of its caller, and `told` reports `exposed` as `TimedOut`.
        unsafe { Self::shared(group, len, unit, align, block) }.map_err(Unopened::told)
    }

    /// Makes a window to which members [`attach`](Self::attach) memory, and in which a displacement
    /// is an address.
    pub fn create_dynamic(group: Group<D>) -> Result<Self> {
        Ok(Self::open(
            group,
            Part { memory: Ok(Exposed::EMPTY), unit: 1, base: 0 },
            Memory::Dynamic,
        )?)
    }

    /// # Safety
    /// As for [`create`](Self::create), but a failure says by `exposed` whether the duty goes on.
    pub(in crate::window) unsafe fn fixed(
        group: Group<D>,
        memory: Result<NonNull<[u8]>>,
        unit: u32,
    ) -> Result<Self, Unopened> {
        // SAFETY: the caller keeps the memory valid and unreferenced while the window uses it.
        let memory = memory.map(|memory| unsafe { Exposed::of(memory) });
        Self::open(group, Part { memory, unit, base: 0 }, Memory::Fixed)
    }

    /// # Safety
    /// As for [`fixed`](Self::fixed), of the block that `allocate` gives.
    pub(in crate::window) unsafe fn shared(
        group: Group<D>,
        len: Result<usize>,
        unit: u32,
        align: NonZero<usize>,
        allocate: impl FnOnce(usize) -> Result<NonNull<[u8]>>,
    ) -> Result<Self, Unopened> {
        let (runtime, fair_share) = (group.runtime(), isize::MAX as usize / group.size() as usize);
        // Members see the block at different addresses, so each aligns its part within its own room.
        let padded = |len: usize| if len == 0 { 0 } else { len.saturating_add(align.get() - 1) };
        let fits = |len| (padded(len) <= fair_share).then_some(len);
        let len = len.and_then(|len| fits(len).ok_or(ErrorKind::Overflow.into()));
        let (own, room) = len.map_or((0, 0), |len| (len, padded(len) as u64));
        let (mut end, mut total) = ([room], [room]);
        group.scan(&mut end, Op::Sum)?;
        group.allreduce(&mut total, Op::Sum)?;
        let domain = runtime.node().device().domain(runtime.rank());
        let agreement = group.agree::<1, 1>(len.map(drop), [domain.0.into()])?;
        let block = match agreement.facts[0].common() {
            None => Err(ErrorKind::NotMapped.into()),
            Some(_) if group.rank() == Rank(0) => {
                // SAFETY: the caller keeps the block valid and unreferenced while the window uses it.
                allocate(total[0] as usize).map(|block| unsafe { Exposed::of(block) })
            }
            Some(_) => Ok(Exposed::EMPTY),
        };
        let [block] = agreement.open(block.map(|block| [(block, Rights::READ | Rights::WRITE)]))?;
        let pin = Pin::new(runtime.node(), group.members().at(0), block.key()).ok().flatten();
        note!(pin.as_ref().inspect(|pin| {
            crate::region::race::map(
                runtime.rank(),
                pin.target().memory,
                group.members().at(0),
                block.key(),
            );
        }));
        let start = pin.as_ref().map_or(0, |pin| pin.target().memory.as_ptr().addr() as u64);
        let (align, offset) = (if own == 0 { 1 } else { align.get() as u64 }, end[0] - room);
        let base = (start + offset).next_multiple_of(align) - start;
        let memory = match &pin {
            Some(pin) => pin.target().memory.slice(base, own as u64).map(|part| {
                // SAFETY: the window keeps the pin until this member's own region has been closed.
                unsafe { Exposed::of(part.as_non_null()) }
            }),
            None if total == [0] => Ok(Exposed::EMPTY),
            None => Err(ErrorKind::NotMapped),
        };
        let part = Part { memory: memory.map_err(Error::from), unit, base };
        Self::open(group, part, Memory::Shared { block, pin })
    }
}

impl<D: Device> RawWindow<D> {
    /// Opens `memory` to the members of a dynamic window, at its own address. It takes an entry of
    /// the region table.
    ///
    /// # Errors
    /// `NotDynamic`, `Overlaps` or `OutOfRegions`.
    ///
    /// # Safety
    /// Until it has been detached or the window freed, the memory stays valid, no reference covers
    /// it, and it may be given any bytes.
    pub unsafe fn attach(&self, memory: NonNull<[u8]>) -> Result {
        // SAFETY: the caller keeps the memory valid and unreferenced until its region is closed.
        self.attach_range(unsafe { Exposed::of(memory) })
    }
}
