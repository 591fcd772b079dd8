//! The flags of each target.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use crate::request::Request;
use crate::{check, sim};

pub(crate) struct Target {
    name: &'static str,
    /// For C and for C++.
    pub(crate) compilers: [&'static str; 2],
    pub(crate) debian: &'static str,
    machine: Option<Machine>,
}

/// The flags of a bare-metal target.
#[derive(Clone, Copy)]
struct Machine {
    /// Those that choose the C library, and take away what the compiler assumes of a system.
    system: &'static [&'static [&'static str]],
    compiling: &'static [&'static str],
    linking: &'static [&'static str],
}

const TARGETS: &[Target] = &[
    Target { name: "host", compilers: ["cc", "c++"], debian: "gcc and g++", machine: None },
    Target {
        name: "riscv64",
        compilers: ["riscv64-unknown-elf-gcc"; 2],
        debian: "gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf",
        machine: Some(Machine {
            system: &[PICOLIBC],
            compiling: &["-march=rv64imafdc", "-mabi=lp64d", "-mcmodel=medany"],
            linking: &[LARGE_STACK],
        }),
    },
    Target {
        name: "riscv32",
        compilers: ["riscv64-unknown-elf-gcc"; 2],
        debian: "gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf",
        machine: Some(Machine {
            system: &[PICOLIBC],
            compiling: &["-march=rv32imafdc", "-mabi=ilp32d"],
            linking: &[LARGE_STACK],
        }),
    },
    Target {
        name: "aarch64",
        compilers: ["aarch64-linux-gnu-gcc"; 2],
        debian: "g++-aarch64-linux-gnu and picolibc-aarch64-linux-gnu",
        machine: Some(Machine {
            system: &[PICOLIBC, NOT_LINUX],
            compiling: &["-march=armv8.2-a"],
            linking: &[LARGE_STACK, "-static", "-Wl,--build-id=none"],
        }),
    },
    Target {
        name: "cortex-m",
        compilers: ["arm-none-eabi-gcc"; 2],
        debian: "gcc-arm-none-eabi and picolibc-arm-none-eabi",
        // The interfaces take an enumeration to be as wide as an `int`. picolibc's has none.
        machine: Some(Machine {
            system: &[PICOLIBC],
            compiling: &["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-fno-short-enums"],
            linking: &["-Wl,--no-enum-size-warning,-z,noexecstack"],
        }),
    },
    Target {
        name: "x86_64",
        compilers: ["x86_64-linux-gnu-gcc"; 2],
        debian: "g++ and musl-dev, on an x86_64 machine",
        machine: Some(Machine {
            system: &[MUSL, NOT_LINUX],
            // A trap's report finds the caller by the frame pointer.
            compiling: &["-march=x86-64", "-fno-omit-frame-pointer"],
            linking: &[
                LARGE_STACK,
                "-static",
                "-L/usr/lib/x86_64-linux-musl",
                "-Wl,--build-id=none,--gc-sections,-z,noexecstack",
            ],
        }),
    },
    Target {
        name: "blackhole",
        compilers: ["riscv64-unknown-elf-gcc"; 2],
        debian: "gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf",
        // The cores have Zba and Zbb too, but picolibc is built for no set that names them.
        // Even atomic loads and stores are calls, since they must take the lock that updates take.
        machine: Some(Machine {
            system: &[PICOLIBC],
            compiling: &[
                "-march=rv32im",
                "-mabi=ilp32",
                "-D__blackhole__",
                "-fno-inline-atomics",
                // For these two, GCC before version 14 would still use plain loads and stores.
                "-D__atomic_test_and_set(flag,order)=(__atomic_exchange_1(flag,1,order)!=0)",
                "-D__atomic_clear(flag,order)=__atomic_store_1(flag,0,order)",
            ],
            linking: &["-Wl,--defsym=__stack_size=128K"],
        }),
    },
    Target { name: sim::NAME, compilers: ["cc", "c++"], debian: "gcc and g++", machine: None },
];

