//! How large a job's arenas are. Only touched pages cost memory, so they are as large as can be.
#![expect(unsafe_code, reason = "asks the kernel for its limits")]

use std::env;

use kernel_rma_hal::Topology;
use kernel_rma_hal::shared::Plan;

use super::Files;

/// The least arena that a rank gets by default, if there is room.
pub(super) const SMALL_ARENA: usize = 1 << if usize::BITS >= 64 { 33 } else { 28 };
/// The most addresses that the arenas of one machine take.
const ALL_ARENAS: usize = 1 << if usize::BITS >= 64 { 44 } else { 30 };

/// The plan with the largest arenas, up to `wanted` bytes each, that the address space and
/// `ulimit -f` allow.
pub(crate) fn largest_plan(topology: Topology, arenas: u32, wanted: usize) -> Plan {
    // The stack is near the top of the address space, which on some kernels has only 39 bits.
    let top = if under_valgrind() { usize::MAX } else { (&raw const arenas).addr() };
    let addresses = (top / 8).next_power_of_two().min(ALL_ARENAS);
    let budget = addresses.min(Files::most_bytes());
    let mut plan = Plan::new(topology, wanted.min(budget / arenas as usize)).arenas(arenas);
    // The nodes' records and the space between arenas take some of the budget too.
    while plan.bytes().is_none_or(|bytes| bytes > budget) && plan.arena_bytes > page() {
        plan.arena_bytes -= plan.arena_bytes / 64;
    }
    plan
}

/// An arena in which one rank can have all of the machine's memory, even with gaps between blocks.
pub(crate) fn whole_machine() -> usize {
    machine_memory().saturating_mul(2).max(SMALL_ARENA)
}

/// The arena of each of `ranks` threads, which have to map all arenas whole.
pub(crate) fn thread_arena(ranks: u32) -> usize {
    let all = (ALL_ARENAS / 64).min(address_limit() / 4).min(Files::most_bytes() / 2);
    (all / ranks as usize).min(SMALL_ARENA)
}

/// The bytes of the machine's memory and swap space.
pub(super) fn machine_memory() -> usize {
    // SAFETY: all zero is a `sysinfo`, and the call only fills it.
    let info = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&raw mut info);
        info
    };
    (info.totalram.saturating_add(info.totalswap) as usize).saturating_mul(info.mem_unit as usize)
}

/// How many bytes the process may map, which `ulimit -v` sets.
pub(super) fn address_limit() -> usize {
    limit(libc::RLIMIT_AS as _)
}

/// How long a file may be, which `ulimit -f` sets. It holds for files in memory too.
pub(super) fn file_limit() -> usize {
    limit(libc::RLIMIT_FSIZE as _)
}

fn limit(resource: libc::c_int) -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only fills `limit`.
    unsafe { libc::getrlimit(resource as _, &raw mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// Valgrind keeps state for every mapped page, and its leak check reads them all.
pub(super) fn under_valgrind() -> bool {
    env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload"))
}

pub(super) fn page() -> usize {
    // SAFETY: the call touches no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
