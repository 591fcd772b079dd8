//! Gives each constant of a static library a section of its own, so that a program links only those
//! that it uses.
//!
//! A linker keeps or drops whole sections. LLVM gives one to each function and most constants, but
//! pools these, whichever function they belong to:
//!
//! | Section | Holds |
//! |---|---|
//! | `.rodata.str1.1` | what ends with a zero byte, as the template of every formatted message does |
//! | `.rodata.cst4` to `.rodata.cst32` | what has exactly that size, such as the name of a call |
//! | `.rodata`, on RISC-V | the tables that LLVM makes up for a function, such as one to count zero bits |
//!
//! LLVM has no option against it, and GNU ld cannot drop a part of such a pool.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::build::elf::{Builder, Relocation, Section, SectionData, SectionId, SymbolId};
use object::elf;

use super::library::run;

/// Splits the pools of every object in `archive`, in place. `ar` is that of the archive's target.
pub(super) fn split_archive(archive: &Path, ar: &Path) -> Result<()> {
    let directory = tempfile::tempdir()?;
    run(Command::new(ar).current_dir(&directory).arg("x").arg(archive))?;
    let mut members = Vec::new();
    for entry in fs::read_dir(&directory)? {
        let member = entry?.path();
        let object = split_object(&fs::read(&member)?);
        fs::write(&member, object.with_context(|| format!("cannot split {}", member.display()))?)?;
        members.push(member);
    }
    run(Command::new(ar).arg("rs").arg(archive).args(members))
}

/// A constant that has left its pool.
struct Constant {
    /// Where it was in the pool.
    start: u64,
    section: SectionId,
    /// The symbol of that section.
    symbol: SymbolId,
}

/// The constant that holds the byte at `offset` of a pool, and how far into it that byte is.
fn locate(pool: &[Constant], offset: u64) -> (&Constant, u64) {
    let constant = &pool[pool.partition_point(|constant| constant.start <= offset) - 1];
    (constant, offset - constant.start)
}

/// The pool with this `key`, among the few of an object.
fn look_up<K: PartialEq, P>(pools: &[(K, P)], key: Option<K>) -> Option<&P> {
    let key = key?;
    pools.iter().find(|(own, _)| *own == key).map(|(_, pool)| pool)
}

fn split_object(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut file = Builder::read(bytes)?;
    let pools: Vec<_> = (find_pools(&file).into_iter())
        .map(|(pool, starts)| (pool, split_pool(&mut file, pool, &starts)))
        .collect();

    // Code names a constant by a symbol of its own, or by that of the pool with an offset.
    let mut by_symbol = Vec::new();
    for symbol in &mut file.symbols {
        let Some(pool) = look_up(&pools, symbol.section) else { continue };
        if symbol.st_type() == elf::STT_SECTION {
            by_symbol.push((symbol.id(), pool.as_slice()));
        } else {
            let (constant, offset) = locate(pool, symbol.st_value);
            (symbol.section, symbol.st_value) = (Some(constant.section), offset);
        }
    }
    let sections: Vec<_> = file.sections.iter().map(Section::id).collect();
    sections.into_iter().try_for_each(|section| redirect(&mut file, section, &by_symbol))?;
    pools.iter().for_each(|&(pool, _)| file.sections.get_mut(pool).delete = true);

    // LLVM keeps the names of sections with those of symbols. The writer wants them apart.
    if !file.sections.iter().any(|section| matches!(section.data, SectionData::SectionString)) {
        let names = file.sections.add();
        (names.name, names.sh_type) = (".shstrtab".into(), elf::SHT_STRTAB);
        names.data = SectionData::SectionString;
    }
    let mut bytes = Vec::new();
    file.write(&mut bytes)?;
    Ok(bytes)
}

