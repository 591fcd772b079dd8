//! Read-modify-write. A conditional change knows the old value, so each is one compare-and-swap.
//!
//! Invariant: the operands are valid during the call, and the place for the old value until the
//! callback has run.
#![expect(unsafe_code, reason = "exports a name, and reads and writes the program's words")]

use core::ffi::c_uint;
use core::ops::{BitAnd, BitOr, BitXor};
use core::ptr;

use kernel_rma::{Atomic, Handle, Remote, Word};

use crate::pami::context::{self, Port, Request, Work};
use crate::pami::datatype;
use crate::pami::endpoint::Endpoint;
use crate::pami::status::{Callback, Event, Fault, Result, Status, answer, given, require};
use crate::runtime::space;

const FETCH: c_uint = 1;
const COMPARE: c_uint = 2;

/// `pami_rmw_t`
#[repr(C)]
struct Parameters {
    dest: Endpoint,
    hints: c_uint,
    cookie: usize,
    done: Callback,
    local: usize,
    remote: usize,
    value: usize,
    test: usize,
    operation: c_uint,
    ty: usize,
}

/// Signs do not matter to any of the operations.
enum Change {
    Narrow(Atomic<u32>),
    Wide(Atomic<u64>),
}

pub(in crate::pami) struct Update {
    word: Remote,
    change: Change,
    /// Where the old value goes.
    old: Option<usize>,
}

impl Update {
    pub(in crate::pami) fn start(&self, port: &mut Port, handle: Handle) -> kernel_rma::Result {
        match self.change {
            Change::Narrow(atomic) => port.atomic(self.word.cast(), atomic, handle),
            Change::Wide(atomic) => port.atomic(self.word.cast(), atomic, handle),
        }
    }

    pub(in crate::pami) fn finish(&self, port: &mut Port, handle: Handle) -> kernel_rma::Result {
        let Some(old) = self.old.map(ptr::with_exposed_provenance_mut::<u8>) else { return Ok(()) };
        // SAFETY: PAMI has the program keep the place for the old value valid until its callback.
        unsafe {
            match self.change {
                Change::Narrow(_) => old.cast::<u32>().write_unaligned(port.fetched(handle)?),
                Change::Wide(_) => old.cast::<u64>().write_unaligned(port.fetched(handle)?),
            }
        }
        Ok(())
    }
}

impl Parameters {
    fn atomic<T>(&self, add: fn(T, T) -> T) -> Result<Atomic<T>>
    where
        T: Word + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>,
    {
        let read = |address| {
            require(address != 0, "an operand that the operation needs is null")?;
            // SAFETY: it is not null, and PAMI has an operand of this type be valid during the
            // call.
            Result::Ok(unsafe { ptr::with_exposed_provenance::<T>(address).read_unaligned() })
        };
        type Plain<T> = fn(T) -> Atomic<T>;
        let (plain, change): (Plain<T>, fn(T, T) -> T) = match self.operation >> 2 {
            0 if self.operation == FETCH => return Ok(Atomic::Load),
            1 => (Atomic::Swap, |_, new| new),
            2 => (Atomic::Add, add),
            3 => (Atomic::Or, T::bitor),
            4 => (Atomic::And, T::bitand),
            5 => (Atomic::Xor, T::bitxor),
            _ => return Err(Fault::Invalid("there is no such atomic operation")),
        };
        let value = read(self.value)?;
        if self.operation & COMPARE == 0 {
            return Ok(plain(value));
        }
        read(self.test)
            .map(|expected| Atomic::CompareSwap { expected, new: change(expected, value) })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Rmw(context: usize, parameters: Option<&Parameters>) -> Status {
    answer("PAMI_Rmw", || {
        let (context, rmw) = (context::find(context)?, given(parameters)?);
        let (to, width) = (context.peer(rmw.dest)?, datatype::integer_width(rmw.ty));
        let change = match width {
            4 => Change::Narrow(rmw.atomic(u32::wrapping_add)?),
            8 => Change::Wide(rmw.atomic(u64::wrapping_add)?),
            _ => return Err(Fault::Invalid("the type is not an integer of 4 or 8 bytes")),
        };
        let old = (rmw.operation & FETCH != 0).then_some(rmw.local);
        require(rmw.remote != 0 && old != Some(0), "the local or the remote address is null")?;
        require(rmw.remote.is_multiple_of(width), "the remote word is not aligned")?;
        let work = Work::Update(Update { word: space::remote(to, rmw.remote)?, change, old });
        context.submit(Request {
            to,
            work,
            local: Event(rmw.done, rmw.cookie),
            remote: Event::NONE,
        })
    })
}
