//! Long messages between blocks of regions, which the receiver takes with a get.

use super::engine::{Engine, peer};
use super::pool::Slot;
use super::receive::pull;
use super::record::{Record, Stage};
use crate::hal::{Device, Route};
use crate::{Error, ErrorKind, Handle, Key, Port, Remote, Result, Span};

/// How far the get of a message has come.
#[derive(Clone, Copy)]
pub(super) enum Fetch {
    /// With the key and the offset of the sender's data.
    Unstarted(Handle, Key, u64),
    Started(Handle),
    /// The sender is still to be told.
    Ended(Result<(), ErrorKind>),
}

/// The key and the offset of the sender's data, with which the bytes of an offer start.
#[inline]
pub(super) fn offered_place(offer: &[u8]) -> Option<(Key, u64)> {
    let [key, offset, ..] = *offer.as_chunks().0 else { return None };
    Some((Key::from_bits(u64::from_le_bytes(key)), u64::from_le_bytes(offset)))
}

/// Prepares a get for a matched receive, if one can serve, and says whether it has.
pub(super) fn plan_get<D: Device>(port: &mut Port<D>, record: &Record, offer: &[u8]) -> bool {
    if let Some(slot) = record.slot.get().filter(|slot| slot.block.get().is_some())
        && let Some((key, offset)) = offered_place(offer)
        && key != Key::NONE
        && port.route(record.node.get()).intersects(Route::GET | Route::DIRECT)
        && let Ok(handle) = port.handle()
    {
        slot.fetch.set(Fetch::Unstarted(handle, key, offset));
        return true;
    }
    false
}

impl Engine {
    /// Takes each get as far as it goes, and counts the steps.
    pub(super) fn run_fetches<D: Device>(&self, port: &mut Port<D>) -> usize {
        let mut work = 0;
        for record in self.queue(Stage::Fetching).iter() {
            let Some(slot) = record.slot.get() else { continue };
            while let Some(next) = step_fetch(port, slot) {
                slot.fetch.set(next);
                work += 1;
            }
            if let Fetch::Ended(outcome) = slot.fetch.get()
                && pull(port, record.node.get(), record.serial.get(), 0)
            {
                work += 1;
                match outcome {
                    Ok(()) => self.end_receive(port, record),
                    Err(_) => self.end(port, record, outcome),
                }
            }
        }
        work
    }
}

/// What follows in a get, if that can happen now.
fn step_fetch<D: Device>(port: &mut Port<D>, slot: &Slot) -> Option<Fetch> {
    let (handle, outcome) = match slot.fetch.get() {
        Fetch::Unstarted(handle, key, offset) => {
            let from = Remote::new(peer(port, slot.record.node.get()), key).at(offset);
            let block = slot.block.get().unwrap_or(Span::EMPTY).slice(..slot.record.wanted());
            match block.and_then(|block| port.transfer(Route::GET, block, from, handle.into())) {
                Ok(()) => return Some(Fetch::Started(handle)),
                Err(error) if error.is_again() => return None,
                failed => (handle, failed),
            }
        }
        Fetch::Started(handle) => match port.is_complete(handle) {
            Ok(false) => return None,
            outcome => (handle, outcome.map(drop)),
        },
        Fetch::Ended(_) => return None,
    };
    Some(Fetch::Ended(outcome.and(port.release(handle)).map_err(Error::kind)))
}
