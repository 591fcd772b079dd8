//! The flags of `mpicc`, `mpicxx` and `mpifort`, which build for this machine against the MPI ABI.

use std::ffi::OsString;
use std::path::Path;

use crate::request::{Language, Request};
use crate::target::{joined, run_path};

pub(crate) const HELP: &str = "\
Compiles and links an MPI program for kernel-rma: mpicc for C, mpicxx for C++, mpifort for Fortran.

Usage: mpicc [OPTIONS] COMPILER-ARGUMENTS...

Options:
  -show, --showme  Prints the command and runs nothing
  -compile-info    As -show, for compiling
  -link-info       As -show, for linking
  --showme:PART    Prints only compile, link, incdirs, libdirs, libs, command or version
  --help           Prints this

All else goes to the compiler: $RMA_CC, $RMA_CXX or $RMA_FC, or else cc, c++ or gfortran.
";

/// The compiler, and Debian's package of it.
pub(crate) fn compiler(language: Language) -> (&'static str, &'static str) {
    match language {
        Language::C => ("cc", "gcc"),
        Language::Cxx => ("c++", "g++"),
        Language::Fortran => ("gfortran", "gfortran"),
    }
}

/// All that the compiler is given. `tree` is the MPI tree.
pub(crate) fn arguments(tree: &Path, request: &Request) -> Result<Vec<OsString>, String> {
    if request.target.is_some() || request.is_static() && request.links {
        return Err("the MPI tree has a shared library for this machine: for another target or a \
                    static link, use rma-cc"
            .into());
    }
    if request.check {
        return Err("the race checker's library is not in the MPI tree: use rma-cc --check".into());
    }
    let (mut all, libraries) = (request.arguments.clone(), tree.join("lib"));
    all.push(joined("-I", &tree.join("include")));
    if request.links {
        all.extend([joined("-L", &libraries)].into_iter().chain(run_path(&libraries)));
        all.extend((request.language == Language::Fortran).then(|| "-lmpi_abi_fortran".into()));
        all.push("-lmpi_abi".into());
    }
    Ok(all)
}
