//! The signatures of the calls that are not supported.
#![allow(unused_variables, reason = "no argument is read but the communicator")]

use super::refusal;
use crate::mpi::prelude::*;

/// `char **[]`
type WordLists = Address;
type MPI_File_errhandler_function = Address;
type MPI_Session_errhandler_function = Address;
type MPI_Datarep_conversion_function = Address;
type MPI_Datarep_conversion_function_c = Address;
type MPI_Datarep_extent_function = Address;

unsupported! {
    "files";
    MPI_File_call_errhandler(fh: MPI_File, errorcode: c_int);
    MPI_File_close(fh: Out<MPI_File>);
    MPI_File_create_errhandler(
        function: MPI_File_errhandler_function, errhandler: Out<MPI_Errhandler>,
    );
    MPI_File_delete(filename: In<c_char>, info: MPI_Info);
    MPI_File_get_amode(fh: MPI_File, amode: Out<c_int>);
    MPI_File_get_atomicity(fh: MPI_File, flag: Out<c_int>);
    MPI_File_get_byte_offset(fh: MPI_File, offset: MPI_Offset, disp: Out<MPI_Offset>);
    MPI_File_get_errhandler(file: MPI_File, errhandler: Out<MPI_Errhandler>);
    MPI_File_get_group(fh: MPI_File, group: Out<MPI_Group>);
    MPI_File_get_info(fh: MPI_File, info_used: Out<MPI_Info>);
    MPI_File_get_position(fh: MPI_File, offset: Out<MPI_Offset>);
    MPI_File_get_position_shared(fh: MPI_File, offset: Out<MPI_Offset>);
    MPI_File_get_size(fh: MPI_File, size: Out<MPI_Offset>);
    MPI_File_get_type_extent | MPI_File_get_type_extent_c (
        fh: MPI_File, datatype: MPI_Datatype, extent: Out<Bytes>,
    );
    MPI_File_get_view(
        fh: MPI_File, disp: Out<MPI_Offset>, etype: Out<MPI_Datatype>, filetype: Out<MPI_Datatype>,
        datarep: Array<c_char>,
    );
    MPI_File_iread | MPI_File_iread_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, request: Out<MPI_Request>,
    );
    MPI_File_iread_all | MPI_File_iread_all_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, request: Out<MPI_Request>,
    );
    MPI_File_iread_at | MPI_File_iread_at_c (
        fh: MPI_File, offset: MPI_Offset, buf: Target, count: Count, datatype: MPI_Datatype,
        request: Out<MPI_Request>,
    );
    MPI_File_iread_at_all | MPI_File_iread_at_all_c (
        fh: MPI_File, offset: MPI_Offset, buf: Target, count: Count, datatype: MPI_Datatype,
        request: Out<MPI_Request>,
    );
    MPI_File_iread_shared | MPI_File_iread_shared_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, request: Out<MPI_Request>,
    );
    MPI_File_iwrite | MPI_File_iwrite_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, request: Out<MPI_Request>,
    );
    MPI_File_iwrite_all | MPI_File_iwrite_all_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, request: Out<MPI_Request>,
    );
    MPI_File_iwrite_at | MPI_File_iwrite_at_c (
        fh: MPI_File, offset: MPI_Offset, buf: Source, count: Count, datatype: MPI_Datatype,
        request: Out<MPI_Request>,
    );
    MPI_File_iwrite_at_all | MPI_File_iwrite_at_all_c (
        fh: MPI_File, offset: MPI_Offset, buf: Source, count: Count, datatype: MPI_Datatype,
        request: Out<MPI_Request>,
    );
    MPI_File_iwrite_shared | MPI_File_iwrite_shared_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, request: Out<MPI_Request>,
    );
    MPI_File_open(
        comm: MPI_Comm, filename: In<c_char>, amode: c_int, info: MPI_Info, fh: Out<MPI_File>,
    ) on comm;
    MPI_File_preallocate(fh: MPI_File, size: MPI_Offset);
    MPI_File_read | MPI_File_read_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_read_all | MPI_File_read_all_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_read_all_begin | MPI_File_read_all_begin_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype,
    );
    MPI_File_read_all_end(fh: MPI_File, buf: Target, status: Array<MPI_Status>);
    MPI_File_read_at | MPI_File_read_at_c (
        fh: MPI_File, offset: MPI_Offset, buf: Target, count: Count, datatype: MPI_Datatype,
        status: Array<MPI_Status>,
    );
    MPI_File_read_at_all | MPI_File_read_at_all_c (
        fh: MPI_File, offset: MPI_Offset, buf: Target, count: Count, datatype: MPI_Datatype,
        status: Array<MPI_Status>,
    );
    MPI_File_read_at_all_begin | MPI_File_read_at_all_begin_c (
        fh: MPI_File, offset: MPI_Offset, buf: Target, count: Count, datatype: MPI_Datatype,
    );
    MPI_File_read_at_all_end(fh: MPI_File, buf: Target, status: Array<MPI_Status>);
    MPI_File_read_ordered | MPI_File_read_ordered_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_read_ordered_begin | MPI_File_read_ordered_begin_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype,
    );
    MPI_File_read_ordered_end(fh: MPI_File, buf: Target, status: Array<MPI_Status>);
    MPI_File_read_shared | MPI_File_read_shared_c (
        fh: MPI_File, buf: Target, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_seek(fh: MPI_File, offset: MPI_Offset, whence: c_int);
    MPI_File_seek_shared(fh: MPI_File, offset: MPI_Offset, whence: c_int);
    MPI_File_set_atomicity(fh: MPI_File, flag: c_int);
    MPI_File_set_errhandler(file: MPI_File, errhandler: MPI_Errhandler);
    MPI_File_set_info(fh: MPI_File, info: MPI_Info);
    MPI_File_set_size(fh: MPI_File, size: MPI_Offset);
    MPI_File_set_view(
        fh: MPI_File, disp: MPI_Offset, etype: MPI_Datatype, filetype: MPI_Datatype,
        datarep: In<c_char>, info: MPI_Info,
    );
    MPI_File_sync(fh: MPI_File);
    MPI_File_write | MPI_File_write_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_write_all | MPI_File_write_all_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_write_all_begin | MPI_File_write_all_begin_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype,
    );
    MPI_File_write_all_end(fh: MPI_File, buf: Source, status: Array<MPI_Status>);
    MPI_File_write_at | MPI_File_write_at_c (
        fh: MPI_File, offset: MPI_Offset, buf: Source, count: Count, datatype: MPI_Datatype,
        status: Array<MPI_Status>,
    );
    MPI_File_write_at_all | MPI_File_write_at_all_c (
        fh: MPI_File, offset: MPI_Offset, buf: Source, count: Count, datatype: MPI_Datatype,
        status: Array<MPI_Status>,
    );
    MPI_File_write_at_all_begin | MPI_File_write_at_all_begin_c (
        fh: MPI_File, offset: MPI_Offset, buf: Source, count: Count, datatype: MPI_Datatype,
    );
    MPI_File_write_at_all_end(fh: MPI_File, buf: Source, status: Array<MPI_Status>);
    MPI_File_write_ordered | MPI_File_write_ordered_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_File_write_ordered_begin | MPI_File_write_ordered_begin_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype,
    );
    MPI_File_write_ordered_end(fh: MPI_File, buf: Source, status: Array<MPI_Status>);
    MPI_File_write_shared | MPI_File_write_shared_c (
        fh: MPI_File, buf: Source, count: Count, datatype: MPI_Datatype, status: Array<MPI_Status>,
    );
    MPI_Register_datarep(
        datarep: In<c_char>, read_fn: MPI_Datarep_conversion_function,
        write_fn: MPI_Datarep_conversion_function, extent_fn: MPI_Datarep_extent_function,
        extra_state: Target,
    );
    MPI_Register_datarep_c(
        datarep: In<c_char>, read_fn: MPI_Datarep_conversion_function_c,
        write_fn: MPI_Datarep_conversion_function_c, extent_fn: MPI_Datarep_extent_function,
        extra_state: Target,
    );
}

