//! Builds the C library, for the host, the simulator and bare metal.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Arguments, constants, files, sources};
use crate::install::Tool;
use crate::target::{BareMetal, HOST, Target};
use crate::{cargo, root};

const ARCHIVE: &str = "libkernel-rma.a";
pub(super) const SHARED: &str = "libkernel-rma.so";
const SIMULATED: &str = "libkernel-rma-sim.so";
const IMAGE_SCRIPT: &str = "kernel-rma-image.ld";
pub(super) const CC: Tool = Tool { program: "cc", debian: &["gcc", "libc6-dev"], conda: &[] };

/// What Rust's standard library needs of the system.
const SYSTEM: [&str; 3] = ["-pthread", "-ldl", "-lm"];

fn archive(arguments: &Arguments, target: &Target) -> Result<PathBuf> {
    archive_with(&[], arguments, target)
}

fn archive_with(features: &[&str], arguments: &Arguments, target: &Target) -> Result<PathBuf> {
    let is_checked = features.contains(&"check");
    let features = [features, &arguments.interfaces.names()].concat();
    let features = format!("--features={}", features.join(","));
    // A debug build would not fit a tile.
    let is_quick = arguments.dev && !target.is_blackhole();
    let profile = match is_checked {
        _ if is_quick => "--profile=dev",
        true => "--profile=checked",
        false => "--profile=c-library",
    };
    let mut command = cargo::command("rustc", target)?;
    command.args(["--package=kernel-rma-c", "--crate-type=staticlib", "--no-default-features"]);
    command.args([&features, profile]);
    if is_quick && target.bare_metal.is_some() && !features.contains("hooks") {
        command.arg("--features=kernel-rma-boot/emulated-cache");
    }
    if target.is_blackhole() {
        // The library's code comes out of the tile's 1.5 MiB.
        let for_size = |name| format!("--config=profile.c-library.package.{name}.opt-level='s'");
        command.args(["kernel-rma", "kernel-rma-c"].map(for_size));
    }
    // LLVM would join the variables of unrelated calls, which a program then links all or none of.
    let apart = ["--", "-Cllvm-args=-enable-global-merge=false"];
    let last: &[&str] = if target.bare_metal.is_some() { &apart } else { &[] };
    cargo::products_with(&mut command, target, last)?.archive.context("cargo built no C library")
}

/// Installs a bare-metal library in the form from which a program links only what it uses.
fn install_archive(archive: &Path, target: &Target, to: &Path) -> Result<()> {
    let gcc = target.bare_metal.context("the target is not bare metal")?.c_compiler()?;
    let ar = String::from_utf8(Command::new(gcc).arg("-print-prog-name=ar").output()?.stdout)?;
    files::replace(to, |draft| {
        fs::copy(archive, draft)?;
        constants::split_archive(draft, ar.trim_end().as_ref())
    })
}

pub(super) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// On ppc64le, some systems have IBM's `long double` and others IEEE's.
fn long_double_features(cc: &mut Command) -> Result<&'static [&'static str]> {
    let output = cc.args(["-dM", "-E", "-x", "c", "/dev/null"]).output();
    let output = output.with_context(|| format!("cannot start {cc:?}"))?;
    ensure!(output.status.success(), "{cc:?} failed");
    let is_ieee = String::from_utf8_lossy(&output.stdout).contains(" __LONG_DOUBLE_IEEE128__ ");
    Ok(if is_ieee { &["ieee-long-double"] } else { &[] })
}

/// Links the shared library `name`. rustc would hide the weak names.
fn link_shared(cc: &Path, archive: &Path, directory: &Path, name: &str) -> Result<()> {
    files::replace(&directory.join(name), |draft| {
        let mut link = Command::new(cc);
        link.current_dir(sources()).args(["-shared", "-o"]).arg(draft);
        link.arg("-Wl,--whole-archive").arg(archive).arg("-Wl,--no-whole-archive").args(SYSTEM);
        link.arg("-Wl,--version-script=exports.map,--gc-sections,-Bsymbolic-functions");
        run(link.arg(format!("-Wl,-z,defs,-z,nodelete,-soname,{name}")))
    })
}

/// Installs the shared library `name` in `lib`, whose runtime has the further `features`.
fn variant(arguments: &Arguments, features: &[&str], lib: &Path, name: &str) -> Result<()> {
    let cc = CC.ensure()?;
    let features = [features, long_double_features(&mut Command::new(&cc))?].concat();
    link_shared(&cc, &archive_with(&features, arguments, &HOST)?, lib, name)?;
    // For `-larmci` and `-lkernel-rma`, which would otherwise find the usual library.
    ["libarmci.so", SHARED].iter().try_for_each(|alias| files::link(name, &lib.join(alias)))
}

