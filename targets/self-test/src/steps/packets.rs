//! Packets that come back to their sender, and the step that has them stay within the unit.

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::torus::format::{
    Control, Head, LINE, Le32, Le64, PACKET_SLOT, PAYLOAD, TRANSFERS, kind,
};
use kernel_rma_hal::{Platform, Rank};
use zerocopy::{FromZeros, IntoBytes};

use super::Fixture;
use crate::failure::{Attempt, Cause, Fault};
use crate::mismatch::Mismatch;
use crate::unit::Unit;

const HEAD: usize = size_of::<Head>();

/// A way round for packets, and how well the cache is looked after on it.
#[derive(Clone, Copy)]
pub(super) struct PacketPath {
    pub(super) ring: usize,
    /// The port of an echo, and where its cable ends.
    pub(super) link: Option<(Port, (Rank, Port))>,
    /// Whether a slot is cleaned past its first line.
    pub(super) cleans: bool,
    /// Whether a slot is invalidated past its first line.
    pub(super) invalidates: bool,
}

impl PacketPath {
    pub(super) fn within(ring: usize) -> Self {
        Self { ring, link: None, cleans: true, invalidates: true }
    }

    pub(super) fn across(ring: usize, link: (Port, (Rank, Port))) -> Self {
        Self { link: Some(link), ..Self::within(ring) }
    }
}

/// The lengths that a packet can have. The longest come first, since they tell most about a fault.
pub(super) fn every_length() -> impl Iterator<Item = usize> + Clone {
    (0..=PAYLOAD).rev()
}

pub(super) fn loop_back<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    fixture.unit.start()?;
    (0..TRANSFERS)
        .try_for_each(|ring| fixture.unit.circulate(PacketPath::within(ring), every_length()))?;
    fixture.say(format_args!("ok, packets of 0 to {PAYLOAD} bytes in {TRANSFERS} rings"));
    Ok(())
}

impl<P: Platform> Unit<'_, P> {
    /// Sends a packet of each length round, a ringful at a time, and checks what comes back.
    pub(super) fn circulate(
        &self,
        path: PacketPath,
        lengths: impl Iterator<Item = usize> + Clone,
    ) -> Result<(), Fault> {
        let (ring, mut packets) = (path.ring, lengths.enumerate());
        loop {
            let (batch, mut count) = (packets.clone(), 0);
            for (number, len) in packets.by_ref().take(self.geometry.packet_slots as usize) {
                self.write_packet(path, count, number, len);
                count += 1;
            }
            if count == 0 {
                return Ok(());
            }
            self.inject(ring, count);
            let outcome = (0..count).zip(batch).try_for_each(|(ahead, (number, len))| {
                let attempt = Attempt::Packet { ring: ring as u8, len: len as u16 };
                let arrived = self.await_arrivals(ring, ahead + 1);
                arrived
                    .and_then(|()| self.check_packet(path, ahead, number, len))
                    .map_err(|cause| cause.during(attempt))
            });
            // The rest of a batch that has failed must not be taken for the next link's.
            if outcome.is_err_and(|fault| !matches!(fault.cause, Cause::Stuck { .. })) {
                self.wait(self.deadline(), &|| self.arrived(ring) >= count)?;
            }
            self.release(ring, self.arrived(ring).min(count));
            outcome?;
        }
    }

    /// The head and data of packet `number`, which is its first word. No two that follow each other
    /// in a slot have the same data.
    fn packet(&self, path: PacketPath, number: usize, len: usize) -> (Head, &[u8]) {
        let (kind, peer) = match path.link {
            Some((port, _)) => (kind::ECHO, port.number()),
            None => (kind::PACKET, self.rank.0),
        };
        let control = Control { kind, context: 0, len: len as u16 }.pack();
        let mut head = Head { control, peer: Le32::new(peer), ..Head::default() };
        let skip = usize::from(path.cleans) + 2 * usize::from(path.invalidates);
        let (word, data) = self.pattern[16 * (number % 199) + skip..].split_at(size_of::<Le64>());
        head.words[0] = Le64::new(number as u64);
        head.words[1].as_mut_bytes().copy_from_slice(word);
        (head, &data[..len])
    }

    /// Fills the injection slot that is `ahead` of the next one.
    pub(super) fn write_packet(&self, path: PacketPath, ahead: u32, number: usize, len: usize) {
        let (slot, (head, data)) =
            (self.outgoing(path.ring, ahead), self.packet(path, number, len));
        self.memory.write(slot, head.as_bytes());
        self.memory.write(slot + HEAD, data);
        self.memory.clean(slot, if path.cleans { PACKET_SLOT } else { LINE });
    }

    /// The head in the reception slot that is `ahead` of the oldest one.
    pub(super) fn read_head(&self, ring: usize, ahead: u32) -> Head {
        let (slot, mut head) = (self.incoming(ring, ahead), Head::new_zeroed());
        self.memory.invalidate(slot, LINE);
        self.memory.read(slot, head.as_mut_bytes());
        head
    }

    fn check_packet(
        &self,
        path: PacketPath,
        ahead: u32,
        number: usize,
        len: usize,
    ) -> Result<(), Cause> {
        let (found, (mut head, data)) =
            (self.read_head(path.ring, ahead), self.packet(path, number, len));
        // What the map reserves may be anything.
        (head.token, head.reserved) = (found.token, found.reserved);
        if let Some((_, (peer, port))) = path.link {
            (head.peer, head.token) = (Le32::new(peer.0), Le32::new(port.number()));
        }
        let slot = self.incoming(path.ring, ahead);
        if path.invalidates {
            self.memory.invalidate(slot, PACKET_SLOT);
        }
        let [head, found] = [&head, &found].map(|head| head.as_bytes().iter().copied());
        let header = Mismatch::find(head.zip(found)).map(Cause::Header);
        // The data first: there is more of it, so it shows a stuck bit as such.
        self.memory.compare(slot + HEAD, data).map_err(Cause::Data)?;
        header.map_or(Ok(()), Err)
    }
}
