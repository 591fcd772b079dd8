//! Packing in `external32`: big-endian, with sizes that the standard fixes.

use super::pack::take;
use super::predefined::*;
use super::{Data, Datatype};
use crate::mpi::error::{narrow, natural};
use crate::mpi::prelude::*;
use crate::runtime::long_double::LongDouble;

/// How one number of a basic type is written. A complex value is two.
#[derive(Clone, Copy)]
struct Format {
    native: usize,
    external: usize,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Also any number whose two sizes are equal.
    Unsigned,
    Signed,
    LongDouble,
}

impl Format {
    /// The format of a basic type, and how many numbers a value has.
    fn of(element: &Element) -> (Self, u64) {
        let numbers = if element.family == Family::Complex { 2 } else { 1 };
        let native = usize::from(element.extent) / numbers;
        let (external, kind) = match element.handle {
            MPI_LONG => (4, Kind::Signed),
            MPI_UNSIGNED_LONG => (4, Kind::Unsigned),
            MPI_WCHAR => (2, Kind::Unsigned),
            MPI_AINT => (8, Kind::Signed),
            MPI_LONG_DOUBLE | MPI_C_LONG_DOUBLE_COMPLEX | MPI_CXX_LONG_DOUBLE_COMPLEX => {
                (16, Kind::LongDouble)
            }
            _ => (native, Kind::Unsigned),
        };
        (Self { native, external, kind }, numbers as u64)
    }

    /// Converts the number in `from`, which is native if the call `packs`, and else external.
    fn convert(self, packs: bool, from: &[u8], to: &mut [u8]) -> Result {
        let (spare_before, spare_after) = (16 - from.len(), 16 - to.len());
        let mut bytes = [0; 16];
        bytes[spare_before..].copy_from_slice(from);
        if packs && cfg!(target_endian = "little") {
            bytes[spare_before..].reverse();
        }
        let extended = |value: u128, spare: usize| match self.kind {
            Kind::Signed => ((value << (8 * spare)).cast_signed() >> (8 * spare)).cast_unsigned(),
            _ => value << (8 * spare) >> (8 * spare),
        };
        let value = match extended(u128::from_be_bytes(bytes), spare_before) {
            bits if self.kind != Kind::LongDouble => bits,
            bits if packs => LongDouble::to_quad(bits),
            bits => LongDouble::from_quad(bits),
        };
        let (fits, len) = (extended(value, spare_after) == value, to.len());
        require!(fits, MPI_ERR_CONVERSION, "{} does not fit {len} bytes", value.cast_signed());
        to.copy_from_slice(&value.to_be_bytes()[spare_after..]);
        if !packs && cfg!(target_endian = "little") {
            to.reverse();
        }
        Ok(())
    }
}

impl Datatype {
    /// Visits the runs of numbers in `count` copies, in their order.
    fn each_run(&self, count: u64, visit: &mut dyn FnMut(Format, u64) -> Result) -> Result {
        match (&self.parts[..], self.element) {
            ([], Some(element)) if self.size() != 0 => {
                let (format, numbers) = Format::of(element);
                visit(format, count * numbers)
            }
            ([(copies, part)], _) => part.each_run(count * copies, visit),
            ([], _) => Ok(()),
            (parts, _) => (0..count).try_for_each(|_| {
                parts.iter().try_for_each(|(copies, part)| part.each_run(*copies, visit))
            }),
        }
    }

    fn external_size(&self) -> u64 {
        match self.element.filter(|_| self.parts.is_empty() && self.size() != 0).map(Format::of) {
            Some((format, numbers)) => format.external as u64 * numbers,
            None => self.parts.iter().map(|(copies, part)| copies * part.external_size()).sum(),
        }
    }
}

/// The bytes that `count` copies take in the representation `datarep`.
fn external_size(datarep: In<c_char>, count: i64, datatype: MPI_Datatype) -> Result<i64> {
    let name = datarep.text("datarep")?;
    let is_known = name == b"external32";
    require!(
        is_known,
        MPI_ERR_UNSUPPORTED_DATAREP,
        "\"{}\" is not external32",
        name.escape_ascii()
    );
    let bytes = natural(count, "count")?.checked_mul(Datatype::get(datatype)?.external_size());
    let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| fail!(MPI_ERR_COUNT, "the size of {count} of the datatype overflows"))
}

/// Converts `count` copies from the program's memory to the packed buffer if it `packs`, or back.
fn convert(packs: bool, from: &Data, to: &Data, count: i64, datatype: MPI_Datatype) -> Result {
    let zeros = |len| {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map(|()| bytes.resize(len, 0u8)).map(|()| bytes)
    };
    let (mut input, mut output) = (zeros(from.len())?, zeros(to.len())?);
    Data::block(Address::of(input.as_mut_ptr()), input.len()).copy_from(from);
    let (mut read, mut written) = (0, 0);
    Datatype::get(datatype)?.each_run(count.cast_unsigned(), &mut |format, numbers| {
        let Format { native, external, .. } = format;
        let (step_in, step_out) = if packs { (native, external) } else { (external, native) };
        for _ in 0..numbers {
            format.convert(packs, &input[read..][..step_in], &mut output[written..][..step_out])?;
            (read, written) = (read + step_in, written + step_out);
        }
        Ok(())
    })?;
    to.copy_from(&Data::block(Address::of(output.as_ptr()), output.len()));
    Ok(())
}

calls! {
    fn MPI_Pack_external | MPI_Pack_external_c (
        datarep: In<c_char>, inbuf: Source, incount: Count, datatype: MPI_Datatype, outbuf: Target,
        outsize: Bytes, position: Out<Bytes>,
    ) {
        let len = narrow::<MPI_Aint>(external_size(datarep, incount.wide(), datatype)?)?;
        let data = Data::new(inbuf, incount, datatype)?;
        let packed = take(outbuf, outsize, position, len.cast_unsigned())?;
        convert(true, &data, &packed, incount.wide(), datatype)?;
    }
    fn MPI_Unpack_external | MPI_Unpack_external_c (
        datarep: In<c_char>, inbuf: Source, insize: Bytes, position: Out<Bytes>, outbuf: Target,
        outcount: Count, datatype: MPI_Datatype,
    ) {
        let len = narrow::<MPI_Aint>(external_size(datarep, outcount.wide(), datatype)?)?;
        let data = Data::new(outbuf, outcount, datatype)?;
        let packed = take(inbuf, insize, position, len.cast_unsigned())?;
        convert(false, &packed, &data, outcount.wide(), datatype)?;
    }
    fn MPI_Pack_external_size | MPI_Pack_external_size_c (
        datarep: In<c_char>, incount: Count, datatype: MPI_Datatype, size: Out<Bytes>,
    ) {
        size.set(narrow(external_size(datarep, incount.wide(), datatype)?)?);
    }
}