/// Each pool, with the offsets at which its constants start.
fn find_pools(file: &Builder) -> Vec<(SectionId, Vec<u64>)> {
    let starts = |section: &Section| {
        let SectionData::Data(data) = &section.data else { return None };
        let has = |flag: u32| section.sh_flags & u64::from(flag) != 0;
        if !section.is_alloc() || data.is_empty() {
            return None;
        }
        if has(elf::SHF_MERGE) {
            let size = section.sh_entsize as usize;
            let follows_a_string = |&at: &usize| data[at - size..at].iter().all(|&byte| byte == 0);
            let is_start = |at: &usize| !has(elf::SHF_STRINGS) || *at == 0 || follows_a_string(at);
            return Some(
                (0..data.len()).step_by(size).filter(is_start).map(|at| at as u64).collect(),
            );
        }
        // Only labels show where these tables start, and only RISC-V keeps its labels. Anything else
        // in the section comes from assembly code, which may count on the order of its data.
        let symbols = file.symbols.iter().filter(|symbol| symbol.section == Some(section.id()));
        // `$d` only tells a disassembler that data follows.
        let symbols = symbols.filter(|symbol| *symbol.name != *b"$d");
        let labels = symbols.map(|it| it.name.starts_with(b".LCPI").then_some(it.st_value));
        let labels = (*section.name == *b".rodata").then(|| labels.collect::<Option<Vec<_>>>());
        let mut starts = labels.flatten()?;
        starts.sort_unstable();
        (starts.first() == Some(&0)).then_some(starts)
    };
    let pools = file.sections.iter().filter_map(|section| Some((section.id(), starts(section)?)));
    // A table of addresses has relocations, which would have to be split too.
    let is_relocated = |pool| file.sections.iter().any(|it| it.sh_info_section == Some(pool));
    pools.filter(|&(pool, _)| !is_relocated(pool)).collect()
}

/// Copies each constant into a new section, which the linker may merge with an equal one.
fn split_pool(file: &mut Builder, pool: SectionId, starts: &[u64]) -> Vec<Constant> {
    let empty = SectionData::Data(Vec::new().into());
    let SectionData::Data(data) = std::mem::replace(&mut file.sections.get_mut(pool).data, empty)
    else {
        unreachable!("a pool has data");
    };
    let ends = starts.iter().skip(1).copied().chain([data.len() as u64]);
    let split = |(&start, end): (&u64, u64)| {
        let section = file.sections.copy(pool);
        section.data = SectionData::Data(data[start as usize..end as usize].to_vec().into());
        if section.sh_flags & u64::from(elf::SHF_MERGE) == 0 {
            section.sh_flags |= u64::from(elf::SHF_MERGE);
            section.sh_entsize = end - start;
        }
        let (section, symbol) = (section.id(), file.symbols.add());
        symbol.section = Some(section);
        symbol.set_st_info(elf::STB_LOCAL, elf::STT_SECTION);
        Constant { start, section, symbol: symbol.id() }
    };
    starts.iter().zip(ends).map(split).collect()
}

/// If `table` holds relocations, makes those that name one of `pools` name the constant's own section.
fn redirect(file: &mut Builder, table: SectionId, pools: &[(SymbolId, &[Constant])]) -> Result<()> {
    let section = file.sections.get_mut(table);
    let (has_addends, target) = (section.sh_type == elf::SHT_RELA, section.sh_info_section);
    let SectionData::Relocation(relocations) = &mut section.data else { return Ok(()) };
    let mut relocations = std::mem::take(relocations);
    for relocation in &mut relocations {
        let Some(pool) = look_up(pools, relocation.symbol) else { continue };
        let (constant, offset);
        if has_addends {
            (constant, offset) = locate(pool, relocation.r_addend.try_into()?);
            relocation.r_addend = offset.try_into()?;
        } else {
            let word = addend_in_place(file, target, relocation)?;
            (constant, offset) = locate(pool, u32::from_le_bytes(*word).into());
            *word = u32::try_from(offset)?.to_le_bytes();
        }
        relocation.symbol = Some(constant.symbol);
    }
    file.sections.get_mut(table).data = SectionData::Relocation(relocations);
    Ok(())
}

