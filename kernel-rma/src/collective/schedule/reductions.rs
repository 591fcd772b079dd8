//! The schedules of the collectives that combine data.

use super::Step;
use super::shape::{Cube, Ring};
use super::tree::Tree;
use crate::collective::memory::{Buffer, Merge, Piece};
use crate::collective::plan::{Kind, Plan};

impl Step<'_> {
    /// Up a tree, a segment at a time: a step for each child, and one for the parent. The levels of
    /// the tree work on different segments at once.
    pub(super) fn reduce(&mut self, index: usize) -> Option<()> {
        let Self { plan: &Plan { root, ref reduction, .. }, source, result, .. } = *self;
        let tree = match reduction.is_commutative() {
            true => Tree::new(&self.place, root),
            false => Tree::in_order(&self.place, root),
        };
        let steps = tree.children.len() + 1;
        let (offset, len) = self.segment(index / steps, self.plan.len())?;
        let own = source.part(offset, len);
        let partial = match tree.parent {
            None => result.part(offset, len),
            Some(_) if tree.children.is_empty() => own,
            Some(_) => Buffer::Work.piece(0, len),
        };
        if index.is_multiple_of(steps) {
            self.copy(own, partial);
        }
        match tree.children.get(index % steps) {
            Some(&child) => self.combine(child, partial),
            None => tree.parent.into_iter().for_each(|parent| self.send(parent, partial)),
        }
        Some(())
    }

    /// Round each ring in status, leaving each member a smaller share to combine; then back round the
    /// rings with the results. Each element is finished by one member, so all get the same bits.
    pub(super) fn allreduce(&mut self, index: usize) -> Option<()> {
        let Self { plan: Plan { reduction, .. }, source, result, .. } = *self;
        let (place, rank) = (self.place, self.place.rank);
        if let Some(grid) = place.grid().filter(|_| reduction.is_commutative()) {
            return self.round_rings(index, source, grid.iter().map(|axis| axis.ring(rank)));
        }
        let cube = Cube::new(place.size(), rank);
        let Some(partner) = cube.partner() else {
            return self.round_rings(index, source, cube.rings());
        };
        let last = 2 * cube.rings().count() + 1;
        match (index, partner < rank) {
            (0, true) => self.send(partner, source),
            (0, false) => {
                self.copy(source, result);
                self.combine(partner, result);
            }
            _ if index != last => return self.round_rings(index - 1, result, cube.rings()),
            (_, true) => self.receive(partner, result),
            (_, false) => self.send(partner, result),
        }
        Some(())
    }

    /// A step of the reduction of `source` over `rings`, or of its way back.
    fn round_rings(
        &mut self,
        index: usize,
        mut source: Piece,
        rings: impl Iterator<Item = Ring> + Clone,
    ) -> Option<()> {
        let (reduction, mut share) = (&self.plan.reduction, self.result);
        let chunk = |whole: Piece, ring: Ring, behind: u32| {
            let (elements, len) = (reduction.elements_in(whole.len), ring.len as usize);
            let start = |at: usize| at * (elements / len) + at.min(elements % len);
            let (at, size) = (ring.behind(behind) as usize, reduction.element_size());
            whole.part(start(at) * size, (start(at + 1) - start(at)) * size)
        };
        let outward: usize = rings.clone().map(|ring| ring.len as usize - 1).sum();
        if outward == 0 && index == 0 {
            self.copy(source, share);
        }
        // The way back takes the outward steps in reverse.
        let mut step =
            if index < outward { index } else { (2 * outward).checked_sub(index + 1)? } as u32;
        for ring in rings {
            if let Some(later) = step.checked_sub(ring.len - 1) {
                (step, share) = (later, chunk(share, ring, 0));
                source = share;
                continue;
            }
            if index < outward {
                self.send(ring.up, chunk(if step == 0 { source } else { share }, ring, step + 1));
                self.copy(chunk(source, ring, step + 2), chunk(share, ring, step + 2));
                self.combine(ring.down, chunk(share, ring, step + 2));
            } else {
                let behind = ring.len - 2 - step;
                self.send(ring.up, chunk(share, ring, behind));
                self.receive(ring.down, chunk(share, ring, behind + 1));
            }
            // The peer is that of the step before, or of the only round of recursive doubling.
            let on_network = cfg!(not(target_os = "none")) && self.on_network;
            if on_network && ring.len == 2 && (index == outward || self.place.size() == 2) {
                self.skip_handshakes();
            }
            break;
        }
        Some(())
    }

    /// For each segment: in round `n`, each member passes what it has to the one 2<sup>n</sup> ranks
    /// up. What has come is combined as the next step opens, when the sending is over.
    pub(super) fn scan(&mut self, index: usize) -> Option<()> {
        let Self { plan: &Plan { kind, .. }, source, result, .. } = *self;
        let (rank, size) = (self.place.rank, self.place.size());
        let steps = size.next_power_of_two().ilog2() as usize + 1;
        let (offset, len) = self.segment(index / steps, self.plan.len())?;
        let (round, result) = (index % steps, result.part(offset, len));
        let inclusive = if kind == Kind::Scan { result } else { Buffer::Work.piece(0, len) };
        let distance = 1 << round;
        if round == 0 {
            self.copy(source.part(offset, len), inclusive);
        } else if rank >= distance / 2 {
            self.merge_stage(inclusive, Merge::Before);
            if kind == Kind::ExclusiveScan {
                self.merge_stage(result, if round == 1 { Merge::Replace } else { Merge::Before });
            }
        }
        if rank + distance < size {
            self.send(rank + distance, inclusive);
        }
        if rank >= distance {
            self.receive(rank - distance, Buffer::Stage.piece(0, len));
        }
        Some(())
    }

    /// Each member sends every other its block, and combines its own as they come: from the lower
    /// ranks downwards, then from the higher ones upwards. If the order is free, both at once.
    ///
    /// If any member works in place, all go a segment at a time. That member combines in the work
    /// buffer, and by the time it writes a segment of its result, it has sent all that lay there.
    pub(super) fn reduce_scatter(&mut self, index: usize) -> Option<()> {
        let (place, blocks) = (self.place, self.memory.user.sent());
        let (commutes, others) = (self.plan.reduction.is_commutative(), place.size() - 1);
        let steps = 1 + if commutes { others } else { 2 * others };
        let (number, step) = (index / steps as usize, (index % steps as usize) as u32);
        let (offset, len) = match self.longest {
            0 => (number == 0).then_some((0, usize::MAX))?,
            longest => self.segment(number, longest)?,
        };
        let block = |rank| blocks.block(rank).part(offset, len);
        let (own, result) = (block(place.rank), self.result.part(offset, len));
        let partial =
            if self.memory.user.is_in_place() { Buffer::Work.piece(0, own.len) } else { result };
        if step == 0 {
            self.copy(own, partial);
        }
        if step == steps - 1 {
            self.copy(partial, result);
            return Some(());
        }
        let (distance, upwards) = (step % others + 1, step < others);
        let higher = Some(place.above(distance)).filter(|&peer| commutes || peer > place.rank);
        let lower = Some(place.below(distance)).filter(|&peer| commutes || peer < place.rank);
        let (to, from) = if upwards { (higher, lower) } else { (lower, higher) };
        to.into_iter().for_each(|to| self.send(to, block(to)));
        from.into_iter().for_each(|from| self.combine(from, partial));
        Some(())
    }
}
