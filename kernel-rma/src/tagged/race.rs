//! Tells the race checker of tagged messages.

pub(super) use kernel_rma_check::event::Delivery;
use kernel_rma_check::event::{Channel, Event, Operation, Token};

use super::envelope::Header;
use super::key::Key;
use super::record::Record;
use crate::Port;
use crate::context::Counters;
use crate::hal::Device;
use crate::region::race::Call;

fn token(record: &Record) -> Token {
    Token::Request(core::ptr::from_ref(record).addr() as u64)
}

fn channel(envelope: Key) -> Channel {
    let (number, is_raw, _, tag) = envelope.parts();
    Channel::Tagged(number, is_raw, tag)
}

/// A record is about to be used again, for an operation on its buffer.
fn start<D: Device>(port: &Port<D>, record: &Record, operation: Operation) {
    port.tell_checker(Event::Forget(token(record)));
    Call::start(port.endpoint().rank, Operation { local: Some(token(record)), ..operation }, None);
}

pub(super) fn send<D: Device>(port: &Port<D>, record: &Record) {
    let (source, to) = (record.buffer.get().bytes(), record.node.get().0);
    start(port, record, Operation { source, receiver: Some(to), ..Operation::default() });
    let reply = record.synchronous.get().then(|| token(record));
    port.tell_checker(Event::Send(to, channel(record.envelope.get().0), reply));
}

pub(super) fn post<D: Device>(port: &Port<D>, record: &Record) {
    start(port, record, Operation { sink: record.buffer.get().bytes(), ..Operation::default() });
}

/// A probe or a receive has found a message.
pub(super) fn find<D: Device>(port: &Port<D>, header: &Header, delivery: Delivery) {
    port.tell_checker(Event::Receive(header.node, channel(header.key), delivery));
}

/// A message now belongs to a receive.
pub(super) fn matched<D: Device>(port: &Port<D>, header: &Header, record: &Record) {
    find(port, header, Delivery::With(token(record)));
}

pub(super) fn cancel<D: Device>(port: &Port<D>, record: &Record) {
    port.tell_checker(Event::Cancel(record.node.get().0, channel(record.envelope.get().0)));
}

/// The program looks at a record, and so knows if it has ended.
pub(super) fn test<D: Device>(port: &Port<D>, record: &Record) {
    if record.outcome().is_some() {
        observe(port, record);
    }
}

/// The program has its buffer back.
pub(super) fn observe<D: Device>(port: &Port<D>, record: &Record) {
    port.tell_checker(Event::Observe(token(record)));
}

/// A record has ended, which the program may learn from these handles.
pub(super) fn end<D: Device>(port: &Port<D>, record: &Record, counters: Counters) {
    for handle in [counters.local, counters.remote].into_iter().filter_map(|it| port.token_of(it)) {
        port.tell_checker(Event::Link(token(record), handle));
    }
}