unsupported! {
    "spawning and connecting processes";
    MPI_Close_port(port_name: In<c_char>);
    MPI_Comm_accept(
        port_name: In<c_char>, info: MPI_Info, root: c_int, comm: MPI_Comm, newcomm: Out<MPI_Comm>,
    ) on comm;
    MPI_Comm_connect(
        port_name: In<c_char>, info: MPI_Info, root: c_int, comm: MPI_Comm, newcomm: Out<MPI_Comm>,
    ) on comm;
    MPI_Comm_join(fd: c_int, intercomm: Out<MPI_Comm>);
    MPI_Comm_spawn(
        command: In<c_char>, argv: Words, maxprocs: c_int, info: MPI_Info, root: c_int,
        comm: MPI_Comm, intercomm: Out<MPI_Comm>, errcodes: Array<c_int>,
    ) on comm;
    MPI_Comm_spawn_multiple(
        count: c_int, commands: Words, argv: WordLists, maxprocs: In<c_int>, info: In<MPI_Info>,
        root: c_int, comm: MPI_Comm, intercomm: Out<MPI_Comm>, errcodes: Array<c_int>,
    ) on comm;
    MPI_Lookup_name(service_name: In<c_char>, info: MPI_Info, port_name: Array<c_char>);
    MPI_Open_port(info: MPI_Info, port_name: Array<c_char>);
    MPI_Publish_name(service_name: In<c_char>, info: MPI_Info, port_name: In<c_char>);
    MPI_Unpublish_name(service_name: In<c_char>, info: MPI_Info, port_name: In<c_char>);
}

