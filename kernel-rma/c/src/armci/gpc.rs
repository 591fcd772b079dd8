//! Global procedure calls.
#![expect(unsafe_code, reason = "exports names, and calls the program's functions")]

use alloc::boxed::Box;
use core::ptr;
use core::slice;
use core::sync::atomic::Ordering::{Acquire, Release};
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::global::{self, Call, Lengths, Parts, Procedure};
use kernel_rma::{ErrorKind, Group, Port, Span};

use super::life::Session;
use super::prelude::*;
use super::request::{self, Family, Request};
use super::{directory, fence};
use crate::runtime::{progress, warn};

const INIT: c_int = 1;
const WAIT: c_int = 3;
const DONE: c_int = 4;
/// The core's procedure ids.
const SLOTS: usize = 1 << 16;

type Bytes = Pointer<u8>;

/// `armci_gpc_function_t`
#[rustfmt::skip]
type Function = unsafe extern "C" fn(
    c_int, c_int, *const u8, c_int, *const u8, c_int,
    *mut u8, c_int, *mut c_int, *mut u8, c_int, *mut c_int, c_int,
) -> c_int;

/// `gpc_hdl_t`
#[repr(C)]
struct Handle {
    proc: c_int,
    family: Family,
}

/// The number that the program has for each slot's procedure: the slot, modulo [`SLOTS`]. It is negated
/// while the slot is free.
static NUMBERS: Lock<Vec<c_int>> = Lock::new(Vec::new());
static LOCKED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Aligned([u8; 16]);

struct Callee {
    function: Function,
    world: Group<Device>,
    workspace: Vec<Aligned>,
}

impl Callee {
    fn bytes(&mut self) -> &mut [u8] {
        let words = self.workspace.as_mut_slice();
        // SAFETY: they are bytes, with no padding.
        unsafe { slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
    }
}

impl Procedure<Device> for Callee {
    fn workspace(&mut self, len: usize) -> &mut [u8] {
        let lacking = len.div_ceil(size_of::<Aligned>()).saturating_sub(self.workspace.len());
        if self.workspace.try_reserve(lacking).is_ok() {
            self.workspace.extend(core::iter::repeat_n(Aligned([0; 16]), lacking));
        }
        self.bytes()
    }

