//! The calls that make, change and destroy geometries. Making one is local, and then a barrier.
//!
//! Invariant: each array has the length that comes with it.
#![expect(unsafe_code, reason = "exports names, and reads the program's arrays")]

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ffi::c_uint;

use kernel_rma::group::Entry;
use kernel_rma::{Members, Rank};

use super::part::{Kind, Part};
use super::{geometry, queue};
use crate::pami::attribute::{self, Configuration};
use crate::pami::buffer::items;
use crate::pami::client::{self, Client};
use crate::pami::context::{self, Context};
use crate::pami::endpoint::{self, Endpoint};
use crate::pami::status::{Callback, Event, Result, Status, answer, given, require};

const ALL_CONTEXTS: usize = usize::MAX;
/// `PAMI_GEOMETRY_OPTIMIZE`. No algorithm uses special hardware, so it stays off.
const OPTIMIZE: c_uint = 400;

#[unsafe(no_mangle)]
static PAMI_ALL_CONTEXTS: usize = ALL_CONTEXTS;

/// What the three calls that make a geometry share.
struct Creation<'a> {
    client: usize,
    out: Option<&'a mut usize>,
    parent: usize,
    id: c_uint,
    context: usize,
    event: Event,
}

fn context_of(slot: u8, handle: usize) -> Result<&'static Context> {
    let context = context::find(handle)?;
    require(context.slot == slot, "the context is another client's").map(|()| context)
}

impl Creation<'_> {
    fn of_tasks(self, offset: usize, tasks: impl FnOnce(Client) -> Result<Vec<u32>>) -> Result {
        self.of(|client| {
            let offsets: Vec<u8> = match offset {
                ALL_CONTEXTS => client
                    .contexts()
                    .filter(|context| context.handle() != 0)
                    .map(|context| context.offset)
                    .collect(),
                _ => {
                    endpoint::check(client.world, 0, offset).map(|()| Vec::from([offset as u8]))?
                }
            };
            let tasks = tasks(client)?;
            tasks.iter().try_for_each(|&task| endpoint::check(client.world, task, 0))?;
            let at = |task| offsets.iter().map(move |&offset| Endpoint::new(Rank(task), offset));
            Ok(tasks.into_iter().flat_map(at).collect())
        })
    }

    fn of(self, endpoints: impl FnOnce(Client) -> Result<Vec<Endpoint>>) -> Result {
        let client = client::find(self.client)?;
        let context = context_of(client.slot, self.context)?;
        let parent = (self.parent != 0).then(|| geometry::find(self.parent)).transpose()?;
        require(
            parent.as_ref().is_none_or(|parent| parent.slot == client.slot),
            "the parent is another client's",
        )?;
        let mut made = None;
        if let Some(out) = self.out {
            require(self.id != 0, "id 0 is the world geometry's")?;
            let endpoints = endpoints(client)?;
            let within = |endpoint: &Endpoint| {
                parent.as_ref().is_none_or(|parent| parent.group.rank_of(endpoint.task()).is_some())
            };
            require(endpoints.iter().all(within), "a task is not in the parent geometry")?;
            *out = make(client, self.id, endpoints)?.unwrap_or(0);
            made = geometry::find(*out).ok();
        }
        match parent.or(made) {
            Some(geometry) => {
                queue::add(geometry, Part::for_node(Kind::Barrier, context, self.event))
            }
            None => context.enter(|_, state| state.outbox.report(self.event, Ok(()))),
        }
        Ok(())
    }
}