/// Installs what `rma-cc --check` builds with, for Linux or for the simulator.
pub(super) fn for_checking(arguments: &Arguments, simulated: bool, prefix: &Path) -> Result<()> {
    let (features, lib, name): (&[&str], _, _) = match simulated {
        true => (&["check", "sim"], prefix.join("lib/sim/check"), "libkernel-rma-sim-check.so"),
        false => (&["check"], prefix.join("lib/check"), "libkernel-rma-check.so"),
    };
    variant(arguments, features, &lib, name)?;
    let own = sources().join("check");
    for name in ["gcc.specs", "inline.h", "slot.h"] {
        files::copy_if_changed(&own.join(name), &lib.join(name))?;
    }
    files::replace(&lib.join("instrument.o"), |draft| {
        let mut compile = Command::new(CC.ensure()?);
        compile.args(["-c", "-O2", "-fPIC", "-Wall", "-Wextra", "-Werror"]);
        // The program calls this code at every load and store.
        compile.args(["-ftls-model=initial-exec", "-falign-functions=64"]);
        run(compile.arg(own.join("instrument.c")).arg("-o").arg(draft))
    })
}

pub(super) fn for_simulator(arguments: &Arguments, prefix: &Path) -> Result<()> {
    let lib = prefix.join("lib/sim");
    variant(arguments, &["sim"], &lib, SIMULATED)?;
    files::replace(&lib.join("start.o"), |draft| {
        let mut compile = Command::new(CC.ensure()?);
        compile.current_dir(sources().join("libc")).args([
            "clock.c",
            "sim/blocks.c",
            "sim/glibc.c",
            "sim/locks.c",
        ]);
        compile.args(["-DKERNEL_RMA_SIM", "-O2", "-fPIC", "-Wall", "-Wextra", "-Werror"]);
        compile.args(["-r", "-nostdlib", "-o"]);
        run(compile.arg(draft))
    })
}

pub(super) fn for_host(arguments: &Arguments, prefix: &Path) -> Result<()> {
    let (cc, lib) = (CC.ensure()?, prefix.join("lib"));
    let archive = archive_with(long_double_features(&mut Command::new(&cc))?, arguments, &HOST)?;
    files::copy(&archive, &lib.join(ARCHIVE))?;
    link_shared(&cc, &archive, &lib, SHARED)?;
    // Global Arrays asks for an external ARMCI by this name.
    files::link(SHARED, &lib.join("libarmci.so"))?;
    let description = format!(
        "prefix=${{pcfiledir}}/../..\n\n\
         Name: kernel-rma\n\
         Description: MPI one-sided communication, ARMCI, A1 and PAMI\n\
         Version: {}\n\
         Cflags: -I${{prefix}}/include\n\
         Libs: -L${{prefix}}/lib -lkernel-rma\n\
         Libs.private: {}\n",
        env!("CARGO_PKG_VERSION"),
        SYSTEM.join(" "),
    );
    files::replace(&lib.join("pkgconfig/kernel-rma.pc"), |draft| Ok(fs::write(draft, description)?))
}

pub(super) fn with_hooks(arguments: &Arguments, target: &Target, prefix: &Path) -> Result<()> {
    let archive = archive_with(&["hooks"], arguments, target)?;
    let lib = prefix.join("lib").join(target.name);
    install_archive(&archive, target, &lib.join("libkernel-rma-hooks.a"))
}

pub(super) fn for_bare_metal(
    arguments: &Arguments,
    target: &Target,
    bare_metal: &BareMetal,
    prefix: &Path,
) -> Result<()> {
    let (gcc, lib) = (bare_metal.c_compiler()?, prefix.join("lib").join(target.name));
    let archive = archive(arguments, target)?;
    install_archive(&archive, target, &lib.join(ARCHIVE))?;
    files::link(ARCHIVE, &lib.join("libarmci.a"))?;
    files::copy(&root().join(format!("linker/{}.ld", target.name)), &lib.join("kernel-rma.ld"))?;
    files::copy(&root().join("linker").join(IMAGE_SCRIPT), &lib.join(IMAGE_SCRIPT))?;
    files::copy_tree(&sources().join("libc/include"), &lib.join("include"))?;

    let libc = sources().join("libc");
    let processor = if target.name.starts_with("riscv") { "riscv" } else { target.name };
    let entries = fs::read_dir(&libc)?.chain(fs::read_dir(libc.join(processor))?);
    let entries = entries.map(|entry| Ok(entry?.path()));
    let mut glue = entries.collect::<Result<Vec<_>>>()?;
    glue.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    glue.sort();
    files::replace(&lib.join("start.o"), |draft| {
        let mut compile = Command::new(prefix.join("bin/rma-cc"));
        compile.env("RMA_CC", gcc).args(["--target", target.name, "-O2", "-g", "-fno-builtin"]);
        compile.args(["-Wall", "-Wextra", "-Werror", "-ffunction-sections", "-fdata-sections"]);
        // The script's place is taken, or picolibc would link the parts with its own.
        compile.args(["-r", "-nostdlib", "-T", "/dev/null", "-Wl,--no-gc-sections"]);
        run(compile.args(glue).arg("-o").arg(draft))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_c_compiler_chooses_the_format_of_long_double() {
        let features = |flag| long_double_features(Command::new("cc").arg(flag)).unwrap();
        assert_eq!(features("-D__LONG_DOUBLE_IEEE128__"), ["ieee-long-double"]);
        assert!(features("-U__LONG_DOUBLE_IEEE128__").is_empty());
    }
}
