//! Making a window.
//!
//! ```text
//! agree on two keys, and learn the spread of sizes and units
//! open the control and the memory
//! pin the members that can be mapped, then agree whether all can reach all
//! ```
//!
//! Invariant: a creation that fails has closed all that it opened, unless its error says not.
#![expect(unsafe_code, reason = "opens the caller's memory")]

use core::mem;
use core::num::NonZero;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use spin::mutex::SpinMutex;

use super::flush::QUIET;
use super::general::Exposure;
use super::{Epoch, EpochCell, Memory, RawWindow};
use crate::global::register::{Spread, Unopened};
use crate::group::Group;
use crate::hal::Device;
use crate::reduce::Op;
use crate::window::control::{Control, MAX_NEAR};
use crate::window::grants::Grants;
use crate::window::inquiry::Extent;
use crate::window::layer::Kit;
use crate::window::peers::{Peer, Pin};
use crate::{Error, ErrorKind, Rank, Region, Result, Rights};

const NOTHING: NonNull<[u8]> = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);

/// Gives memory of a size that all members have agreed to go ahead with.
pub(in crate::window) type Provider<'a> = &'a mut dyn FnMut(usize) -> Result<NonNull<[u8]>>;

/// This member's share in a new window.
struct Part<'a> {
    len: Result<usize>,
    unit: u32,
    /// Its offset in a shared block.
    base: u64,
    provide: Provider<'a>,
}

fn unopened(error: Error) -> Unopened {
    Unopened { error, exposed: false }
}

