//! Checking an operation at its origin, and moving its bytes there.

use super::Operation;
use super::opcode::Opcode;
use super::place::{ADDRESS_SPACE, Local};
use crate::context::mapped::{CHUNK, Direction};
use crate::layout::wire::encode::MAX_OFFSET;
use crate::layout::{Input, Layout, Overlap, Side, transfer};
use crate::reduce::{MAX_ELEMENT, Reduction};
use crate::region::{Exposed, Pinned, Table, Target};
use crate::{ErrorKind, Rank, Result, Span};

/// What an operation needs to be carried out.
pub(super) struct Checked {
    pub(super) len: usize,
    /// The offset past the last byte that it touches in the remote region.
    pub(super) end: u64,
    source: Pinned,
    sink: Pinned,
}

impl Operation<'_> {
    /// Checks all that the origin can, but the peer, and pins the local memory.
    #[inline]
    pub(super) fn check(&self, regions: &Table) -> Result<Checked> {
        let (sends, fetches) = (self.opcode.sends(), self.opcode.fetches());
        let (len, element, tail) = self.measure(sends, fetches)?;
        let idle = len == 0 || self.peer().rank == Rank::NULL;
        let pin = |local: &Local<'_>, used: bool| {
            if !used || idle {
                return Span::<u8>::EMPTY.pin(regions);
            }
            if let Some(layout) = &local.layout
                && end_of(layout, 0, element, tail)? > local.span.len() as u64
            {
                return Err(ErrorKind::OutOfRange);
            }
            local.span.pin(regions)
        };
        let (source, sink) = (pin(&self.source, sends)?, pin(&self.sink, fetches)?);
        let end = if idle { Ok(0) } else { self.remote_end(len as u64, element, tail) };
        let end = end.map_err(|kind| kind.at(self.peer().rank))?;
        let checked = Checked { len, end, source, sink };
        let plan = Plan { operation: self, checked: &checked };
        if checked.source.memory().overlaps(checked.sink.memory())
            && plan.source(0).overlap(&plan.sink(0), len - tail as usize) == Overlap::Partial
        {
            return Err(ErrorKind::Overlaps.into());
        }
        Ok(checked)
    }

    /// The size that all sides have, that of an element, and that of an element's last padding.
    #[inline]
    fn measure(&self, sends: bool, fetches: bool) -> Result<(usize, usize, u64), ErrorKind> {
        let size = if fetches { self.sink.size() } else { self.source.size() };
        let remote = self.remote.layout.as_ref().map_or(size, Layout::size);
        if sends && self.source.size() != size || (sends || fetches) && remote != size {
            return Err(ErrorKind::SizeMismatch);
        }
        let len = usize::try_from(remote).or(Err(ErrorKind::Overflow))?;
        let Some(how) = self.opcode.reduction() else { return Ok((len, 1, 0)) };
        match how.element_size() {
            _ if !how.is_named() => Err(ErrorKind::UndefinedOperation),
            size if size > MAX_ELEMENT => Err(ErrorKind::TooLong),
            size if size != len && matches!(self.opcode, Opcode::CompareSwap(..)) => {
                Err(ErrorKind::SizeMismatch)
            }
            _ if !how.is_whole(len) => Err(ErrorKind::Misaligned),
            size => Ok((len, size, how.tail_padding() as u64)),
        }
    }

    #[inline]
    fn remote_end(&self, len: u64, element: usize, tail: u64) -> Result<u64, ErrorKind> {
        let offset = self.remote.base.offset;
        let (first, end) = match &self.remote.layout {
            Some(layout) => (layout.true_lower_bound(), end_of(layout, offset, element, tail)?),
            None => (0, offset.saturating_add(len) - tail),
        };
        let null = self.remote.base.key == ADDRESS_SPACE && offset.wrapping_add_signed(first) == 0;
        if null || end > MAX_OFFSET - tail { Err(ErrorKind::OutOfRange) } else { Ok(end) }
    }
}

/// The offset past the last byte of a layout that is not empty, the last element's padding aside.
fn end_of(layout: &Layout<'_>, origin: u64, element: usize, tail: u64) -> Result<u64, ErrorKind> {
    if !layout.is_whole_elements(element) {
        return Err(ErrorKind::Misaligned);
    }
    Ok(layout.span(origin).or(Err(ErrorKind::OutOfRange))?.end - tail)
}

/// An operation with the outcome of its [check](Operation::check): ready to be carried out.
#[derive(Clone, Copy)]
pub(super) struct Plan<'a> {
    pub(super) operation: &'a Operation<'a>,
    pub(super) checked: &'a Checked,
}

