//! xtask on a machine that lacks QEMU: its `PATH` has only stand-ins, which record their calls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

const INSTALL: &str = "apt-get install --yes --no-install-recommends qemu-system-misc";

/// Runs `xtask run` in CI, with programs that exit as given. Returns what it said, and the calls.
fn run_with(programs: &[(&str, u8)]) -> (String, String) {
    let directory = tempfile::tempdir().unwrap();
    for (name, status) in programs {
        let path = directory.path().join(name);
        let script = format!("#!/bin/sh\necho {name} \"$@\" >> \"$CALLS\"\nexit {status}\n");
        fs::write(&path, script).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let calls = directory.path().join("calls");
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .arg("run")
        .envs([("PATH", directory.path()), ("CALLS", &calls)])
        .env("CI", "true")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    (String::from_utf8(output.stderr).unwrap(), fs::read_to_string(calls).unwrap_or_default())
}

// One test, since a script cannot be run while another thread's child holds it open for writing.
#[test]
fn a_missing_emulator_is_announced_and_installed_or_its_package_is_named() {
    let (said, calls) = run_with(&[("apt-get", 0), ("sudo", 0)]);
    assert!(
        said.starts_with("qemu-system-riscv64 is missing. These commands install it:"),
        "{said}"
    );
    assert!(said.ends_with("qemu-system-riscv64 is still not in PATH\n"), "{said}");
    let calls: Vec<_> = calls.lines().filter(|call| call.contains("apt-get")).collect();
    let calls: Vec<_> = calls.iter().map(|call| call.trim_start_matches("sudo ")).collect();
    assert_eq!(calls, ["apt-get update", INSTALL]);

    let (said, _) = run_with(&[("apt-get", 100), ("sudo", 1)]);
    assert!(said.contains("To install it, run:") && said.trim_end().ends_with(INSTALL), "{said}");

    let (said, calls) = run_with(&[]);
    assert!(said.contains("Debian's qemu-system-misc") && calls.is_empty(), "{said}");
}
