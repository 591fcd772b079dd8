//! The arguments that a datatype was made from, and the calls that give them back.

use super::Datatype;
use crate::mpi::error::narrow;
use crate::mpi::prelude::*;
use crate::mpi::store::collect;

pub(super) struct Contents {
    pub(super) combiner: c_int,
    integers: Vec<c_int>,
    addresses: Vec<MPI_Aint>,
    counts: Vec<MPI_Count>,
    pub(super) datatypes: Vec<Arc<Datatype>>,
}

/// An argument is listed with the others of its C type.
pub(super) trait Listed: Number {
    fn list(contents: &mut Contents) -> &mut Vec<Self>;
}

macro_rules! listed {
    ($($type:ty: $list:ident),*) => {$(
        impl Listed for $type {
            fn list(contents: &mut Contents) -> &mut Vec<Self> {
                &mut contents.$list
            }
        }
    )*};
}

listed!(c_int: integers, MPI_Aint: addresses, MPI_Count: counts);

impl Contents {
    pub(super) fn new(combiner: c_int) -> Self {
        let (integers, addresses, counts) = (Vec::new(), Vec::new(), Vec::new());
        Self { combiner, integers, addresses, counts, datatypes: Vec::new() }
    }

    /// Notes the next argument, and gives it back.
    pub(super) fn one<T: Listed>(&mut self, value: T) -> i64 {
        T::list(self).push(value);
        value.wide()
    }

    /// Notes the next argument, an array of `len` values, and gives it back.
    pub(super) fn list<'a, T: Listed>(
        &mut self,
        array: In<T>,
        len: i64,
        name: &str,
    ) -> Result<&'a [T]> {
        let values = array.slice(len, name)?;
        T::list(self).try_reserve_exact(values.len())?;
        T::list(self).extend(values);
        Ok(values)
    }

    /// As [`list`](Self::list), with the values widened.
    pub(super) fn many<T: Listed>(
        &mut self,
        array: In<T>,
        len: i64,
        name: &str,
    ) -> Result<Vec<i64>> {
        collect(self.list(array, len, name)?.iter().map(|value| Ok(value.wide())))
    }

    /// The contents of a datatype, for a call that has no room for large counts.
    fn small(datatype: MPI_Datatype) -> Result<&'static Self> {
        let contents = &Datatype::get(datatype)?.contents;
        let small = contents.counts.is_empty();
        require!(small, MPI_ERR_TYPE, "a large-count call made the datatype: use the _c form");
        Ok(contents)
    }

    fn write(
        &self,
        integers: (i64, Array<c_int>),
        addresses: (i64, Array<MPI_Aint>),
        datatypes: (i64, Array<MPI_Datatype>),
    ) -> Result {
        let derived = self.combiner != MPI_COMBINER_NAMED;
        require!(derived, MPI_ERR_TYPE, "a predefined datatype has no contents");
        integers.1.fill(integers.0, "integers", self.integers.iter().copied())?;
        addresses.1.fill(addresses.0, "addresses", self.addresses.iter().copied())?;
        let (room, datatypes) = datatypes;
        // Handles are given out only once they are known to fit.
        datatypes.fill(room, "datatypes", self.datatypes.iter().map(|_| MPI_DATATYPE_NULL))?;
        for (cell, datatype) in datatypes.cells(room, "datatypes")?.iter().zip(&self.datatypes) {
            cell.set(datatype.publish()?);
        }
        Ok(())
    }
}

calls! {
    fn MPI_Type_get_envelope(
        datatype: MPI_Datatype, num_integers: Out<c_int>, num_addresses: Out<c_int>,
        num_datatypes: Out<c_int>, combiner: Out<c_int>,
    ) {
        let contents = Contents::small(datatype)?;
        num_integers.set(narrow(contents.integers.len() as i64)?);
        num_addresses.set(narrow(contents.addresses.len() as i64)?);
        num_datatypes.set(narrow(contents.datatypes.len() as i64)?);
        combiner.set(contents.combiner);
    }
    fn MPI_Type_get_envelope_c(
        datatype: MPI_Datatype, num_integers: Out<MPI_Count>, num_addresses: Out<MPI_Count>,
        num_large_counts: Out<MPI_Count>, num_datatypes: Out<MPI_Count>, combiner: Out<c_int>,
    ) {
        let contents = &Datatype::get(datatype)?.contents;
        num_integers.set(contents.integers.len() as i64);
        num_addresses.set(contents.addresses.len() as i64);
        num_large_counts.set(contents.counts.len() as i64);
        num_datatypes.set(contents.datatypes.len() as i64);
        combiner.set(contents.combiner);
    }
    fn MPI_Type_get_contents(
        datatype: MPI_Datatype, max_integers: c_int, max_addresses: c_int, max_datatypes: c_int,
        integers: Array<c_int>, addresses: Array<MPI_Aint>, datatypes: Array<MPI_Datatype>,
    ) {
        Contents::small(datatype)?.write(
            (max_integers.wide(), integers),
            (max_addresses.wide(), addresses),
            (max_datatypes.wide(), datatypes),
        )?;
    }
    fn MPI_Type_get_contents_c(
        datatype: MPI_Datatype, max_integers: MPI_Count, max_addresses: MPI_Count,
        max_large_counts: MPI_Count, max_datatypes: MPI_Count, integers: Array<c_int>,
        addresses: Array<MPI_Aint>, large_counts: Array<MPI_Count>, datatypes: Array<MPI_Datatype>,
    ) {
        let contents = &Datatype::get(datatype)?.contents;
        large_counts.fill(max_large_counts, "large_counts", contents.counts.iter().copied())?;
        contents.write(
            (max_integers, integers),
            (max_addresses, addresses),
            (max_datatypes, datatypes),
        )?;
    }
}
