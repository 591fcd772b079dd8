//! Puts and gets.
//!
//! ```text
//! short put   WRITE(data) ->                   <- END
//! long put    OFFER(window) ->   <- fi_read    <- END
//! short get   ASK ->   <- DATA
//! long get    ASK ->   <- GRANT(window)   fi_read ->   END ->
//! refusal     WRITE, OFFER or ASK ->           <- END(cause)
//! ```
//!
//! The target checks every access before a byte moves, so a refusal has its cause and breaks no
//! connection, and a revocation knows what is under way. A long transfer is always a read by the side
//! that the bytes go to: a read's completion means that they have landed, on every provider.
//!
//! Invariant: a transfer's hold is given back only after its window has closed and its read has
//! ended.
#![expect(unsafe_code, reason = "lends held memory to the provider")]

use kernel_rma_hal::{ContextSet, Event, Full, Key, Rank, Refusal, Rights, Stage, Transfer};
use zerocopy::{FromBytes, IntoBytes};

use super::regions::Hold;
use super::{Engine, Malformed, Origin};
use crate::Loss;
use crate::ofi::{Block, Read, Registration, Window};
use crate::wire::{Extent, Record, kind};

/// The longest inline put.
pub(crate) const INLINE: usize = 512;
/// Up to here two copies cost less than another round trip.
pub(super) const SHORT: usize = 64 << 10;

/// An `END` has zero, or one more than its place here.
const REFUSALS: [Refusal; 4] =
    [Refusal::Key, Refusal::Rights, Refusal::Bounds, Refusal::Unreachable];

/// The origin's side of a transfer.
#[derive(Clone, Copy)]
pub(crate) enum Local<'a> {
    Inline(&'a [u8]),
    /// A region, an offset and a length.
    Source(Key, usize, usize),
    Sink(Key, usize, usize),
}

/// This node's part in a transfer.
pub(super) struct InFlight {
    peer: Rank,
    /// At the origin: the context and the token of its event.
    notify: Option<(u8, u32)>,
    hold: Option<Hold>,
    role: Role,
}

enum Role {
    /// It waits for an `END`, with its window if it has one.
    Giving(Option<Registration>),
    Asking,
    /// It reads the window of the peer's transfer with this number.
    Reading(u32),
}

impl Engine {
    /// Adds a transfer for the next flush, and says whether others with that peer are under way.
    pub(crate) fn start(
        &mut self,
        by: Origin,
        remote: Transfer,
        local: Local,
    ) -> Result<bool, Full> {
        let (Transfer { peer, token, .. }, id) = (remote, self.number());
        if self.started >= self.window {
            self.blocked |= ContextSet::only(by.context).0;
            return Err(Full);
        }
        let words = [remote.key.to_bits().into(), remote.offset.into()];
        let record = |kind| Record { words, ..Record::new(kind, by.job, id) };
        let (hold, role) = match local {
            Local::Inline(data) => {
                self.links.write(peer, record(kind::WRITE), data);
                (None, Role::Giving(None))
            }
            Local::Source(key, offset, len) | Local::Sink(key, offset, len) => {
                let hold = match self.regions.hold(key, Rights::empty(), offset as u64, len as u64)
                {
                    Ok(hold) => hold,
                    Err(refusal) => {
                        self.notify((by.context, token), Err(refusal));
                        return Ok(false);
                    }
                };
                let role = if let Local::Sink(..) = local {
                    let extent = Extent { len: (len as u64).into(), ..Extent::default() };
                    self.links.write(peer, record(kind::ASK), extent.as_bytes());
                    Role::Asking
                } else {
                    Role::Giving(self.give(peer, [kind::WRITE, kind::OFFER].map(record), id, &hold))
                };
                (Some(hold), role)
            }
        };
        self.track(id, InFlight { peer, notify: Some((by.context, token)), hold, role });
        Ok(self.peers[peer.0 as usize].in_flight > 1)
    }

    /// Sends the bytes of `hold` in the `short` record, or opens a window that `holder` keeps.
    fn give(
        &mut self,
        peer: Rank,
        [short, long]: [Record; 2],
        holder: u32,
        hold: &Hold,
    ) -> Option<Registration> {
        let len = hold.memory.len();
        if len <= self.short {
            hold.read(self.links.room(peer, len));
            self.links.add(peer, short, len);
            return None;
        }
        // SAFETY: the hold keeps the memory valid, and `finish` drops the window before the hold.
        let exposed = unsafe { self.links.endpoint.domain.expose(hold.memory) };
        let (registration, window) = exposed.map_err(|e| self.links.lose(Loss::own(e))).ok()?;
        let [len, address, key] = [len as u64, window.address, window.key].map(Into::into);
        self.links.write(
            peer,
            long,
            Extent { len, address, key, holder: holder.into() }.as_bytes(),
        );
        Some(registration)
    }