impl<'a> Plan<'a> {
    #[inline]
    fn source(self, position: usize) -> Side<'a> {
        side(self.checked.source.memory(), 0, &self.operation.source.layout, position)
    }

    #[inline]
    fn sink(self, position: usize) -> Side<'a> {
        side(self.checked.sink.memory(), 0, &self.operation.sink.layout, position)
    }

    /// Goes on from byte `done` in memory that this node can load and store: to the end of a put or
    /// get, or for one chunk of an accumulate. A flag is the caller's to raise. `Again` means that
    /// the lock is held, and `relax` passes the time while another takes its turn with it.
    #[inline]
    pub(super) fn step(
        self,
        target: Target<'_>,
        done: &mut usize,
        relax: impl FnMut(),
    ) -> Result<(), ErrorKind> {
        let (Operation { opcode, remote, .. }, at) = (self.operation, *done);
        let region = target.claim(opcode.need(), 0, self.checked.end)?;
        let remote = side(region, remote.base.offset, &remote.layout, at);
        if at == 0 && self.local_lies_in(region) {
            self.check_overlap(&remote)?;
        }
        let Some(how) = opcode.reduction() else {
            self.copy(Target { memory: region, ..target }, remote);
            *done = self.checked.len;
            return Ok(());
        };
        let left = self.checked.len - at;
        let len = if left <= CHUNK { left } else { how.elements_in(CHUNK) * how.element_size() };
        // The source of a no-op was not checked, so its layout is not walked.
        let source = if opcode.sends() { self.source(at).into() } else { Input::buffer(&[]) };
        let expected =
            if let Opcode::CompareSwap(_, expected) = opcode { Some(expected) } else { None };
        let sides = (remote, source, opcode.fetches().then(|| self.sink(at)));
        if !target.try_accumulate_layouts((how, expected), sides, len, relax) {
            return Err(ErrorKind::Again);
        }
        *done += len;
        Ok(())
    }

    /// Whether the source or the sink may share a byte with `region`.
    #[inline]
    fn local_lies_in(self, region: Exposed<'_>) -> bool {
        region.overlaps(self.checked.source.memory()) || region.overlaps(self.checked.sink.memory())
    }

    /// Refuses an operation whose result would depend on the order in which its bytes move.
    #[cold]
    fn check_overlap(self, target: &Side<'_>) -> Result<(), ErrorKind> {
        let opcode = &self.operation.opcode;
        let copies = opcode.reduction().is_none();
        let len = self.checked.len - opcode.reduction().map_or(0, Reduction::tail_padding);
        for (used, side, may_be_target) in
            [(opcode.sends(), self.source(0), true), (opcode.fetches(), self.sink(0), copies)]
        {
            // One block is copied as by `memmove`.
            let moves = copies && side.is_contiguous() && target.is_contiguous();
            match (used && !moves).then(|| side.overlap(target, len)) {
                Some(Overlap::Identical) if may_be_target => {}
                Some(Overlap::Identical | Overlap::Partial) => return Err(ErrorKind::Overlaps),
                _ => {}
            }
        }
        Ok(())
    }

    /// A whole put or get. `target_side` lies over `target`.
    #[inline]
    fn copy(self, target: Target<'_>, target_side: Side<'_>) {
        let (Operation { opcode, source, sink, remote, .. }, checked) =
            (self.operation, self.checked);
        let (direction, memory, layout) = match opcode.fetches() {
            true => (Direction::Get, checked.sink.memory(), &sink.layout),
            false => (Direction::Put, checked.source.memory(), &source.layout),
        };
        if let (None, None) = (layout, &remote.layout) {
            let bytes = target.memory.part(remote.base.offset as usize, checked.len);
            return Target { memory: bytes, ..target }.copy(direction, memory);
        }
        Target::copy_layouts(direction, target_side, side(memory, 0, layout, 0), checked.len);
    }

    /// Fills `out` with the source's bytes from `position`. They are whole elements, and it has them.
    #[inline]
    pub(super) fn pack(self, position: usize, out: &mut [u8]) {
        let len = out.len();
        clear_padding(&self.operation.opcode, out);
        self.relay(Side::buffer(out), self.source(position).into(), len);
    }

    /// Stores a reply's `data` in the sink from `position`, if it fits there, and says so.
    #[inline]
    pub(super) fn unpack(self, position: usize, data: &[u8]) -> bool {
        let opcode = &self.operation.opcode;
        let fits = opcode.fetches()
            && position + data.len() <= self.checked.len
            && opcode.reduction().is_none_or(|how| how.is_whole(data.len()));
        if fits {
            self.relay(self.sink(position), Input::buffer(data), data.len());
        }
        fits
    }

    /// Copies elements, and leaves out their padding.
    #[inline]
    fn relay(self, to: Side<'_>, from: Input<'_>, len: usize) {
        match self.operation.opcode.reduction().filter(|how| how.is_padded()) {
            Some(how) => transfer::reduce(&how.replacing(), to, from, len),
            None => transfer::copy(to, from, len),
        }
    }
}

#[inline]
fn side<'a>(
    memory: Exposed<'a>,
    origin: u64,
    layout: &'a Option<Layout<'a>>,
    position: usize,
) -> Side<'a> {
    Side::new(memory, origin, layout.as_ref().unwrap_or(&Layout::ENDLESS), position as u64)
}

/// Keeps what a ring slot held before from travelling in the padding of elements.
#[inline]
pub(super) fn clear_padding(opcode: &Opcode, elements: &mut [u8]) {
    if opcode.reduction().is_some_and(Reduction::is_padded) {
        elements.fill(0);
    }
}
