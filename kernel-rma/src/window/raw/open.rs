//! The steps that make a window of any kind.
//!
//! ```text
//! agree on two keys, and learn the least and greatest size and unit
//! open the control and the memory
//! pin the members that can be mapped, then agree whether all can reach all
//! ```
//!
//! A creation that fails has closed all that it opened, unless its error says otherwise.

use core::mem;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use spin::mutex::SpinMutex;

use super::flush::QUIET;
use super::pscw::Exposure;
use super::{Epoch, EpochCell, Memory, RawWindow};
use crate::global::register::{Spread, Unopened};
use crate::group::Group;
use crate::hal::Device;
use crate::reduce::Op;
use crate::region::Exposed;
use crate::window::control::{Control, MAX_MEMBERS};
use crate::window::grants::Grants;
use crate::window::holds::Holds;
use crate::window::layer::Storage;
use crate::window::lookup::Extent;
use crate::window::peers::Peer;
use crate::{ErrorKind, Rank, Region, Result, Rights};

/// This member's share in a new window.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// In use until the window is freed, or until its creation fails without `exposed`.
    pub(super) memory: Result<Exposed<'static>>,
    pub(super) unit: u32,
    /// Its offset in a shared block.
    pub(super) base: u64,
}

impl<D: Device> RawWindow<D> {
    pub(super) fn open(
        group: Group<D>,
        part: Part,
        mut memory: Memory<D>,
    ) -> Result<Self, Unopened> {
        let runtime = group.runtime();
        let storage = runtime.with_tables(|tables, _| tables.take_storage(group.size()));
        let control = storage.as_ref().map(|storage| storage.control).map_err(|error| *error);
        let (regions, spreads) = match register(group, part, control) {
            Ok(opened) => opened,
            Err(mut failure) => {
                failure.exposed = failure.exposed || memory.close(runtime).is_err();
                if let (Ok(storage), false) = (storage, failure.exposed) {
                    runtime.with_tables(|tables, _| tables.return_storage(storage));
                }
                return Err(failure);
            }
        };
        let mut window = Self::assemble(group, storage?, regions, spreads, memory);
        let (key, len) = (window.own_region().key(), window.own_region().len() as u64);
        match window.connect(group, Extent { key, base: part.base, len, unit: part.unit }) {
            Ok(()) => Ok(window),
            Err(error) => Err(Unopened { error, exposed: window.close().is_err() }),
        }
    }

    fn assemble(
        group: Group<D>,
        mut storage: Storage<D>,
        regions: [Region<u8>; 2],
        [sizes, units]: [Spread; 2],
        memory: Memory<D>,
    ) -> Self {
        let (peers, size) = (mem::take(&mut storage.peers), group.size());
        let cached = size.min(peers.len() as u32);
        group.runtime().windows().live.fetch_add(1, Relaxed);
        Self {
            peers,
            first: group.rank().0.saturating_sub(cached / 2).min(size - cached),
            epoch: EpochCell(AtomicU8::new(Epoch::Closed as u8)),
            grants: Grants::new(storage.grants, size),
            traffic: AtomicUsize::new(QUIET),
            ticks: AtomicU32::new(0),
            runtime: group.runtime(),
            members: group.members(),
            group: None,
            rank: group.rank(),
            by_controls: false,
            direct: false,
            sizes,
            units,
            words: super::word::Words::new(group, regions[1].key(), sizes, units),
            targets: SpinMutex::new(None),
            cursor: AtomicU32::new(0),
            passive: Default::default(),
            exposure: Exposure::new(),
            control: storage.control,
            storage: Some(storage),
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
        if let Some(storage) = &self.storage {
            runtime.with_tables(|tables, _| tables.open(storage.index, self.key, extent));
        }
        for (peer, rank) in self.peers.iter_mut().zip(self.first..size) {
            let (node, grant) = (group.members().at(rank), self.grants.first_choice(Rank(rank)));
            // A member that cannot be pinned has failed, which the round below finds out.
            *peer = Peer::pin(runtime.node(), node, self.key, extent.map(|e| e.key), grant)
                .unwrap_or(Peer::NONE);
        }
        let all = |reached: fn(&Peer<D>) -> bool| {
            size <= MAX_MEMBERS && (0..size).all(|rank| self.peer(Rank(rank)).is_some_and(reached))
        };
        let (mut by_controls, direct) =
            ([u8::from(all(|p| p.control().is_some()))], all(|p| p.data().is_some()));
        group.allreduce(&mut by_controls, Op::Min)?;
        (self.by_controls, self.direct) = (by_controls == [1], by_controls == [1] && direct);
        if self.members.entries() > 0 {
            self.members = self.group.insert(group.duplicate()?).members();
        }
        if let Some(&Storage { index, control, grants, .. }) = self.storage.as_ref() {
            let holds = Holds { members: self.members, control, grants };
            runtime.with_tables(|tables, _| tables.set_holds(index, Some(holds)));
        }
        Ok(())
    }
}

/// Opens the control and the memory, and gives the spread of the members' sizes and units.
fn register<D: Device>(
    group: Group<D>,
    Part { memory, unit, .. }: Part,
    control: Result<&'static Control>,
) -> Result<([Region<u8>; 2], [Spread; 2]), Unopened> {
    let both = memory.and_then(|memory| {
        let control = control.inspect(|control| control.reset(unit, group.size()))?;
        let both = [(control.bytes(), Control::RIGHTS), (memory, Rights::FULL)];
        if unit > 0 { Ok(both) } else { Err(ErrorKind::BadSize.into()) }
    });
    let facts = [memory.map_or(0, Exposed::len) as u64, unit.into()];
    let agreement = group.agree(both.map(drop), facts)?;
    let spreads = agreement.facts;
    Ok((agreement.open(both)?, spreads))
}