/// On 32-bit Arm, the offset from the symbol is in the word of `target` that is to be relocated.
fn addend_in_place<'a>(
    file: &'a mut Builder,
    target: Option<SectionId>,
    &Relocation { r_type, r_offset, .. }: &Relocation,
) -> Result<&'a mut [u8; 4]> {
    let is_word = (file.header.e_machine, r_type) == (elf::EM_ARM, elf::R_ARM_ABS32);
    ensure!(is_word, "a relocation of the unknown type {r_type} names a pool of constants");
    let word = match target.map(|target| &mut file.sections.get_mut(target).data) {
        Some(SectionData::Data(data)) => data.to_mut().get_mut(r_offset as usize..),
        _ => None,
    };
    word.and_then(<[u8]>::first_chunk_mut).context("a relocation lies outside its section")
}

#[cfg(test)]
mod tests {
    use object::{
        Architecture, BinaryFormat, Endianness, Object, ObjectSection, ObjectSymbol,
        RelocationFlags, RelocationTarget, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
        write,
    };

    use super::*;

    fn object(architecture: Architecture) -> write::Object<'static> {
        write::Object::new(BinaryFormat::Elf, architecture, Endianness::Little)
    }

    fn add(
        file: &mut write::Object,
        name: &str,
        kind: SectionKind,
        data: &[u8],
    ) -> write::SectionId {
        let section = file.add_section(Vec::new(), name.into(), kind);
        file.append_section_data(section, data, 1);
        section
    }

    fn section_of<'a>(file: &object::File<'a>, symbol: &object::Symbol) -> &'a [u8] {
        file.section_by_index(symbol.section_index().unwrap()).unwrap().data().unwrap()
    }

    #[test]
    fn a_pointer_into_a_pool_leads_to_the_same_byte_of_a_string_that_is_alone() {
        let words =
            [(Architecture::Arm, elf::R_ARM_ABS32), (Architecture::X86_64, elf::R_X86_64_32)];
        for (architecture, r_type) in words {
            let mut file = object(architecture);
            let pool =
                add(&mut file, ".rodata.str1.1", SectionKind::ReadOnlyString, b"a\0bcd\0e\0");
            let (data, symbol) =
                (add(&mut file, ".data", SectionKind::Data, &[0; 4]), file.section_symbol(pool));
            let flags = RelocationFlags::Elf { r_type };
            file.add_relocation(data, write::Relocation { offset: 0, symbol, addend: 3, flags })
                .unwrap();

            let bytes = split_object(&file.write().unwrap()).unwrap();
            let file = object::File::parse(&*bytes).unwrap();
            let data = file.section_by_name(".data").unwrap();
            let (_, relocation) = data.relocations().next().unwrap();
            let RelocationTarget::Symbol(symbol) = relocation.target() else { panic!() };
            assert_eq!(section_of(&file, &file.symbol_by_index(symbol).unwrap()), b"bcd\0");
            assert_eq!(relocation.addend() + i64::from(data.data().unwrap()[0]), 1);
        }
    }

    #[test]
    fn the_compilers_tables_are_split_but_not_the_data_of_assembly_code() {
        for (second, expected) in [(".LCPI1_0", &b"def"[..]), ("own", b"abcdef")] {
            let mut file = object(Architecture::Riscv64);
            let pool = add(&mut file, ".rodata", SectionKind::ReadOnlyData, b"abcdef");
            for (name, value) in [("$d", 0), (".LCPI0_0", 0), (second, 3)] {
                file.add_symbol(write::Symbol {
                    name: name.into(),
                    value,
                    size: 0,
                    kind: SymbolKind::Label,
                    scope: SymbolScope::Compilation,
                    weak: false,
                    section: write::SymbolSection::Section(pool),
                    flags: SymbolFlags::None,
                });
            }
            let bytes = split_object(&file.write().unwrap()).unwrap();
            let file = object::File::parse(&*bytes).unwrap();
            let symbol = file.symbol_by_name(second).unwrap();
            let section = section_of(&file, &symbol);
            assert_eq!((section, section[symbol.address() as usize]), (expected, b'd'));
        }
    }
}
