//! What an `ARMCI_Group` names, and the scopes within it.
//!
//! Invariant: a reference into the table lasts only while its lock is held.
#![expect(unsafe_code, reason = "removes handles")]

use alloc::collections::BTreeSet;

use kernel_rma::group::Entry;
use kernel_rma::{Group, Members};
use spin::Once;

use super::life::Session;
use super::prelude::*;
use crate::runtime::Handles;

/// `ARMCI_Group`
pub(super) type TeamHandle = usize;

static TEAMS: Handles<Arc<Team>, 26> = Handles::new();
static LOOKING: Lock<()> = Lock::new(());

/// Who takes part in a collective.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    /// The members in the caller's domain.
    Node,
    /// The first member in each domain.
    Masters,
}

impl Scope {
    pub(super) fn new(scope: c_int) -> Result<Self> {
        match scope {
            333 => Ok(Self::All),
            337 => Ok(Self::Node),
            339 => Ok(Self::Masters),
            _ => Err(failure!("{scope} is no scope")),
        }
    }
}

/// Some ranks of the world. Those outside can hold it too, and ask who is in it.
pub(super) struct Team {
    pub(super) procs: Vec<c_int>,
    /// On its members.
    group: Option<Group<Device>>,
    /// Those of [`Scope::Node`] and [`Scope::Masters`], made at their first collective.
    scopes: [Once<Arc<Team>>; 2],
    #[cfg(feature = "mpi")]
    pub(super) communicator: super::with_mpi::Communicator,
}

impl Team {
    pub(super) fn new(procs: Vec<c_int>, group: Option<Group<Device>>) -> Arc<Self> {
        Arc::new(Self {
            procs,
            group,
            scopes: Default::default(),
            #[cfg(feature = "mpi")]
            communicator: Default::default(),
        })
    }

    /// The team of `procs`, which are all in this one. It is collective over them alone.
    pub(super) fn subset(&self, procs: Vec<c_int>) -> Result<Arc<Self>> {
        let nodes = procs.iter().map(|&proc| Peer::get(proc).map(Peer::node));
        let nodes = nodes.collect::<Result<Vec<_>>>()?;
        let mut entries: Vec<_> = nodes.iter().map(|_| Entry::new()).collect();
        let members = Members::listed(nodes, &mut entries)?;
        let group = match members.rank_of(world()?.rank()) {
            Some(_) => Some(self.group()?.subset_among(members, 0)?),
            None => None,
        };
        Ok(Self::new(procs, group))
    }

    pub(super) fn group(&self) -> Result<Group<Device>> {
        self.group.ok_or_else(|| failure!("this rank is not in the group"))
    }

    /// The caller's place.
    pub(super) fn rank(&self) -> Option<usize> {
        self.group.map(|group| group.rank().0 as usize)
    }

    /// The members that `scope` picks.
    pub(super) fn procs_in(&self, scope: Scope) -> Result<Vec<c_int>> {
        let (session, mut seen) = (Session::get()?, BTreeSet::new());
        let domain = |proc: c_int| session.domains.of[proc as usize];
        let picked = self.procs.iter().copied().filter(|&proc| match scope {
            Scope::All => true,
            Scope::Node => domain(proc) == domain(session.me),
            Scope::Masters => seen.insert(domain(proc)),
        });
        Ok(picked.collect())
    }

    /// The group of a collective in `scope`, or none if the caller takes no part in it.
    pub(super) fn within(&self, scope: Scope) -> Result<Option<Group<Device>>> {
        let group = self.group()?;
        let made = match scope {
            Scope::All => return Ok(Some(group)),
            Scope::Node => &self.scopes[0],
            Scope::Masters => &self.scopes[1],
        };
        Ok(made.try_call_once(|| self.subset(self.procs_in(scope)?))?.group)
    }

    /// Gives the program a handle. It is collective over the members.
    pub(super) fn publish(self: Arc<Self>) -> Result<TeamHandle> {
        #[cfg(feature = "mpi")]
        self.group.map_or(Ok(()), |group| self.communicator.prepare(group))?;
        TEAMS.insert(self).map_err(|_| failure!("there is no memory for another group"))
    }

    pub(super) fn get(handle: Pointer<TeamHandle>) -> Result<Arc<Self>> {
        world()?;
        Self::named(handle.read("the group")?)
    }

    pub(super) fn named(handle: TeamHandle) -> Result<Arc<Self>> {
        let _looking = LOOKING.lock();
        TEAMS
            .get(handle)
            .cloned()
            .ok_or_else(|| failure!("{handle:#x} is no group, or a freed one"))
    }

    /// Makes the handle stale. The team lasts as long as memory that was allocated on it.
    pub(super) fn withdraw(handle: TeamHandle) {
        let looking = LOOKING.lock();
        // SAFETY: a reference into the table lasts only while `LOOKING` is held, as it is here.
        let team = unsafe { TEAMS.remove(handle) };
        drop((looking, team));
    }

    pub(super) fn withdraw_all() {
        TEAMS.live().for_each(Self::withdraw);
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        let freed = self.group.map_or(Ok(()), Group::free);
        debug_assert!(freed.is_ok(), "nothing else frees a team's group");
    }
}
