//! The start and the end, ranks, and time.
#![expect(unsafe_code, reason = "exports C functions")]

use alloc::string::String;
use core::ffi::{CStr, c_char, c_int, c_ulonglong};
use core::ptr;

use kernel_rma::Group;
use spin::Once;

use super::failure::{self, Failure, Result, call, status};
use crate::runtime::{self, Device, Interface, World, space};

const THREAD_LEVELS: c_int = 4;

/// An `A1_group_t`. Only its address matters.
#[repr(C)]
pub(super) struct CGroup(usize);

#[unsafe(export_name = "a1_group_world")]
static mut GROUP_WORLD: CGroup = CGroup(0);

/// All ranks, on a channel apart from the other interfaces' collectives.
static EVERYONE: Once<Group<Device>> = Once::new();

/// The group that the program names.
pub(super) fn group(named: *const CGroup) -> Result<Group<Device>> {
    let known = named.is_null() || ptr::eq(named, &raw const GROUP_WORLD);
    let group = EVERYONE.get().copied().filter(|_| known);
    group.ok_or(Failure::Misuse("the group is not A1_GROUP_WORLD"))
}

/// Completes this rank's operations, and waits for all ranks to have done the same.
pub(super) fn synchronise(group: Group<Device>) -> Result {
    let flushed = group.world().flush_all();
    Ok(flushed.and(group.barrier())?)
}

#[unsafe(no_mangle)]
extern "C" fn A1_Initialize(thread_level: c_int) -> c_int {
    status("A1_Initialize", initialise(thread_level))
}

fn initialise(thread_level: c_int) -> Result {
    if !(0..THREAD_LEVELS).contains(&thread_level) {
        return Err(Failure::Invalid("the thread level", thread_level));
    }
    if failure::world().is_err() {
        let world = runtime::open(Interface::A1)?;
        space::expose()?;
        // No rank goes on before every rank's memory is open.
        EVERYONE.try_call_once(|| world.group().duplicate())?.barrier()?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn A1_Finalize() -> c_int {
    call("A1_Finalize", |world| {
        let flushed = world.flush_all();
        let met = runtime::finalising_barrier(world);
        runtime::close(Interface::A1)?;
        Ok(flushed.and(met)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn A1_Abort(code: c_int, message: *const c_char) -> ! {
    // SAFETY: `a1.h` requires a message that is not null to be a C string.
    let message = if message.is_null() { c"" } else { unsafe { CStr::from_ptr(message) } };
    let message = String::from_utf8_lossy(message.to_bytes());
    runtime::abort_with(code, "A1_Abort", format_args!("code {code}: {}", message.trim_end()))
}

/// Answers a question that has no way to return an error.
fn ask(name: &str, named: *const CGroup, question: fn(&World) -> Result<u32>) -> c_int {
    let answer = failure::world().and_then(|_| question(group(named)?.world()));
    answer.unwrap_or_else(|failure| runtime::abort(name, failure)) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn A1_Process_id(group: *const CGroup) -> c_int {
    ask("A1_Process_id", group, |world| Ok(world.rank().0))
}

#[unsafe(no_mangle)]
extern "C" fn A1_Process_total(group: *const CGroup) -> c_int {
    ask("A1_Process_total", group, |world| Ok(world.nodes()))
}

#[unsafe(no_mangle)]
extern "C" fn A1_Node_id(group: *const CGroup) -> c_int {
    ask("A1_Node_id", group, |world| Ok(world.domains().locate(world.rank())?.0))
}

#[unsafe(no_mangle)]
extern "C" fn A1_Node_total(group: *const CGroup) -> c_int {
    ask("A1_Node_total", group, |world| Ok(world.domains().count()))
}

#[unsafe(no_mangle)]
extern "C" fn A1_Time_seconds() -> f64 {
    runtime::seconds()
}

#[unsafe(no_mangle)]
extern "C" fn A1_Time_cycles() -> c_ulonglong {
    runtime::now().0
}
