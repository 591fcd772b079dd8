//! The table of a kernel's `defmt` strings.
//!
//! The decoder takes a symbol's address for its index. Where code cannot reach address zero, the
//! linker script puts the table higher, so it is moved back in a copy of the file.

use anyhow::{Context, Result};
use defmt_decoder::Table;
use object::elf::{FileHeader64, SHT_SYMTAB, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, Pod, pod};

use crate::Frames;

/// A kernel's `defmt` strings, if it has any.
#[derive(Debug, Default)]
pub struct Strings(Option<Table>);

impl Strings {
    /// The section that holds them, which takes no room in a node.
    pub const SECTION: &str = ".defmt";

    /// Reads them from an ELF file.
    ///
    /// # Errors
    ///
    /// The table is damaged, or of a version that the decoder lacks.
    pub fn read(elf: &[u8]) -> Result<Self> {
        let moved = moved_to_zero(elf);
        let table = Table::parse(moved.as_deref().unwrap_or(elf));
        table.map(Self).context("cannot read the kernel's defmt table")
    }

    /// A decoder for one node's frames.
    pub fn frames(&self) -> Frames<'_> {
        Frames::new(self.0.as_ref())
    }
}

/// `None` if there is nothing to move: 32-bit code reaches every address.
fn moved_to_zero(elf: &[u8]) -> Option<Vec<u8>> {
    let header = FileHeader64::<LE>::parse(elf).ok()?;
    let sections = header.sections(LE, elf).ok()?;
    let (index, strings) = sections.section_by_name(LE, Strings::SECTION.as_bytes())?;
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
