//! Asking a member for the size and unit of its memory, or for the attached range that holds an
//! address. A window keeps no table of all members, so it asks when it needs to know.
//!
//! ```text
//! ASK(window, serial, address)  ->
//!                               <-  TELL(serial, key, base, length, unit), or TELL(serial, error)
//! ```

use heapless::Vec;

use super::layer::{Tables, op};
use crate::context::Waits;
use crate::context::service::ServiceId;
use crate::context::wire::{Incoming, Token, put_words};
use crate::hal::{Channel, Device};
use crate::{Endpoint, ErrorKind, Key, Port, Rank, Result, Runtime, Step};

/// How many threads can be asking at once. Others wait.
const QUESTIONS: usize = 4;
/// How many answers a node keeps, for all its windows.
const ANSWERS: usize = 32;

/// A member's memory, or one attached range of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub(super) key: Key,
    /// The address of an attached range, or the offset of a part of a shared window.
    pub(super) base: u64,
    pub(super) len: u64,
    pub(super) unit: u32,
}

/// Which member of which window is asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Query {
    pub(super) window: Key,
    pub(super) node: Rank,
    /// A cached answer is valid while this number stays the same. With `None` it is not cached.
    pub(super) version: Option<u32>,
}

struct Question {
    serial: u32,
    node: Rank,
    answer: Option<Result<Extent, ErrorKind>>,
}

pub(super) struct Lookups {
    questions: Vec<Question, QUESTIONS, u8>,
    serial: u32,
    answers: [Option<(Query, Extent)>; ANSWERS],
    oldest: usize,
}

impl Lookups {
    pub(super) const fn new() -> Self {
        // The serial is just short of the wrap, so that every job soon crosses it.
        Self { questions: Vec::new(), serial: u32::MAX - 1, answers: [None; ANSWERS], oldest: 0 }
    }

    pub(super) fn cached(&self, query: Query, address: Option<u64>) -> Option<Extent> {
        let holds =
            |extent: &Extent| address.is_none_or(|a| a.wrapping_sub(extent.base) < extent.len);
        let mut known = self.answers.iter().flatten();
        known.find(|(about, extent)| *about == query && holds(extent)).map(|known| known.1)
    }

    fn ask<D: Device>(
        &mut self,
        port: &mut Port<D>,
        to: Endpoint,
        window: Key,
        address: u64,
    ) -> Result<u32> {
        if self.questions.is_full() {
            return Err(ErrorKind::Again.at(to.rank));
        }
        let serial = self.serial;
        port.emit(to, Channel::Request, 8, |payload| {
            put_words(payload, [address]);
            (ServiceId::Window.head(op::ASK, 0, Token(serial), window.to_bits()), 8)
        })?;
        self.serial = serial.wrapping_add(1);
        let pushed = self.questions.push(Question { serial, node: to.rank, answer: None });
        debug_assert!(pushed.is_ok());
        Ok(serial)
    }

    /// Takes a `TELL`. One that comes after its question has timed out is dropped.
    pub(super) fn take_answer(&mut self, packet: &Incoming<'_>) {
        let asked =
            |q: &&mut Question| q.serial == packet.head.token.0 && q.node == packet.from.rank;
        if let Some(question) = self.questions.iter_mut().find(asked) {
            question.answer = Some(match packet.head.id {
                0 => packet.words().map(|([key, base, len], _)| Extent {
                    key: Key::from_bits(key),
                    base,
                    len,
                    unit: packet.head.word as u32,
                }),
                code => Err(ErrorKind::from_code(code as u8)),
            });
        }
    }
}

impl<D: Device> Tables<D> {
    fn look_up(&mut self, window: Key, address: u64) -> Result<Extent, ErrorKind> {
        let index = self.find(window)?;
        self.sync_state(index).extent.map_or_else(|| self.directory.find(index, address), Ok)
    }

    /// Answers an `ASK`, once there is room.
    pub(super) fn tell(&mut self, port: &mut Port<D>, packet: &Incoming<'_>) -> Step {
        let head = |code, unit| ServiceId::Window.head(op::TELL, code, packet.head.token, unit);
        let window = Key::from_bits(packet.head.word);
        let sent = match packet.words().and_then(|([address], _)| self.look_up(window, address)) {
            Ok(Extent { key, base, len, unit }) => {
                port.emit(packet.from, Channel::Reply, 24, |payload| {
                    put_words(payload, [key.to_bits(), base, len]);
                    (head(0, unit.into()), 24)
                })
            }
            Err(kind) => port.signal(packet.from, Channel::Reply, head(kind as u16, 0)),
        };
        if sent.is_ok() { Step::Done } else { Step::Again }
    }
}

impl<D: Device> Runtime<D> {
    /// A member's memory, or with an `address` the attached range that holds it.
    pub(super) fn look_up_extent(&self, query: Query, address: Option<u64>) -> Result<Extent> {
        let (tables, Query { window, node, .. }) = (&self.windows().tables, query);
        let mut asked = None;
        let outcome = self.context().retry_in("a window's first access", |port| {
            tables.with(port, |tables, port| {
                if port.node().is_lost(node) {
                    return Ok(Err(ErrorKind::Unreachable));
                }
                let Some(serial) = asked else {
                    if node == port.endpoint().rank {
                        return Ok(tables.look_up(window, address.unwrap_or(0)));
                    }
                    if let Some(extent) = tables.lookups.cached(query, address) {
                        return Ok(Ok(extent));
                    }
                    let to = node.context(port.endpoint().context);
                    port.check(to)?;
                    asked = Some(tables.lookups.ask(port, to, window, address.unwrap_or(0))?);
                    return Err(ErrorKind::Again.at(node));
                };
                let question = tables.lookups.questions.iter().find(|q| q.serial == serial);
                question.and_then(|question| question.answer).ok_or(ErrorKind::Again.at(node))
            })
        });
        if let Some(serial) = asked {
            self.with_tables(|Tables { lookups, .. }, port| {
                lookups.questions.retain(|question| question.serial != serial);
                // Another thread may be waiting for the entry.
                port.mark_ready(ServiceId::Window);
                if let (Ok(Ok(extent)), Some(_)) = (outcome, query.version) {
                    lookups.answers[lookups.oldest] = Some((query, extent));
                    lookups.oldest = (lookups.oldest + 1) % ANSWERS;
                }
            });
        }
        outcome?.map_err(|kind| kind.at(node))
    }
}
