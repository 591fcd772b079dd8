//! Tells the race checker of one-sided operations.

use kernel_rma_check::event::{
    self, Bytes, Completion, Elements, Event, Kind, Queue, Scope, Update,
};

use super::Operation;
use super::opcode::Opcode;
use super::place::{ADDRESS_SPACE, Local};
use crate::hal::Device;
use crate::region::race::{self, Call, put_kind};
use crate::{Endpoint, Key, Notify, Runtime};

/// An operation is about to start, which `notify` counts.
pub(super) fn start<D: Device>(
    runtime: &Runtime<D>,
    operation: &Operation<'_>,
    notify: Notify,
) -> Call {
    describe(runtime, operation, notify)
        .map_or(Call::NONE, |it| Call::start(runtime.rank(), it, None))
}

/// A blocking call is about to start an operation. It waits for its remote or its local completion.
pub(super) fn complete<D: Device>(
    runtime: &Runtime<D>,
    operation: &Operation<'_>,
    is_remote: bool,
) -> Call {
    let completion = Some(if is_remote { Completion::Remote } else { Completion::Local });
    let described = describe(runtime, operation, Notify::NONE);
    described.map_or(Call::NONE, |it| Call::start(runtime.rank(), it, completion))
}

pub(super) fn flush_local<D: Device>(port: &crate::Port<D>, peer: Option<Endpoint>) {
    port.tell_checker(Event::Flush(
        port.scope(),
        peer.map(|it| it.rank.0),
        Completion::Local,
        None,
    ));
}

/// `None` for an operation that is refused at its origin, or does nothing.
fn describe<D: Device>(
    runtime: &Runtime<D>,
    operation: &Operation<'_>,
    notify: Notify,
) -> Option<event::Operation> {
    let len = operation.check(&runtime.node().regions).ok()?.len;
    let Operation { opcode, source, sink, remote, window } = operation;
    let blank = runtime.context().lock(|context| context.blank_operation(notify));

    // The padding at the end of an element is not touched, and may belong to something else.
    let tail = opcode.reduction().map_or(0, |how| how.tail_padding() as u64);
    let trim = |mut bytes: Bytes| {
        bytes.runs.iter_mut().for_each(|run| run.block = run.block.saturating_sub(tail));
        bytes
    };
    let local = |side: &Local<'_>, used: bool| {
        used.then(|| side.span.bytes(side.layout.as_ref()).map(trim))?
    };
    let key = |key: Key| if key == ADDRESS_SPACE { Key::NONE } else { key };
    let target = race::bytes(key(remote.base.key), remote.base.offset, remote.layout.as_ref(), len);
    (!operation.does_nothing(len)).then(|| event::Operation {
        scope: window.map(|key| Scope::Window(key.to_bits())).or(blank.scope),
        source: local(source, opcode.sends()),
        sink: local(sink, opcode.fetches()),
        target: Some((operation.peer().rank.0, trim(target), kind(operation, len))),
        fetches: opcode.fetches(),
        queue: (window.is_none() && opcode.reduction().is_some())
            .then(|| Some(Queue::Accumulates(blank.scope?, operation.peer().rank.0)))
            .flatten(),
        flag: match opcode {
            Opcode::PutFlag(flag) => {
                Some(race::bytes(key(flag.key), flag.offset, None, flag.width.into()))
            }
            _ => None,
        },
        ..blank
    })
}

/// What it does at its target. In a window MPI's rules apply, which promise less than the runtime.
fn kind(operation: &Operation<'_>, len: usize) -> Kind {
    let in_window = operation.window.is_some();
    let Some(how) = operation.opcode.reduction() else {
        return match operation.remote.contiguous() {
            _ if operation.opcode.fetches() => Kind::Read,
            Some(place) if !in_window => put_kind(place.offset, len),
            _ => Kind::Write,
        };
    };
    let [op, ty, ..] = how.signature().to_le_bytes();
    let update = match op {
        _ if how.is_no_op() => Update::Nothing,
        op if in_window && how.signature() != how.replacing().signature() => Update::Only(op),
        _ => Update::Any,
    };
    Kind::Accumulate(Elements { size: how.element_size() as u32, ty: Some(ty), update })
}
