//! What the network has carried.

use kernel_rma_hal::Channel;

/// What a packet on the network is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PacketKind {
    /// It goes into a reception ring.
    Message(Channel),
    /// It carries a part of a put.
    Put,
    /// It asks for a part of a get.
    GetRequest,
    /// It carries a part of a get.
    GetData,
}

/// Counts of packets that entered the network. They leave out a request's repeats, calls,
/// confirmations, and receipts without data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many.
    pub packets: u64,
    /// Their payload, without headers.
    pub bytes: u64,
    /// The links that they crossed.
    pub hops: u64,
}

/// What a [`Machine`](super::Machine) has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Packets of every kind together.
    pub total: Traffic,
    /// Packets that were dropped or refused because their target had left their job, or had faulted.
    pub late: u64,
    /// Packets that were dropped or refused because their target had died or been cut off.
    pub lost: u64,
    /// How often an origin sent a request again: after it had to wait, or after a survey.
    pub repeated: u64,
    /// How often a link sent a packet again because its CRC was wrong.
    pub resent: u64,
    /// How often a packet went round a link that was down.
    pub detours: u64,
    /// The most requests that all units together have held at once.
    pub peak_in_flight: u64,
    /// The most packets that the far end of any one virtual channel has held at once.
    pub fullest_channel: u64,
    /// The most receipts that any one unit has kept at once.
    pub most_receipts: u64,
    kinds: [Traffic; 6],
}

impl Statistics {
    /// The packets of one kind.
    pub fn of(&self, kind: PacketKind) -> Traffic {
        self.kinds[kind.index()]
    }

    pub(super) fn count_packet(&mut self, kind: PacketKind, bytes: usize) {
        self.count(kind, |traffic| {
            traffic.packets += 1;
            traffic.bytes += bytes as u64;
        });
    }

    pub(super) fn count(&mut self, kind: PacketKind, add: impl Fn(&mut Traffic)) {
        add(&mut self.total);
        add(&mut self.kinds[kind.index()]);
    }
}

impl PacketKind {
    fn index(self) -> usize {
        match self {
            Self::Put => 0,
            Self::GetRequest => 1,
            Self::GetData => 2,
            Self::Message(channel) => 3 + channel as usize,
        }
    }
}
