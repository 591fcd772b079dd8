//! What crosses a cable as it really is: echoes, and the packets of a machine with defects.
//!
//! ```text
//! echo:  out of the port that it names  -->  the unit at the far end, whatever its job
//!                                       <--  the same data, with that unit's rank and port
//! ```

use kernel_rma_hal::Rank;
use kernel_rma_hal::torus::Port;
use kernel_rma_hal::torus::format::Le32;

use super::{Body, HOP, Hop, Network, Packet, Step};
use crate::plan::Path;

/// How often a packet may come out at the wrong node. Swapped cables can send it round for ever.
const MOST_STRAYS: u8 = 8;

impl Network {
    /// Carries `data` out of `port`, and says where it comes in.
    fn cross(&self, at: Rank, port: Port, data: &mut [u8]) -> Option<(Rank, Port)> {
        let (peer, remote) = self.hardware.far_end(&self.topology, at, port)?;
        self.hardware.carry(peer, Path::Port(remote), data);
        self.links.is_up(at, peer).then_some((peer, remote))
    }

    /// Sends an echo out of `port` at `time`, and says whether it will come back.
    pub(in crate::machine) fn echo(
        &mut self,
        time: u64,
        port: Port,
        mut echo: Box<Packet>,
    ) -> bool {
        let Some((peer, remote)) = self.cross(echo.from, port, &mut echo.data) else {
            return false;
        };
        self.hardware.carry(echo.from, Path::Port(port), &mut echo.data);
        if let Body::Message { head, .. } = &mut echo.body {
            (head.peer, head.token) = (Le32::new(peer.0), Le32::new(remote.number()));
        }
        let mut time = self.enter(time, &mut echo);
        // Only the way out is held for it: the far end's own echoes must not wait for a time to come.
        let free = &mut self.link(echo.from, Some((port.dimension(), port.direction()))).free;
        *free = time.max(*free) + echo.time_on_link();
        time = *free + 2 * HOP + echo.time_on_link();
        self.events.add(time, (Step::Arrive, echo));
        true
    }

    /// The node that a packet really reaches if it takes `hop` from `at`, unless it is lost.
    pub(super) fn follow_cable(&self, at: Rank, hop: Hop, packet: &mut Packet) -> Option<Rank> {
        let (peer, _) = self.cross(at, Port::new(hop.0 as u8, hop.1), &mut packet.data)?;
        if self.topology.neighbour(at, hop.0, hop.1) != Some(peer) {
            packet.route.strays += 1;
            packet.route.restart(peer);
        }
        (packet.route.strays <= MOST_STRAYS).then_some(peer)
    }
}
