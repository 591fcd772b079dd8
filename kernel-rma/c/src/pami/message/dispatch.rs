//! What the program sets for a dispatch id: a handler and its hints.
#![expect(unsafe_code, reason = "exports a name")]

use core::ffi::c_uint;

use super::{Descriptor, IDS};
use crate::pami::context;
use crate::pami::endpoint::Endpoint;
use crate::pami::status::{Result, Status, answer, given, require};

/// `pami_dispatch_p2p_function`
type Handler = unsafe extern "C" fn(
    usize,
    usize,
    *const u8,
    usize,
    *const u8,
    usize,
    Endpoint,
    *mut Descriptor,
);

/// The fields of `pami_dispatch_hint_t` that matter here, by their places. One context does all of a
/// message's work, and messages always keep their order, so the other two hold whatever they say.
#[derive(Clone, Copy)]
pub(super) enum Hint {
    LongHeader = 1,
    RecvContiguous,
    RecvCopy,
    RecvImmediate,
    BufferRegistered = 6,
    RemoteAsyncProgress,
    UseRdma,
    UseShmem,
    QueueImmediate,
}

/// `pami_dispatch_hint_t`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Hints(c_uint);

impl Hints {
    const FIELDS: u32 = 11;

    #[inline]
    fn field(self, place: u32) -> c_uint {
        // Compilers for big-endian targets fill a word with bit-fields from the top.
        let shift =
            if cfg!(target_endian = "big") { c_uint::BITS - 2 - 2 * place } else { 2 * place };
        self.0 >> shift & 3
    }

    #[inline]
    pub(super) fn enable(self, hint: Hint) -> bool {
        self.field(hint as u32) == 1
    }

    #[inline]
    pub(super) fn disable(self, hint: Hint) -> bool {
        self.field(hint as u32) == 2
    }

    /// Whether the target is to fetch a long payload: by loads if it shares memory, and else by DMA.
    #[inline]
    pub(super) fn wants_fetch(self, shares_memory: bool) -> bool {
        let by_loads = self.enable(Hint::UseShmem) && !self.disable(Hint::UseRdma);
        let forbidden = shares_memory && self.disable(Hint::UseShmem);
        (by_loads || self.enable(Hint::UseRdma)) && !forbidden
    }

    fn check(self) -> Result {
        require(
            (0..Self::FIELDS).all(|place| self.field(place) != 3),
            "a hint is PAMI_HINT_INVALID",
        )?;
        let clash = self.enable(Hint::BufferRegistered) && self.disable(Hint::UseRdma);
        require(!clash, "buffer_registered is enabled, and use_rdma disabled")
    }
}

#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    pub(super) handler: Handler,
    pub(super) cookie: usize,
    pub(super) hints: Hints,
}

#[inline]
pub(in crate::pami) fn id(dispatch: usize) -> Result<u16> {
    require(dispatch < IDS.into(), "the dispatch id is past PAMI_CONTEXT_DISPATCH_ID_MAX")?;
    Ok(dispatch as u16)
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Dispatch_set(
    context: usize,
    dispatch: usize,
    handler: Option<Handler>,
    cookie: usize,
    hints: Hints,
) -> Status {
    answer("PAMI_Dispatch_set", || {
        let (context, id, handler) = (context::find(context)?, id(dispatch)?, given(handler)?);
        hints.check()?;
        if hints.enable(Hint::RemoteAsyncProgress) {
            context.background.enable()?;
        }
        context.enter(|_, state| state.inbox.set(id, Dispatch { handler, cookie, hints }));
        context.world.node().note_handler(id);
        Ok(())
    })
}
