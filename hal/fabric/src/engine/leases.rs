//! Leases, which let a peer write and read a region with no part of its owner's.
//!
//! ```text
//! origin                             owner
//! LEASE(key)   ->                    registers the region with the provider, the first time
//!                  <-  GRANT(length, rights, the provider's address and key), or GRANT(cause)
//! fi_write and fi_read, each checked against the grant, for as long as the region lives
//!                  <-  RECALL(key)   when the owner closes the region, or leaves the job
//! RETURN(key)  ->                    once the origin's transfers on it have ended
//! ```
//!
//! An access that the provider refuses would break the connection, so the origin checks each, and the
//! owner keeps the registration until every lease is back. A node that leaves returns its own unasked.

use std::collections::hash_map::Entry;
use std::mem;

use kernel_rma_hal::{Key, Rank, Refusal, Rights};
use zerocopy::{FromBytes, IntoBytes};

use super::regions::Terms;
use super::{Engine, Malformed};
use crate::links::Links;
use crate::ofi::Window;
use crate::wire::{Grant, Record, kind};

/// This node's lease of a peer's region.
#[derive(Default)]
pub(super) struct Lease {
    /// `None` until it has been granted.
    terms: Option<Terms>,
    /// The transfers that wait for that.
    waiting: Vec<u32>,
    /// The transfers that wait for it or use it.
    users: u32,
    /// Why further transfers are refused.
    recalled: Option<Refusal>,
}

/// A record of this protocol about `key`.
fn about(kind: u8, job: u32, key: Key) -> Record {
    Record { words: [key.to_bits().into(), 0.into()], ..Record::new(kind, job, 0) }
}

pub(super) fn recall(links: &mut Links, holder: Rank, job: u32, key: Key, cause: Refusal) {
    links.write(holder, about(kind::RECALL, job, key).with_outcome(Err(cause)), &[]);
}

impl Engine {
    /// Counts transfer `id` as a user of a lease. Gives its terms, unless the transfer has to wait.
    pub(super) fn use_lease(
        &mut self,
        peer: Rank,
        key: Key,
        id: u32,
    ) -> Result<Option<Terms>, Refusal> {
        let lease = self.leases.entry((peer, key.to_bits())).or_insert_with(|| {
            self.links.write(peer, about(kind::LEASE, self.job, key), &[]);
            Lease::default()
        });
        lease.recalled.map_or(Ok(()), Err)?;
        lease.users += 1;
        if lease.terms.is_none() {
            lease.waiting.push(id);
        }
        Ok(lease.terms)
    }

    /// Changes a lease, if there is one, and then returns it if it is recalled and unused.
    fn update_lease(&mut self, peer: Rank, key: Key, change: impl FnOnce(&mut Lease)) {
        let Entry::Occupied(mut lease) = self.leases.entry((peer, key.to_bits())) else { return };
        change(lease.get_mut());
        if lease.get().users == 0 && lease.get().recalled.is_some() {
            lease.remove();
            self.links.write(peer, about(kind::RETURN, self.job, key), &[]);
        }
    }

    pub(super) fn end_use_of_lease(&mut self, peer: Rank, key: Key) {
        self.update_lease(peer, key, |lease| lease.users -= 1);
    }

    /// Recalls the leases that peers have, and returns this node's own as their transfers end.
    pub(super) fn end_leases(&mut self) {
        let (Self { regions, links, job, .. }, cause) = (&mut *self, Refusal::Unreachable);
        regions.close_all(|holder, key| recall(links, holder, *job, key, cause));
        for (peer, key) in Vec::from_iter(self.leases.keys().copied()) {
            self.update_lease(peer, Key::from_bits(key), |lease| lease.recalled = Some(cause));
        }
    }

    /// Takes a `LEASE`, `GRANT`, `RECALL` or `RETURN`.
    pub(super) fn take_lease_record(
        &mut self,
        peer: Rank,
        record: Record,
        body: &[u8],
    ) -> Result<(), Malformed> {
        let (job, key) = (record.job.get(), Key::from_bits(record.words[0].get()));
        let outcome = record.outcome().ok_or(Malformed)?;
        match record.kind {
            kind::LEASE => self.grant(peer, job, key),
            kind::GRANT => return self.take_grant(peer, key, outcome.map(|()| body)),
            // It has crossed the return of a node that left that job.
            _ if job != self.job => {}
            kind::RECALL => self.update_lease(peer, key, |lease| {
                lease.recalled = lease.recalled.or(outcome.err());
            }),
            _ => self.regions.end_lease(key, peer),
        }
        Ok(())
    }

    fn grant(&mut self, peer: Rank, job: u32, key: Key) {
        let terms = match self.is_in(job) {
            true => self.regions.lease(key, peer, &mut self.links.endpoint.domain),
            false => Err(Refusal::Unreachable),
        };
        let grant = terms.map_or(Grant::default(), |Terms { len, rights, window }| Grant {
            len: len.into(),
            address: window.map_or(0, |window| window.address).into(),
            key: window.map_or(0, |window| window.key).into(),
            rights: rights.bits(),
            is_registered: window.is_some().into(),
        });
        let record = about(kind::GRANT, job, key).with_outcome(terms.map(drop));
        self.links.write(peer, record, grant.as_bytes());
    }

    fn take_grant(
        &mut self,
        peer: Rank,
        key: Key,
        answer: Result<&[u8], Refusal>,
    ) -> Result<(), Malformed> {
        let Entry::Occupied(mut lease) = self.leases.entry((peer, key.to_bits())) else {
            return Err(Malformed);
        };
        let waiting = mem::take(&mut lease.get_mut().waiting);
        match answer {
            Ok(body) => {
                let grant = Grant::read_from_bytes(body).or(Err(Malformed))?;
                let window = Window { address: grant.address.get(), key: grant.key.get() };
                let terms = Terms {
                    len: grant.len.get(),
                    rights: Rights::from_bits_retain(grant.rights),
                    window: (grant.is_registered != 0).then_some(window),
                };
                lease.get_mut().terms = Some(terms);
                waiting.into_iter().for_each(|id| self.move_under_lease(id, terms));
            }
            Err(refusal) => {
                lease.remove();
                waiting.into_iter().for_each(|id| self.finish(id, Err(refusal)));
            }
        }
        Ok(())
    }
}
