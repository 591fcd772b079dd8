//! The `rma-cc` and `rma-c++` commands: the system's compiler, with the flags for kernel-rma.
//! Copies of the program under names such as `mpicc` are the wrappers of the [MPI tree](mpi).

mod check;
mod mpi;
mod request;
mod show;
mod sim;
mod target;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use request::{Language, Request, Show};

const HELP: &str = "\
Compiles and links a C or C++ program for kernel-rma.

Usage: rma-cc [OPTIONS] COMPILER-ARGUMENTS...

Options:
  --target TARGET  host, sim, riscv64, riscv32, aarch64, x86_64, cortex-m or blackhole
                   [default: $RMA_TARGET, or host]
  --check          Builds for `rma-run --check`, the race checker: give it when compiling and linking
  --static-rma     Links the runtime into the program, which bare metal always does
  -show            Prints the command and runs nothing
  -compile-info    As -show, for compiling
  -link-info       As -show, for linking
  --showme         As -show; with :compile, :link, :incdirs, :libdirs, :libs, :command or
                   :version, only that part
  --help           Prints this

All else goes to the compiler: $RMA_CC, or for C++ $RMA_CXX, or else the target's own.
C++ is chosen by the name rma-c++, or by a C++ source file among the arguments.
";

/// Where this command is installed: the directory above its own.
fn prefix(program: &Path) -> Result<PathBuf, String> {
    let prefix = program.ancestors().nth(2).filter(|prefix| prefix.join("include").is_dir());
    let missing = "is not in an installation: run `cargo xtask install --prefix DIR`";
    prefix.map(Into::into).ok_or_else(|| format!("{} {missing}", program.display()))
}

fn print(text: &[u8]) -> Result<(), String> {
    io::stdout().write_all(text).map_err(|error| format!("cannot print: {error}"))
}

/// What `show` asks for, of a command.
fn shown(show: Show, compiler: OsString, mut arguments: Vec<OsString>) -> Vec<u8> {
    match show {
        Show::Command => arguments.insert(0, compiler),
        Show::CompileFlags => {}
        Show::LinkFlags => arguments.retain(|word| !word.as_bytes().starts_with(b"-I")),
        Show::Values(flag) => {
            let values =
                arguments.iter().filter_map(|it| it.as_bytes().strip_prefix(flag.as_bytes()));
            arguments = values.map(|value| OsStr::from_bytes(value).into()).collect();
        }
        Show::Compiler => arguments = vec![compiler],
        Show::Version => return format!("kernel-rma {}\n", env!("CARGO_PKG_VERSION")).into(),
    }
    show::line(&arguments)
}

/// `program` is this command's file, and `wrapper` its name if it is one of the MPI tree's.
fn run(program: &Path, wrapper: Option<&OsStr>) -> Result<(), String> {
    let mut arguments = env::args_os();
    let called = arguments.next().unwrap_or_default();
    let request = Request::parse(wrapper.unwrap_or(&called), arguments)?;
    if request.help {
        return print(if wrapper.is_some() { mpi::HELP } else { HELP }.as_bytes());
    }
    let chosen = env::var_os(["RMA_CC", "RMA_CXX", "RMA_FC"][request.language as usize]);
    let choose = |usual: &str| chosen.filter(|name| !name.is_empty()).unwrap_or(usual.into());
    let (compiler, debian, arguments) = if wrapper.is_some() {
        let (compiler, debian) = mpi::compiler(request.language);
        (choose(compiler), debian, mpi::arguments(&prefix(program)?, &request)?)
    } else {
        let target = target::find(request.target.clone().or_else(|| env::var_os("RMA_TARGET")))?;
        let compiler = choose(target.compilers[usize::from(request.language == Language::Cxx)]);
        let arguments = target.arguments(&prefix(program)?, &request, &compiler)?;
        (compiler, target.debian, arguments)
    };
    if let Some(show) = request.show {
        return print(&shown(show, compiler, arguments));
    }
    let error = Command::new(&compiler).args(arguments).exec();
    Err(format!("cannot run {}: {error}; on Debian it is in {debian}", compiler.display()))
}

fn main() -> ExitCode {
    let program = env::current_exe().map_err(|error| format!("cannot find itself: {error}"));
    let name = program.as_deref().ok().and_then(Path::file_name);
    let wrapper = name.filter(|name| name.as_bytes().starts_with(b"mpi"));
    program.clone().and_then(|program| run(&program, wrapper)).map_or_else(
        |error| {
            eprintln!("{}: {error}", wrapper.unwrap_or("rma-cc".as_ref()).display());
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
