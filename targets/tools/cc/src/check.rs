//! The flags of `--check`, which has the compiler report each load and store to the race checker.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::request::Request;
use crate::target::{is_clang, joined};

/// Where the checked library is, in the directory of the usual one.
pub(crate) const DIRECTORY: &str = "check";

/// The functions that `wrappers.h` stands in for.
const WRAPPED: &str = "memcpy memmove memset memcmp strlen strcmp strncmp strcpy strncpy \
    strcat bzero bcopy qsort free realloc fread fwrite fgets puts fputs \
    printf fprintf sprintf snprintf abort __assert_fail";
/// Likewise, the forms of C++'s `delete`.
const DELETE: [&str; 4] = ["_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"];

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
    let is_clang = is_clang(compiler);
    let mut all: Vec<OsString> = match is_clang {
        true => CLANG.map(Into::into).into(),
        false => vec![joined("-specs=", &files.join("gcc.specs"))],
    };
    all.extend(["-g".into()].into_iter().chain(request.arguments.iter().cloned()));
    // These keep the compiler from hiding an access in code of its own, or the line of a call.
    all.extend(["-fno-lto", "-U_FORTIFY_SOURCE", "-fno-optimize-sibling-calls"].map(Into::into));
    all.extend(WRAPPED.split(' ').map(|name| format!("-fno-builtin-{name}").into()));
    if cfg!(target_arch = "x86_64") {
        // Or GCC would expand such a built-in as std::fill's in place, without instrumenting it.
        all.extend((!is_clang).then(|| "-mstringop-strategy=libcall".into()));
        all.extend(inlining(files, request, is_clang));
    }
    if request.links {
        // The linker would wrap the runtime's own calls too.
        if request.is_static() {
            return Err(
                "the checker's library is shared: leave out -static and --static-rma".into()
            );
        }
        let wrapped = WRAPPED.split(' ').chain(DELETE);
        all.extend(wrapped.map(|name| format!("-Wl,--wrap={name}").into()));
        all.push("-Wl,--export-dynamic-symbol=rma_check_*".into());
        all.extend(["-Xlinker".into(), instrument.into()]);
    }
    Ok(all)
}

/// The flags for `inline.h`, or none if the command is better left with plain calls.
fn inlining(files: &Path, request: &Request, is_clang: bool) -> Vec<OsString> {
    let objects = |word: &OsString| match word.as_bytes() {
        // The header's text would be in the output, or is in the wrong syntax.
        b"-E" | b"-M" | b"-MM" | b"-masm=intel" => true,
        // A file of options could have any of those.
        [b'@', ..] => true,
        // Only Clang's own assembler takes all that is written for it.
        [.., b'.', b's' | b'S'] => is_clang && !request.arguments.contains(&"-S".into()),
        b"-emit-llvm" | b"-fintegrated-as" => true,
        _ => false,
    };
    if request.arguments.iter().any(objects) {
        return Vec::new();
    }
    // Clang's assembler does not apply macros to the compiler's code. The other flag has a compiler
    // note which registers each function changes.
    let flags: &[&str] =
        if is_clang { &["-fno-integrated-as", "-mllvm", "-enable-ipra"] } else { &["-fipa-ra"] };
    let header = ["-include".into(), files.join("inline.h").into()];
    flags.iter().map(OsString::from).chain(header).collect()
}
