//! One call's puts, gets or accumulates: at once on mapped memory, and else through the context.
#![expect(unsafe_code, reason = "moves bytes to and from the program's memory")]

use core::ptr;

use kernel_rma::global::{Direct, Strip};
use kernel_rma::layout::{Block, Layout, Level};
use kernel_rma::reduce::{Complex, Element, Op, Reduction};
use kernel_rma::rma::{Operation, Sink, Source};
use kernel_rma::{Notify, Remote};

use super::directory::Part;
use super::fence;
use super::prelude::*;
use super::request::{Family, Request};

const ACC_INT: c_int = 37;
const ACC_DBL: c_int = 38;
const ACC_FLT: c_int = 39;
const ACC_CPL: c_int = 40;
const ACC_DCP: c_int = 41;
const ACC_LNG: c_int = 42;

#[derive(Clone, Copy)]
pub(super) enum Opcode<'a> {
    Put,
    Get,
    Accumulate(&'a Reduction),
}

impl Opcode<'_> {
    /// What belongs to the source and to the destination, as the local and the remote side's.
    #[inline]
    pub(super) fn local_and_remote<T>(self, src: T, dst: T) -> (T, T) {
        if matches!(self, Self::Get) { (dst, src) } else { (src, dst) }
    }

    /// The length of a row, which for an accumulate is whole elements.
    #[inline]
    pub(super) fn row(self, bytes: c_int) -> Result<usize> {
        let len = natural(bytes, "the number of bytes")?;
        if let Self::Accumulate(how) = self {
            // The size of each of ARMCI's types is a power of two.
            let size = how.element_size();
            require!(len & (size - 1) == 0, "{len} bytes are not whole elements of {size}");
        }
        Ok(len)
    }
}

/// What an accumulate does to elements of type `ty`. A caller that copied the result from
/// memory would wait for its narrow stores, so it is inlined where code size does not matter.
#[cfg_attr(target_os = "none", inline)]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn scaled_sum(ty: c_int, scale: Pointer<u8>) -> Result<Reduction> {
    #[inline]
    fn of<T: Element>(scale: Pointer<u8>) -> Result<Reduction> {
        Ok(Reduction::of::<T>(Op::scaled_sum(scale.cast::<T>().read("the scale")?))?)
    }

    match ty {
        ACC_INT => of::<c_int>(scale),
        ACC_DBL => of::<f64>(scale),
        ACC_FLT => of::<f32>(scale),
        ACC_CPL => of::<Complex<f32>>(scale),
        ACC_DCP => of::<Complex<f64>>(scale),
        ACC_LNG => of::<c_long>(scale),
        _ => Err(failure!("{ty} is no type of accumulate")),
    }
}

/// When a call's operations complete.
#[derive(Clone, Copy)]
pub(super) enum When {
    /// Locally, before it returns.
    Now,
    /// Remotely, in a wait. The handle may be null.
    Later(Pointer<Family>),
}

#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub(super) opcode: Opcode<'a>,
    pub(super) peer: &'static Peer,
    pub(super) when: When,
}

impl<'a> Transfer<'a> {
    #[inline]
    pub(super) fn new(opcode: Opcode<'a>, proc: c_int, when: When) -> Result<Self> {
        Ok(Self { opcode, peer: Peer::get(proc)?, when })
    }

    /// Moves a strip that lies at `offset` in a mapped part.
    #[inline(always)]
    pub(super) fn directly(
        self,
        direct: &Direct<Device>,
        local: *mut u8,
        offset: usize,
        strip: Strip,
    ) -> Result {
        // SAFETY: ARMCI requires the local buffer to be valid in this shape until the call returns.
        unsafe {
            match self.opcode {
                Opcode::Put => direct.put(local, offset, strip),
                Opcode::Get => direct.get(local, offset, strip),
                Opcode::Accumulate(how) => direct.accumulate(how, local, offset, strip),
            }
        }?;
        fence::poll_sometimes();
        Ok(())
    }

    /// Has `fill` start operations through the context, and completes them as the call asks.
    #[inline(never)]
    pub(super) fn send(self, fill: impl FnOnce(&mut Batch<'a>) -> Result) -> Result {
        self.peer.order_after_earlier(matches!(self.opcode, Opcode::Accumulate(_)))?;
        let mut batch = Batch { transfer: self, request: Request::new(self.peer)? };
        fill(&mut batch)?;
        if let When::Later(handle) = self.when {
            return batch.request.defer(handle);
        }
        batch.request.finish()?;
        match self.opcode {
            Opcode::Put => self.peer.puts.add(),
            Opcode::Accumulate(_) => self.peer.accumulates.add(),
            Opcode::Get => {}
        }
        Ok(())
    }
}

/// The operations of one call.
pub(super) struct Batch<'a> {
    transfer: Transfer<'a>,
    request: Request,
}

impl Batch<'_> {
    /// Starts on a strip that lies at `offset` in `part`.
    pub(super) fn strip(&self, part: &Part, local: *mut u8, offset: usize, strip: Strip) -> Result {
        let layout = |stride: usize| {
            let rows = Level::new(strip.count as u64, stride as i64);
            Layout::grid(strip.len as u64, [rows, Level::new(1, 0)])
        };
        let remote = (part.remote.at(offset as u64), layout(strip.remote_stride)?);
        self.start((local, layout(strip.local_stride)?), remote)
    }

    /// Starts on two lists of blocks: at addresses here, and at offsets in `part`.
    pub(super) fn blocks(&mut self, part: &Part, mut lists: [Vec<Block>; 2]) -> Result {
        let [local, remote] = &mut lists;
        self.start(
            (ptr::null_mut(), Layout::spans(local)?),
            (part.remote, Layout::spans(remote)?),
        )?;
        self.request.lists.extend(lists);
        Ok(())
    }

    fn start(
        &self,
        (local, layout): (*mut u8, Layout<'_>),
        remote: (Remote, Layout<'_>),
    ) -> Result {
        let notify = match self.transfer.when {
            When::Now => Notify::local(self.request.handle),
            When::Later(_) => Notify::remote(self.request.handle),
        };
        // SAFETY: ARMCI requires the local buffer to be valid until the call is complete, and the
        // request keeps the lists that a layout borrows.
        unsafe {
            let operation = match self.transfer.opcode {
                Opcode::Put => Operation::put(Source::from_raw(local, layout)?, remote),
                Opcode::Get => Operation::get(Sink::from_raw(local, layout)?, remote),
                Opcode::Accumulate(how) => {
                    Operation::accumulate(Source::from_raw(local, layout)?, remote, *how)
                }
            };
            Ok(world()?.start_raw(operation, notify)?)
        }
    }
}
