//! The events that touch memory: a program's loads and stores, and the start of an operation.

use std::ops::Range;
use std::rc::Rc;

use super::clock::{Activity, Clock};
use super::race::{Class, Place, Race, Role};
use super::shadow::Record;
use super::space::LONGEST_SIGNAL;
use super::sync::Effect;
use super::{Checker, Finding};
use crate::event::{Access, Bytes, Completion, Extent, Kind, Operation, Rank, Rows};

/// How many of a rank's loads and stores stay outside the shadow, and how many of a large job's do.
const RECENT: usize = 4096;
const RECENT_IN_ALL: usize = 1 << 20;
/// After so many, those that all ranks know of are dropped, while they are still in the cache.
const SWEEP: usize = 128;

/// Addresses of the rank that has the memory.
type Block = (Rank, Range<u64>);

impl Checker {
    pub(super) fn load_and_store(&mut self, rank: Rank, accesses: &[Access]) {
        for &Access { rows, kind, site } in accesses {
            let node = self.node(rank);
            let now = node.clock.now(rank);
            let latest = &mut node.latest[site as usize];
            latest.take_if(|it| it.start != now);
            let activity =
                latest.get_or_insert_with(|| Activity::own(node.sites[site as usize].clone(), now));
            let record =
                Record { activity: activity.clone(), role: Role::Own, class: Class::new(kind, 0) };
            let bounds = rows.bounds();
            if !node.space.has_view_in(&bounds) {
                self.access(record, rank, rows);
                continue;
            }
            match self.owned(rank, bounds.clone())[..] {
                [(owner, ref there)] => {
                    let first = Extent { address: there.start, ..rows.first };
                    self.access(record, owner, Rows { first, ..rows });
                }
                _ => {
                    let blocks: Vec<Block> =
                        rows.iter().flat_map(|row| self.owned(rank, row)).collect();
                    for (owner, Range { start, end }) in blocks {
                        self.access(
                            record.clone(),
                            owner,
                            Extent { address: start, len: end - start }.into(),
                        );
                    }
                }
            }
        }
    }

    /// Takes loads or stores in the memory of `owner`.
    fn access(&mut self, record: Record, owner: Rank, rows: Rows) {
        let (rank, kind) = (record.activity.start.rank, record.class.kind);
        if kind == Kind::Polled {
            return rows.iter().for_each(|row| self.take_signals(rank, (owner, row), false));
        }
        let (clock, is_plain) =
            (self.node(rank).clock.clone(), matches!(kind, Kind::Read | Kind::Write));
        if !is_plain || !self.node(owner).space.is_quiet(rows, &record, &clock) {
            for row in rows.iter() {
                if !kind.writes() || kind == Kind::ProcessorAtomic {
                    self.take_signals(rank, (owner, row.clone()), kind == Kind::Read);
                }
                self.check(&record, owner, &row);
                if kind.signals() {
                    let known = self.node(rank).clock.release(rank);
                    self.leave_signal(&known, (owner, row), kind, None);
                }
            }
        }
        let most = (RECENT_IN_ALL / self.nodes.len()).clamp(64, RECENT);
        let len = self.node(owner).space.recent.push(record, rows);
        if len > most || len.is_multiple_of(SWEEP) {
            let mut space = std::mem::take(&mut self.node(owner).space);
            let is_known = |moment| self.nodes.iter().all(|node| node.clock.has_seen(moment));
            let keep = if len > most { most / 4 } else { len };
            space.recent.shorten(&mut space.shadow, (rank, keep), is_known);
            self.node(owner).space = space;
        }
    }

    pub(super) fn start(&mut self, rank: Rank, operation: &Operation) {
        let Operation { source, sink, target, flag, .. } = operation;
        let peer = target.as_ref().map(|&(peer, ..)| peer);
        let sides = [
            source.as_ref().map(|bytes| (rank, bytes, Role::Buffer, Kind::Read)),
            sink.as_ref().map(|bytes| (rank, bytes, Role::Buffer, Kind::Write)),
            target.as_ref().map(|(peer, bytes, kind)| (*peer, bytes, Role::Target, *kind)),
            peer.zip(flag.as_ref()).map(|(peer, bytes)| (peer, bytes, Role::Target, Kind::Flag)),
        ];
        let sides = sides.into_iter().flatten();
        let sides =
            sides.map(|(at, bytes, role, kind)| Some((self.blocks(at, bytes)?, role, kind)));
        // An operation that will be refused touches nothing.
        let sides: Vec<_> = sides.collect::<Option<_>>().unwrap_or_default();

        let (node, fetches) = (self.node(rank), operation.fetches);
        let site = node.sites[operation.site as usize].clone();
        let activity = Activity::new(site, node.clock.now(rank), operation);
        node.in_doubt = Some(activity.clone());
        for (blocks, role, kind) in &sides {
            blocks.iter().for_each(|block| self.touch(&activity, *role, *kind, block.clone()));
        }
        for (blocks, _, kind) in sides.iter().filter(|side| side.1 == Role::Target) {
            let (Some((owner, first)), Some((_, last))) = (blocks.first(), blocks.last()) else {
                continue;
            };
            if fetches && matches!(kind, Kind::Accumulate(_)) {
                activity.set_polls(*owner, first.start.min(last.start)..first.end.max(last.end));
            }
            let len: u64 = blocks.iter().map(|(_, range)| range.end - range.start).sum();
            if kind.signals() && len <= LONGEST_SIGNAL {
                let known = self.node(rank).clock.release(rank);
                for block in blocks {
                    self.leave_signal(&known, block.clone(), *kind, Some(&activity));
                }
            }
        }
        self.await_completion(rank, operation, &activity);
    }

