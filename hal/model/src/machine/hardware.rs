//! The plan's hardware defects: where cables really lead, and which paths corrupt data.

use std::borrow::Cow;

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::{Rank, Topology};

use crate::FaultPlan;
use crate::plan::{Defect, DefectKind, Path, Quirk};

/// The width of every data path, in bytes.
pub(super) const BUS: usize = 8;

pub(super) struct Hardware {
    defects: Vec<Defect>,
    /// Whether the units know their coordinates without being told.
    pub(super) strapped: bool,
}

impl Hardware {
    pub(super) fn new(plan: &FaultPlan) -> Self {
        Self { defects: plan.defects.clone(), strapped: !plan.has(Quirk::NoStraps) }
    }

    pub(super) fn is_faultless(&self) -> bool {
        self.defects.is_empty()
    }

    pub(super) fn has(&self, node: Rank, kind: DefectKind) -> bool {
        self.defects.contains(&Defect { node, kind })
    }

    fn defects_of(&self, node: Rank) -> impl DoubleEndedIterator<Item = DefectKind> {
        self.defects.iter().filter(move |defect| defect.node == node).map(|defect| defect.kind)
    }

    /// The node and port at the other end of the cable in `node`'s `port`, if it works.
    pub(super) fn far_end(&self, shape: &Topology, node: Rank, port: Port) -> Option<(Rank, Port)> {
        let swap = |port, kind| match kind {
            DefectKind::SwappedCables(first, second) if port == first => second,
            DefectKind::SwappedCables(first, second) if port == second => first,
            _ => port,
        };
        // A cable goes by the ports that it belongs in.
        let local = self.defects_of(node).rev().fold(port, swap);
        let (peer, remote) = local.far_end(shape, node)?;
        let dead = self.has(node, DefectKind::DeadLink(local))
            || self.has(peer, DefectKind::DeadLink(remote));
        (!dead).then(|| (peer, self.defects_of(peer).fold(remote, swap)))
    }

    /// Applies to `data` the stuck bits of one of `node`'s data paths.
    pub(super) fn carry(&self, node: Rank, along: Path, data: &mut [u8]) {
        for kind in self.defects_of(node) {
            if let DefectKind::StuckBit { path, bit, high } = kind
                && path == along
            {
                for byte in data.iter_mut().skip(usize::from(bit / 8)).step_by(BUS) {
                    *byte = *byte & !(1 << (bit % 8)) | u8::from(high) << (bit % 8);
                }
            }
        }
    }

    /// As [`carry`](Self::carry), for data that its sender still holds.
    pub(super) fn carried<'a>(&self, node: Rank, along: Path, data: &'a [u8]) -> Cow<'a, [u8]> {
        let mut data = Cow::Borrowed(data);
        if !self.is_faultless() {
            self.carry(node, along, data.to_mut());
        }
        data
    }

    /// What `node` writes of `data`, bound for `offset` in a transfer that ends at `end`.
    pub(super) fn stored<'a>(
        &self,
        node: Rank,
        offset: u64,
        end: u64,
        data: &'a [u8],
    ) -> Cow<'a, [u8]> {
        let (len, mut data) = (data.len(), self.carried(node, Path::Dma, data));
        if self.has(node, DefectKind::Overrun) && offset.checked_add(len as u64) == Some(end) {
            data.to_mut().resize(len + (end.wrapping_neg() % BUS as u64) as usize, 0);
        }
        data
    }
}
