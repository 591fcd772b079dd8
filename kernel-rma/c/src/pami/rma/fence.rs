//! Fences. The core always knows what is unfinished, so a fence region needs no work.
#![expect(unsafe_code, reason = "exports names")]

use crate::pami::context;
use crate::pami::endpoint::Endpoint;
use crate::pami::status::{Callback, Event, Result, Status, answer, require};

/// Says whether the context was in a fence region.
fn mark(context: usize, inside: bool) -> Result<bool> {
    Ok(context::find(context)?
        .enter(|_, state| core::mem::replace(&mut state.in_fence_region, inside)))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Fence_begin(context: usize) -> Status {
    answer("PAMI_Fence_begin", || require(!mark(context, true)?, "a fence region is open already"))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Fence_end(context: usize) -> Status {
    answer("PAMI_Fence_end", || require(mark(context, false)?, "no fence region is open"))
}

fn fence(context: usize, target: Option<Endpoint>, event: Event) -> Result {
    let context = context::find(context)?;
    let to = target.map(|target| context.peer(target)).transpose()?;
    context.enter(|_, state| state.outbox.fence(to, event));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Fence_all(context: usize, callback: Callback, cookie: usize) -> Status {
    answer("PAMI_Fence_all", || fence(context, None, Event(callback, cookie)))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Fence_endpoint(
    context: usize,
    callback: Callback,
    cookie: usize,
    target: Endpoint,
) -> Status {
    answer("PAMI_Fence_endpoint", || fence(context, Some(target), Event(callback, cookie)))
}
