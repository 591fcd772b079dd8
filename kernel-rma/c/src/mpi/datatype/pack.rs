//! Packing: the bytes of the type map in their order, with no header.

use super::{Data, Datatype};
use crate::mpi::comm::Comm;
use crate::mpi::error::{narrow, natural};
use crate::mpi::prelude::*;

/// Takes the next `len` bytes of a buffer of packed data, and moves `position` past them.
pub(super) fn take<T: Number>(
    buffer: Address,
    size: T,
    position: Out<T>,
    len: usize,
) -> Result<Data> {
    let (size, start) = (natural(size, "the packed buffer's size")?, position.get().wide());
    require!(start >= 0, MPI_ERR_ARG, "position is negative: {start}");
    let end = start.cast_unsigned() + len as u64;
    require!(end <= size, MPI_ERR_TRUNCATE, "{len} bytes from {start} are not within {size}");
    require!(len == 0 || buffer != Address::NULL, MPI_ERR_BUFFER, "the packed buffer is null");
    position.set(narrow(end.cast_signed())?);
    Ok(Data::block(buffer.offset(start), len))
}

calls! {
    fn MPI_Pack | MPI_Pack_c (
        inbuf: Source, incount: Count, datatype: MPI_Datatype, outbuf: Target, outsize: Count,
        position: Out<Count>, comm: MPI_Comm,
    ) on comm {
        Comm::get(comm)?;
        let data = Data::new(inbuf, incount, datatype)?;
        take(outbuf, outsize, position, data.len())?.copy_from(&data);
    }
    fn MPI_Unpack | MPI_Unpack_c (
        inbuf: Source, insize: Count, position: Out<Count>, outbuf: Target, outcount: Count,
        datatype: MPI_Datatype, comm: MPI_Comm,
    ) on comm {
        Comm::get(comm)?;
        let data = Data::new(outbuf, outcount, datatype)?;
        data.copy_from(&take(inbuf, insize, position, data.len())?);
    }
    fn MPI_Pack_size | MPI_Pack_size_c (
        incount: Count, datatype: MPI_Datatype, comm: MPI_Comm, size: Out<Count>,
    ) on comm {
        Comm::get(comm)?;
        let bytes = natural(incount, "incount")?.checked_mul(Datatype::get(datatype)?.size());
        size.set_or_undefined(bytes.and_then(|bytes| bytes.try_into().ok()));
    }
}
