//! The target's half: carrying out one request.

use core::sync::atomic::{Ordering, fence};

use super::Rma;
use super::opcode::Opcode;
use super::plan::clear_padding;
use super::request::{Request, RequestId, is_contiguous, is_last, wants_reply};
use crate::context::Rest;
use crate::context::wire::{Head, Incoming, kind};
use crate::hal::{Channel, Device};
use crate::layout::{Input, Layout, Side};
use crate::region::{Locked, Target};
use crate::{Error, ErrorKind, Port, Result, Step};

impl Rma {
    pub(super) fn serve<D: Device>(&self, port: &mut Port<D>, packet: &Incoming<'_>) -> Step {
        let request =
            self.types.with(port, |types, _| Request::read(packet, self.reductions, types));
        let outcome = match &request {
            Ok(Some(request)) => self.carry_out(port, packet, request),
            Ok(None) => Ok(()),
            Err(error) => Err(error.kind()),
        };
        match outcome {
            Err(ErrorKind::Again) => return Step::Again,
            // Its reply has gone.
            Ok(()) if matches!(&request, Ok(Some(request)) if request.opcode.fetches()) => {}
            Err(kind) if wants_reply(packet) => {
                port.note_refusal(packet.from, kind);
                port.reply(packet.from, RequestId::of(packet).reply(Err(kind)));
            }
            _ => port.answer_part(packet, outcome, is_last(packet)),
        }
        Step::Done
    }

    fn carry_out<D: Device>(
        &self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
        request: &Request<'_>,
    ) -> Result<(), ErrorKind> {
        let node = port.node();
        let flag = match &request.opcode {
            Opcode::PutFlag(flag) => Some((flag, self.pin(node, flag.key)?)),
            _ => None,
        };
        let flag = flag.as_ref().map(|(flag, region)| (flag, region.target(node)));
        flag.map(|(flag, target)| flag.word(target)).transpose()?;
        if flag.is_none() || request.end != 0 {
            access(port, packet, request, self.pin(node, request.key)?.target(node))?;
        }
        if let Some((flag, target)) = flag.filter(|_| is_last(packet)) {
            flag.raise(target)?;
            node.wake();
        }
        Ok(())
    }
}

/// Does what `request` asks of `target`, and sends what it fetches. `Again` has done nothing.
fn access<D: Device>(
    port: &mut Port<D>,
    packet: &Incoming<'_>,
    Request { opcode, end, runs, .. }: &Request<'_>,
    target: Target<'_>,
) -> Result<(), ErrorKind> {
    let len = runs.len();
    let one_element = |size| len == size && runs.span().end - runs.span().start <= size as u64;
    if opcode.fetches() && len > port.packet_limit()
        || matches!(opcode, Opcode::CompareSwap(how, _) if !one_element(how.element_size()))
    {
        return Err(ErrorKind::Malformed);
    }
    let region = target.claim(opcode.need(), 0, *end)?;
    let lock = match opcode.reduction().map(|_| Locked::try_new(target.lock)) {
        Some(None) => {
            port.rest_at_most(Rest::Spin);
            return Err(ErrorKind::Again);
        }
        lock => lock,
    };
    if !opcode.fetches() {
        // Release: pairs with the fence of whoever reads the region through `Exposed`.
        fence(Ordering::Release);
        runs.serve(region, opcode.reduction(), None);
        return Ok(());
    }
    let head = match is_contiguous(packet) {
        true => Head::new(kind::DATA, packet.head.token, 0),
        false => RequestId::of(packet).reply(Ok(len)),
    };
    let sent = port.emit(packet.from, Channel::Reply, len, |old| {
        clear_padding(opcode, old);
        if let Opcode::CompareSwap(how, expected) = opcode {
            let element = Side::new(region, runs.span().start, &Layout::ENDLESS, 0);
            Target::compare_swap(
                how,
                element,
                Input::buffer(runs.data()),
                Side::buffer(old),
                expected,
            );
        } else {
            runs.serve(region, opcode.reduction(), Some(old.into()));
        }
        drop(lock);
        (head, len)
    });
    sent.map_err(Error::kind)
}
