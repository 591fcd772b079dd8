//! The table of a kernel's `defmt` strings.
//!
//! The decoder takes a symbol's address for its index. Where code cannot reach address zero, the
//! linker script puts the table higher, so it is moved back in a copy of the file.

use anyhow::{Context, Result};
use defmt_decoder::Table;
use object::elf::{FileHeader64, SHT_SYMTAB, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, Pod, pod};

pub(crate) const SECTION: &str = ".defmt";

pub(super) fn table(elf: &[u8]) -> Result<Option<Table>> {
    let moved = moved_to_zero(elf);
    Table::parse(moved.as_deref().unwrap_or(elf)).context("cannot read the kernel's defmt table")
}

/// `None` if there is nothing to move: 32-bit code reaches every address.
fn moved_to_zero(elf: &[u8]) -> Option<Vec<u8>> {
    let header = FileHeader64::<LE>::parse(elf).ok()?;
    let sections = header.sections(LE, elf).ok()?;
    let (index, strings) = sections.section_by_name(LE, SECTION.as_bytes())?;
    let symbols = sections.iter().find(|section| section.sh_type(LE) == SHT_SYMTAB)?;

    let mut copy = elf.to_vec();
    let count = symbols.sh_size(LE) as usize / size_of::<Sym64<LE>>();
    for symbol in records::<Sym64<LE>>(&mut copy, symbols.sh_offset(LE), count)? {
        if usize::from(symbol.st_shndx.get(LE)) == index.0 {
            symbol.st_value.set(LE, symbol.st_value.get(LE).wrapping_sub(strings.sh_addr(LE)));
        }
    }
    let headers = records::<SectionHeader64<LE>>(&mut copy, header.e_shoff(LE), sections.len())?;
    headers.get_mut(index.0)?.sh_addr.set(LE, 0);
    Some(copy)
}

fn records<T: Pod>(file: &mut [u8], offset: u64, count: usize) -> Option<&mut [T]> {
    let bytes = file.get_mut(usize::try_from(offset).ok()?..)?;
    Some(pod::slice_from_bytes_mut(bytes, count).ok()?.0)
}
