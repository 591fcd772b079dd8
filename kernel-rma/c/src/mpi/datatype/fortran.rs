//! Finding the datatype of one of Fortran's kinds, which are gfortran's.

use alloc::collections::BTreeMap;
use alloc::format;

use super::contents::Contents;
use super::shape::Shape;
use super::{Datatype, ELEMENTS, MPI_C_LONG_DOUBLE_COMPLEX, MPI_LONG_DOUBLE, dense_size};
use crate::mpi::prelude::*;

/// The decimal precision, the decimal exponent range and the bytes of each kind.
const INTEGER_KINDS: [(c_int, c_int, c_int); 5] =
    [(0, 2, 1), (0, 4, 2), (0, 9, 4), (0, 18, 8), (0, 38, 16)];
const REAL_KINDS: [(c_int, c_int, c_int); 3] = [(6, 37, 4), (15, 307, 8), (33, 4931, 16)];
/// The precision of `REAL(10)`, which only x86 has, and which is its `long double`.
const EXTENDED_PRECISION: c_int = 18;

/// The datatype of each call that has been made, by its combiner and arguments.
static KINDS: Lock<BTreeMap<[c_int; 3], Arc<Datatype>>> = Lock::new(BTreeMap::new());

fn matching(class: c_int, size: c_int) -> Result<MPI_Datatype> {
    let (stem, fallback) = match class {
        MPIX_TYPECLASS_LOGICAL => ("LOGICAL", None),
        MPI_TYPECLASS_INTEGER => ("INTEGER", None),
        MPI_TYPECLASS_REAL => ("REAL", Some(MPI_LONG_DOUBLE)),
        MPI_TYPECLASS_COMPLEX => ("COMPLEX", Some(MPI_C_LONG_DOUBLE_COMPLEX)),
        _ => return Err(fail!(MPI_ERR_ARG, "{class} is no class of types")),
    };
    let name = format!("MPI_{stem}{size}");
    let found = ELEMENTS.iter().find(|element| element.name == name).map(|element| element.handle);
    let found = found.or(fallback.filter(|&other| dense_size(other) == Some(size as usize)));
    found.ok_or_else(|| fail!(MPI_ERR_ARG, "class {class} has no type of {size} bytes"))
}

/// The type of the least kind with so many digits and such a range. Either may be `MPI_UNDEFINED`.
fn selected(combiner: c_int, precision: c_int, range: c_int) -> Result<MPI_Datatype> {
    let (kinds, class, parts, extended) = match combiner {
        MPI_COMBINER_F90_INTEGER => (&INTEGER_KINDS[..], MPI_TYPECLASS_INTEGER, 1, None),
        MPI_COMBINER_F90_REAL => (&REAL_KINDS[..], MPI_TYPECLASS_REAL, 1, Some(MPI_LONG_DOUBLE)),
        _ => (&REAL_KINDS[..], MPI_TYPECLASS_COMPLEX, 2, Some(MPI_C_LONG_DOUBLE_COMPLEX)),
    };
    let kind = kinds.iter().find(|kind| precision <= kind.0 && range <= kind.1);
    let kind = kind.filter(|_| (precision, range) != (MPI_UNDEFINED, MPI_UNDEFINED));
    let &(_, _, size) =
        kind.ok_or_else(|| fail!(MPI_ERR_ARG, "no kind has such a precision and range"))?;
    let is_extended = cfg!(target_arch = "x86_64") && size == 16 && precision <= EXTENDED_PRECISION;
    extended.filter(|_| is_extended).map_or_else(|| matching(class, parts * size), Ok)
}

fn create(combiner: c_int, precision: Option<c_int>, range: c_int) -> Result<MPI_Datatype> {
    let (key, mut kinds) = ([combiner, precision.unwrap_or(MPI_UNDEFINED), range], KINDS.lock());
    if let Some(known) = kinds.get(&key) {
        return known.publish();
    }
    let mut contents = Contents::new(combiner);
    precision.into_iter().chain([range]).for_each(|argument| _ = contents.one(argument));
    contents.datatypes.push(Datatype::get(selected(combiner, key[1], range)?)?.clone());
    let mut new = Shape::Same.build(contents)?;
    // The standard gives it no datatype as contents. The one that it borrows from is predefined.
    new.contents.datatypes.clear();
    *new.committed.get_mut() = true;
    kinds.entry(key).or_insert(Arc::new(new)).publish()
}

calls! {
    fn MPI_Type_match_size(typeclass: c_int, size: c_int, datatype: Out<MPI_Datatype>) {
        datatype.set(matching(typeclass, size)?);
    }
    fn MPI_Type_create_f90_integer(r: c_int, newtype: Out<MPI_Datatype>) {
        newtype.set(create(MPI_COMBINER_F90_INTEGER, None, r)?);
    }
    fn MPI_Type_create_f90_real(p: c_int, r: c_int, newtype: Out<MPI_Datatype>) {
        newtype.set(create(MPI_COMBINER_F90_REAL, Some(p), r)?);
    }
    fn MPI_Type_create_f90_complex(p: c_int, r: c_int, newtype: Out<MPI_Datatype>) {
        newtype.set(create(MPI_COMBINER_F90_COMPLEX, Some(p), r)?);
    }
}
