//! The calls that make, commit and free datatypes.

use core::sync::atomic::Ordering::Relaxed;

use kernel_rma::layout::{Axis, Block};

use super::Datatype;
use super::contents::{Contents, Listed};
use super::shape::{Deal, Shape, Unit};
use crate::mpi::error::natural;
use crate::mpi::prelude::*;
use crate::mpi::store::collect;

/// Makes a datatype over `old`. `describe` notes the other arguments, in their order.
fn create(
    combiner: c_int,
    old: &[MPI_Datatype],
    describe: impl FnOnce(&mut Contents) -> Result<Shape>,
) -> Result<MPI_Datatype> {
    let mut contents = Contents::new(combiner);
    let shape = describe(&mut contents)?;
    publish(shape, contents, old)
}

fn publish(shape: Shape, mut contents: Contents, old: &[MPI_Datatype]) -> Result<MPI_Datatype> {
    contents.datatypes = collect(old.iter().map(|&old| Datatype::get(old).cloned()))?;
    Arc::new(shape.build(contents)?).publish()
}

fn vector(count: i64, block: i64, stride: i64, unit: Unit) -> Result<Shape> {
    let (count, block) = (natural(count, "count")?, natural(block, "blocklength")?);
    Ok(Shape::Vector { count, block, stride, unit })
}

/// What `entry` makes of each displacement and length.
fn blocks<C: Listed, D: Listed, T>(
    contents: &mut Contents,
    (count, lengths, displacements): (C, In<C>, In<D>),
    entry: impl Fn(i64, u64) -> T,
) -> Result<Vec<T>> {
    let count = contents.one(count);
    let lengths = contents.list(lengths, count, "blocklengths")?;
    let pairs = contents.list(displacements, count, "displacements")?.iter().zip(lengths);
    natural(lengths.iter().map(|len| len.wide()).min().unwrap_or(0), "a block length")?;
    collect(pairs.map(|(at, len)| Ok(entry(at.wide(), len.wide().cast_unsigned()))))
}

fn equal_blocks<C: Listed, D: Listed>(
    contents: &mut Contents,
    count: C,
    length: C,
    displacements: In<D>,
) -> Result<Vec<Block>> {
    let (count, len) = (contents.one(count), natural(contents.one(length), "blocklength")?);
    let displacements = contents.list(displacements, count, "displacements")?;
    collect(displacements.iter().map(|at| Ok(Block::new(at.wide(), len))))
}

fn dimensions(ndims: i64) -> Result<i64> {
    require!(ndims > 0, MPI_ERR_DIMS, "an array cannot have {ndims} dimensions");
    Ok(ndims)
}

fn in_c_order<T>(mut dimensions: Vec<T>, order: i64) -> Result<Vec<T>> {
    if order == MPI_ORDER_FORTRAN.wide() {
        dimensions.reverse();
    } else {
        require!(order == MPI_ORDER_C.wide(), MPI_ERR_ARG, "{order} is no array order");
    }
    Ok(dimensions)
}

fn axis(size: i64, count: i64, start: i64) -> Result<Axis> {
    let inside = size > 0 && (0..=size).contains(&count) && (0..=size - count).contains(&start);
    require!(inside, MPI_ERR_ARG, "{count} indices from {start} are not within {size}");
    Ok(Axis::new(size as u64, start as u64, count as u64))
}

/// What the process at `place` among `processes` has of one dimension.
fn deal(len: i64, distribution: i64, argument: i64, place: i64, processes: i64) -> Result<Deal> {
    require!(len > 0, MPI_ERR_ARG, "an array cannot have {len} indices in a dimension");
    let least = (len - 1) / processes + 1;
    let block = match (distribution as c_int, argument as c_int) {
        (MPI_DISTRIBUTE_NONE, _) => len,
        (MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_DFLT_DARG) => least,
        (MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG) => 1,
        (MPI_DISTRIBUTE_BLOCK, _) if argument >= least => argument,
        (MPI_DISTRIBUTE_CYCLIC, 1..) => argument,
        _ => {
            return Err(fail!(
                MPI_ERR_ARG,
                "distribution {distribution} with blocks of {argument} does not cover {len} indices"
            ));
        }
    };
    Ok(Deal { len, block: block.min(len), first: place, period: processes })
}

/// The arrays are the global sizes, the distributions, their arguments and the process grid.
fn deals(size: i64, rank: i64, [lens, kinds, arguments, grid]: [Vec<i64>; 4]) -> Result<Vec<Deal>> {
    require!((0..size).contains(&rank), MPI_ERR_RANK, "there is no rank {rank} among {size}");
    let times = |product: i64, &next: &i64| product.checked_mul(next).filter(|_| next > 0);
    let fits = grid.iter().try_fold(1, times) == Some(size);
    require!(fits, MPI_ERR_ARG, "the process grid does not have {size} processes");
    let mut behind = size;
    collect((0..lens.len()).map(|d| {
        behind /= grid[d];
        deal(lens[d], kinds[d], arguments[d], rank / behind % grid[d], grid[d])
    }))
}

fn duplicate(handle: MPI_Datatype) -> Result<MPI_Datatype> {
    let new_handle = create(MPI_COMBINER_DUP, &[handle], |_| Ok(Shape::Same))?;
    let (old, new) = (Datatype::get(handle)?.clone(), Datatype::get(new_handle)?.clone());
    new.committed.store(old.committed.load(Relaxed), Relaxed);
    old.attributes
        .copy_to(handle.0, &new.attributes, new_handle.0)
        .inspect_err(|_| new.withdraw())?;
    Ok(new_handle)
}

