//! The collectives' signatures. Each line gives a blocking and a non-blocking call, in both widths.

use super::combine::Combiner;
use super::stage::Partition::{self, Consecutive, Even, One, Own, Typed, Varied};
use super::stage::{Setting, Side, Stage};
use super::{Collective, Kind};
use crate::mpi::prelude::*;

macro_rules! collectives {
    ($(
        $run:ident $(| $run_c:ident)?, $start:ident $(| $start_c:ident)?
        ($($parameter:ident: $type:ty),* $(,)?) $collective:block
    )*) => {$(
        calls! {
            fn $run $(| $run_c)? ($($parameter: $type,)* comm: MPI_Comm) on comm {
                Collective::run(|| $collective, comm)?;
            }
            fn $start $(| $start_c)? (
                $($parameter: $type,)* comm: MPI_Comm, request: Out<MPI_Request>,
            ) on comm {
                request.set(Collective::start($collective, comm)?);
            }
        }
    )*};
}

type Arguments = (Address, Partition, MPI_Datatype);

#[inline(always)]
fn moving(kind: Kind, send: Arguments, receive: Arguments) -> Collective {
    let side = |(address, partition, datatype)| Side { address, partition, datatype };
    Collective { kind, send: side(send), receive: side(receive), op: None }
}

#[inline(always)]
fn reducing(
    kind: Kind,
    buffers: [Address; 2],
    partitions: [Partition; 2],
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Collective {
    Collective {
        op: Some(op),
        ..moving(kind, (buffers[0], partitions[0], datatype), (buffers[1], partitions[1], datatype))
    }
}

collectives! {
    MPI_Barrier, MPI_Ibarrier () {
        let nothing = (Address::NULL, One(0), MPI_DATATYPE_NULL);
        moving(Kind::Barrier, nothing, nothing)
    }
    MPI_Bcast | MPI_Bcast_c, MPI_Ibcast | MPI_Ibcast_c (
        buffer: Target, count: Count, datatype: MPI_Datatype, root: c_int,
    ) {
        let both = (buffer, One(count.wide()), datatype);
        moving(Kind::Broadcast(root), both, both)
    }
    MPI_Gather | MPI_Gather_c, MPI_Igather | MPI_Igather_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype, root: c_int,
    ) {
        let send = (sendbuf, One(sendcount.wide()), sendtype);
        moving(Kind::Gather(root), send, (recvbuf, Even(recvcount.wide()), recvtype))
    }
    MPI_Gatherv | MPI_Gatherv_c, MPI_Igatherv | MPI_Igatherv_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcounts: In<Count>, displs: In<Displacement>, recvtype: MPI_Datatype, root: c_int,
    ) {
        let receive = (recvbuf, Varied(recvcounts.into(), displs.into()), recvtype);
        moving(Kind::Gather(root), (sendbuf, One(sendcount.wide()), sendtype), receive)
    }
    MPI_Scatter | MPI_Scatter_c, MPI_Iscatter | MPI_Iscatter_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype, root: c_int,
    ) {
        let send = (sendbuf, Even(sendcount.wide()), sendtype);
        moving(Kind::Scatter(root), send, (recvbuf, One(recvcount.wide()), recvtype))
    }
    MPI_Scatterv | MPI_Scatterv_c, MPI_Iscatterv | MPI_Iscatterv_c (
        sendbuf: Source, sendcounts: In<Count>, displs: In<Displacement>, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype, root: c_int,
    ) {
        let send = (sendbuf, Varied(sendcounts.into(), displs.into()), sendtype);
        moving(Kind::Scatter(root), send, (recvbuf, One(recvcount.wide()), recvtype))
    }
    MPI_Allgather | MPI_Allgather_c, MPI_Iallgather | MPI_Iallgather_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype,
    ) {
        let send = (sendbuf, One(sendcount.wide()), sendtype);
        moving(Kind::Allgather, send, (recvbuf, Even(recvcount.wide()), recvtype))
    }
    MPI_Allgatherv | MPI_Allgatherv_c, MPI_Iallgatherv | MPI_Iallgatherv_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcounts: In<Count>, displs: In<Displacement>, recvtype: MPI_Datatype,
    ) {
        let receive = (recvbuf, Varied(recvcounts.into(), displs.into()), recvtype);
        moving(Kind::Allgather, (sendbuf, One(sendcount.wide()), sendtype), receive)
    }
    MPI_Alltoall | MPI_Alltoall_c, MPI_Ialltoall | MPI_Ialltoall_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype,
    ) {
        let send = (sendbuf, Even(sendcount.wide()), sendtype);
        moving(Kind::Alltoall, send, (recvbuf, Even(recvcount.wide()), recvtype))
    }
    MPI_Alltoallv | MPI_Alltoallv_c, MPI_Ialltoallv | MPI_Ialltoallv_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<Displacement>, sendtype: MPI_Datatype,
        recvbuf: Target, recvcounts: In<Count>, rdispls: In<Displacement>, recvtype: MPI_Datatype,
    ) {
        let send = (sendbuf, Varied(sendcounts.into(), sdispls.into()), sendtype);
        moving(Kind::Alltoall, send, (recvbuf, Varied(recvcounts.into(), rdispls.into()), recvtype))
    }
    MPI_Alltoallw | MPI_Alltoallw_c, MPI_Ialltoallw | MPI_Ialltoallw_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<Displacement>,
        sendtypes: In<MPI_Datatype>, recvbuf: Target, recvcounts: In<Count>,
        rdispls: In<Displacement>, recvtypes: In<MPI_Datatype>,
    ) {
        let sent = Typed(sendcounts.into(), sdispls.into(), sendtypes);
        let received = Typed(recvcounts.into(), rdispls.into(), recvtypes);
        let none = MPI_DATATYPE_NULL;
        moving(Kind::Alltoall, (sendbuf, sent, none), (recvbuf, received, none))
    }
    MPI_Reduce | MPI_Reduce_c, MPI_Ireduce | MPI_Ireduce_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
        root: c_int,
    ) {
        reducing(Kind::Reduce(root), [sendbuf, recvbuf], [One(count.wide()); 2], datatype, op)
    }
    MPI_Allreduce | MPI_Allreduce_c, MPI_Iallreduce | MPI_Iallreduce_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
    ) {
        reducing(Kind::Allreduce, [sendbuf, recvbuf], [One(count.wide()); 2], datatype, op)
    }
    MPI_Scan | MPI_Scan_c, MPI_Iscan | MPI_Iscan_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
    ) {
        reducing(Kind::Scan, [sendbuf, recvbuf], [One(count.wide()); 2], datatype, op)
    }
    MPI_Exscan | MPI_Exscan_c, MPI_Iexscan | MPI_Iexscan_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
    ) {
        reducing(Kind::ExclusiveScan, [sendbuf, recvbuf], [One(count.wide()); 2], datatype, op)
    }
    MPI_Reduce_scatter | MPI_Reduce_scatter_c, MPI_Ireduce_scatter | MPI_Ireduce_scatter_c (
        sendbuf: Source, recvbuf: Target, recvcounts: In<Count>, datatype: MPI_Datatype, op: MPI_Op,
    ) {
        let partitions = [Consecutive(recvcounts.into()), Own(recvcounts.into())];
        reducing(Kind::ReduceScatter, [sendbuf, recvbuf], partitions, datatype, op)
    }
    MPI_Reduce_scatter_block | MPI_Reduce_scatter_block_c,
    MPI_Ireduce_scatter_block | MPI_Ireduce_scatter_block_c (
        sendbuf: Source, recvbuf: Target, recvcount: Count, datatype: MPI_Datatype, op: MPI_Op,
    ) {
        let partitions = [Even(recvcount.wide()), One(recvcount.wide())];
        reducing(Kind::ReduceScatter, [sendbuf, recvbuf], partitions, datatype, op)
    }
}

fn reduce_local(buffers: [Address; 2], count: i64, datatype: MPI_Datatype, op: MPI_Op) -> Result {
    let how = Combiner::new(op, datatype)?;
    let setting = Setting { ranks: 1, rank: 0, padded: how.padded, apart: false };
    let stage = |address| Stage::new(&Side { address, partition: One(count), datatype }, setting);
    let (source, target) = (stage(buffers[0])?.loaded(), stage(buffers[1])?.loaded());
    require!(!source.overlaps(&target), MPI_ERR_BUFFER, "the two buffers overlap");
    note!(crate::mpi::race::touch(&source.bytes, &target.bytes));
    how.apply(&target.bytes, &source.bytes)?;
    target.store();
    Ok(())
}

calls! {
    fn MPI_Reduce_local | MPI_Reduce_local_c (
        inbuf: Source, inoutbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
    ) {
        reduce_local([inbuf, inoutbuf], count.wide(), datatype, op)?;
    }
}
