//! xtask on a machine that lacks QEMU: its `PATH` has only stand-ins, which record their calls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

const INSTALL: &str = "apt-get install --yes --no-remove --no-install-recommends qemu-system-misc";

/// An apt that could install QEMU only by removing `qemu-utils`. Its `download` makes empty files.
const CONFLICTING_APT: &str = r#"
case "$*" in
*status=/dev/null*--simulate*) printf 'Inst %s (1)\n' libc6 libfdt1 qemu-system-data qemu-system-misc;;
*--simulate*) echo 'Remv qemu-utils [10]';;
*download*) for word; do case $word in lib*|qemu*) : > "$word.deb";; esac; done;;
*--no-remove*) exit 100;;
esac"#;

/// Unpacks an emulator that prints where it looks for libraries.
const DPKG_DEB: &str = r#"
PATH=/usr/bin:/bin
mkdir -p "$3/usr/bin" "$3/usr/lib/x86_64-linux-gnu"
printf '#!/bin/sh\necho "$LD_LIBRARY_PATH" "$@"\n' > "$3/usr/bin/qemu-system-riscv64"
chmod +x "$3/usr/bin/qemu-system-riscv64""#;

/// The machine has `libfdt1` only for another architecture.
const DPKG_QUERY: &str = "printf 'installed %s\n' 'amd64 libc6' 'i386 libfdt1' 'all qemu-system-data' 'amd64 qemu-utils'";

/// Runs `xtask run` in CI, with `home` for the user's files and these scripts as the only programs.
/// It fails at the latest when it needs rustc. Returns what it said, and the calls.
fn run_with(home: &Path, programs: &[(&str, &str)]) -> (String, String) {
    let directory = tempfile::tempdir().unwrap();
    for (name, body) in programs {
        let path = directory.path().join(name);
        fs::write(&path, format!("#!/bin/sh\necho {name} \"$@\" >> \"$CALLS\"\n{body}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let calls = directory.path().join("calls");
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .arg("run")
        .env_clear()
        .envs([("PATH", directory.path()), ("CALLS", &calls), ("HOME", home)])
        .env("CI", "true")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    (String::from_utf8(output.stderr).unwrap(), fs::read_to_string(calls).unwrap_or_default())
}

// One test, since a script cannot be run while another thread's child holds it open for writing.
#[test]
fn a_missing_emulator_is_installed_and_no_package_is_removed() {
    apt_installs_it_where_nothing_conflicts();
    without_apt_its_package_is_named();
    a_failure_gives_the_commands_to_run();
    // The second apt has no lists at first, so only the installation itself finds the conflict.
    it_is_unpacked_for_the_user(CONFLICTING_APT);
    it_is_unpacked_for_the_user(
        &CONFLICTING_APT.replace("echo 'Remv qemu-utils [10]'", "exit 100"),
    );
}

fn apt_installs_it_where_nothing_conflicts() {
    let home = tempfile::tempdir().unwrap();
    let (said, calls) = run_with(home.path(), &[("apt-get", ""), ("sudo", "")]);
    assert!(
        said.starts_with("qemu-system-riscv64 is missing. These commands install it:"),
        "{said}"
    );
    assert!(said.ends_with("qemu-system-riscv64 is still not in PATH\n"), "{said}");
    let calls = calls.lines().filter(|call| call.contains("apt-get") && !call.contains("simulate"));
    let calls: Vec<_> = calls.map(|call| call.trim_start_matches("sudo ")).collect();
    assert_eq!(calls, ["apt-get update", INSTALL]);
}

fn without_apt_its_package_is_named() {
    let (said, calls) = run_with(tempfile::tempdir().unwrap().path(), &[]);
    assert!(said.contains("Debian's qemu-system-misc") && calls.is_empty(), "{said}");
}

fn a_failure_gives_the_commands_to_run() {
    let home = tempfile::tempdir().unwrap();
    let (said, _) = run_with(home.path(), &[("apt-get", "exit 100"), ("sudo", "exit 1")]);
    let (_, advice) = said.split_once("To install it, run:").expect(&said);
    assert!(
        advice.contains(INSTALL) && advice.contains("cannot unpack qemu-system-misc"),
        "{said}"
    );
}

fn it_is_unpacked_for_the_user(apt: &str) {
    let home = tempfile::Builder::new().prefix("it's a home").tempdir().unwrap();
    let programs = [
        ("apt-get", apt),
        ("dpkg-deb", DPKG_DEB),
        ("dpkg-query", DPKG_QUERY),
        ("dpkg", "echo amd64"),
    ];
    let (said, calls) = run_with(home.path(), &programs);
    assert!(said.contains("error: cannot run rustc"), "it did not get past QEMU: {said}");
    assert!(calls.contains(" download libfdt1 qemu-system-data qemu-system-misc\n"), "{calls}");
    for call in calls.lines().filter(|call| call.contains(" install ")) {
        assert!(call.contains("--simulate") || call.contains("--no-remove"), "{call}");
    }

    let script = home.path().join(".local/share/kernel-rma/qemu/bin/qemu-system-riscv64");
    let printed = Command::new(script).arg("a  b").output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.contains("qemu-system-misc/usr/lib/x86_64-linux-gnu"), "{printed}");
    assert!(printed.ends_with(" a  b\n"), "{printed}");

    let (said, calls) = run_with(home.path(), &programs);
    assert!(said.starts_with("error: cannot run rustc") && calls.is_empty(), "{said}{calls}");
}