/// A raw caller learns from the error alone whether it has its memory back.
fn told(failure: Unopened) -> Error {
    if failure.exposed { ErrorKind::TimedOut.into() } else { failure.error }
}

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
        // SAFETY: the caller's word.
        unsafe { Self::fixed(group, memory.map(NonNull::len), unit, &mut |_| memory) }.map_err(told)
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
        let mut allocate = Some(allocate);
        let mut provide = |total| match allocate.take() {
            Some(allocate) => {
                allocate(total).map(|start| NonNull::slice_from_raw_parts(start, total))
            }
            None => Err(ErrorKind::OutOfMemory.into()),
        };
        // SAFETY: the caller's word.
        unsafe { Self::shared(group, len, unit, align, &mut provide) }.map_err(told)
    }

    /// Makes a window to which members [`attach`](Self::attach) memory, and in which a displacement
    /// is an address.
    pub fn create_dynamic(group: Group<D>) -> Result<Self> {
        let part = Part { len: Ok(0), unit: 1, base: 0, provide: &mut |_| Ok(NOTHING) };
        // SAFETY: it opens no memory of the caller's.
        Ok(unsafe { Self::build(group, part, Memory::Dynamic) }?)
    }

    /// # Safety
    /// As for [`create`](Self::create), of what `provide` gives.
    pub(in crate::window) unsafe fn fixed(
        group: Group<D>,
        len: Result<usize>,
        unit: u32,
        provide: Provider<'_>,
    ) -> Result<Self, Unopened> {
        // SAFETY: the caller's word.
        unsafe { Self::build(group, Part { len, unit, base: 0, provide }, Memory::Fixed) }
    }

    /// # Safety
    /// As for [`fixed`](Self::fixed).
    pub(in crate::window) unsafe fn shared(
        group: Group<D>,
        len: Result<usize>,
        unit: u32,
        align: NonZero<usize>,
        provide: Provider<'_>,
    ) -> Result<Self, Unopened> {
        let (runtime, fair_share) = (group.runtime(), isize::MAX as usize / group.size() as usize);
        // Members see the block at different addresses, so each aligns its part within its own room.
        let padded = |len: usize| if len == 0 { 0 } else { len.saturating_add(align.get() - 1) };
        let fits = |len| (padded(len) <= fair_share).then_some(len);
        let len = len.and_then(|len| fits(len).ok_or(ErrorKind::Overflow.into()));
        let (own, room) = len.map_or((0, 0), |len| (len, padded(len) as u64));
        let (mut end, mut total) = ([room], [room]);
        group.scan(&mut end, Op::Sum).map_err(unopened)?;
        group.allreduce(&mut total, Op::Sum).map_err(unopened)?;
        let domain = runtime.node().device().domain(runtime.rank());
        let agreement = group.agree::<1, 1>(len.map(drop), [domain.0.into()]).map_err(unopened)?;
        let block = match agreement.facts[0].common() {
            None => Err(ErrorKind::NotMapped.into()),
            Some(_) if group.rank() == Rank(0) => provide(total[0] as usize),
            Some(_) => Ok(NOTHING),
        };
        // SAFETY: the caller's word.
        let [block] =
            unsafe { agreement.open(block.map(|b| [(b, Rights::READ | Rights::WRITE)])) }?;
        let pin = Pin::new(runtime.node(), group.members().at(0), block.key()).ok().flatten();
        let start = pin.as_ref().map_or(0, |pin| pin.target().memory.as_ptr().addr() as u64);
        let (align, offset) = (if own == 0 { 1 } else { align.get() as u64 }, end[0] - room);
        let base = (start + offset).next_multiple_of(align) - start;
        let memory = match &pin {
            Some(pin) => pin.target().memory.slice(base, own as u64).map(|part| part.as_non_null()),
            None if total == [0] => Ok(NOTHING),
            None => Err(ErrorKind::NotMapped),
        };
        let memory = memory.map_err(Error::from);
        let part = Part { len: memory.map(NonNull::len), unit, base, provide: &mut |_| memory };
        // SAFETY: the pin keeps this member's part valid until its own region has been closed.
        unsafe { Self::build(group, part, Memory::Shared { block, pin }) }
    }

    /// # Safety
    /// As for [`fixed`](Self::fixed).
    unsafe fn build(
        group: Group<D>,
        mut part: Part<'_>,
        mut memory: Memory<D>,
    ) -> Result<Self, Unopened> {
        let (runtime, mut kit) =
            (group.runtime(), group.runtime().with_books(|books, _| books.take_kit()));
        // SAFETY: the caller's word.
        let (regions, spreads) =
            match unsafe { open(group, &mut part, kit.as_mut().map_err(|e| *e)) } {
                Ok(opened) => opened,
                Err(mut failure) => {
                    failure.exposed = failure.exposed || memory.close(runtime).is_err();
                    if let (Ok(kit), false) = (kit, failure.exposed) {
                        runtime.with_books(|books, _| books.return_kit(kit));
                    }
                    return Err(failure);
                }
            };
        let mut window = Self::assemble(group, kit.map_err(unopened)?, regions, spreads, memory);
        let data = window.own_region();
        let extent =
            Extent { key: data.key(), base: part.base, len: data.len() as u64, unit: part.unit };
        match window.connect(group, extent) {
            Ok(()) => Ok(window),
            Err(error) => Err(Unopened { error, exposed: window.dismantle().is_err() }),
        }
    }

    fn assemble(
        group: Group<D>,
        mut kit: Kit<D>,
        regions: [Region<u8>; 2],
        [sizes, units]: [Spread; 2],
        memory: Memory<D>,
    ) -> Self {
        let (peers, size) = (mem::take(&mut kit.peers), group.size());
        let cached = size.min(peers.len() as u32);
        group.runtime().windows().live.fetch_add(1, Relaxed);
        Self {
            peers,
            first: group.rank().0.saturating_sub(cached / 2).min(size - cached),
            epoch: EpochCell(AtomicU8::new(Epoch::Closed as u8)),
            grants: Grants::new(kit.grants, size),
            traffic: AtomicUsize::new(QUIET),
            ticks: AtomicU32::new(0),
            runtime: group.runtime(),
            members: group.members(),
            group: None,
            rank: group.rank(),
            near: false,
            direct: false,
            sizes,
            units,
            words: super::word::Words::new(group.members(), regions[1].key(), sizes, units),
            targets: SpinMutex::new(None),
            cursor: AtomicU32::new(0),
            passive: Default::default(),
            exposure: Exposure::new(),
            control: kit.control,
            kit: Some(kit),
            key: regions[0].key(),
            regions,
            memory,
            live: true,
        }
    }

    /// Gets ready for packets and maps the members. Its last round shows that all have done so.
    fn connect(&mut self, group: Group<D>, extent: Extent) -> Result {
        let (runtime, size) = (self.runtime, self.members.size());
        let extent = Some(extent).filter(|_| !matches!(self.memory, Memory::Dynamic));
        if let Some(kit) = &self.kit {
            runtime.with_books(|books, _| books.open(kit.index, self.key, extent));
        }
        for (peer, rank) in self.peers.iter_mut().zip(self.first..size) {
            let (node, grant) = (group.members().at(rank), self.grants.first_choice(Rank(rank)));
            // A member that cannot be pinned has failed, which the round below finds out.
            *peer = Peer::pin(runtime.node(), node, self.key, extent.map(|e| e.key), grant)
                .unwrap_or(Peer::NONE);
        }
        let all = |reached: fn(&Peer<D>) -> bool| {
            size <= MAX_NEAR && (0..size).all(|rank| self.peer(Rank(rank)).is_some_and(reached))
        };
        let (mut near, direct) =
            ([u8::from(all(|p| p.control().is_some()))], all(|p| p.data().is_some()));
        group.allreduce(&mut near, Op::Min)?;
        (self.near, self.direct) = (near == [1], near == [1] && direct);
        if self.members.entries() > 0 {
            self.members = self.group.insert(group.duplicate()?).members();
        }
        Ok(())
    }
}

/// Opens the control and the memory, and gives the spread of the members' sizes and units.
///
/// # Safety
/// As for [`RawWindow::fixed`].
unsafe fn open<D: Device>(
    group: Group<D>,
    part: &mut Part<'_>,
    kit: Result<&mut Kit<D>>,
) -> Result<([Region<u8>; 2], [Spread; 2]), Unopened> {
    let control =
        kit.map(|kit| kit.control).inspect(|control| control.reset(part.unit, group.size()));
    let unit = if part.unit > 0 { Ok(()) } else { Err(ErrorKind::BadSize.into()) };
    let facts = [part.len.unwrap_or(0) as u64, part.unit.into()];
    let agreement = group.agree(part.len.and(control).and(unit), facts).map_err(unopened)?;
    let (spreads, memory) = (agreement.facts, part.len.and_then(&mut *part.provide));
    let both = control
        .and_then(|control| Ok([(control.bytes(), Control::RIGHTS), (memory?, Rights::FULL)]));
    // SAFETY: the caller's word, and a control lasts for good and is touched only by atomics.
    Ok((unsafe { agreement.open(both) }?, spreads))
}
