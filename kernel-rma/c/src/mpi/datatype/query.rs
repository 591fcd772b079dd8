//! A datatype's size, bounds, name and attributes.

use super::{DERIVED, Datatype, ELEMENTS, Family};
use crate::mpi::attribute::{self, MPI_Type_copy_attr_function, MPI_Type_delete_attr_function};
use crate::mpi::errhandler::Owner;
use crate::mpi::name::Name;
use crate::mpi::prelude::*;

fn size_of<T: Number>(datatype: MPI_Datatype, size: Out<T>) -> Result {
    size.set_or_undefined(Some(Datatype::get(datatype)?.size().cast_signed()));
    Ok(())
}

fn bounds<T: Number>(datatype: MPI_Datatype, lower: Out<T>, extent: Out<T>) -> Result {
    let layout = Datatype::get(datatype)?.layout();
    lower.set_or_undefined(Some(layout.lower_bound()));
    extent.set_or_undefined(Some(layout.extent()));
    Ok(())
}

fn true_bounds<T: Number>(datatype: MPI_Datatype, lower: Out<T>, extent: Out<T>) -> Result {
    let layout = Datatype::get(datatype)?.layout();
    lower.set_or_undefined(Some(layout.true_lower_bound()));
    extent.set_or_undefined(Some(layout.true_extent().cast_signed()));
    Ok(())
}

calls! {
    fn MPI_Type_size | MPI_Type_size_c (datatype: MPI_Datatype, size: Out<Count>) {
        size_of(datatype, size)?;
    }
    fn MPI_Type_size_x(datatype: MPI_Datatype, size: Out<MPI_Count>) {
        size_of(datatype, size)?;
    }
    fn MPI_Type_get_extent | MPI_Type_get_extent_c (
        datatype: MPI_Datatype, lb: Out<Bytes>, extent: Out<Bytes>,
    ) {
        bounds(datatype, lb, extent)?;
    }
    fn MPI_Type_get_extent_x(datatype: MPI_Datatype, lb: Out<MPI_Count>, extent: Out<MPI_Count>) {
        bounds(datatype, lb, extent)?;
    }
    fn MPI_Type_get_true_extent | MPI_Type_get_true_extent_c (
        datatype: MPI_Datatype, true_lb: Out<Bytes>, true_extent: Out<Bytes>,
    ) {
        true_bounds(datatype, true_lb, true_extent)?;
    }
    fn MPI_Type_get_true_extent_x(
        datatype: MPI_Datatype, true_lb: Out<MPI_Count>, true_extent: Out<MPI_Count>,
    ) {
        true_bounds(datatype, true_lb, true_extent)?;
    }
    fn MPI_Type_get_value_index(
        value_type: MPI_Datatype, index_type: MPI_Datatype, pair_type: Out<MPI_Datatype>,
    ) {
        Datatype::get(value_type).and(Datatype::get(index_type))?;
        let pair = ELEMENTS.iter().find(|it| it.family == Family::Pair(value_type, index_type));
        pair_type.set(pair.map_or(MPI_DATATYPE_NULL, |pair| pair.handle));
    }
    fn MPI_Type_set_name(datatype: MPI_Datatype, name: In<c_char>) {
        Datatype::get(datatype)?.name.set(name)?;
    }
    fn MPI_Type_get_name(datatype: MPI_Datatype, name: Out<c_char>, resultlen: Out<c_int>) {
        match datatype {
            MPI_DATATYPE_NULL => Name::new("MPI_DATATYPE_NULL").get(name, resultlen),
            _ => Datatype::get(datatype)?.name.get(name, resultlen),
        }
    }
    fn MPI_Type_create_keyval(
        copy: MPI_Type_copy_attr_function, destroy: MPI_Type_delete_attr_function,
        keyval: Out<c_int>, extra_state: Target,
    ) {
        keyval.set(attribute::create_key(Owner::Datatype, copy, destroy, extra_state)?);
    }
    fn MPI_Type_free_keyval(keyval: Out<c_int>) {
        attribute::free_key(Owner::Datatype, keyval)?;
    }
    fn MPI_Type_set_attr(datatype: MPI_Datatype, keyval: c_int, value: Target) {
        Datatype::get(datatype)?.clone().attributes.set(datatype.0, keyval, value)?;
    }
    fn MPI_Type_get_attr(
        datatype: MPI_Datatype, keyval: c_int, value: OutAddress, flag: Out<c_int>,
    ) {
        attribute::answer(Datatype::get(datatype)?.attributes.get(keyval)?, value, flag);
    }
    fn MPI_Type_delete_attr(datatype: MPI_Datatype, keyval: c_int) {
        Datatype::get(datatype)?.clone().attributes.delete(datatype.0, keyval)?;
    }
}

conversions!(MPI_Datatype in DERIVED; MPI_Type_toint MPI_Type_fromint, MPI_Type_c2f MPI_Type_f2c);
