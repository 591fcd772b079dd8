//! One operation that the program has asked for, checked, with all that it needs until it is over.

use kernel_rma::{Endpoint, Handle, Notify, Remote, Span};

use super::Port;
use crate::pami::message::Outgoing;
use crate::pami::rma::{Scattered, Update};
use crate::pami::status::{Event, Result};
use crate::runtime::World;

pub(in crate::pami) struct Request {
    pub(in crate::pami) to: Endpoint,
    pub(in crate::pami) work: Work,
    pub(in crate::pami) local: Event,
    pub(in crate::pami) remote: Event,
}

pub(in crate::pami) enum Work {
    Send(Outgoing),
    Put(Span, Remote),
    Get(Span, Remote),
    Update(Update),
    /// The only one that runs on the world's context, which has the layer that moves layouts.
    Scattered(Scattered),
}

impl Work {
    /// Whether it has something to keep or to do until its local completion.
    #[inline]
    pub(super) fn needs_watching(&self) -> bool {
        match self {
            Self::Send(message) => message.holds_payload(),
            Self::Put(..) | Self::Get(..) => false,
            Self::Update(_) | Self::Scattered(_) => true,
        }
    }

    /// Copies what the program may change once its call has returned.
    pub(super) fn detach(&mut self) -> Result {
        if let Self::Send(message) = self { message.detach() } else { Ok(()) }
    }

    /// If it [needs watching](Self::needs_watching), there is a handle, and it lives until the first
    /// of them is complete.
    #[inline]
    pub(super) fn start(
        &self,
        port: &mut Port,
        world: &World,
        to: Endpoint,
        handles: [Option<Handle>; 2],
    ) -> kernel_rma::Result {
        let notify = match handles {
            [Some(local), Some(remote)] => Notify::both(local, remote),
            [Some(local), None] => Notify::local(local),
            [None, Some(remote)] => Notify::remote(remote),
            [None, None] => Notify::NONE,
        };
        match self {
            Self::Send(message) => message.start(port, to, notify),
            Self::Put(origin, target) => port.put(*origin, *target, notify),
            Self::Get(origin, target) => port.get(*origin, *target, notify),
            Self::Update(update) => {
                update.start(port, handles[0].or(handles[1]).expect("it is watched"))
            }
            Self::Scattered(transfer) => transfer.start(world, notify),
        }
    }

    /// Ends it well, while its handle is still there.
    #[inline]
    pub(super) fn finish(&self, port: &mut Port, handle: Handle) -> kernel_rma::Result {
        if let Self::Update(update) = self { update.finish(port, handle) } else { Ok(()) }
    }
}
