//! Neighbourhood collectives: a receive for each edge that comes in, and a send for each that goes out.
//!
//! The ranks start them in one order, and messages keep theirs, so several can be under way.

use kernel_rma::tagged::raw::{Envelope, Mode, Pattern};

use super::stage::Partition::{self, Even, One, Typed, Varied};
use crate::mpi::comm::{Comm, Neighbour};
use crate::mpi::datatype::{Data, Datatype};
use crate::mpi::point::{start_receive, start_send};
use crate::mpi::prelude::*;
use crate::mpi::request;
use crate::mpi::store::collect;

/// Keeps these tags apart from the others of [`Comm::own_channel`].
const FIRST_TAG: u32 = 1 << 31;

type Side = (Address, Partition, MPI_Datatype);

/// The memory for each of `len` neighbours.
fn blocks((address, partition, datatype): Side, len: usize) -> Result<Vec<Data>> {
    require!(address != Address::IN_PLACE, MPI_ERR_BUFFER, "this buffer cannot be MPI_IN_PLACE");
    let ranks = len as c_int;
    let in_extents = |at: i64, count| match count {
        0 => Ok(Data::EMPTY),
        _ => {
            // A displacement would hide a null buffer.
            Data::new(address, count, datatype)?;
            let bytes = at.wrapping_mul(Datatype::get(datatype)?.extent());
            Data::new(address.offset(bytes), count, datatype)
        }
    };
    match partition {
        One(count) => collect((0..len).map(|_| in_extents(0, count))),
        Even(count) => collect((0..len).map(|at| in_extents(count.wrapping_mul(at as i64), count))),
        Varied(counts, displacements) => {
            let places = displacements.read(ranks, "displacements")?.into_iter();
            collect(places.zip(counts.read(ranks, "counts")?).map(|(at, n)| in_extents(at, n)))
        }
        Typed(counts, displacements, datatypes) => {
            let places = displacements.read(ranks, "displacements")?.into_iter();
            let blocks =
                places.zip(counts.read(ranks, "counts")?).zip(datatypes.slice(ranks, "datatypes")?);
            collect(
                blocks
                    .map(|((at, count), &datatype)| Data::new(address.offset(at), count, datatype)),
            )
        }
        _ => unreachable!("no neighbourhood collective has such a buffer"),
    }
}

fn start(handle: MPI_Comm, [sent, received]: [Side; 2]) -> Result<MPI_Request> {
    let comm = Comm::get(handle)?;
    let (channel, own) = (comm.own_channel(), comm.team.world().rank());
    let [sources, destinations] = comm.neighbours()?;
    let (sent, received) = (blocks(sent, destinations.len())?, blocks(received, sources.len())?);
    // `MPI_PROC_NULL` has no node.
    let end = |Neighbour { rank, edge }| Some((comm.peers.node(rank).ok()?, FIRST_TAG + edge));
    let receives = received.into_iter().zip(sources).map(|(data, source)| {
        let pattern = |(node, tag)| Pattern::new(channel, Some(node), Some(tag)).awaiting(node);
        start_receive((data, end(source).map(pattern)))
    });
    let sends = sent.into_iter().zip(destinations).map(|(data, destination)| {
        let route = end(destination).map(|(node, tag)| (node, Envelope::new(channel, own, tag)));
        start_send((data, route), Mode::Standard, None)
    });
    request::start(handle, || request::together(receives.chain(sends)))
}

/// Each entry gives a blocking and a non-blocking call, in both widths.
macro_rules! neighbourhood {
    ($(
        $run:ident $run_c:ident $start:ident $start_c:ident
        ($($parameter:ident: $type:ty),* $(,)?) $sides:block
    )*) => {$(
        calls! {
            fn $run | $run_c ($($parameter: $type,)* comm: MPI_Comm) on comm {
                request::wait(start(comm, $sides)?)?.error.map_or(Ok(()), Err)?;
            }
            fn $start | $start_c (
                $($parameter: $type,)* comm: MPI_Comm, request: Out<MPI_Request>,
            ) on comm {
                request.set(start(comm, $sides)?);
            }
        }
    )*};
}

neighbourhood! {
    MPI_Neighbor_allgather MPI_Neighbor_allgather_c
    MPI_Ineighbor_allgather MPI_Ineighbor_allgather_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype,
    ) {
        [(sendbuf, One(sendcount.wide()), sendtype), (recvbuf, Even(recvcount.wide()), recvtype)]
    }
    MPI_Neighbor_allgatherv MPI_Neighbor_allgatherv_c
    MPI_Ineighbor_allgatherv MPI_Ineighbor_allgatherv_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcounts: In<Count>, displs: In<Displacement>, recvtype: MPI_Datatype,
    ) {
        let received = (recvbuf, Varied(recvcounts.into(), displs.into()), recvtype);
        [(sendbuf, One(sendcount.wide()), sendtype), received]
    }
    MPI_Neighbor_alltoall MPI_Neighbor_alltoall_c
    MPI_Ineighbor_alltoall MPI_Ineighbor_alltoall_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype,
    ) {
        [(sendbuf, Even(sendcount.wide()), sendtype), (recvbuf, Even(recvcount.wide()), recvtype)]
    }
    MPI_Neighbor_alltoallv MPI_Neighbor_alltoallv_c
    MPI_Ineighbor_alltoallv MPI_Ineighbor_alltoallv_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<Displacement>, sendtype: MPI_Datatype,
        recvbuf: Target, recvcounts: In<Count>, rdispls: In<Displacement>, recvtype: MPI_Datatype,
    ) {
        let sent = (sendbuf, Varied(sendcounts.into(), sdispls.into()), sendtype);
        [sent, (recvbuf, Varied(recvcounts.into(), rdispls.into()), recvtype)]
    }
    MPI_Neighbor_alltoallw MPI_Neighbor_alltoallw_c
    MPI_Ineighbor_alltoallw MPI_Ineighbor_alltoallw_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<MPI_Aint>, sendtypes: In<MPI_Datatype>,
        recvbuf: Target, recvcounts: In<Count>, rdispls: In<MPI_Aint>, recvtypes: In<MPI_Datatype>,
    ) {
        let sent = (sendbuf, Typed(sendcounts.into(), sdispls.into(), sendtypes), MPI_DATATYPE_NULL);
        [sent, (recvbuf, Typed(recvcounts.into(), rdispls.into(), recvtypes), MPI_DATATYPE_NULL)]
    }
}
