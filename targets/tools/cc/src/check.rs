//! The flags of `--check`, which has the compiler report each load and store to the race checker.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::request::Request;
use crate::target::{is_clang, joined};

/// Where the checked library is, in the directory of the usual one.
pub(crate) const DIRECTORY: &str = "check";

/// The functions that `wrappers.h` stands in for.
const WRAPPED: &str = "memcpy memmove memset memcmp strlen strcmp strncmp strcpy strncpy \
    free realloc fread fwrite puts fputs printf fprintf sprintf snprintf abort __assert_fail";

/// Clang instruments no access of more than 16 bytes, and does so only after it has made vectors.
const CLANG: [&str; 8] = [
    "-fsanitize=thread",
    "-fno-sanitize-link-runtime",
    "-fno-sanitize-thread-func-entry-exit",
    "-mllvm",
    "-tsan-distinguish-volatile",
    "-fno-vectorize",
    "-fno-slp-vectorize",
    "-Qunused-arguments",
];

/// The program's own arguments, with those for checking around them. `files` is the directory of the
/// checked library.
pub(crate) fn arguments(
    files: &Path,
    request: &Request,
    compiler: &OsStr,
) -> Result<Vec<OsString>, String> {
    let instrument = files.join("instrument.o");
    if !instrument.is_file() {
        return Err(format!("{} is missing: run `cargo xtask install`", instrument.display()));
    }
    let mut all: Vec<OsString> = match is_clang(compiler) {
        true => CLANG.map(Into::into).into(),
        false => vec![joined("-specs=", &files.join("gcc.specs"))],
    };
    all.extend(["-g".into()].into_iter().chain(request.arguments.iter().cloned()));
    // These keep the compiler from hiding an access in code of its own, or the line of a call.
    all.extend(["-fno-lto", "-U_FORTIFY_SOURCE", "-fno-optimize-sibling-calls"].map(Into::into));
    all.extend(WRAPPED.split(' ').map(|name| format!("-fno-builtin-{name}").into()));
    if request.links {
        // The linker would wrap the runtime's own calls too.
        if request.is_static() {
            return Err(
                "the checker's library is shared: leave out -static and --static-rma".into()
            );
        }
        all.extend(WRAPPED.split(' ').map(|name| format!("-Wl,--wrap={name}").into()));
        all.extend(["-Xlinker".into(), instrument.into()]);
    }
    Ok(all)
}
