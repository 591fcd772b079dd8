//! Builds the images for the tests of bring-up, and tries the builds that must be refused.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kernel_rma_board::VARIABLE;
use libtest_mimic::Trial;
use qemu_test_runner::{BoardImages, Devicetree, Executables};

use super::{BRING_UP, build};
use crate::target::Target;
use crate::{cargo, root};

/// With the suites' features, so that nothing below the boot crate is built again.
const LIKE_THE_SUITES: [&str; 2] = ["--package=qemu-tests", "--package=kernel-rma"];

fn folder() -> Result<PathBuf> {
    let folder = cargo::target_directory().join("images");
    Ok(fs::create_dir_all(&folder).map(|()| folder)?)
}

fn write(target: &Target, variant: &str, description: &str) -> Result<PathBuf> {
    let path = folder()?.join(format!("test-{}-{variant}.toml", target.name));
    Ok(fs::write(&path, description).map(|()| path)?)
}

fn shipped(name: &str) -> Result<String> {
    Ok(fs::read_to_string(root().join(format!("targets/board/qemu/{name}.toml")))?)
}

/// The tests of bring-up on `target`. They take the path of the example `accumulate` for a while, so
/// they are built before the other tests. That example needs one more build of the whole runtime.
pub(crate) fn trials(target: &Target, with_example: bool) -> Result<Vec<Trial>> {
    let Some(bare_metal) = target.bare_metal else { return Ok(Vec::new()) };
    let sample = shipped(target.name)?;
    let described = |variant: &str, text: String, programs: &[&str]| {
        build(programs, Some(&write(target, variant, &text)?), target, &LIKE_THE_SUITES)
    };
    // The build script is the same for all architectures.
    let refusals = (target.name == "riscv64").then(|| refusals(target, &sample)).transpose()?;
    let emulator = bare_metal.emulator.context("QEMU has no such machine")?.ensure()?;
    let mut trials = devicetrees(target, &emulator)?;
    // The launcher's image is built last, since it stays where cargo puts them all.
    let images = BoardImages {
        patient: described(
            "patient",
            BoardImages::patient(&sample)?,
            &[&BRING_UP[..], with_example.then_some("accumulate").as_slice()].concat(),
        )?,
        hasty: described("hasty", BoardImages::hasty(&sample)?, &["roll-call"])?,
        launched: build(&["self-test"], None, target, &LIKE_THE_SUITES)?,
        sample: sample.parse()?,
        emulator,
    };
    trials.extend(images.trials(target.name, cargo::launcher()?));
    trials.extend(refusals.into_iter().flatten());
    Ok(trials)
}

/// The tests of descriptions that name a devicetree. Only the board that is not `virt` gets images.
fn devicetrees(target: &Target, emulator: &Path) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for name in [target.name]
        .into_iter()
        .chain((target.name == "riscv64").then_some(Devicetree::OTHER_BOARD))
    {
        let text = BoardImages::patient(&shipped(name)?)?;
        let Some(described) = Devicetree::write(name, &text, emulator, &folder()?)? else {
            continue;
        };
        let images = match name == target.name {
            true => Executables::new(),
            false => build(
                &["self-test", "accumulate"],
                Some(&described.path),
                target,
                &LIKE_THE_SUITES,
            )?,
        };
        trials.extend(described.trials(target.name, cargo::launcher()?, images));
    }
    Ok(trials)
}

/// Builds as a user's own crate would, with cargo alone.
fn refusals(target: &Target, sample: &str) -> Result<Vec<Trial>> {
    let changed = |variant, old, new| write(target, variant, &sample.replace(old, new)).map(Some);
    let cases = [
        ("no_description", None, "needs a description: set KERNEL_RMA_BOARD"),
        ("a_relative_path", Some("board.toml".into()), "must be an absolute path"),
        ("a_mistake", changed("mistaken", "shape", "size")?, "there is no key `torus.size`"),
        (
            "another_architecture",
            Some(write(target, "arm", &shipped("aarch64")?)?),
            "describes aarch64, and the build is for riscv64",
        ),
        ("too_little_ram", changed("small", "24 MiB", "512 KiB")?, "do not fit the board's RAM"),
    ];
    let trial = |(name, description, cause): (&str, Option<PathBuf>, &'static str)| {
        let mut command = cargo::command("build", target)?;
        command.args(LIKE_THE_SUITES).args(["--package=kernel-rma-self-test", "--bin=roll-call"]);
        command.arg("--features=kernel-rma-self-test/board").env_remove(VARIABLE);
        let output = command.envs(description.map(|path| (VARIABLE, path))).output()?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        let refused = !output.status.success() && said.contains(cause);
        let verdict = move || {
            if refused { Ok(()) } else { Err(format!("expected {cause:?} in {said}").into()) }
        };
        Ok(Trial::test(format!("{}::board::the_build_refuses::{name}", target.name), verdict))
    };
    cases.into_iter().map(trial).collect()
}
