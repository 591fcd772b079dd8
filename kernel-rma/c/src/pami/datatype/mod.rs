//! Types and data functions.
//!
//! Invariant: no thread names a type while another destroys it. Operations hold their own reference.
#![expect(unsafe_code, reason = "exports names, and removes handles")]

mod element;
mod function;
mod serial;
mod shape;
mod typed;

use crate::Arc;
use alloc::vec::Vec;

pub(super) use element::{BYTE, integer_width};
pub(super) use function::{COPY, Function, Operator};
pub(super) use shape::Type;
use shape::{Entry, Item};
pub(super) use typed::Typed;

use super::attribute::{self, Configuration};
use super::buffer::items;
use super::kind;
use super::status::{Fault, NO_MEMORY, Result, Status, answer, given};
use crate::runtime::{Handles, Lock};

enum Stage {
    Building { entries: Vec<Entry>, cursor: isize },
    Complete(Arc<Type>),
}

static TYPES: Handles<Lock<Stage>, { kind::TYPE }> = Handles::new();

#[unsafe(no_mangle)]
static PAMI_TYPE_NULL: usize = 0;

fn stage(handle: usize) -> Result<&'static Lock<Stage>> {
    TYPES.get(handle).ok_or(Fault::Invalid(match element::predefined(handle) {
        Some(_) => "the type is predefined",
        None => "the type is null, destroyed or no type",
    }))
}

/// A type that is complete.
pub(super) fn find(handle: usize) -> Result<Arc<Type>> {
    if let Some(ty) = element::predefined(handle) {
        return Ok(ty.clone());
    }
    match &*stage(handle)?.lock() {
        Stage::Complete(ty) => Ok(ty.clone()),
        Stage::Building { .. } => Err(Fault::Invalid("the type is not complete")),
    }
}

const COMPLETE: Fault = Fault::Invalid("the type is complete already");

/// Offsets and strides are signed, and the cursor wraps, as the interface has it.
fn add(handle: usize, item: Item, offset: isize, count: usize, stride: isize) -> Result {
    let Stage::Building { entries, cursor } = &mut *stage(handle)?.lock() else {
        return Err(COMPLETE);
    };
    let offset = cursor.wrapping_add(offset);
    if count > 0 && item.size() > 0 {
        entries.try_reserve(1).or(Err(NO_MEMORY))?;
        entries.push(Entry { item, offset, count, stride });
    }
    *cursor = offset.wrapping_add(stride.wrapping_mul(count as isize));
    Ok(())
}

fn publish(stage: Stage, handle: &mut usize) -> Result {
    TYPES.insert(Lock::new(stage)).map(|new| *handle = new).or(Err(NO_MEMORY))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Type_create(handle: Option<&mut usize>) -> Status {
    answer("PAMI_Type_create", || {
        publish(Stage::Building { entries: Vec::new(), cursor: 0 }, given(handle)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Type_add_simple(
    handle: usize,
    bytes: usize,
    offset: isize,
    count: usize,
    stride: isize,
) -> Status {
    answer("PAMI_Type_add_simple", || add(handle, Item::Bytes(bytes), offset, count, stride))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Type_add_typed(
    handle: usize,
    subtype: usize,
    offset: isize,
    count: usize,
    stride: isize,
) -> Status {
    answer("PAMI_Type_add_typed", || {
        add(handle, Item::Typed(find(subtype)?), offset, count, stride)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Type_complete(handle: usize, atom: usize) -> Status {
    answer("PAMI_Type_complete", || {
        let mut stage = stage(handle)?.lock();
        let Stage::Building { entries, cursor } = &*stage else { return Err(COMPLETE) };
        *stage = Stage::Complete(Type::new(entries.clone(), *cursor, atom)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Type_destroy(handle: Option<&mut usize>) -> Status {
    answer("PAMI_Type_destroy", || {
        let handle = given(handle)?;
        stage(*handle)?;
        // SAFETY: PAMI forbids naming a type while it is destroyed, and operations hold their own
        // `Arc`.
        unsafe { TYPES.remove(core::mem::take(handle)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Type_query(
    handle: usize,
    list: *mut Configuration,
    count: usize,
) -> Status {
    answer("PAMI_Type_query", || {
        let ty = find(handle)?;
        // DATA_SIZE, DATA_EXTENT, ATOM_SIZE
        let values = [ty.size(), ty.extent() as usize, ty.atom.get()];
        // SAFETY: the program's array has that length.
        unsafe {
            attribute::fill(list, count, |name| {
                values.get(name.checked_sub(500)? as usize).copied()
            })
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Type_serialize(
    handle: usize,
    address: Option<&mut *const u8>,
    size: Option<&mut usize>,
) -> Status {
    answer("PAMI_Type_serialize", || {
        let (ty, address, size) = (find(handle)?, given(address)?, given(size)?);
        let bytes = ty.serialised.call_once(|| serial::encode(&ty));
        (*address, *size) = (bytes.as_ptr(), bytes.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Type_deserialize(
    handle: Option<&mut usize>,
    address: *const u8,
    size: usize,
) -> Status {
    answer("PAMI_Type_deserialize", || {
        // SAFETY: the program's buffer has that length.
        publish(Stage::Complete(serial::decode(unsafe { items(address, size) }?)?), given(handle)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Type_transform_data(
    source: usize,
    source_type: usize,
    source_offset: usize,
    target: usize,
    target_type: usize,
    target_offset: usize,
    size: usize,
    function: usize,
    cookie: usize,
) -> Status {
    answer("PAMI_Type_transform_data", || {
        let (from, to) = (find(source_type)?, find(target_type)?);
        // Plain bytes on one side say nothing of the elements.
        let function =
            Function::new(function, cookie, if target_type == BYTE { &from } else { &to })?;
        // SAFETY: the program's buffers have those bytes.
        unsafe {
            let from = Typed::new(source, from, source_offset, size)?;
            Typed::new(target, to, target_offset, size)?.transform(&from, &function)
        }
    })
}
