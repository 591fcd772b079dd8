//! The flags of the target `sim`: a program for this machine, whose ranks run in the simulator.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::check;
use crate::request::Request;
use crate::target::{is_clang, joined, run_path};

pub(crate) const NAME: &str = "sim";

/// `start.o` counts the program's basic blocks, which is how computing takes virtual time.
const COMPILING: [&str; 2] = ["-DKERNEL_RMA_SIM", "-fsanitize-coverage=trace-pc"];

/// All that the compiler is given.
pub(crate) fn arguments(
    prefix: &Path,
    request: &Request,
    compiler: &OsStr,
) -> Result<Vec<OsString>, String> {
    let libraries = prefix.join("lib").join(NAME);
    if !libraries.join("start.o").is_file() {
        return Err(format!(
            "{} has no libraries for sim: run `cargo xtask install`",
            prefix.display()
        ));
    }
    let mut all = Vec::from(COMPILING.map(OsString::from));
    let start = libraries.join("start.o");
    let (libraries, own) = match libraries.join(check::DIRECTORY) {
        checked if request.check => {
            (checked.clone(), check::arguments(&checked, request, compiler)?)
        }
        _ => (libraries, request.arguments.clone()),
    };
    all.extend(own.into_iter().chain([joined("-I", &prefix.join("include"))]));
    if request.links {
        if request.is_static() {
            return Err(
                "the simulator's library is shared: leave out -static and --static-rma".into()
            );
        }
        // Clang would link a library of its own for the counting, which need not be installed.
        all.extend(is_clang(compiler).then(|| "-fno-sanitize-link-runtime".into()));
        all.extend(["-Xlinker".into(), start.into(), joined("-L", &libraries)]);
        all.extend(run_path(&libraries).into_iter().chain(["-lkernel-rma".into(), "-ldl".into()]));
    }
    Ok(all)
}
