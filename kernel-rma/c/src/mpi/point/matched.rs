//! Matched probes. The probe moves its message to a channel of its own, where only the receive that
//! is given the message's handle looks.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicUsize;

use kernel_rma::tagged::raw::{Channel, Pattern};

use super::transfer::{self, Incoming};
use crate::mpi::comm::Comm;
use crate::mpi::datatype::Data;
use crate::mpi::errhandler::Blame;
use crate::mpi::object::{Objects, kind};
use crate::mpi::prelude::*;
use crate::mpi::status::Status;
use crate::mpi::{life, request};
use crate::runtime::polling;

struct Message {
    channel: Channel,
    comm: MPI_Comm,
}

static MESSAGES: Objects<Message, { kind::MESSAGE }> =
    Objects::new("message", MPI_ERR_ARG, MPI_MESSAGE_NULL.0);

/// Has `claim` move a message to a new channel, and gives its handle and status if it has.
fn probe(
    (source, tag, comm): (c_int, c_int, MPI_Comm),
    claim: impl FnOnce(Pattern, Channel) -> Result<Option<kernel_rma::tagged::Status>>,
) -> Result<Option<(MPI_Message, Status)>> {
    /// Relaxed: it only counts.
    static PROBES: AtomicUsize = AtomicUsize::new(0);
    let Some(pattern) = Comm::get(comm)?.pattern(source, tag)? else {
        return Ok(Some((MPI_MESSAGE_NO_PROC, Status::FROM_NOBODY)));
    };
    // These count down from the top, and the communicators' channels count up.
    let channel = Channel::new(!(PROBES.fetch_add(1, Relaxed) as u64));
    // The handle comes first, so that no message is lost if there is no room for it.
    let handle = MESSAGES.insert(Message { channel, comm })?;
    let found = claim(pattern, channel);
    if !matches!(found, Ok(Some(_))) {
        MESSAGES.remove(handle)?;
    }
    Ok(found?.map(|found| (MPI_Message(handle), Status::of(found, u64::MAX))))
}

/// Frees the handle if `data` is good, and gives the receive and whose handler hears of its errors.
fn take(message: Out<MPI_Message>, data: Result<Data>) -> Result<(Incoming, Blame)> {
    let handle = message.get();
    let (pattern, blame) = if handle == MPI_MESSAGE_NO_PROC {
        (None, Blame::NOBODY)
    } else {
        let Message { channel, comm } = **MESSAGES.get(handle.0)?;
        (Some(Pattern::new(channel, None, None)), comm.into())
    };
    let data = data.map_err(|error| error.blaming(blame))?;
    pattern.map(|_| MESSAGES.remove(handle.0)).transpose()?;
    message.set(MPI_MESSAGE_NULL);
    Ok(((data, pattern), blame))
}

calls! {
    fn MPI_Mprobe(
        source: c_int, tag: c_int, comm: MPI_Comm, message: Out<MPI_Message>,
        status: Array<MPI_Status>,
    ) on comm {
        let messages = life::world()?.messages();
        let claim = |pattern, channel| Ok(Some(messages.claim(pattern, channel)?));
        if let Some((handle, found)) = probe((source, tag, comm), claim)? {
            message.set(handle);
            found.write(status.wanted(0));
        }
    }
    fn MPI_Improbe(
        source: c_int, tag: c_int, comm: MPI_Comm, flag: Out<c_int>, message: Out<MPI_Message>,
        status: Array<MPI_Status>,
    ) on comm {
        let world = life::world()?;
        let found = probe((source, tag, comm), |pattern, channel| {
            let mut found = None;
            polling::test(world, || {
                found = world.messages().try_claim(pattern, channel);
                found.is_some()
            });
            Ok(found)
        })?;
        flag.set(found.is_some().into());
        message.set(found.map_or(MPI_MESSAGE_NULL, |(handle, _)| handle));
        found.inspect(|(_, found)| found.write(status.wanted(0)));
    }
    fn MPI_Mrecv | MPI_Mrecv_c (
        buf: Target, count: Count, datatype: MPI_Datatype, message: Out<MPI_Message>,
        status: Array<MPI_Status>,
    ) {
        let (incoming, blame) = take(message, Data::new(buf, count, datatype))?;
        let outcome = transfer::receive(life::world()?.messages(), &incoming);
        outcome.and_then(|outcome| outcome.report(status)).map_err(|error| error.blaming(blame))?;
    }
    fn MPI_Imrecv | MPI_Imrecv_c (
        buf: Target, count: Count, datatype: MPI_Datatype, message: Out<MPI_Message>,
        request: Out<MPI_Request>,
    ) {
        let (incoming, blame) = take(message, Data::new(buf, count, datatype))?;
        request.set(request::start(blame, || transfer::start_receive(incoming))?);
    }
}

conversions!(MPI_Message in MESSAGES; MPI_Message_toint MPI_Message_fromint, MPI_Message_c2f MPI_Message_f2c);
