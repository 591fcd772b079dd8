//! The MPI tree: what build systems look for when they look for an MPI.
//!
//! ```text
//! mpi/bin/      mpicc, mpicxx, mpifort, mpiexec and their other names
//! mpi/include/  mpi.h, mpif.h, mpi.mod and its source
//! mpi/lib/      libmpi_abi.so.1, libmpi_abi_fortran.so, pkgconfig/
//! ```
//!
//! `libmpi_abi.so.1` is an ELF filter: it lists MPI's names, and the loader takes their code from
//! `libkernel-rma.so`. So a process has one runtime, under however many names it asks for it, and a
//! program that brings its own ARMCI links to none of ours.

mod header;
mod module;
mod procedures;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use header::Header;

use super::library::{CC, SHARED, run};
use super::{files, sources};
use crate::install::{self, Tool};

pub(super) const FORTRAN: Tool = Tool { program: "gfortran", debian: &["gfortran"], conda: &[] };

const LIBRARY: &str = "libmpi_abi.so.1";
const FORTRAN_LIBRARY: &str = "libmpi_abi_fortran.so";
/// What the Fortran bindings need of the library, beside MPI itself.
const FOR_FORTRAN: [&str; 2] = ["rma_fortran_create_errhandler", "rma_fortran_op_create"];

/// Each tool, and the names under which it plays a part of MPI.
const COMMANDS: [(&str, &[&str]); 2] = [
    ("rma-cc", &["mpicc", "mpicxx", "mpic++", "mpifort", "mpif90", "mpif77"]),
    ("rma-run", &["mpiexec", "mpirun"]),
];

/// Adds the tree to an installation that has its tools and its library.
pub(super) fn install(prefix: &Path) -> Result<()> {
    let (tree, scratch) = (prefix.join("mpi"), tempfile::tempdir()?);
    files::copy_if_changed(&sources().join("include/mpi.h"), &tree.join("include/mpi.h"))?;
    let header = Header::parse(&fs::read_to_string(tree.join("include/mpi.h"))?)?;
    for (tool, names) in COMMANDS {
        // Not symbolic links, which build systems resolve, and so lose the name.
        let tool = prefix.join("bin").join(tool);
        names.iter().try_for_each(|name| files::hard_link(&tool, &tree.join("bin").join(name)))?;
    }
    filter(&header, &tree, scratch.path())?;
    fortran_library(&header, &tree, scratch.path())?;
    fortran_module(&header, &tree, scratch.path())?;
    for name in ["mpi", "mpi_abi", "mpi-c", "mpi-cxx", "mpi-fort"] {
        let description = format!(
            "prefix=${{pcfiledir}}/../..\n\n\
             Name: {name}\n\
             Description: MPI on kernel-rma, with the standard ABI\n\
             Version: {}\n\
             Cflags: -I${{prefix}}/include\n\
             Libs: -L${{prefix}}/lib -Wl,-rpath,${{prefix}}/lib {}-lmpi_abi\n",
            env!("CARGO_PKG_VERSION"),
            if name == "mpi-fort" { "-lmpi_abi_fortran " } else { "" },
        );
        files::write(&tree.join(format!("lib/pkgconfig/{name}.pc")), description.as_bytes())?;
    }
    Ok(())
}

fn shared_library(name: &str, draft: &Path) -> Result<Command> {
    let mut link = Command::new(CC.ensure()?);
    link.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"]).arg(draft);
    link.arg(format!("-Wl,-soname,{name}"));
    Ok(link)
}

fn filter(header: &Header, tree: &Path, scratch: &Path) -> Result<()> {
    let both = header.functions.iter().flat_map(|it| [it.name.clone(), format!("P{}", it.name)]);
    let names = both.chain(FOR_FORTRAN.map(Into::into));
    let aliases =
        names.map(|name| format!("void {name}(void) __attribute__((alias(\"listed\")));\n"));
    let source = aliases.collect::<String>() + "static void listed(void) { __builtin_trap(); }\n";
    fs::write(scratch.join("names.c"), source)?;
    // Here, it also serves a program that is linked by `mpicc` with `-larmci`.
    files::link(&format!("../../lib/{SHARED}"), &tree.join("lib").join(SHARED))?;
    files::replace(&tree.join("lib").join(LIBRARY), |draft| {
        let mut link = shared_library(LIBRARY, draft)?;
        link.arg(format!("-Wl,--filter={SHARED},-rpath,$ORIGIN"));
        run(link.arg(scratch.join("names.c")))
    })?;
    ["libmpi_abi.so", "libmpi.so"]
        .iter()
        .try_for_each(|it| files::link(LIBRARY, &tree.join("lib").join(it)))
}

fn fortran_library(header: &Header, tree: &Path, scratch: &Path) -> Result<()> {
    let (directory, cc) = (sources().join("fortran"), CC.ensure()?);
    let written =
        ["attributes.c", "callbacks.c", "irregular.c", "support.c"].map(|it| directory.join(it));
    let includes = |command: &mut Command| {
        command.arg("-I").arg(tree.join("include")).arg("-I").arg(&directory);
    };
    // Macros define some of the procedures there, so only the preprocessor knows their names.
    let mut expand = Command::new(cc);
    includes(expand.args(["-E", "-P"]).args(&written));
    let expanded = String::from_utf8(expand.output()?.stdout)?;
    let source = procedures::source(header, |name| expanded.contains(&format!(" p{name}_(")));
    fs::write(scratch.join("procedures.c"), source)?;
    files::replace(&tree.join("lib").join(FORTRAN_LIBRARY), |draft| {
        let mut link = shared_library(FORTRAN_LIBRARY, draft)?;
        includes(link.args(["-O1", "-fno-plt", "-pthread", "-Wl,-z,defs,-rpath,$ORIGIN"]));
        run(link
            .args(&written)
            .arg(scratch.join("procedures.c"))
            .arg(tree.join("lib").join(LIBRARY)))
    })
}

/// A module file suits one compiler, so the tree has its source too.
fn fortran_module(header: &Header, tree: &Path, scratch: &Path) -> Result<()> {
    let (include, special) =
        (tree.join("include"), fs::read_to_string(sources().join("fortran/special.inc"))?);
    files::write(&include.join("mpif.h"), module::include_file(header, &special).as_bytes())?;
    files::write(&include.join("mpi.f90"), module::source(header, &special).as_bytes())?;
    let Some(compiler) = install::find(FORTRAN.program) else {
        eprintln!("note: `use mpi` needs gfortran: install that, and then run this command again");
        return Ok(());
    };
    run(Command::new(compiler)
        .current_dir(scratch)
        .args(["-fsyntax-only"])
        .arg(include.join("mpi.f90")))?;
    files::copy_if_changed(&scratch.join("mpi.mod"), &include.join("mpi.mod"))
}
