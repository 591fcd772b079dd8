//! Queries of clients, contexts and dispatch ids.
//!
//! Invariant: an array of configurations has the length that comes with it.
#![expect(unsafe_code, reason = "exports names, and fills the program's arrays")]

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::c_uint;

use kernel_rma::Rank;
use kernel_rma::hal::Device as _;
use spin::Once;

use super::buffer::items_mut;
use super::status::{Fault, Result, Status, answer, require};
use super::{client, clock, context, message, rma};
use crate::runtime::{self, World};

/// `pami_attribute_value_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) union Value {
    integer: usize,
    real: f64,
}

impl From<usize> for Value {
    fn from(integer: usize) -> Self {
        Self { integer }
    }
}

/// `pami_configuration_t`
#[repr(C)]
pub(super) struct Configuration {
    pub(super) name: c_uint,
    value: Value,
}

/// Fills in every value, or none if `value` does not know a name.
///
/// # Safety
///
/// Unless `list` is null, it leads to `count` writable configurations.
pub(super) unsafe fn fill<V: Into<Value>>(
    list: *mut Configuration,
    count: usize,
    value: impl Fn(c_uint) -> Option<V>,
) -> Result {
    // SAFETY: `fill` requires `count` writable configurations at `list`.
    let list = unsafe { items_mut(list, count) }?;
    let values = list.iter().map(|entry| value(entry.name)).collect::<Option<Vec<_>>>();
    let values = values.ok_or(Fault::Invalid("the object has no such attribute"))?;
    list.iter_mut().zip(values).for_each(|(entry, value)| entry.value = value.into());
    Ok(())
}

/// Whether `task` can share memory with this one.
pub(super) fn is_local(world: &World, task: Rank) -> bool {
    let device = world.node().device();
    device.domain(task) == device.domain(world.rank())
}

fn of_client(world: &World, name: c_uint) -> Option<Value> {
    static LOCAL: Once<Vec<usize>> = Once::new();
    static NAME: Once<String> = Once::new();
    let local = || {
        let tasks = (0..world.nodes()).filter(|&task| is_local(world, Rank(task)));
        LOCAL.call_once(|| tasks.map(|task| task as usize).collect())
    };
    let integer = match name {
        // CLOCK_MHZ, WTIMEBASE_MHZ
        100 | 111 => clock::TICKS_PER_MICROSECOND as usize,
        // CONST_CONTEXTS, ASYNC_GUARANTEE
        101 | 1016 => 1,
        // HWTHREADS_AVAILABLE
        102 => (runtime::processors() / local().len()).max(1),
        // MEMREGION_SIZE
        103 => rma::MEMREGION_SIZE,
        // MEM_SIZE
        104 => (runtime::memory_size() >> 20) as usize,
        // NUM_TASKS
        105 => world.nodes() as usize,
        // NUM_LOCAL_TASKS
        106 => local().len(),
        // LOCAL_TASKS
        107 => local().as_ptr().expose_provenance(),
        // NUM_CONTEXTS
        108 => client::CONTEXTS.into(),
        // PROCESSOR_NAME
        109 => NAME.call_once(|| format!("node {}\0", world.rank())).as_ptr().expose_provenance(),
        // TASK_ID
        110 => world.rank().0 as usize,
        // WTICK
        112 => return Some(Value { real: clock::RESOLUTION }),
        _ => return None,
    };
    Some(integer.into())
}

fn read_only(count: usize) -> Result {
    require(count == 0, "the attribute is read-only, or there is no such attribute")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Client_query(
    client: usize,
    list: *mut Configuration,
    count: usize,
) -> Status {
    answer("PAMI_Client_query", || {
        let world = client::find(client)?.world;
        // SAFETY: PAMI has the program pass `count` configurations at `list`.
        unsafe { fill(list, count, |name| of_client(world, name)) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Client_update(client: usize, _: *mut Configuration, count: usize) -> Status {
    answer("PAMI_Client_update", || client::find(client).and(read_only(count)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Context_query(
    context: usize,
    list: *mut Configuration,
    count: usize,
) -> Status {
    const DISPATCH_ID_MAX: c_uint = 200;
    answer("PAMI_Context_query", || {
        context::find(context)?;
        let value = |name| (name == DISPATCH_ID_MAX).then_some(usize::from(message::IDS) - 1);
        // SAFETY: PAMI has the program pass `count` configurations at `list`.
        unsafe { fill(list, count, value) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Context_update(context: usize, _: *mut Configuration, count: usize) -> Status {
    answer("PAMI_Context_update", || context::find(context).and(read_only(count)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Dispatch_query(
    context: usize,
    dispatch: usize,
    list: *mut Configuration,
    count: usize,
) -> Status {
    answer("PAMI_Dispatch_query", || {
        context::find(context)?;
        message::id(dispatch)?;
        let value = |name| match name {
            // RECV_IMMEDIATE_MAX, SEND_IMMEDIATE_MAX
            300 | 301 => Some(message::IMMEDIATE),
            // ATOM_SIZE_MAX
            302 => Some(message::LARGEST_ATOM),
            _ => None,
        };
        // SAFETY: PAMI has the program pass `count` configurations at `list`.
        unsafe { fill(list, count, value) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Dispatch_update(
    context: usize,
    dispatch: usize,
    _: *mut Configuration,
    count: usize,
) -> Status {
    answer("PAMI_Dispatch_update", || {
        context::find(context).and(message::id(dispatch)).and(read_only(count))
    })
}
