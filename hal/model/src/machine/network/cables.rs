//! What crosses a cable as it really is: echoes, damage, and the packets of a machine with defects.
//!
//! ```text
//! echo:  out of the port that it names  -->  the unit at the far end, whatever its job
//!                                       <--  the same data, with that unit's rank and port
//! ```

use kernel_rma_hal::Rank;
use kernel_rma_hal::torus::Port;
use kernel_rma_hal::torus::format::Le32;
use zerocopy::IntoBytes;

use super::{BYTES_PER_NANOSECOND, Body, HOP, Network, Operation, Packet, Request};
use crate::plan::Path;

/// How often a packet may come out at the wrong node. Swapped cables can send it round for ever.
const MOST_STRAYS: u8 = 8;

impl Network {
    /// Carries `data` out of `port`, and says where it comes in.
    fn carry(&self, at: Rank, port: Port, data: &mut [u8]) -> Option<(Rank, Port)> {
        let (peer, remote) = self.hardware.far_end(&self.topology, at, port)?;
        self.hardware.carry(peer, Path::Port(remote), data);
        self.links.is_up(at, peer).then_some((peer, remote))
    }

    /// Sends an echo out of `port` at `time`. If it comes back, says when its head does. From then
    /// on it is a message of the unit's to itself.
    pub(in crate::machine) fn echo(
        &mut self,
        time: u64,
        port: Port,
        echo: &mut Request,
    ) -> Option<u64> {
        let (peer, remote) = self.carry(echo.from, port, &mut echo.data)?;
        self.hardware.carry(echo.from, Path::Port(port), &mut echo.data);
        if let Operation::Message { head, .. } = &mut echo.operation {
            (head.peer, head.token) = (Le32::new(peer.0), Le32::new(remote.number()));
        }
        // Only the way out is held for it: the far end's own echoes must not wait for a time to come.
        let free = &mut self.wire(echo.from, port.number() as u8).free;
        *free = time.max(*free) + (echo.bytes() as u64).div_ceil(BYTES_PER_NANOSECOND);
        Some(*free + HOP)
    }

    /// The node that a packet really reaches by a cable that should lead to `end`, unless it is lost.
    pub(super) fn follow_cable(
        &self,
        at: Rank,
        port: Port,
        end: Rank,
        packet: &mut Packet,
    ) -> Option<Rank> {
        if self.hardware.is_faultless() {
            return self.links.is_up(at, end).then_some(end);
        }
        let peer = self.carry(at, port, packet.body.data_mut()).map(|(peer, _)| peer);
        if let Some(peer) = peer.filter(|&peer| peer != end) {
            packet.route.strays += 1;
            packet.route.aim(&self.topology, peer, packet.to);
        }
        let peer = peer.filter(|_| packet.route.strays <= MOST_STRAYS);
        if let (None, Body::Request { request, .. }) = (peer, &packet.body)
            && self.links.is_up(at, end)
        {
            // No unit hears of it, so its sender waits for ever.
            self.ended(request, false);
        }
        peer
    }

    /// How often a link has to send a packet again, because its CRC is wrong.
    pub(super) fn damage(&mut self, packet: &mut Packet) -> u64 {
        if !self.noise.damages() {
            return 0;
        }
        let header = [packet.from.0, packet.to.0];
        let resent = self.noise.cross(header.as_bytes(), packet.body.data_mut());
        self.statistics.resent += resent;
        resent
    }
}