    fn run(
        &mut self,
        _: &mut Port<Device>,
        request: global::Request,
    ) -> kernel_rma::Result<Lengths> {
        let (function, world) = (self.function, self.world);
        let Call { origin, header, data, reply_header, reply_data, .. } =
            request.open(self.bytes())?;
        let from = world.rank_of(origin).ok_or(ErrorKind::NotMember)?.0 as c_int;
        // What it leaves unwritten must not be an earlier call's.
        reply_header.fill(0);
        reply_data.fill(0);
        let len = |part: &[u8]| part.len() as c_int;
        let rooms = [len(reply_header), len(reply_data)];
        let [mut header_size, mut data_size] = rooms;
        for stage in [INIT, WAIT] {
            // SAFETY: the program has registered it, and each part has the length that follows it.
            #[rustfmt::skip]
            let answer = unsafe {
                function(
                    world.rank().0 as c_int, from,
                    header.as_ptr(), len(header), data.as_ptr(), len(data),
                    reply_header.as_mut_ptr(), rooms[0], &mut header_size,
                    reply_data.as_mut_ptr(), rooms[1], &mut data_size, stage,
                )
            };
            if answer == DONE {
                break;
            }
        }
        // A negative size is too long for any room.
        Ok(Lengths { header: header_size as usize, data: data_size as usize })
    }
}

fn slot_of(number: c_int) -> Result<u16> {
    let slot = number as usize % SLOTS;
    let registered = number > 0 && NUMBERS.lock().get(slot) == Some(&number);
    require!(registered, "{number} is no registered procedure");
    Ok(slot as u16)
}

fn release(number: c_int) -> Result {
    let slot = slot_of(number)?;
    if let Some(callee) = world()?.set_procedure(slot, None)? {
        // SAFETY: every procedure that the world has is a leaked box, and it has given this one
        // back.
        drop(unsafe { Box::from_raw(ptr::from_mut(callee)) });
    }
    NUMBERS.lock()[usize::from(slot)] = -number;
    Ok(())
}

pub(super) fn release_all() -> Result {
    let numbers = NUMBERS.lock().clone();
    numbers.into_iter().filter(|&number| number > 0).try_for_each(release)
}

/// `parts` are the request's header and data, then the reply's.
fn exec(number: c_int, proc: c_int, parts: [(Bytes, c_int); 4], handle: Pointer<Handle>) -> Result {
    let (peer, slot) = (Peer::get(proc)?, slot_of(number)?);
    let [header, data, reply_header, reply_data] = parts.map(|(start, len)| -> Result<Span> {
        let memory = start.array(natural(len, "a length")?, "a buffer that has a length")?;
        // SAFETY: the program keeps its buffers until the call is complete.
        Ok(unsafe { Span::from_raw(memory) })
    });
    let sent = Parts { header: header?, data: data? };
    let reply = Parts { header: reply_header?, data: reply_data? };
    peer.order_after_earlier(false)?;
    let request = Request::new(peer)?;
    let started = world()?.start_call(peer.node(), slot, sent, reply, request.handle);
    if handle.is_null() || started.is_err() {
        return request.finish().and(Ok(started?));
    }
    handle.cast().write(proc, "the handle")?;
    request.defer(family(handle)?)
}

fn family(handle: Pointer<Handle>) -> Result<Pointer<Family>> {
    handle.field(core::mem::offset_of!(Handle, family), "the handle")
}

/// A procedure runs with the context locked, so this takes no lock.
fn require_own(proc: c_int) -> Result {
    require!(Peer::get(proc)?.node() == world()?.rank(), "rank {proc} is not the caller");
    Ok(())
}

fn try_lock(proc: c_int) -> Result<bool> {
    // Acquire: pairs with `ARMCI_Gpc_unlock`.
    require_own(proc).map(|()| !LOCKED.swap(true, Acquire))
}

calls!(
    fn ARMCI_Gpc_register(function: Option<Function>) -> c_int {
        let group = Session::get()?.world.group()?;
        let function = function.ok_or_else(|| failure!("the function is null"))?;
        let mut numbers = NUMBERS.lock();
        let slot = numbers.iter().position(|&number| number <= 0).unwrap_or(numbers.len());
        require!(slot < SLOTS, "{SLOTS} procedures are registered already");
        if slot == numbers.len() {
            numbers.push(0);
        }
        let round = -numbers[slot] as usize / SLOTS % (c_int::MAX as usize / SLOTS) + 1;
        let number = (round * SLOTS + slot) as c_int;
        numbers[slot] = number;
        drop(numbers);
        let callee = Box::new(Callee { function, world: group, workspace: Vec::new() });
        world()?.set_procedure(slot as u16, Some(Box::leak(callee)))?;
        progress::prefer_background()?;
        group.barrier().map(|()| number)?
    }

    fn ARMCI_Gpc_release(number: c_int) {
        release(number)?
    }

    fn ARMCI_Gpc_exec(
        number: c_int,
        proc: c_int,
        header: Bytes,
        header_len: c_int,
        data: Bytes,
        data_len: c_int,
        reply_header: Bytes,
        reply_header_room: c_int,
        reply_data: Bytes,
        reply_data_room: c_int,
        handle: Pointer<Handle>,
    ) -> c_int {
        world()?;
        let parts = [
            (header, header_len),
            (data, data_len),
            (reply_header, reply_header_room),
            (reply_data, reply_data_room),
        ];
        let outcome = exec(number, proc, parts, handle);
        outcome.inspect_err(|cause| warn("ARMCI_Gpc_exec", cause)).map_or(FAIL, |()| 0)
    }

    fn ARMCI_Gpc_init_handle(handle: Pointer<Handle>) {
        handle.write(Handle { proc: -1, family: 0 }, "the handle")?
    }

    fn ARMCI_Gpc_wait(handle: Pointer<Handle>) {
        request::wait(family(handle)?)?
    }

    /// Only the target's memory limits a call.
    fn ARMCI_Get_gpc_hlen() -> c_int {
        c_int::MAX
    }

    fn ARMCI_Get_gpc_dlen() -> c_int {
        c_int::MAX
    }

    /// Gives this rank's own address for a pointer into its allocations that `from` has.
    fn ARMCI_Gpc_translate(address: *mut u8, proc: c_int, from: c_int) -> *mut u8 {
        Peer::get(from).and(require_own(proc))?;
        let own = directory::find(Peer::get(proc)?, address.addr(), 0);
        own.map_or(address, |(part, offset)| ptr::with_exposed_provenance_mut(part.start + offset))
    }

    fn ARMCI_Gpc_lock(proc: c_int) {
        while !try_lock(proc)? {
            fence::give_way(world()?);
        }
    }

    fn ARMCI_Gpc_trylock(proc: c_int) -> c_int {
        try_lock(proc)?.into()
    }

    fn ARMCI_Gpc_unlock(proc: c_int) {
        require_own(proc)?;
        // Release: pairs with `try_lock`.
        require!(LOCKED.swap(false, Release), "the lock is not held");
    }
);
