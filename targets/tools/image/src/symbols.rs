//! From an address to its function, file and line, and from a line to its function.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use addr2line::gimli::{self, AttributeValue, Dwarf, EndianSlice, RunTimeEndian, Unit};
use addr2line::{Context, demangle_auto};
use anyhow::Result;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

/// A location in a program's source. An image without debug information gives only the function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The function's name.
    pub function: String,
    /// The file.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    column: Option<u32>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        self.file.iter().try_for_each(|file| write!(f, " at {file}"))?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}

/// The symbols and debug information of an ELF file.
pub struct Symbols<'a> {
    elf: object::File<'a>,
    dwarf: Dwarf<Reader<'a>>,
    lines: Context<Reader<'a>>,
}

impl<'a> Symbols<'a> {
    /// Reads an ELF file.
    ///
    /// # Errors
    ///
    /// The file or its debug information is damaged.
    pub fn read(elf: &'a [u8]) -> Result<Self> {
        let elf = object::File::parse(elf)?;
        let order = if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        // A section that is compressed counts as absent.
        let section = |id: gimli::SectionId| {
            let bytes = match elf.section_by_name(id.name()).map(|s| s.uncompressed_data()) {
                Some(Ok(Cow::Borrowed(bytes))) => bytes,
                _ => &[],
            };
            gimli::Result::Ok(EndianSlice::new(bytes, order))
        };
        let (dwarf, lines) = (Dwarf::load(section)?, Context::from_dwarf(Dwarf::load(section)?)?);
        Ok(Self { elf, dwarf, lines })
    }

    /// Where the instruction at `address` comes from, and then each call that it is inlined in.
    /// It is empty for an address outside the program's functions.
    pub fn locations(&self, address: u64) -> Vec<Location> {
        let address = self.instruction(address);
        let mut locations = Vec::new();
        // The debug information has the functions that the linker has dropped at address zero.
        let mut code = self.elf.sections().filter(|section| section.kind() == SectionKind::Text);
        if !code.any(|section| address.wrapping_sub(section.address()) < section.size()) {
            return locations;
        }
        if let Ok(mut frames) = self.lines.find_frames(address).skip_all_loads() {
            while let Ok(Some(frame)) = frames.next() {
                let function = frame.function.as_ref().and_then(|name| name.demangle().ok());
                let location = frame.location.as_ref();
                locations.push(Location {
                    function: function.unwrap_or("a function with no name".into()).into(),
                    file: location.and_then(|location| location.file).map(Into::into),
                    line: location.and_then(|location| location.line),
                    column: location.and_then(|location| location.column),
                });
            }
        }
        // Line tables have short names, and the symbol has the whole path.
        if let Some(function) = self.function(address) {
            match locations.last_mut() {
                Some(outermost) => outermost.function = function,
                None => locations.push(Location { function, file: None, line: None, column: None }),
            }
        }
        locations
    }

    /// As [`locations`](Self::locations), for the call that returns to `address`.
    pub fn callers(&self, address: u64) -> Vec<Location> {
        self.locations(self.instruction(address).saturating_sub(1))
    }

    /// The location of the code that comes nearest to `column` of a line. `file` may lack its start.
    pub fn location_of(&self, file: &str, line: u32, column: u32) -> Option<Location> {
        let (mut headers, mut addresses) = (self.dwarf.units(), Vec::new());
        let name = Path::new(file).file_name()?.to_str()?;
        while let Ok(Some(header)) = headers.next() {
            let unit = self.dwarf.unit(header).ok()?;
            self.find_line(&unit, name, line.into(), &mut addresses).ok()?;
        }
        let in_file =
            |location: &Location| location.file.iter().any(|path| Path::new(path).ends_with(file));
        let locations = addresses.into_iter().flat_map(|address| self.locations(address));
        locations
            .filter(|location| location.line == Some(line) && in_file(location))
            .min_by_key(|location| location.column.unwrap_or(0).abs_diff(column))
    }

    /// Adds the addresses that a unit has for `line` of the files whose names end with `name`.
    fn find_line(
        &self,
        unit: &Unit<Reader<'a>>,
        name: &str,
        line: u64,
        addresses: &mut Vec<u64>,
    ) -> gimli::Result<()> {
        let Some(program) = &unit.line_program else { return Ok(()) };
        let named = |index: &u64| {
            let path = program.header().file(*index).map(|file| file.path_name());
            let path = path.and_then(|path| self.dwarf.attr_string(unit, path).ok());
            path.is_some_and(|path| path.ends_with(name.as_bytes()))
        };
        let files: Vec<u64> =
            (0..=program.header().file_names().len() as u64).filter(named).collect();
        if files.is_empty() {
            return Ok(());
        }
        let mut rows = program.clone().rows();
        while let Some((_, row)) = rows.next_row()? {
            if row.line().map(u64::from) == Some(line) && files.contains(&row.file_index()) {
                addresses.push(row.address());
            }
        }
        // A line that is all inlined calls, as an `unwrap` is, has no row of its own.
        let mut entries = unit.entries();
        while let Some((_, entry)) = entries.next_dfs()? {
            if entry.attr_value(gimli::DW_AT_call_line)?.and_then(|l| l.udata_value()) == Some(line)
                && let Some(AttributeValue::FileIndex(file)) =
                    entry.attr_value(gimli::DW_AT_call_file)?
                && files.contains(&file)
            {
                addresses.extend(self.dwarf.die_ranges(unit, entry)?.next()?.map(|r| r.begin));
            }
        }
        Ok(())
    }

    fn function(&self, address: u64) -> Option<String> {
        let symbol = self.elf.symbols().find(|symbol| {
            let offset = address.wrapping_sub(self.instruction(symbol.address()));
            offset < symbol.size() && symbol.kind() == SymbolKind::Text
        });
        Some(demangle_auto(symbol?.name().ok()?.into(), None).into())
    }

    /// On 32-bit Arm, the lowest bit of an address of code only says that the code is Thumb.
    fn instruction(&self, address: u64) -> u64 {
        address & !u64::from(self.elf.architecture() == Architecture::Arm)
    }
}
