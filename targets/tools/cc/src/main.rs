//! The `rma-cc` and `rma-c++` commands: the system's compiler, with the flags for kernel-rma.

mod request;
mod show;
mod target;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use request::Request;

const HELP: &str = "\
Compiles and links a C or C++ program for kernel-rma.

Usage: rma-cc [OPTIONS] COMPILER-ARGUMENTS...

Options:
  --target TARGET  host, riscv64, riscv32, aarch64, x86_64, cortex-m or blackhole
                   [default: $RMA_TARGET, or host]
  --static-rma     Links the runtime into the program, which bare metal always does
  -show            Prints the command and runs nothing
  -compile-info    As -show, for compiling
  -link-info       As -show, for linking
  --help           Prints this

All else goes to the compiler: $RMA_CC, or for C++ $RMA_CXX, or else the target's own.
C++ is chosen by the name rma-c++, or by a C++ source file among the arguments.
";

/// Where this command is installed: the directory above its own.
fn prefix() -> Result<PathBuf, String> {
    let program = env::current_exe().map_err(|error| format!("cannot find itself: {error}"))?;
    let prefix = program.ancestors().nth(2).filter(|prefix| prefix.join("include").is_dir());
    let missing = "is not in an installation: run `cargo xtask install --prefix DIR`";
    prefix.map(Into::into).ok_or_else(|| format!("{} {missing}", program.display()))
}

fn print(text: &[u8]) -> Result<(), String> {
    io::stdout().write_all(text).map_err(|error| format!("cannot print: {error}"))
}

fn run() -> Result<(), String> {
    let mut arguments = env::args_os();
    let request = Request::parse(&arguments.next().unwrap_or_default(), arguments)?;
    if request.help {
        return print(HELP.as_bytes());
    }
    let target = target::find(request.target.clone().or_else(|| env::var_os("RMA_TARGET")))?;
    let chosen = env::var_os(if request.cxx { "RMA_CXX" } else { "RMA_CC" });
    let compiler = chosen.filter(|name| !name.is_empty());
    let compiler = compiler.unwrap_or_else(|| target.compilers[usize::from(request.cxx)].into());
    let arguments = target.arguments(&prefix()?, &request)?;
    if request.show {
        let words: Vec<OsString> = [compiler].into_iter().chain(arguments).collect();
        return print(&show::line(&words));
    }
    let error = Command::new(&compiler).args(arguments).exec();
    Err(format!("cannot run {}: {error}; on Debian it is in {}", compiler.display(), target.debian))
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("rma-cc: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