/// picolibc declares the clocks only for a system that says it has them. There is no C++ library,
/// and so no unwinder.
const PICOLIBC: &[&str] = &[
    "--specs=picolibc.specs",
    "-D_POSIX_TIMERS=200809L",
    "-D_POSIX_MONOTONIC_CLOCK=200809L",
    "-D_POSIX_CPUTIME=200809L",
    "-fno-exceptions",
];

/// Debian has no picolibc for x86_64. Its musl serves, with the system calls in `start.o`.
const MUSL: &[&str] =
    &["-D__musl__", "-idirafter", "/usr/include/x86_64-linux-musl", "-fno-exceptions"];

/// For a compiler that is made for Linux: takes away Linux's macros, headers and loader.
const NOT_LINUX: &[&str] = &[
    "-fno-pie",
    "-U__linux__",
    "-U__linux",
    "-Ulinux",
    "-U__gnu_linux__",
    "-U__unix__",
    "-U__unix",
    "-Uunix",
    "-nostdinc",
    "-iwithprefix",
    "include",
];

/// What programs that were written for Linux count on.
const LARGE_STACK: &str = "-Wl,--defsym=__stack_size=8M";

pub(crate) fn find(name: Option<OsString>) -> Result<&'static Target, String> {
    let name = name.filter(|name| !name.is_empty()).unwrap_or("host".into());
    TARGETS.iter().find(|target| name == target.name).ok_or_else(|| {
        let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
        format!("there is no target {name:?}: choose one of {}", names.join(", "))
    })
}

/// A compiler that cannot be run is reported when it is to compile.
pub(crate) fn is_clang(compiler: &OsStr) -> bool {
    let version = Command::new(compiler).arg("--version").output();
    version.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("clang"))
}

pub(crate) fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// Not with `-Wl,`, which would split the path at its commas.
pub(crate) fn run_path(libraries: &Path) -> [OsString; 4] {
    ["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), libraries.into()]
}

fn words<'a>(texts: &'a [&str]) -> impl Iterator<Item = OsString> + 'a {
    texts.iter().map(Into::into)
}

impl Target {
    /// All that the compiler is given.
    pub(crate) fn arguments(
        &self,
        prefix: &Path,
        request: &Request,
        compiler: &OsStr,
    ) -> Result<Vec<OsString>, String> {
        if self.name == sim::NAME {
            return sim::arguments(prefix, request, compiler);
        }
        if request.check && self.machine.is_some() {
            return Err(format!("--check is for the targets host and sim, not {}", self.name));
        }
        let mut libraries = prefix.join("lib");
        libraries.extend(self.machine.map(|_| self.name));
        if !libraries.join("libkernel-rma.a").is_file() {
            let (name, prefix) = (self.name, prefix.display());
            return Err(format!(
                "{prefix} has no libraries for {name}: run `cargo xtask install` with --target {name}"
            ));
        }
        let (mut before, mut after) = (Vec::new(), Vec::new());
        let mut own = request.arguments.clone();
        if request.check {
            libraries.push(check::DIRECTORY);
            own = check::arguments(&libraries, request, compiler)?;
        }
        if let Some(machine) = self.machine {
            before.extend(words(&machine.system.concat()).chain(words(machine.compiling)));
            after.extend(["-isystem".into(), libraries.join("include").into()]);
            // Threads are in `start.o`, and this compiler knows neither word.
            own.retain(|word| word != "-pthread" && word != "-lpthread");
        }
        // Behind the program's own directories, which may have a header of the same name.
        after.push(joined("-I", &prefix.join("include")));
        if request.links {
            after.push(joined("-L", &libraries));
            if let Some(machine) = self.machine {
                // Before any `-lc` of the program's, since it replaces parts of that library.
                before.extend(words(machine.linking).chain(words(&["-nostartfiles", "-Xlinker"])));
                before.push(libraries.join("start.o").into());
                after.extend(["-T".into(), libraries.join("kernel-rma.ld").into()]);
                after.push("-lkernel-rma".into());
            } else if request.is_static() {
                after.extend(words(&["-l:libkernel-rma.a", "-pthread", "-ldl", "-lm"]));
            } else {
                after.extend(run_path(&libraries).into_iter().chain(["-lkernel-rma".into()]));
            }
        }
        Ok([before, own, after].concat())
    }
}
