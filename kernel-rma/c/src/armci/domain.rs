//! Which ranks of the world share a node's memory.
#![expect(unsafe_code, reason = "exports names")]

use alloc::collections::BTreeSet;

use kernel_rma::Group;
use kernel_rma::hal::Device as _;

use super::life::Session;
use super::prelude::*;
use super::team::{Team, TeamHandle};

const SMP: c_int = 0;

/// The world's ranks in runs of equal length that share memory, as Global Arrays assumes. If the
/// machines do not divide the world like that, each rank is a domain.
pub(super) struct Domains {
    /// Each rank's domain.
    pub(super) of: Vec<usize>,
    /// Each domain's ranks, in rising order.
    pub(super) procs: Vec<Vec<c_int>>,
    /// Whether some rank cannot map some other.
    pub(super) several_machines: bool,
}

impl Domains {
    pub(super) fn new(world: Group<Device>) -> Self {
        let device = world.world().node().device();
        let machines: Vec<_> = world.members().nodes().map(|node| device.domain(node)).collect();
        let count = machines.iter().collect::<BTreeSet<_>>().len();
        let runs: Vec<_> = machines.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
        let regular = runs.len() == count && runs.iter().all(|&len| len == runs[0]);
        let size = if regular { runs[0] } else { 1 };
        let procs: Vec<_> = (0..machines.len() as c_int).collect();
        Self {
            of: (0..machines.len()).map(|proc| proc / size).collect(),
            procs: procs.chunks(size).map(Vec::from).collect(),
            several_machines: count > 1,
        }
    }
}

fn session(kind: c_int) -> Result<Arc<Session>> {
    require!(kind == SMP, "{kind} is no kind of domain");
    Session::get()
}

impl Session {
    fn domain_of(&self, proc: c_int) -> Result<usize> {
        Ok(self.domains.of[Peer::get(proc)?.proc as usize])
    }

    pub(super) fn is_in_own_domain(&self, proc: c_int) -> Result<bool> {
        Ok(self.domain_of(proc)? == self.domain_of(self.me)?)
    }

    /// The ranks of domain `id`, which if negative is the caller's.
    pub(super) fn domain(&self, id: c_int) -> Result<&[c_int]> {
        let all = &self.domains.procs;
        let procs = all.get(usize::try_from(id).or_else(|_| self.domain_of(self.me))?);
        procs.map(Vec::as_slice).ok_or_else(|| failure!("no domain {id}: there are {}", all.len()))
    }

    /// Whether two members of `team` share a domain.
    pub(super) fn shares_memory(&self, team: &Team) -> bool {
        let mut seen = BTreeSet::new();
        team.procs.iter().any(|&proc| !seen.insert(self.domains.of[proc as usize]))
    }
}

lower_calls!(
    fn armci_domain_count(kind: c_int) -> c_int {
        session(kind)?.domains.procs.len() as c_int
    }

    fn armci_domain_my_id(kind: c_int) -> c_int {
        let session = session(kind)?;
        session.domain_of(session.me)? as c_int
    }

    fn armci_domain_id(kind: c_int, proc: c_int) -> c_int {
        session(kind)?.domain_of(proc)? as c_int
    }

    fn armci_domain_same_id(kind: c_int, proc: c_int) -> c_int {
        session(kind)?.is_in_own_domain(proc)?.into()
    }

    fn armci_sameclusnode(proc: c_int) -> c_int {
        Session::get()?.is_in_own_domain(proc)?.into()
    }

    fn armci_domain_nprocs(kind: c_int, id: c_int) -> c_int {
        session(kind)?.domain(id)?.len() as c_int
    }

    fn armci_domain_glob_proc_id(kind: c_int, id: c_int, index: c_int) -> c_int {
        let session = session(kind)?;
        let procs = session.domain(id)?;
        let proc = procs.get(index as usize).copied();
        proc.ok_or_else(|| failure!("no rank {index} in a domain of {}", procs.len()))?
    }
);

calls!(
    /// Programs take a yes as leave to load and store through that rank's addresses.
    fn ARMCI_Same_node(proc: c_int) -> c_int {
        Session::get()?.is_in_own_domain(proc)?.into()
    }

    /// Global Arrays asks before it initialises ARMCI.
    fn ARMCI_Uses_shm() -> c_int {
        Session::get().is_ok_and(|session| session.shares_memory(&session.world)).into()
    }

    fn ARMCI_Uses_shm_grp(group: Pointer<TeamHandle>) -> c_int {
        Session::get()?.shares_memory(&*Team::get(group)?).into()
    }
);