    /// Takes a `WRITE`, `OFFER` or `ASK`.
    pub(super) fn serve(
        &mut self,
        peer: Rank,
        record: Record,
        body: &[Block],
    ) -> Result<(), Malformed> {
        let (data, [key, offset]) = (bytes(record, body), record.words.map(Into::into));
        let len =
            if record.kind == kind::WRITE { data.len() as u64 } else { extent(data)?.len.get() };
        let need = if record.kind == kind::ASK { Rights::READ } else { Rights::WRITE };
        let held = match self.is_in(record.job.get()) {
            true => self.regions.hold(Key::from_bits(key), need, offset, len),
            false => Err(Refusal::Unreachable),
        };
        let (theirs, id) = (record.id.get(), self.number());
        let Ok(hold) = held.map_err(|refusal| self.tell_end(peer, theirs, Err(refusal))) else {
            return Ok(());
        };
        let role = match record.kind {
            kind::WRITE => {
                hold.write(data);
                self.to_wake = ContextSet::ALL.0;
                self.tell_end(peer, theirs, Ok(()));
                None
            }
            kind::OFFER => Some(self.read(peer, id, extent(data)?, &hold)),
            _ => {
                let answers = [kind::DATA, kind::GRANT].map(|kind| Record::new(kind, 0, theirs));
                self.give(peer, answers, id, &hold).map(|window| Role::Giving(Some(window)))
            }
        };
        match role {
            Some(role) => self.track(id, InFlight { peer, notify: None, hold: Some(hold), role }),
            None => self.regions.give_back(hold),
        }
        Ok(())
    }

    /// Takes a `DATA`, `GRANT` or `END`.
    pub(super) fn take_answer(
        &mut self,
        peer: Rank,
        record: Record,
        body: &[Block],
    ) -> Result<(), Malformed> {
        let (id, data) = (record.id.get(), bytes(record, body));
        let transfer =
            self.in_flight.get(&id).filter(|transfer| transfer.peer == peer).ok_or(Malformed)?;
        match (record.kind, &transfer.role, &transfer.hold) {
            (kind::DATA, Role::Asking, Some(hold)) if hold.memory.len() == data.len() => {
                hold.write(data);
                self.finish(id, Ok(()));
            }
            (kind::GRANT, Role::Asking, Some(_)) => {
                let extent = extent(data)?;
                let mut transfer = self.in_flight.remove(&id).ok_or(Malformed)?;
                transfer.role =
                    self.read(peer, id, extent, transfer.hold.as_ref().ok_or(Malformed)?);
                self.in_flight.insert(id, transfer);
            }
            (kind::END, Role::Giving(_), _) if record.detail == 0 => self.finish(id, Ok(())),
            (kind::END, Role::Giving(_) | Role::Asking, _) => {
                let refusal = REFUSALS.get(usize::from(record.detail.wrapping_sub(1)));
                self.finish(id, Err(*refusal.ok_or(Malformed)?));
            }
            _ => return Err(Malformed),
        }
        Ok(())
    }

    fn read(&mut self, peer: Rank, id: u32, from: Extent, into: &Hold) -> Role {
        let window = Window { address: from.address.get(), key: from.key.get() };
        // SAFETY: the hold keeps the memory valid, and is given back only once the read has landed.
        self.links.read(unsafe { Read::new(peer, id, window, into.memory) });
        Role::Reading(from.holder.get())
    }

    /// Ends the transfer whose read has landed.
    pub(super) fn landed(&mut self, id: u32) {
        if let Some(&InFlight { peer, role: Role::Reading(holder), .. }) = self.in_flight.get(&id) {
            self.to_wake = ContextSet::ALL.0;
            self.tell_end(peer, holder, Ok(()));
            self.finish(id, Ok(()));
        }
    }

    fn tell_end(&mut self, peer: Rank, id: u32, outcome: Result<(), Refusal>) {
        let place = |refusal| REFUSALS.iter().take_while(|&&it| it != refusal).count() as u8;
        let detail = outcome.map_or_else(|refusal| 1 + place(refusal), |()| 0);
        self.links.write(peer, Record { detail, ..Record::new(kind::END, 0, id) }, &[]);
    }

    /// A number that no transfer has.
    fn number(&mut self) -> u32 {
        while self.in_flight.contains_key(&self.next_transfer) {
            self.next_transfer = self.next_transfer.wrapping_add(1);
        }
        self.next_transfer
    }

    fn track(&mut self, id: u32, transfer: InFlight) {
        self.peers[transfer.peer.0 as usize].in_flight += 1;
        self.started += u32::from(transfer.notify.is_some());
        self.in_flight.insert(id, transfer);
    }

    fn finish(&mut self, id: u32, outcome: Result<(), Refusal>) {
        let Some(InFlight { peer, notify, hold, role }) = self.in_flight.remove(&id) else {
            return;
        };
        if let Role::Giving(window) = role {
            drop(window);
        }
        hold.into_iter().for_each(|hold| self.regions.give_back(hold));
        self.peers[peer.0 as usize].in_flight -= 1;
        if let Some(notify) = notify {
            self.started -= 1;
            self.unblock();
            self.notify(notify, outcome);
        }
    }

    fn notify(&mut self, (context, token): (u8, u32), outcome: Result<(), Refusal>) {
        let stage = outcome.map_or_else(Stage::Refused, |()| Stage::Done);
        self.inboxes[usize::from(context)].events.push_back(Event { token, stage });
        self.to_wake |= ContextSet::only(context).0;
    }
}

fn bytes(record: Record, body: &[Block]) -> &[u8] {
    &body.as_bytes()[..record.len.get() as usize]
}

fn extent(body: &[u8]) -> Result<Extent, Malformed> {
    Extent::read_from_bytes(body).or(Err(Malformed))
}
