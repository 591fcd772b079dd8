//! Serving other nodes' bounced transfers. All that the target keeps of one is a put's loan.

use super::wire::{ANSWERS, Message, OPEN, READ, Split, WRITE};
use super::{Engine, INCOMING};
use crate::torus::format::Access;
use crate::{Platform, Queue, Refusal};

impl<P: Platform + Send> Engine<'_, P> {
    /// Carries a request out. `None` if it has to wait, for a loan or for room to answer.
    pub(super) fn answer(&mut self, request: &Message<'_>) -> Option<()> {
        let &Message { peer, id, code, key, offset, split, data } = request;
        let (memory, owner) = (&mut self.memory, (peer, id));
        let free = memory.loans[..INCOMING].iter().position(Option::is_none);
        let loan = if code == OPEN { free? } else { 0 };
        let fill = |payload: &mut [u8]| {
            if code == WRITE {
                memory.take_back(|loan| loan.owner == owner);
            }
            let rights = if code == READ { Access::READ } else { Access::WRITE };
            let outcome = memory.find(key, offset, split.len, rights).and_then(|bytes| {
                let mut split = split;
                match code {
                    READ => memory.clean(bytes, split),
                    WRITE if data.len() == split.bounced() => bytes.store_ends(split, data),
                    OPEN => {
                        split = Split::new(bytes.address, split.len);
                        memory.lend(loan, (key, bytes, split), owner);
                    }
                    _ => return Err(Refusal::Bounds),
                }
                Ok((bytes, split))
            });
            request.answer(outcome.map(|(_, split)| split)).write(payload, |ends| match outcome {
                Ok((bytes, split)) if code == READ => bytes.load_ends(split, ends),
                _ => 0,
            })
        };
        let to = peer.context(self.device.limits.contexts);
        self.queue.send(to, ANSWERS, Message::ROOM, fill).ok()
    }
}
