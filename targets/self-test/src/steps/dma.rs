//! Puts and gets within the node, at all alignments and sizes.
//!
//! Each has a lane of its own in the target, full of [`FILLER`], so that a byte too many shows as
//! well as a byte too few.

use kernel_rma_hal::torus::format::{
    Control, DESCRIPTOR, Features, Head, INLINE, LINE, Le32, Le64, PAYLOAD, Span, TRANSFERS, kind,
};
use kernel_rma_hal::{Key, Platform, Rank};
use zerocopy::IntoBytes;

use super::Fixture;
use crate::failure::{Attempt, Cause, Fault};
use crate::unit::{FILLER, KEY, MOST_TRANSFERS, Unit};

const WORD: usize = 8;
/// The bytes that are watched on either side of a destination.
const GUARD: [u8; 16] = [FILLER; 16];

/// `from` and `to` are offsets in the region.
#[derive(Clone, Copy, Default)]
pub(super) struct Transfer {
    pub(super) kind: u8,
    pub(super) len: usize,
    pub(super) from: usize,
    pub(super) to: usize,
}

impl Transfer {
    fn attempt(self) -> Attempt {
        let [from, to] = [self.from, self.to].map(|offset| (offset % LINE) as u8);
        Attempt::Transfer { kind: self.kind, len: self.len as u16, from, to }
    }
}

/// Lengths, each with a place in a line for the source and one for the destination.
fn shapes(longest: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let pairs = |size| (0..size * size).map(move |pair| (pair / size, pair % size));
    // The longest and plainest come first, since they tell most about a fault.
    let powers = (11..=longest.ilog2()).rev().map(|power| 1 << power);
    let long = powers.flat_map(|len| [(len, 0, 0), (len - 1, 1, 0), (len + 1, 0, 1)]);
    let every_length = (1..=2 * PAYLOAD + LINE).map(|len| (len, len * 5 % LINE, len / 3 % LINE));
    let in_a_word = pairs(WORD).flat_map(|(from, to)| (1..=LINE).map(move |len| (len, from, to)));
    let in_a_line = pairs(LINE).map(|(from, to)| (LINE + 1 + (from + 3 * to) % LINE, from, to));
    long.chain(every_length).chain(in_a_word).chain(in_a_line)
}

fn inline_shapes() -> impl Iterator<Item = (usize, usize, usize)> {
    (1..=INLINE).flat_map(|len| (0..LINE).map(move |to| (len, to, to)))
}

pub(super) fn check<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let unit = fixture.unit;
    let kinds = [
        (Features::PUT, kind::PUT, "puts"),
        (Features::PUT, kind::PUT_INLINE, "inline puts"),
        (Features::GET, kind::GET, "gets"),
    ];
    for (feature, kind, name) in kinds {
        if !unit.features.contains(feature) {
            fixture.say(format_args!("{name}: SKIPPED, since the unit has none"));
            continue;
        }
        let count = match kind {
            kind::PUT_INLINE => sweep(unit, kind, &mut inline_shapes()),
            _ => sweep(unit, kind, &mut shapes(unit.longest)),
        }?;
        fixture.say(format_args!("{name}: ok, {count} alignments and sizes"));
    }
    Ok(())
}

/// Tries each shape, as many at a time as there are slots and lanes for, and counts them.
fn sweep<P: Platform>(
    unit: &Unit<'_, P>,
    kind: u8,
    shapes: &mut dyn Iterator<Item = (usize, usize, usize)>,
) -> Result<usize, Fault> {
    let (mut shapes, mut total) = (shapes.peekable(), 0);
    let mut batch = [Transfer::default(); MOST_TRANSFERS as usize];
    let lane = |&(len, _, to): &_| usize::next_multiple_of(LINE + to + len + GUARD.len(), LINE);
    while shapes.peek().is_some() {
        let (mut count, mut used) = (0, 0);
        while count < unit.geometry.transfer_slots as usize
            && let Some(shape @ (len, from, to)) =
                shapes.next_if(|next| used + lane(next) <= 2 * unit.longest)
        {
            batch[count] = Transfer { kind, len, from, to: unit.pattern.len() + used + LINE + to };
            (count, used) = (count + 1, used + lane(&shape));
        }
        run(unit, &batch[..count], used)?;
        total += count;
    }
    Ok(total)
}

/// Has the unit do `batch`, whose lanes take the first `used` bytes of the target.
fn run<P: Platform>(unit: &Unit<'_, P>, batch: &[Transfer], used: usize) -> Result<(), Fault> {
    unit.memory.fill(unit.pattern.len(), used, FILLER);
    unit.memory.clean(unit.pattern.len(), used);
    (0..).zip(batch).for_each(|(ahead, &one)| unit.write_transfer(ahead, one, unit.rank, KEY));
    unit.inject(TRANSFERS, batch.len() as u32);

    let mut open = u64::MAX >> (u64::BITS as usize - batch.len());
    while open != 0 {
        let oldest = batch[open.trailing_zeros() as usize];
        let (token, code) = unit.event().map_err(|cause| cause.during(oldest.attempt()))?;
        let ended = batch.get(token as usize).filter(|_| open >> token & 1 == 1);
        let unexpected = Cause::Event { token, code };
        let &Transfer { len, from, to, .. } = match ended {
            Some(transfer) if code == 0 => transfer,
            Some(transfer) => return Err(unexpected.during(transfer.attempt())),
            None => return Err(unexpected.into()),
        };
        open &= !(1 << token);

        // At once: the event promises that every byte has landed.
        let before = to - GUARD.len();
        unit.memory.invalidate(before, len + 2 * GUARD.len());
        let guard = |start: usize| {
            let shift = start.wrapping_sub(to).cast_signed();
            unit.memory.compare(start, &GUARD).map_err(|wrong| Cause::Outside(wrong.shifted(shift)))
        };
        let data = unit.memory.compare(to, &unit.pattern[from..][..len]).map_err(Cause::Data);
        let outcome = data.and_then(|()| guard(before)).and_then(|()| guard(to + len));
        outcome.map_err(|cause| cause.during(batch[token as usize].attempt()))?;
    }
    Ok(())
}

impl<P: Platform> Unit<'_, P> {
    /// Fills the slot that is `ahead` of the next one, which is also its token. The far side is
    /// the region `key` of `peer`.
    pub(super) fn write_transfer(&self, ahead: u32, transfer: Transfer, peer: Rank, key: Key) {
        let Transfer { kind, len, from, to } = transfer;
        let (near, far) = if kind == kind::GET { (to, from) } else { (from, to) };
        let inline = if kind == kind::PUT_INLINE { &self.pattern[from..][..len] } else { &[] };
        let head = Head {
            control: Control { kind, context: 0, len: inline.len() as u16 }.pack(),
            peer: Le32::new(peer.0),
            token: Le32::new(ahead),
            reserved: Le32::new(0),
            words: [key.to_bits(), far as u64].map(Le64::new),
        };
        let [key, offset, len] = [KEY.to_bits(), near as u64, len as u64].map(Le64::new);
        let (slot, span) = (self.outgoing(TRANSFERS, ahead), Span { key, offset, len });
        self.memory.write(slot, head.as_bytes());
        self.memory.write(
            slot + size_of::<Head>(),
            if inline.is_empty() { span.as_bytes() } else { inline },
        );
        self.memory.clean(slot, DESCRIPTOR);
    }
}
