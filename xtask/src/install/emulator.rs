//! Installs QEMU, also on a machine where apt cannot.
//!
//! QEMU's packages must all have one version. On a machine that has `qemu-utils` from backports, for
//! example, apt would remove that to install an emulator. There the packages are unpacked into a
//! directory of the user's, where `rma-run` looks after `PATH`:
//!
//! ```text
//! ~/.local/share/kernel-rma/qemu/
//!     PACKAGE/    the package's files, and those of each dependency that the machine lacks
//!     bin/        for each emulator, a script that starts it with those libraries
//! ```

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::find;
use super::plan::{Plan, agreed};

/// One of QEMU's programs, and the Debian package that has it.
#[derive(Clone, Copy)]
pub(crate) struct Emulator {
    pub(crate) program: &'static str,
    pub(crate) package: &'static str,
}

impl Emulator {
    /// Where the program is, after installing it if need be.
    pub(crate) fn ensure(&self) -> Result<PathBuf> {
        let Self { program, package } = *self;
        if let Some(path) = find(program) {
            return Ok(path);
        }
        let directory = private_directory()?;
        let script = directory.join("bin").join(program);
        // It stops working if a library that the machine had is removed, and is then unpacked anew.
        if output(Command::new(&script).arg("--version")).is_ok() {
            return Ok(script);
        }
        ensure!(
            find("apt-get").is_some(),
            "{program} is missing: install it with your package manager (it is in Debian's {package})"
        );
        if self.would_remove_a_package() {
            eprintln!("{program} is missing, and apt would remove a package to install it.");
        } else {
            match Plan::debian(&[package]).carry_out(program) {
                Ok(()) => {
                    return find(program)
                        .with_context(|| format!("{program} is still not in PATH"));
                }
                Err(error) => eprintln!("{error:#}"),
            }
        }
        eprintln!(
            "{package} can be unpacked in {}, which changes no package of this machine.",
            directory.display()
        );
        ensure!(agreed("Download and unpack it now?")?, "{program} is missing");
        self.unpack(&directory).with_context(|| format!("cannot unpack {package}"))?;
        output(Command::new(&script).arg("--version")).and(Ok(script))
    }

    /// With no package lists yet, apt cannot tell. The installation itself then refuses.
    fn would_remove_a_package(&self) -> bool {
        let steps = output(Command::new("apt-get").args(SIMULATE).arg(self.package));
        steps.is_ok_and(|steps| steps.lines().any(|step| step.starts_with("Remv ")))
    }

    fn unpack(&self, directory: &Path) -> Result<()> {
        fs::create_dir_all(directory.join("bin"))?;
        // Nothing is in place until it is whole, so an interrupted run leaves no broken emulator.
        let work = tempfile::tempdir_in(directory)?;
        let files = work.path().join("files");
        for archive in download(self.package, work.path())? {
            output(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(&files))?;
        }
        let root = directory.join(self.package);
        if root.exists() {
            fs::rename(&root, work.path().join("old"))?;
        }
        fs::rename(&files, &root)?;

        for entry in fs::read_dir(root.join("usr/bin"))? {
            let name = entry?.file_name();
            if name.as_encoded_bytes().starts_with(b"qemu-system-") {
                let draft = work.path().join(&name);
                fs::write(&draft, self.script())?;
                fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
                fs::rename(draft, directory.join("bin").join(name))?;
            }
        }
        Ok(())
    }

    /// Starts the emulator that has the script's own name. QEMU finds its firmware beside itself.
    fn script(&self) -> String {
        format!(
            r#"#!/bin/sh
root=${{0%/*}}/../{}
for libraries in "$root"/lib/*-linux-* "$root"/usr/lib/*-linux-*; do
    export LD_LIBRARY_PATH="$libraries${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
done
exec "$root/usr/bin/${{0##*/}}" "$@"
"#,
            self.package
        )
    }
}

/// Has apt print the steps of an installation, and take none.
const SIMULATE: [&str; 3] = ["install", "--simulate", "--no-install-recommends"];

/// `rma-run` looks in the same place. It is outside the checkout, which an installed one outlives.
fn private_directory() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data = chosen.or_else(|| Some(env::home_dir()?.join(".local/share")));
    Ok(data.context("this user has no home directory")?.join("kernel-rma/qemu"))
}

/// Downloads `package`, and its dependencies that are not installed, into `work`. It needs no root.
fn download(package: &str, work: &Path) -> Result<Vec<PathBuf>> {
    fs::create_dir_all(work.join("lists/partial"))?;
    // With lists of its own and no record of what is installed, apt sees no conflict.
    let apt = || {
        let (mut command, mut lists) =
            (Command::new("apt-get"), PathBuf::from("Dir::State::Lists="));
        lists.as_mut_os_string().push(work.join("lists"));
        command.current_dir(work).arg("-o").arg(lists);
        for setting in ["State::status=/dev/null", "Cache::pkgcache=", "Cache::srcpkgcache="] {
            command.arg("-o").arg(format!("Dir::{setting}"));
        }
        command
    };
    // It fails for any one broken source, which may not be the one that has QEMU.
    let _ = output(apt().arg("update")).inspect_err(|error| eprintln!("{error:#}"));
    let steps = output(apt().args(SIMULATE).arg(package))?;
    let needed = steps.lines().filter_map(|step| step.strip_prefix("Inst ")?.split(' ').next());

    let format = "--showformat=${db:Status-Status} ${Architecture} ${Package}\n";
    let known = output(Command::new("dpkg-query").args(["--show", format]))?;
    let native = output(Command::new("dpkg").arg("--print-architecture"))?;
    let installed = known.lines().filter_map(|line| {
        let (architecture, name) = line.strip_prefix("installed ")?.split_once(' ')?;
        [native.trim(), "all"].contains(&architecture).then_some(name)
    });
    let installed: HashSet<_> = installed.collect();
    // An installed part of QEMU may have another version.
    let missing = needed.filter(|name| name.starts_with("qemu") || !installed.contains(name));
    output(apt().arg("download").args(missing))?;

    let mut archives: Vec<_> = fs::read_dir(work)?.map(|e| Ok(e?.path())).collect::<Result<_>>()?;
    archives.retain(|path| path.extension().is_some_and(|extension| extension == "deb"));
    Ok(archives)
}

/// What `command` prints, if it passes.
fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).env("LC_ALL", "C").output();
    let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
