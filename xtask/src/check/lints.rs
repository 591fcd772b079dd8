//! The checks that run no program: rustfmt, clippy, rustdoc and `cargo check`.

use std::process::Command;

use anyhow::{Result, ensure};

use super::Breadth;
use super::tally::Tally;
use crate::target::{BLACKHOLE, HOST, TARGETS, Target};
use crate::{cargo, kernels, portable};

/// The crates that build for bare metal, with and without their `defmt` feature.
const PORTABLE: &str = "-p kernel-rma -p kernel-rma-hal -p kernel-rma-boot -p kernel-rma-c \
    -p kernel-rma-self-test -p kernel-rma-start";

/// Runs them all, and prints only the output of those that fail.
pub(super) fn run(breadth: Breadth) -> Result<Tally> {
    let mut tally = Tally::default();
    tally.quiet_step("rustfmt and clippy for the ArceOS and Embassy kernels", || {
        kernels::lint().and(Ok((1, 0)))
    });
    let mut check = |name: &str, command: &mut Command| tally.quiet_step(name, || passes(command));
    check("rustfmt", cargo::command("fmt", &HOST)?.args(["--all", "--check"]));

    for target in [&HOST].into_iter().chain(TARGETS.iter().filter(|it| it.bare_metal.is_some())) {
        // The budgets' kernels count riscv64's instructions.
        let budgets = if target.is_secondary() { "" } else { " -p kernel-rma-bench-kernel" };
        let (everything, without_defmt, documented) = match target.bare_metal {
            Some(_) => (
                &*format!("{PORTABLE} -p my-kernel -p qemu-tests{budgets} --lib --bins --examples"),
                &*format!("{PORTABLE} --lib --examples"),
                PORTABLE,
            ),
            None => ("--workspace --all-targets", "--workspace --all-targets", "--workspace"),
        };
        let name = target.name;
        let mut with_defmt = clippy(target, &format!("{everything} --all-features"))?;
        check(&format!("clippy for {name}, with defmt"), &mut with_defmt);
        let thorough = breadth == Breadth::Full && !target.is_secondary();
        if thorough {
            check(&format!("clippy for {name}"), &mut clippy(target, without_defmt)?);
        }
        if thorough || breadth == Breadth::Usual && target.bare_metal.is_none() {
            let mut rustdoc = cargo::command("doc", target)?;
            rustdoc.args(documented.split(' ')).args(["--locked", "--lib", "--no-deps"]);
            rustdoc.arg("--all-features").env("RUSTDOCFLAGS", "-D warnings");
            check(&format!("rustdoc for {name}"), &mut rustdoc);
        }
    }
    // With all features, the C library is the simulator's.
    check(
        "clippy for the C library on Linux",
        &mut clippy(&HOST, "-p kernel-rma-c --all-targets")?,
    );
    if breadth != Breadth::Quick {
        let for_tiles =
            "-p kernel-rma-boot -p kernel-rma-blackhole -p kernel-rma-c -p blackhole-tests";
        check("clippy for blackhole", &mut clippy(&BLACKHOLE, for_tiles)?);
        check(
            "the core for powerpc64, x86_64, soft float and no compare-and-swap",
            &mut portable::check()?,
        );
        check("the C library for ppc64le and aarch64 Linux", &mut portable::check_c_library()?);
    }
    Ok(tally)
}

fn clippy(target: &Target, selection: &str) -> Result<Command> {
    let mut command = cargo::command("clippy", target)?;
    command.args(selection.split(' ')).args(["--locked", "--", "-D", "warnings"]);
    Ok(command)
}

fn passes(command: &mut Command) -> Result<(u64, u64)> {
    // Cargo locks its directory, so with the builds' own these checks would wait for them. Build
    // scripts watch `RUSTC_BOOTSTRAP`, which bare metal needs, so all checks have it.
    let directory = cargo::target_directory().join("lints");
    let output = command.env("CARGO_TARGET_DIR", directory).env("RUSTC_BOOTSTRAP", "1").output()?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{command:?} failed\n{}", String::from_utf8_lossy(&printed));
    Ok((1, 0))
}
