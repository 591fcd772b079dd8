//! Geometries: who the members are, and their handles.
//!
//! Invariant: a geometry's slot in the table is read or emptied only under [`TABLE`]. Collectives that
//! have been started hold their own reference.
#![expect(unsafe_code, reason = "exports a name, and removes handles")]

use crate::Arc;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use kernel_rma::{Members, Rank};

use super::algorithm::Algorithms;
use crate::pami::endpoint::Endpoint;
use crate::pami::kind;
use crate::pami::status::{Fault, NO_MEMORY, Result, require};
use crate::runtime::{Device, Handles, Lock, World};

pub(super) type Group = kernel_rma::Group<Device>;

pub(super) struct Geometry {
    /// Its client's.
    pub(super) slot: u8,
    pub(super) id: u32,
    pub(super) group: Group,
    /// The members in order. If there are none here, they are the group's nodes.
    endpoints: Vec<Endpoint>,
    /// How many of the members are on this node.
    pub(super) local: usize,
    pub(super) algorithms: Algorithms,
}

static GEOMETRIES: Handles<Arc<Geometry>, { kind::GEOMETRY }> = Handles::new();
/// The handle of each client's geometry with each id.
static TABLE: Lock<BTreeMap<(u8, u32), usize>> = Lock::new(BTreeMap::new());

#[unsafe(no_mangle)]
static PAMI_GEOMETRY_NULL: usize = 0;

pub(super) fn find(handle: usize) -> Result<Arc<Geometry>> {
    let _table = TABLE.lock();
    GEOMETRIES
        .get(handle)
        .cloned()
        .ok_or(Fault::Invalid("the geometry is null, destroyed or no geometry"))
}

pub(super) fn with_id(slot: u8, id: u32) -> Option<(usize, Arc<Geometry>)> {
    let handle = *TABLE.lock().get(&(slot, id))?;
    Some((handle, find(handle).ok()?))
}

/// Makes a geometry that this node is in, and gives its handle.
pub(super) fn create(
    world: &'static World,
    slot: u8,
    id: u32,
    nodes: Members<'_>,
    endpoints: Vec<Endpoint>,
) -> Result<usize> {
    require(with_id(slot, id).is_none(), "another geometry of this task has the id")?;
    let group = kernel_rma::raw::named_group(world, nodes, u64::from(slot) << 32 | u64::from(id))?;
    let local = endpoints.iter().filter(|endpoint| endpoint.task() == world.rank()).count().max(1);
    let geometry =
        Geometry { slot, id, group, endpoints, local, algorithms: Algorithms::default() };
    let handle = GEOMETRIES.insert(Arc::new(geometry)).or(Err(NO_MEMORY))?;
    TABLE.lock().insert((slot, id), handle);
    Ok(handle)
}

pub(in crate::pami) fn create_world(world: &'static World, slot: u8) -> Result<(usize, Group)> {
    let handle = create(world, slot, 0, world.group().members(), Vec::new())?;
    Ok((handle, find(handle)?.group))
}

/// Makes the handle stale. The group is freed after its last collective.
pub(super) fn remove(handle: usize) {
    let mut table = TABLE.lock();
    // SAFETY: `find` borrows from the table only under the lock that is held here.
    let geometry = unsafe { GEOMETRIES.remove(handle) };
    geometry.as_ref().inspect(|geometry| _ = table.remove(&(geometry.slot, geometry.id)));
    drop(table);
    geometry.inspect(|geometry| geometry.algorithms.withdraw());
}

pub(in crate::pami) fn destroy_all(slot: u8) {
    let handles = Vec::from_iter(TABLE.lock().range((slot, 0)..=(slot, u32::MAX)).map(|(_, &h)| h));
    handles.into_iter().for_each(remove);
}

impl Geometry {
    pub(super) fn size(&self) -> usize {
        self.endpoints.len().max(self.group.size() as usize)
    }

    /// Whether some node has several members.
    pub(super) fn is_multi_endpoint(&self) -> bool {
        self.size() > self.group.size() as usize
    }

    /// Where a node has one member, any of its contexts stands for it.
    pub(super) fn rank_of(&self, endpoint: Endpoint) -> Option<usize> {
        if self.is_multi_endpoint() {
            return self.endpoints.iter().position(|&member| member == endpoint);
        }
        self.group.rank_of(endpoint.task()).map(|rank| rank.0 as usize)
    }

    /// The member with this rank. One that was named by its task is at `offset`.
    pub(super) fn member(&self, rank: usize, offset: u8) -> Result<Endpoint> {
        match self.endpoints.get(rank) {
            Some(&endpoint) => Ok(endpoint),
            None => Ok(Endpoint::new(self.group.node(Rank(rank as u32))?, offset)),
        }
    }

    /// The members' ranks on each node of a multi-endpoint geometry, in the group's order.
    pub(super) fn by_node(&self) -> Vec<Vec<usize>> {
        let mut nodes = alloc::vec![Vec::new(); self.group.size() as usize];
        for (rank, endpoint) in self.endpoints.iter().enumerate() {
            let node =
                self.group.rank_of(endpoint.task()).expect("the group has every member's node");
            nodes[node.0 as usize].push(rank);
        }
        nodes
    }
}

impl Drop for Geometry {
    fn drop(&mut self) {
        self.group.free().expect("only the geometry frees its group");
    }
}