    /// Notes all the ways in which the origin can learn that an operation is complete.
    fn await_completion(&mut self, rank: Rank, operation: &Operation, activity: &Rc<Activity>) {
        let (node, weak) = (self.node(rank), Rc::downgrade(activity));
        node.calls.insert(operation.call, weak.clone());
        let peer = operation.target.as_ref().map(|&(peer, ..)| peer).or(operation.receiver);
        if let Some((scope, peer)) = operation.scope.zip(peer) {
            node.unflushed.entry(scope).or_default().entry(peer).or_default().push(activity);
        }
        if let Some(queue) = operation.queue {
            node.queues.entry(queue).or_default().push(activity);
        }
        if operation.receiver.is_some() {
            node.payload = weak.clone();
        }
        let tokens = [(operation.local, Completion::Local), (operation.remote, Completion::Remote)];
        for (token, completion) in tokens.into_iter().filter(|(token, _)| token.is_some()) {
            self.schedule(rank, token, Effect::Complete(weak.clone(), completion));
        }
        if operation.receiver.is_some() && operation.remote.is_some() {
            self.schedule(rank, operation.remote, Effect::Handled(operation.receiver));
        }
    }

    fn blocks(&self, rank: Rank, bytes: &Bytes) -> Option<Vec<Block>> {
        let (space, mut blocks) = (&self.nodes.get(rank as usize)?.space, Vec::new());
        for block in space.blocks(bytes)? {
            match space.has_view_in(&block) {
                true => blocks.extend(self.owned(rank, block)),
                false => blocks.push((rank, block)),
            }
        }
        Some(blocks)
    }

    /// Some addresses of `rank`, each part as the rank that has that memory knows it.
    fn owned(&self, rank: Rank, addresses: Range<u64>) -> Vec<Block> {
        let views = &self.nodes[rank as usize].space.views;
        let foreign = views.overlapping(&addresses).map(|(view, &(owner, distance))| {
            let (start, end) = (view.start.max(addresses.start), view.end.min(addresses.end));
            (owner, start.wrapping_add(distance)..end.wrapping_add(distance))
        });
        foreign.chain(views.gaps(&addresses).map(|own| (rank, own))).collect()
    }

    /// Takes one block of an operation.
    fn touch(
        &mut self,
        activity: &Rc<Activity>,
        role: Role,
        kind: Kind,
        (owner, addresses): Block,
    ) {
        let new =
            Record { activity: activity.clone(), role, class: Class::new(kind, addresses.start) };
        self.check(&new, owner, &addresses);
        let clock = self.node(activity.start.rank).clock.clone();
        self.node(owner).space.shadow.add(addresses, &new, &clock);
    }

    /// Notes the races of a new access, unless those of the same two sites have been noted.
    fn check(&mut self, new: &Record, owner: Rank, addresses: &Range<u64>) {
        let clock = self.node(new.activity.start.rank).clock.clone();
        let Self { nodes, known, found, .. } = self;
        let (space, first) = (&mut nodes[owner as usize].space, found.len());
        space.check(addresses, (new, &clock), |old, addresses, cause| {
            let parties = [old.party(), new.party()];
            let mut pair = parties.each_ref().map(|party| (Rc::as_ptr(&party.site), party.role));
            pair.sort();
            if known.insert(pair) {
                let place = Place { rank: owner, addresses, region: None };
                let activities = [old, new].map(|record| record.activity.clone());
                found.push(Finding { race: Race { parties, place, cause }, pair, activities });
            } else if let Some(Finding { race, .. }) = found.iter_mut().find(|it| it.pair == pair)
                && (race.place.rank, race.place.addresses.end) == (owner, addresses.start)
            {
                race.place.addresses.end = addresses.end;
            }
        });
        for Finding { race: Race { place, .. }, .. } in &mut found[first..] {
            place.region = space.region_at(place.addresses.start);
        }
    }

    /// Leaves what a writer has `known` for whoever sees its write.
    fn leave_signal(
        &mut self,
        known: &Clock,
        (owner, addresses): Block,
        kind: Kind,
        operation: Option<&Rc<Activity>>,
    ) {
        let word = self.node(owner).space.words.entry(addresses.start).or_default();
        word.len = word.len.max(addresses.end - addresses.start);
        word.is_flag |= kind == Kind::Flag;
        word.signal.clock.join(known);
        operation.inspect(|operation| word.signal.landed.push(operation));
    }

    /// Lets `rank` know what the writers of some words knew.
    pub(super) fn take_signals(&mut self, rank: Rank, (owner, addresses): Block, only_flags: bool) {
        let mut clock = std::mem::take(&mut self.node(rank).clock);
        let words = self.node(owner).space.words_in(addresses);
        for word in words.filter(|word| word.is_flag || !only_flags) {
            word.signal.acquire(rank, &mut clock);
        }
        self.node(rank).clock = clock;
    }
}
