//! A type as bytes: 64-bit little-endian words.
//!
//! ```text
//! whole   MAGIC, type
//! type    the code of a predefined type | 0, extent, atom, number of entries, entry ...
//! entry   offset, count, stride, bytes | offset, count, stride, 0, type
//! ```

use crate::Arc;
use alloc::vec::Vec;

use super::element::predefined;
use super::shape::{DEEPEST, Entry, Item, Type};
use crate::pami::status::{Fault, Result};

/// Its last byte is the version.
const MAGIC: [u8; 8] = *b"PAMItyp\x01";
const MALFORMED: Fault = Fault::Invalid("the bytes are not a serialised type");

pub(super) fn encode(ty: &Type) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    write(ty, &mut out);
    out
}

fn write(ty: &Type, out: &mut Vec<u8>) {
    let put = |out: &mut Vec<u8>, words: &[isize]| {
        out.extend(words.iter().flat_map(|&word| (word as i64).to_le_bytes()))
    };
    if let Some(element) = ty.element.filter(|_| ty.entries.is_empty()) {
        return put(out, &[element.0 as isize]);
    }
    put(out, &[0, ty.extent(), ty.atom.get() as isize, ty.entries.len() as isize]);
    for Entry { item, offset, count, stride } in &ty.entries {
        put(out, &[*offset, *count as isize, *stride]);
        match item {
            Item::Bytes(bytes) => put(out, &[*bytes as isize]),
            Item::Typed(child) => {
                put(out, &[0]);
                write(child, out);
            }
        }
    }
}

pub(super) fn decode(bytes: &[u8]) -> Result<Arc<Type>> {
    let mut rest = bytes.strip_prefix(&MAGIC).ok_or(MALFORMED)?;
    let ty = read(&mut rest, DEEPEST)?;
    if rest.is_empty() { Ok(ty) } else { Err(MALFORMED) }
}

fn word<T: TryFrom<i64>>(bytes: &mut &[u8]) -> Result<T> {
    let (word, rest) = bytes.split_first_chunk().ok_or(MALFORMED)?;
    *bytes = rest;
    i64::from_le_bytes(*word).try_into().or(Err(MALFORMED))
}

fn read(bytes: &mut &[u8], levels: u8) -> Result<Arc<Type>> {
    if let code @ 1.. = word(bytes)? {
        return predefined(code).cloned().ok_or(MALFORMED);
    }
    let levels = levels.checked_sub(1).ok_or(MALFORMED)?;
    let (extent, atom, mut entries) = (word(bytes)?, word(bytes)?, Vec::new());
    for _ in 0..word::<usize>(bytes)? {
        let (offset, count, stride) = (word(bytes)?, word(bytes)?, word(bytes)?);
        let item = match word(bytes)? {
            0 => Item::Typed(read(bytes, levels)?),
            len => Item::Bytes(len),
        };
        entries.push(Entry { item, offset, count, stride });
    }
    Type::new(entries, extent, atom)
}