unsupported! {
    "sessions";
    MPI_Group_from_session_pset(
        session: MPI_Session, pset_name: In<c_char>, newgroup: Out<MPI_Group>,
    );
    MPI_Session_attach_buffer | MPI_Session_attach_buffer_c (
        session: MPI_Session, buffer: Target, size: Count,
    );
    MPI_Session_call_errhandler(session: MPI_Session, errorcode: c_int);
    MPI_Session_create_errhandler(
        function: MPI_Session_errhandler_function, errhandler: Out<MPI_Errhandler>,
    );
    MPI_Session_detach_buffer | MPI_Session_detach_buffer_c (
        session: MPI_Session, buffer_addr: Target, size: Out<Count>,
    );
    MPI_Session_finalize(session: Out<MPI_Session>);
    MPI_Session_flush_buffer(session: MPI_Session);
    MPI_Session_get_errhandler(session: MPI_Session, errhandler: Out<MPI_Errhandler>);
    MPI_Session_get_info(session: MPI_Session, info_used: Out<MPI_Info>);
    MPI_Session_get_nth_pset(
        session: MPI_Session, info: MPI_Info, n: c_int, pset_len: Out<c_int>,
        pset_name: Array<c_char>,
    );
    MPI_Session_get_num_psets(session: MPI_Session, info: MPI_Info, npset_names: Out<c_int>);
    MPI_Session_get_pset_info(session: MPI_Session, pset_name: In<c_char>, info: Out<MPI_Info>);
    MPI_Session_iflush_buffer(session: MPI_Session, request: Out<MPI_Request>);
    MPI_Session_set_errhandler(session: MPI_Session, errhandler: MPI_Errhandler);
}

