//! The target's half: carrying out one request.
//!
//! Invariant: runs are served only on the region that they were decoded against, with the form of
//! their own verb, once the region has granted that verb's right.
#![expect(unsafe_code, reason = "serves checked runs on region memory")]

use core::sync::atomic::{Ordering, fence};

use super::Rma;
use super::plan::{clear_padding, compare_and_swap};
use super::request::{Request, Ticket, is_last, wants_reply};
use super::verb::Verb;
use crate::context::Rest;
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::layout::transfer::Side;
use crate::layout::wire::decode::Runs;
use crate::region::{Locked, Target};
use crate::{Error, ErrorKind, Port, Result, Step};

impl Rma {
    pub(super) fn serve<D: Device>(&self, port: &mut Port<D>, packet: &Incoming<'_>) -> Step {
        let request = self.types.with(port, |types, _| Request::read(packet, types));
        let outcome = match request {
            Ok(Some(request)) => self.carry_out(port, packet, &request),
            other => other.map(drop).map_err(Error::kind),
        };
        match outcome {
            Err(ErrorKind::Again) => return Step::Again,
            _ if !wants_reply(packet) => port.answer_part(packet, outcome, is_last(packet)),
            Err(kind) => {
                port.note_refusal(packet.from, kind);
                port.reply(packet.from, Ticket::of(packet).reply(Err(kind)));
            }
            Ok(()) => {}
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
        let mut data = || self.target(node, request.key, |t| access(port, packet, request, t));
        let Verb::PutFlag(flag) = &request.verb else { return data() };
        self.target(node, flag.key, |target| {
            flag.word(target)?;
            if request.end != 0 {
                data()?;
            }
            if is_last(packet) {
                flag.raise(target)?;
                node.wake();
            }
            Ok(())
        })
    }
}

/// Does what `request` asks of `target`, and sends what it fetches. `Again` has done nothing.
fn access<D: Device>(
    port: &mut Port<D>,
    packet: &Incoming<'_>,
    Request { verb, end, runs, .. }: &Request<'_>,
    target: Target<'_>,
) -> Result<(), ErrorKind> {
    let region = target.claim(verb.need(), 0, *end)?.as_ptr();
    let runs = Runs::decode(verb.form(), runs, *end).map_err(Error::kind)?;
    let len = runs.len();
    let one_element = |size| len == size && runs.span().end - runs.span().start <= size as u64;
    if verb.fetches() && len > port.packet_limit()
        || matches!(verb, Verb::CompareSwap(how, _) if !one_element(how.element_size()))
    {
        return Err(ErrorKind::Malformed);
    }
    let lock = match verb.reduction().map(|_| Locked::try_new(target.lock)) {
        Some(None) => {
            port.rest_at_most(Rest::Spin);
            return Err(ErrorKind::Again);
        }
        lock => lock,
    };
    if !verb.fetches() {
        // Release: pairs with the fence of whoever reads the region through `Exposed`.
        fence(Ordering::Release);
        // SAFETY: the module's invariant.
        unsafe {
            match verb.reduction() {
                Some(how) => runs.accumulate(how, region),
                None => runs.put(region),
            }
        }
        return Ok(());
    }
    let sent = port.emit(packet.from, Channel::Reply, len, |old| {
        // SAFETY: the module's invariant. A compare-and-swap is of one element in a row.
        let fetched = unsafe { fetch(verb, &runs, region, &mut old[..len]) };
        drop(lock);
        (Ticket::of(packet).reply(fetched.map(|()| len).map_err(Error::kind)), len)
    });
    sent.map_err(Error::kind)
}

/// # Safety
///
/// The module's invariant holds for a verb that fetches, and `old` is as long as the runs. The runs
/// of a compare-and-swap are one element.
unsafe fn fetch(verb: &Verb, runs: &Runs<'_>, region: *mut u8, old: &mut [u8]) -> Result {
    clear_padding(verb, old);
    // SAFETY: the caller's word.
    unsafe {
        match verb {
            Verb::GetAccumulate(how) => runs.fetch_accumulate(how, region, old)?,
            Verb::CompareSwap(how, expected) => {
                let far = Side::buffer(region.wrapping_add(runs.span().start as usize));
                let sides = [Side::buffer(runs.data().as_ptr()), Side::buffer(old.as_mut_ptr())];
                compare_and_swap(how, far, sides, expected);
            }
            _ => _ = runs.get(region, 0, old),
        }
    }
    Ok(())
}
