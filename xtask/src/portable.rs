//! Checks that the core and the C library build for processors on which nothing here runs it.

use std::process::Command;

use anyhow::Result;

use crate::cargo;
use crate::target::HOST;

/// Stock targets: big-endian; x86-64 as a kernel has it; and 32 bits with floating point in software,
/// and no compare-and-swap.
const TARGETS: [&str; 3] =
    ["powerpc64-unknown-linux-gnu", "x86_64-unknown-none", "riscv32imc-unknown-none-elf"];

/// `cargo check` of the core and the HAL, with nothing but `core` below them.
pub(crate) fn check() -> Result<Command> {
    let mut command = cargo::command("check", &HOST)?;
    cargo::with_library_from_source(&mut command, "core")?;
    command.args(["--package=kernel-rma", "--package=kernel-rma-hal", "--lib", "--locked"]);
    command.args(TARGETS.map(|target| format!("--target={target}")));
    // Building `core` unlocks the unstable features, so the lint locks them again.
    let lints = "--forbid=unstable_features --deny=warnings";
    for target in TARGETS {
        let name = target.to_uppercase().replace('-', "_");
        // A program for a CPU without compare-and-swap tells `portable-atomic` how to do without.
        let atomics = match target {
            "riscv32imc-unknown-none-elf" => "--cfg=portable_atomic_unsafe_assume_single_core",
            _ => "",
        };
        command.env(format!("CARGO_TARGET_{name}_RUSTFLAGS"), format!("{lints} {atomics}"));
    }
    command.env_remove("RUSTFLAGS");
    Ok(command)
}

/// `cargo check` of the C library for the other Linux systems of this field.
pub(crate) fn check_c_library() -> Result<Command> {
    let mut command = cargo::command("check", &HOST)?;
    cargo::with_library_from_source(&mut command, "std")?;
    command.args(["--package=kernel-rma-c", "--lib", "--locked"]);
    command.args(["powerpc64le", "aarch64"].map(|cpu| format!("--target={cpu}-unknown-linux-gnu")));
    command.env("RUSTFLAGS", "--deny=warnings");
    Ok(command)
}
