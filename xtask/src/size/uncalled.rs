//! Finds what the smallest MPI program has linked of calls that it does not make.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

/// Parts of the messages of such calls. The first five are in templates, and the others are
/// constants of 8 or 16 bytes: LLVM pools both kinds.
const TEXTS: [&str; 7] = [
    "kernel-rma does not support ",
    "a graph of ",
    "an edge leads to node ",
    "no message has ",
    " callback has failed",
    "sessions",
    "MPI_T_ERR_MEMORY",
];

/// Their modules, as a mangled name spells them.
const MODULES: [&str; 6] = [
    "3mpi11unsupported",
    "3mpi4comm5graph",
    "3mpi10collective13neighbourhood",
    "3mpi5point7matched",
    "3mpi7request11generalised",
    "3mpi4tool",
];

/// What a program or a library holds.
#[derive(Default)]
struct Contents {
    /// With a line break between sections.
    constants: String,
    symbols: BTreeSet<String>,
}

impl Contents {
    fn add(&mut self, object: &[u8]) -> Result<()> {
        use SectionKind::{ReadOnlyData, ReadOnlyString};
        let file = object::File::parse(object)?;
        for section in
            file.sections().filter(|it| matches!(it.kind(), ReadOnlyData | ReadOnlyString))
        {
            self.constants.extend([&*String::from_utf8_lossy(section.data()?), "\n"]);
        }
        let names = file.symbols().filter(|it| it.is_definition()).filter_map(|it| it.name().ok());
        self.symbols.extend(names.filter(|name| !name.starts_with('.')).map(Into::into));
        Ok(())
    }

    /// Those of [`TEXTS`] and [`MODULES`] that it has.
    fn samples(&self) -> impl Iterator<Item = &'static str> {
        let texts = TEXTS.into_iter().filter(|text| self.constants.contains(text));
        texts.chain(
            MODULES.into_iter().filter(|it| self.symbols.iter().any(|name| name.contains(it))),
        )
    }

    /// The names of the MPI functions that it defines.
    fn calls(&self) -> BTreeSet<&str> {
        self.symbols
            .iter()
            .filter(|name| name.starts_with("PMPI_"))
            .map(|name| &name[1..])
            .collect()
    }
}

/// The texts, modules and names of calls that `program` should not have taken from `archive`.
pub(super) fn find(program: &[u8], archive: &[u8]) -> Result<Vec<String>> {
    let (mut linked, mut library) = (Contents::default(), Contents::default());
    linked.add(program)?;
    for member in ArchiveFile::parse(archive)?.members() {
        library.add(member?.data(archive)?)?;
    }
    let present: Vec<_> = library.samples().collect();
    for sample in TEXTS.iter().chain(&MODULES) {
        ensure!(present.contains(sample), "the library has no {sample:?} any more: choose another");
    }
    let (made, all) = (linked.calls(), library.calls());
    ensure!(made.contains("MPI_Put"), "the program has no symbols of MPI");
    // One name can be the start of another, as `MPI_Init` is of `MPI_Initialized`.
    let is_named = |call: &str| {
        linked.constants.contains(call) && !made.iter().any(|longer| longer.starts_with(call))
    };
    let names = all.difference(&made).copied().filter(|call| is_named(call));
    Ok(linked.samples().map(Into::into).chain(names.map(Into::into)).collect())
}
