//! The places where a program can run.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use qemu_test_runner::Kind;

use crate::install::{self, Emulator, Tool};

#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) bare_metal: Option<BareMetal>,
}

#[derive(Clone, Copy)]
pub(crate) struct BareMetal {
    /// The target file, from the top of the checkout. Its name has `-none` in it, from which
    /// `compiler_builtins` knows to supply `memcpy` and the like.
    pub(crate) specification: &'static str,
    /// `None` where QEMU has no such machine.
    pub(crate) emulator: Option<Emulator>,
    /// GCC, with its C library.
    c_compiler: Tool,
    /// That library's name, and a file of it that the compiler can find.
    c_library: [&'static str; 2],
}

impl BareMetal {
    /// Where the C compiler is, after installing it, its C++ side and its library if need be.
    pub(crate) fn c_compiler(&self) -> anyhow::Result<PathBuf> {
        let gcc = self.c_compiler.ensure()?;
        let [library, file] = self.c_library;
        for (part, query) in
            [(library, &*format!("file-name={file}")), ("C++", "prog-name=cc1plus")]
        {
            // It prints a bare name for a file that it lacks.
            let path = Command::new(&gcc).arg(format!("-print-{query}")).output()?.stdout;
            if !path.starts_with(b"/") {
                install::debian_packages(part, self.c_compiler.debian)?;
            }
        }
        Ok(gcc)
    }
}

pub(crate) const HOST: Target = Target { name: "host", kind: Kind::Host, bare_metal: None };

const PICOLIBC: [&str; 2] = ["picolibc", "picolibc.specs"];

const RISCV_GCC: Tool = Tool {
    program: "riscv64-unknown-elf-gcc",
    debian: &["gcc-riscv64-unknown-elf", "picolibc-riscv64-unknown-elf"],
    conda: &[],
};

/// It is not among the [`TARGETS`], whose suites would not fit a tile, and has tests of its own.
pub(crate) const BLACKHOLE: Target = Target {
    name: "blackhole",
    kind: Kind::Qemu,
    bare_metal: Some(BareMetal {
        specification: "targets/riscv32im-blackhole-none-elf.json",
        emulator: None,
        c_library: PICOLIBC,
        c_compiler: RISCV_GCC,
    }),
};

pub(crate) const TARGETS: &[Target] = &[
    Target {
        name: "riscv64",
        kind: Kind::Qemu,
        bare_metal: Some(BareMetal {
            specification: "targets/riscv64gc-rma-none-elf.json",
            emulator: Some(Emulator {
                program: "qemu-system-riscv64",
                package: "qemu-system-misc",
            }),
            c_library: PICOLIBC,
            c_compiler: RISCV_GCC,
        }),
    },
    Target {
        name: "aarch64",
        kind: Kind::Qemu,
        bare_metal: Some(BareMetal {
            specification: "targets/aarch64-rma-none-elf.json",
            emulator: Some(Emulator { program: "qemu-system-aarch64", package: "qemu-system-arm" }),
            c_library: PICOLIBC,
            c_compiler: Tool {
                program: "aarch64-linux-gnu-gcc",
                debian: &["g++-aarch64-linux-gnu", "picolibc-aarch64-linux-gnu"],
                conda: &[],
            },
        }),
    },
    Target {
        name: "cortex-m",
        kind: Kind::Qemu,
        bare_metal: Some(BareMetal {
            specification: "targets/thumbv7em-rma-none-eabihf.json",
            emulator: Some(Emulator { program: "qemu-system-arm", package: "qemu-system-arm" }),
            c_library: PICOLIBC,
            c_compiler: Tool {
                program: "arm-none-eabi-gcc",
                debian: &["gcc-arm-none-eabi", "picolibc-arm-none-eabi"],
                conda: &[],
            },
        }),
    },
    Target {
        name: "riscv32",
        kind: Kind::Qemu,
        bare_metal: Some(BareMetal {
            specification: "targets/riscv32gc-rma-none-elf.json",
            emulator: Some(Emulator {
                program: "qemu-system-riscv32",
                package: "qemu-system-misc",
            }),
            c_library: PICOLIBC,
            c_compiler: RISCV_GCC,
        }),
    },
    Target {
        name: "x86_64",
        kind: Kind::Qemu,
        bare_metal: Some(BareMetal {
            specification: "targets/x86_64-rma-none-elf.json",
            emulator: Some(Emulator { program: "qemu-system-x86_64", package: "qemu-system-x86" }),
            c_library: ["musl", "x86_64-linux-musl/libc.a"],
            c_compiler: Tool {
                program: "x86_64-linux-gnu-gcc",
                debian: &["musl-dev", "g++"],
                conda: &[],
            },
        }),
    },
    HOST,
    Target { name: "sim", kind: Kind::Sim, bare_metal: None },
];

impl Target {
    pub(crate) fn named(name: &str) -> anyhow::Result<&'static Self> {
        TARGETS
            .iter()
            .chain([&BLACKHOLE])
            .find(|target| target.name == name)
            .context("no such target")
    }

    /// Reads a target's name from the command line.
    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(TARGETS.iter().chain([&BLACKHOLE]).map(|target| target.name))
            .try_map(|name| Self::named(&name).copied())
    }

    /// Whether CI runs each case only once here, and lints only one set of features. It does the
    /// rest on riscv64, which shares all but the start-up code.
    pub(crate) fn is_secondary(&self) -> bool {
        self.bare_metal.is_some() && self.name != "riscv64"
    }

    pub(crate) fn is_blackhole(&self) -> bool {
        self.name == BLACKHOLE.name
    }

    /// Installs what running on this target needs.
    pub(crate) fn prepare(&self) -> anyhow::Result<()> {
        let emulator = self.bare_metal.and_then(|bare_metal| bare_metal.emulator);
        emulator.map_or(Ok(()), |emulator| emulator.ensure().map(drop))
    }
}
