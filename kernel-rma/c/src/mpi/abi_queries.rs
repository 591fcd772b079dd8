//! What a program asks about the ABI. Fortran's types are always those of gfortran's defaults.

use alloc::format;
use alloc::string::ToString;

use super::datatype::{Data, ELEMENTS, dense_size};
use super::datatype::{MPI_DOUBLE_PRECISION, MPI_INTEGER, MPI_LOGICAL, MPI_REAL};
use super::info::Hints;
use super::prelude::*;

fn fortran_types() -> Hints {
    let mut hints = Hints::NONE;
    for element in ELEMENTS {
        let name = element.name.to_ascii_lowercase();
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_sized = ["mpi_logical", "mpi_integer", "mpi_real", "mpi_complex"].contains(&stem);
        if [MPI_LOGICAL, MPI_INTEGER, MPI_REAL, MPI_DOUBLE_PRECISION].contains(&element.handle) {
            hints.set(format!("{name}_size"), dense_size(element.handle).unwrap_or(0).to_string());
        } else if is_sized && stem != name || name == "mpi_double_complex" {
            hints.set(format!("{name}_supported"), "true");
        }
    }
    hints
}

/// Writes `value` as an integer of `size` bytes.
fn write_logical(to: Address, size: c_int, value: u8) -> Result {
    let exists = matches!(size, 1 | 2 | 4 | 8 | 16);
    require!(exists, MPI_ERR_ARG, "there is no LOGICAL of {size} bytes");
    require!(to != Address::NULL, MPI_ERR_ARG, "the place for a LOGICAL is a null pointer");
    let (mut bytes, size) = ([0; 16], size as usize);
    bytes[if cfg!(target_endian = "little") { 0 } else { size - 1 }] = value;
    Data::block(to, size).copy_from(&Data::block(Address::of(bytes.as_ptr()), size));
    Ok(())
}

fn fixed() -> Result {
    Err(fail!(MPI_ERR_ABI, "the library's Fortran types are set already"))
}

calls! {
    anytime fn MPI_Abi_get_version(abi_major: Out<c_int>, abi_minor: Out<c_int>) {
        abi_major.set(MPI_ABI_VERSION);
        abi_minor.set(MPI_ABI_SUBVERSION);
    }
    anytime fn MPI_Abi_get_info(info: Out<MPI_Info>) {
        let mut hints = Hints::NONE;
        hints.set("mpi_aint_size", size_of::<MPI_Aint>().to_string());
        hints.set("mpi_count_size", size_of::<MPI_Count>().to_string());
        hints.set("mpi_offset_size", size_of::<MPI_Offset>().to_string());
        info.set(hints.publish()?);
    }
    anytime fn MPI_Abi_get_fortran_info(info: Out<MPI_Info>) {
        info.set(fortran_types().publish()?);
    }
    anytime fn MPI_Abi_get_fortran_booleans(
        logical_size: c_int, logical_true: Target, logical_false: Target, is_set: Out<c_int>,
    ) {
        write_logical(logical_true, logical_size, 1)?;
        write_logical(logical_false, logical_size, 0)?;
        is_set.set(1);
    }
    anytime fn MPI_Abi_set_fortran_info(_info: MPI_Info) {
        fixed()?;
    }
    anytime fn MPI_Abi_set_fortran_booleans(
        _logical_size: c_int, _logical_true: Target, _logical_false: Target,
    ) {
        fixed()?;
    }
}
