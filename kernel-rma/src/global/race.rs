//! Tells the race checker of mutexes.

use kernel_rma_check::event::{Event, Object};

use super::lock::Lock;
use crate::hal::Device;
use crate::{Handle, Runtime};

fn object(Lock { home, key, offset, .. }: Lock) -> Object {
    Object { home: home.0, key: key.to_bits(), number: offset }
}

/// This node holds a mutex: now, or once `handle` is complete.
pub(super) fn lock<D: Device>(runtime: &Runtime<D>, lock: Lock, handle: Option<Handle>) {
    runtime.context().lock(|port| {
        let counter = handle.and_then(|handle| port.counter(handle).ok());
        port.tell_checker(Event::Acquire(object(lock), counter.and_then(|it| port.token_of(it))));
    });
}

pub(super) fn unlock<D: Device>(runtime: &Runtime<D>, lock: Lock) {
    crate::region::race::emit(runtime.rank(), Event::Release(object(lock), None));
}
