//! An upper layer's operation that the device carries out as several puts or gets, its parts.
//!
//! They share its token and its slot in flight, so it needs no other slot to finish. The layer keeps
//! the local region pinned, and ends the operation only when no part is left.

use super::Port;
use super::wire::Token;
use crate::hal::{Device, Event, Route, Stage};
use crate::{ErrorKind, Remote, Result, Span};

impl<D: Device> Port<D> {
    /// Starts a part: a put if `way` is [`Route::PUT`], and else a get. `local` is registered and not
    /// empty, and the route to the peer has `way`.
    pub(crate) fn start_part(
        &mut self,
        token: Token,
        way: Route,
        local: Span,
        remote: Remote,
    ) -> Result {
        let slot = self.service_slot(token).ok_or(ErrorKind::Abandoned)?;
        self.start_on_device(way, token, local, remote, false)?;
        self.operations.slot(slot).parts += 1;
        self.optional.parts = Some(Self::take_part);
        Ok(())
    }

    /// Whether the device still works on a part of the operation.
    pub(crate) fn has_parts(&mut self, token: Token) -> bool {
        self.operations.find(token).is_some_and(|(_, operation)| operation.parts > 0)
    }

    /// Whether the operation has been refused, in a part or by its target.
    pub(crate) fn has_failed(&mut self, token: Token) -> bool {
        self.operations.find(token).is_some_and(|(_, operation)| operation.error.is_some())
    }

    /// Gives an operation the error that it ends with, unless it has one.
    pub(crate) fn set_failed(&mut self, token: Token, kind: ErrorKind) {
        if let Some(slot) = self.service_slot(token) {
            self.operations.slot(slot).error.get_or_insert(kind);
        }
    }

    /// Takes the device's event for a part.
    fn take_part(&mut self, event: Event) {
        let token = Token(event.token);
        let Some(slot) = self.service_slot(token).filter(|_| event.stage != Stage::Read) else {
            return;
        };
        let parts = &mut self.operations.slot(slot).parts;
        *parts = parts.saturating_sub(1);
        if let Stage::Refused(refusal) = event.stage {
            self.set_failed(token, refusal.into());
        }
    }
}
