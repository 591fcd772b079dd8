//! Regions that all members of a group open under one key.
//!
//! ```text
//! allreduce(failure, generation, slots, facts)   again, from the greatest slots, until they are equal
//! each opens its memory
//! allreduce(failure)                             so nobody uses a key before all have opened it
//! ```
//!
//! Invariant: a registration that fails has closed all that it opened, unless its error says not.
#![expect(unsafe_code, reason = "opens the caller's memory")]

use core::ptr::NonNull;

use crate::Group;
use crate::hal::Device;
use crate::region::Vacancy;
use crate::{Error, ErrorKind, Key, Plain, Progress, Rank, Region, Result, Rights};

/// The most regions and facts of one registration, together.
const ITEMS: usize = 8;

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
    entries: [(Vacancy, Key); N],
    pub(crate) facts: [Spread; M],
}

/// Why memory was not opened.
pub(crate) struct Unopened {
    pub(crate) error: Error,
    /// A peer went ahead after this member's time-out, so the memory can never be used again.
    pub(crate) exposed: bool,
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
        let mut floors = [0; N];
        loop {
            let vacancies = floors.map(|floor| (floor..table.slots()).find_map(|s| table.claim(s)));
            let room = vacancies.iter().all(Option::is_some);
            let ready = ready.and(if room { Ok(()) } else { Err(ErrorKind::OutOfRegions.into()) });
            let slots = vacancies.iter().map(|v| v.as_ref().map_or(0, |v| v.slot().into()));
            let mut pairs = [[0; 2]; 1 + ITEMS];
            pairs[0] = [self.failure(ready), table.generations.propose()];
            // The greatest complement is that of the least value.
            pairs[1..].iter_mut().zip(slots.chain(facts)).for_each(|(pair, v)| *pair = [!v, v]);
            self.agree_max(pairs[..1 + N + M].as_flattened_mut())?;
            let [failure, generation] = pairs[0];
            outcome(failure)?;
            let spread = |i: usize| Spread { least: !pairs[1 + i][0], greatest: pairs[1 + i][1] };
            if room && (0..N).all(|i| spread(i).common().is_some()) {
                let entries = vacancies.map(|vacancy| {
                    let vacancy = vacancy.expect("there was room");
                    let key = table.agreed_key(&vacancy, generation);
                    (vacancy, key)
                });
                let facts = core::array::from_fn(|i| spread(N + i));
                return Ok(Agreement { group: self, entries, facts });
            }
            floors = core::array::from_fn(|i| spread(i).greatest as u16);
        }
    }

    /// Fails on all members if `own` is an error on any, with that member's cause and node.
    pub(crate) fn confirm(self, own: Result) -> Result {
        let mut failure = [self.failure(own)];
        self.agree_max(&mut failure)?;
        outcome(failure[0]).and(own)
    }

    fn failure(self, own: Result) -> u64 {
        let node = u64::from(self.runtime().rank().0);
        own.err().map_or(0, |error| (error.kind() as u64) << 32 | node)
    }
}

fn outcome(failure: u64) -> Result {
    match failure {
        0 => Ok(()),
        _ => Err(ErrorKind::from_code((failure >> 32) as u8).at(Rank(failure as u32))),
    }
}

impl<D: Device, const N: usize, const M: usize> Agreement<D, N, M> {
    /// The second half, in one round: opens each member's memory, or fails on all.
    ///
    /// # Safety
    ///
    /// As for [`Node::register_raw`](crate::Node::register_raw). A failure ends the duty, unless it
    /// says `exposed`.
    pub(crate) unsafe fn open<T: Plain>(
        self,
        memory: Result<[(NonNull<[T]>, Rights); N]>,
    ) -> Result<[Region<T>; N], Unopened> {
        let (runtime, mut regions) = (self.group.runtime(), [const { None }; N]);
        let opened = memory.and_then(|memory| {
            let mut all = regions.iter_mut().zip(self.entries).zip(memory);
            all.try_for_each(|((region, entry), (memory, rights))| {
                // SAFETY: the caller's word, and the entry is this node's.
                *region = Some(unsafe { runtime.node().register_raw_as(entry, memory, rights) }?);
                Ok(())
            })
        });
        match self.group.confirm(opened) {
            Ok(()) => Ok(regions.map(|region| region.expect("every region was opened"))),
            Err(error) => {
                let closed = regions.iter_mut().flatten().map(|r| runtime.context().deregister(r));
                Err(Unopened { error, exposed: closed.filter(Result::is_err).count() > 0 })
            }
        }
    }
}