calls! {
    fn MPI_Type_contiguous | MPI_Type_contiguous_c (
        count: Count, oldtype: MPI_Datatype, newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_CONTIGUOUS, &[oldtype], |contents| {
            let block = natural(contents.one(count), "count")?;
            Ok(Shape::Vector { count: 1, block, stride: 0, unit: Unit::Bytes })
        })?);
    }
    fn MPI_Type_vector | MPI_Type_vector_c (
        count: Count, blocklength: Count, stride: Count, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_VECTOR, &[oldtype], |contents| {
            let (count, block) = (contents.one(count), contents.one(blocklength));
            vector(count, block, contents.one(stride), Unit::Extents)
        })?);
    }
    fn MPI_Type_create_hvector | MPI_Type_create_hvector_c (
        count: Count, blocklength: Count, stride: Bytes, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_HVECTOR, &[oldtype], |contents| {
            let (count, block) = (contents.one(count), contents.one(blocklength));
            vector(count, block, contents.one(stride), Unit::Bytes)
        })?);
    }
    fn MPI_Type_indexed | MPI_Type_indexed_c (
        count: Count, blocklengths: In<Count>, displacements: In<Count>, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_INDEXED, &[oldtype], |contents| {
            Ok(Shape::Indexed(blocks(contents, (count, blocklengths, displacements), Block::new)?, Unit::Extents))
        })?);
    }
    fn MPI_Type_create_hindexed | MPI_Type_create_hindexed_c (
        count: Count, blocklengths: In<Count>, displacements: In<Bytes>, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_HINDEXED, &[oldtype], |contents| {
            Ok(Shape::Indexed(blocks(contents, (count, blocklengths, displacements), Block::new)?, Unit::Bytes))
        })?);
    }
    fn MPI_Type_create_indexed_block | MPI_Type_create_indexed_block_c (
        count: Count, blocklength: Count, displacements: In<Count>, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_INDEXED_BLOCK, &[oldtype], |contents| {
            let list = equal_blocks(contents, count, blocklength, displacements)?;
            Ok(Shape::Indexed(list, Unit::Extents))
        })?);
    }
    fn MPI_Type_create_hindexed_block | MPI_Type_create_hindexed_block_c (
        count: Count, blocklength: Count, displacements: In<Bytes>, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_HINDEXED_BLOCK, &[oldtype], |contents| {
            let list = equal_blocks(contents, count, blocklength, displacements)?;
            Ok(Shape::Indexed(list, Unit::Bytes))
        })?);
    }
    fn MPI_Type_create_struct | MPI_Type_create_struct_c (
        count: Count, blocklengths: In<Count>, displacements: In<Bytes>, types: In<MPI_Datatype>,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_STRUCT, types.slice(count, "types")?, |contents| {
            blocks(contents, (count, blocklengths, displacements), |at, len| (at, len)).map(Shape::Struct)
        })?);
    }
    fn MPI_Type_create_subarray | MPI_Type_create_subarray_c (
        ndims: c_int, sizes: In<Count>, subsizes: In<Count>, starts: In<Count>, order: c_int,
        oldtype: MPI_Datatype, newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_SUBARRAY, &[oldtype], |contents| {
            let ndims = dimensions(contents.one(ndims))?;
            let sizes = contents.many(sizes, ndims, "sizes")?;
            let subsizes = contents.many(subsizes, ndims, "subsizes")?;
            let starts = contents.many(starts, ndims, "starts")?;
            let axes = collect((0..sizes.len()).map(|d| axis(sizes[d], subsizes[d], starts[d])))?;
            in_c_order(axes, contents.one(order)).map(Shape::Subarray)
        })?);
    }
    fn MPI_Type_create_darray | MPI_Type_create_darray_c (
        size: c_int, rank: c_int, ndims: c_int, gsizes: In<Count>, distribs: In<c_int>,
        dargs: In<c_int>, psizes: In<c_int>, order: c_int, oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_DARRAY, &[oldtype], |contents| {
            let (size, rank) = (contents.one(size), contents.one(rank));
            let ndims = dimensions(contents.one(ndims))?;
            let arrays = [
                contents.many(gsizes, ndims, "gsizes")?,
                contents.many(distribs, ndims, "distribs")?,
                contents.many(dargs, ndims, "dargs")?,
                contents.many(psizes, ndims, "psizes")?,
            ];
            in_c_order(deals(size, rank, arrays)?, contents.one(order)).map(Shape::Darray)
        })?);
    }
    fn MPI_Type_create_resized | MPI_Type_create_resized_c (
        oldtype: MPI_Datatype, lb: Bytes, extent: Bytes, newtype: Out<MPI_Datatype>,
    ) {
        newtype.set(create(MPI_COMBINER_RESIZED, &[oldtype], |contents| {
            Ok(Shape::Resized { lower_bound: contents.one(lb), extent: contents.one(extent) })
        })?);
    }
    fn MPI_Type_dup(oldtype: MPI_Datatype, newtype: Out<MPI_Datatype>) {
        newtype.set(duplicate(oldtype).inspect_err(|_| newtype.set(MPI_DATATYPE_NULL))?);
    }
    fn MPI_Type_commit(datatype: Out<MPI_Datatype>) {
        Datatype::get(datatype.get())?.committed.store(true, Relaxed);
    }
    fn MPI_Type_free(datatype: Out<MPI_Datatype>) {
        let object = Datatype::get(datatype.get())?.clone();
        let is_derived = object.predefined().is_none();
        require!(is_derived, MPI_ERR_TYPE, "a predefined datatype cannot be freed");
        if object.handle.is_last() {
            object.attributes.clear(datatype.get().0)?;
        }
        object.withdraw();
        datatype.set(MPI_DATATYPE_NULL);
    }
}