unsupported! {
    "partitioned communication";
    MPI_Parrived(request: MPI_Request, partition: c_int, flag: Out<c_int>);
    MPI_Pready(partition: c_int, request: MPI_Request);
    MPI_Pready_list(length: c_int, partitions: In<c_int>, request: MPI_Request);
    MPI_Pready_range(partition_low: c_int, partition_high: c_int, request: MPI_Request);
    MPI_Precv_init | MPI_Precv_init_c (
        buf: Target, partitions: c_int, count: Count, datatype: MPI_Datatype, dest: c_int,
        tag: c_int, comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Psend_init | MPI_Psend_init_c (
        buf: Source, partitions: c_int, count: Count, datatype: MPI_Datatype, dest: c_int,
        tag: c_int, comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
}

unsupported! {
    "persistent collectives";
    MPI_Allgather_init | MPI_Allgather_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcount: Count, recvtype: MPI_Datatype, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Allgatherv_init | MPI_Allgatherv_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcounts: In<Count>, displs: In<Displacement>, recvtype: MPI_Datatype, comm: MPI_Comm,
        info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Allreduce_init | MPI_Allreduce_init_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Alltoall_init | MPI_Alltoall_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcount: Count, recvtype: MPI_Datatype, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Alltoallv_init | MPI_Alltoallv_init_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<Displacement>, sendtype: MPI_Datatype,
        recvbuf: Target, recvcounts: In<Count>, rdispls: In<Displacement>, recvtype: MPI_Datatype,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Alltoallw_init | MPI_Alltoallw_init_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<Displacement>,
        sendtypes: In<MPI_Datatype>, recvbuf: Target, recvcounts: In<Count>,
        rdispls: In<Displacement>, recvtypes: In<MPI_Datatype>, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Barrier_init(comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>) on comm;
    MPI_Bcast_init | MPI_Bcast_init_c (
        buffer: Target, count: Count, datatype: MPI_Datatype, root: c_int, comm: MPI_Comm,
        info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Exscan_init | MPI_Exscan_init_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Gather_init | MPI_Gather_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcount: Count, recvtype: MPI_Datatype, root: c_int, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Gatherv_init | MPI_Gatherv_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcounts: In<Count>, displs: In<Displacement>, recvtype: MPI_Datatype, root: c_int,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Neighbor_allgather_init | MPI_Neighbor_allgather_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcount: Count, recvtype: MPI_Datatype, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Neighbor_allgatherv_init | MPI_Neighbor_allgatherv_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcounts: In<Count>, displs: In<Displacement>, recvtype: MPI_Datatype, comm: MPI_Comm,
        info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Neighbor_alltoall_init | MPI_Neighbor_alltoall_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcount: Count, recvtype: MPI_Datatype, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Neighbor_alltoallv_init | MPI_Neighbor_alltoallv_init_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<Displacement>, sendtype: MPI_Datatype,
        recvbuf: Target, recvcounts: In<Count>, rdispls: In<Displacement>, recvtype: MPI_Datatype,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Neighbor_alltoallw_init | MPI_Neighbor_alltoallw_init_c (
        sendbuf: Source, sendcounts: In<Count>, sdispls: In<MPI_Aint>, sendtypes: In<MPI_Datatype>,
        recvbuf: Target, recvcounts: In<Count>, rdispls: In<MPI_Aint>, recvtypes: In<MPI_Datatype>,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Reduce_init | MPI_Reduce_init_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
        root: c_int, comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Reduce_scatter_block_init | MPI_Reduce_scatter_block_init_c (
        sendbuf: Source, recvbuf: Target, recvcount: Count, datatype: MPI_Datatype, op: MPI_Op,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Reduce_scatter_init | MPI_Reduce_scatter_init_c (
        sendbuf: Source, recvbuf: Target, recvcounts: In<Count>, datatype: MPI_Datatype, op: MPI_Op,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Scan_init | MPI_Scan_init_c (
        sendbuf: Source, recvbuf: Target, count: Count, datatype: MPI_Datatype, op: MPI_Op,
        comm: MPI_Comm, info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
    MPI_Scatter_init | MPI_Scatter_init_c (
        sendbuf: Source, sendcount: Count, sendtype: MPI_Datatype, recvbuf: Target,
        recvcount: Count, recvtype: MPI_Datatype, root: c_int, comm: MPI_Comm, info: MPI_Info,
        request: Out<MPI_Request>,
    ) on comm;
    MPI_Scatterv_init | MPI_Scatterv_init_c (
        sendbuf: Source, sendcounts: In<Count>, displs: In<Displacement>, sendtype: MPI_Datatype,
        recvbuf: Target, recvcount: Count, recvtype: MPI_Datatype, root: c_int, comm: MPI_Comm,
        info: MPI_Info, request: Out<MPI_Request>,
    ) on comm;
}
