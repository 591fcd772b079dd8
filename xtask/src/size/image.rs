//! What a kernel's file says of its size.

use anyhow::{Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};

pub(super) struct Image {
    /// The bytes of instructions and constants.
    pub(super) code: u64,
    /// The bytes of its variables.
    pub(super) statics: u64,
    /// From its first byte to its arena, with stacks, guards and the launcher's pages.
    pub(super) extent: u64,
    /// The mangled names of what it has of `core::fmt`, and of implementations of its traits.
    pub(super) formatting: Vec<String>,
}

impl Image {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let file = object::File::parse(bytes)?;
        let size = |name| file.section_by_name(name).map_or(0, |section| section.size());
        let names: Vec<_> = file.symbols().filter_map(|symbol| symbol.name().ok()).collect();
        ensure!(size(".text") > 0 && !names.is_empty(), "it has no code, or has been stripped");
        let formats = |name: &&str| name.contains("4core3fmt") || name.contains("core..fmt..");
        let address = |name| file.symbol_by_name(name).map_or(0, |symbol| symbol.address());
        Ok(Self {
            extent: address("__arena_start").saturating_sub(address("__ram_start")),
            code: size(".text") + size(".rodata"),
            statics: size(".data") + size(".bss"),
            formatting: names.into_iter().filter(formats).map(Into::into).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatting_code_is_found_in_a_program_that_prints() {
        let bytes = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let image = Image::parse(&bytes).unwrap();
        assert!(image.formatting.iter().any(|name| name.contains("5write")));
        assert!(Image::parse(b"no image").is_err());
    }
}
