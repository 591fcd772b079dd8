//! The target's side of remote calls. It serves one at a time, and the others wait in the ring.

use super::wire::{self, Stream};
use super::{Lengths, Procedure, Request};
use crate::context::wire::{Incoming, Token};
use crate::growable::Growable;
use crate::hal::{Channel, Device};
use crate::{Allocator, Arena, Endpoint, ErrorKind, Port, Result};

type Entry<D> = Option<&'static mut dyn Procedure<D>>;

#[derive(Clone, Copy)]
enum Stage {
    Receiving(Stream),
    Replying(Stream),
    Failing(ErrorKind),
}

#[derive(Clone, Copy)]
struct ActiveCall {
    from: Endpoint,
    token: Token,
    id: u16,
    request: Request,
    stage: Stage,
}

pub(super) struct Server<D: Device> {
    procedures: Growable<Entry<D>>,
    call: Option<ActiveCall>,
}

impl<D: Device> Server<D> {
    pub(super) fn new(procedures: usize, arena: &mut Arena) -> Result<Self> {
        Ok(Self { procedures: Growable::new(arena, procedures, |_| None)?, call: None })
    }

    /// The answer is `Again` while the old procedure serves a call.
    pub(super) fn replace(
        &mut self,
        id: u16,
        procedure: &mut Entry<D>,
        allocator: Option<Allocator>,
    ) -> Result {
        while allocator.is_some() && self.procedures.len() <= usize::from(id) {
            self.procedures.grow(allocator, ErrorKind::OutOfMemory, |_| None)?;
        }
        let entry = self.procedures.get_mut(usize::from(id)).ok_or(ErrorKind::NoSuchProcedure)?;
        if let Some(call) = self.call.filter(|call| call.id == id) {
            return Err(ErrorKind::Again.at(call.from.rank));
        }
        core::mem::swap(entry, procedure);
        Ok(())
    }

    pub(super) fn is_busy(&self) -> bool {
        self.call.is_some()
    }

    /// Drops the call of a lost node, which would hold up all others, and counts it.
    pub(super) fn end_lost(&mut self, port: &Port<D>) -> usize {
        self.call.take_if(|call| port.node().is_lost(call.from.rank)).is_some().into()
    }

    /// Takes a `CALL`, while it is not busy.
    pub(super) fn open(&mut self, port: &mut Port<D>, packet: &Incoming<'_>) {
        let Incoming { from, head, .. } = *packet;
        let opened = packet.words().and_then(|([room], piece)| {
            let (sent, room) = (Lengths::decode(head.word)?, Lengths::decode(room)?);
            let request = Request { origin: from.rank, sent, room };
            let stage = Stage::Receiving(Stream::new(sent));
            self.receive(
                port,
                ActiveCall { from, token: head.token, id: head.id, request, stage },
                piece,
            )
        });
        match opened {
            Ok(Stage::Receiving(_)) => port.reply(from, wire::head(wire::GO, head.token, 0)),
            Ok(_) => {}
            Err(kind) => {
                port.note_refusal(from, kind);
                port.reply(from, wire::head(wire::FAIL, head.token, kind as u64));
            }
        }
    }

    /// Takes a `REQUEST` or a `CANCEL`.
    pub(super) fn resume(&mut self, port: &mut Port<D>, packet: &Incoming<'_>) {
        let expected = |call: &ActiveCall| {
            (call.from, call.token) == (packet.from, packet.head.token)
                && matches!(call.stage, Stage::Receiving(_))
        };
        let Some(call) = self.call.filter(expected) else {
            return port.note_refusal(packet.from, ErrorKind::Malformed);
        };
        let outcome = match packet.head.small {
            wire::CANCEL => Err(ErrorKind::Abandoned),
            _ => self.receive(port, call, packet.payload),
        };
        if let Err(kind) = outcome {
            self.call = Some(ActiveCall { stage: Stage::Failing(kind), ..call });
        }
    }

    /// Stores a piece of a request, and runs the procedure after the last.
    fn receive(
        &mut self,
        port: &mut Port<D>,
        call: ActiveCall,
        piece: &[u8],
    ) -> Result<Stage, ErrorKind> {
        let mut stream = match call.stage {
            Stage::Receiving(stream) if piece.len() <= stream.left() => stream,
            _ => return Err(ErrorKind::Malformed),
        };
        let [header, data, ..] = self.parts(call)?;
        for (part, (place, bytes)) in [header, data].into_iter().zip(stream.take(piece.len())) {
            part[place].copy_from_slice(&piece[bytes]);
        }
        let stage = match stream.left() {
            0 => match self.procedure(call.id)?.run(port, call.request) {
                Ok(reply) if reply.fits(call.request.room) => Stage::Replying(Stream::new(reply)),
                Ok(_) => Stage::Failing(ErrorKind::Truncated),
                // The caller must not take it for its own back-pressure.
                Err(error) if error.is_again() => Stage::Failing(ErrorKind::Busy),
                Err(error) => Stage::Failing(error.kind()),
            },
            _ => Stage::Receiving(stream),
        };
        note!(port.tell_checker(kernel_rma_check::event::Event::Handled(call.from.rank.0)));
        self.call = Some(ActiveCall { stage, ..call });
        Ok(stage)
    }

    pub(super) fn has_output(&self) -> bool {
        self.call.is_some_and(|call| !matches!(call.stage, Stage::Receiving(_)))
    }

    /// Sends the next packet of a reply, and says whether it did.
    pub(super) fn send(&mut self, port: &mut Port<D>) -> bool {
        let Some(call @ ActiveCall { from, token, .. }) = self.call else { return false };
        let next = match call.stage {
            Stage::Receiving(_) => return false,
            Stage::Failing(kind) => {
                let fail = wire::head(wire::FAIL, token, kind as u64);
                port.signal(from, Channel::Reply, fail).map(|()| None)
            }
            Stage::Replying(mut stream) => match self.parts(call) {
                Err(kind) => Ok(Some(Stage::Failing(kind))),
                Ok([.., header, data]) => {
                    let len = stream.left().min(port.packet_limit());
                    let sent = port.emit(from, Channel::Reply, len, |piece| {
                        for (part, (place, bytes)) in [header, data].iter().zip(stream.take(len)) {
                            piece[bytes].copy_from_slice(&part[place]);
                        }
                        (wire::head(wire::REPLY, token, stream.lengths.encode()), len)
                    });
                    sent.map(|()| (stream.left() > 0).then_some(Stage::Replying(stream)))
                }
            },
        };
        next.map(|next| self.call = next.map(|stage| ActiveCall { stage, ..call })).is_ok()
    }

    fn procedure(&mut self, id: u16) -> Result<&mut dyn Procedure<D>, ErrorKind> {
        match self.procedures.get_mut(usize::from(id)) {
            Some(Some(procedure)) => Ok(&mut **procedure),
            _ => Err(ErrorKind::NoSuchProcedure),
        }
    }

    fn parts(
        &mut self,
        ActiveCall { id, request, .. }: ActiveCall,
    ) -> Result<[&mut [u8]; 4], ErrorKind> {
        request.parts(self.procedure(id)?.workspace(request.workspace_len()))
    }
}
