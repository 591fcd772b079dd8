//! Active messages from a [`Runtime`]: the context's calls, with the lock and the waiting seen to.

use crate::hal::Device;
use crate::{
    Action, Arena, Endpoint, Message, NO_PAYLOAD, Notify, Plain, Port, Progress, Result, Runtime,
};

impl<D: Device> Runtime<D> {
    /// Makes a closure the handler of the active messages with this `id`. One that has come before
    /// its handler waits for it.
    ///
    /// The handler runs inside one of this node's calls. A call of the world from it panics, but it
    /// can start operations on the [`Port`] that it is lent. It answers `Ok(())`, or an [`Action`]
    /// that says where a payload goes. After the error `Again` it is shown the same message later.
    /// After any other, the sender's next flush gives `Rejected`.
    pub fn on<A: Into<Action>>(
        &self,
        id: u16,
        arena: &mut Arena,
        mut handler: impl FnMut(&mut Port<D>, &Message<'_>) -> Result<A> + Send + 'static,
    ) -> Result {
        self.context().lock(|context| {
            context.on(id, arena, move |port, message| match handler(port, message) {
                Ok(action) => action.into(),
                Err(error) if error.is_again() => Action::Again,
                Err(_) => Action::Reject,
            })
        })
    }

    /// Sends `value` to the handler of `id`, which reads it with [`Message::value`]. It waits only
    /// for room to send. A flush waits until the handler has run.
    ///
    /// # Errors
    /// `TooLong` if `value` is larger than [`Port::immediate_limit`].
    #[inline]
    pub fn send<V: Plain>(&self, to: impl Into<Endpoint>, id: u16, value: &V) -> Result {
        let (to, header) = (to.into(), value.as_bytes());
        self.context().retry(|port| port.send_immediate(to, id, header, NO_PAYLOAD, Notify::NONE))
    }

    /// As [`send`](Self::send), with a payload of any length. It waits until the handler has run and
    /// the payload has landed.
    pub fn deliver<V: Plain, T: Plain>(
        &self,
        to: impl Into<Endpoint>,
        id: u16,
        value: &V,
        payload: &[T],
    ) -> Result {
        self.context().deliver(to, id, value.as_bytes(), payload)
    }
}
