//! Regions that all members of a group open under one key.
//!
//! ```text
//! allreduce(failure, generation, slots, facts)   again, from the greatest slots, until they are equal
//! each opens its memory
//! allreduce(failure)                             so nobody uses a key before all have opened it
//! ```
//!
//! A registration that fails has closed all that it opened, unless its error says otherwise.

use crate::Group;
use crate::hal::Device;
use crate::region::{Exposed, Slot};
use crate::{Error, ErrorKind, Key, Plain, Progress, Rank, Region, Result, Rights};

/// The most regions and facts of one registration, together.
const ITEMS: usize = 8;

/// After this many rounds, members whose tables can grow look further ahead in each. Otherwise free
/// entries that alternate between two members would take a round each.
const CLOSE_ROUNDS: u32 = 3;

/// The least and the greatest of the values that the members gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spread {
    pub(crate) least: u64,
    pub(crate) greatest: u64,
}

impl Spread {
    /// The value, if all gave the same.
    pub(crate) fn common(self) -> Option<u64> {
        (self.least == self.greatest).then_some(self.least)
    }
}

/// Keys for `N` regions that every member has set aside, and what they said of `M` facts.
pub(crate) struct Agreement<D: Device, const N: usize, const M: usize> {
    group: Group<D>,
    entries: [(Slot, Key); N],
    pub(crate) facts: [Spread; M],
}

/// Why memory was not opened.
pub(crate) struct Unopened {
    pub(crate) error: Error,
    /// A peer went ahead after this member's time-out, so the memory can never be used again.
    pub(crate) exposed: bool,
}

impl Unopened {
    /// A raw caller learns from the error alone whether it has its memory back.
    pub(crate) fn told(self) -> Error {
        if self.exposed { ErrorKind::TimedOut.into() } else { self.error }
    }
}

/// A failure from before anything was opened.
impl From<Error> for Unopened {
    fn from(error: Error) -> Self {
        Self { error, exposed: false }
    }
}

impl From<Unopened> for Error {
    fn from(failure: Unopened) -> Self {
        failure.error
    }
}

impl<D: Device> Group<D> {
    /// The first half of a collective registration: one round, unless the members' tables differ.
    /// It fails on all if any is not `ready` or has no room, with that member's cause and node.
    pub(crate) fn agree<const N: usize, const M: usize>(
        self,
        ready: Result,
        facts: [u64; M],
    ) -> Result<Agreement<D, N, M>> {
        const { assert!(N + M <= ITEMS) };
        let table = &self.runtime().node().regions;
        let (mut floors, mut round) = ([0; N], 0);
        loop {
            let slots = floors.map(|floor| table.claim_from(floor));
            let full = slots.iter().find_map(|slot| slot.as_ref().err().copied());
            let ready = ready.and(full.map_or(Ok(()), Err));
            let indices = slots.iter().map(|s| s.as_ref().map_or(0, |slot| slot.index().into()));
            let mut pairs = [[0; 2]; 2 + ITEMS];
            pairs[0] = [self.failure(ready), table.generations.propose()];
            // The greatest complement is that of the least value.
            let values = indices.chain(facts).chain([table.can_grow().into()]);
            pairs[1..].iter_mut().zip(values).for_each(|(pair, v)| *pair = [!v, v]);
            self.agree_max(pairs[..2 + N + M].as_flattened_mut())?;
            let [failure, generation] = pairs[0];
            outcome(failure, ready)?;
            let spread = |i: usize| Spread { least: !pairs[1 + i][0], greatest: pairs[1 + i][1] };
            if (0..N).all(|i| spread(i).common().is_some()) {
                let entries = slots.map(|slot| {
                    let Ok(slot) = slot else { panic!("there was room") };
                    let key = table.agreed_key(&slot, generation);
                    (slot, key)
                });
                let facts = core::array::from_fn(|i| spread(N + i));
                return Ok(Agreement { group: self, entries, facts });
            }
            let all_grow = spread(N + M).least == 1;
            let leap = if all_grow && round >= CLOSE_ROUNDS { 1 << round.min(28) } else { 0 };
            floors = core::array::from_fn(|i| (spread(i).greatest as u32).min(1 << 30) + leap);
            round += 1;
        }
    }

    /// Fails on all members if `own` is an error on any, with that member's cause and node.
    pub(crate) fn confirm(self, own: Result) -> Result {
        let mut failure = [self.failure(own)];
        self.agree_max(&mut failure)?;
        outcome(failure[0], own)
    }

    fn failure(self, own: Result) -> u64 {
        let node = u64::from(self.runtime().rank().0);
        own.err().map_or(0, |error| (error.kind() as u64) << 32 | node)
    }
}

/// What a round has come to. A member that has run out of room keeps its own error, which has the size.
fn outcome(failure: u64, own: Result) -> Result {
    match failure {
        0 => own,
        _ if own.is_err_and(|error| error.asked().is_some()) => own,
        _ => Err(ErrorKind::from_code((failure >> 32) as u8).at(Rank(failure as u32))),
    }
}

impl<D: Device, const N: usize, const M: usize> Agreement<D, N, M> {
    /// The second half, in one round: opens each member's memory, or fails on all.
    /// A failure ends the use of that memory, unless it says `exposed`.
    pub(crate) fn open<T: Plain>(
        self,
        memory: Result<[(Exposed<'static>, Rights); N]>,
    ) -> Result<[Region<T>; N], Unopened> {
        let node = self.group.runtime().node();
        let register = |index: usize, entry| {
            let (memory, rights) = memory?[index];
            node.register_exposed(entry, memory, rights)
        };
        self.open_each(register, drop)
    }

    /// As [`open`](Self::open), where `register` opens each region. After a failure, `closed` gets what
    /// each gives back.
    pub(super) fn open_each<T: Plain>(
        self,
        mut register: impl FnMut(usize, (Slot, Key)) -> Result<Region<T>>,
        mut closed: impl FnMut(&'static mut [T]),
    ) -> Result<[Region<T>; N], Unopened> {
        let (mut context, mut regions) = (self.group.runtime().context(), [const { None }; N]);
        let opened = self.entries.into_iter().enumerate().try_for_each(|(index, entry)| {
            register(index, entry).map(|region| regions[index] = Some(region))
        });
        match self.group.confirm(opened) {
            Ok(()) => Ok(regions.map(|region| region.expect("every region was opened"))),
            Err(error) => {
                let close = |region| context.deregister(region).map(&mut closed);
                let failures = regions.iter_mut().flatten().map(close).filter(Result::is_err);
                Err(Unopened { error, exposed: failures.count() > 0 })
            }
        }
    }
}