/// The handle of a new geometry, if this task is in it.
fn make(client: Client, id: c_uint, endpoints: Vec<Endpoint>) -> Result<Option<usize>> {
    endpoints.iter().try_for_each(|endpoint| endpoint.check(client.world))?;
    require(BTreeSet::from_iter(&endpoints).len() == endpoints.len(), "a member is listed twice")?;
    let mut seen = BTreeSet::new();
    let nodes: Vec<_> = endpoints
        .iter()
        .map(|endpoint| endpoint.task())
        .filter(|task| seen.insert(task.0))
        .collect();
    if !seen.contains(&client.world.rank().0) {
        return Ok(None);
    }
    let mut storage: Vec<_> = nodes.iter().map(|_| Entry::new()).collect();
    geometry::create(
        client.world,
        client.slot,
        id,
        Members::listed(nodes, &mut storage)?,
        endpoints,
    )
    .map(Some)
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Geometry_world(client: usize, out: Option<&mut usize>) -> Status {
    answer("PAMI_Geometry_world", || {
        *given(out)? = client::find(client)?.geometry;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Geometry_create_taskrange(
    client: usize,
    offset: usize,
    _configuration: *const Configuration,
    _configurations: usize,
    out: Option<&mut usize>,
    parent: usize,
    id: c_uint,
    ranges: *const [u32; 2],
    count: usize,
    context: usize,
    callback: Callback,
    cookie: usize,
) -> Status {
    let creation = Creation { client, out, parent, id, context, event: Event(callback, cookie) };
    let tasks = |client: Client| {
        // SAFETY: PAMI has the program pass `count` ranges, which last through this call.
        let ranges = unsafe { items(ranges, count) }?;
        for &[low, high] in ranges {
            require(low <= high, "a range ends before it starts")?;
            endpoint::check(client.world, high, 0)?;
        }
        Ok(ranges.iter().flat_map(|&[low, high]| low..=high).collect())
    };
    answer("PAMI_Geometry_create_taskrange", || creation.of_tasks(offset, tasks))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Geometry_create_tasklist(
    client: usize,
    offset: usize,
    _configuration: *const Configuration,
    _configurations: usize,
    out: Option<&mut usize>,
    parent: usize,
    id: c_uint,
    tasks: *const u32,
    count: usize,
    context: usize,
    callback: Callback,
    cookie: usize,
) -> Status {
    let creation = Creation { client, out, parent, id, context, event: Event(callback, cookie) };
    // SAFETY: PAMI has the program pass `count` tasks, which last through this call.
    let tasks = |_| unsafe { items(tasks, count) }.map(Vec::from);
    answer("PAMI_Geometry_create_tasklist", || creation.of_tasks(offset, tasks))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Geometry_create_endpointlist(
    client: usize,
    _configuration: *const Configuration,
    _configurations: usize,
    out: Option<&mut usize>,
    id: c_uint,
    endpoints: *const Endpoint,
    count: usize,
    context: usize,
    callback: Callback,
    cookie: usize,
) -> Status {
    let creation = Creation { client, out, parent: 0, id, context, event: Event(callback, cookie) };
    // SAFETY: PAMI has the program pass `count` endpoints, which last through this call.
    let endpoints = |_| unsafe { items(endpoints, count) }.map(Vec::from);
    answer("PAMI_Geometry_create_endpointlist", || creation.of(endpoints))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Geometry_destroy(
    client: usize,
    handle: Option<&mut usize>,
    context: usize,
    callback: Callback,
    cookie: usize,
) -> Status {
    answer("PAMI_Geometry_destroy", || {
        let (client, handle) = (client::find(client)?, given(handle)?);
        let (context, geometry) = (context_of(client.slot, context)?, geometry::find(*handle)?);
        require(geometry.slot == client.slot, "the geometry is another client's")?;
        require(geometry.id != 0, "the world geometry ends with its client")?;
        geometry::remove(core::mem::take(handle));
        queue::add(geometry, Part::for_node(Kind::Leave, context, Event(callback, cookie)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Geometry_query(
    handle: usize,
    list: *mut Configuration,
    count: usize,
) -> Status {
    answer("PAMI_Geometry_query", || {
        geometry::find(handle)?;
        // SAFETY: PAMI has the program pass `count` configurations at `list`.
        unsafe { attribute::fill(list, count, |name| (name == OPTIMIZE).then_some(0)) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Geometry_update(
    handle: usize,
    list: *const Configuration,
    count: usize,
    context: usize,
    callback: Callback,
    cookie: usize,
) -> Status {
    answer("PAMI_Geometry_update", || {
        let geometry = geometry::find(handle)?;
        let context = context_of(geometry.slot, context)?;
        // SAFETY: PAMI has the program pass `count` configurations at `list`.
        let known = unsafe { items(list, count) }?.iter().all(|entry| entry.name == OPTIMIZE);
        require(known, "a geometry has no such attribute")?;
        queue::add(geometry, Part::for_node(Kind::Barrier, context, Event(callback, cookie)));
        Ok(())
    })
}
